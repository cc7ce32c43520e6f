"""Label the objects that geometry can be sure of: coloured, whole and standing clear of the rest."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from concon_rules.perception.gloss import judge_materials
from concon_rules.perception.labels import MATERIAL, UNKNOWN, Labels
from concon_rules.perception.outlines import DIRECTIONS, Fit, fit_outline, size_logit
from concon_rules.perception.palette import nearest_colour
from concon_rules.perception.sprites import Sprites
from concon_rules.scenes.clevr import COLORS
from concon_rules.support.progress import track

_SATURATED, _BLACK, _WHITE = 0.2, 40, 225
_BLOB_PIXELS = range(50, 4000)
_PURITY = 0.85  # of a blob's pixels share its colour
_SCALE_RANGE = 0.2  # the camera's jitter changes sizes by about a tenth
_LEAD = 1.25  # the next best shape must fit this many times worse
_MISFIT_LIMIT = 0.55  # pixels; the limit in force is tighter when the task's outlines are crisp


def teach(images: Tensor) -> Labels:
    found = [
        (number, fit, colour)
        for number, image in enumerate(track(images.numpy(), "measuring outlines", len(images)))
        for fit, colour in _candidates(image)
    ]
    # Larger objects fit less exactly, because the camera's jitter shows in them.
    misfits = np.array([fit.misfit - 0.012 * fit.radius for _, fit, _ in found])
    limit = min(_MISFIT_LIMIT, 2.5 * np.median(misfits)) if found else 0
    found = [candidate for candidate, misfit in zip(found, misfits, strict=True) if misfit <= limit]

    circles = np.array([(*fit.centre, fit.radius) for _, fit, _ in found], np.float32).reshape(-1, 3)
    outlines = np.array([fit.outline / fit.radius for _, fit, _ in found], np.float32).reshape(-1, len(DIRECTIONS))
    large = size_logit(circles[:, :2], circles[:, 2]) > 0
    rows = [(int(size), colour, UNKNOWN, fit.shape) for size, (_, fit, colour) in zip(large, found, strict=True)]
    labels = Labels(
        torch.tensor([number for number, _, _ in found], dtype=torch.long),
        torch.from_numpy(circles),
        torch.tensor(rows, dtype=torch.long).reshape(-1, 4),
        torch.from_numpy(outlines),
    )
    if found:
        labels.attributes[:, MATERIAL] = judge_materials(Sprites.cut_from(images, labels))
    return labels


def count_objects(image: np.ndarray) -> int:
    """Roughly, and without the gray ones: each colour that fills a fair part of a blob is one object."""
    _, mirrored, blobs = _blobs(image)
    coloured = (blobs > 0) & ~mirrored
    pixels = np.zeros((blobs.max() + 1, len(COLORS)), int)
    np.add.at(pixels, (blobs[coloured], nearest_colour(image[coloured])), 1)
    return int((pixels >= _BLOB_PIXELS.start).sum())


def _blobs(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel: its saturation, whether it is a reflection, and the number of its blob."""
    channels = image.transpose(2, 0, 1).astype(np.float32, order="C")
    brightest = channels.max(axis=0)
    saturation = (brightest - channels.min(axis=0)) / (brightest + 8)
    mirrored = (brightest < _BLACK) | (brightest > _WHITE)  # the sky or a lamp, seen in metal
    return saturation, mirrored, ndimage.label((saturation > _SATURATED) | mirrored)[0]


def _candidates(image: np.ndarray) -> Iterator[tuple[Fit, int]]:
    saturation, mirrored, blobs = _blobs(image)
    for number, box in enumerate(ndimage.find_objects(blobs), start=1):
        blob = blobs[box] == number
        coloured = blob & ~mirrored[box]
        if int(blob.sum()) not in _BLOB_PIXELS or coloured.sum() < 0.4 * blob.sum():
            continue
        colours, typical = np.bincount(nearest_colour(image[box][coloured])), np.median(saturation[box][coloured])
        if colours.max() < _PURITY * colours.sum():
            continue
        # An edge pixel belongs to the object when it has about half of its saturation.
        rows, columns = np.nonzero(blob & ((saturation[box] > 0.55 * typical) | mirrored[box]))
        fit = fit_outline(np.column_stack([columns + box[1].start, rows + box[0].start]) + 0.5)
        if fit.runner_up > _LEAD * fit.misfit and abs(np.log(max(fit.scale, 1e-3))) < _SCALE_RANGE:
            yield fit, int(colours.argmax())
