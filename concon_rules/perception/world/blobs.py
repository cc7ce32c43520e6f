"""Segmentation: the connected regions of an image that may each be one object, and whether they look flat."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from concon_rules.perception.world import World
from concon_rules.perception.world.camera import SIDE, Frame, Pictures, median_colour
from concon_rules.perception.world.colours import LUMA
from concon_rules.support.progress import track

_SOLID_PIXELS, _FLAT_PIXELS = range(50, SIDE**2 // 3), range(20, SIDE**2 // 3)
_BORDER = 1.5  # pixels from the image's edge, within which an object may be cut off
_LEAST_FILL = 0.95  # of its convex hull

_SATURATED = 0.2  # above this, a pixel is an object's
_DARK_OFFSET = 8  # keeps the noise of dark pixels from passing for saturation
_BLACK, _WHITE = 40, 225  # the sky and a lamp, as metal mirrors them
_FLOOR_MARGIN = 60  # a floor this near to black or white is itself so in places
_LEAST_UNMIRRORED = 0.4  # of a blob's pixels
_EDGE_SATURATION = 0.55  # an edge pixel belongs to the object when it has about half of its saturation

_LEAST_CONTRAST = 16  # of a flat shape against the background, in its most different channel
_NOISE_MARGIN = 6  # times the background's median deviation
_EVENNESS = 0.3  # of its contrast: how much a flat shape's inside may vary among neighbouring pixels
_FEWEST_INSIDE = 4  # pixels
_BLEND_WITHIN, _MOST_BLENDED = 30, 0.25  # levels from a blend, and the share of such edge pixels in spite of a stroke
_RINGING = 0.3  # of its contrast: how far JPEG disturbs the background beside a shape
_HALO = (2, 4)  # pixels from a shape: a ring that must be background if it stands alone

_PLAIN_SHARE, _PLAIN_WITHIN = 0.45, 10  # of a flat image's pixels lie within so many levels of its median colour
_MOST_SHADING = 2  # levels between the upper and the lower half of a flat shape
_SMOOTH_SHARE, _SMOOTH_BELOW = 0.6, 2.0  # of a rendered image's pixels have a gradient below so many levels a pixel
_BLUR = 1.5  # pixels, which takes out grain
SAME_BACKGROUND = 20  # in CIELAB
_IMAGES_SAMPLED = 40
_LOWER_QUARTILE = 25


class Blob(NamedTuple):
    image: int  # its number among the pictures
    edge: np.ndarray  # x and y of the centres of the first and last pixel of each row
    area: int  # in pixels
    colours: np.ndarray  # bytes, (pixels, 3): those that show its own colour
    is_alone: bool  # as far as can be told, it is cut by no border and touches nothing of another colour

    @property
    def is_convex(self) -> bool:
        """Outlines are convex hulls, in which a star is a pentagon and a ring is a circle."""
        return len(self.edge) > 3 and self.area >= _LEAST_FILL * ConvexHull(self.edge, qhull_options="QJ").volume


def find_blobs(pictures: Pictures, world: World) -> list[Blob]:
    """Needs only the world's family and background."""
    blobs = []
    for number, (image, frame) in enumerate(
        track(zip(pictures.pixels, pictures.frames, strict=True), "finding objects", len(pictures))
    ):
        regions = _flat_regions(image) if world.is_flat else _solid_regions(image, world)
        blobs += [_blob(number, frame, region) for region in regions]
    return blobs


class _Region(NamedTuple):
    box: tuple[slice, ...]
    mask: np.ndarray  # within the box
    colours: np.ndarray
    is_alone: bool = True


def _blob(image: int, frame: Frame, region: _Region) -> Blob:
    (down, across), mask = region.box, region.mask
    rows = np.flatnonzero(mask.any(axis=1))
    ends = np.concatenate([mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)])
    edge = np.column_stack([ends + across.start, np.tile(rows, 2) + down.start]) + 0.5
    is_alone = region.is_alone and bool(frame.overhang(edge).max() < -_BORDER)
    return Blob(image, edge, int(mask.sum()), region.colours, is_alone)


def _saturated(image: np.ndarray, world: World) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel: its saturation beside the floor, whether it is a reflection, and the number of its blob."""
    floor = np.array(world.background, np.float32) + _DARK_OFFSET
    channels = image.transpose(2, 0, 1).astype(np.float32, order="C")
    channels *= (floor.mean() / floor)[:, None, None]
    brightest, level = channels.max(axis=0), np.mean(world.background)
    saturation = (brightest - channels.min(axis=0)) / (brightest + _DARK_OFFSET)
    mirrored = (brightest < min(_BLACK, level - _FLOOR_MARGIN)) | (brightest > max(_WHITE, level + _FLOOR_MARGIN))
    return saturation, mirrored, ndimage.label((saturation > _SATURATED) | mirrored)[0]


def _solid_regions(image: np.ndarray, world: World) -> Iterator[_Region]:
    """Shadows and gray objects are as unsaturated as the floor, so neither is found."""
    saturation, mirrored, blobs = _saturated(image, world)
    for number, box in enumerate(ndimage.find_objects(blobs), start=1):
        blob = blobs[box] == number
        coloured = blob & ~mirrored[box]
        if int(blob.sum()) in _SOLID_PIXELS and coloured.sum() >= _LEAST_UNMIRRORED * blob.sum():
            typical = np.median(saturation[box][coloured])
            mask = blob & ((saturation[box] > _EDGE_SATURATION * typical) | mirrored[box])
            yield _Region(box, mask, image[box][coloured])


def foreground(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's contrast against a plain background, and whether that is more than noise."""
    contrast = np.abs(image.transpose(2, 0, 1) - median_colour(image).astype(np.float32)[:, None, None]).max(axis=0)
    return contrast, contrast > max(_LEAST_CONTRAST, _NOISE_MARGIN * float(np.median(contrast[::4, ::4])))


def _flat_regions(image: np.ndarray) -> Iterator[_Region]:
    """Each shape is grown from its evenly coloured inside, which keeps shapes that touch apart."""
    contrast, differs = foreground(image)
    background, channels = median_colour(image), image.transpose(2, 0, 1).copy()
    variation = ndimage.morphological_gradient(channels, (1, 3, 3)).max(axis=0)
    insides = ndimage.label(differs & (variation < _EVENNESS * contrast))[0]
    clumps = ndimage.label(differs)[0]
    wholes = ndimage.find_objects(clumps)
    taken = np.zeros(insides.shape, bool)
    boxes = dict(enumerate(ndimage.find_objects(insides), start=1))
    depths = ndimage.mean(ndimage.distance_transform_cdt(differs), insides, list(boxes)) if boxes else []
    # The deepest first, so that a shape's fill comes before a thick line around it.
    for number, inner in sorted(boxes.items(), key=lambda item: -depths[item[0] - 1]):
        own = insides[inner] == number
        if own.sum() < _FEWEST_INSIDE or taken[inner][own].any():
            continue
        whole = wholes[clumps[inner][own][0] - 1]
        box = tuple(slice(max(0, side.start - _HALO[1]), side.stop + _HALO[1]) for side in whole)
        inside = insides[box] == number
        colour = np.median(image[box][inside], axis=0)
        is_nearer = np.linalg.norm(image[box] - colour, axis=-1) < np.linalg.norm(background - colour) / 2
        parts = ndimage.label(is_nearer, np.ones((3, 3)))[0]
        mask = is_nearer & np.isin(parts, parts[inside])
        mask = _with_stroke(mask, image[box], contrast[box], colour, background)
        taken[box] |= mask
        if int(mask.sum()) in _FLAT_PIXELS:
            distance = ndimage.distance_transform_edt(~mask)
            halo = contrast[box][(distance > _HALO[0]) & (distance <= _HALO[1])]
            is_alone = bool((halo <= max(_LEAST_CONTRAST, _RINGING * np.abs(colour - background).max())).all())
            yield _Region(box, mask, image[box][inside], is_alone)


def _with_stroke(
    mask: np.ndarray, pixels: np.ndarray, contrast: np.ndarray, colour: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """Add the line that is drawn around a shape, if there is one: an edge that is no blend with the background."""
    rim = ndimage.binary_dilation(mask) & ~mask
    edge, towards = pixels[rim] - background, colour - background
    coverage = np.clip(edge @ towards / (towards @ towards), 0, 1)
    is_blend = np.linalg.norm(edge - coverage[:, None] * towards, axis=1) < _BLEND_WITHIN
    if not rim.any() or is_blend.mean() > _MOST_BLENDED:
        return mask
    parts = ndimage.label(mask | (contrast > np.median(contrast[rim]) / 2))[0]
    return ndimage.binary_fill_holes(np.isin(parts, parts[mask]))


def sample_of(pictures: Pictures) -> list[np.ndarray]:
    """A few of the images, without their padding."""
    return [pictures.unpadded(at) for at in range(0, len(pictures), math.ceil(len(pictures) / _IMAGES_SAMPLED))]


def is_smooth(pictures: Pictures) -> bool:
    """Renders and drawings are mostly plain background, and photographs are not."""
    gradients = (ndimage.gaussian_gradient_magnitude(image @ LUMA, _BLUR) for image in sample_of(pictures))
    return bool(np.median([(gradient < _SMOOTH_BELOW).mean() for gradient in gradients]) > _SMOOTH_SHARE)


def looks_flat(images: Sequence[np.ndarray]) -> bool:
    """The background is of one colour, and objects are no brighter above than below, as lit solids are."""
    plain, shading = [], []
    for image in images:
        contrast, differs = foreground(image)
        plain.append((ndimage.uniform_filter(contrast, 3) < _PLAIN_WITHIN).mean())
        insides, brightness = ndimage.label(ndimage.binary_erosion(differs, iterations=2))[0], image @ LUMA
        for number, box in enumerate(ndimage.find_objects(insides), start=1):
            levels = brightness[box][insides[box] == number]  # row by row
            if len(levels) > 1:
                upper, lower = np.array_split(levels, 2)
                shading.append(abs(upper.mean() - lower.mean()))
    # Shapes that touch differ from top to bottom too, so the lower quartile decides.
    return bool(shading and np.median(plain) > _PLAIN_SHARE and np.percentile(shading, _LOWER_QUARTILE) < _MOST_SHADING)
