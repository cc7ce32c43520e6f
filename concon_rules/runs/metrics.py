"""The content of `metrics.json`: a view of the model, for people and scripts.

Row i of an accuracy matrix holds every task's accuracy after learning task i.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

from concon_rules.induction.learner import RuleLearner, classifier_of
from concon_rules.induction.memory.constraints import Correction
from concon_rules.induction.serialisation import CORRECTIONS, HISTORY
from concon_rules.induction.verdict.records import Outcome, TaskReport
from concon_rules.perception.protocol import Concepts
from concon_rules.runs.records import Settings, TaskRecord
from concon_rules.runs.store import Model
from concon_rules.scenes.labels import Label

Matrix = Sequence[Sequence[float | None]]


@dataclass(frozen=True)
class Memory:
    """Everything carried between tasks except the networks' weights, at its size on disk."""

    exemplars: int  # scenes and cut-outs: an upper bound on the images of which anything is kept
    bytes: int
    items: dict[str, int]  # the bytes of "cutouts", "learner" and "records"
    weight_bytes: int

    @classmethod
    def of(cls, model: Model, exemplars: int) -> "Memory":
        sizes = {part: len(model.parts.get(part, b"")) for part in ("cutouts", "learner")}
        items = sizes | {"records": len(model.manifest())}
        return cls(exemplars, sum(items.values()), items, len(model.parts.get("weights", b"")))


@dataclass(frozen=True)
class WorldSummary:
    description: str
    origin: str  # "preset", "extended" (the preset with further concepts) or "learned"
    family: str  # "solid" or "flat"
    concepts: dict[str, list[str]]  # by attribute

    @classmethod
    def of(cls, world: Concepts) -> "WorldSummary":
        concepts = {attribute: list(values) for attribute, values in world.vocabulary.items()}
        return cls(str(world), world.origin, world.family, concepts)


@dataclass(frozen=True)
class Metrics:
    """docs/studies.md defines the accuracies, and docs/rules.md the outcome and what is certain."""

    rule: str  # among several classes, "CLASS: rule; CLASS: rule"
    rules: dict[str, str]  # by class. Of two, only the later has one
    classes: list[Label]
    outcome: Outcome
    certain: bool
    perception_doubts: list[str]  # for each task whose images were not read well, what shows it
    unfinished: list[str]  # tasks that were given and have not been learned
    corrections: tuple[Correction, ...]
    scored_rule: str  # that the saved accuracies are of. A correction may since have changed `rule`
    task_names: list[str]
    accuracy: Matrix
    average_accuracy: float | None
    forgetting: float | None
    incremental_accuracy: float | None
    incremental_forgetting: float | None
    unconfounded_accuracy: float | None  # None after an update, until it is recorded again
    world: WorldSummary | None  # None without the built-in perceiver
    perceiver: str | None  # the name of the user's own class
    memory: Memory
    seconds: float  # to learn and score
    settings: Settings
    tasks: list[TaskRecord]
    history: tuple[TaskReport, ...]

    def as_json(self) -> dict[str, Any]:
        return asdict(replace(self, corrections=(), history=())) | {
            "corrections": CORRECTIONS.dump_python(self.corrections, mode="json"),
            "history": HISTORY.dump_python(self.history, mode="json"),
        }


def summarise(model: Model, learner: RuleLearner, images_kept: int) -> Metrics:
    """`images_kept` are those of which the perceiver holds something."""
    learned = [task.name for task in model.tasks]
    names = learned + [name for name in dict.fromkeys(n for t in model.tasks for n in t.scores) if name not in learned]
    matrix = [[task.scores[name].accuracy if name in task.scores else None for name in names] for task in model.tasks]
    unconfounded, classifier = model.tasks[-1].unconfounded, classifier_of(learner)
    doubts = [f"{task.name}: {task.quality.doubt}" for task in model.tasks if task.quality and task.quality.doubt]
    is_tested = len(model.tasks) > 1 and not model.pending
    is_users = any(part.settled_by_user for part in learner.history_[-1].parts)
    return Metrics(
        rule=str(classifier),
        rules={str(label): str(rule) for label, rule in classifier.rules.items()},
        classes=list(classifier.classes),
        outcome=learner.outcome_,
        certain=learner.outcome_ == "one rule" and is_tested and not is_users and not doubts,
        perception_doubts=doubts,
        unfinished=list(model.pending.values()),
        corrections=learner.corrections_,
        scored_rule=model.tasks[-1].scored_rule or str(classifier),
        task_names=names,
        accuracy=matrix,
        average_accuracy=average_accuracy(matrix),
        forgetting=forgetting(matrix),
        incremental_accuracy=incremental(average_accuracy, matrix),
        incremental_forgetting=incremental(forgetting, matrix),
        unconfounded_accuracy=unconfounded.accuracy if unconfounded else None,
        world=WorldSummary.of(model.world) if model.world else None,
        perceiver=model.perceiver,
        memory=Memory.of(model, images_kept + learner.n_exemplars_),
        seconds=sum(task.seconds for task in model.tasks),
        settings=model.settings,
        tasks=list(model.tasks),
        history=learner.history_,
    )


def _mean(values: Sequence[float | None]) -> float | None:
    """None unless every value was measured."""
    measured = [value for value in values if value is not None]
    return fmean(measured) if measured and len(measured) == len(values) else None


def average_accuracy(matrix: Matrix) -> float | None:
    """Over the tasks learned, after the last."""
    return _mean(matrix[-1][: len(matrix)])


def own_task_accuracy(matrix: Matrix) -> float | None:
    """Of each task, just after learning it."""
    return _mean([row[task] for task, row in enumerate(matrix)])


def forgetting(matrix: Matrix) -> float | None:
    """How far each earlier task's accuracy has fallen since it was learned."""
    pairs = [(matrix[task][task], matrix[-1][task]) for task in range(len(matrix) - 1)]
    return _mean([None if then is None or now is None else then - now for then, now in pairs])


def incremental(summary: Callable[[Matrix], float | None], matrix: Matrix) -> float | None:
    """A summary's mean over the stages from the second task on."""
    return _mean([summary(matrix[:tasks]) for tasks in range(2, len(matrix) + 1)])
