"""IN2, a concept bottleneck that grows with each task (Yang, Oikarinen and Weng, "Concept-Driven Continual
Learning")."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from concon_rules.baselines.concepts import indicators, varying
from concon_rules.baselines.data import Images
from concon_rules.baselines.loop import Objective, Schedule, settle_norms, train, train_with_early_stopping
from concon_rules.baselines.plain import Naive, Setup, bytes_of
from concon_rules.support.errors import ConconError

_LEAST_SIMILARITY, _HEAD_ANCHOR = 0.45, 0.4


def cubed_similarity(activations: Tensor, targets: Tensor) -> Tensor:
    """One figure a concept."""
    return F.cosine_similarity((activations - activations.mean(0)) ** 3, (targets - targets.mean(0)) ** 3, dim=0)


class IN2(Naive):
    """Pretrained weights are not allowed, so the backbone learns the first task's concepts and is then frozen."""

    def __init__(self, setup: Setup, replay: bool = False) -> None:
        super().__init__(setup, replay)
        self.names: list[tuple[int, str]] = []  # each unit's task and concept
        self.tasks = 0
        # Standardisation is folded into the concept layer, so both stay as they were fitted.
        self.concept_weight, self.concept_bias = torch.zeros(0, self.backbone.width), torch.zeros(0)
        self.weight, self.bias = torch.zeros(2, 0), torch.zeros(2)

    def concept_values(self, features: Tensor) -> Tensor:
        return F.linear(features.cpu(), self.concept_weight, self.concept_bias)

    def logits(self, batch: Images) -> Tensor:
        return F.linear(self.concept_values(self.features(batch)), self.weight, self.bias)

    def fit(self, task: Images, after_epoch: Any = None) -> None:
        names = varying(task.kinds)
        if not names:
            raise ConconError("IN2 needs concepts, and the perceiver found none that vary. Give it more images.")
        targets = indicators(task.kinds, names)
        if not self.tasks:
            self._pretrain(task, targets)
        features = self.evaluated(self.features, task)
        order = torch.randperm(len(task))
        check, learn = order[: max(2, len(task) // 5)], order[max(2, len(task) // 5) :]
        self.expand(features, targets, names, learn, check)
        labels = task.labels
        for kept in self.buffer:
            # Repeated to a third of each batch, as in the other replay methods.
            repeats = max(1, len(learn) // (2 * sum(map(len, self.buffer))))
            learn = torch.cat([learn, (len(labels) + torch.arange(len(kept))).repeat(repeats)])
            features, labels = (
                torch.cat([features, self.evaluated(self.features, kept)]),
                torch.cat([labels, kept.labels]),
            )
        self._fit_head(self.concept_values(features), labels, learn, check)
        self.tasks += 1

    def _pretrain(self, task: Images, targets: Tensor) -> None:
        probe = nn.Linear(self.backbone.width, targets.shape[1]).to(self.setup.device)

        def loss(rows: Tensor) -> Tensor:
            logits = probe(self.features(task[rows].to(self.setup.device)))
            return F.binary_cross_entropy_with_logits(logits, targets[rows].to(logits))

        self.network.train()
        objective = Objective([*self.backbone.parameters(), *probe.parameters()], loss)
        schedule = Schedule(3 * self.setup.epochs, rate=5e-3)
        train([objective], len(task), schedule)
        settle_norms(self.backbone, objective, len(task), schedule)

    def expand(self, features: Tensor, targets: Tensor, names: list[str], learn: Tensor, check: Tensor) -> None:
        """Add a unit for each concept that the features can express. New units start with no say in the head."""
        scale = features.std(0).clamp(min=1e-3)
        weight = nn.Parameter(0.01 * torch.randn(len(names), features.shape[1]))

        def similarity(rows: Tensor) -> Tensor:
            return cubed_similarity(features[rows] / scale @ weight.T, targets[rows])

        objective = Objective([weight], lambda rows: -similarity(learn[rows]).mean())
        schedule = Schedule(1000, batch=len(learn), rate=5e-4, decay=1)
        train_with_early_stopping(objective, len(learn), schedule, lambda: -similarity(check).mean(), patience=30)
        fits = similarity(check).detach()
        good = (fits > _LEAST_SIMILARITY) | (fits == fits.max())
        rows = weight.detach()[good] / scale
        rows /= (features @ rows.T).std(0).clamp(min=1e-6)[:, None]
        self.concept_weight = torch.cat([self.concept_weight, rows])
        self.concept_bias = torch.cat([self.concept_bias, -(features @ rows.T).mean(0)])
        self.weight = F.pad(self.weight, (0, len(rows)))
        self.names += [(self.tasks, name) for name, kept in zip(names, good.tolist(), strict=True) if kept]

    def _fit_head(self, values: Tensor, labels: Tensor, learn: Tensor, check: Tensor) -> None:
        weight, bias = nn.Parameter(self.weight.clone()), nn.Parameter(self.bias.clone())

        def error(rows: Tensor) -> Tensor:
            return F.cross_entropy(F.linear(values[rows], weight, bias), labels[rows])

        def loss(rows: Tensor) -> Tensor:
            drift = ((weight - self.weight) ** 2).sum() + ((bias - self.bias) ** 2).sum()
            return error(learn[rows]) + (_HEAD_ANCHOR if self.tasks else 0) * drift

        schedule = Schedule(40, rate=5e-4, decay=1)
        train_with_early_stopping(Objective([weight, bias], loss), len(learn), schedule, lambda: error(check), 40)
        self.weight, self.bias = weight.detach(), bias.detach()

    def memory_bytes(self) -> int:
        return super().memory_bytes() + bytes_of([self.weight, self.bias])

    def details(self) -> dict[str, Any]:
        towards_positive = (self.weight[1] - self.weight[0]).tolist()
        units = zip(self.names, towards_positive, strict=True)
        return {"weights": [{"task": task, "concept": name, "weight": weight} for (task, name), weight in units]}
