"""The tables that set a report's runs side by side."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from concon_rules.reporting.estimates import Estimate, as_cell, note_on
from concon_rules.reporting.experiments import (
    Experiment,
    average,
    unconfounded,
    worst_test_group,
    worst_unconfounded_group,
)
from concon_rules.reporting.tables import Cell, Row, Table
from concon_rules.reporting.text.wording import stale_scores
from concon_rules.reporting.views import RunView
from concon_rules.support.text import byte_size, spread

UNCONFOUNDED, AVERAGE, OWN_TASK = "Unconfounded accuracy", "Average accuracy", "Own task"
WORST_UNCONFOUNDED, WORST_TEST = "Worst unconfounded group", "Worst test group"
_SHORT_SETTING = 24  # characters, which fit beside the names of the runs
Columns = dict[str, list[Estimate | None]]  # by the name of an accuracy, its estimate in each row


def main_accuracies(experiments: Sequence[Experiment]) -> Columns:
    """The worst group of the test sets stands in where that of the unconfounded examples is missing."""
    worst = [one.estimate(worst_unconfounded_group) for one in experiments]
    columns = {
        UNCONFOUNDED: [one.estimate(unconfounded) for one in experiments],
        WORST_UNCONFOUNDED: worst,
        AVERAGE: [one.estimate(average) for one in experiments],
        WORST_TEST: [
            None if own else one.estimate(worst_test_group) for one, own in zip(experiments, worst, strict=True)
        ],
    }
    return {title: column for title, column in columns.items() if any(column) or title in (UNCONFOUNDED, AVERAGE)}


def results_table(experiments: Sequence[Experiment]) -> Table:
    columns, settings = main_accuracies(experiments), tuple(one.setting for one in experiments)
    are_short = max(map(len, settings)) <= _SHORT_SETTING
    rows: list[Row] = [
        [
            Cell(experiment.name, (experiment.setting,)) if experiment.setting and are_short else experiment.name,
            *(as_cell(column[at]) for column in columns.values()),
            spread(run.metrics.forgetting for run in experiment.runs),
        ]
        for at, experiment in enumerate(experiments)
    ]
    notes = [note_on(result for column in columns.values() for result in column)]
    if all(stale_scores(one.runs[0].metrics) for one in experiments):  # otherwise the rows say so
        notes.append("The accuracies are from before the correction.")
    if repeats := [run.name for experiment in experiments for run in experiment.repeats]:
        notes.append(f"Left out for repeating another run's seed and data: {', '.join(repeats)}.")
    header, note = ["Runs", *columns, "Forgetting"], " ".join(filter(None, notes))
    return Table("results", "Results after the last task", header, rows, (0,), note, () if are_short else settings)


def short_name(experiment: Experiment) -> str:
    """For a plot, which has no room to list the runs."""
    first, *others = experiment.runs
    name = f"{first.name} and {len(others)} more" if others else first.name
    return f"{name} ({experiment.setting})" if experiment.setting else name


def learned_rules_table(experiments: Sequence[Experiment]) -> Table:
    rows: list[Row] = []
    for experiment in experiments:
        memory = byte_size(fmean(run.metrics.memory.bytes for run in experiment.runs))
        found = Counter(pair for run in experiment.runs for pair in _scored_rules(run))
        for at, ((rule, outcome), runs) in enumerate(found.items()):
            share = f" ({runs} of {len(experiment.runs)})" if len(experiment.runs) > 1 else ""
            rows.append(["" if at else experiment.name, rule, outcome + share, "" if at else memory])
    note = "In brackets, how many runs came to it." if any(one.runs[1:] for one in experiments) else ""
    return Table("rules", "The rules that were scored", ["Runs", "Rule", "Outcome", "Memory"], rows, (0, 1, 2), note)


def _scored_rules(run: RunView) -> list[tuple[str, str]]:
    """Each class's rule, with its outcome."""
    if stale_scores(run.metrics):
        return [(f"{run.metrics.scored_rule} (before your correction)", "since corrected")]
    return [
        (run.named(verdict.label, verdict.rule), "your choice" if verdict.settled_by_user else verdict.outcome)
        for verdict in run.verdicts
    ]
