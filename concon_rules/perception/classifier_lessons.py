"""Training batches and the loss for the classifier."""

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.collage import Deck, over, warp, weather, with_shadow
from concon_rules.perception.labels import COLOR, UNKNOWN
from concon_rules.perception.networks import CROP_SIDE, Classifier
from concon_rules.perception.sprites import PIXELS_A_RADIUS

_BATCH, _OCCLUDED, _BACKED, _CUT = 96, 30, 14, 5


def classifier_loss(classifier: Classifier, deck: Deck) -> Tensor:
    crops, attributes = crop_batch(deck)
    heads = zip(classifier(crops), attributes[:, COLOR:].T, strict=True)
    losses = [F.cross_entropy(h, t, ignore_index=UNKNOWN, label_smoothing=0.01, reduction="sum") for h, t in heads]
    return torch.stack(losses).sum() / _BATCH


@torch.autocast("cpu", enabled=False)
@torch.autocast("cuda", enabled=False)
def crop_batch(deck: Deck) -> tuple[Tensor, Tensor]:
    """Real crops in any colour: some partly hidden, some before another object, some cut by the image's border."""
    dice, crowded = deck.dice, _OCCLUDED + _BACKED
    drawn = zip(deck.draw(crowded), deck.draw(_BATCH - crowded, outlined_only=False), strict=True)
    layers, attributes = map(torch.cat, drawn)
    centres = CROP_SIDE / 2 + dice.normal(_BATCH, 2) * 0.7
    circles = torch.cat([centres, PIXELS_A_RADIUS * (dice.normal(_BATCH, 1) * 0.07).exp()], dim=1)
    subjects = warp(layers, circles, CROP_SIDE, dice, padding="border")
    crops = subjects[:, :3].clone()

    in_front = torch.arange(crowded, device=dice.device) < _OCCLUDED
    others = warp(with_shadow(deck.draw(crowded)[0], dice), _neighbours(in_front, deck), CROP_SIDE, dice)
    alpha = subjects[:crowded, 3:]
    hidden = (others[:, 3:] * alpha).sum((1, 2, 3)) / alpha.sum((1, 2, 3))
    others *= torch.where(in_front[:, None, None, None], (hidden < 0.85)[:, None, None, None], 1 - alpha)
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
    return torch.stack([across, down, ratio], dim=1) * PIXELS_A_RADIUS + torch.tensor([1, 1, 0.0]).to(ratio) * CROP_SIDE / 2
