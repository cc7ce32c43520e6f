"""A threshold or a range on a number: `flipper_length_mm > 206`, `0.2 < area <= 0.5`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from concon_rules.logic.english.spelling import quoted
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.language import Language
from concon_rules.logic.terms.base import Slot, Term, Topic
from concon_rules.scenes.vocabulary import Vocabulary, as_number
from concon_rules.support.errors import ConconError

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import Column

_SIGNS = ("<", "<=", ">", ">=")
_QUANTILES = 12  # of the objects, and half as many of the different numbers, which reach into a long tail
_STRIDES = (0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377)  # by which a threshold moves, in numbers passed
_DIGITS_FROM = 200  # numbers, which show how fine the data is
_EXACT = Context(prec=700)  # holds any float


class _Fields(NamedTuple):
    """The numbers in (above, up_to]. The ends "<" and ">=" are those at the float just below."""

    attribute: str
    above: float = -math.inf
    up_to: float = math.inf


class Range(Term, _Fields):
    __slots__ = ()

    def accepts(self, value: str) -> bool:
        return self.above < as_number(value) <= self.up_to

    def accepted(self, column: "Column") -> np.ndarray:
        return (self.above < column.numbers) & (column.numbers <= self.up_to)

    def probes(self) -> list[str]:
        ends = [_as_written(end)[0] for end in self._ends]
        return [_text(_sum(end, side * min(_step(end), 1))) for end in ends for side in (-1, 0, 1)]

    @property
    def _ends(self) -> list[float]:
        return [end for end in (self.above, self.up_to) if math.isfinite(end)]

    def covers(self, other: Term) -> bool:
        if isinstance(other, Range):
            return self.above <= other.above and other.up_to <= self.up_to
        return super().covers(other)

    def meet(self, other: Term) -> Term | None:
        if not isinstance(other, Range):
            return other.meet(self)
        above, up_to = max(self.above, other.above), min(self.up_to, other.up_to)
        return Range(self.attribute, above, up_to) if above < up_to else None

    def pieces(self, other: Term) -> Sequence[Term]:
        cuts = [end for end in other._ends if self.above < end < self.up_to] if isinstance(other, Range) else []
        return [Range(self.attribute, *ends) for ends in pairwise([self.above, *cuts, self.up_to])]

    @property
    def opposite(self) -> Term | None:
        if len(self._ends) != 1:
            return None
        return Range(self.attribute, up_to=self.above) if self.up_to == math.inf else Range(self.attribute, self.up_to)

    def in_words(self, vocabulary: Vocabulary) -> str:
        name, (low, is_closed), (high, is_open) = quoted(self.attribute), *map(_as_written, self[1:])
        if self.up_to == math.inf:
            return f"{name} >{'=' * is_closed} {_text(low)}"
        below = f"{name} {'<' if is_open else '<='} {_text(high)}"
        return below if self.above == -math.inf else f"{_text(low)} <{'=' * is_closed} {below}"

    @classmethod
    def read(cls, tokens: Tokens) -> tuple[Term, bool] | None:
        if tokens.peek(1) not in _SIGNS:
            return None
        ends = []
        if not math.isnan(as_number(tokens.peek())) and (tokens.peek(3) in _SIGNS or not tokens.starts_attribute()):
            number = _read_number(tokens)
            ends.append((tokens.pop().translate(str.maketrans("<>", "><")), number))
        attribute = _read_attribute(tokens)
        if tokens.peek() in _SIGNS:
            ends.append((tokens.pop(), _read_number(tokens)))
        found: Term | None = cls(attribute)
        for sign, number in ends:
            cut = math.nextafter(number, -math.inf) if sign in ("<", ">=") else number
            found = found and found.meet(cls(attribute, above=cut) if ">" in sign else cls(attribute, up_to=cut))
        if found is None:
            raise ConconError(f"no {attribute} lies in that range. Put the smaller number first, as in 3 < x <= 5.")
        return found, False

    def length(self, vocabulary: Vocabulary) -> float:
        """The attribute, and for each end its side and a choice among the numbers that are as round as it is."""
        spread = vocabulary.scales[self.attribute].spread if self.attribute in vocabulary.scales else 0
        of_ends = sum(math.log(2 + 2 * min(spread / _step(_as_written(end)[0]), 1e17)) for end in self._ends)
        return math.log(len(vocabulary)) + of_ends

    def is_within(self, language: Language) -> bool:
        return language.thresholds

    @property
    def atoms(self) -> Sequence[Term]:
        return (self,) if len(self._ends) < 2 else (self._replace(up_to=math.inf), self._replace(above=-math.inf))

    def topics(self, vocabulary: Vocabulary) -> Iterable[Topic]:
        if not vocabulary.is_quantity(self.attribute):
            return super().topics(vocabulary)
        return [(self.attribute, sign) for sign, end in zip("><", self[1:], strict=True) if math.isfinite(end)]

    def wider(self) -> Iterable[tuple[Term, Term | None]]:
        ends = self.atoms
        return super().wider() if len(ends) == 1 else zip(ends, ends[::-1], strict=True)

    @property
    def outline(self) -> Term:
        return Range(self.attribute, *(end if math.isinf(end) else 0.0 for end in (self.above, self.up_to)))

    def edges(self, slot: Slot) -> Sequence[Term]:
        scenes, mattering = (
            slot.gap.scenes,
            np.unique(slot.gap.scenes.numbers(self.attribute, slot.objects, slot.gap.open)),
        )
        step = min(map(_step, scenes.column(self.attribute).numbers_of_objects()[:_DIGITS_FROM].tolist()), default=1)

        def around(end: float) -> tuple[float, float]:
            at = int(np.searchsorted(mattering, end, side="right"))
            if not 0 < at < len(mattering):
                return end, end
            return float(mattering[at - 1]), max(end, _sum(mattering[at], -min(step, 1)))

        (lowest, low), (high, highest) = around(self.above), around(self.up_to)
        return Range(self.attribute, low, high) if low < high else self, Range(self.attribute, lowest, highest)

    @classmethod
    def candidates(cls, attribute: str, column: "Column", vocabulary: Vocabulary) -> Iterator[Term]:
        for cut in cuts_of(column.numbers_of_objects()) if attribute in vocabulary.scales else ():
            yield from (cls(attribute, above=cut), cls(attribute, up_to=cut))

    @classmethod
    def for_slot(cls, slot: Slot) -> Iterator[Term]:
        """Each end moved among the numbers that matter, or made rounder. A new end at each quantile."""
        gap, own = slot.gap, slot.term or cls(slot.attribute)
        if not (isinstance(own, Range) and gap.language.thresholds and slot.attribute in gap.vocabulary.scales):
            return
        numbers = gap.scenes.numbers(slot.attribute, slot.objects, gap.open)
        distinct = np.unique(numbers)
        for end, other in ((own.above, own.up_to), (own.up_to, own.above)):
            if math.isinf(end) and gap.vocabulary.flat:  # there, a further end is a further condition
                continue
            cuts = cuts_of(numbers) if math.isinf(end) else _cuts_near(end, distinct)
            is_lower = end < other
            for above, up_to in ((cut, other) if is_lower else (other, cut) for cut in cuts):
                if above < up_to:
                    yield cls(slot.attribute, above, up_to)


def cuts_of(numbers: np.ndarray) -> list[float]:
    """Thresholds at the quantiles of some numbers. Of a few different numbers, all that there are."""
    distinct = np.unique(numbers)
    if len(distinct) <= _QUANTILES:
        return [cut_between(*pair) for pair in pairwise(distinct.tolist())]
    shares = np.arange(1, _QUANTILES) / _QUANTILES
    of_objects = np.searchsorted(distinct, np.quantile(numbers, shares, method="lower"))
    positions = np.unique([*of_objects, *(shares[::2] * len(distinct)).astype(int)])
    return [cut_between(*distinct[at : at + 2].tolist()) for at in positions if at + 1 < len(distinct)]


def _cuts_near(cut: float, distinct: np.ndarray) -> list[float]:
    at = int(np.searchsorted(distinct, cut, side="right"))
    positions = {at + side * stride for stride in _STRIDES for side in (-1, 1)}
    moved = [cut_between(*distinct[p - 1 : p + 1].tolist()) for p in sorted(positions) if 0 < p < len(distinct)]
    # The roundest between two of those.
    return list(dict.fromkeys([*moved, *(cut_between(*pair) for pair in pairwise(moved))]))


@lru_cache(maxsize=1 << 14)
def cut_between(low: float, high: float) -> float:
    """The roundest number in [low, high), and of those the nearest to the middle. So it is no finer than the data."""
    if low <= 0 < high:
        return 0.0
    start, end = Decimal(repr(low)), Decimal(repr(high))
    middle, exponent = (start + end) / 2, (end - start).adjusted() + 1
    while True:
        unit = Decimal(1).scaleb(exponent)
        rounded = (middle.quantize(unit, way, _EXACT) for way in (ROUND_FLOOR, ROUND_CEILING))
        if inside := [cut for cut in rounded if start <= cut < end and float(cut) < high]:
            return float(min(inside, key=lambda cut: abs(cut - middle)))
        if start == start.quantize(unit, context=_EXACT):
            return low
        exponent -= 1


@lru_cache(maxsize=1 << 14)
def _as_written(end: float) -> tuple[float, bool]:
    """The number that an end is written with, and whether that is the float just above it."""
    following = math.nextafter(end, math.inf)
    is_following = math.isfinite(end) and _step(following) > _step(end) and end != 0
    return (following + 0.0, True) if is_following else (end, False)


@lru_cache(maxsize=1 << 14)
def _step(number: float) -> float:
    """The value of its last digit that is not 0."""
    return 10.0 ** max(int(Decimal(repr(number)).normalize().as_tuple().exponent), -320) if number else math.inf


def _sum(one: float, other: float) -> float:
    """As the numbers are written, so that 42.3 - 0.1 is 42.2."""
    return float(Decimal(repr(float(one))) + Decimal(repr(float(other))))


def _text(number: float) -> str:
    return (
        np.format_float_positional(number + 0.0, trim="-")
        if 1e-9 < abs(number) < 1e16
        else f"{number + 0.0!r}".removesuffix(".0")
    )


def _read_number(tokens: Tokens) -> float:
    text = tokens.pop()
    if math.isnan(number := as_number(text)) or "inf" in text:
        raise ConconError(f"{text!r} is not a number. Write a threshold such as age > 47.")
    return number


def _read_attribute(tokens: Tokens) -> str:
    attribute, vocabulary = tokens.attribute(), tokens.vocabulary
    if (
        vocabulary
        and attribute not in vocabulary.scales
        and all(math.isnan(as_number(v)) for v in vocabulary[attribute])
    ):
        raise ConconError(f"the values of {attribute} are not numbers. Name one, as in {quoted(attribute)}=VALUE.")
    return attribute
