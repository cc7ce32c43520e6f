"""Coordinate ascent on a rule's conditions, for the forms that are too many for any pool.

Given the rest of a rule, a kind of term or condition can work out its own best candidates: the values of a set, the
place of a threshold, a further relation. `logic.candidates` is what it is told.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from concon_rules.induction.model.constants import CLEAR, NEARLY
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, Measure, as_errors, information, tabled_evidence
from concon_rules.induction.neighbours import changed, in_sets
from concon_rules.logic.bitsets import SceneBits, count_in, pack, unpack
from concon_rules.logic.conditions import KINDS, Clause, Condition, Count, Formula
from concon_rules.logic.formulas import allows, conditions_of, formula_of, is_roundabout, only
from concon_rules.logic.language import CLAUSE_COST, CONDITION_COST, Language
from concon_rules.logic.patterns import term_for
from concon_rules.logic.terms import TERMS, Word
from concon_rules.logic.terms.base import Slot
from concon_rules.scenes.inference import FEW_NUMBERS
from concon_rules.scenes.vocabulary import Vocabulary

_MOST_SWEEPS = 8
_STARTS = 2  # conditions of a rule, from each of which it may start again
_FEWEST_VALUES, _MOST_VALUES = 4, 200  # of an attribute, that a set is chosen among. Of fewer, a negation will do
_LARGEST_SET = 16  # and half of the values. A larger set only denies the rest, in a form that escapes the bans
_BY_CHANCE = 0.5  # the nats that an unrelated word seems to say, on average


class Tuner:
    """For one class on some scenes. It maximises the evidence of the labels, less the length."""

    def __init__(
        self,
        scenes: SceneBits,
        sides: np.ndarray,
        vocabulary: Vocabulary,
        language: Language,
        measure: Measure | None = None,
    ) -> None:
        """`sides` has the bits of the negatives and of the positives."""
        self.scenes, self.sides, self.vocabulary, self.language = scenes, sides, vocabulary, language
        self.sizes = count_in(scenes.everywhere, sides)
        self.measure = measure or tabled_evidence(scenes.size)
        self._lengths: dict[Condition, float] = {}
        self._gaps: dict[tuple[bytes, bytes, tuple[int, ...]], _Gap] = {}

    def tuned(self, formula: Formula, is_banned: Callable[[Condition], bool] = lambda _: False) -> Formula:
        """With the conditions that it has, each as good as it can be made."""
        return _Ascent(self, is_banned).climbed(formula, grows=False)

    def improved(self, formula: Formula, is_banned: Callable[[Condition], bool]) -> Formula:
        """It may gain conditions and clauses too."""
        accepted = count_in(self.scenes.of_formulas([formula])[0], self.sides)
        better = _Ascent(self, is_banned).climbed(formula, grows=bool(as_errors(accepted, self.sizes).any()))
        return self.restarted(better, is_banned)

    def restarted(self, formula: Formula, is_banned: Callable[[Condition], bool] = lambda _: False) -> Formula:
        """Several clauses may be one with a set or a count of values, which has room only once the others are gone."""
        if len(formula) == 1 and not any(condition.negated for condition in formula[0]):
            return formula
        start = (ascent := _Ascent(self, is_banned)).new_start(formula)
        is_promising = start and np.greater(*self.scores([start, formula]) * [1, NEARLY])
        return self.best([formula, ascent.climbed(start, grows=True)]) if is_promising else formula

    def nearby(self, formula: Formula) -> Iterator[Formula]:
        """The narrowest and the widest thresholds that these scenes cannot tell from the rule's.

        A later task may move a threshold. If it stays between those two, its counts on these scenes can be proved.
        """
        for side in (0, 1):
            clauses = list(map(list, formula))
            for clause, at in [(own, at) for own in clauses for at in range(len(own))]:
                gap = self.gap([other for other in clauses if other is not clause], clause[:at] + clause[at + 1 :])
                for slot in gap.slots(clause[at]):
                    if slot.term and (edges := slot.term.edges(slot)):
                        clause[at] = slot.filled(edges[side != clause[at].negated])
                        break
            yield formula_of(clauses)

    def best(self, formulas: Sequence[Formula]) -> Formula:
        """Of equals, the first."""
        return formulas[int(self.scores(formulas).argmax())]

    def scores(self, formulas: Sequence[Formula]) -> np.ndarray:
        lengths = [sum(CLAUSE_COST + sum(map(self.length, clause)) for clause in formula) for formula in formulas]
        return (self.evidence(count_in(self.scenes.of_formulas(formulas), self.sides)) - lengths).round(6)

    def evidence(self, accepted: np.ndarray) -> np.ndarray:
        return self.measure(accepted[..., NEGATIVES], accepted[..., POSITIVES], *self.sizes.tolist())

    def length(self, condition: Condition) -> float:
        if (length := self._lengths.get(condition)) is None:
            is_searched = condition.is_within(self.language) and not is_roundabout(condition, self.vocabulary)
            length = self._lengths[condition] = condition.length(self.vocabulary) if is_searched else math.inf
        return length

    def gap(
        self, rest: Sequence[Sequence[Condition]], start: Sequence[Condition], banned: Iterable[int] = ()
    ) -> "_Gap":
        """Beside the other clauses, and after the start of one more. `banned` are positions in `words`."""
        covered = self.scenes.of_formulas([tuple(map(tuple, rest))])[0]
        opened = self.scenes.of_clause(start) & ~covered
        if (key := (covered.tobytes(), opened.tobytes(), tuple(banned))) not in self._gaps:
            self._gaps[key] = _Gap(self, covered, opened, {self.words[at] for at in key[2]})
        return self._gaps[key]

    @cached_property
    def words(self) -> list[Word]:
        """Those that a set may hold."""
        found = []
        for attribute, values in self.vocabulary.items():
            if len(values) >= _FEWEST_VALUES and not (
                attribute in self.vocabulary.scales and len(values) > FEW_NUMBERS
            ):
                column = self.scenes.column(attribute)
                objects = np.bincount(column.of_objects + 1, minlength=len(column.codes) + 1)[1:]
                own = [word for word in Word.candidates(attribute, column, self.vocabulary) if isinstance(word, Word)]
                found += sorted(sorted(own, key=lambda word: -objects[column.codes[word.value]])[:_MOST_VALUES])
        return found

    @cached_property
    def bits_of_words(self) -> np.ndarray:
        return self.scenes.of_formulas([only(Count((word,))) for word in self.words])


class _Ascent:
    def __init__(self, tuner: Tuner, is_banned: Callable[[Condition], bool]) -> None:
        self._tuner, self._language, self._is_banned = tuner, tuner.language, is_banned
        self._banned = [at for at, word in enumerate(tuner.words) if is_banned(Count((word,)))]

    def new_start(self, formula: Formula) -> Formula:
        """The best new condition, alone or beside one of the rule's."""
        shared = [condition for condition in formula[0] if all(condition in clause for clause in formula)]
        found = []
        parts = shared or sorted(formula, key=len)[-1]
        for start in [(), *((part,) for part in parts[:_STARTS])]:
            options = [condition for kind in KINDS for condition in self._gap((), start).fresh(kind)]
            found += [formula_of([(*start, best)]) for best in self._best_in(options, (), start)]
        return self._tuner.best(found) if found else ()

    def climbed(self, formula: Formula, grows: bool) -> Formula:
        for _ in range(_MOST_SWEEPS):
            before = formula
            while (shorter := self._best_of(formula, [*in_sets(formula), *_without_a_part(formula)])) != formula:
                formula = shorter
            for clause, condition in [(own, condition) for own in formula for condition in own]:
                if (own := _successor(clause, condition, formula)) is not None:
                    formula = self._refilled(formula, own, condition)
            for clause in [*formula, ()] if grows else ():
                has_room = len(clause) < self._language.conditions if clause else len(formula) < self._language.clauses
                if has_room and (not clause or clause in formula):
                    formula = self._refilled(formula, clause, None)
            if formula == before:
                break
        return formula

    def _refilled(self, formula: Formula, clause: Clause, condition: Condition | None) -> Formula:
        """With the best condition in place of one of a clause's, or as a further one."""
        rest, start = [other for other in formula if other != clause], [own for own in clause if own != condition]
        gap = self._gap(rest, start)
        options = gap.fresh(Count) if condition is None else gap.instead_of(condition)
        filled = [changed(formula, clause, (*start, best)).formula for best in self._best_in(options, rest, start)]
        return self._best_of(formula, filled)

    def _best_in(
        self, options: Sequence[Condition], rest: Sequence[Clause], start: Sequence[Condition]
    ) -> list[Condition]:
        """The best for a gap, if there is any. Of equals, the middle one, since they may be a row of distances."""
        tuner, gap = self._tuner, self._gap(rest, start)
        if not (options := [each for each in options if tuner.length(each) < math.inf and not self._is_banned(each)]):
            return []
        bits = np.stack(list(map(tuner.scenes.of_condition, options)))
        evidence = tuner.evidence(gap.before + count_in(bits & gap.open, tuner.sides))
        scores = (evidence - list(map(tuner.length, options))).round(6)
        best = np.flatnonzero(scores == scores.max())
        return [options[best[len(best) // 2]]]

    def _best_of(self, formula: Formula, others: Sequence[Formula]) -> Formula:
        others = [o for o in others if allows(self._language, o) and not any(map(self._is_banned, conditions_of(o)))]
        return self._tuner.best([formula, *others]) if others else formula

    def _gap(self, rest: Sequence[Clause], start: Sequence[Condition]) -> "_Gap":
        return self._tuner.gap(rest, start, self._banned)


class _Gap:
    """A `logic.candidates.Gap`."""

    def __init__(self, tuner: Tuner, covered: np.ndarray, opened: np.ndarray, banned: set[Word]) -> None:
        self.scenes, self.language, self.vocabulary, self.open = tuner.scenes, tuner.language, tuner.vocabulary, opened
        self.before = count_in(covered, tuner.sides)
        self._tuner = tuner
        self._values: dict[str, list[str]] = {}
        sides, said = tuner.sides & opened, Counter[str]()
        of_words = information(count_in(tuner.bits_of_words, sides), count_in(opened, sides))
        for word, own in zip(tuner.words, of_words.tolist(), strict=True):
            if word not in banned:
                self._values.setdefault(word.attribute, []).append(word.value)
                said[word.attribute] += own - _BY_CHANCE
        # Most attributes say nothing of the open scenes' labels, and no set of their values could.
        self._values = {name: values for name, values in self._values.items() if round(said[name], 6) > CLEAR}
        self._fresh: dict[type[Condition], list[Condition]] = {}
        self._instead: dict[Condition, list[Condition]] = {}

    def fresh(self, kind: type[Condition]) -> list[Condition]:
        if kind not in self._fresh:
            self._fresh[kind] = list(kind.for_gap(self))
        return self._fresh[kind]

    def instead_of(self, condition: Condition) -> list[Condition]:
        if condition not in self._instead:
            by_term = (
                slot.filled(term) for slot in self.slots(condition) for kind in TERMS for term in kind.for_slot(slot)
            )
            self._instead[condition] = list(dict.fromkeys([*by_term, *condition.variants(self)]))
        return self._instead[condition]

    def slots(self, condition: Condition) -> Iterator[Slot]:
        """In a flat table, a further term is a further condition."""
        open_to_more = [] if self.vocabulary.flat else [*self._values, *self.vocabulary.scales]
        for position, pattern in enumerate(condition.patterns):
            for attribute in dict.fromkeys([*(term.attribute for term in pattern), *open_to_more]):
                if attribute not in condition.compared:
                    objects = self.scenes.matching(tuple(term for term in pattern if term.attribute != attribute))
                    filled = partial(condition.with_term, position, attribute)
                    yield Slot(self, attribute, term_for(attribute, pattern), objects, filled)

    def values(self, attribute: str) -> Sequence[str]:
        return self._values.get(attribute, ())

    def best_values(
        self, options: Sequence[Condition], is_met: Callable[[np.ndarray], np.ndarray], start: Sequence[int] = ()
    ) -> list[int]:
        """Add or drop one at a time, from two or more."""
        if len(options) < 2:
            return []
        bits = np.stack(list(map(self.scenes.of_condition, options)))
        holds, sides = unpack(bits, self.scenes.size), self._tuner.sides & self.open
        chosen, held = np.zeros(len(options), bool), holds[list(start)].sum(axis=0, dtype=np.intp)
        chosen[list(start)], is_met_by = True, is_met(np.arange(-1, len(options) + 2))
        for _ in range(2 * _LARGEST_SET):
            size = int(np.count_nonzero(chosen))
            # Where no one option can meet it, the first is the one that does best alone.
            test = is_met_by if size or is_met_by[1] != is_met_by[2] else np.arange(3) > 1
            if_dropped, now, if_added = pack(test[held + np.arange(3)[:, None]])
            moved = np.where(chosen[:, None], if_dropped, if_added) & bits | now & ~bits
            scores = self._tuner.evidence(self.before + count_in(np.vstack([moved, now]), sides))  # the last stays
            if size < 2:
                scores[:-1][chosen] = scores[-1] = -np.inf
            else:
                added, dropped, same = (_cost_of_choosing(size + step, len(options)) for step in (1, -1, 0))
                scores -= np.append(np.where(chosen, dropped, added), same - 1e-3)
            if (move := int(scores.round(6).argmax())) == len(options):
                break
            held += holds[move] * (-1 if chosen[move] else 1)
            chosen[move] ^= True
        return np.flatnonzero(chosen).tolist()


def _cost_of_choosing(values: int, among: int) -> float:
    is_possible = 2 <= values <= min(max(among // 2, 2), _LARGEST_SET)
    return math.log(math.comb(among, values)) + CONDITION_COST * values if is_possible else math.inf


def _without_a_part(formula: Formula) -> Iterator[Formula]:
    for clause in formula:
        rest = [other for other in formula if other != clause]
        yield from [formula_of(rest)] if rest else []
        yield from (formula_of([*rest, {*clause} - {condition}]) for condition in clause if len(clause) > 1)


def _successor(clause: Clause, condition: Condition, formula: Formula) -> Clause | None:
    """The clause with that condition that is most like one from before the sweep."""
    return max((own for own in formula if condition in own), key=lambda own: len({*own} & {*clause}), default=None)
