"""What a perceiver saw in an image, and how that image may be unlike its world. Reading these needs no torch."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from math import prod
from statistics import fmean
from typing import Any, NamedTuple

from concon_rules.scenes.scene import Bounds, Scene, Thing, as_dict
from concon_rules.support.records import Share, Tally

PRESENT, CONFIDENT = 0.5, 0.9  # the probabilities at which an object counts as seen, and a guess as confident
NO_VALUE = ""  # among an attribute's values, it has the probability that none of the others is right
_LEAST_CONFIDENT_SHARE = 0.5  # of the objects, in images that were read well


class _Limit(NamedTuple):
    """What a residual may be. The errors of measuring average out over many objects."""

    of_many: float
    of_one: float

    def among(self, count: float) -> float:
        return max(self.of_many, self.of_one / max(1, count))


_SCALE, _STRETCH = _Limit(0.12, 0.55), _Limit(0.07, 0.62)
_COLOUR, _SWAPPING_GAIN = _Limit(0.9, 4.0), _Limit(0.25, 1.2)
_CAMERA_JITTER = 0.22  # in log scale. All objects of an image share it
_OUTSIZED, _OUTSIZED_SHARE, _FEWEST_OUTSIZED = 0.45, 0.15, 2  # a rough scale, and how many beyond it show a zoom
_MOST_COLOUR_ERROR = 1.5  # no single object, which may mirror a neighbour, counts for more in the test for a swap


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
    UNREADABLE = "unreadable"


class Inspection(NamedTuple):
    """An image against a world. The residuals are one for each object that could be measured, and 0 fits."""

    flaws: tuple[Mismatch, ...] = ()  # what shows without measuring any object, the likeliest cause first
    scale: tuple[float, ...] = ()  # the log of the silhouette's extent, over that of the nearest size
    stretch: tuple[float, ...] = ()  # the log of width over height, less that of the shape
    colour: tuple[float, ...] = ()  # from the nearest colour, in the least distance that tells two colours apart
    swapped: tuple[float, ...] = ()  # the same, with red and blue exchanged
    rough_scale: tuple[float, ...] = ()  # by the detector's radius, which crowded objects have too


def mismatches_of(images: Sequence[Inspection], excused: Collection[Mismatch] = ()) -> list[Mismatch | None]:
    """For each image of a folder. What shows only in all of them together is laid to each."""
    flaws = [next((flaw for flaw in image.flaws if flaw not in excused), None) for image in images]
    own = [flaw or _misfit([image]) for flaw, image in zip(flaws, images, strict=True)]
    sound = [image for image, flaw in zip(images, flaws, strict=True) if not flaw]
    fitting = [image for image, mismatch in zip(images, own, strict=True) if not mismatch]
    shared = _misfit(fitting if len(fitting) > len(sound) / 2 else sound)  # a few bad images do not condemn the rest
    found = [flaw or shared or mismatch for flaw, mismatch in zip(flaws, own, strict=True)]
    return [None if mismatch in excused else mismatch for mismatch in found]


def mismatch_counts(images: Sequence[Inspection]) -> Counter[Mismatch]:
    """The images that have each. One image may have several flaws."""
    found = zip(images, mismatches_of(images), strict=True)
    return Counter(cause for image, first in found for cause in image.flaws or [first] if cause)


def _misfit(images: Sequence[Inspection]) -> Mismatch | None:
    colour = [error for image in images for error in image.colour]
    if _is_swapped(colour, [error for image in images for error in image.swapped]):
        return Mismatch.SWAPPED
    stretch = [value for image in images for value in image.stretch]
    if max(_least_median(stretch), _least_median([-value for value in stretch])) > _STRETCH.among(len(stretch)):
        return Mismatch.SQUASHED
    if _is_zoomed(images):
        return Mismatch.ZOOMED
    return Mismatch.COLOURS if _least_median(colour) > _COLOUR.among(len(colour)) else None


def _is_swapped(colour: Sequence[float], swapped: Sequence[float]) -> bool:
    given, exchanged = (fmean([min(e, _MOST_COLOUR_ERROR) for e in errors] or [0]) for errors in (colour, swapped))
    return exchanged < given / 2 and given - exchanged > _SWAPPING_GAIN.among(math.sqrt(len(colour)))


def _is_zoomed(images: Sequence[Inspection]) -> bool:
    """Signs say nothing: an object that is too large for one size is too small for the next."""
    scale = [abs(value) for image in images for value in image.scale]
    limit = max(_SCALE.among(len(scale)), _CAMERA_JITTER / math.sqrt(max(1, len(images))))
    # A zoom may turn small objects into exactly large ones, and then only the large ones show it.
    is_outsized = [abs(value) > _OUTSIZED for image in images for value in image.rough_scale]
    return _least_median(scale) > limit or sum(is_outsized) >= max(_FEWEST_OUTSIZED, _OUTSIZED_SHARE * len(is_outsized))


def _least_median(values: Sequence[float]) -> float:
    """The sign test's lower bound on the median. Of a few values it is the least, and one alone shows nothing."""
    return sorted(values)[max(0, int(len(values) / 2 - math.sqrt(len(values))))] if len(values) > 1 else 0


@dataclass(frozen=True)
class Detection:
    """A possible object."""

    thing: Thing  # the best guess, in the image's own pixels
    radius: float = 0.0
    presence: float = 1.0  # the probability that it is there
    beliefs: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # attribute -> value -> probability
    box: Bounds | None = None

    @property
    def seen(self) -> bool:
        return self.presence > PRESENT

    @cached_property
    def confidence(self) -> float:
        """The probability that the best guess (this object, or none) is right."""
        if not self.seen:
            return 1 - self.presence
        return self.presence * prod(_of_best(belief) for belief in self.beliefs.values())

    def as_dict(self) -> dict[str, Any]:
        """In CLEVR's scene format. A box is as COCO writes it."""
        found = as_dict(self.thing) | {"radius": round(self.radius, 1), "confidence": round(self.confidence, 3)}
        if box := self.box:
            found["bbox"] = [round(n, 1) for n in (box.left, box.top, box.right - box.left, box.bottom - box.top)]
            found |= {"area": float(found["area"])} if "area" in found else {}
        return found


def _of_best(belief: Mapping[str, float]) -> float:
    return max(chance for value, chance in belief.items() if value != NO_VALUE)


@dataclass(frozen=True)
class Percept:
    detections: tuple[Detection, ...]
    bounds: Bounds
    inspection: Inspection = field(default_factory=Inspection)
    mismatch: Mismatch | None = None  # set once its whole folder has been judged
    is_complete: bool = True  # a pretrained detector lists only the kinds of object that it knows

    @classmethod
    def certain(cls, scene: Scene) -> "Percept":
        """A scene that was given rather than seen."""
        return cls(tuple(map(Detection, scene.things)), scene.bounds)

    @property
    def is_given(self) -> bool:
        return all(detection.presence == 1 and not detection.beliefs for detection in self.detections)

    @property
    def seen(self) -> list[Detection]:
        """The objects that are more likely there than not."""
        return [detection for detection in self.detections if detection.seen]

    @property
    def scene(self) -> Scene:
        return Scene(tuple(detection.thing for detection in self.seen), self.bounds)

    @property
    def certainty(self) -> float:
        return prod(detection.confidence for detection in self.detections) if self.seen or not self.is_complete else 0.0

    def other_readings(self, least_odds: float, most: int) -> list[tuple[Scene, float]]:
        """The likeliest scenes that differ from `scene` in one object or word, each with its odds against it."""
        changes: list[tuple[float, int, Thing | None]] = []
        for at, detection in enumerate(self.detections):
            thing, presence = detection.thing, detection.presence
            if not detection.seen:
                changes.append((presence / (1 - presence), at, thing))
                continue
            changes.append(((1 - presence) / presence, at, None))
            for attribute, beliefs in detection.beliefs.items():
                best = max(beliefs.values())
                for value, belief in beliefs.items():
                    if belief >= least_odds * best and value != thing.words.get(attribute):
                        words = {k: v for k, v in {**thing.words, attribute: value}.items() if v != NO_VALUE}
                        changes.append((belief / best, at, thing._replace(words=words)))
        likeliest = sorted((change for change in changes if change[0] >= least_odds), key=lambda change: -change[0])
        readings = []
        for odds, at, changed in likeliest[:most]:
            things = [other.thing for number, other in enumerate(self.detections) if other.seen and number != at]
            readings.append((Scene((*things, changed) if changed else tuple(things), self.bounds), odds))
        return readings

    def objects(self) -> list[dict[str, Any]]:
        return [detection.as_dict() for detection in self.seen]


@dataclass(frozen=True)
class Quality:
    """How perception went, as far as can be told without annotations."""

    images: Tally
    confident_share: Share  # of the objects seen
    object_counts: dict[str, Tally]  # images by their number of objects
    mismatches: dict[str, Tally] = field(default_factory=dict)  # images by how they are unlike the world
    is_complete: bool = True  # as the percepts were. Otherwise empty images and unsure objects are no fault

    def __post_init__(self) -> None:
        if not 0 < self.images == sum(self.object_counts.values()):
            raise ValueError("its counts do not add up")

    @classmethod
    def of(cls, percepts: Sequence[Percept]) -> "Quality":
        counts = Counter(len(percept.seen) for percept in percepts)
        confident = [detection.confidence >= CONFIDENT for percept in percepts for detection in percept.seen]
        share = sum(confident) / max(1, len(confident))
        unlike = {str(cause): count for cause, count in mismatch_counts([p.inspection for p in percepts]).items()}
        by_objects = {str(objects): counts[objects] for objects in sorted(counts)}
        return cls(len(percepts), share, by_objects, unlike, all(percept.is_complete for percept in percepts))

    @property
    def is_mostly_empty(self) -> bool:
        return self.object_counts.get("0", 0) > self.images / 2

    @property
    def doubt(self) -> str | None:
        """What shows that these images were not read well, or None."""
        if not self.is_complete:
            return None
        if self.is_mostly_empty:
            return "most images show no object"
        if self.confident_share < _LEAST_CONFIDENT_SHARE:
            return f"only {self.confident_share:.0%} of the objects were recognised with confidence"
        return None


@dataclass(frozen=True)
class Agreement:
    """The networks against geometry's labels, on objects that they were not trained on."""

    objects: Tally
    agreed: Tally  # found, with every attribute that geometry gave

    def __post_init__(self) -> None:
        if not self.agreed <= self.objects > 0:
            raise ValueError("its counts do not add up")

    def __str__(self) -> str:
        return f"{self.agreed:,} of {self.objects:,} held-out objects ({self.agreed / self.objects:.1%})"
