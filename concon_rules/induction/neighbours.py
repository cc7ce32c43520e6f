"""The refinement operators: rules that differ from another in one word, condition or clause."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from concon_rules.logic.conditions import (
    Clause,
    Condition,
    Count,
    Formula,
    Pair,
    clause_of,
    compatible,
    conditions_of,
    formula_of,
    pair_of,
    pattern_of,
    patterns_of,
    with_fewer_words,
    with_pattern,
    words_of,
)
from concon_rules.logic.implication import entails, supply_pair
from concon_rules.scenes.vocabulary import Word


class Demand(NamedTuple):
    condition: Condition
    part: Word | Literal["condition", "half", "count", "relation"]


class Change(NamedTuple):
    before: Clause
    after: Formula  # what takes that clause's place
    formula: Formula  # the whole rule after the change


def changed(formula: Formula, before: Clause, after: Clause) -> Change:
    """Conditions that follow from others of the clause are dropped, and so is a clause that another covers."""
    after = clause_of(part for condition in after for part in _plainly(condition))
    after = tuple(condition for condition in after if not _follows(condition, after)) or after[:1]
    others = [clause for clause in formula if clause != before]
    if any(_covers(other, after) for other in others):
        return Change(before, (after,), formula_of(others))
    return Change(before, (after,), formula_of([after, *(other for other in others if not _covers(after, other))]))


def demands(formula: Formula) -> Iterator[tuple[Demand, Change]]:
    """Each demand that a rule makes, with the wider rule that does without it."""
    for clause in formula:
        for at, condition in enumerate(clause):
            rest = clause[:at] + clause[at + 1 :]
            if rest:
                yield Demand(condition, "condition"), changed(formula, clause, rest)
            for demand, wider in _wider(condition):
                yield demand, changed(formula, clause, (*rest, *wider))


def exceptions(formula: Formula) -> Iterator[tuple[Demand, Change]]:
    """Each word that limits an absence, with the narrower rule that does without it."""
    for clause in formula:
        for at, condition in enumerate(clause):
            shorter = zip(words_of(condition), with_fewer_words(condition), strict=True) if condition.negated else ()
            for word, narrower in shorter:
                yield Demand(condition, word), changed(formula, clause, (*clause[:at], narrower, *clause[at + 1 :]))


def with_fewer_clauses(formula: Formula) -> list[Formula]:
    """The rule without each of its clauses in turn. Nothing, if it has only one."""
    return [formula[:at] + formula[at + 1 :] for at in range(len(formula))] if len(formula) > 1 else []


def simplifications(formula: Formula) -> Iterator[Formula]:
    """The shorter rules next to this one, whether they accept more or less."""
    yield from (change.formula for _, change in demands(formula))
    yield from with_fewer_clauses(formula)
    yield from (change.formula for _, change in exceptions(formula))


def with_one_more_word(formula: Formula, words: Collection[Word]) -> Iterator[tuple[Demand, Change]]:
    """The rule with one of the words on one of its objects."""
    for clause in formula:
        for condition in (condition for condition in clause if not condition.negated):
            for position, pattern in enumerate(patterns_of(condition)):
                for word in (word for word in words if word.attribute not in dict(pattern)):
                    longer = with_pattern(condition, position, pattern_of((*pattern, word)))
                    yield Demand(longer, word), changed(formula, clause, (*clause, longer))


def without_words(words: Collection[Word], formula: Formula, in_absences: bool = True) -> Formula:
    """With the words taken out of its patterns. A condition that is left with no word goes, and so may every clause."""
    clauses: list[Clause] = []
    for clause in formula:
        kept = []
        for condition in clause:
            shorter = stripped_of(words, condition) if in_absences or not condition.negated else condition
            if words_of(shorter) or not words_of(condition):
                kept.append(shorter)
        if kept:
            clauses += changed((clause,), clause, tuple(kept)).after
    widest = [clause for clause in clauses if not any(o != clause and _covers(o, clause) for o in clauses)]
    return formula_of(widest)


def stripped_of(words: Collection[Word], condition: Condition) -> Condition:
    """With the words taken out of its patterns, even if that leaves them empty."""
    patterns = [tuple(word for word in pattern if word not in words) for pattern in patterns_of(condition)]
    if isinstance(condition, Count):
        return condition._replace(pattern=patterns[0])
    return pair_of(patterns[0], patterns[1], condition.relation, condition.negated)


def adds_a_relation(narrow: Formula, wide: Formula) -> bool:
    more, fewer = (sum(isinstance(c, Pair) for c in conditions_of(formula)) for formula in (narrow, wide))
    return more > fewer


def _covers(wide: Clause, narrow: Clause) -> bool:
    return all(any(entails(own, condition) for own in narrow) for condition in wide)


def _follows(condition: Condition, clause: Clause) -> bool:
    others = [other for other in clause if other != condition]
    if isinstance(condition, Pair) and not condition.negated and supply_pair(others, condition):
        return True
    return any(entails(other, condition) for other in others)


def _plainly(condition: Condition) -> Clause:
    """A cylinder with the same size as a large cube is a large cylinder, beside a large cube."""
    if isinstance(condition, Count) or condition.negated or compatible(condition.first, condition.second):
        return (condition,)
    shared = {word for word in words_of(condition) if word.attribute == condition.relation.attribute}
    if len(shared) != 1:
        return (condition,)
    return Count(pattern_of({*condition.first, *shared})), Count(pattern_of({*condition.second, *shared}))


def _unrelated(pair: Pair) -> Clause:
    return (Count(pair.first, 2),) if pair.first == pair.second else (Count(pair.first), Count(pair.second))


def _wider(condition: Condition) -> Iterator[tuple[Demand, Clause]]:
    if condition.negated:
        return
    for word, wider in zip(words_of(condition), with_fewer_words(condition), strict=True):
        if wider != Count(()):
            yield Demand(condition, word), (wider,)
    if isinstance(condition, Pair):
        yield Demand(condition, "relation"), _unrelated(condition)
        return
    if condition.half:
        yield Demand(condition, "half"), (condition._replace(half=""),)
    if condition.least > 1:
        yield Demand(condition, "count"), (condition._replace(least=condition.least - 1),)
