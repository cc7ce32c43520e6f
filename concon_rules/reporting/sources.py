"""Read what a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from concon_rules.induction.corrections import Correction
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.logic.rules import Rule
from concon_rules.perception.world import World
from concon_rules.reporting.names import distinct_name, slug
from concon_rules.runs.comparisons import read_comparison
from concon_rules.runs.evidence import read_evidence
from concon_rules.runs.run import Run, world_of
from concon_rules.runs.store import is_run
from concon_rules.scenes.labels import Label
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.files import is_there, real_path
from concon_rules.support.text import as_unicode

_DIGESTS = ("digest", "problem")
_RECIPE_DEFAULTS = {"strength": 1, "label_noise": 0}  # which a recipe omits
Exhibit = dict[str, Any]  # an entry of a run's `evidence/`


@dataclass(frozen=True)
class RunView:
    name: str
    slug: str
    metrics: dict[str, Any]
    history: Sequence[TaskReport]
    exhibits: list[list[Exhibit]]  # for each task
    vocabulary: Vocabulary
    corrections: tuple[Correction, ...]
    kept_scenes: int
    world: World | None

    @property
    def settings(self) -> dict[str, Any]:
        return self.metrics["settings"]

    @property
    def task_names(self) -> list[str]:
        """Of the tasks learned, in that order."""
        return [task["name"] for task in self.metrics["tasks"]]

    @property
    def last_task(self) -> dict[str, Any]:
        return self.metrics["tasks"][-1]

    @property
    def verdicts(self) -> tuple[TaskReport, ...]:
        """The last report of each class."""
        return self.history[-1].parts

    @property
    def recipe_in_words(self) -> dict[str, str]:
        """By name, the options of `generate` that made its data. Empty for other data."""
        if (recipe := self.settings["recipe"]) is None:
            return {}
        options = {name: value for name, value in (_RECIPE_DEFAULTS | recipe).items() if name not in _DIGESTS}
        return {name: f"{name.replace('_', ' ')} {_in_words(value)}" for name, value in options.items()}

    def task_name(self, number: int) -> str:
        """A saved record may give a number that no task has."""
        return dict(enumerate(self.task_names)).get(number, f"task {number}")

    def named(self, label: Label, rule: object) -> str:
        """A rule or a part of one. Among several classes, it follows its class's name."""
        if len(self.metrics["classes"]) > 2:
            return f"{label}: {rule}"
        return self.history[-1].said(rule) if isinstance(rule, Rule) else str(rule)


@dataclass(frozen=True)
class ComparisonView:
    name: str
    slug: str
    saved: dict[str, Any]  # its `comparison.json`


def read_sources(paths: Sequence[Path]) -> tuple[list[RunView], list[ComparisonView]]:
    """The runs and the comparisons among some folders. A folder given twice counts once."""
    runs, comparisons = [], []
    folders = {real_path(path): path for path in paths}
    for resolved, path in folders.items():
        name = distinct_name(resolved, folders)
        if is_there(path / "comparison.json") and not is_run(path):
            comparisons.append(ComparisonView(as_unicode(name), slug(name), read_comparison(path / "comparison.json")))
        else:
            runs.append(_read_run(path, name))
    return runs, comparisons


def _read_run(path: Path, name: str) -> RunView:
    run = Run.open(path)
    learner, world = run.learner, world_of(run)
    return RunView(
        name=as_unicode(name),
        slug=slug(name),
        metrics=run.metrics(),
        history=learner.history_,
        exhibits=[read_evidence(path, task, learner.vocabulary_, world) for task in range(len(learner.history_))],
        vocabulary=learner.vocabulary_,
        corrections=learner.corrections_,
        kept_scenes=learner.n_exemplars_,
        world=world,
    )


def _in_words(value: object) -> str:
    if isinstance(value, list):  # one a task
        return ", ".join(map(_in_words, value[:1] if len(set(value)) == 1 else value))
    return f"{value:g}" if isinstance(value, float) else str(value)
