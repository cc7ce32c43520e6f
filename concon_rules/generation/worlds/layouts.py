"""Place the objects of many scenes at once, by random sequential addition."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

SceneJson = dict[str, Any]

TRIES_AN_OBJECT = 60


class Layouts(NamedTuple):
    places: np.ndarray  # (scenes, objects, 2), in pixels
    complete: np.ndarray  # the scenes in which every object found room
    scene: Callable[[int], SceneJson | None]  # one of them in full, or None if it hides an object


def scatter(
    kinds: np.ndarray,
    propose: Callable[[np.ndarray], np.ndarray],
    fits: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """A spot for each of `kinds` (scenes, objects), and the scenes in which every object found one.

    `propose` gives a random spot, as a structured array, for each of some kinds. `fits` takes the new spots
    (scenes, 1) and the earlier ones (scenes, objects so far), and says in which scenes the new one may stay.
    """
    spots, complete = propose(kinds), np.ones(len(kinds), bool)
    for at in range(kinds.shape[1]):
        waiting = np.flatnonzero(complete)
        for _ in range(TRIES_AN_OBJECT):
            waiting = waiting[~fits(spots[waiting, at, None], spots[waiting, :at])]
            if not waiting.size:
                break
            spots[waiting, at] = propose(kinds[waiting, at])
        complete[waiting] = False
    return spots, complete


def distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Between points whose last axis begins with x and y."""
    across, down = one[..., 0] - other[..., 0], one[..., 1] - other[..., 1]
    return np.sqrt(across * across + down * down)
