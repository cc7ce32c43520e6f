"""What the library raises and warns about."""

import difflib
import errno
import warnings
from collections.abc import Iterable, Sequence

_MOST_CHOICES = 30
_SYSTEM_REMEDIES = {
    number: remedy
    for numbers, remedy in {
        (errno.EACCES, errno.EPERM): "Check its permissions and its folder's, and that no program has locked it.",
        (errno.ENOSPC, errno.EDQUOT): "Free some space, or choose another disk.",
        (errno.EFBIG,): "Raise the limit on file sizes, or choose another disk.",
        (errno.ENOMEM,): "Close other programs, or give less data.",
        (errno.EROFS,): "Choose a disk that can be written to.",
        (errno.ENOTDIR, errno.EEXIST): "A file stands where its path needs a folder. Check the path.",
        (errno.EISDIR,): "It is a folder, where a file is needed.",
        (errno.ENAMETOOLONG,): "Choose a shorter name.",
        (errno.ELOOP,): "A link in its path leads back to itself. Mend the link.",
    }.items()
    for number in numbers
}


class ConconError(ValueError):
    """A mistake the user can mend. The message names the input, the cause and the remedy."""


class ConconWarning(UserWarning):
    """Something was skipped or looks wrong, and the work went on."""


def system_error(action: str, path: object, error: OSError, otherwise: str = "Check the path.") -> ConconError:
    """The remedy follows the system's own reason. `otherwise` serves for the rest, such as a missing file."""
    remedy = _SYSTEM_REMEDIES.get(error.errno or 0, otherwise)
    return ConconError(f"Cannot {action} {path}: {error.strerror or error}. {remedy}")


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
