"""The probability that a rule holds of objects that are not known for certain.

Objects, and the attributes of each, are taken to be independent. The distribution of the conditions' tallies is
followed from object to object. That is exact for counts. A pair's tally lists earlier objects, so only the likeliest
are followed.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from heapq import nlargest
from itertools import product
from math import prod
from operator import itemgetter

from concon_rules.logic.conditions.base import Tally
from concon_rules.logic.formulas import conditions_of, formula_holds
from concon_rules.logic.rule import Negation, Rule
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.scene import Bounds, Thing

_MOST_STATES, _MOST_STATES_WITH_PAIRS = 4096, 128
_NEGLIGIBLE = 1e-7

State = tuple[Tally, ...]  # one for each condition


class _Reading(dict[str, str]):
    """An object's words, as a part of a tally."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class RuleProbability:
    def __init__(self, rule: Rule) -> None:
        self._rule, self._is_negation = rule.short_form, isinstance(rule, Negation)
        self._conditions = list(dict.fromkeys(c.affirmed for c in conditions_of(self._rule.clauses)))
        self._terms = list(dict.fromkeys(term for condition in self._conditions for term in condition.terms))
        self._compared = {attribute for condition in self._conditions for attribute in condition.compared}
        self._attributes = sorted({term.attribute for term in self._terms} | self._compared)
        has_pairs = any(len(condition.patterns) > 1 for condition in self._conditions)
        self._most_states = _MOST_STATES_WITH_PAIRS if has_pairs else _MOST_STATES

    def __call__(self, percept: Percept) -> float:
        holding = self._of_short_form(percept)
        return 1 - holding if self._is_negation else holding

    def _of_short_form(self, percept: Percept) -> float:
        if percept.is_given:
            return float(formula_holds(self._rule.clauses, percept.scene))
        states: dict[State, float] = {((),) * len(self._conditions): 1.0}
        for detection in percept.detections:
            states = self._after(states, detection, percept.bounds)
        holding = sum(chance for state, chance in states.items() if self._holds(state, percept.bounds))
        return min(1.0, holding / sum(states.values()))

    def _after(self, states: dict[State, float], detection: Detection, bounds: Bounds) -> dict[State, float]:
        """The states with one more object."""
        following = defaultdict(float, {state: chance * (1 - detection.presence) for state, chance in states.items()})
        tallies = [dict.fromkeys(own) for own in zip(*states, strict=True)]
        for thing, belief in self._readings(detection):
            steps = [
                {tally: condition.tallied(tally, thing, bounds) for tally in own}
                for condition, own in zip(self._conditions, tallies, strict=True)
            ]
            for state, chance in states.items():
                following[tuple(map(dict.__getitem__, steps, state))] += chance * detection.presence * belief
        if len(following) <= self._most_states:
            return following
        return dict(nlargest(self._most_states, following.items(), key=itemgetter(1)))

    def _readings(self, detection: Detection) -> Iterator[tuple[Thing, float]]:
        """The ways to describe an object that the rule can tell apart, each with its probability."""
        options = [self._values(attribute, detection) for attribute in self._attributes]
        for reading in product(*options):
            words = _Reading({name: value for name, (value, _) in zip(self._attributes, reading, strict=True) if value})
            if (belief := prod(belief for _, belief in reading)) > _NEGLIGIBLE:
                yield Thing(words, detection.thing.place), belief

    def _values(self, attribute: str, detection: Detection) -> list[tuple[str, float]]:
        """Of the values that pass the same terms, one stands for all. The empty one is a missing value."""
        alike: dict[Hashable, tuple[str, float]] = {}
        for value, belief in (
            detection.beliefs.get(attribute) or {detection.thing.words.get(attribute, ""): 1}
        ).items():
            passed = tuple(term.accepts(value) for term in self._terms if term.attribute == attribute)
            key = value if attribute in self._compared or not value else passed
            first, earlier = alike.get(key, (value, 0.0))
            alike[key] = first, earlier + belief
        return [(value, belief) for value, belief in alike.values() if belief > _NEGLIGIBLE]

    def _holds(self, state: State, bounds: Bounds) -> bool:
        met = {c for c, tally in zip(self._conditions, state, strict=True) if c.is_met_by(tally, bounds)}
        return any(all((c.affirmed in met) != c.negated for c in clause) for clause in self._rule.clauses)
