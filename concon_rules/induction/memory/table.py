"""The hypotheses that the learner holds, with what is known of each on every task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from concon_rules.logic.conditions import Formula


class Hypothesis(NamedTuple):
    """The scenes of a class are those in which the formula holds. They are its positives."""

    label: str
    formula: Formula


@dataclass(frozen=True)
class Table:
    """A row a hypothesis. Each array starts with the axes (rows, tasks), and a last axis is (negatives, positives).

    A hypothesis that came up after a task had gone has only bounds for it, and zeros in the other arrays.
    """

    hypotheses: tuple[Hypothesis, ...]
    low: np.ndarray  # the fewest scenes that it can accept
    high: np.ndarray  # and the most
    borderline: np.ndarray  # the scenes in which one misread object could have turned its answer
    borderline_errors: np.ndarray  # those of them that it gets wrong
    excused: np.ndarray  # the errors that the perceiver's probabilities take off its count
    beyond_cue: np.ndarray  # one number a task: its evidence, given the rule that predicts the task best

    @classmethod
    def bounded(cls, hypotheses: Sequence[Hypothesis], low: np.ndarray, high: np.ndarray) -> "Table":
        zeros = np.zeros_like(low)
        return cls(tuple(hypotheses), low, high, zeros, zeros, zeros.astype(float), np.zeros(low.shape[:2]))

    @classmethod
    def empty(cls, tasks: int) -> "Table":
        return cls.bounded((), np.zeros((0, tasks, 2), int), np.zeros((0, tasks, 2), int)).take(())

    def __len__(self) -> int:
        return len(self.hypotheses)

    @cached_property
    def row_of(self) -> dict[Hypothesis, int]:
        return {hypothesis: row for row, hypothesis in enumerate(self.hypotheses)}

    @cached_property
    def measured(self) -> np.ndarray:
        """(rows, tasks): whether its counts are known, from the scenes or by proof."""
        return (self.low == self.high).all(axis=2)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def take(self, rows: Iterable[int]) -> "Table":
        rows = list(rows)
        arrays = (array[rows].astype(f"{array.dtype.kind}4") for array in self.arrays().values())  # half the memory
        return Table(tuple(self.hypotheses[row] for row in rows), *arrays)

    def of_classes(self, labels: Sequence[str]) -> "Table":
        return self.take(row for row, hypothesis in enumerate(self.hypotheses) if hypothesis.label in labels)

    def first_tasks(self, tasks: int) -> "Table":
        return Table(self.hypotheses, *(array[:, :tasks] for array in self.arrays().values()))

    def with_rows(self, other: "Table") -> "Table":
        return Table(self.hypotheses + other.hypotheses, *self._joined(other, axis=0))

    def with_tasks(self, other: "Table") -> "Table":
        return Table(self.hypotheses, *self._joined(other, axis=1))

    def _joined(self, other: "Table", axis: int) -> list[np.ndarray]:
        pairs = zip(self.arrays().values(), other.arrays().values(), strict=True)
        return [np.concatenate(pair, axis=axis) for pair in pairs]
