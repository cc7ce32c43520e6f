"""The rules that the tasks cannot tell from the chosen one, each with a made-up scene whose label would.

A rival is within `CLOSE` of the chosen rule, once estimates have no say; or a second cause, in other words; or has a
word, relation or object that all positives have and too few negatives tested; or lacks a part that may only mend
misreadings; or is the best rule without shortcuts, where the chosen one asks for those of several tasks.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.memory.totals import never_lacking
from concon_rules.induction.model.constants import CLEAR, CLOSE
from concon_rules.induction.model.ranking import Ranking
from concon_rules.induction.neighbours import in_clauses
from concon_rules.induction.verdict.grounds import Grounds
from concon_rules.induction.verdict.records import Rival
from concon_rules.induction.verdict.settling import settling_scene
from concon_rules.logic.formulas import as_told, conditions_of, outline, words_in
from concon_rules.logic.implication import implies
from concon_rules.logic.rule import Rule
from concon_rules.logic.terms import Known
from concon_rules.scenes.scene import as_dict

_MOST_RIVALS, _ROWS_READ = 6, 30


class Rivals:
    """Every rule is told for the last of the contest's classes."""

    def __init__(self, ranking: Ranking, grounds: Grounds) -> None:
        self._ranking, self._table, self._knowledge = ranking, ranking.table, ranking.knowledge
        self._chosen, self._grounds = ranking.chosen, grounds
        self._rules: dict[Hypothesis, Rule] = {}

    def rule(self, hypothesis: Hypothesis) -> Rule:
        if hypothesis not in self._rules:
            vocabulary = self._knowledge.vocabulary
            rule = Rule(as_told(hypothesis.formula, vocabulary) if vocabulary.flat else hypothesis.formula, vocabulary)
            self._rules[hypothesis] = rule if hypothesis.label == self._knowledge.labels[-1] else rule.negation()
        return self._rules[hypothesis]

    def found(self) -> dict[int, Rival]:
        """By row. Each differs from the chosen rule on a scene that could occur."""
        ranking, chosen = self._ranking, self.rule(self._table.hypotheses[self._chosen])
        certain = [*ranking.two_causes, *self._grounds.rows_with_a_word(refuted=False), *self._steady_instead()]
        certain += [*self._grounds.rows_with_an_object(), *self._grounds.rows_without_a_part()]
        is_close = ranking.standing & (ranking.leads() < CLOSE)
        is_close[self._grounds.rows_with_a_word(refuted=True)] = False
        close = (row for row in islice(ranking.best_first(is_close), _ROWS_READ) if not self._leaves_a_gap(row))
        listed, rivals = [self._chosen], {}
        for row in self.distinct([*certain, *close], listed, always=certain):
            rule = self.rule(self._table.hypotheses[row])
            if (scene := settling_scene(chosen, rule, self._complete_attributes)) is not None:
                rivals[row] = Rival(rule, tuple(map(as_dict, scene.things)))
            if len(rivals) == _MOST_RIVALS:
                break
        return rivals

    def _leaves_a_gap(self, row: int) -> bool:
        """Whether the negatives lack what the chosen rule alone accepts, far more than what this one does.

        Half of the truth with half of a shortcut fits the labels as well as either, and does not explain that.
        """
        table, (label, _) = self._table, self._table.hypotheses[self._chosen]
        if self._knowledge.vocabulary.flat or table.hypotheses[row].label != label or self._ranking.untested[row]:
            return False
        objects = self._ranking.objects[label]
        return objects.gap(table, self._chosen, row) > objects.gap(table, row, self._chosen) + CLEAR

    def _steady_instead(self) -> list[int]:
        """A rule that asks for nothing else than a shortcut, or for those of several tasks, may be no more."""
        ranking, (label, formula) = self._ranking, self._table.hypotheses[self._chosen]
        leaning = [ranking.shortcuts.is_leaning(label, condition) for condition in conditions_of(in_clauses(formula))]
        if sum(leaning) < min(2, len(leaning)):
            return []
        return list(islice(ranking.best_first(ranking.allowed & ~ranking.leaning & (ranking.scores > 0)), 1))

    def distinct(self, rows: Iterable[int], listed: Sequence[int], always: Sequence[int] = ()) -> Iterator[int]:
        """The rows that say something else than those listed before them, and are no padded form of one."""
        hypotheses, seen = self._table.hypotheses, list(listed)
        for row in islice((row for row in dict.fromkeys(rows) if row not in listed), _ROWS_READ):
            if any(self._only_moves(row, other) for other in seen):
                continue
            if row not in always and any(self._pads(row, other) for other in seen):
                continue
            if all(self.rule(hypotheses[row]) != self.rule(hypotheses[other]) for other in seen):
                seen.append(row)
                yield row

    def _only_moves(self, row: int, other: int) -> bool:
        """Whether its thresholds lie elsewhere, and no scene lies between. Numbers always leave such gaps."""
        table, rows = self._table, [row, other]
        (label, one), (other_label, two) = (table.hypotheses[at] for at in rows)
        is_alike = bool(self._knowledge.vocabulary.scales) and label == other_label and outline(one) == outline(two)
        return is_alike and bool(np.equal(*table.low[rows])[table.measured[rows].all(axis=0)].all())

    def _pads(self, row: int, other: int) -> bool:
        """Whether it only adds to the other, and neither mends an error nor has a word that no negative could test."""
        ranking, vocabulary = self._ranking, self._knowledge.vocabulary
        (label, longer), (other_label, shorter) = self._table.hypotheses[row], self._table.hypotheses[other]
        is_no_better = ranking.lengths[row] > ranking.lengths[other] and ranking.fits[row] <= ranking.fits[other]
        if label != other_label or not is_no_better or ranking.untested[row]:
            return False
        if words_in(longer) == words_in(shorter) and not {*conditions_of(shorter)} <= {*conditions_of(longer)}:
            return False  # "a large object AND a metal object" says something else than "a large metal object"
        return implies(longer, shorter, vocabulary) or implies(shorter, longer, vocabulary)

    @cached_property
    def _complete_attributes(self) -> set[str]:
        """Those that no object lacks."""
        return {name for name in self._knowledge.vocabulary if never_lacking(self._knowledge.tasks, Known(name))}
