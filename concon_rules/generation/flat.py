"""Flat shapes on a plain background: where they lie, and their image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from concon_rules.perception.camera import SIDE
from concon_rules.perception.shapes import FLAT_SHAPES, hull_points
from concon_rules.scenes.clevr import CLEVR
from concon_rules.scenes.vocabulary import Vocabulary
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

_REACH = 1.3  # radii, to a shape's farthest corner
_GAP = 3  # pixels between shapes, and to the border
_OVERSAMPLING = 4
_TRIES = 5000


def arrange_flat(objects: Sequence[dict[str, str]], rng: np.random.Generator) -> dict[str, Any]:
    placed: list[dict[str, Any]] = []
    for words in objects:
        radius = _RADII[words["size"]]
        margin = _REACH * radius + _GAP
        for _ in range(_TRIES):
            centre = rng.uniform(margin, SIDE - margin, 2).round(2)
            if all(np.hypot(*(centre - other["pixel_coords"])) > margin + _REACH * other["radius"] for other in placed):
                break
        else:
            raise ConconError(f"There is no room for {len(objects)} shapes. Ask for fewer objects.")
        turn = round(float(rng.uniform(0, 360)), 1)
        placed.append(words | {"pixel_coords": centre.tolist(), "radius": radius, "rotation": turn})
    return {"objects": placed}


def draw_flat(scene: dict[str, Any]) -> Image.Image:
    image = Image.new("RGB", (SIDE * _OVERSAMPLING,) * 2, _BACKGROUND)
    for thing in scene["objects"]:
        unit = hull_points(thing["shape"], np.radians(thing["rotation"]))[:, :2]
        corners = (unit * thing["radius"] + thing["pixel_coords"]) * _OVERSAMPLING
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), _COLOURS[thing["color"]])
    return image.reduce(_OVERSAMPLING)
