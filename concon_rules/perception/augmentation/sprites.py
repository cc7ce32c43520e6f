"""Cut-outs scaled to their object, so that small and large objects look alike."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.networks.layers import halved
from concon_rules.perception.teacher.labels import MATERIAL, SHAPE, SIZE, UNKNOWN, Labels, has_outline
from concon_rules.perception.world.shapes import DIRECTIONS, SOLIDS
from concon_rules.scenes.vocabulary import MATERIALS
from concon_rules.support.devices import Columns

SPRITE_SIDE = 40
PIXELS_A_RADIUS = 8
_KINDS_A_SIZE = (len(MATERIALS) + 1) * len(SOLIDS)
_MATTE_MARGIN = 0.4  # pixels by which it reaches past the outline
_IMAGES_AT_ONCE, _OUTLINES_AT_ONCE = 16, 16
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
        return has_outline(self.outline)

    def evenly(self, most: int) -> "Sprites":
        """The first outlined sprites of each material and shape. Size and colour can be changed."""
        rows = (self.outlined & (self.attributes[:, MATERIAL] != UNKNOWN)).nonzero()[:, 0]
        groups = F.one_hot(self.kinds()[rows] % _KINDS_A_SIZE, _KINDS_A_SIZE) if len(rows) else rows[:, None]
        turn = (groups.cumsum(0) * groups).sum(1)  # each sprite's place within its group
        return self[rows[turn.argsort(stable=True)[:most]]]

    def kinds(self) -> Tensor:
        """A number for each combination of size, material (perhaps unknown) and shape."""
        size, material, shape = self.attributes[:, [SIZE, MATERIAL, SHAPE]].T
        return size.clamp(min=0) * _KINDS_A_SIZE + (material + 1) * len(SOLIDS) + shape.clamp(min=0)


def outline_depth(outlines: Tensor) -> Tensor:
    """How far inside each outline a sprite's pixels lie, in those pixels; negative outside."""
    reach = torch.from_numpy(DIRECTIONS).to(outlines.device) @ pixel_grid(SPRITE_SIDE, outlines.device).view(-1, 2).T
    # Filled in place: small results that are kept between large temporaries fragment the heap.
    depths = reach.new_empty(len(outlines), SPRITE_SIDE**2)
    for rows, part in zip(depths.split(_OUTLINES_AT_ONCE), outlines.split(_OUTLINES_AT_ONCE), strict=True):
        rows[:] = (part[..., None] * PIXELS_A_RADIUS - reach).amin(1)
    return depths.view(-1, SPRITE_SIDE, SPRITE_SIDE)


def matte(depth: Tensor) -> Tensor:
    return (depth + _MATTE_MARGIN).clamp(0, 1)


def pixel_grid(side: int, device: torch.device) -> Tensor:
    """(side, side, 2): each pixel's x and y from the middle of a square."""
    steps = torch.arange(side, device=device) - (side - 1) / 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def crop(images: Tensor, image: Tensor, circle: Tensor, side: int) -> Tensor:
    """Squares around circles at PIXELS_A_RADIUS, as floats from 0 to 255. `images` have their channels last."""
    crops = torch.empty(len(image), 3, side, side, device=images.device)
    for start in range(0, len(images), _IMAGES_AT_ONCE):
        is_here = (start <= image) & (image < start + _IMAGES_AT_ONCE)
        part = images[start : start + _IMAGES_AT_ONCE].float()
        for oversampling, is_sized in ((1, circle[:, 2] <= _SOFTEN_ABOVE), (2, circle[:, 2] > _SOFTEN_ABOVE)):
            if len(rows := (is_here & is_sized).nonzero()[:, 0]):
                sampled = _bilinear(part, image[rows] - start, circle[rows], side, oversampling)
                crops[rows] = sampled if oversampling == 1 else halved(sampled.permute(0, 2, 3, 1))
    return crops


def _bilinear(images: Tensor, image: Tensor, circle: Tensor, side: int, oversampling: int) -> Tensor:
    """The images are sampled as one tall one, which saves copying each for every object in it."""
    count, height, width, _ = images.shape
    steps = (torch.arange(side * oversampling, device=images.device) + 0.5) / oversampling - side / 2
    offsets = steps * circle[:, 2:] / PIXELS_A_RADIUS
    x = (circle[:, :1] + offsets).clamp(0.5, width - 0.5) / width
    y = ((circle[:, 1:2] + offsets).clamp(0.5, height - 0.5) / height + image[:, None]) / count
    grid = torch.stack(torch.broadcast_tensors(2 * x[:, None] - 1, 2 * y[:, :, None] - 1), dim=-1)
    tall = images.flatten(0, 1).permute(2, 0, 1)[None]
    sampled = F.grid_sample(tall, grid.flatten(0, 1)[None], align_corners=False)[0]
    return sampled.unflatten(1, (len(image), -1)).swapaxes(0, 1)
