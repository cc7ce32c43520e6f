"""The report's figures."""

import io
import textwrap
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from concon_rules.reporting.sources import RunView
from concon_rules.reporting.tables import grouped, replicas
from concon_rules.support.text import as_unicode

_GOOD, _SHORTCUT, _BAD, _QUIET = "#1b7f5c", "#d98a00", "#b3261e", "#8a9099"
_MOST_BARS = 14


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _literal(text: str, width: int = 28) -> str:
    """Wrapped, and never read as mathematics. What the font lacks is given by its code point, not as an empty box."""
    font = get_font(findfont(FontProperties()))
    text = "".join(char if font.get_char_index(ord(char)) else f"(U+{ord(char):04X})" for char in as_unicode(text))
    return textwrap.fill(text, width).replace("$", r"\$")


def rendered(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format=file_format, dpi=170)
    return buffer.getvalue()


def hypotheses_figure(run: RunView) -> Figure:
    """A line a hypothesis, from the task where it appeared to the one that dropped it."""
    history, chosen, last = run.history, run.chosen, len(run.history) - 1
    born: dict[str, int] = {}
    for report in history:
        for rule in (*report["shortcuts"], *(leader["rule"] for leader in report["leaders"])):
            born.setdefault(rule, report["task"])
    shortcuts = {rule for report in history for rule in report["shortcuts"]}
    ends = {d["rule"]: (report["task"], d["contradicted_by"]) for report in history for d in report["dropped"]}
    rivals = [rival["rule"] for rival in history[-1]["rivals"]]
    rules = list(dict.fromkeys([*chosen, *rivals, *(rule for rule in born if rule in shortcuts or rule in ends)]))

    figure, axes = _canvas(1.2 + 0.5 * len(rules))
    for row, rule in enumerate(rules):
        colour = _GOOD if rule in chosen else _SHORTCUT if rule in shortcuts else _QUIET
        end, by = ends[rule] if rule in ends and rule not in (*chosen, *rivals) else (last, None)
        axes.plot([born[rule], end], [row, row], color=colour, linewidth=3, marker="o", markersize=9, markevery=[0])
        if by is not None:
            axes.plot(end + 0.08 * (end == born[rule]), row, "X", color=_BAD, markersize=10)
        verdict = f"contradicted\nby task {by}" if by is not None else "chosen" if rule in chosen else "standing"
        axes.annotate(verdict, (end, row), (20, 0), textcoords="offset points", va="center", fontsize=9)
    axes.set_yticks(range(len(rules)), [_literal(rule) for rule in rules])
    axes.set_xticks(range(len(history)), [f"task {r['task']}\n{r['outcome']}" for r in history])
    axes.set(xlim=(-0.2, last + 0.3 + 0.25 * (last + 1)), ylim=(len(rules) - 0.5, -0.5))
    return figure


def accuracy_figure(run: RunView) -> Figure:
    names, matrix = run.metrics["task_names"], run.metrics["accuracy"]
    figure, axes = _canvas(1.0 + 0.5 * len(matrix))
    shares = [[float("nan") if value is None else value for value in row] for row in matrix]
    axes.imshow(shares, cmap="Greens", vmin=0.5, vmax=1.35, aspect="auto")
    for stage, row in enumerate(matrix):
        for task, value in enumerate(row):
            axes.text(task, stage, "-" if value is None else f"{value:.1%}", ha="center", va="center")
    axes.set_xticks(range(len(names)), map(_literal, names))
    axes.set_yticks(range(len(matrix)), [_literal(f"after {name}") for name in names[: len(matrix)]])
    axes.set_xlabel("scored on")
    return figure


def buffer_figure(runs: Sequence[RunView]) -> Figure | None:
    """Average accuracy against buffer size, where scored runs differ in it."""
    scored = replicas([run for run in runs if run.metrics["average_accuracy"] is not None])
    streams = [stream for stream in grouped(scored, lambda group: group[0].stream) if len(stream) > 1]
    if not streams:
        return None
    figure, axes = _canvas(2.8)
    for stream in streams:
        values = [[100 * run.metrics["average_accuracy"] for run in group] for group in stream]
        sizes = [group[0].settings["buffer_size"] for group in stream]
        label = _literal(stream[0][0].settings["scenario"] or stream[0][0].name)
        axes.errorbar(
            sizes,
            list(map(fmean, values)),
            [stdev(group) if len(group) > 1 else 0 for group in values],
            marker="o",
            capsize=3,
            label=label,
        )
    axes.set(xlabel="buffer size (exemplars)", ylabel="average accuracy (%)", ylim=(min(95, axes.get_ylim()[0]), 100.5))
    axes.legend(frameon=False)
    return figure


def concept_units_figure(by_task: Sequence[dict[str, int]]) -> Figure:
    names = [name for name, _ in sum(map(Counter, by_task), Counter[str]()).most_common(_MOST_BARS)]
    figure, axes = _canvas(1.2 + 0.3 * len(names))
    for task, units in enumerate(by_task):
        rows = [row + 0.8 * (task + 0.5) / len(by_task) - 0.4 for row in range(len(names))]
        axes.barh(rows, [units.get(name, 0) for name in names], 0.8 / len(by_task), label=f"after task {task}")
    axes.set_yticks(range(len(names)), map(_literal, names))
    axes.set_xlabel("last-layer units that stand for the concept")
    axes.invert_yaxis()
    axes.legend(frameon=False)
    return figure


def weights_figure(units: Sequence[dict[str, Any]]) -> Figure:
    strongest = sorted(units, key=lambda unit: -abs(unit["weight"]))[:_MOST_BARS]
    figure, axes = _canvas(1.0 + 0.26 * len(strongest))
    weights = [unit["weight"] for unit in strongest]
    axes.barh(range(len(weights)), weights, color=[_GOOD if weight > 0 else _BAD for weight in weights])
    axes.set_yticks(range(len(weights)), [_literal(f"{u['concept']} (task {u['task']})", 40) for u in strongest])
    axes.set_xlabel("final weight towards the positive class")
    axes.invert_yaxis()
    return figure
