"""How single values, attributes and numbers are written."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from concon_rules.scenes.vocabulary import Vocabulary

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
GENERIC_NOUNS = frozenset({"object", "objects", "thing", "things"})
# A value that is one of these is written with its attribute. Saved rules depend on that, so none can be added.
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


def quoted(text: str) -> str:
    return text if _NEEDS_NO_QUOTES.fullmatch(text) and text.lower() != "not" else json.dumps(text, ensure_ascii=False)


def number_in_words(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else str(count)


def listed(texts: Sequence[str], joint: str) -> str:
    return f"{', '.join(texts[:-1])} {joint} {texts[-1]}" if len(texts) > 1 else texts[0]


@lru_cache(maxsize=32)
def ranks(vocabulary: Vocabulary) -> dict[tuple[str, str], int]:
    """The place of each word in the vocabulary. An attribute, under the empty value, comes before its words."""
    words = ((attribute, value) for attribute, values in vocabulary.items() for value in ("", *values))
    return {word: rank for rank, word in enumerate(words)}


def in_order(attribute: str, values: Iterable[str], vocabulary: Vocabulary) -> list[str]:
    known = ranks(vocabulary)
    return sorted(values, key=lambda value: (known.get((attribute, value), len(known)), value))


def _spellings(attribute: str, value: str, vocabulary: Vocabulary) -> set[str]:
    """The ways to write a word without its attribute, in lower case."""
    value = value.lower()
    return {value, plural(value), _regular_plural(value)} if attribute == vocabulary.noun else {value}


@lru_cache(maxsize=32)
def bare_words(vocabulary: Vocabulary) -> frozenset[tuple[str, str]]:
    """The words that can be read only one way when they stand alone. The others are written `attribute=value`."""
    written = {word: _spellings(*word, vocabulary) for word in vocabulary.all_words()}
    uses = Counter(text for texts in written.values() for text in texts)
    beginnings = {text[: space.start()] for text in uses for space in re.finditer(" ", text)}
    return frozenset(
        (attribute, value)
        for (attribute, value), texts in written.items()
        if _ORDINARY_WORDS.fullmatch(value)
        and len(value) > 1
        and value.lower() not in _SAY_NOTHING_ALONE
        and all(uses[text] == 1 and text not in beginnings and KEYWORDS.isdisjoint(text.split()) for text in texts)
    )


@lru_cache(maxsize=32)
def by_spelling(vocabulary: Vocabulary) -> tuple[dict[str, list[tuple[str, str]]], int]:
    """The words that each spelling may mean, and the most tokens in a spelling."""
    found: dict[str, list[tuple[str, str]]] = {}
    for word in vocabulary.all_words():
        for text in _spellings(*word, vocabulary):
            found.setdefault(text, []).append(word)
    for synonym, standard in vocabulary.synonyms.items():
        for text, meant in ((synonym, standard), (plural(synonym), plural(standard))):
            if meant in found:
                found.setdefault(text, found[meant])
    return found, max((len(text.split()) for text in found), default=1)


def is_named_flag(attribute: str, vocabulary: Vocabulary) -> bool:
    """Whether it is a flag whose name alone can be read only one way."""
    return attribute in vocabulary.flags and not attribute.isdecimal() and attribute.lower() not in _taken(vocabulary)


@lru_cache(maxsize=32)
def _taken(vocabulary: Vocabulary) -> frozenset[str]:
    spelled = by_spelling(vocabulary)[0]
    return KEYWORDS | {*spelled, *(text.split()[0] for text in spelled)}
