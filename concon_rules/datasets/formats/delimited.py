"""CSV files, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.grids import LOOKED_AT, Line, Wanted, likely_header, named_header, table_below
from concon_rules.scenes.tables import Table
from concon_rules.support.errors import ConconError
from concon_rules.support.progress import track

_SAVE_AGAIN = "Save it as 'CSV UTF-8'."
_DELIMITERS = ",;\t|"

_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_DECIMAL_POINT = re.compile(r"[+-]?[0-9]*\.[0-9]+")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([. \xa0\u202f][0-9]{3})+(,[0-9]+)?")  # as 1.200,5 is


def read_csv(file: Entry, wanted: Wanted) -> Table | None:
    """The rows below the first header, with whichever separator was used."""
    text = file.text(_SAVE_AGAIN)
    if not (found := _header(text, wanted)):
        return None
    delimiter, header = found
    try:
        if text.count('"') % 2:
            _refuse_open_quote(_lines(text, delimiter), header[0], file)
        lines = track(_lines(text, delimiter), "reading lines", text.count("\n") + 1)
        table = table_below(header, lines, str(file), wanted)
    except csv.Error as error:
        raise ConconError(f"{file} is not a CSV file ({error}). {_SAVE_AGAIN}") from error
    return _with_plain_numbers(table, delimiter) if wanted.is_data else table


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _header(text: str, wanted: Wanted) -> tuple[str, Line] | None:
    guesses = []
    for delimiter in _DELIMITERS:
        top: list[Line] = []
        with suppress(csv.Error):
            top.extend(islice(_lines(text, delimiter), LOOKED_AT))
        if header := named_header(top, wanted):
            return delimiter, header
        if wanted.is_data and (header := likely_header(top)):
            guesses.append((delimiter, header))
    # A wrong separator leaves one column.
    return min(guesses, key=lambda guess: (len(guess[1][1]) == 1, guess[1][0], -len(guess[1][1])), default=None)


def _refuse_open_quote(lines: Iterator[Line], last: int, file: Entry) -> None:
    """A stray quotation mark takes the lines after it into its cell. `last` is the header's line."""
    for end, _ in lines:
        if end > last + 1:
            raise ConconError(f"{file}, line {last + 1} has a quotation mark that is not closed. Close or remove it.")
        last = max(last, end)


def _with_plain_numbers(table: Table, delimiter: str) -> Table:
    if not any("," in cell for row in table.rows for cell in row):
        return table
    numbers = _numbers({cell for row in table.rows for cell in row if not cell.isalnum()}, delimiter, table.source)
    are_names = [name.lower() == "scene" for name in table.header]
    rows = [
        [c if is_name else numbers.get(c, c) for c, is_name in zip(row, are_names, strict=True)] for row in table.rows
    ]
    return replace(table, rows=rows)


def _numbers(cells: set[str], delimiter: str, source: str) -> dict[str, str]:
    """As Python writes them. Whether 1,200 is 1.2 or 1200, the separator or the file's other numbers have to show."""
    thousands, commas, points, grouped = (
        set(filter(pattern.fullmatch, cells)) for pattern in (_THOUSANDS, _DECIMAL_COMMA, _DECIMAL_POINT, _GROUPED)
    )
    if delimiter != "," and (commas - thousands or any("," in cell for cell in grouped)):
        grouped -= points if points - grouped else set()  # beside 0.5, 1.200 has a decimal point too
        return {cell: re.sub(r"[.\s]", "", cell).replace(",", ".") for cell in commas | grouped}
    if delimiter != "," and (either := thousands & commas) and not (thousands - either or points):
        raise ConconError(
            f"{source} has {min(either)}, which may be a decimal or have a separator of thousands. "
            "Save it with decimal points, and without that separator."
        )
    return {cell: cell.replace(",", "") for cell in thousands}
