"""All that a rule is judged by, beside its own counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from concon_rules.induction.memory.bounds import Bounds
from concon_rules.induction.memory.constraints import Correction, opposite
from concon_rules.induction.memory.exemplars import Exemplar
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals
from concon_rules.logic.conditions import Condition, Formula
from concon_rules.logic.formulas import conditions_of, description_length, topics_behind, topics_of
from concon_rules.logic.terms.base import Topic
from concon_rules.scenes.vocabulary import Vocabulary


@dataclass(frozen=True)
class Knowledge:
    """Of one contest between hypotheses: a class against the rest, or two classes of which either may have the rule."""

    labels: Sequence[str]  # the last is the class that the verdict is told for
    tasks: Sequence[TaskTotals]
    vocabulary: Vocabulary
    buffer: Sequence[Exemplar] = ()
    corrections: Sequence[Correction] = ()
    _lengths: dict[Formula, float] = field(default_factory=dict)
    _names: dict[Formula, str] = field(default_factory=dict)
    _topics: dict[Condition, frozenset[Topic]] = field(default_factory=dict)
    _of_hypotheses: dict[tuple[Hypothesis, str], frozenset[Topic]] = field(default_factory=dict)

    @cached_property
    def bounds(self) -> dict[str, Bounds]:
        return {label: Bounds(self.tasks, label) for label in self.labels}

    @cached_property
    def doubt(self) -> float:
        """The share of scenes that the perceiver expects to have misread."""
        every = [totals for task in self.tasks for totals in task.values()]
        return sum(totals.doubt for totals in every) / max(sum(totals.scenes for totals in every), 1)

    def length(self, formula: Formula) -> float:
        if formula not in self._lengths:
            self._lengths[formula] = description_length(formula, self.vocabulary)
        return self._lengths[formula]

    def name(self, formula: Formula) -> str:
        """It orders equally good rules, whatever the classes are called."""
        if formula not in self._names:
            self._names[formula] = repr(formula)
        return self._names[formula]

    def topics(self, hypothesis: Hypothesis, label: str) -> frozenset[Topic]:
        """What it speaks of, as a rule for that class."""
        if (topics := self._of_hypotheses.get((hypothesis, label))) is None:
            conditions = conditions_of(hypothesis.formula)
            told = conditions if hypothesis.label == label else [condition.negation() for condition in conditions]
            topics = self._of_hypotheses[hypothesis, label] = topics_behind(told, self.vocabulary)
        return topics

    def topics_behind(self, condition: Condition) -> frozenset[Topic]:
        if (topics := self._topics.get(condition)) is None:
            topics = self._topics[condition] = topics_behind((condition,), self.vocabulary)
        return topics

    def topics_in(self, formula: Formula) -> frozenset[Topic]:
        """What it names."""
        return topics_of((term for clause in formula for each in clause for term in each.terms), self.vocabulary)

    def in_presences(self, hypothesis: Hypothesis) -> Hypothesis | None:
        """Of two classes, the other's form of a rule that only denies."""
        others = [label for label in self.labels if label != hypothesis.label]
        denies = others and all(condition.negated for condition in conditions_of(hypothesis.formula))
        return next((Hypothesis(others[0], formula) for formula in opposite(hypothesis.formula) if denies), None)

    def sizes(self, hypotheses: Sequence[Hypothesis]) -> np.ndarray:
        """(hypotheses, tasks, 2): each one's negatives and positives."""
        sizes = [self.bounds[hypothesis.label].sizes for hypothesis in hypotheses]
        return np.array(sizes, int).reshape(len(hypotheses), len(self.tasks), 2)

    def bounded(self, hypotheses: Sequence[Hypothesis], known: Table) -> Table:
        """Rows for hypotheses that no scene has measured, in the order of the classes."""
        table = Table.empty(len(self.tasks))
        for label, bounds in self.bounds.items():
            table = table.with_rows(bounds.rows([each.formula for each in hypotheses if each.label == label], known))
        return table
