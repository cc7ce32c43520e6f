"""Names and numbers as people read them, in any file and in a terminal."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from statistics import fmean, stdev

_UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")  # how Python holds the bytes of a name that it could not decode

_FORMULA = re.compile(r"'*([\t\r]|\s*[=+@-])")
_HARMLESS = re.compile(r"[+-]+|-[0-9]+(\.[0-9]+)?")

# All but the line feed. The last two ranges break lines, or reverse the text after them.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def as_unicode(text: str) -> str:
    r"""Bytes that are not UTF-8, and halves of surrogate pairs, are spelled out as in \xe9. So names stay distinct."""
    if text.isascii():
        return text

    def decoded(undecoded: re.Match[str]) -> str:
        return undecoded[0].encode(errors="surrogateescape").decode(errors="backslashreplace")

    return _UNDECODED_BYTES.sub(decoded, text).encode(errors="backslashreplace").decode()


def escaped(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. Signs alone, and numbers, are harmless."""
    return f"'{cell}" if _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def percent(share: float | None) -> str:
    return "-" if share is None else f"{round(100 * share, 1) + 0.0:.1f}%"  # adding 0.0 turns -0.0 into 0.0


def spread(shares: Iterable[float | None]) -> str:
    """The mean, and with several values their standard deviation."""
    values = [share for share in shares if share is not None]
    if len(values) < 2:
        return percent(values[0] if values else None)
    return f"{percent(fmean(values))} ± {100 * stdev(values):.1f}"


def byte_size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def public_path(path: str) -> str:
    """Only the last name of an absolute path, whose folders tell of the user's machine."""
    parsed = PureWindowsPath(path)  # which takes either kind of slash
    return parsed.name if parsed.anchor or ".." in parsed.parts else path


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts image_2 before image_10."""
    return [int(part) if at % 2 else part.lower() for at, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def printable(text: str, encoding: str = "utf-8") -> str:
    """Escapes stand for what the encoding lacks, and for control characters in users' names."""
    text = _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), as_unicode(text))
    return text.encode(encoding, "backslashreplace").decode(encoding)


def aligned(rows: Sequence[Sequence[str]], indent: str = "  ", last_is_text: bool = False) -> list[str]:
    """A table's lines, with text flush left and numbers flush right. The first column is text."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    widths[-1] *= not last_is_text
    lines = []
    for row in cells:
        first, *rest = ((cell, " " * (width - _width(cell))) for cell, width in zip(row, widths, strict=True))
        lines.append((indent + "  ".join(["".join(first), *(padding + cell for cell, padding in rest)])).rstrip())
    return lines


def _width(text: str) -> int:
    """In a terminal's columns."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") - bool(unicodedata.combining(char)) for char in text)
