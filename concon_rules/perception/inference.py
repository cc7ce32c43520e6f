"""Run the networks: images in, objects with probabilities out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.labels import floor_gap, foot
from concon_rules.perception.networks import CELL, CROP_SIDE, TYPICAL_RADIUS, Networks, cell_centres, halved
from concon_rules.perception.outlines import size_logit
from concon_rules.perception.sprites import crop
from concon_rules.support.columns import Columns
from concon_rules.support.devices import mixed_precision

_FAINTEST, _BEYOND_DOUBT = 0.1, 0.97
_MOST_PEAKS = 32
_SIZE_SHARPNESS = 25.0
_BATCH = 32
_SILHOUETTES = (1.0, 1.3, 1.55)  # how far a sphere, a cylinder and a cube reach, in radii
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


def detect(networks: Networks, images: Tensor) -> Detections:
    """One quick look. An image that holds a doubtful object is then read again from several views."""
    seen = look(networks, images, [View(False)])
    doubtful = seen.image[seen.presence * seen.attributes()[1].prod(1) < _CERTAIN].unique()
    if not len(doubtful):
        return seen
    again = look(networks, images[doubtful], _SCRUTINY)
    seen = seen[~torch.isin(seen.image, doubtful)] + replace(again, image=doubtful[again.image])
    return seen[seen.image.argsort(stable=True)]


@torch.no_grad()
def look(networks: Networks, images: Tensor, views: Sequence[View]) -> Detections:
    """The networks' outputs are averaged over the views."""
    device = next(networks.parameters()).device
    networks.eval()
    parts = []
    for start in range(0, len(images), _BATCH):
        batch = images[start : start + _BATCH].to(device)
        image, circle, presence = _find_circles(networks, batch, views)
        logits = []
        for view in views:
            crops = crop(batch, image, circle + circle[:, 2:] * circle.new_tensor(view.nudge), CROP_SIDE)
            with mixed_precision(device):
                logits.append(networks.classifier(crops.flip(3) if view.mirrored else crops))
        heads = [torch.stack(head).mean(0).softmax(1).cpu() for head in zip(*logits, strict=True)]
        image, circle = image.cpu(), circle.cpu()
        large = torch.from_numpy(size_logit(circle[:, :2].numpy(), circle[:, 2].numpy())).float()
        size = torch.stack([-large, large], dim=1).mul(_SIZE_SHARPNESS).sigmoid()
        parts.append(_without_parts(Detections(image + start, circle, presence.cpu(), size, *heads)))
    return sum(parts[1:], parts[0])


def _without_parts(seen: Detections) -> Detections:
    """Drop a weaker, smaller object that lies within a like-coloured one without standing before it.

    It is a corner or a glint of that object: a real one would be hidden there.
    """
    part, whole = seen.circle[:, None], seen.circle[None]
    silhouette = seen.shape @ torch.tensor(_SILHOUETTES) * whole[..., 2]
    within = (part[..., :2] - whole[..., :2]).norm(dim=-1) < silhouette
    lesser = (seen.presence[:, None] < seen.presence.clamp(max=_BEYOND_DOUBT)) & (part[..., 2] < 0.72 * whole[..., 2])
    alike = (seen.image[:, None] == seen.image) & (seen.color @ seen.color.T > 0.3)
    return seen[~(within & lesser & alike & (foot(part) < foot(whole))).any(1)]


def _detector_output(networks: Networks, pixels: Tensor, view: View) -> Tensor:
    across, down = view.shift
    moved = F.pad(pixels, (CELL * across, -CELL * across, CELL * down, -CELL * down), mode="replicate")
    with mixed_precision(pixels.device):
        output = networks.detector(moved.flip(3)).flip(3) if view.mirrored else networks.detector(moved)
    if view.mirrored:
        output[:, 1] *= -1
    return F.pad(output, (-across, across, -down, down), mode="replicate")


def _find_circles(networks: Networks, images: Tensor, views: Sequence[View]) -> tuple[Tensor, Tensor, Tensor]:
    pixels = halved(images)
    output = torch.stack([_detector_output(networks, pixels, view) for view in views]).mean(0)
    presence = output[:, :1].sigmoid()
    centres = cell_centres(output.shape[-1], output.device) + CELL * output[:, 1:3]
    votes = 2 * torch.cat([centres, TYPICAL_RADIUS * output[:, 3:].clamp(-1.2, 1.2).exp()], dim=1)

    peaks = output[:, :1] == F.max_pool2d(output[:, :1], 3, 1, 1)
    scores, cells = (presence * peaks).flatten(1).topk(_MOST_PEAKS)
    circles = votes.flatten(2).gather(2, cells[:, None].expand(-1, 3, -1)).transpose(1, 2)
    # Two objects cannot stand in one place: the weaker peak is a part of the stronger.
    clash = floor_gap(circles[:, :, None], circles[:, None]) < 0.6
    kept = scores > _FAINTEST
    for rank in range(1, int(kept.sum(1).max())):
        kept[:, rank] &= ~(clash[:, rank, :rank] & kept[:, :rank]).any(1)
    return kept.nonzero()[:, 0], circles[kept], scores[kept]
