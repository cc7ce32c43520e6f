"""Teach the networks one task, in rounds, for longer the more hard objects it has.

The first round has geometry's labels. Later ones also have the networks' own confident pseudo-labels.

Sizes and colours can be made from one another, but shapes and materials cannot. Training on a task that lacks a known
one would lose it, so a `Scope` says what may change.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import binom
from torch import Tensor, nn

from concon_rules.perception.augmentation.crops import classifier_losses, crop_batch
from concon_rules.perception.augmentation.sampler import SpriteSampler
from concon_rules.perception.augmentation.sprites import Sprites
from concon_rules.perception.augmentation.transforms import Rng
from concon_rules.perception.augmentation.windows import Backgrounds, detector_losses
from concon_rules.perception.networks.inference import Detections, detect
from concon_rules.perception.networks.layers import Networks
from concon_rules.perception.networks.optimiser import Optimiser, whitened
from concon_rules.perception.networks.pseudo_labels import same_objects, self_labelled
from concon_rules.perception.teacher.labels import MATERIAL, SHAPE, UNKNOWN, Labels, TrainingSet
from concon_rules.perception.world import World
from concon_rules.perception.world.shapes import SOLIDS
from concon_rules.scenes.percepts import CONFIDENT, Agreement
from concon_rules.scenes.vocabulary import MATERIALS, SHAPES
from concon_rules.support.devices import two_workers
from concon_rules.support.progress import track

_FEWEST_TO_LEARN = 5  # objects of a material or shape

_TEACHER_ERRORS, _SIGNIFICANCE = 0.01, 0.05  # the share of its labels that may be wrong, and the level of the test
_TOLERATED_DOUBT = 0.15  # up to which no training begins

# Steps are the classifier's, at effort 1. An object is clear if geometry labels it, and otherwise hard.
_STEPS_A_CLEAR_OBJECT, _FIRST_ROUND = 0.25, (100, 480)
_STEPS_WHEN_NEW, _STEPS_A_HARD_OBJECT, _MOST_STEPS = 400, 2.8, 2400
_SOON_LEARNED = 100  # hard objects, for which the first two rounds suffice
_SECOND_ROUND_SHARE = 0.2  # of all steps
_DETECTOR_STEPS = 1.1  # for each of the classifier's, so that both take about as long
_LATER_PEAK = 0.7  # of the learning rate, once the networks have learned something
_STEPS_A_CHUNK = 24  # the two networks wait for one another, and for Ctrl-C, only between chunks

_MOST_SPRITES = 1500  # of those with outlines, and of those without. This bounds the memory
_HELD_OUT_EVERY = 10  # images
_FIRST_HARD_ROUND = 3  # before it, the networks doubt too much to tell which images are hard


@dataclass(frozen=True)
class Taught:
    """Materials and shapes, by their numbers in the labels."""

    materials: frozenset[int] = field(default_factory=frozenset)
    shapes: frozenset[int] = field(default_factory=frozenset)

    @classmethod
    def by(cls, attributes: Tensor, fewest: int = _FEWEST_TO_LEARN) -> "Taught":
        def common(column: int, values: int) -> frozenset[int]:
            return frozenset(value for value in range(values) if (attributes[:, column] == value).sum() >= fewest)

        return cls(common(MATERIAL, len(MATERIALS)), common(SHAPE, len(SOLIDS)))

    def __or__(self, other: "Taught") -> "Taught":
        return Taught(self.materials | other.materials, self.shapes | other.shapes)

    def __le__(self, other: "Taught") -> bool:
        return self.materials <= other.materials and self.shapes <= other.shapes


def core_concepts(world: World) -> Taught:
    """Those that need the whole classifier trained. Colours and cones need only its extension."""
    return Taught(frozenset(range(1 if world.is_flat else len(MATERIALS))), frozenset(range(len(SHAPES))))


class Scope(Enum):
    """What is trained."""

    NEW = auto()  # both networks, from their random weights
    BOTH = auto()
    EXTENSION_AND_DETECTOR = auto()
    EXTENSION = auto()  # the rest of the classifier stays, and so names the known shapes and materials as before
    NOTHING = auto()


def scope_for(known: Taught, shown: Taught, kept: Taught, world: World, has_new_size: bool) -> Scope:
    """What may be trained on a task that shows `shown`, with cut-outs of `kept` at hand."""
    core = core_concepts(world)
    is_new_to_core = not Taught(shown.materials & core.materials, shown.shapes & core.shapes) <= known
    if known <= shown | kept or is_new_to_core:
        return Scope.BOTH
    if has_new_size or not shown.shapes <= known.shapes:
        return Scope.EXTENSION_AND_DETECTOR
    return Scope.NOTHING if world.is_preset else Scope.EXTENSION


class Validation(NamedTuple):
    seen: Detections
    agreement: Agreement | None  # None without any held-out object
    doubt_share: float  # uncertain detections for each object seen. Geometry labels only easy objects; this counts all

    @classmethod
    def of(cls, seen: Detections, held_out: Labels) -> "Validation":
        share = int((seen.confidence() < CONFIDENT).sum()) / max(1, int(seen.is_there.sum()))
        agreement = Agreement(len(held_out), int(_agrees(seen[seen.is_there], held_out).sum())) if held_out else None
        return cls(seen, agreement, share if seen.is_there.any() else 1.0)

    @property
    def agrees(self) -> bool:
        """The networks differ from geometry no more often than its own errors explain, by a binomial test."""
        if not self.agreement:
            return True
        objects, agreed = self.agreement.objects, self.agreement.agreed
        return bool(binom.sf(objects - agreed - 1, objects, _TEACHER_ERRORS) > _SIGNIFICANCE)

    @property
    def needs_training(self) -> bool:
        return not self.agrees or self.doubt_share > _TOLERATED_DOUBT

    @property
    def shortfall(self) -> str:
        if self.agrees:
            return f"{min(1, self.doubt_share):.0%} of the objects are in doubt"
        return f"the networks agree with geometry on only {self.agreement}"


def validate(networks: Networks, data: TrainingSet, held_out: Tensor | None = None) -> Validation:
    """`held_out` tells for each image whether the networks were kept from it. By default they were from all."""
    labels = data.labels[data.labels.outlined]
    labels = labels if held_out is None else labels[held_out[labels.image]]
    return Validation.of(detect(networks, data.images, data.world), labels)


def _agrees(seen: Detections, labels: Labels) -> Tensor:
    """For each label, whether a detection at its place has all its attributes."""
    label, detection = same_objects(labels, seen)
    given = labels.attributes[label]
    is_alike = ((given == seen.attributes()[0][detection]) | (given == UNKNOWN)).all(1)
    return torch.isin(torch.arange(len(labels)), label[is_alike])


class Outcome(NamedTuple):
    steps: int  # of the classifier
    validation: Validation
    data: TrainingSet  # as the last round had it, with only the teacher's labels


def train(
    networks: Networks,
    data: TrainingSet,
    rehearsed: Sprites,
    scope: Scope,
    effort: float,
    harder: Callable[[], Labels] | None = None,
) -> Outcome:
    """One further round follows those planned, if the networks still disagree with geometry.

    `harder` replaces some of the data's images, though none that is held out, and returns the new labels.
    """
    held_out, device = _held_out_images(data), next(networks.parameters()).device
    rngs = Rng(data.seed, device), Rng(data.seed + 1, device)  # one each, so that timing cannot change the result
    clear = int(data.labels.outlined.sum())
    rounds, seen = [first_round(clear, effort)], None
    for number, steps in enumerate(rounds, start=1):
        if harder and number >= _FIRST_HARD_ROUND:
            data = data._replace(labels=harder())
            seen = detect(networks, data.images, data.world)
        _run_round(networks, *_sources(data, seen, held_out, rehearsed, scope, rngs), scope, steps, number)
        validation = validate(networks, data, held_out)
        seen = validation.seen
        if number == 1:  # only now is it known how many objects there are
            hard = max(len(data.labels), int(seen.is_there.sum())) - clear
            rounds += later_rounds(steps, steps_for(clear, hard, scope is Scope.NEW, effort))
            planned = len(rounds)
        elif number == planned and not validation.agrees:
            further = min(sum(rounds), round(effort * _MOST_STEPS) - sum(rounds))
            if further >= rounds[0]:
                rounds.append(further)
        scope = Scope.BOTH if scope is Scope.NEW else scope
    return Outcome(sum(rounds), validation, data)


def first_round(clear: int, effort: float) -> int:
    """Long enough to find the hard objects. More effort does not lengthen it."""
    return max(1, round(min(1, effort) * float(np.clip(_STEPS_A_CLEAR_OBJECT * clear, *_FIRST_ROUND))))


def steps_for(clear: int, hard: int, is_new: bool, effort: float) -> int:
    """In all. Doubt cannot tell when to stop: it leaves a task's own images long before errors leave others."""
    steps = min(_MOST_STEPS, _STEPS_WHEN_NEW * is_new + _STEPS_A_HARD_OBJECT * max(0, hard - _SOON_LEARNED))
    return max(2 * first_round(clear, effort), round(effort * max(steps, 2 * first_round(clear, 1))))


def later_rounds(first: int, steps: int) -> list[int]:
    """A short one, and then long ones: each round ends at a rate of 0, and the next undoes some of it."""
    second = max(first, min(_FIRST_ROUND[1], round(_SECOND_ROUND_SHARE * steps)))
    left = steps - first - second
    if left < second:
        return [steps - first]
    count = math.ceil(left / _MOST_STEPS)
    return [second, *(left // count + (at < left % count) for at in range(count))]


def _held_out_images(data: TrainingSet) -> Tensor:
    held_out = torch.arange(1, len(data.images) + 1) % _HELD_OUT_EVERY == 0
    leaves_objects = (data.labels.outlined & ~held_out[data.labels.image]).any()
    return held_out & leaves_objects


def _sources(
    data: TrainingSet,
    seen: Detections | None,
    held_out: Tensor,
    rehearsed: Sprites,
    scope: Scope,
    rngs: tuple[Rng, Rng],
) -> tuple[Backgrounds, tuple[SpriteSampler, SpriteSampler]]:
    """What a round's batches are made from, with a sampler for each network. `seen` is the last round's reading."""
    labels, unsure = (data.labels, None) if seen is None or data.is_complete else self_labelled(data, seen)
    labels = labels[~held_out[labels.image]]
    outlined, others = labels[labels.outlined], labels[~labels.outlined]
    labels_cut = outlined[_at_most(_MOST_SPRITES, len(outlined))] + others[_at_most(_MOST_SPRITES, len(others))]
    # Without metal the networks forget how to find it and read its colour. These scopes learn no material from it.
    imitates_metal = scope in (Scope.EXTENSION, Scope.EXTENSION_AND_DETECTOR) and "metal" in data.world.materials
    sampler = SpriteSampler(Sprites.cut_from(data.images, labels_cut) + rehearsed, data.world, rngs[0], imitates_metal)
    return Backgrounds(data.images, labels, unsure, ~held_out, rngs[0].device), (sampler, sampler.with_rng(rngs[1]))


def _at_most(most: int, count: int) -> Tensor:
    """Evenly spread rows."""
    return torch.linspace(0, count - 1, min(most, count)).round().long()


def _run_round(
    networks: Networks,
    backgrounds: Backgrounds,
    samplers: tuple[SpriteSampler, SpriteSampler],
    scope: Scope,
    steps: int,
    number: int,
) -> None:
    detector, classifier = networks.detector, networks.classifier
    is_new, optimisers, losses = scope is Scope.NEW, [], []
    peak = 1 if is_new else _LATER_PEAK
    with ExitStack() as stack:
        if scope is not Scope.EXTENSION:
            optimisers.append(Optimiser(detector, round(_DETECTOR_STEPS * steps), peak))
            losses.append(detector_losses(detector, backgrounds, samplers[0]))
        trained: nn.Module = classifier
        if scope in (Scope.NEW, Scope.BOTH):
            stack.enter_context(whitened(classifier, crop_batch(samplers[1])[0], is_new))
        else:
            assert classifier.extension
            trained = classifier.extension
            classifier.layers.eval().requires_grad_(False)
            stack.callback(classifier.layers.requires_grad_, True)
        optimisers.append(Optimiser(trained, steps, peak))
        losses.append(classifier_losses(classifier, samplers[1]))

        shares = np.linspace(0, 1, math.ceil(steps / _STEPS_A_CHUNK) + 1)[1:].tolist()
        workers = stack.enter_context(two_workers(samplers[0].rng.device))
        for share in track(shares, f"training, round {number}", len(shares)):
            list(workers.map(Optimiser.run_until, optimisers, repeat(share), losses))
