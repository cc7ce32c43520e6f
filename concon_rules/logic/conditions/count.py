"""A count of the objects that match a pattern: "a red cube", "at least two spheres on the left", a row's `age > 47`."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from concon_rules.logic.bitsets import object_counts, pack
from concon_rules.logic.candidates import Gap, Pool, Survey, largest
from concon_rules.logic.conditions.base import Clause, Condition, Draw, Need, Tally, any_or_none
from concon_rules.logic.english.phrases import limits, noun_phrase, one, read_opening, read_patterns
from concon_rules.logic.english.spelling import number_in_words
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import NUMBER_COST, RELATION_COST, Language
from concon_rules.logic.patterns import Pattern, matches, merged, within
from concon_rules.logic.terms import OneOf, Term
from concon_rules.logic.terms.base import Slot
from concon_rules.scenes.scene import Bounds, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import SceneBits

HALVES = ("left", "right", "top", "bottom")
OPPOSITE_HALVES = (HALVES[:2], HALVES[2:])
_PHRASES = dict(zip(HALVES, ("on the left", "on the right", "at the top", "at the bottom"), strict=True))
_BY_PHRASE = {phrase: half for half, phrase in _PHRASES.items()} | {f"in the {half} half": half for half in HALVES}
_MOST_WITH_HALVES = 200


class _Fields(NamedTuple):
    pattern: Pattern
    least: int = 1
    half: str = ""
    negated: bool = False


class Count(Condition, _Fields):
    """At least `least` objects match the pattern, in the image or in one half of it."""

    __slots__ = ()

    @property
    def patterns(self) -> tuple[Pattern, ...]:
        return (self.pattern,)

    @property
    def terms(self) -> Pattern:
        return self.pattern

    def with_patterns(self, *patterns: Pattern) -> "Count":
        return Count(patterns[0], self.least, self.half, self.negated)

    @property
    def needs_places(self) -> bool:
        return bool(self.half)

    @property
    def needs_image_size(self) -> bool:
        return bool(self.half)

    def is_met(self, scene: Scene) -> bool:
        return len(self.witnesses(scene)) >= self.least

    def witnesses(self, scene: Scene) -> list[int]:
        return [at for at, thing in enumerate(scene.things) if self._counts(thing, scene.bounds)]

    def _counts(self, thing: Thing, bounds: Bounds) -> bool:
        """The middle line belongs to the right half, and to the bottom one."""
        if not self.half or not thing.place:
            return not self.half and matches(self.pattern, thing)
        axis, beyond = divmod(HALVES.index(self.half), 2)
        return (thing.place[axis] >= bounds.centre[axis]) == bool(beyond) and matches(self.pattern, thing)

    def objects(self, scenes: "SceneBits") -> np.ndarray:
        """How many it counts in each scene."""
        return object_counts(_in_half(scenes.matching(self.pattern), self.half, scenes))

    def bits(self, scenes: "SceneBits") -> np.ndarray:
        return pack(self.objects(scenes) >= self.least)

    def margins(self, scenes: "SceneBits") -> tuple[np.ndarray, np.ndarray]:
        objects = self.objects(scenes)
        return pack(objects > self.least), pack(objects >= self.least - 1)

    def tallied(self, tally: Tally, thing: Thing, bounds: Bounds) -> Tally:
        return (*tally, 1) if len(tally) < self.least and self._counts(thing, bounds) else tally

    def is_met_by(self, tally: Tally, bounds: Bounds) -> bool:
        return len(tally) == self.least

    def needs(self) -> Sequence[Need]:
        return (Need(self.pattern, self.least, self.half),)

    def follows_from(self, other: Condition) -> bool:
        if type(other) is Count:  # by far the commonest question, so it makes no `Need`
            return other.least >= self.least and self.half in ("", other.half) and within(other.pattern, self.pattern)
        return any(self.follows_from(Count(*need)) for need in other.needs())

    def conflicts_with(self, others: Sequence[Condition]) -> bool:
        """Fewer than k on the left and fewer than m on the right are fewer than k + m - 1 in all."""
        for other in others if self.negated and self.half else ():
            if isinstance(other, Count) and other.negated and (self.half, other.half) in OPPOSITE_HALVES:
                both = merged(self.pattern + other.pattern)
                total = Count(both or (), self.least + other.least - 1)
                if both is not None and any(total.follows_from(each) for each in others if not each.negated):
                    return True
        return False

    @property
    def divisible(self) -> Sequence[int]:
        return (0,) if self.least == 1 else ()

    def example(self, draw: Draw, rng: random.Random) -> list[dict[str, str]]:
        return [draw(self.pattern, ()) for _ in range(self.least)]

    def in_words(self, vocabulary: Vocabulary) -> str:
        if vocabulary.is_table and self.pattern and self.affirmed == Count(self.pattern):
            if not self.negated:
                places = {name: at for at, name in enumerate(vocabulary)}
                terms = sorted(self.pattern, key=lambda term: places.get(term.attribute, len(places)))
                return " AND ".join(term.in_words(vocabulary) for term in terms)
            if len(self.pattern) == 1:
                return self.pattern[0].denied_in_words(vocabulary)
        where = f" {_PHRASES[self.half]}" if self.half else ""
        if self.least == 1:
            return one(self.pattern, vocabulary, self.negated) + where
        bound = "fewer than" if self.negated else "at least"
        return f"{bound} {number_in_words(self.least)} {noun_phrase(self.pattern, vocabulary, several=True)}{where}"

    @classmethod
    def read(cls, tokens: Tokens) -> list[Clause]:
        opening = read_opening(tokens)
        patterns, half = read_patterns(tokens, opening.is_introduced), _BY_PHRASE.get(tokens.take(*_BY_PHRASE), "")
        if opening.number is None:
            return any_or_none((cls(pattern, 1, half) for pattern in patterns), opening.negated)
        least, too_many = limits(opening)
        if len(patterns) > 1:
            raise ConconError("objects of several kinds cannot be counted together. Count each kind by itself.")
        clause = [cls(patterns[0], n, half, negated) for n, negated in ((least, False), (too_many, True)) if n]
        return [(each.negation(),) for each in clause] if opening.negated else [tuple(clause)]

    def own_length(self, vocabulary: Vocabulary) -> float:
        return RELATION_COST * bool(self.half) + (NUMBER_COST + math.log(self.least) if self.least > 1 else 0)

    def is_own_within(self, language: Language) -> bool:
        return self.least <= language.count and (language.halves or not self.half)

    def wider(self) -> Iterator[tuple[str, Clause]]:
        if self.half:
            yield _PHRASES[self.half], (self._replace(half=""),)
        if self.least > 1:
            yield f"at least {number_in_words(self.least)}", (self._replace(least=self.least - 1),)

    @classmethod
    def pool(cls, survey: Survey) -> Pool:
        """Every count of every pattern, and the halves that say most beyond those."""
        pool = _counts(survey, survey.patterns, "")
        halved = {
            c: bits
            for half in HALVES * survey.language.halves
            for c, bits in _counts(survey, survey.likeliest, half).items()
        }
        if halved:
            wider = np.stack([pool[condition._replace(half="")] for condition in halved])
            conditions, gains = list(halved), survey.gain(np.stack(list(halved.values())), wider)
            pool |= {conditions[at]: halved[conditions[at]] for at in largest(gains, _MOST_WITH_HALVES)}
        return dict(pool.items())

    @classmethod
    def for_gap(cls, gap: Gap) -> Iterator[Condition]:
        """The presence or absence of a set. The pool has the other terms."""
        for negated in (False, True)[: 1 + gap.language.negation]:

            def filled(term: Term, negated: bool = negated) -> Condition:
                return cls((term,), negated=negated)

            for attribute in gap.vocabulary:
                yield from map(filled, OneOf.for_slot(Slot(gap, attribute, None, gap.scenes.matching(()), filled)))

    def variants(self, gap: Gap) -> Iterator[Condition]:
        if not gap.vocabulary.flat:
            yield from (self._replace(least=least) for least in (self.least - 1, self.least + 1) if least)


def is_existence(condition: Condition) -> bool:
    """Whether it says only that some object matches a pattern."""
    return type(condition) is Count and condition.least == 1 and not (condition.half or condition.negated)


def _in_half(masks: np.ndarray, half: str, scenes: "SceneBits") -> np.ndarray:
    return masks & scenes.in_half(*divmod(HALVES.index(half), 2)) if half else masks


def _counts(survey: Survey, patterns: list[Pattern], half: str) -> dict[Count, np.ndarray]:
    objects = object_counts(_in_half(np.stack(list(map(survey.scenes.matching, patterns))), half, survey.scenes))
    pool: dict[Count, np.ndarray] = {}
    for least in range(1, survey.language.count + 1):
        bits = pack(objects >= least)
        pool |= {Count(patterns[at], least, half): bits[at] for at in np.flatnonzero(bits.any(axis=1))}
    return pool
