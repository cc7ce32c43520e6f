"""Where a scene's objects stand, and how its camera and lights are jittered."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from concon_rules.perception.camera import SIDE, Camera, Floats
from concon_rules.perception.clevr import CLEVR_WORLD, HALF_EXTENT
from concon_rules.perception.shapes import hull_points
from concon_rules.scenes.clevr import KINDS, as_object
from concon_rules.support.errors import ConconError

MAX_OBJECTS = 10
_GAP = 0.25
_LEAST_VISIBLE_SHARE = 0.5
_SCENE_TRIES, _OBJECT_TRIES = 200, 60


class _Silhouette(NamedTuple):
    depth: float
    polygon: list[float]
    area: float


def arrange(kinds: Sequence[int], rng: np.random.Generator) -> dict[str, Any]:
    """A CLEVR scene. Only places are redrawn, never objects, so visibility does not bias the attributes."""
    for _ in range(_SCENE_TRIES):
        x, y, z = (CLEVR_WORLD.camera.position + rng.uniform(-0.5, 0.5, 3)).tolist()
        camera = replace(CLEVR_WORLD.camera, position=(x, y, z))
        objects = _place(kinds, camera, rng)
        if objects is not None:
            return {"objects": objects, "camera": [x, y, z], "light_jitter": rng.uniform(-1, 1, (3, 3)).tolist()}
    objects_named = ", ".join("a " + " ".join(KINDS[kind]) for kind in kinds)
    raise ConconError(f"There is no room on the floor for {objects_named}. Ask for fewer objects.")


def _place(kinds: Sequence[int], camera: Camera, rng: np.random.Generator) -> list[dict[str, Any]] | None:
    objects: list[dict[str, Any]] = []
    silhouettes: list[_Silhouette] = []
    for kind in kinds:
        for _ in range(_OBJECT_TRIES):
            thing: dict[str, Any] = as_object(kind)
            centre = [*rng.uniform(-3, 3, 2).tolist(), HALF_EXTENT[thing["size"]]]
            thing |= {"3d_coords": centre, "rotation": float(rng.uniform(0, 360))}
            if all(_apart(thing, other) for other in objects):
                thing["pixel_coords"] = camera.project(centre).round(2).tolist()
                silhouette = _silhouette(thing, camera)
                if _all_visible([*silhouettes, silhouette]):
                    objects.append(thing)
                    silhouettes.append(silhouette)
                    break
        else:
            return None
    return objects


def _apart(one: dict[str, Any], other: dict[str, Any]) -> bool:
    reach = sum(thing["3d_coords"][2] * (1.3 if thing["shape"] == "cube" else 1) for thing in (one, other))
    return bool(np.hypot(*np.subtract(one["3d_coords"][:2], other["3d_coords"][:2])) >= reach + _GAP)


def outline(thing: dict[str, Any], camera: Camera) -> Floats:
    """The corners of an object's silhouette, in pixels."""
    unit = hull_points(thing["shape"], np.radians(thing["rotation"]))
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
