"""One method with one seed. A job's folder holds all that it made, and `result.json` marks it finished."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from concon_rules.baselines.data import Images
from concon_rules.baselines.methods import BASELINES, RULES
from concon_rules.baselines.plain import Setup
from concon_rules.datasets.examples import Dataset, Examples, check_ids
from concon_rules.datasets.layout import SAMPLE, find_dataset
from concon_rules.runs.fitting import fit, predictions_name
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Score
from concon_rules.scenes.clevr import KINDS, as_kind
from concon_rules.support.devices import choose_device
from concon_rules.support.files import read_json, write_file, write_json, write_submission

_GLOBAL_GENERATOR = threading.RLock()  # the threads of a Dask worker share torch's, so they take turns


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

    def finished(self, method: str, seed: int) -> bool:
        """A method that is now told other confounders runs again."""
        path = self.result_path(method, seed)
        return path.exists() and (method == RULES or read_json(path, "Delete it.")["note"] == self.note(method))


def run_job(sweep: Sweep, method: str, seed: int) -> tuple[str, int, str | None]:
    """Returns the job and why it failed, if it did: an exception would cancel the other jobs."""
    try:
        dataset = find_dataset(sweep.data, sweep.scenario)
        result = _run_rules(sweep, dataset, seed) if method == RULES else _run_baseline(sweep, dataset, method, seed)
        write_json(sweep.result_path(method, seed), {"method": method, "seed": seed, **result})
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
    with _GLOBAL_GENERATOR:
        run = fit(
            data, sweep.scenario, folder / "run", seed=seed, effort=sweep.effort, device=sweep.device, resume=True
        )
    if dataset.unconfounded:
        write_file(predictions, (run.path / predictions.name).read_bytes())
    pipeline = Pipeline(run.path, sweep.device)
    kinds = {key: _kinds(pipeline, group) for key, group in _groups(dataset).items()}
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


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def _run_baseline(sweep: Sweep, dataset: Dataset, name: str, seed: int) -> dict[str, Any]:
    method, started, groups = BASELINES[name], time.perf_counter(), _groups(dataset)
    kinds = load_file(sweep.folder(RULES, seed) / "kinds.safetensors") if method.needs_perceiver else {}
    with seeded(seed):
        learner = method.make(Setup(sweep.backbone, sweep.epochs, choose_device(sweep.device), sweep.confounders))

        def load(key: str) -> Images:
            return Images.load(groups[key], learner.backbone.side, kinds.get(key))

        tests, matrix = [load(f"test/{task}") for task in dataset.train], []
        for task in dataset.train:
            learner.learn(load(f"train/{task}"))
            matrix.append([Score.of(test.labels.tolist(), learner.predict(test)).accuracy for test in tests])
    seconds = round(time.perf_counter() - started, 1)
    if dataset.unconfounded:
        labels = learner.predict(load("unconfounded"))
        write_submission(sweep.predictions_path(name, seed), check_ids(dataset.unconfounded), labels)
    return {
        "accuracy": matrix,
        "memory": learner.memory_bytes(),
        "seconds": seconds,
        "note": sweep.note(name),
        "details": learner.details(),
    }
