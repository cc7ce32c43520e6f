"""What `compare` saves, and `report` reads."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PositiveInt,
    TypeAdapter,
    field_validator,
)

from concon_rules.migrations.comparisons import COMPARISON
from concon_rules.scenes.labels import Label
from concon_rules.support.errors import ConconError
from concon_rules.support.records import Amount, Share, Tally, as_record, read_record

TASK_PREFIX = "accuracy_"  # of the column of each task


class Weight(BaseModel):
    task: Tally
    concept: str
    weight: FiniteFloat
    label: Label | None = None  # the class that it speaks for, among several


class Details(BaseModel):
    """What the report shows of a method's insides."""

    concept_units: list[dict[str, Tally]] = []
    weights: list[Weight] = []


class Job(BaseModel):
    method: str
    seed: Tally
    memory: Tally
    seconds: Amount
    note: str
    details: Details


class Result(Job):
    accuracy: list[list[Share | None]]  # None where a task has no test set


def _right_of_all(counts: tuple[int, int]) -> tuple[int, int]:
    if counts[0] > counts[1]:
        raise ValueError("more images are right than there are")
    return counts


class JobRow(Job):
    """Its further keys are the accuracies on each task."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Share | None]

    predictions: str | None
    own_task_accuracy: Share | None
    average_accuracy: Share | None
    forgetting: Annotated[float, Field(ge=-1, le=1)] | None
    unconfounded_accuracy: Share | None
    counts: dict[str, Annotated[tuple[Tally, PositiveInt], AfterValidator(_right_of_all)]]  # by column

    @property
    def task_columns(self) -> list[str]:
        return [column for column in self.model_extra or () if column.startswith(TASK_PREFIX)]

    def share(self, column: str) -> float | None:
        return (self.model_extra or {})[column] if column.startswith(TASK_PREFIX) else getattr(self, column)


class Training(BaseModel):
    backbone: str
    epochs: Tally
    mirror: bool


class SavedComparison(BaseModel):
    format_version: Annotated[int, Field(strict=True, ge=COMPARISON.version)]
    name: str | None  # of the data
    scenario: str | None
    sample: bool
    training: Training | None  # of the CNNs. This and the next are None where they were not recorded
    overlap: Tally | None  # held-out images that are also training images
    rows: list[JobRow]

    @field_validator("rows")
    @classmethod
    def _share_their_tasks(cls, rows: list[JobRow]) -> list[JobRow]:
        if len({frozenset(row.model_extra or ()) for row in rows}) > 1:
            raise ValueError("they are of different tasks")
        return rows


_RESULT, _COMPARISON = TypeAdapter(Result), TypeAdapter(SavedComparison)


def read_result(path: Path, method: str, tasks: int) -> Result:
    """A job's `result.json`."""
    remedy = "Delete it to run that job again."
    result = read_record(_RESULT, path, remedy)
    if result.method != method or list(map(len, result.accuracy)) != [tasks] * tasks:
        raise ConconError(f"{path} is not a result of {method} on {tasks} tasks. {remedy}")
    return result


def read_comparison(path: Path) -> SavedComparison:
    remedy = "Repeat the compare command, which writes it anew."
    comparison = as_record(_COMPARISON, COMPARISON.read(path, remedy), path, remedy)
    if not comparison.rows:
        raise ConconError(f"{path} holds no finished job. {remedy}")
    return comparison
