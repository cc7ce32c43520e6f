"""The CNNs that the baselines train from scratch, and the one training loop behind them all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from concon_rules.support.devices import seeded
from concon_rules.support.errors import ConconError, choices

_STEPS_TO_SETTLE = 100  # by then a running statistic has forgotten its initial value


class Link(NamedTuple):
    """A convolution between two sets of channels. Layers joined by a skip connection share one set's name."""

    convolution: nn.Conv2d
    norm: nn.BatchNorm2d
    source: str
    target: str


class Backbone(nn.Module):
    """Images to `width` pooled features, which are the channels of the last link."""

    side: int
    width: int
    layers: nn.Module

    def links(self) -> Iterator[Link]:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images).float()


class Small(Backbone):
    side, width = 112, 96

    def __init__(self) -> None:
        super().__init__()
        shapes = [(3, 16, 2), (16, 32, 2), (32, 48, 2), (48, self.width, 2)]
        self._blocks = [(nn.Conv2d(a, b, 3, stride, 1, bias=False), nn.BatchNorm2d(b)) for a, b, stride in shapes]
        stack = [layer for block in self._blocks for layer in (*block, nn.ReLU())]
        # Max pooling asks "is it anywhere?", which is the form of both the rule and the confounders.
        self.layers = nn.Sequential(*stack, nn.AdaptiveMaxPool2d(1), nn.Flatten())

    def links(self) -> Iterator[Link]:
        return (Link(*block, str(depth), str(depth + 1)) for depth, block in enumerate(self._blocks))


class ResNet18(Backbone):
    side, width = 224, 512

    def __init__(self) -> None:
        super().__init__()
        try:
            from torchvision.models import resnet18
        except ModuleNotFoundError as error:
            raise ConconError('resnet18 needs torchvision. In a clone, run: pip install ".[resnet]"') from error
        except (ImportError, RuntimeError) as error:
            raise ConconError(f"torchvision cannot be loaded ({error}). Install the build for your torch.") from error
        self._resnet = self.layers = resnet18(weights=None)
        self._resnet.fc = nn.Identity()

    def links(self) -> Iterator[Link]:
        net = self._resnet
        yield Link(net.conv1, net.bn1, "image", "stage 0")
        for stage, blocks in enumerate((net.layer1, net.layer2, net.layer3, net.layer4)):
            for number, block in enumerate(blocks):
                source, target = f"stage {stage - bool(block.downsample)}", f"stage {stage}"
                yield Link(block.conv1, block.bn1, source, f"{target}.{number}")
                if block.downsample:
                    yield Link(block.downsample[0], block.downsample[1], source, target)
                yield Link(block.conv2, block.bn2, f"{target}.{number}", target)


def side_of(name: str) -> int:
    """The size of a backbone's images. It is built once, so that a missing library shows before any work is done."""
    with seeded(0):  # leaves the caller's generator alone
        return make_backbone(name).side


def make_backbone(name: str) -> Backbone:
    backbones: dict[str, type[Backbone]] = {"small": Small, "resnet18": ResNet18}
    if name not in backbones:
        raise ConconError(f"There is no backbone {name!r}. {choices(name, backbones)}")
    return backbones[name]()


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int = 32
    rate: float = 2e-3
    weight_decay: float = 0.0
    decay: float = 0.1  # what is left of the rate at the end
    epochs_a_decay: int = 1

    def rate_factor(self, epoch: int) -> float:
        return self.decay ** ((epoch - epoch % self.epochs_a_decay) / self.epochs)


@dataclass(frozen=True)
class Objective:
    parameters: Iterable[Tensor]
    loss: Callable[[Tensor], Tensor]  # of the examples at these rows
    rate: float | None = None  # in place of the schedule's


def _batches(examples: int, size: int) -> Sequence[Tensor]:
    """Of nearly equal size, since batch normalisation cannot take a last batch of one."""
    return torch.randperm(examples).tensor_split(max(1, round(examples / size)))


def train(
    objectives: Sequence[Objective],
    examples: int,
    schedule: Schedule,
    after_step: Callable[[], None] | None = None,
    after_epoch: Callable[[], bool | None] | None = None,
) -> None:
    """On each batch, every objective in turn takes one step of its own Adam. `after_epoch` returns True to stop."""
    optimisers = [torch.optim.Adam(o.parameters, weight_decay=schedule.weight_decay) for o in objectives]
    for epoch in range(schedule.epochs):
        for rows in _batches(examples, schedule.batch):
            for objective, optimiser in zip(objectives, optimisers, strict=True):
                (group,) = optimiser.param_groups
                group["lr"] = (objective.rate or schedule.rate) * schedule.rate_factor(epoch)
                optimiser.zero_grad()
                objective.loss(rows).backward(inputs=group["params"])
                optimiser.step()
            if after_step:
                after_step()
        if after_epoch and after_epoch():
            return


@torch.no_grad()
def settle_norms(network: nn.Module, objective: Objective, examples: int, schedule: Schedule) -> None:
    """Measure batch statistics afresh after a short run, whose stale ones would put every image in one class."""
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    if norms[0].get_buffer("num_batches_tracked") >= _STEPS_TO_SETTLE:
        return
    before = [(norm.momentum, norm.get_buffer("num_batches_tracked").clone()) for norm in norms]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None  # a plain mean
    for rows in _batches(examples, schedule.batch):
        objective.loss(rows)
    for norm, kept in zip(norms, before, strict=True):
        norm.momentum, norm.num_batches_tracked = kept


def train_with_early_stopping(
    objective: Objective, examples: int, schedule: Schedule, validation_loss: Callable[[], Tensor], patience: int
) -> None:
    """Leave the parameters as they were at the first best epoch. Stop once more than `patience` have followed it."""
    parameters = list(objective.parameters)
    losses: list[float] = []
    best: list[Tensor] = []

    @torch.no_grad()
    def review() -> bool:
        losses.append(float(validation_loss()))
        if losses.index(min(losses)) == len(losses) - 1:
            best[:] = [parameter.clone() for parameter in parameters]
        return len(losses) - 1 - losses.index(min(losses)) > patience

    train([Objective(parameters, objective.loss)], examples, schedule, after_epoch=review)
    for parameter, value in zip(parameters, best, strict=True):
        parameter.data.copy_(value)
