"""The learner's arguments: lists of scenes and labels, or a frame with a row an object."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from concon_rules.scenes.containers import is_frame, is_series
from concon_rules.scenes.labels import Label, read_labels
from concon_rules.scenes.reading import listed_scenes
from concon_rules.scenes.tables import TableScene, frame_scenes, split_of, task_order
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.errors import ConconError, warn

Labelled = tuple[list[Any], list[Label]]


def unlabelled_scenes(scenes: Any) -> list[Any]:
    return [scene.content for scene in frame_scenes(scenes)] if is_frame(scenes) else listed_scenes(scenes)


def labelled_scenes(scenes: Any, labels: Any) -> Labelled:
    if is_frame(scenes):
        return _labelled(_with_labels(scenes, labels))
    given = listed_scenes(scenes)
    if labels is None and given and all(isinstance(scene, dict) and "label" in scene for scene in given):
        labels = [scene["label"] for scene in given]
    return given, _one_each(read_labels(labels), len(given))


def training_tasks(scenes: Any, labels: Any) -> list[Labelled]:
    """One task, or a frame's training rows by their `task` column."""
    if not is_frame(scenes):
        return [labelled_scenes(scenes, labels)]
    rows = _with_labels(scenes, labels)
    training = [scene for scene in rows if split_of(scene, "The frame") == "train"]
    if len(training) < len(rows):
        warn(f"Left out {len(rows) - len(training):,} scenes of the frame whose split is not train.")
    tasks = task_order([scene.task or "" for scene in training]) or [""]
    if "" in tasks and len(tasks) > 1:
        raise ConconError("Some rows of the frame have a task and others have none. Fill in the column.")
    return [_labelled([scene for scene in training if (scene.task or "") == task]) for task in tasks]


def read_weights(given: Any, scenes: int) -> np.ndarray | None:
    if given is None:
        return None
    problem = ConconError(f"sample_weight must be {scenes} numbers, one a scene: none below 0, and not all 0.")
    try:
        weights = np.asarray(given, float).reshape(scenes)
    except (TypeError, ValueError, OverflowError):
        raise problem from None
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise problem
    return weights


def _labelled(scenes: list[TableScene]) -> Labelled:
    if unlabelled := [scene.name for scene in scenes if scene.label is None]:
        raise ConconError(f"Scene {unlabelled[0]!r} of the frame has no label. Give labels, or a column named label.")
    return [scene.content for scene in scenes], read_labels([scene.label for scene in scenes])


def _with_labels(frame: Any, labels: Any) -> list[TableScene]:
    """`labels` has one for each row, or for each scene: by its name, or in the order of the scenes' first rows."""
    scenes = frame_scenes(frame)
    if labels is None:
        return scenes
    if is_frame(labels) and labels.shape[1] == 1:
        labels = labels.iloc[:, 0]
    if isinstance(labels, Mapping) or (is_series(labels) and _names_scenes(labels.index, frame, scenes)):
        by_name = {as_text(name): label for name, label in labels.items()}
        given = [by_name.get(as_text(scene.name)) for scene in scenes]
    elif len(given := list(read_labels(labels))) == len(frame) != len(scenes):
        return frame_scenes(
            frame.drop(columns=[c for c in frame.columns if str(c).strip().lower() == "label"]).assign(label=given)
        )
    for scene, label in zip(scenes, _one_each(given, len(scenes)), strict=True):
        scene.label = label
    return scenes


def _names_scenes(index: Any, frame: Any, scenes: list[TableScene]) -> bool:
    """Whether a series' index holds the scenes' names, rather than positions or the frame's own rows."""
    if str(index.name).strip().lower() == "scene":
        return True
    is_positional = index.equals(frame.index) or list(index) == list(range(len(index)))
    return not is_positional and set(map(as_text, index)) == {as_text(scene.name) for scene in scenes}


def _one_each(labels: list[Any], scenes: int) -> list[Any]:
    if len(labels) != scenes:
        raise ConconError(f"There are {scenes} scenes and {len(labels)} labels. Give one label a scene.")
    return labels
