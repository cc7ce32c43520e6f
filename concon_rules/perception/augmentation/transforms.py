"""How training images are varied at random, and sprites pasted over them.

In an `Augmentation`, a pair is a uniform range, and a `share` is a probability. Layers are red, green and blue from 0
to 255, and alpha.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation.sprites import PIXELS_A_RADIUS, SPRITE_SIDE
from concon_rules.perception.networks.layers import MEAN_LEVEL
from concon_rules.perception.world import World
from concon_rules.perception.world.camera import Floats

Range = tuple[float, float]

_FARTHEST, _NEAREST = 1.4, 0.66  # an object's distance from the camera, over that of the floor's middle
_ANY_WORLD_RADII = (2.7, 14.0)  # sizes that a later task may bring are trained on from the start

_SHADOW_BENEATH_SHIFT = (1, -2)  # sprite pixels down and right
_SHADOW_BESIDE_SHIFT = 10  # sprite pixels to the left
_SHADOW_BESIDE_MARGINS = (11, 9)  # above and below, once it is squashed to half its height


@dataclass(frozen=True)
class Augmentation:
    radii: Range  # of pasted objects, in half-resolution pixels

    # An object's colour.
    recoloured_share: float = 0.8
    gray_share: float = 0.2  # of those, besides gray's turn as one of the colours: the teacher labels no gray solid
    random_colour_share: float = 0.5  # of those, outside the preset
    one_colour_share: float = 0.25  # of neighbours: objects of one colour are the hardest to tell apart
    albedo_gain: Range = (0.88, 1.12)
    albedo_balance: Range = (0.95, 1.05)  # each channel's
    sharpening: Range = (-1, 2.5)  # below 0 is none. A small object's cut-out is softer than a large object

    # What metal with flat faces mirrors in only a few images. Places and widths are in radii.
    lamp_share: float = 0.25
    lamp_log_gain: Range = (0, 3.3)
    lamp_x: Range = (-0.9, 0.9)
    lamp_y: Range = (-1.2, -0.5)
    lamp_width: Range = (0.2, 0.9)
    lamp_height: Range = (0.2, 0.6)
    backdrop_share: float = 0.3  # in place of the black sky, which leaves the top as bright as the side
    backdrop_lightening: Range = (0.7, 1.2)  # 1 makes them equal
    imitated_metal_share: float = 0.5
    imitated_top_darkening: Range = (0.3, 0.95)  # the share of the light that is lost
    reflection_share: float = 0.15  # of a neighbour
    reflection_x: Range = (-1, 1)
    reflection_y: Range = (0.2, 0.9)
    reflection_width: Range = (0.15, 0.7)

    # A pasted object's pose and shadows.
    tilt: Range = (-0.12, 0.12)
    stretch: Range = (0.95, 1.05)
    rotates_freely: bool = False
    shadow_beneath: Range = (0.1, 0.5)
    shadow_beside: Range = (0, 0.3)

    # The whole image, as another renderer would make it.
    blur: Range = (-0.9, 0.45)  # below 0 sharpens
    exposure: Range = (0.85, 1.18)
    white_balance: Range = (0.975, 1.025)
    crop_grain: float = 3  # the most, in levels of 255
    window_grain: float = 1.5

    # The detector's windows. Places are in image sides.
    window_log_zoom: Range = (-0.15, 0.2)
    window_centre: tuple[float, float] = (0.5, 0.46)
    window_spread: tuple[float, float] = (0.3, 0.1)  # most lie where objects stand
    outer_window_share: float = 0.15  # some reach the borders and beyond
    outer_window_spread: tuple[float, float] = (0, 0.3)  # further
    adjacent_share: float = 0.65  # of pasted objects lie close to another
    hiding_share: float = 0.6  # take the closest of the places that were tried, and so hide another or are hidden
    adjacent_offset: Range = (-1.3, 1.3)  # in the sum of both radii

    # The classifier's crops.
    centre_jitter: float = 0.7  # standard deviation, in pixels
    hidden_centre_jitter: float = 1.2  # the detector is less sure of a half-hidden object's place
    scale_jitter: float = 0.15  # of the log. The detector's radius is too rough to tell a shape by its width
    neighbour_sizes: tuple[float, ...] = (0.55, 1, 1, 2, 2)  # over the object's own
    neighbour_across: Range = (-0.95, 0.95)  # in the sum of both radii
    neighbour_gap: Range = (0, 1)  # in the mean of both radii
    flat_closeness: Range = (0.65, 1)  # multiplies the distance between flat shapes
    most_hidden: float = 0.75
    border_cut: Range = (-0.1, 1.2)  # radii from the centre, where the image ends

    @classmethod
    def of(cls, world: World) -> "Augmentation":
        at_middle = _radii_at_middle(world)
        radii = round(float(at_middle.min()) / _FARTHEST, 1), round(float(at_middle.max()) / _NEAREST, 1)
        if world.is_preset:
            return cls(radii)
        radii = min(radii[0], _ANY_WORLD_RADII[0]), max(radii[1], _ANY_WORLD_RADII[1])
        solids = cls(radii, **_ANY_CAMERA)
        return replace(solids, **_FLAT) if world.is_flat else solids

    def covers(self, world: World) -> bool:
        """Whether a detector that was trained with these ranges knows that world's sizes."""
        return all(self.radii[0] <= radius <= self.radii[1] for radius in _radii_at_middle(world))


def _radii_at_middle(world: World) -> Floats:
    """Of each size, on the middle of the floor, in half-resolution pixels."""
    return world.camera.focal * world.half_extents / world.camera.distance / 2


# Outside the preset, objects may stand anywhere in the image.
_ANY_CAMERA: dict = {"window_centre": (0.5, 0.5), "window_spread": (0.3, 0.2), "outer_window_spread": (0.1, 0.2)}
# Flat shapes have no lighting, so their lightness names a colour too, and they lie anywhere at any angle.
_FLAT: dict = {
    "gray_share": 0,
    "albedo_gain": (0.98, 1.02),
    "albedo_balance": (0.99, 1.01),
    "sharpening": (0, 0),
    "rotates_freely": True,
    "shadow_beneath": (0, 0),
    "shadow_beside": (0, 0),
    "exposure": (0.97, 1.03),
    "white_balance": (0.99, 1.01),
    "window_spread": (0.35, 0.35),
    "outer_window_spread": (0.1, 0.1),
}


class Rng:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self._generator = device, torch.Generator(device).manual_seed(seed)

    def uniform(self, limits: tuple[float, float], *shape: int) -> Tensor:
        low, high = limits
        return low + (high - low) * self.random(*shape)

    def random(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def bernoulli(self, probability: float, *shape: int) -> Tensor:
        return self.random(*shape) < probability

    def sign(self, *shape: int) -> Tensor:
        return torch.where(self.bernoulli(0.5, *shape), -1, 1)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def integers(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, generator=self._generator, device=self.device)

    def multinomial(self, weights: Tensor, count: int) -> Tensor:
        return torch.multinomial(weights, count, replacement=True, generator=self._generator)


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
    offsets = torch.arange(side, device=layers.device) + 0.5 - circles[:, :2, None]
    across, down = (linear[..., None] * offsets[:, :, None]).unbind(1)
    return resample(layers, (across[:, :, None] + down[..., None]).permute(0, 2, 3, 1), extend)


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
    premultiplied = layers * alpha
    premultiplied[:, 3:] = torch.addcmul(alpha, shadow, 1 - alpha)
    return premultiplied


def over(top: Tensor, bottom: Tensor) -> Tensor:
    return torch.addcmul(top[:, :3], bottom, 1 - top[:, 3:])


def photometric_jitter(pixels: Tensor, rng: Rng, ranges: Augmentation, grain: float) -> Tensor:
    """Vary sharpness, exposure, white balance and grain."""
    count, _, height, width = pixels.shape
    padded = F.pad(pixels, (1, 1, 1, 1), mode="replicate")
    neighbours = (
        (padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1]).add_(padded[..., 1:-1, 2:]).add_(padded[..., 1:-1, :-2])
    )
    blur = rng.uniform(ranges.blur, count, 1, 1, 1)
    gain = rng.uniform(ranges.exposure, count, 1, 1, 1) * rng.uniform(ranges.white_balance, count, 3, 1, 1)
    noise = rng.normal(count, 1, height, width) * rng.random(count, 1, 1, 1) ** 2 * (grain / MEAN_LEVEL)
    return neighbours.mul_(gain * blur / 4).addcmul_(pixels, gain * (1 - blur)).mul_(1 + noise).clamp_(0, 255)
