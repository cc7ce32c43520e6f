"""Test a rule's words by their near misses: scenes that would satisfy it but for one word or condition.

A word is refuted when the negatives' own mix says that near misses should have occurred among them, and they did
not. It is untested when they could not have occurred. Only an untested word may be added for a coincidence.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from concon_rules.induction.chance import possible_negatives
from concon_rules.induction.coincidences import Coincidence, applied
from concon_rules.induction.language import Language, allows
from concon_rules.induction.neighbours import Change, widenings
from concon_rules.induction.table import Table
from concon_rules.induction.totals import Sides
from concon_rules.logic.conditions import Condition, Formula, conditions_of, is_existence, patterns_of, words_in
from concon_rules.scenes.vocabulary import Word

_P_VALUE = 0.02  # of so few near misses, for a word to be refuted
_MOST_OF_EXPECTED = 0.3  # the expected number is rough, so a significant shortfall must also be a large one
_MOST_MISREAD = 0.06  # of a task's positives, that a true word may lose
_MOST_EXTRA_ERRORS = 0.05  # of the negatives, that dropping a refuted word may cost
_FEW_SCENES = 2  # more, since in a small task that share is only a scene or two
_MOST_POSITIVES_REJECTED = 0.3  # of the scenes that an absence alone rejects: more, and it only rejects misreadings
_MOST_STEPS = 8
_MOST_PATTERNS = 6  # whose joint chance is worked out: the time doubles with each

Measure = Callable[[Sequence[Formula]], Table]  # the rows of some formulas, new or known


class NearMisses(NamedTuple):
    observed: float
    expected: float

    @property
    def refute(self) -> bool:
        poisson_tail = gammaincc(self.observed + 1, self.expected)
        return bool(poisson_tail < _P_VALUE and self.observed < _MOST_OF_EXPECTED * self.expected)


def near_misses(narrow: Formula, wide: Formula, rows: Table, tasks: Sequence[Sides]) -> NearMisses:
    """`rows` holds two whole rules, and `narrow` and `wide` are the clauses in which they differ.

    Near misses are observed where both rules were measured, and are no fewer than their bounds prove.
    """
    overlapping = _overlapping(narrow, rows.formulas[0])
    expected = _expected_negatives(narrow + overlapping, wide + overlapping, words_in(wide), tasks)
    measured = rows.exact.all(axis=0)
    observed = (rows.low[1, measured, 0] - rows.low[0, measured, 0]).sum()
    in_all_tasks = observed * expected.sum() / expected[measured].sum() if expected[measured].sum() else 0.0
    return NearMisses(max(in_all_tasks, _gained_at_least(rows)[0]), float(expected.sum()))


def _gained_at_least(rows: Table) -> np.ndarray:
    """The negatives and the positives that the second rule is known to accept beyond the first."""
    return (rows.low[1] - rows.high[0]).clip(0).sum(axis=0)


def _expected_negatives(narrow: Formula, wide: Formula, own_words: set[Word], tasks: Sequence[Sides]) -> np.ndarray:
    """How many of each task's negatives would satisfy `wide`, if `narrow` were the truth."""
    expected = np.zeros(len(tasks))
    for at, sides in enumerate(tasks):
        mix = possible_negatives(sides, own_words)
        narrow_chance, wide_chance = mix.of_formula(narrow), mix.of_formula(wide)
        expected[at] = sides.negatives.scenes * max(0, wide_chance - narrow_chance) / max(1 - narrow_chance, 1e-9)
    return expected


def refutes(rival: Formula, formula: Formula, measure: Measure, tasks: Sequence[Sides]) -> bool:
    """Whether the negatives lack the scenes that only `rival` accepts, which `formula` gives them no reason to."""
    both = formula + rival
    patterns = {pattern for condition in conditions_of(both) for pattern in patterns_of(condition)}
    # Only the chance of plain conditions is exact enough to overrule a better score.
    if len(patterns) > _MOST_PATTERNS or not all(map(is_existence, conditions_of(rival))):
        return False
    at_most = measure([rival]).high[0, :, 0].sum()
    return NearMisses(at_most, _expected_negatives(formula, both, words_in(rival), tasks).sum()).refute


def _overlapping(own: Formula, formula: Formula) -> Formula:
    """Other clauses in the same words. A scene that they accept is no near miss, since it is no negative."""
    found: Formula = ()
    for clause in formula:
        patterns = {pattern for c in conditions_of((*own, *found, clause)) for pattern in patterns_of(c)}
        if clause not in own and words_in((clause,)) & words_in(own) and len(patterns) <= _MOST_PATTERNS:
            found += (clause,)
    return found


def without_refuted(formula: Formula, measure: Measure, tasks: Sequence[Sides]) -> Formula:
    """Drop the words that ride on the rule, as "gray" does where every positive's cube happens to be gray."""
    for _ in range(_MOST_STEPS):
        refuted = {}
        for change in widenings(formula):
            rows = measure([formula, change.formula])
            if _gained_at_least(rows)[0] > _misread_at_most(change, rows, tasks):
                continue
            test = near_misses((change.before,), change.after, rows, tasks)
            if test.refute:
                refuted[change.formula] = test.observed / test.expected, -test.expected
            elif _drops_useless_condition(change, rows):
                refuted[change.formula] = 1.0, 0.0  # after every word that near misses refute
        if not refuted:
            break
        formula = min(refuted, key=refuted.__getitem__)
    return formula


def _dropped(change: Change) -> list[Condition]:
    return [condition for condition in change.before if condition not in change.after[0]]


def _drops_useless_condition(change: Change, rows: Table) -> bool:
    """An absence that rejects positives too, or a demand such as "at least two objects" that rejects nothing."""
    negatives, positives = _gained_at_least(rows)
    if any(condition.negated for condition in _dropped(change)):
        return bool(positives > _MOST_POSITIVES_REJECTED * (negatives + positives) + _FEW_SCENES)
    return not negatives and not words_in((tuple(_dropped(change)),))


def _misread_at_most(change: Change, rows: Table, tasks: Sequence[Sides]) -> float:
    """How many near misses can be put down to misreading. `rows` has the rule before the change, and after it."""
    negatives, positives = np.sum([sides.sizes for sides in tasks], axis=0)
    errors = rows.high[0, :, 0].sum() + positives - rows.low[0, :, 1].sum()
    drops_absence = any(condition.negated for condition in _dropped(change))
    # The negatives' mix says least about what they lack, so an absence that leaves no error is believed.
    return 0 if drops_absence and not errors else _MOST_EXTRA_ERRORS * negatives + min(errors, _FEW_SCENES)


def with_coincidences(
    formula: Formula,
    coincidences: Sequence[Coincidence],
    measure: Measure,
    tasks: Sequence[Sides],
    language: Language,
    untested_only: bool,
) -> Formula:
    """Add what the positives of every task have in common. With `untested_only`, not what the negatives refute."""
    positives = np.array([sides.positives.scenes for sides in tasks])
    for _ in range(_MOST_STEPS):
        for change in (change for coincidence in coincidences for change in applied(coincidence, formula)):
            if change.formula == formula or not allows(language, change.formula):
                continue
            rows = measure([change.formula, formula])
            lost = rows.low[1, :, 1] - rows.high[0, :, 1]
            holds = (lost <= _MOST_MISREAD * positives).all() and rows.invariant[0] >= rows.invariant[1]
            doubted = near_misses(change.after, (change.before,), rows, tasks).refute
            if holds and not (untested_only and doubted):
                formula = change.formula
                break
        else:
            break
    return formula
