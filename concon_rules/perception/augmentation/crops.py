"""Training batches and the loss for the classifier."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation.sampler import SpriteSampler
from concon_rules.perception.augmentation.sprites import PIXELS_A_RADIUS
from concon_rules.perception.augmentation.transforms import over, photometric_jitter, warp, with_shadow
from concon_rules.perception.networks.layers import CROP_SIDE, Classifier, colour_logits, coordinates, training_albedos
from concon_rules.perception.teacher.labels import COLOR, MATERIAL, SHAPE, UNKNOWN
from concon_rules.perception.world import World
from concon_rules.support.devices import mixed_precision

_BATCH = 64
_CROPS = 384  # are made at once, for several batches
_OCCLUDED, _BACKED, _CUT = 200, 56, 12  # of those: behind a neighbour, before one, and cut by the image's border
_NEARER, _FURTHER = 1.1, 0.9  # how much larger a neighbour looks in front, and behind
_LEAST_FLOOR_GAP = 1.15  # in sums of half-extents
_MATERIAL_WEIGHT, _SHAPE_WEIGHT = 2, 3  # beside colour, which is the easiest to learn
_COLOUR_ERROR_A_NAT = 20  # in CIELAB
_NAMING_WEIGHT = 0.5  # of the cross-entropy among the world's colours, beside that error

_cross_entropy = partial(F.cross_entropy, label_smoothing=0.01, reduction="sum", ignore_index=UNKNOWN)


def classifier_losses(classifier: Classifier, sampler: SpriteSampler) -> Iterator[Tensor]:
    """The loss of one batch after another, for ever."""
    world = sampler.world
    wanted = coordinates(training_albedos(world), world).to(sampler.rng.device)
    while True:
        crops, attributes = crop_batch(sampler)
        for rows in sampler.rng.random(_CROPS).argsort().split(_BATCH):
            with mixed_precision(crops.device):
                colour, material, shape = classifier(crops[rows])
            losses = [
                _colour_loss(colour, attributes[rows, COLOR], wanted, world),
                _MATERIAL_WEIGHT * _cross_entropy(material, attributes[rows, MATERIAL]),
                _SHAPE_WEIGHT * _cross_entropy(shape, attributes[rows, SHAPE]),
            ]
            yield torch.stack(losses).sum() / _BATCH


def _colour_loss(output: Tensor, colour: Tensor, wanted: Tensor, world: World) -> Tensor:
    if world.is_preset:
        return _cross_entropy(output, colour)
    errors = (output - wanted[colour]).norm(dim=1) * (colour != UNKNOWN)
    # Regression alone would answer a half-hidden object with a blend of two colours, which may be a third.
    own = torch.where(colour < len(world.colours), colour, UNKNOWN)
    naming = F.cross_entropy(colour_logits(output, world), own, reduction="sum", ignore_index=UNKNOWN)
    return errors.sum() / _COLOUR_ERROR_A_NAT + _NAMING_WEIGHT * naming


def crop_batch(sampler: SpriteSampler) -> tuple[Tensor, Tensor]:
    """Real crops in any colour: some partly hidden, some before another object, some cut by the image's border."""
    rng, ranges, crowded = sampler.rng, sampler.ranges, _OCCLUDED + _BACKED
    drawn = zip(sampler.draw(crowded), sampler.draw(_CROPS - crowded, outlined_only=False), strict=True)
    layers, attributes = map(torch.cat, drawn)
    is_occluded = torch.arange(_CROPS, device=rng.device) < _OCCLUDED
    jitter = torch.where(is_occluded, ranges.hidden_centre_jitter, ranges.centre_jitter)
    centres = CROP_SIDE / 2 + rng.normal(_CROPS, 2) * jitter[:, None]
    circles = torch.cat([centres, PIXELS_A_RADIUS * (rng.normal(_CROPS, 1) * ranges.scale_jitter).exp()], dim=1)
    subjects = warp(layers, circles, CROP_SIDE, rng, ranges, extend=True)
    crops = subjects[:, :3].clone()

    in_front = is_occluded[:crowded]
    companions = sampler.companions(attributes[:crowded], torch.arange(crowded, device=rng.device))
    others = with_shadow(layers[companions], rng, ranges)
    others = warp(others, _neighbours(in_front, sampler), CROP_SIDE, rng, ranges)
    alpha = subjects[:crowded, 3:]
    is_visible = (others[:, 3:] * alpha).sum((1, 2, 3)) / alpha.sum((1, 2, 3)) < ranges.most_hidden
    others *= torch.where(in_front[:, None, None, None], is_visible[:, None, None, None], 1 - alpha)
    crops[:crowded] = over(others, crops[:crowded])

    last_column = (CROP_SIDE / 2 + rng.uniform(ranges.border_cut, _CUT, 1) * PIXELS_A_RADIUS).long()
    columns = torch.arange(CROP_SIDE, device=rng.device).minimum(last_column)
    columns = torch.where(rng.bernoulli(0.5, _CUT, 1), columns, CROP_SIDE - 1 - columns.flip(1))
    crops[-_CUT:] = crops[-_CUT:].gather(3, columns[:, None, None].expand_as(crops[-_CUT:]))
    return photometric_jitter(crops, rng, ranges, ranges.crop_grain), attributes


def _neighbours(in_front: Tensor, sampler: SpriteSampler) -> Tensor:
    """Circles of objects of any size that stand just before or behind a crop's own."""
    rng, ranges, count = sampler.rng, sampler.ranges, len(in_front)
    sizes = torch.tensor(ranges.neighbour_sizes, device=rng.device)
    ratio = sizes[rng.integers(len(sizes), count)] * torch.where(in_front, _NEARER, _FURTHER)
    across = rng.uniform(ranges.neighbour_across, count) * (1 + ratio)
    nearest = ((_LEAST_FLOOR_GAP * (1 + ratio)) ** 2 - across**2).sqrt()
    along = (nearest + rng.uniform(ranges.neighbour_gap, count) * (1 + ratio) / 2) * torch.where(in_front, 1, -1)
    floor, upright = sampler.world.camera.foreshortening
    offsets = torch.stack([across, floor * along + upright * (1 - ratio)], dim=1)
    if sampler.world.is_flat:  # they may overlap, and on any side
        offsets = offsets * rng.uniform(ranges.flat_closeness, count, 1) * rng.sign(count, 1)
    return torch.cat([offsets * PIXELS_A_RADIUS + CROP_SIDE / 2, ratio[:, None] * PIXELS_A_RADIUS], dim=1)
