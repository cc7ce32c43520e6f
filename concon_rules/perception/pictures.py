"""Decoded images on the square canvas that perception works on."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from concon_rules.perception.stage import SIDE


@dataclass(frozen=True)
class Frame:
    """Where an image lies on the canvas. The camera's view follows the longer side, so the shorter is padded."""

    width: int
    height: int

    @property
    def scale(self) -> float:
        return SIDE / max(self.width, self.height)

    @property
    def size(self) -> tuple[int, int]:
        return max(1, round(self.width * self.scale)), max(1, round(self.height * self.scale))

    @property
    def corner(self) -> np.ndarray:
        return (SIDE - np.array(self.size)) // 2

    def to_canvas(self, points: np.ndarray) -> np.ndarray:
        return points * self.scale + self.corner

    def to_image(self, circles: np.ndarray) -> np.ndarray:
        return (circles - [*self.corner, 0]) / self.scale

    def shows(self, circles: np.ndarray) -> np.ndarray:
        """Which circles on the canvas touch the image, rather than only its padding."""
        beyond = np.abs(circles[:, :2] - SIDE / 2) - np.array(self.size) / 2
        return beyond.max(axis=1) < circles[:, 2] / 2

    def place(self, image: Image.Image) -> np.ndarray:
        pixels = np.asarray(image.resize(self.size, Image.Resampling.LANCZOS))
        (left, top), (width, height) = self.corner, self.size
        if width == height:
            return pixels
        return np.pad(pixels, ((top, SIDE - height - top), (left, SIDE - width - left), (0, 0)), "edge")


@dataclass(frozen=True)
class Pictures:
    pixels: np.ndarray  # bytes, (images, SIDE, SIDE, 3)
    frames: list[Frame]
