"""The report's tables, as text that any format can escape."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean, stdev
from typing import Any, TypeVar

from concon_rules.reporting.disclosure import knowledge_rows
from concon_rules.reporting.sources import RunView
from concon_rules.runs import wording
from concon_rules.runs.records import right_by_class
from concon_rules.support.formatting import byte_size, counted, percent

REPLAY_BYTES = 100 * 224 * 224 * 3
_MEMORY_ITEMS = {
    "cutouts": "which materials are known",
    "learner": "hypotheses, task totals and any exemplar scenes",
    "records": "settings and records",
}
T = TypeVar("T")


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...] = (0,)  # the others hold numbers


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def spread(shares: Iterable[float | None]) -> str:
    """The mean, and with several values their standard deviation."""
    values = [share for share in shares if share is not None]
    if len(values) < 2:
        return percent(values[0] if values else None)
    return f"{percent(fmean(values))} ± {100 * stdev(values):.1f}"


def rules_table(run: RunView) -> Table:
    leaders = [(verdict, leader) for verdict in run.verdicts for leader in verdict.leaders]
    rows = [[run.named(v.label, c.rule), wording.standing_of(c, v), *wording.errors_of(c)] for v, c in leaders]
    header = ["Rule", "Standing", *(task["name"] for task in run.metrics["tasks"])]
    note = f". {wording.ESTIMATE_NOTE}" * any(leader.measured_from for _, leader in leaders)
    return Table(f"{run.name}: leading rules and their training errors{note}", header, rows, (0, 1))


def grounds_table(run: RunView) -> Table:
    rows = [
        [run.named(verdict.label, ground.name), place, reason(ground)]
        for verdict in run.verdicts
        for place, grounds, reason in (
            ("in the rule", verdict.grounds, wording.reason_in_rule),
            ("left out", verdict.refuted, attrgetter("reason")),
        )
        for ground in grounds
        if not verdict.misfit
    ]
    return Table(f"{run.name}: why each part is there", ["Part", "Where", "Evidence"], rows, (0, 1, 2))


def shortcuts_table(run: RunView) -> Table:
    rows = [
        [run.named(verdict.label, shortcut.rule), wording.role_of(shortcut, verdict), *map(percent, shortcut.strengths)]
        for verdict in run.verdicts
        for shortcut in verdict.shortcut_strengths
    ]
    header = ["Shortcut", "Role", *(task["name"] for task in run.metrics["tasks"])]
    return Table(f"{run.name}: shortcuts, and {wording.STRENGTH_NOTE}", header, rows, (0, 1))


def hypotheses_table(run: RunView) -> Table:
    rows = [
        [
            task["name"],
            "; ".join(report["shortcuts"]) or "-",
            "; ".join(dropped["rule"] for dropped in report["dropped"]) or "-",
            wording.outcome_of(report["outcome"], report["task"], run.corrections),
        ]
        for task, report in zip(run.metrics["tasks"], run.history, strict=True)
    ]
    header = ["Task", "Possible shortcuts, at the time", "Dropped", "Outcome"]
    return Table(f"{run.name}: hypotheses at each task", header, rows, (0, 1, 2, 3))


def _split(run: RunView) -> str:
    return next((task["split"] for task in run.metrics["tasks"] if task["split"]), "test")


def accuracy_table(runs: Sequence[RunView]) -> Table:
    """Of one run, or the mean and spread of several that learned the same tasks."""
    first = runs[0]
    rows = []
    for stage, task in enumerate(first.metrics["tasks"]):
        by_run = [dict(zip(run.metrics["task_names"], run.metrics["accuracy"][stage], strict=True)) for run in runs]
        rows.append([task["name"], *(spread(row.get(name) for row in by_run) for name in first.metrics["task_names"])])
    caption = f"{', '.join(run.name for run in runs)}: {_split(first)} accuracy on every task after each"
    return Table(caption, ["After learning", *first.metrics["task_names"]], rows)


def classes_table(run: RunView) -> Table:
    last = run.metrics["tasks"][-1]
    scores = last["scores"] or {f"{last['name']} (training)": last["training_score"]}
    by_class = {name: right_by_class(score) for name, score in scores.items()}
    classes = list(dict.fromkeys(name for counts in by_class.values() for name in counts))

    def share(right: int, total: int) -> str:
        return f"{percent(right / total)} of {total:,}" if total else "-"

    rows = [[task, *(share(*counts.get(name, (0, 0))) for name in classes)] for task, counts in by_class.items()]
    header = ["Task", *(name[0].upper() + name[1:] for name in classes)]
    return Table(f"{run.name}: accuracy by class after the last task", header, rows)


def memory_table(run: RunView) -> Table:
    memory = run.metrics["memory"]
    names = _MEMORY_ITEMS | ({"cutouts": "object cut-outs"} if memory["exemplars"] > run.kept_scenes else {})
    items = {names[item]: size for item, size in memory["items"].items()} | {
        "total kept between tasks": memory["bytes"],
        "for comparison: a 100-image replay buffer (15 MB)": REPLAY_BYTES,
        "not counted: network weights": memory["weight_bytes"],
    }
    rows = [[item, f"{size:,}"] for item, size in items.items() if size]
    return Table(f"{run.name}: memory", ["Item", "Bytes"], rows)


def replicas(runs: Sequence[RunView]) -> list[list[RunView]]:
    """Runs that differ only in their seed. A repeat of a seed would fake a small spread, so it counts once."""
    repeats = grouped(runs, lambda run: (run.stream, run.settings["buffer_size"], run.settings["seed"]))
    ordered = sorted((same[0] for same in repeats), key=lambda run: run.settings["buffer_size"])
    return [
        group
        for stream in grouped(ordered, lambda r: r.stream)
        for group in grouped(stream, lambda r: r.settings["buffer_size"])
    ]


def _scored_rule(run: RunView) -> str:
    return run.metrics["scored_rule"] + " (before your correction)" * bool(wording.stale_scores(run.metrics))


def summary_table(runs: Sequence[RunView]) -> Table:
    rows = [
        [
            ", ".join(run.name + " (unfinished)" * bool(run.metrics["unfinished"]) for run in group),
            "; ".join(dict.fromkeys(map(_scored_rule, group))),
            group[0].settings["scenario"] or "-",
            str(group[0].settings["buffer_size"]),
            spread(run.metrics["average_accuracy"] for run in group),
            spread(run.metrics["forgetting"] for run in group),
            byte_size(fmean(run.metrics["memory"]["bytes"] for run in group)),
        ]
        for group in replicas(runs)
    ]
    header = ["Runs", "Rule", "Scenario", "Buffer size", "Average accuracy", "Forgetting", "Memory"]
    return Table("Results (mean ± standard deviation where runs differ only in seed)", header, rows, (0, 1, 2))


def corrections_told(run: RunView) -> list[str]:
    return [f"After task {c.after_task}, you {wording.correction_in_words(c, run.verdicts)}." for c in run.corrections]


def provenance_table(run: RunView) -> Table:
    settings, tasks, history = run.settings, run.metrics["tasks"], run.metrics["history"]
    sizes = ", ".join(f"{t['name']} ({r['positives'] + r['negatives']:,})" for t, r in zip(tasks, history, strict=True))
    labels = "Scene JSON with every object's attributes, which is outside the challenge's rules."
    if settings["from_objects"]:
        labels = "One label a scene, and the objects as the data lists them."
    elif not settings["use_scenes"]:
        labels = f"One {'binary' if len(run.metrics['classes']) == 2 else 'class'} label an image."
        labels += " No attribute labels, boxes, masks or pretrained weights." * (not run.metrics["perceiver"])
    data = f'"{settings["data"]}"' if settings["data"] else "the bundled sample, not the challenge's data"
    environments = grouped((task["environment"] for task in tasks), str)
    rows = [
        ["Data", f"The {settings['scenario']} scenario of {data}." if settings["scenario"] else f"{data}."],
        ["Tasks", f"{sizes}, one at a time."],
        ["Held out", wording.overlap_in_words(run.metrics)],
        ["Labels", labels + " Scene JSON was read to score perception." * settings["score_scenes"]],
        *knowledge_rows(run),
        *(["Your correction", told] for told in corrections_told(run)),
        ["Settings", f"seed {settings['seed']}, buffer size {settings['buffer_size']}, effort {settings['effort']:g}"],
        *(["Environment", "; ".join(f"{key} {value}" for key, value in same[0].items())] for same in environments),
        ["Time", f"{run.metrics['seconds']:.0f} s to learn and score the tasks"],
    ]
    return Table(f"{run.name}: what it used", ["What", "Used"], rows, (0, 1))


def comparison_table(comparison: dict[str, Any]) -> Table:
    shares = {key: key.removeprefix("accuracy_") for key in comparison["rows"][0] if key.startswith("accuracy_")}
    shares |= {"own_task_accuracy": "Own task", "average_accuracy": "Average", "forgetting": "Forgetting"}
    shares |= {"unconfounded_accuracy": "Unconfounded"}
    rows = [
        [
            seeds[0]["method"],
            str(len(seeds)),
            *(spread(row[key] for row in seeds) for key in shares),
            byte_size(fmean(row["memory"] for row in seeds)),
            f"{fmean(row['seconds'] for row in seeds):.0f}",
            "; ".join(dict.fromkeys(row["note"] for row in seeds)),
        ]
        for seeds in grouped(comparison["rows"], lambda row: row["method"])
    ]
    header = ["Method", "Seeds", *shares.values(), "Memory", "Seconds", "Note"]
    caption = (
        f"Methods on the {comparison['scenario']} scenario: accuracy after the last task, and on each when learned"
    )
    caption += ". On the bundled sample, not the challenge's data" * comparison["sample"]
    if shared := comparison["overlap"]:
        caption += f". Too high: {counted(shared, 'held-out image')} also among the training images"
    return Table(caption, header, rows, (0, len(header) - 1))
