"""The tables of a comparison, with a row for each method and its seeds averaged."""

from collections.abc import Sequence
from statistics import fmean

from concon_rules.reporting.estimates import Accuracy, Estimate, as_cell, estimate, note_on
from concon_rules.reporting.tables import Row, Table
from concon_rules.reporting.tables.summary import AVERAGE, OWN_TASK, UNCONFOUNDED, Columns
from concon_rules.reporting.views import ComparisonView
from concon_rules.runs.comparisons import TASK_PREFIX, JobRow
from concon_rules.support.containers import grouped
from concon_rules.support.text import byte_size, counted, spread


def jobs_by_method(comparison: ComparisonView) -> dict[str, list[JobRow]]:
    return {jobs[0].method: jobs for jobs in grouped(comparison.saved.rows, lambda job: job.method)}


def data_in_words(comparison: ComparisonView) -> str:
    saved = comparison.saved
    return f"the {saved.scenario} scenario" if saved.scenario else saved.name or comparison.name


def main_accuracies(comparison: ComparisonView) -> Columns:
    keys = {UNCONFOUNDED: "unconfounded_accuracy", AVERAGE: "average_accuracy", OWN_TASK: "own_task_accuracy"}
    return _columns(comparison, keys)


def methods_table(comparison: ComparisonView) -> Table:
    columns = main_accuracies(comparison)
    rows: list[Row] = [
        [
            method,
            str(len(jobs)),
            *(as_cell(column[at]) for column in columns.values()),
            spread(job.forgetting for job in jobs),
        ]
        for at, (method, jobs) in enumerate(jobs_by_method(comparison).items())
    ]
    caption = f"{comparison.name}: methods on {data_in_words(comparison)}, after the last task"
    note = f"Own task is the mean accuracy on each task just after it was learned. {_note(comparison, columns)}"
    if training := comparison.saved.training:
        mirroring = "with" if training.mirror else "without"
        note += f" CNNs: {training.backbone}, {counted(training.epochs, 'epoch')} a task, {mirroring} mirroring."
    return Table(f"{comparison.slug}-methods", caption, ["Method", "Seeds", *columns, "Forgetting"], rows, note=note)


def method_tasks_table(comparison: ComparisonView) -> Table:
    columns = _columns(
        comparison, {key.removeprefix(TASK_PREFIX): key for key in comparison.saved.rows[0].task_columns}
    )
    rows: list[Row] = [
        [method, *(as_cell(column[at]) for column in columns.values())]
        for at, method in enumerate(jobs_by_method(comparison))
    ]
    caption = f"{comparison.name}: the methods' accuracy on each task, after the last"
    return Table(
        f"{comparison.slug}-tasks",
        caption,
        ["Method", *columns],
        rows if any(map(any, columns.values())) else [],
        note=_note(comparison, columns),
    )


def costs_table(comparison: ComparisonView) -> Table:
    rows: list[Row] = [
        [
            method,
            byte_size(fmean(job.memory for job in jobs)),
            f"{fmean(job.seconds for job in jobs):,.0f}",
            "; ".join(dict.fromkeys(job.note for job in jobs if job.note)),
        ]
        for method, jobs in jobs_by_method(comparison).items()
    ]
    caption = f"{comparison.name}: each method's memory between tasks and its time"
    return Table(f"{comparison.slug}-costs", caption, ["Method", "Memory", "Seconds", "Note"], rows, (0, 3))


def _columns(comparison: ComparisonView, keys: dict[str, str]) -> Columns:
    by_method = jobs_by_method(comparison).values()
    return {title: [_over_seeds(jobs, key) for jobs in by_method] for title, key in keys.items()}


def _over_seeds(jobs: Sequence[JobRow], key: str) -> Estimate | None:
    """Every seed was scored on the same examples."""
    return estimate([(None, _accuracy(job, key)) for job in jobs])


def _accuracy(job: JobRow, key: str) -> Accuracy | None:
    if (share := job.share(key)) is None:
        return None
    counts = job.counts
    sets = job.task_columns if key in ("average_accuracy", "own_task_accuracy") else [key]
    sizes = [counts[name][1] if name in counts else 0 for name in sets]
    return Accuracy.over_sets(share, sizes) if sizes and all(sizes) else Accuracy(share)


def _note(comparison: ComparisonView, columns: Columns) -> str:
    results = [result for column in columns.values() for result in column if result]
    notes = [note_on(results)]
    if not all(result.bounds for result in results):
        notes.append("It was saved without counts, so it has no intervals; repeat the compare command to add them.")
    if comparison.saved.sample:
        notes.append("On the bundled sample, not the challenge's data.")
    if shared := comparison.saved.overlap:
        notes.append(f"Too high: {counted(shared, 'held-out image')} also among the training images.")
    return " ".join(filter(None, notes))
