"""The tables of a run's accuracy: by task, by class, and by group of label and shortcut."""

from collections.abc import Sequence

from concon_rules.reporting.estimates import SINGLE_NOTE, Accuracy, as_cell, note_on, single
from concon_rules.reporting.experiments import accuracy_of, mean_of, on_task
from concon_rules.reporting.tables import Cell, Row, Table
from concon_rules.reporting.text.wording import group_in_words, stale_scores
from concon_rules.reporting.views import RunView
from concon_rules.runs.records import Group, Score
from concon_rules.scenes.labels import BINARY, class_name
from concon_rules.support.containers import grouped

_GROUP_NOTE = "A group is a label, with or without a shortcut that the run found, as the run perceived it."


def tasks_table(runs: Sequence[RunView]) -> Table:
    """The accuracy matrix of one run, or the mean of an experiment's."""
    first, names = runs[0], runs[0].metrics.task_names
    matrix = [[mean_of(runs, on_task(name, stage)) for name in names] for stage in range(len(first.task_names))]
    rows: list[Row] = [[name, *map(as_cell, row)] for name, row in zip(first.task_names, matrix, strict=True)]
    split = next((task.split for task in first.metrics.tasks if task.split), "test")
    return Table(
        label=f"{min(run.slug for run in runs)}-{'means' if len(runs) > 1 else 'tasks'}",
        caption=f"{', '.join(run.name for run in runs)}: {split} accuracy on every task after learning each",
        header=["After learning", *names],
        rows=rows if any(map(any, matrix)) else [],
        note=_note(first, note_on(result for row in matrix for result in row)),
    )


def classes_table(run: RunView) -> Table:
    """Beside each class's accuracy, its row of the confusion matrix, where that was recorded."""
    scores = _final_scores(run)
    predicted = list(map(str, run.metrics.classes)) if any(s.confusions for s in scores.values()) else []
    rows: list[Row] = []
    for name, score in scores.items():
        labels = score.by_class or map(str, BINARY)
        for label, (right, examples) in zip(labels, score.counts_by_class.values(), strict=True):
            guesses = score.confusions.get(label, {})
            confusions = [f"{guesses.get(guess, 0):,}" if score.confusions else "-" for guess in predicted]
            rows.append([f"{name}: {_class_name(run, label)}", _cell(right, examples), *confusions])
    is_short = len(predicted) > 2  # so that many classes fit side by side
    header = ["Examples", "Accuracy", *(f"As {label if is_short else _class_name(run, label)}" for label in predicted)]
    caption = f"{run.name}: accuracy by class after the last task" + (", and confusions" if predicted else "")
    note = "The further columns count how the row's examples were classified." if predicted else ""
    return Table(f"{run.slug}-classes", caption, header, rows, note=_note(run, SINGLE_NOTE, note))


def worst_groups_table(run: RunView) -> Table:
    rows: list[Row] = [
        [
            name,
            as_cell(single(accuracy_of(score))),
            group_in_words(group, score),
            _cell(group.right, group.examples),
        ]
        for name, score in _final_scores(run).items()
        if (group := score.worst_group)
    ]
    caption = f"{run.name}: the worst group of label and shortcut after the last task"
    header = ["Examples", "Accuracy", "Worst group", "Its accuracy"]
    return Table(f"{run.slug}-worst", caption, header, rows, (0, 2), _note(run, _GROUP_NOTE, SINGLE_NOTE))


def groups_table(run: RunView) -> Table:
    """Of the unconfounded examples, or else of the last test sets together."""
    unconfounded = run.last_task.unconfounded
    scores = [unconfounded] if unconfounded else run.last_task.scores.values()
    groups = [group for score in scores for group in score.groups]

    def pooled(same: list[Group], present: bool) -> Cell | str:
        own = [group for group in same if group.present == present]
        return _cell(sum(group.right for group in own), sum(group.examples for group in own))

    rows: list[Row] = [
        [same[0].shortcut, _class_name(run, same[0].label), pooled(same, True), pooled(same, False)]
        for of_shortcut in grouped(groups, lambda group: group.shortcut)
        for same in grouped(of_shortcut, lambda group: group.label)
    ]
    caption = f"{run.name}: {'unconfounded' if unconfounded else 'held-out'} accuracy in every group"
    header = ["Shortcut", "Label", "With it", "Without it"]
    note = _note(run, _GROUP_NOTE, SINGLE_NOTE, "A dash marks a group without examples.")
    return Table(f"{run.slug}-groups", caption, header, rows, (0, 1), note)


def _final_scores(run: RunView) -> dict[str, Score]:
    """By the name of the examples. The training score stands in where nothing was held out."""
    last = run.last_task
    scores = {f"{name} {last.split}": score for name, score in last.scores.items()}
    if last.unconfounded:
        scores = {"unconfounded": last.unconfounded} | scores
    return scores or {f"{last.name} training": last.training_score}


def _class_name(run: RunView, label: str) -> str:
    classes = run.metrics.classes
    return class_name(label, classes) if label in map(str, classes) else label


def _cell(right: int, examples: int) -> Cell | str:
    return as_cell(single(Accuracy.of(right, examples) if examples else None))


def _note(run: RunView, *sentences: str) -> str:
    stale = "The scores after the last task are from before the correction." if stale_scores(run.metrics) else ""
    return " ".join(filter(None, [*sentences, stale]))
