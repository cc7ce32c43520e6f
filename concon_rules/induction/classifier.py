"""From the verdicts of each class's rule to one class."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np
from scipy.special import softmax

from concon_rules.induction.memory.totals import TaskTotals, merged
from concon_rules.induction.model.constants import OBJECT_ODDS, PRIOR_COUNT, WORD_ODDS
from concon_rules.induction.model.objects import Shuffled
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.conditions import Condition, Count
from concon_rules.logic.formulas import conditions_of, only
from concon_rules.logic.rule import Negation, Rule
from concon_rules.logic.terms import Range, Term
from concon_rules.scenes.labels import Label
from concon_rules.scenes.scene import Scene

_NOISIEST = 0.49  # below a half, so that the vote still decides
_MAJORITY = 1.05  # the chosen rule's weight in the vote, over that of all the others
_RAREST = 1e-4  # the least chance of any rule or pattern


@dataclass(frozen=True)
class Classifier:
    classes: Sequence[Label]
    rules: Mapping[Label, Rule]  # of two classes, only the later's
    false_positive_rates: Mapping[Label, float]  # of each rule, on the other classes' training scenes
    tasks: Sequence[TaskTotals]

    @classmethod
    def after(cls, history: Sequence[TaskReport], classes: Sequence[Label], tasks: Sequence[TaskTotals]) -> Self:
        parts, rates = history[-1].parts, {}
        for part in parts:
            negatives = sum(totals.scenes for task in tasks for name, totals in task.items() if name != str(part.label))
            rates[part.label] = (part.false_alarms + 1) / (negatives + 2)  # with Laplace's smoothing
        return cls(classes, {part.label: part.rule for part in parts}, rates, tasks)

    def __str__(self) -> str:
        if len(self.rules) == 1:
            return str(*self.rules.values())
        return "; ".join(f"{label}: {rule}" for label, rule in self.rules.items())

    def of_scenes(self, scenes: Sequence[Scene]) -> np.ndarray:
        """`probabilities`, where the objects are certain."""
        return self.probabilities(truth_of(list(self.rules.values()), scenes).T.astype(float), scenes)

    def probabilities(self, holding: np.ndarray, scenes: Sequence[Scene]) -> np.ndarray:
        """(scenes, classes), from the probability that each rule holds, (scenes, rules).

        By Bayes' rule, if a class's scenes are random ones that satisfy its rule. Of several rules that hold, the one
        that has held least often of other classes wins. Where none does, the rule that is rarest by chance
        gains most from coming near.

        The odds are max(h, s) / (h f + (1 - h) q): h that the rule holds, s that the scene is a misreading of one where
        it does, f its rate of false positives in training, and q its chance of holding of a random scene.
        """
        if len(self.rules) == 1:
            return np.column_stack([1 - holding[:, 0], holding[:, 0]])
        bits, rules = SceneBits(scenes), self.rules.values()
        if all(rule.vocabulary.is_table for rule in rules):
            return self._of_rows(holding > 0.5, bits)
        shuffled = Shuffled(merged([totals for task in self.tasks for totals in task.values()]))
        satisfied = np.maximum(holding, np.stack([_misread_chance(rule, bits, shuffled) for rule in rules], axis=1))
        by_chance = np.array([_chance(rule, shuffled) for rule in rules])
        false_positive_rates = np.array(list(self.false_positive_rates.values()))
        odds = satisfied / ((1 - holding) * by_chance + holding * false_positive_rates)
        return odds / odds.sum(axis=1, keepdims=True)

    def _of_rows(self, holds: np.ndarray, bits: SceneBits) -> np.ndarray:
        """Nothing has misread a table. Where no rule holds, or several, naive Bayes on the rules' columns decides."""
        conditions = conditions_of(tuple(clause for rule in self.rules.values() for clause in rule.clauses))
        typical = np.zeros(holds.shape)
        for attribute in sorted({term.attribute for condition in conditions for term in condition.terms}):
            typical += self._log_shares(attribute, bits)
        among = np.where(holds | ~holds.any(axis=1, keepdims=True), typical, -np.inf)
        wrong = min(fmean(self.false_positive_rates.values()), 1 / (len(self.rules) + 2))  # it turns no answer
        return (1 - wrong) * softmax(among, axis=1) + wrong * softmax(typical, axis=1)

    def _log_shares(self, attribute: str, bits: SceneBits) -> np.ndarray:
        """(rows, classes): the share of each class's training rows with that word, or in that bin. 0 where none has."""
        names = list(map(str, self.rules))
        alike, sizes = np.zeros((bits.size, len(names))), np.zeros(len(names))
        for task in self.tasks:
            cells = {name: totals.by_attribute.get(attribute, []) for name, totals in task.items()}
            bins = [cell for own in cells.values() for cell, _ in own if isinstance(cell, Range)]
            for name, own in cells.items():
                sizes[names.index(name)] += task[name].scenes
                for cell, rows in own:
                    alike[:, names.index(name)] += rows * Count((_open_ended(cell, bins),)).objects(bits)
        return np.log((alike + PRIOR_COUNT) / (sizes + 2 * PRIOR_COUNT)) * alike.any(axis=1, keepdims=True)


def _open_ended(cell: Term, bins: Sequence[Range]) -> Term:
    """The outermost bins take in the numbers beyond them."""
    if not isinstance(cell, Range):
        return cell
    is_first, is_last = all(cell.above <= each.above for each in bins), all(cell.up_to >= each.up_to for each in bins)
    return Range(cell.attribute, -math.inf if is_first else cell.above, math.inf if is_last else cell.up_to)


def positive_probabilities(history: Sequence[TaskReport], scenes: Sequence[Scene]) -> np.ndarray:
    """Of two classes: the vote of the leading rules, softened by the noise. The chosen rule keeps the majority."""
    last = history[-1]
    rivals = [rival.rule for rival in last.rivals]
    weights = np.array([1.0 if c.rule in rivals else np.exp(-max(c.behind, 0)) for c in last.leaders])
    weights[0] = max(1, _MAJORITY * weights[1:].sum())
    vote = weights @ truth_of([candidate.rule for candidate in last.leaders], scenes) / weights.sum()
    noise = _noise(history)
    return noise + (1 - 2 * noise) * vote


def truth_of(rules: Sequence[Rule], scenes: Sequence[Scene]) -> np.ndarray:
    """A row a rule, a column a scene."""
    truth = SceneBits(scenes).truth([rule.short_form.clauses for rule in rules])
    return truth != np.array([isinstance(rule, Negation) for rule in rules])[:, None]


def _noise(history: Sequence[TaskReport]) -> float:
    """The chosen rule's error rate, under Jeffreys' prior."""
    seen = sum(report.positives + report.negatives for report in history)
    return min((history[-1].noise * seen + PRIOR_COUNT) / (seen + 2 * PRIOR_COUNT), _NOISIEST)


def _chance(rule: Rule, shuffled: Shuffled) -> float:
    """Roughly how often a rule holds of a random scene."""
    by_clause = [shuffled.shares(list(map(only, clause))).prod() for clause in rule.clauses]
    return float(np.clip(sum(by_clause), _RAREST, 1))


def _misread_chance(rule: Rule, bits: SceneBits, shuffled: Shuffled) -> np.ndarray:
    """How likely each scene is to be a misreading of one that satisfies the rule."""
    by_clause = [np.prod([_of_condition(c, bits, shuffled) for c in clause], axis=0) for clause in rule.clauses]
    return np.max(by_clause, axis=0).clip(max=WORD_ODDS)


def _of_condition(condition: Condition, bits: SceneBits, shuffled: Shuffled) -> np.ndarray:
    holds = bits.truth([only(condition)])[0]
    if condition.negated:
        return np.where(holds, 1, WORD_ODDS)
    missed = OBJECT_ODDS * max(math.prod(map(shuffled.share_of_objects, condition.patterns)), _RAREST)
    if isinstance(condition, Count):
        # Each object that is lacking was missed, or is there with one word misread or just across the middle.
        near = [count for _, count in condition.with_wider_terms() if isinstance(count, Count)]
        near.append(condition._replace(half=""))
        found, *if_misread = (count.objects(bits).clip(max=condition.least) for count in (condition, *near))
        misread = np.max(if_misread, axis=0) - found
        return (WORD_ODDS + missed) ** misread * missed ** (condition.least - found - misread)
    is_one_word_off = bits.truth([only(condition), *(only(near) for _, near in condition.with_wider_terms())]).any(0)
    return np.where(holds, 1, missed + WORD_ODDS * is_one_word_off)
