"""Decode image files, in parallel and a batch at a time."""

import hashlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from concon_rules.datasets.sources import Entry
from concon_rules.perception.pictures import Frame, Pictures
from concon_rules.perception.stage import SIDE
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.progress import track

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 4096 * 4096
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF")
_BATCH = 256
T = TypeVar("T")


@contextmanager
def _opened(entry: Entry, content: bytes) -> Iterator[Image.Image]:
    too_big = ConconError(f"{entry} is over the limit of {MAX_PIXELS:,} pixels an image. Scale it down.")
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_big
            yield image
    except ConconError:
        raise
    except Image.DecompressionBombError:
        raise too_big from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError) as error:
        if not content:
            cause = "it is empty, so it is no image. Copy, download or extract it again, or remove it."
        elif isinstance(error, Image.UnidentifiedImageError):
            cause = f"it is no image in {some_of(_FORMATS[:-1])} or {_FORMATS[-1]} format. Convert or remove it."
        else:
            cause = "it is cut off or damaged. Copy, download or extract it again, or remove it."
        raise ConconError(f"Cannot read {entry}: {cause}") from error


def read_image(entry: Entry) -> Image.Image:
    with _opened(entry, entry.read()) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


def _each(work: Callable[[int], T], count: int) -> list[T]:
    """Do the work for every file, and report the unreadable ones together."""

    def attempt(at: int) -> T | ConconError:
        try:
            return work(at)
        except ConconError as error:
            return error

    with warnings.catch_warnings(), ThreadPoolExecutor() as pool:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        results = list(pool.map(attempt, range(count)))
    if problems := [result for result in results if isinstance(result, ConconError)]:
        raise ConconError(some_of(problems, most=10, separator="\n"))
    return [result for result in results if not isinstance(result, ConconError)]


def check_images(entries: Sequence[Entry]) -> list[str]:
    """Make sure that files are whole, by their checksums where they have any. Returns a digest of each."""

    def check(at: int) -> str:
        content = entries[at].read()
        with _opened(entries[at], content) as image:
            if image.format == "PNG":
                image.verify()
            else:
                image.draft("L", (1, 1))
                image.load()
        return hashlib.sha256(content).hexdigest()

    return _each(check, len(entries))


def load_pictures(entries: Sequence[Entry]) -> Pictures:
    pixels = np.empty((len(entries), SIDE, SIDE, 3), np.uint8)

    def load(at: int) -> Frame:
        image = read_image(entries[at])
        frame = Frame(*image.size)
        pixels[at] = frame.place(image)
        return frame

    return Pictures(pixels, _each(load, len(entries)))


def in_batches(entries: Sequence[Entry], description: str) -> Iterator[Pictures]:
    starts = range(0, len(entries), _BATCH)
    return (load_pictures(entries[start : start + _BATCH]) for start in track(starts, description, len(starts)))
