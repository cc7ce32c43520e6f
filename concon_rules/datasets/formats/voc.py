"""Pascal VOC: an XML file for each image, and lists of the splits in ImageSets/Main."""

import math
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.boxes import Box, add_object, image_scene, named_images
from concon_rules.datasets.formats.listing import Listing
from concon_rules.datasets.formats.unread import unread
from concon_rules.scenes.splits import SPLITS, split_named
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import as_number
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.progress import track

_CORNERS = ("xmin", "xmax", "ymin", "ymax")
_FLAGS = ("truncated", "occluded", "difficult")
_NO_ATTRIBUTES = ("name", "bndbox", "part", "attributes", "point", "polygon")


def is_annotation(file: Entry) -> bool:
    return b"<annotation" in file.read().replace(b"\0", b"")  # in UTF-16 too


def read_voc(files: Sequence[Entry], source: Entry) -> Listing:
    """A scene is named after its XML file: the `filename` inside is often that from before a renaming."""
    scenes = [_scene(file) for file in track(files, "reading annotations", len(files))]
    stems = [file.path.stem for file in files]
    inside = [PureWindowsPath(scene.file_name or "").stem for scene in scenes]
    own_names = [scene.file_name for scene in scenes] if len({*stems, *inside}) == 2 * len(files) else []
    for scene, file in zip(scenes, files, strict=True):
        scene.file_name = file.name
    listing = named_images(scenes, source)
    for scene, name in zip(scenes, own_names, strict=False):  # all are other names, so none can be mistaken
        scene.file_name = name
    return listing


def _scene(file: Entry) -> TableScene:
    try:
        root = fromstring(file.read())  # it fetches no outside entity, and limits the growth of others
    except (ParseError, LookupError, ValueError) as error:
        raise ConconError(f"{file} is not valid XML ({error}). Mend it, or export it again.") from error
    if root.tag != "annotation":
        raise unread(file, "CVAT's XML" if root.tag == "annotations" else f"XML of <{root.tag}>, not of Pascal VOC")
    scene = image_scene(_text(root, "filename"), _text(root, "size/width"), _text(root, "size/height"))
    for thing in root.iterfind("object"):  # not a person's parts, which lie deeper
        add_object(scene, _words(thing, file), _box(thing, file))
    return scene


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _words(thing: Element, file: Entry) -> dict[str, Any]:
    if not (category := _text(thing, "name")):
        raise ConconError(f"{file} has an object without a name. Give it one, or remove it.")
    own = {each.tag: [] if len(each) else (each.text or "").strip() for each in thing if each.tag not in _NO_ATTRIBUTES}
    own |= {flag: own[flag] == "1" for flag in _FLAGS if own.get(flag) in ("0", "1")}  # type: ignore[misc]
    named = {_text(each, "name"): _text(each, "value") for each in thing.iterfind("attributes/attribute")}
    return {**own, **named, "category": category}


def _box(thing: Element, file: Entry) -> Box | None:
    if thing.find("bndbox") is None:
        return None
    corners = [as_number(_text(thing, f"bndbox/{corner}")) for corner in _CORNERS]
    if math.isnan(sum(corners)):
        raise ConconError(f"{file} has a bndbox without a number for each of {', '.join(_CORNERS)}. Mend it.")
    return Box.around(corners[:2], corners[2:])


def with_image_sets(listing: Listing, root: Entry) -> Listing:
    """The lists of single classes, such as cat_train.txt, are no splits. Nor is trainval, beside train."""
    sets = root.folders().get("imagesets")
    main = sets and sets.folders().get("main")
    lists = [file for file in (main.files(".txt") if main else ()) if "_" not in file.name]
    splits: dict[str, str] = {}
    for split in reversed(SPLITS):
        own = [file for file in lists if split_named(file.path.stem) == split]
        for file in sorted(own, key=lambda file: file.path.stem.lower() == "trainval")[:1]:
            names = [line.strip() for line in file.text().splitlines() if line.strip()]
            is_joint = file.path.stem.lower() == "trainval"
            splits |= {name: split for name in names if not (is_joint and splits.get(name) == "val")}
    if len(set(splits.values())) < 2:
        return listing
    for scene in listing.scenes:
        scene.split = splits.pop(scene.name, None)
    if unlisted := [scene.name for scene in listing.scenes if not scene.split]:
        warn(f"Left out {some_of(unlisted)}: no list in {main} has them.")
    if splits:
        warn(f"Left out {some_of(list(splits))}, which {main} lists: they have no annotation.")
    return listing._replace(scenes=[scene for scene in listing.scenes if scene.split])
