"""Results go to standard output; progress, warnings and errors to standard error."""

import functools
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from concon_rules.support import progress
from concon_rules.support.errors import ConconError, ConconWarning

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that fit wrote.")]
DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="auto takes a GPU where there is one.")]
RuleOption = Annotated[
    str | None,
    typer.Option(
        metavar="WORDS", help="Use this rule in place of the learned one. Among several classes: 'CLASS: WORDS'."
    ),
]
LabelsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.csv", help="Labels (ID,TARGET) for data that has none, or answers for the unconfounded images."
    ),
]


def say(text: str = "", err: bool = False) -> None:
    """File names are users' text: control characters in them must not reach the terminal."""
    typer.echo("".join(c if c.isprintable() or c == "\n" else "?" for c in text), err=err)


def table(rows: Sequence[Sequence[str]], indent: str = "  ", last_is_text: bool = False) -> None:
    """Text flush left and numbers flush right. The first column is text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[-1] *= not last_is_text
    for first, *rest in rows:
        say((indent + "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])).rstrip())


def check_output(path: Path, suffix: str) -> None:
    """The ending guards against a slip that would overwrite an image or a model."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise ConconError(f"{path} is not the name of a {suffix} file. Give one such as result{suffix}.")
    if (path.parent / "run.json").exists() and path.parent.resolve().name == "model":
        raise ConconError(f"{path} lies inside a run's model. Write it somewhere else.")


def _bar(steps: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    """A bar on a terminal; in a log, a line now and then."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(steps, description, total, leave=False, delay=0.5)
        return
    due = time.monotonic() + 1
    for done, step in enumerate(steps):
        if time.monotonic() > due:
            say(f"{description}: {done}/{total}", err=True)
            due = time.monotonic() + 15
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

        progress.show_with(_bar)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", ConconWarning)
                warnings.showwarning = show
                command(**options)
        except BrokenPipeError:
            raise
        except (ConconError, OSError) as error:
            say(f"Error: {error}", err=True)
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
