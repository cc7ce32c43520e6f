"""Whether the best rule's errors look like noise, or like a rule beyond the learner's limits."""

from collections.abc import Sequence

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.scoring import evidence
from concon_rules.induction.selection import Standing
from concon_rules.induction.space import FALSE, TRUE
from concon_rules.induction.task import SINGLES, Summary, Task

MOST_NOISE = 0.25
_TOO_MANY_ALARMS, _TOO_MANY_MISSES = (0.1, 0.1), (0.15, 0.08)  # misread objects cause misses more than alarms
_FEWEST_ERRORS = 6
_DECISIVE = 25.0  # nats


def misfit(standing: Standing, tasks: Sequence[Summary], task: Task, clauses: np.ndarray) -> str | None:
    """Why the leader cannot be the rule, or None."""
    leader = standing.leader
    for number, summary in enumerate(tasks):
        missed, alarms = int(standing.missed[leader, number]), int(standing.table.alarms[leader, number])
        if _too_wrong(missed, alarms, summary.positives, summary.negatives):
            return (
                f"in task {number} it misses {missed} of {summary.positives} positives "
                f"and accepts {alarms} of {summary.negatives} negatives"
            )
    rule = standing.table.rules[leader]
    return _mended_by_more(rule, tasks, task, clauses) or _mended_by_absence(rule, tasks, task)


def _too_wrong(missed: int, alarms: int, positives: int, negatives: int) -> bool:
    errors = missed + alarms
    if errors > MOST_NOISE * (positives + negatives) or errors > 0.8 * min(positives, negatives):
        return True
    # Wrong labels fall on both sides of a rule alike, whether counted by class or by verdict.
    accepted, rejected = positives - missed + alarms, negatives - alarms + missed
    gaps = np.array([alarms / negatives - missed / positives, alarms / max(accepted, 1) - missed / max(rejected, 1)])
    return errors >= _FEWEST_ERRORS and bool((gaps > _TOO_MANY_ALARMS).all() or (-gaps > _TOO_MANY_MISSES).all())


def _mended_by_more(rule: np.ndarray, tasks: Sequence[Summary], task: Task, clauses: np.ndarray) -> str | None:
    """Try one pattern or one clause more than the limits allow. Shortcuts mend any rule, so they are left out."""
    shortcuts = [pattern for summary in tasks for pattern in summary.shortcuts]
    innocent = space.NARROWER[:, shortcuts].sum(axis=1) == 0
    base = np.full((space.MAX_CLAUSES + 1, space.MAX_PATTERNS + 1), TRUE, np.uint16)
    base[:-1, :-1], base[-1, 0] = rule, FALSE
    variants = [base[None]]
    for clause in np.flatnonzero(space.used(rule) & (rule[:, -1] != TRUE)):
        variants.append(np.repeat(base[None], innocent[:TRUE].sum(), axis=0))
        variants[-1][:, clause, -1] = np.flatnonzero(innocent[:TRUE])
    if space.used(rule).all():
        extra = clauses[innocent[clauses].all(axis=1)][:500]
        variants.append(np.repeat(base[None], len(extra), axis=0))
        variants[-1][:, -1, :-1] = extra
    longer, summary = np.concatenate(variants), task.summary
    hits, alarms = task.count(longer)
    errors = summary.positives - hits + alarms
    rows = np.flatnonzero((errors <= 0.75 * errors[0]) & (errors <= errors[0] - _FEWEST_ERRORS))
    rows = np.concatenate([[0], rows[np.argsort(errors[rows], kind="stable")[:50]]])
    chance = task.chance.with_shortcut(longer[rows], summary.shortcuts)
    merit = evidence(hits[rows], alarms[rows], chance, summary.positives, summary.negatives)
    if merit.max() < merit[0] + _DECISIVE + 0.05 * summary.positives:
        return None
    return f"a longer rule fits task {len(tasks) - 1} far better: {space.to_rule(longer[rows[merit.argmax()]])}"


def _mended_by_absence(rule: np.ndarray, tasks: Sequence[Summary], task: Task) -> str | None:
    """Is there a pattern in nearly all the negatives that the rule accepts, and in hardly any positive?"""
    joined = np.concatenate([np.repeat(rule[None], TRUE, axis=0), np.repeat(SINGLES[:, None, :1], 2, axis=1)], axis=2)
    alarms, alarms_with = task.count(rule[None])[1], task.count(joined)[1]
    hits = np.sum([summary.hits for summary in tasks], axis=0)
    expected = np.sum([np.array(summary.alarms) * summary.positives / summary.negatives for summary in tasks], axis=0)
    telling = (alarms_with >= 0.9 * alarms) & (hits <= 0.05 * expected) & (expected >= 10)
    if not telling.any() or alarms[0] < max(_FEWEST_ERRORS, 0.02 * task.summary.negatives):
        return None
    return f"its errors point to a rule that forbids {space.PATTERNS[int(np.argmax(alarms_with * telling))]}"
