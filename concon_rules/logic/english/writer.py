"""Rules and objects in English, in a form that the parser reads back."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from concon_rules.logic.conditions import NEAR_PERCENT, Condition, Count, Formula, Pattern, Relation, patterns_of
from concon_rules.scenes.scene import Thing
from concon_rules.scenes.vocabulary import Vocabulary, Word

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
HALF_PHRASES = {"left": "on the left", "right": "on the right", "top": "at the top", "bottom": "at the bottom"}
GENERIC_NOUNS = frozenset({"object", "objects", "thing", "things"})
KEYWORDS = frozenset(
    {*NUMBERS, *GENERIC_NOUNS, "a", "an", "another", "some", "any", "the", "no", "not", "without", "and", "or"}
    | {"at", "on", "in", "to", "of", "with", "left", "right", "above", "below", "near", "within", "close"}
    | {"exactly", "more", "fewer", "less"}
)
_ORDINARY_WORDS = re.compile(r"[^\W\d_][\w-]*( [^\W\d_][\w-]*)*")
_NEEDS_NO_QUOTES = re.compile(r"[\w+-]+(\.\w+)*")
_SAY_NOTHING_ALONE = ("true", "false", "yes", "none")
_IRREGULAR_PLURALS = {
    **{"person": "people", "man": "men", "woman": "women", "child": "children", "mouse": "mice"},
    **{"knife": "knives", "leaf": "leaves", "sheep": "sheep", "fish": "fish", "deer": "deer"},
}


def plural(noun: str) -> str:
    return _IRREGULAR_PLURALS.get(noun) or _regular_plural(noun)


def _regular_plural(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "z", "ch", "sh")) else "s")


def spellings(word: Word, vocabulary: Vocabulary) -> set[str]:
    """The ways to write a word without its attribute, in lower case."""
    value = word.value.lower()
    return {value, plural(value), _regular_plural(value)} if word.attribute == vocabulary.noun else {value}


@lru_cache(maxsize=32)
def bare_words(vocabulary: Vocabulary) -> frozenset[Word]:
    """The words that can be read only one way when they stand alone. The others are written `attribute=value`."""
    written = {word: spellings(word, vocabulary) for word in vocabulary.all_words()}
    uses = Counter(text for texts in written.values() for text in texts)
    beginnings = {text[: space.start()] for text in uses for space in re.finditer(" ", text)}
    return frozenset(
        word
        for word, texts in written.items()
        if _ORDINARY_WORDS.fullmatch(word.value)
        and len(word.value) > 1
        and word.value.lower() not in _SAY_NOTHING_ALONE
        and all(uses[text] == 1 and text not in beginnings and KEYWORDS.isdisjoint(text.split()) for text in texts)
    )


def formula_in_words(formula: Formula, vocabulary: Vocabulary) -> str:
    clauses = [[condition_in_words(condition, vocabulary) for condition in clause] for clause in formula]
    bracketed = "({})" if len(clauses) > 1 else "{}"
    return " OR ".join(bracketed.format(" AND ".join(parts)) if len(parts) > 1 else parts[0] for parts in clauses)


def condition_in_words(condition: Condition, vocabulary: Vocabulary) -> str:
    if isinstance(condition, Count):
        where = f" {HALF_PHRASES[condition.half]}" if condition.half else ""
        if condition.least == 1:
            return _one(condition.pattern, vocabulary, condition.negated) + where
        bound = "fewer than" if condition.negated else "at least"
        return f"{bound} {_number(condition.least)} {_noun_phrase(condition.pattern, vocabulary, several=True)}{where}"
    first, second, relation, negated = condition
    if relation.symmetric:
        first, second = sorted((first, second), key=lambda pattern: _pattern_order(pattern, vocabulary))
    if relation.name == "same" and first == second:
        both = _noun_phrase(first, vocabulary, several=True)
        return f"{'no ' * negated}two {both} with the same {quoted(relation.attribute)}"
    other = f"another {_noun_phrase(second, vocabulary)}" if first == second else _one(second, vocabulary)
    return f"{_one(first, vocabulary, negated)} {_relation_in_words(relation)} {other}"


def part_in_words(condition: Condition, part: Word | str, vocabulary: Vocabulary) -> str:
    """One of a condition's words, or its "half", "count" or "relation"."""
    if isinstance(part, Word):
        return part.value if part in bare_words(vocabulary) else f"{quoted(part.attribute)}={quoted(part.value)}"
    if isinstance(condition, Count):
        return HALF_PHRASES[condition.half] if part == "half" else f"at least {_number(condition.least)}"
    return _relation_in_words(condition.relation)


def _number(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else str(count)


def thing_in_words(thing: Thing, vocabulary: Vocabulary) -> str:
    return _one(tuple(Word(*word) for word in thing.words.items()), vocabulary)


def scene_in_words(objects: Iterable[Mapping[str, object]], vocabulary: Vocabulary, places: bool = False) -> str:
    """Objects, as dicts, in a line. Keys that are no attributes are passed over."""
    described = []
    for given in objects:
        words = {name: str(given[name]) for name in vocabulary if name in given}
        place = given.get("pixel_coords") if places else None
        where = " at ({:.4g}, {:.4g})".format(*place) if isinstance(place, list | tuple) else ""
        described.append(thing_in_words(Thing(words), vocabulary) + where)
    return ("; " if any("," in text for text in described) else ", ").join(described) or "no objects"


def in_reading_order(formula: Formula, vocabulary: Vocabulary) -> Formula:
    """What must be present comes first, in the order of the vocabulary's nouns."""

    def order(condition: Condition) -> tuple[object, ...]:
        patterns = [_pattern_order(pattern, vocabulary) for pattern in patterns_of(condition)]
        return condition.negated, len(patterns), patterns, condition

    clauses = [tuple(sorted(clause, key=order)) for clause in formula]
    return tuple(sorted(clauses, key=lambda clause: [*map(order, clause)]))


@lru_cache(maxsize=32)
def _ranks(vocabulary: Vocabulary) -> dict[Word, int]:
    return {word: rank for rank, word in enumerate(vocabulary.all_words())}


def _pattern_order(pattern: Pattern, vocabulary: Vocabulary) -> tuple[int, ...]:
    ranks, noun = _ranks(vocabulary), vocabulary.noun
    noun_rank = next((ranks.get(word, len(ranks)) for word in pattern if word.attribute == noun), len(ranks))
    return noun_rank, *sorted(ranks.get(word, len(ranks)) for word in pattern)


def _one(pattern: Pattern, vocabulary: Vocabulary, negated: bool = False) -> str:
    phrase = _noun_phrase(pattern, vocabulary)
    article = "an" if phrase[0].lower() in "aeiou" else "a"
    return f"{'no' if negated else article} {phrase}"


def _noun_phrase(pattern: Pattern, vocabulary: Vocabulary, several: bool = False) -> str:
    ranks, bare = _ranks(vocabulary), bare_words(vocabulary)
    words = sorted(pattern, key=lambda word: (ranks.get(word, len(ranks)), word))
    noun = next((word.value for word in words if word in bare and word.attribute == vocabulary.noun), "object")
    adjectives = [word.value for word in words if word in bare and word.attribute != vocabulary.noun]
    named = ", ".join(f"{quoted(word.attribute)}={quoted(word.value)}" for word in words if word not in bare)
    return " ".join([*adjectives, plural(noun) if several else noun]) + (f" with {named}" if named else "")


def _relation_in_words(relation: Relation) -> str:
    if relation.name == "same":
        return f"with the same {quoted(relation.attribute)} as"
    if relation.name == "near" and relation.percent != NEAR_PERCENT:
        return f"within {relation.percent}% of"
    return relation.name


def quoted(text: str) -> str:
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else json.dumps(text, ensure_ascii=False)
