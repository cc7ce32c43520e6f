"""Saved records, checked against their types as they are read."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from concon_rules.support.errors import ConconError
from concon_rules.support.files import read_json

T = TypeVar("T")
_LARGEST = 2**53  # a float holds every whole number up to here

Tally = Annotated[int, Field(ge=0, le=_LARGEST)]
Amount = Annotated[float, Field(ge=0, le=_LARGEST, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


def as_record(kind: TypeAdapter[T], content: Any, path: Path, remedy: str) -> T:
    try:
        return kind.validate_python(content)
    except ValidationError as error:
        raise ConconError(f"{path} is damaged ({_first_fault(error)}). {remedy}") from error


def read_record(kind: TypeAdapter[T], path: Path, remedy: str) -> T:
    return as_record(kind, read_json(path, remedy), path, remedy)


def _first_fault(error: ValidationError) -> str:
    """Such as "tasks.0.seconds: Input should be a valid number"."""
    fault = error.errors()[0]
    place, what = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place}: {what}" if place else what
