"""Perceived objects against annotated ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reading import read_scenes
from concon_rules.scenes.scene import Thing
from concon_rules.scenes.vocabulary import Vocabulary


def compare_scenes(scenes: Sequence[Any], percepts: Sequence[Percept], vocabulary: Vocabulary) -> dict[str, float]:
    """An annotated object pairs with a perceived one when its centre lies within that one's radius.

    The scenes may have words that the run lacks. Attributes that either side lacks are not compared.
    """
    annotated = read_scenes(scenes, replace(vocabulary, inferred=True, exhaustive=False))
    names = [name for name in vocabulary if any(name in thing.words for scene in annotated for thing in scene.things)]

    def kind(thing: Thing) -> list[str]:
        words = (thing.words.get(name, "").lower() for name in names)
        return [vocabulary.synonyms.get(word, word) for word in words]

    pairs, exact = [], 0
    for scene, percept in zip(annotated, percepts, strict=True):
        true, seen = scene.things, percept.scene.things
        exact += sorted(map(kind, true)) == sorted(map(kind, seen))
        if true and seen and percept.scene.placed:
            distances = cdist(*([thing.place for thing in things] for things in (true, seen)))
            gaps = np.minimum(distances / [max(detection.radius, 1e-9) for detection in percept.seen], 1)
            pairs += [(true[a], seen[b]) for a, b in zip(*linear_sum_assignment(gaps), strict=True) if gaps[a, b] < 1]
    agreed = {name: sum(kind(a)[at] == kind(b)[at] for a, b in pairs) for at, name in enumerate(names)}
    return {
        "recall": len(pairs) / max(1, sum(len(scene.things) for scene in annotated)),
        "precision": len(pairs) / max(1, sum(len(percept.seen) for percept in percepts)),
        **{name: right / max(1, len(pairs)) for name, right in agreed.items()},
        "exact_scenes": exact / len(scenes),
    }
