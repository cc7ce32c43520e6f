"""Test a rule's words by their near misses: scenes that would satisfy it but for one word or condition.

A word is refuted when the negatives' own mix says that near misses should have occurred among them, and they did
not. It is untested when they could not have occurred. Only an untested word may be added for a coincidence.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from concon_rules.induction import significance
from concon_rules.induction.chance import Mix, possible_negatives
from concon_rules.induction.coincidences import Coincidence, applied
from concon_rules.induction.neighbours import Change, widenings, with_fewer_clauses
from concon_rules.induction.significance import MOST_MISREAD, WORD_LEVEL, NearMisses
from concon_rules.induction.table import Table
from concon_rules.induction.totals import Sides, Totals
from concon_rules.logic.conditions import (
    Clause,
    Condition,
    Formula,
    conditions_of,
    is_plain_count,
    patterns_of,
    words_in,
)
from concon_rules.scenes.vocabulary import Word

_MOST_EXTRA_ERRORS = 0.05  # of the negatives, that dropping a refuted word may cost
_FEW_SCENES = 2  # more, since in a small task that share is only a scene or two
_MOST_POSITIVES_REJECTED = 0.3  # of the scenes that an absence alone rejects: more, and it only rejects misreadings
_MOST_MISREAD_OF_A_RULE = 0.15  # of the positives
_MOST_OF_CHANCE = 0.6  # of the positives that chance would have a demand lose
_COULD_OCCUR = 0.5  # expected near misses
_MOST_TOGETHER, _MOST_COMBINATIONS = 3, 12
_MOST_STEPS = 8
_MOST_PATTERNS = 6  # whose joint chance is worked out: the time doubles with each

Measure = Callable[[Sequence[Formula]], Table]  # the rows of some formulas, new or known


def near_misses(narrow: Formula, wide: Formula, rows: Table, tasks: Sequence[Sides]) -> NearMisses:
    """`rows` holds two whole rules, and `narrow` and `wide` are the clauses in which they differ.

    Near misses are observed where both rules were measured, and are no fewer than their bounds prove.
    """
    overlapping = _overlapping(narrow, rows.formulas[0])
    expected = expected_negatives(narrow + overlapping, wide + overlapping, words_in(wide), tasks)
    measured = rows.exact.all(axis=0)
    observed = (rows.low[1, measured, 0] - rows.low[0, measured, 0]).sum()
    in_all_tasks = observed * expected.sum() / expected[measured].sum() if expected[measured].sum() else 0.0
    return NearMisses(max(in_all_tasks, gained_at_least(rows)[0]), float(expected.sum()))


def gained_at_least(rows: Table) -> np.ndarray:
    """The negatives and the positives that the second rule is known to accept beyond the first."""
    return (rows.low[1] - rows.high[0]).clip(0).sum(axis=0)


def expected_negatives(narrow: Formula, wide: Formula, own_words: set[Word], tasks: Sequence[Sides]) -> np.ndarray:
    """How many of each task's negatives would satisfy `wide`, if `narrow` were the truth."""
    expected = np.zeros(len(tasks))
    for at, sides in enumerate(tasks):
        mix = possible_negatives(sides, own_words)
        narrow_chance, wide_chance = mix.of_formula(narrow), mix.of_formula(wide)
        expected[at] = sides.negatives.scenes * max(0, wide_chance - narrow_chance) / max(1 - narrow_chance, 1e-9)
    return expected


def refutes(
    rival: Formula, formula: Formula, measure: Measure, tasks: Sequence[Sides], level: float = WORD_LEVEL
) -> bool:
    """Whether the negatives lack the scenes that only `rival` accepts, which `formula` gives them no reason to."""
    both = formula + rival
    # Only the chance of plain conditions is exact enough to overrule a better score.
    if _patterns_in(both) > _MOST_PATTERNS or not all(map(is_plain_count, conditions_of(rival))):
        return False
    at_most = measure([rival]).high[0, :, 0].sum()
    expected = expected_negatives(formula, both, words_in(rival), tasks).sum()
    return significance.refuted(NearMisses(at_most, expected), level)


def _patterns_in(formula: Formula) -> int:
    return len({pattern for condition in conditions_of(formula) for pattern in patterns_of(condition)})


def _overlapping(own: Formula, formula: Formula) -> Formula:
    """Other clauses in the same words. A scene that they accept is no near miss, since it is no negative."""
    found: Formula = ()
    for clause in formula:
        is_small = _patterns_in((*own, *found, clause)) <= _MOST_PATTERNS
        if clause not in own and words_in((clause,)) & words_in(own) and is_small:
            found += (clause,)
    return found


def is_refuted(test: NearMisses, tasks: Sequence[Sides]) -> bool:
    return significance.refuted(test, significance.word_level(len(tasks)))


def refutation(change: Change, rows: Table, tasks: Sequence[Sides]) -> NearMisses | None:
    """The near misses of the demand that a change drops, if they refute it. `rows` has the rule before and after."""
    if gained_at_least(rows)[0] > _misread_at_most(change, rows, tasks):
        return None
    test = near_misses((change.before,), change.after, rows, tasks)
    return test if is_refuted(test, tasks) and rows.exact.all(axis=0).any() else None


def without_refuted(formula: Formula, measure: Measure, tasks: Sequence[Sides]) -> Formula:
    """Drop the words that ride on the rule, as "gray" does where every positive's cube happens to be gray."""
    for _ in range(_MOST_STEPS):
        refuted = {}
        for change in widenings(formula):
            rows = measure([formula, change.formula])
            if test := refutation(change, rows, tasks):
                refuted[change.formula] = test.observed / test.expected, -test.expected
            elif _drops_useless_demand(change, rows, tasks):
                refuted[change.formula] = 1.0, 0.0  # after every word that near misses refute
        wider = min(refuted, key=refuted.__getitem__) if refuted else _without_refuted_group(formula, measure, tasks)
        if not wider:
            break
        formula = wider
    return formula


def _without_refuted_group(formula: Formula, measure: Measure, tasks: Sequence[Sides]) -> Formula | None:
    """Some words may each make the others' near misses too rare to judge by, as in "a small cyan cube".

    There are many more groups than words, so the test is stricter.
    """

    def unopposed(one: Formula) -> Iterator[Change]:
        """The demands that negatives could have shown to be needed, and did not."""
        for change in widenings(one):
            rows = measure([one, change.formula])
            if gained_at_least(rows)[0] <= _FEW_SCENES:
                test = near_misses((change.before,), change.after, rows, tasks)
                if test.expected > max(test.observed, _COULD_OCCUR) and rows.exact.all():
                    yield change

    level = significance.LEVEL if len(tasks) > 1 else significance.WORD_LEVEL
    changes = list(unopposed(formula))
    for _ in range(_MOST_TOGETHER - 1):
        further = (
            change._replace(before=earlier.before)
            for earlier in changes
            for change in unopposed(earlier.formula)
            if (change.before,) == earlier.after
        )
        changes, refuted = list(dict.fromkeys(further))[:_MOST_COMBINATIONS], {}
        for change in changes:
            test = near_misses((change.before,), change.after, measure([formula, change.formula]), tasks)
            if significance.refuted(test, level):
                refuted[change.formula] = test.observed / test.expected, -test.expected
        if refuted:
            return min(refuted, key=refuted.__getitem__)
    return None


def _dropped(change: Change) -> list[Condition]:
    return [condition for condition in change.before if condition not in change.after[0]]


def _drops_useless_demand(change: Change, rows: Table, tasks: Sequence[Sides]) -> bool:
    """One whose near misses are mostly positives, or one such as "at least two objects" that rejects nothing."""
    negatives, positives = gained_at_least(rows)
    sizes = np.sum([sides.sizes for sides in tasks], axis=0)
    errors = np.array([rows.low[0, :, 0].sum(), sizes[1] - rows.high[0, :, 1].sum()])
    # "Shortcut AND rule" buys a few false hits with many misses, where the truth errs on both sides alike.
    if positives > max(negatives, MOST_MISREAD * sizes[1]) + _FEW_SCENES and significance.one_sided(errors, sizes):
        return True
    lost = (rows.low[1, :, 1] - rows.high[0, :, 1]) - negatives  # each false hit that it mends pays for a miss
    if any(own > MOST_MISREAD * sides.positives.scenes + _FEW_SCENES for own, sides in zip(lost, tasks, strict=True)):
        return True
    if negatives > _misread_at_most(change, rows, tasks) or not rows.exact.all(axis=0).any():
        return False
    if not negatives and not positives and _is_vacuous(change, rows.formulas[0], tasks):
        return True
    if any(condition.negated for condition in _dropped(change)):
        return bool(positives > _MOST_POSITIVES_REJECTED * (negatives + positives) + _FEW_SCENES)
    return not negatives and not words_in((tuple(_dropped(change)),))


def _is_vacuous(change: Change, formula: Formula, tasks: Sequence[Sides]) -> bool:
    """Whether no scene could turn on a demand, as on "fewer than four spheres" beside "a cube", in scenes of four."""
    overlapping = _overlapping((change.before,), formula)
    narrow, wide = (change.before, *overlapping), change.after + overlapping
    mixes = [(Mix.of(totals), totals.scenes) for sides in tasks for totals in sides]
    return sum(scenes * (mix.of_formula(wide) - mix.of_formula(narrow)) for mix, scenes in mixes) < _COULD_OCCUR


def twin_causes(formula: Formula, measure: Measure, tasks: Sequence[Sides]) -> list[Formula]:
    """The two sides of "rule OR shortcut", in which each only picks up the positives where the other was misread.

    This is the near-miss test of a clause: far fewer positives need the lesser side than their own mix predicts.
    """
    for clause, rest in zip(formula, with_fewer_clauses(formula), strict=False):
        rows = measure([formula, (clause,), rest])
        measured = np.flatnonzero(rows.exact.all(axis=0)).tolist()
        hits = rows.low[:, measured, 1].sum(axis=1)
        overlap = hits[1:].max() >= (1 - _MOST_MISREAD_OF_A_RULE) * hits[0] and hits[1:].min() >= hits[0] / 2
        if not overlap or _patterns_in(formula) > _MOST_PATTERNS + 2:
            continue
        greater, expected = rows.formulas[1 + hits[1:].argmax()], 0.0
        for at in measured:
            mix = Mix.of(tasks[at].positives)
            expected += rows.low[0, at, 1] * (1 - mix.of_formula(greater) / max(mix.of_formula(formula), 1e-9))
        if significance.refuted(NearMisses(hits[0] - hits[1:].max(), expected)):
            return [(clause,), rest]
    return []


def _misread_at_most(change: Change, rows: Table, tasks: Sequence[Sides]) -> float:
    """How many near misses can be put down to misreading. `rows` has the rule before the change, and after it."""
    negatives, positives = np.sum([sides.sizes for sides in tasks], axis=0)
    errors = rows.high[0, :, 0].sum() + positives - rows.low[0, :, 1].sum()
    drops_absence = any(condition.negated for condition in _dropped(change))
    # The negatives' mix says least about what they lack, so an absence that leaves no error is believed.
    return 0 if drops_absence and not errors else _MOST_EXTRA_ERRORS * negatives + min(errors, _FEW_SCENES)


def keeps_the_positives(change: Change, formula: Formula, measure: Measure, tasks: Sequence[Sides]) -> bool:
    """Whether a further demand loses only such positives as may have been misread, and far fewer than by chance."""
    rows, positives = measure([change.formula, formula]), [sides.positives for sides in tasks]
    mended, lost = (rows.low[1] - rows.high[0]).clip(0).T  # each false hit that it mends pays for a miss
    at_stake = np.array([own.scenes for own in positives])
    if others := tuple(clause for clause in formula if clause != change.before):
        at_stake -= measure([others]).low[0, :, 1]
    if (lost - mended > MOST_MISREAD * at_stake).any():
        return False
    # Where every object has the new word, only misreading loses a positive, and chance has nothing to say.
    new_words = words_in(change.after) - words_in((change.before,))
    is_known = rows.exact.all(axis=0) | (lost > mended)
    telling = [at for at, own in enumerate(positives) if is_known[at] and not own.constants & new_words]
    by_chance = np.array([at_stake[at] * share_lost(change.before, change.after, positives[at]) for at in telling])
    excess = (lost - mended)[telling] - _MOST_OF_CHANCE * by_chance
    # One task's shortcut may be all that speaks for the demand, so the other tasks must agree without it.
    return bool(excess.sum() - excess.min(initial=0) <= _FEW_SCENES)


def share_lost(clause: Clause, narrower: Formula, totals: Totals) -> float:
    """Of the scenes that satisfy a clause, the share that chance would leave outside its narrower form."""
    mix = Mix.of(totals)
    return 1 - mix.of_formula(narrower) / max(mix.of_clause(clause), 1e-9)


def with_coincidences(
    formula: Formula,
    coincidences: Sequence[Coincidence],
    measure: Measure,
    tasks: Sequence[Sides],
    admits: Callable[[Formula], bool],
    untested_only: bool,
) -> Formula:
    """Add what the positives of every task have in common. With `untested_only`, not what the negatives refute."""
    for _ in range(_MOST_STEPS):
        for change in (change for coincidence in coincidences for change in applied(coincidence, formula)):
            if change.formula == formula or not admits(change.formula):
                continue
            rows = measure([change.formula, formula])
            holds = keeps_the_positives(change, formula, measure, tasks) and rows.invariant[0] >= rows.invariant[1]
            doubted = is_refuted(near_misses(change.after, (change.before,), rows, tasks), tasks)
            if holds and not (untested_only and doubted):
                formula = change.formula
                break
        else:
            break
    return formula
