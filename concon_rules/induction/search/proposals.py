"""The hypotheses that the scenes at hand propose: those of the fewest errors.

A shortcut would win every search, so most searches ban words. Each search ends by tuning its best rule, and the
conditions that this makes join the pool.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest
from itertools import compress

import numpy as np

from concon_rules.induction.memory.constraints import opposite
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import CLEAR, MOST_MISREAD, NEARLY
from concon_rules.induction.model.evidence import (
    Measure,
    accuracy_evidence,
    are_one_sided,
    as_errors,
    label_evidence,
    lift,
    tabled_evidence,
)
from concon_rules.induction.search.climb import Objective, RowRule, Search
from concon_rules.induction.search.pool import build_pool
from concon_rules.induction.search.tuning import Tuner
from concon_rules.induction.task import Batch
from concon_rules.logic.bitsets import pack, unpack
from concon_rules.logic.conditions import Condition, Count, Formula
from concon_rules.logic.formulas import (
    allows,
    as_held,
    conditions_of,
    formula_of,
    is_roundabout,
    only,
    topics_of,
    words_in,
)
from concon_rules.logic.language import NEGATION_COST, Language
from concon_rules.logic.terms import Term
from concon_rules.logic.terms.base import Topic

_KEPT_A_SEARCH = 25
_STRONGEST_WORDS = 2
_GREATER_EFFORT = 3
_MOST_TUNINGS = 3  # in one search, which goes on from each

Ban = Callable[[Condition], bool]  # of the first class's rule. What it may not ask for, the other's may not deny
End = tuple[float, Hypothesis]  # a search's best, with its score


def _leading(ends: Iterable[End]) -> End:
    """Of equals, the order is the formulas' own, whatever the classes are called."""
    return max(ends, key=lambda end: (end[0], repr(end[1].formula)))


class Proposals:
    """For one class, or both of two. `found` is what the searches met, and `fronts` their best by length."""

    def __init__(
        self,
        batch: Batch,
        knowledge: Knowledge,
        language: Language,
        incumbents: Sequence[Hypothesis],
        is_leaning: Callable[[str, Condition], bool],
    ) -> None:
        """`incumbents` led after the earlier tasks."""
        self._batch, self._knowledge, self._labels = batch, knowledge, knowledge.labels
        vocabulary = knowledge.vocabulary
        if not batch.placed:
            language = replace(language, halves=False, positions=False)
        if vocabulary.flat:  # "A, B in one object" is "A AND B", so the search needs only the second
            language = replace(language, words=1, count=1, positions=False, shared=False)
        self.language, (self._scenes, self._sample) = language, batch.sample
        self._incumbents = [each for each in incumbents if allows(language, each.formula)]
        self._is_own = {label: batch.labels[self._sample] == label for label in self._labels}
        self._aim_at(tabled_evidence(self._scenes.size))
        self.pool: list[Condition] = []
        self._truth, self._lengths = np.zeros((0, self._scenes.size), bool), np.zeros((2, 0))
        self._outlines: list[Condition] = []
        self._banned: dict[Ban, list[tuple[bool, bool]]] = {}
        pool = build_pool(self._scenes, self._is_own[self._labels[0]], vocabulary, language)
        self._add(pool)
        self._admit(each.formula for each in self._incumbents)
        self._leaning: Ban = partial(is_leaning, self._labels[0])
        self._searched: dict[tuple[str, frozenset[Condition]], list[End]] = {}
        self.found: dict[Hypothesis, None] = {}
        self.fronts: list[list[Hypothesis]] = []

    def search(self, ruled_out: Collection[Term]) -> np.ndarray:
        """Make all the usual searches. Returns the bits of the cue: the plain rule that predicts these scenes best."""
        best, leans = self._best(), self._leaning
        if best and self._is_leaning(best):
            best = self._best(leans) or best
        if ruled_out:
            best = self._best(leans, self._using(ruled_out)) or best
        if best is None:
            return 0 * self._batch.bits.everywhere
        # The best rule may be the truth, a shortcut, or a blend of the two.
        own = words_in(best.formula)
        for banned in (own, *([word] for word in self._strongest(own, best.label) if len(own) > 1)):
            other = self._best(leans, self._using({*banned, *ruled_out}))
            self._extend(other, leans, self._using({*banned, *ruled_out}, plainly=True))
        cue, errors = self._cue()
        if errors > MOST_MISREAD * self._batch.bits.size:  # then there are scenes enough to judge other rules by
            strata = unpack(cue, self._batch.bits.size)[self._sample]
            for label in self._labels:
                self._run(label, (), [], objective=Objective(self._truth, self._is_own[label], strata, self._measure))
        return cue

    def search_harder(self, starts: Sequence[Hypothesis]) -> None:
        """For when the best rule makes errors that another might not."""
        label, bans = starts[0].label, [] if self._is_leaning(starts[0]) else [self._leaning]
        self._admit(each.formula for each in starts if allows(self.language, each.formula))
        for end in self._run(label, bans, starts, effort=_GREATER_EFFORT):
            self._tuned(end, bans)

    def search_for_accuracy(self, starts: Sequence[Hypothesis]) -> None:
        """For when no rule fits, and a good classifier is all that can be had. No other search can follow it."""
        self._aim_at(accuracy_evidence)
        bans = [] if self._is_leaning(starts[0]) else [self._leaning]
        for end in [end for label in self._labels for end in self._run(label, bans, starts)]:
            self._tuned(end, bans)

    def _aim_at(self, measure: Measure) -> None:
        self._measure, self._best_score = measure, 0.0
        self._objectives: dict[str, Objective] = {}
        self._tuners = {
            label: Tuner(self._scenes, pack(np.stack([~own, own])), self._knowledge.vocabulary, self.language, measure)
            for label, own in self._is_own.items()
        }

    def _best(self, *bans: Ban) -> Hypothesis | None:
        """Search for each class's rule without some conditions."""
        ends = []
        for label in self._labels:
            banned = np.flatnonzero(np.isinf(self._costs(label, bans))).tolist()
            if (key := (label, frozenset(map(self._conditions.__getitem__, banned)))) not in self._searched:
                self._searched[key] = self._run(label, bans, self._incumbents)
            ends += self._searched[key]
        return self._tuned(_leading(ends), bans) if ends else None

    def _extend(self, start: Hypothesis | None, *bans: Ban) -> None:
        """Go on from a rule under a narrower ban. The truth may itself deny a small cube, where "large" is banned."""
        if start and (self._batch.accepted([start.formula], start.label) != [0, self._positives(start.label)]).any():
            self._run(start.label, bans, [start], afresh=False)

    def _positives(self, label: str) -> int:
        return int((self._batch.labels == label).sum())

    def _tuned(self, end: End, bans: Sequence[Ban]) -> Hypothesis:
        """A rule far behind an earlier search's is not worth it, unless it has run out of room for a set's values.

        Of two classes, the other is given the opposite.
        """
        (score, best), self._best_score = end, max(self._best_score, end[0])
        is_full = len(best.formula) == self.language.clauses or max(map(len, best.formula)) == self.language.conditions
        for _ in range(_MOST_TUNINGS if is_full or score >= NEARLY * self._best_score else 0):
            better = self._tuners[best.label].improved(best.formula, partial(self._is_banned, best.label, bans))
            if better == best.formula:
                break
            starts = [Hypothesis(best.label, better)]
            starts += [
                Hypothesis(name, as_held(other, self._knowledge.vocabulary))
                for name in self._labels
                if name != best.label
                for other in opposite(better)
            ]
            starts = [start for start in starts if allows(self.language, start.formula)]
            self._admit(start.formula for start in starts)
            best = _leading(end for start in starts for end in self._run(start.label, bans, [start], afresh=False))[1]
        return best

    def _run(
        self,
        label: str,
        bans: Sequence[Ban],
        starts: Sequence[Hypothesis],
        afresh: bool = True,
        effort: int = 1,
        objective: Objective | None = None,
    ) -> list[End]:
        """Note the best rules that a search meets, and the best of each length. Returns the very best, if any."""
        search = Search(
            objective or self._objective(label), self._costs(label, bans), self._families, self.language, effort
        )
        rules = (self._rule(start.formula) for start in starts if start.label == label)
        usable = [rule for rule in rules if rule and np.isfinite(search.length(rule))]
        search.run([frozenset(), *usable] if afresh else usable)
        scores, front = search.scores, list[RowRule]()
        for rule in sorted(scores, key=search.length):
            front += [rule] if not front or scores[rule] > scores[front[-1]] else []
        best = nlargest(_KEPT_A_SEARCH, scores, key=scores.__getitem__)
        hypotheses = [Hypothesis(label, self._formula(rule)) for rule in (*best, *front)]
        self.found |= dict.fromkeys(hypotheses)
        self.fronts.append(hypotheses[len(best) :])
        return [(scores[best[0]], hypotheses[0])] if best else []

    def _cue(self) -> tuple[np.ndarray, int]:
        """Its bits and its errors. A blend of two causes errs on one side, so a rule that does not comes first."""
        options = []
        for label, tuner in self._tuners.items():
            formulas, sizes = [h.formula for h in self.found if h.label == label], self._batch.sizes(label).sum(axis=0)
            accepted = self._batch.accepted(formulas, label)
            errors, evidence = as_errors(accepted, sizes), label_evidence(accepted, sizes)
            uneven = are_one_sided(errors[:, None], np.broadcast_to(sizes, errors.shape)[:, None], np.array(1))
            for at, formula in enumerate(formulas):
                score = evidence[at] - sum(map(tuner.length, conditions_of(formula)))
                options.append((not uneven[at] and score > CLEAR, round(score, 6), repr(formula), formula, errors[at]))
        *_, formula, errors = max(options, key=lambda option: option[:3])
        return self._batch.bits.of_formulas([formula])[0], int(errors.sum())

    # Bans.

    def _strongest(self, words: Iterable[Term], label: str) -> list[Term]:
        """Those that say most about the label by themselves."""
        words, sizes = sorted(words), self._batch.sizes(label).sum(axis=0)
        evidence = np.abs(label_evidence(self._batch.accepted([only(Count((w,))) for w in words], label), sizes))
        return [words[at] for at in np.argsort(-evidence.round(6), kind="stable")[:_STRONGEST_WORDS]]

    def _using(self, words: Collection[Term], plainly: bool = False) -> Ban:
        """The conditions that could speak of some words; `plainly`, those that surely do.

        Of two classes, each word is taken to be in the rule of the class that shows it more.
        """
        first, words, vocabulary = self._labels[0], sorted(words), self._knowledge.vocabulary
        accepted = self._batch.accepted([only(Count((word,))) for word in words], first)
        lifts = lift(accepted, self._batch.sizes(first).sum(axis=0)) if len(self._labels) == 2 else np.ones(len(words))
        asked, denied = (topics_of(compress(words, side), vocabulary) for side in (lifts >= 0, lifts <= 0))

        def speaks_of(condition: Condition, topics: frozenset[Topic]) -> bool:
            if not topics or topics.isdisjoint(behind := self._knowledge.topics_behind(condition)):
                return False
            if not plainly:
                return True
            named, attributes = topics_of(condition.terms, vocabulary), {term.attribute for term in condition.terms}
            return any(topic in named or attributes <= {topic[0]} for topic in topics & behind)

        return lambda condition: (
            speaks_of(condition, asked) or (bool(denied) and speaks_of(condition.negation(), denied))
        )

    def _is_banned(self, label: str, bans: Sequence[Ban], condition: Condition) -> bool:
        return any(ban(condition if label == self._labels[0] else condition.negation()) for ban in bans)

    def _is_leaning(self, hypothesis: Hypothesis) -> bool:
        return any(self._is_banned(hypothesis.label, [self._leaning], c) for c in conditions_of(hypothesis.formula))

    # The pool, as a search sees it. With n conditions, row n + i is the negation of row i.

    def _admit(self, formulas: Iterable[Formula]) -> None:
        asked = {condition.affirmed for formula in formulas for condition in conditions_of(formula)}
        if new := sorted(asked - self._row_of.keys()):
            self._add({condition: self._scenes.of_condition(condition) for condition in new})

    def _add(self, new: dict[Condition, np.ndarray]) -> None:
        vocabulary, scenes = self._knowledge.vocabulary, self._scenes
        bits = np.array(list(new.values()), np.uint64).reshape(-1, len(scenes.everywhere))
        self.pool += new
        self._truth = np.concatenate([self._truth, unpack(bits, scenes.size)])
        lengths = np.array([condition.length(vocabulary) for condition in new], float)
        may_deny = [self.language.negation and not is_roundabout(condition.negation(), vocabulary) for condition in new]
        self._lengths = np.hstack([self._lengths, [lengths, lengths + np.where(may_deny, NEGATION_COST, np.inf)]])
        self._conditions = [*self.pool, *(condition.negation() for condition in self.pool)]
        self._row_of = {condition: row for row, condition in enumerate(self._conditions)}
        self._objectives.clear()
        self._families = None
        if vocabulary.scales:
            self._outlines += (condition.outline for condition in new)
            numbers = {each: at for at, each in enumerate(self._outlines)}
            own = np.array(list(map(numbers.__getitem__, self._outlines)), int)
            self._families = np.concatenate([own, own + len(own)])

    def _costs(self, label: str, bans: Sequence[Ban]) -> np.ndarray:
        costs = self._lengths.copy()
        for ban in bans:
            known = self._banned.setdefault(ban, [])
            new = self.pool[len(known) :], self._conditions[len(self.pool) + len(known) :]
            known += zip(*(map(ban, each) for each in new), strict=True)
            costs[np.array(known, bool).reshape(-1, 2).T[:: 1 if label == self._labels[0] else -1]] = np.inf
        return costs.ravel()

    def _objective(self, label: str) -> Objective:
        if label not in self._objectives:
            self._objectives[label] = Objective(
                self._truth, self._is_own[label], np.zeros(self._scenes.size, bool), self._measure
            )
        return self._objectives[label]

    def _formula(self, rule: RowRule) -> Formula:
        return formula_of([self._conditions[row] for row in clause] for clause in rule)

    def _rule(self, formula: Formula) -> RowRule | None:
        if any(condition not in self._row_of for condition in conditions_of(formula)):
            return None
        return frozenset(frozenset(map(self._row_of.__getitem__, clause)) for clause in formula)
