"""One value of an attribute: "red", `island = Biscoe`, or in a table the flag `smiling`."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from concon_rules.logic.english.spelling import is_named_flag, quoted
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.terms.base import Term, Topic
from concon_rules.scenes.vocabulary import Vocabulary, as_number

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import Column


class _Fields(NamedTuple):
    attribute: str
    value: str


class Word(Term, _Fields):
    __slots__ = ()

    def accepts(self, value: str) -> bool:
        return value == self.value

    @property
    def listed(self) -> Sequence[str]:
        return (self.value,)

    def meet(self, other: Term) -> Term | None:
        return self if other.accepts(self.value) else None

    def in_words(self, vocabulary: Vocabulary) -> str:
        if self._is_flag(vocabulary):
            return quoted(self.attribute)
        return (" = " if vocabulary.is_table else "=").join(map(quoted, self))

    def denied_in_words(self, vocabulary: Vocabulary) -> str:
        return super().denied_in_words(vocabulary) if self._is_flag(vocabulary) else " != ".join(map(quoted, self))

    def _is_flag(self, vocabulary: Vocabulary) -> bool:
        name = self.attribute
        return vocabulary.is_table and is_named_flag(name, vocabulary) and vocabulary.flags[name].yes == self.value

    @classmethod
    def read(cls, tokens: Tokens) -> tuple[Term, bool] | None:
        if tokens.peek(1) in ("=", "!="):
            attribute, sign = tokens.attribute(), tokens.pop()
            return cls(attribute, tokens.value_of(attribute)), sign == "!="
        flag = tokens.flag()
        return None if flag is None else (cls(flag, tokens.vocabulary.flags[flag].yes), False)

    def length(self, vocabulary: Vocabulary) -> float:
        """It is one of a attributes and one of its v values, so it costs log(a v + 1)."""
        spread = vocabulary.scales[self.attribute].spread if vocabulary.is_quantity(self.attribute) else 0
        return math.log(len(vocabulary) * (len(vocabulary[self.attribute]) + spread) + 1)

    def topics(self, vocabulary: Vocabulary) -> Iterable[Topic]:
        return super().topics(vocabulary) if vocabulary.broader else (self,)

    @classmethod
    def candidates(cls, attribute: str, column: "Column", vocabulary: Vocabulary) -> Iterable[Term]:
        values = (value for value in sorted(vocabulary[attribute]) if value in column.codes)
        return (cls(attribute, v) for v in values if not vocabulary.is_quantity(attribute) or math.isnan(as_number(v)))
