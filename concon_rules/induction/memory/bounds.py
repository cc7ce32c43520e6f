"""What can be proved of a rule on tasks whose scenes are gone.

The totals bound each condition, and Fréchet's inequalities each clause and rule. A rule also accepts no more than a
known rule that it implies, and no fewer than one that implies it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals, Totals, sides_of
from concon_rules.induction.model.constants import MOST_MISREAD
from concon_rules.induction.neighbours import stripped_of
from concon_rules.logic.conditions import (
    Clause,
    Condition,
    Count,
    Formula,
    Pattern,
    conditions_of,
    formula_of,
    negation,
    patterns_of,
    words_of,
)
from concon_rules.logic.implication import entails

Range = tuple[np.ndarray, np.ndarray]  # the fewest and the most scenes accepted, each (tasks, 2)


class Bounds:
    """Of the rules for one class."""

    def __init__(self, tasks: Sequence[TaskTotals], label: str) -> None:
        self.label, self.sides = label, [sides_of(task, label) for task in tasks]
        self._totals = [totals for sides in self.sides for totals in sides]
        self.sizes = np.array([totals.scenes for totals in self._totals], int).reshape(-1, 2)
        self._conditions: dict[Condition, Range] = {}
        self._hardly_varying: dict[Condition, bool] = {}

    def of_condition(self, condition: Condition) -> Range:
        if condition.negated:
            low, high = self.of_condition(negation(condition))
            return self.sizes - high, self.sizes - low
        if condition not in self._conditions:
            ranges = np.array([_in_totals(condition, totals) for totals in self._totals], int).reshape(-1, 2, 2)
            self._conditions[condition] = ranges[..., 0], ranges[..., 1]
        return self._conditions[condition]

    def of_conditions(self, conditions: Sequence[Condition]) -> Range:
        """With a first axis for the conditions."""
        ranges = np.array(list(map(self.of_condition, conditions)), int).reshape(-1, 2, *self.sizes.shape)
        return ranges[:, 0], ranges[:, 1]

    def hardly_varies(self, condition: Condition) -> bool:
        """Whether it is known to hold of nearly all scenes, or of nearly none, in every class.

        A wrong word shows in every task. The number of objects is judged over all, since any of them may be missed.
        """
        if condition not in self._hardly_varying:
            (low, high), sizes, few = self.of_condition(condition), self.sizes, MOST_MISREAD * self.sizes
            if not words_of(condition):
                low, high, sizes, few = (each.sum(axis=0) for each in (low, high, sizes, 2 * few))
            self._hardly_varying[condition] = bool((high <= few).all() or (sizes - low <= few).all())
        return self._hardly_varying[condition]

    def of_clause(self, clause: Clause) -> Range:
        """Fréchet, for AND of k conditions in n scenes: at least their sum less (k - 1) n, and at most the least."""
        low, high = self.sizes, self.sizes
        for own_low, own_high in map(self.of_condition, clause):
            low, high = np.maximum(low + own_low - self.sizes, 0), np.minimum(high, own_high)
        return low, high

    def of_formula(self, formula: Formula) -> Range:
        """Fréchet, for OR: at least the greatest, and at most the sum."""
        low = high = 0 * self.sizes
        for own_low, own_high in map(self.of_clause, formula):
            low, high = np.maximum(low, own_low), high + own_high
        return low, np.minimum(high, self.sizes)

    def rows(self, formulas: Sequence[Formula], known: Table) -> Table:
        """New rows of a table. `known` has a column for each of these tasks."""
        relatives = _Relatives(self, known.of_classes([self.label]))
        ranges = [relatives.range_of(formula) for formula in formulas] if len(self.sizes) else []
        both = np.array(ranges, int).reshape(len(formulas), 2, len(self.sizes), 2)
        return Table.bounded([Hypothesis(self.label, formula) for formula in formulas], both[:, 0], both[:, 1])


class _Relatives:
    """The known rules that are wider or narrower than a new one."""

    def __init__(self, bounds: Bounds, known: Table) -> None:
        self._bounds, self._known = bounds, known
        self._formulas = [hypothesis.formula for hypothesis in known.hypotheses]
        self._conditions = conditions_of(tuple(clause for formula in self._formulas for clause in formula))
        self._following: dict[Condition, set[Condition]] = {}  # the known conditions that follow from each
        self._preceding: dict[Condition, set[Condition]] = {}  # and those that it follows from
        self._rows: dict[Clause, tuple[np.ndarray, np.ndarray]] = {}

    def range_of(self, formula: Formula) -> Range:
        low, high = self._bounds.of_formula(formula)
        if not self._formulas:
            return low, high
        implied, implying = zip(*map(self._compared, formula), strict=True)
        wider = np.all(implied, axis=0)
        narrower = np.logical_and.reduceat(np.any(implying, axis=0), self._starts)
        high = np.minimum(high, self._known.high[wider].min(axis=0, initial=high.max()))
        low = np.maximum(low, self._known.low[narrower].max(axis=0, initial=0))
        for row, fewer, more in self._one_part_shorter(formula):
            low, high = np.maximum(low, self._known.low[row] - fewer), np.minimum(high, self._known.high[row] + more)
        return low, high

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each known rule begins, among the clauses of all."""
        return np.cumsum([0, *map(len, self._formulas[:-1])])

    def _compared(self, clause: Clause) -> tuple[np.ndarray, np.ndarray]:
        """Which known rules a clause implies, and which known clauses imply it."""
        if clause not in self._rows:
            for condition in (condition for condition in clause if condition not in self._following):
                self._following[condition] = {known for known in self._conditions if entails(condition, known)}
                self._preceding[condition] = {known for known in self._conditions if entails(known, condition)}
            following = set().union(*map(self._following.__getitem__, clause))
            known = [other for formula in self._formulas for other in formula]
            implying = np.ones(len(known), bool)
            for condition in clause:
                implying &= ~np.fromiter(map(self._preceding[condition].isdisjoint, known), bool)
            implied = np.fromiter(map(following.issuperset, known), bool)
            self._rows[clause] = np.logical_or.reduceat(implied, self._starts), implying
        return self._rows[clause]

    def _one_part_shorter(self, formula: Formula) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Known rules that lack one clause or condition, with how many fewer and more scenes that part can make it."""
        bounds, row_of = self._bounds, self._known.row_of
        for at, clause in enumerate(formula):
            rest = formula[:at] + formula[at + 1 :]
            if (row := row_of.get(Hypothesis(bounds.label, rest))) is not None:
                yield row, 0 * bounds.sizes, bounds.of_clause(clause)[1]
            for condition in clause:
                wider = formula_of([*rest, [other for other in clause if other != condition]])
                if (row := row_of.get(Hypothesis(bounds.label, wider))) is not None:
                    yield row, bounds.sizes - bounds.of_condition(condition)[0], 0 * bounds.sizes


def _in_totals(condition: Condition, totals: Totals) -> tuple[int, int]:
    """The fewest and the most scenes of one class that can meet a condition that is not negated."""
    if condition not in totals.conditions:  # where every object is small, "a small cube" is "a cube"
        constant = [word for word in words_of(condition) if totals.words.get(word) == totals.objects]
        condition = stripped_of(constant, condition) if constant else condition
    if (counted := totals.conditions.get(condition)) is not None:
        return counted, counted
    objects = condition.least if isinstance(condition, Count) else 2
    high = sum(scenes for size, scenes in totals.sizes.items() if size >= objects)
    if condition == Count((), objects):
        return high, high
    high = min(high, *(_most_scenes(pattern, totals) for pattern in patterns_of(condition)))
    for word in condition.pattern if isinstance(condition, Count) and objects > 1 else ():
        spare = totals.words.get(word, 0) - totals.conditions.get(Count((word,)), 0)  # beyond each scene's first
        high = min(high, spare // (objects - 1), totals.conditions.get(Count((word,), objects), high))
    return 0, high


def _most_scenes(pattern: Pattern, totals: Totals) -> int:
    if not pattern or Count(pattern) in totals.conditions:
        return totals.conditions.get(Count(pattern), totals.scenes)
    if any(word not in totals.words for word in pattern):
        return 0
    parts = (Count(part) for size in range(1, len(pattern)) for part in combinations(pattern, size))
    return min([totals.ceiling, *(totals.conditions[part] for part in parts if part in totals.conditions)])
