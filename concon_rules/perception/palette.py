"""Colour as `tint * albedo + white` in linear RGB, which names a pixel's colour and lets it be swapped."""

import numpy as np

from concon_rules.perception.stage import ALBEDO
from concon_rules.scenes.clevr import COLORS

GAMMA = 2.2
ALBEDOS = np.array([ALBEDO[color] for color in COLORS], np.float32) / 255
GRAY = COLORS.index("gray")
LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)  # by byte value

_CHROMA = ALBEDOS - ALBEDOS.mean(axis=1, keepdims=True)
_LENGTH = np.maximum(np.linalg.norm(_CHROMA, axis=1, keepdims=True), 1e-3)
HUES = _CHROMA / _LENGTH
# A linear pixel times a colour's row is its tint: white adds nothing to it. Gray has no hue, so its row is zero.
TINT = HUES / _LENGTH
HUES[GRAY] = TINT[GRAY] = 0


def nearest_colour(pixels: np.ndarray) -> np.ndarray:
    """The palette index whose hue is closest to each RGB pixel, given as bytes."""
    return (LINEAR[pixels] @ HUES.T).argmax(axis=-1)
