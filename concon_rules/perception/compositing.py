"""Paste sprites over images and one another. Layers are red, green and blue from 0 to 255, and alpha."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation import Augmentation
from concon_rules.perception.networks import MEAN_LEVEL
from concon_rules.perception.randomness import Rng
from concon_rules.perception.sprites import PIXELS_A_RADIUS, SPRITE_SIDE, pixel_grid

_SHADOW_BENEATH_SHIFT = (1, -2)  # sprite pixels down and right
_SHADOW_BESIDE_SHIFT = 10  # sprite pixels to the left
_SHADOW_BESIDE_MARGINS = (11, 9)  # above and below, once it is squashed to half its height


def warp(layers: Tensor, circles: Tensor, side: int, rng: Rng, ranges: Augmentation, extend: bool = False) -> Tensor:
    """Draw each sprite at its circle on a square canvas, mirrored at random and turned."""
    count = len(layers)
    scale = PIXELS_A_RADIUS / circles[:, 2] / (SPRITE_SIDE / 2)
    mirror, tilt = rng.sign(count), rng.uniform(ranges.tilt, count)
    linear = torch.stack([mirror, tilt, -tilt * mirror, rng.uniform(ranges.stretch, count)], 1).view(-1, 2, 2)
    if ranges.rotates_freely:
        angle = rng.uniform((0, 2 * math.pi), count)
        linear = linear @ torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    linear = linear * scale[:, None, None]
    shift = (side / 2 - circles[:, None, :2]) @ linear
    grid = pixel_grid(side, layers.device).view(-1, 2) @ linear + shift
    return resample(layers, grid.view(count, side, side, 2), extend)


def resample(layers: Tensor, grid: Tensor, extend: bool) -> Tensor:
    """Beyond the square layers lies nothing or, with `extend`, their border. MPS has no padding mode for that."""
    edge = 1 - 1 / layers.shape[-1]
    return F.grid_sample(layers, grid.clamp(-edge, edge) if extend else grid, align_corners=False)


def with_shadow(layers: Tensor, rng: Rng, ranges: Augmentation) -> Tensor:
    """Premultiply by alpha, and add to alpha the soft dark patches beneath and beside an object."""
    alpha, each = layers[:, 3:], (len(layers), 1, 1, 1)
    soft = F.interpolate(F.avg_pool2d(alpha, 2), scale_factor=2, mode="bilinear")
    lower_half = (torch.arange(SPRITE_SIDE, device=alpha.device)[:, None] / PIXELS_A_RADIUS - 2).clamp(0, 1)
    beneath = soft.roll(_SHADOW_BENEATH_SHIFT, (2, 3)) * lower_half * rng.uniform(ranges.shadow_beneath, *each)
    squashed = F.avg_pool2d(soft[..., _SHADOW_BESIDE_SHIFT:], (2, 1))
    beside = F.pad(squashed, (0, _SHADOW_BESIDE_SHIFT, *_SHADOW_BESIDE_MARGINS))
    shadow = torch.maximum(beneath, beside * rng.uniform(ranges.shadow_beside, *each))
    return torch.cat([layers[:, :3] * alpha, alpha + shadow * (1 - alpha)], dim=1)


def over(top: Tensor, bottom: Tensor) -> Tensor:
    return torch.addcmul(top[:, :3], bottom, 1 - top[:, 3:])


def photometric_jitter(pixels: Tensor, rng: Rng, ranges: Augmentation, grain: float) -> Tensor:
    """Vary sharpness, exposure, white balance and grain."""
    count, _, height, width = pixels.shape
    padded = F.pad(pixels, (1, 1, 1, 1), mode="replicate")
    neighbours = padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1] + padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2]
    pixels = torch.lerp(pixels, neighbours / 4, rng.uniform(ranges.blur, count, 1, 1, 1))
    gain = rng.uniform(ranges.exposure, count, 1, 1, 1) * rng.uniform(ranges.white_balance, count, 3, 1, 1)
    noise = rng.normal(count, 1, height, width) * rng.random(count, 1, 1, 1) ** 2 * (grain / MEAN_LEVEL)
    return (pixels * gain * (1 + noise)).clamp_(0, 255)
