"""One task's scenes, ready for counting, and the counts that outlive them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.coincidence import Chance, Mix
from concon_rules.vocabulary import ATTRIBUTE_OF, KIND_INDEX, KINDS

_SEARCH_SAMPLE = 600  # scenes a class that propose hypotheses; every scene scores them
_MOST_SHORTCUTS = 3
_CONSTANT_SHARE = 0.96
_WORST_SHORTCUT_ERROR = 0.3

SINGLES = np.pad(np.arange(space.TRUE, dtype=np.uint16)[:, None], ((0, 0), (0, 2)), constant_values=space.TRUE)


@dataclass(frozen=True)
class Summary:
    """What is remembered of a task: totals, never a scene."""

    positives: int
    negatives: int
    mix: Mix
    hits: list[int]  # positives that match each pattern
    alarms: list[int]  # negatives that do
    shortcuts: list[int]  # patterns that predict the label by themselves
    constants: list[str]  # values that nearly every object has


class Task:
    def __init__(self, scenes: Sequence[Sequence[int]], labels: np.ndarray) -> None:
        self.labels = labels
        self.present = space.kinds_present(scenes)
        by_class = [list(compress(scenes, labels == label)) for label in (True, False)]
        constants = _constants([Mix.of(members) for members in by_class])
        # Where all is small, a large object is probably misread. Counting it against "a small cube" would favour
        # "a cube" for no reason, so in a positive it counts as small too.
        corrected = _corrections(constants)
        rows, kinds = np.nonzero(self.present & labels[:, None])
        self.present[rows, corrected[kinds]] = True
        self.positive_bits = space.pattern_bits(self.present[labels])
        self.negative_bits = space.pattern_bits(self.present[~labels])
        hits, alarms = self.count(space.as_rules(SINGLES))
        positives, negatives = int(labels.sum()), int((~labels).sum())
        seen = Mix.of(by_class[0])
        mix = Mix(np.bincount(corrected, seen.kinds, len(KINDS)).astype(int).tolist(), seen.sizes)
        shortcuts = _separating_patterns(hits, alarms, positives, negatives)
        self.summary = Summary(positives, negatives, mix, hits.tolist(), alarms.tolist(), shortcuts, constants)
        self.chance = Chance(mix)

    def count(self, rules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positives, and the negatives, that each rule accepts."""
        return space.count(rules, self.positive_bits), space.count(rules, self.negative_bits)

    def sample(self, label: bool) -> np.ndarray:
        """Indices of some scenes of one class, chosen by content so that their order cannot matter."""
        members = np.flatnonzero(self.labels == label)
        weights = np.random.RandomState(0).randint(1, 2**62, 12, np.uint64)
        ordered = members[np.argsort(np.packbits(self.present[members], axis=1) @ weights, kind="stable")]
        return ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), _SEARCH_SAMPLE)).astype(int)]


def _constants(mixes: Sequence[Mix]) -> list[str]:
    def dominates(word: str, mix: Mix) -> bool:
        having = sum(count for kind, count in zip(KINDS, mix.kinds, strict=True) if word in kind)
        return having > _CONSTANT_SHARE * sum(mix.kinds)

    return [word for word in ATTRIBUTE_OF if all(dominates(word, mix) for mix in mixes)]


def _corrections(constants: Sequence[str]) -> np.ndarray:
    """For each kind, the kind that it would be with the constant values."""
    fixed = {ATTRIBUTE_OF[word]: word for word in constants}
    return np.array([KIND_INDEX[tuple(fixed.get(ATTRIBUTE_OF[word], word) for word in kind)] for kind in KINDS])


def _separating_patterns(hits: np.ndarray, alarms: np.ndarray, positives: int, negatives: int) -> list[int]:
    errors = (positives - hits + alarms) / (positives + negatives)
    guessing = min(positives, negatives) / (positives + negatives)
    limit = min(1.3 * errors.min() + 0.04 * guessing, 2 * _WORST_SHORTCUT_ERROR * guessing)
    order = np.lexsort((space.description_length(space.as_rules(SINGLES)), errors))
    chosen: list[int] = []
    for pattern in order[errors[order] <= limit].tolist():
        # "A small metal object" adds nothing to "a metal object" in a task where everything is small.
        if not any(space.NARROWER[pattern, other] or space.NARROWER[other, pattern] for other in chosen):
            chosen.append(pattern)
    return chosen[:_MOST_SHORTCUTS]
