"""C-scores (Jiang et al.): how often an example is classified correctly by models that never saw it."""

from collections.abc import Callable

import torch
from torch import Tensor

from concon_rules.baselines.data import Images
from concon_rules.baselines.plain import Naive, Setup
from concon_rules.support.progress import track

_RATIOS = [tenths / 10 for tenths in range(1, 10)]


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
