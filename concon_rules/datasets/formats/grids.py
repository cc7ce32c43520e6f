"""Rows of text, as CSV files and workbooks hold them: finding the header, and the table below it."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from concon_rules.scenes.labels import MISSING_CELLS
from concon_rules.scenes.tables import Table
from concon_rules.support.errors import ConconError, some_of, warn

Line = tuple[int, list[str]]  # a row, with its number in the file

LOOKED_AT = 40  # rows at the top. A title may fill the first half
MAX_CELLS = 50_000_000  # in a compressed format, whose size on disk says little
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,\s]*([eE][+-]?\d+)?")  # with any separators
_MISSING = MISSING_CELLS | {"?"}


class Wanted(NamedTuple):
    """The table that a reader looks for."""

    is_header: Callable[[list[str]], bool]  # it gets the cells in lower case
    is_data: bool  # rather than a label file, whose columns have fixed names and whose cells are only names


def named_header(top: Sequence[Line], wanted: Wanted) -> Line | None:
    return next((line for line in top[: LOOKED_AT // 2 + 1] if wanted.is_header(_plain(line[1]))), None)


def likely_header(top: Sequence[Line]) -> Line | None:
    """With no name to know it by, it is the first row that is full, and as wide as most rows after it."""
    filled = [line for line in top if any(line[1])]
    for at, (number, row) in enumerate(filled[: LOOKED_AT // 2]):
        is_as_wide = 2 * sum(len(other) == len(row) for _, other in filled[at:]) > len(filled[at:])
        if is_as_wide and sum(map(bool, row)) >= max(len(row) - 1, 1):
            return number, row
    return None


def table_below(header: Line, lines: Iterable[Line], source: str, wanted: Wanted) -> Table:
    """In a flat table, a row of empty cells between others is still an example. A blank line is one in one column."""
    (first, names), plain = header, _plain(header[1])
    width, keeps_gaps = len(names), wanted.is_data and "scene" not in plain
    numbers, rows, known = [], [], set(plain) if len(plain) > 1 else set()
    for number, row in lines:
        if number <= first or not (any(row) or (keeps_gaps and max(len(row), 1) == width)):
            continue
        if any(row[width:]):
            raise ConconError(
                f"{source}, line {number} has more cells than the header. Quote cells that hold the separator."
            )
        row = row if len(row) == width else (row + [""] * width)[:width]
        if row[-1].lower() in known and set(again := _plain(row)) == known:  # where files were joined
            if again != plain:
                raise ConconError(f"{source}, line {number} repeats the header in another order. Order all rows alike.")
            continue
        numbers.append(number)
        rows.append(row)
    while rows and not any(rows[-1]):
        del rows[-1], numbers[-1]
    if wanted.is_data and _begins_with_units(rows):
        units = some_of([repr(cell) for cell in rows[0] if cell])
        warn(f"Left out line {numbers[0]} of {source}, which seems to describe the columns: {units}.")
        del rows[0], numbers[0]
    return Table(names, rows, source, numbers)


def _begins_with_units(rows: Sequence[list[str]]) -> bool:
    """Such a row has no number and no later row's value. It has text above numbers, and is odd in another column."""
    if len(rows) < 2 or any(map(_NUMBER.fullmatch, rows[0])):
        return False
    of_numbers = of_few_words = 0
    for at, cell in enumerate(rows[0]):
        if cell in _MISSING:
            continue
        below = {row[at] for row in rows[1:]} - _MISSING
        if cell in below:
            return False
        if below and all(map(_NUMBER.fullmatch, below)):
            of_numbers += 1
        elif 0 < 2 * len(below) < len(rows):
            of_few_words += 1
    return of_numbers > 0 and of_numbers + of_few_words > 1


def require_few_cells(cells: int, source: object) -> None:
    if cells > MAX_CELLS:
        raise ConconError(f"{source} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Keep fewer rows or columns.")


def _plain(cells: Iterable[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip('"').lower() for cell in cells]
