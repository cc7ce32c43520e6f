"""Label the objects that geometry can be sure of: coloured, whole and standing clear of the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation.sprites import Sprites
from concon_rules.perception.teacher.gloss import judge_materials
from concon_rules.perception.teacher.labels import MATERIAL, RUBBER, Labels
from concon_rules.perception.world import World
from concon_rules.perception.world.blobs import Blob
from concon_rules.perception.world.shapes import DIRECTIONS, Fit, fit_outline, misfit_limit
from concon_rules.support.progress import track

_PURITY = 0.85  # of a blob's pixels share its colour
_PRESET_SCALE_RANGE = 0.2  # in log size. The camera's jitter changes sizes by about a tenth
_SOLID_SCALE_RANGE = 0.45

_SHARPNESS = 25.0  # logits for each unit of log radius


def teach(images: Tensor, blobs: Sequence[Blob], world: World) -> Labels:
    found = list(_candidates(blobs, world))
    limit = misfit_limit([fit for _, fit, _ in found])
    found = [(image, fit, colour) for image, fit, colour in found if fit.excess <= limit]

    circles = np.array([(*fit.centre, fit.radius) for _, fit, _ in found], np.float32).reshape(-1, 3)
    outlines = np.array([fit.outline / fit.radius for _, fit, _ in found], np.float32).reshape(-1, len(DIRECTIONS))
    sizes = size_beliefs(torch.from_numpy(circles), world).argmax(1).tolist()
    rows = [(size, colour, RUBBER, fit.shape) for size, (_, fit, colour) in zip(sizes, found, strict=True)]
    labels = Labels(
        torch.tensor([image for image, _, _ in found], dtype=torch.long),
        torch.from_numpy(circles),
        torch.tensor(rows, dtype=torch.long).reshape(-1, 4),
        torch.from_numpy(outlines),
    )
    if found and not world.is_flat:
        labels.attributes[:, MATERIAL] = judge_materials(Sprites.cut_from(images, labels), world)
    return labels


def _candidates(blobs: Sequence[Blob], world: World) -> Iterator[tuple[int, Fit, int]]:
    """The image, fit and colour of each blob that has one of the world's colours, shapes and sizes."""
    scales = {shape.name: shape.scale for shape in world.shapes}
    for blob in track(blobs, "measuring outlines", len(blobs)):
        colours = np.bincount(world.nearest_colour(blob.colours))
        if colours.max() < _PURITY * colours.sum() or (world.is_flat and not (blob.is_alone and blob.is_convex)):
            continue
        fit = fit_outline(blob.edge, world.camera, world.possible_shapes, world.half_extents)
        scale = scales.get(world.possible_shapes[fit.shape])
        if scale and fit.is_distinct and (world.is_flat or _has_known_size(fit.scale / scale, world)):
            yield blob.image, fit._replace(radius=fit.radius / scale), int(colours.argmax())


def _has_known_size(scale: float, world: World) -> bool:
    return bool(abs(np.log(max(scale, 1e-3))) < (_PRESET_SCALE_RANGE if world.is_preset else _SOLID_SCALE_RANGE))


def size_beliefs(circles: Tensor, world: World) -> Tensor:
    """(circles, the world's sizes). Two neighbouring sizes part halfway between their radii at that place."""
    order, rows = world.half_extents.argsort(), circles.numpy()
    radii = world.camera.apparent_radius(rows[:, None, :2], world.half_extents[order])
    beyond = torch.from_numpy(np.log(rows[:, 2:] / np.sqrt(radii[:, :-1] * radii[:, 1:]))).float() * _SHARPNESS
    beliefs = F.pad(beyond.sigmoid(), (1, 0), value=1) * F.pad((-beyond).sigmoid(), (0, 1), value=1)
    return beliefs[:, order.argsort().tolist()]
