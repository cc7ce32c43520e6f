"""The probability that a rule holds of objects that are not known for certain.

Objects, and the attributes of each, are taken to be independent. The distribution of a small state is followed from
object to object. That is exact for counts. With pairs, the state must list earlier objects, so only the likeliest
states are followed.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from heapq import nlargest
from itertools import product
from math import prod
from operator import itemgetter

from concon_rules.logic.conditions import (
    Condition,
    Count,
    Pair,
    conditions_of,
    formula_holds,
    in_half,
    matches,
    patterns_of,
    related,
    words_of,
)
from concon_rules.logic.rule import Negation, Rule
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.scene import Bounds, Thing

_MOST_STATES, _MOST_STATES_WITH_PAIRS = 4096, 128
_NEGLIGIBLE = 1e-7

Tallies = tuple[int, ...]  # for each condition: the objects counted so far, or whether a pair was found
State = tuple[Tallies, tuple[int, ...]]  # and the earlier readings that could be half of a pair


class RuleProbability:
    def __init__(self, rule: Rule) -> None:
        self._rule, self._is_negation = rule.short_form, isinstance(rule, Negation)
        rule = rule.short_form
        self._conditions = list(dict.fromkeys(c._replace(negated=False) for c in conditions_of(rule.clauses)))
        self._needed = tuple(c.least if isinstance(c, Count) else 1 for c in self._conditions)
        self._pairs = [condition for condition in self._conditions if isinstance(condition, Pair)]
        self._words = {word for condition in self._conditions for word in words_of(condition)}
        self._shared = {pair.relation.attribute for pair in self._pairs} - {""}
        self._attributes = sorted({word.attribute for word in self._words} | self._shared)

    def __call__(self, percept: Percept) -> float:
        holding = self._of_short_form(percept)
        return 1 - holding if self._is_negation else holding

    def _of_short_form(self, percept: Percept) -> float:
        if percept.is_given:
            return float(formula_holds(self._rule.clauses, percept.scene))
        states: dict[State, float] = {((0,) * len(self._conditions), ()): 1.0}
        readings: list[Thing] = []
        for detection in percept.detections:
            states = self._after(states, detection, readings, percept.bounds)
        holding = sum(chance for (tallies, _), chance in states.items() if self._holds(tallies))
        return min(1.0, holding / sum(states.values()))

    def _after(
        self, states: dict[State, float], detection: Detection, readings: list[Thing], bounds: Bounds
    ) -> dict[State, float]:
        """The states with one more object. Its readings are added to `readings`."""
        following = defaultdict(float, {state: chance * (1 - detection.presence) for state, chance in states.items()})
        for thing, belief in self._readings(detection):
            readings.append(thing)
            may_pair = any(matches(pattern, thing) for pair in self._pairs for pattern in patterns_of(pair))
            added: dict[tuple[int, ...], tuple[bool, ...]] = {}
            for (tallies, earlier), chance in states.items():
                if earlier not in added:
                    others = [readings[at] for at in earlier]
                    added[earlier] = tuple(_adds_to(c, thing, others, bounds) for c in self._conditions)
                counted = _counted(tallies, added[earlier], self._needed)
                following[counted, earlier + (len(readings) - 1,) * may_pair] += chance * detection.presence * belief
        most = _MOST_STATES_WITH_PAIRS if self._pairs else _MOST_STATES
        return following if len(following) <= most else dict(nlargest(most, following.items(), key=itemgetter(1)))

    def _readings(self, detection: Detection) -> Iterator[tuple[Thing, float]]:
        """The ways to describe an object that the rule can tell apart, each with its probability."""
        options = []
        for attribute in self._attributes:
            known = detection.thing.words.get(attribute)
            merged: dict[str | None, float] = defaultdict(float)
            for value, belief in (detection.beliefs.get(attribute) or {known or "": 1.0}).items():
                matters = value and (attribute in self._shared or (attribute, value) in self._words)
                merged[value if matters else None] += belief
            options.append([(attribute, value, belief) for value, belief in merged.items() if belief > _NEGLIGIBLE])
        for reading in product(*options):
            words = {attribute: value for attribute, value, _ in reading if value is not None}
            if (belief := prod(belief for _, _, belief in reading)) > _NEGLIGIBLE:
                yield Thing(words, detection.thing.place), belief

    def _holds(self, tallies: Tallies) -> bool:
        met = {c for c, tally, needed in zip(self._conditions, tallies, self._needed, strict=True) if tally == needed}
        return any(
            all((c._replace(negated=False) in met) != c.negated for c in clause) for clause in self._rule.clauses
        )


@lru_cache(_MOST_STATES)
def _counted(tallies: Tallies, added: tuple[bool, ...], needed: Tallies) -> Tallies:
    return tuple(map(min, map(sum, zip(tallies, added, strict=True)), needed))


def _adds_to(condition: Condition, thing: Thing, earlier: list[Thing], bounds: Bounds) -> bool:
    if isinstance(condition, Count):
        return matches(condition.pattern, thing) and in_half(condition.half, thing, bounds)
    return any(
        matches(condition.first, one)
        and matches(condition.second, two)
        and related(condition.relation, one, two, bounds)
        for other in earlier
        for one, two in ((thing, other), (other, thing))
    )
