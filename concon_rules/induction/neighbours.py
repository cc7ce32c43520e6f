"""The refinement operators: rules that differ from another in one term, condition or clause."""

import math
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.conditions.base import entails
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.english.parser import MAX_CLAUSES
from concon_rules.logic.formulas import clause_of, conditions_of, formula_of
from concon_rules.logic.patterns import term_for
from concon_rules.logic.terms import Term, one_of


class Demand(NamedTuple):
    condition: Condition
    part: Term | str | None  # a term, some other part in words, or the whole condition


class Change(NamedTuple):
    before: Clause
    after: Formula  # what takes that clause's place
    formula: Formula  # the whole rule after the change


def changed(formula: Formula, before: Clause, after: Clause) -> Change:
    """Conditions that follow from others of the clause are dropped, and so is a clause that another covers."""
    after = clause_of(part for condition in after for part in condition.plainly())
    after = tuple(condition for condition in after if not _follows(condition, after)) or after[:1]
    others = [clause for clause in formula if clause != before]
    if any(_covers(other, after) for other in others):
        return Change(before, (after,), formula_of(others))
    return Change(before, (after,), formula_of([after, *(other for other in others if not _covers(after, other))]))


def demands(formula: Formula) -> Iterator[tuple[Demand, Change]]:
    """Each demand that a rule makes, with the wider rule that does without it."""
    for clause, condition, rest in _places(formula):
        if rest:
            yield Demand(condition, None), changed(formula, clause, rest)
        of_terms = condition.with_narrower_terms() if condition.negated else condition.with_wider_terms()
        for term, wider in of_terms if condition.is_monotone else ():
            if wider != Count(()):
                yield Demand(condition, term), changed(formula, clause, (*rest, wider))
        for part, left in () if condition.negated else condition.wider():
            yield Demand(condition, part), changed(formula, clause, (*rest, *left))


def exceptions(formula: Formula) -> Iterator[tuple[Demand, Change]]:
    """Each word that limits an absence or widens a set, with the narrower rule that does without it."""
    for clause, condition, rest in _places(formula):
        of_terms = condition.with_wider_terms() if condition.negated else condition.with_narrower_terms()
        for term, narrower in of_terms if condition.is_monotone else ():
            yield Demand(condition, term), changed(formula, clause, (*rest, narrower))


def with_fewer_clauses(formula: Formula) -> list[Formula]:
    """The rule without each of its clauses in turn. Nothing, if it has only one."""
    return [formula[:at] + formula[at + 1 :] for at in range(len(formula))] if len(formula) > 1 else []


def simplifications(formula: Formula) -> Iterator[Formula]:
    """The shorter rules next to this one, whether they accept more or less."""
    yield from (change.formula for _, change in demands(formula))
    yield from with_fewer_clauses(formula)
    yield from (change.formula for _, change in exceptions(formula))
    for clause, condition, rest in _places(formula):
        others = () if condition.is_monotone else condition.with_narrower_terms()
        yield from (changed(formula, clause, (*rest, other)).formula for _, other in others)


def further_demands(clause: Clause, words: Collection[Term], compared: Collection[str] = ()) -> Iterator[Demand]:
    """Each condition with one of the words on an object, or with its objects compared in a further attribute."""
    for condition in (condition for condition in clause if condition.is_monotone and not condition.negated):
        for position, pattern in enumerate(condition.patterns):
            for word in (word for word in words if term_for(word.attribute, pattern) is None):
                yield Demand(condition.with_term(position, word.attribute, word), word)
        yield from (Demand(longer, part) for part, longer in condition.narrower(compared))


def with_one_more_demand(
    formula: Formula, words: Collection[Term], compared: Collection[str] = ()
) -> Iterator[tuple[Demand, Change]]:
    for clause in formula:
        for demand in further_demands(clause, words, compared):
            yield demand, changed(formula, clause, (*clause, demand.condition))


def in_sets(formula: Formula) -> Iterator[Formula]:
    """The same rule with two of its clauses as one, or two of its absences, where they differ in one word."""
    for one, other in combinations(formula, 2):
        if len(own := {*one} - {*other}) == len(theirs := {*other} - {*one}) == 1:
            for either in _either(own.pop(), theirs.pop(), negated=False):
                yield formula_of([{*one} & {*other} | {either}, *(c for c in formula if c not in (one, other))])
    for clause in formula:
        for first, second in combinations(clause, 2):
            for neither in _either(first, second, negated=True):
                yield formula_of([{*clause} - {first, second} | {neither}, *(c for c in formula if c != clause)])


def in_clauses(formula: Formula) -> Formula:
    """The reverse, for its presences: a clause for each value of a set. As it is, if those would be very many."""

    def alternatives(condition: Condition) -> list[Condition]:
        if not is_existence(condition):
            return [condition]
        return list(map(Count, product(*(term.atoms if term.listed else (term,) for term in condition.terms))))

    options = [list(map(alternatives, clause)) for clause in formula]
    if not len(formula) < sum(math.prod(map(len, own)) for own in options) <= MAX_CLAUSES:
        return formula
    return without_words((), formula_of(clause for own in options for clause in product(*own)))


@lru_cache(maxsize=8192)
def value_by_value(condition: Condition) -> list[Condition]:
    """Itself, and its form with each single value of a set. A set must not hide a value that is suspect alone."""
    sets = ((at, term) for at, pattern in enumerate(condition.patterns) for term in pattern if len(term.listed) > 1)
    return [condition, *(condition.with_term(at, term.attribute, word) for at, term in sets for word in term.atoms)]


def without_words(words: Collection[Term], formula: Formula, in_absences: bool = True) -> Formula:
    """With the words taken out of its patterns. A condition that is left with no word goes, and so may every clause."""
    clauses: list[Clause] = []
    for clause in formula:
        kept = []
        for condition in clause:
            shorter = stripped_of(words, condition) if in_absences or not condition.negated else condition
            if shorter.terms or not condition.terms:
                kept.append(shorter)
        if kept:
            clauses += changed((clause,), clause, tuple(kept)).after
    widest = [clause for clause in clauses if not any(o != clause and _covers(o, clause) for o in clauses)]
    return formula_of(widest)


def stripped_of(words: Collection[Term], condition: Condition) -> Condition:
    """With the words taken out of its patterns, even if that leaves them empty."""
    return condition.with_patterns(*(tuple(term for term in own if term not in words) for own in condition.patterns))


def adds_a_relation(narrow: Formula, wide: Formula) -> bool:
    more, fewer = (sum(c.compares_objects for c in conditions_of(formula)) for formula in (narrow, wide))
    return more > fewer


def _places(formula: Formula) -> Iterator[tuple[Clause, Condition, Clause]]:
    """Each condition, with its clause before it and the rest of that clause after it."""
    for clause in formula:
        yield from ((clause, condition, clause[:at] + clause[at + 1 :]) for at, condition in enumerate(clause))


def _either(one: Condition, other: Condition, negated: bool) -> Iterable[Condition]:
    for position in one.divisible if one.negated == other.negated == negated else ():
        for own in one.patterns[position]:
            for theirs in (term for term in other.terms if term.attribute == own.attribute):
                if own.listed and theirs.listed and one.with_term(position, own.attribute, theirs) == other:
                    yield one.with_term(position, own.attribute, one_of(own.attribute, [*own.listed, *theirs.listed]))


def _covers(wide: Clause, narrow: Clause) -> bool:
    return all(any(entails(own, condition) for own in narrow) for condition in wide)


def _follows(condition: Condition, clause: Clause) -> bool:
    others = [other for other in clause if other != condition]
    if condition.compares_objects and not condition.negated and condition.negation().conflicts_with(others):
        return True
    return any(entails(other, condition) for other in others)
