"""Hypotheses that a search for the fewest errors passes over, and that the model may still prefer or need."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from concon_rules.induction.language import Language, allows
from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, label_evidence
from concon_rules.induction.neighbours import changed, simplifications, with_one_more_word
from concon_rules.induction.task import Batch
from concon_rules.logic.bitsets import count_in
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
    only,
    pattern_of,
    words_of,
)
from concon_rules.scenes.vocabulary import Word

_MOST_NARROWER, _MOST_STEPS = 30, 4
_CONDITIONS_TRIED, _SPLITS_KEPT = 2, 4
_FIRST_PARTS, _MOST_PARTS, _CONJUNCTIONS_KEPT = 8, 3, 3
_DISTANCES = range(3, 61)  # percent of the image's side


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
