"""What can be proved of a rule on tasks whose scenes are gone.

The totals bound each condition, and Fréchet's inequalities each clause and rule. Rules that were counted bound
those that are like them: where every cube is small, "a small cube OR a sphere" has the counts of "a cube OR a sphere".
"""

from collections.abc import Hashable, Sequence
from itertools import combinations, zip_longest

import numpy as np

from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals, Totals, sides_of
from concon_rules.induction.model.constants import MOST_MISREAD
from concon_rules.induction.neighbours import stripped_of
from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.conditions.base import entails
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.formulas import conditions_of
from concon_rules.logic.patterns import Pattern, with_term
from concon_rules.logic.terms import Term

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
            low, high = self.of_condition(condition.negation())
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
            if not condition.terms:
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
        ranges, known = [], known.of_classes([self.label])
        if formulas and len(self.sizes):
            ranges = list(map(_Relatives(self, known).range_of if len(known) else self.of_formula, formulas))
        both = np.array(ranges, int).reshape(len(formulas), 2, len(self.sizes), 2)
        return Table.bounded([Hypothesis(self.label, formula) for formula in formulas], both[:, 0], both[:, 1])


class _Relatives:
    """A new rule's counts differ from a known rule's by no more than the scenes that only one of the two accepts.

    Arrays are (tasks, 2, known conditions, clauses or rules).
    """

    def __init__(self, bounds: Bounds, known: Table) -> None:
        self._bounds, self._sizes = bounds, bounds.sizes[..., None].astype(np.int32)
        formulas = [hypothesis.formula for hypothesis in known.hypotheses]
        clauses = list(dict.fromkeys(clause for formula in formulas for clause in formula))
        self._conditions = conditions_of(tuple(clauses))
        self._in_clauses, self._in_rules = _positions(clauses, self._conditions), _positions(formulas, clauses)
        self._of_conditions = _known_last(*bounds.of_conditions(self._conditions))
        self._of_rules = _known_last(known.low, known.high)
        self._most_of_clauses = _gathered(self._of_conditions[1], self._in_clauses, self._sizes).min(axis=2)
        self._apart: dict[Condition, tuple[np.ndarray, np.ndarray]] = {}

    def range_of(self, formula: Formula) -> Range:
        (low, high), (known_low, known_high) = self._bounds.of_formula(formula), self._of_rules
        lost, gained = self._most_of_clauses, 0
        for clause in formula:
            failing, meeting = zip(*map(self._apart_from, clause), strict=True)
            # A scene is lost only if it fails some condition of every new clause,
            lost = np.minimum(lost, sum(failing))
            # and gained only if it fails some condition of every known clause.
            beyond_clauses = _gathered(np.min(meeting, axis=0), self._in_clauses, 0).sum(axis=2)
            most = self._bounds.of_clause(clause)[1][..., None]
            gained += np.minimum(most, _gathered(beyond_clauses, self._in_rules, self._sizes).min(axis=2))
        lost = _gathered(lost, self._in_rules, 0).sum(axis=2)
        return np.maximum(low, (known_low - lost).max(axis=2)), np.minimum(high, (known_high + gained).min(axis=2))

    def _apart_from(self, condition: Condition) -> tuple[np.ndarray, np.ndarray]:
        """The most scenes that meet each known clause and fail it, and that meet it and fail each known condition.

        Of two conditions of which one entails the other, that is the difference of their counts.
        """
        if condition not in self._apart:
            low, high = (ends[..., None].astype(np.int32) for ends in self._bounds.of_condition(condition))
            known_low, known_high = self._of_conditions
            wider = np.array([entails(condition, known) for known in self._conditions])
            narrower = np.array([entails(known, condition) for known in self._conditions])
            failing = np.where(wider, known_high - low, np.minimum(known_high, self._sizes - low)) * ~narrower
            meeting = np.where(narrower, high - known_low, np.minimum(high, self._sizes - known_low)) * ~wider
            self._apart[condition] = _gathered(failing, self._in_clauses, self._sizes).min(axis=2), meeting
        return self._apart[condition]


def _known_last(low: np.ndarray, high: np.ndarray) -> Range:
    return np.moveaxis(low, 0, -1).astype(np.int32, order="C"), np.moveaxis(high, 0, -1).astype(np.int32, order="C")


def _positions(wholes: Sequence[Sequence[Hashable]], parts: Sequence[Hashable]) -> np.ndarray:
    """(the most parts of a whole, wholes): where each whole's parts are. -1 fills up the shorter ones."""
    at = {part: number for number, part in enumerate(parts)}
    return np.array(list(zip_longest(*([at[part] for part in whole] for whole in wholes), fillvalue=-1)))


def _gathered(values: np.ndarray, positions: np.ndarray, filler: np.ndarray | int) -> np.ndarray:
    return np.concatenate([values, np.full_like(values[..., :1], filler)], axis=2).take(positions, axis=2)


def _in_totals(condition: Condition, totals: Totals) -> tuple[int, int]:
    """The fewest and the most scenes of one class that can meet a condition that is not negated."""
    if condition not in totals.conditions:  # where every object is small, "a small cube" is "a cube"
        constant = [term for term in condition.terms if totals.words.get(term) == totals.objects]
        condition = stripped_of(constant, condition) if constant else condition
    if (counted := totals.conditions.get(condition)) is not None:
        return counted, counted
    needs = condition.needs()
    objects = max(need.least for need in needs)
    high = sum(scenes for size, scenes in totals.sizes.items() if size >= objects)
    if condition == Count((), objects):
        return high, high
    for pattern, least, _ in needs:
        high = min(high, _most_scenes(pattern, totals))
        for term in pattern if least > 1 else ():
            spare = totals.objects_with(term)[1] - _showing(term, totals)[0]  # beyond each scene's first
            high = min(high, spare // (least - 1), totals.conditions.get(Count((term,), least), high))
    is_one_term = is_existence(condition) and len(condition.terms) == 1
    return _showing(condition.terms[0], totals)[0] if is_one_term else 0, high


def _showing(term: Term, totals: Totals) -> tuple[int, int]:
    """The fewest and the most scenes in which some object passes, from the objects and from terms that were counted."""
    if (counted := totals.conditions.get(Count((term,)))) is not None:
        return counted, counted
    (fewest, most), others = totals.objects_with(term), totals.showing.get(term.attribute, ())
    low = max([-(-fewest // max(totals.sizes, default=1)) if fewest else 0, *(n for o, n in others if term.covers(o))])
    if len(term.listed) > 1:
        most = sum(_showing(word, totals)[1] for word in term.atoms)
    return low, min([most, totals.scenes, *(scenes for other, scenes in others if other.covers(term))])


def _most_scenes(pattern: Pattern, totals: Totals) -> int:
    if not pattern or Count(pattern) in totals.conditions:
        return totals.conditions.get(Count(pattern), totals.scenes)
    parts = (Count(part) for size in range(2, len(pattern)) for part in combinations(pattern, size))
    most = [_showing(term, totals)[1] for term in pattern]
    most += [totals.conditions[part] for part in parts if part in totals.conditions]
    if all(term.listed and term in totals.words for term in pattern):
        most.append(totals.ceiling)
    if values := next((term for term in pattern if len(term.listed) > 1), None):
        most.append(sum(_most_scenes(with_term(pattern, word.attribute, word), totals) for word in values.atoms))
    return min(most)
