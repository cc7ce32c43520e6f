"""The hypotheses that a task proposes. A shortcut would win every search, so most searches ban some words."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from concon_rules.induction import search
from concon_rules.induction.language import Language, allows, condition_cost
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
    needs_places,
    words_of,
)
from concon_rules.scenes.vocabulary import Vocabulary, Word

_STRONGEST_WORDS, _MOST_BANS = 2, 4
_FEW_VALUES = 3  # of an attribute: denying the others takes few conditions
_DISTANCES = range(3, 61)  # percent of the image's side
_IMPERFECT = 0.03  # a cue with fewer errors leaves too few scenes to judge other rules by


class Proposals(NamedTuple):
    formulas: list[Formula]
    cue: Condition | None  # the word that predicts this task's labels best


def relies_on(condition: Condition, word: Word, vocabulary: Vocabulary) -> bool:
    """Whether a condition can say that a word is present, outright or as "a cube AND no rubber cube" says "metal"."""
    attributes = [other.attribute for other in words_of(condition)]
    attributes += [condition.relation.attribute] if isinstance(condition, Pair) else []
    by_elimination = (
        condition.negated and word.attribute in attributes and len(vocabulary[word.attribute]) <= _FEW_VALUES
    )
    return by_elimination or word in words_of(condition)


def propose(task: BinaryTask, incumbents: Sequence[Formula], language: Language) -> Proposals:
    """`incumbents` led after the earlier tasks, the best first."""
    searcher = _Searcher(task, incumbents, language)
    ranked = _by_information(task, [Count((word,)) for word in task.telling_words])
    cue = ranked[0] if ranked else None

    found = searcher.run([], incumbents)
    suspects = [word for condition in ranked[:_STRONGEST_WORDS] for word in words_of(condition)]
    if found and len(own := _words_in(found[0])) < _MOST_BANS:
        suspects += own
    for word in list(dict.fromkeys(suspects))[:_MOST_BANS]:
        found += searcher.run([word], incumbents)
    if found and len(both := list(dict.fromkeys(suspects[:1] + _words_in(found[0])))) > 1:
        found += searcher.run(both, incumbents)
    if cue and task.errors(((cue,),)) > _IMPERFECT * len(task.labels):
        found += searcher.run([], incumbents, given=cue)
    if found and any(isinstance(condition, Pair) for condition in conditions_of(found[0])):
        found += searcher.plain()
    found = list(dict.fromkeys(found + [_major_clauses(task, formula) for formula in found]))
    return Proposals(list(dict.fromkeys(found + [_with_best_distances(task, formula) for formula in found])), cue)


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
        shorter = [formula[:at] + formula[at + 1 :] for at in range(len(formula))]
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
        pool |= {
            c: self._scenes.of_condition(c) for formula in self._usable(incumbents) for c in conditions_of(formula)
        }
        self._conditions = list(pool)
        self._row_of = {condition: row for row, condition in enumerate(pool)}
        bits = np.array(list(pool.values()), np.uint64).reshape(len(pool), len(self._scenes.everywhere))
        self._truth = unpack(bits, self._scenes.size)
        self._costs = np.array([condition_cost(condition, task.vocabulary) for condition in pool])
        self._plain = self._objective(np.zeros(self._scenes.size, bool))

    def run(self, banned: list[Word], starts: Iterable[Formula], given: Condition | None = None) -> list[Formula]:
        """With `given`, a rule earns only for what it adds to that condition."""
        objective = self._objective(self._scenes.truth([((given,),)])[0]) if given else self._plain
        allowed = self._allowed(lambda c: any(relies_on(c, word, self._vocabulary) for word in banned))
        rules = [
            frozenset(frozenset(map(self._row_of.__getitem__, c)) for c in start) for start in self._usable(starts)
        ]
        rules = [rule for rule in rules if all(allowed[row] for clause in rule for row in clause)]
        found = search.Search(objective, allowed, self._language).best(rules)
        # The truth may itself deny another value of a banned word's attribute.
        unnamed = self._allowed(lambda c: not set(banned).isdisjoint(words_of(c)))
        if (unnamed != allowed).any():
            found += map(search.Search(objective, unnamed, self._language).extended, list(found))
        return list(map(self._formula, found))

    def plain(self) -> list[Formula]:
        """One pair says nearly what two plain conditions do, so its variants can crowd them out of the beam."""
        allowed = self._allowed(lambda condition: isinstance(condition, Pair) or needs_places(condition))
        return list(map(self._formula, search.Search(self._plain, allowed, self._language).best()))

    def _formula(self, rule: search.Rule) -> Formula:
        return formula_of([self._conditions[row] for row in clause] for clause in rule)

    def _allowed(self, is_banned: Callable[[Condition], bool]) -> np.ndarray:
        return np.array([not is_banned(condition) for condition in self._conditions], bool)

    def _usable(self, formulas: Iterable[Formula]) -> list[Formula]:
        return [
            formula
            for formula in formulas
            if allows(self._language, formula) and (self._placed or not any(map(needs_places, conditions_of(formula))))
        ]

    def _objective(self, strata: np.ndarray) -> search.Objective:
        return search.Objective(self._truth, self._labels, strata, self._costs)
