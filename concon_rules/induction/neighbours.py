"""Rules that differ from another in one word, condition or clause."""

from collections.abc import Iterator
from typing import NamedTuple

from concon_rules.logic.conditions import (
    Clause,
    Condition,
    Count,
    Formula,
    Pair,
    clause_of,
    formula_of,
    with_fewer_words,
)
from concon_rules.logic.implication import entails


class Change(NamedTuple):
    before: Clause
    after: Clause
    formula: Formula  # the whole rule after the change


def changed(formula: Formula, before: Clause, after: Clause) -> Change:
    """Conditions that follow from others of the clause are dropped."""
    after = clause_of(after)
    after = tuple(c for c in after if not any(other != c and entails(other, c) for other in after)) or after[:1]
    return Change(before, after, formula_of(after if clause == before else clause for clause in formula))


def widenings(formula: Formula) -> Iterator[Change]:
    """The rule with one demand fewer."""
    for clause in formula:
        for at, condition in enumerate(clause):
            rest = clause[:at] + clause[at + 1 :]
            if rest:
                yield changed(formula, clause, rest)
            for wider in _wider(condition):
                yield changed(formula, clause, (*rest, wider))
            if isinstance(condition, Pair) and not condition.negated:
                yield changed(formula, clause, (*rest, *_unrelated(condition)))


def simplifications(formula: Formula) -> Iterator[Formula]:
    """The shorter rules next to this one, whether they accept more or less."""
    yield from (change.formula for change in widenings(formula))
    for clause in formula:
        if len(formula) > 1:
            yield tuple(other for other in formula if other != clause)
        for at, condition in enumerate(clause):
            for narrower in with_fewer_words(condition) if condition.negated else ():
                yield changed(formula, clause, (*clause[:at], narrower, *clause[at + 1 :])).formula


def _unrelated(pair: Pair) -> Clause:
    return (Count(pair.first, 2),) if pair.first == pair.second else (Count(pair.first), Count(pair.second))


def _wider(condition: Condition) -> Iterator[Condition]:
    if condition.negated:
        return
    yield from (wider for wider in with_fewer_words(condition) if wider != Count(()))
    if isinstance(condition, Count) and condition.half:
        yield condition._replace(half="")
    if isinstance(condition, Count) and condition.least > 1:
        yield condition._replace(least=condition.least - 1)
