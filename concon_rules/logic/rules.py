"""A rule as an immutable value that compares by meaning."""

import copy
import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from concon_rules.logic.conditions import Condition, Formula, complement, formula_holds, is_spatial
from concon_rules.logic.english import formula_in_words, in_reading_order
from concon_rules.logic.implication import implies, simplified
from concon_rules.scenes.clevr import CLEVR, KINDS, as_object
from concon_rules.scenes.containers import is_listing
from concon_rules.scenes.reading import read_scene
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, kind_of

_PROBE_SCENES = 64
_MOST_CLAUSES_SPELLED_OUT = 6  # of a negation


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Rule:
    """True when all the conditions of some clause are. One object may serve several conditions.

    Make one with `parse_rule`. Rules are equal when they can be shown to agree on every possible scene.
    """

    clauses: Formula
    vocabulary: Vocabulary

    def __init__(self, clauses: Iterable[Iterable[Condition]], vocabulary: Vocabulary = CLEVR) -> None:
        if isinstance(clauses, str):
            raise ConconError(f"A rule in words is read by parse_rule({clauses!r}), not by Rule.")
        shortest = simplified(_listed(clauses), replace(vocabulary, flat=False))  # it may be applied to any scene
        object.__setattr__(self, "clauses", in_reading_order(shortest, vocabulary))
        object.__setattr__(self, "vocabulary", vocabulary)

    def holds(self, scene: Any) -> bool:
        """Whether the rule is true of a list of objects."""
        read = read_scene(scene, self.vocabulary)
        require_places(self, [read])
        return self.is_true_of(read)

    def is_true_of(self, scene: Scene) -> bool:
        return formula_holds(self.clauses, scene)

    def negation(self) -> "Rule":
        """The rule that holds exactly where this one does not."""
        return Negation(self)

    @property
    def short_form(self) -> "Rule":
        """The rule itself, or for a negation the rule that it denies."""
        return self

    def implies(self, other: "Rule") -> bool:
        """Whether `other` is known to be true of every scene that this rule is true of."""
        if not isinstance(other, Rule):
            raise ConconError(f"A rule cannot be compared with {kind_of(other)}. Make a rule with parse_rule.")
        exhaustive = self.vocabulary.exhaustive and other.vocabulary.exhaustive
        if isinstance(self, Negation) and isinstance(other, Negation):
            return other.short_form.implies(self.short_form)
        flat = self.vocabulary.flat or other.vocabulary.flat
        return implies(self.clauses, other.clauses, replace(self.vocabulary, exhaustive=exhaustive, flat=flat))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.implies(other) and other.implies(self)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(map(self.is_true_of, _probe_scenes())))

    def __str__(self) -> str:
        return formula_in_words(self.clauses, self.vocabulary)

    def __repr__(self) -> str:
        return f"parse_rule({str(self)!r})"


class Negation(Rule):
    """Holds wherever another rule fails. Its own clauses can be very many, so they are made only when asked for."""

    _denied: Rule

    def __init__(self, denied: Rule) -> None:
        object.__setattr__(self, "_denied", denied)
        object.__setattr__(self, "vocabulary", denied.vocabulary)

    @cached_property
    def clauses(self) -> Formula:
        clauses = complement(self._denied.clauses)
        return Rule(clauses, self.vocabulary).clauses if self._is_short else clauses

    @property
    def short_form(self) -> Rule:
        return self._denied

    def is_true_of(self, scene: Scene) -> bool:
        return not self._denied.is_true_of(scene)

    def negation(self) -> Rule:
        return self._denied

    def __str__(self) -> str:
        return super().__str__() if self._is_short else as_saved(self)

    @property
    def _is_short(self) -> bool:
        return math.prod(map(len, self._denied.clauses)) <= _MOST_CLAUSES_SPELLED_OUT


def as_saved(rule: Rule) -> str:
    """In words that parse back to the same short form."""
    return f"NOT ({rule.short_form})" if isinstance(rule, Negation) else str(rule)


def _listed(clauses: Any) -> list[list[Condition]]:
    def items(given: Any) -> list[Any]:
        return list(given) if is_listing(given) else [None]

    listed = list(map(items, items(clauses)))
    if not all(isinstance(condition, Condition) for clause in listed for condition in clause):
        raise ConconError(f"A rule cannot be made from {kind_of(clauses)}. Give its words to parse_rule.")
    return listed


def reworded(rule: Rule, vocabulary: Vocabulary) -> Rule:
    """The same rule under a vocabulary that has grown, where a word may now need its attribute's name."""
    if isinstance(rule, Negation):
        return Negation(reworded(rule.short_form, vocabulary))
    other = copy.copy(rule)
    object.__setattr__(other, "clauses", in_reading_order(rule.clauses, vocabulary))
    object.__setattr__(other, "vocabulary", vocabulary)
    return other


def require_places(rule: Rule, scenes: Iterable[Scene]) -> None:
    if is_spatial(rule.short_form.clauses) and not all(scene.placed for scene in scenes):
        raise ConconError(
            f"The rule '{rule}' needs each object's place, and one has none. Give pixel_coords, or x and y."
        )


@cache
def _probe_scenes() -> list[Scene]:
    """Equal rules may be worded differently, so a rule is hashed by its truth on these fixed scenes.

    Each is one object, since that is all that the rules of a flat table have to agree on.
    """
    rng = random.Random(0)

    def thing() -> Thing:
        place = rng.uniform(0, CONCON_BOUNDS.right), rng.uniform(0, CONCON_BOUNDS.bottom)
        return Thing(as_object(rng.randrange(len(KINDS))), place)

    return [Scene((thing(),)) for _ in range(_PROBE_SCENES)]
