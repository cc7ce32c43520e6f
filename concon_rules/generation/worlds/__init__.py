"""What differs between the worlds that can be generated: `solids` that `blender` renders, and `flat` shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from concon_rules.generation.worlds.blender import BlenderRenderer
from concon_rules.generation.worlds.flat import FLAT_WORDS, arrange_flat, draw_flat, scatter_flat
from concon_rules.generation.worlds.layouts import Layouts, SceneJson
from concon_rules.generation.worlds.solids import arrange, scatter_solids
from concon_rules.scenes.vocabulary import CLEVR, Vocabulary


@dataclass(frozen=True)
class GeneratedWorld:
    """Objects are given as kinds: positions in `all_kinds(vocabulary)`."""

    vocabulary: Vocabulary
    confounders: tuple[str, ...]  # by default
    arrange: Callable[[Sequence[int], np.random.Generator], SceneJson]  # one scene, whose places no rule speaks of
    scatter: Callable[[np.ndarray, np.random.Generator], Layouts]  # many scenes, to choose among by their places
    renderer: Callable[[], Callable[[SceneJson], Image.Image]]


WORLDS = {
    "clevr": GeneratedWorld(
        vocabulary=CLEVR,
        confounders=("large", "metal", "red"),  # the Kaggle challenge's
        arrange=arrange,
        scatter=scatter_solids,
        renderer=lambda: BlenderRenderer().render,
    ),
    "flat": GeneratedWorld(
        vocabulary=FLAT_WORDS,
        confounders=("large", "blue", "red"),
        arrange=arrange_flat,
        scatter=scatter_flat,
        renderer=lambda: draw_flat,
    ),
}
