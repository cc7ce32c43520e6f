"""Tables: CSV files as spreadsheets save them, and pandas' records in JSON."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.listing import Listing
from concon_rules.scenes.labels import label_from_text
from concon_rules.scenes.tables import Columns, Table, is_row, of_records
from concon_rules.support.errors import ConconError

_SAVE_AGAIN = "Save it as 'CSV UTF-8'."
_DELIMITERS = ",;\t|"
_LATEST_HEADER = 20  # lines: a title may come before it

_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_DECIMAL_POINT = re.compile(r"[+-]?[0-9]*\.[0-9]+")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_MISSING_CELLS = frozenset({"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})


class Sheet(NamedTuple):
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line, and as long as the header
    delimiter: str
    gaps: list[int]  # the lines between those rows whose cells are all empty. A blank line is one only in one column


def read_sheet(file: Entry, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """The rows below the first header, with whichever separator was used. `is_header` gets cells in lower case."""
    text = _text_of(file)
    for delimiter in _DELIMITERS:
        reader = _rows(text, delimiter)
        try:
            for header in reader:
                if is_header([cell.strip().lower() for cell in header]):
                    first = reader.line_num + 1
                    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    if text.count('"') % 2:
                        _refuse_open_quote(first, [line for line, _ in rows], file)
                    full = _even(rows, len(header), file)
                    empty = [line for line, row in rows if not any(row) and max(len(row), 1) == len(header)]
                    gaps = [line for line in empty if full and line < full[-1][0]]
                    return Sheet([cell.strip() for cell in header], full, delimiter, gaps)
                if reader.line_num > _LATEST_HEADER:
                    break
        except csv.Error as error:
            raise ConconError(f"{file} is not a CSV file ({error}). {_SAVE_AGAIN}") from error
    return None


def _text_of(file: Entry) -> str:
    try:
        return file.read().decode("utf-8-sig")
    except UnicodeError:
        raise ConconError(f"{file} is not UTF-8 text. {_SAVE_AGAIN}") from None


def _rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True)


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


def read_table(file: Entry, columns: Columns) -> Listing:
    target = (columns.target or "label").strip().lower()
    sheet = read_sheet(file, lambda cells: "scene" in cells or target in cells) or _read_any_sheet(file)
    header = [name.lower() for name in sheet.header]
    is_flat, with_comma = "scene" not in header, _meaning_of_commas(sheet, file)

    def cell(column: str, text: str) -> Any:
        if not text or (text in _MISSING_CELLS and (is_flat or column not in ("scene", target))):
            return None
        if "," in text and column != "scene" and with_comma.fullmatch(text):
            text = text.replace(",", "." if with_comma is _DECIMAL_COMMA else "")
        if column != target:
            return text
        return None if is_flat and text == "?" else label_from_text(text)

    # In a flat table, a row of missing values is still an example.
    lines = sorted([*sheet.rows, *((line, [""] * len(header)) for line in sheet.gaps if is_flat)])
    rows = [list(map(cell, header, row)) for _, row in lines]
    return Listing.of(Table(sheet.header, rows, str(file), [line for line, _ in lines]), columns)


def _meaning_of_commas(sheet: Sheet, file: Entry) -> re.Pattern[str]:
    """Whether 1,200 is 1.2 or 1200. The separator or the file's other numbers have to show it."""
    if sheet.delimiter == ",":
        return _THOUSANDS
    cells = {cell for _, row in sheet.rows for cell in row if "," in cell or "." in cell}
    either = sorted(cell for cell in cells if _THOUSANDS.fullmatch(cell) and _DECIMAL_COMMA.fullmatch(cell))
    if any(map(_DECIMAL_COMMA.fullmatch, cells := cells.difference(either))):
        return _DECIMAL_COMMA
    if either and not any(_THOUSANDS.fullmatch(cell) or _DECIMAL_POINT.fullmatch(cell) for cell in cells):
        raise ConconError(
            f"{file} has {either[0]}, which may be a decimal or have a separator of thousands. "
            "Save it with decimal points, and without that separator."
        )
    return _THOUSANDS


def _read_any_sheet(file: Entry) -> Sheet:
    """With no name to know it by, the header is the first row that is full, and as wide as most rows after it."""
    text, headers = _text_of(file), []
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            start = list(islice(filter(any, _rows(text, delimiter)), 2 * _LATEST_HEADER))
            for at, row in enumerate(start[:_LATEST_HEADER]):
                is_as_wide = 2 * sum(len(other) == len(row) for other in start[at:]) > len(start[at:])
                if is_as_wide and sum(map(bool, row)) >= max(len(row) - 1, 1):
                    headers.append((len(row) == 1, at, -len(row), [cell.strip().lower() for cell in row]))
    if not headers or not (sheet := read_sheet(file, min(headers)[-1].__eq__)):
        raise ConconError(f"{file} has no header. Put the columns' names into its first line.")
    return sheet


def read_records(content: Any, file: Entry, columns: Columns) -> Listing | None:
    """A list of objects that all name one scene, or that name none and have no label, is one scene's own file."""
    first = content[0] if isinstance(content, list) and content else None
    if not isinstance(first, dict) or "image_id" in first:
        return None
    if "scene" in first and all(row["scene"] == first["scene"] for row in content):
        return None
    if "scene" not in first and not (columns.target or ("label" in first and is_row(first))):
        return None
    return Listing.of(of_records(content, str(file)), columns)
