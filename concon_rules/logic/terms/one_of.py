"""A set of values: "a bicycle, horse or motorcycle", or `island in {Biscoe, Dream}`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from concon_rules.logic.english.spelling import in_order, quoted
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import CONDITION_COST, NUMBER_COST, Language
from concon_rules.logic.terms.base import Slot, Term
from concon_rules.logic.terms.word import Word
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError

_BRACKETS = {"{": "}", "(": ")"}


class _Fields(NamedTuple):
    attribute: str
    values: tuple[str, ...]  # two or more, sorted


def one_of(attribute: str, values: Iterable[str]) -> Term:
    """In one form. There must be a value, and a single one is a word."""
    first, *others = sorted(set(values))
    return OneOf(attribute, (first, *others)) if others else Word(attribute, first)


class OneOf(Term, _Fields):
    __slots__ = ()

    def accepts(self, value: str) -> bool:
        return value in self.values

    @property
    def listed(self) -> Sequence[str]:
        return self.values

    def meet(self, other: Term) -> Term | None:
        shared = list(filter(other.accepts, self.values))
        return one_of(self.attribute, shared) if shared else None

    def pieces(self, other: Term) -> Sequence[Term]:
        sides = ([value for value in self.values if other.accepts(value) == side] for side in (False, True))
        return [one_of(self.attribute, values) for values in sides if values]

    def in_words(self, vocabulary: Vocabulary, verb: str = "in") -> str:
        values = ", ".join(map(quoted, in_order(self.attribute, self.values, vocabulary)))
        return f"{quoted(self.attribute)} {verb} {{{values}}}"

    def denied_in_words(self, vocabulary: Vocabulary) -> str:
        return self.in_words(vocabulary, "not in")

    @classmethod
    def read(cls, tokens: Tokens) -> tuple[Term, bool] | None:
        is_denied = tokens.peek(1) == "not"
        if tokens.peek(1 + is_denied) != "in" or tokens.peek(2 + is_denied) not in _BRACKETS:
            return None
        attribute, _, closing = tokens.attribute(), tokens.take("in", "not in"), _BRACKETS[tokens.pop()]
        values = [tokens.value_of(attribute)]
        while tokens.take(","):
            values.append(tokens.value_of(attribute))
        if not tokens.take(closing):
            raise ConconError("a set is not closed. Write one such as color in {red, blue}.")
        return one_of(attribute, values), is_denied

    def length(self, vocabulary: Vocabulary) -> float:
        """A word, how many further values there are, and a choice of those, whose order says nothing."""
        further, choices = len(self.values) - 1, max(len(vocabulary[self.attribute]), len(self.values))
        of_choice = math.log(math.comb(choices, len(self.values)) / choices) if further < choices - 1 else 0
        return self.atoms[0].length(vocabulary) + NUMBER_COST + of_choice + CONDITION_COST * further

    def is_within(self, language: Language) -> bool:
        return language.sets

    @property
    def atoms(self) -> Sequence[Term]:
        return [Word(self.attribute, value) for value in self.values]

    def narrower(self) -> Iterator[tuple[Term, Term]]:
        for value in self.values:
            yield Word(self.attribute, value), one_of(self.attribute, set(self.values) - {value})

    @classmethod
    def for_slot(cls, slot: Slot) -> Iterator[Term]:
        """The values that together do best, as if the condition held wherever it holds with one of them."""
        values, own = slot.gap.values(slot.attribute), slot.term.listed if slot.term else ()
        if not (values and slot.gap.language.sets):
            return
        options = [slot.filled(Word(slot.attribute, value)) for value in values]
        is_negated, start = options[0].negated, [at for at, value in enumerate(values) if value in own]
        best = slot.gap.best_values([o.affirmed for o in options], lambda held: (held > 0) != is_negated, start)
        if best:
            yield one_of(slot.attribute, (values[at] for at in best))
