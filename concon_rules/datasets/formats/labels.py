"""Label files: a CSV with the class of each image or scene."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from concon_rules.datasets.entries import open_entry
from concon_rules.datasets.formats.images import SUFFIXES
from concon_rules.datasets.formats.tables import read_sheet
from concon_rules.scenes.labels import BINARY, Label, label_from_text
from concon_rules.support.errors import ConconError, some_of, warn

_ID_COLUMNS = ("id", "scene", "file_name", "filename", "image_filename", "image_id", "image")
_LABEL_COLUMNS = ("target", "label", "class")


class Row(NamedTuple):
    line: int
    label: str
    task: str | None
    split: str | None


def read_labels(path: Path, ids: Sequence[str], classes: Sequence[Label] = BINARY) -> list[Label]:
    """The label of each ID, which must be one of `classes`."""
    labels = []
    for row in read_rows(path, ids, {}, {}):
        if (label := known_class(label_from_text(row.label), classes)) is None:
            raise ConconError(
                f"{path}, line {row.line}: the TARGET is {row.label!r}. Write {some_of(classes, 20, ' or ')}."
            )
        labels.append(label)
    return labels


def known_class(label: Label, classes: Sequence[Label]) -> Label | None:
    """Spreadsheets change the case of TRUE, and also write 1 as TRUE, 1,0 and 1E+00."""
    text = str(label).lower()
    try:
        number: float | None = float(text.replace(",", "."))
    except ValueError:
        number = {"false": 0, "true": 1}.get(text)
    exact = [known for known in classes if str(known) == str(label)]
    return next(iter(exact + [known for known in classes if str(known).lower() == text or known == number]), None)


def read_rows(path: Path, ids: Sequence[str], file_names: Mapping[str, str], image_ids: Mapping[str, str]) -> list[Row]:
    """The row of each ID. The file may use `file_names` for them, or COCO's `image_ids`."""
    rows = rows_by_id(path, ids, file_names, image_ids)
    if lacking := [name for name in ids if name not in rows]:
        raise ConconError(f"{path} has no row for {some_of(lacking)}. Give a label for every image.")
    if extra := sorted(rows.keys() - set(ids)):
        warn(f"{path} has rows for images that are not there: {some_of(extra)}.")
    return [rows[name] for name in ids]


def rows_by_id(
    path: Path, ids: Sequence[str], file_names: Mapping[str, str], image_ids: Mapping[str, str]
) -> dict[str, Row]:
    """Every row of the file, under the ID that it means."""
    sheet = read_sheet(open_entry(path), lambda cells: all(set(cells) & set(n) for n in (_ID_COLUMNS, _LABEL_COLUMNS)))
    if sheet is None:
        raise ConconError(f"{path} has no header with the columns ID and TARGET. Add it, and save as 'CSV UTF-8'.")
    header, known = [cell.lower() for cell in sheet.header], set(ids)
    id_column, label_column = (
        next(name for name in names if name in header) for names in (_ID_COLUMNS, _LABEL_COLUMNS)
    )
    rows: dict[str, Row] = {}
    written = [values[header.index(id_column)] for _, values in sheet.rows]
    spellings = {_as_in_a_cell(name): name for name in ids} | {name: name for name in ids}
    names = [_meant(text, spellings, file_names) for text in written]
    if not image_ids.keys().isdisjoint(written):
        by_number = [image_ids.get(text, f"id {text}") for text in written]
        names = _one_reading(names, by_number, known, id_column, path)
    for name, (line, values) in zip(names, sheet.rows, strict=True):
        cells = dict(zip(header, values, strict=True))
        if name in rows:
            raise ConconError(f"{path}, line {line}: the ID {name!r} is there twice. Remove one row.")
        rows[name] = Row(line, cells[label_column], cells.get("task") or None, cells.get("split") or None)
    return rows


def _one_reading(by_name: list[str], by_number: list[str], known: set[str], column: str, path: Path) -> list[str]:
    """Files may be named by numbers that are not their ids, so a whole column is read one way or the other."""
    named, numbered = (len(known.intersection(reading)) for reading in (by_name, by_number))
    if named != numbered or by_name == by_number:
        return by_name if named > numbered else by_number
    if column == "id":
        raise ConconError(f"The IDs in {path} may be the images' ids or their names. Head them image_id or file_name.")
    return by_number if column == "image_id" else by_name


def _as_in_a_cell(name: str) -> str:
    """Cells lose the space around them, and macOS stores the accents in a file's name apart from their letters."""
    return unicodedata.normalize("NFC", name.strip())


def _meant(name: str, spellings: Mapping[str, str], file_names: Mapping[str, str]) -> str:
    unescaped = name.removeprefix("'")  # as `predict` writes an ID that looks like a formula
    stem = Path(unescaped).stem if name.lower().endswith(SUFFIXES) else unescaped
    ways = [way for way in (name, unescaped, file_names.get(name), stem) if way]
    return next((spellings[way] for way in (*ways, *map(_as_in_a_cell, ways)) if way in spellings), stem)
