"""What each section of the page shows."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from concon_rules.reporting import (
    accuracy_tables,
    concepts,
    disclosure,
    figures,
    measures,
    methods,
    plots,
    rule_tables,
    sheets,
    summary,
)
from concon_rules.reporting.estimates import Accuracy, as_cell, single
from concon_rules.reporting.hypotheses import refutations
from concon_rules.reporting.names import slug
from concon_rules.reporting.replicates import experiments
from concon_rules.reporting.sources import ComparisonView, Exhibit, RunView
from concon_rules.reporting.table import Table
from concon_rules.runs import wording

Section = dict[str, Any]  # what the template reads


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
        "results": exports.table(summary.results_table(rows)),
        "unrecorded": [run.name for run in runs if not measures.unconfounded(run)],
        "plot": exports.plot("results", plot),
        "by_buffer": exports.plot("buffer-size", plots.buffer_plot(rows)),
        "rules": exports.table(summary.learned_rules_table(rows)),
        "means": [exports.table(accuracy_tables.tasks_table(row.runs)) for row in rows if len(row.runs) > 1],
    }


def comparison_section(comparison: ComparisonView, exports: Exports) -> Section:
    by_method, columns = methods.jobs_by_method(comparison), methods.main_accuracies(comparison)
    internals = {}
    for method, (first, *_) in by_method.items():
        name, stem = f"{method}, seed {first['seed']}", f"{comparison.slug}--{slug(method)}"
        if units := first["details"]["concept_units"]:
            internals[f"{name}: concepts across tasks"] = exports.plot(f"{stem}-units", plots.concept_units_plot(units))
        if weights := first["details"]["weights"]:
            plot = exports.plot(f"{stem}-weights", plots.weights_plot(weights))
            internals[f"{name}: the strongest final weights"] = plot
    return {
        "view": comparison,
        "data": methods.data_in_words(comparison),
        "methods": exports.table(methods.methods_table(comparison)),
        "has_unconfounded": any(columns[summary.UNCONFOUNDED]),
        "plot": exports.plot(f"{comparison.slug}-methods", plots.accuracies_plot(list(by_method), columns)),
        "tasks": exports.table(methods.method_tasks_table(comparison)),
        "costs": exports.table(methods.costs_table(comparison)),
        "internals": internals,
    }


def run_section(run: RunView, exports: Exports) -> Section:
    return {
        "view": run,
        "verdicts": [
            (verdict, wording.headings(verdict, run.metrics["classes"]), wording.training_errors(verdict, run.verdicts))
            for verdict in run.verdicts
        ],
        "caveats": wording.caveats(run.metrics),
        "perception_problem": wording.perception_problem(run.metrics),
        "leak": wording.leak_in_words(run.metrics),
        "stale_scores": wording.stale_scores(run.metrics),
        "corrections": exports.table(rule_tables.corrections_table(run)),
        **_accuracy(run, exports),
        **_hypotheses(run, exports),
        **_perception(run, exports),
        "memory": exports.table(disclosure.memory_table(run)),
        "provenance": exports.table(disclosure.provenance_table(run)),
    }


def _accuracy(run: RunView, exports: Exports) -> Section:
    columns = summary.main_accuracies(experiments([run]))
    incremental = measures.incremental(run)
    return {
        "headline": {title: as_cell(result) for title, (result,) in columns.items() if result},
        "incremental": incremental and as_cell(single(incremental)),
        "tasks": exports.table(accuracy_tables.tasks_table([run])),
        "classes": exports.table(accuracy_tables.classes_table(run)),
        "worst_groups": exports.table(accuracy_tables.worst_groups_table(run)),
        "groups": exports.table(accuracy_tables.groups_table(run)),
    }


def _hypotheses(run: RunView, exports: Exports) -> Section:
    refuted = refutations(run)
    titled = [
        (f"{one.counterexample['label']}, against: {one.rule}", one.counterexample)
        for one in refuted
        if one.counterexample
    ]
    return {
        "evidence": exports.table(rule_tables.evidence_table(run)),
        "candidates": exports.table(rule_tables.candidates_table(run)),
        "shortcuts": exports.table(rule_tables.shortcuts_table(run)),
        "timeline": exports.plot(f"{run.slug}-hypotheses", plots.hypotheses_plot(run)),
        "history": exports.table(rule_tables.history_table(run)),
        "refutations": refuted,
        "refutations_file": exports.figure(f"{run.slug}-counterexamples", sheets.scenes_sheet(run, titled)),
    }


def _perception(run: RunView, exports: Exports) -> Section:
    def gallery(role: str, suffix: str) -> tuple[list[Exhibit], str | None]:
        own = [exhibit for exhibit in run.exhibits[-1] if exhibit["role"] == role]
        titled = [(f"{exhibit['label']}, predicted {exhibit['predicted']}", exhibit) for exhibit in own]
        return own, exports.figure(f"{run.slug}-{suffix}", sheets.scenes_sheet(run, titled))

    galleries = {"Typical": gallery("typical", "typical")}
    if run.last_task["quality"]:  # listed objects are all certain
        galleries["Least certain"] = gallery("least certain", "uncertain")
    galleries["Errors"] = gallery("error", "errors")
    pictured, agreement = concepts.pictured_concepts(run), run.last_task["agreement"]
    return {
        "concept_table": exports.table(concepts.concepts_table(run)),
        "concepts": pictured,
        "concepts_file": exports.figure(f"{run.slug}-concepts", sheets.concepts_sheet(run, pictured)),
        "agreement": agreement and as_cell(single(Accuracy.of(agreement["agreed"], agreement["objects"]))),
        "galleries": galleries,
    }
