"""Training batches and the loss for the detector. Lengths are in half-resolution pixels."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.compositing import over, photometric_jitter, resample, warp, with_shadow
from concon_rules.perception.labels import Labels, by_image, floor_gap, foot
from concon_rules.perception.networks import CELL, TYPICAL_RADIUS, Detector, cell_centres, halved
from concon_rules.perception.sprite_sampler import SpriteSampler
from concon_rules.perception.sprites import pixel_grid
from concon_rules.support.devices import mixed_precision

_BATCH, _MADE, _WINDOW, _PASTES = 32, 96, 64, 3
_IMAGES_AT_ONCE = 50

_BODY, _SURROUNDINGS, _SURROUNDINGS_MARGIN = 1.3, 1.7, 3  # of an object: two in radii, and pixels beyond that
_LEAST_EDGE, _NOISE_MARGIN = 8, 2  # levels, and times the floor's own edges
_IGNORED_CELLS = 7  # across, around an edge that nothing explains
_OPAQUE = 0.6

_TRIES, _WINDOW_MARGIN = 8, 4
_SIZE_SKEW = 0.8  # below 1, large objects are pasted more often
_LEAST_FLOOR_GAP, _LEAST_FLAT_GAP = 1.1, 0.85
_SHOWING = 0.6  # of its radius, by which an object behind must reach past the body of the one before it

_CENTRE_BASE, _CENTRE_SLOPE = 1.1, 0.2  # the cells within base + slope * radius are taught as an object's centre
_TYPICAL_CENTRE = 2.3
_NEAR_CENTRE = 2.2  # in squared reaches of a centre: these cells are taught the circle, and not whether it is there
_BOX_WEIGHT, _CELLS_A_WINDOW = 2, 20


class Backgrounds:
    """A task's images at half resolution, with their known objects and the places that nothing explains."""

    def __init__(self, images: Tensor, labels: Labels, device: torch.device) -> None:
        self.circles = (by_image(labels, len(images)) / 2).to(device)
        parts = []
        for part, circles in zip(images.split(_IMAGES_AT_ONCE), self.circles.split(_IMAGES_AT_ONCE), strict=True):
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
    around = ((distance < _SURROUNDINGS * radius + _SURROUNDINGS_MARGIN) & (radius > 0)).any(1, keepdim=True)
    inside = (distance < _BODY * radius).any(1, keepdim=True)
    floor_noise = edges.flatten(1).median(1).values[:, None, None, None]
    suspect = (edges > _LEAST_EDGE + _NOISE_MARGIN * floor_noise) & ~around
    ignored = F.max_pool2d(suspect.float(), _IGNORED_CELLS, 1, _IGNORED_CELLS // 2) * ~inside
    return F.interpolate(ignored, scale_factor=CELL)


def window_batch(backgrounds: Backgrounds, sampler: SpriteSampler) -> tuple[Tensor, Tensor, Tensor]:
    """Windows of real images with sprites pasted in. Returns pixels, circles (radius 0: none) and places to ignore."""
    rng, ranges, side = sampler.rng, sampler.ranges, backgrounds.layers.shape[-1]
    rows = rng.integers(len(backgrounds.layers), _MADE)
    zoom = rng.uniform(ranges.window_log_zoom, _MADE, 1).exp()
    stretch = zoom * torch.cat([rng.sign(_MADE, 1), torch.ones_like(zoom)], dim=1)
    is_outer = rng.bernoulli(ranges.outer_window_share, _MADE, 1)
    spread = zoom.new_tensor(ranges.window_spread) + zoom.new_tensor(ranges.outer_window_spread) * is_outer
    middle = side * (zoom.new_tensor(ranges.window_centre) + spread * rng.uniform((-1, 1), _MADE, 2))
    grid = (pixel_grid(_WINDOW, rng.device) / stretch[:, None, None] + middle[:, None, None]) * (2 / side) - 1
    window = resample(backgrounds.layers[rows].float(), grid, extend=True)
    real = backgrounds.circles[rows]
    centres = (real[..., :2] - middle[:, None]) * stretch[:, None] + _WINDOW / 2
    real = torch.cat([centres, real[..., 2:] * zoom[:, None]], dim=2)

    pasted, pixels, ignored = _places(real, sampler), window[:, :3], window[:, 3, ::CELL, ::CELL] > 255 // 2
    for circles in pasted.unbind(1):
        shown = circles[:, 2].nonzero()[:, 0]
        if len(shown):
            layers = warp(with_shadow(sampler.draw(len(shown))[0], rng, ranges), circles[shown], _WINDOW, rng, ranges)
            pixels[shown] = over(layers, pixels[shown])
            ignored[shown] &= layers[:, 3, ::CELL, ::CELL] < _OPAQUE
    return photometric_jitter(pixels, rng, ranges, ranges.window_grain), torch.cat([real, pasted], dim=1), ignored


def _places(real: Tensor, sampler: SpriteSampler) -> Tensor:
    """Circles for the sprites, back to front, most of them close to another object, all physically possible."""
    rng, ranges, world, circles = sampler.rng, sampler.ranges, sampler.world, real
    (smallest, largest), windows = ranges.radii, torch.arange(_MADE, device=rng.device)
    for _ in range(_PASTES):
        anchor = circles[windows, rng.multinomial((circles[..., 2] > 0) + 1e-6, 1)[:, 0]]
        radius = smallest * (largest / smallest) ** rng.random(_MADE, 1, 1).expand(-1, _TRIES, 1) ** _SIZE_SKEW
        reach = radius + anchor[:, None, 2:]
        beside = anchor[:, None, :2] + rng.uniform(ranges.adjacent_offset, _MADE, _TRIES, 2) * reach
        anywhere = rng.uniform((_WINDOW_MARGIN, _WINDOW - _WINDOW_MARGIN), _MADE, _TRIES, 2)
        is_adjacent = rng.bernoulli(ranges.adjacent_share, _MADE, 1, 1)
        new = torch.cat([torch.where(is_adjacent, beside, anywhere), radius], dim=2)

        one, other = new[:, :, None], circles[:, None]
        apart = (one[..., :2] - other[..., :2]).norm(dim=-1)
        behind = foot(one, world.camera) < foot(other, world.camera)
        front, back = torch.where(behind, other[..., 2], one[..., 2]), torch.where(behind, one[..., 2], other[..., 2])
        fine = floor_gap(one, other, world.camera) > (_LEAST_FLAT_GAP if world.is_flat else _LEAST_FLOOR_GAP)
        fine &= apart + _SHOWING * back > _BODY * front
        if not world.is_flat:  # real objects have no matte, so nothing can go behind them
            is_real = torch.arange(circles.shape[1], device=rng.device) < real.shape[1]
            fine &= ~(is_real & behind & (apart < _BODY * (front + back)))
        found, first = (fine | (other[..., 2] == 0)).all(2).byte().max(1)
        circles = torch.cat([circles, (new[windows, first] * found[:, None])[:, None]], dim=1)
    pasted = circles[:, real.shape[1] :]
    return pasted.gather(1, foot(pasted, world.camera).argsort(dim=1, stable=True)[..., None].expand_as(pasted))


def detector_losses(detector: Detector, backgrounds: Backgrounds, sampler: SpriteSampler) -> Iterator[Tensor]:
    """The loss of one batch after another, for ever. Making windows is the dear part, so each serves twice."""
    while True:
        pixels, circles, ignored = window_batch(backgrounds, sampler)
        for _ in range(2):
            for rows in sampler.rng.random(_MADE).argsort().split(_BATCH):
                with mixed_precision(pixels.device):
                    output = detector(pixels[rows])
                yield _loss(output, circles[rows], ignored[rows])
            pixels, ignored = pixels.flip(3), ignored.flip(2)
            if sampler.world.is_preset:  # only its floor is sure to be gray, and so to look alike in every batch
                pixels = pixels.roll(1, 1)
            circles = torch.cat([_WINDOW - circles[..., :1], circles[..., 1:]], dim=2)


def _centre_reach(radius: Tensor) -> Tensor:
    return _CENTRE_BASE + _CENTRE_SLOPE * radius


def _cell_weight(radius: Tensor) -> Tensor:
    """Each object weighs the same, whatever number of cells it covers."""
    return (_TYPICAL_CENTRE / _centre_reach(radius)) ** 2


def _loss(output: Tensor, circles: Tensor, ignored: Tensor) -> Tensor:
    cells = cell_centres(output.shape[-1], output.device)
    across, down = (circles[:, :, axis, None, None] - cells[axis] for axis in (0, 1))
    radius = circles[:, :, 2, None, None]
    reach = torch.where(radius > 0, _centre_reach(radius), 1e-6)
    distance, owner = ((across**2 + down**2) / reach**2).min(1)
    target = circles.gather(1, owner.flatten(1)[..., None].expand(-1, -1, 3)).view(*owner.shape, 3)

    centre = distance < 1
    taught = centre | ((distance > _NEAR_CENTRE) & ~ignored)
    weight = torch.where(centre, _cell_weight(target[..., 2]), 1) * taught
    presence = F.binary_cross_entropy_with_logits(output[:, 0], centre.float(), weight, reduction="sum")

    near = distance < _NEAR_CENTRE
    wanted, got = target[near], output.permute(0, 2, 3, 1)[near]
    offset = (wanted[:, :2] - cells.permute(1, 2, 0).expand(*near.shape, 2)[near]) / CELL
    misplaced = (got[:, 1:3] - offset).abs().sum(1) * CELL / wanted[:, 2]
    missized = _BOX_WEIGHT * (got[:, 3] - (wanted[:, 2] / TYPICAL_RADIUS).log()).abs()
    return (presence + ((misplaced + missized) * _cell_weight(wanted[:, 2])).sum()) / (_CELLS_A_WINDOW * _BATCH)
