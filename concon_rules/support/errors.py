"""What the library raises and warns about."""

import difflib
import errno
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence

_MOST_CHOICES = 30
# torch and safetensors have no type for it on the CPU.
_OUT_OF_MEMORY = re.compile("out of memory|can(no|')t allocate memory|not enough memory|bad_alloc", re.IGNORECASE)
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


class GpuError(ConconError):
    """The GPU failed midway. Whoever knows what was under way can put a closer remedy after `failure`."""

    def __init__(self, failure: str) -> None:
        super().__init__(failure)
        self.failure = failure

    def __str__(self) -> str:
        # After most of CUDA's errors, the process can no longer use the GPU, nor torch's optimisers.
        return (
            f"{self.failure} The tasks and jobs that had finished are saved. To go on, restart Python and repeat the "
            'call with device="cpu", which a run takes in Run.open. For fit, add resume=True.'
        )


class ConconWarning(UserWarning):
    """Something was skipped or looks wrong, and the work went on."""


def system_error(action: str, path: object, error: OSError, otherwise: str = "Check the path.") -> ConconError:
    """The remedy follows the system's own reason. `otherwise` serves for the rest, such as a missing file."""
    remedy = _SYSTEM_REMEDIES.get(error.errno or 0, otherwise)
    return ConconError(f"Cannot {action} {path}: {error.strerror or error}. {remedy}")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that it was raised from."""
    while error:
        yield error
        error = error.__cause__


def gpu_error_in(error: BaseException) -> GpuError | None:
    """It may have been raised again with the name of a task's folder."""
    return next((cause for cause in causes(error) if isinstance(cause, GpuError)), None)


def is_out_of_memory(error: BaseException) -> bool:
    return any(isinstance(cause, MemoryError) or _OUT_OF_MEMORY.search(str(cause)) for cause in causes(error))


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
