"""What tools write beside an object's attributes, and which must not become the words of a rule."""

import re
from collections.abc import Collection
from typing import Any

from concon_rules.datasets.formats.listing import Listing, Reading
from concon_rules.scenes.inference import is_id_name
from concon_rules.scenes.labels import MISSING_CELLS
from concon_rules.scenes.reader import CLEVR_MEASUREMENTS
from concon_rules.support.errors import some_of, warn

_UNSET = frozenset({*map(str.lower, MISSING_CELLS), "undefined", "unspecified", "unset", "not set", "__none__"})
_OF_OBJECTS = re.compile(
    r"((track|tracking|object|obj|instance|annotation|ann|box|bbox|detection)[ _-]?)?(id|idx|uuid)|keyframe|z_order"
)
# In a table, these names may well be the user's own.
_OF_ANNOTATION_TOOLS = re.compile(
    r"rotation|source|outside|frame|index|difficult|ignore|is_?crowd|manual_annotation|annotator|.*hash"
    r"|(created|updated|modified|edited|reviewed|labell?ed)(_?(at|by|on))?"
)


def is_nested(value: Any) -> bool:
    return isinstance(value, list | dict | bytes)


def is_about_the_tool(name: str, in_annotations: bool = False) -> bool:
    is_tools = in_annotations and (is_id_name(name) or _OF_ANNOTATION_TOOLS.fullmatch(name.lower()))
    return bool(is_tools or _OF_OBJECTS.fullmatch(name.strip().lower()))


def name_left_out(names: Collection[str], source: object) -> None:
    if names:
        warn(f"Left out {some_of(sorted(names), most=10)} of {source}: lists, and a tool's own records, are no words.")


def tidy(listing: Listing, source: object, reading: Reading) -> None:
    """Of a listing that is no table. An attribute that the run has learned is never taken for bookkeeping."""
    things = [thing for scene in listing.scenes for thing in scene.content["objects"] if isinstance(thing, dict)]
    names = {name for thing in things for name in thing} - {"pixel_coords", *reading.vocabulary}
    unwanted = {name for name in names if is_about_the_tool(name, listing.are_annotations)}
    unwanted |= {name for thing in things for name in names.intersection(thing) if is_nested(thing[name])}
    unset, idle = _UNSET if listing.are_annotations else {"__undefined__"}, set()
    if listing.are_annotations:  # tools give every box flags such as `occluded`, whether or not anyone uses them
        idle = names - {name for thing in things for name, value in thing.items() if str(value).lower() != "false"}
    if reading.vocabulary:  # what the earlier tasks were read without would look like a later one's shortcut
        idle |= names.intersection(listing.derived)
    name_left_out(unwanted - idle - CLEVR_MEASUREMENTS, source)
    for thing in things:
        for name, value in list(thing.items()):
            is_unset = isinstance(value, str) and value.strip().lower() in unset and name != "category"
            if name in unwanted or name in idle or (is_unset and value not in reading.vocabulary.get(name, ())):
                del thing[name]
