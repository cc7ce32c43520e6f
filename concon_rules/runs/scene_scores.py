"""Perceived objects against annotated ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from concon_rules.scenes.clevr import ATTRIBUTES, as_kind
from concon_rules.scenes.percepts import Percept


def compare_scenes(scenes: Sequence[list[dict[str, Any]]], percepts: Sequence[Percept]) -> dict[str, float]:
    """An annotated object pairs with a perceived one when its centre lies within that one's radius."""
    pairs, exact = [], 0
    for scene, percept in zip(scenes, percepts, strict=True):
        seen = percept.objects()
        exact += sorted(map(as_kind, scene)) == sorted(map(as_kind, seen))
        if scene and seen:
            distances = cdist(*([thing["pixel_coords"][:2] for thing in things] for things in (scene, seen)))
            gaps = np.minimum(distances / [detection.radius for detection in percept.seen], 1)
            pairs += [(scene[a], seen[b]) for a, b in zip(*linear_sum_assignment(gaps), strict=True) if gaps[a, b] < 1]
    return {
        "recall": len(pairs) / max(1, sum(map(len, scenes))),
        "precision": len(pairs) / max(1, sum(len(percept.seen) for percept in percepts)),
        **{name: sum(a[name] == b[name] for a, b in pairs) / max(1, len(pairs)) for name in ATTRIBUTES},
        "exact_scenes": exact / len(scenes),
    }
