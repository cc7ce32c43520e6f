"""What a perceiver saw in one image. Plain Python, so that readers need no torch."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

from concon_rules.scenes.mismatches import Inspection, Mismatch, mismatch_counts
from concon_rules.scenes.reading import as_dict
from concon_rules.scenes.scene import Bounds, Scene, Thing
from concon_rules.support.records import Share, Tally

PRESENT, CONFIDENT = 0.5, 0.9  # the probabilities at which an object counts as seen, and a guess as confident
_LEAST_CONFIDENT_SHARE = 0.5  # of the objects, in images that were read well


@dataclass(frozen=True)
class Detection:
    """A possible object."""

    thing: Thing  # the best guess, in the image's own pixels
    radius: float = 0.0
    presence: float = 1.0  # the probability that it is there
    beliefs: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # attribute -> value -> probability

    @property
    def seen(self) -> bool:
        return self.presence > PRESENT

    @cached_property
    def confidence(self) -> float:
        """The probability that the best guess (this object, or none) is right."""
        if not self.seen:
            return 1 - self.presence
        return self.presence * prod(max(belief.values()) for belief in self.beliefs.values())


@dataclass(frozen=True)
class Percept:
    detections: tuple[Detection, ...]
    bounds: Bounds
    inspection: Inspection = field(default_factory=Inspection)
    mismatch: Mismatch | None = None  # set once its whole folder has been judged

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
        return prod(detection.confidence for detection in self.detections) if self.seen else 0.0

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
                        changes.append((belief / best, at, thing._replace(words={**thing.words, attribute: value})))
        likeliest = sorted((change for change in changes if change[0] >= least_odds), key=lambda change: -change[0])
        readings = []
        for odds, at, changed in likeliest[:most]:
            things = [other.thing for number, other in enumerate(self.detections) if other.seen and number != at]
            readings.append((Scene((*things, changed) if changed else tuple(things), self.bounds), odds))
        return readings

    def objects(self) -> list[dict[str, Any]]:
        """In CLEVR's scene format."""
        return [
            as_dict(d.thing) | {"radius": round(d.radius, 1), "confidence": round(d.confidence, 3)} for d in self.seen
        ]


@dataclass(frozen=True)
class Quality:
    """How perception went, as far as can be told without annotations."""

    images: Tally
    confident_share: Share  # of the objects seen
    object_counts: dict[str, Tally]  # images by their number of objects
    mismatches: dict[str, Tally] = field(default_factory=dict)  # images by how they are unlike the world

    def __post_init__(self) -> None:
        if not 0 < self.images == sum(self.object_counts.values()):
            raise ValueError("its counts do not add up")

    @classmethod
    def of(cls, percepts: Sequence[Percept]) -> "Quality":
        counts = Counter(len(percept.seen) for percept in percepts)
        confident = [detection.confidence >= CONFIDENT for percept in percepts for detection in percept.seen]
        share = sum(confident) / max(1, len(confident))
        unlike = {str(cause): count for cause, count in mismatch_counts([p.inspection for p in percepts]).items()}
        return cls(len(percepts), share, {str(objects): counts[objects] for objects in sorted(counts)}, unlike)

    @property
    def is_mostly_empty(self) -> bool:
        return self.object_counts.get("0", 0) > self.images / 2

    @property
    def doubt(self) -> str | None:
        """What shows that these images were not read well, or None."""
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
