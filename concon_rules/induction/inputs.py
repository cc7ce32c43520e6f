"""The learner's arguments: lists of scenes and labels, or a frame with a row an object."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from concon_rules.scenes.labels import Label, read_labels
from concon_rules.scenes.reader import listed_scenes
from concon_rules.scenes.tables import TableScene, frame_scenes, split_of, task_order
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.containers import is_frame, is_listing, is_series
from concon_rules.support.errors import ConconError, kind_of, warn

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


def training_tasks(scenes: Any, labels: Any, tasks: Any = None) -> list[Labelled]:
    """The scenes by their task, which `tasks` gives, or else a frame's column. Of a frame, only the training rows."""
    if not is_frame(scenes):
        given, read = labelled_scenes(scenes, labels)
        names = [""] * len(given) if tasks is None else _task_names(tasks, len(given))
        members = [[at for at, own in enumerate(names) if own == name] for name in task_order(names) or [""]]
        return [([given[at] for at in own], [read[at] for at in own]) for own in members]
    if is_per_row := tasks is not None and is_listing(tasks) and len(tasks := list(tasks)) == len(scenes):
        scenes = _with_column(scenes, "task", _task_names(tasks, len(scenes)))
    rows = _with_labels(scenes, labels)
    for scene, name in (
        zip(rows, _task_names(tasks, len(rows)), strict=True) if not (tasks is None or is_per_row) else ()
    ):
        scene.task = name
    training = [scene for scene in rows if split_of(scene, "The frame") == "train"]
    if len(training) < len(rows):
        warn(f"Left out {len(rows) - len(training):,} scenes of the frame whose split is not train.")
    order = task_order([scene.task or "" for scene in training]) or [""]
    if "" in order and len(order) > 1:
        raise ConconError("Some rows of the frame have a task and others have none. Fill in the column.")
    return [_labelled([scene for scene in training if (scene.task or "") == task]) for task in order]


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
        return frame_scenes(_with_column(frame, "label", given))
    for scene, label in zip(scenes, _one_each(given, len(scenes)), strict=True):
        scene.label = label
    return scenes


def _with_column(frame: Any, name: str, values: list[Any]) -> Any:
    return frame.drop(columns=[c for c in frame.columns if str(c).strip().lower() == name]).assign(**{name: values})


def _task_names(tasks: Any, scenes: int) -> list[str]:
    if not is_listing(tasks):
        raise ConconError(f"The tasks are {kind_of(tasks)}. Give a list with the task of each scene, as [0, 0, 1].")
    given = list(tasks)
    if len(given) != scenes:
        raise ConconError(f"There are {scenes} scenes and {len(given)} entries in tasks. Give the task of each scene.")
    names = [None if is_listing(task) else as_text(task) for task in given]
    if None in names:
        raise ConconError(
            f"The task of scene {names.index(None)} is {given[names.index(None)]!r}. Give a number or a name."
        )
    return list(map(str, names))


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
