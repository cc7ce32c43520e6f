"""`fit` and `Run`: the public face of `runs`, with the perceivers that they get and the text that describes them."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from concon_rules.datasets.inputs import as_order
from concon_rules.induction.learner import RuleLearner
from concon_rules.logic.language import Language, as_language
from concon_rules.logic.rule import Rule
from concon_rules.perception.custom import Perceiver
from concon_rules.perception.provider import StandardProvider
from concon_rules.reporting.text.narration import evaluation_lines, rule_lines, score_lines, task_lines
from concon_rules.runs.evaluation import Evaluation, evaluate
from concon_rules.runs.fit import fit_run
from concon_rules.runs.metrics import Metrics
from concon_rules.runs.outputs import SCORES, output_path
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predict import Predictions, Scenes, explain, perceive, predict
from concon_rules.runs.predictions import GivenRule
from concon_rules.runs.records import as_detector, as_min_score, as_words
from concon_rules.runs.store import begun_settings
from concon_rules.runs.update import correct, undo, update
from concon_rules.scenes.labels import Label
from concon_rules.support.containers import as_list
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.files import StrPath, as_path, json_text
from concon_rules.support.outputs import write_output


class Run:
    """A saved run. Get one from `fit` or `Run.open`."""

    def __init__(self, pipeline: Pipeline) -> None:
        if not isinstance(pipeline, Pipeline):
            raise ConconError("A Run is not made directly. Open a saved one with Run.open(path).")
        self._pipeline = pipeline

    @classmethod
    def open(
        cls, path: StrPath, device: str = "auto", *, perceiver: Perceiver | None = None, min_score: float | None = None
    ) -> Self:
        """A run that was fitted with a `perceiver` of yours needs it again to read images.

        `min_score` is for the data that it is given from now on, in place of the one that it was fitted with.
        """
        floor = None if min_score is None else as_min_score(min_score)
        return cls(Pipeline(as_path(path, "path"), StandardProvider(device, perceiver), min_score=floor))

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

    @property
    def summary(self) -> Metrics:
        """What `metrics` returns, as typed records."""
        return copy.deepcopy(self._pipeline.metrics())

    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        return self._pipeline.metrics().as_json()

    def update(self, task: Any, data: Any = None, *, labels: Any = None) -> Self:
        """Learn one more task, or each task of a table, and save. With `data`, score its test images afterwards."""
        update(self._pipeline, task, data, labels)
        return self

    def revise(self, *, shortcut: Any = None, rule: GivenRule = None) -> Self:
        """Rule out a word or pattern, or settle on a rule. Chooses again without training, and saves."""
        correct(self._pipeline, lambda learner: learner.revise(shortcut=shortcut, rule=rule))
        return self

    def undo(self) -> Self:
        """Take back the last correction or update, and save."""
        undo(self._pipeline)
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
        path = output_path(out, "out", SCORES, self._pipeline.model, [data, labels])
        with self._pipeline.locked() if record else nullcontext():
            evaluation = evaluate(self._pipeline, data, rule, labels, score_scenes, record).as_json()
        if path:
            write_output(path, json_text(evaluation))
        return evaluation

    def describe_task(self, number: int = -1) -> str:
        """How a task was read, and what it did to the hypotheses. By default, the last."""
        tasks = len(self._pipeline.model.tasks)
        if not isinstance(number, Integral) or not -tasks <= number < tasks:
            raise ConconError(f"{self.path} has no task {number!r}. Give a number from 0 to {tasks - 1}.")
        return "\n".join(task_lines(self._pipeline.metrics(), int(number)))

    def describe_rule(self, *, briefly: bool = False) -> str:
        """The rule and how far to trust it, with the evidence unless `briefly`."""
        return "\n".join(rule_lines(self._pipeline.metrics(), self.path, briefly))

    def describe_scores(self, evaluation: dict[str, Any] | None = None) -> str:
        """Accuracies with their intervals, and the worst groups: the saved ones, or those that `evaluate` returned."""
        if evaluation is None:
            return "\n".join(score_lines(self._pipeline.metrics()))
        try:
            read = TypeAdapter(Evaluation).validate_python(evaluation)
        except ValidationError as error:
            raise ConconError(
                "describe_scores takes what evaluate returned, or nothing for the saved scores."
            ) from error
        return "\n".join(evaluation_lines(read))


def fit(
    data: Any,
    scenario: str | None = None,
    out: StrPath | None = None,
    *,
    labels: Any = None,
    order: Sequence[str] | str | None = None,
    target: str | None = None,
    task_column: str | None = None,
    ignore: Sequence[str] | str | None = None,
    min_score: float | None = None,
    language: Language | str | None = None,
    seed: int | None = None,
    buffer_size: int | None = None,
    effort: float | None = None,
    world: str | None = None,
    perceiver: Perceiver | None = None,
    detector: StrPath | None = None,
    words: Sequence[str] | str | None = None,
    continual: bool = False,
    use_scenes: bool = False,
    score_scenes: bool = False,
    device: str = "auto",
    resume: bool = False,
    on_task: Callable[[Run], None] | None = None,
) -> Run:
    """Learn every task in `data` (None: the bundled sample), saving to `out` after each.

    `data` is a path, or images in memory: one task with its `labels`, or a list or dict of tasks.
    Of a table, `target` names the column of labels, `task_column` that of tasks, and `ignore` those to leave out.
    `detector` is a pretrained model that reads the images, by name or folder. An open-vocabulary one needs `words`.
    `min_score` leaves out a detector's objects under that score.
    `order` names every task once, in a list or with commas.
    The tasks of one file of objects are counted together, unless `continual`. Any others come one at a time.
    `scenario` is needed where the data holds several. `seed` defaults to 0, `buffer_size` to 10, `effort` to 1 and
    `world` to "auto". `on_task` is called with the run after each task. With `resume`, finished tasks are skipped, and
    whatever is not given, `data` too, is as the run began.
    """
    if out is None:
        raise ConconError("fit needs a folder to save the run in. Give out=.")
    if on_task is not None and not callable(on_task):
        raise ConconError(f"on_task is {kind_of(on_task)}. Give a function that takes the run.")
    folder, provider = as_path(out, "out"), StandardProvider(device, perceiver)
    options = {
        "scenario": scenario,
        "order": None if order is None else as_order(order),
        "target": target,
        "task_column": task_column,
        "ignore": as_list(ignore) or None,
        "min_score": min_score,
        "language": None if language is None else as_language(language),
        "seed": seed,
        "buffer_size": buffer_size,
        "effort": effort,
        "world": world,
        "detector": None if detector is None else as_detector(detector),
        "words": None if words is None else as_words(words),
        "continual": bool(continual) or None,
        "use_scenes": bool(use_scenes) or None,
        "score_scenes": bool(score_scenes) or None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    return Run(fit_run(data, labels, folder, given, provider, resume, lambda done: on_task and on_task(Run(done))))
