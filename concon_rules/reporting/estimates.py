"""Accuracies with their counts and 95% confidence intervals, of one run or as the mean of several."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, stdev

from scipy.stats import binomtest
from scipy.stats import t as student

from concon_rules.reporting.tables import Cell
from concon_rules.support.containers import grouped
from concon_rules.support.text import spread

CONFIDENCE = 0.95
_DECIMALS = 6  # beyond these, a count that was computed from a share has only rounding errors
SINGLE_NOTE = "An accuracy is followed by its 95% Wilson interval and its count."
_SPREAD_NOTE = "Several runs give their mean ± standard deviation."
_MEAN_NOTE = (
    "Several runs give their mean ± standard deviation, a 95% interval that allows for both the test examples and "
    "the variation between runs, and the number n of distinct test examples."
)


@dataclass(frozen=True)
class Accuracy:
    """What one run scored. The counts are 0 where they were not recorded."""

    share: float
    examples: int = 0
    effective_examples: float = 0  # of one test set that would be as precise; fewer, if sets are weighted unevenly
    right: int | None = None  # None unless the share is that many of the examples

    @classmethod
    def of(cls, right: int, examples: int) -> "Accuracy":
        return cls(right / examples, examples, examples, right)

    @classmethod
    def weighted(cls, share: float, sizes: Sequence[int], weights: Sequence[float]) -> "Accuracy":
        """A weighted mean over sets of these sizes."""
        return cls(share, sum(sizes), _effective_size(sizes, weights))

    @classmethod
    def over_sets(cls, share: float, sizes: Sequence[int]) -> "Accuracy":
        """A plain mean over sets of these sizes. If they are of one size, it is the accuracy on all of them."""
        if len(set(sizes)) == 1:
            return cls(share, sum(sizes), sum(sizes), round(share * sum(sizes)))
        return cls.weighted(share, sizes, [1] * len(sizes))

    @property
    def count(self) -> str:
        return f"n = {self.examples:,}" if self.right is None else f"{self.right:,}/{self.examples:,}"


@dataclass(frozen=True)
class Estimate:
    shares: tuple[float, ...]  # one a run
    bounds: tuple[float, float] | None = None  # None without counts
    counts: tuple[str, ...] = ()  # of the examples and, if some have no such score, of the runs

    @property
    def mean(self) -> float:
        return fmean(self.shares)


@lru_cache(maxsize=4096)
def interval(right: int, examples: int) -> tuple[float, float]:
    """Wilson's score interval."""
    low, high = binomtest(right, examples).proportion_ci(CONFIDENCE, method="wilson")
    return float(low), float(high)


def single(accuracy: Accuracy | None) -> Estimate | None:
    return estimate([(None, accuracy)])


def estimate(runs: Sequence[tuple[Hashable, Accuracy | None]]) -> Estimate | None:
    """From each run's data set and accuracy. Runs on one data set share its test examples, which count once."""
    scored = [(data, accuracy) for data, accuracy in runs if accuracy]
    shares = tuple(accuracy.share for _, accuracy in scored)
    if not scored or not all(accuracy.examples for _, accuracy in scored):
        return Estimate(shares) if scored else None
    by_data = [[accuracy for _, accuracy in same] for same in grouped(scored, lambda run: run[0])]
    distinct = sum(min(accuracy.examples for accuracy in same) for same in by_data)
    counts = [by_data[0][0].count if len(scored) == 1 else f"n = {distinct:,}"]
    if len(scored) < len(runs):
        counts.append(f"{len(scored)} of {len(runs)} runs")
    return Estimate(shares, _bounds(by_data), tuple(counts))


def _effective_size(sizes: Sequence[float], weights: Sequence[float]) -> float:
    """Of a weighted mean over independent test sets."""
    return sum(weights) ** 2 / sum(weight**2 / size for weight, size in zip(weights, sizes, strict=True))


def _bounds(by_data: Sequence[Sequence[Accuracy]]) -> tuple[float, float]:
    """Wilson's margins for the test examples and Student's for the runs, added in quadrature."""
    shares = [[accuracy.share for accuracy in same] for same in by_data]
    mean = fmean(share for same in shares for share in same)
    sizes = [min(accuracy.effective_examples for accuracy in same) for same in by_data]
    low, high = _wilson(mean, _effective_size(sizes, list(map(len, by_data))))
    # Runs on the same data are not independent of each other when the data varies too.
    margin = _student_margin(shares[0] if len(shares) == 1 else list(map(fmean, shares)))
    return max(0, mean - math.hypot(mean - low, margin)), min(1, mean + math.hypot(high - mean, margin))


def _wilson(share: float, effective_examples: float) -> tuple[float, float]:
    """Counts that are not whole are rounded so that the interval widens."""
    examples = max(1, math.floor(round(effective_examples, _DECIMALS)))
    right = round(share * examples, _DECIMALS)
    return interval(math.floor(right), examples)[0], interval(math.ceil(right), examples)[1]


def _student_margin(values: Sequence[float]) -> float:
    if len(values) == 1:
        return 0
    return float(student.ppf((1 + CONFIDENCE) / 2, len(values) - 1)) * stdev(values) / math.sqrt(len(values))


def as_cell(result: Estimate | None) -> Cell | str:
    if result is None or result.bounds is None:
        return spread(result.shares if result else ())
    low, high = result.bounds
    return Cell(spread(result.shares), (f"{100 * low:.1f}\N{EN DASH}{100 * high:.1f}", *result.counts))


def note_on(results: Iterable[Estimate | None]) -> str:
    """How to read a table of these."""
    shown = [result for result in results if result]
    notes = [SINGLE_NOTE] if any(result.bounds and len(result.shares) == 1 for result in shown) else []
    if any(len(result.shares) > 1 for result in shown):
        notes.append(_MEAN_NOTE if any(result.bounds for result in shown) else _SPREAD_NOTE)
    return " ".join(notes)
