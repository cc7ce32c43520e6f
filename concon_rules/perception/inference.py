"""Run the networks: images in, objects with probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.camera import Camera
from concon_rules.perception.labels import floor_gap, foot
from concon_rules.perception.networks import CELL, CROP_SIDE, TYPICAL_RADIUS, Networks, cell_centres, halved
from concon_rules.perception.palette import colour_logits
from concon_rules.perception.sizes import size_beliefs
from concon_rules.perception.sprites import crop
from concon_rules.perception.world import World
from concon_rules.scenes.clevr import MATERIALS
from concon_rules.support.columns import Columns
from concon_rules.support.devices import mixed_precision

_FAINTEST, _BEYOND_DOUBT = 0.1, 0.97
_MOST_PEAKS = 32
_BATCH = 32
_REACH = {
    "sphere": 1.0,
    "cylinder": 1.3,
    "cube": 1.55,
    "cone": 1.3,
    "circle": 1.0,
    "square": 1.0,
    "triangle": 1.0,
}  # radii
_PART_SIZE, _SAME_COLOUR = 0.72, 0.3  # a part's radius over the whole's, and the probability that their colours agree
_SAME_PLACE = 0.6  # in sums of half-extents
_MOST_LOG_RADIUS = 1.2  # either way from the typical one
_CERTAIN = 0.9


class View(NamedTuple):
    mirrored: bool
    shift: tuple[int, int] = (0, 0)  # of the detector's input, in cells: its strides make each shift look different
    nudge: tuple[float, float, float] = (0, 0, 0)  # of the classifier's circle, in radii


BOTH_WAYS = (View(False), View(True))
_SCRUTINY = (
    View(True),
    View(False, (1, 2), (0.06, 0.06, 0.06)),
    View(True, (2, -1), (-0.06, 0.06, -0.06)),
    View(False, (-1, 1), (0, -0.08, 0)),
)


@dataclass(frozen=True)
class Detections(Columns):
    image: Tensor
    circle: Tensor
    presence: Tensor  # the probability that an object is there at all
    size: Tensor  # probabilities, like the rest
    color: Tensor
    material: Tensor
    shape: Tensor

    def attributes(self) -> tuple[Tensor, Tensor]:
        """The best guesses and their probabilities, each (objects, 4)."""
        best = [head.max(1) for head in (self.size, self.color, self.material, self.shape)]
        return torch.stack([b.indices for b in best], 1), torch.stack([b.values for b in best], 1)


def detect(networks: Networks, images: Tensor, world: World) -> Detections:
    """One quick look. An image that holds a doubtful object is then read again from several views."""
    seen = look(networks, images, world, [View(False)])
    doubtful = seen.image[seen.presence * seen.attributes()[1].prod(1) < _CERTAIN].unique()
    if not len(doubtful):
        return seen
    again = look(networks, images[doubtful], world, _SCRUTINY)
    seen = seen[~torch.isin(seen.image, doubtful)] + replace(again, image=doubtful[again.image])
    return seen[seen.image.argsort(stable=True)]


@torch.no_grad()
def look(networks: Networks, images: Tensor, world: World, views: Sequence[View]) -> Detections:
    """The networks' outputs are averaged over the views."""
    device = next(networks.parameters()).device
    networks.eval()
    parts = []
    for start in range(0, len(images), _BATCH):
        batch = images[start : start + _BATCH].to(device)
        image, circle, presence = _find_circles(networks, batch, world.camera, views)
        logits = []
        for view in views:
            crops = crop(batch, image, circle + circle[:, 2:] * circle.new_tensor(view.nudge), CROP_SIDE)
            with mixed_precision(device):
                logits.append(networks.classifier(crops.flip(3) if view.mirrored else crops))
        colour, material, shape = (torch.stack(head).mean(0).cpu() for head in zip(*logits, strict=True))
        beliefs = (
            size_beliefs(circle.cpu(), world),
            colour_logits(colour, world).softmax(1),
            _among(material, MATERIALS, world.materials),
            _among(shape, world.possible_shapes, world.words["shape"]),
        )
        parts.append(_without_parts(Detections(image.cpu() + start, circle.cpu(), presence.cpu(), *beliefs), world))
    return sum(parts[1:], parts[0])


def _among(logits: Tensor, outputs: Sequence[str], known: Sequence[str]) -> Tensor:
    """Probabilities, which are 0 for the outputs that the world has not shown."""
    is_unknown = torch.tensor([name not in known for name in outputs])
    return logits[:, : len(outputs)].masked_fill(is_unknown, -torch.inf).softmax(1)


def _without_parts(seen: Detections, world: World) -> Detections:
    """Drop a weaker, smaller object that lies within a like-coloured one without standing before it.

    It is a corner or a glint of that object: a real one would be hidden there.
    """
    part, whole = seen.circle[:, None], seen.circle[None]
    reach = seen.shape @ torch.tensor([_REACH[shape] for shape in world.possible_shapes]) * whole[..., 2]
    within = (part[..., :2] - whole[..., :2]).norm(dim=-1) < reach
    weaker = seen.presence[:, None] < seen.presence.clamp(max=_BEYOND_DOUBT)
    alike = (seen.image[:, None] == seen.image) & (seen.color @ seen.color.T > _SAME_COLOUR)
    hidden = (foot(part, world.camera) < foot(whole, world.camera)) | world.is_flat
    return seen[~(within & weaker & (part[..., 2] < _PART_SIZE * whole[..., 2]) & alike & hidden).any(1)]


def _detector_output(networks: Networks, pixels: Tensor, view: View) -> Tensor:
    across, down = view.shift
    moved = F.pad(pixels, (CELL * across, -CELL * across, CELL * down, -CELL * down), mode="replicate")
    with mixed_precision(pixels.device):
        output = networks.detector(moved.flip(3)).flip(3) if view.mirrored else networks.detector(moved)
    if view.mirrored:
        output[:, 1] *= -1
    return F.pad(output, (-across, across, -down, down), mode="replicate")


def _find_circles(networks: Networks, images: Tensor, camera: Camera, views: Sequence[View]) -> tuple[Tensor, ...]:
    pixels = halved(images)
    output = torch.stack([_detector_output(networks, pixels, view) for view in views]).mean(0)
    presence = output[:, :1].sigmoid()
    centres = cell_centres(output.shape[-1], output.device) + CELL * output[:, 1:3]
    radii = TYPICAL_RADIUS * output[:, 3:].clamp(-_MOST_LOG_RADIUS, _MOST_LOG_RADIUS).exp()
    votes = 2 * torch.cat([centres, radii], dim=1)

    peaks = output[:, :1] == F.max_pool2d(output[:, :1], 3, 1, 1)
    scores, cells = (presence * peaks).flatten(1).topk(_MOST_PEAKS)
    circles = votes.flatten(2).gather(2, cells[:, None].expand(-1, 3, -1)).transpose(1, 2)
    # Two objects cannot stand in one place: the weaker peak is a part of the stronger.
    clash = floor_gap(circles[:, :, None], circles[:, None], camera) < _SAME_PLACE
    kept = scores > _FAINTEST
    for rank in range(1, int(kept.sum(1).max())):
        kept[:, rank] &= ~(clash[:, rank, :rank] & kept[:, :rank]).any(1)
    return kept.nonzero()[:, 0], circles[kept], scores[kept]
