"""Label files: a table with the class of each image or scene, and which scene each of its rows means."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from concon_rules.datasets.entries import open_entry
from concon_rules.datasets.formats import TABLES
from concon_rules.datasets.formats.delimited import read_csv
from concon_rules.datasets.formats.grids import Wanted
from concon_rules.datasets.formats.images import SUFFIXES
from concon_rules.scenes.labels import BINARY, Label, known_class, label_from_text
from concon_rules.scenes.splits import split_named
from concon_rules.scenes.tables import FILE_NAMES, TableScene
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import unescaped

_KEY_COLUMNS = (*FILE_NAMES, "image_id", "scene", "image", "name", "id")  # the most telling first
LABEL_COLUMNS = ("target", "label", "class")
_ENDINGS = (*SUFFIXES, ".xml", ".txt", ".json")


class Row(NamedTuple):
    where: str
    key: str
    label: str
    task: str | None
    split: str | None


class Matched(NamedTuple):
    rows: list[Row | None]  # one for each scene
    others: list[Row]  # that mean no scene
    column: str  # of their keys
    label_column: str
    unread: list[str]  # the other columns


def read_labels(path: Path, ids: Sequence[str], classes: Sequence[Label] = BINARY) -> list[Label]:
    return labels_of(path, list(map(TableScene, ids)), classes)


def labels_of(path: Path, scenes: Sequence[TableScene], classes: Sequence[Label]) -> list[Label]:
    """The label of each scene, which must be one of `classes`."""
    matched, labels = matched_rows(path, scenes), []
    require_rows(path, matched, scenes, range(len(scenes)))
    for row in filter(None, matched.rows):
        if (label := known_class(label_from_text(unescaped(row.label)), classes)) is None:
            raise ConconError(f"{row.where}: the TARGET is {row.label!r}. Write {some_of(classes, 20, ' or ')}.")
        labels.append(label)
    return labels


def require_rows(path: Path, matched: Matched, scenes: Sequence[TableScene], needed: Iterable[int]) -> None:
    others = some_of([row.key for row in matched.others])
    if lacking := [scenes[at].name for at in needed if not matched.rows[at]]:
        meaning = {"image_id": "the id", **dict.fromkeys(FILE_NAMES, "the name")}.get(matched.column, "the ID")
        cause = f" Its column {matched.column} has {others}, which is not {meaning} of any." if others else ""
        raise ConconError(f"{path} has no row for {some_of(lacking)}.{cause} Give a label for every image.")
    if others:
        warn(f"{path} has rows for images that are not there: {others}.")


def matched_rows(
    path: Path,
    scenes: Sequence[TableScene],
    usual_split: str | None = None,
    label_columns: Sequence[str] = LABEL_COLUMNS,
) -> Matched:
    """Where names recur between splits, a row that names no split is of the `usual_split`."""
    (columns, label_column, unread), index = _columns(path, list(map(as_key, label_columns))), _Index(scenes)
    readings = {}
    for column in [column for column in columns if index.is_named_by(column)][:1] or columns:
        readings[column] = index.meant(column, columns[column], path)
        if _found(readings[column]) >= min(len(columns[column]), len(scenes)):
            break
    column = max(readings, key=lambda column: _found(readings[column]))
    rows: list[Row | None] = [None] * len(scenes)
    for row, meant in zip(columns[column], readings[column], strict=True):
        for at in _narrowed(meant, row, scenes, usual_split):
            if rows[at]:
                raise ConconError(f"{row.where}: the ID {scenes[at].name!r} is there twice. Remove one row.")
            rows[at] = row
    used = set(rows)
    return Matched(rows, [row for row in columns[column] if row not in used], column, label_column, unread)


def _columns(path: Path, label_columns: Sequence[str]) -> tuple[dict[str, list[Row]], str, list[str]]:
    """The rows, under each column that may be their key, the first of the labels' columns that it has, and the rest."""

    def is_header(cells: list[str]) -> bool:
        return all({*map(as_key, cells)} & set(names) for names in (_KEY_COLUMNS, label_columns))

    table = TABLES.get(path.suffix.lower(), read_csv)(open_entry(path), Wanted(is_header, is_data=False))
    if table is None or not is_header(header := list(map(as_key, table.header))):
        raise ConconError(
            f"{path} has no header with the columns ID and TARGET. Add it, and save as 'CSV UTF-8'. "
            "An ID is an example's name, or in a table without IDs, its row's number from 1."
        )

    def texts(name: str) -> list[str]:
        cells = [row[header.index(name)] for row in table.rows] if name in header else [""] * len(table.rows)
        return [cell.strip() if isinstance(cell, str) else as_text(cell) or "" for cell in cells]

    labels = texts(label_column := next(name for name in label_columns if name in header))
    rest = list(zip(labels, map(as_text, texts("task")), map(as_text, texts("split")), strict=True))
    # Under any header, files' names say more than an `id` that may only count the rows.
    of_files = [name for name in header if table.rows and texts(name)[0].lower().endswith(SUFFIXES)]
    keys = [name for name in dict.fromkeys([*_KEY_COLUMNS[:-1], *of_files, "id"]) if name in header]
    rows = {name: [Row(table.where(at), key, *rest[at]) for at, key in enumerate(texts(name))] for name in keys}
    return rows, label_column, [name for name in header if name not in ("", *keys, label_column, "task", "split")]


def as_key(name: str) -> str:
    return name.strip().lower().replace(" ", "_").replace("-", "_")


def _found(meant: Iterable[Sequence[int]]) -> int:
    return len({at for some in meant for at in some})


def _narrowed(meant: Sequence[int], row: Row, scenes: Sequence[TableScene], usual_split: str | None) -> Sequence[int]:
    if len(meant) < 2:
        return meant
    split = split_named(row.split) if row.split else usual_split
    meant = [at for at in meant if not split or split_named(scenes[at].split or "train") == split]
    meant = [at for at in meant if not row.task or (scenes[at].task or row.task).lower() == row.task.lower()]
    if len(meant) > 1:
        raise ConconError(
            f"{row.where}: {row.key!r} may be any of {len(meant)} scenes. Add the columns split and task, "
            "or give the images' names with their folders."
        )
    return meant


class _Index:
    """The scenes that a key may mean, as positions."""

    def __init__(self, scenes: Sequence[TableScene]) -> None:
        self._scenes = scenes
        self._by_id = _positions([_as_number(scene.image_id)] if scene.image_id else [] for scene in scenes)
        self._has_files = any(scene.file_name for scene in scenes)

    def is_named_by(self, column: str) -> bool:
        if column == "image_id":
            return bool(self._by_id)
        return self._has_files if column in FILE_NAMES else column == "scene" and not self._has_files

    def meant(self, column: str, rows: Sequence[Row], path: Path) -> list[Sequence[int]]:
        """Files may be named by numbers that are not their ids, so a whole column is read one way or the other."""
        by_name = [self._named(row.key) for row in rows]
        if column in FILE_NAMES or not self._by_id:
            return by_name
        by_id: list[Sequence[int]] = [self._by_id.get(_as_number(row.key), ()) for row in rows]
        if column == "image_id":  # Kaggle's files call a name so too, and one that is no number cannot be mistaken
            return by_id if any(by_id) or any(row.key.isdecimal() for row in rows) else by_name
        if _found(by_name) == _found(by_id) and by_name != by_id and column == "id":
            raise ConconError(
                f"The IDs in {path} may be the images' ids or their names. Head them image_id or file_name."
            )
        return max(by_name, by_id, key=_found)

    def _named(self, key: str) -> Sequence[int]:
        if key in self._by_name:
            return self._by_name[key]
        ways = list(_shortened(_as_in_a_cell(unescaped(key))))
        found = next((self._by_name[way] for way in ways if way in self._by_name), None)
        return found or next(
            (self._by_loose_name[way] for way in map(_loosely, ways) if way in self._by_loose_name), ()
        )

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """A scene's own name comes before another's shortened one."""
        return _positions(map(_spellings, self._scenes)) | _positions([scene.name] for scene in self._scenes)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        return _positions({_loosely(way) for way in _spellings(scene)} for scene in self._scenes)


def _positions(keys: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for at, own in enumerate(keys):
        for key in own:
            found[key].append(at)
    return dict(found)


def _spellings(scene: TableScene) -> set[str]:
    """The second is its ID where names recur."""
    names = {scene.name, "/".join(filter(None, (scene.split, scene.task, scene.name)))}
    return {*map(_as_in_a_cell, names), *_shortened(_as_in_a_cell(scene.file_name or ""))} - {""}


def _shortened(path: str) -> Iterator[str]:
    """With ever fewer of its folders, each with its ending and without."""
    parts = path.replace("\\", "/").split("/")
    yield path
    for rest in ("/".join(parts[at:]) for at in range(len(parts))):
        yield from (rest, rest.rpartition(".")[0]) if rest.lower().endswith(_ENDINGS) else (rest,)


def _loosely(name: str) -> str:
    """Spreadsheets drop the zeros before a number, and pandas may add one behind."""
    return whole.lstrip("0") if (whole := name.removesuffix(".0")).isdecimal() else name.lower()


def _as_number(text: str) -> str:
    return str(label_from_text(text))


def _as_in_a_cell(name: str) -> str:
    """Cells lose the space around them, and macOS stores the accents in a file's name apart from their letters."""
    return unicodedata.normalize("NFC", name.strip())
