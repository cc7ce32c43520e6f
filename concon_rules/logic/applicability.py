"""Notice scenes that are not of the kind that some rules were learned on."""

from collections.abc import Collection, Sequence

import numpy as np

from concon_rules.logic.conditions import Condition, Count, conditions_of, words_of
from concon_rules.logic.rules import Rule, require_places
from concon_rules.scenes.scene import Scene
from concon_rules.support.errors import some_of, warn

_FEWEST_OBJECTS = 100  # to judge a batch by
_MOST_OUTSIDE, _LEAST_SPREAD = 0.1, 0.1  # as shares of the places, and of the image's side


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
