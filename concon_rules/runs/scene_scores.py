"""Perceived objects against annotated ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from concon_rules.percepts import Percept
from concon_rules.vocabulary import ATTRIBUTES, read_scene


def compare_scenes(scenes: Sequence[list[dict[str, Any]]], percepts: Sequence[Percept]) -> dict[str, float]:
    """An annotated object pairs with a perceived one when its centre lies within that one's radius."""
    pairs, exact = [], 0
    for scene, percept in zip(scenes, percepts, strict=True):
        seen = percept.objects()
        exact += sorted(read_scene(scene)) == sorted(percept.kinds)
        if scene and seen:
            circles = percept.circles[: len(seen)]
            gaps = np.minimum(cdist([thing["pixel_coords"] for thing in scene], circles[:, :2]) / circles[:, 2], 1)
            pairs += [(scene[a], seen[b]) for a, b in zip(*linear_sum_assignment(gaps), strict=True) if gaps[a, b] < 1]
    return {
        "recall": len(pairs) / max(1, sum(map(len, scenes))),
        "precision": len(pairs) / max(1, sum(len(percept.kinds) for percept in percepts)),
        **{name: sum(a[name] == b[name] for a, b in pairs) / max(1, len(pairs)) for name in ATTRIBUTES},
        "exact_scenes": exact / len(scenes),
    }
