"""The learner's arguments: lists of scenes and labels, or a table with a row an object or a row an example."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from concon_rules.scenes.inference import FEW_NUMBERS
from concon_rules.scenes.labels import Label, read_labels
from concon_rules.scenes.reader import listed_scenes
from concon_rules.scenes.scores import with_scores_marked
from concon_rules.scenes.splits import task_order
from concon_rules.scenes.tables import (
    Columns,
    Table,
    TableScene,
    as_table,
    is_row,
    of_records,
    require_flat,
    split_of,
    table_scenes,
)
from concon_rules.scenes.vocabulary import Vocabulary, as_text
from concon_rules.support.containers import grouped, is_frame, is_listing, is_series
from concon_rules.support.errors import ConconError, kind_of, warn

_LEAST_COUNTED = 0.25  # of a class's scenes. Balanced weights leave half or more
_MOST_REPEATS = 20  # of a scene, on average. Larger whole weights are no counts


class Labelled(NamedTuple):
    scenes: list[Any]
    labels: list[Label]
    weights: np.ndarray | None = None  # how many times each scene counts


class Scenes(NamedTuple):
    scenes: list[Any]
    labels: list[Label] | None
    tasks: list[str] | None


def as_scenes(frame: Any, target: str | None = None) -> Scenes:
    """The scenes, labels and tasks of a frame with a row an object, as lists with one item a scene.

    Any of scikit-learn's splitters and scorers can take those. `target` names the label column, if that is not `label`.
    """
    if (table := as_table(frame)) is None:
        raise ConconError(f"as_scenes was given {kind_of(frame)}. Give a data frame.")
    listed = table_scenes(table, Columns(target, are_required=True))
    labels = _labelled(listed).labels if any(scene.label is not None for scene in listed) else None
    tasks = _task_names([scene.task for scene in listed], len(listed)) if any(each.task for each in listed) else None
    return Scenes([scene.content for scene in listed], labels, tasks)


def opened(scenes: Any, vocabulary: Vocabulary | None = None, columns: Sequence[str] = ()) -> Table | list[Any]:
    """`vocabulary` and `columns` are those that were learned, if any were. Columns without names go by position."""
    if (table := as_table(scenes)) is None:
        listed = listed_scenes(scenes)
        if not (listed and (vocabulary is None or vocabulary.is_table) and all(map(is_row, listed))):
            return with_scores_marked(listed)
        table = of_records(listed, "The list of rows")
    if table.is_flat and vocabulary is not None:
        require_flat(vocabulary, table.source)
    was_named = list(columns) != [f"x{at}" for at in range(len(columns))]
    if not (columns and table.is_flat) or (table.is_named and (was_named or {*columns} <= {*table.header})):
        return table
    if len(table.header) != len(columns):
        raise ConconError(
            f"X has {len(table.header)} features, but RuleLearner is expecting {len(columns)} features as input. "
            "Give the columns that it learned from, in their order."
        )
    return replace(table, header=columns)


def unlabelled_scenes(scenes: Table | list[Any]) -> list[Any]:
    return [scene.content for scene in table_scenes(scenes)] if isinstance(scenes, Table) else scenes


def labelled_scenes(scenes: Table | list[Any], labels: Any) -> Labelled:
    if isinstance(scenes, Table):
        return _labelled(_with_labels(scenes, labels))
    if labels is None and scenes and all(isinstance(scene, dict) and "label" in scene for scene in scenes):
        labels = [scene["label"] for scene in scenes]
    return Labelled(scenes, _one_each(read_labels(labels), len(scenes)))


def training_tasks(scenes: Table | list[Any], labels: Any, tasks: Any = None, weights: Any = None) -> list[Labelled]:
    """The scenes by their task, which `tasks` gives, or else a table's column. Of a table, only the training rows."""
    if isinstance(scenes, Table):
        listed = _with_tasks(scenes, labels, tasks)
        if scenes.is_flat and labels is not None:
            _warn_of_reserved_names(scenes, listed, has_tasks=tasks is not None)
        weights = read_weights(weights, listed, scenes)
        kept = [at for at, scene in enumerate(listed) if split_of(scene, scenes.source) == "train"]
        if len(kept) < len(listed):
            warn(f"Left out {len(listed) - len(kept):,} scenes of the frame whose split is not train.")
        given, read, _ = _labelled([listed[at] for at in kept])
        names, weights = [listed[at].task or "" for at in kept], None if weights is None else weights[kept]
        if "" in names and any(names):
            raise ConconError("Some rows of the frame have a task and others have none. Fill in the column.")
    else:
        given, read, _ = labelled_scenes(scenes, labels)
        names = [""] * len(given) if tasks is None else _task_names(tasks, len(given))
        weights = read_weights(weights, given)
    counts = None if weights is None else _as_counts(weights)
    if counts is not None:
        _warn_of_light_classes(read, counts)
    counted = [at for at in range(len(given)) if counts is None or counts[at]]
    by_name = {names[own[0]]: own for own in grouped(counted, names.__getitem__)}
    members = [by_name[name] for name in task_order(by_name)] or [[]]
    return [
        Labelled([given[at] for at in own], [read[at] for at in own], None if counts is None else counts[own])
        for own in members
    ]


def read_weights(given: Any, scenes: Sequence[Any], table: Any = None) -> np.ndarray | None:
    """One a scene. Beside a table they may be one a row, and a scene then has its first row's."""
    if given is None:
        return None
    problem = ConconError(
        f"sample_weight must be {len(scenes)} numbers, one a scene: none below zero, and not all zero."
    )
    try:
        weights = np.asarray(given, float)
    except (TypeError, ValueError, OverflowError):
        raise problem from None
    if isinstance(table, Table) and weights.shape == (len(table.rows),):
        weights = weights[[scene.row for scene in table_scenes(table)]] if len(weights) != len(scenes) else weights
    if weights.shape not in ((len(scenes),), (len(scenes), 1)):
        raise problem
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise problem
    return weights.ravel()


def _as_counts(weights: np.ndarray) -> np.ndarray:
    """Small whole numbers are counts already. Others say only what matters more, so they add no evidence."""
    if (weights == weights.round()).all() and weights.mean() <= _MOST_REPEATS:
        return weights
    shares = weights / weights.max()
    return shares * np.count_nonzero(shares) / max(shares.sum(), 1)


def _warn_of_light_classes(labels: Sequence[Label], counts: np.ndarray) -> None:
    for label in dict.fromkeys(labels):
        own = counts[[each == label for each in labels]]
        if own.sum() < _LEAST_COUNTED * np.count_nonzero(own):
            warn(
                f"By their weights, the {np.count_nonzero(own):,} scenes of class {label} count as {own.sum():.0f}, "
                "so the rule may lack a part. Give less uneven weights."
            )


def _warn_of_reserved_names(table: Table, rows: Sequence[TableScene], has_tasks: bool) -> None:
    """Beside `y`, a column called label or Task may well be meant as a feature."""
    own = table.column("label")
    if own is not None and [_as_label(row.label) for row in rows] != list(map(_as_label, own)):
        warn("X has a column named label that is not y. That name is reserved, so it is left out. Rename it to use it.")
    tasks = {row.task for row in rows}
    if not has_tasks and tasks != {None} and ("task" not in table.header or len(tasks) > FEW_NUMBERS):
        warn(f"The column named task divides X into {len(tasks):,} tasks. Rename it to use it as a feature.")


def _as_label(cell: Any) -> str | None:
    return as_text(int(cell) if isinstance(cell, bool | np.bool_) else cell)


def _labelled(scenes: list[TableScene]) -> Labelled:
    if unlabelled := [scene.name for scene in scenes if scene.label is None]:
        raise ConconError(
            f"Scene {unlabelled[0]!r} of the frame has no label: RuleLearner requires y to be passed, "
            "but the target y is None. Give labels, or a column named label."
        )
    return Labelled([scene.content for scene in scenes], read_labels([scene.label for scene in scenes]))


def _with_tasks(table: Table, labels: Any, tasks: Any) -> list[TableScene]:
    """`tasks` has one for each row, or for each scene."""
    if tasks is not None and is_listing(tasks) and len(tasks := list(tasks)) == len(table.rows):
        return _with_labels(table.with_column("task", _task_names(tasks, len(table.rows))), labels)
    scenes = _with_labels(table, labels)
    for scene, name in () if tasks is None else zip(scenes, _task_names(tasks, len(scenes)), strict=True):
        scene.task = name
    return scenes


def _with_labels(table: Table, labels: Any) -> list[TableScene]:
    """`labels` has one for each row, or for each scene: by its name, or in the order of the scenes' first rows."""
    scenes = table_scenes(table)
    if labels is None:
        return scenes
    if is_frame(labels) and labels.shape[1] == 1 and hasattr(labels, "iloc"):
        labels = labels.iloc[:, 0]
    if isinstance(labels, Mapping) or (is_series(labels) and _names_scenes(labels.index, table, scenes)):
        by_name = {as_text(name): label for name, label in labels.items()}
        given = [by_name.get(as_text(scene.name)) for scene in scenes]
    elif len(given := list(read_labels(labels))) == len(table.rows) != len(scenes):
        return table_scenes(table.with_column("label", given))
    for scene, label in zip(scenes, _one_each(given, len(scenes)), strict=True):
        scene.label = label
    return scenes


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


def _names_scenes(index: Any, table: Table, scenes: list[TableScene]) -> bool:
    """Whether a series' index holds the scenes' names, rather than positions or the frame's own rows."""
    if table.is_flat:
        return False
    if str(index.name).strip().lower() == "scene":
        return True
    is_positional = index.equals(table.index) or list(index) == list(range(len(index)))
    return not is_positional and set(map(as_text, index)) == {as_text(scene.name) for scene in scenes}


def _one_each(labels: list[Any], scenes: int) -> list[Any]:
    if len(labels) != scenes:
        raise ConconError(f"There are {scenes} scenes and {len(labels)} labels. Give one label a scene.")
    return labels


class Learned:
    """The scenes of the last frame with a row an object, to notice a splitter that cut them apart. It is not saved."""

    _FEWEST_LABELS = 8  # that agree, to show that scenes of one name are one scene

    def __init__(self, table: Table, labels: Any) -> None:
        self._index = table.index
        self._scenes = {self._key(each): (self._size(each), each.label) for each in _with_labels(table, labels)}

    def warn_if_cut(self, table: Table, labels: Any = None) -> None:
        """Two frames may also each number their own scenes. Then their rows' indexes overlap, and labels disagree."""
        known = self._scenes
        shared = [scene for scene in _with_labels(table, labels) if self._key(scene) in known]
        has_indexes = self._index is not None and table.index is not None
        is_cut = has_indexes and not table.index.isin(self._index).any()
        if len(shared) >= self._FEWEST_LABELS and any(self._size(each) != known[self._key(each)][0] for each in shared):
            is_cut |= all(as_text(each.label) == as_text(known[self._key(each)][1]) for each in shared)
        if shared and is_cut:
            warn(
                f"{len(shared):,} of these scenes, such as {shared[0].name!r}, had other rows in training, "
                "so a splitter has cut them apart and the result is wrong. "
                "Split concon_rules.as_scenes(frame) instead, or use GroupKFold with groups=frame['scene']."
            )

    @staticmethod
    def _key(scene: TableScene) -> tuple[str | None, ...]:
        return scene.name, scene.task, scene.split

    @staticmethod
    def _size(scene: TableScene) -> int:
        return len(scene.content["objects"])
