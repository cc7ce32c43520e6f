"""Images from NumPy arrays and torch tensors."""

from typing import Any

import numpy as np
from PIL import Image

from concon_rules.support.errors import ConconError

_CHANNELS = (1, 3, 4)
_OVERSHOOT = 0.1  # of the range: resizing floats leaves values a little outside it
_LEAST_OF_255 = 8  # an image whose brightest value lies between 1 and this was standardised


def is_array(given: Any) -> bool:
    return hasattr(given, "ndim") and hasattr(given, "shape") and hasattr(given, "dtype")


def is_one_image(array: Any) -> bool:
    is_numeric = array.dtype != object
    return is_numeric and (array.ndim == 2 or (array.ndim == 3 and bool({*array.shape[::2]} & {*_CHANNELS})))


def image_from(array: Any, name: str) -> Image.Image:
    """Channels may come first or last. Floats run from 0 to 1, or to 255."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    values = np.asarray(array)
    if not values.size or values.dtype.kind not in "buif":
        raise ConconError(f"{name} has the shape {values.shape} and the type {values.dtype}. Give an image's numbers.")
    if values.ndim == 3 and values.shape[-1] not in _CHANNELS:
        values = values.transpose(1, 2, 0)
    if values.dtype != np.uint8:
        values = (255 * np.clip(values / _white(values, name), 0, 1)).round().astype(np.uint8)
    return Image.fromarray(np.ascontiguousarray(values[..., 0] if values.shape[2:] == (1,) else values))


def _white(values: np.ndarray, name: str) -> float:
    low, high = float(values.min()), float(values.max())
    if values.dtype in (np.uint16, np.int32) and 255 < high < 2**16:
        return 2**16 - 1
    white = 1 if high == 1 or (high < _LEAST_OF_255 and values.dtype.kind in "bf") else 255
    if not -_OVERSHOOT * white <= low <= high <= (1 + _OVERSHOOT) * white:
        raise ConconError(
            f"{name} has values from {low:.3g} to {high:.3g}. Give them from 0 to 1, or to 255: "
            "leave out a transform such as Normalize."
        )
    return white
