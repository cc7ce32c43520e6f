"""Each hypothesis's score: the evidence of the labels, less its length."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from concon_rules.induction.memory.constraints import Constraints
from concon_rules.induction.memory.exemplars import failures
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Table
from concon_rules.induction.model import evidence
from concon_rules.induction.model.constants import CLEAR, CLOSE, MISREAD_SLACK, MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, as_errors, label_evidence, share
from concon_rules.logic.conditions.count import is_existence

_BEHIND = 1e-3  # nats: enough to lose a tie, and no more


class Scores:
    """Arrays have a row a hypothesis. Each counts its errors as (false positives, misses) for its own class."""

    def __init__(self, table: Table, knowledge: Knowledge, leaning: np.ndarray) -> None:
        """`leaning` are the rows that ask for a shortcut."""
        self.table, self.knowledge, self.leaning = table, knowledge, leaning
        self.constraints = Constraints(knowledge.corrections, knowledge.labels)
        self.allowed, self.sizes = self.constraints.allowed(table.hypotheses), knowledge.sizes(table.hypotheses)
        formulas = [hypothesis.formula for hypothesis in table.hypotheses]
        self.lengths = np.array(list(map(knowledge.length, formulas)))
        self.is_earlier = np.array([each.label != knowledge.labels[-1] for each in table.hypotheses], bool)
        # A plain rule denies nothing, and a simple one only asks for objects.
        self.is_plain = np.array([not any(c.negated for clause in f for c in clause) for f in formulas], bool)
        self.is_simple = np.array([all(is_existence(c) for clause in f for c in clause) for f in formulas], bool)
        # The more presences a clause asks for, the more positives misreading costs it.
        self._presences = np.array([max(1, *(sum(not c.negated for c in clause) for clause in f)) for f in formulas])
        self.most_misread = MOST_MISREAD * self.sizes.sum(axis=1)
        self.most_misread[:, POSITIVES] *= self._presences
        # The first task from which each was measured throughout. A confirmed one has met a further task.
        self._since = np.where(table.measured, 0, np.arange(len(knowledge.tasks)) + 1).max(axis=1)
        self.is_confirmed = self._since < max(len(knowledge.tasks) - 1, 1)
        self._fewest, self._most = self._error_bounds()
        self.floors = np.zeros((len(table), 2))  # fewer errors than these are no evidence
        self.excused = table.excused
        self.weigh()
        self._share_the_doubt()

    def _share_the_doubt(self) -> None:
        """A rule that never met a task's readings is taken to be no surer of them than the best rule that did."""
        has_met = np.count_nonzero(self.excused, axis=2) > 0
        has_met |= ~has_met.any(axis=0)  # a task of exact scenes
        if not has_met.all():
            leader = self._steady_best(narrowed(self.allowed, has_met.all(axis=1)))
            doubt = self.seen_from(leader, self.excused[leader]).clip(max=0)
            self.excused = np.where(has_met[..., None], self.excused, doubt)
            self.weigh()

    def fit_of(self, errors: np.ndarray, floors: np.ndarray | float = 0) -> np.ndarray:
        """The evidence of the labels, from each row's errors in each task."""
        errors, floors, sizes = errors - self.excused, np.maximum(self.floors, floors), self.sizes.sum(axis=1)
        if floors.any():
            # Misreading spares no task, so what one task has beyond its share of a floor is not misreading's.
            shares = floors[:, None] * share(self.sizes, sizes[:, None])
            beyond = (errors - shares - MISREAD_SLACK * np.sqrt(shares + 1)).clip(0).sum(axis=1)
            floors = np.where(floors > 0, floors + beyond, 0)
        counted = np.maximum(errors.sum(axis=1), floors).clip(0, sizes)
        return label_evidence(as_errors(counted, sizes), sizes)

    def weigh(self) -> None:
        """Set `errors`, `fits` and `scores`.

        A rule that came up late is taken to have done as well as the best of those that a task did measure, so an
        estimate is never in its favour. Nor is its length, until it is confirmed: if it were as good and shorter, the
        earlier search would have found it. And as the best of thousands on one task, it has to lead clearly.
        """
        self.errors, self.scores = self._fewest.copy(), np.zeros(len(self.table))
        for number, since in enumerate(np.unique(self._since).tolist()):
            rows = self._since == since
            leader = self._steady_best(narrowed(self._since < since, self.allowed)) if number else None
            if leader is not None:
                self.errors[rows] = self.seen_from(leader, self.errors[leader]).clip(self._fewest, self._most)[rows]
            self.fits = self.fit_of(self.errors)
            self.scores[rows] = (self.fits - self.lengths)[rows]
            if leader is not None:
                lead = self.scores - self.scores[leader]
                is_unproven = (self.fits < self.fits[leader] + CLOSE) | (lead < CLEAR)
                held_back = rows & ~self.is_confirmed & (lead >= 0) & is_unproven
                self.scores[held_back] = self.scores[leader] - _BEHIND * self.lengths[held_back]

    def lead_by_estimates(self, row: int) -> np.ndarray:
        """How much of one rule's lead over each of the others rests on tasks that did not measure both.

        Where only the other was measured, this one is taken to have done no better, and if it is not confirmed, as
        badly as it can have.
        """
        own, fewest, most = (self.seen_from(row, each[row]) for each in (self.errors, self._fewest, self._most))
        theirs = own.clip(self._fewest, self._most)
        own = np.where(
            self.table.measured[..., None], theirs.clip(fewest, most) if self.is_confirmed[row] else most, own
        )
        excused = self.seen_from(row, self.excused[row]) - self.excused
        return (self.fits[row] - self.fits - self.fit_of(own - excused) + self.fit_of(theirs)).clip(0)

    @cached_property
    def flaws(self) -> dict[str, np.ndarray]:
        """The rows whose errors are no noise, by the reason. Only what was measured counts."""
        measured = self.table.measured[..., None]
        errors, sizes = (self.errors - self.excused).clip(0, self.sizes) * measured, self.sizes * measured
        return {
            "unmeasured": ~measured.any(axis=(1, 2)),
            "many": evidence.are_too_many(errors, sizes) | (self.errors.any(axis=(1, 2)) & (self.fits < self.lengths)),
            "one-sided": evidence.are_one_sided(errors, sizes, self._presences),
            "drift": evidence.drift(errors, sizes),
        }

    @cached_property
    def is_noise(self) -> np.ndarray:
        return ~np.any(list(self.flaws.values()), axis=0)

    @cached_property
    def beyond_cue(self) -> np.ndarray:
        return self.table.beyond_cue.sum(axis=1)

    def within_misreading_of(self, row: int) -> np.ndarray:
        """The rows whose further errors misreading could have made."""
        excess = self.errors.sum(axis=1) - self.seen_from(row, self.errors[row].sum(axis=0))
        return (excess <= self.most_misread).all(axis=1)

    def seen_from(self, row: int, of_row: np.ndarray) -> np.ndarray:
        """One hypothesis's errors, as each of the others counts them."""
        is_opposite = (self.is_earlier != self.is_earlier[row]).reshape(-1, *[1] * of_row.ndim)
        return np.where(is_opposite, of_row[..., [POSITIVES, NEGATIVES]], of_row)

    def best(self, among: np.ndarray) -> int:
        return next(self.best_first(among if among.any() else ~among))

    def best_first(self, among: np.ndarray, by: np.ndarray | None = None) -> Iterator[int]:
        """By score. Of equals, the later class's rule comes first, and then the order is the formulas' own."""
        rows, by = np.flatnonzero(among), self.scores if by is None else by
        return iter(rows[np.lexsort((self._order[rows], self.is_earlier[rows], -by[rows].round(5)))].tolist())

    @cached_property
    def _order(self) -> np.ndarray:
        return np.array([self.knowledge.name(each.formula) for each in self.table.hypotheses]).argsort().argsort()

    def _steady_best(self, rows: np.ndarray) -> int:
        """One that leans on a shortcut only if no other comes near it."""
        return self.best(narrowed(rows, ~self.leaning & self.within_misreading_of(self.best(rows))))

    def _error_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        table, buffer = self.table, self.knowledge.buffer
        ends = as_errors(table.low, self.sizes), as_errors(table.high, self.sizes)
        fewest, most = np.minimum(*ends).astype(float), np.maximum(*ends)
        if len(rows := np.flatnonzero(~table.measured.all(axis=1))) and buffer:
            # The exemplars are a sample of the scenes that are gone. One failure may be a misread exemplar.
            hypotheses = [table.hypotheses[row] for row in rows]
            wrong = failures(hypotheses, buffer)
            wrong &= wrong.sum(axis=1, keepdims=True) > 1
            is_positive = np.array([[each.label == exemplar.label for exemplar in buffer] for each in hypotheses])
            for task in {exemplar.task for exemplar in buffer if exemplar.task < len(self.knowledge.tasks)}:
                members = np.stack([~is_positive, is_positive], axis=1) & [each.task == task for each in buffer]
                rate = (wrong[:, None] & members).sum(axis=2) / (members.sum(axis=2) + 1)
                fewest[rows, task] = (rate * self.sizes[rows, task]).clip(fewest[rows, task], most[rows, task])
        return fewest, most


def narrowed(rows: np.ndarray, *masks: np.ndarray) -> np.ndarray:
    """By each mask in turn that leaves some."""
    for mask in masks:
        rows = rows & mask if (rows & mask).any() else rows
    return rows
