"""Decide which world a task's images show: CLEVR's, a new one, or a known one with more concepts.

A new world's camera is the one under which the blobs look most like common shapes of a few sizes. Each blob's size is
left free here, to find the world's sizes. The teacher then fits outlines again, with its perspective from those.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import minimize

from concon_rules.perception.world import CLEVR_WORLD, World
from concon_rules.perception.world.blobs import SAME_BACKGROUND, Blob, find_blobs, is_smooth, looks_flat, sample_of
from concon_rules.perception.world.camera import OVERHEAD, SIDE, Camera, Frame, Framing, Pictures, median_colour
from concon_rules.perception.world.colours import LINEAR, hue_angle, hue_gap, lab
from concon_rules.perception.world.concepts import with_concepts
from concon_rules.perception.world.shapes import FLAT_SHAPES, SOLIDS, Fit, fit_outline, misfit_limit
from concon_rules.support.errors import ConconError, warn
from concon_rules.support.text import counted

FEWEST_OBJECTS_AN_IMAGE = 0.25
OBJECT_TABLE = (
    "For photographs, give a pretrained detector, as in --detector facebook/detr-resnet-50. "
    "Or list the objects in a CSV table, a row an object, and give that as the data."
)

_BLOBS_MEASURED = 1200
_ONE_HUE_SHARE, _ONE_HUE_WITHIN = 0.85, 16  # of a single solid's pixels lie within so many degrees of its hue
_LEAST_EXPLAINED = 0.5  # of the blobs that stand alone must have a known shape
_WELL_EXPLAINED = {"flat": 0.8, "solid": 0.65}  # solids of one colour also merge into one blob
_CRISP = 0.2  # pixels of median misfit, below which the camera cannot be far out
_SAME_ELEVATION = math.radians(5)
_LARGEST_RADIUS, _LARGE_PERCENTILE = 26, 95  # pixels that the detector takes in whole, and the blobs that must fit
_SMALLEST_OBJECT = 8  # pixels across: about the least area of a solid's blob

_BLOBS_TO_START, _BLOBS_TO_REFINE, _EVALUATIONS = 40, 160, 70
_ASPECTS = np.log([1 / 2, 2 / 3, 0.8, 1, 1.25, 3 / 2, 2])
_ELEVATIONS = np.radians([18, 30, 45, 62])
# The parameters are the log aspect, the elevation, and the log of the focal length in canvas sides.
_TYPICAL = np.array([0, math.radians(35), 0.2])
_BOUNDS = [(-1.0, 1.0), (math.radians(8), math.radians(80)), (-0.7, 2.5)]
_FIRST_STEPS = np.diag([0.08, 0.12, 0.35])
_PRIOR_WEIGHT = 0.02  # decides only what the blobs leave open, as when all are spheres

_WORST_MISFIT = 0.08  # of the radius: a blob that fits no shape says nothing about the camera
_SIZE_BANDWIDTH, _SIZE_WEIGHT = 0.05, 0.5  # in log size, and beside the log misfit
_GAIN_OF_A_STRETCH = 0.03  # in log misfit, which it must bring to be believed
_LEAST_STRETCH = 0.05  # bevels and shadows alone make solids look about 3% narrow


class Estimate(NamedTuple):
    """A task's world, and its images as that world frames and segments them."""

    world: World
    pictures: Pictures
    blobs: list[Blob]


class _Survey:
    """How well a world's camera explains the blobs that should each be one whole object.

    These fits leave each blob's size free, since they are to find the sizes. The teacher's assume the sizes found.
    """

    def __init__(self, world: World, pictures: Pictures) -> None:
        self.world, self.pictures, self.blobs = world, pictures, find_blobs(pictures, world)
        self.shapes = FLAT_SHAPES if world.is_flat else SOLIDS
        self.single = _single(self.blobs, world)
        self.fits = [fit_outline(blob.edge, world.camera, self.shapes) for blob in self.single]

    @cached_property
    def clear(self) -> list[tuple[Blob, Fit]]:
        limit, is_flat = misfit_limit(self.fits), self.world.is_flat
        return [
            (blob, fit)
            for blob, fit in zip(self.single, self.fits, strict=True)
            if fit.excess <= limit and fit.is_distinct and (not is_flat or blob.is_convex)
        ]

    @property
    def explained(self) -> float:
        """The share of the single blobs that clearly have a known shape."""
        return len(self.clear) / max(1, len(self.single))

    @property
    def suffices(self) -> bool:
        wanted = min(FEWEST_OBJECTS_AN_IMAGE * len(self.pictures), _LEAST_EXPLAINED * _BLOBS_MEASURED / 2)
        return self.explained >= _LEAST_EXPLAINED and len(self.clear) >= wanted

    @cached_property
    def grown(self) -> World:
        """The world with the concepts that the clear blobs add to it."""
        blobs, fits = zip(*self.clear, strict=True)
        return with_concepts(self.world, blobs, fits, self.shapes)


def estimate_world(images: Sequence[Image.Image], known: World | None, choice: str) -> Estimate:
    """`known` is the world of the earlier tasks, and `choice` that of `--world`."""
    world = known or CLEVR_WORLD
    pictures = Pictures.of(images, world.framing)
    is_flat = looks_flat(sample_of(pictures))
    if known or choice != "learn":
        survey = _Survey(world, pictures)
        fits_preset = world.is_preset and not is_flat and _fits_preset(survey)
        if choice == "clevr" and not fits_preset and survey.clear:
            warn("The images do not fit CLEVR's camera, sizes or colours, so they may be misread. Try --world learn.")
        if fits_preset or choice == "clevr":
            return Estimate(world, pictures, survey.blobs)
        if known:
            return _grown_by_later_task(survey, is_flat)
    return _learned(images, pictures, is_flat, tried_preset=choice == "auto")


def _fits_preset(survey: _Survey) -> bool:
    if not survey.suffices or not survey.grown.is_preset:
        return False
    if np.median([fit.excess for fit in survey.fits]) < _CRISP:
        return True
    camera, aspect = calibrate(survey.single, flat=False)  # the outlines may only be blurred
    return aspect == 1 and abs(camera.elevation - CLEVR_WORLD.camera.elevation) < _SAME_ELEVATION


def _grown_by_later_task(survey: _Survey, is_flat: bool) -> Estimate:
    world = survey.world
    if cause := _why_another_world(survey, is_flat):
        raise ConconError(
            f"the images are not of this run's world, {world.view_in_words()}: {cause}. "
            "Give images made and cropped as the earlier ones were, or fit a new run."
        )
    _warn_of_unknown_shapes(survey)
    return Estimate(survey.grown, survey.pictures, survey.blobs)


def _why_another_world(survey: _Survey, is_flat: bool) -> str | None:
    world = survey.world
    if is_flat != world.is_flat:
        return f"they show {'' if is_flat else 'no '}flat shapes on a plain background"
    backgrounds = lab([median_colour(image) for image in sample_of(survey.pictures)])
    is_uniform = np.linalg.norm(backgrounds - np.median(backgrounds, axis=0), axis=1).max() < SAME_BACKGROUND
    is_another = np.linalg.norm(backgrounds - lab(world.background), axis=1).min() > SAME_BACKGROUND
    if world.origin == "learned" and is_uniform and is_another:
        return "their background has another colour"
    return None if survey.suffices else _why_unexplained(survey)


def _learned(images: Sequence[Image.Image], pictures: Pictures, is_flat: bool, tried_preset: bool) -> Estimate:
    red, green, blue = np.median([median_colour(image) for image in sample_of(pictures)], axis=0).round().astype(int)
    camera = OVERHEAD if is_flat else CLEVR_WORLD.camera  # any will do until it is calibrated
    world = World("flat" if is_flat else "solid", camera, background=(int(red), int(green), int(blue)))
    survey = _Survey(world, pictures)
    if len(survey.single) > 1 and is_smooth(pictures):
        world = _calibrated(world, survey.single, pictures.frames[0])
        pictures = Pictures.of(images, world.framing)
        survey = _Survey(world, pictures)
        if survey.suffices and survey.grown.sizes and survey.grown.colours:
            _warn_of_unknown_shapes(survey)
            return Estimate(survey.grown, survey.pictures, survey.blobs)
    tried = "do not look like CLEVR, and " if tried_preset else ""
    raise ConconError(f"the images {tried}cannot be read as simple objects: {_why_unexplained(survey)}. {OBJECT_TABLE}")


def _calibrated(world: World, blobs: Sequence[Blob], frame: Frame) -> World:
    """With the camera, and the framing that undoes a stretch and keeps objects within the detector's reach."""
    camera, aspect = calibrate(blobs, world.is_flat)
    framing = Framing(round(aspect, 3), plain_padding=world.is_flat)
    magnified = replace(frame, framing=framing).scale[1] / frame.scale[1]
    largest = magnified * np.percentile([np.ptp(blob.edge[:, 1]) / 2 for blob in blobs], _LARGE_PERCENTILE)
    framing = replace(framing, zoom=round(min(1.0, _LARGEST_RADIUS / max(1, float(largest))), 2))
    focal = camera.focal if world.is_flat else round(float(camera.focal * magnified * framing.zoom), 1)
    return replace(world, camera=replace(camera, focal=focal), framing=framing)


def _why_unexplained(survey: _Survey) -> str:
    pictures, world = survey.pictures, survey.world
    if not is_smooth(pictures):
        return "they have no plain background, as photographs have none"
    if not survey.blobs:
        colour = "" if world.is_flat else "coloured "
        return f"no {colour}object of at least {_SMALLEST_OBJECT} pixels in {SIDE} stands out from the background"
    if survey.explained < _LEAST_EXPLAINED and survey.single:
        return f"only {survey.explained:.0%} of their objects have the outline of a {_either(survey.shapes)}"
    return f"only {counted(len(survey.clear), 'object')} in {counted(len(pictures), 'image')} stood clear of the rest"


def _warn_of_unknown_shapes(survey: _Survey) -> None:
    if survey.explained < _WELL_EXPLAINED[survey.world.family]:
        warn(
            f"{1 - survey.explained:.0%} of the objects do not have the outline of a {_either(survey.shapes)}. "
            f"Other shapes are missed, or read as the nearest of these. {OBJECT_TABLE}"
        )


def _either(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"


def _single(blobs: Sequence[Blob], world: World) -> list[Blob]:
    """Some of the blobs that stand alone and are of one colour."""
    alone = [blob for blob in blobs if blob.is_alone]
    some = alone[:: math.ceil(len(alone) / _BLOBS_MEASURED) or 1]
    return some if world.is_flat else [blob for blob in some if _has_one_hue(blob)]


def _has_one_hue(blob: Blob) -> bool:
    linear = LINEAR[blob.colours]
    return bool((hue_gap(hue_angle(linear), hue_angle(linear.mean(axis=0))) < _ONE_HUE_WITHIN).mean() > _ONE_HUE_SHARE)


def calibrate(blobs: Sequence[Blob], flat: bool) -> tuple[Camera, float]:
    """The camera, and how many times too wide the blobs are. Undoing that leaves the canvas's height as it is."""
    few, many = (blobs[:: math.ceil(len(blobs) / most)] for most in (_BLOBS_TO_START, _BLOBS_TO_REFINE))
    free = 1 if flat else len(_TYPICAL)  # parameters: flat shapes have only an aspect
    starts = list(map(np.array, product(_ASPECTS) if flat else product(_ASPECTS, _ELEVATIONS, _TYPICAL[2:])))
    start = min(starts, key=lambda parameters: _cost(parameters, few))
    simplex = [start, *(start + _FIRST_STEPS[:free, :free])]
    options = {"maxfev": _EVALUATIONS * free // len(_TYPICAL), "initial_simplex": simplex}
    best = minimize(_cost, start, (many,), "Nelder-Mead", bounds=_BOUNDS[:free], options=options)
    unstretched = np.array([0, *best.x[1:]])
    is_stretched = abs(best.x[0]) > _LEAST_STRETCH and _cost(unstretched, many) > best.fun + _GAIN_OF_A_STRETCH
    chosen = best.x if is_stretched else unstretched
    return _camera(chosen), math.exp(chosen[0])


def _camera(parameters: np.ndarray) -> Camera:
    return Camera.at(parameters[1], SIDE * math.exp(parameters[2])) if len(parameters) > 1 else OVERHEAD


def _cost(parameters: np.ndarray, blobs: Sequence[Blob]) -> float:
    """The log of the outlines' mean misfit, plus the entropy of the log sizes, plus a weak Gaussian prior."""
    camera, scale = _camera(parameters), np.array([math.exp(-parameters[0]), 1])
    shapes = FLAT_SHAPES if camera is OVERHEAD else SOLIDS
    fits = [fit_outline((blob.edge - SIDE / 2) * scale + SIDE / 2, camera, shapes) for blob in blobs]
    cost = math.log(np.mean([min(fit.misfit / fit.outline.mean(), _WORST_MISFIT) for fit in fits]))
    if camera is not OVERHEAD:
        # Outlines say little about the horizon. With the right one, near and far objects share their sizes.
        sizes = camera.half_extent([fit.centre for fit in fits], [fit.radius for fit in fits])
        cost += _SIZE_WEIGHT * _entropy(np.log(sizes / (camera.position[2] - sizes)))
    return cost + _PRIOR_WEIGHT * float(((parameters - _TYPICAL[: len(parameters)]) ** 2).sum())


def _entropy(values: np.ndarray) -> float:
    """Up to a constant, by a kernel density estimate."""
    return float(-np.log(np.exp(-(((values[:, None] - values) / _SIZE_BANDWIDTH) ** 2) / 2).mean(axis=1)).mean())
