"""Decode image files, in parallel and a batch at a time."""

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import overload

import numpy as np
from PIL import Image, ImageOps

from concon_rules.datasets.entries import Entry
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.parallel import each
from concon_rules.support.progress import track

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 4096 * 4096
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF")
_BATCH = 256
_BEHIND_CUT_OUTS = (214, 214, 214)  # for a transparent background: both black and white shapes show on it


@dataclass(frozen=True)
class HeldImage(Entry):
    """An image that a Python caller holds. Its path is only a name."""

    fetch: Callable[[], Image.Image] = field(kw_only=True, compare=False)


def _too_big(entry: Entry) -> ConconError:
    return ConconError(f"{entry} is over the limit of {MAX_PIXELS:,} pixels an image. Scale it down.")


@contextmanager
def _opened(entry: Entry, content: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _too_big(entry)
            yield image
    except ConconError:
        raise
    except Image.DecompressionBombError:
        raise _too_big(entry) from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError) as error:
        if not content:
            cause = "it is empty, so it is no image. Copy, download or extract it again, or remove it."
        elif isinstance(error, Image.UnidentifiedImageError):
            cause = f"it is no image in {some_of(_FORMATS[:-1])} or {_FORMATS[-1]} format. Convert or remove it."
        else:
            cause = "it is cut off or damaged. Copy, download or extract it again, or remove it."
        raise ConconError(f"Cannot read {entry}: {cause}") from error


def read_image(entry: Entry) -> Image.Image:
    if not isinstance(entry, HeldImage):
        with _opened(entry, entry.read()) as file:
            return _upright_rgb(file)
    image = entry.fetch()
    if image.width * image.height > MAX_PIXELS:
        raise _too_big(entry)
    if not image.width * image.height:
        raise ConconError(f"{entry} has no pixels. Remove it.")
    return _upright_rgb(image)


def _upright_rgb(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    if image.width * image.height / 2 < image.getchannel("A").histogram()[0] < image.width * image.height:
        image = Image.alpha_composite(Image.new("RGBA", image.size, _BEHIND_CUT_OUTS), image)
    return image.convert("RGB")


class LazyImages(Sequence[Image.Image]):
    """Each is decoded when it is asked for."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, at: int) -> Image.Image: ...

    @overload
    def __getitem__(self, at: slice) -> "LazyImages": ...

    def __getitem__(self, at: int | slice) -> "Image.Image | LazyImages":
        return LazyImages(self._entries[at]) if isinstance(at, slice) else read_image(self._entries[at])


def check_images(entries: Sequence[Entry]) -> list[str]:
    """Make sure that files are whole, by their checksums where they have any. Returns a digest of each."""

    def check(at: int) -> str:
        if isinstance(entries[at], HeldImage):
            return hashlib.sha256(read_image(entries[at]).tobytes()).hexdigest()
        content = entries[at].read()
        with _opened(entries[at], content) as image:
            if image.format == "PNG":
                image.verify()
            else:
                image.draft("L", (1, 1))
                image.load()
        return hashlib.sha256(content).hexdigest()

    return each(check, len(entries))


def in_batches(entries: Sequence[Entry], description: str) -> Iterator[Sequence[Entry]]:
    starts = range(0, len(entries), _BATCH)
    return (entries[start : start + _BATCH] for start in track(starts, description, len(starts)))
