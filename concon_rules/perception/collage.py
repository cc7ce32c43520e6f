"""Make the hard cases from the easy ones: swap colours, rescale, and paste cut-outs over one another."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.labels import COLOR, MATERIAL, SHAPE
from concon_rules.perception.palette import ALBEDOS, GAMMA, GRAY, TINT
from concon_rules.perception.sprites import GROUPS, PIXELS_A_RADIUS, SPRITE_SIDE, Sprites, pixel_grid
from concon_rules.scenes.clevr import MATERIALS, SHAPES

_METAL, _SPHERE = MATERIALS.index("metal"), SHAPES.index("sphere")
_GRAY_SHARE = 0.2  # of swaps, besides gray's turn as one colour of eight: geometry never labels a gray object


class Dice:
    """Seeded random tensors on one device."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self._generator = device, torch.Generator(device).manual_seed(seed)

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(shape, generator=self._generator, device=self.device)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.between(0, 1, *shape) < probability

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def below(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, generator=self._generator, device=self.device)

    def weighted(self, weights: Tensor, count: int) -> Tensor:
        return torch.multinomial(weights, count, replacement=True, generator=self._generator)


class Deck:
    """Sprites made ready to be drawn in any colour, with rare kinds as often as common ones."""

    def __init__(self, sprites: Sprites, dice: Dice) -> None:
        self.dice, self.sprites = dice, sprites.to(dice.device)
        outlined, depth = self.sprites.outlined, self.sprites.depth()[:, None]
        self._albedos = torch.from_numpy(ALBEDOS).to(dice.device)
        self._linear = (self.sprites.pixels / 255) ** GAMMA
        colour = self.sprites.attributes[:, COLOR]
        tint = torch.einsum("ncyx,nc->nyx", self._linear, torch.from_numpy(TINT).to(dice.device)[colour])[:, None]
        # Compression blurs colour more than brightness; a pixel cannot hold more tint than it has light.
        most = self._linear.sum(1, keepdim=True) / self._albedos[colour].sum(1)[:, None, None, None]
        self._tint = tint.clamp(min=0).minimum(1.1 * most) * (depth / 2 + 1.75).clamp(0, 1)
        self._alpha = (depth + 0.4).clamp(0, 1)
        brightness = (self._linear.mean(1, keepdim=True) + 0.005).log()
        inside = (depth - 0.5).clamp(0, 1)
        local = F.avg_pool2d(brightness * inside, 3, 1, 1) / F.avg_pool2d(inside, 3, 1, 1).clamp(min=1e-3)
        self._detail = (brightness - local) * inside
        groups = self.sprites.groups() + GROUPS * ~outlined
        sizes = groups.bincount()[groups]
        self._weights = torch.where(outlined, (sizes + 4.0) ** -0.85, 0.25 * (sizes + 30.0) ** -0.7)

    def with_dice(self, dice: Dice) -> "Deck":
        """The same sprites, drawn independently."""
        twin = copy.copy(self)
        twin.dice = dice
        return twin

    def draw(self, count: int, outlined_only: bool = True) -> tuple[Tensor, Tensor]:
        """Sprites as red, green, blue (0 to 255) and alpha, with their attributes after the swap."""
        dice, outlined = self.dice, self.sprites.outlined
        rows = dice.weighted(self._weights * outlined if outlined_only else self._weights, count)
        attributes = self.sprites.attributes[rows]
        swapped = torch.where(dice.chance(_GRAY_SHARE, count), GRAY, dice.below(len(ALBEDOS), count))
        colour = torch.where(outlined[rows] & dice.chance(0.8, count), swapped, attributes[:, COLOR])
        albedo = self._albedos[colour] * dice.between(0.88, 1.12, count, 1) * dice.between(0.95, 1.05, count, 3)
        change = (albedo - self._albedos[attributes[:, COLOR]]) * outlined[rows, None]
        linear = torch.addcmul(self._linear[rows], self._tint[rows], change[:, :, None, None])
        attributes[:, COLOR] = colour
        # A small object's cut-out is softer than a large object seen for real.
        linear *= (self._detail[rows] * dice.between(-1, 2.5, count, 1, 1, 1).clamp(min=0)).exp()
        flat_metal = outlined[rows] & (attributes[:, MATERIAL] == _METAL) & (attributes[:, SHAPE] != _SPHERE)
        linear[flat_metal] *= self._mirrorings(self._alpha[rows[flat_metal]])
        pixels = linear.clamp_(1e-5, 1).log_().mul_(1 / GAMMA).exp_().mul_(255)
        return torch.cat([pixels, self._alpha[rows]], dim=1), attributes

    def _mirrorings(self, alpha: Tensor) -> Tensor:
        """Gains for what metal mirrors in only a few images: a lamp in its top, or a neighbour in its side."""
        dice, count = self.dice, len(alpha)
        x, y = (pixel_grid(SPRITE_SIDE, dice.device) / PIXELS_A_RADIUS).unbind(-1)

        def each(low: float, high: float) -> Tensor:
            return dice.between(low, high, count, 1, 1, 1)

        top = ((-0.4 - y - 0.3 * x**2 * each(0, 1)) * 8).clamp(0, 1)
        lamp = (-(((x - each(-0.9, 0.9)) / each(0.2, 0.9)) ** 2) - ((y - each(-1.2, -0.5)) / each(0.2, 0.6)) ** 2).exp()
        glint = top * lamp * each(0, 3.3).exp() * (each(0, 1) < 0.25)
        patch = (3 - 3 * ((x - each(-1, 1)).abs() / each(0.15, 0.7)).maximum((y - each(0.2, 0.9)).abs() / 0.7)).clamp(
            0, 1
        )
        neighbour = self._albedos[dice.below(len(ALBEDOS), count)][:, :, None, None]
        return 1 + alpha * (glint + patch * (neighbour - 1) * (each(0, 1) < 0.15))


def warp(layers: Tensor, circles: Tensor, side: int, dice: Dice, extend: bool = False) -> Tensor:
    """Draw each sprite at its circle on a square canvas, mirrored at random and a little tilted."""
    count = len(layers)
    scale = PIXELS_A_RADIUS / circles[:, 2] / (SPRITE_SIDE / 2)
    mirror, tilt = torch.where(dice.chance(0.5, count), -1, 1), dice.between(-0.08, 0.08, count)
    turn = torch.stack([mirror, tilt, -tilt * mirror, dice.between(0.95, 1.05, count)], 1).view(-1, 2, 2)
    turn = turn * scale[:, None, None]
    shift = (side / 2 - circles[:, None, :2]) @ turn
    grid = pixel_grid(side, layers.device).view(-1, 2) @ turn + shift
    return sample(layers, grid.view(count, side, side, 2), extend)


def sample(layers: Tensor, grid: Tensor, extend: bool) -> Tensor:
    """Beyond the square layers lies nothing or, with `extend`, their border. MPS has no padding mode for that."""
    edge = 1 - 1 / layers.shape[-1]
    return F.grid_sample(layers, grid.clamp(-edge, edge) if extend else grid, align_corners=False)


def with_shadow(layers: Tensor, dice: Dice) -> Tensor:
    """Premultiply by alpha, and add to alpha the soft dark patches beneath and beside an object."""
    alpha = layers[:, 3:]
    soft = F.interpolate(F.avg_pool2d(alpha, 2), scale_factor=2, mode="bilinear")
    below = (torch.arange(SPRITE_SIDE, device=alpha.device)[:, None] / 8 - 2).clamp(0, 1)
    beneath = soft.roll((1, -2), (2, 3)) * below * dice.between(0.1, 0.5, len(layers), 1, 1, 1)
    squashed = F.pad(F.avg_pool2d(soft[..., 10:], (2, 1)), (0, 10, 11, 9))
    shadow = torch.maximum(beneath, squashed * dice.between(0, 0.3, len(layers), 1, 1, 1))
    return torch.cat([layers[:, :3] * alpha, alpha + shadow * (1 - alpha)], dim=1)


def over(top: Tensor, bottom: Tensor) -> Tensor:
    return torch.addcmul(top[:, :3], bottom, 1 - top[:, 3:])


def weather(pixels: Tensor, dice: Dice, grain: float) -> Tensor:
    """Vary what another renderer would: sharpness, exposure, white balance and grain."""
    count, _, height, width = pixels.shape
    padded = F.pad(pixels, (1, 1, 1, 1), mode="replicate")
    neighbours = padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1] + padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2]
    pixels = torch.lerp(pixels, neighbours / 4, dice.between(-0.9, 0.45, count, 1, 1, 1))
    gain = dice.between(0.85, 1.18, count, 1, 1, 1) * dice.between(0.975, 1.025, count, 3, 1, 1)
    noise = dice.normal(count, 1, height, width) * dice.between(0, 1, count, 1, 1, 1) ** 2 * (grain / 110)
    return (pixels * gain * (1 + noise)).clamp_(0, 255)
