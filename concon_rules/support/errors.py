"""What the library raises and warns about."""

import difflib
import warnings
from collections.abc import Iterable, Sequence

_MOST_CHOICES = 30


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


def choices(word: str, allowed: Iterable[str]) -> str:
    """The remedy for an unknown word: a likely typo, then what is allowed."""
    allowed = list(allowed)
    close = difflib.get_close_matches(word, allowed, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {some_of(allowed, _MOST_CHOICES)}."


def kind_of(value: object) -> str:
    """What a value is, for a message: "a DataFrame", "an int", "None"."""
    name = type(value).__name__
    return "None" if value is None else f"{'an' if name[0].lower() in 'aeio' else 'a'} {name}"
