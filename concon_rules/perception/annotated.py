"""Labels from scene JSON, for users who ask to train on it."""

from collections.abc import Sequence

import numpy as np
import torch

from concon_rules.perception.clevr import CLEVR_WORLD, HALF_EXTENT
from concon_rules.perception.labels import COLOR, Labels, floor_gap
from concon_rules.perception.outlines import DIRECTIONS
from concon_rules.perception.pictures import Pictures
from concon_rules.scenes.clevr import ATTRIBUTES
from concon_rules.scenes.scene import Scene
from concon_rules.support.errors import ConconError

_SAME_PLACE = 0.3  # in sums of half-extents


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
