"""Cut-outs scaled to their object, so that small and large objects look alike."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.labels import MATERIAL, SHAPE, SIZE, UNKNOWN, Labels
from concon_rules.perception.outlines import DIRECTIONS
from concon_rules.perception.shapes import SOLIDS
from concon_rules.scenes.clevr import MATERIALS
from concon_rules.support.columns import Columns

SPRITE_SIDE = 40
PIXELS_A_RADIUS = 8
_KINDS_A_SIZE = (len(MATERIALS) + 1) * len(SOLIDS)
_SOFTEN_ABOVE = 12.0  # radius past which sampling would skip pixels


@dataclass(frozen=True)
class Sprites(Columns):
    pixels: Tensor  # bytes, (n, 3, side, side), with the object's surroundings
    attributes: Tensor
    outline: Tensor

    @classmethod
    def none(cls) -> "Sprites":
        pixels = torch.zeros(0, 3, SPRITE_SIDE, SPRITE_SIDE, dtype=torch.uint8)
        return cls(pixels, torch.zeros(0, 4, dtype=torch.long), torch.zeros(0, len(DIRECTIONS)))

    @classmethod
    def cut_from(cls, images: Tensor, labels: Labels) -> "Sprites":
        pixels = crop(images, labels.image, labels.circle, SPRITE_SIDE)
        return cls(pixels.round().byte(), labels.attributes, labels.outline)

    @property
    def outlined(self) -> Tensor:
        return self.outline[:, 0] > 0

    def depth(self) -> Tensor:
        """How far inside its outline each pixel lies, in sprite pixels; negative outside."""
        reach = pixel_grid(SPRITE_SIDE, self.outline.device) @ torch.from_numpy(DIRECTIONS).to(self.outline.device).T
        parts = [(part[:, None, None] * PIXELS_A_RADIUS - reach).amin(-1) for part in self.outline.split(64)]
        return torch.cat(parts)

    def evenly(self, most: int, generator: torch.Generator) -> "Sprites":
        """Some outlined sprites, spread over material and shape. Size and colour can be changed."""
        rows = torch.randperm(len(self), generator=generator)
        rows = rows[self.outlined[rows] & (self.attributes[rows, MATERIAL] != UNKNOWN)]
        groups = F.one_hot(self.kinds()[rows] % _KINDS_A_SIZE, _KINDS_A_SIZE) if len(rows) else rows[:, None]
        turn = (groups.cumsum(0) * groups).sum(1)
        return self[rows[turn.argsort(stable=True)[:most]]]

    def kinds(self) -> Tensor:
        """A number for each combination of size, material (perhaps unknown) and shape."""
        size, material, shape = self.attributes[:, [SIZE, MATERIAL, SHAPE]].T
        return size.clamp(min=0) * _KINDS_A_SIZE + (material + 1) * len(SOLIDS) + shape.clamp(min=0)


def pixel_grid(side: int, device: torch.device) -> Tensor:
    """(side, side, 2): each pixel's x and y from the middle of a square."""
    steps = torch.arange(side, device=device) - (side - 1) / 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def crop(images: Tensor, image: Tensor, circle: Tensor, side: int) -> Tensor:
    """Squares around circles at PIXELS_A_RADIUS, as floats from 0 to 255. `images` are bytes, channels last."""
    if not len(image):
        return torch.zeros(0, 3, side, side, device=images.device)
    crops = torch.empty(len(image), 3, side, side, device=images.device)
    for oversampling, rows in ((1, circle[:, 2] <= _SOFTEN_ABOVE), (2, circle[:, 2] > _SOFTEN_ABOVE)):
        for part in rows.nonzero()[:, 0].split(64) if rows.any() else ():
            step = circle[part, 2:] / PIXELS_A_RADIUS / oversampling
            offsets = (torch.arange(side * oversampling, device=images.device) - (side * oversampling - 1) / 2) * step
            sampled = _bilinear(images, image[part], circle[part, :1] + offsets, circle[part, 1:2] + offsets)
            crops[part] = F.avg_pool2d(sampled, oversampling)
    return crops


def _bilinear(images: Tensor, image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Sample on a grid of columns `x` and rows `y`. Only the rows needed leave the byte images."""

    def neighbours(at: Tensor, size: int) -> tuple[Tensor, Tensor]:
        at = (at - 0.5).clamp(0, size - 1.001)
        return at.long(), at.frac()

    (left, across), (top, down) = neighbours(x, images.shape[2]), neighbours(y, images.shape[1])
    span = int((left[:, -1] - left[:, 0]).max()) + 2
    start = left[:, 0].clamp(max=images.shape[2] - span)
    strips = images.unfold(2, span, 1)  # (image, row, start, channel, column)
    upper, lower = (strips[image[:, None], top + below, start[:, None]].float() for below in (0, 1))
    rows = torch.lerp(upper, lower, down[:, :, None, None])
    column = (left - start[:, None])[:, None, None].expand(-1, rows.shape[1], 3, -1)
    return torch.lerp(rows.gather(3, column), rows.gather(3, column + 1), across[:, None, None]).transpose(1, 2)
