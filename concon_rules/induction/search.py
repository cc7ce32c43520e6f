"""Local search for rules that fit one task: a beam search grows each clause, and a rule changes a clause at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from concon_rules.induction.language import Language, clause_cost
from concon_rules.induction.scoring import information, x_log_x
from concon_rules.logic.bitsets import pack
from concon_rules.support.bits import popcount

BEAM_WIDTH = 4
_MOST_MOVES = 12
_FALSE_HIT_WEIGHT = 4  # in positives, when a clause is to be pure
_MISS_WEIGHT = 6  # in negatives, when a clause is to keep its positives
_LEAST_GAIN = 1e-3  # nats; less is rounding

Clause = frozenset[int]  # rows of the pool
Rule = frozenset[Clause]


class Objective:
    """Information about the labels, less description length.

    `strata` divides the scenes. Information is summed within each stratum, so what divides them earns nothing.
    """

    def __init__(self, truth: np.ndarray, labels: np.ndarray, strata: np.ndarray, costs: np.ndarray) -> None:
        members = [(strata == stratum) & (labels == label) for stratum in np.unique(strata) for label in (False, True)]
        # Each group of scenes gets whole integers of its own, and conditions lie along the fast axis.
        self.bits = np.ascontiguousarray(np.concatenate([pack(truth[:, group]) for group in members], axis=1).T)
        by_group = [pack(np.ones(group.sum(), bool)) for group in members]
        self.everywhere = np.concatenate(by_group)
        ends = np.cumsum([len(integers) for integers in by_group]).tolist()
        self._groups = [slice(*edges) for edges in zip([0, *ends], ends, strict=False)]
        self._x_log_x = x_log_x(np.arange(len(labels) + 1.0)).take
        self.sizes, self.costs = self.counts(self.everywhere[:, None]), costs

    def counts(self, bits: np.ndarray) -> np.ndarray:
        """(groups, columns), from bits of the shape (integers, columns)."""
        ones = popcount(bits)
        return np.stack([ones[group].sum(axis=0, dtype=np.uint16) for group in self._groups]).astype(np.intp)

    def information(self, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return information(counts[1::2], counts[::2], sizes[1::2], sizes[::2], self._x_log_x).sum(axis=0)

    def of_clause(self, clause: Clause) -> np.ndarray:
        return np.bitwise_and.reduce(self.bits[:, list(clause)], axis=1) & self.everywhere

    def of_rule(self, rule: Rule) -> np.ndarray:
        return np.bitwise_or.reduce([0 * self.everywhere, *map(self.of_clause, rule)])

    def cost(self, rule: Rule) -> float:
        return sum(sorted(clause_cost(self.costs[sorted(clause)].tolist()) for clause in rule))

    def score(self, rule: Rule) -> float:
        return float(self.information(self.counts(self.of_rule(rule)[:, None]), self.sizes)[0]) - self.cost(rule)


class Search:
    def __init__(self, objective: Objective, allowed: np.ndarray, language: Language, width: int = BEAM_WIDTH) -> None:
        self._objective, self._language, self._width = objective, language, width
        # Of conditions that hold of the same scenes only the shortest is tried, or they would fill the beam.
        by_cost = np.flatnonzero(allowed)[np.argsort(objective.costs[allowed], kind="stable")]
        shortest = {objective.bits[:, row].tobytes(): row for row in by_cost[::-1].tolist()}
        self._rows = np.array(sorted(shortest.values()), int)
        self._bits, self._costs = np.ascontiguousarray(objective.bits[:, self._rows]), objective.costs[self._rows]
        self._grown: dict[tuple[Rule, Clause, int], Rule | None] = {}

    def best(self, starts: Sequence[Rule] = ()) -> list[Rule]:
        """The local optima that are reached from nothing, and from each start."""
        if not len(self._rows):
            return []
        first = self._with_clause(frozenset(), frozenset(), self._width)
        return list(dict.fromkeys(self._improved(rule) for rule in (first, *starts) if rule))

    def recombined(self, clauses: Iterable[Clause]) -> Rule:
        """The best of some clauses, each added in turn while it gains."""
        options, rule = sorted(set(clauses), key=sorted), frozenset[Clause]()
        for _ in range(self._language.clauses):
            rule = max([rule, *(rule | {clause} for clause in options)], key=self._objective.score)
        return rule

    def extended(self, rule: Rule) -> Rule:
        """The rule with further conditions in the clause that gains most by them, if any does."""
        longer = (self._with_clause(rule - {clause}, clause, 1) for clause in _in_order(rule))
        return max([rule, *filter(None, longer)], key=self._objective.score)

    def _improved(self, rule: Rule) -> Rule:
        score = self._objective.score(rule)
        for _ in range(_MOST_MOVES):
            for moves in (self._small_moves, self._large_moves, self._splits):
                scored = [(self._objective.score(other), other) for other in moves(rule) if other]
                best_score, best = max(scored, key=lambda pair: pair[0], default=(score, rule))
                if best_score > score + _LEAST_GAIN:
                    score, rule = best_score, best
                    break
            else:
                break
        return rule

    def _small_moves(self, rule: Rule) -> Iterator[Rule | None]:
        """Drop a clause or a condition, or put other conditions in the place of one."""
        for clause in _in_order(rule):
            rest = rule - {clause}
            yield rest
            yield self._with_clause(rest, clause, 1)
            for condition in sorted(clause):
                yield rest | {clause - {condition}} if len(clause) > 1 else None
                yield self._with_clause(rest, clause - {condition}, 1)

    def _large_moves(self, rule: Rule) -> Iterator[Rule | None]:
        """Grow a clause from nothing: as one more, or in the place of one or two."""
        for size in range(len(rule) >= self._language.clauses, 3):
            for replaced in combinations(_in_order(rule), size):
                yield self._with_clause(rule.difference(replaced), frozenset(), self._width)

    def _splits(self, rule: Rule) -> Iterator[Rule | None]:
        """A clause that blurs two: keep its purest part, and grow another clause for what that loses."""
        for clause in _in_order(rule) if len(rule) < self._language.clauses else ():
            rest = rule - {clause}
            for start in dict.fromkeys([clause, *(clause - {condition} for condition in sorted(clause))]):
                if narrower := self._purest(rest, start, clause):
                    yield self._with_clause(rest | {narrower}, frozenset(), 2)

    def _purest(self, rest: Rule, start: Clause, whole: Clause) -> Clause | None:
        """`start` and the condition that does best when a negative accepted weighs several positives lost."""
        objective = self._objective
        uncovered = objective.everywhere & ~objective.of_rule(rest)
        wrong = objective.counts((objective.of_clause(whole) & uncovered)[:, None])[::2].sum()
        if len(start) >= self._language.conditions or wrong < 2:
            return None
        counts = objective.counts(self._bits & (objective.of_clause(start) & uncovered)[:, None])
        hits, false_hits = counts[1::2].sum(axis=0), counts[::2].sum(axis=0)
        purity = np.where(2 * false_hits < wrong, hits - _FALSE_HIT_WEIGHT * false_hits - self._costs, 0)
        return start | {int(self._rows[purity.argmax()])} if purity.max() > 0 else None

    def _with_clause(self, rest: Rule, start: Clause, width: int) -> Rule | None:
        """`rest` and the best clause that grows from `start`."""
        if (rest, start, width) not in self._grown:
            clause = self._grow(rest, start, width)
            self._grown[rest, start, width] = rest | {clause} if clause else None
        return self._grown[rest, start, width]

    def _grow(self, rest: Rule, start: Clause, width: int) -> Clause | None:
        objective = self._objective
        covered = objective.of_rule(rest)
        already, uncovered = objective.counts(covered[:, None]), objective.everywhere & ~covered
        beam, best, best_score = {start: -np.inf}, None, -np.inf
        for _ in range(self._language.conditions - len(start)):
            longer: dict[Clause, float] = {}
            cautious: dict[Clause, float] = {}
            for clause, promise in beam.items():
                counts = objective.counts(self._bits & (objective.of_clause(clause) & uncovered)[:, None])
                costs = self._costs + objective.costs[sorted(clause)].sum()
                scores = objective.information(counts + already, objective.sizes) - costs
                if scores.max() > best_score:
                    best, best_score = clause | {int(self._rows[scores.argmax()])}, scores.max()
                # An unfinished clause harms the rule, so its promise is judged on the uncovered scenes alone.
                promises = objective.information(counts, objective.sizes - already) - costs if rest else scores
                for at in np.argpartition(-promises, min(width, len(promises) - 1))[:width]:
                    if promises[at] > promise:
                        longer[clause | {int(self._rows[at])}] = promises[at]
                if width > 1 and clause == next(reversed(beam)):
                    # The parts of a conjunction each keep every positive, and may each say little.
                    at = int((_MISS_WEIGHT * counts[1::2].sum(axis=0) - counts[::2].sum(axis=0) - costs).argmax())
                    cautious = {clause | {int(self._rows[at])}: promises[at]} if promises[at] > promise else {}
            beam = dict(sorted(longer.items(), key=lambda item: (-item[1], sorted(item[0])))[:width])
            beam = {clause: promise for clause, promise in beam.items() if clause not in cautious} | cautious
        return best


def _in_order(rule: Rule) -> list[Clause]:
    return sorted(rule, key=sorted)
