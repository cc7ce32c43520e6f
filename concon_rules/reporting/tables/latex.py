"""Tables as LaTeX that needs only booktabs, fits the article class's page, and shows any text as it is."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from concon_rules.reporting.tables import Cell, Row, Table
from concon_rules.support.text import as_unicode

# Widths are in digits of \footnotesize type, which is 4.25 pt.
_PAGE_WIDTH = 81
_PADDING = 1.9  # of a column
_NARROWING_STEPS = 50
_HEADER_CHARACTERS = 12  # in a line
_MOST_CELL_LINES = 3
_RAGGED_FILL = 0.8  # how much of a wrapped line holds text
_NOTE_SHARE = 0.85  # of the table's width
_ROW_GAP = 0.35  # lines
_PAGE_LINES = 52  # beside the rules and the gaps around the caption
_CAPTION_SCALE = 1.25  # of its type, beside the table's
_FLOATS_AT_ONCE = 12  # LaTeX holds only so many

_SYMBOLS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: "{" + char + "}" for char in "[]*`"},  # these would be options of a row's end, or join a ligature
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "\N{EN DASH}": "--",
    "\N{LEFT DOUBLE QUOTATION MARK}": "{``}",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))

# Widths are in digits of the type.
_WIDE, _NARROW = "%@&#<>=+±mwMW", " .,:;'!|()[]-fijlrst"
_WIDE_WIDTH, _CAPITAL_WIDTH, _NARROW_WIDTH, _OTHER_WIDTH = 2.1, 1.55, 0.8, 1.05
WRAPPED_WIDTH = 16  # the least that a column of text is narrowed to
_PIECE_CHARACTERS = 7  # of a long word, between the places where it may be broken


def as_latex(tables: Sequence[Table]) -> str:
    floats = [text for table in tables for text in _floats(table)]
    for at in range(_FLOATS_AT_ONCE - 1, len(floats) - 1, _FLOATS_AT_ONCE):
        floats[at] += "\\clearpage\n"
    return "% Needs \\usepackage{booktabs}\n\n" + "\n".join(floats)


def _floats(table: Table) -> Iterator[str]:
    """A table that is too wide or too long for a page is split. Its further parts' labels end in :2, :3 and so on."""
    whole = f"{table.caption}. {table.note}".strip()
    parts = [replace(layout, rows=rows) for layout in _layouts(table) for rows in layout.pages(whole)]
    for number, part in enumerate(parts, start=1):
        caption = whole if number == 1 else f"{table.caption} (continued)."
        yield "\n".join(
            [
                r"\begin{table}[htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
                rf"\caption{{{breakable(caption)}}}",
                rf"\label{{tab:{table.label}{f':{number}' if number > 1 else ''}}}",
                *part.tabular(),
                "\\end{table}\n",
            ]
        )


@dataclass(frozen=True)
class _Column:
    header: list[str]  # its lines
    width: float
    is_text: bool
    wraps: bool = False

    @property
    def format(self) -> str:
        if self.wraps:
            return rf"p{{{math.floor(100 * self.width / _PAGE_WIDTH) / 100}\linewidth}}"
        return "l" if self.is_text else "r"


class _NotedRow(NamedTuple):
    cells: Row
    note: str  # set below it, across the table


@dataclass(frozen=True)
class _Layout:
    columns: list[_Column]
    rows: list[_NotedRow]
    cell_lines: int  # that a number and its details may take

    @property
    def width(self) -> float:
        return sum(column.width + _PADDING for column in self.columns)

    @property
    def fits(self) -> bool:
        return self.width <= _PAGE_WIDTH

    @property
    def _across(self) -> _Column:
        """For the rows' notes. It is narrower than the estimate of the table, so that it stretches no column."""
        return _Column([], _NOTE_SHARE * min(self.width, _PAGE_WIDTH), is_text=True, wraps=True)

    @property
    def heights(self) -> list[float]:
        """Of its rows, in lines. Rows of several lines are set apart."""
        lines = [
            max(map(self._height, cells, self.columns)) + (self._height(note, self._across) if note else 0)
            for cells, note in self.rows
        ]
        return [count + (_ROW_GAP if max(lines) > 1 else 0) for count in lines]

    def pages(self, caption: str) -> list[list[_NotedRow]]:
        caption_lines = math.ceil(_CAPTION_SCALE * width_of(caption) / (_RAGGED_FILL * _PAGE_WIDTH))
        room = _PAGE_LINES - _CAPTION_SCALE * caption_lines - max(len(column.header) for column in self.columns)
        pages: list[list[_NotedRow]] = [[]]
        used = 0.0
        for row, height in zip(self.rows, self.heights, strict=True):
            if used and used + height > room:
                pages.append([])
                used = 0
            pages[-1].append(row)
            used += height
        return pages

    def _height(self, cell: str | Cell, column: _Column) -> int:
        if column.wraps and width_of(str(cell)) > column.width:
            return math.ceil(width_of(str(cell)) / (_RAGGED_FILL * column.width))
        return len(_lines(cell, 1 if column.is_text else self.cell_lines))

    def tabular(self) -> list[str]:
        header = " & ".join(_stacked(column.header, "b", column) for column in self.columns)
        # In a ragged column, \\ would end only the cell's line.
        end = r" \tabularnewline" if self.columns[-1].wraps else r" \\"
        rows = [" & ".join(map(self._cell, cells, self.columns)) + end + self._note(note) for cells, note in self.rows]
        begin = rf"\begin{{tabular}}{{{''.join(column.format for column in self.columns)}}}"
        gap = r" \addlinespace[3pt]" if max(self.heights) > 1 else ""
        body = [*(row + gap for row in rows[:-1]), rows[-1]]
        return [begin, r"\toprule", header + end, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]

    def _note(self, note: str) -> str:
        content = rf"\itshape{self._cell(note, self._across)}"
        return (
            rf" \multicolumn{{{len(self.columns)}}}{{{self._across.format}}}{{{content}}} \tabularnewline"
            if note
            else ""
        )

    def _cell(self, cell: str | Cell, column: _Column) -> str:
        if column.wraps:
            return rf"\raggedright {breakable(str(cell))}"
        return _stacked(_lines(cell, 1 if column.is_text else self.cell_lines), "t", column)


def _layouts(table: Table) -> list[_Layout]:
    """The shortest that fits. If none does, those of the table's halves, which both begin with its first column."""
    rows = list(map(_NotedRow, table.rows, table.row_notes or [""] * len(table.rows)))
    layouts = [_Layout(_columns(table, lines), rows, lines) for lines in range(1, _MOST_CELL_LINES + 1)]
    if fitting := [layout for layout in layouts if layout.fits and max(layout.heights) <= _PAGE_LINES / 2]:
        return [min(fitting, key=lambda layout: sum(layout.heights))]
    if (count := len(table.header)) <= 2:
        return layouts[-1:]
    middle = count // 2 + 1
    halves = range(middle), [0, *range(middle, count)]
    return [layout for kept in halves for layout in _layouts(_with_columns(table, kept))]


def _with_columns(table: Table, kept: Sequence[int]) -> Table:
    return replace(
        table,
        header=[table.header[at] for at in kept],
        rows=[[row[at] for at in kept] for row in table.rows],
        text_columns=tuple(new for new, old in enumerate(kept) if old in table.text_columns),
    )


def _columns(table: Table, cell_lines: int) -> list[_Column]:
    """Each as wide as its content. While that is too wide, columns of text are narrowed, and wrap."""
    columns = []
    for at, title in enumerate(table.header):
        is_text = at in table.text_columns
        content = max(width_of(line) for row in table.rows for line in _lines(row[at], 1 if is_text else cell_lines))
        header = textwrap.wrap(spelled(title), _HEADER_CHARACTERS) or [""]
        columns.append(_Column(header, max(content, *map(width_of, header)), is_text))
    for scale in range(_NARROWING_STEPS, -1, -1):
        narrowed = [_narrowed(column, scale / _NARROWING_STEPS) for column in columns]
        if _Layout(narrowed, [], cell_lines).fits:
            break
    return narrowed


def _narrowed(column: _Column, scale: float) -> _Column:
    """Widths go by the square root of the content's, which keeps the rows about as low as they can be."""
    width = max(
        scale * math.sqrt(_PAGE_WIDTH * min(column.width, _PAGE_WIDTH)), WRAPPED_WIDTH, *map(width_of, column.header)
    )
    return replace(column, width=width, wraps=True) if column.is_text and column.width > width else column


def _lines(cell: str | Cell, most: int) -> list[str]:
    if isinstance(cell, str) or most == 1:
        return [str(cell)]
    return [cell.text, ", ".join(cell.details)] if most == 2 else [cell.text, *cell.details]


def _stacked(lines: Sequence[str], baseline: str, column: _Column) -> str:
    if len(lines) == 1:
        return escaped(lines[0])
    content = r"\\".join(map(escaped, lines))
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{'l' if column.is_text else 'r'}@{{}}}}{content}\end{{tabular}}"


def width_of(text: str) -> float:
    """An estimate, which errs on the wide side."""

    def of(char: str) -> float:
        if char in _WIDE:
            return _WIDE_WIDTH
        return _CAPITAL_WIDTH if char.isupper() else _NARROW_WIDTH if char in _NARROW else _OTHER_WIDTH

    return sum(map(of, spelled(text)))


def spelled(text: str) -> str:
    """With only the characters that pdfLaTeX can set. Any other is given by its code point."""
    text = unicodedata.normalize("NFC", as_unicode(text))
    text = re.sub(r'"([^"]*)"', "\N{LEFT DOUBLE QUOTATION MARK}\\1\N{RIGHT DOUBLE QUOTATION MARK}", text)
    return "".join(char if _command(char) else f"(U+{ord(char):04X})" for char in text)


def _command(char: str) -> str | None:
    if char.isascii() or char in _SYMBOLS:
        return _SYMBOLS.get(char, char if char.isprintable() else " ")
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return None


def escaped(text: str) -> str:
    return "".join(_command(char) or "" for char in spelled(text))


def breakable(text: str) -> str:
    """Escaped, and with places to break a word that might not fit a column, such as a path."""

    def word(letters: str) -> str:
        pieces = [letters] if width_of(letters) < WRAPPED_WIDTH - 1 else re.findall(r"[^-/_]+[-/_]?|[-/_]", letters)
        return r"\allowbreak{}".join(escaped(part) for piece in pieces for part in short_parts(piece))

    def short_parts(piece: str) -> list[str]:
        return [piece] if width_of(piece) < WRAPPED_WIDTH - 1 else textwrap.wrap(piece, _PIECE_CHARACTERS)

    return " ".join(map(word, spelled(text).split()))
