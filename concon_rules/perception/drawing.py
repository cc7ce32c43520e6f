"""Images with their perceived objects drawn on."""

import io
import math
from collections.abc import Collection, Sequence

from PIL import Image, ImageDraw

from concon_rules.scenes.percepts import Detection, Percept

_SIDE, _COLUMNS = 448, 4  # pixels of a tile, and tiles in a row
_FONT_SIZE, _LINE, _INDENT, _MARGIN = 14, 17, 6, 4  # pixels
_JPEG_QUALITY = 88
_PNG_EFFORT = 3  # below the default, since `fit` draws a sheet after every task
_CLOSE_UP, _CLOSE_UP_SHARE = 56, 0.22  # its pixels, and the share of the image's side that it shows at least
_RING = 1.6  # radii: wide enough to hold a cube
_MOST_LISTED = 12  # objects below an image
_PLAIN, _MARKED, _PAPER = "#ffffff", "#5dff8f", "#20242a"


def captioned(image: Image.Image, lines: Sequence[str], marked: Collection[str] = ()) -> Image.Image:
    """The image at a readable size, with lines of text below it."""
    width, height = (max(1, round(side * _SIDE / max(image.size))) for side in image.size)
    tile = Image.new("RGB", (_SIDE, height + _LINE * len(lines) + 2 * _MARGIN), _PAPER)
    tile.paste(image.resize((width, height), Image.Resampling.LANCZOS))
    pen = ImageDraw.Draw(tile)
    for number, line in enumerate(lines):
        text = line.encode("unicode_escape").decode()  # Pillow's own font has little beyond ASCII
        colour = _MARKED if line in marked else _PLAIN
        pen.text((_INDENT, height + _MARGIN + _LINE * number), text, colour, font_size=_FONT_SIZE)
    return tile


def annotate(
    image: Image.Image, percept: Percept, marked: Collection[int] = (), title: str = "", mark: str = "in the rule"
) -> Image.Image:
    """Number the objects and list them below the image. `marked` ones are green, with a thick ring or box."""
    objects = percept.seen
    order = sorted(range(len(objects)), key=lambda at: at not in marked)
    lines = {at: _described(at, objects[at]) + f"  * {mark}" * (at in marked) for at in sorted(order[:_MOST_LISTED])}
    rest = [f"and {len(objects) - len(lines)} more"] * (len(objects) > len(lines)) if objects else ["no objects"]
    tile = captioned(image, [*filter(None, [title]), *lines.values(), *rest], [lines.get(at, "") for at in marked])
    pen, scale = ImageDraw.Draw(tile), _SIDE / max(image.size)
    for at in reversed(order):
        _outline(pen, objects[at], scale, str(at + 1), at in marked)
    return tile


def _described(at: int, seen: Detection) -> str:
    """A box shows its own area."""
    words = [value for attribute, value in seen.thing.words.items() if not (seen.box and attribute == "area")]
    return f"{at + 1}  {' '.join(words)}  {seen.confidence:.0%}"


def _outline(pen: ImageDraw.ImageDraw, seen: Detection, scale: float, number: str, is_marked: bool) -> None:
    colour, width = (_MARKED, 3) if is_marked else (_PLAIN, 1)
    if seen.box:
        edges = [scale * edge for edge in seen.box]
        pen.rectangle(edges, outline=_PAPER, width=width + 1)  # so that it shows on a bright photograph too
        pen.rectangle(edges, outline=colour, width=width)
        corner, anchor = (edges[0] + _INDENT, edges[1] + _MARGIN), "lt"
    elif seen.thing.place:
        x, y = (scale * coordinate for coordinate in seen.thing.place)
        pen.circle((x, y), radius := _RING * scale * seen.radius, outline=colour, width=width)
        corner, anchor = (x, y - radius - 1), "mb"
    else:
        return
    pen.text(corner, number, colour, anchor=anchor, stroke_width=2, stroke_fill=_PAPER, font_size=_FONT_SIZE)


def close_ups(objects: Sequence[tuple[Image.Image, Detection]]) -> Image.Image:
    """Side by side, and all but the largest at one scale, so that sizes show."""
    strip = Image.new("RGB", ((_CLOSE_UP + 2) * len(objects) - 2, _CLOSE_UP), _PLAIN)
    for at, (image, seen) in enumerate(objects):
        (x, y), reach = seen.thing.place or (0, 0), max(_CLOSE_UP_SHARE * max(image.size) / 2, _RING * seen.radius)
        square = image.crop((round(x - reach), round(y - reach), round(x + reach) + 1, round(y + reach) + 1))
        strip.paste(square.resize((_CLOSE_UP, _CLOSE_UP), Image.Resampling.LANCZOS), (at * (_CLOSE_UP + 2), 0))
    return strip


def contact_sheet(tiles: Sequence[Image.Image]) -> Image.Image:
    width, height = _SIDE + _MARGIN, max(tile.height for tile in tiles) + _MARGIN
    sheet = Image.new("RGB", (width * min(_COLUMNS, len(tiles)), height * math.ceil(len(tiles) / _COLUMNS)), _PAPER)
    for at, tile in enumerate(tiles):
        sheet.paste(tile, (at % _COLUMNS * width, at // _COLUMNS * height))
    return sheet


def encoded(image: Image.Image, image_format: str = "PNG") -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=_JPEG_QUALITY, compress_level=_PNG_EFFORT)
    return buffer.getvalue()
