"""Rules from English."""

import re
from collections import deque

from concon_rules.errors import ConconError
from concon_rules.induction.rules import Clause, Pattern, Rule, pattern_of, patterns_in
from concon_rules.vocabulary import ATTRIBUTE_OF, choices, standard_word

MAX_PATTERNS = 12
MAX_WORDS = 200
_FILLER = {"a", "an", "some", "object", "thing"}
_PUNCTUATION = {"and", "or", "(", ")"}


def parse_rule(text: str) -> Rule:
    """Read a rule such as "a red cube AND (a sphere OR a metal object)". AND binds tighter than OR."""
    words = deque(standard_word(word) for word in re.findall(r"[()]|[^\s()]+", text.strip().rstrip(".")))
    try:
        if len(words) > MAX_WORDS:
            raise ConconError(f"it has more than {MAX_WORDS} words. Shorten it.")
        clauses = _disjunction(words)
        if words:
            raise ConconError(f"{words[0]!r} is out of place. Join patterns with AND or OR, and pair the brackets.")
    except ConconError as error:
        raise ConconError(f"Cannot read the rule {text[:200]!r}: {error}") from None
    return Rule(clauses)


def _disjunction(words: deque[str]) -> list[Clause]:
    clauses = _conjunction(words)
    while words and words[0] == "or":
        words.popleft()
        clauses = _within_limit(clauses + _conjunction(words))
    return clauses


def _conjunction(words: deque[str]) -> list[Clause]:
    clauses = _operand(words)
    while words and words[0] == "and":
        words.popleft()
        right = _operand(words)
        clauses = _within_limit([one + other for one in clauses for other in right])
    return clauses


def _within_limit(clauses: list[Clause]) -> list[Clause]:
    if max(len(clauses), len(patterns_in(clauses))) > MAX_PATTERNS:
        raise ConconError(f"it has more than {MAX_PATTERNS} patterns or clauses. Shorten it.")
    return clauses


def _operand(words: deque[str]) -> list[Clause]:
    if not words or words[0] != "(":
        return [(_pattern(words),)]
    words.popleft()
    clauses = _disjunction(words)
    if not words or words.popleft() != ")":
        raise ConconError("a bracket is not closed. Add the missing ')'.")
    return clauses


def _pattern(words: deque[str]) -> Pattern:
    phrase = []
    while words and words[0] not in _PUNCTUATION:
        phrase.append(words.popleft())
    values: dict[str, str] = {}
    for word in phrase:
        if word in {"not", "no", "without"}:
            raise ConconError("rules cannot say that something is absent. Name what must be present.")
        if word in _FILLER:
            continue
        if word not in ATTRIBUTE_OF:
            raise ConconError(f"{word!r} is not a known word. {choices(word, ATTRIBUTE_OF)}")
        if values.setdefault(ATTRIBUTE_OF[word], word) != word:
            raise ConconError(f"one object cannot be {values[ATTRIBUTE_OF[word]]} and {word}. Put AND or OR between.")
    if {"a", "an", "some"} & set(phrase[1:]):
        raise ConconError(f"{' '.join(phrase)!r} names two objects. Put AND or OR between them.")
    if not values and not {"object", "thing"} & set(phrase):
        raise ConconError("a pattern is missing. Write one such as 'a red cube'.")
    return pattern_of(values.values())
