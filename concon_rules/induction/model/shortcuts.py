"""A task's shortcut is what tells its scenes from other tasks' scenes of the same label.

A biased sample has P(x | y, t) ∝ P(x | y) s_t(y, c(x)), so the task depends on a scene only through its shortcut c.
The rule's own parts, steady correlates and random splits tell nothing of the task, and a blend tells less than c.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from concon_rules.induction.language import words_behind
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model.constants import ABSENT, CLEAR, LEAST_LIFT, MOST_MISREAD
from concon_rules.induction.model.evidence import POSITIVES, information, label_evidence, lift, share
from concon_rules.logic.conditions import (
    Condition,
    clause_of,
    conditions_of,
    is_existence,
    negation,
    only,
    words_in,
    words_of,
)
from concon_rules.scenes.vocabulary import Word


def shift(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(..., tasks): the sum over y of n_y I(c; the task is t | y), where c has more lift in t than elsewhere."""
    elsewhere, other_sizes = accepted.sum(axis=-2, keepdims=True) - accepted, sizes.sum(axis=-2, keepdims=True) - sizes
    told = information(np.stack([accepted, elsewhere.clip(0, other_sizes)], -1), np.stack([sizes, other_sizes], -1))
    own = lift(accepted, sizes)
    return np.where((own >= LEAST_LIFT) & (own > lift(elsewhere, other_sizes) + LEAST_LIFT / 2), told.sum(axis=-1), 0)


class Shortcuts:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._leaning: dict[tuple[str, Condition], bool] = {}

    def leans(self, hypothesis: Hypothesis) -> bool:
        """Whether one of its conditions predicts the label in some task, and does not at all in half of them or more."""
        return any(self.is_leaning(hypothesis.label, c) for clause in hypothesis.formula for c in clause)

    def is_leaning(self, label: str, condition: Condition) -> bool:
        """A condition with such a word leans too, unless it is known to predict in most tasks."""
        if (key := (label, condition)) not in self._leaning:
            other = next((name for name in self._knowledge.labels if name != label), None)
            # Of two classes, what speaks for the one by its presence speaks for the other by its absence.
            forms = [(label, condition), *([(other, negation(condition))] if other else [])]
            self._leaning[key] = any(self._is_fleeting(*form) for form in forms)
        return self._leaning[key]

    def _is_fleeting(self, label: str, condition: Condition) -> bool:
        fleeting, words = self._fleeting[label]
        if condition in fleeting or not words:
            return condition in fleeting
        own = words_behind(only(condition), self._knowledge.vocabulary)
        spoken_of = words & (own.difference(words_of(condition)) if condition.negated else own)
        if not spoken_of or (condition.negated and len(spoken_of) > 1):  # "no small rubber cube" is large OR metal
            return bool(spoken_of)
        bounds = self._knowledge.bounds[label]
        (low, high), has_both = bounds.of_condition(condition), bounds.sizes.min(axis=1) > 0
        least = lift(np.where([False, True], low, high), bounds.sizes)[has_both]
        return bool(2 * (least <= ABSENT * least.max()).sum() >= len(least))

    def of_tasks(self, table: Table, rule: Hypothesis) -> tuple[Table, dict[int, int]]:
        """The plain rules that are no part of `rule`, and the row of each task's shortcut, if it has one."""
        candidates, knowledge = self._candidates(table, rule), self._knowledge
        sizes = knowledge.sizes(candidates.hypotheses)
        lengths = np.array([knowledge.length(each.formula) for each in candidates.hypotheses])
        # What only marks the task, as the lack of another task's shortcut does, says little of the label in it.
        told = np.minimum(shift(self._estimated(candidates), sizes), information(candidates.low, sizes))
        scores = (told * candidates.measured - lengths[:, None]).round(6)
        best = scores.argmax(axis=0).tolist() if len(candidates) else []
        return candidates, {task: row for task, row in enumerate(best) if scores[row, task] > 0}

    def correlates(self, candidates: Table, without: Collection[Word]) -> list[int]:
        """The rows of single patterns that go with the label in every task, the strongest first."""
        knowledge, sizes = self._knowledge, self._knowledge.sizes(candidates.hypotheses)
        lifts = np.where(sizes.min(axis=2) > 0, lift(candidates.low, sizes), np.inf).min(axis=1)
        evidence = label_evidence(candidates.low.sum(axis=1), sizes.sum(axis=1))
        is_plain = [len(formula[0]) == 1 and is_existence(formula[0][0]) for _, formula in candidates.hypotheses]
        rows = np.flatnonzero(candidates.measured.all(axis=1) & np.array(is_plain, bool) & (lifts >= LEAST_LIFT) & (evidence > CLEAR)).tolist()
        scores = {row: round(evidence[row] - knowledge.length(candidates.hypotheses[row].formula), 6) for row in rows}
        found, taken = [], set(without)
        for row in sorted((row for row in rows if scores[row] > 0), key=lambda row: -scores[row]):
            hypothesis = candidates.hypotheses[row]
            words = knowledge.words(hypothesis, knowledge.labels[-1]) | knowledge.words(hypothesis, hypothesis.label)
            if taken.isdisjoint(words) and words:
                found.append(row)
                taken |= words
        return found

    @cached_property
    def _counted(self) -> list[Condition]:
        """The conditions that some task has counted, in an order that does not depend on the classes."""
        counted = {c for task in self._knowledge.tasks for c in next(iter(task.values())).conditions}
        return list(clause_of(counted))

    @cached_property
    def _fleeting(self) -> dict[str, tuple[set[Condition], set[Word]]]:
        """For each class: the counted conditions whose lift comes and goes, and the single words among them."""
        found: dict[str, set[Condition]] = {label: set() for label in self._knowledge.labels}
        conditions = [*self._counted, *map(negation, self._counted)] if len(self._knowledge.tasks) > 1 else []
        for label, bounds in self._knowledge.bounds.items() if conditions else ():
            least, most = self._lifts(conditions, label)
            strongest = np.nan_to_num(least, nan=-1).argmax(axis=1)
            rows, (low, high) = np.arange(len(conditions)), self._ranges(conditions, label)
            # Where it was not counted, it is taken to be as like its strongest task as the bounds allow.
            alike = (share(low[rows, strongest], bounds.sizes[strongest])[:, None] * bounds.sizes).clip(low, high)
            is_real = shift(alike, bounds.sizes)[rows, strongest] > 2 * CLEAR
            # A part of the rule may lose its lift where the negatives all meet it, but the positives still do.
            coverage = share(high, bounds.sizes)[..., POSITIVES]
            is_rarer = coverage < coverage[rows, strongest, None] - MOST_MISREAD / 2
            gone = (most <= ABSENT * least[rows, strongest, None]) & is_rarer
            has_gone = 2 * gone.sum(axis=1) >= (bounds.sizes.min(axis=1) > 0).sum()
            found[label] = {conditions[at] for at in np.flatnonzero(is_real & has_gone)}
        words = {
            label: {words_of(c)[0] for c in own if is_existence(c) and len(words_of(c)) == 1}
            for label, own in found.items()
        }
        return {label: (found[label], words[label]) for label in found}

    def _ranges(self, conditions: Sequence[Condition], label: str) -> tuple[np.ndarray, np.ndarray]:
        bounds = self._knowledge.bounds[label]
        ranges = np.array(list(map(bounds.of_condition, conditions)), int).reshape(-1, 2, *bounds.sizes.shape)
        return ranges[:, 0], ranges[:, 1]

    def _lifts(self, conditions: Sequence[Condition], label: str) -> tuple[np.ndarray, np.ndarray]:
        """(conditions, tasks): the least that each can be, and the most. NaN in a task without the class."""
        (low, high), sizes = self._ranges(conditions, label), self._knowledge.bounds[label].sizes
        ends = np.where([False, True], low, high), np.where([False, True], high, low)
        least, most = (np.where(sizes.min(axis=1) > 0, lift(end, sizes), np.nan) for end in ends)
        return least, most

    def _candidates(self, table: Table, rule: Hypothesis) -> Table:
        """Every counted condition, and every conjunction of presences in the table. Those for the rule's class come first."""
        own_words = words_in(rule.formula)

        def is_other(hypothesis: Hypothesis) -> bool:
            return not words_in(hypothesis.formula) <= own_words or not words_in(hypothesis.formula)

        rows = (row for row, (_, f) in enumerate(table.hypotheses) if len(f) == 1 < len(f[0]) and all(map(is_existence, f[0])))
        candidates = table.take(row for row in rows if is_other(table.hypotheses[row]))
        conditions = [c for c in self._counted if is_other(Hypothesis("", only(c)))]
        for label in sorted(self._knowledge.labels, key=lambda label: label != rule.label):
            hypotheses = [Hypothesis(label, only(condition)) for condition in conditions]
            candidates = candidates.with_rows(Table.bounded(hypotheses, *self._ranges(conditions, label)))
        return candidates

    def _estimated(self, candidates: Table) -> np.ndarray:
        """Where a task did not count a rule, it is as common as where it was counted, but for its conditions' counts."""
        accepted = candidates.high.astype(float)
        for row in np.flatnonzero(candidates.measured.any(axis=1) & ~candidates.measured.all(axis=1)):
            (label, (clause,)), known = candidates.hypotheses[row], candidates.measured[row]
            bounds = self._knowledge.bounds[label]
            scenes = bounds.sizes[known].sum(axis=0)
            estimate = share(candidates.low[row, known].sum(axis=0), scenes) * bounds.sizes
            for low, high in map(bounds.of_condition, clause):
                usual = share(high[known].sum(axis=0), scenes) * bounds.sizes
                estimate *= np.where((low == high)[known].all(axis=0), share(usual.clip(low, high) + 1, usual + 1), 1)
            accepted[row] = estimate.clip(candidates.low[row], candidates.high[row])
        return accepted
