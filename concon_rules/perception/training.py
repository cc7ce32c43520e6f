"""Teach the networks one task: first from geometry's labels, then also from their own confident pseudo-labels."""

import math
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from concon_rules.perception.classifier_batches import classifier_losses
from concon_rules.perception.detector_batches import Backgrounds, detector_losses
from concon_rules.perception.inference import BOTH_WAYS, look
from concon_rules.perception.labels import MATERIAL, UNKNOWN, Labels, by_image, floor_gap
from concon_rules.perception.networks import Networks
from concon_rules.perception.outlines import DIRECTIONS
from concon_rules.perception.randomness import Rng
from concon_rules.perception.sprite_sampler import SpriteSampler
from concon_rules.perception.sprites import Sprites
from concon_rules.perception.world import World
from concon_rules.support.devices import two_lanes
from concon_rules.support.progress import track

_FIRST_ROUND = 0.55  # of the steps come before the networks label anything themselves
_RATE, _BETAS, _WEIGHT_DECAY = 5e-3, (0.9, 0.99), 0.05
_WARM_UP_STEPS, _MOST_GRADIENT = 25, 2.0
_CLASSIFIER_STEPS = 1.5  # for each of the detector's
_STEPS_A_STRETCH = 24  # the two networks wait for one another, and for Ctrl-C, only between stretches
_SURE_OF_OBJECT, _SURE_OF_ATTRIBUTE = 0.8, 0.9
_ANOTHER_PLACE = 0.7  # in sums of half-extents


class TrainingSet(NamedTuple):
    world: World
    images: Tensor
    labels: Labels
    seed: int
    is_complete: bool  # the labels already name every object


class _Schedule:
    """One network's optimiser, with a warm-up and a cosine decay across both rounds."""

    def __init__(self, network: nn.Module, steps: int) -> None:
        self.network, self.steps, self.done = network, steps, 0
        self.optimiser = torch.optim.AdamW(network.parameters(), _RATE, _BETAS, weight_decay=_WEIGHT_DECAY, fused=True)

    def run_until(self, share: float, losses: Iterator[Tensor]) -> None:
        self.network.train()
        steps = range(self.done, round(share * self.steps))
        for step in steps:
            rate = min(1, (step + 1) / _WARM_UP_STEPS) * (1 + math.cos(math.pi * step / self.steps)) / 2
            self.optimiser.param_groups[0]["lr"] = _RATE * rate
            self.optimiser.zero_grad()
            next(losses).backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), _MOST_GRADIENT)
            self.optimiser.step()
        self.done = steps.stop


def train(networks: Networks, data: TrainingSet, rehearsed: Sprites, steps: int) -> None:
    device = next(networks.parameters()).device
    schedules = _Schedule(networks.detector, steps), _Schedule(networks.classifier, int(_CLASSIFIER_STEPS * steps))
    rngs = Rng(data.seed, device), Rng(data.seed + 1, device)  # one each, so that timing cannot change the result

    def run_round(labels: Labels, start: float, end: float, name: str) -> None:
        sampler = SpriteSampler(Sprites.cut_from(data.images, labels) + rehearsed, data.world, rngs[0])
        losses = (
            detector_losses(networks.detector, Backgrounds(data.images, labels, device), sampler),
            classifier_losses(networks.classifier, sampler.with_rng(rngs[1])),
        )
        with two_lanes(device) as lanes:
            for share in _stretches(start, end, steps, name):
                list(lanes.map(_Schedule.run_until, schedules, repeat(share), losses))

    run_round(data.labels, 0, _FIRST_ROUND, "training, round 1 of 2")
    labels = data.labels if data.is_complete else data.labels + _pseudo_labels(networks, data)
    run_round(labels, _FIRST_ROUND, 1, "training, round 2 of 2")


def train_extension(networks: Networks, data: TrainingSet, steps: int, with_detector: bool) -> None:
    """The rest of the classifier stays as it is, so it names the known shapes and materials as before."""
    classifier, device = networks.classifier, next(networks.parameters()).device
    assert classifier.extension
    sampler = SpriteSampler(Sprites.cut_from(data.images, data.labels), data.world, Rng(data.seed, device))
    parts = [(_Schedule(classifier.extension, int(_CLASSIFIER_STEPS * steps)), classifier_losses(classifier, sampler))]
    if with_detector:
        losses = detector_losses(networks.detector, Backgrounds(data.images, data.labels, device), sampler)
        parts.append((_Schedule(networks.detector, steps), losses))
    classifier.layers.eval().requires_grad_(False)
    try:
        for share in _stretches(0, 1, steps, "training"):
            for schedule, losses in parts:
                schedule.run_until(share, losses)
    finally:
        classifier.layers.requires_grad_(True)


def _stretches(start: float, end: float, steps: int, name: str) -> Iterable[float]:
    """The share of all steps that is done after each."""
    shares = np.linspace(start, end, math.ceil((end - start) * steps / _STEPS_A_STRETCH) + 1)[1:].tolist()
    return track(shares, name, len(shares))


def _pseudo_labels(networks: Networks, data: TrainingSet) -> Labels:
    """Confident detections that geometry passed over: the real gray, touching and half-hidden objects."""
    seen, taught = look(networks, data.images, data.world, BOTH_WAYS), data.labels
    gaps = floor_gap(seen.circle[:, None], by_image(taught, len(data.images))[seen.image], data.world.camera)
    seen = seen[(seen.presence > _SURE_OF_OBJECT) & (gaps > _ANOTHER_PLACE).all(1)]
    guesses, confidence = seen.attributes()
    # A material that geometry did not find in this task is more likely a mistake than a discovery.
    confidence[:, MATERIAL] *= torch.isin(guesses[:, MATERIAL], taught.attributes[:, MATERIAL])
    attributes = torch.where(confidence > _SURE_OF_ATTRIBUTE, guesses, UNKNOWN)
    return Labels(seen.image, seen.circle, attributes, torch.zeros(len(seen), len(DIRECTIONS)))
