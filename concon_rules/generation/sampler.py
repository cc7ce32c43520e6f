"""Which objects a scene holds: uniform among the scenes whose counts of objects allow some rules' truth values."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.conditions.count import OPPOSITE_HALVES
from concon_rules.logic.formulas import conditions_of
from concon_rules.logic.patterns import Pattern, matches, pattern_of
from concon_rules.logic.rule import Rule
from concon_rules.scenes.scene import Thing
from concon_rules.scenes.vocabulary import Vocabulary

_MOST_STATES = 2**14  # fourteen patterns, or fewer where a rule counts beyond one


@cache
def all_kinds(vocabulary: Vocabulary) -> list[dict[str, str]]:
    """Every full description of an object."""
    return [dict(zip(vocabulary, values, strict=True)) for values in product(*vocabulary.values())]


@cache
def matching_kinds(pattern: Pattern, vocabulary: Vocabulary) -> np.ndarray:
    return np.array([matches(pattern, Thing(kind)) for kind in all_kinds(vocabulary)])


def all_met(true: Sequence[Formula], false: Sequence[Formula], met: Callable[[Condition], np.ndarray]) -> np.ndarray:
    """Where every `true` formula holds and every `false` one fails.

    `met` is asked about a condition and about its negation apart, so it may leave a case open or count it both ways.
    """
    holds = [np.any([np.all([*map(met, clause)], axis=0) for clause in formula], axis=0) for formula in true]
    fails = [np.any([met(c.negation()) for c in clause], axis=0) for formula in false for clause in formula]
    return np.all(holds + fails, axis=0)


class SceneSampler:
    """Draws the objects of scenes in which every `true` rule can hold and every `false` rule can fail.

    Counting the completions of each partial scene makes the draw uniform. So it cannot loop, an impossible
    request shows at once, and the free objects are independent: there are no twins to leak the label.

    It is `exact` where the rules only count objects, and of few enough patterns. Otherwise it draws from a superset
    of the wanted scenes, and the caller rejects the rest.
    """

    def __init__(self, true: Sequence[Rule], false: Sequence[Rule], objects: int) -> None:
        vocabulary = [*true, *false][0].vocabulary
        self.kinds = all_kinds(vocabulary)
        wanted = [tuple(map(_with_both_halves, rule.clauses)) for rule in true]
        unwanted = [rule.clauses for rule in false]
        conditions = [condition for formula in wanted + unwanted for condition in conditions_of(formula)]
        most = _tallied_patterns(conditions, vocabulary, objects)
        self.exact = all(_only_counts(c) and {*c.patterns} <= most.keys() for c in conditions)

        # A state is how many objects so far match each pattern, as the digits of one number.
        shape = [top + 1 for top in most.values()]
        tallies = dict(zip(most, np.indices(shape).reshape(len(shape), -1), strict=True))
        following = [tally[:, None] + matching_kinds(pattern, vocabulary) for pattern, tally in tallies.items()]
        self._next = np.ravel_multi_index(following, shape, mode="clip")  # (states, kinds)

        def may_be_met(condition: Condition) -> np.ndarray:
            counts = [count for count in _needed_counts(condition) if count.pattern in tallies]
            if not counts or (condition.negated and not _only_counts(condition)):
                return np.ones(len(self._next), bool)
            return np.all([tallies[count.pattern] >= count.least for count in counts], axis=0) != condition.negated

        self._completions = [all_met(wanted, unwanted, may_be_met).astype(float)]
        for _ in range(objects):
            self._completions.insert(0, self._completions[0][self._next].mean(axis=1))

    @property
    def possible(self) -> bool:
        """False only where no scene will do."""
        return bool(self._completions[0][0] > 0)

    def draw(self, rng: np.random.Generator) -> list[int]:
        """Each object's position in `kinds`."""
        return self.draw_many(1, rng)[0].tolist()

    def draw_many(self, scenes: int, rng: np.random.Generator) -> np.ndarray:
        """A row a scene."""
        columns, states = [], np.zeros(scenes, int)
        for completions in self._completions[1:]:
            distinct, rows = np.unique(states, return_inverse=True)
            cumulative = completions[self._next[distinct]].cumsum(axis=1)
            cumulative /= cumulative[:, -1:]
            columns.append((cumulative[rows] > rng.random((scenes, 1))).argmax(axis=1))
            states = self._next[states, columns[-1]]
        return np.column_stack(columns)


def _only_counts(condition: Condition) -> bool:
    return isinstance(condition, Count) and not condition.half


def _needed_counts(condition: Condition) -> list[Count]:
    """The objects without which a condition, its negation aside, cannot hold."""
    return [Count(need.pattern, need.least) for need in condition.needs()]


def _with_both_halves(clause: Clause) -> Clause:
    """Add that k objects in one half and m in the opposite one are k + m in all."""
    halved = [condition for condition in clause if isinstance(condition, Count) and not condition.negated]
    return clause + tuple(
        Count(_shared(one.pattern, other.pattern), one.least + other.least)
        for one, other in product(halved, repeat=2)
        if (one.half, other.half) in OPPOSITE_HALVES
    )


def _shared(one: Pattern, other: Pattern) -> Pattern:
    return pattern_of({*one} & {*other})


def _tallied_patterns(conditions: Sequence[Condition], vocabulary: Vocabulary, objects: int) -> dict[Pattern, int]:
    """Patterns, each with the number of objects beyond which no rule counts.

    Of too many, the rarest are kept, since chance supplies the common ones.
    """
    most: dict[Pattern, int] = {}
    for count in (count for condition in conditions for count in _needed_counts(condition)):
        most[count.pattern] = min(max(count.least, most.get(count.pattern, 0)), objects)
    rarest_first = sorted(most, key=lambda pattern: matching_kinds(pattern, vocabulary).mean() ** most[pattern])
    while math.prod(top + 1 for top in most.values()) > _MOST_STATES:
        del most[rarest_first.pop()]
    return most
