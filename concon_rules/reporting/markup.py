"""Tables as LaTeX and Markdown. Every cell stays text."""

import re
import unicodedata
from collections.abc import Sequence

from concon_rules.reporting.tables import Table
from concon_rules.support.text import as_unicode

_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: "{" + char + "}" for char in "[]*"},  # after a row's end these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_LINE_CHARACTERS = 80  # of small type, in the article class
_LEAST_ROOM = 0.2  # of the line, for the columns that wrap
_WRAP_ABOVE = 18  # characters in a text column's longest cell


def _latex_character(char: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", char))
    if char.isascii() or char in _LATEX:
        return _LATEX.get(char, char if char.isprintable() else " ")
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(char):04X})"  # pdfLaTeX has no glyph for it


def latex_text(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", as_unicode(text))))


def _with_columns(table: Table, caption: str, kept: Sequence[int]) -> Table:
    header, *rows = ([row[at] for at in kept] for row in (table.header, *table.rows))
    return Table(caption, header, rows, tuple(new for new, old in enumerate(kept) if old in table.text_columns))


def as_latex(table: Table) -> str:
    """Needs the booktabs package and nothing else. One too wide for the page is split."""
    # Headers are stacked word by word, so only their longest word takes room.
    longest = [max(map(len, [*head.split(), *cells])) for head, *cells in zip(table.header, *table.rows, strict=True)]
    wrapped = [at for at in table.text_columns if longest[at] > _WRAP_ABOVE]
    fixed = sum(2 + size * (at not in wrapped) for at, size in enumerate(longest))  # padding takes two characters
    spare = 1 - fixed / _LINE_CHARACTERS
    if spare < _LEAST_ROOM * bool(wrapped) and len(longest) > 2:
        middle = len(longest) // 2 + 1
        first = _with_columns(table, table.caption, range(middle))
        second = _with_columns(table, f"{table.caption} (continued)", [0, *range(middle, len(longest))])
        return as_latex(first) + "\n" + as_latex(second)
    room = max(spare, _LEAST_ROOM) / max(1, sum(longest[at] ** 0.5 for at in wrapped))
    columns = "".join(
        f"p{{{room * size**0.5:.2f}\\linewidth}}" if at in wrapped else "l" if at in table.text_columns else "r"
        for at, size in enumerate(longest)
    )
    stacks = (r"\shortstack[l]{" + r"\\".join(map(latex_text, head.split())) + "}" for head in table.header)
    head, *body = (" & ".join(row) + r" \\" for row in [stacks, *(map(latex_text, row) for row in table.rows)])
    lines = [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
    lines += [f"\\caption{{{latex_text(table.caption)}}}", f"\\begin{{tabular}}{{{columns}}}"]
    lines += [r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def as_markdown(table: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(cell.split()))

    rule = ["---" if at in table.text_columns else "--:" for at in range(len(table.header))]
    rows = [list(map(text, table.header)), rule, *(list(map(text, row)) for row in table.rows)]
    return f"**{text(table.caption)}**\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
