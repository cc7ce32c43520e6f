"""Scenes from a table: a file's, a data frame or a 2-D array.

With a column `scene` it has a row an object. Without one it is flat, and each row is a scene of one object.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from concon_rules.scenes.inference import is_id_name
from concon_rules.scenes.scores import mark_scores
from concon_rules.scenes.splits import split_named
from concon_rules.scenes.vocabulary import Vocabulary, as_text, folded
from concon_rules.support.containers import is_frame
from concon_rules.support.errors import ConconError, choices
from concon_rules.support.progress import track

_SIDES = ("width", "height")  # the image's, when both stand beside x and y
_IMAGE_SIDES = ("image_width", "image_height")  # the same, where width and height are the boxes'
FILE_NAMES = (
    "file_name",
    "filename",
    "image_filename",
    "image_name",
    "image_path",
    "file_path",
    "filepath",
    "file",
    "path",
)


_OF_BOXES = frozenset({"x", "xmin", "x_min", "x1", "left", "cx", "x_center", "xcenter", "center_x", "bbox_x"})

_Key = tuple[str, str | None, str | None]  # a scene's name, split and task
_Cells = list[str | None]  # one a row


class Row(dict[str, Any]):
    """The one object of a flat table's scene. It has no place, so x and y are attributes like any other."""


@dataclass(frozen=True)
class Columns:
    """What the user said of a table's columns."""

    target: str | None = None  # in place of `label`
    task: str | None = None  # in place of `task`
    ignored: tuple[str, ...] = ()
    are_required: bool = False  # only the table that they were named for must have them all
    min_score: float = 0.0  # a detector's objects under it are left out

    def __bool__(self) -> bool:
        return bool(self.target or self.task or self.ignored or self.min_score)


NO_COLUMNS = Columns()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    source: str = "The frame"
    lines: Sequence[int] | None = None  # of each row, in a text file
    index: Any = None  # a pandas frame's
    had_boxes: bool = False  # as lists, which were left out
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

    def without(self, names: Collection[str]) -> "Table":
        kept = [at for at, name in enumerate(self.header) if name not in names]
        rows = [[row[at] for at in kept] for row in self.rows]
        return replace(self, header=[self.header[at] for at in kept], rows=rows)

    def where(self, row: int) -> str:
        return f"{self.source}, " + (f"row {row}" if self.lines is None else f"line {self.lines[row]}")


@dataclass(slots=True)
class TableScene:
    name: str
    label: Any = None  # as the table has it
    task: str | None = None
    split: str | None = None
    content: dict[str, Any] = field(default_factory=lambda: {"objects": []})  # as a CLEVR scene
    row: int = 0  # its first
    file_name: str | None = None  # a label file may know it by its image's name,
    image_id: str | None = None  # or by COCO's number for it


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
    columns = list(map(_cells, map(read.get_column, read.columns)))
    rows = list(zip(*columns, strict=True))
    if rows and read.columns == list(range(len(columns))):
        return replace(_unnamed(rows, len(columns)), index=index)
    return Table(list(map(str, read.columns)), rows, index=index)


def _cells(column: Any) -> list[Any]:
    """As a Python float, a 32-bit 0.1 would be 0.10000000149."""
    is_narrow = column.dtype == nw.Float32 or str(getattr(column.to_native(), "dtype", "")) == "float16"
    return list(column.to_numpy()) if is_narrow else column.to_list()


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
    is_flat, sides = table.is_flat, [side for side in _SIDES if side in roles]
    scenes: dict[_Key, TableScene] = {}
    keyed = zip(_scene_keys(table, roles), table.rows, strict=True)
    for at, (key, row) in enumerate(track(keyed, "reading rows", len(table.rows))):
        if key is None:
            continue
        scene = scenes.get(key) or scenes.setdefault(key, TableScene(key[0], None, key[2], key[1], row=at))
        if "label" in roles and as_text(label := row[roles["label"]]) is not None:
            if scene.label is not None and not _is_same_label(scene.label, label):
                raise ConconError(
                    f"{table.where(at)}: scene {scene.name!r} has the labels {scene.label!r} and {label!r}. "
                    "Give each scene one label, and different scenes different names."
                )
            scene.label = label if scene.label is None else scene.label
        for side in sides:
            _take_side(side, as_text(row[roles[side]]), scene, table.where(at))
        cells = {attribute: row[column] for attribute, column in attributes.items()}
        if is_flat:
            scene.content["objects"].append(Row(cells))
        elif any(as_text(cell) is not None for cell in cells.values()):  # else it stands for a scene without objects
            scene.content["objects"].append(cells)
    # Where objects have no place or box, a score is as likely a measurement as a detector's.
    if not is_flat and (columns.min_score or table.had_boxes or {*map(_plain, attributes)} & _OF_BOXES):
        mark_scores([scene.content for scene in scenes.values()], columns.min_score)
    return list(scenes.values())


def _is_same_label(one: Any, other: Any) -> bool:
    return one == other or folded(str(as_text(one))) == folded(str(as_text(other)))


def _scene_keys(table: Table, roles: Mapping[str, int]) -> list[_Key | None]:
    """Each row's scene. A name may recur in another split or task. None where joined files repeat their header."""
    given = _row_names(table) if table.is_flat else [row[roles["scene"]] for row in table.rows]
    names = [name.strip() if isinstance(name, str) else as_text(name) or "" for name in given]  # "1.10" is not "1.1"
    if "" in names:
        raise ConconError(f"{table.where(names.index(''))}: the scene is empty. Name the scene of every row.")
    splits, tasks = (_column_of(role, table, roles) for role in ("split", "task"))
    if not table.is_flat:
        splits, tasks = _of_whole_scenes(names, splits, tasks, table)
    header = list(table.header)
    return [
        None if name.lower() == "scene" and list(map(str, row)) == header else (name, split, task)
        for name, split, task, row in zip(names, splits, tasks, table.rows, strict=True)
    ]


def _column_of(role: str, table: Table, roles: Mapping[str, int]) -> _Cells:
    """Each row's split or task, in one spelling."""
    if role not in roles:
        return [None] * len(table.rows)
    texts, spellings = (as_text(row[roles[role]]) for row in table.rows), dict[str, str]()
    return [t and ((role == "split" and split_named(t)) or spellings.setdefault(folded(t), t)) for t in texts]


def _of_whole_scenes(names: list[str], splits: _Cells, tasks: _Cells, table: Table) -> tuple[_Cells, _Cells]:
    """A split or a task is the scene's, so one of its rows may have it for all."""
    if all(all(cells) or not any(cells) for cells in (splits, tasks)):
        return splits, tasks
    near_splits = _from_neighbours([(name,) for name in names], splits)
    near_tasks = _from_neighbours(list(zip(names, near_splits, strict=True)), tasks)
    blocks = [key for key, _ in groupby(zip(names, near_splits, near_tasks, strict=True))]
    if len(set(blocks)) == len(blocks):  # each scene's rows stand together, so a name that comes again is another scene
        return near_splits, near_tasks
    splits = _from_namesakes([(name,) for name in names], splits, "split", table)
    return splits, _from_namesakes(list(zip(names, splits, strict=True)), tasks, "task", table)


def _from_neighbours(scenes: Sequence[tuple], cells: _Cells) -> _Cells:
    filled: _Cells = []
    for _, block in groupby(zip(scenes, cells, strict=True), itemgetter(0)):
        own = [cell for _, cell in block]
        last = next(filter(None, own), None)
        filled += [last := cell or last for cell in own]
    return filled


def _from_namesakes(scenes: Sequence[tuple], cells: _Cells, role: str, table: Table) -> _Cells:
    """Where the rows are shuffled, only a value that stands once is plainly meant for the others too."""
    given = [(scene, cell) for scene, cell in zip(scenes, cells, strict=True) if cell]
    known, counts = dict(given), Counter(scene for scene, _ in given)
    for at, scene in enumerate(scenes):
        if not cells[at] and counts[scene] > 1:
            raise ConconError(
                f"{table.where(at)}: scene {scene[0]!r} has no {role} here, and has one in other rows. "
                "Fill in the column, or give different scenes different names."
            )
    return [cell or known.get(scene) for scene, cell in zip(scenes, cells, strict=True)]


def _take_side(side: str, length: str | None, scene: TableScene, where: str) -> None:
    if length is not None and scene.content.setdefault(side, length) != length:
        raise ConconError(
            f"{where}: scene {scene.name!r} has two {side}s. Beside x and y, width and height are the image's. "
            "If they are each box's, rename them or leave them out with --ignore, and give the box's centre as x and y."
        )


def _roles(table: Table, columns: Columns) -> tuple[dict[str, int], dict[str, int]]:
    """The positions of the reserved columns and of the attributes. One with no name, as pandas' index, is neither."""
    names, source = [_name(name) for name in table.header], table.source
    reserved = ["scene", *["label"] * (not columns.target), *["task"] * (not columns.task)]
    splits, plain = {as_text(cell) or "train" for cell in table.column("split") or ()}, {*map(_plain, names)}
    reserved += ["split"] if not table.is_flat or any(map(split_named, splits)) else []
    size = next((pair for pair in (_IMAGE_SIDES, _SIDES) if {"x", *pair} <= plain), ())
    places = () if table.is_flat else ("x", "y", *size)
    names = [_plain(name) if _plain(name) in (*reserved, *places) else name for name in names]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ConconError(f"{source} has two columns named {twice[0]!r}. Rename or remove one.")
    given = {"label": columns.target, "task": columns.task}
    roles = {role: at for role, name in given.items() if (at := _position(name, names, columns, source)) is not None}
    ignored = {_position(name, names, columns, source) for name in columns.ignored}
    if len({*roles.values()} - ignored) < len(roles):
        raise ConconError("--target, --task-column and --ignore name one column twice. Give each column one part.")
    attributes = {name: at for at, name in enumerate(names) if name and at not in (*ignored, *roles.values())}
    roles |= {role: attributes.pop(role) for role in reserved if role in attributes}
    roles |= {side: attributes.pop(name) for side, name in zip(_SIDES, places[2:], strict=False) if name in attributes}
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
    """A column of IDs, else of files' names, else an unnamed one. Without any, the rows' numbers from 1."""

    def rank(name: str) -> int:
        return [_plain(name) == "id", is_id_name(name), _plain(name) in FILE_NAMES, not name, True].index(True)

    ranks = [rank(_name(name)) for name in table.header]
    for at in sorted((at for at in range(len(ranks)) if ranks[at] < rank("other")), key=ranks.__getitem__):
        ids = [as_text(row[at]) for row in table.rows]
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
    split = split_named(scene.split or "train")
    if split is None:
        raise ConconError(f"{source}: scene {scene.name!r} has the split {scene.split!r}. Write train, val or test.")
    return split
