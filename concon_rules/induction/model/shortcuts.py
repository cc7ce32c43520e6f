"""A task's shortcut is what tells its scenes from other tasks' scenes of the same label.

A biased sample has P(x | y, t) ∝ P(x | y) s_t(y, c(x)), so the task depends on a scene only through its shortcut c.
The rule's own parts, steady correlates and random splits tell nothing of the task, and a blend tells less than c.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress, count, product, starmap
from typing import NamedTuple

import numpy as np

from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model.constants import ABSENT, CLEAR, LEAST_LIFT, NEARLY
from concon_rules.induction.model.evidence import POSITIVES, information, label_evidence, lift, share
from concon_rules.induction.model.objects import constant_words
from concon_rules.induction.neighbours import value_by_value
from concon_rules.logic.conditions import Condition, Count
from concon_rules.logic.conditions.base import entails
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.formulas import clause_of, conditions_of, only, outline, topics_of, words_in, words_of
from concon_rules.logic.terms import Term
from concon_rules.logic.terms.base import Topic


def elsewhere(accepted: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each task, the same counts of all the others together."""
    return accepted.sum(axis=-2, keepdims=True) - accepted, sizes.sum(axis=-2, keepdims=True) - sizes


def task_information(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(..., tasks): the sum over y of n_y I(c; the task is t | y)."""
    others, other_sizes = elsewhere(accepted, sizes)
    told = information(np.stack([accepted, others.clip(0, other_sizes)], -1), np.stack([sizes, other_sizes], -1))
    return told.sum(axis=-1)


def shift(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`task_information`, where c has more lift in t than elsewhere."""
    own = lift(accepted, sizes)
    is_higher = (own >= LEAST_LIFT) & (own > lift(*elsewhere(accepted, sizes)) + LEAST_LIFT / 2)
    return np.where(is_higher, task_information(accepted, sizes), 0)


def _is_of_words(condition: Condition) -> bool:
    """A presence without a set. Another task's shortcut among a set's values would spoil its estimate there."""
    return is_existence(condition) and all(len(term.listed) < 2 for term in condition.terms)


def _denial(condition: Condition, is_flat: bool) -> Condition:
    """In a flat table, that of a threshold is the opposite one, but for missing values."""
    opposite = (
        condition.terms[0].opposite if is_flat and is_existence(condition) and len(condition.terms) == 1 else None
    )
    return condition.negation() if opposite is None else Count((opposite,))


def _predicting(least_lifts: np.ndarray) -> list[set[int]]:
    """For each condition, the tasks in which it is known to predict the label."""
    gone = ABSENT * least_lifts.max(axis=1, keepdims=True).clip(LEAST_LIFT)
    return [set(compress(count(), own)) for own in (least_lifts > gone).tolist()]


class _Fleeting(NamedTuple):
    shortcuts: set[Condition]
    words: dict[Topic, set[int]]  # those that are one alone, each with the tasks whose shortcut it is
    predicts: dict[Condition, set[int]]  # the tasks in which each condition is known to predict the label
    tasks: set[int]  # those that have both negatives and positives

    def is_steady(self, condition: Condition, words: Collection[Topic]) -> bool:
        """Whether a condition with some of the words predicts in half of the tasks whose shortcut is none of them.

        "A large metal object" predicts wherever large or metal is the shortcut, so those tasks cannot speak for it.
        """
        others = self.tasks.difference(*map(self.words.__getitem__, words))
        return 2 * len(others.intersection(self.predicts.get(condition, ()))) >= len(others) > 0


class Shortcuts:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge, self._is_flat = knowledge, knowledge.vocabulary.flat
        self._leaning: dict[tuple[str, Condition], bool] = {}

    def leans(self, hypothesis: Hypothesis) -> bool:
        """Whether it asks for the shortcut of some task, where that predicts nothing in half of the tasks or more."""
        conditions = [condition for clause in hypothesis.formula for condition in clause]
        if any(self.is_leaning(hypothesis.label, condition) for condition in conditions):
            return True
        for label in self._fleeting if len(conditions) > 1 else ():
            own = conditions if label == hypothesis.label else [_denial(each, self._is_flat) for each in conditions]
            present = {word for condition in own if not condition.negated for word in words_of(condition)}
            if any(self._leaves_only(label, condition, present) for condition in own if condition.negated):
                return True
        return False

    def is_leaning(self, label: str, condition: Condition) -> bool:
        if not self._fleeting:
            return False
        if (leans := self._leaning.get((label, condition))) is None:
            is_named = condition.affirmed in self._suspects or not self._suspects.isdisjoint(self._topics(condition))
            forms = (form for each in value_by_value(condition) for form in self._forms(label, each))
            leans = self._leaning[label, condition] = is_named and any(starmap(self._asks_for_one, forms))
        return leans

    @cached_property
    def _suspects(self) -> set[Condition | Topic]:
        """A condition that is none of these, and speaks of none, is soon cleared."""
        shortcuts = [each for own in self._fleeting.values() for each in own.shortcuts]
        return {*shortcuts, *self._knowledge.topics_in((tuple(shortcuts),))}

    def _topics(self, condition: Condition) -> frozenset[Topic]:
        """Its denial speaks of all that it does."""
        return self._knowledge.topics_behind(condition if condition.negated else condition.negation())

    def words_in(self, hypothesis: Hypothesis) -> set[Topic]:
        """The words of those shortcuts that it could be speaking of."""
        forms = (form for c in conditions_of(hypothesis.formula) for form in self._forms(hypothesis.label, c))
        return {word for label, condition in forms for word in self._spoken_of(label, condition)}

    def _forms(self, label: str, condition: Condition) -> Iterator[tuple[str, Condition]]:
        """Of two classes, what speaks for the one by its presence speaks for the other by its absence."""
        for name in self._fleeting:
            yield name, condition if name == label else _denial(condition, self._is_flat)

    def _spoken_of(self, label: str, condition: Condition) -> set[Topic]:
        words = self._fleeting[label].words.keys() & self._knowledge.topics_behind(condition)
        return words - self._knowledge.topics_in(only(condition)) if words and condition.negated else words

    def _asks_for_one(self, label: str, condition: Condition) -> bool:
        if condition.negated:
            return self._leaves_only(label, condition, ())
        fleeting, words = self._fleeting[label], self._spoken_of(label, condition)
        # Tasks seldom count the same threshold, but their bins bound it well.
        if words and condition not in fleeting.predicts and not all(term.listed for term in condition.terms):
            fleeting.predicts[condition] = _predicting(self._lifts([condition], label)[0])[0]
        return condition in fleeting.shortcuts or bool(words and not fleeting.is_steady(condition, words))

    def _leaves_only(self, label: str, absence: Condition, present: Collection[Term]) -> bool:
        """Whether it asks for one by elimination, as "a cube AND no small cube" asks for a large object."""
        attributes = {attribute for attribute, _ in self._spoken_of(label, absence)}
        return bool(attributes) and all(word.attribute in attributes or word in present for word in words_of(absence))

    def of_tasks(self, table: Table, rule: Hypothesis) -> tuple[Table, dict[int, int]]:
        """The plain rules that are no part of `rule`, and the row of each task's shortcut, if it has one."""
        candidates, knowledge = self._candidates(table, rule), self._knowledge
        lengths = np.array([knowledge.length(each.formula) for each in candidates.hypotheses])
        scores = (self._scores(candidates, np.ones(len(candidates), bool)) - lengths[:, None]).round(6)
        tasks = np.flatnonzero((scores > 0).any(axis=0)).tolist()
        return candidates, {task: self._plainest(candidates, scores[:, task], task) for task in tasks}

    def _plainest(self, candidates: Table, scores: np.ndarray, task: int) -> int:
        """The best row, without a word that all the task's objects have or that says nothing more of its labels.

        Where one task's shortcut is metal and another's is large, "a small metal object" tells the first task best.
        A threshold is put where it tells the task's labels best.
        """
        knowledge, best = self._knowledge, int(scores.argmax())
        label, formula = candidates.hypotheses[best]
        bounds = knowledge.bounds[label]
        constant = set.intersection(*(set(constant_words(totals)) for totals in bounds.sides[task]))

        def merit(row: int) -> tuple[int, float]:
            own = candidates.hypotheses[row].formula
            evidence = float(label_evidence(candidates.low[row, task], bounds.sizes[task]))
            return -len(constant & words_in(own)), round(evidence - knowledge.length(own), 6)

        near = ((row, candidates.hypotheses[row]) for row in np.flatnonzero(scores > NEARLY * scores[best]).tolist())
        own = ((row, each.formula) for row, each in near if each.label == label)
        shorter = [
            row for row, other in own if words_in(other) < words_in(formula) or outline(other) == outline(formula)
        ]
        return max([best, *shorter], key=merit)

    def correlates(self, candidates: Table, without: Collection[Topic]) -> list[int]:
        """The rows of single patterns that go with the label in every task, the strongest first."""
        knowledge, sizes = self._knowledge, self._knowledge.sizes(candidates.hypotheses)
        lifts = np.where(sizes.min(axis=2) > 0, lift(candidates.low, sizes), np.inf).min(axis=1)
        evidence = label_evidence(candidates.low.sum(axis=1), sizes.sum(axis=1))
        is_plain = [len(formula[0]) == 1 and is_existence(formula[0][0]) for _, formula in candidates.hypotheses]
        rows = np.flatnonzero(
            candidates.measured.all(axis=1) & np.array(is_plain, bool) & (lifts >= LEAST_LIFT) & (evidence > CLEAR)
        ).tolist()
        scores = {row: round(evidence[row] - knowledge.length(candidates.hypotheses[row].formula), 6) for row in rows}
        found, taken = [], set(without)
        for row in sorted((row for row in rows if scores[row] > 0), key=lambda row: -scores[row]):
            hypothesis = candidates.hypotheses[row]
            words = knowledge.topics(hypothesis, knowledge.labels[-1]) | knowledge.topics(hypothesis, hypothesis.label)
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
    def _fleeting(self) -> dict[str, _Fleeting]:
        """For each class that has any: the counted conditions that are some task's shortcut, and then go."""
        knowledge, conditions = self._knowledge, self._counted
        if len(knowledge.tasks) < 2 or not conditions:
            return {}
        scores, found = [], {}
        lengths = np.array([knowledge.length(only(condition)) for condition in conditions])
        for label, bounds in knowledge.bounds.items():
            (low, high), sizes = self._ranges(conditions, label), bounds.sizes
            has_both = sizes.min(axis=1) > 0
            least, most = self._lifts(conditions, label)
            gone = ABSENT * least.max(axis=1, keepdims=True)
            by_condition = dict(zip(conditions, _predicting(least), strict=True))
            found[label] = _Fleeting(set(), {}, by_condition, set(compress(count(), has_both)))
            goes = 2 * (most <= gone)[:, has_both].sum(axis=1) >= has_both.sum()
            goes &= (low < sizes)[..., POSITIVES].any(axis=1)  # what every positive meets may be a part of the rule
            candidates = Table.bounded([Hypothesis(label, only(c)) for c in conditions], low, high)
            scores.append((self._scores(candidates, goes) - lengths[:, None]).round(6))
        is_word = np.array([is_existence(condition) and len(words_of(condition)) == 1 for condition in conditions])
        for task, by_task in enumerate(np.transpose(scores, (2, 0, 1))):
            # Misreading can put "a small metal object" or "fewer than four large objects" a little ahead of "small".
            best = (by_task == by_task.max()) | (is_word & (by_task > NEARLY * by_task.max()))
            for number, at in np.argwhere(best & (by_task > 0)).tolist():
                own = found[knowledge.labels[number]]
                own.shortcuts.add(conditions[at])
                for word in knowledge.topics_in(only(conditions[at])) if is_word[at] else ():
                    own.words.setdefault(word, set()).add(task)
        return {label: own for label, own in found.items() if own.shortcuts}

    def _scores(self, candidates: Table, among: np.ndarray) -> np.ndarray:
        """(rows, tasks): the evidence that each is the task's shortcut.

        What only marks a task, as the lack of another task's shortcut does, is held to twice what it says of the label.
        """
        sizes = self._knowledge.sizes(candidates.hypotheses)
        could_be = among[:, None] & candidates.measured & (lift(candidates.low, sizes) >= LEAST_LIFT)
        is_presence = [all(map(_is_of_words, formula[0])) for _, formula in candidates.hypotheses]
        could_be &= (candidates.measured.all(axis=1) | np.array(is_presence, bool))[:, None]  # others' bounds are loose
        told = shift(self._estimated(candidates, could_be.any(axis=1)), sizes)
        return np.minimum(told, 2 * information(candidates.low, sizes)) * could_be

    def _lifts(self, conditions: Sequence[Condition], label: str) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each can have in each task."""
        (low, high), sizes = self._ranges(conditions, label), self._knowledge.bounds[label].sizes
        return lift(np.where([False, True], low, high), sizes), lift(np.where([False, True], high, low), sizes)

    def _ranges(self, conditions: Sequence[Condition], label: str) -> tuple[np.ndarray, np.ndarray]:
        return self._knowledge.bounds[label].of_conditions(conditions)

    def _candidates(self, table: Table, rule: Hypothesis) -> Table:
        """Every counted condition, and the table's conjunctions of presences. The rule's class comes first."""
        # One end of a quantity speaks for a class just as the other end speaks against it.
        terms = [term for condition in conditions_of(rule.formula) for term in words_of(condition)]
        own_words = topics_of([*terms, *filter(None, (term.opposite for term in terms))], self._knowledge.vocabulary)

        def is_other(hypothesis: Hypothesis) -> bool:
            words = self._knowledge.topics_in(hypothesis.formula)
            return not words <= own_words or not words

        rows = (
            row
            for row, (_, f) in enumerate(table.hypotheses)
            if len(f) == 1 < len(f[0]) and all(map(is_existence, f[0]))
        )
        # A conjunction with a condition that one of the rule's own entails is a blend of the two.
        parts = {condition.affirmed for condition in conditions_of(rule.formula)}
        rows = (row for row in rows if not any(starmap(entails, product(parts, table.hypotheses[row].formula[0]))))
        candidates = table.take(row for row in rows if is_other(table.hypotheses[row]))
        conditions = [c for c in self._counted if is_other(Hypothesis("", only(c)))]
        for label in sorted(self._knowledge.labels, key=lambda label: label != rule.label):
            hypotheses = [Hypothesis(label, only(condition)) for condition in conditions]
            candidates = candidates.with_rows(Table.bounded(hypotheses, *self._ranges(conditions, label)))
        return candidates

    def _estimated(self, candidates: Table, among: np.ndarray) -> np.ndarray:
        """Where a task did not count a rule, it is as common as elsewhere, but for its conditions' counts."""
        accepted = candidates.high.astype(float)
        for row in np.flatnonzero(among & ~candidates.measured.all(axis=1)):
            (label, (clause,)), known = candidates.hypotheses[row], candidates.measured[row]
            bounds = self._knowledge.bounds[label]
            scenes = bounds.sizes[known].sum(axis=0)
            estimate = share(candidates.low[row, known].sum(axis=0), scenes) * bounds.sizes
            for low, high in map(bounds.of_condition, clause):
                usual = share(high[known].sum(axis=0), scenes) * bounds.sizes
                estimate *= np.where((low == high)[known].all(axis=0), share(usual.clip(low, high) + 1, usual + 1), 1)
            accepted[row] = estimate.clip(candidates.low[row], candidates.high[row])
        return accepted
