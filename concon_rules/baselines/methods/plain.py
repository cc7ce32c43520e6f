"""A CNN trained task by task: plain, with replay, jointly, or with EWC."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from concon_rules.baselines.data import Images, as_input
from concon_rules.baselines.methods.networks import Objective, Schedule, make_backbone, settle_norms, train
from concon_rules.runs.comparisons import Details
from concon_rules.scenes.labels import BINARY, Label
from concon_rules.support.devices import mixed_precision

REPLAY_IMAGES = 100
_REPLAYED_A_BATCH, _EVALUATED_A_BATCH = 16, 64


@dataclass(frozen=True)
class Setup:
    backbone: str
    epochs: int
    device: torch.device
    classes: tuple[Label, ...] = BINARY
    concepts: tuple[str, ...] = ()  # the names of the columns of `Images.concepts`
    mirror: bool = True  # whether training images are mirrored at random


def bytes_of(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


class Naive:
    """Fine-tunes on each task. The other methods change its loss, its data or what it does between tasks."""

    def __init__(self, setup: Setup, replay: bool = False, outputs: int | None = None) -> None:
        self.setup, self.replay = setup, replay
        self.backbone = make_backbone(setup.backbone)
        self.head = nn.Linear(self.backbone.width, outputs or len(setup.classes))
        self.network = nn.Sequential(self.backbone, self.head).to(setup.device)
        self.buffer: list[Images] = []  # a task each, in order of preference

    def learn(self, task: Images, preference: Tensor | None = None) -> None:
        """The replay buffer takes the images of each class with the highest `preference`; by default, random ones."""
        self.fit(task)
        if self.replay:
            order = (torch.rand(len(task)) if preference is None else preference).argsort(descending=True, stable=True)
            classes = F.one_hot(task.labels[order])
            rank_in_class = (classes.cumsum(0) * classes).sum(1)
            self.buffer.append(task[order[rank_in_class.argsort(stable=True)]])
            share = REPLAY_IMAGES // len(self.buffer)
            self.buffer = [kept[torch.arange(min(share, len(kept)))] for kept in self.buffer]

    def fit(self, task: Images, after_epoch: Callable[[], None] | None = None) -> None:
        replayed = sum(self.buffer[1:], self.buffer[0]) if self.buffer else None

        def loss(rows: Tensor) -> Tensor:
            batch = task[rows]
            if replayed:
                batch += replayed[torch.randint(len(replayed), (_REPLAYED_A_BATCH,))]
            self.network.train()
            return self.loss(batch.to(self.setup.device))

        objective, schedule = Objective(self.network.parameters(), loss), Schedule(self.setup.epochs)

        def review() -> None:
            settle_norms(self.backbone, objective, len(task), schedule)
            if after_epoch:
                after_epoch()

        train([objective], len(task), schedule, self.after_step, after_epoch and review)
        if not after_epoch:
            review()

    def features(self, batch: Images) -> Tensor:
        training = self.network.training
        with mixed_precision(self.setup.device):
            return self.backbone(as_input(batch.pixels, shift=training, mirror=training and self.setup.mirror))

    def logits(self, batch: Images) -> Tensor:
        return self.head(self.features(batch))

    def loss(self, batch: Images) -> Tensor:
        return F.cross_entropy(self.logits(batch), batch.labels)

    def after_step(self) -> None:
        """A hook for methods that constrain the weights."""

    @torch.no_grad()
    def evaluated(self, function: Callable[[Images], Tensor], images: Images) -> Tensor:
        self.network.eval()
        batches = (images[rows].to(self.setup.device) for rows in torch.arange(len(images)).split(_EVALUATED_A_BATCH))
        return torch.cat([function(batch).cpu() for batch in batches])

    def predict(self, images: Images) -> list[int]:
        """Each image's class, as its position among the classes."""
        return self.evaluated(self.logits, images).argmax(1).tolist()

    def memory_bytes(self) -> int:
        """What it carries between tasks, the network's weights aside."""
        return bytes_of(kept.pixels for kept in self.buffer)

    def details(self) -> Details:
        """What the report shows of its insides."""
        return Details()


class Joint(Naive):
    """Starts afresh on all the tasks so far, which the challenge forbids."""

    seen: Images | None = None

    def learn(self, task: Images, preference: Tensor | None = None) -> None:
        seen = self.seen + task if self.seen else task
        Naive.__init__(self, self.setup)
        self.seen = seen
        self.fit(seen)

    def memory_bytes(self) -> int:
        return self.seen.pixels.nbytes if self.seen else 0


class EWC(Naive):
    """Elastic weight consolidation: each earlier task anchors the weights by their diagonal Fisher information."""

    _STRENGTH, _FISHER_IMAGES = 1.0, 128

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.anchors: list[tuple[Tensor, Tensor]] = []

    def _weights(self) -> Tensor:
        return torch.cat([parameter.flatten() for parameter in self.network.parameters()])

    def loss(self, batch: Images) -> Tensor:
        drift = sum((fisher * (self._weights() - anchor) ** 2).sum() for anchor, fisher in self.anchors)
        return super().loss(batch) + self._STRENGTH / 2 * drift

    def learn(self, task: Images, preference: Tensor | None = None) -> None:
        self.fit(task)
        self.network.eval()
        fisher = torch.zeros_like(self._weights())
        for row in torch.randperm(len(task))[: self._FISHER_IMAGES, None]:
            # The expectation, over the network's own labels y, of (the gradient of log p(y))².
            for log_p in self.logits(task[row].to(self.setup.device))[0].log_softmax(0):
                gradients = torch.autograd.grad(log_p, list(self.network.parameters()), retain_graph=True)
                fisher += log_p.detach().exp() * torch.cat([part.flatten() for part in gradients]) ** 2
        # A network that fits its task has almost no Fisher information; scaling lets one strength suit any backbone.
        self.anchors.append((self._weights().detach(), fisher / fisher.mean().clamp(min=1e-30)))

    def memory_bytes(self) -> int:
        return bytes_of(tensor for anchor in self.anchors for tensor in anchor)
