"""`report`: which tables and figures each section of the page shows, and the files that go with it.

In its folder, a later report replaces or removes only what an earlier one wrote.
"""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from pydantic import TypeAdapter

from concon_rules.logic.english.writer import scene_in_words
from concon_rules.reporting import figures, story
from concon_rules.reporting.estimates import Accuracy, as_cell, single
from concon_rules.reporting.experiments import Experiment, experiments, incremental, unconfounded
from concon_rules.reporting.figures import plots, sheets
from concon_rules.reporting.tables import Table, accuracy, as_markdown, disclosure, methods, rules, summary
from concon_rules.reporting.tables.latex import as_latex
from concon_rules.reporting.text import wording
from concon_rules.reporting.text.wording import how_to_settle
from concon_rules.reporting.views import ComparisonView, RunView, read_sources, refutations, slug
from concon_rules.runs.exhibits import Exhibit
from concon_rules.support.errors import ConconError, some_of, system_error
from concon_rules.support.files import StrPath, as_path, is_there, read_bytes, write_file, write_json
from concon_rules.support.records import read_record
from concon_rules.support.text import as_unicode, byte_size, counted, percent

Section = dict[str, Any]  # what the template reads

PAGE = "report.html"
_LEDGER = ".concon-{}.json"  # for each file, the checksums of what that command wrote there
_CHECKSUMS = TypeAdapter(dict[str, list[str]])
_REMEDY = "Move it away, or choose another --out."


@dataclass(frozen=True)
class Plot:
    file: str
    png: str  # in base64


@dataclass
class Exports:
    """Collects each table and figure as the page takes it, so that the files beside the page hold the same ones."""

    tables: list[Table] = field(default_factory=list)
    pdfs: dict[str, bytes] = field(default_factory=dict)

    def table(self, table: Table) -> Table | None:
        if not table.rows:
            return None
        self.tables.append(table)
        return table

    def figure(self, stem: str, figure: Figure | None) -> str | None:
        """Returns the name of its file."""
        if figure is None:
            return None
        self.pdfs[f"{stem}.pdf"] = figures.rendered(figure, "pdf")
        return f"{stem}.pdf"

    def plot(self, stem: str, figure: Figure | None) -> Plot | None:
        """A figure that the page shows too."""
        file = self.figure(stem, figure)
        return Plot(file, base64.b64encode(figures.rendered(figure, "png")).decode()) if file and figure else None


def summary_section(runs: Sequence[RunView], exports: Exports) -> Section:
    rows = experiments(runs)
    plot = plots.accuracies_plot(list(map(summary.short_name, rows)), summary.main_accuracies(rows))
    return {
        "briefs": list(map(_brief, rows)),
        "results": exports.table(summary.results_table(rows)),
        "unrecorded": [run.name for run in runs if not unconfounded(run)],
        "plot": exports.plot("results", plot),
        "by_buffer": exports.plot("buffer-size", plots.buffer_plot(rows)),
        "rules": exports.table(summary.learned_rules_table(rows)),
        "means": [exports.table(accuracy.tasks_table(row.runs)) for row in rows if len(row.runs) > 1],
    }


def _brief(experiment: Experiment) -> Section:
    """The story of an experiment in short, with the pictures and the shortcuts of its first run."""
    first = experiment.runs[0]
    examples = [] if story.is_just_corrected(first) else story.examples(first)
    return {
        "experiment": experiment,
        "rules": story.rules_found(experiment),
        "figure": story.main_figure(experiment),
        "leak": wording.leak_in_words(first.metrics),
        "pictures": [example.exhibit for example in examples[:2] if example.exhibit.jpeg],
        "suspects": story.suspects(first),
    }


def comparison_section(comparison: ComparisonView, exports: Exports) -> Section:
    by_method, columns = methods.jobs_by_method(comparison), methods.main_accuracies(comparison)
    internals = {}
    for method, (first, *_) in by_method.items():
        name, stem = f"{method}, seed {first.seed}", f"{comparison.slug}--{slug(method)}"
        if units := first.details.concept_units:
            internals[f"{name}: concepts across tasks"] = exports.plot(f"{stem}-units", plots.concept_units_plot(units))
        if weights := first.details.weights:
            plot = exports.plot(f"{stem}-weights", plots.weights_plot(weights))
            internals[f"{name}: the strongest final weights"] = plot
    return {
        "view": comparison,
        "data": methods.data_in_words(comparison),
        "methods": exports.table(methods.methods_table(comparison)),
        "unconfounded": {
            method: as_cell(result)
            for method, result in zip(by_method, columns[summary.UNCONFOUNDED], strict=True)
            if result
        },
        "plot": exports.plot(f"{comparison.slug}-methods", plots.accuracies_plot(list(by_method), columns)),
        "tasks": exports.table(methods.method_tasks_table(comparison)),
        "costs": exports.table(methods.costs_table(comparison)),
        "internals": internals,
    }


def run_section(run: RunView, exports: Exports) -> Section:
    return {
        "view": run,
        "verdicts": [
            (
                verdict,
                story.standing(run, verdict),
                wording.headings(verdict, run.metrics.classes),
                wording.training_errors(verdict, run.verdicts),
            )
            for verdict in run.verdicts
        ],
        "figure": story.main_figure(*experiments([run])),
        "examples": story.examples(run),
        "is_just_corrected": story.is_just_corrected(run),
        "suspects": story.suspects(run),
        "caveats": wording.caveats(run.metrics),
        "perception_problem": wording.perception_problem(run.metrics),
        "detector": run.settings.detector and wording.detector_in_words(run.settings),
        "leak": wording.leak_in_words(run.metrics),
        "stale_scores": wording.stale_scores(run.metrics),
        "corrections": exports.table(rules.corrections_table(run)),
        **_accuracy(run, exports),
        **_hypotheses(run, exports),
        **_perception(run, exports),
        "memory": exports.table(disclosure.memory_table(run)),
        "provenance": exports.table(disclosure.provenance_table(run)),
    }


def _accuracy(run: RunView, exports: Exports) -> Section:
    columns = summary.main_accuracies(experiments([run]))
    over_stages = incremental(run)
    return {
        "headline": {title: as_cell(result) for title, (result,) in columns.items() if result},
        "incremental": over_stages and as_cell(single(over_stages)),
        "tasks": exports.table(accuracy.tasks_table([run])),
        "classes": exports.table(accuracy.classes_table(run)),
        "worst_groups": exports.table(accuracy.worst_groups_table(run)),
        "groups": exports.table(accuracy.groups_table(run)),
    }


def _hypotheses(run: RunView, exports: Exports) -> Section:
    titled = [
        (f"{one.counterexample.label}, against: {one.rule}", one.counterexample)
        for one in refutations(run)
        if one.counterexample
    ]
    return {
        "evidence": exports.table(rules.evidence_table(run)),
        "candidates": exports.table(rules.candidates_table(run)),
        "shortcuts": exports.table(rules.shortcuts_table(run)),
        "timeline": exports.plot(f"{run.slug}-hypotheses", plots.hypotheses_plot(run)),
        "history": exports.table(rules.history_table(run)),
        "refutations_file": exports.figure(f"{run.slug}-counterexamples", sheets.scenes_sheet(run, titled)),
    }


def _perception(run: RunView, exports: Exports) -> Section:
    def gallery(role: str, suffix: str) -> tuple[list[Exhibit], str | None]:
        own = [exhibit for exhibit in run.exhibits[-1] if exhibit.role == role]
        titled = [(f"{exhibit.label}, predicted {exhibit.predicted}", exhibit) for exhibit in own]
        return own, exports.figure(f"{run.slug}-{suffix}", sheets.scenes_sheet(run, titled))

    galleries = {"Typical": gallery("typical", "typical")}
    if run.last_task.quality:  # listed objects are all certain
        galleries["Least certain"] = gallery("least certain", "uncertain")
    galleries["Errors"] = gallery("error", "errors")
    pictured, agreement = sheets.pictured_concepts(run), run.last_task.agreement
    return {
        "concept_table": exports.table(disclosure.concepts_table(run)),
        "concepts": pictured,
        "concepts_file": exports.figure(f"{run.slug}-concepts", sheets.concepts_sheet(run, pictured)),
        "agreement": as_cell(single(Accuracy.of(agreement.agreed, agreement.objects))) if agreement else None,
        "galleries": galleries,
    }


def report(paths: StrPath | Iterable[StrPath], out: StrPath) -> list[Path]:
    """Report on folders that `fit` or `compare` wrote. Returns the files written in `out`, the page first."""
    folder = as_path(out, "out")
    given = paths if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else [paths]
    if not (sources := [as_path(path, "paths") for path in given]):
        raise ConconError("The argument paths is empty. Give one or more folders that fit or compare wrote.")
    files = _files(*read_sources(sources))
    save_report(folder, files)
    return [folder / name for name in files]


def _files(runs: Sequence[RunView], comparisons: Sequence[ComparisonView]) -> dict[str, bytes]:
    exports = Exports()
    page = (
        templates()
        .get_template(PAGE)
        .render(
            summary=summary_section(runs, exports) if runs else None,
            comparisons=[comparison_section(comparison, exports) for comparison in comparisons],
            runs=[run_section(run, exports) for run in runs],
        )
    )
    texts = {PAGE: page, "tables.tex": as_latex(exports.tables), "tables.md": as_markdown(exports.tables)}
    return {name: as_unicode(text).encode() for name, text in texts.items()} | exports.pdfs


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("concon_rules.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, byte_size=byte_size, counted=counted, in_words=scene_in_words, how_to_settle=how_to_settle
    )
    return environment


def save_report(folder: Path, files: Mapping[str, bytes], command: str = "report") -> None:
    try:
        _replace_report(folder, files, command)
    except OSError as error:
        raise system_error("write to", folder, error, "Choose another --out.") from error


def _replace_report(folder: Path, files: Mapping[str, bytes], command: str) -> None:
    ledger = folder / _LEDGER.format(command)
    written = _written(ledger) if is_there(ledger) else {}
    if others := [name for name in files if name not in written and is_there(folder / name)]:
        raise ConconError(
            f"{folder} holds {some_of(others)}, which `{command}` did not write, or which has been edited since. "
            + _REMEDY
        )
    new = {name: [_checksum(content)] for name, content in files.items()}
    # Both versions are listed until the last file is in place, so that the command can be repeated after a kill.
    write_json(ledger, {name: written.get(name, []) + new.get(name, []) for name in written | new})
    for name, content in files.items():
        write_file(folder / name, content)
    for name in written.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    write_json(ledger, new)


def _written(file: Path) -> dict[str, list[str]]:
    """The files that are as a report left them, each with its checksum."""
    ledger = read_record(_CHECKSUMS, file, _REMEDY)
    listed = (path for path in file.parent.iterdir() if path.name in ledger and path.is_file())
    found = {path.name: _checksum(read_bytes(path, _REMEDY)) for path in listed}
    return {name: [checksum] for name, checksum in found.items() if checksum in ledger[name]}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
