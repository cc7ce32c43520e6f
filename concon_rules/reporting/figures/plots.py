"""The report's plots."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from concon_rules.reporting.estimates import Estimate
from concon_rules.reporting.experiments import Experiment, average, unconfounded
from concon_rules.reporting.figures import WIDTH, literal
from concon_rules.reporting.tables.summary import (
    AVERAGE,
    OWN_TASK,
    UNCONFOUNDED,
    WORST_TEST,
    WORST_UNCONFOUNDED,
    Columns,
)
from concon_rules.reporting.views import RunView, spans
from concon_rules.runs.comparisons import Weight
from concon_rules.support.containers import grouped

_GREEN, _AMBER, _RED, _BLUE, _GRAY = "#1b7f5c", "#d98a00", "#b3261e", "#3465a4", "#8a9099"
_SPAN_COLOURS = {"chosen": _GREEN, "rival": _GRAY, "shortcut": _AMBER, "other": _GRAY}
_SERIES_STYLES = ((_GREEN, "o"), (_AMBER, "s"), (_BLUE, "^"), (_RED, "D"), (_GRAY, "v"))  # distinct without colour too
_ACCURACY_STYLES = dict(
    zip((UNCONFOUNDED, WORST_UNCONFOUNDED, AVERAGE, WORST_TEST, OWN_TASK), _SERIES_STYLES, strict=True)
)
_FONT_SIZE = 9
_LINE_HEIGHT = 0.16  # inches, of a line of a row's label
_MOST_LABEL_LINES = 7
_MOST_BARS = 14
_AXIS_CHARACTERS, _LEAST_TICK_CHARACTERS = 36, 7
_ROW_SHARE = 0.7  # of the distance between rows, over which a row's marks are spread
_ACCURACY_AXIS = "accuracy (%), with 95% intervals"


def _canvas(height: float, panels: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    row = list(figure.subplots(1, panels, sharey=True, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=_FONT_SIZE)
    return figure, row


def _labelled_rows(names: Sequence[str], least_lines: float, width: int = 28) -> tuple[Figure, Axes]:
    """Axes with a row for each name, from the top down."""
    labels = [literal(name, width, _MOST_LABEL_LINES) for name in names]
    lines = max([least_lines, *(label.count("\n") + 1.5 for label in labels)])
    figure, (axes,) = _canvas(1 + _LINE_HEIGHT * lines * len(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(1, len(labels)) - 0.5, -0.5)
    return figure, axes


def _offset(position: int, count: int) -> float:
    """Of one of several marks that share a row."""
    return _ROW_SHARE * ((position + 0.5) / count - 0.5)


def _with_error_bars(results: Sequence[Estimate]) -> tuple[list[float], list[list[float]]]:
    """The means in percent, and how far each interval reaches below and above."""
    bounds = [result.bounds or (result.mean, result.mean) for result in results]
    below = [100 * max(0, result.mean - low) for result, (low, _) in zip(results, bounds, strict=True)]
    above = [100 * max(0, high - result.mean) for result, (_, high) in zip(results, bounds, strict=True)]
    return [100 * result.mean for result in results], [below, above]


def _legend(figure: Figure, axes: Axes, columns: int) -> None:
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=columns, frameon=False, fontsize=_FONT_SIZE)


def accuracies_plot(names: Sequence[str], columns: Columns) -> Figure | None:
    """A row for each name, with its accuracies and their intervals. None if there is nothing to compare."""
    shown = {title: column for title, column in columns.items() if any(column)}
    rows = [at for at in range(len(names)) if any(column[at] for column in shown.values())]
    if len(rows) < 2:
        return None
    figure, axes = _labelled_rows([names[at] for at in rows], least_lines=1 + 0.6 * len(shown))
    _marks(axes, shown, rows, map(_ACCURACY_STYLES.__getitem__, shown))
    has_intervals = any(result and result.bounds for column in shown.values() for result in column)
    axes.set_xlabel(_ACCURACY_AXIS if has_intervals else "accuracy (%)", fontsize=_FONT_SIZE)
    _legend(figure, axes, columns=2)
    return figure


def strengths_plot(names: Sequence[str], columns: Columns) -> Figure:
    """A row for each condition, with its strength in each task."""
    figure, axes = _labelled_rows(names, least_lines=1 + 0.6 * len(columns))
    axes.axvline(50, color=_GRAY, linewidth=1, linestyle=":")
    _marks(axes, columns, range(len(names)), _SERIES_STYLES)
    axes.set_xlabel("strength (%), with 95% intervals", fontsize=_FONT_SIZE)
    if len(columns) > 1:
        _legend(figure, axes, columns=2)
    return figure


def _marks(axes: Axes, columns: Columns, rows: Sequence[int], styles: Iterable[tuple[str, str]]) -> None:
    """With error bars, on striped rows."""
    for position, ((title, column), (colour, marker)) in enumerate(zip(columns.items(), styles, strict=False)):
        scored = {row + _offset(position, len(columns)): own for row, at in enumerate(rows) if (own := column[at])}
        means, errors = _with_error_bars(list(scored.values()))
        axes.errorbar(means, list(scored), xerr=errors, fmt=marker, color=colour, markersize=4, capsize=2, label=title)
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=_GRAY, alpha=0.1, linewidth=0)


def buffer_plot(experiments: Sequence[Experiment]) -> Figure | None:
    """Accuracy against buffer size, for experiments that differ in nothing else. None if there are none."""
    by_size = sorted(experiments, key=lambda experiment: experiment.buffer_size)
    series = [same for same in grouped(by_size, lambda experiment: experiment.series) if len(same) > 1]
    panels = {}
    for title, measure in ((UNCONFOUNDED, unconfounded), (AVERAGE, average)):
        lines = [{one.buffer_size: result for one in same if (result := one.estimate(measure))} for same in series]
        if any(len(line) > 1 for line in lines):
            panels[title] = lines
    if not panels:
        return None
    labels = [literal(same[0].series or same[0].name, 70, _MOST_LABEL_LINES) for same in series]
    figure, row = _canvas(2.5 + _LINE_HEIGHT * sum(label.count("\n") + 1 for label in labels), len(panels))
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        for label, line, (colour, marker) in zip(labels, lines, cycle(_SERIES_STYLES)):
            means, errors = _with_error_bars(list(line.values()))
            # A legend passes over a label that begins with an underscore.
            axes.errorbar(list(line), means, errors, color=colour, marker=marker, capsize=3, label=f" {label}")
        axes.set_title(title, fontsize=_FONT_SIZE)
        axes.set_xlabel("buffer size (exemplars)", fontsize=_FONT_SIZE)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    row[0].set_ylabel(_ACCURACY_AXIS, fontsize=_FONT_SIZE)
    _legend(figure, row[0], columns=1)
    return figure


def hypotheses_plot(run: RunView) -> Figure | None:
    """A line a hypothesis, from the task where it appeared to the one that dropped it. None for a single task."""
    if (tasks := len(run.history)) == 1:
        return None
    hypotheses = spans(run)
    figure, axes = _labelled_rows([span.rule for span in hypotheses], least_lines=2.2)
    for row, span in enumerate(hypotheses):
        colour = _SPAN_COLOURS[span.kind]
        axes.plot(
            [span.first, span.last], [row, row], color=colour, linewidth=3, marker="o", markersize=8, markevery=[0]
        )
        if span.contradicted_by is None:
            fate: str = span.kind
        else:
            fate = "contradicted\nby " + literal(run.task_names[span.contradicted_by], 12, 1)
            beside_dot = 0.04 * tasks if span.last == span.first else 0
            axes.plot(span.last + beside_dot, row, "X", color=_RED, markersize=9)
        axes.annotate(fate, (span.last, row), (16, 0), textcoords="offset points", va="center", fontsize=_FONT_SIZE - 1)
    letters = max(_LEAST_TICK_CHARACTERS, _AXIS_CHARACTERS // tasks)
    stages = zip(run.task_names, run.history, strict=True)
    ticks = [f"{literal(name, letters, 2)}\n{literal(report.outcome, letters)}" for name, report in stages]
    axes.set_xticks(range(tasks), ticks)
    axes.set_xlim(-0.1 * tasks, 1.35 * tasks - 1)  # with room for the fates
    return figure


def concept_units_plot(by_task: Sequence[dict[str, int]]) -> Figure:
    names = [name for name, _ in sum(map(Counter, by_task), Counter[str]()).most_common(_MOST_BARS)]
    figure, axes = _labelled_rows(names, least_lines=2)
    for task, units in enumerate(by_task):
        rows = [row + _offset(task, len(by_task)) for row in range(len(names))]
        axes.barh(rows, [units.get(name, 0) for name in names], _ROW_SHARE / len(by_task), label=f"after task {task}")
    axes.set_xlabel("last-layer units that stand for the concept", fontsize=_FONT_SIZE)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    _legend(figure, axes, columns=4)
    return figure


def weights_plot(units: Sequence[Weight]) -> Figure:
    """Among several classes, each weight has the `label` of the class that it speaks for."""
    strongest = sorted(units, key=lambda unit: -abs(unit.weight))[:_MOST_BARS]
    has_classes = any(unit.label is not None for unit in strongest)
    names = [
        (f"class {unit.label}: " if has_classes else "") + f"{unit.concept} (task {unit.task})" for unit in strongest
    ]
    figure, axes = _labelled_rows(names, least_lines=1.5, width=40)
    weights = [unit.weight for unit in strongest]
    axes.barh(range(len(weights)), weights, color=[_GREEN if weight > 0 else _RED for weight in weights])
    axes.set_xlabel(f"final weight towards {'its' if has_classes else 'the positive'} class", fontsize=_FONT_SIZE)
    return figure
