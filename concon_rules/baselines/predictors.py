"""Networks that predict a C-score from the image alone (Raymond-Sáez, Hurtado and Soto)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.baselines.data import Images
from concon_rules.baselines.plain import Naive, Setup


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
