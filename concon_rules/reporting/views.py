"""What a report is made from: runs and comparisons, read from their folders and named so as to tell them apart."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from concon_rules.induction.memory.constraints import Correction
from concon_rules.induction.verdict.records import Dropped, TaskReport
from concon_rules.logic.rule import Rule
from concon_rules.perception.provider import StandardProvider
from concon_rules.perception.world import World
from concon_rules.reporting.text.wording import without_names
from concon_rules.runs.comparisons import SavedComparison, read_comparison
from concon_rules.runs.exhibits import Exhibit, read_evidence
from concon_rules.runs.metrics import Metrics
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Settings, TaskRecord
from concon_rules.runs.store import is_run
from concon_rules.scenes.labels import BINARY, Label
from concon_rules.scenes.reader import read_scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.files import is_there, real_path
from concon_rules.support.text import as_unicode, counted, public_path

_DIGESTS = ("digest", "problem")
_RECIPE_DEFAULTS = {"strength": 1, "label_noise": 0}  # which a recipe omits

# Safe in file names, labels and links. It has no capitals, since some disks ignore case, and never holds "--".
_PLAIN = re.compile(r"[a-z0-9]+([-_.][a-z0-9]+)*")
_MOST_CHARACTERS = 60
_CHECKSUM_DIGITS = 8

Kind = Literal["chosen", "rival", "shortcut", "other"]


@dataclass(frozen=True)
class RunView:
    name: str
    slug: str
    metrics: Metrics
    exhibits: list[list[Exhibit]]  # for each task
    vocabulary: Vocabulary
    kept_scenes: int
    world: World | None

    @property
    def history(self) -> tuple[TaskReport, ...]:
        return self.metrics.history

    @property
    def corrections(self) -> tuple[Correction, ...]:
        return self.metrics.corrections

    @property
    def settings(self) -> Settings:
        return self.metrics.settings

    @property
    def task_names(self) -> list[str]:
        """Of the tasks learned, in that order."""
        return [task.name for task in self.metrics.tasks]

    @property
    def last_task(self) -> TaskRecord:
        return self.metrics.tasks[-1]

    @property
    def verdicts(self) -> tuple[TaskReport, ...]:
        """The last report of each class."""
        return self.history[-1].parts

    @property
    def recipe_in_words(self) -> dict[str, str]:
        """By name, the options of `generate` that made its data. Empty for other data."""
        if (recipe := self.settings.recipe) is None:
            return {}
        options = {name: value for name, value in (_RECIPE_DEFAULTS | recipe).items() if name not in _DIGESTS}
        return {name: f"{name.replace('_', ' ')} {_in_words(value)}" for name, value in options.items()}

    def task_name(self, number: int) -> str:
        """A saved record may give a number that no task has."""
        return dict(enumerate(self.task_names)).get(number, f"task {number}")

    def named(self, label: Label, rule: object) -> str:
        """A rule or a part of one. Among several classes, it follows its class's name."""
        if len(self.metrics.classes) > 2:
            return f"{label}: {rule}"
        return self.history[-1].said(rule) if isinstance(rule, Rule) else str(rule)


@dataclass(frozen=True)
class ComparisonView:
    name: str
    slug: str
    saved: SavedComparison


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
    run = Pipeline(path, StandardProvider())
    learner, world = run.learner, run.world if isinstance(run.world, World) else None
    parts = [part for report in learner.history_ for part in report.parts]
    rules = [*(part.rule for part in parts), *(dropped.rule for part in parts for dropped in part.dropped)]

    def shown(exhibit: Exhibit) -> Exhibit:
        """A listed scene's name may be a person's too, unless it is numbered."""
        own = public_path(exhibit.name)
        is_numbered = re.search("[0-9]", own) and "@" not in own
        objects = without_names(exhibit.objects, learner.vocabulary_, rules)
        return replace(exhibit, name=own if is_numbered or exhibit.jpeg else "", objects=objects)

    evidence = (read_evidence(path, task, learner.vocabulary_, world) for task in range(len(learner.history_)))
    return RunView(
        name=as_unicode(name),
        slug=slug(name),
        metrics=run.metrics(),
        exhibits=[list(map(shown, exhibits)) for exhibits in evidence],
        vocabulary=learner.vocabulary_,
        kept_scenes=learner.n_exemplars_,
        world=world,
    )


def _in_words(value: object) -> str:
    if isinstance(value, list):  # one a task
        return ", ".join(map(_in_words, value[:1] if len(set(value)) == 1 else value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def distinct_name(folder: Path, among: Collection[Path]) -> str:
    """The folder's name, after as many of its parents' as tell it from the others."""
    others = [other.parts for other in among if other != folder]
    depth = 1
    while any(parts[-depth:] == folder.parts[-depth:] for parts in others):
        depth += 1
    return Path(*folder.parts[1:][-depth:]).as_posix()


def slug(name: str) -> str:
    """A plain name as it is. Any other keeps what is plain of it and gains "--" and its checksum, to stay distinct."""
    if _PLAIN.fullmatch(name) and len(name) <= _MOST_CHARACTERS:
        return name
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    readable = "-".join(re.findall(r"[a-z0-9]+", letters[:_MOST_CHARACTERS])) or "run"
    checksum = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return f"{readable}--{checksum[:_CHECKSUM_DIGITS]}"


@dataclass(frozen=True)
class Span:
    """The tasks through which a hypothesis stood."""

    rule: str
    kind: Kind
    first: int
    last: int
    contradicted_by: int | None  # None if no task did


@dataclass(frozen=True)
class Refutation:
    rule: str
    record: Dropped
    errors: str
    counterexample: Exhibit | None


def spans(run: RunView) -> list[Span]:
    """Of the chosen rules, their rivals, the shortcuts, and whatever else was dropped."""
    first: dict[str, int] = {}
    ends: dict[str, tuple[int, int | None]] = {}
    shortcuts: set[str] = set()
    for part in (part for report in run.history for part in report.parts):
        for rule in (*part.shortcuts, *(leader.rule for leader in part.leaders), *(one.rule for one in part.dropped)):
            first.setdefault(run.named(part.label, rule), part.task)
        shortcuts.update(run.named(part.label, rule) for rule in part.shortcuts)
        ends.update({run.named(part.label, one.rule): (part.task, one.contradicted_by) for one in part.dropped})
    chosen = [run.named(verdict.label, verdict.rule) for verdict in run.verdicts]
    rivals = [run.named(verdict.label, rival.rule) for verdict in run.verdicts for rival in verdict.rivals]
    standing = [*chosen, *rivals]
    kinds: dict[str, Kind] = dict.fromkeys(shortcuts, "shortcut")
    kinds.update(dict.fromkeys(rivals, "rival"))
    kinds.update(dict.fromkeys(chosen, "chosen"))
    last = len(run.history) - 1
    return [
        Span(
            rule,
            kinds.get(rule, "other"),
            first.get(rule, last),
            *((last, None) if rule in standing else ends.get(rule, (last, None))),
        )
        for rule in dict.fromkeys([*standing, *(rule for rule in first if rule in shortcuts or rule in ends)])
    ]


def refutations(run: RunView) -> list[Refutation]:
    """Each dropped hypothesis, with a scene that it gets wrong: if possible, one that no other is shown with."""
    found: list[Refutation] = []
    for part in (part for report in run.history for part in report.parts):
        positive = {"positive" if part.label == 1 else "", f"class {part.label}"}  # classes may be added later
        for dropped in part.dropped:
            wrong = (
                exhibit
                for exhibit in run.exhibits[dropped.contradicted_by]
                if exhibit.role == "counterexample"
                and dropped.rule.is_true_of(read_scene(exhibit.scene, run.vocabulary)) != (exhibit.label in positive)
            )
            shown = [earlier.counterexample for earlier in found]
            rule, errors = run.named(part.label, dropped.rule), _errors(dropped, part, run.metrics.classes)
            found.append(Refutation(rule, dropped, errors, min(wrong, key=shown.count, default=None)))
    return found


def _errors(dropped: Dropped, part: TaskReport, classes: Sequence[Label]) -> str:
    """Of its short form, whose class is named unless that is the positive one."""
    label = part.class_of(dropped.rule)
    if tuple(classes) == BINARY and label == 1:
        return dropped.errors
    missed, accepted = (dropped.missed, dropped.false_alarms)[:: 1 if label == part.label else -1]
    return f"misses {missed:,} of class {label}, accepts {counted(accepted, 'other')}"
