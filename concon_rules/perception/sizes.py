"""Name an object's size from its radius and its place in the image."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.world import World

_SHARPNESS = 25.0  # logits for each unit of log radius


def size_beliefs(circles: Tensor, world: World) -> Tensor:
    """(circles, the world's sizes). Two neighbouring sizes part halfway between their radii at that place."""
    order, rows = world.half_extents.argsort(), circles.numpy()
    radii = world.camera.apparent_radius(rows[:, None, :2], world.half_extents[order])
    beyond = torch.from_numpy(np.log(rows[:, 2:] / np.sqrt(radii[:, :-1] * radii[:, 1:]))).float() * _SHARPNESS
    beliefs = F.pad(beyond.sigmoid(), (1, 0), value=1) * F.pad((-beyond).sigmoid(), (0, 1), value=1)
    return beliefs[:, order.argsort().tolist()]
