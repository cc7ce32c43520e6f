"""Which objects a scene holds: uniform among the scenes that meet a task's conditions."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from concon_rules.logic.conditions import Condition, Count, Pattern, conditions_of, matches, needs_places
from concon_rules.logic.rules import Rule
from concon_rules.scenes.scene import Thing
from concon_rules.support.errors import ConconError

MAX_PATTERNS = 14  # "at least three cubes" counts as two


class SceneSampler:
    """Draws scenes in which every `true` rule holds and no `false` rule does.

    Counting the completions of each partial scene makes the draw exact. So it cannot loop, an impossible
    request shows at once, and the free objects are independent: there are no twins to leak the label.
    """

    def __init__(self, true: Sequence[Rule], false: Sequence[Rule], objects: int) -> None:
        most = _counted_patterns([*true, *false])
        if math.prod(top + 1 for top in most.values()) > 2**MAX_PATTERNS:
            raise ConconError(f"The rule and confounders have more than {MAX_PATTERNS} patterns. Use fewer.")
        # A state is how many objects so far match each pattern, as the digits of one number.
        shape = [top + 1 for top in most.values()]
        tallies = dict(zip(most, np.indices(shape).reshape(len(shape), -1), strict=True))
        words = [*true, *false][0].vocabulary
        self.kinds = [dict(zip(words, values, strict=True)) for values in product(*words.values())]
        things = list(map(Thing, self.kinds))
        following = [
            tally[:, None] + [matches(pattern, thing) for thing in things] for pattern, tally in tallies.items()
        ]
        self._next = np.ravel_multi_index(following, shape, mode="clip")  # (states, kinds)

        def holds(rule: Rule) -> np.ndarray:
            by_clause = [
                [(tallies[c.pattern] >= c.least) != c.negated for c in _counts(clause)] for clause in rule.clauses
            ]
            return np.any([np.all(conditions, axis=0) for conditions in by_clause], axis=0)

        self._completions = [np.all([*map(holds, true), *(~holds(rule) for rule in false)], axis=0).astype(float)]
        for _ in range(objects):
            self._completions.insert(0, self._completions[0][self._next].mean(axis=1))

    @property
    def possible(self) -> bool:
        return bool(self._completions[0][0] > 0)

    def draw(self, rng: np.random.Generator) -> list[int]:
        """Each object's position in `kinds`."""
        kinds, state = [], 0
        for completions in self._completions[1:]:
            weights = completions[self._next[state]]
            kinds.append(int(rng.choice(len(self.kinds), p=weights / weights.sum())))
            state = self._next[state, kinds[-1]]
        return kinds


def _counts(conditions: Iterable[Condition]) -> list[Count]:
    return [condition for condition in conditions if isinstance(condition, Count) and not needs_places(condition)]


def _counted_patterns(rules: Sequence[Rule]) -> dict[Pattern, int]:
    """Each pattern, with the number of objects beyond which no rule counts."""
    most: dict[Pattern, int] = {}
    for rule in rules:
        conditions = conditions_of(rule.clauses)
        if len(_counts(conditions)) < len(conditions):
            raise ConconError(
                f"Scenes cannot be generated for '{rule}', which speaks of places or pairs. "
                "Say only how many objects of some kinds there are."
            )
        for count in _counts(conditions):
            most[count.pattern] = max(count.least, most.get(count.pattern, 0))
    return most
