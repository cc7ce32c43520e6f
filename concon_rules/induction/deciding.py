"""From the verdicts of each class's rule to one class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from concon_rules.induction.records import TaskReport
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.conditions import Condition, Count, with_fewer_words
from concon_rules.logic.rules import Rule
from concon_rules.scenes.labels import Label
from concon_rules.scenes.scene import Scene

_NOISIEST = 0.49
_MAJORITY = 1.05
_SLIP = 0.05  # the odds that one word of an object was misread; an object that was missed counts as two


@dataclass(frozen=True)
class Classifier:
    classes: Sequence[Label]
    rules: Mapping[Label, Rule]  # of two classes, only the later's
    noise: Mapping[Label, float]  # the share of the training scenes that each rule got wrong

    @classmethod
    def after(cls, history: Sequence[TaskReport], classes: Sequence[Label]) -> Self:
        parts = history[-1].parts
        return cls(
            classes, {part.label: part.rule for part in parts}, {part.label: _noise(part, history) for part in parts}
        )

    def __str__(self) -> str:
        if len(self.rules) == 1:
            return str(*self.rules.values())
        return "; ".join(f"{label}: {rule}" for label, rule in self.rules.items())

    def probabilities(self, holding: np.ndarray, scenes: Sequence[Scene]) -> np.ndarray:
        """(scenes, classes), from the probability that each rule holds, (scenes, rules).

        Among several rules that hold, the one that has erred least wins. Where none holds, the one that comes nearest
        to holding does.
        """
        if len(self.rules) == 1:
            return np.column_stack([1 - holding[:, 0], holding[:, 0]])
        bits = SceneBits(scenes)
        nearness = np.stack([_nearness(rule, bits) for rule in self.rules.values()], axis=1)
        odds = np.maximum(holding, nearness.clip(max=_SLIP)) * (1 - np.array(list(self.noise.values())))
        return odds / odds.sum(axis=1, keepdims=True)


def positive_probabilities(history: Sequence[TaskReport], scenes: Sequence[Scene]) -> np.ndarray:
    """Of two classes: the vote of the leading rules, softened by the noise. The chosen rule keeps the majority."""
    last = history[-1]
    rivals = [rival.rule for rival in last.rivals]
    weights = np.array([1.0 if c.rule in rivals else np.exp(-max(c.behind, 0)) for c in last.leaders])
    weights[0] = max(1, _MAJORITY * weights[1:].sum())
    vote = weights @ SceneBits(scenes).truth([candidate.rule.clauses for candidate in last.leaders]) / weights.sum()
    noise = _noise(last, history)
    return noise + (1 - 2 * noise) * vote


def _noise(report: TaskReport, history: Sequence[TaskReport]) -> float:
    seen = sum(told.positives + told.negatives for told in history)
    return min((report.noise * seen + 0.5) / (seen + 1), _NOISIEST)


def _nearness(rule: Rule, bits: SceneBits) -> np.ndarray:
    """How likely each scene is to be a misreading of one that satisfies the rule."""
    by_clause = [np.prod([_nearness_of(condition, bits) for condition in clause], axis=0) for clause in rule.clauses]
    return np.max(by_clause, axis=0)


def _nearness_of(condition: Condition, bits: SceneBits) -> np.ndarray:
    if condition.negated:
        return np.where(bits.truth([((condition,),)])[0], 1, _SLIP)
    slips = [condition, *with_fewer_words(condition)]
    if isinstance(condition, Count):
        slips += [condition._replace(half="")] + [condition._replace(least=condition.least - 1)] * (condition.least > 1)
    truth = bits.truth([((other,),) for other in slips])
    return np.where(truth[0], 1, np.where(truth.any(axis=0), _SLIP, _SLIP**2))
