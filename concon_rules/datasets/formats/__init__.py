"""One file that lists the objects of many scenes: a CSV table, CLEVR's scenes file, or COCO JSON."""

from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.clevr import _clevr
from concon_rules.datasets.formats.clevr import _label as _label
from concon_rules.datasets.formats.coco import _coco
from concon_rules.datasets.formats.listing import Listing
from concon_rules.datasets.formats.listing import _names as _names
from concon_rules.datasets.formats.tables import _DECIMAL_COMMA as _DECIMAL_COMMA
from concon_rules.datasets.formats.tables import _MISSING_CELLS as _MISSING_CELLS
from concon_rules.datasets.formats.tables import TABLE_SUFFIXES, _table
from concon_rules.datasets.formats.tables import read_sheet as read_sheet
from concon_rules.scenes.labels import label_from_text as label_from_text
from concon_rules.scenes.tables import TableScene as TableScene
from concon_rules.scenes.tables import table_scenes
from concon_rules.scenes.vocabulary import as_text as as_text
from concon_rules.support.errors import ConconError
from concon_rules.support.errors import kind_of as kind_of
from concon_rules.support.errors import some_of as some_of
from concon_rules.support.files import parse_json
from concon_rules.support.text import as_unicode as as_unicode


def read_listing(file: Entry) -> Listing | None:
    """None for any other file, such as an image or the JSON of a single scene."""
    suffix = file.path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        listing = Listing(_table(file))
    elif suffix == ".json":
        content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
        if not (found := _from_json(content, file)):
            return None
        listing = found
    else:
        return None
    if not listing.scenes:
        raise ConconError(f"{file} lists no scenes. Add some.")
    return listing


def _from_json(content: Any, file: Entry) -> Listing | None:
    first = content[0] if isinstance(content, list) and content else None
    if isinstance(first, dict) and "image_id" in first:
        raise ConconError(
            f"{file} is a list of COCO detections, without their images and categories. "
            "Give a COCO file that has images, categories and these as its annotations."
        )
    try:
        if isinstance(first, dict) and "scene" in first and any(row["scene"] != first["scene"] for row in content):
            header = list(dict.fromkeys(key for row in content for key in row))  # a table, as pandas' records
            rows = ((f"record {at}", [row.get(key) for key in header]) for at, row in enumerate(content))
            return Listing(table_scenes(header, rows, str(file)))
        if isinstance(content, dict) and "scenes" in content:
            return _clevr(content["scenes"], file)
        if isinstance(content, dict) and "images" in content:
            return _coco(content, file)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, ConconError):
            raise
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ConconError(f"{file} is neither CLEVR's scenes nor COCO JSON: {cause}. Export it again.") from error
    return None
