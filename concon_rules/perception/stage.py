"""CLEVR's stage, written as code: the camera, the sizes and the palette. Z is up and the floor is z = 0."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]

SIDE = 224  # pixels along an image's longer side, which the field of view follows
FOCAL = SIDE * 35 / 32
CAMERA = np.array([7.48, -6.51, 5.34])
HALF_EXTENT = {"small": 0.35, "large": 0.7}
ALBEDO = {  # linear RGB, out of 255
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}


def _axes(camera: Floats) -> Floats:
    """Rows: the image's right, its down, and the viewing direction of a camera aimed at the origin."""
    forward = -camera / np.linalg.norm(camera)
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(forward, right), forward])


def project(points: ArrayLike, camera: Floats = CAMERA) -> Floats:
    """World points as (x, y, depth), with x and y in pixels of a SIDE by SIDE image."""
    seen = (np.asarray(points) - camera) @ _axes(camera).T
    return np.concatenate([SIDE / 2 + FOCAL * seen[..., :2] / seen[..., 2:], seen[..., 2:]], axis=-1)


def locate(pixels: ArrayLike, height: ArrayLike) -> Floats:
    """The world points at `height` above the floor that these pixels show."""
    offsets = (np.asarray(pixels) - SIDE / 2) / FOCAL
    rays = np.concatenate([offsets, np.ones_like(offsets[..., :1])], axis=-1) @ _axes(CAMERA)
    falling = np.minimum(rays[..., 2], -0.05)  # a ray above the horizon never meets the floor
    return CAMERA + rays * ((np.asarray(height) - CAMERA[2]) / falling)[..., None]


def apparent_radius(pixels: ArrayLike, half_extent: ArrayLike) -> Floats:
    """The half-extent, in pixels, of an object that rests on the floor with its centre at these pixels."""
    return FOCAL * np.asarray(half_extent) / project(locate(pixels, half_extent))[..., 2]


def surface_points(shape: str, turn: float = 0.0) -> Floats:
    """Points whose convex hull is the shape, with half-extent 1 and its centre at the origin."""
    if shape == "cube":
        angles = turn + np.pi / 4 + np.arange(4) * np.pi / 2
        rings = [(np.sqrt(2) * 0.96, 0.96), (np.sqrt(2) * 0.96, -0.96)]  # the bevel takes the corners off
    else:
        angles = np.arange(24) * np.pi / 12
        latitudes = np.linspace(-np.pi / 2, np.pi / 2, 13)
        rings = [(np.cos(a), np.sin(a)) for a in latitudes] if shape == "sphere" else [(1.0, 0.97), (1.0, -0.97)]
    return np.array([(radius * np.cos(a), radius * np.sin(a), z) for radius, z in rings for a in angles])
