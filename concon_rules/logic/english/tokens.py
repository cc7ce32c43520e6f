"""A rule's text as tokens, from which a vocabulary's attributes and values can be read."""

import copy
import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar

from concon_rules.logic.english.spelling import KEYWORDS, by_spelling, is_named_flag, quoted
from concon_rules.scenes.vocabulary import Vocabulary, as_number, as_text
from concon_rules.support.errors import ConconError, choices, some_of

T = TypeVar("T")

SIGNS = ("=", "!=", "<", "<=", ">", ">=")
PUNCTUATION = ("", "(", ")", "{", "}", ",", *SIGNS)  # the empty token is the end of the text
_OTHER_SIGNS = {"==": "=", "≠": "!=", "≤": "<=", "≥": ">=", "[": "{", "]": "}"}
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[<>=!]=|[(){}[\],="<>≠≤≥]|(?:[^\s(){}[\],="<>≠≤≥!]|!(?!=))+')


class Tokens:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        found = _TOKEN.findall(unicodedata.normalize("NFC", text).strip().rstrip("."))
        self._tokens: list[str] = [_OTHER_SIGNS.get(token, token) for token in found]
        self._at = 0
        for name in (name for name in vocabulary if " " in name and name.lower() in text.lower()):
            self._join(name.lower().split(), is_flag=vocabulary.is_table and name in vocabulary.flags)

    def _join(self, parts: list[str], is_flag: bool) -> None:
        """An attribute's name needs no quotation marks where a sign follows it."""
        for at in reversed(range(len(self._tokens))):
            is_name = [token.lower() for token in self._tokens[at : at + len(parts)]] == parts
            if is_name and (self.peek(at + len(parts)) in (*SIGNS, "is") or (is_flag and not self.starts_value(at))):
                self._tokens[at : at + len(parts)] = [json.dumps(" ".join(self._tokens[at : at + len(parts)]))]

    def __contains__(self, token: str) -> bool:
        """Anywhere in the text, as written."""
        return token in self._tokens

    def __len__(self) -> int:
        return len(self._tokens) - self._at

    def copy(self, ahead: int = 0) -> "Tokens":
        """For reading ahead."""
        other = copy.copy(self)
        other._at = min(self._at + ahead, len(self._tokens))
        return other

    def attempt(self, read: Callable[["Tokens"], T | None]) -> T | None:
        """Read something, and stay in place if it is not there."""
        ahead = self.copy()
        if (found := read(ahead)) is not None:
            self._at = ahead._at
        return found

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

    def starts_value(self, ahead: int = 0) -> bool:
        return bool(self._longest_match(ahead)[0])

    def value(self) -> tuple[str, str] | None:
        """The value that comes next without its attribute, and that attribute."""
        length, words = self._longest_match(0)
        if len(words) > 1:
            ways = some_of(["=".join(map(quoted, word)) for word in words], separator=" or ")
            raise ConconError(f"{words[0][1]!r} has several meanings. Write 'an object with' {ways}.")
        self._at += length
        return words[0] if words else None

    def starts_attribute(self, ahead: int = 0) -> bool:
        return self.known_attribute(self.written(ahead)) is not None

    def known_attribute(self, token: str) -> str | None:
        return None if token in PUNCTUATION else self._known(_unquoted(token), list(self.vocabulary))

    def attribute(self) -> str:
        name = self._name()
        known = self._known(name, list(self.vocabulary))
        if known is None and self.vocabulary:
            raise ConconError(f"{name!r} is not an attribute. {choices(name, self.vocabulary)}")
        return known or name

    def flag(self) -> str | None:
        """The attribute that comes next, if it is only ever yes or no, and stands alone."""
        name = self.known_attribute(self.written()) if self.vocabulary.flags else None
        is_alone = self.peek(1) in ("", ")", ",", "and", "or") and is_named_flag(name or "", self.vocabulary)
        return self.attribute() if is_alone else None

    def value_of(self, attribute: str) -> str:
        value = self._name()
        text = value if value in self.vocabulary.get(attribute, ()) else as_text(value) or value
        if not self.vocabulary:  # "infer", before any data
            return text
        flag = self.vocabulary.flags.get(attribute)
        known = self._known(flag.spelled(text) if flag else text, list(self.vocabulary[attribute]))
        if known is None and self.vocabulary.is_quantity(attribute) and not math.isnan(as_number(text)):
            return text
        if known is None:
            remedy = "Give a number." if self.vocabulary.is_quantity(attribute) else ""
            raise ConconError(
                f"{value!r} is not a known {attribute}. {remedy or choices(value, self.vocabulary[attribute])}"
            )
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

    def _longest_match(self, ahead: int) -> tuple[int, list[tuple[str, str]]]:
        """How many tokens spell a value, and the words that have it."""
        spelled, longest = by_spelling(self.vocabulary)
        if self.peek(ahead).startswith('"'):
            words = spelled.get(_unquoted(self.written(ahead)).lower(), [])
            return int(bool(words)), words
        for length in range(min(longest, len(self) - ahead), 0, -1):
            text = " ".join(self.peek(ahead + at) for at in range(length))
            if text in spelled and self.peek(ahead) not in KEYWORDS:
                return length, spelled[text]
        return 0, []


def _unquoted(token: str) -> str:
    try:
        return json.loads(token, strict=False) if token.startswith('"') else token
    except ValueError:
        raise ConconError(f"the quotation {token} is not closed, or has a stray backslash. Mend it.") from None
