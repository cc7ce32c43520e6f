"""Decode image files, in parallel and a batch at a time."""

import hashlib
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from PIL import ExifTags, Image, ImageOps

from concon_rules.datasets.entries import Entry
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.parallel import each
from concon_rules.support.progress import track

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 8192 * 8192
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF")
_BATCH = 256
_BEHIND_CUT_OUTS = (214, 214, 214)  # for a transparent background: both black and white shapes show on it
_ON_ITS_SIDE = (5, 6, 7, 8)  # EXIF's orientations

CHANNELS = (1, 3, 4)
_DEPTHS, _DARKEST = (12, 16, 24, 31, 32), 1 / 16  # in bits, and the share of its white that any image reaches
_OVERSHOOT = 0.1  # of the range: resizing floats leaves values a little outside it
_LEAST_OF_255 = 8  # an image whose brightest value lies between 1 and this was standardised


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
            return _upright_rgb(file, entry)
    image = entry.fetch()
    if image.width * image.height > MAX_PIXELS:
        raise _too_big(entry)
    if not image.width * image.height:
        raise ConconError(f"{entry} has no pixels. Remove it.")
    return _upright_rgb(image, entry)


def size_of(entry: Entry) -> tuple[int, int]:
    """As it stands upright. Only the file's header is read."""
    try:
        with warnings.catch_warnings(action="ignore"), entry.open() as file, Image.open(file) as image:
            is_turned = image.format != "PNG" and image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
            return (image.height, image.width) if is_turned else image.size
    except (OSError, SyntaxError, ValueError, RuntimeError, zipfile.BadZipFile, Image.DecompressionBombError) as error:
        raise ConconError(f"Cannot read the size of {entry}: it is damaged, or no image. Mend or remove it.") from error


def _is_deep(image: Image.Image) -> bool:
    """Whether it is of floats, or of more than eight bits, which `convert` would clip."""
    return image.mode.startswith(("I", "F"))


def _upright_rgb(image: Image.Image, entry: Entry) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if _is_deep(image):
        values = np.asarray(image)
        is_unsigned = image.mode == "I" and getattr(image, "tag_v2", {}).get(ExifTags.Base.SampleFormat, (1,)) == (1,)
        is_wrapped = is_unsigned and image.format == "TIFF"  # Pillow holds 32 unsigned bits as signed ones
        return image_from(values.view(np.uint32) if is_wrapped else values, str(entry)).convert("RGB")
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    if image.width * image.height / 2 < image.getchannel("A").histogram()[0] < image.width * image.height:
        image = Image.alpha_composite(Image.new("RGBA", image.size, _BEHIND_CUT_OUTS), image)
    return image.convert("RGB")


def image_from(array: Any, name: str) -> Image.Image:
    """Channels may come first or last. Floats run from 0 to 1, or to 255."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    values = np.asarray(array)
    if not values.size or values.dtype.kind not in "buif":
        raise ConconError(f"{name} has the shape {values.shape} and the type {values.dtype}. Give an image's numbers.")
    if values.ndim == 3 and values.shape[-1] not in CHANNELS:
        values = values.transpose(1, 2, 0)
    if values.dtype != np.uint8:
        values = (255 * np.clip(values / _white(values, name), 0, 1)).round().astype(np.uint8)
    return Image.fromarray(np.ascontiguousarray(values[..., 0] if values.shape[2:] == (1,) else values))


def _white(values: np.ndarray, name: str) -> float:
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind in "iu" and values.itemsize <= 4 and high > 255 and low >= 0:
        most = next(2**bits - 1 for bits in _DEPTHS if high < 2**bits)
        if high < _DARKEST * most:
            raise ConconError(f"{name} has values up to {high:.0f}, which fit no bit depth. Scale them to 255.")
        return most
    white = 1 if high == 1 or (high < _LEAST_OF_255 and values.dtype.kind in "bf") else 255
    if not -_OVERSHOOT * white <= low <= high <= (1 + _OVERSHOOT) * white:
        raise ConconError(
            f"{name} has values from {low:.3g} to {high:.3g}. Give them from 0 to 1, or to 255: "
            "leave out a transform such as Normalize."
        )
    return white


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
            if _is_deep(image):
                _upright_rgb(image, entries[at])
            elif image.format == "PNG":
                image.verify()
            else:
                image.draft("L", (1, 1))
                image.load()
        return hashlib.sha256(content).hexdigest()

    return each(check, len(entries))


def in_batches(entries: Sequence[Entry], description: str) -> Iterator[Sequence[Entry]]:
    starts = range(0, len(entries), _BATCH)
    return (entries[start : start + _BATCH] for start in track(starts, description, len(starts)))
