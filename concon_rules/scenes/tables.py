"""Scenes from a table: a file's, a data frame or a 2-D array.

With a column `scene` it has a row an object. Without one it is flat, and each row is a scene of one object.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from concon_rules.scenes.inference import is_id_name
from concon_rules.scenes.vocabulary import Vocabulary, as_text
from concon_rules.support.containers import is_frame
from concon_rules.support.errors import ConconError, choices
from concon_rules.support.text import natural_key

_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_IMAGE_SIZE = ("width", "height")  # reserved when both stand beside x and y


class Row(dict[str, Any]):
    """The one object of a flat table's scene. It has no place, so x and y are attributes like any other."""


@dataclass(frozen=True)
class Columns:
    """What the user said of a table's columns."""

    target: str | None = None  # in place of `label`
    task: str | None = None  # in place of `task`
    ignored: tuple[str, ...] = ()
    are_required: bool = False  # only the table that they were named for must have them all

    def __bool__(self) -> bool:
        return bool(self.target or self.task or self.ignored)


NO_COLUMNS = Columns()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    source: str = "The frame"
    lines: Sequence[int] | None = None  # of each row, in a text file
    index: Any = None  # a pandas frame's
    is_named: bool = True  # an array's columns are called x0, x1 and so on

    @property
    def is_flat(self) -> bool:
        return "scene" not in map(_plain, self.header)

    def column(self, name: str) -> list[Any] | None:
        at = next((at for at, own in enumerate(self.header) if _plain(own) == name), None)
        return None if at is None else [row[at] for row in self.rows]

    def with_column(self, name: str, values: Sequence[Any]) -> "Table":
        kept = [at for at, own in enumerate(self.header) if _plain(own) != name]
        rows = [[*(row[at] for at in kept), value] for row, value in zip(self.rows, values, strict=True)]
        return replace(self, header=[*(self.header[at] for at in kept), name], rows=rows)

    def where(self, row: int) -> str:
        return f"{self.source}, " + (f"row {row}" if self.lines is None else f"line {self.lines[row]}")


@dataclass
class TableScene:
    name: str
    label: Any = None  # as the table has it
    task: str | None = None
    split: str | None = None
    content: dict[str, Any] = field(default_factory=lambda: {"objects": []})  # as a CLEVR scene
    row: int = 0  # its first


def as_table(given: Any) -> Table | None:
    """Of a frame, an array or a list of rows. None for anything else, such as a list of scenes."""
    if isinstance(given, Table):
        return given
    if is_frame(given):
        return _of_frame(given)
    if hasattr(given, "toarray"):  # a sparse matrix
        given = given.toarray()
    if hasattr(given, "__array__") and not hasattr(given, "iloc") and (array := np.asarray(given)).dtype != object:
        return _of_array(array)
    is_nested = isinstance(given, list | tuple | np.ndarray) and getattr(given, "ndim", None) != 0 and len(given) > 0
    if not (is_nested and all(isinstance(row, list | tuple | np.ndarray) for row in given)):
        return None
    cells = [cell for row in given for cell in row]
    if not cells or any(
        isinstance(cell, Iterable) and not isinstance(cell, str) for cell in cells[: len(given[0]) or 1]
    ):
        return None
    if len({len(row) for row in given}) > 1:
        raise ConconError("The rows differ in length. Give each a value for every column, or give lists of objects.")
    return _unnamed(list(given), len(given[0]))


def _of_frame(frame: Any) -> Table:
    index = getattr(frame, "index", None)
    if "scene" in getattr(index, "names", ()) and "scene" not in frame.columns:
        frame = frame.reset_index("scene")
    try:
        read = nw.from_native(frame, eager_only=True)
    except DuplicateError:
        twice = Counter(map(str, getattr(frame, "column_names", frame.columns))).most_common(1)[0][0]
        raise ConconError(f"The frame has two columns named {twice!r}. Rename or remove one.") from None
    # As a Python float, a 32-bit 0.1 would be 0.10000000149.
    columns = [list(c.to_numpy()) if c.dtype == nw.Float32 else c.to_list() for c in map(read.get_column, read.columns)]
    rows = list(zip(*columns, strict=True))
    if rows and read.columns == list(range(len(columns))):
        return replace(_unnamed(rows, len(columns)), index=index)
    return Table(list(map(str, read.columns)), rows, index=index)


def _of_array(array: np.ndarray) -> Table:
    if array.dtype.kind == "c":
        raise ConconError("Complex data not supported. Give real numbers or text.")
    if array.ndim != 2:
        raise ConconError(f"The array has the shape {array.shape}. Reshape your data to have a row an example.")
    if not array.shape[1]:
        raise ConconError(f"The array has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return _unnamed(list(array) if array.dtype.kind == "f" and array.itemsize < 8 else array.tolist(), array.shape[1])


def _unnamed(rows: Sequence[Sequence[Any]], width: int) -> Table:
    return Table([f"x{at}" for at in range(width)], rows, "The array", is_named=False)


def table_scenes(table: Table, columns: Columns = NO_COLUMNS) -> list[TableScene]:
    """Scenes in the order of their first rows."""
    roles, attributes = _roles(table, columns)
    names = _row_names(table) if table.is_flat else [row[roles["scene"]] for row in table.rows]
    scenes: dict[tuple[str | None, ...], TableScene] = {}
    for at, (name, row) in enumerate(zip(names, table.rows, strict=True)):
        name = name.strip() if isinstance(name, str) else as_text(name)  # as text, "1.1" and "1.10" are two scenes
        if not name:
            raise ConconError(f"{table.where(at)}: the scene is empty. Name the scene of every row.")
        label, task, split = (row[roles[role]] if role in roles else None for role in ("label", "task", "split"))
        key = name, as_text(task), as_text(split)
        scene = scenes.setdefault(key, TableScene(name, None, *key[1:], row=at))
        if as_text(label) is not None:
            if scene.label is not None and as_text(scene.label) != as_text(label):
                raise ConconError(
                    f"{table.where(at)}: scene {name!r} has the labels {scene.label!r} and {label!r}. "
                    "Give each scene one label, and different scenes different names."
                )
            scene.label = label
        for side in (side for side in _IMAGE_SIZE if side in roles):
            _take_side(side, as_text(row[roles[side]]), scene, table.where(at))
        cells = {attribute: row[column] for attribute, column in attributes.items()}
        if table.is_flat:
            scene.content["objects"].append(Row(cells))
        elif any(as_text(cell) is not None for cell in cells.values()):  # else it stands for a scene without objects
            scene.content["objects"].append(cells)
    return list(scenes.values())


def _take_side(side: str, length: str | None, scene: TableScene, where: str) -> None:
    if length is not None and scene.content.setdefault(side, length) != length:
        raise ConconError(
            f"{where}: scene {scene.name!r} has two {side}s. Beside x and y, width and height are the image's. "
            "If they are each object's, rename or remove them."
        )


def _roles(table: Table, columns: Columns) -> tuple[dict[str, int], dict[str, int]]:
    """The positions of the reserved columns and of the attributes. One with no name, as pandas' index, is neither."""
    names, source = [_name(name) for name in table.header], table.source
    reserved = ["scene", *["label"] * (not columns.target), *["task"] * (not columns.task)]
    splits = {str(as_text(cell) or "train").lower() for cell in table.column("split") or ()}
    reserved += ["split"] if not table.is_flat or splits & _SPLITS.keys() else []
    places = () if table.is_flat else ("x", "y", *_IMAGE_SIZE * ({"x", *_IMAGE_SIZE} <= {*map(_plain, names)}))
    names = [_plain(name) if _plain(name) in (*reserved, *places) else name for name in names]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ConconError(f"{source} has two columns named {twice[0]!r}. Rename or remove one.")
    given = {"label": columns.target, "task": columns.task}
    roles = {role: at for role, name in given.items() if (at := _position(name, names, columns, source)) is not None}
    ignored = {_position(name, names, columns, source) for name in columns.ignored}
    if len({*roles.values()} - ignored) < len(roles):
        raise ConconError("--target, --task-column and --ignore name one column twice. Give each column one part.")
    attributes = {name: at for at, name in enumerate(names) if name and at not in (*ignored, *roles.values())}
    roles |= {role: attributes.pop(role) for role in (*reserved, *places[2:]) if role in attributes}
    if not table.is_flat and "scene" not in roles:
        raise ConconError(f"The column scene of {source} says which objects belong together. Give it no other part.")
    if places and ("x" in attributes) != ("y" in attributes):
        raise ConconError(f"{source} has only one of the columns x and y. Give both, or rename it.")
    if not attributes:
        raise ConconError(f"{source} has no column that describes objects. Add some; a label file goes with --labels.")
    return roles, attributes


def _position(name: str | None, names: list[str], columns: Columns, source: str) -> int | None:
    if name is None:
        return None
    alike = [at for at, own in enumerate(names) if _plain(own) == _plain(name)]
    if not alike and columns.are_required:
        raise ConconError(f"{source} has no column {name!r}. {choices(name, filter(None, names))}")
    return names.index(name) if name in names else next(iter(alike), None)


def _row_names(table: Table) -> Sequence[Any]:
    """The first column of IDs, or else the rows' numbers from 1."""
    for at, name in enumerate(map(_name, table.header)):
        ids = [as_text(row[at]) for row in table.rows] if not name or is_id_name(name) else [None]
        if None not in ids and len(set(ids)) == len(ids):
            return [row[at] for row in table.rows]
    return range(1, len(table.rows) + 1)


def _name(given: str) -> str:
    return "" if given.startswith("Unnamed: ") else given.strip()


def _plain(name: str) -> str:
    return name.strip().lower()


def of_records(records: Sequence[Mapping[Any, Any]], source: str) -> Table:
    header = list(dict.fromkeys(key for record in records for key in record))
    return Table(list(map(str, header)), [[record.get(key) for key in header] for record in records], source)


def require_flat(vocabulary: Vocabulary, source: str) -> None:
    """What was learned from scenes would judge each row of a flat table as a scene, in silence."""
    if not vocabulary.flat:
        raise ConconError(
            f"{source} has no column named scene, and the rules are of scenes with several objects. "
            "Give a row to each object, and name its scene in that column."
        )


def is_row(given: Any) -> bool:
    """Whether it is one row of a flat table, as a dict from columns to values."""
    if not isinstance(given, Mapping) or "objects" in given or not given:
        return False
    return all(isinstance(cell, str) or not isinstance(cell, Iterable) for cell in given.values())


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
