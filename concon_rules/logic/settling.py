"""Make up a scene on which two rules disagree."""

import random
from collections.abc import Collection, Iterator
from itertools import islice, product

from concon_rules.logic.conditions import (
    Clause,
    Count,
    Formula,
    Pattern,
    is_spatial,
    patterns_of,
)
from concon_rules.logic.implication import forbidden_patterns, is_allowed, kinds_of, open_cases
from concon_rules.logic.rules import Negation, Rule
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary, Word

_CASES_TRIED, _DRAWS_A_CASE = 6, 60
_PLACE_STEPS = 16  # places lie on a grid, so that they read as round numbers


def settling_scene(first: Rule, second: Rule, complete: Collection[str] | None = None) -> Scene | None:
    """A small scene of which exactly one rule is true, or None if none was found.

    Of a flat table it is one whole object. `complete` are the attributes that no object lacks; by default, all.
    """
    vocabulary, rng = first.vocabulary, random.Random(0)
    placed = is_spatial(first.short_form.clauses + second.short_form.clauses)
    for case in _cases(first, second):
        for draw in range(_DRAWS_A_CASE):
            scene = _drawn(case, vocabulary, placed, rng, overlapping=vocabulary.flat or draw % 2 == 1)
            if vocabulary.flat:
                scene = _as_one_row(scene, case, vocabulary, vocabulary if complete is None else complete, rng)
            if first.is_true_of(scene) != second.is_true_of(scene):
                return scene
    return None


def _cases(first: Rule, second: Rule) -> Iterator[Clause]:
    """Conditions under which the two may disagree. A negation's own clauses are never spelled out."""
    one, other, vocabulary = first.short_form.clauses, second.short_form.clauses, first.vocabulary
    wanted: list[tuple[Clause, Formula]]
    if isinstance(first, Negation) == isinstance(second, Negation):
        wanted = [*((clause, other) for clause in one), *((clause, one) for clause in other)]
    else:  # both short forms hold, or neither does
        wanted = [*((a + b, ()) for a, b in product(one, other)), ((), one + other)]
    for true, false in wanted:
        yield from islice(open_cases(true, false, vocabulary), _CASES_TRIED)


def _as_one_row(
    scene: Scene, case: Clause, vocabulary: Vocabulary, complete: Collection[str], rng: random.Random
) -> Scene:
    """An attribute is left without a value only where the case forbids every one, and some objects lack it."""
    given, forbidden = scene.things[0] if scene.things else Thing({}), forbidden_patterns(case)
    words = dict(given.words)
    for attribute in (attribute for attribute in vocabulary if attribute not in words):
        have = frozenset(Word(*word) for word in words.items())
        allowed = [v for v in vocabulary[attribute] if is_allowed(have | {Word(attribute, v)}, forbidden)]
        if allowed or attribute in complete:
            words[attribute] = rng.choice(allowed or vocabulary[attribute])
    in_order = {attribute: words[attribute] for attribute in vocabulary if attribute in words}
    return Scene((Thing(in_order, given.place),), scene.bounds)


def _drawn(case: Clause, vocabulary: Vocabulary, placed: bool, rng: random.Random, overlapping: bool) -> Scene:
    """Objects for each condition that needs some. With `overlapping`, one may serve several conditions."""
    objects: list[dict[str, str]] = []
    for condition in (condition for condition in case if not condition.negated):
        needed = [dict(p) for p in patterns_of(condition) * (condition.least if isinstance(condition, Count) else 1)]
        if not isinstance(condition, Count) and (shared := condition.relation.attribute):
            value = needed[0].get(shared) or needed[1].get(shared) or rng.choice(vocabulary.get(shared, ("any",)))
            needed = [words | {shared: value} for words in needed]
        for words in list(objects) if overlapping else ():
            if needed and all(words.get(name, value) == value for name, value in needed[-1].items()):
                words.update(needed.pop())
        objects += needed
    forbidden, bounds = forbidden_patterns(case), vocabulary.bounds or CONCON_BOUNDS
    things = []
    for words in objects:
        across, down = (rng.randint(1, _PLACE_STEPS - 1) / _PLACE_STEPS for _ in "xy")
        place = bounds.left + across * (bounds.right - bounds.left), bounds.top + down * (bounds.bottom - bounds.top)
        things.append(Thing(_completed(words, forbidden, vocabulary, rng), place if placed else None))
    return Scene(tuple(things), bounds)


def _completed(
    words: dict[str, str], forbidden: list[Pattern], vocabulary: Vocabulary, rng: random.Random
) -> dict[str, str]:
    """With a value for every attribute, where the vocabulary demands one."""
    if not vocabulary.exhaustive:
        return words
    kinds = kinds_of(tuple(word for word in vocabulary.all_words() if word in words.items()), vocabulary)
    allowed = [kind for kind in kinds if is_allowed(kind, forbidden)]
    chosen = dict(rng.choice(allowed or kinds))
    return {attribute: chosen[attribute] for attribute in vocabulary}
