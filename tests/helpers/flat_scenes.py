"""Flat scenes in any colours and sizes, drawn apart from the generator's code."""

import numpy as np
from PIL import Image, ImageDraw

CORNERS = {"circle": 60, "square": 4, "triangle": 3, "hexagon": 6}
RED, BLUE, GREEN, ORANGE = (200, 30, 40), (30, 70, 210), (40, 160, 70), (250, 140, 10)


def flat_scenes(count, colours=(RED, BLUE), radii=(11, 19), shapes=("circle", "square", "triangle"), seed=0, **canvas):
    """Images, and for each its three objects as (radius, colour, shape), from left to right."""
    rng, images, scenes = np.random.default_rng(seed), [], []
    for _ in range(count):
        image = Image.new("RGB", (672, 672), canvas.get("background", (240, 240, 235)))
        scenes.append([tuple(own[rng.integers(len(own))] for own in (radii, colours, shapes)) for _ in range(3)])
        for column, (radius, colour, shape) in enumerate(scenes[-1]):
            circle = 3 * (42 + 70 * column + rng.uniform(-8, 8)), 3 * rng.uniform(35, 189), 3 * radius
            stroke = {"outline": "black", "width": canvas["stroke"]} if "stroke" in canvas else {}
            ImageDraw.Draw(image).regular_polygon(circle, CORNERS[shape], rng.uniform(0, 360), colour, **stroke)
        images.append(image.resize(canvas.get("size", (224, 224)), Image.Resampling.BOX))
    return images, scenes
