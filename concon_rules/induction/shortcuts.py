"""The single patterns that predict one task's labels by themselves."""

import numpy as np

from concon_rules.induction.totals import Sides
from concon_rules.logic.conditions import Pattern

_MOST_SHORTCUTS = 3
_WORST_ERROR = 0.6  # of what guessing the commoner class gets wrong
_NEARLY_AS_GOOD, _SLACK = 1.3, 0.04


def separating_patterns(sides: Sides) -> list[Pattern]:
    """The best pattern and those nearly as good, unless all are poor. One of them may be the rule itself."""
    negatives, positives = sides
    patterns, guessing = list(positives.patterns), min(sides.sizes)
    if not patterns or not guessing:
        return []
    errors = np.array([positives.scenes - positives.patterns[p] + negatives.patterns[p] for p in patterns])
    limit = min(_NEARLY_AS_GOOD * errors.min() + _SLACK * guessing, _WORST_ERROR * guessing)
    chosen: list[Pattern] = []
    for at in sorted(np.flatnonzero(errors <= limit), key=lambda at: (len(patterns[at]), errors[at])):
        # "A small metal object" adds nothing to "a metal object" in a task where everything is small.
        if not any(set(other) <= set(patterns[at]) for other in chosen):
            chosen.append(patterns[at])
    return chosen[:_MOST_SHORTCUTS]
