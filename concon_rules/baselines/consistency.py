"""The `consistency` study: C-scores of one task, their proxy and predictors, and the least consistent images."""

import math
from pathlib import Path
from typing import Any

import torch
from scipy.stats import spearmanr
from torch import Tensor

from concon_rules.baselines.backbones import make_backbone
from concon_rules.baselines.cscores import c_scores, learning_speed
from concon_rules.baselines.data import Images
from concon_rules.baselines.jobs import seeded
from concon_rules.baselines.plain import Setup
from concon_rules.baselines.predictors import PREDICTORS, train_predictor
from concon_rules.datasets.images import read_image
from concon_rules.datasets.layout import Dataset
from concon_rules.drawing import captioned, contact_sheet, encoded
from concon_rules.errors import ConconError
from concon_rules.files import sole_writer, visible_entries, write_csv, write_file, write_json
from concon_rules.progress import track
from concon_rules.vocabulary import choices

_SHOWN, _FEWEST_IMAGES = 16, 20


def spearman(one: Tensor, other: Tensor) -> float | None:
    """None where one side is constant, so that there is no order to compare."""
    known = ~(one.isnan() | other.isnan())
    if min(len(side[known].unique()) for side in (one, other)) < 2:
        return None
    return float(spearmanr(one[known], other[known]).statistic)


def study(dataset: Dataset, task: str | None, setup: Setup, runs: int, seed: int, out: Path) -> dict[str, Any]:
    """Writes `cscores.csv`, `least-consistent.png` and `consistency.json`, and returns the last."""
    names = list(dataset.train)
    task = task or names[0]
    if task not in names:
        raise ConconError(f"The data has no task {task!r}. {choices(task, names)}")
    if visible_entries(out):
        raise ConconError(f"{out} already holds files. Choose a new or empty --out.")
    studied = list(dict.fromkeys([task, names[(names.index(task) + 1) % len(names)]]))
    side = make_backbone(setup.backbone).side
    images = {name: Images.load(dataset.train[name], side) for name in studied}
    if len(images[task]) < _FEWEST_IMAGES:
        raise ConconError(f"{dataset.train[task].folder} is too small. Give it {_FEWEST_IMAGES} images or more.")

    with sole_writer(out), seeded(seed):
        scores = {name: c_scores(images[name], setup, runs) for name in studied}
        speeds = {name: learning_speed(images[name], setup) for name in studied}
        known = (~scores[task].isnan()).nonzero()[:, 0]
        check, learn = known[torch.randperm(len(known))].tensor_split([len(known) // 5])
        correlations = {"learning speed (proxy)": [spearman(speeds[name], scores[name]) for name in studied]}
        for predictor in track(PREDICTORS, "predictors", len(PREDICTORS)):
            rank = train_predictor(predictor, images[task][learn], scores[task][learn], setup)
            correlations[predictor] = [spearman(rank(images[task][check]), scores[task][check])]
            correlations[predictor] += [spearman(rank(images[name]), scores[name]) for name in studied[1:]]

        rows = [
            (score, speed, name, file)
            for name in studied
            for score, speed, file in zip(
                scores[name].tolist(), speeds[name].tolist(), dataset.train[name].files, strict=True
            )
        ]
        rows.sort(key=lambda row: (2 if math.isnan(row[0]) else row[0], row[1]))
        table = [
            (name, "/".join(file.path.parts[-2:]), round(score, 4), round(speed, 4))
            for score, speed, name, file in rows
        ]
        write_csv(out / "cscores.csv", [("task", "image", "c_score", "learning_speed"), *table])
        tiles = [
            captioned(read_image(file), [f"{name}/{image}", f"C-score {score:.2f}"])
            for (*_, file), (name, image, score, _) in zip(rows[:_SHOWN], table, strict=False)
        ]
        write_file(out / "least-consistent.png", encoded(contact_sheet(tiles)))
        result = {"tasks": studied, "runs": runs, "spearman": correlations, "least_consistent": table[:_SHOWN]}
        write_json(out / "consistency.json", result)
    return result
