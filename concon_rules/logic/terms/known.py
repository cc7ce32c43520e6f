"""Any value at all: `age is known`. It also lets a user rule out a whole attribute."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from concon_rules.logic.english.spelling import quoted
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.terms.base import Term, Topic
from concon_rules.scenes.vocabulary import Vocabulary

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import Column


class _Fields(NamedTuple):
    attribute: str


class Known(Term, _Fields):
    __slots__ = ()

    def accepts(self, value: str) -> bool:
        return True

    def probes(self) -> tuple[str, ...]:
        return ("0",)

    def covers(self, other: Term) -> bool:
        return True

    def meet(self, other: Term) -> Term:
        return other

    def in_words(self, vocabulary: Vocabulary) -> str:
        return f"{quoted(self.attribute)} {'is ' * vocabulary.is_table}known"

    def denied_in_words(self, vocabulary: Vocabulary) -> str:
        return f"{quoted(self.attribute)} is missing"

    @classmethod
    def read(cls, tokens: Tokens) -> tuple[Term, bool] | None:
        if tokens.peek(1 + (tokens.peek(1) == "is")) not in ("known", "missing") or not tokens.starts_attribute():
            return None
        attribute, _ = tokens.attribute(), tokens.take("is")
        return cls(attribute), tokens.pop().lower() == "missing"

    def length(self, vocabulary: Vocabulary) -> float:
        return math.log(len(vocabulary) + 1)

    def topics(self, vocabulary: Vocabulary) -> Iterable[Topic]:
        return [*super().topics(vocabulary), (self.attribute, "<"), (self.attribute, ">")]

    @classmethod
    def candidates(cls, attribute: str, column: "Column", vocabulary: Vocabulary) -> Iterable[Term]:
        """Without it, a search would tell a table's missing values by a threshold beyond all the others."""
        return [cls(attribute)] if vocabulary.flat and column.codes and column.has_gaps else []
