"""The content of `metrics.json`: a view of the model, for people and scripts.

Row i of an accuracy matrix holds every task's accuracy after learning task i.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from safetensors.numpy import load

from concon_rules.induction.learner import RuleLearner, classifier_of
from concon_rules.induction.serialisation import CORRECTIONS, HISTORY
from concon_rules.perception.world import World
from concon_rules.runs.store import Model

Matrix = Sequence[Sequence[float | None]]


def memory(model: Model, learner: RuleLearner) -> dict[str, Any]:
    """Everything carried between tasks except the networks' weights, at its size on disk."""
    cutouts = model.parts.get("cutouts", b"")
    kept = len(load(cutouts)["pixels"]) if cutouts else 0
    items = {"cutouts": len(cutouts), "learner": len(model.parts["learner"]), "records": len(model.manifest())}
    return {
        "exemplars": kept + learner.n_exemplars_,
        "bytes": sum(items.values()),
        "items": items,
        "weight_bytes": len(model.parts.get("weights", b"")),
    }


def _world(world: World) -> dict[str, Any]:
    concepts = {attribute: list(values) for attribute, values in world.vocabulary.items()}
    return {"description": str(world), "origin": world.origin, "family": world.family, "concepts": concepts}


def summarise(model: Model, learner: RuleLearner) -> dict[str, Any]:
    learned = [task.name for task in model.tasks]
    names = learned + [name for name in dict.fromkeys(n for t in model.tasks for n in t.scores) if name not in learned]
    matrix = [[task.scores[name].accuracy if name in task.scores else None for name in names] for task in model.tasks]
    unconfounded, classifier = model.tasks[-1].unconfounded, classifier_of(learner)
    doubts = [f"{task.name}: {task.quality.doubt}" for task in model.tasks if task.quality and task.quality.doubt]
    is_tested = len(model.tasks) > 1 and not model.pending
    is_users = any(part.settled_by_user for part in learner.history_[-1].parts)
    return {
        "rule": str(classifier),
        "rules": {str(label): str(rule) for label, rule in classifier.rules.items()},
        "classes": list(classifier.classes),
        "outcome": learner.outcome_,
        "certain": learner.outcome_ == "one rule" and is_tested and not is_users and not doubts,
        "perception_doubts": doubts,
        "unfinished": list(model.pending.values()),
        "corrections": CORRECTIONS.dump_python(learner.corrections_, mode="json"),
        "scored_rule": model.tasks[-1].scored_rule or str(classifier),
        "task_names": names,
        "accuracy": matrix,
        "average_accuracy": average_accuracy(matrix),
        "forgetting": forgetting(matrix),
        "incremental_accuracy": incremental(average_accuracy, matrix),
        "incremental_forgetting": incremental(forgetting, matrix),
        "unconfounded_accuracy": unconfounded.accuracy if unconfounded else None,
        "world": model.world and _world(model.world),
        "perceiver": model.perceiver,
        "memory": memory(model, learner),
        "seconds": sum(task.seconds for task in model.tasks),
        "settings": asdict(model.settings),
        "tasks": [asdict(task) for task in model.tasks],
        "history": HISTORY.dump_python(learner.history_, mode="json"),
    }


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
