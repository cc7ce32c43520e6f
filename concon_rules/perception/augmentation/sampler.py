"""Draw sprites in any colour, with rare kinds as often as common ones."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation.sprites import (
    PIXELS_A_RADIUS,
    SPRITE_SIDE,
    Sprites,
    matte,
    outline_depth,
    pixel_grid,
)
from concon_rules.perception.augmentation.transforms import Augmentation, Range, Rng
from concon_rules.perception.networks.layers import training_albedos
from concon_rules.perception.teacher.labels import COLOR, MATERIAL, METAL, SHAPE
from concon_rules.perception.world import World
from concon_rules.perception.world.colours import GAMMA, hue_vectors
from concon_rules.perception.world.shapes import SOLIDS

_SPHERE = SOLIDS.index("sphere")
_TINT_MARGIN, _DETAIL_MARGIN = 1.75, 0.5  # how far each reaches past the outline, or stays inside
_MOST_TINT = 1.1  # of the pixel's light. Compression blurs colour more than brightness
_STROKE_CONTRAST = 0.35  # a pixel this far from any blend belongs to a drawn line, which keeps its colour
_SHADED_AT_ONCE = 128  # sprites, which bounds the memory
_DARKEST = 0.005  # keeps the log of black finite
_OUTLINED_PRIOR, _OUTLINED_POWER = 4.0, 0.85
_PSEUDO_WEIGHT, _PSEUDO_PRIOR, _PSEUDO_POWER = 0.25, 30.0, 0.7
_SPHERE_WEIGHT = 0.5  # it looks the same from every side, and so is soon learned
_TOP_FACE, _TOP_CURVE, _TOP_SHARPNESS = -0.4, 0.3, 8  # where a solid's upper face begins, in radii
_REFLECTION_HEIGHT, _REFLECTION_SHARPNESS = 0.7, 3


class SpriteSampler:
    """A pixel is `tint * albedo` and a rest that does not depend on the albedo, so the albedo can be exchanged."""

    def __init__(self, sprites: Sprites, world: World, rng: Rng, imitates_metal: bool = False) -> None:
        """With `imitates_metal`, some sprites get metal's dark top and reflections, but keep their attributes."""
        self.rng, self.world, self.ranges = rng, world, Augmentation.of(world)
        self.sprites, self._imitates_metal = sprites.to(rng.device), imitates_metal
        self._albedos = torch.from_numpy(training_albedos(world)).to(rng.device)
        self._gamma = 1 if world.is_flat else GAMMA  # drawing programs blend edges without it
        self._linear = (self.sprites.pixels / 255).pow_(self._gamma)
        depth = outline_depth(self.sprites.outline)[:, None]
        tint = self._coverage(depth) if world.is_flat else self._lit_tint()
        self._tint = tint * (depth / 2 + _TINT_MARGIN).clamp(0, 1)
        self._alpha = matte(depth)

        shading = map(_shading, self._linear.split(_SHADED_AT_ONCE), depth.split(_SHADED_AT_ONCE))
        self._detail, self._darkness = map(torch.cat, zip(*shading, strict=True))
        self._weights = _sampling_weights(self.sprites)

    def _lit_tint(self) -> Tensor:
        colour = self.sprites.attributes[:, COLOR]
        to_tint = torch.from_numpy(hue_vectors(self.world.albedos)[1]).to(self.rng.device)
        tint = torch.einsum("ncyx,nc->nyx", self._linear, to_tint[colour])[:, None]
        light = self._linear.sum(1, keepdim=True) / self._albedos[colour].sum(1)[:, None, None, None]
        return tint.clamp(min=0).minimum(_MOST_TINT * light)

    def _coverage(self, depth: Tensor) -> Tensor:
        """A flat shape's tint: how far each pixel lies on the way from its background's colour to its own."""
        own = self._albedos[self.sprites.attributes[:, COLOR]][..., None, None]
        outside = self._linear.masked_fill(depth > -1, torch.nan).flatten(2).cpu().nanmedian(2).values
        background = outside.to(own)[..., None, None]
        contrast = own - background
        along = ((self._linear - background) * contrast).sum(1, keepdim=True)
        coverage = (along / (contrast**2).sum(1, keepdim=True).clamp(min=1e-4)).clamp(0, 1)
        unlike_a_blend = (self._linear - background - coverage * contrast).norm(dim=1, keepdim=True)
        return coverage * (2 - 2 * unlike_a_blend / _STROKE_CONTRAST).clamp(0, 1)

    def with_rng(self, rng: Rng) -> "SpriteSampler":
        """The same sprites, drawn independently."""
        twin = copy.copy(self)
        twin.rng = rng
        return twin

    def draw(self, count: int, outlined_only: bool = True) -> tuple[Tensor, Tensor]:
        """Layers, and their attributes. The colour is now a row of `training_albedos`."""
        rng, ranges, outlined = self.rng, self.ranges, self.sprites.outlined
        rows = rng.multinomial(self._weights * outlined if outlined_only else self._weights, count)
        attributes, others = self.sprites.attributes[rows], self._colours(count)
        is_recoloured = outlined[rows] & rng.bernoulli(ranges.recoloured_share, count)
        colour = torch.where(is_recoloured, others, attributes[:, COLOR])
        albedo = self._albedos[colour] * rng.uniform(ranges.albedo_gain, count, 1)
        albedo = albedo * rng.uniform(ranges.albedo_balance, count, 3)
        change = (albedo - self._albedos[attributes[:, COLOR]]) * outlined[rows, None]
        linear = torch.addcmul(self._linear[rows], self._tint[rows], change[:, :, None, None])
        attributes[:, COLOR] = colour
        linear *= (self._detail[rows] * rng.uniform(ranges.sharpening, count, 1, 1, 1).clamp(min=0)).exp()
        has_mirrors = outlined[rows] & (attributes[:, MATERIAL] == METAL) & (attributes[:, SHAPE] != _SPHERE)
        if self._imitates_metal:
            is_imitated = outlined[rows] & rng.bernoulli(ranges.imitated_metal_share, count)
            darkening = rng.uniform(ranges.imitated_top_darkening, count, 1, 1, 1) * is_imitated[:, None, None, None]
            linear *= 1 - darkening * self._tops(count) * self._alpha[rows]
            has_mirrors |= is_imitated
        linear[has_mirrors] *= self._reflections(rows[has_mirrors])
        pixels = linear.clamp_(1e-5, 1).log_().mul_(1 / self._gamma).exp_().mul_(255)  # 255 linear ** (1 / gamma)
        return torch.cat([pixels, self._alpha[rows]], dim=1), attributes

    def companions(self, attributes: Tensor, rows: Tensor) -> Tensor:
        """For each of these rows of the drawn sprites' attributes, a random one, which is often of its colour."""
        colours, is_any = attributes[:, COLOR], ~self.rng.bernoulli(self.ranges.one_colour_share, len(rows), 1)
        return (self.rng.random(len(rows), len(colours)) + (is_any | (colours[rows, None] == colours))).argmax(1)

    def _colours(self, count: int) -> Tensor:
        rng, own = self.rng, self.world.colours
        gray = next((at for at, colour in enumerate(own) if colour.is_gray), 0)
        colours = torch.where(rng.bernoulli(self.ranges.gray_share, count), gray, rng.integers(len(own), count))
        if self.world.is_preset:
            return colours
        random = len(own) + rng.integers(len(self._albedos) - len(own), count)
        return torch.where(rng.bernoulli(self.ranges.random_colour_share, count), random, colours)

    def _tops(self, count: int) -> Tensor:
        """Masks of where a solid's upper face may be."""
        x, y = _sprite_coordinates(self.rng.device)
        curve = _TOP_CURVE * self.rng.uniform((0, 1), count, 1, 1, 1)
        return ((_TOP_FACE - y - curve * x**2) * _TOP_SHARPNESS).clamp(0, 1)

    def _reflections(self, rows: Tensor) -> Tensor:
        """Gains for a lamp or the backdrop that is mirrored in the top, and a neighbour in the side."""
        rng, ranges, count = self.rng, self.ranges, len(rows)
        x, y = _sprite_coordinates(rng.device)

        def each(limits: Range = (0, 1)) -> Tensor:
            return rng.uniform(limits, count, 1, 1, 1)

        top = self._tops(count)
        across = (x - each(ranges.lamp_x)) / each(ranges.lamp_width)
        down = (y - each(ranges.lamp_y)) / each(ranges.lamp_height)
        lamp = top * (-(across**2) - down**2).exp() * each(ranges.lamp_log_gain).exp() * (each() < ranges.lamp_share)

        across = (x - each(ranges.reflection_x)).abs() / each(ranges.reflection_width)
        down = (y - each(ranges.reflection_y)).abs() / _REFLECTION_HEIGHT
        patch = (_REFLECTION_SHARPNESS - _REFLECTION_SHARPNESS * across.maximum(down)).clamp(0, 1)
        neighbour = self._albedos[rng.integers(len(self._albedos), count)][:, :, None, None]
        backdrop = (self._darkness[rows] * each(ranges.backdrop_lightening) * (each() < ranges.backdrop_share)).exp()
        reflection = patch * (neighbour - 1) * (each() < ranges.reflection_share)
        return backdrop * (1 + self._alpha[rows] * (lamp + reflection))


def _shading(linear: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
    """In log brightness: each pixel's detail beside its neighbours, and their darkness beside the lower half."""
    brightness = (linear.mean(1, keepdim=True) + _DARKEST).log()
    inside = (depth - _DETAIL_MARGIN).clamp(0, 1)
    local = F.avg_pool2d(brightness * inside, 3, 1, 1) / F.avg_pool2d(inside, 3, 1, 1).clamp(min=1e-3)
    lower = inside * (pixel_grid(SPRITE_SIDE, linear.device)[..., 1] > 0)
    side = (brightness * lower).sum((2, 3), keepdim=True) / lower.sum((2, 3), keepdim=True).clamp(min=1e-3)
    return (brightness - local) * inside, (side - local).clamp(min=0) * inside


def _sampling_weights(sprites: Sprites) -> Tensor:
    """A sprite of whose kind there are n is drawn in proportion to weight * (n + prior) ** -power."""
    kinds = 2 * sprites.kinds() + sprites.outlined
    alike = kinds.bincount()[kinds]
    pseudo_labelled = _PSEUDO_WEIGHT * (alike + _PSEUDO_PRIOR) ** -_PSEUDO_POWER
    weights = torch.where(sprites.outlined, (alike + _OUTLINED_PRIOR) ** -_OUTLINED_POWER, pseudo_labelled)
    weights[sprites.attributes[:, SHAPE] == _SPHERE] *= _SPHERE_WEIGHT
    return weights


def _sprite_coordinates(device: torch.device) -> tuple[Tensor, ...]:
    """Each pixel's x and y from the object's centre, in radii."""
    return (pixel_grid(SPRITE_SIDE, device) / PIXELS_A_RADIUS).unbind(-1)
