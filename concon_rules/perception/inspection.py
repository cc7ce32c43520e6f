"""From detections to percepts: the objects in a world's words, and how far each image is of that world.

The networks are confident of almost anything, so images are measured by their pixels.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch

from concon_rules.perception.augmentation.sprites import PIXELS_A_RADIUS, crop, pixel_grid
from concon_rules.perception.networks.inference import Detections
from concon_rules.perception.networks.layers import CROP_SIDE
from concon_rules.perception.world import World
from concon_rules.perception.world.blobs import SAME_BACKGROUND, looks_flat
from concon_rules.perception.world.camera import Pictures
from concon_rules.perception.world.colours import LINEAR, hue_angle, hue_gap, lab
from concon_rules.perception.world.concepts import FLAT_COLOURS, HUES, enough
from concon_rules.perception.world.shapes import poses
from concon_rules.scenes.percepts import Detection, Inspection, Mismatch, Percept
from concon_rules.scenes.scene import Bounds, Thing
from concon_rules.scenes.vocabulary import MATERIALS

_STEP = 4  # every so many rows and columns are looked at
_BLANK_WITHIN, _GRAY_WITHIN = 12, 1  # levels
_BAR_WITHIN, _BAR_STEP = 6, 14  # levels: along a bar, and from it to the picture
_BLENDED_ROWS = 3  # where resizing or JPEG has blurred a bar's edge
_PLAIN_WITHIN, _PLAIN_SHARE = 3, 0.45  # so many pixels are so near the median colour where shapes are flat

_UNSURE, _UNSURE_SHARE, _FEWEST_UNSURE = 0.5, 0.7, 5  # a confidence, and how many objects below it are noise

_MEASURED_FROM = 0.8  # an object's presence
_NEIGHBOUR_REACH = 1.45  # in its own radii. What reaches into a measured extent would widen the silhouette
_EDGE_CLEARANCE = 1.6  # radii
_CORE, _EXTENT = 0.6, 1.95  # radii from the centre: surely the object, and surely not
_LEAST_SATURATION, _BLACK = 0.25, 40
_POSES_COMPARED = 6

_SURE = 0.8  # a probability
_MOST_OVERHANG = 0.5  # radii by which an object's centre may lie outside the image


def inspect(pictures: Pictures, seen: Detections, world: World) -> list[Inspection]:
    images, scale, stretch, colours = _measurements(pictures, seen, world)
    colour, swapped = _colour_errors(colours, world), _colour_errors(colours[:, ::-1], world)

    sure = seen[seen.presence > _MEASURED_FROM]
    circles, half_extents = sure.circle.numpy(), world.half_extents[sure.size.argmax(1).numpy()]
    rough_scale = np.log(circles[:, 2] / world.camera.apparent_radius(circles[:, :2], half_extents))

    there = seen[seen.is_there]
    confidences, owners = there.confidence().numpy(), there.image.numpy()
    return [
        Inspection(
            flaws=(*_pixel_flaws(pictures.unpadded(at), world), *_reading_flaws(confidences[owners == at])),
            scale=tuple(scale[images == at].tolist()),
            stretch=tuple(stretch[images == at].tolist()),
            colour=tuple(colour[images == at].tolist()),
            swapped=tuple(swapped[images == at].tolist()),
            rough_scale=tuple(rough_scale[sure.image.numpy() == at].tolist()),
        )
        for at in range(len(pictures))
    ]


def _measurements(pictures: Pictures, seen: Detections, world: World) -> tuple[np.ndarray, ...]:
    """For each object that stands clear: its image, the residuals of its log scale and log aspect, and its colour."""
    clear = seen[(seen.presence > _MEASURED_FROM) & _stand_clear(seen, pictures)]
    crops = crop(torch.from_numpy(pictures.pixels), clear.image, clear.circle, CROP_SIDE).numpy()
    coverage, colours, is_measured = _silhouettes(crops, world)
    clear, coverage, colours = clear[torch.from_numpy(is_measured)], coverage[is_measured], colours[is_measured]
    extents = np.stack([coverage.max(1).sum(1), coverage.max(2).sum(1)], axis=1) * clear.circle[:, 2:].numpy()
    wider, taller = np.log(extents / PIXELS_A_RADIUS).T - _expected_log_extents(clear, world).T
    # The size that the detector's radius gave is only a first guess.
    sizes, guessed = np.log(world.half_extents), clear.size.argmax(1).numpy()
    scales = ((wider + taller) / 2 + sizes[guessed])[:, None] - sizes
    scale = scales[np.arange(len(clear)), np.abs(scales).argmin(1)]
    return clear.image.numpy(), scale, wider - taller, colours


def _pixel_flaws(image: np.ndarray, world: World) -> Iterator[Mismatch]:
    channels = image[::_STEP, ::_STEP].transpose(2, 0, 1).astype(np.int16, order="C")
    background = np.median(channels[:, ::2, ::2].reshape(3, -1), axis=1)
    is_on_another = np.linalg.norm(lab(background) - lab(world.background)) > SAME_BACKGROUND
    if np.ptp(channels, axis=(1, 2)).max() <= _BLANK_WITHIN:
        if is_on_another or not world.is_flat:  # otherwise it is an empty scene
            yield Mismatch.BLANK
        return
    across = image.swapaxes(0, 1)
    if any(map(_has_bar_on_top, (image, image[::-1], across, across[::-1]))):
        yield Mismatch.PADDED
    is_plain = (np.abs(channels - background[:, None, None]).max(0) <= _PLAIN_WITHIN).mean() > _PLAIN_SHARE
    if not world.is_flat and is_plain and looks_flat([image]):
        yield Mismatch.FLAT
    # Where some flat shapes are gray, an image may hold no others. The lamps tint a rendered floor.
    may_be_gray = world.is_flat and world.has_gray
    if np.ptp(channels, axis=0).max() <= _GRAY_WITHIN and not may_be_gray:
        yield Mismatch.GRAYSCALE
    if is_on_another:
        yield Mismatch.BACKGROUND


def _reading_flaws(confidences: np.ndarray) -> Iterator[Mismatch]:
    """From those of an image's objects."""
    if not len(confidences):
        yield Mismatch.EMPTY
    elif (confidences < _UNSURE).sum() >= max(_FEWEST_UNSURE, _UNSURE_SHARE * len(confidences)):
        yield Mismatch.UNREADABLE


def _has_bar_on_top(image: np.ndarray) -> bool:
    """Rows of one colour, and then a sudden step along most of their length."""
    if np.ptp(image[0, ::_STEP], axis=0).max() > _BAR_WITHIN:
        return False
    differences = np.abs(image[:, ::_STEP].transpose(2, 0, 1) - image[0, 0, :, None, None].astype(np.int16)).max(0)
    beyond = int((differences.max(1) > _BAR_WITHIN).argmax()) + _BLENDED_ROWS
    steps = differences[beyond : beyond + 1] > _BAR_STEP
    return beyond > _BLENDED_ROWS + 1 and 2 * int(steps.sum()) > differences.shape[1]


def _stand_clear(seen: Detections, pictures: Pictures) -> torch.Tensor:
    """Of every other object, and of the image's border."""
    clear, circles, images = np.zeros(len(seen), bool), seen.circle.numpy(), seen.image.numpy()
    for at, frame in enumerate(pictures.frames):
        centres, radii = circles[images == at, :2], circles[images == at, 2]
        gaps = np.linalg.norm(centres[:, None] - centres, axis=-1) - _NEIGHBOUR_REACH * radii
        is_near = gaps < _EXTENT * radii[:, None]
        clear[images == at] = (is_near.sum(1) == 1) & (frame.overhang(centres) < -_EDGE_CLEARANCE * radii)
    return torch.from_numpy(clear)


def _silhouettes(crops: np.ndarray, world: World) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each crop: how far the object covers each pixel, its colour, and whether it stands out enough to tell."""
    distance = pixel_grid(CROP_SIDE, torch.device("cpu")).norm(dim=-1).numpy() / PIXELS_A_RADIUS
    core, background = distance < _CORE, np.array(world.background, np.float32)[:, None, None]
    colours = np.median(crops[:, :, core], axis=2).astype(np.uint8)
    if world.is_flat:
        contrast = np.abs(crops - background).max(1) / 255
    else:
        balanced = crops * (background.mean() / background.clip(min=1))
        contrast = np.ptp(balanced, axis=1) / (balanced.max(1) + 1)
    typical = np.median(contrast[:, core], axis=1)
    # From 0 at a third of the typical contrast, to 1 at two thirds.
    coverage = (3 * contrast / typical[:, None, None].clip(min=1e-3) - 1).clip(0, 1)
    if not world.is_flat and background.mean() > 2 * _BLACK:
        coverage[crops.max(1) < _BLACK] = 1  # metal mirrors the sky
    least = _BLANK_WITHIN / 255 if world.is_flat else _LEAST_SATURATION
    return coverage * (distance < _EXTENT), colours, typical > least


def _expected_log_extents(objects: Detections, world: World) -> np.ndarray:
    """The width and height of each object's shape and size at its place, averaged over the shape's poses."""
    camera, extents = world.camera, np.zeros((len(objects), 2))
    half_extents = world.half_extents[objects.size.argmax(1).numpy()]
    centres = camera.locate(objects.circle[:, :2].numpy(), half_extents)
    for shape in world.shapes:
        own = objects.shape.argmax(1).numpy() == world.possible_shapes.index(shape.name)
        points = _some_poses(shape.name) * shape.scale * half_extents[own, None, None, None]
        extents[own] = np.log(np.ptp(camera.project(centres[own, None, None] + points)[..., :2], axis=2)).mean(1)
    return extents


@cache
def _some_poses(shape: str) -> np.ndarray:
    posed = list(poses(shape))
    return np.stack(posed[:: max(1, len(posed) // _POSES_COMPARED)])


def _colour_errors(colours: np.ndarray, world: World) -> np.ndarray:
    """From the nearest of the world's colours, in the least distance that tells two colours apart."""
    if world.is_flat:
        return world.colour_distances(colours).min(1) / FLAT_COLOURS.apart
    gaps = hue_gap(hue_angle(LINEAR[colours])[:, None], hue_angle(world.chromatic_albedos))
    return gaps.min(1, initial=180) / HUES.apart


def percepts_of(seen: Detections, pictures: Pictures, world: World) -> list[Percept]:
    """In each image's own pixels, and without the attributes that have never varied."""
    outputs = world.words | {"material": MATERIALS, "shape": world.possible_shapes}
    columns = {
        name: getattr(seen, name)[:, [outputs[name].index(value) for value in values]].tolist()
        for name, values in world.vocabulary.items()
    }
    beliefs = [
        {name: dict(zip(world.vocabulary[name], own[at], strict=True)) for name, own in columns.items()}
        for at in range(len(seen))
    ]
    images, circles, presences = seen.image.numpy(), seen.circle.numpy(), seen.presence.tolist()
    percepts = []
    for image, (frame, inspection) in enumerate(zip(pictures.frames, inspect(pictures, seen, world), strict=True)):
        rows = np.flatnonzero(images == image)
        rows = rows[frame.overhang(circles[rows, :2]) < _MOST_OVERHANG * circles[rows, 2]]
        detections = []
        for at, (x, y, radius) in zip(rows.tolist(), frame.to_image(circles[rows]).tolist(), strict=True):
            words = {name: max(belief, key=belief.__getitem__) for name, belief in beliefs[at].items()}
            detections.append(Detection(Thing(words, (round(x, 1), round(y, 1))), radius, presences[at], beliefs[at]))
        percepts.append(Percept(tuple(detections), Bounds.of_size(frame.width, frame.height), inspection))
    return percepts


def shows_gray(seen: Detections) -> bool:
    """Whether enough objects surely have the last colour, which `with_gray` added."""
    is_there = seen.presence > _SURE
    return int((is_there & (seen.color[:, -1] > _SURE)).sum()) >= enough(int(is_there.sum()))
