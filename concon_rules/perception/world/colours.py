"""Colour spaces. A solid's pixel is `tint * albedo + white` in linear RGB, so lighting leaves its hue alone."""

import numpy as np
from numpy.typing import ArrayLike

from concon_rules.perception.world.camera import Floats

GAMMA = 2.2
LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)  # by byte value
LUMA = np.array([0.3, 0.59, 0.11], np.float32)

_LEAST_CHROMA = 1e-3
_TO_XYZ = np.array([[0.434, 0.376, 0.19], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])  # white becomes (1, 1, 1)
_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]])
_LAB_KNEE = 6 / 29


def lab(colours: ArrayLike) -> Floats:
    """Bytes of RGB in CIELAB, where equal distances look about equally different."""
    xyz = (np.asarray(colours) / 255) ** GAMMA @ _TO_XYZ.T
    compressed = np.where(xyz > _LAB_KNEE**3, np.cbrt(xyz), xyz / (3 * _LAB_KNEE**2) + 4 / 29)
    return compressed @ _TO_LAB.T - [16, 0, 0]


def hue_angle(linear: Floats) -> Floats:
    """In degrees, from red through green."""
    red, green, blue = np.moveaxis(linear, -1, 0)
    return np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)) % 360


def hue_gap(one: ArrayLike, other: ArrayLike) -> Floats:
    return np.abs((np.subtract(one, other) + 180) % 360 - 180)


def hue_vectors(albedos: Floats) -> tuple[Floats, Floats]:
    """Each albedo's hue as a unit vector, and the vector whose product with a linear pixel is that pixel's tint.

    White adds nothing to either product. Gray has no hue, so both of its vectors are zero.
    """
    chroma = albedos - albedos.mean(axis=1, keepdims=True)
    length = np.linalg.norm(chroma, axis=1, keepdims=True)
    hues = chroma / np.maximum(length, _LEAST_CHROMA) * (length > _LEAST_CHROMA)
    return hues, hues / np.maximum(length, _LEAST_CHROMA)
