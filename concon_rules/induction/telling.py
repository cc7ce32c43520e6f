"""Turn the standing after a task into a report."""

from collections.abc import Iterable, Sequence

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.records import Candidate, Dropped, Outcome, Rival, TaskReport
from concon_rules.induction.rules import Rule, settling_scene
from concon_rules.induction.selection import Standing
from concon_rules.induction.task import SINGLES, Summary, Task
from concon_rules.vocabulary import as_object

_MOST_RIVALS, _LEADERS_SHOWN, _ROWS_READ = 6, 4, 60
_LONGER_BY = 8.0  # nats: about one more pattern


def distinct_rules(standing: Standing, rows: Iterable[int], most: int) -> dict[Rule, int]:
    """The first rules among `rows` that differ in meaning, each with its row."""
    found: dict[Rule, int] = {}
    for row in list(rows)[:_ROWS_READ]:
        if len(found) < most:
            found.setdefault(space.to_rule(standing.table.rules[row]), int(row))
    return found


def report(
    standing: Standing,
    tasks: Sequence[Summary],
    task: Task,
    history: Sequence[TaskReport],
    carried: int,
    kept: np.ndarray,
    misfit: str | None,
) -> TaskReport:
    """`carried` rows at the top of the table came from earlier tasks; `kept` rows go on to the next."""
    contenders = distinct_rules(standing, [standing.leader, *standing.rivals()], 1 + _MOST_RIVALS)
    chosen, *rivals = contenders
    # Padded forms of the chosen rule always fit; the runners-up worth showing are about as short as it.
    length = space.description_length(standing.table.rules)
    fitting = standing.order[(standing.fits & (length <= length[standing.leader] + _LONGER_BY))[standing.order]]
    leaders = distinct_rules(standing, [*contenders.values(), *fitting], max(len(contenders), _LEADERS_SHOWN))
    outcome: Outcome = "nothing fits" if misfit else "tie" if rivals else "one rule"
    standing_on = kept[standing.fits[kept]] if not misfit else kept[:0]
    shortcuts = _shortcuts(standing, tasks, chosen)
    return TaskReport(
        task=len(history),
        positives=task.summary.positives,
        negatives=task.summary.negatives,
        before=history[-1].after if history else len(standing.table),
        added=int((standing_on >= carried).sum()) if history else 0,
        after=len(standing_on),
        shortcuts=tuple(rule for rule, _, number in shortcuts if number == len(history)),
        leaders=tuple(_candidate(standing, rule, row) for rule, row in leaders.items()),
        dropped=_dropped(standing, task, history, shortcuts, carried) if history else (),
        outcome=outcome,
        rivals=tuple(
            Rival(rival, tuple(map(as_object, settling_scene(chosen, rival) or ()))) for rival in rivals if not misfit
        ),
        misfit=misfit,
        noise=float(standing.errors[standing.leader].sum() / standing.sizes.sum()),
    )


def _candidate(standing: Standing, rule: Rule, row: int) -> Candidate:
    errors = tuple((standing.errors[row] / standing.sizes).tolist())
    behind = float(standing.score[standing.leader] - standing.score[row])
    return Candidate(rule, errors, int(standing.table.measured_from[row]), behind)


def _shortcuts(standing: Standing, tasks: Sequence[Summary], chosen: Rule) -> list[tuple[Rule, int, int]]:
    """Each pattern that predicts some task as well as the chosen rule does, with its row and that task."""
    found = []
    for number, summary in enumerate(tasks):
        for row in standing.table.find(space.as_rules(SINGLES[summary.shortcuts])).tolist():
            rule = space.to_rule(standing.table.rules[row])
            part_of_rule = len(tasks) > 1 and chosen.implies(rule)
            if standing.errors[row, number] <= 2 * standing.tolerance[number] and not part_of_rule:
                found.append((rule, row, number))
    return found


def _dropped(
    standing: Standing, task: Task, history: Sequence[TaskReport], shortcuts: list[tuple[Rule, int, int]], carried: int
) -> tuple[Dropped, ...]:
    """Shortcuts, and the rules that led before this task, that some task now contradicts."""
    watched: dict[Rule, tuple[int, int | None]] = {}
    for rule, row, number in shortcuts:
        watched.setdefault(rule, (row, number))
    for rule, row in distinct_rules(standing, range(carried), 2).items():
        if any(rule == candidate.rule for candidate in history[-1].leaders):
            watched.setdefault(rule, (row, None))
    told = {(dropped.rule, dropped.shortcut_of) for earlier in history for dropped in earlier.dropped}
    dropped = []
    for rule, (row, origin) in watched.items():
        excess = (standing.errors[row] - standing.tolerance) / standing.sizes
        if excess.max() > 0 and (rule, origin) not in told:
            by = len(history) if excess[-1] > 0 else int(excess.argmax())
            example = _counterexample(standing, row, task) if by == len(history) else None
            missed, alarms = int(standing.missed[row, by]), int(standing.table.alarms[row, by])
            dropped.append(Dropped(rule, origin, by, missed, alarms, example))
    return tuple(dropped)


def _counterexample(standing: Standing, row: int, task: Task) -> int | None:
    members = np.concatenate([task.sample(True), task.sample(False)])
    right = space.truth(standing.table.rules[[row, standing.leader]], task.present[members]) == task.labels[members]
    telling = members[~right[0] & right[1]]
    return int(telling[0]) if len(telling) else None
