"""A file's table as scenes, in whichever format it came."""

from dataclasses import replace
from typing import Any

from concon_rules.datasets.formats.bookkeeping import is_about_the_tool, is_nested, name_left_out
from concon_rules.datasets.formats.grids import Wanted
from concon_rules.datasets.formats.listing import Listing, Reading
from concon_rules.scenes.labels import MISSING_CELLS, label_in_cell
from concon_rules.scenes.tables import FILE_NAMES, Table, is_row, of_records, table_scenes
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.progress import track


def wanted_table(reading: Reading) -> Wanted:
    target = _target(reading)
    return Wanted(lambda cells: "scene" in cells or target in cells, is_data=True)


def _target(reading: Reading) -> str:
    return (reading.target or "label").strip().lower()


def records_table(content: Any, source: str, reading: Reading) -> Table | None:
    """Of JSON that is a list of records. A list of objects that name no scene and no label is one scene's own file."""
    if _is_by_column(content, reading):
        content = [{name: column.get(row) for name, column in content.items()} for row in next(iter(content.values()))]
    if not (isinstance(content, list) and content and all(isinstance(record, dict) for record in content)):
        return None
    names = {name.lower() for name in content[0]}
    is_flat = is_row(content[0]) and ("label" in names or reading.target or reading.vocabulary.is_table)
    return of_records(content, source) if is_flat or names & {"scene", "objects"} else None


def _is_by_column(content: Any, reading: Reading) -> bool:
    """As pandas' `to_json` writes a frame by default."""
    if not (isinstance(content, dict) and all(isinstance(column, dict) for column in content.values())):
        return False
    return wanted_table(reading).is_header([name.lower() for name in content]) or reading.vocabulary.is_table


def table_listing(table: Table, reading: Reading) -> Listing:
    table = _with_missing_cells(_without_bookkeeping(table, reading), _target(reading))
    return frame_listing(table, reading)


def frame_listing(table: Table, reading: Reading) -> Listing:
    """Of a table whose cells are as they are meant."""
    scenes, names = table_scenes(table, reading), [name.strip().lower() for name in table.header]
    for key, columns in (("file_name", FILE_NAMES), ("image_id", ["image_id"])):
        for at in [names.index(name) for name in columns if name in names][:1]:
            for scene in scenes:
                setattr(scene, key, as_text(table.rows[scene.row][at]))
    return Listing(scenes, table.header, table.is_flat)


def _without_bookkeeping(table: Table, reading: Reading) -> Table:
    kept = {name.lower() for name in (*reading.vocabulary, reading.target, reading.task, *reading.ignored) if name}
    unwanted = {name for name in table.header if not table.is_flat and is_about_the_tool(name)}
    unwanted |= {name for at, name in enumerate(table.header) if any(is_nested(row[at]) for row in table.rows)}
    unwanted = {name for name in unwanted if name.lower() not in {*kept, "pixel_coords"}}
    name_left_out(unwanted, table.source)
    had_boxes = any("box" in name.lower() for name in unwanted)
    return replace(table.without(unwanted), had_boxes=had_boxes) if unwanted else table


def _with_missing_cells(table: Table, target: str) -> Table:
    labels: dict[str, Any] = {}  # each text is read once

    def cell(column: str, given: Any) -> Any:
        if type(given) is not str or column == "scene":
            return given
        if column == target:
            return labels[given] if given in labels else labels.setdefault(given, label_in_cell(given))
        return None if given in MISSING_CELLS else given

    names = [name.strip().lower() for name in table.header]
    return replace(
        table, rows=[list(map(cell, names, row)) for row in track(table.rows, "reading cells", len(table.rows))]
    )
