"""Everything the learner carries between tasks, and the step from one task to the next."""

from dataclasses import dataclass, field

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.adequacy import misfit
from concon_rules.induction.exemplars import Exemplar, refill
from concon_rules.induction.newcomers import backdate
from concon_rules.induction.records import TaskReport
from concon_rules.induction.search import propose, variants
from concon_rules.induction.selection import Standing
from concon_rules.induction.table import Table
from concon_rules.induction.task import SINGLES, Summary, Task
from concon_rules.induction.telling import report

_BUDGET_BYTES = 380_000
_BYTES_A_TASK = 6_000  # its summary and its report
_LEAST_CAPACITY = 50
_CLAUSES_PROPOSED, _PAIRS_PROPOSED = 4000, 6000
_RULES_VARIED = 8


@dataclass(frozen=True)
class State:
    table: Table = field(default_factory=lambda: Table.unscored(space.as_rules(SINGLES[:0])))  # in order of rank
    tasks: tuple[Summary, ...] = ()
    buffer: tuple[Exemplar, ...] = ()
    history: tuple[TaskReport, ...] = ()


def _capacity(tasks: int) -> int:
    """A row grows with every task, so the table gets shorter."""
    return max(_LEAST_CAPACITY, (_BUDGET_BYTES - _BYTES_A_TASK * tasks) // (16 + 12 * tasks))


def _unseen(rules: np.ndarray, table: Table) -> np.ndarray:
    rules = rules[np.unique(space.keys(rules), return_index=True)[1]]
    return rules[table.find(rules) < 0]


def advance(state: State, task: Task, buffer_size: int) -> State:
    """Propose, score, rank and prune."""
    clauses, pairs = propose(task, _CLAUSES_PROPOSED, _PAIRS_PROPOSED)
    proposed = np.concatenate([space.as_rules(SINGLES), space.as_rules(clauses[clauses[:, 1] != space.TRUE]), pairs])
    tasks = (*state.tasks, task.summary)
    table = state.table.joined(backdate(_unseen(proposed, state.table), state.table, state.tasks, state.buffer))
    standing = Standing(table.scored_on(task), tasks)
    best = standing.table.rules[standing.order[:_RULES_VARIED]]
    varied = _unseen(np.concatenate([variants(rule, task.summary.constants) for rule in best]), table)
    if len(varied):
        scored = backdate(varied, state.table, state.tasks, state.buffer).scored_on(task)
        standing = Standing(standing.table.joined(scored), tasks)

    kept = standing.kept(_capacity(len(tasks)))
    told = report(standing, tasks, task, state.history, len(state.table), kept, misfit(standing, tasks, task, clauses))
    buffer = refill(state.buffer, buffer_size, told.task, task, standing.table.rules[standing.leader])
    return State(standing.table.take(kept), tasks, tuple(buffer), (*state.history, told))
