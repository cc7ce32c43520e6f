"""Interpretability-guided continual learning (Yang, Oikarinen and Weng, "Concept-Driven Continual Learning")."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.baselines.data import Images, varying
from concon_rules.baselines.methods.networks import Link, Schedule
from concon_rules.baselines.methods.plain import Naive, Setup, bytes_of
from concon_rules.runs.comparisons import Details

_SPARSITY, _HEAD_ANCHOR = 1e-6, 0.4  # the paper's mu and lambda
_LEAST_CORRELATION = 0.3  # of a unit with the concept that it stands for
_LEAST_KERNEL_NORM = 0.15  # the paper's tau
# With the paper's, freeze-all can freeze a narrow network's whole first layer, and hold back its learning.
_LEAST_KERNEL_NORM_TO_FREEZE_ALL = 0.175


def subnetwork(links: Sequence[Link], concept_units: Tensor, threshold: float) -> dict[str, Tensor]:
    """For each set of channels, those that feed a concept unit through kernels whose norm is above the threshold."""
    chosen = {link.source: concept_units.new_zeros(link.convolution.in_channels) for link in links}
    chosen[links[-1].target] = concept_units.clone()
    count = -1
    while count < (count := sum(int(units.sum()) for units in chosen.values())):
        for link in reversed(links):
            strong = link.convolution.weight.detach().flatten(2).norm(dim=2) > threshold
            chosen[link.source] |= strong[chosen[link.target]].any(0)
    return chosen


def freezing_masks(links: Sequence[Link], chosen: dict[str, Tensor], freeze_all: bool) -> list[Tensor]:
    """A mask for each of `_tensors(links)`."""
    masks = []
    for link in links:
        units = chosen[link.target]
        kernels = units[:, None] | (chosen[link.source] & freeze_all)
        masks += [kernels[:, :, None, None], units, units]
    return masks


def _tensors(links: Sequence[Link]) -> list[Tensor]:
    """As in the release, running statistics are not among them: they must follow the units' changing inputs."""
    return [tensor.data for link in links for tensor in (link.convolution.weight, link.norm.weight, link.norm.bias)]


class IGCL(Naive):
    """After each task, freezes the units that stand for a concept, and the subnetwork that feeds them."""

    def __init__(self, setup: Setup, freeze_all: bool, replay: bool = False) -> None:
        super().__init__(setup, replay)
        self.freeze_all, self.links = freeze_all, list(self.backbone.links())
        self.threshold = _LEAST_KERNEL_NORM_TO_FREEZE_ALL if freeze_all else _LEAST_KERNEL_NORM
        self.masks: list[Tensor] = []
        self.frozen: list[Tensor] = []
        self.old_head: list[Tensor] = []
        self.concepts: list[dict[str, int]] = []  # for each task, how many units stand for each concept
        self._batches = 1.0

    def loss(self, batch: Images) -> Tensor:
        kernels = sum(link.convolution.weight.flatten(2).norm(dim=2).sum() for link in self.links)
        others = sum(parameter.abs().sum() for link in self.links for parameter in link.norm.parameters())
        drift = sum(((new - old) ** 2).sum() for new, old in zip(self.head.parameters(), self.old_head, strict=False))
        return super().loss(batch) + _SPARSITY * (kernels + others) + _HEAD_ANCHOR / self._batches * drift

    def after_step(self) -> None:
        """Restoring the values holds where masking gradients would not: against momentum."""
        for tensor, mask, value in zip(_tensors(self.links), self.masks, self.frozen, strict=False):
            tensor.copy_(torch.where(mask, value, tensor))

    def learn(self, task: Images, preference: Tensor | None = None) -> None:
        self._batches = max(1, len(task) / Schedule.batch)
        super().learn(task, preference)
        units = self._dissect(task).to(self.setup.device)
        masks = freezing_masks(self.links, subnetwork(self.links, units, self.threshold), self.freeze_all)
        self.masks = [new | old for new, old in zip(masks, self.masks or masks, strict=True)]
        self.frozen = [tensor.clone() for tensor in _tensors(self.links)]
        self.old_head = [parameter.detach().clone() for parameter in self.head.parameters()]

    def _dissect(self, task: Images) -> Tensor:
        """Which last-layer units correlate with some concept."""
        columns = varying(task.concepts)
        if not columns:
            self.concepts.append({})
            return torch.zeros(self.backbone.width, dtype=torch.bool)
        centred = [x - x.mean(0) for x in (self.evaluated(self.features, task), task.concepts[:, columns])]
        correlation, best = (F.normalize(centred[0], dim=0).T @ F.normalize(centred[1], dim=0)).max(1)
        units = correlation >= _LEAST_CORRELATION
        names = (self.setup.concepts[columns[concept]] for concept in best[units].tolist())
        self.concepts.append(dict(Counter(names).most_common()))
        return units

    def memory_bytes(self) -> int:
        return super().memory_bytes() + bytes_of([*self.masks, *self.old_head])

    def details(self) -> Details:
        return Details(concept_units=self.concepts)
