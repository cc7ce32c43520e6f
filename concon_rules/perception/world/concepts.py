"""Add to a world the shapes, sizes and colours that a task's clear objects show. Known ones stay as they are.

Measurements are clustered into the few values that they scatter around, and colours get their common names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from PIL.ImageColor import getrgb
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN

from concon_rules.perception.world import ALBEDO, CLEVR_WORLD, RGB, Colour, Shape, Size, World
from concon_rules.perception.world.blobs import Blob
from concon_rules.perception.world.camera import Floats
from concon_rules.perception.world.colours import LINEAR, LUMA, hue_angle, lab
from concon_rules.perception.world.shapes import Fit
from concon_rules.scenes.vocabulary import MATERIALS

_FEWEST, _LEAST_SHARE = 4, 0.015  # of the measurements: fewer are taken for errors
_FEWEST_NEIGHBOURS, _NEIGHBOUR_SHARE = 3, 0.003  # so that stragglers do not join two clusters
_MOST_WITHIN = 90  # percent of a cluster lie within its radius

_SIZE_NAMES = ("tiny", "small", "medium", "large", "huge")
_FIRST_SIZE_NAMES = {
    1: ("medium",),  # never shown: a size that has not varied has no name yet
    2: ("small", "large"),
    3: ("small", "medium", "large"),
    4: ("tiny", "small", "large", "huge"),
    5: _SIZE_NAMES,
}
# Drawing programs differ in what they hold equal across shapes: the width, the area, or the circle around them.
_SHAPE_SHIFTS = np.linspace(-0.4, 0.4, 81)  # in log half-extent
_SHIFT_BANDWIDTH, _SHIFT_COST = 0.05, 0.3

# A name covers more than one shade. CLEVR's own colours are added to these.
_SHADES = {
    "black": "000000 202020",
    "gray": "484848 808080 b4b4b4",
    "white": "ffffff e8e8e8",
    "red": "ff0000 dc283c e6463c 8b0000",
    "orange": "ff8c00 ffa500 e6731e ff6400 f0a050",
    "yellow": "ffff00 ffd700 e6c828 f5f078",
    "green": "008000 00c800 00ff00 32aa46 78c83c 004b14 28b478 96e696",
    "cyan": "00ffff 00c8e6 40e0d0 a0f0f0",
    "teal": "008080 14968c 0f5f64",
    "blue": "0000ff 000080 1e78dc 4682b4 1e4682 78b4f0 2323aa",
    "purple": "800080 9400d3 643ca0 a064d2 4b0082 c8a0f0",
    "magenta": "ff00ff c800b4 c82882",
    "pink": "ffc0cb ff69b4 f08caa ff1493",
    "brown": "8b4513 a0692d 5a3719",
    "beige": "dcc8a0 d2b48c",
    "olive": "808000 6b7d23",
}
_ANCHORS = [(name, getrgb(f"#{shade}")) for name, shades in _SHADES.items() for shade in shades.split()]
_CLEARLY_LIGHTER = 8  # in CIELAB's lightness
_ALMOST_AS_NEAR = 15  # in CIELAB


class Resolution(NamedTuple):
    """Distances, in the measurements' own unit."""

    link: float  # measurements this close belong together
    apart: float  # closer clusters could not be told apart in an image, and are one
    widest: float  # a cluster of a larger radius is a continuum, and is cut in two


def enough(total: int) -> float:
    """How many of some objects must share a value for it to be a concept."""
    return max(_FEWEST, _LEAST_SHARE * total)


def new_clusters(points: Floats, known: Floats, resolution: Resolution) -> list[np.ndarray]:
    """The rows of each cluster of `points` that lies apart from the `known` centres, largest first."""
    neighbours = max(_FEWEST_NEIGHBOURS, round(_NEIGHBOUR_SHARE * len(points)))
    numbers = DBSCAN(resolution.link, min_samples=neighbours).fit_predict(points)
    groups = _merged([np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)], points, resolution)
    groups = [part for group in groups for part in _narrow_parts(group, points, resolution)]
    return [
        group
        for group in sorted(groups, key=len, reverse=True)
        if len(group) >= enough(len(points))
        and (np.linalg.norm(known - np.median(points[group], axis=0), axis=1) >= resolution.apart).all()
    ]


def _merged(groups: list[np.ndarray], points: Floats, resolution: Resolution) -> list[np.ndarray]:
    """Join the nearest two until all lie apart."""
    while len(groups) > 1:
        centres = np.array([np.median(points[group], axis=0) for group in groups])
        gaps = np.linalg.norm(centres[:, None] - centres, axis=-1) + np.diag([np.inf] * len(groups))
        if gaps.min() >= resolution.apart:
            break
        pair = divmod(int(gaps.argmin()), len(groups))
        groups = [np.concatenate([groups[at] for at in pair]), *(g for at, g in enumerate(groups) if at not in pair)]
    return groups


def _narrow_parts(group: np.ndarray, points: Floats, resolution: Resolution) -> list[np.ndarray]:
    distances = np.linalg.norm(points[group] - np.median(points[group], axis=0), axis=1)
    if np.percentile(distances, _MOST_WITHIN) <= resolution.widest:
        return [group]
    halves = fcluster(linkage(points[group], "ward"), 2, "maxclust")
    if halves.min() == halves.max():
        return [group]
    return [part for half in (1, 2) for part in _narrow_parts(group[halves == half], points, resolution)]


_SIZES = Resolution(link=0.04, apart=0.24, widest=0.35)  # in log half-extent
HUES = Resolution(link=3, apart=10, widest=20)  # of solids, in degrees
FLAT_COLOURS = Resolution(link=6, apart=12, widest=30)  # in CIELAB


def with_concepts(world: World, blobs: Sequence[Blob], fits: Sequence[Fit], shapes: Sequence[str]) -> World:
    """`fits` number their shapes by `shapes`."""
    names = np.array([shapes[fit.shape] for fit in fits])
    extents = np.log(world.camera.half_extent([fit.centre for fit in fits], [fit.radius for fit in fits]))
    grown = _with_shapes(world, names, extents)
    sized = np.concatenate([np.zeros(0), *(extents[names == s.name] - np.log(s.scale) for s in grown)])
    if not len(sized):
        return world
    sizes, colours = _with_sizes(world.sizes, sized), world.colours + _new_colours(world, blobs)
    if (sizes, colours, grown) == (world.sizes, world.colours, world.shapes):
        return world
    origin = "extended" if world.is_preset else world.origin
    return replace(world, sizes=sizes, colours=colours, shapes=grown, origin=origin)


def with_materials(world: World, shown: Sequence[str]) -> World:
    """Too few objects to show any material are taken for the first."""
    return replace(world, materials=tuple(dict.fromkeys([*world.materials, *shown])) or MATERIALS[:1])


def with_gray(world: World) -> World:
    if world.is_flat or world.has_gray:
        return world
    (name,) = name_colours([ALBEDO["gray"]], world.albedos_by_name)
    return replace(world, colours=(*world.colours, Colour(name, ALBEDO["gray"])))


def _with_shapes(world: World, names: np.ndarray, extents: Floats) -> tuple[Shape, ...]:
    shapes = list(world.shapes)
    found, counts = np.unique(names, return_counts=True)
    for name in found[np.argsort(-counts, kind="stable")].tolist():
        if name not in world.words["shape"] and (names == name).sum() >= enough(len(names)):
            known = [np.log(world.half_extents), *(extents[names == s.name] - np.log(s.scale) for s in shapes)]
            shapes.append(Shape(name, round(float(np.exp(_shift(extents[names == name], np.concatenate(known)))), 3)))
    return tuple(shapes)


def _shift(own: Floats, known: Floats) -> float:
    """By how much one shape's log sizes lie above those of the others. Which sizes occur counts, not how often."""
    if not len(known):
        return 0.0
    own, known = (np.unique(values.round(2)) for values in (own, known))
    gaps = np.abs(own[None, :, None] - _SHAPE_SHIFTS[:, None, None] - known)
    agreement = sum(np.exp(-((gaps.min(axis) / _SHIFT_BANDWIDTH) ** 2) / 2).mean(axis=1) for axis in (1, 2))
    return float(_SHAPE_SHIFTS[(agreement - _SHIFT_COST * np.abs(_SHAPE_SHIFTS)).argmax()])


def _with_sizes(known: tuple[Size, ...], extents: Floats) -> tuple[Size, ...]:
    centres = np.log([size.half_extent for size in known]).reshape(-1, 1)
    groups = new_clusters(extents[:, None], centres, _SIZES)
    new = [float(f"{np.exp(np.median(extents[group])):.4g}") for group in groups]
    if len(known) < 2:
        every = [size.half_extent for size in known] + new
        names = _FIRST_SIZE_NAMES.get(len(every)) or [f"size-{rank + 1}" for rank in range(len(every))]
        return tuple(Size(names[sorted(every).index(extent)], extent) for extent in every)
    for extent in new:
        known += (Size(_later_size_name(extent, known), extent),)
    return known


def _later_size_name(extent: float, known: Sequence[Size]) -> str:
    """A free name that keeps the order of those already given."""
    rank_of = {name: rank for rank, name in enumerate(_SIZE_NAMES)}
    ranked = [(rank_of[size.name], size.half_extent) for size in known if size.name in rank_of]
    fitting = [n for n, own in rank_of.items() if all((own - rank) * (extent - other) > 0 for rank, other in ranked)]
    numbered = (f"size-{number}" for number in count(len(known) + 1))
    taken = {size.name for size in known}
    return next(name for names in (fitting, numbered) for name in names if name not in taken)


def _new_colours(world: World, blobs: Sequence[Blob]) -> tuple[Colour, ...]:
    if world.is_flat:
        values = np.array([np.median(blob.colours, axis=0) for blob in blobs])
        groups = new_clusters(lab(values), lab(255 * world.albedos), FLAT_COLOURS)
        albedos = [_as_rgb(np.median(values[group], axis=0)) for group in groups]
    else:
        values = np.array([np.median(LINEAR[blob.colours], axis=0) for blob in blobs])
        groups = new_clusters(_on_hue_circle(values), _on_hue_circle(world.chromatic_albedos), HUES)
        albedos = [_albedo(np.median(values[group], axis=0), world) for group in groups]
    names = name_colours(albedos, world.albedos_by_name)
    return tuple(map(Colour, names, albedos))


def _on_hue_circle(linear: Floats) -> Floats:
    """Points whose distances are about their hues' differences in degrees."""
    angles = np.radians(hue_angle(linear))
    return np.degrees(np.column_stack([np.cos(angles), np.sin(angles)]))


def _albedo(linear: Floats, world: World) -> RGB:
    """The floor, which the same lamps light, is taken for white."""
    return _as_rgb(255 * linear / max(LINEAR[list(world.background)] @ LUMA, linear.max()))


def _as_rgb(values: Floats) -> RGB:
    red, green, blue = (round(float(value)) for value in values)
    return red, green, blue


_ANCHORS += CLEVR_WORLD.albedos_by_name.items()


def name_colours(new: Sequence[RGB], known: Mapping[str, RGB]) -> list[str]:
    """A different name for each new colour. Of two that are nearest to one name, the nearer gets it."""
    distances = [_distances(colour) for colour in new]
    named, names = dict(known), {}
    for at in sorted(range(len(new)), key=lambda at: min(distances[at].values())):
        names[at] = _free_name(new[at], distances[at], named)
        named[names[at]] = new[at]
    return [names[at] for at in range(len(new))]


def _distances(colour: RGB) -> dict[str, float]:
    """To each name's nearest shade, nearest first."""
    gaps = np.linalg.norm(lab([shade for _, shade in _ANCHORS]) - lab(colour), axis=1)
    nearest: dict[str, float] = {}
    for at in gaps.argsort():
        nearest.setdefault(_ANCHORS[at][0], float(gaps[at]))
    return nearest


def _free_name(colour: RGB, distances: Mapping[str, float], taken: Mapping[str, RGB]) -> str:
    best = next(iter(distances))
    if best not in taken:
        return best
    lighter = lab(colour)[0] - lab(taken[best])[0]
    shaded = f"{'light' if lighter > 0 else 'dark'} {best}"
    near = [name for name, distance in distances.items() if distance < distances[best] + _ALMOST_AS_NEAR]
    options = [shaded, *near] if abs(lighter) > _CLEARLY_LIGHTER else [*near, shaded]
    numbered = (f"{best}-{number}" for number in count(2))
    return next(name for names in (options, numbered) for name in names if name not in taken)
