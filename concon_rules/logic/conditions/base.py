"""The protocol of a condition. `tests/logic/test_contract.py` holds every kind to it."""

import random
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from concon_rules.logic.candidates import Gap, Pool, Survey
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import CONDITION_COST, NEGATION_COST, Language
from concon_rules.logic.patterns import Pattern, matches, with_term
from concon_rules.logic.terms import Term
from concon_rules.logic.terms.base import Ordered
from concon_rules.scenes.scene import Bounds, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import SceneBits

Clause = tuple["Condition", ...]  # all hold
Formula = tuple[Clause, ...]  # some clause holds
Tally = tuple[Hashable, ...]  # what a condition has to remember of the objects so far
# Makes up the words of an object that matches a pattern, with a value for some further attributes too.
Draw = Callable[[Pattern, Iterable[str]], dict[str, str]]


class Need(NamedTuple):
    """So many objects that match a pattern, in the image or in one half of it."""

    pattern: Pattern
    least: int = 1
    half: str = ""


class Condition(Ordered):
    """A kind is a named tuple too, whose last field is `negated`. That makes it quick to hash, and easy to save.

    Unless they say otherwise, the methods speak of the condition without its negation.
    """

    __slots__ = ()
    compares_objects: ClassVar[bool] = False  # so that it is true of identical twins beyond chance

    if TYPE_CHECKING:

        @property
        def negated(self) -> bool: ...

    # Its parts.

    @property
    @abstractmethod
    def patterns(self) -> tuple[Pattern, ...]: ...

    @abstractmethod
    def with_patterns(self, *patterns: Pattern) -> "Condition": ...

    @property
    def compared(self) -> Sequence[str]:
        """The attributes whose values it compares between objects."""
        return ()

    @property
    def needs_places(self) -> bool:
        return False

    @property
    def needs_image_size(self) -> bool:
        return False

    def negation(self: Any) -> Any:
        return tuple.__new__(type(self), (*self[:-1], not self[-1]))  # `_replace` takes twice as long

    @property
    def affirmed(self) -> Self:
        return self.negation() if self.negated else self

    @property
    def terms(self) -> Sequence[Term]:
        return [term for pattern in self.patterns for term in pattern]

    def with_term(self, position: int, attribute: str, term: Term | None) -> "Condition":
        patterns = list(self.patterns)
        patterns[position] = with_term(patterns[position], attribute, term)
        return self.with_patterns(*patterns)

    # The plain meaning, which defines it.

    @abstractmethod
    def is_met(self, scene: Scene) -> bool: ...

    def holds(self, scene: Scene) -> bool:
        """With its negation."""
        return self.is_met(scene) != self.negated

    def witnesses(self, scene: Scene) -> list[int]:
        """The positions of the objects that count towards it."""
        return [at for at, thing in enumerate(scene.things) if any(matches(p, thing) for p in self.patterns)]

    # The same for many scenes at once.

    @abstractmethod
    def bits(self, scenes: "SceneBits") -> np.ndarray: ...

    def margins(self, scenes: "SceneBits") -> tuple[np.ndarray, np.ndarray]:
        """Where it holds with an object to spare, and where it holds or is one object short."""
        return 0 * scenes.everywhere, scenes.everywhere

    # The same an object at a time, for its probability. The fewer tallies a kind can have, the more exact that is.

    def tallied(self, tally: Tally, thing: Thing, bounds: Bounds) -> Tally:
        """With one more object. The first tally is the empty one."""
        return (*tally, thing) if any(matches(pattern, thing) for pattern in self.patterns) else tally

    def is_met_by(self, tally: Any, bounds: Bounds) -> bool:
        return self.is_met(Scene(tally, bounds))

    # Implication. Each answer may be too cautious, and none may be false.

    @abstractmethod
    def needs(self) -> Sequence[Need]:
        """The objects without which it cannot hold."""

    @abstractmethod
    def follows_from(self, other: "Condition") -> bool:
        """Of a single condition, of any kind."""

    def conflicts_with(self, others: Sequence["Condition"]) -> bool:
        """Whether several conditions together rule it out. Negations count here, its own and theirs."""
        return False

    @property
    def divisible(self) -> Sequence[int]:
        """The positions of the patterns in which "a red or blue cube" gives the OR of two conditions."""
        return ()

    @property
    def is_monotone(self) -> bool:
        """Whether a wider pattern makes it true of more scenes."""
        return True

    def plainly(self) -> Clause:
        """The same in simpler conditions, if it has such a form. Its negation counts."""
        return (self,)

    @abstractmethod
    def example(self, draw: Draw, rng: random.Random) -> list[dict[str, str]]:
        """Made-up objects that may meet it, once they are placed."""

    # English. Its negation counts.

    @abstractmethod
    def in_words(self, vocabulary: Vocabulary) -> str: ...

    @classmethod
    @abstractmethod
    def read(cls, tokens: Tokens) -> list[Clause] | None:
        """Several clauses where the words offer alternatives. None if another kind comes next."""

    # The search.

    def length(self, vocabulary: Vocabulary) -> float:
        """In nats. Its negation counts."""
        of_terms = sum(term.length(vocabulary) for term in self.terms)
        return CONDITION_COST + NEGATION_COST * self.negated + of_terms + self.own_length(vocabulary)

    @abstractmethod
    def own_length(self, vocabulary: Vocabulary) -> float:
        """Beyond that of any condition with its terms."""

    def is_within(self, language: Language) -> bool:
        """Its negation counts."""
        if max(map(len, self.patterns)) > language.words or (self.negated and not language.negation):
            return False
        return self.is_own_within(language) and all(term.is_within(language) for term in self.terms)

    @abstractmethod
    def is_own_within(self, language: Language) -> bool: ...

    def wider(self) -> Iterable[tuple[str, Clause]]:
        """Each thing that it demands beyond its terms, in words, with what is left without that."""
        return ()

    def narrower(self, attributes: Iterable[str]) -> Iterable[tuple[str, "Condition"]]:
        """Each thing that it could demand too, of these attributes and beyond a term: in words, and with it."""
        return ()

    def with_wider_terms(self) -> Iterator[tuple[Term, "Condition"]]:
        """Each thing that its terms demand, with the condition that does without. Its negation is kept."""
        for position, pattern in enumerate(self.patterns):
            for part, rest in (change for term in pattern for change in term.wider()):
                yield part, self.with_term(position, part.attribute, rest)

    def with_narrower_terms(self) -> Iterator[tuple[Term, "Condition"]]:
        """The same for each value of its sets."""
        for position, pattern in enumerate(self.patterns):
            for part, rest in (change for term in pattern for change in term.narrower()):
                yield part, self.with_term(position, part.attribute, rest)

    @property
    def outline(self) -> "Condition":
        """Without the numbers that are tuned to the data. Its negation is kept."""
        return self.with_patterns(*(tuple(term.outline for term in pattern) for pattern in self.patterns))

    @classmethod
    def pool(cls, survey: Survey) -> Pool:
        """Those that every search starts with."""
        return {}

    @classmethod
    def for_gap(cls, gap: Gap) -> Iterable["Condition"]:
        """Those that may fill a gap well, and are too many for the pool. They may be negated."""
        return ()

    def variants(self, gap: Gap) -> Iterable["Condition"]:
        """Those that may do better in its place, with the same terms. Its negation counts."""
        return ()


def any_or_none(alternatives: Iterable[Condition], negated: bool) -> list[Clause]:
    return [tuple(each.negation() for each in alternatives)] if negated else [(each,) for each in alternatives]


@lru_cache(maxsize=1 << 15)
def entails(one: Condition, other: Condition) -> bool:
    """Whether one condition alone is known to make another true. Their negations count."""
    if one.negated != other.negated:
        return False
    return one.follows_from(other) if one.negated else other.follows_from(one)
