"""Evidence, in nats, from counts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

# Beyond a few thousand scenes, errors of perception recur in patterns, so more scenes are not more evidence.
_MOST_INDEPENDENT_SCENES = 3000
_NATS_A_SCENE_FOR_AN_ABSENCE = 0.007
_LEAST_NOISE = 0.02  # assumed of a cue, or a single misread scene would be worth a further condition


def x_log_x(count: np.ndarray) -> np.ndarray:
    return xlogy(count, count.clip(1e-9))


def information(
    hits: ArrayLike,
    false_hits: ArrayLike,
    positives: ArrayLike,
    negatives: ArrayLike,
    term: Callable[[np.ndarray], np.ndarray] = x_log_x,
) -> np.ndarray:
    """The mutual information between a rule's verdicts and the labels, times the number of scenes.

    This is the rule's log-likelihood ratio at the noise level that suits it best. It is negative for a rule that
    accepts negatives more readily than positives. `term` may be a table of `x_log_x`, for whole numbers.
    """
    hits, false_hits, positives, negatives = map(np.asarray, (hits, false_hits, positives, negatives))
    accepted, total = hits + false_hits, positives + negatives
    joint = term(hits) + term(false_hits) + term(positives - hits) + term(negatives - false_hits)
    mutual = joint - term(accepted) - term(total - accepted) + (term(total) - term(positives) - term(negatives))
    return np.copysign(
        mutual, hits * (negatives / np.maximum(total, 1)) - false_hits * (positives / np.maximum(total, 1))
    )


def strength(accepted: np.ndarray, sizes: ArrayLike) -> np.ndarray:
    """The mean of a rule's accuracy on the negatives and on the positives, from how many of each it accepts."""
    shares = accepted / np.maximum(sizes, 1)
    return (1 - shares[..., 0] + shares[..., 1]) / 2


def agreement(strengths: np.ndarray) -> np.ndarray:
    """A rule's log-likelihood ratio for each scene, where a label is as likely to be wrong on either side of it."""
    right = (strengths - _LEAST_NOISE).clip(0.5)
    return np.log(2) + x_log_x(right) + x_log_x(1 - right)


def evidence_weight(scenes: float) -> float:
    return min(1.0, _MOST_INDEPENDENT_SCENES / max(scenes, 1))


def absence_cost(scenes: float) -> float:
    """What each negated condition must earn beyond its length: a missed or misread object can make any absence true."""
    return _NATS_A_SCENE_FOR_AN_ABSENCE * scenes * evidence_weight(scenes)


def shortfall(observed: ArrayLike, expected: ArrayLike, trials: ArrayLike) -> np.ndarray:
    """How surprising it is that so few trials succeeded: the binomial log-likelihood ratio, or 0 if enough did."""
    observed, trials = np.asarray(observed, float), np.maximum(trials, 1e-9)
    expected = np.clip(expected, 1e-9 * trials, (1 - 1e-9) * trials)
    ratio = xlogy(observed, observed / expected) + xlogy(trials - observed, (trials - observed) / (trials - expected))
    return np.where(observed < expected, ratio, 0.0)
