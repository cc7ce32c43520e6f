"""A run: a perceiver and a rule learner that take one task at a time, saved after each."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from concon_rules.datasets.annotations import scenes_of, with_labels
from concon_rules.datasets.images import in_batches, load_pictures
from concon_rules.datasets.layout import Dataset, Examples, check_ids, find_dataset, open_images, open_task
from concon_rules.errors import ConconError, warn
from concon_rules.files import sole_writer, write_json
from concon_rules.induction.learner import DEFAULT_BUFFER_SIZE, RuleLearner
from concon_rules.induction.parsing import parse_rule
from concon_rules.induction.rules import Rule
from concon_rules.perception.percepts import Percept, Quality
from concon_rules.pictures import Pictures
from concon_rules.runs.evidence import cases_of, keep_evidence, score_of, write_sheet
from concon_rules.runs.inputs import Checked
from concon_rules.runs.metrics import summarise
from concon_rules.runs.predictions import Prediction, judge
from concon_rules.runs.records import TaskRecord, environment
from concon_rules.runs.scene_scores import compare_scenes
from concon_rules.runs.store import Model, load_model, save_model
from concon_rules.vocabulary import read_scene

if TYPE_CHECKING:
    from concon_rules.perception.perceiver import Perceiver

StrPath = str | PathLike[str]
_SCENE_SHARE = 0.3  # of the buffer goes to the rule learner's scenes, the rest to the perceiver's cut-outs


class Run:
    """A saved run. Get one from `fit` or `Run.open`."""

    def __init__(self, path: Path, model: Model, device: str) -> None:
        self.path, self._device = path, device
        self._adopt(model)

    @classmethod
    def open(cls, path: StrPath, device: str = "auto") -> Self:
        return cls(Path(path), load_model(Path(path)), device)

    @property
    def rule(self) -> Rule:
        return self.learner.rule_

    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        return summarise(self._model, self.learner)

    def update(self, task: StrPath, data: StrPath | None = None) -> Self:
        """Learn one more task, a folder with 0/ and 1/, and save. With `data`, score its test images afterwards."""
        settings = self._model.settings
        checked = Checked.for_training(open_task(Path(task)), settings.use_scenes)
        dataset = find_dataset(Path(data), settings.scenario) if data else Dataset({})
        held_out = {name: Checked.of(examples) for name, examples in dataset.held_out.items()}
        with sole_writer(self.path):
            self._adopt(load_model(self.path))  # another process may have added a task since this one opened it
            for number, earlier in enumerate(self._model.tasks):
                if earlier.fingerprint == checked.fingerprint:
                    raise ConconError(f"{task} was already learned, as task {number} of {self.path}. Give a new task.")
            self._learn(checked, held_out, dataset.held_out_split)
        return self

    def perceive(self, images: StrPath) -> list[dict[str, Any]]:
        """A CLEVR scene for one image, or for each in a folder or zip."""
        examples = open_images(Path(images))
        return as_scenes(examples, self._percepts(examples))

    def predict(self, images: StrPath, rule: Rule | str | None = None) -> list[Prediction]:
        """A prediction for one image, or for each in a folder or zip, by the learned rule or by yours."""
        rule, examples = self._rule_in_force(rule), open_images(Path(images))
        return judge(rule, check_ids(examples), self._percepts(examples))

    def evaluate(
        self,
        data: StrPath,
        *,
        rule: Rule | str | None = None,
        labels: StrPath | None = None,
        score_scenes: bool = False,
    ) -> dict[str, Any]:
        """Score the run as it stands, changing nothing. `labels` is a CSV of answers for the unconfounded images."""
        used, dataset = self._rule_in_force(rule), find_dataset(Path(data), self._model.settings.scenario)
        groups = dict(dataset.held_out)
        unconfounded = with_labels(dataset.unconfounded, Path(labels)) if labels else dataset.unconfounded
        if unconfounded and unconfounded.labels:
            groups["unconfounded"] = unconfounded
        if not groups:
            raise ConconError(f"{data} has no test or val images, nor labelled unconfounded ones. Add some.")
        scenes = [s for examples in dataset.held_out.values() for s in scenes_of(examples)] if score_scenes else []
        percepts = {name: self._percepts(examples) for name, examples in groups.items()}
        scores = {name: score_of(cases_of(used, examples, percepts[name])) for name, examples in groups.items()}
        return {
            "rule": str(used),
            "rule_source": "learned" if rule is None else "user",
            "split": dataset.held_out_split,
            "scores": {name: asdict(score) | {"accuracy": score.accuracy} for name, score in scores.items()},
            "perception": compare_scenes(scenes, [p for n in dataset.held_out for p in percepts[n]])
            if scenes
            else None,
        }

    def _adopt(self, model: Model) -> None:
        self._model = model
        self._loaded_perceiver: Perceiver | None = None
        if model.parts:
            self.learner = RuleLearner.from_json(model.parts["learner"])
        else:
            self.learner = RuleLearner(min(DEFAULT_BUFFER_SIZE, int(_SCENE_SHARE * model.settings.buffer_size)))

    @property
    def _perceiver(self) -> "Perceiver":
        # Imported here, so that reading a run or learning from scenes does not wait for torch.
        from concon_rules.devices import choose_device
        from concon_rules.perception.perceiver import Perceiver

        parts = self._model.parts
        if parts and "weights" not in parts:
            raise ConconError(f"{self.path} learned from scenes alone and cannot read images. Give it scene JSON.")
        if self._loaded_perceiver is None:
            self._loaded_perceiver = Perceiver(self._model.settings.seed, choose_device(self._device))
            if parts:
                self._loaded_perceiver.restore(parts["weights"], parts["cutouts"])
        return self._loaded_perceiver

    def _rule_in_force(self, rule: Rule | str | None) -> Rule:
        return parse_rule(rule) if isinstance(rule, str) else rule or self.rule

    def _percepts(self, examples: Examples, batches: Iterable[Pictures] | None = None) -> list[Percept]:
        if examples.symbolic:
            return [Percept.certain(read_scene(scene)) for scene in scenes_of(examples)]
        perceiver = self._perceiver
        batches = batches or in_batches(examples.files, "perceiving")
        percepts = [percept for batch in batches for percept in perceiver.perceive(batch)]
        if doubt := Quality.of(percepts).doubt:
            warn(
                f"The images in {examples.folder} do not look like CLEVR to this run: {doubt}. Do not trust the result."
            )
        return percepts

    def _learn(self, task: Checked, held_out: Mapping[str, Checked], split: str | None) -> None:
        """Learn from `task` alone, score on `held_out`, and save. The caller holds the run's lock."""
        started, before = time.perf_counter(), self._model
        try:
            parts = dict(before.parts)
            steps, percepts = 0, self._percepts(task.examples) if task.examples.symbolic else []
            if not percepts:
                steps, percepts = self._train_perceiver(task)
                parts |= {"weights": self._perceiver.dump_weights(), "cutouts": self._perceiver.dump_memory()}
            self.learner.partial_fit(task.scenes or [percept.objects() for percept in percepts], task.labels)
            parts["learner"] = self.learner.to_json().encode()

            name, trained = (
                _unused_name(task.examples.folder.path, before),
                cases_of(self.rule, task.examples, percepts),
            )
            seen = {key: self._percepts(group.examples, group.pictures()) for key, group in held_out.items()}
            tested = {key: cases_of(self.rule, group.examples, seen[key]) for key, group in held_out.items()}
            scenes = [s for group in held_out.values() for s in group.scenes or () if not group.examples.symbolic]
            keep_evidence(
                self.path, self.learner.history_[-1], trained, [c for cases in tested.values() for c in cases]
            )
            if not task.examples.symbolic:
                write_sheet(self.path / "perception.png", task.examples.files, percepts)
            record = TaskRecord(
                name=name,
                fingerprint=task.fingerprint,
                seconds=round(time.perf_counter() - started, 1),
                training_steps=steps,
                quality=None if task.examples.symbolic else Quality.of(percepts),
                training_score=score_of(trained),
                split=split,
                scores={key: score_of(cases) for key, cases in tested.items()},
                scene_scores=compare_scenes(scenes, [p for group in seen.values() for p in group]) if scenes else None,
                environment=environment("cpu" if task.examples.symbolic else self._perceiver.device.type),
            )
            after = Model(before.settings, (*before.tasks, record), parts)
            save_model(self.path, after)
        except BaseException:
            self._adopt(before)  # so that this object, like the folder, stands at the last finished task
            raise
        self._model = after
        write_json(self.path / "metrics.json", self.metrics())

    def _train_perceiver(self, task: Checked) -> tuple[int, list[Percept]]:
        """The steps taken, and the percept of every image. Each image is decoded once."""
        perceiver, settings, files = self._perceiver, self._model.settings, task.examples.files
        chosen = np.unique(np.linspace(0, len(files) - 1, min(len(files), perceiver.MOST_IMAGES)).astype(int)).tolist()
        rest = sorted(set(range(len(files))) - set(chosen))
        pictures = load_pictures([files[at] for at in chosen])
        scenes = [task.scenes[at] for at in chosen] if task.scenes else None
        cutouts = settings.buffer_size - self.learner.buffer_size
        try:
            steps = perceiver.learn(pictures, len(self._model.tasks), cutouts, settings.effort, scenes)
        except ConconError as error:
            raise ConconError(f"{task.examples.folder}: {error}") from error
        batches = chain([pictures], in_batches([files[at] for at in rest], "perceiving"))
        by_position = dict(zip(chosen + rest, self._percepts(task.examples, batches), strict=True))
        return steps, [by_position[at] for at in range(len(files))]


def _unused_name(folder: Path, model: Model) -> str:
    name = folder.resolve().name if folder.name in ("", "..") else folder.name
    return name.lower() if all(task.name != name.lower() for task in model.tasks) else f"{name} ({len(model.tasks)})"


def as_scenes(examples: Examples, percepts: list[Percept]) -> list[dict[str, Any]]:
    names = [name + file.path.suffix for name, file in zip(check_ids(examples), examples.files, strict=True)]
    return [{"image_filename": name, "objects": p.objects()} for name, p in zip(names, percepts, strict=True)]
