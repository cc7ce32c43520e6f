"""The evidence of counts, in nats. Everything here is a function of arrays of counts, and knows nothing of rules.

The last axis of `sizes` and `accepted` is (negatives, positives), and that of `errors` (false positives, misses).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from concon_rules.induction.model.constants import CLEAR, LENGTH_TO_PREDICT, MOST_MISREAD, NOISIEST, PRIOR_COUNT

NEGATIVES, POSITIVES = 0, 1
# What a search maximises: of the negatives and the positives that rules accept, and of how many there are of each.
Measure = Callable[[np.ndarray, np.ndarray, Any, Any], np.ndarray]


def share(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """0 of nothing."""
    return np.asarray(part / np.maximum(whole, 1e-12))


def marginal(one: np.ndarray | float, other: np.ndarray | float) -> np.ndarray:
    """The log probability of a sequence with these counts of two outcomes, whose rate is unknown."""
    return betaln(one + PRIOR_COUNT, other + PRIOR_COUNT) - betaln(PRIOR_COUNT, PRIOR_COUNT)


def as_errors(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """It is its own inverse, so it also turns errors into the scenes accepted."""
    return np.where([False, True], sizes - accepted, accepted)


def lift(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Twice the balanced accuracy, less 1."""
    shares = share(accepted, sizes)
    return (shares[..., POSITIVES] - shares[..., NEGATIVES]) * (sizes.min(axis=-1) > 0)


def label_evidence(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The log Bayes factor of one rate of positives where a rule holds and another where it fails, against one rate.

    A rule that goes against the label has that much evidence against it.
    """
    rejected = sizes - accepted
    apart = marginal(accepted[..., 0], accepted[..., 1]) + marginal(rejected[..., 0], rejected[..., 1])
    evidence = apart - marginal(sizes[..., 0], sizes[..., 1])
    return np.where(lift(accepted, sizes) > 0, evidence, -np.abs(evidence))


def tabled_evidence(most: int) -> Measure:
    """`label_evidence` of whole counts up to some limit, looked up. That is several times as fast."""
    counts = np.arange(most + 1)
    of_one, of_both = gammaln(counts + PRIOR_COUNT).take, gammaln(counts + 2 * PRIOR_COUNT).take

    def of_two(one: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
        return of_one(one) + of_one(other) - of_both(one + other)

    def measure(false: np.ndarray, true: np.ndarray, negatives: Any, positives: Any) -> np.ndarray:
        apart = of_two(false, true) + of_two(negatives - false, positives - true)
        apart -= of_two(negatives, positives) + of_two(0, 0)
        return np.where(true * negatives > false * positives, apart, -np.abs(apart))

    return measure


def accuracy_evidence(false: np.ndarray, true: np.ndarray, negatives: Any, positives: Any) -> np.ndarray:
    """The evidence of a balanced accuracy against a coin, as if from as many scenes as would give it its variance.

    It is scaled, so that a rule's length counts only in part against it.
    """
    gain = share(true, positives) - share(false, negatives)
    right, wrong = (1 + gain) / 2, (1 - gain) / 2
    scenes = share(4 * negatives * positives, negatives + positives)
    return np.sign(gain) * scenes * (xlogy(right, 2 * right) + xlogy(wrong, 2 * wrong)) / LENGTH_TO_PREDICT


def difference(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The log Bayes factor of a rate for each group on the last axis, against one rate for all."""
    others = sizes - counts
    return marginal(counts, others).sum(axis=-1) - marginal(counts.sum(axis=-1), others.sum(axis=-1))


def information(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """n I(accepted; group), for the groups on the last axis."""

    def entropy(some: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return xlogy(whole, whole) - xlogy(some, some) - xlogy(whole - some, whole - some)

    sizes = np.broadcast_to(sizes, accepted.shape)
    return entropy(accepted.sum(axis=-1), sizes.sum(axis=-1)) - entropy(accepted, sizes).sum(axis=-1)


def shortfall(found: float, expected: float, scenes: float) -> float:
    """The log likelihood ratio for fewer of some scenes having been found than chance expects. 0 if as many were."""
    if found >= expected:
        return 0.0
    others, others_expected = scenes - found, max(scenes - expected, PRIOR_COUNT)
    return float(xlogy(found, found / expected) + xlogy(others, others / others_expected))


# The three ways in which errors can fail to be noise. Each takes (..., tasks, 2), with zeros for tasks to leave out.


def are_too_many(errors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Beside the errors of always guessing the larger class, so that a rare class is not held to less."""
    return errors.sum(axis=(-2, -1)) > 2 * NOISIEST * sizes.sum(axis=-2).min(axis=-1)


def are_one_sided(errors: np.ndarray, sizes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """Wrong labels fall on both sides alike, whether the classes were sized before they went wrong or after.

    Misreading does not: a positive is lost if any of a clause's `conditions` is misread.
    """
    errors, sizes = errors.sum(axis=-2), sizes.sum(axis=-2)
    uneven = np.ones(errors.shape[:-1], bool)
    for totals in (sizes, errors + (sizes - errors)[..., ::-1]):  # by label, then by the rule's answer
        rates = share(errors, totals)
        excess = rates[..., POSITIVES] - rates[..., NEGATIVES]
        uneven &= ((excess > MOST_MISREAD * conditions) | (-excess > MOST_MISREAD)) & (difference(errors, totals) > 0)
    return uneven


def drift(errors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether the error rate differs between tasks, by more than misreading could make it."""
    wrong, scenes = errors.sum(axis=-1), sizes.sum(axis=-1)
    rates = share(wrong, scenes)
    span = rates.max(axis=-1) - np.where(scenes > 0, rates, 1).min(axis=-1)
    return (difference(wrong, scenes) > CLEAR) & (span > MOST_MISREAD)
