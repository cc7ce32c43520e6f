"""Telling users' containers apart, without importing pandas or torch."""

from collections.abc import Iterable, Mapping
from typing import Any


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "itertuples")


def is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and not is_frame(value)


def is_listing(value: Any) -> bool:
    """Whether iterating over it gives its items, where text gives letters, a dict keys and a frame column names."""
    if isinstance(value, str | bytes | Mapping) or is_frame(value):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", None) != 0


def as_mapping(value: Any) -> Any:
    """A series as the dict from its index to its values. Anything else stays as it is."""
    return value.to_dict() if is_series(value) and value.index.is_unique else value
