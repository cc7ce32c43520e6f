"""A run's annotated scenes and its examples of each concept, laid out as figures."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from PIL import Image

from concon_rules.logic.english.writer import scene_in_words
from concon_rules.reporting.figures import WIDTH, literal
from concon_rules.reporting.views import RunView
from concon_rules.runs.exhibits import Exhibit, concept_key
from concon_rules.support.errors import warn

_COLUMNS = 3
_GAP = 0.08  # inches between tiles
_FONT_SIZE = 6.5
_LINE_HEIGHT = 1.25 * _FONT_SIZE / 72  # inches
_CHARACTERS_AN_INCH = 19
_MOST_OBJECTS_LISTED = 12


@dataclass(frozen=True)
class Concept:
    attribute: str
    value: str
    task: int  # the first that showed examples
    jpeg: str  # a strip of them, in base64


def pictured_concepts(run: RunView) -> list[Concept]:
    strips = {
        exhibit.name: (task, exhibit.jpeg)
        for task, exhibits in reversed(list(enumerate(run.exhibits)))
        for exhibit in exhibits
        if exhibit.role == "concept" and exhibit.jpeg
    }
    words = run.world.words if run.world else {}
    keys = {
        (attribute, value): concept_key(attribute, words[attribute].index(value))
        for attribute, value in run.vocabulary.all_words()
        if value in words.get(attribute, ())
    }
    return [Concept(*word, *strips[key]) for word, key in keys.items() if key in strips]


@dataclass(frozen=True)
class _Tile:
    title: str
    image: Image.Image
    legend: Sequence[str] = ()


def scenes_sheet(run: RunView, titled: Sequence[tuple[str, Exhibit]]) -> Figure | None:
    """Annotated images, each under its title. None if there are none, as in a run on listed objects."""
    tiles = [tile for title, exhibit in titled if (tile := _scene_tile(run, title, exhibit))]
    return _sheet(tiles, columns=2 if len(tiles) == 4 else _COLUMNS)


def concepts_sheet(run: RunView, concepts: Sequence[Concept]) -> Figure | None:
    images = ((concept, _decoded(run, concept.jpeg)) for concept in concepts)
    return _sheet([_Tile(f"{one.attribute}: {one.value}", image) for one, image in images if image], columns=_COLUMNS)


def _scene_tile(run: RunView, title: str, exhibit: Exhibit) -> _Tile | None:
    """The list of objects is cut off the saved picture and set as text, which stays legible in print."""
    if not exhibit.jpeg or not (image := _decoded(run, exhibit.jpeg)):
        return None
    if not (exhibit.width and exhibit.height):  # so nothing says where the list begins
        return _Tile(title, image)
    scale = image.width / max(exhibit.width, exhibit.height)
    width, height = (max(1, round(scale * side)) for side in (exhibit.width, exhibit.height))
    objects = [f"{at}: {scene_in_words([one], run.vocabulary)}" for at, one in enumerate(exhibit.objects, start=1)]
    if len(objects) > _MOST_OBJECTS_LISTED:
        objects[_MOST_OBJECTS_LISTED - 1 :] = [f"and {len(objects) - _MOST_OBJECTS_LISTED + 1} more"]
    return _Tile(title, image.crop((0, 0, width, height)), objects)


def _decoded(run: RunView, jpeg: str) -> Image.Image | None:
    try:
        return Image.open(io.BytesIO(base64.b64decode(jpeg)), formats=["JPEG"]).convert("RGB")
    except (OSError, Image.DecompressionBombError):
        warn(f"A picture in the evidence folder of {run.name} is damaged, so the report's figures lack it.")
        return None


def _sheet(tiles: Sequence[_Tile], columns: int) -> Figure | None:
    """A grid, in inches from the top. Every row is as high as the highest tile."""
    if not tiles:
        return None
    columns = min(columns, len(tiles))
    side = WIDTH / _COLUMNS - _GAP
    characters = int(_CHARACTERS_AN_INCH * side)
    titles = [literal(tile.title, characters, max_lines=4) for tile in tiles]
    legends = ["\n".join(literal(line, characters, max_lines=2) for line in tile.legend) for tile in tiles]
    above, below = (
        _LINE_HEIGHT * max(len(text.splitlines()) for text in texts) + _GAP / 2 for texts in (titles, legends)
    )
    picture = side * min(1, max(tile.image.height / tile.image.width for tile in tiles))
    row_height, rows = above + picture + below + _GAP, math.ceil(len(tiles) / columns)

    figure = Figure(figsize=(columns * (side + _GAP), rows * row_height))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    for at, (tile, title, legend) in enumerate(zip(tiles, titles, legends, strict=True)):
        left, top = at % columns * (side + _GAP) + _GAP / 2, at // columns * row_height + above + _GAP / 2
        scale = min(side / tile.image.width, picture / tile.image.height)
        bottom = top + scale * tile.image.height
        axes.imshow(tile.image, extent=(left, left + scale * tile.image.width, bottom, top), interpolation="none")
        axes.text(left, top - _GAP / 4, title, va="bottom", fontsize=_FONT_SIZE)
        axes.text(left, bottom + _GAP / 2, legend, va="top", fontsize=_FONT_SIZE)
    axes.set(xlim=(0, figure.get_figwidth()), ylim=(figure.get_figheight(), 0))
    return figure
