"""What the detector should output, and its loss. Lengths are in half-resolution pixels.

An object is marked at its anchor, the middle of the part that shows, since its centre may lie behind another object.
The cells there give the way to the centre, and the radius.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.backgrounds import distances
from concon_rules.perception.networks import CELL, TYPICAL_RADIUS, cell_centres

_LEAST_SHOWING = 0.2  # of its silhouette, or an object is taught neither as there nor as absent
_TRACE = 0.1  # of a cell
_ANCHOR_BASE, _ANCHOR_SLOPE = 1.1, 0.2  # the cells within base + slope * radius are taught as an object's anchor
_TYPICAL_REACH = 2.3
_NEAR_ANCHOR = 1.5  # in such reaches: these cells are taught the circle, and not whether it is there
_OBJECT_WEIGHT, _RADIUS_WEIGHT, _CELLS_A_WINDOW = 1.5, 2, 20
_PRESENCE, _ACROSS, _OUTPUTS = 0, 1, 4


def targets_for(circles: Tensor, silhouettes: Tensor, ignored: Tensor) -> Tensor:
    """For each cell, the four outputs and then their four weights. Each window's objects come front first."""
    cells = cell_centres(silhouettes.shape[-1], circles.device)
    showing = silhouettes * F.pad((1 - silhouettes).cumprod(1), (0, 0, 0, 0, 1, -1), value=1)
    area = showing.sum((2, 3))
    is_hidden = area < _LEAST_SHOWING * silhouettes.sum((2, 3))
    ignored = ignored | ((showing * is_hidden[..., None, None]).sum(1) > _TRACE)
    anchors = (
        circles[..., :2] + (_centroid(showing, cells) - _centroid(silhouettes, cells)) * (area > _TRACE)[..., None]
    )

    reach = torch.where((circles[..., 2] > 0) & ~is_hidden, _anchor_reach(circles[..., 2]), 1e-6)
    distance, owner = (distances(anchors, cells) / reach[..., None, None]).min(1)
    x, y, radius = circles[torch.arange(len(circles), device=circles.device)[:, None, None], owner].unbind(-1)
    is_anchor, is_near, radius = distance < 1, distance < _NEAR_ANCHOR, radius.clamp(min=1)
    outputs = is_anchor.float(), (x - cells[0]) / CELL, (y - cells[1]) / CELL, (radius / TYPICAL_RADIUS).log()

    share = (_TYPICAL_REACH / _anchor_reach(radius)) ** 2  # each object weighs the same, however many cells it has
    presence = torch.where(is_anchor, _OBJECT_WEIGHT * share, ~is_near & ~ignored)
    offset = is_near * share * CELL / radius
    return torch.stack([*outputs, presence, offset, offset, is_near * share * _RADIUS_WEIGHT], dim=1)


def _centroid(masks: Tensor, cells: Tensor) -> Tensor:
    return masks.flatten(2) @ cells.flatten(1).T / (masks.sum((2, 3))[..., None] + 1e-6)


def _anchor_reach(radius: Tensor) -> Tensor:
    return _ANCHOR_BASE + _ANCHOR_SLOPE * radius


def mirrored(targets: Tensor) -> Tensor:
    targets = targets.flip(3)
    targets[:, _ACROSS] *= -1
    return targets


def detector_loss(output: Tensor, targets: Tensor) -> Tensor:
    wanted, weights = targets.split(_OUTPUTS, dim=1)
    presence = F.binary_cross_entropy_with_logits(
        output[:, _PRESENCE], wanted[:, _PRESENCE], weights[:, _PRESENCE], reduction="sum"
    )
    circle = ((output - wanted).abs() * weights)[:, _ACROSS:].sum()
    return (presence + circle) / (_CELLS_A_WINDOW * len(output))
