"""The protocol of a term: a test of one attribute of one object. A missing value passes none."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from concon_rules.logic.candidates import Gap
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import Language
from concon_rules.scenes.vocabulary import Vocabulary

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import Column
    from concon_rules.logic.conditions.base import Condition

Topic = tuple[str, str]  # an attribute with one of its values, or with "<" or ">" for one end of a quantity


class Slot(NamedTuple):
    """One attribute of one of a condition's objects, for which a better term is sought."""

    gap: Gap
    attribute: str
    term: "Term | None"  # the one that is there
    objects: np.ndarray  # the mask of the objects that pass the pattern's other terms
    filled: Callable[["Term"], "Condition"]


class Ordered:
    """For named tuples of several kinds, which sort by the kind's name and then by their fields."""

    __slots__ = ()

    def __lt__(self: Any, other: Any) -> bool:
        return tuple.__lt__(self, other) if type(self) is type(other) else type(self).__name__ < type(other).__name__


class Term(Ordered):
    """A kind is a named tuple too, whose first field is `attribute`. That makes it quick to hash, and easy to save."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def attribute(self) -> str: ...

    # Meaning.

    @abstractmethod
    def accepts(self, value: str) -> bool: ...

    def accepted(self, column: "Column") -> np.ndarray:
        """`accepts`, for each of a column's different values."""
        accepted = np.zeros(len(column.codes), bool)
        passing = filter(self.accepts, self.listed or column.codes)
        accepted[[column.codes[value] for value in passing if value in column.codes]] = True
        return accepted

    @property
    def listed(self) -> Sequence[str]:
        """All the values that pass, or none if there is no end to them."""
        return ()

    def probes(self) -> Sequence[str]:
        """Values that lie on either side of its edges, for making up an object."""
        return self.listed

    # Implication, between terms of one attribute.

    def covers(self, other: "Term") -> bool:
        """Whether every value that passes the other is known to pass this one."""
        return bool(other.listed) and all(map(self.accepts, other.listed))

    @abstractmethod
    def meet(self, other: "Term") -> "Term | None":
        """The term for the values that pass both. None if there are none."""

    def pieces(self, other: "Term") -> Sequence["Term"]:
        """Terms that together accept what this one does, divided at the other's edges."""
        return (self,)

    @property
    def opposite(self) -> "Term | None":
        """The term that the other numbers pass, if it is a threshold."""
        return None

    # English.

    @abstractmethod
    def in_words(self, vocabulary: Vocabulary) -> str:
        """With its attribute's name."""

    def denied_in_words(self, vocabulary: Vocabulary) -> str:
        """Of a table's row that fails it."""
        return f"NOT {self.in_words(vocabulary)}"

    @classmethod
    @abstractmethod
    def read(cls, tokens: Tokens) -> "tuple[Term, bool] | None":
        """The term and whether it is denied, if one of this kind comes next. Otherwise the tokens may be anywhere."""

    # The search.

    @abstractmethod
    def length(self, vocabulary: Vocabulary) -> float:
        """In nats."""

    def is_within(self, language: Language) -> bool:
        return True

    @property
    def atoms(self) -> Sequence["Term"]:
        """The words of a set, or the ends of a range."""
        return (self,)

    def topics(self, vocabulary: Vocabulary) -> Iterable[Topic]:
        """What it speaks of. Two terms with a topic in common may be one cause in other words."""
        values = self.listed or list(filter(self.accepts, vocabulary.get(self.attribute, ())))
        nouns = [(vocabulary.noun or "", n) for value in values for n in vocabulary.nouns_under(self.attribute, value)]
        return nouns or [(self.attribute, value) for value in values]

    def wider(self) -> Iterable[tuple["Term", "Term | None"]]:
        """Each thing that it demands, with what is left without that."""
        return ((self, None),)

    def narrower(self) -> Iterable[tuple["Term", "Term"]]:
        """Each thing that it admits, with what is left without that."""
        return ()

    @property
    def outline(self) -> "Term":
        """Without the numbers that are tuned to the data."""
        return self

    def edges(self, slot: Slot) -> Sequence["Term"]:
        """The narrowest and the widest that pass the same objects in the open scenes. None, if it has no numbers."""
        return ()

    @classmethod
    def candidates(cls, attribute: str, column: "Column", vocabulary: Vocabulary) -> Iterable["Term"]:
        """Those that patterns are grown from."""
        return ()

    @classmethod
    def for_slot(cls, slot: Slot) -> Iterable["Term"]:
        """Those that may do better than the slot's own."""
        return ()
