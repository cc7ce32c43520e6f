"""What a search for the fewest errors passes over, and the model may still prefer or need."""

from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter

import numpy as np

from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, label_evidence
from concon_rules.induction.neighbours import (
    changed,
    further_demands,
    in_sets,
    simplifications,
    with_one_more_demand,
)
from concon_rules.induction.search.tuning import Tuner
from concon_rules.induction.task import Batch
from concon_rules.logic.bitsets import count_in
from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.formulas import allows, conditions_of, demanded_words, formula_of, only, words_of
from concon_rules.logic.language import Language
from concon_rules.logic.patterns import merged
from concon_rules.logic.terms import Term
from concon_rules.scenes.vocabulary import Vocabulary

_MOST_NARROWER, _MOST_STEPS = 30, 4
_CONDITIONS_TRIED, _SPLITS_KEPT = 2, 4
_FIRST_PARTS, _MOST_PARTS, _CONJUNCTIONS_KEPT = 8, 3, 3


class Refinements:
    """For one class."""

    def __init__(
        self, batch: Batch, label: str, pool: Sequence[Condition], vocabulary: Vocabulary, language: Language
    ) -> None:
        self._batch, self._label, self._language = batch, label, language
        self._sides = np.bitwise_or.reduce(batch.sides(label))
        self._sizes = count_in(batch.bits.everywhere, self._sides)
        self._tuner = Tuner(batch.bits, self._sides, vocabulary, language)
        self._varied = [attribute for attribute, values in vocabulary.items() if len(values) > 1]
        self._present = [condition for condition in pool if is_existence(condition)]
        self._present_bits = batch.bits.of_formulas(list(map(only, self._present)))

    def of(self, formula: Formula, words: Sequence[Term], untestable: Collection[Term]) -> list[Hypothesis]:
        """A rule's shorter forms, its narrower ones by some of `words`, and its best on all the scenes."""
        found = [*simplifications(formula), *self._narrower(formula, words, untestable), self._tuner.tuned(formula)]
        found += [*self._splits(formula, untestable), *in_sets(formula), *self._tuner.nearby(formula)]
        return [Hypothesis(self._label, other) for other in dict.fromkeys(found) if allows(self._language, other)]

    def restarted(self, formula: Formula) -> Hypothesis:
        return Hypothesis(self._label, self._tuner.restarted(formula))

    def conjunctions(self, task: int, without: Collection[Term]) -> list[Hypothesis]:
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

    def _narrower(self, formula: Formula, words: Sequence[Term], untestable: Collection[Term]) -> list[Formula]:
        """Step by step, those that lose no more positives than misreading could. Fewest false positives first."""
        found: dict[Formula, None] = {}
        level, accepted = [formula], self._batch.bits.of_formulas([formula])[0]
        showing = count_in(self._batch.bits.of_formulas([only(Count((w,))) for w in words]) & accepted, self._sides)
        least = (1 - MOST_MISREAD) * count_in(accepted, self._sides)[POSITIVES] / len(formula)
        words = [word for word, scenes in zip(words, showing[:, POSITIVES], strict=True) if scenes >= least]
        for _ in range(_MOST_STEPS):
            options = []
            for wider in level:
                steps = list(self._steps(wider, words, untestable))
                raw = [tuple(after if own == before else own for own in wider) for before, after in steps]
                own, *others = self._accepted([wider, *raw]).tolist()
                for step, (negatives, positives) in zip(steps, others, strict=True):
                    if positives >= (1 - MOST_MISREAD) * own[POSITIVES] > 0:
                        options.append(((negatives, -positives), wider, step))
            # Few are kept, so only those are put into their shortest form.
            level, room = [], min(_MOST_NARROWER - len(found), _MOST_NARROWER // 3)
            for _, wider, step in sorted(options, key=itemgetter(0)):
                if len(level) < room and (other := changed(wider, *step).formula) not in (wider, *found, *level):
                    level.append(other)
            found |= dict.fromkeys(level)
            words = [word for word in words if any(word in words_of(c) for f in level for c in conditions_of(f))]
        return list(found)

    def _steps(
        self, formula: Formula, words: Sequence[Term], untestable: Collection[Term]
    ) -> Iterator[tuple[Clause, Clause]]:
        """A clause before and after it gains a word, a relation, an object or a condition that turns negatives away."""
        for clause in formula:
            yield from (
                (clause, (*clause, demand.condition)) for demand in further_demands(clause, words, self._varied)
            )
            named = [(), *((word,) for word in sorted(demanded_words((clause,))))]
            patterns = (merged((*some, word)) for word in untestable for some in named)
            further: list[Condition] = [Count(pattern) for pattern in patterns if pattern]
            if len(self._present) and (counts := count_in(self._batch.bits.of_clause(clause), self._sides))[NEGATIVES]:
                kept = count_in(self._batch.bits.of_clause(clause) & self._present_bits, self._sides)
                left = np.where(
                    kept[:, POSITIVES] >= (1 - MOST_MISREAD) * counts[POSITIVES], kept[:, NEGATIVES], np.inf
                )
                best = np.argsort(left, kind="stable")[:_CONDITIONS_TRIED]
                further += [self._present[at] for at in best if left[at] < counts[NEGATIVES]]
            yield from ((clause, (*clause, condition)) for condition in further)

    def _splits(self, formula: Formula, untestable: Collection[Term]) -> list[Formula]:
        """Where "small" is untestable, "a small cube OR a red cube" errs as "a cube" does."""
        attributes, found = {word.attribute for word in untestable}, {}
        shown = [c for c in self._present if all(w in untestable or w.attribute not in attributes for w in words_of(c))]
        bits = self._batch.bits.of_formulas(list(map(only, shown if untestable else ())))
        for clause in formula if untestable else ():
            rest = [other for other in formula if other != clause]
            own = self._batch.bits.of_clause(clause) & ~self._batch.bits.of_formulas([tuple(rest)])[0]
            longer = [change.after[0] for _, change in with_one_more_demand((clause,), untestable)]
            for narrower in longer + [(*clause, Count((word,))) for word in untestable]:
                lost = own & ~self._batch.bits.of_clause(narrower) & self._sides[POSITIVES]
                still_lost = count_in(lost & ~bits, self._sides)[:, POSITIVES]
                coverage = count_in(own & bits, self._sides)[:, POSITIVES]
                total = count_in(lost, self._sides)[POSITIVES]
                for at in np.flatnonzero(still_lost < MOST_MISREAD * total).tolist():
                    second = changed((clause,), clause, (*clause, shown[at])).after[0]
                    found[formula_of([*rest, narrower, second])] = still_lost[at], coverage[at]
        return sorted(found, key=found.__getitem__)[:_SPLITS_KEPT]
