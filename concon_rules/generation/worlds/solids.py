"""Where a scene's objects stand, and how its camera and lights are jittered."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from concon_rules.generation.sampler import all_kinds
from concon_rules.generation.worlds.layouts import TRIES_AN_OBJECT, Layouts, SceneJson, distances, scatter
from concon_rules.perception.world import CLEVR_WORLD, HALF_EXTENT
from concon_rules.perception.world.camera import SIDE, Camera, Floats
from concon_rules.perception.world.shapes import hull_points
from concon_rules.scenes.vocabulary import CLEVR, KINDS, as_object
from concon_rules.support.errors import ConconError

MAX_OBJECTS = 10
_LEAST_VISIBLE_SHARE = 0.5
_TRIES_A_SCENE = 200
# Lengths are in CLEVR's units.
_FLOOR_HALF_SIDE = 3  # of the square in which objects stand
_GAP = 0.25  # between objects
_CAMERA_JITTER, _LIGHT_JITTER = 0.5, 1  # along each axis
_LAMPS = 3
_CUBE_REACH = 1.3  # half-extents, from a cube's centre to its rounded corners

_HALF_EXTENTS = np.array([HALF_EXTENT[words["size"]] for words in all_kinds(CLEVR)])  # of each kind, like the next
_REACHES = _HALF_EXTENTS * [_CUBE_REACH if words["shape"] == "cube" else 1 for words in all_kinds(CLEVR)]
_SPOT = np.dtype([("centre", float, 3), ("pixels", float, 3), ("reach", float)])  # pixels: x, y and depth
_round_hull = cache(hull_points)  # of the shapes that look the same at every turn


class _Silhouette(NamedTuple):
    depth: float
    polygon: list[float]
    area: float


def arrange(kinds: Sequence[int], rng: np.random.Generator) -> SceneJson:
    """A CLEVR scene. Only places are redrawn, never objects, so visibility does not bias the attributes."""
    for _ in range(_TRIES_A_SCENE):
        camera = _jittered_camera(rng)
        objects = _place(kinds, camera, rng)
        if objects is not None:
            return _scene(objects, camera, rng)
    objects_named = ", ".join("a " + " ".join(KINDS[kind]) for kind in kinds)
    raise ConconError(f"There is no room on the floor for {objects_named}. Ask for fewer objects.")


def scatter_solids(kinds: np.ndarray, rng: np.random.Generator) -> Layouts:
    """Many CLEVR scenes before one camera. Silhouettes are slow, so only a scene that is asked for has them drawn."""
    camera = _jittered_camera(rng)

    def fits(new: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        return _apart(new, earlier) & _centres_visible(new, earlier, camera)

    spots, complete = scatter(kinds, lambda some: _random_spots(some, camera, rng), fits)

    def scene(row: int) -> SceneJson | None:
        objects = [_solid(kind, spot, rng) for kind, spot in zip(kinds[row], spots[row], strict=True)]
        if not _all_visible([_silhouette(thing, camera) for thing in objects]):
            return None
        return _scene(objects, camera, rng) | {"width": SIDE, "height": SIDE}

    return Layouts(spots["pixels"][..., :2], complete, scene)


def _jittered_camera(rng: np.random.Generator) -> Camera:
    x, y, z = (CLEVR_WORLD.camera.position + rng.uniform(-_CAMERA_JITTER, _CAMERA_JITTER, 3)).tolist()
    return replace(CLEVR_WORLD.camera, position=(x, y, z))


def _scene(objects: list[dict[str, Any]], camera: Camera, rng: np.random.Generator) -> SceneJson:
    light_jitter = rng.uniform(-_LIGHT_JITTER, _LIGHT_JITTER, (_LAMPS, 3))
    return {"objects": objects, "camera": list(camera.position), "light_jitter": light_jitter.tolist()}


def _place(kinds: Sequence[int], camera: Camera, rng: np.random.Generator) -> list[dict[str, Any]] | None:
    spots, objects = np.empty(len(kinds), _SPOT), []
    silhouettes: list[_Silhouette] = []
    for at, kind in enumerate(kinds):
        for _ in range(TRIES_AN_OBJECT):
            spots[at] = _random_spots(np.array(kind), camera, rng)
            thing = _solid(kind, spots[at], rng)
            if _apart(spots[at], spots[:at]):
                silhouette = _silhouette(thing, camera)
                if _all_visible([*silhouettes, silhouette]):
                    objects.append(thing)
                    silhouettes.append(silhouette)
                    break
        else:
            return None
    return objects


def _random_spots(kinds: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    spots = np.empty(kinds.shape, _SPOT)
    spots["centre"][..., :2] = rng.uniform(-_FLOOR_HALF_SIDE, _FLOOR_HALF_SIDE, (*kinds.shape, 2))
    spots["centre"][..., 2] = _HALF_EXTENTS[kinds]
    spots["pixels"], spots["reach"] = camera.project(spots["centre"]).round(2), _REACHES[kinds]
    return spots


def _solid(kind: int, spot: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    centre, turn = spot["centre"].tolist(), float(rng.uniform(0, 360))
    return {**as_object(kind), "3d_coords": centre, "rotation": turn, "pixel_coords": spot["pixels"].tolist()}


def _apart(new: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return (distances(new["centre"], earlier["centre"]) >= new["reach"] + earlier["reach"] + _GAP).all(axis=-1)


def _centres_visible(new: np.ndarray, earlier: np.ndarray, camera: Camera) -> np.ndarray:
    """A quick stand-in for `_all_visible`: one convex object that leaves another's centre free hides half at most."""
    depth, other_depth = new["pixels"][..., 2], earlier["pixels"][..., 2]
    nearer_radius = camera.focal * np.where(depth < other_depth, new["reach"] / depth, earlier["reach"] / other_depth)
    in_image = ((new["pixels"][..., :2] > 0) & (new["pixels"][..., :2] < SIDE)).all(axis=(1, 2))
    return in_image & (distances(new["pixels"], earlier["pixels"]) >= nearer_radius).all(axis=-1)


def outline(thing: dict[str, Any], camera: Camera) -> Floats:
    """The corners of an object's silhouette, in pixels."""
    shape = thing["shape"]
    unit = hull_points(shape, np.radians(thing["rotation"])) if shape == "cube" else _round_hull(shape)
    points = camera.project(unit * thing["3d_coords"][2] + thing["3d_coords"])[:, :2]
    return points[ConvexHull(points).vertices]


def _silhouette(thing: dict[str, Any], camera: Camera) -> _Silhouette:
    corners = outline(thing, camera)
    x, y = corners.T
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    return _Silhouette(thing["pixel_coords"][2], corners.ravel().tolist(), area)


def _all_visible(silhouettes: list[_Silhouette]) -> bool:
    canvas = Image.new("L", (SIDE, SIDE))
    far_to_near = sorted(silhouettes, key=lambda silhouette: -silhouette.depth)
    for number, silhouette in enumerate(far_to_near, start=1):
        ImageDraw.Draw(canvas).polygon(silhouette.polygon, fill=number)
    shown = zip(canvas.histogram()[1:], far_to_near, strict=False)
    return all(pixels >= _LEAST_VISIBLE_SHARE * silhouette.area for pixels, silhouette in shown)
