"""A module for each kind of file that users bring. `images` decodes pictures, and `labels` reads label files.

To add a file that lists many scenes, write a function from its `Entry` and the user's `Columns` to a `Listing`, which
raises `ConconError` for bad content, and enter it in `READERS`. A table ends in `Listing.of`, and a kind of JSON goes
in `_JSON_READERS` instead. Every command then takes it.
Name it in `layouts._KINDS_OF_DATA` and in the help of `fit --data`.
"""

from collections.abc import Callable

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.clevr import read_clevr
from concon_rules.datasets.formats.coco import read_coco
from concon_rules.datasets.formats.listing import Listing
from concon_rules.datasets.formats.tables import read_records, read_table
from concon_rules.scenes.tables import Columns
from concon_rules.support.errors import ConconError, choices
from concon_rules.support.files import parse_json

_JSON_READERS = (read_clevr, read_coco)  # each returns None for content that is not its own


def _read_json(file: Entry, columns: Columns) -> Listing | None:
    content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
    try:
        others = (listing for read in _JSON_READERS if (listing := read(content, file)))
        return read_records(content, file, columns) or next(others, None)
    except ConconError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ConconError(f"{file} is neither CLEVR's scenes nor COCO JSON: {cause}. Export it again.") from error


READERS: dict[str, Callable[[Entry, Columns], Listing | None]] = {
    ".csv": read_table,
    ".tsv": read_table,
    ".json": _read_json,
}


def read_listing(file: Entry, columns: Columns) -> Listing | None:
    """None for any other file, such as an image or the JSON of a single scene."""
    read = READERS.get(file.path.suffix.lower())
    listing = read(file, columns) if read else None
    if listing and not listing.scenes:
        raise ConconError(f"{file} lists no scenes. Add some.")
    if listing and listing.header is None:
        _apply(columns, listing, file)
    return listing


def _apply(columns: Columns, listing: Listing, file: Entry) -> None:
    """To a file that is no table. Only its objects' attributes can be named."""
    if columns.are_required and (columns.target or columns.task):
        raise ConconError(f"{file} is no table, so it has no columns. Leave out --target and --task-column.")
    for name in columns.ignored:
        things = [thing for scene in listing.scenes for thing in scene.content["objects"] if isinstance(thing, dict)]
        if columns.are_required and name not in (known := {key for thing in things for key in thing}):
            raise ConconError(f"No object of {file} has a {name!r}. {choices(name, sorted(known))}")
        for thing in things:
            thing.pop(name, None)
