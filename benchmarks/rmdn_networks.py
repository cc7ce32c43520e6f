"""The methods of R-MDN's synthetic experiment, each with the optimisers of its own release."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import torch
from rmdn_comparators import MDN, PMDN, squared_pearson
from torch import Tensor, nn
from torch.nn import functional as F

from concon_rules.baselines import RMDN
from concon_rules.baselines.methods.networks import Objective, Schedule

SHAPES = ((16, 28, 28), (32, 24, 24), (84,))  # of the CNN's features, after each layer


class Stage(NamedTuple):
    images: Tensor
    confounders: Tensor
    labels: Tensor

    def at(self, rows: Tensor) -> "Stage":
        return Stage(*(column[rows] for column in self))


class Network(nn.Module):
    """`features` are what should be free of the confounder, and `head` classifies them."""

    head: nn.Module
    epochs = 100  # a stage, as released

    def features(self, batch: Stage) -> Tensor:
        raise NotImplementedError

    def logits(self, features: Tensor) -> Tensor:
        return self.head(features)[:, 0]

    def error(self, stage: Stage, rows: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.logits(self.features(stage.at(rows))), stage.labels[rows])

    def objectives(self, stage: Stage) -> list[Objective]:
        return [Objective(self.parameters(), partial(self.error, stage))]

    def schedule(self, epochs: int) -> Schedule:
        """The rate falls by a fifth after each fifth of the epochs."""
        return Schedule(epochs, 128, rate=1e-4, weight_decay=1e-3, decay=0.8**5, epochs_a_decay=max(1, epochs // 5))


class CNN(Network):
    """The network of R-MDN's release, with a normalising layer before each ReLU."""

    def __init__(self, normaliser: Callable[[int, int], nn.Module] | None = None) -> None:
        super().__init__()
        layers = (
            [nn.Conv2d(1, 16, 5)],
            [nn.ReLU(), nn.Conv2d(16, 32, 5)],
            [nn.ReLU(), nn.Flatten(), nn.Linear(prod(SHAPES[1]), *SHAPES[2])],
        )
        self.blocks = nn.ModuleList(nn.Sequential(*block) for block in layers)
        self.normalisers = nn.ModuleList([normaliser(prod(shape), 1) for shape in SHAPES] if normaliser else [])
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(*SHAPES[2], 1))

    def features(self, batch: Stage) -> Tensor:
        values = batch.images
        for depth, block in enumerate(self.blocks):
            values = block(values)
            if self.normalisers:
                values = self.normalisers[depth](values, batch.confounders, batch.labels)
        return values


class StageMDN(CNN):
    def __init__(self) -> None:
        super().__init__(MDN)

    def objectives(self, stage: Stage) -> list[Objective]:
        for layer in self.normalisers:
            layer.begin_stage(stage.confounders, stage.labels)
        return super().objectives(stage)


class PenaltyMDN(CNN):
    """Without the LayerNorms of its release: R-MDN's network has none."""

    BETA_RATE = 0.045

    def __init__(self) -> None:
        super().__init__(PMDN)

    def penalty(self, stage: Stage, rows: Tensor) -> Tensor:
        for layer in self.normalisers:
            layer.fitting = True
        self.features(stage.at(rows))
        for layer in self.normalisers:
            layer.fitting = False
        return torch.stack([layer.penalty for layer in self.normalisers]).sum()

    def objectives(self, stage: Stage) -> list[Objective]:
        return [
            Objective(self.normalisers.parameters(), partial(self.penalty, stage), self.BETA_RATE),
            Objective([*self.blocks.parameters(), *self.head.parameters()], partial(self.error, stage)),
        ]

    def schedule(self, epochs: int) -> Schedule:
        """The release halves the rates whenever the validation loss stalls. Here they fall steadily, to a tenth."""
        return Schedule(epochs, batch=200, rate=1e-5, decay=0.1)


class BRNet(Network):
    """An adversary predicts the confounder from the features, and the encoder learns to leave it uncorrelated."""

    CONTROLS, ADVERSARIAL_RATE = 192, 2e-4
    epochs = 143  # of 21 batches: over five stages, the release's 15,000 steps

    def __init__(self) -> None:
        super().__init__()
        # Pooling before tanh gives what the release gets by pooling after it, with less work.
        blocks = [(nn.Conv2d(a, b, 3), nn.MaxPool2d(2), nn.Tanh()) for a, b in ((1, 2), (2, 4), (4, 8))]
        self.encoder = nn.Sequential(*(layer for block in blocks for layer in block), nn.Flatten())
        self.head, self.adversary = (nn.Sequential(nn.Linear(32, 16), nn.Tanh(), nn.Linear(16, 1)) for _ in range(2))
        for layer in self.modules():  # as Keras does, in which the release is written
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def features(self, batch: Stage) -> Tensor:
        return self.encoder(batch.images)

    def objectives(self, stage: Stage) -> list[Objective]:
        # Within one class, since across classes the confounder is rightly tied to the label.
        controls = stage.at(stage.labels == 0)

        def regress(_: Tensor) -> Tensor:
            batch = controls.at(torch.randperm(len(controls.labels))[: self.CONTROLS])
            self._controls = self.features(batch), batch.confounders
            return F.mse_loss(self.adversary(self._controls[0].detach())[:, 0], batch.confounders)

        def decorrelate(_: Tensor) -> Tensor:
            features, confounders = self._controls  # the encoder has not changed since
            return squared_pearson(self.adversary(features)[:, 0], confounders)

        return [
            Objective(self.adversary.parameters(), regress, self.ADVERSARIAL_RATE),
            Objective(self.encoder.parameters(), decorrelate, self.ADVERSARIAL_RATE),
            Objective([*self.encoder.parameters(), *self.head.parameters()], partial(self.error, stage)),
        ]

    def schedule(self, epochs: int) -> Schedule:
        return Schedule(epochs, batch=96, rate=1e-4, decay=1)


METHODS: dict[str, Callable[[], Network]] = {
    "plain": CNN,
    "br-net": BRNet,
    "mdn": StageMDN,
    "p-mdn": PenaltyMDN,
    "r-mdn": partial(CNN, RMDN),
}
