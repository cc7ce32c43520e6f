"""Best-first local search over rules. It sees conditions only as bits and lengths.

A move fills one gap: given the other clauses and a part of a clause, every condition of the pool is tried at once.
That adds or swaps a condition, starts a clause, or copies a clause with one condition changed.
"""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest

import numpy as np

from concon_rules.induction.model.constants import PRIOR_COUNT
from concon_rules.induction.model.evidence import Measure
from concon_rules.logic.bitsets import pack, popcount
from concon_rules.logic.language import CLAUSE_COST, Language

_OPEN = 3  # rules whose moves are tried in one round
_PATIENCE, _MOST_ROUNDS = 1, 20  # rounds without a better rule, and in all
_KEPT_A_GAP = 2
_FOLLOWED = 4  # first conditions of a clause that are followed up. Later ones get half as many as the one before
_CHUNK = 100_000  # integers that are combined at once, so that they stay in the processor's cache

RowClause = frozenset[int]  # rows of the pool. With n conditions, row n + i is the negation of row i
RowRule = frozenset[RowClause]
Gap = tuple[RowRule, RowClause]  # the other clauses, and the start of one more
_NO_CONDITION: RowClause = frozenset()


class Objective:
    """The evidence of the labels, summed over strata of the scenes, so that what divides those earns nothing."""

    def __init__(self, truth: np.ndarray, labels: np.ndarray, strata: np.ndarray, measure: Measure) -> None:
        members = [(strata == stratum) & (labels == label) for stratum in np.unique(strata) for label in (False, True)]
        # Each group of scenes gets whole integers of its own.
        self.bits = np.concatenate([pack(truth[:, group]) for group in members], axis=1)
        by_group = [pack(np.ones(group.sum(), bool)) for group in members]
        self.everywhere = np.concatenate(by_group)
        ends = np.cumsum([len(integers) for integers in by_group]).tolist()
        self._groups = [slice(*edges) for edges in zip([0, *ends], ends, strict=False)]
        self._sizes = [int(group.sum()) for group in members]
        self._count_type = np.min_scalar_type(max(self._sizes))  # narrow sums are the fastest
        self._measure = measure
        self.log = np.log(np.arange(len(labels) + 1) + PRIOR_COUNT).take

    def counts(self, bits: np.ndarray) -> np.ndarray:
        """(groups, rules, columns), from (rules, integers, columns). Negatives and positives take turns."""
        ones = popcount(bits)
        return np.stack([ones[:, group].sum(axis=1, dtype=self._count_type) for group in self._groups]).astype(np.intp)

    def evidence(self, counts: np.ndarray) -> np.ndarray:
        of_strata = (
            self._measure(counts[at], counts[at + 1], *self._sizes[at : at + 2]) for at in range(0, len(counts), 2)
        )
        return sum(of_strata, np.zeros(counts.shape[1:]))


class Search:
    def __init__(
        self, objective: Objective, costs: np.ndarray, families: np.ndarray | None, language: Language, effort: int = 1
    ) -> None:
        """`costs` has each condition's length and then each negation's, infinite for one that may not be used.

        Of those with one number in `families`, such as an attribute's thresholds, only the best is followed.
        """
        self._objective, self._language, self._effort = objective, language, effort
        self._rows = np.concatenate([objective.bits, objective.bits ^ objective.everywhere])
        self._costs = costs
        # Of conditions that hold of the same scenes only the shortest is tried, or they would fill the beam.
        by_cost = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
        shortest = np.array(list({self._rows[row].tobytes(): row for row in by_cost[::-1].tolist()}.values()), int)
        columns = np.unique(shortest % max(len(objective.bits), 1))
        self._columns = np.ascontiguousarray(objective.bits[columns].T)
        options = np.concatenate([columns, columns + len(objective.bits)])
        self._options = options.tolist()
        self._option_costs = np.where(np.isin(options, shortest), costs[options], np.inf)
        self._families = None if families is None else families[options]
        self._clauses: dict[RowClause, tuple[np.ndarray, float]] = {}
        self._filled: set[Gap] = set()
        self.scores: dict[RowRule, float] = {}  # of every rule that was met

    def run(self, starts: Sequence[RowRule]) -> None:
        """One of the starts may be the rule of no clause."""
        if not self._options:
            return
        self._meet(starts)
        expanded: set[RowRule] = set()
        opened, best, idle = list(starts), -np.inf, 0
        for _ in range(_MOST_ROUNDS):
            expanded.update(opened)
            self._meet(shorter for rule in opened for shorter in _shorter(rule))
            gaps = [gap for rule in opened for gap in self._gaps(rule)]
            while gaps := [gap for gap in dict.fromkeys(gaps) if gap not in self._filled]:
                self._filled.update(gaps)
                gaps = self._fill(gaps)
            now = max(self.scores.values(), default=-np.inf)
            best, idle = max(best, now), 0 if now > best else idle + 1
            waiting = (rule for rule in self.scores if rule not in expanded)
            opened = nlargest(_OPEN * self._effort, waiting, key=self.scores.__getitem__)
            if idle >= _PATIENCE + (self._effort > 1) or not opened:
                break

    def length(self, rule: RowRule) -> float:
        return sum(self._clause(clause)[1] for clause in rule)

    def _gaps(self, rule: RowRule) -> Iterator[Gap]:
        has_room = len(rule) < self._language.clauses
        if has_room:
            yield rule, _NO_CONDITION
        for clause in rule:
            rest = rule - {clause}
            yield rest, _NO_CONDITION
            if len(clause) < self._language.conditions:
                yield rest, clause
            for condition in clause if len(clause) > 1 else ():
                yield rest, clause - {condition}
                if has_room:
                    yield rule, clause - {condition}

    def _fill(self, gaps: Sequence[Gap]) -> list[Gap]:
        """Score each gap's best conditions, and return the gaps that follow from its most promising ones."""
        objective = self._objective
        covered = np.stack([self._covered(rest) for rest, _ in gaps])
        open_scenes = np.stack([self._clause(start)[0] for _, start in gaps]) & ~covered
        before, within = (objective.counts(bits[..., None]) for bits in (covered, open_scenes))
        step = max(1, _CHUNK // self._columns.size)
        chunks = (open_scenes[at : at + step, :, None] & self._columns for at in range(0, len(gaps), step))
        added = np.concatenate(list(map(objective.counts, chunks)), axis=1)
        added = np.concatenate([added, within - added], axis=2)
        negatives, positives = added[0::2].sum(axis=0), added[1::2].sum(axis=0)
        all_negatives, all_positives = within[0::2].sum(axis=0), within[1::2].sum(axis=0)
        # A condition has to turn some negative away, and leave some positive.
        lengths = np.array([self.length(rest) + self._clause(start)[1] for rest, start in gaps])[:, None]
        costs = np.where((positives > 0) & (negatives < all_negatives), lengths + self._option_costs, np.inf)
        scores = objective.evidence(before + added) - costs
        for number, at in _largest(scores, _KEPT_A_GAP, self._families):
            rest, start = gaps[number]
            self.scores[rest | {start | {self._options[at]}}] = round(scores[number, at], 6)

        # An unfinished clause may harm the rule, so it is judged by FOIL's gain: how much purer its positives are.
        purity = objective.log(positives) - objective.log(positives + negatives)
        gains = positives * (purity - objective.log(all_positives) + objective.log(all_positives + all_negatives))
        gains -= costs - lengths
        widths = np.array([max(1, _FOLLOWED * self._effort >> len(start)) for _, start in gaps])
        chosen = [(number, at) for number, at in _largest(gains, widths, self._families) if gains[number, at] > 0]
        numbers, ats = np.array(chosen, int).reshape(-1, 2).T
        if_pure = before[:, numbers, 0] + added[:, numbers, ats] * (np.arange(len(added)) % 2)[:, None]
        following, best = [], max(self.scores.values(), default=-np.inf)
        for (number, at), at_best in zip(chosen, objective.evidence(if_pure) - costs[numbers, ats], strict=True):
            rest, start = gaps[number]
            clause = start | {self._options[at]}
            if negatives[number, at] and len(clause) < self._language.conditions and (at_best > best or not rest):
                following.append((rest, clause))
            # A clause may blur two. Keep its purest part, and let another clause take what that loses.
            if len(rest) + 1 < self._language.clauses and self.scores.get(rest | {start}) == best:
                following += [(rest | {clause}, start), (rest | {clause}, _NO_CONDITION)]
        return following

    def _meet(self, rules: Iterable[RowRule]) -> None:
        if new := [rule for rule in rules if rule and rule not in self.scores]:
            counts = self._objective.counts(np.stack(list(map(self._covered, new)))[..., None])
            for rule, evidence in zip(new, self._objective.evidence(counts)[:, 0], strict=True):
                self.scores[rule] = round(evidence - self.length(rule), 6)

    def _clause(self, clause: RowClause) -> tuple[np.ndarray, float]:
        """Its bits and its length."""
        if clause not in self._clauses:
            rows = sorted(clause)
            bits = np.bitwise_and.reduce(self._rows[rows]) & self._objective.everywhere
            self._clauses[clause] = bits, CLAUSE_COST + float(self._costs[rows].sum())
        return self._clauses[clause]

    def _covered(self, rule: RowRule) -> np.ndarray:
        bits = 0 * self._objective.everywhere
        for clause in rule:
            bits |= self._clause(clause)[0]
        return bits


def _shorter(rule: RowRule) -> Iterator[RowRule]:
    for clause in rule:
        yield rule - {clause}
        yield from (rule - {clause} | {clause - {condition}} for condition in clause if len(clause) > 1)


def _largest(values: np.ndarray, most: np.ndarray | int, families: np.ndarray | None) -> Iterator[tuple[int, int]]:
    """The row and column of the `most` largest in each row, without minus infinity. Of equals, the earlier is first."""
    values, rows = values.copy(), np.arange(len(values))
    for turn in range(np.max(most)):
        columns = values.argmax(axis=1)
        wanted = (values[rows, columns] > -np.inf) & (turn < most)
        yield from zip(rows[wanted].tolist(), columns[wanted].tolist(), strict=True)
        values[(rows, columns) if families is None else families == families[columns, None]] = -np.inf
