"""The attributes that objects have, and the values of each. CLEVR's are the default."""

import math
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from concon_rules.scenes.scene import Bounds
from concon_rules.support.containers import is_listing
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.text import as_unicode, natural_key

MAX_ATTRIBUTES = 500
MAX_VALUES = 2000  # of all attributes together

SUPERCATEGORY = "supercategory"
_ADJECTIVE_ORDER = ("size", "age", "color", "colour", "material")  # as English has them
_NOUNS = ("shape", "category", "kind", "type", "class", "name")
_NUMBER_WITH_ZEROS = re.compile(r"(-?[0-9]+)\.0+|(-?[0-9]+\.[0-9]*[1-9])0+")
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|-?inf")  # 007 is a code
_LARGEST = 1e300  # stands for infinity, so that a threshold can lie beyond it
_FLAGS = (("no", "yes"), ("false", "true"), ("0", "1"), ("-1", "1"), ("n", "y"), ("f", "t"))
_AS_DIGITS = {"true": "1", "false": "0"}
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # NFKC would also turn 10² into 102
_FLOAT32, _LONGEST_FLOAT32 = struct.Struct("f"), 11  # characters, in its own shortest form
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?[eE][+-][0-9]{2}")  # as spreadsheets and Python write it

# In the order of an English noun phrase. Saved networks depend on the order of attributes and values.
ATTRIBUTES: dict[str, tuple[str, ...]] = {
    "size": ("small", "large"),
    "color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "material": ("rubber", "metal"),
    "shape": ("sphere", "cylinder", "cube"),
}
SIZES, COLORS, MATERIALS, SHAPES = ATTRIBUTES.values()
_SYNONYMS = {
    "colour": "color",
    "grey": "gray",
    "matte": "rubber",
    "metallic": "metal",
    "shiny": "metal",
    "big": "large",
    "tiny": "small",
    "ball": "sphere",
    "block": "cube",
}

# A kind is one full description of an object. CLEVR has few enough for the generator and the baselines to list.
KINDS: tuple[tuple[str, ...], ...] = tuple(product(*ATTRIBUTES.values()))
_KIND_INDEX = {kind: index for index, kind in enumerate(KINDS)}


class Scale(NamedTuple):
    """Of an attribute whose values are numbers, so that a rule can put a threshold on it."""

    spread: float = 0.0  # the widest range of them in any task
    is_listed: bool = False  # they are few, so each is a word too. Otherwise the attribute is a quantity


class Flag(NamedTuple):
    """The values of an attribute that is only ever yes or no."""

    no: str | None  # None until it has been seen
    yes: str

    def spelled(self, text: str) -> str:
        """Its own value for TRUE, yes or 1, and for their opposites. Any other text stays."""
        if text.lower() in ("yes", "true", "1"):
            return self.yes
        is_no = text.lower() in ("no", "false") or (text == "0" and self.no != "-1")  # beside -1 and 1, 0 is a third
        return self.no if is_no and self.no else text


class _OfQuantity(tuple[str, ...]):
    """A quantity's words, if it has any. By this type, `dict(vocabulary)` still declares it."""


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary(Mapping[str, tuple[str, ...]]):
    """A mapping from each attribute to its values, all as text. A quantity's numbers are not among them."""

    words: dict[str, tuple[str, ...]]
    inferred: bool = False  # it grows with the data, so no value is a mistake
    exhaustive: bool = False  # every object has one of the values of every attribute
    synonyms: dict[str, str] = field(default_factory=dict)
    bounds: Bounds | None = None  # of the images whose scenes do not give their size
    deciles: tuple[tuple[float, ...], ...] = ()  # of the first places' x and y, as shares of their images
    flat: bool = False  # every scene is one object, as in a table with a row an example
    scales: dict[str, Scale] = field(default_factory=dict)
    complete: tuple[str, ...] = ()  # the flags and the numbers that no row of a flat table has lacked
    ignored: tuple[str, ...] = ()  # columns that were taken for IDs
    scored_by: str | None = None  # the key under which learned objects had their probabilities
    broader: dict[str, str] = field(default_factory=dict)  # the supercategory that goes with each noun that has one

    def __post_init__(self) -> None:
        if len(self.words) > MAX_ATTRIBUTES:
            raise ConconError(f"There are {len(self.words)} attributes, and the limit is {MAX_ATTRIBUTES}. Drop some.")
        if sum(map(len, self.words.values())) > MAX_VALUES:
            widest = max(self.words, key=lambda attribute: len(self.words[attribute]))
            raise ConconError(
                f"The attributes have more than {MAX_VALUES:,} values, which is the limit; {widest!r} has "
                f"{len(self.words[widest]):,}. Leave it out, or merge its rarer values."
            )

    def __getitem__(self, attribute: str) -> tuple[str, ...]:
        return _OfQuantity(self.words[attribute]) if self.is_quantity(attribute) else self.words[attribute]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, attribute: object) -> bool:
        return attribute in self.words  # Mapping's own raises and catches an error, for every object that is read

    def __len__(self) -> int:
        return len(self.words)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Vocabulary):
            return list(self.words.items()) == list(other.words.items())  # the order decides how rules are worded
        return self.words == other

    def __hash__(self) -> int:
        return hash(frozenset(self.words))

    def __repr__(self) -> str:
        return repr(self.words)

    @cached_property
    def noun(self) -> str | None:
        """The attribute whose values name an object, as "cube" does. The others' describe it."""
        by_lower_case = {attribute.lower(): attribute for attribute in self.words}
        return next((by_lower_case[name] for name in _NOUNS if name in by_lower_case), None)

    @cached_property
    def flags(self) -> dict[str, Flag]:
        found = {}
        for attribute, values in self.words.items():
            spelled = {value.lower(): value for value in values}
            for no, yes in _FLAGS:
                is_flag = yes in spelled and spelled.keys() <= {no, yes} and len(spelled) == len(values)
                if is_flag and not self.is_quantity(attribute):
                    found[attribute] = Flag(spelled.get(no), spelled[yes])
        return found

    def spelled(self, attribute: str, text: str) -> str:
        """The known value that differs from it only in letter case, or as TRUE does from 1. Other text stays."""
        known = self._spellings.get(attribute)
        return known.get(text) or known.get(folded(text), text) if known else text

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        found = {}
        for attribute, values in self.words.items():
            # A saved number may have all the digits of a widened float32.
            forms = {v: folded(v if math.isnan(number := as_number(v)) else as_text(number) or v) for v in values}
            uses = Counter(forms.values())
            found[attribute] = {form: v for v, form in forms.items() if uses[form] == 1} | {v: v for v in values}
        return found

    @property
    def is_table(self) -> bool:
        """Whether rules speak of a row's columns. CLEVR's words describe objects, even one at a time."""
        return self.flat and not self.exhaustive

    def nouns_under(self, attribute: str, value: str) -> list[str]:
        """Those of a supercategory. Any other word has none."""
        return [noun for noun, own in self.broader.items() if own == value] if attribute == SUPERCATEGORY else []

    def is_quantity(self, attribute: str) -> bool:
        return attribute in self.scales and not self.scales[attribute].is_listed

    def all_words(self) -> list[tuple[str, str]]:
        """Each attribute with each of its values."""
        return [(attribute, value) for attribute, values in self.words.items() for value in values]

    def including(self, values: Mapping[str, Iterable[str]]) -> "Vocabulary":
        """With more attributes and values, in an order that does not depend on which came first."""
        grown = {name: {*self.get(name, ()), *values.get(name, ())} for name in (*self, *values)}
        ranks = {name: rank for rank, name in enumerate(_ADJECTIVE_ORDER)}
        order = sorted(grown, key=lambda name: (ranks.get(name.lower(), len(ranks)), natural_key(name)))
        return replace(self, words={name: tuple(sorted(grown[name], key=natural_key)) for name in order})


INFERRED = Vocabulary({}, inferred=True)


def as_text(value: Any) -> str | None:
    """A value in one spelling, so that 3, 3.0 and "3" are one word. None for a missing one."""
    if type(value) is int or (type(value) is float and 1e-4 <= abs(value) < 1e15):  # most of a large table
        text = repr(value).removesuffix(".0")
        return as_text(np.float32(value)) if len(text) > _LONGEST_FLOAT32 and _was_float32(value) else text
    if isinstance(value, float) and type(value) is not float:
        return as_text(float(value))
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", as_unicode(value).strip())
        if not text.isascii() and _NUMBER.fullmatch(narrow := text.translate(_HALF_WIDTH)):
            text = narrow
        if _SCIENTIFIC.fullmatch(text):
            text = np.format_float_positional(float(text), trim="-")
        if number := _NUMBER_WITH_ZEROS.fullmatch(text):
            return number[1] or number[2]
        return text.lower() if text.lower() in ("true", "false") else text or None
    if isinstance(value, Real | np.bool_) and not math.isnan(value):
        return as_text(str(value))
    missing = value is None or isinstance(value, Real) or type(value).__name__ in ("NAType", "NaTType")
    return None if missing else as_text(str(value))


def _was_float32(number: float) -> bool:
    """As 0.10000000149011612 was, before a frame or a list widened it."""
    return number % 1 != 0 and _FLOAT32.unpack(_FLOAT32.pack(number))[0] == number


def folded(text: str) -> str:
    """What the spellings of one word have in common."""
    text = (text if text.isascii() else text.translate(_HALF_WIDTH)).casefold()
    return _AS_DIGITS.get(text, text)


def as_number(text: str) -> float:
    """NaN for a value that is no number."""
    return min(max(float(text), -_LARGEST), _LARGEST) if _NUMBER.fullmatch(text) else math.nan


def spread_of(numbers: Iterable[float]) -> float:
    finite = [number for number in numbers if abs(number) < _LARGEST]
    return max(finite, default=0.0) - min(finite, default=0.0)


def declared(words: Mapping[Any, Any]) -> Vocabulary:
    """The vocabulary of a user's mapping from each attribute to its values, or to `float` for a quantity."""
    values_of: dict[str, tuple[str, ...]] = {}
    scales = {}
    for attribute, values in words.items():
        name = str(attribute).strip()
        if values is float or values is int or isinstance(values, _OfQuantity):
            values_of[name], scales[name] = tuple(values) if isinstance(values, tuple) else (), Scale()
            continue
        if not is_listing(values.keys() if isinstance(values, Mapping) else values):
            raise ConconError(
                f"The vocabulary's {attribute!r} is {kind_of(values)}. Give a list of its values, or float."
            )
        texts = [text for text in map(as_text, values) if text is not None]
        values_of[name] = tuple(sorted(texts) if isinstance(values, set | frozenset) else dict.fromkeys(texts))
        numbers = list(map(as_number, values_of[name]))
        if len(numbers) > 2 and not any(map(math.isnan, numbers)):
            scales[name] = Scale(spread_of(numbers), is_listed=True)
    if not values_of or not all(values or name in scales for name, values in values_of.items()):
        raise ConconError(
            "The vocabulary has an attribute without values, or no attribute. List some, or give float for a quantity."
        )
    return Vocabulary(values_of, scales=scales)


CLEVR = Vocabulary(ATTRIBUTES, exhaustive=True, synonyms=_SYNONYMS)


def as_object(kind: int) -> dict[str, str]:
    return dict(zip(ATTRIBUTES, KINDS[kind], strict=True))


def as_kind(words: Mapping[str, str]) -> int:
    return _KIND_INDEX[tuple(words[attribute] for attribute in ATTRIBUTES)]
