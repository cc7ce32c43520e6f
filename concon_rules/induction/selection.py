"""One class's hypotheses through one task: propose, measure, rank, refine by near misses, and prune."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from concon_rules.induction.bounds import Past, with_inherited_false_hits
from concon_rules.induction.coincidences import Coincidence, find_coincidences
from concon_rules.induction.exemplars import Exemplar, tested
from concon_rules.induction.language import Language, allows, description_length
from concon_rules.induction.measuring import with_task
from concon_rules.induction.near_misses import refutes, with_coincidences, without_refuted
from concon_rules.induction.neighbours import blends, simplifications, with_presence_of
from concon_rules.induction.proposals import Proposals, propose, relies_on
from concon_rules.induction.ranking import FAIR_SHARE, TIE_MARGIN, Ranking, prune, rank
from concon_rules.induction.scoring import absence_cost
from concon_rules.induction.shortcuts import separating_patterns
from concon_rules.induction.table import Table
from concon_rules.induction.task import BinaryTask
from concon_rules.induction.totals import Sides, untestable_words
from concon_rules.logic.conditions import Count, Formula, conditions_of, words_in
from concon_rules.scenes.vocabulary import Word

_INCUMBENTS = 2  # the search starts from these
_RULES_VARIED, _MOST_ROUNDS = 3, 4
_LEADERS_TESTED = 6
_CLOSE = 10.0  # nats: what two or three misread scenes cost a rule
_MOST_COINCIDENCES = 60
_STILL_HOLDS = 0.2  # errors, as a share of what guessing the commoner class gets wrong
_OUT_OF_LANGUAGE = 1e6  # nats


@dataclass(frozen=True)
class Hypotheses:
    """What is carried between tasks for one class."""

    table: Table  # the chosen rule first
    coincidences: tuple[Coincidence, ...] = ()


@dataclass(frozen=True)
class Selection:
    table: Table  # begins with the rows that were carried here
    tasks: Sequence[Sides]
    ranking: Ranking
    chosen: int  # the best row, once near misses and coincidences have had their say
    proposed: list[int]  # the rows that this task's searches ended on
    kept: list[int]
    coincidences: tuple[Coincidence, ...]

    @property
    def sizes(self) -> np.ndarray:
        return np.array([sides.sizes for sides in self.tasks])

    @property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses(self.table.take(self.kept), self.coincidences)


def select(
    known: Hypotheses,
    past: Sequence[Sides],
    task: BinaryTask,
    label: str,
    buffer: Sequence[Exemplar],
    language: Language,
) -> Selection:
    incumbents = known.table.formulas[:_INCUMBENTS]
    has_both_sides = all(task.sides.sizes)
    proposals = propose(task, incumbents, language) if has_both_sides else Proposals([], None)
    rows = _Rows(known.table, past, task, label, buffer, language, proposals)
    shortcuts: list[Formula] = [((Count(p),),) for sides in rows.tasks for p in separating_patterns(sides)]
    found = [*proposals.formulas, *shortcuts] or [((Count(()),),)]
    rows.add(found + [other for formula in proposals.formulas for other in simplifications(formula)])
    constants = {word for sides in rows.tasks for word in sides.negatives.constants & sides.positives.constants}
    for _ in range(_MOST_ROUNDS):
        leaders = rows.leaders(_RULES_VARIED)
        simpler = [other for formula in leaders for other in simplifications(formula)]
        if not rows.add([*simpler, *blends(leaders[0], [*found, *incumbents], constants)]):
            break

    best = _unless_outdone(_best_without_refuted(rows), rows)
    # Coincidences are sought around every proposal, since a later task may show that the best of today is a shortcut.
    coincidences, splits = list(known.coincidences), []
    for formula in dict.fromkeys([best, *proposals.formulas] if has_both_sides else []):
        own, narrowed = find_coincidences(task, formula, rows.shortcut_words, language)
        coincidences += [coincidence for coincidence in own if coincidence not in coincidences]
        splits += [narrowed] if len(narrowed) > len(formula) else []
    rows.add(splits)  # the totals could not bound these later
    chosen = _refined(best, coincidences, rows, language)
    chosen = chosen if allows(language, chosen) and rows.is_plausible(chosen) else best
    untestable = untestable_words(rows.tasks)
    narrower = [
        other for f in dict.fromkeys([chosen, *proposals.formulas]) for other in with_presence_of(untestable, f)
    ]
    rows.add([chosen, *simplifications(chosen), *narrower])

    table, ranking = rows.table, rows.ranking()
    varied = [chosen, best, *(f for f in [*proposals.formulas, *splits] if ranking.plausible[table.row_of[f]])]
    wanted = [chosen, *rows.leaders(_RULES_VARIED), *varied, *(other for f in varied for other in simplifications(f))]
    kept = prune([table.row_of[f] for f in wanted if f in table.row_of], ranking.order, len(rows.tasks))
    proposed = [table.row_of[formula] for formula in dict.fromkeys(found) if formula in table.row_of]
    in_use = {condition for row in kept for condition in conditions_of(table.formulas[row])}
    in_use |= {condition for _, *added in coincidences for condition in added if condition}
    coincidences = [coincidence for coincidence in coincidences if coincidence.seen in in_use][-_MOST_COINCIDENCES:]
    return Selection(table, rows.tasks, ranking, table.row_of[chosen], proposed, kept, tuple(coincidences))


def _best_without_refuted(rows: "_Rows") -> Formula:
    """A leader that fails some task once its refuted words are gone led only by a hopeful estimate of that task."""
    leaders = rows.leaders(_LEADERS_TESTED)
    tested_leaders = (_without_idle_clause(without_refuted(f, rows.measure, rows.tasks), rows) for f in leaders)
    return next(filter(rows.is_plausible, tested_leaders), leaders[0])


def _without_idle_clause(formula: Formula, rows: "_Rows") -> Formula:
    """A clause that has lost a refuted word may leave another with nothing to explain."""
    if rows.ranking().admissible[rows.table.row_of[formula]]:
        return formula
    shorter = [tuple(other for other in formula if other != clause) for clause in formula]
    rows.add(shorter)
    scores = rows.ranking().scores
    return max(shorter, key=lambda other: scores[rows.table.row_of[other]])


def _unless_outdone(best: Formula, rows: "_Rows") -> Formula:
    """Of close rules in much the same words, one may explain what the negatives lack, where the best does not."""
    scores, row_of = rows.ranking().scores, rows.table.row_of
    close = [f for f in rows.leaders(_LEADERS_TESTED) if scores[row_of[f]] >= scores[row_of[best]] - _CLOSE]
    for leader in (formula for formula in close if formula != best and words_in(formula) & words_in(best)):
        other = without_refuted(leader, rows.measure, rows.tasks)
        is_one_sided = refutes(other, best, rows.measure, rows.tasks) > refutes(best, other, rows.measure, rows.tasks)
        if is_one_sided and rows.is_plausible(other):
            return other
    return best


def _refined(best: Formula, coincidences: Sequence[Coincidence], rows: "_Rows", language: Language) -> Formula:
    """The rule with the coincidences that nothing refutes.

    A word may show itself refuted only in the narrowest rule that the positives allow, so that is tested too.
    """
    narrowed = (
        with_coincidences(best, coincidences, rows.measure, rows.tasks, language, only) for only in (True, False)
    )
    cautious, narrowest = (without_refuted(formula, rows.measure, rows.tasks) for formula in narrowed)
    if words_in(narrowest) >= words_in(best):
        return cautious
    scores, row_of = rows.ranking().scores, rows.table.row_of
    return narrowest if scores[row_of[narrowest]] >= scores[row_of[cautious]] - TIE_MARGIN else cautious


def _still_holds(formula: Formula, task: BinaryTask) -> bool:
    return task.errors(formula) <= _STILL_HOLDS * min(task.sides.sizes)


class _Rows:
    """The table while a task is in hand, when any formula can still be measured on it."""

    def __init__(
        self,
        known: Table,
        past: Sequence[Sides],
        task: BinaryTask,
        label: str,
        buffer: Sequence[Exemplar],
        language: Language,
        proposals: Proposals,
    ) -> None:
        self._past, self._task, self._label, self._buffer = Past(past, known), task, label, buffer
        self._language, self._cue = language, proposals.cue
        self.tasks = [*past, task.sides]
        self._sizes = np.array([sides.sizes for sides in self.tasks])
        self.table = with_task(known, task, self._cue)
        established = words_in(known.formulas[0]) if len(known) else set()
        self.shortcut_words: frozenset[Word] = frozenset(w for p in separating_patterns(task.sides) for w in p)
        self._suspect_words = self.shortcut_words - established if past else frozenset()
        self._proven_words = established if len(known) and _still_holds(known.formulas[0], task) else set()
        suffices = len(known) and task.errors(known.formulas[0]) < FAIR_SHARE * task.sides.positives.scenes
        self._sufficient_words = established if suffices else set()
        self._lengths: list[float] = []
        self._suspect: list[bool] = []

    def add(self, formulas: Sequence[Formula]) -> int:
        """Returns how many were new."""
        new = [formula for formula in dict.fromkeys(formulas) if formula not in self.table.row_of]
        if new:
            bounded = tested(self._past.bounded(new), self._buffer, self._label, self._sizes)
            rows = with_inherited_false_hits(with_task(bounded, self._task, self._cue), self.table)
            invariant = rows.invariant & ~np.array(list(map(self._has_needless_late_clause, new, rows.least_share)))
            self.table = self.table.joined(replace(rows, invariant=invariant))
        return len(new)

    def _has_needless_late_clause(self, formula: Formula, least_share: float) -> bool:
        """A word that arrives late may be this task's shortcut, picking up the positives that were misread.

        Narrowing the other clauses gives such a clause more to explain, so the incumbent must leave room for it too.
        """
        late = [clause for clause in formula if len(formula) > 1 and self._past.before_words_of(clause).any()]
        is_unrelated = any(self._sufficient_words.isdisjoint(words_in((clause,))) for clause in late)
        return bool(late) and bool(least_share < FAIR_SHARE or (self._sufficient_words and is_unrelated))

    def measure(self, formulas: Sequence[Formula]) -> Table:
        self.add(formulas)
        return self.table.take([self.table.row_of[formula] for formula in formulas])

    def ranking(self) -> Ranking:
        for row in range(len(self._lengths), len(self.table)):
            formula = self.table.formulas[row]
            cost = description_length(formula, self._task.vocabulary)
            if self._errs(row):  # a rule without errors shows that there are no misreadings to fit
                cost += absence_cost(self._sizes.sum()) * sum(c.negated for clause in formula for c in clause)
            self._lengths.append(cost if allows(self._language, formula) else _OUT_OF_LANGUAGE)
            is_new = self.table.first_measured[row] == len(self.tasks) - 1
            self._suspect.append(is_new and self._may_be_shortcut(formula))
        return rank(self.table, self._sizes, np.array(self._lengths), np.array(self._suspect, bool))

    def _errs(self, row: int) -> bool:
        return bool(self.table.low[row, :, 0].any() or (self.table.high[row, :, 1] < self._sizes[:, 1]).any())

    def _may_be_shortcut(self, formula: Formula) -> bool:
        """Whether it leans on this task's shortcut, or has nothing in common with a rule that still holds."""
        if self._proven_words and self._proven_words.isdisjoint(words_in(formula)):
            return True
        vocabulary = self._task.vocabulary
        return any(relies_on(c, word, vocabulary) for c in conditions_of(formula) for word in self._suspect_words)

    def is_plausible(self, formula: Formula) -> bool:
        return bool(self.ranking().plausible[self.table.row_of[formula]])

    def leaders(self, most: int) -> list[Formula]:
        return [self.table.formulas[row] for row in self.ranking().order[:most]]
