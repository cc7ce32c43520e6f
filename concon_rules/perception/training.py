"""Teach the networks one task: first from geometry's labels, then also from their own confident ones."""

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import torch
from torch import Tensor, nn

from concon_rules.perception.classifier_lessons import classifier_losses
from concon_rules.perception.collage import Deck, Dice
from concon_rules.perception.detector_lessons import Backdrops, detector_losses
from concon_rules.perception.inference import BOTH_WAYS, look
from concon_rules.perception.labels import MATERIAL, UNKNOWN, Labels, by_image, floor_gap
from concon_rules.perception.networks import Networks
from concon_rules.perception.outlines import DIRECTIONS
from concon_rules.perception.sprites import Sprites
from concon_rules.support.devices import two_lanes
from concon_rules.support.progress import track

_FIRST_ROUND = 0.55  # of the steps come before the networks label anything themselves
_RATE = 5e-3
_STEPS_A_STRETCH = 24  # the two networks wait for one another, and for Ctrl-C, only between stretches
_SURE_OF_OBJECT, _SURE_OF_ATTRIBUTE = 0.8, 0.9


class _Course:
    """One network's optimiser, with a warm-up and a cosine decay across both rounds."""

    def __init__(self, network: nn.Module, steps: int) -> None:
        self.network, self.steps, self.done = network, steps, 0
        self.optimiser = torch.optim.AdamW(network.parameters(), _RATE, (0.9, 0.99), weight_decay=0.05, fused=True)

    def run_until(self, share: float, losses: Iterator[Tensor]) -> None:
        self.network.train()
        steps = range(self.done, round(share * self.steps))
        for step in steps:
            rate = min(1, (step + 1) / 25) * (1 + math.cos(math.pi * step / self.steps)) / 2
            self.optimiser.param_groups[0]["lr"] = _RATE * rate
            self.optimiser.zero_grad()
            next(losses).backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
            self.optimiser.step()
        self.done = steps.stop


def train(
    networks: Networks, images: Tensor, labels: Labels, kept: Sprites, steps: int, seed: int, complete: bool
) -> None:
    """`complete` says that `labels` already name every object."""
    device = next(networks.parameters()).device
    courses = _Course(networks.detector, steps), _Course(networks.classifier, 3 * steps // 2)
    dice = Dice(seed, device), Dice(seed + 1, device)  # one each, so that their timing cannot change the result

    def run_round(labels: Labels, start: float, end: float, name: str) -> None:
        deck = Deck(Sprites.cut_from(images, labels) + kept, dice[0])
        losses = (
            detector_losses(networks.detector, Backdrops(images, labels, device), deck),
            classifier_losses(networks.classifier, deck.with_dice(dice[1])),
        )
        shares = np.linspace(start, end, math.ceil((end - start) * steps / _STEPS_A_STRETCH) + 1)[1:].tolist()
        with two_lanes(device) as lanes:
            for share in track(shares, name, len(shares)):
                list(lanes.map(_Course.run_until, courses, repeat(share), losses))

    run_round(labels, 0, _FIRST_ROUND, "training, round 1 of 2")
    if not complete:
        labels += _own_labels(networks, images, labels)
    run_round(labels, _FIRST_ROUND, 1, "training, round 2 of 2")


def _own_labels(networks: Networks, images: Tensor, taught: Labels) -> Labels:
    """Confident detections that geometry passed over: the real gray, touching and half-hidden objects."""
    seen = look(networks, images, BOTH_WAYS)
    known = by_image(taught, len(images))[seen.image]
    seen = seen[(seen.presence > _SURE_OF_OBJECT) & (floor_gap(seen.circle[:, None], known) > 0.7).all(1)]
    guesses, confidence = seen.attributes()
    # A material that geometry did not find in this task is more likely a mistake than a discovery.
    confidence[:, MATERIAL] *= torch.isin(guesses[:, MATERIAL], taught.attributes[:, MATERIAL])
    attributes = torch.where(confidence > _SURE_OF_ATTRIBUTE, guesses, UNKNOWN)
    return Labels(seen.image, seen.circle, attributes, torch.zeros(len(seen), len(DIRECTIONS)))
