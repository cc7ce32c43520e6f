"""The probability that a rule holds of objects that are not known for certain."""

import numpy as np

from concon_rules.induction.rules import Rule, patterns_in
from concon_rules.vocabulary import KINDS


class RuleProbability:
    """Exact for independent objects: it follows the distribution of which patterns are matched, object by object."""

    def __init__(self, rule: Rule) -> None:
        bit = {pattern: 1 << index for index, pattern in enumerate(patterns_in(rule.clauses))}
        by_kind = [sum(bit[pattern] for pattern in bit if kind in pattern.kinds) for kind in range(len(KINDS))]
        signatures, self._signature_of = np.unique(by_kind, return_inverse=True)
        states = np.arange(1 << len(bit))
        self._next = (states[:, None] | signatures).ravel()
        masks = [sum(bit[pattern] for pattern in clause) for clause in rule.clauses]
        self._holds = np.any([states & mask == mask for mask in masks], axis=0)

    def __call__(self, presence: np.ndarray, beliefs: np.ndarray) -> float:
        """`presence`: that each object exists. `beliefs`: a row an object, a column a kind."""
        state = np.eye(1, len(self._holds))[0]
        for there, belief in zip(presence, beliefs, strict=True):
            moved = np.outer(state, np.bincount(self._signature_of, belief)).ravel()
            state = (1 - there) * state + there * np.bincount(self._next, moved, len(state))
        return float(np.clip(state[self._holds].sum(), 0, 1))
