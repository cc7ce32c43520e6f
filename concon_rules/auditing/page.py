"""An audit for people: the lines that the command prints, the page, and the CSV files."""

from collections.abc import Iterator, Sequence
from typing import Any

from concon_rules.auditing.examples import Examples
from concon_rules.auditing.results import Errors, Finding, Group, Results, Tally
from concon_rules.datasets.formats.images import read_image
from concon_rules.datasets.sources import Dataset
from concon_rules.logic.rule import explain
from concon_rules.perception.drawing import annotate
from concon_rules.reporting.estimates import Accuracy, Estimate, as_cell, interval, single
from concon_rules.reporting.figures import literal, plots
from concon_rules.reporting.page import Exports, templates
from concon_rules.reporting.tables import Cell, Row, Table
from concon_rules.reporting.text.wording import detector_name, in_words, without_names
from concon_rules.runs.exhibits import Exhibit, jpeg_of
from concon_rules.runs.records import Settings
from concon_rules.scenes.scene import as_dict
from concon_rules.support.errors import some_of
from concon_rules.support.files import csv_text
from concon_rules.support.text import aligned, as_unicode, counted, percent

_PRINTED, _ON_THE_PAGE = 8, 20  # rows
_MOST_TASKS_SHOWN = 4
_PICTURES = 3  # of a group
_FINDING_COLUMNS = "condition task strength examples class verdict rank low high of_class class_size task_size"
_GROUP_COLUMNS = "class condition present examples right accuracy low high errors_depend"
_STRENGTH = (
    "Strength is how often the condition tells its class from the others, as the mean over the two. 50% is chance."
)
_CHANCE = "The verdicts allow for every condition that could have been tried."


def notes(dataset: Dataset, settings: Settings, errors: Errors | None) -> list[str]:
    sizes = {name: len(task.labels or ()) for name, task in dataset.train.items()}
    tasks = f" in {len(sizes)} tasks: {some_of([f'{name} ({size:,})' for name, size in sizes.items()], 10)}"
    told = [f"Counted on {counted(sum(sizes.values()), 'training example')}{tasks * (len(sizes) > 1)}."]
    if (dataset.held_out or dataset.is_val_unused) and not errors:
        told[0] += " The held-out examples count only for --predictions."
    if alike := [name for name, task in dataset.train.items() if len(set(task.labels or ())) == 1]:
        told.append(f"Nothing can be measured in a task of one class: {some_of(alike, 10)}.")
    if settings.detector:
        told.append(f"The images were read by {detector_name(settings)}. What it does not detect is not audited.")
    if errors:
        told.append(f"The model gets {in_words(errors.right, errors.examples)} right, on {errors.description}.")
    if errors and len(errors.by_task) > 1:
        worst = sorted(errors.by_task.items(), key=lambda pair: pair[1][0] / pair[1][1])
        told.append(f"By task, the worst first: {some_of([f'{name} {in_words(*own)}' for name, own in worst])}.")
    return told


def lines(results: Results) -> Iterator[str]:
    yield from results.notes
    for table in _tables(results, _PRINTED):
        yield f"\n{table.caption}"
        if table.rows:
            cells = [[_in_a_line(cell) for cell in row] for row in table.rows]
            yield from aligned([table.header, *cells], last_is_text=len(table.header) - 1 in table.text_columns)
        yield from [f"  {table.note}"] * bool(table.note)


def _in_a_line(cell: str | Cell) -> str:
    return str(cell).replace("\N{EN DASH}", "-")


def _tables(results: Results, most: int) -> list[Table]:
    """A model's come first, since whoever gave its predictions asks about it."""
    of_model = [_dependence_table(results, e), _worst_table(results, e, most)] if (e := results.errors) else []
    return [*of_model, _findings_table(results, most), *[_smallest_table(results)] * bool(results.smallest_groups)]


def _shown(results: Results, most: int) -> list[Finding]:
    """The first, but all that set a task apart, some of every class, and those that the user named."""
    most = max(most, 2 * len(results.classes))
    return [one for at, one in enumerate(results.findings) if at < most or one.shortcut_of or one.is_named]


def _strengths(findings: Sequence[Finding]) -> dict[str, list[Estimate | None]]:
    """In each task, or of many tasks only the extremes."""
    tasks = list(findings[0].tasks) if findings else []
    if len(tasks) <= _MOST_TASKS_SHOWN:
        return {task: [_estimate(one.tasks[task]) for one in findings] for task in tasks}
    measured = [[own for tally in one.tasks.values() if (own := _estimate(tally))] for one in findings]
    ends = (("weakest task", min), ("strongest task", max))
    return {title: [end(own, key=lambda each: each.mean, default=None) for own in measured] for title, end in ends}


def _estimate(tally: Tally) -> Estimate | None:
    return None if tally.strength is None else Estimate((tally.strength,), tally.interval)


def _findings_table(results: Results, most: int) -> Table:
    findings, name = _shown(results, most), results.name_of
    strengths = _strengths(findings)
    is_single = len(strengths) == 1

    def cells(at: int, finding: Finding) -> Row:
        own = [as_cell(column[at]) for column in strengths.values()]
        if is_single:
            (tally,) = finding.tasks.values()
            own += [f"{tally.of_class:,}/{tally.class_size:,}", f"{tally.of_others:,}/{tally.others_size:,}"]
        where = f": the shortcut of {', '.join(finding.shortcut_of)}" * bool(finding.shortcut_of)
        return [str(finding.condition), name(finding.label), *own, finding.verdict + where]

    middle = ["strength", "in the class", "in others"] if is_single else list(strengths)
    header = ["condition", "goes with", *middle, "verdict"]
    one_task = " One task cannot show which of these are shortcuts." * is_single
    note = f"{_STRENGTH}\n  {_CHANCE}{one_task}" if findings else "Nothing, within a task."
    if more := sum(
        one.verdict != "may be chance" for one in results.findings if not any(one is own for own in findings)
    ):
        note = f"Beyond chance too, and in audit.csv: {more} more.\n  {note}"
    rows = [cells(at, finding) for at, finding in enumerate(findings)]
    caption = f"What goes with each class{'' if is_single else ', and its strength in each task'} (95% intervals)"
    return Table("audit-findings", caption, header, rows, (0, 1, len(header) - 1), note)


def _group_in_words(results: Results, group: Group) -> str:
    return f'{results.name_of(group.label)} {"with" if group.present else "without"} "{group.condition}"'


def _smallest_table(results: Results) -> Table:
    rows: list[Row] = [
        [_group_in_words(results, group), f"{group.examples:,}", percent(group.examples / group.class_size)]
        for group in results.smallest_groups
    ]
    return Table(
        "audit-smallest", "The smallest groups of label and condition", ["group", "examples", "of its class"], rows
    )


def _accuracy(group: Group | None) -> Cell | str:
    return as_cell(single(Accuracy.of(group.right or 0, group.examples))) if group else "-"


def _worst_table(results: Results, errors: Errors, most: int) -> Table:
    groups = [one for at, one in enumerate(errors.groups) if at < most // 2 or one.is_named]
    rows: list[Row] = [[_group_in_words(results, group), _accuracy(group)] for group in groups]
    note = "" if rows else "No condition gives any. Name your own with --group."
    return Table("audit-worst", "The model's worst groups", ["group", "accuracy"], rows, note=note)


def _dependence_table(results: Results, errors: Errors) -> Table:
    """Of many classes, the two in which the condition matters most."""
    rows: list[Row] = []
    for rule in errors.depend_on:
        groups = {(one.label, one.present): one for one in errors.groups if one.condition == rule}
        pairs = {label: (groups.get((label, True)), groups.get((label, False))) for label in results.classes}
        gaps = {label: abs((a.accuracy or 0) - (b.accuracy or 0)) for label, (a, b) in pairs.items() if a and b}
        for label in sorted(gaps, key=lambda label: -gaps[label])[:2]:
            rows.append([str(rule), results.name_of(label), *map(_accuracy, pairs[label])])
    header = ["condition", "true class", "accuracy with it", "without it"]
    note = "" if rows else "Nothing, beyond chance." if errors.right < errors.examples else "It makes none."
    return Table("audit-errors", "What the model's errors depend on, given the true class", header, rows, (0, 1), note)


def finding_rows(results: Results) -> list[dict[str, Any]]:
    """Task by task, in each one's own order."""
    rows = []
    for task in results.findings[0].tasks if results.findings else ():
        for one in sorted(results.findings, key=lambda one: one.tasks[task].rank):
            tally, is_own = one.tasks[task], task in one.shortcut_of
            strength, low, high = (_rounded(n) for n in (tally.strength, *(tally.interval or (None, None))))
            verdict = "shortcut" if is_own else one.verdict
            cells = str(one.condition), task, strength, tally.examples, one.label, verdict, tally.rank, low, high
            sizes = tally.of_class, tally.class_size, tally.class_size + tally.others_size
            rows.append(dict(zip(_FINDING_COLUMNS.split(), (*cells, *sizes), strict=True)))
    return rows


def _group_rows(errors: Errors) -> Iterator[Sequence[object]]:
    yield _GROUP_COLUMNS.split()
    for one in errors.groups:
        shares = map(_rounded, (one.accuracy, *interval(one.right or 0, one.examples)))
        rank = errors.depend_on.index(one.condition) + 1 if one.condition in errors.depend_on else None
        yield one.label, str(one.condition), int(one.present), one.examples, one.right, *shares, rank


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)


def files(results: Results, examples: Examples, judged: Examples | None) -> dict[str, bytes]:
    """`judged` are the examples that have a prediction."""
    exports, findings = Exports(), _shown(results, _PRINTED)
    names = [f"{one.condition} ({results.name_of(one.label)})" for one in findings]
    columns = {f" {literal(task, 30, 1)}": own for task, own in _strengths(findings).items()}  # a legend hides _names
    plot = exports.plot("audit", plots.strengths_plot(names, columns) if findings else None)
    shown = {
        "tables": _tables(results, _ON_THE_PAGE),
        "plot": plot,
        "galleries": [] if examples.vocabulary.flat else list(_galleries(results, examples, judged)),
    }
    page = templates().get_template("audit.html")
    texts = {
        "audit.html": page.render(notes=results.notes, vocabulary=examples.vocabulary, **shown),
        "audit.csv": csv_text([_FINDING_COLUMNS.split(), *(list(row.values()) for row in finding_rows(results))]),
        **({"groups.csv": csv_text(_group_rows(results.errors))} if results.errors else {}),
    }
    return {name: as_unicode(text).encode() for name, text in texts.items()} | exports.pdfs


def _galleries(results: Results, examples: Examples, judged: Examples | None) -> Iterator[tuple[str, list[Exhibit]]]:
    if results.errors and judged:
        worst = [group for group in results.errors.groups if len(group.members)][:_PICTURES]
        yield from (_gallery(results, group, judged) for group in worst)
    yield from (_gallery(results, group, examples) for group in results.pictured)


def _gallery(results: Results, group: Group, examples: Examples) -> tuple[str, list[Exhibit]]:
    """Evenly spaced among its members, and otherwise not picked."""
    images = [image for source in examples.sources for image in source.images]
    exhibits = []
    for at in group.members[:: max(1, len(group.members) // _PICTURES)][:_PICTURES].tolist():
        objects = without_names(map(as_dict, examples.scenes[at].things), examples.vocabulary, [group.condition])
        name, jpeg = images[at].last_names(2) if images else "", None
        if images:
            marked = explain(group.condition, examples.scenes[at]).witnesses if group.present else ()
            jpeg = jpeg_of(annotate(read_image(images[at]), examples.percepts[at], marked, mark="in the condition"))
        exhibits.append(Exhibit("audit", name, "", "", objects, jpeg))
    title = f"{_group_in_words(results, group)}: {counted(group.examples, 'example')}"
    return title + (
        f", of which the model gets {len(group.members):,} wrong" if group.right is not None else ""
    ), exhibits
