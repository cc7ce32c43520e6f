"""The hypotheses that the scenes at hand propose. A shortcut would win every search, so most searches ban words."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from heapq import nlargest

import numpy as np

from concon_rules.induction.language import Language, allows, condition_cost
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import CLEAR, MOST_MISREAD, NEGATION_COST
from concon_rules.induction.model.evidence import are_one_sided, as_errors, label_evidence, lift
from concon_rules.induction.search.climb import Objective, RowRule, Search
from concon_rules.induction.search.pool import build_pool
from concon_rules.induction.task import Batch
from concon_rules.logic.bitsets import unpack
from concon_rules.logic.conditions import (
    Condition,
    Count,
    Formula,
    conditions_of,
    formula_of,
    negation,
    only,
    words_in,
    words_of,
)
from concon_rules.scenes.vocabulary import Word

_KEPT_A_SEARCH = 25
_STRONGEST_WORDS = 2
_GREATER_EFFORT = 3

Ban = dict[str, np.ndarray]  # for each class, the conditions that its rule may not use


class Proposals:
    """For one class, or both of two. `found` is what the searches met, and `fronts` their best by length."""

    def __init__(
        self,
        batch: Batch,
        knowledge: Knowledge,
        words: Sequence[Word],
        language: Language,
        incumbents: Sequence[Hypothesis],
        is_leaning: Callable[[str, Condition], bool],
    ) -> None:
        """`words` are those of the scenes, and `incumbents` led after the earlier tasks."""
        labels, vocabulary = knowledge.labels, knowledge.vocabulary
        self._batch, self._labels = batch, labels
        if not batch.placed:
            language = replace(language, halves=False, positions=False)
        if vocabulary.flat:  # "A, B in one object" is "A AND B", so the search needs only the second
            language = replace(language, words=1, count=1, positions=False, shared=False)
        self._language, (scenes, self._sample) = language, batch.sample
        self._incumbents = [each for each in incumbents if allows(language, each.formula)]
        pool = build_pool(scenes, batch.labels[self._sample] == labels[0], words, language)
        asked = (c._replace(negated=False) for each in self._incumbents for c in conditions_of(each.formula))
        pool |= {condition: scenes.of_condition(condition) for condition in sorted(asked, key=repr)}
        self.conditions = [*pool, *map(negation, pool)]
        self._row_of = {condition: row for row, condition in enumerate(self.conditions)}
        self._truth = unpack(np.array(list(pool.values()), np.uint64).reshape(-1, len(scenes.everywhere)), scenes.size)
        costs = np.array([condition_cost(condition, vocabulary) for condition in pool])
        self._costs = np.concatenate([costs, costs + (NEGATION_COST if language.negation else np.inf)])
        self._words_behind = list(map(knowledge.words_behind, self.conditions))
        leaning = np.array([is_leaning(labels[0], condition) for condition in self.conditions], bool)
        self._leaning = self._for_each_class(leaning, labels[0])
        self._objectives = {label: self._objective(label, np.zeros(scenes.size, bool)) for label in labels}
        self._searched: dict[tuple[str, bytes], list[tuple[float, Hypothesis]]] = {}
        self.found: dict[Hypothesis, None] = {}
        self.fronts: list[list[Hypothesis]] = []

    def search(self, ruled_out: Collection[Word]) -> np.ndarray:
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
                self._run(label, Search(self._objective(label, strata), self._costs, self._language), [])
        return cue

    def search_harder(self, starts: Sequence[Hypothesis]) -> None:
        """For when the best rule makes errors that another might not."""
        for label in {start.label for start in starts[:1]}:
            costs = self._costs_without(label, [] if self._is_leaning(starts[0]) else [self._leaning])
            self._run(label, Search(self._objectives[label], costs, self._language, _GREATER_EFFORT), starts)

    def _best(self, *bans: Ban) -> Hypothesis | None:
        """Search for each class's rule without some conditions."""
        ends = []
        for label in self._labels:
            costs = self._costs_without(label, bans)
            if (key := (label, costs.tobytes())) not in self._searched:
                search = Search(self._objectives[label], costs, self._language)
                self._searched[key] = self._run(label, search, self._incumbents)
            ends += self._searched[key]
        return max(ends, key=lambda end: (end[0], repr(end[1].formula)))[1] if ends else None

    def _extend(self, start: Hypothesis | None, *bans: Ban) -> None:
        """Go on from a rule under a narrower ban. The truth may itself deny a small cube, where "large" is banned."""
        if start and (self._batch.accepted([start.formula], start.label) != [0, self._positives(start.label)]).any():
            search = Search(self._objectives[start.label], self._costs_without(start.label, bans), self._language)
            self._run(start.label, search, [start], afresh=False)

    def _positives(self, label: str) -> int:
        return int((self._batch.labels == label).sum())

    def _run(
        self, label: str, search: Search, starts: Sequence[Hypothesis], afresh: bool = True
    ) -> list[tuple[float, Hypothesis]]:
        """Note the best rules that it meets, and the best of each length. Returns the very best, if it met any."""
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
        for label in self._labels:
            formulas, sizes = [h.formula for h in self.found if h.label == label], self._batch.sizes(label).sum(axis=0)
            accepted = self._batch.accepted(formulas, label)
            errors, evidence = as_errors(accepted, sizes), label_evidence(accepted, sizes)
            uneven = are_one_sided(errors[:, None], np.broadcast_to(sizes, errors.shape)[:, None], np.array(1))
            for at, formula in enumerate(formulas):
                score = evidence[at] - self._costs[list(map(self._row_of.__getitem__, conditions_of(formula)))].sum()
                options.append((not uneven[at] and score > CLEAR, round(score, 6), repr(formula), formula, errors[at]))
        *_, formula, errors = max(options, key=lambda option: option[:3])
        return self._batch.bits.of_formulas([formula])[0], int(errors.sum())

    def _strongest(self, words: Iterable[Word], label: str) -> list[Word]:
        """Those that say most about the label by themselves."""
        words, sizes = sorted(words), self._batch.sizes(label).sum(axis=0)
        evidence = np.abs(label_evidence(self._batch.accepted([only(Count((w,))) for w in words], label), sizes))
        return [words[at] for at in np.argsort(-evidence.round(6), kind="stable")[:_STRONGEST_WORDS]]

    def _using(self, words: Collection[Word], plainly: bool = False) -> Ban:
        """The conditions that could speak of some words; `plainly`, those that surely do.

        Of two classes, each word is taken to be in the rule of the class that shows it more.
        """
        first, words = self._labels[0], sorted(words)
        accepted = self._batch.accepted([only(Count((word,))) for word in words], first)
        lifts = lift(accepted, self._batch.sizes(first).sum(axis=0))
        banned = np.zeros(len(self.conditions), bool)
        for word, own_lift in zip(words, lifts, strict=True):
            rows = [row for row, behind in enumerate(self._words_behind) if word in behind]
            if plainly:
                named = zip(rows, (words_of(self.conditions[row]) for row in rows), strict=True)
                rows = [row for row, own in named if word in own or all(w.attribute == word.attribute for w in own)]
            own = np.isin(np.arange(len(banned)), rows)
            banned |= own if own_lift >= 0 or len(self._labels) == 1 else False
            banned |= np.roll(own, len(own) // 2) if own_lift <= 0 and len(self._labels) == 2 else False
        return self._for_each_class(banned, first)

    def _for_each_class(self, banned: np.ndarray, label: str) -> Ban:
        """What is banned for one of two classes, the other may not deny."""
        return {name: banned if name == label else np.roll(banned, len(banned) // 2) for name in self._labels}

    def _costs_without(self, label: str, bans: Sequence[Ban]) -> np.ndarray:
        return np.where(np.any([ban[label] for ban in bans], axis=0), np.inf, self._costs)

    def _is_leaning(self, hypothesis: Hypothesis) -> bool:
        rows = [self._row_of[condition] for condition in conditions_of(hypothesis.formula) if condition in self._row_of]
        return bool(self._leaning[hypothesis.label][rows].any())

    def _objective(self, label: str, strata: np.ndarray) -> Objective:
        return Objective(self._truth, self._batch.labels[self._sample] == label, strata)

    def _formula(self, rule: RowRule) -> Formula:
        return formula_of([self.conditions[row] for row in clause] for clause in rule)

    def _rule(self, formula: Formula) -> RowRule | None:
        if any(condition not in self._row_of for condition in conditions_of(formula)):
            return None
        return frozenset(frozenset(map(self._row_of.__getitem__, clause)) for clause in formula)
