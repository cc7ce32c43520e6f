"""The content of `metrics.json`: a view of the model, for people and scripts."""

from dataclasses import asdict
from typing import Any

from safetensors.numpy import load

from concon_rules.induction.learner import RuleLearner, classifier_of
from concon_rules.induction.saving import CORRECTIONS, HISTORY
from concon_rules.perception.world import World
from concon_rules.runs.continual_metrics import average_accuracy, forgetting, incremental
from concon_rules.runs.store import Model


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
