"""The image that objects' places lie in, and places that cannot be in its units."""

import math
from collections.abc import Sequence

import numpy as np

from concon_rules.scenes.scene import CONCON_BOUNDS, Bounds, Place, Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError

_USUAL_BOUNDS = (Bounds.of_size(1, 1), CONCON_BOUNDS, Bounds.of_size(480, 320))
_MOST_OFF_CENTRE = 0.1  # of an image's side: how far the middle of all places may lie from the image's
_LEAST_PIXELS = 16  # a side. A smaller image may be a grid, whose first cell holds the places from 0 to 1

_DECILES = np.linspace(0, 1, 11)
_MARGIN = 0.1  # of a side: how far beyond its image a place may lie
_MOST_MISPLACED = 0.1  # of the scenes. Beyond that, the scale of the others cannot be trusted either
_CORNER = 0.75  # of an image whose size is given: photographs do not all keep their objects within it
_SHRUNK = 0.85  # of the usual median
_SIGNIFICANCE, _LEAST_CHANCE = 1e-4, 0.02  # of all places being so near the corner, and of one


def likely_bounds(places: Sequence[Place]) -> Bounds:
    """A usual image size that the places fill, or else the box around them."""
    box = Bounds(*np.min(places, axis=0).tolist(), *np.max(places, axis=0).tolist())
    for usual in _USUAL_BOUNDS:
        inside = min(box.left, box.top) >= 0 and box.right <= usual.right and box.bottom <= usual.bottom
        if inside and math.dist(box.centre, usual.centre) <= _MOST_OFF_CENTRE * usual.side:
            return usual
    return box


def are_fractions(numbers: Sequence[float], bounds: Bounds) -> bool:
    """Whether one scene's coordinates are shares of an image that is measured in pixels."""
    return bounds.side >= _LEAST_PIXELS and all(0 <= n <= 1 for n in numbers) and any(n % 1 for n in numbers)


def deciles_of(scenes: Sequence[Scene]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, np.quantile(_Places(scenes).shares, _DECILES, axis=0).T.round(3).tolist()))


def misplaced(scenes: Sequence[Scene], vocabulary: Vocabulary, source: str) -> list[int]:
    """The few scenes whose places do not fit their image. If the places as a whole are at another scale, it raises.

    A scene that gave no size of its own has the vocabulary's very `bounds`.
    """
    found = _Places(scenes)
    if not len(found.places):
        return []
    is_sized = np.array([scene.bounds is not vocabulary.bounds for scene in scenes])[found.scenes]
    odd = np.union1d(found.outside(), found.in_fractions())
    if len(odd) > _MOST_MISPLACED * len(np.unique(found.scenes)):
        raise _refusal(found, np.isin(found.scenes, odd), is_sized, source)
    if _fills_only_a_corner(found.shares[is_sized]):
        raise _refusal(found, is_sized, is_sized, source)
    if _is_shrunk(found.shares[~is_sized], np.array(vocabulary.deciles or (_DECILES, _DECILES))):
        raise _refusal(found, ~is_sized, is_sized, source)
    return odd.tolist()


class _Places:
    """A row for each object that has one."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._scenes = scenes
        rows = [(at, *thing.place) for at, scene in enumerate(scenes) for thing in scene.things if thing.place]
        table = np.array(rows, float).reshape(-1, 3)
        self.scenes, self.places = table[:, 0].astype(int), table[:, 1:]
        self.corners, ends = np.hsplit(np.array([scene.bounds for scene in scenes]).reshape(-1, 4)[self.scenes], 2)
        self.sizes = ends - self.corners
        self.shares = (self.places - self.corners) / np.where(self.sizes > 0, self.sizes, 1)

    def outside(self) -> np.ndarray:
        beyond = np.maximum(self.corners - self.places, self.places - self.corners - self.sizes).max(axis=1)
        return self.scenes[beyond > _MARGIN * self.sizes.max(axis=1)]

    def in_fractions(self) -> np.ndarray:
        def are_all(scene: Scene) -> bool:
            return are_fractions([number for thing in scene.things for number in thing.place or ()], scene.bounds)

        suspects = np.unique(self.scenes[self.places.max(axis=1) <= 1])
        return suspects[np.array([are_all(self._scenes[at]) for at in suspects], bool)]


def _fills_only_a_corner(shares: np.ndarray) -> bool:
    return bool(len(shares)) and shares.max() <= _CORNER and _is_shrunk(shares, np.array([_DECILES, _DECILES]))


def _is_shrunk(shares: np.ndarray, deciles: np.ndarray) -> bool:
    """Whether, along both axes, they are smaller than the usual places, and all stop short of too many of those."""
    if not len(shares) or (np.median(shares, axis=0) >= _SHRUNK * np.median(deciles, axis=1)).any():
        return False
    reached = max(np.interp(most, usual, _DECILES) for most, usual in zip(shares.max(axis=0), deciles, strict=True))
    return bool(max(reached, _LEAST_CHANCE) ** len(np.unique(shares, axis=0)) < _SIGNIFICANCE)


def _refusal(found: _Places, among: np.ndarray, is_sized: np.ndarray, source: str) -> ConconError:
    low, high, first = found.places[among].min(axis=0), found.places[among].max(axis=0), int(among.argmax())
    spans = f"x runs from {low[0]:.4g} to {high[0]:.4g} and y from {low[1]:.4g} to {high[1]:.4g}"
    (left, top), (width, height) = found.corners[first], found.sizes[first]
    if is_sized[first]:
        return ConconError(
            f"{source} has places at another scale than its width and height: {spans}, in images of {width:g} by "
            f"{height:g}. Give the image's size in the places' units. If width and height are each box's, rename them "
            "or leave them out with --ignore, and give the box's centre as x and y."
        )
    return ConconError(
        f"{source} has places at another scale than the first ones learned: {spans}, and there x ran from {left:.4g} "
        f"to {left + width:.4g} and y from {top:.4g} to {top + height:.4g}. "
        "Use the same units, or give each image's width and height."
    )


def rounded_area(share: float) -> float:
    """A box's share of its image, as well as a box is drawn."""
    return float(f"{share:.3g}")
