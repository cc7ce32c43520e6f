"""A pinhole camera that is aimed at the origin, and the square canvas on which images are laid for it.

Z is up, the floor is z = 0, and pixels are the canvas's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from pydantic import Field, FiniteFloat

from concon_rules.support.parallel import each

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


@dataclass(frozen=True)
class Framing:
    """How a world's images are laid on the canvas."""

    aspect: Annotated[float, Field(gt=0.1, lt=10)] = 1.0  # how many times too wide objects look, which is undone
    zoom: Annotated[float, Field(gt=0.01, le=1)] = 1.0  # shrinks objects that would be too large for the detector
    plain_padding: bool = False  # pad with the image's median colour, rather than by repeating its border


@dataclass(frozen=True)
class Frame:
    """Where an image lies on the canvas. The camera's view follows the longer side, so the shorter is padded."""

    width: int
    height: int
    framing: Framing = field(default_factory=Framing)

    @cached_property
    def scale(self) -> np.ndarray:
        """Canvas pixels to one of the image's, across and down."""
        aspect = self.framing.aspect
        return SIDE * self.framing.zoom / max(self.width / aspect, self.height) / np.array([aspect, 1])

    @cached_property
    def size(self) -> tuple[int, int]:
        across, down = self.scale.tolist()
        return max(1, round(self.width * across)), max(1, round(self.height * down))

    @cached_property
    def corner(self) -> np.ndarray:
        return (SIDE - np.array(self.size)) // 2

    def to_canvas(self, points: np.ndarray) -> np.ndarray:
        return points * self.scale + self.corner

    def to_image(self, circles: np.ndarray) -> np.ndarray:
        across, down = self.scale
        return (circles - [*self.corner, 0]) / [across, down, math.sqrt(across * down)]

    def overhang(self, points: np.ndarray) -> np.ndarray:
        """How far each point of the canvas lies outside the image; negative inside."""
        return (np.abs(points - SIDE / 2) - np.array(self.size) / 2).max(axis=-1)

    def place(self, image: Image.Image) -> np.ndarray:
        pixels = np.asarray(image.resize(self.size, Image.Resampling.LANCZOS))
        (left, top), (width, height) = self.corner, self.size
        if width == height == SIDE:
            return pixels
        padded = np.pad(pixels, ((top, SIDE - height - top), (left, SIDE - width - left), (0, 0)), "edge")
        if self.framing.plain_padding:
            padded[:] = median_colour(pixels)
            padded[top : top + height, left : left + width] = pixels
        return padded


def median_colour(image: np.ndarray) -> np.ndarray:
    """The background's, where that is most of the image. Every fourth row and column tells it well enough."""
    return np.median(image[::4, ::4].reshape(-1, 3), axis=0)


@dataclass(frozen=True)
class Pictures:
    pixels: np.ndarray  # bytes, (images, SIDE, SIDE, 3)
    frames: list[Frame]

    @classmethod
    def of(cls, images: Sequence[Image.Image], framing: Framing | None = None) -> "Pictures":
        pixels = np.empty((len(images), SIDE, SIDE, 3), np.uint8)

        def place(at: int) -> Frame:
            image = images[at]
            frame = Frame(*image.size, framing or Framing())
            pixels[at] = frame.place(image)
            return frame

        return cls(pixels, each(place, len(images)))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice) -> "Pictures":
        return Pictures(self.pixels[rows], self.frames[rows])

    def unpadded(self, at: int) -> np.ndarray:
        (left, top), (width, height) = self.frames[at].corner, self.frames[at].size
        return self.pixels[at, top : top + height, left : left + width]
