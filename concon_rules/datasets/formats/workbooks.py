"""Excel's workbooks."""

import io
import zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.grids import (
    LOOKED_AT,
    Line,
    Wanted,
    likely_header,
    named_header,
    require_few_cells,
    table_below,
)
from concon_rules.scenes.tables import Table
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.progress import track

_MOST_UNPACKED_BYTES = 2 * 2**30


def read_workbook(file: Entry, wanted: Wanted) -> Table | None:
    """The one sheet that has the table. A formula has the value that it had when the workbook was saved."""
    sheets = _sheets(file)
    headers = {name: header for name, lines in sheets.items() if (header := named_header(lines, wanted))}
    if not headers and wanted.is_data:
        headers = {name: header for name, lines in sheets.items() if (header := likely_header(lines[:LOOKED_AT]))}
        headers = {name: header for name, header in headers.items() if len(header[1]) > 1} or headers
    if len(headers) > 1:
        raise ConconError(f"{file} has a table on several sheets: {some_of(list(headers))}. Keep one, or join them.")
    if not headers:
        return None
    ((name, header),) = headers.items()
    if others := [other for other in sheets if other != name]:
        warn(f"Read only the sheet {name} of {file}, and left out {some_of(others)}.")
    return table_below(header, sheets[name], str(file), wanted)


def _sheets(file: Entry) -> dict[str, list[Line]]:
    """Those that show, and are not empty."""
    content = io.BytesIO(file.read())
    try:
        if zipfile.is_zipfile(content):
            with zipfile.ZipFile(content) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
                    raise ConconError(f"{file} unpacks to over {_MOST_UNPACKED_BYTES >> 30} GB. Keep fewer rows.")
        content.seek(0)
        book, shown = CalamineWorkbook.from_filelike(content), (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
        sheets = {name: _lines(book.get_sheet_by_name(name, load_merged_cells=True), file) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ConconError(f"Cannot read {file} ({error}). Save it again as .xlsx, without a password.") from error
    return {name: lines for name, lines in sheets.items() if lines}


def _lines(sheet: CalamineSheet, file: Entry) -> list[Line]:
    require_few_cells(sheet.height * sheet.width, file)
    (top, left), cells = sheet.start or (0, 0), track(sheet.to_python(), "reading lines", sheet.height)
    rows = [[cell.strip() if isinstance(cell, str) else as_text(cell) or "" for cell in row] for row in cells]
    # Cells that are merged down a column, as a scene's name or label often is, hold their value once.
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return list(enumerate(rows, top + 1))
