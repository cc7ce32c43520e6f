"""The hypotheses that a task proposes. A shortcut would win every search, so most searches ban some words."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from concon_rules.induction import search
from concon_rules.induction.cues import are_apart, is_by_elimination, plainest, relies_on
from concon_rules.induction.language import Language, allows, condition_cost
from concon_rules.induction.neighbours import with_fewer_clauses
from concon_rules.induction.pool import build_pool
from concon_rules.induction.ranking import FAIR_SHARE
from concon_rules.induction.scoring import information
from concon_rules.induction.task import BinaryTask
from concon_rules.logic.bitsets import unpack
from concon_rules.logic.conditions import (
    Condition,
    Count,
    Formula,
    Pair,
    conditions_of,
    formula_of,
    is_existence,
    needs_places,
    words_in,
    words_of,
)
from concon_rules.scenes.vocabulary import Word

_STRONGEST_WORDS, _MOST_BANS = 2, 4
_WIDER_BEAM = 4 * search.BEAM_WIDTH
_DISTANCES = range(3, 61)  # percent of the image's side
_IMPERFECT = 0.03  # a cue with fewer errors leaves too few scenes to judge other rules by


class Proposals:
    """`formulas` are what the searches ended on, and `cue` is the plain rule that predicts the task's labels best."""

    def __init__(
        self, task: BinaryTask, incumbents: Sequence[Formula], language: Language, ruled_out: Collection[Word] = ()
    ) -> None:
        """`incumbents` led after the earlier tasks, the best first. One search avoids the words `ruled_out`."""
        self._task, self._language, self._searcher = task, language, _Searcher(task, incumbents, language)
        run = self._searcher.run
        strongest = _by_information(task, [Count((word,)) for word in task.telling_words])[:_STRONGEST_WORDS]

        found = run([])
        self._first_bans = [[*ruled_out], [*ruled_out, *(word for top in strongest[:1] for word in words_of(top))]]
        suspects = [word for condition in strongest for word in words_of(condition)]
        if found and len(own := _words_in(found[0])) < _MOST_BANS:
            suspects += own
        for word in list(dict.fromkeys(suspects))[:_MOST_BANS]:
            found += run([word])
        if found:
            found += run([*suspects[:1], *_words_in(found[0])])
        if ruled_out:
            found += run(ruled_out) + run([*ruled_out, *suspects[:1]])
        single: list[Formula] = [((c,),) for c in strongest if language.negation or not c.negated]
        # A shortcut that has grown weaker may be lost in the searches, which prefer its blends with the truth.
        self.cue = plainest(task, [*found, *single, *self._searcher.usable(incumbents)])
        if self.cue and task.errors(self.cue) > _IMPERFECT * len(task.labels):
            found += run([], given=self.cue)
        if found and any(isinstance(condition, Pair) for condition in conditions_of(found[0])):
            found += self._searcher.plain()
        found = list(dict.fromkeys(found + [_major_clauses(task, formula) for formula in found]))
        self.formulas = list(dict.fromkeys(found + [_with_best_distances(task, formula) for formula in found]))

    def search_harder(self, leaders: Sequence[Formula]) -> list[Formula]:
        """For when nothing fits: a wider beam, from the leaders and from the best clauses of all that was found."""
        known = [*self.formulas, *filter(None, [self.cue]), *leaders]
        found = [f for banned in self._first_bans for f in self._searcher.thorough(banned, leaders, known)]
        found = [_with_best_distances(self._task, formula) for formula in found]
        self.formulas = list(dict.fromkeys(self.formulas + found))
        return found

    def apart_from(self, formula: Formula) -> Formula | None:
        """The best cue in other words: the task's shortcut if the formula is the truth, and the other way round."""
        task, core = self._task, plainest(self._task, [formula]) or formula
        several_classes = len(task.task.totals) > 2  # then every class is also "none of the others"

        def is_apart(condition: Condition) -> bool:
            return are_apart(((condition,),), core, task.vocabulary) and not (several_classes and condition.negated)

        words = filter(is_apart, _by_information(task, [Count((word,)) for word in task.telling_words]))
        single: list[Formula] = [((word,),) for word in words if self._language.negation or not word.negated]
        found = [_only(is_apart, other) for other in [*self.formulas, *self._searcher.run(words_in(core))]]
        cue = plainest(task, found + single[:_STRONGEST_WORDS])
        if cue and is_by_elimination(task, cue):
            cue = plainest(task, [_only(is_existence, other) for other in found] + single[:_STRONGEST_WORDS])
        return cue


def _only(is_kept: Callable[[Condition], bool], formula: Formula) -> Formula:
    return formula_of(filter(None, ([*filter(is_kept, clause)] for clause in formula)))


def _words_in(formula: Formula) -> list[Word]:
    return list(dict.fromkeys(word for condition in conditions_of(formula) for word in words_of(condition)))


def _information(task: BinaryTask, formulas: Sequence[Formula]) -> np.ndarray:
    false_hits, hits = task.accepted(formulas).T
    return information(hits, false_hits, task.sides.positives.scenes, task.sides.negatives.scenes)


def _by_information(task: BinaryTask, conditions: Sequence[Count]) -> list[Count]:
    """The most telling first. One whose absence marks the positives is negated."""
    gains = _information(task, [((condition,),) for condition in conditions])
    order = np.argsort(-np.abs(gains), kind="stable")
    return [conditions[at]._replace(negated=bool(gains[at] < 0)) for at in order]


def _major_clauses(task: BinaryTask, formula: Formula) -> Formula:
    """Without the clauses that add few positives, since those may be fitted to misread objects."""
    while len(formula) > 1:
        shorter = with_fewer_clauses(formula)
        hits = task.accepted([formula, *shorter])[:, 1]
        if hits[0] - hits[1:].max() >= FAIR_SHARE * task.sides.positives.scenes:
            break
        formula = shorter[hits[1:].argmax()]
    return formula


def _with_best_distances(task: BinaryTask, formula: Formula) -> Formula:
    """The pool holds only a few distances for "near"."""
    for pair in conditions_of(formula):
        if isinstance(pair, Pair) and pair.relation.name == "near":
            others = [pair._replace(relation=pair.relation._replace(percent=percent)) for percent in _DISTANCES]
            tuned = [formula_of([other if c == pair else c for c in clause] for clause in formula) for other in others]
            gains = _information(task, tuned)
            best = np.flatnonzero(gains == gains.max())
            formula = tuned[best[len(best) // 2]]
    return formula


class _Searcher:
    """Translates between formulas and the search's rows."""

    def __init__(self, task: BinaryTask, incumbents: Sequence[Formula], language: Language) -> None:
        self._language, self._placed, self._vocabulary = language, task.task.placed, task.vocabulary
        self._scenes, self._labels = task.sample()
        pool = build_pool(task, self._scenes, self._labels, language)
        pool |= {c: self._scenes.of_condition(c) for formula in self.usable(incumbents) for c in conditions_of(formula)}
        self._conditions = list(pool)
        self._row_of = {condition: row for row, condition in enumerate(pool)}
        bits = np.array(list(pool.values()), np.uint64).reshape(len(pool), len(self._scenes.everywhere))
        self._truth = unpack(bits, self._scenes.size)
        self._costs = np.array([condition_cost(condition, task.vocabulary) for condition in pool])
        self._plain = self._objective(np.zeros(self._scenes.size, bool))
        self._incumbents = incumbents
        self._found: dict[tuple[frozenset[Word], Formula | None], list[Formula]] = {}

    def run(self, banned: Collection[Word], given: Formula | None = None) -> list[Formula]:
        """With `given`, a rule earns only for what it adds to that one."""
        if (key := (frozenset(banned), given)) not in self._found:
            self._found[key] = self._search(banned, given)
        return list(self._found[key])

    def _search(self, banned: Collection[Word], given: Formula | None) -> list[Formula]:
        objective = self._objective(self._scenes.truth([given])[0]) if given else self._plain
        allowed = self._without(banned)
        found = search.Search(objective, allowed, self._language).best(self._rules(self._incumbents, allowed))
        # The truth may itself deny another value of a banned word's attribute.
        unnamed = self._allowed(lambda c: not set(banned).isdisjoint(words_of(c)))
        if (unnamed != allowed).any():
            found += map(search.Search(objective, unnamed, self._language).extended, list(found))
        return list(map(self._formula, found))

    def thorough(self, banned: Collection[Word], starts: Sequence[Formula], known: Sequence[Formula]) -> list[Formula]:
        allowed = self._without(banned)
        wide = search.Search(self._plain, allowed, self._language, _WIDER_BEAM)
        alone = self._rules([(clause,) for formula in known for clause in formula], allowed)
        recombined = wide.recombined(clause for rule in alone for clause in rule)
        return list(map(self._formula, wide.best([recombined, *self._rules(starts, allowed)])))

    def plain(self) -> list[Formula]:
        """One pair says nearly what two plain conditions do, so its variants can crowd them out of the beam."""
        allowed = self._allowed(lambda condition: isinstance(condition, Pair) or needs_places(condition))
        return list(map(self._formula, search.Search(self._plain, allowed, self._language).best()))

    def _formula(self, rule: search.Rule) -> Formula:
        return formula_of([self._conditions[row] for row in clause] for clause in rule)

    def _rules(self, formulas: Iterable[Formula], allowed: np.ndarray) -> list[search.Rule]:
        """Those that the search can start from."""
        return [
            frozenset(frozenset(map(self._row_of.__getitem__, clause)) for clause in formula)
            for formula in self.usable(formulas)
            if all(c in self._row_of and allowed[self._row_of[c]] for c in conditions_of(formula))
        ]

    def _without(self, banned: Collection[Word]) -> np.ndarray:
        return self._allowed(lambda condition: any(relies_on(condition, word, self._vocabulary) for word in banned))

    def _allowed(self, is_banned: Callable[[Condition], bool]) -> np.ndarray:
        return np.array([not is_banned(condition) for condition in self._conditions], bool)

    def usable(self, formulas: Iterable[Formula]) -> list[Formula]:
        return [
            formula
            for formula in formulas
            if allows(self._language, formula) and (self._placed or not any(map(needs_places, conditions_of(formula))))
        ]

    def _objective(self, strata: np.ndarray) -> search.Objective:
        return search.Objective(self._truth, self._labels, strata, self._costs)
