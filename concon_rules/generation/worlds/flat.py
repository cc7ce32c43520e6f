"""Flat shapes on a plain background: where they lie, and their image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from concon_rules.generation.sampler import all_kinds
from concon_rules.generation.worlds.layouts import Layouts, SceneJson, distances, scatter
from concon_rules.perception.world.camera import SIDE
from concon_rules.perception.world.shapes import FLAT_SHAPES, hull_points
from concon_rules.scenes.vocabulary import CLEVR, Vocabulary
from concon_rules.support.errors import ConconError

_RADII = {"small": 9.0, "large": 16.0}  # pixels
_COLOURS = {
    "red": (215, 40, 40),
    "blue": (40, 80, 215),
    "green": (35, 150, 60),
    "purple": (135, 50, 180),
    "yellow": (240, 205, 30),
    "orange": (245, 135, 25),
}
_BACKGROUND = (232, 232, 232)
FLAT_WORDS = Vocabulary(
    {"size": tuple(_RADII), "color": tuple(_COLOURS), "shape": FLAT_SHAPES},
    exhaustive=True,
    synonyms={word: CLEVR.synonyms[word] for word in ("colour", "big", "tiny")},
)
_KINDS = all_kinds(FLAT_WORDS)
_RADIUS_OF_KIND = np.array([_RADII[words["size"]] for words in _KINDS])

_REACH = 1.3  # radii, to a shape's farthest corner
_GAP = 3  # pixels between shapes, and to the border
_OVERSAMPLING = 4
_TRIES = 5000  # for one shape
_SPOT = np.dtype([("pixels", float, 2), ("reach", float)])


def arrange_flat(kinds: Sequence[int], rng: np.random.Generator) -> SceneJson:
    spots, objects = np.empty(len(kinds), _SPOT), []
    for at, kind in enumerate(kinds):
        for _ in range(_TRIES):
            spots[at] = _random_spots(np.array(kind), rng)
            if _fits(spots[at], spots[:at]):
                break
        else:
            raise ConconError(f"There is no room for {len(kinds)} shapes. Ask for fewer objects.")
        objects.append(_shape(kind, spots[at], rng))
    return {"objects": objects}


def scatter_flat(kinds: np.ndarray, rng: np.random.Generator) -> Layouts:
    spots, complete = scatter(kinds, lambda some: _random_spots(some, rng), _fits)

    def scene(row: int) -> SceneJson:
        objects = [_shape(kind, spot, rng) for kind, spot in zip(kinds[row], spots[row], strict=True)]
        return {"objects": objects, "width": SIDE, "height": SIDE}

    return Layouts(spots["pixels"], complete, scene)


def _random_spots(kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    spots = np.empty(kinds.shape, _SPOT)
    spots["reach"] = _REACH * _RADIUS_OF_KIND[kinds]
    border = spots["reach"][..., None] + _GAP
    spots["pixels"] = rng.uniform(border, SIDE - border, (*kinds.shape, 2)).round(2)
    return spots


def _fits(new: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return (distances(new["pixels"], earlier["pixels"]) > new["reach"] + _GAP + earlier["reach"]).all(axis=-1)


def _shape(kind: int, spot: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    words, turn = _KINDS[kind], round(float(rng.uniform(0, 360)), 1)
    return {**words, "pixel_coords": spot["pixels"].tolist(), "radius": _RADII[words["size"]], "rotation": turn}


def draw_flat(scene: SceneJson) -> Image.Image:
    image = Image.new("RGB", (SIDE * _OVERSAMPLING,) * 2, _BACKGROUND)
    for thing in scene["objects"]:
        unit = hull_points(thing["shape"], np.radians(thing["rotation"]))[:, :2]
        corners = (unit * thing["radius"] + thing["pixel_coords"]) * _OVERSAMPLING
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), _COLOURS[thing["color"]])
    return image.reduce(_OVERSAMPLING)
