"""Labelled objects in a stack of images: from geometry or, for users who ask to train on it, from scene JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from concon_rules.perception.world import CLEVR_WORLD, HALF_EXTENT, World
from concon_rules.perception.world.camera import Camera, Pictures
from concon_rules.perception.world.shapes import DIRECTIONS
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import ATTRIBUTES, MATERIALS
from concon_rules.support.devices import Columns
from concon_rules.support.errors import ConconError

UNKNOWN = -1
SIZE, COLOR, MATERIAL, SHAPE = range(4)  # columns of `attributes`, in the vocabulary's order
RUBBER, METAL = MATERIALS.index("rubber"), MATERIALS.index("metal")

_SAME_PLACE = 0.3  # in sums of half-extents


@dataclass(frozen=True)
class Labels(Columns):
    image: Tensor
    circle: Tensor  # x, y and radius (the half-extent), in pixels
    attributes: Tensor  # sizes and colours are numbered as the world lists them, and shapes by its `possible_shapes`
    outline: Tensor  # in radii; all zero where only the place is known

    @property
    def outlined(self) -> Tensor:
        return has_outline(self.outline)


class TrainingSet(NamedTuple):
    world: World
    images: Tensor
    labels: Labels
    seed: int
    is_complete: bool  # the labels already name every object


def has_outline(outlines: Tensor) -> Tensor:
    return outlines[..., 0] > 0


def floor_gap(one: Tensor, other: Tensor, camera: Camera) -> Tensor:
    """Roughly how far apart two circles' objects stand on the floor, in sums of their half-extents."""
    across, along = (
        one[..., 0] - other[..., 0],
        (floor_row(one, camera) - floor_row(other, camera)) / camera.foreshortening[0],
    )
    return torch.hypot(across, along) / (one[..., 2] + other[..., 2])


def floor_row(circle: Tensor, camera: Camera) -> Tensor:
    """The image row at which an object meets the floor. The lower in the image, the nearer the camera."""
    return circle[..., 1] + camera.foreshortening[1] * circle[..., 2]


def by_image(labels: Labels, images: int, column: Tensor | None = None) -> Tensor:
    """The circles, or another column, as (images, most objects, its width), padded with zeros."""
    column = labels.circle if column is None else column
    order = labels.image.argsort(stable=True)
    image = labels.image[order]
    slot = torch.arange(len(image)) - torch.searchsorted(image, image)
    padded = torch.zeros(images, int(slot.max()) + 1 if len(slot) else 1, column.shape[1])
    padded[image, slot] = column[order]
    return padded


def labels_from_scenes(scenes: Sequence[Scene], pictures: Pictures, taught: Labels) -> Labels:
    """Every annotated object. Those that geometry found too keep its outline, so that they can be cut out."""
    camera, image, circles, attributes = CLEVR_WORLD.camera, [], [], []
    for number, (scene, frame) in enumerate(zip(scenes, pictures.frames, strict=True)):
        for words, place in scene.things:
            centre = frame.to_canvas(np.array(place))
            image.append(number)
            circles.append([*centre, float(camera.apparent_radius(centre, HALF_EXTENT[words["size"]]))])
            attributes.append([values.index(words[name]) for name, values in ATTRIBUTES.items()])
    outlines = torch.zeros(len(image), len(DIRECTIONS))
    labels = Labels(
        torch.tensor(image), torch.tensor(circles).float().view(-1, 3), torch.tensor(attributes).view(-1, 4), outlines
    )
    for row in range(len(taught)):
        same = (labels.image == taught.image[row]) & (labels.attributes[:, COLOR] == taught.attributes[row, COLOR])
        same &= floor_gap(labels.circle, taught.circle[row], camera) < _SAME_PLACE
        labels.circle[same], labels.outline[same] = taught.circle[row], taught.outline[row]
    if labels.outlined.sum() < len(taught) / 2:
        raise ConconError("the scene JSON does not describe these images. Give pixel_coords in their own pixels.")
    return labels
