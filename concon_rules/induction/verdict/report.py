"""Turn a ranking into a verdict: the rule, whether it fits, its rivals, and what the tasks' shortcuts were."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from concon_rules.induction.memory.constraints import hypotheses_of
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model.constants import CLEAR, CLOSE, LEAST_LIFT
from concon_rules.induction.model.evidence import NEGATIVES, as_errors, difference, lift, share
from concon_rules.induction.model.ranking import Ranking
from concon_rules.induction.task import Task
from concon_rules.induction.verdict.grounds import Grounds
from concon_rules.induction.verdict.records import Candidate, Dropped, Shortcut, TaskReport, Training
from concon_rules.induction.verdict.rivals import Rivals
from concon_rules.support.text import counted, percent

_LEADERS_SHOWN, _MOST_CORRELATES = 4, 3


class Verdict:
    """Every rule and count in it is told for the last of the contest's classes."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._table, self._knowledge = ranking, ranking.table, ranking.knowledge
        self._chosen, self.labels = ranking.chosen, ranking.knowledge.labels
        self._sizes = self._knowledge.bounds[self.labels[-1]].sizes
        self._grounds, self._misfit = Grounds(ranking), misfit(ranking, ranking.chosen)
        if not (self._misfit or ranking.is_users) and (why := misfit(ranking, ranking.likeliest)):
            self._misfit = f"another rule says more of the labels, and even that is not their rule: {why}"
        self._others = Rivals(ranking, self._grounds)
        self._rule, self._rivals = self._others.rule, {} if self._misfit or ranking.is_users else self._others.found()

    @property
    def rows(self) -> list[int]:
        """The chosen rule and its rivals."""
        return [self._chosen, *self._rivals]

    @property
    def named(self) -> list[Hypothesis]:
        """The shortcuts."""
        return [self._plain.hypotheses[row] for row in self._shortcuts]

    def report(self, task: Task, earlier: Sequence[TaskReport], carried: Table) -> TaskReport:
        """Of the last task. `earlier` are this class's reports, and `carried` the hypotheses that came from them."""
        number, judged = len(self._sizes) - 1, self._judged()
        predicting = [shortcut.rule for shortcut in judged["shortcut_strengths"] if number in shortcut.tasks]
        predicting += [self._rule(self._table.hypotheses[row]) for row in self._ranking.two_causes if self._rivals]
        return TaskReport(
            task=number,
            positives=int(self._sizes[-1, 1]),
            negatives=int(self._sizes[-1, 0]),
            before=earlier[-1].after if earlier else len(self._table),
            added=sum(self._table.hypotheses[row] not in carried.row_of for row in self._fitting) if earlier else 0,
            shortcuts=tuple(dict.fromkeys(predicting)),
            dropped=tuple(self._dropped(task, earlier)) if earlier else (),
            **judged,
        )

    def revised(self, earlier: TaskReport) -> TaskReport:
        """What the task showed stays as it was reported, and the verdict is new."""
        return replace(earlier, **self._judged())

    def agreed_scenes(self, task: Task) -> list[int]:
        """Those whose label the chosen rule and all its rivals give."""
        return np.flatnonzero(task.is_right([self._table.hypotheses[row] for row in self.rows]).all(axis=0)).tolist()

    def _judged(self) -> dict[str, Any]:
        """The fields of a report that a correction can change."""
        errors, measured = self._errors(self._chosen), self._table.measured[self._chosen]
        counts = *self._sizes[measured].sum(axis=0).tolist(), *errors[measured].sum(axis=0).astype(int).tolist()
        counted_on = measured | (not measured.any())  # a rule that no task measured has only its estimates
        runners_up = filter(self._is_worth_showing, self._ranking.best_first(self._is_fitting))
        leaders = [
            *self.rows,
            *islice(self._others.distinct(runners_up, self.rows), max(0, _LEADERS_SHOWN - len(self.rows))),
        ]
        return {
            "after": len(self._fitting),
            "leaders": tuple(map(self._candidate, leaders)),
            "outcome": "nothing fits" if self._misfit else "tie" if self._rivals else "one rule",
            "rivals": tuple(self._rivals.values()),
            "misfit": self._misfit,
            "noise": float(errors[counted_on].sum() / self._sizes[counted_on].sum()),
            "false_alarms": round(float(errors[:, NEGATIVES].sum()), 1),
            "training": Training(tuple(np.flatnonzero(measured).tolist()), *counts),
            "settled_by_user": self._ranking.is_users,
            "grounds": self._grounds.of_parts(),
            "refuted": self._grounds.refuted(),
            "shortcut_strengths": self._named_shortcuts(),
            "correlates": self._correlates(),
        }

    def _told(self, hypothesis: Hypothesis, pairs: np.ndarray) -> np.ndarray:
        """Its errors, as the last class counts them."""
        return pairs if hypothesis.label == self.labels[-1] else pairs[..., ::-1]

    def _errors(self, row: int) -> np.ndarray:
        return self._told(self._table.hypotheses[row], self._ranking.errors[row])

    # Runners-up.

    @cached_property
    def _is_fitting(self) -> np.ndarray:
        ranking = self._ranking
        is_fitting = ranking.standing & ranking.is_noise & (ranking.fits > ranking.fits[self._chosen] - 2 * CLEAR)
        is_fitting[self.rows] = True
        return is_fitting

    @cached_property
    def _fitting(self) -> list[int]:
        return [] if self._misfit else np.flatnonzero(self._is_fitting).tolist()

    def _is_worth_showing(self, row: int) -> bool:
        """Longer rules that fit are always to be had. They are of interest only if they make fewer errors."""
        lengths, errors = self._ranking.lengths, self._ranking.errors
        return bool(lengths[row] <= lengths[self._chosen] or errors[row].sum() < errors[self._chosen].sum())

    def _candidate(self, row: int) -> Candidate:
        ranking, chosen = self._ranking, self._chosen
        return Candidate(
            self._rule(self._table.hypotheses[row]),
            tuple(share(ranking.errors[row].sum(axis=1), self._sizes.sum(axis=1)).round(5).tolist()),
            int(np.flatnonzero(~self._table.measured[row]).max(initial=-1)) + 1,
            round(float(ranking.scores[chosen] - ranking.scores[row]), 3),
            None if row == chosen else self._why_not(row),
        )

    def _why_not(self, row: int) -> str:
        ranking, chosen = self._ranking, self._chosen
        if row in self._rivals:
            return "cannot be told from it"
        if ranking.is_users:
            return "you chose the other"
        if ranking.errors[row].sum() > ranking.errors[chosen].sum():
            return "makes more errors"
        if ranking.untested[chosen] and ranking.lengths[row] < ranking.lengths[chosen]:
            return "lacks something that nearly all positives have"
        return "leans on a shortcut" if ranking.leaning[row] else "longer, and no better beyond chance"

    # Shortcuts.

    @cached_property
    def _of_tasks(self) -> tuple[Table, dict[int, int]]:
        return self._ranking.shortcuts.of_tasks(self._table, self._table.hypotheses[self._chosen])

    @property
    def _plain(self) -> Table:
        """The rules that could be named as a shortcut or a correlate."""
        return self._of_tasks[0]

    @cached_property
    def _shortcuts(self) -> dict[int, list[int]]:
        """Rows of `_plain`, each with its tasks. A task with none of its own may still have another's, only weaker."""
        own, found = self._of_tasks[1], dict[int, list[int]]()
        lifts = {row: self._lifts(self._plain, row) for row in own.values()}
        for task in range(len(self._sizes)):
            shared = (
                row
                for row, each in lifts.items()
                if (each[task] or 0) >= LEAST_LIFT and self._predicts_throughout(each)
            )
            if (row := own.get(task, next(shared, None))) is not None:
                found.setdefault(row, []).append(task)
        return found

    def _lifts(self, table: Table, row: int) -> list[float | None]:
        """In each task that measured it."""
        sizes = self._knowledge.bounds[table.hypotheses[row].label].sizes
        known = table.measured[row] & (sizes.min(axis=1) > 0)
        return [
            own if is_known else None for own, is_known in zip(lift(table.low[row], sizes).tolist(), known, strict=True)
        ]

    @staticmethod
    def _predicts_throughout(lifts: Sequence[float | None]) -> bool:
        """As one shortcut does whose strength changes."""
        return all(own is not None and own >= LEAST_LIFT for own in lifts)

    def _described(self, table: Table, row: int, tasks: Iterable[int], drifts: bool) -> Shortcut:
        strengths = tuple(None if own is None else round((1 + own) / 2, 5) for own in self._lifts(table, row))
        is_comparable = sum(strength is not None for strength in strengths) > 1
        return Shortcut(self._rule(table.hypotheses[row]), tuple(tasks), strengths, drifts if is_comparable else None)

    def _named_shortcuts(self) -> tuple[Shortcut, ...]:
        """One task cannot show a shortcut. It can only leave a second cause, which may be one."""
        if len(self._sizes) == 1:
            causes = [row for row in self._ranking.two_causes if row in self._rivals]
            return tuple(self._described(self._table, row, [0], False) for row in causes)
        return tuple(self._described(self._plain, row, tasks, True) for row, tasks in self._shortcuts.items())

    def _correlates(self) -> tuple[Shortcut, ...]:
        label = self._table.hypotheses[self._chosen].label
        told = [*(self._table.hypotheses[row] for row in self.rows), *self.named]
        words = {word for each in told for word in self._knowledge.topics(each, label)}
        rows = self._ranking.shortcuts.correlates(self._plain, words)[:_MOST_CORRELATES]
        return tuple(self._described(self._plain, row, range(len(self._sizes)), False) for row in rows)

    def _dropped(self, task: Task, earlier: Sequence[TaskReport]) -> Iterator[Dropped]:
        """Shortcuts, and the rules that led before this task, that some task now contradicts."""
        watched = [(self._plain, row, tasks[0]) for row, tasks in self._shortcuts.items()]
        for rule in (earlier[-1].rule, *(rival.rule for rival in earlier[-1].rivals[:1])):
            rows = [self._table.row_of[each] for each in hypotheses_of(rule, self.labels) if each in self._table.row_of]
            watched += [(self._table, row, None) for row in rows[:1]]  # type: ignore[misc]
        told = {dropped.rule for report in earlier for dropped in report.dropped if dropped.shortcut_of is not None}
        told |= {self._rule(self._table.hypotheses[row]) for row in self.rows}
        own, scenes = self._errors(self._chosen).sum(axis=1), self._sizes.sum(axis=1)
        for table, row, origin in watched:
            hypothesis = table.hypotheses[row]
            errors = self._told(hypothesis, as_errors(table.low[row], self._knowledge.bounds[hypothesis.label].sizes))
            evidence = difference(np.stack([errors.sum(axis=1), own], axis=1), np.stack([scenes, scenes], axis=1))
            against = np.flatnonzero(table.measured[row] & (errors.sum(axis=1) > own) & (evidence > CLOSE))
            if len(against) and (rule := self._rule(hypothesis)) not in told:
                told.add(rule)
                by = max(against.tolist(), key=lambda number: (number != origin, number))
                false_alarms, missed = errors[by].tolist()
                example = self._counterexample(hypothesis, task) if by == len(scenes) - 1 else None
                yield Dropped(rule, origin, by, missed, false_alarms, example)

    def _counterexample(self, hypothesis: Hypothesis, task: Task) -> int | None:
        right = task.is_right([hypothesis, self._table.hypotheses[self._chosen]])
        examples = np.flatnonzero(~right[0] & right[1])
        return task.positions[examples[0]] if len(examples) else None


def misfit(ranking: Ranking, row: int) -> str | None:
    """Why a rule cannot be taken for the truth. None if it can."""
    constraints, flaws = ranking.constraints, {name for name, rows in ranking.flaws.items() if rows[row]}
    if wrong := constraints.failures([ranking.table.hypotheses[row]])[0]:
        return f"it gets {wrong} of the {len(constraints.scenes)} scenes that you labelled wrong"
    if ranking.is_users and row == ranking.chosen:
        flaws -= {"unmeasured", "drift"}
    measured = ranking.table.measured[row]
    errors, sizes = ranking.errors[row, measured], ranking.sizes[row, measured]
    if "unmeasured" in flaws:
        return "no task measured it, so its errors are only estimates"
    if "many" in flaws:
        return f"{_in_words(errors.sum(axis=0), sizes.sum(axis=0))}, which is too many to be noise"
    if "one-sided" in flaws:
        return f"{_in_words(errors.sum(axis=0), sizes.sum(axis=0))}, which is too one-sided to be noise"
    if "drift" in flaws:
        rates, tasks = share(errors.sum(axis=1), sizes.sum(axis=1)), np.flatnonzero(measured)
        ends = (f"{percent(rates[at])} in task {tasks[at]}" for at in (rates.argmin(), rates.argmax()))
        return f"its errors drift as a shortcut's do, from {' to '.join(ends)}"
    return None


def objection(ranking: Ranking, row: int) -> str:
    """What counts most against a rule that the user chose, in words."""
    errors, sizes = ranking.errors[row], ranking.sizes[row]
    worst = int(share(errors.sum(axis=1), sizes.sum(axis=1)).argmax())
    if ranking.table.measured[row].all() or ranking.constraints.failures([ranking.table.hypotheses[row]])[0]:
        return misfit(ranking, row) or f"in task {worst} {_in_words(errors[worst], sizes[worst])}"
    return f"by an estimate from what was kept, in task {worst} {_in_words(errors[worst], sizes[worst])}"


def _in_words(errors: np.ndarray, sizes: np.ndarray) -> str:
    (false_alarms, missed), (negatives, positives) = errors.round().astype(int).tolist(), sizes.tolist()
    return (
        f"it misses {missed:,} of {counted(positives, 'positive')} "
        f"and accepts {false_alarms:,} of {counted(negatives, 'negative')}"
    )
