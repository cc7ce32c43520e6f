"""Labelled objects in a stack of images."""

from dataclasses import dataclass

import torch
from torch import Tensor

from concon_rules.support.columns import Columns

UNKNOWN = -1
SIZE, COLOR, MATERIAL, SHAPE = range(4)  # columns of `attributes`, in the vocabulary's order


@dataclass(frozen=True)
class Labels(Columns):
    image: Tensor
    circle: Tensor  # x, y and radius (the half-extent), in pixels
    attributes: Tensor
    outline: Tensor  # in radii; all zero where only the place is known


def floor_gap(one: Tensor, other: Tensor) -> Tensor:
    """Roughly how far apart two circles' objects stand on the floor, in sums of their half-extents."""
    across, along = one[..., 0] - other[..., 0], (foot(one) - foot(other)) / 0.47
    return torch.hypot(across, along) / (one[..., 2] + other[..., 2])


def foot(circle: Tensor) -> Tensor:
    """The image row at which an object meets the floor. The lower in the image, the nearer the camera."""
    return circle[..., 1] + 0.88 * circle[..., 2]


def by_image(labels: Labels, images: int) -> Tensor:
    """Circles as (images, most objects, 3), padded with zeros."""
    order = labels.image.argsort(stable=True)
    image = labels.image[order]
    slot = torch.arange(len(image)) - torch.searchsorted(image, image)
    circles = torch.zeros(images, int(slot.max()) + 1 if len(slot) else 1, 3)
    circles[image, slot] = labels.circle[order]
    return circles
