"""The jobs of a comparison, each one method with one seed.

A job's folder holds all that it made, and `result.json` marks it finished.
"""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from torch import Tensor

from concon_rules.api import Run, fit
from concon_rules.baselines.data import Images, classes_of, indicators, object_concepts
from concon_rules.baselines.methods import BASELINES, RULES, Told
from concon_rules.baselines.methods.plain import Setup
from concon_rules.datasets.inputs import open_dataset
from concon_rules.datasets.layouts import SAMPLE
from concon_rules.datasets.sources import Dataset, Source
from concon_rules.logic.english.parser import parse_rule
from concon_rules.perception.provider import StandardProvider
from concon_rules.runs.comparisons import Details, Result, read_result
from concon_rules.runs.fit import predictions_name
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Score
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.scene import as_dict
from concon_rules.support.devices import GLOBAL_STATE, choose_device, computing_on, seeded
from concon_rules.support.errors import ConconError, gpu_error_in
from concon_rules.support.files import write_file, write_json, write_submission
from concon_rules.support.records import read_record

_SCENES = TypeAdapter(dict[str, list[dict[str, Any]]])


@dataclass(frozen=True)
class Sweep:
    """Paths are absolute, for workers that start elsewhere."""

    data: Path
    out: Path
    scenario: str | None
    backbone: str
    epochs: int
    effort: float
    confounders: tuple[str, ...]
    device: str
    mirror: bool = True
    labels: Path | None = None  # of the training images. No job learns from the unconfounded images' answers

    def dataset(self) -> Dataset:
        return open_dataset(self.data, self.scenario, self.labels)

    def folder(self, method: str, seed: int) -> Path:
        return self.out / "jobs" / f"{method}-seed{seed}"

    def result_path(self, method: str, seed: int) -> Path:
        return self.folder(method, seed) / "result.json"

    def predictions_path(self, method: str, seed: int) -> Path:
        return self.folder(method, seed) / predictions_name(sample=self.data == SAMPLE)

    def run_path(self, seed: int) -> Path:
        return self.folder(RULES, seed) / "run"

    def scenes_path(self, seed: int) -> Path:
        """What that run's perceiver saw in every image."""
        return self.folder(RULES, seed) / "scenes.json"

    def note(self, method: str) -> str:
        return BASELINES[method].note.format(confounders=", ".join(self.confounders))

    def finished(self, method: str, seed: int, tasks: int) -> bool:
        """A job whose note has changed, as with other confounders, runs again."""
        path = self.result_path(method, seed)
        if not path.exists():
            return False
        note = read_result(path, method, tasks).note
        return self.scenes_path(seed).exists() if method == RULES else note == self.note(method)


def groups_of(dataset: Dataset) -> dict[str, Source]:
    groups = {f"train/{name}": examples for name, examples in dataset.train.items()}
    groups |= {f"test/{name}": examples for name, examples in dataset.held_out.items()}
    return groups | ({"unconfounded": dataset.unconfounded} if dataset.unconfounded else {})


def run_job(sweep: Sweep, method: str, seed: int, on_cluster: bool = False) -> tuple[str, int, str | None]:
    """Returns the job and why it failed, if it did: an exception would cancel the other jobs.

    A GPU's failure does cancel them, unless a cluster has other workers: it may have left this process unfit for any.
    """
    try:
        dataset = sweep.dataset()
        result = _run_rules(sweep, dataset, seed) if method == RULES else _run_baseline(sweep, dataset, method, seed)
        write_json(sweep.result_path(method, seed), result.model_dump(exclude_defaults=True))
    except ConconError as error:
        if not (failed := gpu_error_in(error)):
            return method, seed, str(error)
        if not on_cluster:
            raise
        return method, seed, f"{failed.failure} Restart the workers, and to do without it, give --device cpu."
    except Exception as error:
        return method, seed, f"{type(error).__name__}: {error}"
    return method, seed, None


def _run_rules(sweep: Sweep, dataset: Dataset, seed: int) -> Result:
    data, predictions = None if sweep.data == SAMPLE else sweep.data, sweep.predictions_path(RULES, seed)
    options: dict[str, Any] = {"labels": sweep.labels, "seed": seed, "effort": sweep.effort, "device": sweep.device}
    with GLOBAL_STATE:
        run = fit(data, sweep.scenario, sweep.run_path(seed), resume=True, **options)
    if dataset.unconfounded:
        write_file(predictions, (run.path / predictions.name).read_bytes())
    pipeline = Pipeline(run.path, StandardProvider(sweep.device))
    scenes = {key: list(map(_as_scene, pipeline.percepts(group))) for key, group in groups_of(dataset).items()}
    write_json(sweep.scenes_path(seed), scenes)
    metrics = pipeline.metrics()
    return Result(
        method=RULES,
        seed=seed,
        accuracy=[list(row[: len(dataset.train)]) for row in metrics.accuracy],
        memory=metrics.memory.bytes,
        seconds=metrics.seconds,
        note=metrics.rule,
        details=Details(),
    )


def _as_scene(percept: Percept) -> dict[str, Any]:
    return {
        "objects": list(map(as_dict, percept.scene.things)),
        "width": percept.bounds.right,
        "height": percept.bounds.bottom,
    }


def _perceived_concepts(
    sweep: Sweep, dataset: Dataset, told: Told, seed: int
) -> tuple[tuple[str, ...], dict[str, Tensor]]:
    """The concepts' names, and their indicators in each group of images."""
    if told is Told.NOTHING:
        return (), {}
    if not sweep.result_path(RULES, seed).exists():
        raise ConconError(f"It needs the perceiver of the job {RULES}, seed {seed}, which did not finish.")
    words, path = Run.open(sweep.run_path(seed)).learner.vocabulary_, sweep.scenes_path(seed)
    if told is Told.CONFOUNDERS:
        concepts = [parse_rule(confounder, words) for confounder in sweep.confounders]
    else:
        concepts = object_concepts(words)
    remedy = "Delete it, and it is made again."
    saved = read_record(_SCENES, path, remedy)
    if {key: len(scenes) for key, scenes in saved.items()} != {k: len(g.images) for k, g in groups_of(dataset).items()}:
        raise ConconError(f"{path} is not of these images. {remedy}")
    values = {key: indicators(read_scenes(scenes, words), concepts) for key, scenes in saved.items()}
    return tuple(map(str, concepts)), values


def _run_baseline(sweep: Sweep, dataset: Dataset, name: str, seed: int) -> Result:
    method, groups, classes = BASELINES[name], groups_of(dataset), classes_of(dataset)
    concepts, values = _perceived_concepts(sweep, dataset, method.told, seed)
    device, started = choose_device(sweep.device), time.perf_counter()
    setup = Setup(sweep.backbone, sweep.epochs, device, classes, concepts, sweep.mirror)
    with seeded(seed), computing_on(device):
        learner = method.make(setup)

        def images(key: str) -> Images:
            return Images.load(groups[key], learner.backbone.side, classes, values.get(key))

        def accuracy(test: Images) -> float:
            return Score.of(test.labels.tolist(), learner.predict(test)).accuracy

        tests, matrix = {task: images(f"test/{task}") for task in dataset.held_out}, []
        for task in dataset.train:
            learner.learn(images(f"train/{task}"))
            matrix.append([accuracy(tests[name]) if name in tests else None for name in dataset.train])
        seconds = round(time.perf_counter() - started, 1)
        if dataset.unconfounded:
            labels = [classes[position] for position in learner.predict(images("unconfounded"))]
            write_submission(sweep.predictions_path(name, seed), dataset.unconfounded.ids(), labels)
    return Result(
        method=name,
        seed=seed,
        accuracy=matrix,
        memory=learner.memory_bytes(),
        seconds=seconds,
        note=sweep.note(name),
        details=learner.details(),
    )
