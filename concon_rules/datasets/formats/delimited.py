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
    with_comma, names = _meaning_of_commas(table, delimiter), [name.lower() for name in table.header]

    def plain(column: str, text: str) -> str:
        is_number = "," in text and column != "scene" and with_comma.fullmatch(text)
        return text.replace(",", "." if with_comma is _DECIMAL_COMMA else "") if is_number else text

    return replace(table, rows=[list(map(plain, names, row)) for row in table.rows])


def _meaning_of_commas(table: Table, delimiter: str) -> re.Pattern[str]:
    """Whether 1,200 is 1.2 or 1200. The separator or the file's other numbers have to show it."""
    if delimiter == ",":
        return _THOUSANDS
    cells = {cell for row in table.rows for cell in row if "," in cell or "." in cell}
    either = sorted(cell for cell in cells if _THOUSANDS.fullmatch(cell) and _DECIMAL_COMMA.fullmatch(cell))
    if any(map(_DECIMAL_COMMA.fullmatch, cells := cells.difference(either))):
        return _DECIMAL_COMMA
    if either and not any(_THOUSANDS.fullmatch(cell) or _DECIMAL_POINT.fullmatch(cell) for cell in cells):
        raise ConconError(
            f"{table.source} has {either[0]}, which may be a decimal or have a separator of thousands. "
            "Save it with decimal points, and without that separator."
        )
    return _THOUSANDS
