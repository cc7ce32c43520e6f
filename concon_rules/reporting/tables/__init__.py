"""A table of the report, as text that any format can escape, and its Markdown. `latex` writes it for papers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest


@dataclass(frozen=True)
class Cell:
    """A value with details in smaller type, such as an accuracy with its interval and its count."""

    text: str
    details: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.text} ({', '.join(self.details)})"


Row = list[str | Cell]


@dataclass(frozen=True)
class Table:
    label: str  # unique in the report, so that of a run's table begins with the run's slug
    caption: str
    header: list[str]
    rows: list[Row]
    text_columns: tuple[int, ...] = (0,)  # the others hold numbers
    note: str = ""  # how to read it
    row_notes: tuple[str, ...] = ()  # none, or one a row: what is too long for its first cell


def as_markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_table, tables))


def _table(table: Table) -> str:
    alignments = ["---" if at in table.text_columns else "--:" for at in range(len(table.header))]
    body = [
        [f"{first} ({note})" if note else first, *rest]
        for (first, *rest), note in zip_longest(table.rows, table.row_notes)
    ]
    rows = [list(map(_escaped, table.header)), alignments, *(list(map(_escaped, row)) for row in body)]
    caption = f"**{_escaped(table.caption)}.** {_escaped(table.note)}".rstrip()
    return f"{caption}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _escaped(cell: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(str(cell).split()))
