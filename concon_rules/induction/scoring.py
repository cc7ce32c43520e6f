"""Evidence for a hypothesis, in nats, from its counts on a task."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy


def _code_length(some: ArrayLike, total: ArrayLike) -> np.ndarray:
    """The cost of saying which `some` of `total` things are special."""
    share = np.asarray(some) / np.maximum(total, 1)
    return -xlogy(some, share) - xlogy(np.subtract(total, some), 1 - share)


def information(hits: np.ndarray, alarms: np.ndarray, positives: ArrayLike, negatives: ArrayLike) -> np.ndarray:
    """What a rule's verdicts say about the labels, at the noise level that suits the rule best.

    Negative for a rule that is wrong more often than right.
    """
    total, accepted = np.add(positives, negatives), hits + alarms
    remaining = _code_length(hits, accepted) + _code_length(positives - hits, total - accepted)
    return np.sign(hits / positives - alarms / negatives) * (_code_length(positives, total) - remaining)


def surprise(hits: np.ndarray, positives: ArrayLike, chance: np.ndarray) -> np.ndarray:
    """How much of a coincidence it would be for so many positives to satisfy the rule."""
    expected = -hits * np.log(chance) - (positives - hits) * np.log1p(-chance)
    return np.sign(hits / positives - chance) * (expected - _code_length(hits, positives))


def evidence(
    hits: np.ndarray, alarms: np.ndarray, chance: np.ndarray, positives: ArrayLike, negatives: ArrayLike
) -> np.ndarray:
    hits, alarms, chance = hits.astype(float), alarms.astype(float), chance.astype(float).clip(1e-9, 1 - 1e-9)
    return information(hits, alarms, positives, negatives) + surprise(hits, positives, chance)
