"""The tables of how a run came to its rule."""

from operator import attrgetter

from concon_rules.induction.verdict.records import TaskReport
from concon_rules.reporting.estimates import SINGLE_NOTE, Accuracy, as_cell, single
from concon_rules.reporting.tables import Cell, Row, Table
from concon_rules.reporting.text import wording
from concon_rules.reporting.views import RunView


def evidence_table(run: RunView) -> Table:
    rows: list[Row] = [
        [run.named(verdict.label, ground.name), place, reason(ground)]
        for verdict in run.verdicts
        for place, grounds, reason in (
            ("in the rule", verdict.grounds, wording.reason_in_rule),
            ("left out", verdict.refuted, attrgetter("reason")),
        )
        for ground in grounds
        if not verdict.misfit
    ]
    caption = f"{run.name}: the evidence for each word and condition"
    return Table(f"{run.slug}-evidence", caption, ["Part", "Where", "Evidence"], rows, (0, 1, 2))


def candidates_table(run: RunView) -> Table:
    leaders = [(verdict, leader) for verdict in run.verdicts for leader in verdict.leaders]
    rows: list[Row] = [
        [run.named(verdict.label, leader.rule), wording.standing_of(leader, verdict), *wording.errors_of(leader)]
        for verdict, leader in leaders
    ]
    sizes = [report.positives + report.negatives for report in run.history]
    header = ["Rule", "Standing", *(f"{name} (of {size:,})" for name, size in zip(run.task_names, sizes, strict=True))]
    note = f"{wording.ESTIMATE_NOTE}." if any(leader.measured_from for _, leader in leaders) else ""
    return Table(
        f"{run.slug}-candidates", f"{run.name}: leading rules and their training errors", header, rows, (0, 1), note
    )


def shortcuts_table(run: RunView) -> Table:
    def balanced(strength: float | None, task: TaskReport, label: object) -> Cell | str:
        own = next((part for part in task.parts if part.label == label), None)
        if strength is None or not 0 <= strength <= 1 or own is None or min(own.positives, own.negatives) < 1:
            return "-"
        return as_cell(single(Accuracy.weighted(strength, [own.positives, own.negatives], [1, 1])))

    rows: list[Row] = [
        [
            run.named(verdict.label, shortcut.rule),
            wording.role_of(shortcut, verdict),
            *(balanced(own, task, verdict.label) for own, task in zip(shortcut.strengths, run.history, strict=True)),
        ]
        for verdict in run.verdicts
        for shortcut in verdict.shortcut_strengths + verdict.correlates
    ]
    caption = f"{run.name}: the shortcuts' balanced accuracy on each task's training examples"
    note = f"50% is chance. {SINGLE_NOTE} {_task_numbers(run)}".strip()
    return Table(f"{run.slug}-shortcuts", caption, ["Shortcut", "Role", *run.task_names], rows, (0, 1), note)


def history_table(run: RunView) -> Table:
    rows: list[Row] = [
        [
            name,
            "; ".join(run.named(part.label, rule) for part in report.parts for rule in part.shortcuts) or "-",
            "; ".join(run.named(part.label, one.rule) for part in report.parts for one in part.dropped) or "-",
            wording.outcome_of(report.outcome, report.task, run.corrections),
        ]
        for name, report in zip(run.task_names, run.history, strict=True)
    ]
    header = ["Task", "Possible shortcuts, at the time", "Dropped", "Outcome"]
    return Table(f"{run.slug}-history", f"{run.name}: hypotheses at each task", header, rows, (0, 1, 2, 3))


def corrections_table(run: RunView) -> Table:
    rows: list[Row] = [
        [run.task_name(made.after_task), f"you {wording.correction_in_words(made, run.verdicts)}"]
        for made in run.corrections
    ]
    return Table(f"{run.slug}-corrections", f"{run.name}: corrections", ["After task", "Correction"], rows, (0, 1))


def _task_numbers(run: RunView) -> str:
    """Which task each number stands for, unless their names say so."""
    if all(name == f"t{number}" for number, name in enumerate(run.task_names)):
        return ""
    pairs = ", ".join(f"task {number} is {name}" for number, name in enumerate(run.task_names))
    return f"Tasks are numbered as they were learned: {pairs}."
