"""A count of different values: "exactly one of bus and car", "at least three different colors among cubes"."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from concon_rules.logic.bitsets import pack
from concon_rules.logic.candidates import Gap
from concon_rules.logic.conditions.base import Clause, Condition, Draw, Need, Tally, entails
from concon_rules.logic.conditions.count import Count
from concon_rules.logic.english.phrases import Opening, is_bare, limits, noun_phrase, read_opening, read_patterns
from concon_rules.logic.english.spelling import in_order, listed, number_in_words, plural, quoted
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import NUMBER_COST, RELATION_COST, Language
from concon_rules.logic.patterns import Pattern, matches, term_for, with_term, within
from concon_rules.logic.terms import Word, one_of
from concon_rules.scenes.scene import Bounds, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import SceneBits

_FORMS = ((1, True), (2, False))  # that a new one is tried in: "exactly one of" and "at least two of"


class _Fields(NamedTuple):
    pattern: Pattern
    attribute: str
    least: int = 2
    exactly: bool = False
    negated: bool = False


class Variety(Condition, _Fields):
    """The objects that match the pattern have at least `least` different values of the attribute, or just so many."""

    __slots__ = ()
    compares_objects = True

    @property
    def patterns(self) -> tuple[Pattern, ...]:
        return (self.pattern,)

    def with_patterns(self, *patterns: Pattern) -> "Variety":
        return self._replace(pattern=patterns[0])

    @property
    def compared(self) -> Sequence[str]:
        return (self.attribute,)

    @property
    def _values(self) -> Sequence[str]:
        """Those that it counts, if it names them."""
        term = term_for(self.attribute, self.pattern)
        return term.listed if term else ()

    def _presence(self, value: str) -> Count:
        return Count(with_term(self.pattern, self.attribute, Word(self.attribute, value)))

    def _allows(self, different: np.ndarray | int) -> np.ndarray:
        return np.equal(different, self.least) if self.exactly else np.greater_equal(different, self.least)

    def is_met(self, scene: Scene) -> bool:
        return bool(self._allows(len({scene.things[at].words[self.attribute] for at in self.witnesses(scene)})))

    def witnesses(self, scene: Scene) -> list[int]:
        return [at for at in super().witnesses(scene) if self.attribute in scene.things[at].words]

    def bits(self, scenes: "SceneBits") -> np.ndarray:
        return pack(self._allows(scenes.different(self.attribute, scenes.matching(self.pattern))))

    def tallied(self, tally: Tally, thing: Thing, bounds: Bounds) -> Tally:
        """The values so far. Once they are too many to matter, they are all alike."""
        value, enough = thing.words.get(self.attribute), self.least + self.exactly
        if value is None or value in tally or len(tally) == enough or not matches(self.pattern, thing):
            return tally
        return (None,) * enough if len(tally) + 1 == enough else tuple(sorted((*tally, value), key=str))

    def is_met_by(self, tally: Tally, bounds: Bounds) -> bool:
        return bool(self._allows(len(tally)))

    def needs(self) -> Sequence[Need]:
        return (Need(self.pattern, self.least),)

    def follows_from(self, other: Condition) -> bool:
        if not (isinstance(other, Variety) and other.attribute == self.attribute):
            return False
        if self.exactly:
            return other.affirmed == self.affirmed
        return other.least >= self.least and within(other.pattern, self.pattern)

    def conflicts_with(self, others: Sequence[Condition]) -> bool:
        """The values that the others demand and deny leave it no count."""
        presences = list(map(self._presence, self._values))
        fewest = sum(any(entails(other, own) for other in others) for own in presences)
        most = sum(not any(entails(other, own.negation()) for other in others) for own in presences)
        return bool(presences) and not (self._allows(np.arange(fewest, most + 1)) != self.negated).any()

    @property
    def is_monotone(self) -> bool:
        return not self.exactly

    def plainly(self) -> Clause:
        """Of a single value, "exactly one" is its presence."""
        return (Count(self.pattern, negated=self.negated),) if self.least == len(self._values) == 1 else (self,)

    def example(self, draw: Draw, rng: random.Random) -> list[dict[str, str]]:
        return [draw(self.pattern, self.compared) for _ in range(self.least)]

    def in_words(self, vocabulary: Vocabulary) -> str:
        bound = ("at least", "fewer than", "exactly", "not exactly")[2 * self.exactly + self.negated]
        opening = f"{bound} {number_in_words(self.least)}"
        if len(self.pattern) == 1 and len(self._values) > 1 and is_bare(self.pattern[0], vocabulary):
            return f"{opening} of {listed(in_order(self.attribute, self._values, vocabulary), 'and')}"
        name = quoted(self.attribute)
        is_plain = name.isalpha() and not name.endswith("s") and plural(name) not in vocabulary
        counted = f"distinct {name}" if self.least == 1 else f"different {plural(name) if is_plain else name}"
        among = f" among {noun_phrase(self.pattern, vocabulary, several=True)}" if self.pattern else ""
        return f"{opening} {counted}{among}"

    @classmethod
    def read(cls, tokens: Tokens) -> list[Clause] | None:
        opening = Opening(False, "exactly", 0, True) if tokens.take("none") else read_opening(tokens)
        if opening.number is None:
            return None
        if tokens.take("of"):
            attribute, pattern = _read_values(tokens)
        elif tokens.take("different", "distinct") and (attribute := _read_plural(tokens)):
            pattern, *others = read_patterns(tokens, is_introduced=True) if tokens.take("among") else [()]
            if others:
                raise ConconError("objects of several kinds cannot be counted together. Count each kind by itself.")
        else:
            return None
        least, too_many = limits(opening)
        found: Condition = cls(pattern, attribute, least or too_many or 1, bool(least and too_many), not least)
        if (least or too_many) == 1 and not (least and too_many):
            found = Count(pattern, negated=not least) if term_for(attribute, pattern) else found
        return [(found.negation() if opening.negated else found,)]

    def own_length(self, vocabulary: Vocabulary) -> float:
        return RELATION_COST + NUMBER_COST + math.log(self.least)

    def is_own_within(self, language: Language) -> bool:
        """To say "exactly" is to deny something."""
        return language.variety and self.least <= language.count and (language.negation or not self.exactly)

    def is_within(self, language: Language) -> bool:
        """The values that it counts are no set."""
        bare = self._replace(pattern=with_term(self.pattern, self.attribute, None)) if self._values else self
        return Condition.is_within(bare, language)

    def wider(self) -> Iterator[tuple[str, Clause]]:
        if self.exactly:
            wider = self._replace(exactly=False) if self.least > 1 else Count(self.pattern)
            yield f"exactly {number_in_words(self.least)}", (wider,)
        elif self.least > 1:
            wider = self._replace(least=self.least - 1) if self.least > 2 else Count(self.pattern)
            yield f"at least {number_in_words(self.least)}", (wider,)

    @classmethod
    def for_gap(cls, gap: Gap) -> Iterator[Condition]:
        for attribute in gap.vocabulary if gap.language.variety and not gap.vocabulary.flat else ():
            for least, exactly in _FORMS if gap.vocabulary[attribute][1:] else ():
                yield from cls((), attribute, least, exactly).variants(gap)

    def variants(self, gap: Gap) -> Iterator[Condition]:
        """With the best values to count, and with other counts."""
        values, own = gap.values(self.attribute), self._values
        start = [at for at, value in enumerate(values) if value in own]
        best = gap.best_values(list(map(self._presence, values)), lambda n: self._allows(n) != self.negated, start)
        if len(best) > 1:
            yield self.with_term(0, self.attribute, one_of(self.attribute, (values[at] for at in best)))
        # A value that the rest of the clause demands is counted for nothing.
        if len(own) > 2 and self.least + self.exactly > 2:
            yield from (fewer for _, fewer in self._replace(least=self.least - 1).with_narrower_terms())
        for least, exactly in ((self.least + step, each) for step in (-1, 0, 1) for each in (False, True)):
            if least + exactly > 1 and least:
                yield from (self._replace(least=least, exactly=exactly, negated=each) for each in (False, True))


def _read_values(tokens: Tokens) -> tuple[str, Pattern]:
    """As in "bicycle, bus and car", perhaps with articles."""
    words, is_last = [], False
    while True:
        tokens.take("a", "an")
        if (word := tokens.value()) is None:
            raise ConconError(f"{tokens.peek()!r} is not a known word. Write as in 'exactly one of cube and sphere'.")
        words.append(word)
        if is_last or tokens.written() not in (",", "and", "or"):
            break
        is_last = tokens.take(", and", ", or", "and", "or", ",") != ","
    attribute = words[0][0]
    if len(words) < 2 or any(own != attribute for own, _ in words):
        raise ConconError("'of' needs several values of one attribute, as in 'exactly one of cube and sphere'.")
    return attribute, (one_of(attribute, (value for _, value in words)),)


def _read_plural(tokens: Tokens) -> str:
    """An attribute's name, or its plural. Empty if neither comes next."""
    token = tokens.pop()
    singulars = (
        name
        for name in tokens.vocabulary
        if token.lower().replace("colour", "color") == plural(name.lower()).replace("colour", "color")
    )
    return tokens.known_attribute(token) or next(singulars, "")
