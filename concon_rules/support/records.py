"""Saved records, checked against their types as they are read."""

import zlib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from concon_rules.support.errors import ConconError
from concon_rules.support.files import read_json

T = TypeVar("T")
# What working on parsed JSON may raise, where it is not as its format has it.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError, zlib.error)
_LARGEST = 2**53  # a float holds every whole number up to here

Tally = Annotated[int, Field(ge=0, le=_LARGEST)]
Amount = Annotated[float, Field(ge=0, le=_LARGEST, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


def as_record(kind: TypeAdapter[T], content: Any, path: Path, remedy: str) -> T:
    try:
        return kind.validate_python(content)
    except ValidationError as error:
        raise damaged(path, error, remedy) from error


def read_record(kind: TypeAdapter[T], path: Path, remedy: str) -> T:
    return as_record(kind, read_json(path, remedy), path, remedy)


def damaged(path: Path, error: ValueError, remedy: str, within: tuple[str, ...] = ()) -> ConconError:
    """It names the first fault, such as "tasks.0.seconds: Input should be a valid number"."""
    fault = error.errors()[0] if isinstance(error, ValidationError) else None
    place = ".".join(map(str, (*within, *(fault["loc"] if fault else ()))))
    what = (fault["msg"] if fault else str(error)).removeprefix("Value error, ").rstrip(".")
    return ConconError(f"{path} is damaged ({f'{place}: ' if place else ''}{what}). {remedy}")
