"""Telling users' containers apart without importing pandas or torch, and grouping items."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "shape")


def is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and not is_frame(value)


def is_listing(value: Any) -> bool:
    """Whether iterating over it gives its items, where text gives letters, a dict keys and a frame column names."""
    if isinstance(value, str | bytes | Mapping) or is_frame(value):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", None) != 0


def as_list(value: Any) -> list[Any]:
    """Of an argument that takes none, one or several."""
    return [] if value is None else list(value) if is_listing(value) else [value]


def as_mapping(value: Any) -> Any:
    """A series as the dict from its index to its values. Anything else stays as it is."""
    return value.to_dict() if is_series(value) and value.index.is_unique else value


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The groups come in the order of their first members."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
