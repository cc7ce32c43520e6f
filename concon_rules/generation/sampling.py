"""Which objects a scene holds: uniform among the scenes that meet a task's conditions."""

from collections.abc import Sequence

import numpy as np

from concon_rules.errors import ConconError
from concon_rules.induction.probability import PatternStates
from concon_rules.induction.rules import Rule, patterns_in
from concon_rules.vocabulary import KINDS

MAX_PATTERNS = 14


class SceneSampler:
    """Draws scenes in which every `true` rule holds and no `false` rule does.

    Counting the completions of each partial scene makes the draw exact. So it cannot loop, an impossible
    request shows at once, and the free objects are independent: there are no twins to leak the label.
    """

    def __init__(self, true: Sequence[Rule], false: Sequence[Rule], objects: int) -> None:
        patterns = patterns_in(clause for rule in (*true, *false) for clause in rule.clauses)
        if len(patterns) > MAX_PATTERNS:
            raise ConconError(f"The rule and confounders have more than {MAX_PATTERNS} patterns. Use fewer.")
        matching = PatternStates([*true, *false])
        states, self._matched = matching.states, matching.of_kind
        accepted = np.all([*map(matching.holds, true), *(~matching.holds(rule) for rule in false)], axis=0)
        self._completions = [accepted.astype(float)]
        for _ in range(objects):
            self._completions.insert(0, self._completions[0][states[:, None] | self._matched].mean(axis=1))

    @property
    def possible(self) -> bool:
        return bool(self._completions[0][0] > 0)

    def draw(self, rng: np.random.Generator) -> list[int]:
        kinds, state = [], 0
        for completions in self._completions[1:]:
            weights = completions[state | self._matched]
            kinds.append(int(rng.choice(len(KINDS), p=weights / weights.sum())))
            state |= self._matched[kinds[-1]]
        return kinds
