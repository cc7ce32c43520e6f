"""What the library raises and warns about."""

import warnings
from collections.abc import Sequence


class ConconError(ValueError):
    """A mistake the user can mend. The message names the input, the cause and the remedy."""


class ConconWarning(UserWarning):
    """Something was skipped or looks wrong, and the work went on."""


def warn(message: str) -> None:
    warnings.warn(message, ConconWarning, stacklevel=3)


def some_of(items: Sequence[object], most: int = 5, separator: str = ", ") -> str:
    """Name the first few items and count the rest."""
    more = f"{separator}and {len(items) - most} more" if len(items) > most else ""
    return separator.join(map(str, items[:most])) + more
