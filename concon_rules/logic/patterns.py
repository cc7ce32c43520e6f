"""Patterns: terms that one object must pass together."""

from collections.abc import Iterable
from operator import attrgetter

from concon_rules.logic.terms import Term
from concon_rules.scenes.scene import Thing

Pattern = tuple[Term, ...]  # in the order of their attributes, with one for each at most. The empty one matches all

_ATTRIBUTE = attrgetter("attribute")


def pattern_of(terms: Iterable[Term]) -> Pattern:
    """Of terms of different attributes."""
    return tuple(sorted(set(terms), key=_ATTRIBUTE))


def merged(terms: Iterable[Term]) -> Pattern | None:
    """The pattern of the objects that pass all the terms. None if no object can."""
    found: dict[str, Term] = {}
    for term in terms:
        earlier = found.get(term.attribute)
        if (both := term if earlier is None else earlier.meet(term)) is None:
            return None
        found[term.attribute] = both
    return pattern_of(found.values())


def compatible(one: Pattern, other: Pattern) -> bool:
    """Whether one object can match both."""
    return all(own.meet(term) is not None for own in one for term in other if own.attribute == term.attribute)


def matches(pattern: Pattern, thing: Thing) -> bool:
    words = thing.words
    return all(term.attribute in words and term.accepts(words[term.attribute]) for term in pattern)


def within(narrow: Pattern, wide: Pattern) -> bool:
    """Whether every object that matches the first is known to match the second."""
    for term in wide:
        if term not in narrow and ((own := term_for(term.attribute, narrow)) is None or not term.covers(own)):
            return False
    return True


def term_for(attribute: str, pattern: Pattern) -> Term | None:
    for term in pattern:
        if term.attribute == attribute:
            return term
    return None


def with_term(pattern: Pattern, attribute: str, term: Term | None) -> Pattern:
    """With another term for the attribute, or with none."""
    others = tuple(own for own in pattern if own.attribute != attribute)
    return others if term is None else pattern_of((*others, term))
