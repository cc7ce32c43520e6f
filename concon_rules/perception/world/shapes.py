"""The common shapes, and the naming of a blob by comparing its convex outline with those that the camera would see.

A shape is the convex hull of some points, with half-extent 1 and its centre at the origin.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from concon_rules.perception.world.camera import Camera, Floats

SOLIDS = ("sphere", "cylinder", "cube", "cone")  # saved networks depend on the order of both
FLAT_SHAPES = ("circle", "square", "triangle")

_CIRCLE = np.arange(24) * np.pi / 12
_LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, 13)
_BEVELLED_CUBE, _BEVELLED_CYLINDER = 0.96, 0.97  # rounded edges take this much off
_SQUARE_CORNER = np.sqrt(np.pi / 2)  # it has the circle's area
_TRIANGLE_HEIGHTS = (np.sqrt(3) / 2, 1.0)  # over the base: equilateral, and filling a square
_STEP = np.pi / 36  # between the turns that are tried
_TURNS = {"cube": 18, "square": 18, "triangle": 72}  # steps, after which the shape looks as it did

_ANGLES = np.arange(32) * np.pi / 16
# An outline is a support function: how far the shape reaches in each of these directions.
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)

_PIXEL_REACH = 0.3  # how far an edge lies beyond the centres of the outermost pixels, on average
_MEAN_REACH = 1.2  # of a typical solid's outline, in half-extents
_LEAD = 1.25  # the next best shape must fit this many times worse
_JITTER = 0.012  # of the radius: larger objects fit less exactly, because the camera's jitter shows in them
_MISFIT_LIMITS = (0.25, 0.55)  # pixels; between these, the limit is tighter the crisper a task's outlines are
_TIMES_THE_MEDIAN = 2.5


def hull_points(shape: str, turn: float = 0.0, height: float = _TRIANGLE_HEIGHTS[0]) -> Floats:
    """`turn` is about the vertical, and `height` a triangle's."""
    if shape == "triangle":
        return _triangle(turn, height)
    corners = turn + np.pi / 4 + np.arange(4) * np.pi / 2
    cube = np.sqrt(2) * _BEVELLED_CUBE
    rings = {  # the radius and height of each
        "sphere": [(np.cos(latitude), np.sin(latitude)) for latitude in _LATITUDES],
        "cylinder": [(1.0, _BEVELLED_CYLINDER), (1.0, -_BEVELLED_CYLINDER)],
        "cube": [(cube, _BEVELLED_CUBE), (cube, -_BEVELLED_CUBE)],
        "cone": [(0.0, 1.0), (1.0, -1.0)],
        "circle": [(1.0, 0.0)],
        "square": [(_SQUARE_CORNER, 0.0)],
    }[shape]
    angles = corners if shape in ("cube", "square") else _CIRCLE
    return np.array([(radius * np.cos(a), radius * np.sin(a), z) for radius, z in rings for a in angles])


def _triangle(turn: float, height: float) -> Floats:
    """It has the circle's perimeter. Unturned, it points up in an image from overhead."""
    corners = np.array([-2 * height / 3, height / 3 + 0.5j, height / 3 - 0.5j]) * np.exp(1j * turn)
    corners *= 2 * np.pi / np.abs(corners - np.roll(corners, 1)).sum()
    return np.column_stack([corners.real, corners.imag, np.zeros(3)])


def poses(shape: str) -> Iterator[Floats]:
    """The shape at every turn that looks different."""
    for height in _TRIANGLE_HEIGHTS if shape == "triangle" else _TRIANGLE_HEIGHTS[:1]:
        for step in range(_TURNS.get(shape, 1)):
            yield hull_points(shape, step * _STEP, height)


class Fit(NamedTuple):
    shape: int
    centre: np.ndarray
    radius: float  # the half-extent, in pixels
    outline: np.ndarray  # about the centre, in pixels
    misfit: float  # root mean square, in pixels
    runner_up: float  # the misfit of the next best shape
    scale: float  # its size over the likeliest of those that it was compared with

    @property
    def is_distinct(self) -> bool:
        return self.runner_up > _LEAD * self.misfit

    @property
    def excess(self) -> float:
        """The misfit beyond what its size explains."""
        return self.misfit - _JITTER * self.radius


@cache
def _templates(shapes: tuple[str, ...]) -> tuple[Floats, np.ndarray, np.ndarray]:
    """The points of every pose, where each pose's points start, and each pose's shape."""
    posed = [(number, points) for number, shape in enumerate(shapes) for points in poses(shape)]
    starts = np.cumsum([0, *(len(points) for _, points in posed[:-1])])
    return np.concatenate([points for _, points in posed]), starts, np.array([number for number, _ in posed])


def _steiner_point(outline: np.ndarray) -> np.ndarray:
    """A middle that moves with the shape: twice the mean of each direction times the reach along it."""
    return outline @ DIRECTIONS * (2 / len(DIRECTIONS))


def fit_outline(edge: np.ndarray, camera: Camera, shapes: tuple[str, ...], half_extents: Floats | None = None) -> Fit:
    """Fit every pose to the centres (x, y) of a blob's outermost pixels, leaving place and scale free.

    Perspective is that of the likeliest of `half_extents`, or without them, of the blob's own size.
    """
    points, starts, pose_shapes = _templates(shapes)
    reach = (edge @ DIRECTIONS.T).max(axis=0) + _PIXEL_REACH
    middle = _steiner_point(reach)
    seen = reach - DIRECTIONS @ middle
    if half_extents is None:
        half_extents = camera.half_extent(middle[None], seen.mean() / _MEAN_REACH)
    radii = camera.apparent_radius(middle[None], half_extents)
    size = int(np.abs(np.log(seen.mean() / (_MEAN_REACH * radii))).argmin())

    projected = camera.project(camera.locate(middle, half_extents[size]) + points * half_extents[size])[:, :2] - middle
    expected = np.maximum.reduceat(projected @ DIRECTIONS.T, starts)
    offsets = _steiner_point(expected)
    expected -= offsets @ DIRECTIONS.T
    scales = expected @ seen / (expected**2).sum(axis=1)  # by least squares
    misfits = np.sqrt(((scales[:, None] * expected - seen) ** 2).mean(axis=1))
    best = misfits.argmin()
    centre = middle - scales[best] * offsets[best]
    runner_up = misfits[pose_shapes[best] != pose_shapes].min()
    outline = reach - DIRECTIONS @ centre
    radius = scales[best] * radii[size]
    return Fit(int(pose_shapes[best]), centre, radius, outline, misfits[best], runner_up, scales[best])


def misfit_limit(fits: Sequence[Fit]) -> float:
    """The most `excess` that a whole object of a known shape has among these."""
    return float(np.clip(_TIMES_THE_MEDIAN * np.median([fit.excess for fit in fits] or [0]), *_MISFIT_LIMITS))
