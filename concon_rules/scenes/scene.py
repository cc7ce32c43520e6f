"""A scene as the rest of the package sees it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Place = tuple[float, float]  # y grows downward


class Bounds(NamedTuple):
    """The edges of an image, in the units of its objects' places."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of_size(cls, width: float, height: float) -> "Bounds":
        return cls(0.0, 0.0, float(width), float(height))

    @property
    def centre(self) -> Place:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def side(self) -> float:
        """The longer one."""
        return max(self.right - self.left, self.bottom - self.top)


CONCON_BOUNDS = Bounds.of_size(224, 224)


class Thing(NamedTuple):
    """One object. An attribute whose value is unknown is left out of `words`."""

    words: Mapping[str, str]
    place: Place | None = None


def as_dict(thing: Thing) -> dict[str, Any]:
    return {**thing.words, "pixel_coords": list(thing.place)} if thing.place else dict(thing.words)


class Scene(NamedTuple):
    things: tuple[Thing, ...]
    bounds: Bounds = CONCON_BOUNDS

    @property
    def placed(self) -> bool:
        return all(thing.place for thing in self.things)
