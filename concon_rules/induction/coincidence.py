"""How often a rule would hold by chance, if a task's objects were dealt into scenes at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations

import numpy as np

from concon_rules.induction.space import FALSE, MATCHES, NARROWER, TRUE, used
from concon_rules.vocabulary import ATTRIBUTES, KINDS

_MOST_OBJECTS = 32
_LEAST_CHANCE = 1e-9
_WORDS = np.packbits(MATCHES, axis=1, bitorder="little").view("<u2").T.copy()  # each pattern's kinds, 16 at a time


@dataclass(frozen=True)
class Mix:
    """Counts over a task's positives: objects of each kind, and scenes of each size."""

    kinds: list[int]
    sizes: list[int]

    @classmethod
    def of(cls, scenes: Sequence[Sequence[int]]) -> "Mix":
        kinds = np.bincount(np.fromiter(chain.from_iterable(scenes), int), minlength=len(KINDS))
        return cls(kinds.tolist(), np.bincount([min(len(scene), _MOST_OBJECTS) for scene in scenes]).tolist())

    def frequencies(self) -> np.ndarray:
        """Half the observed shares, half those of independent attributes.

        Observed shares alone would explain away the rule's own objects; independent ones alone would mistake
        a scarcity of some kind for a rule.
        """
        joint = (np.array(self.kinds) + 0.02).reshape([len(values) for values in ATTRIBUTES.values()])
        joint /= joint.sum()
        axes = range(joint.ndim)
        marginals = [joint.sum(axis=tuple(other for other in axes if other != axis)) for axis in axes]
        return (joint + reduce(np.multiply.outer, marginals)).ravel() / 2


class Chance:
    def __init__(self, mix: Mix) -> None:
        bits = (np.arange(256)[:, None] >> np.arange(8)) & 1
        by_byte = mix.frequencies().reshape(-1, 8) @ bits.T
        self._mass = [np.add.outer(high, low).ravel() for low, high in zip(by_byte[::2], by_byte[1::2], strict=True)]
        self._sizes = np.array(mix.sizes[::-1]) / sum(mix.sizes)

    def of_clauses(self, clauses: np.ndarray) -> np.ndarray:
        """The chance that all patterns of a clause are matched, by inclusion and exclusion."""
        clauses = np.sort(clauses, axis=1)
        lengths = (clauses != TRUE).sum(axis=1)
        chances = np.zeros(len(clauses))
        for length in np.unique(lengths):
            rows = np.flatnonzero((lengths == length) & (clauses[:, -1] != FALSE))
            unions, signs = np.zeros((len(_WORDS), 1, len(rows)), np.uint16), np.ones(1)
            for patterns in clauses[rows, :length].T:
                unions = np.concatenate([unions, unions | _WORDS[:, None, patterns]], axis=1)
                signs = np.concatenate([signs, -signs])
            outside = 1 - sum(mass.take(words) for mass, words in zip(self._mass, unions, strict=True))
            chances[rows] = signs @ np.polyval(self._sizes, outside)
        return chances

    def of_rules(self, rules: np.ndarray, alongside: int = TRUE) -> np.ndarray:
        """The chance that a rule holds and the pattern `alongside` is matched too."""
        chances = np.zeros(len(rules))
        for size in range(1, rules.shape[1] + 1):
            for chosen in map(list, combinations(range(rules.shape[1]), size)):
                rows = used(rules)[:, chosen].all(axis=1)
                joined = rules[rows][:, chosen].reshape(-1, size * rules.shape[2])
                joined = np.pad(joined, ((0, 0), (0, 1)), constant_values=alongside)
                chances[rows] -= (-1) ** size * self.of_clauses(joined)
        return chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)

    def with_shortcut(self, rules: np.ndarray, shortcuts: Sequence[int]) -> np.ndarray:
        """The chance of each rule beside whichever of the task's possible shortcuts explains most.

        A rule thus earns nothing by absorbing the shortcut. A pattern that merely narrows one of the rule's own
        does not count as its shortcut: it is evidence for the narrower rule.
        """
        chances = np.ones(len(rules))
        for shortcut in shortcuts:
            rows = ~(NARROWER[shortcut][rules] & (rules != shortcut)).any(axis=(1, 2))
            chances[rows] = np.minimum(chances[rows], self.of_rules(rules[rows], shortcut))
        alone = chances == 1
        chances[alone] = self.of_rules(rules[alone])
        return chances
