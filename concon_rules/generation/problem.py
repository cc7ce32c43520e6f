"""The problem that a recipe describes: how its words and shares were understood.

A confounder is any rule, or words for one of the true rule's own objects, as in "the cube is gray".
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from concon_rules.generation.recipe import Recipe
from concon_rules.generation.worlds import WORLDS
from concon_rules.logic.conditions import Clause, Condition, Count
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.english.parser import parse_rule
from concon_rules.logic.formulas import conditions_of
from concon_rules.logic.patterns import Pattern, merged, within
from concon_rules.logic.rule import Rule
from concon_rules.support.errors import ConconError, some_of, warn

ONE_A_TASK = "For several tasks, give --confounder once for each."
_OPENING = re.compile(r"\s*the\s", re.IGNORECASE)
_NEXT_STATEMENT = re.compile(r"\sand\s+(?=the\s)", re.IGNORECASE)
_VERB = re.compile(r"\s(?:is|are)\s", re.IGNORECASE)
_WORDING = "Name one of the rule's objects and give it more words, as in 'the cube is gray'."
_MOST_QUOTED = 200  # characters of a user's text, in a message

NOISY_SPLITS = ("train", "val")  # those that a learner may use


class Confounder(NamedTuple):
    rule: Rule  # true of the scenes that have the confounder
    narrowed_rule: Rule | None  # the true rule with the confounder's words on its own objects, if it sits there


def read_confounder(text: str, rule: Rule) -> Confounder:
    try:
        if _OPENING.match(text):
            return _on_own_objects(text, rule)
        return Confounder(parse_rule(text, rule.vocabulary), None)
    except ConconError as error:
        # The parser calls whatever it reads a rule.
        cause = str(error).removeprefix(f"Cannot read the rule {text[:_MOST_QUOTED]!r}: ")
        hint = (
            f" {ONE_A_TASK}" if "," in text else f" {_WORDING}" if _VERB.search(text) and _WORDING not in cause else ""
        )
        raise ConconError(f"Cannot read the confounder {text[:_MOST_QUOTED]!r}: {cause}{hint}") from None


def looks_like_a_list(text: str) -> bool:
    """Whether it may be meant as several confounders, as "large, metal" is. "Red, blue or green" is not."""
    return "," in text and "or" not in text.lower().split() and not _OPENING.match(text)


def _on_own_objects(text: str, rule: Rule) -> Confounder:
    alternatives: dict[Pattern, list[Pattern]] = {}
    for statement in _NEXT_STATEMENT.split(text):
        subject, *predicates = _VERB.split(_OPENING.sub("", statement, count=1))
        if len(predicates) != 1:
            raise ConconError(f"it does not say once what the object is. {_WORDING}")
        own = _own_pattern(subject, rule)
        if own in alternatives:
            raise ConconError("it names one object twice. Join its words, as in 'the cube is small and gray'.")
        alternatives[own] = [_narrowed(own, words, rule) for words in _patterns(predicates[0], rule)]
    ways = [dict(zip(alternatives, chosen, strict=True)) for chosen in product(*alternatives.values())]
    if not (clauses := [clause for clause in rule.clauses if alternatives.keys() <= set(_demanded(clause))]):
        raise ConconError("its objects are on different sides of the rule's OR. Name objects that occur together.")
    narrowed = [[_substituted(condition, way) for condition in clause] for way in ways for clause in clauses]
    present = [[Count(pattern) for pattern in way.values()] for way in ways]
    return Confounder(Rule(present, rule.vocabulary), Rule(narrowed, rule.vocabulary))


def _patterns(text: str, rule: Rule) -> list[Pattern]:
    """The words of one object: one pattern for "small and gray", and two for "red or metal"."""
    try:
        clauses = parse_rule(text, rule.vocabulary).clauses
    except ConconError as error:
        raise ConconError(f"{str(error).partition(': ')[2]} {_WORDING}") from None
    if not all(map(is_existence, conditions_of(clauses))):
        raise ConconError(f"{text.strip()!r} says more than what one object is like. {_WORDING}")
    patterns = [merged(term for condition in clause for term in condition.terms) for clause in clauses]
    if None in patterns:
        raise ConconError(f"no object is {text.strip()}. {_WORDING}")
    return list(filter(None, patterns)) or [()]


def _own_pattern(subject: str, rule: Rule) -> Pattern:
    named, *others = _patterns(subject, rule)
    if others:
        raise ConconError(f"{subject.strip()!r} names several objects. {_WORDING}")
    own = list(dict.fromkeys(_demanded(tuple(conditions_of(rule.clauses)))))
    fitting = [named] if named in own else [pattern for pattern in own if within(pattern, named)]
    if not fitting:
        raise ConconError(f"the rule '{rule}' asks for no {subject.strip()}. {_WORDING}")
    if len(fitting) > 1:
        meanings = some_of([_in_words(pattern, rule) for pattern in fitting], separator=" or ")
        raise ConconError(f"'the {subject.strip()}' may be {meanings}. Name it in full.")
    return fitting[0]


def _narrowed(own: Pattern, words: Pattern, rule: Rule) -> Pattern:
    if (both := merged(own + words)) is None:
        raise ConconError(f"{_in_words(own, rule)} cannot be that. Give one value of an attribute that it lacks.")
    if both == own:
        raise ConconError(f"the rule already asks for {_in_words(own, rule)}. Give a word that it lacks.")
    return both


def _demanded(clause: Clause) -> list[Pattern]:
    return [pattern for condition in clause if not condition.negated for pattern in condition.patterns]


def _substituted(condition: Condition, narrower: Mapping[Pattern, Pattern]) -> Condition:
    if condition.negated:
        return condition
    return condition.with_patterns(*(narrower.get(pattern, pattern) for pattern in condition.patterns))


def _in_words(pattern: Pattern, rule: Rule) -> str:
    return str(Rule([[Count(pattern)]], rule.vocabulary))


@dataclass(frozen=True)
class TaskReading:
    name: str
    confounder: Rule
    narrowed_rule: Rule | None  # the rule with the confounder's words on its own objects, if it sits there
    examples: int  # in the training split of a scenario, like the next two
    agreeing: int  # those whose label is the confounder's truth value
    flipped: int  # those whose label is not the rule's


@dataclass(frozen=True)
class Reading:
    rule: Rule
    tasks: tuple[TaskReading, ...]


def exceptions(recipe: Recipe, task: int, split: str) -> tuple[int, int]:
    """On how many of a split's examples the label disagrees with the rule, and on how many with the confounder."""
    examples = 2 * recipe.sizes[split]
    flipped = round(recipe.label_noise * examples) if split in NOISY_SPLITS else 0
    return flipped, round((1 - recipe.strength[task]) * examples)


def read_recipe(recipe: Recipe) -> Reading:
    rule, examples, tasks = parse_rule(recipe.rule, WORLDS[recipe.world].vocabulary), 2 * recipe.train, []
    for number, text in enumerate(recipe.confounders):
        confounder, narrowed_rule = read_confounder(text, rule)
        flipped, disagreeing = exceptions(recipe, number, "train")
        agreeing = examples - disagreeing
        tasks.append(
            TaskReading(f"t{number}", confounder, narrowed_rule, examples=examples, agreeing=agreeing, flipped=flipped)
        )
    return Reading(rule, tuple(tasks))


def warn_of_surprises(recipe: Recipe, reading: Reading) -> None:
    """Of what can be generated, but is probably not what was meant."""
    for text, strength, task in zip(recipe.confounders, recipe.strength, reading.tasks, strict=True):
        named = f"{task.name}'s confounder, '{task.confounder}'"
        if looks_like_a_list(text):
            warn(f"{text!r} was read as one confounder, '{task.confounder}'. {ONE_A_TASK}")
        if reading.rule == task.confounder:
            warn(f"The rule means the same as {named}, so that task is not confounded.")
        elif reading.rule.implies(task.confounder):
            warn(f"The rule implies {named}: every scene that satisfies the rule has it, in the unconfounded set too.")
        if strength < 1 and task.agreeing == task.examples:
            warn(f"Of {task.name}'s {task.examples} training examples, a strength of {strength} is all. Raise --train.")
    if recipe.label_noise and not reading.tasks[0].flipped:
        warn(f"A label noise of {recipe.label_noise} flips none of {2 * recipe.train} training labels. Raise --train.")
