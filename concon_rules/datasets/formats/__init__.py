"""A module for each kind of file that users bring. `images` decodes pictures, and `labels` reads label files.

To add a kind of table, write a function from its `Entry` and what is `Wanted` to a `Table`, and enter it in `TABLES`.
Any other file of many scenes needs one that returns a `Listing`, in `_LISTINGS` or `_read_json`. Both raise
`ConconError` for bad content. Every command then takes it. Name it in `KINDS_OF_DATA` and in the help of `fit --data`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.bookkeeping import tidy
from concon_rules.datasets.formats.clevr import read_clevr, scenes_listing
from concon_rules.datasets.formats.coco import read_coco
from concon_rules.datasets.formats.delimited import read_csv
from concon_rules.datasets.formats.grids import Wanted
from concon_rules.datasets.formats.json_lines import read_json_lines
from concon_rules.datasets.formats.listing import Listing, Reading
from concon_rules.datasets.formats.parquet import read_parquet
from concon_rules.datasets.formats.tables import records_table, table_listing, wanted_table
from concon_rules.datasets.formats.unread import refuse_unread_json, refuse_unread_suffix
from concon_rules.datasets.formats.voc import read_voc
from concon_rules.datasets.formats.workbooks import read_workbook
from concon_rules.datasets.formats.yolo import read_yolo
from concon_rules.scenes.percepts import PRESENT
from concon_rules.scenes.scores import SCORED_BY, mark_scores
from concon_rules.scenes.tables import Table
from concon_rules.support.errors import ConconError, choices, warn
from concon_rules.support.files import parse_json

KINDS_OF_DATA = (
    "Give a folder or zip of class folders; a table in CSV, xlsx, Parquet or JSON Lines; "
    "or annotations in COCO's, Pascal VOC's, YOLO's or CLEVR's format."
)
TABLES: dict[str, Callable[[Entry, Wanted], Table | None]] = {
    **dict.fromkeys((".csv", ".tsv"), read_csv),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
}


def _read_json(file: Entry, reading: Reading) -> Listing | None:
    content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8. JSON Lines needs the ending .jsonl.")
    refuse_unread_json(content, file)
    if table := records_table(content, str(file), reading):
        return _of_table(table, file, reading)
    with _understanding(file):
        return read_clevr(content, file, reading) or read_coco(content, file, reading)


_LISTINGS: dict[str, Callable[[Entry, Reading], Listing | None]] = {
    ".json": _read_json,
    ".xml": lambda file, _: read_voc([file], file),
    **dict.fromkeys((".yaml", ".yml"), lambda file, _: read_yolo(file)),
}
SUFFIXES_READ = (*TABLES, *_LISTINGS)


def read_listing(file: Entry, reading: Reading) -> Listing | None:
    """None for any other file, such as an image or the JSON of a single scene."""
    listing = as_written(file, reading)
    return listing and finished(listing, file, reading)


def as_written(file: Entry, reading: Reading) -> Listing | None:
    refuse_unread_suffix(file)
    if (suffix := file.path.suffix.lower()) not in TABLES:
        return _LISTINGS[suffix](file, reading) if suffix in _LISTINGS else None
    if (table := TABLES[suffix](file, wanted_table(reading))) is None:
        raise ConconError(f"{file} has no header. Put the columns' names into its first line.")
    return _of_table(table, file, reading)


def _of_table(table: Table, file: Entry, reading: Reading) -> Listing:
    """A row may also be a whole scene, with a list of its objects."""
    if not any(isinstance(cell, list | dict) for cell in table.column("objects") or ()):
        return table_listing(table, reading) if table.rows else Listing([])
    with _understanding(file):
        return scenes_listing([dict(zip(table.header, row, strict=True)) for row in table.rows], file, reading)


@contextmanager
def _understanding(file: Entry) -> Iterator[None]:
    try:
        yield
    except ConconError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ConconError(f"{file} is neither CLEVR's scenes nor COCO JSON: {cause}. Export it again.") from error


def finished(listing: Listing, source: Entry, reading: Reading) -> Listing:
    """With what the user said of it, and without what is no attribute. The splits of a folder go through together."""
    if not listing.scenes:
        raise ConconError(f"{source} lists no scenes. Add some.")
    contents = [scene.content for scene in listing.scenes]
    if listing.header is None:
        _apply(reading, listing, source)
        tidy(listing, source, reading)
    if listing.are_annotations:
        mark_scores(contents, reading.min_score)
    if key := contents[0].get(SCORED_BY):
        if not any(thing[key] > PRESENT for scene in contents for thing in scene["objects"]):
            warn(f"No {key} in {source} is high enough for its object to count. Give a lower --min-score.")
    elif reading.min_score and reading.are_required:
        raise ConconError(f"The objects of {source} have no score between 0 and 1. Leave out --min-score.")
    return listing


def _apply(reading: Reading, listing: Listing, file: Entry) -> None:
    """To a file that is no table. Only its objects' attributes can be named."""
    if reading.are_required and listing.are_annotations and (reading.target or reading.task):
        raise ConconError(f"{file} is no table, so it has no columns. Leave out --target and --task-column.")
    things = [thing for scene in listing.scenes for thing in scene.content["objects"]]
    for name in reading.ignored:
        if reading.are_required and name not in (known := {key for thing in things for key in thing}):
            raise ConconError(f"No object of {file} has a {name!r}. {choices(name, sorted(known))}")
        for thing in things:
            thing.pop(name, None)
