"""Rank hypotheses, choose those to keep, and find the chosen rule's rivals."""

from collections.abc import Sequence

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.scoring import evidence
from concon_rules.induction.table import Table
from concon_rules.induction.task import Summary

TIE_MARGIN = 6.0  # nats: odds of 400 to 1
_WIDE_MARGIN = 0.08
# Misread objects look like near misses, which a minor clause can mop up. It must earn this much a positive.
_MINOR_CLAUSE_TOLL = 0.05
_CLAUSE_SHARE = 0.3  # of the table, kept for clauses that may yet join a disjunction


class Standing:
    """Where every hypothesis stands: fit on its worst task, then invariance, then evidence less length."""

    def __init__(self, table: Table, tasks: Sequence[Summary]) -> None:
        self.table, self._shortcuts = table, tasks[-1].shortcuts
        positives, negatives = np.array([(task.positives, task.negatives) for task in tasks]).T
        self.sizes = positives + negatives
        self.missed = positives - table.hits.astype(np.int64)
        self.errors = self.missed + table.alarms
        total = evidence(table.hits, table.alarms, table.chance, positives, negatives).sum(axis=1)
        total -= _MINOR_CLAUSE_TOLL * positives.sum() * (space.used(table.rules)[:, 1] & ~table.balanced)
        self.score = (total - space.description_length(table.rules)).round(4)

        # A shortcut can fit perfectly where noise hurts the truth, so the best fit sets only a wide gate.
        scale = 2 * np.minimum(positives, negatives)
        worst = (np.maximum(self.errors - 1, 0) / scale).max(axis=1)
        self._plausible = plausible = table.invariant & (worst <= 2 * worst[table.invariant].min() + _WIDE_MARGIN)
        self.order = np.lexsort((space.keys(table.rules), -self.score, ~plausible))
        self.leader = int(self.order[0])

        # The leader's errors are the estimate of each task's noise.
        noise = self.errors[self.leader]
        self.tolerance = noise + 2.5 * np.sqrt(noise + 0.1) + 0.01 * scale
        self.fits = table.invariant & (self.errors <= self.tolerance).all(axis=1)

    def kept(self, capacity: int) -> np.ndarray:
        """Rows to carry on, the leader first. Failed hypotheses fill what room is left, in case noise misled."""
        clauses = self.order[~space.used(self.table.rules)[self.order, 1]]
        reserved = np.isin(self.order, clauses[: int(_CLAUSE_SHARE * capacity)])
        others = np.cumsum(~reserved) <= capacity - reserved.sum()
        return self.order[reserved | others]

    def rivals(self) -> np.ndarray:
        """Rows that the tasks so far cannot tell from the leader, best first."""
        rules, own = self.table.rules, self.table.rules[self.leader]
        close = self.score >= self.score[self.leader] - TIE_MARGIN
        # Coincidence only chooses between a rule and its wider forms. It cannot say which of two cues is the cause.
        one_pattern = (rules < space.TRUE).sum(axis=(1, 2)) == 1
        implied = space.NARROWER[own].any(axis=1)[space.used(own)].all(axis=0)
        rivals = self.fits & (close | (one_pattern & ~implied[rules[:, 0, 0]]))
        if len(self.sizes) == 1:
            # One task cannot tell the rule from its shortcut, even where noise makes one of them fit worse.
            part_of_leader = np.isin(rules, [*own.ravel(), space.TRUE, space.FALSE]).all(axis=(1, 2))
            related = (space.NARROWER | space.NARROWER.T)[own.ravel()].any(axis=0)
            apart = ~related[rules].any(axis=(1, 2))
            rivals |= self.fits & part_of_leader
            rivals[self.order[(self._plausible & apart)[self.order]][:1]] = True
            rivals |= self._plausible & one_pattern & np.isin(rules[:, 0, 0], self._shortcuts)
        order = self.order[1:][rivals[self.order[1:]]]
        # Short rivals make the clearest case.
        return order[np.argsort(space.description_length(rules[order]), kind="stable")]
