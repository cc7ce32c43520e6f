"""One method with one seed. A job's folder holds all that it made, and `result.json` marks it finished."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from concon_rules.baselines.data import Images
from concon_rules.baselines.methods import BASELINES, RULES
from concon_rules.baselines.plain import Setup
from concon_rules.datasets.examples import Dataset, Examples
from concon_rules.datasets.ids import check_ids
from concon_rules.datasets.layout import SAMPLE, find_dataset
from concon_rules.runs.comparisons import read_result
from concon_rules.runs.fitting import fit, predictions_name
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Score
from concon_rules.scenes.clevr import CLEVR, KINDS, as_kind
from concon_rules.support.devices import GLOBAL_STATE, choose_device, computing_on, seeded
from concon_rules.support.errors import ConconError
from concon_rules.support.files import read_bytes, write_file, write_json, write_submission


@dataclass(frozen=True)
class Sweep:
    """What all the jobs of a comparison share. Paths are absolute, for workers that start elsewhere."""

    data: Path
    out: Path
    scenario: str
    backbone: str
    epochs: int
    effort: float
    confounders: tuple[str, ...]
    device: str

    def folder(self, method: str, seed: int) -> Path:
        return self.out / "jobs" / f"{method}-seed{seed}"

    def result_path(self, method: str, seed: int) -> Path:
        return self.folder(method, seed) / "result.json"

    def predictions_path(self, method: str, seed: int) -> Path:
        return self.folder(method, seed) / predictions_name(sample=self.data == SAMPLE)

    def note(self, method: str) -> str:
        return BASELINES[method].note.format(confounders=", ".join(self.confounders))

    def finished(self, method: str, seed: int, tasks: int) -> bool:
        """A method that is now told other confounders runs again."""
        path = self.result_path(method, seed)
        if not path.exists():
            return False
        note = read_result(path, method, tasks)["note"]
        return method == RULES or note == self.note(method)


def run_job(sweep: Sweep, method: str, seed: int) -> tuple[str, int, str | None]:
    """Returns the job and why it failed, if it did: an exception would cancel the other jobs."""
    try:
        dataset = find_dataset(sweep.data, sweep.scenario)
        result = _run_rules(sweep, dataset, seed) if method == RULES else _run_baseline(sweep, dataset, method, seed)
        write_json(sweep.result_path(method, seed), {"method": method, "seed": seed, **result})
    except ConconError as error:
        return method, seed, str(error)
    except Exception as error:
        return method, seed, f"{type(error).__name__}: {error}"
    return method, seed, None


def _groups(dataset: Dataset) -> dict[str, Examples]:
    groups = {f"train/{name}": examples for name, examples in dataset.train.items()}
    groups |= {f"test/{name}": examples for name, examples in dataset.held_out.items()}
    return groups | ({"unconfounded": dataset.unconfounded} if dataset.unconfounded else {})


def _run_rules(sweep: Sweep, dataset: Dataset, seed: int) -> dict[str, Any]:
    folder = sweep.folder(RULES, seed)
    data, predictions = None if sweep.data == SAMPLE else sweep.data, sweep.predictions_path(RULES, seed)
    with GLOBAL_STATE:
        run = fit(
            data, sweep.scenario, folder / "run", seed=seed, effort=sweep.effort, device=sweep.device, resume=True
        )
    if dataset.unconfounded:
        write_file(predictions, (run.path / predictions.name).read_bytes())
    pipeline = Pipeline(run.path, sweep.device)
    groups = _groups(dataset) if run.learner.vocabulary_ == CLEVR else {}
    kinds = {key: _kinds(pipeline, group) for key, group in groups.items()}
    write_file(folder / "kinds.safetensors", save(kinds))
    metrics = run.metrics()
    return {
        "accuracy": metrics["accuracy"],
        "memory": metrics["memory"]["bytes"],
        "seconds": metrics["seconds"],
        "note": metrics["rule"],
        "details": {},
    }


def _kinds(pipeline: Pipeline, examples: Examples) -> torch.Tensor:
    """A row an image: whether the perceiver saw each kind of object."""
    present = torch.zeros(len(examples.files), len(KINDS), dtype=torch.bool)
    for row, percept in zip(present, pipeline.percepts(examples), strict=True):
        row[[as_kind(thing.words) for thing in percept.scene.things]] = True
    return present


def _saved_kinds(sweep: Sweep, seed: int) -> dict[str, torch.Tensor]:
    path, result = sweep.folder(RULES, seed) / "kinds.safetensors", sweep.result_path(RULES, seed)
    if not result.exists():
        raise ConconError(f"It needs the perceiver of the job {RULES}, seed {seed}, which did not finish.")
    remedy = f"Delete {result} to make it again."
    try:
        kinds = load(read_bytes(path, remedy))
    except SafetensorError as error:
        raise ConconError(f"{path} is damaged. {remedy}") from error
    if not kinds:
        raise ConconError("It takes its concepts from CLEVR's words, and these images have others. Leave it out.")
    return kinds


def _run_baseline(sweep: Sweep, dataset: Dataset, name: str, seed: int) -> dict[str, Any]:
    method, started, groups = BASELINES[name], time.perf_counter(), _groups(dataset)
    kinds, device = _saved_kinds(sweep, seed) if method.needs_perceiver else {}, choose_device(sweep.device)
    with seeded(seed), computing_on(device):
        learner = method.make(Setup(sweep.backbone, sweep.epochs, device, sweep.confounders))

        def images(key: str) -> Images:
            return Images.load(groups[key], learner.backbone.side, kinds.get(key))

        tests, matrix = [images(f"test/{task}") for task in dataset.train], []
        for task in dataset.train:
            learner.learn(images(f"train/{task}"))
            matrix.append([Score.of(test.labels.tolist(), learner.predict(test)).accuracy for test in tests])
        seconds = round(time.perf_counter() - started, 1)
        if dataset.unconfounded:
            labels = learner.predict(images("unconfounded"))
            write_submission(sweep.predictions_path(name, seed), check_ids(dataset.unconfounded), labels)
    return {
        "accuracy": matrix,
        "memory": learner.memory_bytes(),
        "seconds": seconds,
        "note": sweep.note(name),
        "details": learner.details(),
    }
