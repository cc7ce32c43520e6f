"""The buffer: a few earlier scenes, kept to test hypotheses that first appear in a later task."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.memory.totals import TaskTotals
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.formulas import is_spatial, only
from concon_rules.scenes.scene import Scene

DEFAULT_BUFFER_SIZE = 10
_CONSIDERED = 200  # scenes of a class
_WORTH_KEPT = 0.3  # by a pattern each time that a chosen scene refutes it


class Exemplar(NamedTuple):
    task: int
    label: str
    scene: Scene


def refill(
    buffer: Sequence[Exemplar], size: int, candidates: Sequence[Exemplar], totals: TaskTotals
) -> tuple[Exemplar, ...]:
    """Share the buffer evenly over tasks and classes. Each group is in order of worth, so its tail goes first.

    The `candidates` are of one task, whose `totals` these are. The learner's rules must agree with their labels,
    since a wrong label or a misread object would refute the truth.
    """
    groups: dict[tuple[int, str], list[Exemplar]] = {}
    for exemplar in buffer:
        groups.setdefault((exemplar.task, exemplar.label), []).append(exemplar)
    for label in dict.fromkeys(exemplar.label for exemplar in candidates) if size else ():
        members = [exemplar for exemplar in candidates if exemplar.label == label][:_CONSIDERED]
        groups[members[0].task, label] = _most_refuting(members, totals, size)
    return tuple(exemplar for turn in zip_longest(*groups.values()) for exemplar in turn if exemplar)[:size]


def _most_refuting(members: Sequence[Exemplar], task: TaskTotals, most: int) -> list[Exemplar]:
    """Scenes that lack the patterns common in their own class, and show those common in the others.

    A greedy set cover. "This pattern is needed" and "this pattern suffices" are each worth the square of its share.
    """
    own = task[members[0].label]
    others = [totals for totals in task.values() if totals is not own]
    patterns = list(filter(is_existence, own.conditions))
    truth = SceneBits([member.scene for member in members]).truth(list(map(only, patterns))).T
    refutes = np.concatenate([~truth, truth], axis=1).astype(float)
    shares = [[totals.conditions[pattern] / totals.scenes for pattern in patterns] for totals in (own, *others)]
    worth = np.concatenate([shares[0], np.max(shares[1:], axis=0)]) ** 2
    chosen: list[int] = []
    for _ in range(min(most, len(members))):
        gains = refutes @ worth
        gains[chosen] = -1
        chosen.append(int(gains.round(9).argmax()))  # rounding errors must break no tie
        worth = worth * np.where(refutes[chosen[-1]], _WORTH_KEPT, 1)
    return [members[at] for at in chosen]


def failures(hypotheses: Sequence[Hypothesis], exemplars: Sequence[Exemplar]) -> np.ndarray:
    """(hypotheses, exemplars): whether it gets the scene wrong. A scene without places cannot judge a rule on them."""
    formulas = [hypothesis.formula for hypothesis in hypotheses]
    is_positive = np.equal.outer(*(np.array([each.label for each in some], object) for some in (hypotheses, exemplars)))
    wrong = SceneBits([exemplar.scene for exemplar in exemplars]).truth(formulas) != is_positive
    if any(placeless := [not exemplar.scene.placed for exemplar in exemplars]):
        wrong &= ~np.outer(list(map(is_spatial, formulas)), placeless)
    return wrong
