"""Read what a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from concon_rules.induction.corrections import Correction
from concon_rules.induction.records import TaskReport
from concon_rules.logic.conditions import formula_holds
from concon_rules.logic.parsing import parse_rule
from concon_rules.perception.world import World
from concon_rules.runs.comparisons import read_comparison
from concon_rules.runs.concept_examples import concept_key
from concon_rules.runs.evidence import read_evidence
from concon_rules.runs.run import Run, world_of
from concon_rules.runs.store import is_run
from concon_rules.scenes.labels import Label
from concon_rules.scenes.reading import read_scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.files import is_there, real_path
from concon_rules.support.text import as_unicode


@dataclass(frozen=True)
class RunView:
    name: str
    metrics: dict[str, Any]
    exhibits: list[list[dict[str, Any]]]  # for each task
    vocabulary: Vocabulary
    verdicts: tuple[TaskReport, ...]  # the last report of each class
    corrections: tuple[Correction, ...]
    kept_scenes: int
    world: World | None

    @property
    def settings(self) -> dict[str, Any]:
        return self.metrics["settings"]

    @property
    def stream(self) -> tuple[str, ...]:
        """Equal for runs that learned the same tasks in the same way, whatever their seed and buffer size."""
        ways = (self.settings[key] for key in ("scenario", "effort", "use_scenes", "language"))
        seen_by = self.world and self.world.origin, self.metrics["perceiver"]
        return *map(str, (*ways, *seen_by, *self.corrections)), *(task["fingerprint"] for task in self.metrics["tasks"])

    @property
    def chosen(self) -> list[str]:
        return [self.named(verdict.label, verdict.rule) for verdict in self.verdicts]

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """A report a task. With several classes it lists the rules of all, each after its class's name."""
        merged = []
        for report in self.metrics["history"]:
            parts = parts_of(report)
            lists: dict[str, Any] = {
                key: [
                    record | {"rule": self.named(part["label"], record["rule"])}
                    for part in parts
                    for record in part[key]
                ]
                for key in ("leaders", "dropped", "rivals")
            }
            lists["shortcuts"] = [self.named(part["label"], rule) for part in parts for rule in part["shortcuts"]]
            merged.append(report | lists)
        return merged

    def dropped(self) -> list[dict[str, Any]]:
        """Each dropped hypothesis, with an `exhibit` that contradicts it: if possible, one not yet shown."""
        records: list[dict[str, Any]] = []
        for part in (part for report in self.metrics["history"] for part in parts_of(report)):
            positive = ("positive" if part["label"] == 1 else "", f"class {part['label']}")
            for record in part["dropped"]:
                rule, shown = parse_rule(record["rule"], self.vocabulary), [earlier["exhibit"] for earlier in records]
                kept = (e for e in self.exhibits[record["contradicted_by"]] if e["role"] == "counterexample")
                telling = (
                    e
                    for e in kept
                    if formula_holds(rule.clauses, read_scene(e, self.vocabulary)) != (e["label"] in positive)
                )
                exhibit = min(telling, key=shown.count, default=None)
                records.append(record | {"rule": self.named(part["label"], record["rule"]), "exhibit": exhibit})
        return records

    def concepts(self) -> list[dict[str, Any]]:
        """Each word of the world, with examples from the first task that showed some."""
        strips = {
            exhibit["name"]: {"task": task, "jpeg": exhibit["jpeg"]}
            for task, exhibits in reversed(list(enumerate(self.exhibits)))
            for exhibit in exhibits
            if exhibit["role"] == "concept" and exhibit["jpeg"]
        }
        words = self.world.words if self.world else {}
        keys = {
            word: concept_key(word.attribute, words[word.attribute].index(word.value))
            for word in self.vocabulary.all_words()
            if word.value in words.get(word.attribute, ())
        }
        return [word._asdict() | strips[key] for word, key in keys.items() if key in strips]

    def named(self, label: Label, rule: object) -> str:
        return f"{label}: {rule}" if len(self.metrics["classes"]) > 2 else str(rule)


def parts_of(report: dict[str, Any]) -> list[dict[str, Any]]:
    return report["by_class"] or [report]


def read_sources(paths: Sequence[Path]) -> tuple[list[RunView], list[dict[str, Any]]]:
    """The runs and the comparisons among some folders. A folder given twice counts once."""
    runs, comparisons = [], []
    folders = {real_path(path): path for path in paths}
    for resolved, path in folders.items():
        if is_there(path / "comparison.json") and not is_run(path):
            comparisons.append(read_comparison(path / "comparison.json"))
        else:
            unique = sum(other.name == resolved.name for other in folders) == 1
            runs.append(_read_run(path, as_unicode(resolved.name if unique else str(path))))
    return runs, comparisons


def _read_run(path: Path, name: str) -> RunView:
    run = Run.open(path)
    learner, world = run.learner, world_of(run)
    exhibits = [read_evidence(path, task, learner.vocabulary_, world) for task in range(len(learner.history_))]
    verdicts, corrections = learner.history_[-1].parts, learner.corrections_
    return RunView(
        name, run.metrics(), exhibits, learner.vocabulary_, verdicts, corrections, learner.n_exemplars_, world
    )
