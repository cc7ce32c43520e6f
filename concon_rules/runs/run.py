"""The public face of a saved run."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

from concon_rules.datasets.annotations import scenes_of, with_labels
from concon_rules.datasets.examples import Examples, check_ids, open_images, open_task
from concon_rules.datasets.layout import Dataset, find_dataset
from concon_rules.errors import ConconError, warn
from concon_rules.files import sole_writer
from concon_rules.induction.learner import RuleLearner
from concon_rules.induction.parsing import parse_rule
from concon_rules.induction.rules import Rule
from concon_rules.percepts import Percept
from concon_rules.runs.inputs import Checked
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import Prediction, cases_of, judge, score_of
from concon_rules.runs.scene_scores import compare_scenes
from concon_rules.runs.store import load_model

StrPath = str | PathLike[str]


class Run:
    """A saved run. Get one from `fit` or `Run.open`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @classmethod
    def open(cls, path: StrPath, device: str = "auto") -> Self:
        return cls(Pipeline(Path(path), device))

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

    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        return self._pipeline.metrics()

    def update(self, task: StrPath, data: StrPath | None = None) -> Self:
        """Learn one more task, a folder with 0/ and 1/, and save. With `data`, score its test images afterwards."""
        settings = self._pipeline.model.settings
        checked = Checked.for_training(open_task(Path(task)), settings.use_scenes)
        dataset = find_dataset(Path(data), settings.scenario, training=False) if data else Dataset({})
        held_out = {name: Checked.of(examples) for name, examples in dataset.held_out.items()}
        with sole_writer(self.path):
            self._pipeline.adopt(load_model(self.path))  # another process may have added a task since it was opened
            for number, earlier in enumerate(self._pipeline.model.tasks):
                if earlier.fingerprint == checked.fingerprint:
                    self._pipeline.write_metrics()  # the earlier call may have been stopped just before this
                    raise ConconError(f"{task} was already learned, as task {number} of {self.path}. Give a new task.")
            self._pipeline.learn(checked, held_out, dataset.held_out_split)
        if data and (name := self._pipeline.model.tasks[-1].name) not in held_out:
            warn(f"{data} has no test set named {name}, so this task's accuracy and the average are unknown.")
        return self

    def perceive(self, images: StrPath) -> list[dict[str, Any]]:
        """A CLEVR scene for one image, or for each in a folder or zip."""
        examples = open_images(Path(images))
        return as_scenes(examples, check_ids(examples), self._pipeline.percepts(examples))

    def predict(self, images: StrPath, rule: Rule | str | None = None) -> list[Prediction]:
        """A prediction for one image, or for each in a folder or zip, by the learned rule or by yours."""
        rule, examples = self._rule_in_force(rule), open_images(Path(images))
        return judge(rule, check_ids(examples), self._pipeline.percepts(examples))

    def evaluate(
        self,
        data: StrPath,
        *,
        rule: Rule | str | None = None,
        labels: StrPath | None = None,
        score_scenes: bool = False,
    ) -> dict[str, Any]:
        """Score the run as it stands, changing nothing. `labels` is a CSV of answers for the unconfounded images."""
        used, dataset = (
            self._rule_in_force(rule),
            find_dataset(Path(data), self._pipeline.model.settings.scenario, training=False),
        )
        groups = dict(dataset.held_out)
        unconfounded = with_labels(dataset.unconfounded, Path(labels)) if labels else dataset.unconfounded
        if unconfounded and unconfounded.labels:
            groups["unconfounded"] = unconfounded
        if not groups:
            raise ConconError(f"{data} has no test or val images, nor labelled unconfounded ones. Add some.")
        annotated = [name for name, examples in dataset.held_out.items() if score_scenes and not examples.symbolic]
        scenes = [scene for name in annotated for scene in scenes_of(groups[name])]
        percepts = {name: self._pipeline.percepts(examples) for name, examples in groups.items()}
        scores = {name: score_of(cases_of(used, examples, percepts[name])) for name, examples in groups.items()}
        return {
            "rule": str(used),
            "rule_source": "learned" if rule is None else "user",
            "split": dataset.held_out_split,
            "scores": {name: asdict(score) | {"accuracy": score.accuracy} for name, score in scores.items()},
            "perception": compare_scenes(scenes, [p for name in annotated for p in percepts[name]]) if scenes else None,
        }

    def _rule_in_force(self, rule: Rule | str | None) -> Rule:
        return parse_rule(rule) if isinstance(rule, str) else rule or self.rule


def as_scenes(examples: Examples, ids: Sequence[str], percepts: Sequence[Percept]) -> list[dict[str, Any]]:
    return [
        {"image_filename": name + file.path.suffix, "objects": percept.objects()}
        for name, file, percept in zip(ids, examples.files, percepts, strict=True)
    ]
