"""A rule as an immutable value that compares by meaning, why it holds of a scene, and which scenes it cannot judge."""

import copy
import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from concon_rules.logic.conditions import Condition, Formula
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.english.writer import formula_in_words, in_reading_order, thing_in_words
from concon_rules.logic.formulas import (
    as_one_object,
    complement,
    conditions_of,
    formula_holds,
    is_spatial,
    term_by_term,
)
from concon_rules.logic.implication import implies, simplified
from concon_rules.scenes.reader import read_scene
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import CLEVR, KINDS, Vocabulary, as_object
from concon_rules.support.containers import is_listing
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
        shortest = simplified(_listed(clauses), replace(vocabulary, flat=False, complete=()))  # for any scene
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

    @cached_property
    def by_terms(self) -> Formula:
        """Its clauses with a condition for each term, as a table's rules are explained."""
        return in_reading_order(term_by_term(self.clauses), self.vocabulary)

    def implies(self, other: "Rule") -> bool:
        """Whether `other` is known to be true of every scene that this rule is true of."""
        if not isinstance(other, Rule):
            raise ConconError(f"A rule cannot be compared with {kind_of(other)}. Make a rule with parse_rule.")
        exhaustive = self.vocabulary.exhaustive and other.vocabulary.exhaustive
        if isinstance(self, Negation) and isinstance(other, Negation):
            return other.short_form.implies(self.short_form)
        flat = self.vocabulary.flat or other.vocabulary.flat
        known = self.vocabulary if self.vocabulary.flat or not flat else other.vocabulary
        return implies(self.clauses, other.clauses, replace(known, exhaustive=exhaustive))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.implies(other) and other.implies(self)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # The rules of a flat table need only agree on rows that lack no flag and no number.
        flags, conditions = self.vocabulary.flags, conditions_of(self.short_form.clauses)
        terms = [
            term
            for condition in conditions
            for term in condition.terms
            if term.attribute not in CLEVR or not term.listed
        ]
        filled = {t.attribute: (flags[t.attribute].no if t.attribute in flags else None) or "0" for t in terms}
        return hash(tuple(self.is_true_of(Scene((one._replace(words={**one.words, **filled}),))) for one in _probes()))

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
        clauses = complement(self._parts)
        if not self._is_short:
            return clauses
        return Rule(as_one_object(clauses) if self.vocabulary.is_table else clauses, self.vocabulary).clauses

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
        """A row without a number fails `age > 47` and `age <= 47` alike, so a threshold cannot be turned round."""
        has_threshold = any(term.opposite for each in conditions_of(self._parts) for term in each.terms)
        is_few = math.prod(map(len, self._parts)) <= _MOST_CLAUSES_SPELLED_OUT
        return is_few and not (has_threshold and self.vocabulary.is_table)

    @property
    def _parts(self) -> Formula:
        return term_by_term(self._denied.clauses) if self.vocabulary.is_table else self._denied.clauses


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
    vars(other).pop("by_terms", None)
    object.__setattr__(other, "clauses", in_reading_order(rule.clauses, vocabulary))
    object.__setattr__(other, "vocabulary", vocabulary)
    return other


def require_places(rule: Rule, scenes: Iterable[Scene]) -> None:
    if is_spatial(rule.short_form.clauses) and not all(scene.placed for scene in scenes):
        raise ConconError(
            f"The rule '{rule}' needs each object's place, and one has none. Give pixel_coords, or x and y."
        )


@cache
def _probes() -> list[Thing]:
    """Equal rules may be worded differently, so a rule is hashed by its truth on these fixed objects.

    Each is a scene alone, since that is all that the rules of a flat table have to agree on.
    """
    rng = random.Random(0)

    def thing() -> Thing:
        place = rng.uniform(0, CONCON_BOUNDS.right), rng.uniform(0, CONCON_BOUNDS.bottom)
        return Thing(as_object(rng.randrange(len(KINDS))), place)

    return [thing() for _ in range(_PROBE_SCENES)]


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
    if rule.vocabulary.is_table and len(scene.things) == 1 and not is_spatial(rule.clauses):
        return _explain_row(rule, scene)
    failed = [[condition for condition in clause if not condition.holds(scene)] for clause in rule.clauses]
    nearest = min(range(len(failed)), key=lambda clause: len(failed[clause]))
    parts, witnesses = [], set()
    if failed[nearest]:
        missing = [[c.in_words(rule.vocabulary) for c in clause if not c.negated] for clause in failed]
        if any(missing):
            parts.append("missing " + ", or else ".join(" and ".join(texts) for texts in missing if texts))
    for condition in rule.clauses[nearest]:
        holds = condition not in failed[nearest]
        if holds or condition.negated:
            found = condition.witnesses(scene) if holds != condition.negated else []
            parts.append(_account(condition, holds, found, scene, rule.vocabulary))
            witnesses.update(found)
    return Explanation(not failed[nearest], tuple(sorted(witnesses)), "; ".join(parts))


def _account(condition: Condition, holds: bool, found: list[int], scene: Scene, vocabulary: Vocabulary) -> str:
    text = condition.in_words(vocabulary)
    objects = " and ".join(f"object {at + 1} ({thing_in_words(scene.things[at], vocabulary)})" for at in found)
    if not holds:
        return f"it needs {text}, but has {objects or 'none'}"
    if condition.negated:
        return f"it has {text}"
    return f"{text} is {objects}" if is_existence(condition) else f"{text}: {objects}"


def _explain_row(rule: Rule, scene: Scene) -> Explanation:
    """The conditions of a clause that holds, or those that fail in each clause, with the row's own values."""
    clauses, row = rule.by_terms, scene.things[0].words

    def told(conditions: Iterable[Condition]) -> str:
        texts = []
        for condition in conditions:
            # A word that is there needs no value beside it.
            is_plain = (
                not condition.negated and condition.holds(scene) and all(len(t.listed) == 1 for t in condition.terms)
            )
            values = ", ".join(row.get(term.attribute, "missing") for term in condition.terms)
            texts.append(condition.in_words(rule.vocabulary) + ("" if is_plain or not values else f" (it is {values})"))
        return " and ".join(texts)

    if holding := [clause for clause in clauses if formula_holds((clause,), scene)]:
        return Explanation(True, (0,), told(holding[0]))
    failed = dict.fromkeys(told(each for each in clause if not each.holds(scene)) for clause in clauses)
    return Explanation(False, (), "it needs " + ", or else ".join(failed))
