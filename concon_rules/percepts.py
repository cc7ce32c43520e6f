"""What the perceiver saw in one image. Plain NumPy, so that readers need no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from concon_rules.vocabulary import KINDS, as_object

_CONFIDENT = 0.9


@dataclass(frozen=True)
class Percept:
    """Possible objects, a row each, with the faint ones last."""

    circles: np.ndarray  # x, y and half-extent, in the image's own pixels
    presence: np.ndarray  # the probability that the object is there
    beliefs: np.ndarray  # its probability of being each kind

    @classmethod
    def certain(cls, kinds: Sequence[int]) -> "Percept":
        """A scene that was given rather than seen."""
        return cls(np.zeros((len(kinds), 3)), np.ones(len(kinds)), np.eye(len(KINDS), dtype=np.float32)[list(kinds)])

    @property
    def kinds(self) -> list[int]:
        """The best guess for each object that is more likely there than not."""
        return self.beliefs[self.presence > 0.5].argmax(axis=1).tolist()

    @property
    def confidences(self) -> np.ndarray:
        """For each row, the probability that the best guess (an object of one kind, or none) is right."""
        return np.where(self.presence > 0.5, self.presence * self.beliefs.max(axis=1), 1 - self.presence)

    @property
    def certainty(self) -> float:
        return float(self.confidences.prod()) if self.kinds else 0.0

    def objects(self) -> list[dict[str, Any]]:
        """In CLEVR's scene format."""
        return [
            as_object(kind)
            | {"pixel_coords": [round(x, 1), round(y, 1)], "radius": round(r, 1), "confidence": round(confidence, 3)}
            for kind, (x, y, r), confidence in zip(
                self.kinds, self.circles.tolist(), self.confidences.tolist(), strict=False
            )
        ]


@dataclass(frozen=True)
class Quality:
    """How perception went, as far as can be told without annotations."""

    images: int
    confident_share: float  # of the objects seen
    object_counts: dict[str, int]  # images by their number of objects

    @classmethod
    def of(cls, percepts: Sequence[Percept]) -> "Quality":
        counts = np.bincount([len(percept.kinds) for percept in percepts])
        confident = sum(int((p.confidences[: len(p.kinds)] >= _CONFIDENT).sum()) for p in percepts)
        share = confident / max(1, int(counts @ np.arange(len(counts))))
        return cls(len(percepts), share, {str(objects): int(n) for objects, n in enumerate(counts) if n})

    @property
    def doubt(self) -> str | None:
        """Why these images seem not to be CLEVR, or None."""
        if self.object_counts.get("0", 0) > self.images / 2:
            return "most of them show no object"
        if self.confident_share < 0.5:
            return f"only {self.confident_share:.0%} of the objects in them were recognised with confidence"
        return None
