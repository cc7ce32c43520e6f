"""Which rules may be searched, and what each costs to describe."""

import math
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from concon_rules.induction.model import constants
from concon_rules.logic.conditions import NEAR_PERCENT, Condition, Count, Formula, needs_places, patterns_of, words_of
from concon_rules.scenes.vocabulary import Vocabulary, Word
from concon_rules.support.errors import ConconError, choices, kind_of
from concon_rules.support.text import counted

_WIDEST = {"clauses": 6, "conditions": 6, "words": 6, "count": 20}
_SWITCHES = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}
_FEW_VALUES = 3  # of an attribute: a short clause can deny all but one


@dataclass(frozen=True)
class Language:
    """The limits of the rules that a learner searches."""

    clauses: int = 4  # joined by OR
    conditions: int = 4  # in a clause, joined by AND
    words: int = 4  # that describe one object
    count: int = 5  # the largest k in "at least k"
    negation: bool = True  # "no cube", "fewer than two cubes"
    halves: bool = True  # "a cube on the left"
    positions: bool = True  # "a cube left of a sphere", "above", "near"
    shared: bool = True  # "a cube with the same color as a sphere"

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value, widest = getattr(self, name), _WIDEST.get(name)
            if widest and (isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= widest):
                raise ConconError(f"The language's {name} is {value!r}. Give a whole number from 1 to {widest}.")
            if not widest and not isinstance(value, bool | np.bool_):
                raise ConconError(f"The language's {name} is {value!r}. Give True or False, or in text yes or no.")
            object.__setattr__(self, name, int(value) if widest else bool(value))

    def __str__(self) -> str:
        return f"rules of up to {counted(self.clauses, 'clause')} of {counted(self.conditions, 'condition')}"


def as_language(given: Any) -> Language:
    """What `language=` means: a `Language`, None for the default, or text such as "clauses=2,negation=no"."""
    if given is None or isinstance(given, Language):
        return given or Language()
    if not isinstance(given, str):
        raise ConconError(f"The language is {kind_of(given)}. Give one such as Language(clauses=2).")
    names = [field.name for field in fields(Language)]
    limits: dict[str, Any] = {}
    for part in given.lower().split(","):
        name, _, value = (text.strip() for text in part.partition("="))
        if name not in names:
            raise ConconError(f"A language has no {name!r}. Write it as clauses=2,negation=no. {choices(name, names)}")
        limits[name] = int(value) if value.isdecimal() and len(value) < 9 else _SWITCHES.get(value, value)
    return Language(**limits)


def allows(language: Language, formula: Formula) -> bool:
    return len(formula) <= language.clauses and all(
        len(clause) <= language.conditions and all(_allows_condition(language, condition) for condition in clause)
        for clause in formula
    )


def _allows_condition(language: Language, condition: Condition) -> bool:
    if max(map(len, patterns_of(condition))) > language.words or (condition.negated and not language.negation):
        return False
    if isinstance(condition, Count):
        return condition.least <= language.count and (language.halves or not condition.half)
    return language.positions if needs_places(condition) else language.shared


def description_length(formula: Formula, vocabulary: Vocabulary) -> float:
    """In nats, so minus the logarithm of the rule's prior weight: a cost for each clause, condition and word."""
    return sum(constants.CLAUSE_COST + sum(condition_cost(c, vocabulary) for c in clause) for clause in formula)


def condition_cost(condition: Condition, vocabulary: Vocabulary) -> float:
    """A word is one of a attributes and one of its v values, so it costs log(a v + 1)."""
    cost = constants.CONDITION_COST + constants.NEGATION_COST * condition.negated
    cost += sum(math.log(len(vocabulary) * len(vocabulary[word.attribute]) + 1) for word in words_of(condition))
    if isinstance(condition, Count):
        of_count = constants.NUMBER_COST + math.log(condition.least) if condition.least > 1 else 0
        return cost + constants.RELATION_COST * bool(condition.half) + of_count
    has_own_distance = condition.relation.percent not in (0, NEAR_PERCENT)
    return cost + constants.RELATION_COST + constants.NUMBER_COST * has_own_distance


def words_behind(condition: Condition, vocabulary: Vocabulary) -> frozenset[Word]:
    """The words that a condition can speak of, in its own terms or in others.

    Of an attribute with few values, to deny one is to assert another: "a cube AND no rubber cube" speaks of metal.
    """
    words = words_of(condition)
    attributes = [word.attribute for word in words if condition.negated]
    attributes += [] if isinstance(condition, Count) else [condition.relation.attribute]
    for name in attributes:
        if name in vocabulary and len(values := vocabulary[name]) <= _FEW_VALUES:
            words += _words(name, values)
    return frozenset(words)


@cache
def _words(attribute: str, values: tuple[str, ...]) -> tuple[Word, ...]:
    return tuple(Word(attribute, value) for value in values)
