"""The hypotheses that the scenes at hand propose.

`Proposals` searches for the fewest errors. A shortcut would win every search, so most searches ban words.
`Refinements` adds what such a search passes over, and the model may still prefer or need.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import nlargest

import numpy as np

from concon_rules.induction.language import Language, allows, condition_cost
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import CLEAR, MOST_MISREAD, NEGATION_COST
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, are_one_sided, as_errors, label_evidence, lift
from concon_rules.induction.neighbours import changed, simplifications, with_one_more_word
from concon_rules.induction.search.climb import Objective, RowRule, Search
from concon_rules.induction.search.pool import build_pool
from concon_rules.induction.task import Batch
from concon_rules.logic.bitsets import count_in, unpack
from concon_rules.logic.conditions import (
    Condition,
    Count,
    Formula,
    Pair,
    compatible,
    conditions_of,
    demanded_words,
    formula_of,
    is_existence,
    negation,
    only,
    pattern_of,
    words_in,
    words_of,
)
from concon_rules.scenes.vocabulary import Word

_KEPT_A_SEARCH = 25
_STRONGEST_WORDS = 2
_GREATER_EFFORT = 3

Ban = dict[str, np.ndarray]  # for each class, the conditions that its rule may not use

_MOST_NARROWER, _MOST_STEPS = 30, 4
_CONDITIONS_TRIED, _SPLITS_KEPT = 2, 4
_FIRST_PARTS, _MOST_PARTS, _CONJUNCTIONS_KEPT = 8, 3, 3
_DISTANCES = range(3, 61)  # percent of the image's side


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


class Refinements:
    """For one class."""

    def __init__(self, batch: Batch, label: str, pool: Sequence[Condition], language: Language) -> None:
        self._batch, self._label, self._language = batch, label, language
        self._sides = np.bitwise_or.reduce(batch.sides(label))
        self._sizes = count_in(batch.bits.everywhere, self._sides)
        self._present = [condition for condition in pool if is_existence(condition)]
        self._present_bits = batch.bits.of_formulas(list(map(only, self._present)))

    def of(self, formula: Formula, words: Sequence[Word], untestable: Collection[Word]) -> list[Hypothesis]:
        """A rule's shorter forms, its narrower ones by some of `words`, and its best distances."""
        found = [*simplifications(formula), *self._narrower(formula, words, untestable), self._tuned(formula)]
        found += self._splits(formula, untestable)
        return [Hypothesis(self._label, other) for other in dict.fromkeys(found) if allows(self._language, other)]

    def conjunctions(self, task: int, without: Collection[Word]) -> list[Hypothesis]:
        """The presences that together predict one task best. A shortcut of several parts is one of them."""
        usable = [at for at, c in enumerate(self._present) if set(without).isdisjoint(words_of(c))]
        bits, sides = self._present_bits[usable], self._batch.sides(self._label)[task]
        sizes, found = count_in(self._batch.bits.everywhere, sides), {}
        by_itself = label_evidence(count_in(bits, sides), sizes).round(6)
        for first in np.argsort(-by_itself, kind="stable")[:_FIRST_PARTS].tolist():
            parts, best = [first], by_itself[first]
            while len(parts) < min(_MOST_PARTS, self._language.conditions):
                evidence = label_evidence(count_in(np.bitwise_and.reduce(bits[parts]) & bits, sides), sizes).round(6)
                if evidence.max() <= best:
                    break
                parts, best = [*parts, int(evidence.argmax())], evidence.max()
                found[formula_of([[self._present[usable[at]] for at in parts]])] = best
        by_length = [[formula for formula in found if len(formula[0]) == n] for n in range(2, _MOST_PARTS + 1)]
        kept = [f for own in by_length for f in sorted(own, key=lambda f: -found[f])[:_CONJUNCTIONS_KEPT]]
        return [Hypothesis(self._label, formula) for formula in kept]

    def _accepted(self, formulas: Sequence[Formula]) -> np.ndarray:
        return count_in(self._batch.bits.of_formulas(formulas), self._sides)

    def _narrower(self, formula: Formula, words: Sequence[Word], untestable: Collection[Word]) -> list[Formula]:
        """Step by step, those that lose no more positives than misreading could. Fewest false positives first."""
        found: dict[Formula, None] = {}
        level, accepted = [formula], self._batch.bits.of_formulas([formula])[0]
        showing = count_in(self._batch.bits.of_formulas([only(Count((w,))) for w in words]) & accepted, self._sides)
        least = (1 - MOST_MISREAD) * count_in(accepted, self._sides)[POSITIVES] / len(formula)
        words = [word for word, scenes in zip(words, showing[:, POSITIVES], strict=True) if scenes >= least]
        for _ in range(_MOST_STEPS):
            options: dict[Formula, tuple[int, int]] = {}
            for wider in level:
                steps = [other for other in self._steps(wider, words, untestable) if other not in found]
                own, *others = self._accepted([wider, *steps]).tolist()
                for other, (negatives, positives) in zip(steps, others, strict=True):
                    if other != wider and positives >= (1 - MOST_MISREAD) * own[POSITIVES] > 0:
                        options[other] = negatives, -positives
            level = sorted(options, key=options.__getitem__)[: min(_MOST_NARROWER - len(found), _MOST_NARROWER // 3)]
            found |= dict.fromkeys(level)
            words = [word for word in words if any(word in words_of(c) for f in level for c in conditions_of(f))]
        return list(found)

    def _steps(self, formula: Formula, words: Sequence[Word], untestable: Collection[Word]) -> Iterator[Formula]:
        """With one more word or object, or with a condition that turns false positives away."""
        yield from (change.formula for _, change in with_one_more_word(formula, words))
        for clause in formula:
            named = [(), *((word,) for word in sorted(demanded_words((clause,))))]
            patterns = (pattern_of((*some, word)) for word in untestable for some in named)
            further: list[Condition] = [Count(pattern) for pattern in patterns if compatible(pattern, ())]
            if len(self._present) and (counts := count_in(self._batch.bits.of_clause(clause), self._sides))[NEGATIVES]:
                kept = count_in(self._batch.bits.of_clause(clause) & self._present_bits, self._sides)
                left = np.where(
                    kept[:, POSITIVES] >= (1 - MOST_MISREAD) * counts[POSITIVES], kept[:, NEGATIVES], np.inf
                )
                best = np.argsort(left, kind="stable")[:_CONDITIONS_TRIED]
                further += [self._present[at] for at in best if left[at] < counts[NEGATIVES]]
            yield from (changed(formula, clause, (*clause, condition)).formula for condition in further)

    def _splits(self, formula: Formula, untestable: Collection[Word]) -> list[Formula]:
        """Where "small" is untestable, "a small cube OR a red cube" errs as "a cube" does."""
        attributes, found = {word.attribute for word in untestable}, {}
        shown = [c for c in self._present if all(w in untestable or w.attribute not in attributes for w in words_of(c))]
        bits = self._batch.bits.of_formulas(list(map(only, shown if untestable else ())))
        for clause in formula if untestable else ():
            rest = [other for other in formula if other != clause]
            own = self._batch.bits.of_clause(clause) & ~self._batch.bits.of_formulas([tuple(rest)])[0]
            longer = [change.after[0] for _, change in with_one_more_word((clause,), untestable)]
            for narrower in longer + [(*clause, Count((word,))) for word in untestable]:
                lost = own & ~self._batch.bits.of_clause(narrower) & self._sides[POSITIVES]
                still_lost = count_in(lost & ~bits, self._sides)[:, POSITIVES]
                coverage = count_in(own & bits, self._sides)[:, POSITIVES]
                total = count_in(lost, self._sides)[POSITIVES]
                for at in np.flatnonzero(still_lost < MOST_MISREAD * total).tolist():
                    second = changed((clause,), clause, (*clause, shown[at])).after[0]
                    found[formula_of([*rest, narrower, second])] = still_lost[at], coverage[at]
        return sorted(found, key=found.__getitem__)[:_SPLITS_KEPT]

    def _tuned(self, formula: Formula) -> Formula:
        """The pool holds only a few distances for "near"."""
        for pair in conditions_of(formula):
            if isinstance(pair, Pair) and pair.relation.name == "near":
                others = [pair._replace(relation=pair.relation._replace(percent=percent)) for percent in _DISTANCES]
                tuned = [formula_of([new if c == pair else c for c in clause] for clause in formula) for new in others]
                evidence = label_evidence(self._accepted(tuned), self._sizes)
                best = np.flatnonzero(evidence == evidence.max())
                formula = tuned[best[len(best) // 2]]
        return formula
