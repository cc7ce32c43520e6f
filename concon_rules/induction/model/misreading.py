"""How many errors misreading makes, estimated from where a rule's errors fall.

Wrong labels fall anywhere. A misread object turns a rule's answer only in a borderline scene: one that has no object
to spare, or is one object short. So the errors there beyond the rate elsewhere are misreading's.
"""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Table
from concon_rules.induction.model.constants import CLEAR, CLOSE, MISREAD_SLACK, MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, as_errors, information, share
from concon_rules.induction.model.scores import Scores, narrowed
from concon_rules.induction.neighbours import value_by_value
from concon_rules.logic.conditions import Formula
from concon_rules.logic.formulas import words_in

# Scenes fall into four cells: a rule's answer is borderline or not (rows), and it is yes or no (columns).
_MISREAD_CELLS = np.array([[[0, 0], [1, 1]], [[0, 0], [1, 0]], [[0, 0], [0, 1]]], bool)
_ONE_SIDED_LABELS = np.array([[1, 0], [1, 0]], bool)


class Misreading(NamedTuple):
    errors: np.ndarray  # the false positives and the misses that it accounts for, over all tasks
    wrong_labels: np.ndarray  # the errors in the scenes that it spares, and those scenes
    sure_false_positives: float = 0.0  # those that it accounts for beside the scenes with an object to spare

    def is_beyond_wrong_labels(self, errors: float, scenes: int) -> bool:
        """Whether another rule's errors are more than those alone would be."""
        return _excess(*np.array([self.wrong_labels, (errors, scenes)]).T) > CLEAR


def misreading_of(table: Table, row: int, sizes: np.ndarray) -> Misreading:
    known = table.borderline[row].any(axis=1)
    inner, inner_errors = table.borderline[row, known].sum(axis=0), table.borderline_errors[row, known].sum(axis=0)
    scenes = np.stack([sizes[known].sum(axis=0) - inner, inner])
    errors = np.stack([as_errors(table.low[row], sizes)[known].sum(axis=0) - inner_errors, inner_errors])
    answered = errors + (scenes - errors)[:, ::-1]  # a false positive is a yes, and a miss a no

    def apart(cells: np.ndarray) -> np.ndarray:
        return np.array([[each[~cells].sum(), each[cells].sum()] for each in (errors, answered)])

    wrong, among = max(map(apart, _MISREAD_CELLS), key=lambda counts: _excess(*counts))
    if _excess(wrong, among) <= max(CLOSE, float(information(*apart(_ONE_SIDED_LABELS))) - CLOSE):
        return Misreading(np.zeros(2), np.array([errors.sum(), scenes.sum()]))
    wrong_labels = min(share(wrong[0], among[0]), share(errors[0].sum(), answered[0].sum()) if answered[0].any() else 1)
    misread = (errors[1] - wrong_labels * answered[1]).clip(0) * sizes.sum() / scenes.sum()
    # A rule that lacks a condition accepts negatives with an object to spare too. Misreading makes none of those.
    false, accepted = errors[:, NEGATIVES], answered[:, NEGATIVES]
    sure = false[1] - share(false[0], accepted[0]) * accepted[1] if _excess(false, accepted) > CLEAR else 0
    return Misreading(misread, np.array([wrong[0], among[0]]), float(sure * sizes.sum() / scenes.sum()))


def _excess(wrong: np.ndarray, among: np.ndarray) -> float:
    """The log likelihood ratio for the second of two groups of scenes having the higher rate of errors."""
    first, second = share(wrong, among)
    return float(information(wrong, among)) if second > first else 0.0


def allow_for(scores: Scores) -> bool:
    """Set the floors, so that no rule is credited with fewer errors than misreading leaves. False if there is none."""
    steady = narrowed(scores.allowed, ~scores.leaning, scores.is_confirmed)
    row = None if _is_exact(scores) else _witness(scores, steady)
    if row is None or not _is_misread(scores, row):
        return False
    scores.leaning |= ask_for_strays(scores.table, scores.knowledge, words=True)
    steady = narrowed(steady, ~scores.leaning)
    # Wrong labels are no more than the errors of the best rule, and no more than those that the witness leaves to them.
    of_best = scores.seen_from(best := scores.best(steady), _usual_errors(scores, best))[row]
    wrong_labels = np.minimum(of_best, _usual_errors(scores, row) - _of(scores, row).errors).clip(0)
    sure = min(MISREAD_SLACK * _of(scores, row).sure_false_positives, _usual_errors(scores, row)[NEGATIVES])
    scores.floors = scores.seen_from(row, np.array([sure, 0])) * (scores.leaning | ~scores.is_simple)[:, None]
    # Misses are about to cost nothing, so an absence could buy a few false positives with many of them.
    totals = scores.errors.sum(axis=(1, 2))
    steady &= (scores.is_plain | (totals <= totals[row])) & (scores.is_earlier == scores.is_earlier[row])
    # Misses come first. A rule that lacks a part has false positives instead, and must not set the floor of those.
    for side in (POSITIVES, NEGATIVES, POSITIVES):
        misread = (_usual_errors(scores, row) - wrong_labels).clip(0)
        seen = misread.sum() if side == POSITIVES else misread[side]
        floor = wrong_labels[side] + min(MISREAD_SLACK * (seen + 1), scores.most_misread[row, side])
        floors = np.full(len(steady), floor)
        if side == NEGATIVES:
            # Relations, counts and absences tell many misread negatives from positives. An object does only by luck.
            simple = scores.best(narrowed(steady, scores.is_simple))
            lucky = _usual_errors(scores, simple)[side] + MISREAD_SLACK * np.sqrt(_of(scores, simple).errors[side] + 1)
            floors[scores.is_simple] = min(floor, lucky)
        scores.floors = np.maximum(scores.floors, floors[:, None] * scores.seen_from(row, np.arange(2) == side))
        scores.weigh()
        row = scores.best(steady) if steady.any() else row
    return True


def in_every_task(scores: Scores, row: int) -> float:
    """The most of a rule's errors that can be misreading's. It spares no task, as a missing clause may."""
    measured, sizes = scores.table.measured[row], scores.sizes[row]
    rates = share(scores.errors[row, measured].sum(axis=1) + 1, sizes[measured].sum(axis=1))
    return float(MISREAD_SLACK * rates.min(initial=1) * sizes.sum())


def keeps_the_positives(scores: Scores, wide: int, narrow: int, strays: float = 0) -> bool:
    """Whether a narrower rule loses no more than misreading would: nothing, where there is no sign of any.

    `strays` is the share of objects that are known to have been misread in the words that it adds.
    """
    table, positives = scores.table, scores.sizes[wide, :, POSITIVES]
    counted, estimated = table.high[wide] - table.low[narrow], scores.errors[narrow] - scores.errors[wide]
    lost = np.where(table.measured[wide], counted[:, POSITIVES], estimated[:, POSITIVES])
    seen = _of(scores, wide).errors.sum() + (strays + scores.knowledge.doubt) * positives.sum()
    spare = seen > 0
    return bool(lost.sum() <= MISREAD_SLACK * (seen + spare) and (lost <= MOST_MISREAD * positives + spare).all())


def ask_for_strays(table: Table, knowledge: Knowledge, words: bool) -> np.ndarray:
    """The rows that turn on what is seen only as often as misreadings are. They count as leaning on a shortcut.

    A stray number of objects always counts, as the trace of a missed one. Stray `words` may be true exceptions.
    A comparison of any objects' values counts too: where positives have twins, it turns misread negatives away.
    """

    def asks(label: str, formula: Formula) -> bool:
        if any(c.compared and not (c.terms or c.needs_places) for clause in formula for c in clause):
            return True
        conditions = (condition for clause in formula for condition in clause if words or not condition.terms)
        return any(knowledge.bounds[label].hardly_varies(each) for own in conditions for each in value_by_value(own))

    return np.array(list(starmap(asks, table.hypotheses)), bool)


def _of(scores: Scores, row: int) -> Misreading:
    return misreading_of(scores.table, row, scores.sizes[row])


def _is_misread(scores: Scores, row: int) -> bool:
    """Whether a rule's errors fall as misreading's do: in borderline scenes, and in every task."""
    return bool(0 < _of(scores, row).errors.sum() <= in_every_task(scores, row))


def _is_exact(scores: Scores) -> bool:
    """Whether a leading rule makes no error where it was measured, with no shortcut or absence to gather any."""
    measured = scores.table.measured
    flawless = measured[:, -1] & ~(scores.errors.any(axis=2) & measured).any(axis=1)
    steady = scores.allowed & ~scores.leaning
    is_ahead = scores.scores >= scores.scores[scores.best(narrowed(steady, scores.is_confirmed))]
    return bool((flawless & scores.is_plain & steady & is_ahead).any())


def _witness(scores: Scores, among: np.ndarray) -> int | None:
    """The rule to estimate from: the shortest plain one whose errors are misreading's, if the best has any too.

    The best rule is itself a poor witness, since further parts can mend most of what was misread.
    """
    best = scores.best(among)
    errors, scenes = (each[best, scores.table.measured[best]].sum() for each in (scores.errors, scores.sizes))
    shows_it, score = _of(scores, best).errors.any(), -np.inf
    is_near, shorter = scores.is_plain & scores.within_misreading_of(best), scores.lengths <= scores.lengths[best]
    for row in sorted(scores.best_first(among & shorter), key=scores.lengths.__getitem__) if errors else ():
        if is_near[row] and scores.scores[row] > score and _is_misread(scores, row):
            if not shows_it:
                has_mended = not scores.is_plain[best] and _of(scores, row).is_beyond_wrong_labels(errors, scenes)
                return row if has_mended else None
            # A rare clause may be true. One that denies something may only gather what was missed.
            short, long = (scores.table.hypotheses[each].formula for each in (row, best))
            has_a_further_clause = len(long) > len(short) and words_in(long) - words_in(short)
            return best if scores.is_plain[best] and has_a_further_clause else row
        score = max(score, scores.scores[row])
    return best if shows_it else None


def _usual_errors(scores: Scores, row: int) -> np.ndarray:
    """Over all tasks, at the rates of those that measured it."""
    measured, sizes = scores.table.measured[row], scores.sizes[row]
    return share(scores.errors[row, measured].sum(axis=0), sizes[measured].sum(axis=0)) * sizes.sum(axis=0)
