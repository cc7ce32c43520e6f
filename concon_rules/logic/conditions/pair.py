"""Objects in relations: "a red triangle near an object of another color", "a cube below at least two spheres"."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from concon_rules.logic.bitsets import nonempty, object_counts
from concon_rules.logic.candidates import Gap, Pool, Survey, largest
from concon_rules.logic.conditions.base import Clause, Condition, Draw, Need, Tally, any_or_none
from concon_rules.logic.conditions.count import OPPOSITE_HALVES, Count
from concon_rules.logic.conditions.relations import (
    ABOVE,
    LEFT_OF,
    NEAR_PERCENT,
    SHARING,
    Relation,
    read_attributes,
    read_relations,
    relations_in_words,
)
from concon_rules.logic.english.phrases import limits, noun_phrase, one, pattern_order, read_opening, read_patterns
from concon_rules.logic.english.spelling import listed, number_in_words, quoted
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import NUMBER_COST, Language
from concon_rules.logic.patterns import Pattern, compatible, matches, merged, term_for, within
from concon_rules.scenes.scene import Bounds, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import SceneBits

_MOST_IN_POOL, _MOST_RICHER = 300, 30  # of one relation; and with a count, or with two
_JOINED_PATTERNS, _MOST_COMPARED = 12, 6  # and attributes, for two relations
_NEAR_PERCENTS, _DISTANCES = (10, NEAR_PERCENT, 35), range(3, 61)  # in the pool, and when one is tuned
_PLACES = (LEFT_OF, LEFT_OF.converse, ABOVE, ABOVE.converse, Relation("near", percent=NEAR_PERCENT))
_HALVES = dict(zip((LEFT_OF, ABOVE), OPPOSITE_HALVES, strict=True))
_FOUND = (True,)  # the tally once it is met, which no further object can undo


class _Fields(NamedTuple):
    first: Pattern
    second: Pattern
    relations: tuple[Relation, ...]
    least: int = 1
    negated: bool = False


def pair_of(first: Pattern, second: Pattern, *relations: Relation, least: int = 1, negated: bool = False) -> "Pair":
    """In one form, whichever way round it was put."""
    needed = {own for own in relations if not any(other != own and own.follows_from(other) for other in relations)}
    own, turned = (tuple(sorted(each, key=lambda r: r.order)) for each in (needed, [r.converse for r in needed]))
    if least == 1 and ([r.order for r in turned], second) < ([r.order for r in own], first):
        return Pair(second, first, turned, least, negated)
    return Pair(first, second, own, least, negated)


class Pair(Condition, _Fields):
    """An object that matches `first` stands in all the relations to at least `least` others that match `second`."""

    __slots__ = ()
    compares_objects = True

    @property
    def patterns(self) -> tuple[Pattern, ...]:
        return self.first, self.second

    def with_patterns(self, *patterns: Pattern) -> "Pair":
        return pair_of(patterns[0], patterns[1], *self.relations, least=self.least, negated=self.negated)

    def _with(self, relations: Iterable[Relation], least: int) -> "Pair":
        return pair_of(self.first, self.second, *relations, least=least, negated=self.negated)

    def _turned(self) -> "Pair":
        """It follows from this one, and where `least` is 1 it is the same."""
        return Pair(self.second, self.first, tuple(r.converse for r in self.relations), 1, self.negated)

    @property
    def compared(self) -> Sequence[str]:
        return [relation.attribute for relation in self.relations if relation.attribute]

    @property
    def needs_places(self) -> bool:
        return not all(relation.attribute for relation in self.relations)

    @property
    def needs_image_size(self) -> bool:
        return any(relation.percent for relation in self.relations)

    def is_met(self, scene: Scene) -> bool:
        return bool(self.witnesses(scene))

    def witnesses(self, scene: Scene) -> list[int]:
        seconds, found = [at for at, thing in enumerate(scene.things) if matches(self.second, thing)], set()
        for at, thing in enumerate(scene.things):
            others = (other for other in seconds if other != at) if matches(self.first, thing) else ()
            partners = [o for o in others if all(r.holds(thing, scene.things[o], scene.bounds) for r in self.relations)]
            found |= {at, *partners} if len(partners) >= self.least else set()
        return sorted(found)

    def bits(self, scenes: "SceneBits") -> np.ndarray:
        firsts, seconds = scenes.matching(self.first), scenes.matching(self.second)
        return nonempty(firsts & _with_partners(scenes, seconds, self.relations, self.least))

    def tallied(self, tally: Tally, thing: Thing, bounds: Bounds) -> Tally:
        longer = tally if tally == _FOUND else super().tallied(tally, thing, bounds)
        return _FOUND if longer is not tally and super().is_met_by(longer, bounds) else longer

    def is_met_by(self, tally: Tally, bounds: Bounds) -> bool:
        return tally == _FOUND

    def needs(self) -> Sequence[Need]:
        first, second = _with_shared_terms(self)
        return Need(first), Need(second, self.least), Need(tuple(t for t in first if t in second), self.least + 1)

    def follows_from(self, other: Condition) -> bool:
        if not isinstance(other, Pair):
            return False
        return self._follows_as_put(other) or (self.least == 1 and self._follows_as_put(other._turned()))

    def _follows_as_put(self, other: "Pair") -> bool:
        first, second = _with_shared_terms(other)
        if not (other.least >= self.least and within(first, self.first) and within(second, self.second)):
            return False
        return all(any(map(r.follows_from, other.relations)) or r.is_given_by(first, second) for r in self.relations)

    def conflicts_with(self, others: Sequence[Condition]) -> bool:
        """It is denied, and the objects that some counts demand must form it."""
        if not self.negated or self.least > 1:
            return False
        counts = [other for other in others if isinstance(other, Count) and not other.negated]
        firsts, seconds = ([count for count in counts if within(count.pattern, own)] for own in self.patterns)
        for first, second in product(firsts, seconds):
            halves = first.half, second.half
            are_two = not compatible(first.pattern, second.pattern) or max(first.least, second.least) > 1
            if all(
                halves == _HALVES.get(relation) or (are_two and relation.is_given_by(first.pattern, second.pattern))
                for relation in self.relations
            ):
                return True
        return False

    @property
    def divisible(self) -> Sequence[int]:
        return (0, 1) if self.least == 1 else (0,)

    def plainly(self) -> Clause:
        """A cylinder with the same size as a large cube is a large cylinder, beside a large cube."""
        first, second = _with_shared_terms(self)
        is_given = all(relation.is_given_by(first, second) for relation in self.relations)
        if self.negated or compatible(first, second) or not is_given:
            return (self,)
        return Count(first), Count(second, self.least)

    def example(self, draw: Draw, rng: random.Random) -> list[dict[str, str]]:
        first, second = _with_shared_terms(self)
        words = draw(first, self.compared)
        shared = {r.attribute: words[r.attribute] for r in self.relations if r.name == "same" and r.attribute in words}
        return [words, *(draw(second, self.compared) | shared for _ in range(self.least))]

    def in_words(self, vocabulary: Vocabulary) -> str:
        (first, second), relations = self.patterns, self.relations
        if self.least == 1 and all(relation == relation.converse for relation in relations):
            first, second = sorted(self.patterns, key=lambda pattern: pattern_order(pattern, vocabulary))
        several = noun_phrase(second, vocabulary, several=True)
        if self.least == 1 and first == second and all(relation.name == "same" for relation in relations):
            return f"{'no ' * self.negated}two {several} with the same {listed([*map(quoted, self.compared)], 'and')}"
        other = f"another {noun_phrase(second, vocabulary)}" if first == second else one(second, vocabulary)
        other = f"at least {number_in_words(self.least)} {several}" if self.least > 1 else other
        between, after = relations_in_words(relations)
        return f"{one(first, vocabulary, self.negated)} {between} {other} {after}".rstrip()

    @classmethod
    def read(cls, tokens: Tokens) -> list[Clause] | None:
        opening = read_opening(tokens)
        firsts = seconds = read_patterns(tokens, opening.is_introduced)
        least, too_many = 1, None
        if opening.number == 2 and opening.bound in ("", "at least") and tokens.take(*SHARING):
            relations = [Relation("same", attribute) for attribute in read_attributes(tokens)]
        elif opening.number is None and (relations := read_relations(tokens, between=True)):
            of_second = read_opening(tokens)
            (least, too_many), seconds = limits(of_second), read_patterns(tokens, of_second.is_introduced)
            relations += read_relations(tokens, between=False)
            if too_many or of_second.negated or (least > 1 and len(seconds) > 1):
                raise ConconError(
                    "a pair's second object can only be counted from below, and of one kind. "
                    "Write it as in 'no cube near at least two spheres'."
                )
        else:
            return None
        return any_or_none(
            (pair_of(*both, *relations, least=least) for both in product(firsts, seconds)), opening.negated
        )

    def own_length(self, vocabulary: Vocabulary) -> float:
        of_count = NUMBER_COST + math.log(self.least) if self.least > 1 else 0
        return sum(relation.length for relation in self.relations) + of_count

    def is_own_within(self, language: Language) -> bool:
        """That a value differs is searched only beside a further relation."""
        if (self.needs_places and not language.positions) or (self.compared and not language.shared):
            return False
        is_counted = self.least == 1 or (language.pair_counts and self.least <= language.count)
        return is_counted and (
            language.joint_relations if len(self.relations) > 1 else self.relations[0].name != "other"
        )

    def wider(self) -> Iterator[tuple[str, Clause]]:
        if self.least > 1:
            yield f"at least {number_in_words(self.least)}", (self._with(self.relations, self.least - 1),)
        apart = (Count(self.first), Count(self.second, self.least))
        unrelated = (Count(self.first, self.least + 1),) if self.first == self.second else apart
        for relation in self.relations:
            others = [other for other in self.relations if other != relation]
            yield relation.in_words(), (self._with(others, self.least),) if others else unrelated

    def narrower(self, attributes: Iterable[str]) -> Iterator[tuple[str, Condition]]:
        for attribute in (name for name in attributes if name not in self.compared):
            if not (term_for(attribute, self.first) and term_for(attribute, self.second)):
                for relation in (Relation("same", attribute), Relation("other", attribute)):
                    yield relation.in_words(), self._with((*self.relations, relation), self.least)

    @classmethod
    def pool(cls, survey: Survey) -> Pool:
        """The pairs that say most beyond the presence of their objects, and with two relations beyond the first."""
        language, patterns = survey.language, survey.likeliest
        relations = [LEFT_OF, ABOVE, *(Relation("near", percent=each) for each in _NEAR_PERCENTS)] * language.positions
        relations += [Relation("same", attribute) for attribute in survey.varied] * language.shared
        pool = _best(survey, patterns, list(zip(relations)), 1, _MOST_IN_POOL)
        if language.positions and language.pair_counts and language.count > 1:
            pool |= _best(survey, patterns, list(zip(_PLACES)), 2, _MOST_RICHER)
        if language.positions and language.joint_relations and language.shared:
            further = [Relation("other", attribute) for attribute in survey.varied[:_MOST_COMPARED]]
            pool |= _best(survey, patterns[:_JOINED_PATTERNS], list(product(_PLACES[::2], further)), 1, _MOST_RICHER)
        return pool

    def variants(self, gap: Gap) -> Iterator[Condition]:
        """With one relation more or fewer, with another count, or at another distance."""
        yield from (pair for _, pair in self.narrower(name for name, values in gap.vocabulary.items() if values[1:]))
        yield from (self._with((*self.relations, r), self.least) for r in _PLACES if not self._has(r))
        for put in (self, self._turned()) if self.least == 1 else (self,):
            yield put._with(put.relations, self.least + 1)
        for _, wider in self.affirmed.wider():
            yield from (each._replace(negated=self.negated) for each in wider if isinstance(each, Pair))
        others = [relation for relation in self.relations if not relation.percent]
        for percent in _DISTANCES if self.needs_image_size else ():
            yield self._with((*others, Relation("near", percent=percent)), self.least)

    def _has(self, relation: Relation) -> bool:
        return any(own.name in (relation.name, relation.converse.name) for own in self.relations)


@lru_cache(maxsize=8192)
def _with_shared_terms(pair: Pair) -> tuple[Pattern, Pattern]:
    """Two objects that share an attribute both have whichever value either pattern gives it."""
    same = {relation.attribute for relation in pair.relations if relation.name == "same"}
    shared = tuple(term for term in pair.terms if term.attribute in same)
    first, second = merged(pair.first + shared), merged(pair.second + shared)
    return (pair.first, pair.second) if first is None or second is None else (first, second)


def _with_partners(scenes: "SceneBits", masks: np.ndarray, relations: Sequence[Relation], least: int) -> np.ndarray:
    """The objects that stand in all the relations to at least so many other objects of a mask."""
    partners = np.bitwise_and.reduce([scenes.partners(relation) for relation in relations])
    found = np.zeros_like(masks)
    for at, own in enumerate(partners):
        has_enough = (own & masks).any(axis=-2) if least == 1 else object_counts(own & masks) >= least
        found[..., at // 64, :] |= has_enough.astype(masks.dtype) << masks.dtype.type(at % 64)
    return found


def _best(
    survey: Survey, patterns: list[Pattern], options: Sequence[tuple[Relation, ...]], least: int, most: int
) -> Pool:
    """`options` all have one relation, or all two."""
    if not options:
        return {}
    scenes = survey.scenes
    masks = np.stack(list(map(scenes.matching, patterns)))

    @cache
    def bits_of(relations: tuple[Relation, ...]) -> np.ndarray:
        if not relations:
            return nonempty(masks)[:, None] & scenes.of_formulas([((Count(own, least),),) for own in patterns])
        with_partners = _with_partners(scenes, masks, relations, least)
        return np.stack([nonempty(first & with_partners) for first in masks])

    gains = np.stack([survey.gain(bits_of(relations), bits_of(relations[:-1])) for relations in options])
    for at, relations in enumerate(options):
        if least == 1 and all(relation == relation.converse for relation in relations):
            gains[at][np.tril_indices(len(patterns), -1)] = -1
        # Where an object has a named value, to compare it is to name the other's.
        naming = [row for row, pattern in enumerate(patterns) if term_for(relations[-1].attribute, pattern)]
        gains[at, naming, :] = gains[at, :, naming] = -1
    chosen = [at for at in largest(gains, most) if gains.flat[at] >= 0]
    return {
        pair_of(patterns[first], patterns[second], *options[at], least=least): bits_of(options[at])[first, second]
        for at, first, second in zip(*np.unravel_index(np.array(chosen, int), gains.shape), strict=True)
    }
