"""Name a blob's shape and size by comparing its convex outline with those that the camera would see."""

from typing import NamedTuple

import numpy as np

from concon_rules.perception import stage
from concon_rules.scenes.clevr import SHAPES, SIZES

_ANGLES = np.arange(32) * np.pi / 16
# An outline is a support function: how far the shape reaches in each of these directions.
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)

_POSES = [("sphere", 0.0), ("cylinder", 0.0), *(("cube", turn) for turn in np.arange(18) * np.pi / 36)]
_POSE_SHAPES = np.array([SHAPES.index(shape) for shape, _ in _POSES])
_SURFACES = [stage.surface_points(*pose) for pose in _POSES]
_POINTS, _STARTS = np.concatenate(_SURFACES), np.cumsum([0, *map(len, _SURFACES[:-1])])
_HALF_EXTENTS = np.array([stage.HALF_EXTENT[size] for size in SIZES])


class Fit(NamedTuple):
    shape: int
    centre: np.ndarray
    radius: float  # the half-extent, in pixels
    outline: np.ndarray  # about the centre, in pixels
    misfit: float  # root mean square, in pixels
    runner_up: float  # the misfit of the next best shape
    scale: float  # its size over the size expected at that place


def _offset(outline: np.ndarray) -> np.ndarray:
    return outline @ DIRECTIONS * (2 / len(DIRECTIONS))


def fit_outline(points: np.ndarray) -> Fit:
    """Fit every pose to the centres (x, y) of a blob's pixels, leaving place and scale free."""
    reach = (points @ DIRECTIONS.T).max(axis=0) + 0.3
    middle = _offset(reach)
    seen = reach - DIRECTIONS @ middle
    radii = stage.apparent_radius(middle[None], _HALF_EXTENTS)
    size = int(np.abs(np.log(seen.mean() / (1.2 * radii))).argmin())

    projected = stage.project(stage.locate(middle, _HALF_EXTENTS[size]) + _POINTS * _HALF_EXTENTS[size])[:, :2] - middle
    expected = np.maximum.reduceat(projected @ DIRECTIONS.T, _STARTS)
    offsets = _offset(expected)
    expected -= offsets @ DIRECTIONS.T
    scales = expected @ seen / (expected**2).sum(axis=1)
    misfits = np.sqrt(((scales[:, None] * expected - seen) ** 2).mean(axis=1))
    best = misfits.argmin()
    centre = middle - scales[best] * offsets[best]
    runner_up = misfits[_POSE_SHAPES[best] != _POSE_SHAPES].min()
    outline = reach - DIRECTIONS @ centre
    return Fit(
        int(_POSE_SHAPES[best]), centre, scales[best] * radii[size], outline, misfits[best], runner_up, scales[best]
    )


def size_logit(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Positive for a large object: the log of its radius over the one halfway between the two sizes at that place."""
    halfway = np.sqrt(stage.apparent_radius(centres[:, None], _HALF_EXTENTS).prod(axis=1))
    return np.log(radii / halfway)
