"""The `consistency` study: C-scores of one task, their proxy and predictors, and the least consistent images.

A C-score is how often an example is classified correctly by models that never saw it (Jiang et al.). The predictors
are networks that tell it from the image alone (Raymond-Sáez, Hurtado and Soto).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypedDict

import torch
from scipy.stats import spearmanr
from torch import Tensor
from torch.nn import functional as F

from concon_rules.baselines.data import Images, classes_of, data_path, may_mirror, require_count
from concon_rules.baselines.methods.networks import side_of
from concon_rules.baselines.methods.plain import Naive, Setup
from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.images import read_image
from concon_rules.datasets.inputs import open_dataset
from concon_rules.perception.drawing import captioned, contact_sheet, encoded
from concon_rules.runs.records import Settings
from concon_rules.support.devices import choose_device, computing_on, seeded
from concon_rules.support.errors import ConconError, choices
from concon_rules.support.files import StrPath, as_path, sole_writer, visible_entries, write_csv, write_file, write_json
from concon_rules.support.progress import track

_RATIOS = [tenths / 10 for tenths in range(1, 10)]

_SHOWN, _FEWEST_IMAGES = 16, 20
_FOLDS = 5  # the predictors are scored on one of so many parts of the task


def held_out_scores(labels: Tensor, predict_after: Callable[[Tensor], Tensor], runs: int) -> Tensor:
    """`predict_after(rows)` trains a fresh model on those rows and labels every example. NaN: never held out."""
    right, held = torch.zeros(2, len(_RATIOS), len(labels))
    for step in track(range(runs * len(_RATIOS)), "held-out runs", runs * len(_RATIOS)):
        ratio = step % len(_RATIOS)
        rows = torch.randperm(len(labels))[: max(2, round(_RATIOS[ratio] * len(labels)))]
        outside = torch.ones(len(labels)).index_fill(0, rows, 0)
        held[ratio] += outside
        right[ratio] += outside * (predict_after(rows) == labels)
    return (right / held).nanmean(0)


def c_scores(task: Images, setup: Setup, runs: int) -> Tensor:
    def predict_after(rows: Tensor) -> Tensor:
        learner = Naive(setup)
        learner.fit(task[rows])
        return torch.tensor(learner.predict(task))

    return held_out_scores(task.labels, predict_after, runs)


def learning_speed(task: Images, setup: Setup) -> Tensor:
    """The cheap proxy: the probability given to an example's own label, averaged over the epochs of one run."""
    learner, epochs = Naive(setup), []

    def note() -> None:
        epochs.append(learner.evaluated(learner.logits, task).softmax(1).gather(1, task.labels[:, None])[:, 0])

    learner.fit(task, after_epoch=note)
    return torch.stack(epochs).mean(0)


def regression_loss(outputs: Tensor, scores: Tensor) -> Tensor:
    return F.mse_loss(outputs[:, 0], scores)


def bpr_loss(outputs: Tensor, scores: Tensor) -> Tensor:
    """As released by the authors: the mean over pairs of sigmoid(-margin). Ties give no gradient."""
    return torch.sigmoid(-(scores[:, None] - scores).sign() * (outputs - outputs.T)).mean()


def bin_of(scores: Tensor, bins: int) -> Tensor:
    return (scores * bins).long().clamp(max=bins - 1)


def _binned_loss(weights: Tensor, outputs: Tensor, scores: Tensor) -> Tensor:
    return F.cross_entropy(outputs, bin_of(scores, len(weights)), weights.to(outputs))


class _Predictor(Naive):
    def __init__(self, setup: Setup, outputs: int, criterion: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__(setup, outputs=outputs)
        self.criterion = criterion

    def loss(self, batch: Images) -> Tensor:
        return self.criterion(self.logits(batch), batch.labels)


PREDICTORS = {"regression": 1, "BPR": 1, "5 bins": 5, "10 bins": 10, "20 bins": 20, "40 bins": 40}


def train_predictor(name: str, images: Images, scores: Tensor, setup: Setup) -> Callable[[Images], Tensor]:
    """Returns a function whose values rank images by their predicted C-score."""
    outputs = PREDICTORS[name]
    weights = 1 / bin_of(scores, outputs).bincount(minlength=outputs).clamp(min=1)
    criteria: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"regression": regression_loss, "BPR": bpr_loss}
    predictor = _Predictor(setup, outputs, criteria.get(name, partial(_binned_loss, weights)))
    predictor.fit(replace(images, labels=scores))

    def rank(others: Images) -> Tensor:
        logits = predictor.evaluated(predictor.logits, others)
        return logits[:, 0] if outputs == 1 else logits.argmax(1).float()

    return rank


def spearman(one: Tensor, other: Tensor) -> float | None:
    """None where one side is constant, so that there is no order to compare."""
    known = ~(one.isnan() | other.isnan())
    if min(len(side[known].unique()) for side in (one, other)) < 2:
        return None
    return float(spearmanr(one[known], other[known]).statistic)


class Consistency(TypedDict):
    tasks: list[str]
    runs: int
    spearman: dict[str, list[float | None]]  # by predictor, for each task
    least_consistent: list[tuple[str, str, float, float]]


def consistency(
    data: StrPath | None,
    scenario: str | None = None,
    *,
    out: StrPath,
    task: str | None = None,
    runs: int = 3,
    backbone: str = "small",
    epochs: int = 8,
    mirror: bool | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Consistency:
    """Writes `cscores.csv`, `least-consistent.png` and `consistency.json`, and returns the last."""
    runs, seed, out = require_count(runs, "runs"), Settings(scenario, None, seed).seed, as_path(out, "out")
    dataset = open_dataset(data_path(data), scenario, None)
    mirror = may_mirror(dataset, mirror)
    setup = Setup(backbone, require_count(epochs, "epochs"), choose_device(device), classes_of(dataset), mirror=mirror)
    names = list(dataset.train)
    task = task or names[0]
    if task not in names:
        raise ConconError(f"The data has no task {task!r}. {choices(str(task), names)}")
    if visible_entries(out):
        raise ConconError(f"{out} already holds files. Choose a new or empty --out.")
    studied = list(dict.fromkeys([task, names[(names.index(task) + 1) % len(names)]]))
    side = side_of(setup.backbone)
    images = {name: Images.load(dataset.train[name], side, setup.classes) for name in studied}
    if len(images[task]) < _FEWEST_IMAGES:
        raise ConconError(f"{dataset.train[task].folder} is too small. Give it {_FEWEST_IMAGES} images or more.")

    with sole_writer(out), seeded(seed), computing_on(setup.device):
        scores = {name: c_scores(images[name], setup, runs) for name in studied}
        speeds = {name: learning_speed(images[name], setup) for name in studied}
        known = (~scores[task].isnan()).nonzero()[:, 0]
        check, learn = known[torch.randperm(len(known))].tensor_split([len(known) // _FOLDS])
        correlations = {"learning speed (proxy)": [spearman(speeds[name], scores[name]) for name in studied]}
        for predictor in track(PREDICTORS, "predictors", len(PREDICTORS)):
            rank = train_predictor(predictor, images[task][learn], scores[task][learn], setup)
            correlations[predictor] = [spearman(rank(images[task][check]), scores[task][check])]
            correlations[predictor] += [spearman(rank(images[name]), scores[name]) for name in studied[1:]]

        files = {name: dataset.train[name].images for name in studied}
        least = _write_ranking(files, scores, speeds, out)
        result = Consistency(tasks=studied, runs=runs, spearman=correlations, least_consistent=least)
        write_json(out / "consistency.json", result)
    return result


def _write_ranking(
    files: dict[str, list[Entry]], scores: dict[str, Tensor], speeds: dict[str, Tensor], out: Path
) -> list[tuple[str, str, float, float]]:
    """Every image, the least consistent first. Returns the rows of those that are drawn."""
    ranked = [
        (file, (name, file.last_names(2), round(score, 4), round(speed, 4)))
        for name in files
        for file, score, speed in zip(files[name], scores[name].tolist(), speeds[name].tolist(), strict=True)
    ]
    ranked.sort(key=lambda item: (math.inf if math.isnan(item[1][2]) else item[1][2], item[1][3]))
    write_csv(out / "cscores.csv", [("task", "image", "c_score", "learning_speed"), *(row for _, row in ranked)])
    tiles = [
        captioned(read_image(file), [f"{name}/{image}", f"C-score {score:.2f}"])
        for file, (name, image, score, _) in ranked[:_SHOWN]
    ]
    write_file(out / "least-consistent.png", encoded(contact_sheet(tiles)))
    return [row for _, row in ranked[:_SHOWN]]
