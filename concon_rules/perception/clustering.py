"""Group measurements into the few values that they scatter around."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN

from concon_rules.perception.camera import Floats

_FEWEST, _LEAST_SHARE = 4, 0.015  # of the measurements: fewer are taken for errors
_FEWEST_NEIGHBOURS, _NEIGHBOUR_SHARE = 3, 0.003  # so that stragglers do not join two clusters
_MOST_WITHIN = 90  # percent of a cluster lie within its radius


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
