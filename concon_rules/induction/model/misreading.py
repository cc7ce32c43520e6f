"""How many errors misreading makes, estimated from where a rule's errors fall.

Wrong labels fall anywhere. A misread object turns a rule's answer only in a borderline scene: one that has no object
to spare, or is one object short. So the errors there beyond the rate elsewhere are misreading's.
"""

from typing import NamedTuple

import numpy as np

from concon_rules.induction.memory.table import Table
from concon_rules.induction.model.constants import CLEAR, CLOSE, MISREAD_SLACK, MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, as_errors, information, share

# Scenes fall into four cells: a rule's answer is borderline or not (rows), and it is yes or no (columns).
_MISREAD_CELLS = np.array([[[0, 0], [1, 1]], [[0, 0], [1, 0]], [[0, 0], [0, 1]]], bool)
_ONE_SIDED_LABELS = np.array([[1, 0], [1, 0]], bool)


class Misreading(NamedTuple):
    errors: np.ndarray  # the false positives and the misses that it accounts for, over all tasks
    wrong_labels: np.ndarray  # the errors in the scenes that it spares, and those scenes
    sure_false_positives: float = 0.0  # those that it accounts for beside the scenes with an object to spare

    def is_beyond_wrong_labels(self, errors: float, scenes: int) -> bool:
        """Whether another rule's errors are more than those alone would be."""
        return _excess(*np.array([self.wrong_labels, (errors, scenes)]).T) > CLOSE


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
    wrong_labels = min(share(wrong[0], among[0]), share(errors[0].sum() + 1, answered[0].sum()))
    misread = (errors[1] - wrong_labels * answered[1]).clip(0) * sizes.sum() / scenes.sum()
    # A rule that lacks a condition accepts negatives with an object to spare too. Misreading makes none of those.
    false, accepted = errors[:, NEGATIVES], answered[:, NEGATIVES]
    sure = false[1] - share(false[0], accepted[0]) * accepted[1] if _excess(false, accepted) > CLEAR else 0
    return Misreading(misread, np.array([wrong[0], among[0]]), float(sure * sizes.sum() / scenes.sum()))


def _excess(wrong: np.ndarray, among: np.ndarray) -> float:
    """The log likelihood ratio for the second of two groups of scenes having the higher rate of errors."""
    first, second = share(wrong, among)
    return float(information(wrong, among)) if second > first else 0.0


def in_every_task(errors: np.ndarray, sizes: np.ndarray) -> float:
    """The most of these errors, (tasks, 2), that can be misreading's. It spares no task, as a missing clause may."""
    rates = share(errors.sum(axis=1) + 1, sizes.sum(axis=1))
    return float(MISREAD_SLACK * rates.min(initial=1) * sizes.sum())


def most_misread(sizes: np.ndarray, conditions: np.ndarray | int) -> np.ndarray:
    """The errors that misreading can make at worst. A positive is lost if any of a clause's conditions is misread."""
    return MOST_MISREAD * np.stack([sizes[..., NEGATIVES], sizes[..., POSITIVES] * conditions], axis=-1)


def allowance(misread: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The errors that misreading may cost an equally true rule, if it costs one rule these.

    False positives may become misses too, if the rule lacks a part that is seldom needed and as often misread as any.
    """
    return np.minimum(MISREAD_SLACK * (np.array([misread[NEGATIVES], misread.sum()]) + 1), most)
