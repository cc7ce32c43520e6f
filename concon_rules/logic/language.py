"""Which rules may be searched, and what each costs to describe."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from concon_rules.support.errors import ConconError, choices, kind_of
from concon_rules.support.text import counted

# The prior: what each part of a rule costs to describe, in nats. A term costs the choice of its attribute and values.
CLAUSE_COST = 3.0
CONDITION_COST = 1.5  # and of each further value in a set
NEGATION_COST = 2.0
NUMBER_COST = 1.5  # of naming a count, a distance or a set's size, beyond the logarithm of the count
RELATION_COST = 4.0  # a half of the image, a position, or a comparison of objects' values

_WIDEST = {"clauses": 6, "conditions": 6, "words": 6, "count": 20}
_SWITCHES = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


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
    sets: bool = True  # "a bicycle, horse or motorcycle"
    thresholds: bool = True  # "age > 47"
    variety: bool = True  # "exactly one of bus and car", "at least three different colors"
    joint_relations: bool = True  # "a triangle near an object of another color"
    pair_counts: bool = True  # "a cube below at least two spheres"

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
