"""A rule's text as tokens, and the grammar of one condition, such as "at least two red cubes on the left"."""

import copy
import json
import re
import unicodedata
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from concon_rules.logic.conditions import (
    ABOVE,
    LEFT_OF,
    NEAR_PERCENT,
    Clause,
    Condition,
    Count,
    Pattern,
    Relation,
    negation,
    pair_of,
    pattern_of,
)
from concon_rules.logic.english.writer import GENERIC_NOUNS, HALF_PHRASES, KEYWORDS, NUMBERS, plural, quoted, spellings
from concon_rules.scenes.reader import MAX_OBJECTS
from concon_rules.scenes.vocabulary import Vocabulary, Word, as_text
from concon_rules.support.errors import ConconError, choices, some_of

PUNCTUATION = ("", "(", ")", ",", "=")  # the empty token is the end of the text
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[(),="]|[^\s(),="]+')

_ARTICLES = ("a", "an", "some", "any", "another")
SHARING = ("with the same", "of the same", "of one")
_BOUNDS = ("at least", "at most", "more than", "fewer than", "less than", "exactly")
# Each phrase, its relation, and whether the two objects are named the other way round.
_RELATIONS = {
    **dict.fromkeys(("left of", "to the left of", "on the left of"), (LEFT_OF, False)),
    **dict.fromkeys(("right of", "to the right of", "on the right of"), (LEFT_OF, True)),
    **dict.fromkeys(("near", "close to"), (Relation("near", percent=NEAR_PERCENT), False)),
    "above": (ABOVE, False),
    "below": (ABOVE, True),
}
_HALVES = {phrase: half for half, phrase in HALF_PHRASES.items()} | {f"in the {h} half": h for h in HALF_PHRASES}


class Tokens:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._tokens: list[str] = _TOKEN.findall(unicodedata.normalize("NFC", text).strip().rstrip("."))
        self._at = 0

    def __len__(self) -> int:
        return len(self._tokens) - self._at

    def copy(self) -> "Tokens":
        """For reading ahead."""
        return copy.copy(self)

    def written(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead] if ahead < len(self) else ""

    def peek(self, ahead: int = 0) -> str:
        return self.written(ahead).lower()

    def pop(self) -> str:
        token = self.written()
        self._at += bool(token)
        return token

    def take(self, *phrases: str) -> str:
        """Pass over the first of these phrases that comes next, and return it."""
        for phrase in phrases:
            if all(self.peek(ahead) == part for ahead, part in enumerate(phrase.split())):
                self._at += len(phrase.split())
                return phrase
        return ""

    def starts_word(self, ahead: int = 0) -> bool:
        return bool(self._longest_match(ahead)[0])

    def word(self) -> Word | None:
        """The value that comes next, with or without `attribute=` before it."""
        if self.peek(1) == "=":
            attribute = self.attribute()
            self.pop()
            return Word(attribute, self._value_of(attribute))
        length, words = self._longest_match(0)
        if len(words) > 1:
            ways = some_of([f"{quoted(word.attribute)}={quoted(word.value)}" for word in words], separator=" or ")
            raise ConconError(f"{words[0].value!r} has several meanings. Write 'an object with' {ways}.")
        self._at += length
        return words[0] if words else None

    def attribute(self) -> str:
        name = self._name()
        known = self._known(name, list(self.vocabulary))
        if known is None and self.vocabulary:
            raise ConconError(f"{name!r} is not an attribute. {choices(name, self.vocabulary)}")
        return known or name

    def _value_of(self, attribute: str) -> str:
        value = self._name()
        if not self.vocabulary:  # "infer", before any data
            return as_text(value) or value
        known = self._known(as_text(value) or value, list(self.vocabulary[attribute]))
        if known is None:
            raise ConconError(f"{value!r} is not a known {attribute}. {choices(value, self.vocabulary[attribute])}")
        return known

    def _known(self, text: str, names: list[str]) -> str | None:
        standard = self.vocabulary.synonyms.get(text.lower(), text.lower())
        spelled = (
            name for name in names if name.lower().replace("colour", "color") == standard.replace("colour", "color")
        )
        return text if text in names else next(spelled, None)

    def _name(self) -> str:
        token = self.pop()
        if token in PUNCTUATION:
            raise ConconError("a name or value is missing. Write one such as color=red.")
        return _unquoted(token)

    def _longest_match(self, ahead: int) -> tuple[int, list[Word]]:
        """How many tokens spell a value, and the words that have it."""
        if self.peek(ahead + 1) == "=":
            return 3, []  # attribute, =, value
        by_spelling, longest = _by_spelling(self.vocabulary)
        if self.peek(ahead).startswith('"'):
            words = by_spelling.get(_unquoted(self.written(ahead)).lower(), [])
            return int(bool(words)), words
        for length in range(min(longest, len(self) - ahead), 0, -1):
            text = " ".join(self.peek(ahead + at) for at in range(length))
            if text in by_spelling and self.peek(ahead) not in KEYWORDS:
                return length, by_spelling[text]
        return 0, []


def _unquoted(token: str) -> str:
    try:
        return json.loads(token, strict=False) if token.startswith('"') else token
    except ValueError:
        raise ConconError(f"the quotation {token} is not closed, or has a stray backslash. Mend it.") from None


@lru_cache(maxsize=32)
def _by_spelling(vocabulary: Vocabulary) -> tuple[dict[str, list[Word]], int]:
    """The words that each spelling may mean, and the most tokens in a spelling."""
    found: dict[str, list[Word]] = {}
    for word in vocabulary.all_words():
        for text in spellings(word, vocabulary):
            found.setdefault(text, []).append(word)
    for synonym, standard in vocabulary.synonyms.items():
        for text, meant in ((synonym, standard), (plural(synonym), plural(standard))):
            if meant in found:
                found.setdefault(text, found[meant])
    return found, max((len(text.split()) for text in found), default=1)


class _Description(NamedTuple):
    words: list[Word]  # in the order written
    has_noun: bool


def read_condition(tokens: Tokens) -> list[Clause]:
    """Several clauses where the words offer alternatives, as "a red or blue cube" does."""
    if tokens.take("without") or (tokens.peek() == "not" and tokens.peek(1) not in _ARTICLES):
        raise ConconError("'not' and 'without' can be read two ways here. Say what is absent, as in 'no red cube'.")
    negated = bool(tokens.take("no", "not"))
    bound = tokens.take(*_BOUNDS)
    number = _number(tokens, expected=bool(bound))
    if number is None:
        is_introduced = bool(tokens.take(*_ARTICLES)) or negated
        return _any_or_none(_about_one_object(tokens, is_introduced), negated)
    bound = bound or {"or more": "at least", "or fewer": "at most", "": ""}[tokens.take("or more", "or fewer")]
    patterns = _patterns(tokens, is_introduced=True)
    if number == 2 and bound in ("", "at least") and tokens.take(*SHARING):
        relation = Relation("same", tokens.attribute())
        return _any_or_none([pair_of(one, other, relation) for one, other in product(patterns, repeat=2)], negated)
    if not bound and number == 0:
        bound = "exactly"
    if not bound:
        raise ConconError(f"{number} may mean 'at least {number}' or 'exactly {number}'. Write one of those.")
    if len(patterns) > 1:
        raise ConconError("objects of several kinds cannot be counted together. Count each kind by itself.")
    clause = _counted(Count(patterns[0], number, _half(tokens)), bound)
    return [(negation(condition),) for condition in clause] if negated else [clause]


def _any_or_none(alternatives: list[Condition], negated: bool) -> list[Clause]:
    return [tuple(map(negation, alternatives))] if negated else [(condition,) for condition in alternatives]


def _counted(count: Count, bound: str) -> Clause:
    more = count._replace(least=count.least + 1)
    if count.least == 0 and bound in ("at least", "fewer than", "less than"):
        raise ConconError(f"'{bound} zero' is always or never true. Leave it out.")
    if bound == "exactly":
        return (count, negation(more)) if count.least else (negation(more),)
    if bound in ("fewer than", "less than"):
        return (negation(count),)
    return ({"at least": count, "more than": more, "at most": negation(more)}[bound],)


def _number(tokens: Tokens, expected: bool) -> int | None:
    token = tokens.peek()
    is_digits = re.fullmatch(r"[0-9]{1,9}", token) and (expected or not tokens.starts_word())
    number = NUMBERS.index(token) if token in NUMBERS else int(token) if is_digits else None
    if number is None and expected:
        raise ConconError(f"a number is missing before {token!r}. Write one, as in 'at least two cubes'.")
    if number is not None:
        if number > MAX_OBJECTS:
            raise ConconError(f"a scene has at most {MAX_OBJECTS} objects. Give a smaller number than {number}.")
        tokens.pop()
    return number


def _half(tokens: Tokens) -> str:
    return _HALVES.get(tokens.take(*_HALVES), "")


def _about_one_object(tokens: Tokens, is_introduced: bool) -> list[Condition]:
    firsts = _patterns(tokens, is_introduced)
    relation, turned = _relation(tokens)
    if relation is None:
        half = _half(tokens)
        return [Count(pattern, 1, half) for pattern in firsts]
    seconds = _patterns(tokens, is_introduced=bool(tokens.take(*_ARTICLES)))
    pairs = product(seconds, firsts) if turned else product(firsts, seconds)
    return [pair_of(first, second, relation) for first, second in pairs]


def _relation(tokens: Tokens) -> tuple[Relation | None, bool]:
    if phrase := tokens.take(*_RELATIONS):
        return _RELATIONS[phrase]
    if tokens.take("within"):
        percent = re.fullmatch(r"([1-9][0-9]?|100)%", tokens.pop())
        if not percent or not tokens.take("of"):
            raise ConconError("'within' needs a share of the image's longer side, as in 'within 30% of a cube'.")
        return Relation("near", percent=int(percent[1])), False
    # Without "as", this is the end of "a cube and a sphere of the same colour".
    if tokens.peek(4) == "as" and tokens.take("with the same", "of the same"):
        relation = Relation("same", tokens.attribute())
        tokens.pop()
        return relation, False
    return None, False


def _patterns(tokens: Tokens, is_introduced: bool) -> list[Pattern]:
    """One pattern, or the alternatives of "a red, green or blue cube".

    "A red" and "no red" still await their noun. A bare "red" is a whole pattern when a capital AND or OR follows.
    """
    parts, offers_choice = [_description(tokens)], False

    def awaits_noun() -> bool:
        return not parts[-1].has_noun and (is_introduced or tokens.written() not in ("AND", "OR"))

    while awaits_noun() and (length := _joint_length(tokens)) and tokens.starts_word(length):
        offers_choice |= "or" in [tokens.pop().lower() for _ in range(length)]
        parts.append(_description(tokens))
    if awaits_noun() and tokens.peek() == "and" and _describes_a_noun(tokens):
        raise ConconError("adjectives joined by 'and' may describe one object or two. Give each object its noun.")
    named = _named_words(tokens)
    if not offers_choice:
        return [_checked([word for part in parts for word in part.words] + named)]
    options, shared = [part.words[0] for part in parts], parts[-1].words[1:]
    of_one_attribute = len({word.attribute for word in options}) == 1
    shares_adjectives = any(word.attribute != tokens.vocabulary.noun for word in shared)
    if any(len(part.words) > 1 for part in parts[:-1]) or (shares_adjectives and not of_one_attribute):
        raise ConconError("it is not clear which words 'or' stands between. Give each object its noun.")
    return [_checked([option, *shared, *named]) for option in options]


def _joint_length(tokens: Tokens) -> int:
    return 2 if (tokens.peek(), tokens.peek(1)) == (",", "or") else int(tokens.peek() in (",", "or"))


def _describes_a_noun(tokens: Tokens) -> bool:
    """Whether adjectives and then a noun come after the next token, with no article before them."""
    ahead = tokens.copy()
    ahead.pop()
    if not ahead.starts_word():
        return False
    following = _description(ahead)
    return following.has_noun and any(word.attribute != tokens.vocabulary.noun for word in following.words)


def _description(tokens: Tokens) -> _Description:
    words, has_noun = [], False
    while True:
        if word := tokens.word():
            words.append(word)
            has_noun |= word.attribute == tokens.vocabulary.noun
        elif tokens.take(*GENERIC_NOUNS):
            has_noun = True
        else:
            break
    token = tokens.peek()
    if token not in KEYWORDS and token not in PUNCTUATION:
        if own := tokens.vocabulary.get(token):
            raise ConconError(f"{token!r} is an attribute. Name one of its values: {some_of(own, most=10)}.")
        values = [word.value for word in tokens.vocabulary.all_words()]
        remedy = choices(token, values) if values else "Name its attribute, as in 'an object with color=red'."
        if token.startswith("non-"):
            remedy = "Name the other values, as in 'a blue or green cube'."
        raise ConconError(f"{token!r} is not a known word. {remedy}")
    if not words and not has_noun:
        raise ConconError("a pattern is missing. Write one such as 'a red cube'.")
    if token in _ARTICLES:
        raise ConconError(f"the words around {token!r} name two objects. Put AND or OR between them.")
    return _Description(words, has_noun)


def _named_words(tokens: Tokens) -> list[Word]:
    """The end of "a car with wheels=3, roof=flat"."""
    words: list[Word] = []
    while tokens.peek(2) == "=" and tokens.take("," if words else "with") and (word := tokens.word()):
        words.append(word)
    if words and tokens.written() in ("and", "or") and tokens.starts_word(1):
        raise ConconError(
            f"{tokens.written()!r} may join two values or two objects. Put a comma between the values of one object, "
            "and write alternatives in full, as in 'a car with wheels=2 OR a car with wheels=4'."
        )
    return words


def _checked(words: list[Word]) -> Pattern:
    values: dict[str, str] = {}
    for attribute, value in words:
        if values.setdefault(attribute, value) != value:
            raise ConconError(f"one object cannot be {values[attribute]} and {value}. Put AND or OR between.")
    return pattern_of(words)
