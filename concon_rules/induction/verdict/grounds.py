"""Why each word and condition is in the chosen rule, and what became of further words that all its positives have."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model.constants import CLEAR, CLOSE
from concon_rules.induction.model.evidence import NEGATIVES, label_evidence
from concon_rules.induction.model.misreading import keeps_the_positives
from concon_rules.induction.model.ranking import Ranking
from concon_rules.induction.neighbours import (
    Demand,
    changed,
    demands,
    exceptions,
    simplifications,
    with_fewer_clauses,
    with_one_more_demand,
)
from concon_rules.induction.verdict.records import Ground, Status
from concon_rules.logic.conditions import Clause, Formula
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.english.writer import formula_in_words, in_reading_order, part_in_words
from concon_rules.logic.formulas import as_told, conditions_of, words_in, words_of

_MOST_REFUTED = 4


class Grounds:
    """Negatives and positives are here those of the chosen rule's short form."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._vocabulary = ranking, ranking.knowledge.vocabulary
        self._label, self._chosen = ranking.table.hypotheses[ranking.chosen]
        self._objects, self._sizes = ranking.objects[self._label], ranking.sizes[ranking.chosen]

    def of_parts(self) -> tuple[Ground, ...]:
        """One for each clause of several, each condition, and each other part of a condition, in reading order."""
        chosen, found = self._chosen, []
        tested = [(change.before, demand, self._needed(demand, change.formula)) for demand, change in demands(chosen)]
        tested += [
            (c.before, demand, self._admits(*self._named(demand), c.formula))
            for demand, c in exceptions(chosen)
            if len(words_of(demand.condition)) > 1
        ]
        for clause in in_reading_order(chosen, self._vocabulary):
            whole = self._in_words(clause)
            found += [
                self._admits(whole, None, rest)
                for rest in with_fewer_clauses(chosen)
                if {*clause} not in map(set, rest)
            ]
            if len(chosen) == len(clause) == 1:
                rejected = (self._sizes - self._table.high[self._row(chosen)]).sum(axis=0)
                found.append(Ground(whole, None, self._status(rejected), *rejected.tolist()))
            own = [(demand, ground) for before, demand, ground in tested if set(before) == set(clause)]
            found += [ground for condition in clause for demand, ground in own if demand.condition == condition]
        return tuple(found)

    def refuted(self) -> tuple[Ground, ...]:
        """The words that all positives have, and that the negatives would have put to the test."""
        found, chosen = [], self._ranking.chosen
        for demand, row, _ in (rider for rider in self._riders if rider[2]):
            negatives, positives = self._gained(self._table.hypotheses[row].formula, self._chosen).tolist()
            expected = round(self._objects.near_misses(self._table, chosen, row), 1)
            found.append(Ground(*self._named(demand), "refuted", negatives, positives, expected))
        return tuple(found[:_MOST_REFUTED])

    def rows_with_a_word(self, refuted: bool) -> list[int]:
        """The rule with a word that all its positives have: one that the negatives refute, or one that they cannot."""
        return [row for _, row, is_refuted in self._riders if is_refuted == refuted]

    def rows_with_an_object(self) -> Iterator[int]:
        """The rule with an object that all its positives have, and some of the negatives that it accepts do not."""
        ranking, table, own = self._ranking, self._ranking.table, set(conditions_of(self._chosen))
        accepted = table.low[:, :, NEGATIVES].sum(axis=1)
        fewer = ranking.standing & table.measured.all(axis=1) & (accepted < accepted[ranking.chosen])
        for row in [] if self._vocabulary.flat else np.flatnonzero(fewer).tolist():
            label, formula = table.hypotheses[row]
            added = [condition for condition in conditions_of(formula) if condition not in own]
            if label == self._label and len(added) == 1 and is_existence(added[0]):
                longer = (changed(self._chosen, clause, (*clause, *added)).formula for clause in self._chosen)
                if formula in longer and self._is_coincidence(row):
                    yield row

    def rows_without_a_part(self) -> list[int]:
        """The rule without what may only mend misreadings.

        That is a condition that only one task speaks for, or a word in an absence that no negative could test.
        """
        ranking, shorter = self._ranking, []
        if len(self._sizes) == 1 and (ranking.is_misread or ranking.knowledge.doubt):
            shorter += [change.formula for demand, change in demands(self._chosen) if demand.part is None]
        if ranking.errors[ranking.chosen].any() and not self._vocabulary.flat:
            shorter += [c.formula for demand, c in exceptions(self._chosen) if demand.part in self._objects.untestable]
        rows = (ranking.table.row_of.get(Hypothesis(self._label, other)) for other in shorter)
        is_near = ranking.within_misreading_of(ranking.chosen) & ranking.standing
        return [row for row in rows if row is not None and is_near[row]]

    def _is_coincidence(self, row: int) -> bool:
        """Whether a narrower rule keeps the positives of every task, and chance would not have it so."""
        ranking, table, chosen = self._ranking, self._ranking.table, self._ranking.chosen
        if not (table.measured[[row, chosen]].all() and keeps_the_positives(ranking, chosen, row)):
            return False
        return self._objects.coincidence(table, chosen, row, list(range(len(self._sizes)))) > CLEAR

    @cached_property
    def _riders(self) -> list[tuple[Demand, int, bool]]:
        """Each word that the positives have beyond chance, the row with it, and whether the negatives refute it."""
        ranking, table, found = self._ranking, self._ranking.table, []
        words = {
            word
            for label, formula in table.hypotheses
            if label == self._label
            for word in words_in(formula)
            if word.listed
        }
        for demand, change in with_one_more_demand(self._chosen, () if self._vocabulary.flat else sorted(words)):
            row = table.row_of.get(Hypothesis(self._label, change.formula), ranking.chosen)
            is_candidate = row != ranking.chosen and ranking.standing[row] and self._can_lack(demand, change.before)
            if is_candidate and self._is_coincidence(row):
                found.append((demand, row, self._objects.refutation(table, ranking.chosen, row) > CLEAR))
        return self._relation_riders() + found

    def _relation_riders(self) -> list[tuple[Demand, int, bool]]:
        """The same for how a pair's objects compare. Those that hold together come first."""
        ranking, table, level = self._ranking, self._ranking.table, [self._chosen]
        found: dict[int, Demand] = {}
        while level:
            steps = [step for formula in level for step in with_one_more_demand(formula, (), self._vocabulary)]
            rows = {table.row_of.get(Hypothesis(self._label, change.formula), ranking.chosen): d for d, change in steps}
            new = {
                row: d
                for row, d in rows.items()
                if row != ranking.chosen and row not in found and ranking.standing[row]
            }
            found |= (new := {row: demand for row, demand in new.items() if self._is_coincidence(row)})
            level = [table.hypotheses[row].formula for row in new]
        return [
            (d, row, self._objects.refutation(table, ranking.chosen, row) > CLEAR) for row, d in reversed(found.items())
        ]

    def _can_lack(self, demand: Demand, clause: Clause) -> bool:
        """Whether such an object was ever seen without the word. No bus is anything but a vehicle."""
        bounds = self._ranking.knowledge.bounds[self._label]
        plain = next(wider for _, wider in demand.condition.with_wider_terms() if wider in clause)
        return bool((bounds.of_condition(plain)[1] > bounds.of_condition(demand.condition)[0]).any())

    @cached_property
    def _table(self) -> Table:
        """With every shorter form of the chosen rule, if only by its bounds."""
        table = self._ranking.table
        shorter = dict.fromkeys(Hypothesis(self._label, formula) for formula in simplifications(self._chosen))
        return table.with_rows(self._ranking.knowledge.bounded([h for h in shorter if h not in table.row_of], table))

    def _row(self, formula: Formula) -> int:
        return self._table.row_of[Hypothesis(self._label, formula)]

    def _gained(self, narrow: Formula, wide: Formula) -> np.ndarray:
        """The negatives and positives that the wider rule is known to accept, and the narrower to reject."""
        return (self._table.low[self._row(wide)] - self._table.high[self._row(narrow)]).clip(0).sum(axis=0)

    def _needed(self, demand: Demand, wider: Formula) -> Ground:
        gained = self._gained(self._chosen, wider)
        status, expected = self._status(gained), None
        if not gained[NEGATIVES]:
            expected = round(self._objects.near_misses(self._table, self._row(wider), self._row(self._chosen)), 1)
            status = "refuted" if expected > CLEAR and not self._ranking.untested[self._ranking.chosen] else status
        return Ground(*self._named(demand), status, int(gained[0]), int(gained[1]), expected)

    def _status(self, rejected: np.ndarray) -> Status:
        """Whether the scenes that a part turns away are more often negative than those that the rule accepts."""
        accepted = self._table.high[self._row(self._chosen)].sum(axis=0)
        return "needed" if label_evidence(accepted, accepted + rejected) > CLOSE else "untested"

    def _admits(self, part: str, within: str | None, narrower: Formula) -> Ground:
        """A clause, a value in a set or a word that limits an absence lets scenes in. Positives are its evidence."""
        negatives, positives = self._gained(narrower, self._chosen).tolist()
        return Ground(part, within, "admits", negatives, positives)

    def _named(self, demand: Demand) -> tuple[str, str | None]:
        whole = self._in_words((demand.condition,))
        return (whole, None) if demand.part is None else (part_in_words(demand.part, self._vocabulary), whole)

    def _in_words(self, clause: Clause) -> str:
        told = as_told((clause,), self._vocabulary) if self._vocabulary.is_table else (clause,)
        return formula_in_words(in_reading_order(told, self._vocabulary), self._vocabulary)
