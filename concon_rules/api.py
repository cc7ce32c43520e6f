"""The public face of a saved run."""

import copy
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from concon_rules.induction.learner import RuleLearner
from concon_rules.logic.rule import Rule
from concon_rules.perception.custom import Adapter, Perceiver
from concon_rules.perception.world import World
from concon_rules.reporting.text.narration import evaluation_lines, rule_lines, score_lines, task_lines
from concon_rules.runs.evaluate import evaluate
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predict import Predictions, Scenes, explain, output_path, perceive, predict
from concon_rules.runs.predictions import GivenRule
from concon_rules.runs.store import begun_settings
from concon_rules.runs.update import correct, update
from concon_rules.scenes.labels import Label
from concon_rules.support.errors import ConconError
from concon_rules.support.files import StrPath, as_path, write_json


class Run:
    """A saved run. Get one from `fit` or `Run.open`."""

    def __init__(self, pipeline: Pipeline) -> None:
        if not isinstance(pipeline, Pipeline):
            raise ConconError("A Run is not made directly. Open a saved one with Run.open(path).")
        self._pipeline = pipeline

    @classmethod
    def open(cls, path: StrPath, device: str = "auto", *, perceiver: Perceiver | None = None) -> Self:
        """A run that was fitted with a `perceiver` of yours needs it again to read images."""
        return cls(Pipeline(as_path(path, "path"), device, custom=None if perceiver is None else Adapter(perceiver)))

    @staticmethod
    def is_begun(path: StrPath) -> bool:
        """Whether a `fit` has begun there, so that it can be resumed, even if it has finished no task."""
        return begun_settings(as_path(path, "path")) is not None

    @property
    def path(self) -> Path:
        return self._pipeline.path

    @property
    def learner(self) -> RuleLearner:
        """A copy: teaching it does not change the run."""
        return copy.copy(self._pipeline.learner)

    @property
    def rule(self) -> Rule:
        return self.learner.rule_

    @property
    def rules(self) -> dict[Label, Rule]:
        return self.learner.rules_

    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        return self._pipeline.metrics()

    def update(self, task: Any, data: Any = None, *, labels: Any = None) -> Self:
        """Learn one more task, or each task of a table, and save. With `data`, score its test images afterwards."""
        update(self._pipeline, task, data, labels)
        return self

    def revise(self, *, shortcut: Any = None, rule: GivenRule = None) -> Self:
        """Rule out a word or pattern, or settle on a rule. Chooses again without training, and saves."""
        correct(self._pipeline, lambda learner: learner.revise(shortcut=shortcut, rule=rule))
        return self

    def undo(self) -> Self:
        """Take back the last correction, and save."""
        correct(self._pipeline, RuleLearner.undo)
        return self

    def perceive(self, images: Any, *, out: StrPath | None = None, sheet: StrPath | None = None) -> Scenes:
        """A CLEVR scene for each image: in a file, folder or zip, or in memory.

        `out` is a JSON file for the scenes, and `sheet` a PNG of the least certain images.
        """
        return perceive(self._pipeline, images, out, sheet)

    def predict(
        self, images: Any, rule: GivenRule = None, *, out: StrPath | None = None, details: StrPath | None = None
    ) -> Predictions:
        """A prediction for each image or listed scene, by the learned rule or by yours. It also takes a frame.

        `out` is a CSV for the labels, and `details` one for the probabilities, the reasons and the rule.
        """
        return predict(self._pipeline, images, rule, out, details)

    def explain(self, *images: Any, out: StrPath | None = None) -> list[str]:
        """For each image, its class, its objects and the reason. `out` is a PNG that marks the rule's objects."""
        return explain(self._pipeline, images, out)

    def evaluate(
        self,
        data: Any,
        *,
        rule: GivenRule = None,
        labels: Any = None,
        score_scenes: bool = False,
        record: bool = False,
        out: StrPath | None = None,
    ) -> dict[str, Any]:
        """Score the run as it stands. `labels` is a CSV of answers for the unconfounded images.

        The run changes only if `record` asks to save the scores in it. `out` is a JSON file for the result.
        """
        if record and rule is not None:
            raise ConconError("A run records the scores of its own rule only. Leave out --rule or --record.")
        path = output_path(out, "out", ".json", [data, labels], [data])
        with self._pipeline.locked() if record else nullcontext():
            evaluation = evaluate(self._pipeline, data, rule, labels, score_scenes, record)
        if path:
            write_json(path, evaluation)
        return evaluation

    def describe_task(self, number: int = -1) -> str:
        """How a task was read, and what it did to the hypotheses. By default, the last."""
        tasks = len(self._pipeline.model.tasks)
        if not isinstance(number, Integral) or not -tasks <= number < tasks:
            raise ConconError(f"{self.path} has no task {number!r}. Give a number from 0 to {tasks - 1}.")
        return "\n".join(task_lines(self._pipeline.learner, self.metrics(), int(number)))

    def describe_rule(self, *, briefly: bool = False) -> str:
        """The rule and how far to trust it, with the evidence unless `briefly`."""
        return "\n".join(rule_lines(self._pipeline.learner, self.metrics(), self.path, briefly))

    def describe_scores(self, evaluation: dict[str, Any] | None = None) -> str:
        """Accuracies with their intervals, and the worst groups: the saved ones, or those that `evaluate` returned."""
        if evaluation is None:
            return "\n".join(score_lines(self.metrics()))
        if not (isinstance(evaluation, dict) and evaluation.keys() >= {"split", "scores", "perception"}):
            raise ConconError("describe_scores takes what evaluate returned, or nothing for the saved scores.")
        return "\n".join(evaluation_lines(evaluation))


def world_of(run: Run) -> World | None:
    return run._pipeline.model.world
