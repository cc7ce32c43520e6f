"""What the commands share. Results go to standard output; progress, warnings and errors to standard error."""

import errno
import functools
import os
import re
import shlex
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Annotated, Any

import typer

from concon_rules.support import progress
from concon_rules.support.errors import ConconError, ConconWarning, gpu_error_in, is_out_of_memory, system_error
from concon_rules.support.text import aligned, printable

_OUT_OF_MEMORY = (
    "Ran out of memory. What had finished is saved. Close other programs, or give less data: fewer rows, or fewer "
    "columns. Then repeat the command; for fit, add --resume."
)
_SAVED_ON_THE_WAY = {"fit": "tasks", "update": "tasks", "compare": "jobs"}
_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # the second on Windows

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that fit wrote.")]
OutOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="auto takes a GPU where there is one.")]
RuleOption = Annotated[
    str | None,
    typer.Option(
        metavar="WORDS", help='Use this rule in place of the learned one. Among several classes: "CLASS: WORDS".'
    ),
]
MinScoreOption = Annotated[
    float | None,
    typer.Option(metavar="SCORE", help="Count a detector's objects from this score on, and leave out the others."),
]
DetectorOption = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="Read photographs with this pretrained detector, by name or folder, such as facebook/detr-resnet-50. "
        "Outside the challenge's rules.",
    ),
]
WordsOption = Annotated[
    str | None,
    typer.Option(metavar="LIST", help='What an open-vocabulary --detector is to look for, as in "boat, water, bird".'),
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A table's column of classes. Default: label.")
]
TaskColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A table's column of tasks. Default: task, if it has one.")
]
IgnoreOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out; may be repeated.")
]
LabelsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.csv", help="Labels (ID,TARGET) for data that has none, or answers for the unconfounded images."
    ),
]

_ON_WINDOWS = os.name == "nt"
_PLAIN = re.compile(r"[\w./:-]+")
_EXPANDED_IN_QUOTES = re.compile(r'["$`\\!%]')  # by one shell or another


def say(text: str = "", err: bool = False) -> None:
    """The work goes on when the reader has left, as `head` does: its result is the files."""
    stream = sys.stderr if err else sys.stdout
    try:
        typer.echo(printable(text, getattr(stream, "encoding", None) or "utf-8"), err=err)
    except OSError as error:
        # Also for what is still buffered, which Python would fail to write on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not err and error.errno not in _READER_LEFT:
            raise system_error("write to", "standard output", error, "Send it somewhere else.") from error


def table(rows: Sequence[Sequence[str]], indent: str = "  ", last_is_text: bool = False) -> None:
    say("\n".join(aligned(rows, indent, last_is_text)))


class _Progress:
    """A bar on a terminal. In a log, a line for a long step, or when many short ones have passed in silence."""

    def __init__(self) -> None:
        self._told: float | None = None

    def __call__(self, steps: Iterable[Any], description: str, total: int) -> Iterator[Any]:
        if sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(steps, description, total, leave=False, delay=0.5 * (total > 1))  # one step never redraws
            return
        self._told = self._told or time.monotonic()
        due = min(time.monotonic() + 1, self._told + 5)
        for done, step in enumerate(steps):
            if time.monotonic() > due:
                say(f"{description}: {done}/{total}", err=True)
                self._told = time.monotonic()
                due = self._told + 15
            yield step


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A user's mistake becomes one message and a nonzero exit."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        shown: set[str] = set()

        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                say(f"Warning: {message}", err=True)

        progress.show_with(_Progress())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", ConconWarning)
                warnings.showwarning = show
                command(**options)
        except (ConconError, OSError) as error:
            told = system_error("use", error.filename or "a file", error) if isinstance(error, OSError) else error
            say(f"Error: {_after_gpu_failure(error, command.__name__) or told}", err=True)
            raise typer.Exit(1) from None
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            error.__traceback__ = None  # it holds what filled the memory
            say(f"Error: {_OUT_OF_MEMORY}", err=True)
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            say(
                "Interrupted. What had finished is saved. To go on, repeat the command; for fit, add --resume.",
                err=True,
            )
            raise typer.Exit(130) from None
        finally:
            progress.show_with(None)

    return run


def _after_gpu_failure(error: Exception, command: str) -> str | None:
    if not (failed := gpu_error_in(error)):
        return None
    saved = f" The {_SAVED_ON_THE_WAY[command]} that had finished are saved." if command in _SAVED_ON_THE_WAY else ""
    return f"{failed.failure}{saved} To go on, repeat the command with {'--resume ' * (command == 'fit')}--device cpu."


def command_line(*words: str | PurePath) -> str:
    """For the user to paste into a POSIX shell or cmd.exe."""
    return " ".join(_quoted(_path_text(word) if isinstance(word, PurePath) else word) for word in words)


def _path_text(path: PurePath) -> str:
    """Windows takes forward slashes too. A leading dash would make an option."""
    return "./" * str(path).startswith("-") + path.as_posix()


def _quoted(word: str) -> str:
    """Double quotes are the only kind that cmd.exe knows. Where they are not enough, no one form serves all shells."""
    if _PLAIN.fullmatch(word):
        return word
    if not _EXPANDED_IN_QUOTES.search(word):
        return f'"{word}"'
    if _ON_WINDOWS:
        return '"' + word.replace('"', '""').replace("%", '"^%"') + '"'  # cmd.exe's escape works outside quotes
    return shlex.quote(word)
