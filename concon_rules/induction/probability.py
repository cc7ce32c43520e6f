"""The probability that a rule holds of objects that are not known for certain."""

from collections.abc import Sequence

import numpy as np

from concon_rules.induction.rules import Rule, patterns_in
from concon_rules.vocabulary import KINDS


class PatternStates:
    """A state has a bit for each pattern of some rules, set once an object of the scene has matched it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        patterns = patterns_in(clause for rule in rules for clause in rule.clauses)
        self._bit = {pattern: 1 << index for index, pattern in enumerate(patterns)}
        self.states = np.arange(1 << len(patterns))
        self.of_kind = np.array([sum(self._bit[p] for p in patterns if kind in p.kinds) for kind in range(len(KINDS))])

    def holds(self, rule: Rule) -> np.ndarray:
        masks = [sum(self._bit[pattern] for pattern in clause) for clause in rule.clauses]
        return np.any([self.states & mask == mask for mask in masks], axis=0)


class RuleProbability:
    """Exact for independent objects: it follows the distribution of which patterns are matched, object by object."""

    def __init__(self, rule: Rule) -> None:
        matching = PatternStates([rule])
        signatures, self._signature_of = np.unique(matching.of_kind, return_inverse=True)
        self._next, self._holds = (matching.states[:, None] | signatures).ravel(), matching.holds(rule)

    def __call__(self, presence: np.ndarray, beliefs: np.ndarray) -> float:
        """`presence`: that each object exists. `beliefs`: a row an object, a column a kind."""
        state = np.eye(1, len(self._holds))[0]
        for there, belief in zip(presence, beliefs, strict=True):
            moved = np.outer(state, np.bincount(self._signature_of, belief)).ravel()
            state = (1 - there) * state + there * np.bincount(self._next, moved, len(state))
        return float(np.clip(state[self._holds].sum(), 0, 1))
