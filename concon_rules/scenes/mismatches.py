"""Ways in which an image can be unlike a run's world, and the test of each image and of a whole folder."""

from collections.abc import Sequence
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple


class Mismatch(StrEnum):
    """The values are saved in runs and written to `--details`."""

    BLANK = "blank"
    PADDED = "padded"
    GRAYSCALE = "grayscale"
    FLAT = "flat"
    BACKGROUND = "another background"
    EMPTY = "no object"
    SWAPPED = "red and blue swapped"
    SQUASHED = "squashed"
    ZOOMED = "zoomed"
    COLOURS = "other colours"


class Inspection(NamedTuple):
    """An image against a world. The residuals are one for each object that could be measured, and 0 fits."""

    flaw: Mismatch | None = None  # what its pixels show by themselves
    scale: tuple[float, ...] = ()  # the log of the radius, over that of the nearest size
    stretch: tuple[float, ...] = ()  # the log of width over height, less that of the shape
    colour: tuple[float, ...] = ()  # from the nearest colour, in the least distance that tells two colours apart
    swapped: tuple[float, ...] = ()  # the same, with red and blue exchanged


class _Limit(NamedTuple):
    """What the mean residual may be. The errors of measuring average out over many objects."""

    of_many: float
    of_one: float
    cap: float  # no single object counts for more: it may mirror or touch a neighbour

    def mean(self, residuals: Sequence[float]) -> float:
        return fmean([max(-self.cap, min(residual, self.cap)) for residual in residuals] or [0])

    def is_passed(self, mean: float, objects: int) -> bool:
        return objects > 0 and mean > max(self.of_many, self.of_one / objects**0.5)


_SCALE, _STRETCH = _Limit(0.15, 0.5, cap=0.48), _Limit(0.09, 0.38, cap=0.35)
_SWAPPING_GAIN, _COLOUR = _Limit(0.25, 1.2, cap=1.5), _Limit(0.9, 3.0, cap=2.5)
_MOST_OBJECTS_OF_AN_IMAGE = 5  # more say no more of the scale, since they share the camera's jitter


def mismatches_of(images: Sequence[Inspection]) -> list[Mismatch | None]:
    """For each image of a folder. What shows only in all of them together is laid to each."""
    shared = _misfit([image for image in images if not image.flaw])
    return [image.flaw or shared or _misfit([image]) for image in images]


def _misfit(images: Sequence[Inspection]) -> Mismatch | None:
    scale = [
        abs(value) for image in images for value in image.scale
    ]  # too large for one size is too small for the next
    stretch = [value for image in images for value in image.stretch]
    colour = [value for image in images for value in image.colour]
    swapped = [value for image in images for value in image.swapped]

    as_given, as_swapped = _SWAPPING_GAIN.mean(colour), _SWAPPING_GAIN.mean(swapped)
    if as_swapped < as_given / 2 and _SWAPPING_GAIN.is_passed(as_given - as_swapped, len(colour)):
        return Mismatch.SWAPPED
    if _STRETCH.is_passed(abs(_STRETCH.mean(stretch)), len(stretch)):
        return Mismatch.SQUASHED
    if _SCALE.is_passed(_SCALE.mean(scale), min(len(scale), _MOST_OBJECTS_OF_AN_IMAGE * len(images))):
        return Mismatch.ZOOMED
    return Mismatch.COLOURS if _COLOUR.is_passed(_COLOUR.mean(colour), len(colour)) else None
