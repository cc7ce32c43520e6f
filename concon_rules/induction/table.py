"""The hypotheses that the learner holds, with their counts on every task."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from concon_rules.induction import space
from concon_rules.induction.task import Task

_LEAST_SHARE, _FAIR_SHARE = 0.01, 0.1
_FEWEST_POSITIVES = 10  # in a smaller task, a true clause may be absent by luck


@dataclass(frozen=True)
class Table:
    rules: np.ndarray
    hits: np.ndarray  # (rules, tasks): positives accepted
    alarms: np.ndarray  # (rules, tasks): negatives accepted
    chance: np.ndarray  # (rules, tasks)
    invariant: np.ndarray  # every clause has explained positives in every task
    balanced: np.ndarray  # in some task, each clause alone has explained a fair share of the positives
    measured_from: np.ndarray  # counts on earlier tasks are estimates

    @classmethod
    def unscored(cls, rules: np.ndarray) -> "Table":
        counts, chance = np.zeros((len(rules), 0), np.uint32), np.zeros((len(rules), 0), np.float32)
        true = np.ones(len(rules), bool)
        return cls(rules.astype(np.uint16), counts, counts, chance, true, ~true, np.zeros(len(rules), np.uint16))

    def __len__(self) -> int:
        return len(self.rules)

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: np.ndarray) -> "Table":
        return Table(**{name: column[rows] for name, column in self.columns().items()})

    def joined(self, other: "Table") -> "Table":
        return Table(*map(np.concatenate, zip(self.columns().values(), other.columns().values(), strict=True)))

    def find(self, rules: np.ndarray) -> np.ndarray:
        """The row of each rule, or -1."""
        rows = {key: row for row, key in enumerate(space.keys(self.rules).tolist())}
        return np.array([rows.get(key, -1) for key in space.keys(rules).tolist()], int)

    def with_task(
        self, hits: np.ndarray, alarms: np.ndarray, chance: np.ndarray, explains: np.ndarray, balanced: ArrayLike
    ) -> "Table":
        old, new = (self.hits, self.alarms, self.chance), (hits, alarms, chance)
        hits, alarms, chance = (np.column_stack([a, b.astype(a.dtype)]) for a, b in zip(old, new, strict=True))
        return Table(
            self.rules,
            hits,
            alarms,
            chance,
            self.invariant & explains,
            self.balanced | np.asarray(balanced),
            self.measured_from,
        )

    def scored_on(self, task: Task) -> "Table":
        flat = self.rules.reshape(-1, 1, space.MAX_PATTERNS)
        _, first, inverse = np.unique(space.keys(space.as_rules(flat[:, 0])), return_index=True, return_inverse=True)
        clause_hits, clause_alarms = (c[inverse].reshape(len(self), -1) for c in task.count(flat[first]))
        hits, alarms, paired = clause_hits[:, 0].copy(), clause_alarms[:, 0].copy(), space.used(self.rules)[:, 1]
        hits[paired], alarms[paired] = task.count(self.rules[paired])
        summary = task.summary
        explains = clauses_explain(self.rules, clause_hits, clause_alarms, summary.positives, summary.negatives)
        balanced = hits - clause_hits.max(axis=1) >= max(2, _FAIR_SHARE * summary.positives)
        return self.with_task(
            hits, alarms, task.chance.with_shortcut(self.rules, summary.shortcuts), explains, balanced
        )


def clauses_explain(
    rules: np.ndarray, hits: np.ndarray, alarms: np.ndarray, positives: int, negatives: int
) -> np.ndarray:
    """Whether each clause of a disjunction picks out some of a task's positives."""
    explains = (hits >= _LEAST_SHARE * positives) & (hits / positives > 1.5 * alarms / negatives)
    return explains.all(axis=1) | ~space.used(rules)[:, 1] | (positives < _FEWEST_POSITIVES)
