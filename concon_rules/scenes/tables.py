"""Scenes from a table with a row an object: a CSV file's rows, or a pandas frame's."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.text import natural_key

_RESERVED = ("scene", "label", "task", "split", "x", "y")
_IMAGE_SIZE = ("width", "height")  # reserved too, when both stand beside x and y
_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass
class TableScene:
    name: str
    label: Any = None  # as the table has it
    task: str | None = None
    split: str | None = None
    content: dict[str, Any] = field(default_factory=lambda: {"objects": []})  # as a CLEVR scene


def frame_scenes(frame: Any) -> list[TableScene]:
    if "scene" in frame.index.names and "scene" not in frame.columns:
        frame = frame.reset_index("scene")
    rows = enumerate(frame.itertuples(index=False, name=None))
    return table_scenes(list(frame.columns), ((f"row {number}", row) for number, row in rows), "The frame")


def table_scenes(header: Sequence[Any], rows: Iterable[tuple[str, Sequence[Any]]], source: str) -> list[TableScene]:
    """Scenes in the order of their first rows. Each row comes with the words that say where it is."""
    columns = _columns(header, source)
    has_size = {"x", *_IMAGE_SIZE} <= {*columns}
    scenes: dict[tuple[str | None, ...], TableScene] = {}
    for where, row in rows:
        cells = {column: cell for column, cell in zip(columns, row, strict=True) if column}
        name = cells.pop("scene")
        name = name.strip() if isinstance(name, str) else as_text(name)  # as text, "1.1" and "1.10" are two scenes
        if not name:
            raise ConconError(f"{source}, {where}: the scene is empty. Name the scene of every row.")
        label = cells.pop("label", None)
        task, split = as_text(cells.pop("task", None)), as_text(cells.pop("split", None))
        scene = scenes.setdefault((name, task, split), TableScene(name, None, task, split))
        if as_text(label) is not None:
            if scene.label is not None and as_text(scene.label) != as_text(label):
                raise ConconError(
                    f"{source}, {where}: scene {name!r} has the labels {scene.label!r} and {label!r}. "
                    "Give each scene one label, and different scenes different names."
                )
            scene.label = label
        if has_size:
            _take_image_size(cells, scene, f"{source}, {where}")
        # A row with nothing else in it stands for a scene without objects.
        if any(as_text(cell) is not None for cell in cells.values()):
            scene.content["objects"].append(cells)
    return list(scenes.values())


def _take_image_size(cells: dict[str, Any], scene: TableScene, where: str) -> None:
    for side in _IMAGE_SIZE:
        length = as_text(cells.pop(side))
        if length is not None and scene.content.setdefault(side, length) != length:
            raise ConconError(
                f"{where}: scene {scene.name!r} has two {side}s. Beside x and y, width and height are the image's. "
                "If they are each object's, rename or remove them."
            )


def _columns(header: Sequence[Any], source: str) -> list[str]:
    """Reserved names in lower case. A column without a name, such as pandas' index, gets the empty one."""
    names = [str(name).strip() for name in header]
    reserved = _RESERVED + _IMAGE_SIZE if {"x", *_IMAGE_SIZE} <= {*map(str.lower, names)} else _RESERVED
    names = [name.lower() if name.lower() in reserved else name for name in names]
    names = ["" if name.startswith("Unnamed: ") else name for name in names]
    if "scene" not in names:
        raise ConconError(
            f"{source} has no column named scene, only {some_of(names, most=10)}. "
            "Give a row to each object, and name its scene in that column."
        )
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ConconError(f"{source} has two columns named {twice[0]!r}. Rename or remove one.")
    if ("x" in names) != ("y" in names):
        raise ConconError(f"{source} has only one of the columns x and y. Give both, or rename it.")
    if {*names} <= {"", "scene", "label", "task", "split"}:
        raise ConconError(f"{source} has no column that describes objects. Add some; a label file goes with --labels.")
    return names


def split_of(scene: TableScene, source: str) -> str:
    """A scene without a split is for training."""
    split = _SPLITS.get((scene.split or "train").lower())
    if split is None:
        raise ConconError(f"{source}: scene {scene.name!r} has the split {scene.split!r}. Write train, val or test.")
    return split


def task_order(names: Iterable[str]) -> list[str]:
    """Numbered tasks, such as 2 and 10 or t2 and t10, go by their numbers. Others go by their first rows."""
    distinct = list(dict.fromkeys(names))
    stems = {re.sub(r"[0-9]+", "#", name) for name in distinct}
    return sorted(distinct, key=natural_key) if len(stems) == 1 else distinct
