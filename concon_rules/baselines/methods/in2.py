"""IN2, a concept bottleneck that grows with each task (Yang, Oikarinen and Weng, "Concept-Driven Continual Learning").

On fixed features it trains a hidden layer, concept units, standardisation, and a linear head.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from concon_rules.baselines.data import Images, varying
from concon_rules.baselines.methods.networks import Objective, Schedule, settle_norms, train, train_with_early_stopping
from concon_rules.baselines.methods.plain import Naive, Setup, bytes_of
from concon_rules.runs.comparisons import Details, Weight
from concon_rules.support.errors import ConconError

_HIDDEN_UNITS = 4096
_RATE = 5e-4
_STEPS_AN_EPOCH, _CONCEPT_BATCH = 50, 128  # of the concept layers; 20 such epochs are the release's 1,000 steps
_LEAST_SIMILARITY = 0.45  # below it, a unit is not taken to stand for its concept
_HEAD_EPOCHS = 40
_HEAD_ANCHOR = 0.4  # the paper's gamma
_LEAST_DEVIATION = 1e-3

_VALIDATION_SHARE = 0.2
_BACKBONE_EPOCHS, _BACKBONE_RATE = 3, 5e-3  # the first is a multiple of the other methods' epochs


def cubed_similarity(activations: Tensor, targets: Tensor) -> Tensor:
    """For each concept, cos(q³, t³), where q and t are its activations and targets, centred over the examples."""
    return F.cosine_similarity((activations - activations.mean(0)) ** 3, (targets - targets.mean(0)) ** 3, dim=0)


def standardisation(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and deviation."""
    return values.mean(0), values.std(0).clamp(min=_LEAST_DEVIATION)


class Bottleneck:
    """In its methods, `learn` and `check` are the rows to train on and to validate on."""

    def __init__(self, features: int, classes: int) -> None:
        self.hidden = nn.Sequential(nn.Linear(features, _HIDDEN_UNITS), nn.ReLU())
        self.concept_weight = torch.zeros(0, _HIDDEN_UNITS)
        self.concepts: list[int] = []  # for each unit, the column of the concept that it stands for
        self.mean, self.deviation = torch.zeros(0), torch.ones(0)
        self.weight, self.bias = torch.zeros(classes, 0), torch.zeros(classes)

    @torch.no_grad()
    def concept_values(self, features: Tensor) -> Tensor:
        return (self.hidden(features) @ self.concept_weight.T - self.mean) / self.deviation

    def logits(self, features: Tensor) -> Tensor:
        return F.linear(self.concept_values(features), self.weight, self.bias)

    def expand(self, features: Tensor, concepts: Tensor, learn: Tensor, check: Tensor, epochs: int) -> None:
        """Add a unit for each concept that varies and that the features can express, with no weight in the head.

        Old units keep their weights. As in the release, the hidden layer below them trains on, and all units are
        standardised afresh.
        """
        columns = varying(concepts)
        new = nn.Linear(_HIDDEN_UNITS, len(columns), bias=False).weight
        targets = concepts[:, self.concepts + columns]

        def similarity(rows: Tensor) -> Tensor:
            activations = self.hidden(features[rows]) @ torch.cat([self.concept_weight, new]).T
            return cubed_similarity(activations, targets[rows])

        def loss(_: Tensor) -> Tensor:
            return -similarity(learn[torch.randperm(len(learn))[:_CONCEPT_BATCH]]).mean()

        objective = Objective([new, *self.hidden.parameters()], loss)
        schedule = Schedule(epochs, batch=1, rate=_RATE, decay=1)  # `loss` draws its own batch
        train_with_early_stopping(objective, _STEPS_AN_EPOCH, schedule, lambda: -similarity(check).mean(), patience=0)
        with torch.no_grad():
            fits = similarity(check)[len(self.concepts) :]
            kept = (fits > _LEAST_SIMILARITY) | (fits == fits.max())
            self.concept_weight = torch.cat([self.concept_weight, new[kept]])
            self.mean, self.deviation = standardisation(self.hidden(features) @ self.concept_weight.T)
        self.concepts += torch.tensor(columns)[kept].tolist()
        self.weight = F.pad(self.weight, (0, int(kept.sum())))

    def fit_head(self, features: Tensor, labels: Tensor, learn: Tensor, check: Tensor, anchored: bool) -> None:
        """Minimise cross-entropy + gamma (|W - W₀|² + |b - b₀|²), and keep the epoch of best validation accuracy."""
        values = self.concept_values(features)
        weight, bias = nn.Parameter(self.weight.clone()), nn.Parameter(self.bias.clone())

        def loss(rows: Tensor) -> Tensor:
            error = F.cross_entropy(F.linear(values[learn[rows]], weight, bias), labels[learn[rows]])
            drift = ((weight - self.weight) ** 2).sum() + ((bias - self.bias) ** 2).sum()
            return error + anchored * _HEAD_ANCHOR * drift

        def mistakes() -> Tensor:
            return (F.linear(values[check], weight, bias).argmax(1) != labels[check]).sum()

        schedule = Schedule(_HEAD_EPOCHS, rate=_RATE, decay=1)
        train_with_early_stopping(Objective([weight, bias], loss), len(learn), schedule, mistakes, _HEAD_EPOCHS)
        self.weight, self.bias = weight.detach(), bias.detach()


class IN2(Naive):
    """The challenge forbids pretrained weights, so the backbone learns the first task's concepts and is frozen."""

    bottleneck: Bottleneck

    def __init__(self, setup: Setup, replay: bool = False) -> None:
        super().__init__(setup, replay)
        self.tasks = 0
        self.unit_tasks: list[int] = []  # the task that added each concept unit

    def _pretrain(self, task: Images) -> None:
        targets = task.concepts[:, varying(task.concepts)]
        probe = nn.Linear(self.backbone.width, targets.shape[1]).to(self.setup.device)

        def loss(rows: Tensor) -> Tensor:
            logits = probe(self.features(task[rows].to(self.setup.device)))
            return F.binary_cross_entropy_with_logits(logits, targets[rows].to(logits))

        self.network.train()
        objective = Objective([*self.backbone.parameters(), *probe.parameters()], loss)
        schedule = Schedule(_BACKBONE_EPOCHS * self.setup.epochs, rate=_BACKBONE_RATE)
        train([objective], len(task), schedule)
        settle_norms(self.backbone, objective, len(task), schedule)
        self._mean, self._deviation = standardisation(self.evaluated(self._pooled_layers, task))

    def _pooled_layers(self, batch: Images) -> Tensor:
        """Every layer's channels, pooled three ways. The last layer alone has lost what later tasks' concepts need."""
        pooled: list[Tensor] = []

        def pool(_: nn.Module, __: object, output: Tensor) -> None:
            pooled.extend([output.amax((2, 3)), output.amin((2, 3)), output.float().relu().mean((2, 3))])

        hooks = [link.norm.register_forward_hook(pool) for link in self.backbone.links()]
        self.features(batch)
        for hook in hooks:
            hook.remove()
        return torch.cat(pooled, dim=1).float()

    def frozen_features(self, batch: Images) -> Tensor:
        return (self._pooled_layers(batch).cpu() - self._mean) / self._deviation

    def logits(self, batch: Images) -> Tensor:
        return self.bottleneck.logits(self.frozen_features(batch))

    def fit(self, task: Images, after_epoch: Any = None) -> None:
        if not varying(task.concepts):
            raise ConconError("IN2 needs concepts, and the perceiver found none that vary. Give it more images.")
        if not self.tasks:
            self._pretrain(task)
        features, labels = self.evaluated(self.frozen_features, task), task.labels
        if not self.tasks:
            self.bottleneck = Bottleneck(features.shape[1], len(self.setup.classes))
        check, learn = torch.randperm(len(task)).tensor_split([max(2, round(_VALIDATION_SHARE * len(task)))])
        if not len(learn):
            raise ConconError(f"IN2 sets {len(check)} images of a task aside, which leaves none. Give it more.")
        self.bottleneck.expand(features, task.concepts, learn, check, self.setup.epochs)
        self.unit_tasks += [self.tasks] * (len(self.bottleneck.concepts) - len(self.unit_tasks))
        if self.buffer:
            kept = sum(self.buffer[1:], self.buffer[0])
            # Repeated to a third of each batch, as in the other replay methods.
            replayed = (len(task) + torch.arange(len(kept))).repeat(max(1, len(learn) // (2 * len(kept))))
            features = torch.cat([features, self.evaluated(self.frozen_features, kept)])
            labels, learn = torch.cat([labels, kept.labels]), torch.cat([learn, replayed])
        self.bottleneck.fit_head(features, labels, learn, check, anchored=self.tasks > 0)
        self.tasks += 1

    def memory_bytes(self) -> int:
        return super().memory_bytes() + bytes_of([self.bottleneck.weight, self.bottleneck.bias])

    def details(self) -> Details:
        """Each unit's weight for the later of two classes, or for the one of several that it favours most."""
        weight, classes = self.bottleneck.weight, self.setup.classes
        if len(classes) == 2:
            weights, labels = weight[1] - weight[0], [None] * weight.shape[1]
        else:
            weights, favoured = (weight - weight.mean(0)).max(0)
            labels = [classes[position] for position in favoured.tolist()]
        units = zip(self.unit_tasks, self.bottleneck.concepts, weights.tolist(), labels, strict=True)
        names = self.setup.concepts
        return Details(weights=[Weight(task=t, concept=names[at], weight=w, label=label) for t, at, w, label in units])
