"""Tables with a row an object: CSV files as spreadsheets save them, and pandas' records in JSON."""

import csv
import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.listing import Listing
from concon_rules.scenes.labels import label_from_text
from concon_rules.scenes.tables import table_scenes
from concon_rules.support.errors import ConconError

_SAVE_AGAIN = "Save it as 'CSV UTF-8'."
_LATEST_HEADER = 20  # lines: a title may come before it

_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_MISSING_CELLS = frozenset({"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})


class Sheet(NamedTuple):
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line, and as long as the header
    delimiter: str


def read_sheet(file: Entry, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """The rows below the first header, with whichever separator was used. `is_header` gets cells in lower case."""
    try:
        text = file.read().decode("utf-8-sig")
    except UnicodeError:
        raise ConconError(f"{file} is not UTF-8 text. {_SAVE_AGAIN}") from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in reader:
                if is_header([cell.strip().lower() for cell in header]):
                    first = reader.line_num + 1
                    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    if text.count('"') % 2:
                        _refuse_open_quote(first, [line for line, _ in rows], file)
                    return Sheet([cell.strip() for cell in header], _even(rows, len(header), file), delimiter)
                if reader.line_num > _LATEST_HEADER:
                    break
        except csv.Error as error:
            raise ConconError(f"{file} is not a CSV file ({error}). {_SAVE_AGAIN}") from error
    return None


def _refuse_open_quote(line: int, last_lines: list[int], file: Entry) -> None:
    """A stray quotation mark takes the lines after it into its cell."""
    for last in last_lines:
        if last > line:
            raise ConconError(f"{file}, line {line} has a quotation mark that is not closed. Close or remove it.")
        line = last + 1


def _even(rows: list[tuple[int, list[str]]], width: int, file: Entry) -> list[tuple[int, list[str]]]:
    for line, row in rows:
        if any(row[width:]):
            raise ConconError(
                f"{file}, line {line} has more cells than the header. Quote cells that hold the separator."
            )
    return [(line, (row + [""] * width)[:width]) for line, row in rows if any(row)]


def read_table(file: Entry) -> Listing:
    sheet = read_sheet(file, lambda cells: "scene" in cells)
    if sheet is None:
        raise ConconError(
            f"{file} has no header with a column named scene. Give a row to each object, and name its scene there."
        )
    columns = [name.lower() for name in sheet.header]

    def cell(column: str, text: str) -> Any:
        if not text or (text in _MISSING_CELLS and column not in ("scene", "label")):
            return None
        if column != "scene" and sheet.delimiter != "," and _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        return label_from_text(text) if column == "label" else text

    rows = ((f"line {line}", list(map(cell, columns, row))) for line, row in sheet.rows)
    return Listing(table_scenes(sheet.header, rows, str(file)))


def read_records(content: Any, file: Entry) -> Listing | None:
    """A list of objects that all name one scene is that scene's own file, and no table."""
    first = content[0] if isinstance(content, list) and content else None
    if not isinstance(first, dict) or "scene" not in first or "image_id" in first:
        return None
    if all(row["scene"] == first["scene"] for row in content):
        return None
    header = list(dict.fromkeys(key for row in content for key in row))
    rows = ((f"record {at}", [row.get(key) for key in header]) for at, row in enumerate(content))
    return Listing(table_scenes(header, rows, str(file)))
