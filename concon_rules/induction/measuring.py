"""Count hypotheses on the task in hand."""

import numpy as np

from concon_rules.induction import significance
from concon_rules.induction.scoring import information
from concon_rules.induction.table import Table
from concon_rules.induction.task import BinaryTask
from concon_rules.logic.bitsets import count_in
from concon_rules.logic.conditions import Formula


def with_task(table: Table, task: BinaryTask, cue: Formula | None) -> Table:
    """The table with one more task's counts."""
    bits = task.bits.of_formulas(table.formulas)
    accepted = count_in(bits, task.groups)
    cued = task.bits.of_formulas([cue])[0] if cue else task.bits.everywhere
    given_cue = np.zeros(len(table))
    for groups in (task.groups & cued, task.groups & ~cued):
        counts, sizes = count_in(bits, groups), count_in(task.bits.everywhere, groups)
        given_cue += information(counts[:, 1], counts[:, 0], sizes[1], sizes[0])

    invariant, least_share = table.invariant.copy(), table.least_share.copy()
    for row, formula in enumerate(table.formulas):
        if len(formula) > 1:
            by_clause = task.accepted([(clause,) for clause in formula])
            invariant[row] &= significance.explains(by_clause[:, 1], by_clause[:, 0], task.sides.sizes).all()
            without = task.accepted([formula[:at] + formula[at + 1 :] for at in range(len(formula))])
            own = accepted[row, 1] - without[:, 1].max()
            least_share[row] = max(least_share[row], own / task.sides.positives.scenes if own > 1 else 0)
    low, high = (np.concatenate([counts, accepted[:, None]], axis=1) for counts in (table.low, table.high))
    given_cue = np.column_stack([table.given_cue, given_cue.round(3)])
    return Table(table.formulas, low, high, given_cue, table.first_measured, invariant, least_share)
