"""Training batches and the loss for the classifier."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.collage import Deck, over, warp, weather, with_shadow
from concon_rules.perception.labels import COLOR, UNKNOWN
from concon_rules.perception.networks import CROP_SIDE, Classifier
from concon_rules.perception.sprites import PIXELS_A_RADIUS
from concon_rules.support.devices import mixed_precision

_BATCH = 64
_MADE, _OCCLUDED, _BACKED, _CUT = 384, 120, 56, 12
# A cube's outline is the widest for its radius. The detector's radius is too rough for the classifier to rely on that.
_SCALE_JITTER = 0.15


def classifier_losses(classifier: Classifier, deck: Deck) -> Iterator[Tensor]:
    """The loss of one batch after another, for ever."""
    while True:
        crops, attributes = crop_batch(deck)
        for rows in deck.dice.between(0, 1, _MADE).argsort().split(_BATCH):
            with mixed_precision(crops.device):
                heads = zip(classifier(crops[rows]), attributes[rows, COLOR:].T, strict=True)
            yield torch.stack([_loss(head, target, ignore_index=UNKNOWN) for head, target in heads]).sum() / _BATCH


_loss = partial(F.cross_entropy, label_smoothing=0.01, reduction="sum")


def crop_batch(deck: Deck) -> tuple[Tensor, Tensor]:
    """Real crops in any colour: some partly hidden, some before another object, some cut by the image's border."""
    dice, crowded = deck.dice, _OCCLUDED + _BACKED
    drawn = zip(deck.draw(crowded), deck.draw(_MADE - crowded, outlined_only=False), strict=True)
    layers, attributes = map(torch.cat, drawn)
    centres = CROP_SIDE / 2 + dice.normal(_MADE, 2) * 0.7
    circles = torch.cat([centres, PIXELS_A_RADIUS * (dice.normal(_MADE, 1) * _SCALE_JITTER).exp()], dim=1)
    subjects = warp(layers, circles, CROP_SIDE, dice, extend=True)
    crops = subjects[:, :3].clone()

    in_front = torch.arange(crowded, device=dice.device) < _OCCLUDED
    others = warp(with_shadow(deck.draw(crowded)[0], dice), _neighbours(in_front, deck), CROP_SIDE, dice)
    alpha = subjects[:crowded, 3:]
    hidden = (others[:, 3:] * alpha).sum((1, 2, 3)) / alpha.sum((1, 2, 3))
    others *= torch.where(in_front[:, None, None, None], (hidden < 0.75)[:, None, None, None], 1 - alpha)
    crops[:crowded] = over(others, crops[:crowded])

    last_column = (CROP_SIDE / 2 + dice.between(-0.1, 1.2, _CUT, 1) * PIXELS_A_RADIUS).long()
    columns = torch.arange(CROP_SIDE, device=dice.device).minimum(last_column)
    columns = torch.where(dice.chance(0.5, _CUT, 1), columns, CROP_SIDE - 1 - columns.flip(1))
    crops[-_CUT:] = crops[-_CUT:].gather(3, columns[:, None, None].expand_as(crops[-_CUT:]))
    return weather(crops, dice, grain=3), attributes


def _neighbours(in_front: Tensor, deck: Deck) -> Tensor:
    """Circles of objects of either size that stand just before or behind a crop's own."""
    dice, count = deck.dice, len(in_front)
    ratio = torch.tensor([0.55, 1, 1, 2, 2], device=dice.device)[dice.below(5, count)] * torch.where(in_front, 1.1, 0.9)
    across = dice.between(-1.1, 1.1, count) * (1 + ratio)
    nearest = ((1.15 * (1 + ratio)) ** 2 - across**2).sqrt()
    along = (nearest + dice.between(0, 1.6, count) * (1 + ratio) / 2) * torch.where(in_front, 1, -1)
    down = 0.47 * along + 0.88 * (1 - ratio)
    return (
        torch.stack([across, down, ratio], dim=1) * PIXELS_A_RADIUS
        + torch.tensor([1, 1, 0.0]).to(ratio) * CROP_SIDE / 2
    )
