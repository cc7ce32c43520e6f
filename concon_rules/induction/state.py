"""Everything the learner carries between tasks, and the step from one task to the next."""

from dataclasses import dataclass, field

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.adequacy import misfit
from concon_rules.induction.exemplars import Exemplar, refill
from concon_rules.induction.newcomers import backdate
from concon_rules.induction.records import TaskReport
from concon_rules.induction.search import propose
from concon_rules.induction.selection import Standing
from concon_rules.induction.table import Table
from concon_rules.induction.task import SINGLES, Summary, Task
from concon_rules.induction.telling import report

_BUDGET_BYTES = 380_000
_BYTES_A_TASK = 6_000  # its summary and its report
_LEAST_CAPACITY = 50
_CLAUSES_PROPOSED, _PAIRS_PROPOSED = 4000, 8000


@dataclass(frozen=True)
class State:
    table: Table = field(default_factory=lambda: Table.unscored(space.as_rules(SINGLES[:0])))  # in order of rank
    tasks: tuple[Summary, ...] = ()
    buffer: tuple[Exemplar, ...] = ()
    history: tuple[TaskReport, ...] = ()


def _capacity(tasks: int) -> int:
    """A row grows with every task, so the table gets shorter."""
    return max(_LEAST_CAPACITY, (_BUDGET_BYTES - _BYTES_A_TASK * tasks) // (16 + 12 * tasks))


def advance(state: State, task: Task, buffer_size: int) -> State:
    """Propose, score, rank and prune."""
    clauses, pairs = propose(task, _CLAUSES_PROPOSED, _PAIRS_PROPOSED)
    proposed = np.concatenate([space.as_rules(SINGLES), space.as_rules(clauses[clauses[:, 1] != space.TRUE]), pairs])
    newcomers = backdate(proposed[state.table.find(proposed) < 0], state.table, state.tasks, state.buffer)
    table = state.table.joined(newcomers).scored_on(task)

    tasks = (*state.tasks, task.summary)
    standing = Standing(table, tasks)
    kept = standing.kept(_capacity(len(tasks)))
    told = report(standing, tasks, task, state.history, len(state.table), kept, misfit(standing, tasks, task, clauses))
    buffer = refill(state.buffer, buffer_size, told.task, task, table.rules[standing.leader])
    return State(table.take(kept), tasks, tuple(buffer), (*state.history, told))
