"""A pinhole camera that is aimed at the origin. Z is up, the floor is z = 0, and pixels are the canvas's."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, FiniteFloat

Floats = NDArray[np.floating]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]

SIDE = 224  # pixels along each side of the canvas that perception works on
_LEAST_FALL = 0.05  # of a ray, for each unit of depth: one above the horizon would never meet the floor


@dataclass(frozen=True)
class Camera:
    position: tuple[FiniteFloat, FiniteFloat, Positive]
    focal: Positive  # in pixels

    @classmethod
    def at(cls, elevation: float, focal: float) -> "Camera":
        """Images do not show how far away it is, so that distance is the unit of length."""
        return cls((math.cos(elevation), 0.0, math.sin(elevation)), focal)

    @property
    def distance(self) -> float:
        return math.hypot(*self.position)

    @property
    def elevation(self) -> float:
        """In radians above the floor."""
        return math.asin(self.position[2] / self.distance)

    @cached_property
    def foreshortening(self) -> tuple[float, float]:
        """How long a unit looks that runs along the floor towards the camera, and one that stands upright.

        Two digits, since these hold only in the middle of the image.
        """
        return round(math.sin(self.elevation), 2), round(math.cos(self.elevation), 2)

    @cached_property
    def _axes(self) -> Floats:
        """Rows: the image's right, its down, and the viewing direction."""
        azimuth = math.atan2(self.position[1], self.position[0])
        right, forward = np.array([-math.sin(azimuth), math.cos(azimuth), 0]), -np.array(self.position) / self.distance
        return np.stack([right, np.cross(forward, right), forward])

    def project(self, points: ArrayLike) -> Floats:
        """World points as (x, y, depth)."""
        seen = (np.asarray(points) - self.position) @ self._axes.T
        return np.concatenate([SIDE / 2 + self.focal * seen[..., :2] / seen[..., 2:], seen[..., 2:]], axis=-1)

    def locate(self, pixels: ArrayLike, height: ArrayLike) -> Floats:
        """The world points at `height` above the floor that these pixels show."""
        rays = self._rays(pixels)
        return self.position + rays * ((self.position[2] - np.asarray(height)) / _fall(rays))[..., None]

    def apparent_radius(self, pixels: ArrayLike, half_extent: ArrayLike) -> Floats:
        """The half-extent, in pixels, of an object that rests on the floor with its centre at these pixels."""
        return self.focal * np.asarray(half_extent) / self.project(self.locate(pixels, half_extent))[..., 2]

    def half_extent(self, pixels: ArrayLike, radius: ArrayLike) -> Floats:
        """The inverse of `apparent_radius`."""
        angular = np.asarray(radius) / self.focal
        return self.position[2] * angular / (angular + _fall(self._rays(pixels)))

    def _rays(self, pixels: ArrayLike) -> Floats:
        offsets = (np.asarray(pixels) - SIDE / 2) / self.focal
        return np.concatenate([offsets, np.ones_like(offsets[..., :1])], axis=-1) @ self._axes


def _fall(rays: Floats) -> Floats:
    return np.maximum(-rays[..., 2], _LEAST_FALL)


# Flat shapes are solids without height, seen from so far above that there is no perspective.
OVERHEAD = Camera((0.0, 0.0, 1.0), 100.0 * SIDE)
