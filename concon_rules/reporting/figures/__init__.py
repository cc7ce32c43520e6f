"""What all figures share: their width, their text, and how they are saved."""

import io
import textwrap
import unicodedata

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from concon_rules.support.text import as_unicode

WIDTH = 5.5  # inches: the text of a single-column paper
_DOTS_AN_INCH = 200


def literal(text: str, width: int = 28, max_lines: int | None = None) -> str:
    """Wrapped, and never read as mathematics. What the font lacks is given by its code point, not as an empty box."""
    font = get_font(findfont(FontProperties()))
    letters = unicodedata.normalize("NFC", as_unicode(text))
    shown = "".join(char if font.get_char_index(ord(char)) else f"(U+{ord(char):04X})" for char in letters)
    return textwrap.fill(shown, width, max_lines=max_lines, placeholder=" ...").replace("$", r"\$")


def rendered(figure: Figure, file_format: str) -> bytes:
    """A PDF embeds TrueType fonts, as publishers ask. It has no date, so that the same runs give the same file."""
    buffer, metadata = io.BytesIO(), {"CreationDate": None} if file_format == "pdf" else None
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format=file_format, dpi=_DOTS_AN_INCH, metadata=metadata)
    return buffer.getvalue()
