"""Progress of long steps. The library is silent until the command line installs a display."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

_display: Display | None = None


def show_with(display: Display | None) -> None:
    global _display
    _display = display


def track(steps: Iterable[T], description: str, total: int) -> Iterable[T]:
    return _display(steps, description, total) if _display else steps
