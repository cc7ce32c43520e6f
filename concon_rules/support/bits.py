"""Counting set bits. NumPy 2 does it natively, but Blender's `bpy` holds Python 3.11 to NumPy 1."""

from collections.abc import Callable

import numpy as np


def parallel_popcount(integers: np.ndarray) -> np.ndarray:
    """The set bits of each integer, as bytes: summed in pairs, then in fours, then by byte."""
    bits, word = np.array(integers, np.uint64, ndmin=1), np.uint64
    bits -= (bits >> word(1)) & word(0x5555555555555555)
    bits = (bits & word(0x3333333333333333)) + ((bits >> word(2)) & word(0x3333333333333333))
    bits = (bits + (bits >> word(4))) & word(0x0F0F0F0F0F0F0F0F)
    return ((bits * word(0x0101010101010101)) >> word(56)).astype(np.uint8).reshape(np.shape(integers))


popcount: Callable[[np.ndarray], np.ndarray] = getattr(np, "bitwise_count", parallel_popcount)
