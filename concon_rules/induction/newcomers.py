"""Counts on earlier tasks for hypotheses that those tasks never saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.coincidence import Chance
from concon_rules.induction.exemplars import Exemplar
from concon_rules.induction.table import Table, clauses_explain
from concon_rules.induction.task import Summary


def backdate(rules: np.ndarray, known: Table, past: Sequence[Summary], buffer: Sequence[Exemplar]) -> Table:
    """Score new rules on the past from the counts of their clauses and patterns.

    A rule that meant the same as a known one in some task, such as "a small cube" and "a cube" where all was small,
    takes its counts. Any other gets the worst that its parts allow, and each exemplar that it passes earns it some of
    the way to the best, which is never better than the leading rule (row 0 of `known`).
    """
    table = Table.unscored(rules)
    hit_trust, alarm_trust = (_trust(rules, buffer, label) for label in (True, False))
    for task, summary in enumerate(past):
        alike = space.without_words(rules, summary.constants)
        rows = known.find(alike)
        clauses = space.without_words(space.as_rules(rules.reshape(-1, space.MAX_PATTERNS)), summary.constants)
        clause_rows = known.find(clauses).reshape(-1, space.MAX_CLAUSES)

        low, high = _clause_bounds(rules, summary.hits, summary.positives, known.hits[:, task], clause_rows)
        worst, best = low.max(axis=1), np.minimum(high.sum(axis=1), known.hits[0, task])
        hits = worst + hit_trust * np.maximum(best - worst, 0)
        clause_hits = low + hit_trust[:, None] * (high - low)

        low, high = _clause_bounds(rules, summary.alarms, summary.negatives, known.alarms[:, task], clause_rows)
        worst, best = (
            np.minimum(high.sum(axis=1), summary.negatives),
            np.maximum(low.max(axis=1), known.alarms[0, task]),
        )
        alarms = worst - alarm_trust * np.maximum(worst - best, 0)
        clause_alarms = high - alarm_trust[:, None] * (high - low)

        hits = np.where(rows < 0, hits, known.hits[rows, task])
        alarms = np.where(rows < 0, alarms, known.alarms[rows, task])
        explains = clauses_explain(rules, clause_hits, clause_alarms, summary.positives, summary.negatives)
        chance = Chance(summary.mix).with_shortcut(rules, summary.shortcuts)
        table = table.with_task(hits.round(), alarms.round(), chance, explains, np.False_)
    one_pattern = (rules < space.TRUE).sum(axis=(1, 2)) == 1
    return replace(table, measured_from=np.where(one_pattern, 0, len(past)).astype(np.uint16))


def _clause_bounds(
    rules: np.ndarray, by_pattern: list[int], total: int, by_row: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    counts = np.array([*by_pattern, total, 0])[rules]
    low, high = np.maximum(total - (total - counts).sum(axis=2), 0), counts.min(axis=2)
    return np.where(rows < 0, low, by_row[rows]), np.where(rows < 0, high, by_row[rows])


def _trust(rules: np.ndarray, buffer: Sequence[Exemplar], label: bool) -> np.ndarray:
    scenes = [exemplar.kinds for exemplar in buffer if exemplar.label == label]
    failed = (space.truth(rules, space.kinds_present(scenes)) != label).sum(axis=1)
    # Exemplars were chosen to refute, so one failure outweighs several passes.
    return np.maximum(len(scenes) - 4 * failed, 0) / (len(scenes) + 1)
