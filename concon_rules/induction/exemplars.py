"""The buffer: a few earlier scenes, kept to test hypotheses that first appear in a later task."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.task import SINGLES, Task


class Exemplar(NamedTuple):
    task: int
    label: bool
    kinds: list[int]


def refill(buffer: Sequence[Exemplar], size: int, number: int, task: Task, leader: np.ndarray) -> list[Exemplar]:
    """Share the buffer evenly over tasks and classes. Each group is in order of worth, so its tail goes first."""
    groups: dict[tuple[int, bool], list[Exemplar]] = {}
    for exemplar in buffer:
        groups.setdefault((exemplar.task, exemplar.label), []).append(exemplar)
    for label in (True, False) if size else ():
        chosen = _most_refuting(task, label, leader, size)
        groups[number, label] = [
            Exemplar(number, label, np.flatnonzero(task.present[index]).tolist()) for index in chosen
        ]
    return [exemplar for turn in zip_longest(*groups.values()) for exemplar in turn if exemplar][:size]


def _most_refuting(task: Task, label: bool, leader: np.ndarray, most: int) -> list[int]:
    """Positives that lack, and negatives that show, the patterns that a wrong rule is most likely to use.

    Only scenes that the leading rule gets right are taken, since a wrong label would refute the truth.
    """
    members = task.sample(label)
    members = members[space.truth(leader[None], task.present[members])[0] == label]
    refutes = (space.truth(SINGLES[:, None], task.present[members]) != label).T.astype(float)
    worth = (np.array(task.summary.hits) / task.summary.positives) ** 2
    chosen: list[int] = []
    for _ in range(min(most, len(members))):
        gains = refutes @ worth
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        worth = worth * np.where(refutes[chosen[-1]], 0.3, 1)
    return members[chosen].tolist()
