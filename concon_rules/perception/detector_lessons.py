"""Training batches and the loss for the detector."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.collage import Deck, over, sample, warp, weather, with_shadow
from concon_rules.perception.labels import Labels, by_image, floor_gap, foot
from concon_rules.perception.networks import CELL, TYPICAL_RADIUS, Detector, cell_centres, halved
from concon_rules.perception.sprites import pixel_grid
from concon_rules.support.devices import mixed_precision

_BATCH, _MADE, _WINDOW, _PASTES = 32, 96, 64, 3
_RADII = (2.7, 11.5)  # half-resolution pixels, from a far small object to a near large one


class Backdrops:
    """A task's images at half resolution, with their known objects and the places that nothing explains."""

    def __init__(self, images: Tensor, labels: Labels, device: torch.device) -> None:
        self.circles = (by_image(labels, len(images)) / 2).to(device)
        parts = []
        for part, circles in zip(images.split(50), self.circles.split(50), strict=True):
            pixels = halved(part.to(device))
            parts.append(torch.cat([pixels, 255 * _unexplained(pixels, circles)], dim=1).round().byte())
        self.layers = torch.cat(parts)


def _unexplained(pixels: Tensor, circles: Tensor) -> Tensor:
    """Near an edge that no known object accounts for. An object may be there, so it is not taught as background."""
    coarse = F.avg_pool2d(pixels, CELL)
    edges = (F.max_pool2d(coarse, 3, 1, 1) + F.max_pool2d(-coarse, 3, 1, 1)).amax(1, keepdim=True)
    cells = cell_centres(coarse.shape[-1], pixels.device)
    distance = ((cells - circles[:, :, :2, None, None]) ** 2).sum(2).sqrt()
    radius = circles[:, :, 2, None, None]
    around = ((distance < 1.7 * radius + 3) & (radius > 0)).any(1, keepdim=True)
    inside = (distance < 1.3 * radius).any(1, keepdim=True)
    floor_noise = edges.flatten(1).median(1).values[:, None, None, None]
    suspect = F.max_pool2d(((edges > 8 + 2 * floor_noise) & ~around).float(), 7, 1, 3) * ~inside
    return F.interpolate(suspect, scale_factor=CELL)


def window_batch(backdrops: Backdrops, deck: Deck) -> tuple[Tensor, Tensor, Tensor]:
    """Windows of real images with cut-outs pasted in. Returns pixels, circles (radius 0: none) and places to ignore."""
    dice, side = deck.dice, backdrops.layers.shape[-1]
    rows = dice.below(len(backdrops.layers), _MADE)
    zoom = dice.between(-0.15, 0.2, _MADE, 1).exp()
    stretch = zoom * torch.cat([torch.where(dice.chance(0.5, _MADE, 1), -1, 1), torch.ones_like(zoom)], dim=1)
    # Most windows lie where objects stand; some reach the borders and beyond.
    spread = torch.tensor([[0.3, 0.1]], device=dice.device) + torch.tensor([0, 0.3]).to(zoom) * dice.chance(
        0.15, _MADE, 1
    )
    middle = side * (torch.tensor([0.5, 0.46]).to(zoom) + spread * dice.between(-1, 1, _MADE, 2))
    grid = (pixel_grid(_WINDOW, dice.device) / stretch[:, None, None] + middle[:, None, None]) * (2 / side) - 1
    window = sample(backdrops.layers[rows].float(), grid, extend=True)
    real = backdrops.circles[rows]
    real = torch.cat(
        [(real[..., :2] - middle[:, None]) * stretch[:, None] + _WINDOW / 2, real[..., 2:] * zoom[:, None]], 2
    )

    pasted, pixels, ignored = _places(real, deck), window[:, :3], window[:, 3, ::CELL, ::CELL] > 127
    for circles in pasted.unbind(1):
        shown = circles[:, 2].nonzero()[:, 0]
        if len(shown):
            layers = warp(with_shadow(deck.draw(len(shown))[0], dice), circles[shown], _WINDOW, dice)
            pixels[shown] = over(layers, pixels[shown])
            ignored[shown] &= layers[:, 3, ::CELL, ::CELL] < 0.6
    return weather(pixels, dice, grain=1.5), torch.cat([real, pasted], dim=1), ignored


def _places(real: Tensor, deck: Deck) -> Tensor:
    """Circles for the cut-outs, back to front, most of them close to another object, all physically possible."""
    dice, circles = deck.dice, real
    for _ in range(_PASTES):
        tries = 8
        anchor = circles[torch.arange(_MADE, device=dice.device), dice.weighted((circles[..., 2] > 0) + 1e-6, 1)[:, 0]]
        radius = _RADII[0] * (_RADII[1] / _RADII[0]) ** dice.between(0, 1, _MADE, 1, 1).expand(-1, tries, 1) ** 0.8
        reach = radius + anchor[:, None, 2:]
        beside = anchor[:, None, :2] + dice.between(-1.3, 1.3, _MADE, tries, 2) * reach
        anywhere = dice.between(4, _WINDOW - 4, _MADE, tries, 2)
        new = torch.cat([torch.where(dice.chance(0.65, _MADE, 1, 1), beside, anywhere), radius], dim=2)

        one, other = new[:, :, None], circles[:, None]
        apart = (one[..., :2] - other[..., :2]).norm(dim=-1)
        behind = foot(one) < foot(other)
        front, back = torch.where(behind, other[..., 2], one[..., 2]), torch.where(behind, one[..., 2], other[..., 2])
        fine = (floor_gap(one, other) > 1.1) & (apart + 0.6 * back > 1.3 * front)
        # Real objects have no matte, so nothing can go behind them.
        is_real = torch.arange(circles.shape[1], device=dice.device) < real.shape[1]
        fine &= ~(is_real & behind & (apart < 1.3 * (front + back)))
        found, first = (fine | (other[..., 2] == 0)).all(2).byte().max(1)
        chosen = new[torch.arange(_MADE, device=dice.device), first] * found[:, None]
        circles = torch.cat([circles, chosen[:, None]], dim=1)
    pasted = circles[:, real.shape[1] :]
    return pasted.gather(1, foot(pasted).argsort(dim=1, stable=True)[..., None].expand_as(pasted))


def detector_losses(detector: Detector, backdrops: Backdrops, deck: Deck) -> Iterator[Tensor]:
    """The loss of one batch after another, for ever. Making windows is the dear part, so each serves twice."""
    while True:
        pixels, circles, ignored = window_batch(backdrops, deck)
        for _ in range(2):
            for rows in deck.dice.between(0, 1, _MADE).argsort().split(_BATCH):
                with mixed_precision(pixels.device):
                    output = detector(pixels[rows])
                yield _loss(output, circles[rows], ignored[rows])
            pixels, ignored = pixels.flip(3).roll(1, 1), ignored.flip(2)
            circles = torch.cat([_WINDOW - circles[..., :1], circles[..., 1:]], dim=2)


def _loss(output: Tensor, circles: Tensor, ignored: Tensor) -> Tensor:
    cells = cell_centres(output.shape[-1], output.device)
    across, down = (circles[:, :, axis, None, None] - cells[axis] for axis in (0, 1))
    radius = circles[:, :, 2, None, None]
    reach = torch.where(radius > 0, 1.1 + 0.2 * radius, 1e-6)
    nearness, owner = ((across**2 + down**2) / reach**2).min(1)
    target = circles.gather(1, owner.flatten(1)[..., None].expand(-1, -1, 3)).view(*owner.shape, 3)

    centre = nearness < 1
    taught = centre | ((nearness > 2.2) & ~ignored)
    # Each object weighs the same, whatever number of cells it covers.
    weight = torch.where(centre, (2.3 / (1.1 + 0.2 * target[..., 2])) ** 2, 1) * taught
    found = F.binary_cross_entropy_with_logits(output[:, 0], centre.float(), weight, reduction="sum")

    near = nearness < 2.2
    wanted, got = target[near], output.permute(0, 2, 3, 1)[near]
    offset = (wanted[:, :2] - cells.permute(1, 2, 0).expand(*near.shape, 2)[near]) / CELL
    errors = (got[:, 1:3] - offset).abs().sum(1) * 2 / wanted[:, 2] + 2 * (
        got[:, 3] - (wanted[:, 2] / TYPICAL_RADIUS).log()
    ).abs()
    return (found + (errors * (2.3 / (1.1 + 0.2 * wanted[:, 2])) ** 2).sum()) / (20 * _BATCH)
