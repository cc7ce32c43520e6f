"""One class's hypotheses, or those of two classes, through the scenes at hand: propose, count, rank and prune."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from concon_rules.induction.memory.constraints import Constraints, opposite
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model.objects import constant_words
from concon_rules.induction.model.ranking import Ranking
from concon_rules.induction.model.shortcuts import Shortcuts
from concon_rules.induction.neighbours import in_clauses, in_sets, without_words
from concon_rules.induction.search.proposals import Proposals
from concon_rules.induction.search.refinements import Refinements
from concon_rules.induction.task import Batch
from concon_rules.induction.verdict.report import Verdict
from concon_rules.logic.conditions import Count
from concon_rules.logic.formulas import allows, conditions_of, only, topics_of, words_in
from concon_rules.logic.language import Language

_INCUMBENTS = 4  # carried hypotheses that the searches start from
_MOST_ROUNDS = 5  # of refining the chosen rule
_KEPT_BY_WORDS = (70, 40, 20)  # the best hypotheses; the best in other words than the first; and again
_KEPT_BEYOND_CUE = 10
_ROWS_STRIPPED, _RUNNERS_UP = 30, 10


class Contest:
    """`verdict` is the result, and `kept` the hypotheses to carry on, the best first."""

    def __init__(self, batch: Batch, knowledge: Knowledge, carried: Table, language: Language) -> None:
        """`knowledge` has the totals of the batch's tasks too. `carried` are the hypotheses from before it."""
        self._batch, self._knowledge, self._labels = batch, knowledge, knowledge.labels
        self._language = language
        self._gone = len(knowledge.tasks) - len(batch.tasks)
        self._past = replace(knowledge, tasks=knowledge.tasks[: self._gone])
        self._carried = carried.of_classes(self._labels).first_tasks(self._gone)
        self._table = Table.empty(len(knowledge.tasks))
        self._shortcuts = Shortcuts(knowledge)
        constraints = Constraints(knowledge.corrections, self._labels)
        seen = {word for task in knowledge.tasks[self._gone :] for own in task.values() for word in own.words}
        self._words = sorted(word for word in seen if word.listed)

        incumbents = self._carried.hypotheses[:_INCUMBENTS]
        proposals = Proposals(batch, knowledge, language, incumbents, self._shortcuts.is_leaning)
        self._cue = proposals.search(constraints.words)
        self._refinements = {
            label: Refinements(batch, label, proposals.pool, knowledge.vocabulary, proposals.language)
            for label in self._labels
        }
        self._refined: dict[Hypothesis, list[Hypothesis]] = {}
        self._add([*self._carried.hypotheses, *proposals.found, *constraints.chosen, *_anything(self._labels)])
        promising = self._promising(proposals.fronts)
        ranking = self._settled(promising)
        if ranking.is_misread or not ranking.is_noise[ranking.likeliest]:
            ranking = self._searched(proposals.search_harder, proposals, ranking)
        if ranking.wants_a_classifier:
            ranking = self._searched(proposals.search_for_accuracy, proposals, ranking)
        self.verdict = Verdict(ranking)
        self.kept = self._pruned(ranking, promising)

    def _add(self, hypotheses: Iterable[Hypothesis]) -> bool:
        """Count some hypotheses on the scenes at hand, and bound them on the rest. Returns whether any was new."""
        new = [each for each in dict.fromkeys(hypotheses) if each.formula and each not in self._table.row_of]
        for label in self._labels:
            known = [self._carried.row_of[each] for each in new if each.label == label and each in self._carried.row_of]
            unknown = [each for each in new if each.label == label and each not in self._carried.row_of]
            past = self._carried.take(known).with_rows(self._past.bounded(unknown, self._carried))
            now = self._batch.measured([each.formula for each in past.hypotheses], label, self._cue)
            self._table = self._table.with_rows(past.with_tasks(now))
        return bool(new)

    def _promising(self, fronts: list[list[Hypothesis]]) -> list[Hypothesis]:
        """What a later task may need: the forms of each search's rule that fits, and this task's likely shortcuts."""
        ranking, found = self._ranking(), []
        could_be_true = ranking.is_noise & ~ranking.leaning
        for front in fronts:
            rows = list(map(self._table.row_of.__getitem__, front))
            fitting = [self._table.hypotheses[row] for row in rows if could_be_true[row]]
            found += [*front[-1:], *fitting]
            for hypothesis in fitting[:1] + fitting[-1:]:  # the shortest, and the best
                found += self._refinements_of(hypothesis)
        # A runner-up with a rare clause may come close once that is a value in a set.
        runners_up = (self._table.hypotheses[row] for row in islice(ranking.best_first(ranking.standing), _RUNNERS_UP))
        shorter = (Hypothesis(label, other) for label, formula in runners_up for other in in_sets(formula))
        found += [each for each in shorter if allows(self._language, each.formula)]
        chosen = self._table.hypotheses[ranking.chosen]
        for refinements in self._refinements.values():
            for task in range(len(self._batch.tasks)):
                found += refinements.conjunctions(task, without=words_in(chosen.formula))
        return found

    def _searched(self, search: Callable[[list[Hypothesis]], None], proposals: Proposals, ranking: Ranking) -> Ranking:
        """After one more search from the leaders."""
        leaders = [ranking.chosen, *islice(ranking.best_first(ranking.standing), _INCUMBENTS)]
        search([ranking.table.hypotheses[row] for row in leaders])
        self._add(proposals.found)
        return self._settled([])

    def _settled(self, further: list[Hypothesis]) -> Ranking:
        """Refine the chosen rule until it stays chosen."""
        self._add(further)
        ranking = self._ranking()
        for _ in range(_MOST_ROUNDS):
            rows = ranking.likeliest, ranking.chosen, *ranking.two_causes
            refined = [each for row in rows for each in self._refinements_of(self._table.hypotheses[row])]
            if not self._add([*refined, *self._restarted(self._table.hypotheses[ranking.chosen])]):
                break
            ranking = self._ranking()
        return ranking

    def _restarted(self, hypothesis: Hypothesis) -> list[Hypothesis]:
        """Of two classes, several clauses for the one may be a single clause for the other."""
        forms = [hypothesis]
        if len(hypothesis.formula) > 1 and not self._knowledge.vocabulary.flat:
            others = (label for label in self._labels if label != hypothesis.label)
            forms += [Hypothesis(label, formula) for label in others for formula in opposite(hypothesis.formula)]
        return [self._refinements[name].restarted(form) for name, form in forms if allows(self._language, form)]

    def _refinements_of(self, hypothesis: Hypothesis) -> list[Hypothesis]:
        if hypothesis not in self._refined:
            label, formula = hypothesis
            is_flat, latest = self._knowledge.vocabulary.flat, self._knowledge.bounds[label].sides[-1]
            untestable = [] if is_flat else constant_words(latest.negatives)
            wide = without_words(untestable, formula, in_absences=False)
            own = self._refinements[label].of(formula, [] if is_flat else self._words, untestable)
            # An untestable word may belong to one value of a set alone.
            if untestable and (apart := in_clauses(formula)) != formula and allows(self._language, apart):
                own += self._refinements_of(Hypothesis(label, apart))
            same = self._knowledge.in_presences(hypothesis)
            own += [same] if same and allows(self._language, same.formula) else []
            self._refined[hypothesis] = [*own, Hypothesis(label, wide)]
        return self._refined[hypothesis]

    def _ranking(self) -> Ranking:
        return Ranking(self._table, self._knowledge, self._shortcuts)

    def _pruned(self, ranking: Ranking, promising: list[Hypothesis]) -> Table:
        table, label = self._table, self._table.hypotheses[ranking.chosen].label
        rows = [*self.verdict.rows, *islice(ranking.best_first(ranking.standing), _INCUMBENTS)]
        rest = ~ranking.leaning | ranking.standing
        for most in _KEPT_BY_WORDS:
            rows += (best := list(islice(ranking.best_first(rest), most)))
            words = self._knowledge.topics(table.hypotheses[best[0]], label) if best else frozenset()
            rest &= [words.isdisjoint(self._knowledge.topics(each, label)) for each in table.hypotheses]
        beyond = (ranking.beyond_cue - ranking.lengths).round(5)
        rows += [row for row in np.argsort(-beyond, kind="stable")[:_KEPT_BEYOND_CUE].tolist() if beyond[row] > 0]
        needed = [*self._refined.get(table.hypotheses[ranking.chosen], ()), *promising, *self.verdict.named]
        rows += [table.row_of[each] for each in needed if each in table.row_of]
        return table.take(dict.fromkeys(rows))


def with_simpler_forms(table: Table, knowledge: Knowledge) -> Ranking:
    """Rank without scenes. The user's rule, and the forms that do without the user's shortcuts, have only bounds."""

    def with_more(table: Table, hypotheses: Iterable[Hypothesis]) -> Table:
        new = [each for each in dict.fromkeys(hypotheses) if each.formula and each not in table.row_of]
        return table.with_rows(knowledge.bounded(new, table))

    constraints, shortcuts = Constraints(knowledge.corrections, knowledge.labels), Shortcuts(knowledge)
    leaders = table.hypotheses[:_ROWS_STRIPPED] if constraints.words else ()
    barred = topics_of(constraints.words, knowledge.vocabulary)
    terms = {term for _, formula in leaders for condition in conditions_of(formula) for term in condition.terms}
    terms = {term for term in terms if not barred.isdisjoint(term.topics(knowledge.vocabulary))}
    stripped = [Hypothesis(label, without_words(terms, formula)) for label, formula in leaders]
    table = with_more(table, [*constraints.chosen, *stripped, *_anything(knowledge.labels)])
    return Ranking(table, knowledge, shortcuts)


def _anything(labels: Iterable[str]) -> list[Hypothesis]:
    """There is always a rule to choose, which no correction can rule out."""
    return [Hypothesis(label, only(Count(()))) for label in labels]
