"""Decoded images on the square canvas that perception works on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field

from concon_rules.perception.camera import SIDE
from concon_rules.support.parallel import each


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
