"""A run's `run.json`, and the files beside it that carry no version of their own.

What an earlier version did not record stays empty. Reports before version 8 have no `training` or `correlates`, and
those of versions 1 and 2 no evidence or strengths. Runs begun in those two keep their cut-outs for good, and do not
know whether they are unfinished.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from concon_rules.migrations import Chain, Json, fill

_CLEVR_ALBEDOS = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}
_CLEVR_SHAPES = ("sphere", "cylinder", "cube")
_CLEVR_WORLD = {  # as format 5 writes it
    "family": "solid",
    "camera": {"position": (7.48, -6.51, 5.34), "focal": 245.0},
    "sizes": [{"name": "small", "half_extent": 0.35}, {"name": "large", "half_extent": 0.7}],
    "colours": [{"name": name, "albedo": albedo} for name, albedo in _CLEVR_ALBEDOS.items()],
    "materials": ("rubber", "metal"),
    "shapes": [{"name": name, "scale": 1.0} for name in _CLEVR_SHAPES],
    "background": (128, 128, 128),
    "framing": {"aspect": 1.0, "zoom": 1.0, "plain_padding": False},
    "origin": "preset",
}


def _to_2(run: Json) -> None:
    """Users' own words, classes and limits of the search."""
    fill(run["settings"], from_objects=False, labels=None, language={})
    for score in _scores(run):
        fill(score, by_class={})


def _to_3(run: Json) -> None:
    """Corrections, and unfinished runs."""
    fill(run, pending={}, revision=0)
    for task in run["tasks"]:
        fill(task, scored_rule=None)


def _to_4(run: Json) -> None:
    """Held-out examples are compared with the training examples."""
    for task in run["tasks"]:
        fill(task, overlap=None)


def _to_5(run: Json) -> None:
    """Learned worlds, and users' own perceivers. Until then, every image was of CLEVR's world."""
    fill(run, perceiver=None)
    has_networks = "weights" in run["sha256"] and run["perceiver"] is None
    run.update({"world": _CLEVR_WORLD} if has_networks else {"world": None, "vocabulary": None})
    fill(run["settings"], world="clevr")
    for task in run["tasks"]:
        fill(task, unconfounded_doubt=None)


def _to_6(run: Json) -> None:
    """The networks are validated, and images inspected."""
    for task in run["tasks"]:
        fill(task, agreement=None)
        if task["quality"]:
            fill(task["quality"], mismatches={})


def _to_7(run: Json) -> None:
    """The order of tasks, recipes, confusions and groups."""
    fill(run["settings"], order=None, recipe=None, data_seed=None)
    for score in _scores(run):
        fill(score, confusions={}, groups=[])


def _to_8(run: Json) -> None:
    """The tasks of one file may be counted together, columns and a detector may be named, and inputs are noted."""
    fill(run["settings"], continual=False, target=None, task_column=None, ignore=[])
    fill(run["settings"], min_score=0.0, categories={}, is_val_unused=False)
    fill(run["settings"], detector=None, words=[], detector_revision=None, detector_threshold=0.5)
    fill(run, inputs=[])
    for task in run["tasks"]:
        fill(task, tasks_at_hand=1)
        if task["quality"]:
            fill(task["quality"], is_complete=True)


RUN = Chain(_to_2, _to_3, _to_4, _to_5, _to_6, _to_7, _to_8)


def _scores(run: Json) -> Iterator[Json]:
    for task in run["tasks"]:
        yield from filter(None, (task["training_score"], *task["scores"].values(), task.get("unconfounded")))


def upgraded_intent(settings: Any) -> Any:
    """The settings of a `fit` that has finished no task. Their other later fields are at today's defaults."""
    return {"world": "clevr"} | settings if isinstance(settings, dict) else settings


def upgraded_parts(parts: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """Cut-outs from before format 5 are of networks that knew CLEVR's shapes.

    This goes by their content, since a correction saves a run in today's format and leaves its cut-outs as they are.
    """
    try:
        cutouts = load(parts["cutouts"])
    except (SafetensorError, KeyError):  # the perceiver says what is wrong
        return parts
    if "materials_known" not in cutouts or "shapes_known" in cutouts:
        return parts
    return {**parts, "cutouts": save(cutouts | {"shapes_known": np.ones(len(_CLEVR_SHAPES), bool)})}
