"""The parts of a rule, and the plain evaluator that defines what they mean."""

import math
from collections.abc import Iterable, Iterator
from itertools import permutations, product
from typing import NamedTuple

from concon_rules.scenes.scene import Bounds, Scene, Thing
from concon_rules.scenes.vocabulary import Word

Pattern = tuple[Word, ...]  # sorted, with at most one word an attribute; the empty one matches any object

HALVES = ("left", "right", "top", "bottom")
NEAR_PERCENT = 20  # of the image's longer side, between two objects' centres


class Relation(NamedTuple):
    name: str  # "left of", "above", "near" or "same"
    attribute: str = ""  # whose value is the same
    percent: int = 0  # how near

    @property
    def symmetric(self) -> bool:
        return self.name in ("near", "same")


LEFT_OF, ABOVE = Relation("left of"), Relation("above")


class Count(NamedTuple):
    """At least `least` objects match the pattern, in the image or in one half of it."""

    pattern: Pattern
    least: int = 1
    half: str = ""
    negated: bool = False


class Pair(NamedTuple):
    """An object that matches `first` stands in the relation to another that matches `second`."""

    first: Pattern
    second: Pattern
    relation: Relation
    negated: bool = False


Condition = Count | Pair
Clause = tuple[Condition, ...]  # all hold
Formula = tuple[Clause, ...]  # some clause holds


def pattern_of(words: Iterable[Word]) -> Pattern:
    return tuple(sorted(set(words)))


def compatible(one: Pattern, other: Pattern) -> bool:
    """Whether one object can match both."""
    return len(dict(one + other)) == len({*one, *other})


def pair_of(first: Pattern, second: Pattern, relation: Relation, negated: bool = False) -> Pair:
    """In one form, whichever way round a symmetric relation was put."""
    if relation.symmetric and second < first:
        first, second = second, first
    return Pair(first, second, relation, negated)


def clause_of(conditions: Iterable[Condition]) -> Clause:
    return tuple(sorted(set(conditions), key=_order))


def formula_of(clauses: Iterable[Iterable[Condition]]) -> Formula:
    """In one order, so that equal formulas are equal tuples."""
    return tuple(sorted(set(map(clause_of, clauses)), key=lambda clause: [*map(_order, clause)]))


def _order(condition: Condition) -> tuple[bool, Condition]:
    return isinstance(condition, Pair), condition


def only(condition: Condition) -> Formula:
    """The rule of that one condition."""
    return ((condition,),)


def negation(condition: Condition) -> Condition:
    if isinstance(condition, Count):  # `_replace` takes twice as long, and the search negates thousands
        return Count(condition.pattern, condition.least, condition.half, not condition.negated)
    return Pair(condition.first, condition.second, condition.relation, not condition.negated)


def complement(formula: Formula) -> Formula:
    """True exactly where the formula is not, by De Morgan's laws. It has a clause for each way to fail them all."""
    return formula_of(map(negation, failed) for failed in product(*formula))


def as_one_object(formula: Formula) -> Formula:
    """Where a scene is one object, what a clause says to be present is one pattern."""

    def merged(clause: Clause) -> list[Condition]:
        present = [condition for condition in clause if is_existence(condition)]
        words = pattern_of(word for condition in present for word in words_of(condition))
        others = [condition for condition in clause if condition not in present]
        return [Count(words), *others] if present and compatible(words, ()) else list(clause)

    return formula_of(map(merged, formula))


def word_by_word(formula: Formula) -> Formula:
    """The reverse of `as_one_object`: a condition for each word that is present."""

    def parts(condition: Condition) -> list[Condition]:
        words = words_of(condition)
        return [Count((word,)) for word in words] if words and is_existence(condition) else [condition]

    return formula_of([part for condition in clause for part in parts(condition)] for clause in formula)


def patterns_of(condition: Condition) -> tuple[Pattern, ...]:
    return (condition.pattern,) if isinstance(condition, Count) else (condition.first, condition.second)


def words_of(condition: Condition) -> list[Word]:
    return [*condition.pattern] if isinstance(condition, Count) else [*condition.first, *condition.second]


def conditions_of(formula: Formula) -> list[Condition]:
    return list(dict.fromkeys(condition for clause in formula for condition in clause))


def words_in(formula: Formula) -> set[Word]:
    return {word for condition in conditions_of(formula) for word in words_of(condition)}


def demanded_words(formula: Formula) -> set[Word]:
    """The words outside its absences."""
    return {word for condition in conditions_of(formula) if not condition.negated for word in words_of(condition)}


def with_pattern(condition: Condition, position: int, pattern: Pattern) -> Condition:
    """The condition with one of its `patterns_of` replaced."""
    if isinstance(condition, Count):
        return condition._replace(pattern=pattern)
    first, second = (condition.first, pattern) if position else (pattern, condition.second)
    return pair_of(first, second, condition.relation, condition.negated)


def with_fewer_words(condition: Condition) -> Iterator[Condition]:
    """The condition without each of its words in turn."""
    for position, pattern in enumerate(patterns_of(condition)):
        for at in range(len(pattern)):
            yield with_pattern(condition, position, pattern[:at] + pattern[at + 1 :])


def is_existence(condition: Condition) -> bool:
    """Whether it says only that some object matches a pattern."""
    return isinstance(condition, Count) and condition == Count(condition.pattern)


def needs_places(condition: Condition) -> bool:
    return bool(condition.half) if isinstance(condition, Count) else condition.relation.name != "same"


def is_spatial(formula: Formula) -> bool:
    return any(map(needs_places, conditions_of(formula)))


def matches(pattern: Pattern, thing: Thing) -> bool:
    return all(thing.words.get(attribute) == value for attribute, value in pattern)


def in_half(half: str, thing: Thing, bounds: Bounds) -> bool:
    """The middle line belongs to the right half, and to the bottom one."""
    if not half or not thing.place:
        return not half
    axis, beyond = divmod(HALVES.index(half), 2)
    return (thing.place[axis] >= bounds.centre[axis]) == bool(beyond)


def related(relation: Relation, one: Thing, other: Thing, bounds: Bounds) -> bool:
    if relation.name == "same":
        value = one.words.get(relation.attribute)
        return value is not None and value == other.words.get(relation.attribute)
    if not one.place or not other.place:
        return False
    across, down = other.place[0] - one.place[0], other.place[1] - one.place[1]
    if relation.name == "near":
        return math.sqrt(across * across + down * down) <= relation.percent * bounds.side / 100
    return (across if relation == LEFT_OF else down) > 0


def matching_objects(condition: Condition, scene: Scene) -> list[int]:
    """The positions of the objects that a condition counts, or that form its pairs."""
    things, bounds = list(enumerate(scene.things)), scene.bounds
    if isinstance(condition, Count):
        return [at for at, one in things if matches(condition.pattern, one) and in_half(condition.half, one, bounds)]
    found: set[int] = set()
    for (at, one), (other_at, other) in permutations(things, 2):
        if matches(condition.first, one) and matches(condition.second, other):
            found |= {at, other_at} if related(condition.relation, one, other, bounds) else set()
    return sorted(found)


def condition_holds(condition: Condition, scene: Scene) -> bool:
    least = condition.least if isinstance(condition, Count) else 1
    return (len(matching_objects(condition, scene)) >= least) != condition.negated


def formula_holds(formula: Formula, scene: Scene) -> bool:
    return any(all(condition_holds(condition, scene) for condition in clause) for clause in formula)
