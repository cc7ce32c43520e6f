"""A rule as an immutable value that compares by meaning, why it holds of a scene, and which scenes it cannot judge."""

import copy
import math
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from concon_rules.logic.conditions import (
    Condition,
    Count,
    Formula,
    complement,
    condition_holds,
    conditions_of,
    formula_holds,
    is_existence,
    is_spatial,
    matching_objects,
    words_of,
)
from concon_rules.logic.english.writer import condition_in_words, formula_in_words, in_reading_order, thing_in_words
from concon_rules.logic.implication import implies, simplified
from concon_rules.scenes.reader import read_scene
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import CLEVR, KINDS, Vocabulary, as_object
from concon_rules.support.containers import is_listing
from concon_rules.support.errors import ConconError, kind_of, some_of, warn

_PROBE_SCENES = 64
_MOST_CLAUSES_SPELLED_OUT = 6  # of a negation

_FEWEST_OBJECTS = 100  # to judge a batch by
_MOST_OUTSIDE, _LEAST_SPREAD = 0.1, 0.1  # as shares of the places, and of the image's side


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


@dataclass(frozen=True)
class Explanation:
    holds: bool
    witnesses: tuple[int, ...]  # positions of the objects that decide the clause which holds, or comes nearest
    reason: str

    def __str__(self) -> str:
        return f"{'positive' if self.holds else 'negative'}: {self.reason}"


def explain(rule: Rule, scene: Scene) -> Explanation:
    if isinstance(rule, Negation):
        denied = explain(rule.short_form, scene)
        return replace(denied, holds=not denied.holds)
    failed = [[condition for condition in clause if not condition_holds(condition, scene)] for clause in rule.clauses]
    nearest = min(range(len(failed)), key=lambda clause: len(failed[clause]))
    parts, witnesses = [], set()
    if failed[nearest]:
        missing = [[condition_in_words(c, rule.vocabulary) for c in clause if not c.negated] for clause in failed]
        if any(missing):
            parts.append("missing " + ", or else ".join(" and ".join(texts) for texts in missing if texts))
    for condition in rule.clauses[nearest]:
        holds = condition not in failed[nearest]
        if holds or condition.negated:
            found = matching_objects(condition, scene) if holds != condition.negated else []
            parts.append(_account(condition, holds, found, scene, rule.vocabulary))
            witnesses.update(found)
    return Explanation(not failed[nearest], tuple(sorted(witnesses)), "; ".join(parts))


def _account(condition: Condition, holds: bool, found: list[int], scene: Scene, vocabulary: Vocabulary) -> str:
    text = condition_in_words(condition, vocabulary)
    objects = " and ".join(f"object {at + 1} ({thing_in_words(scene.things[at], vocabulary)})" for at in found)
    if not holds:
        return f"it needs {text}, but has {objects}"
    if condition.negated:
        return f"it has {text}"
    return f"{text} is {objects}" if isinstance(condition, Count) and is_existence(condition) else f"{text}: {objects}"


def check_scenes(rules: Collection[Rule], scenes: Sequence[Scene]) -> None:
    """Refuse scenes that a rule cannot judge, and warn of those that it would misjudge in silence."""
    for rule in rules:
        require_places(rule, scenes)
    conditions = conditions_of(tuple(clause for rule in rules for clause in rule.short_form.clauses))
    things = [thing for scene in scenes for thing in scene.things]
    words = {word for condition in conditions for word in words_of(condition)}
    for attribute in sorted({word.attribute for word in words}) if things else ():
        given = [thing.words[attribute] for thing in things if attribute in thing.words]
        known = {value for rule in rules for value in rule.vocabulary.get(attribute, ())}
        if not given:
            warn(f"No object has a {attribute}, which a rule speaks of. Check the attributes' names.")
        elif unknown := _respelled(given, known, {word.value for word in words if word.attribute == attribute}):
            warn(f"Training had no {attribute} {some_of(unknown)}. If it has another name there, spell them alike.")
    if any(map(_needs_image_size, conditions)) and _out_of_scale(scenes):
        warn("The objects' places do not fit the image's size. Give each scene's width and height, in their units.")


def _respelled(given: Sequence[str], known: set[str], in_rules: set[str]) -> list[str]:
    """New values are normal. They are suspect when they look like a rule's word, or come where that word never does."""
    new = sorted(set(given) - known)
    is_displaced = len(given) >= _FEWEST_OBJECTS and not in_rules <= set(given)
    return [repr(value) for value in new if is_displaced or value.casefold() in map(str.casefold, in_rules)]


def _needs_image_size(condition: Condition) -> bool:
    return bool(condition.half) if isinstance(condition, Count) else condition.relation.name == "near"


def _out_of_scale(scenes: Sequence[Scene]) -> bool:
    rows = [
        (*thing.place, *scene.bounds, scene.bounds.side) for scene in scenes for thing in scene.things if thing.place
    ]
    if len(rows) < _FEWEST_OBJECTS:
        return False
    places, top_left, bottom_right, side = np.hsplit(np.array(rows), [2, 4, 6])
    outside = ((places < top_left) | (places > bottom_right)).any(axis=1).mean()
    return bool(outside > _MOST_OUTSIDE or np.ptp(places, axis=0).max() < _LEAST_SPREAD * side.min())
