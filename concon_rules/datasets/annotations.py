"""Folders of annotations: YOLO's, Pascal VOC's, and those with a COCO file for each split."""

from collections.abc import Iterator

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats import as_written, finished
from concon_rules.datasets.formats.boxes import named_images
from concon_rules.datasets.formats.coco import coco_files
from concon_rules.datasets.formats.images import SUFFIXES
from concon_rules.datasets.formats.listing import Listing, Reading
from concon_rules.datasets.formats.voc import is_annotation, read_voc, with_image_sets
from concon_rules.datasets.formats.yolo import read_yolo, yaml_files
from concon_rules.scenes.splits import split_named
from concon_rules.support.containers import grouped
from concon_rules.support.errors import ConconError, some_of, warn

_HOLDERS = ("annotations", "annotation", "labels", "xml", "xmls")
_NAME_LISTS = ("classes.txt", "obj.names")


def read_annotations(folder: Entry, reading: Reading) -> Listing | None:
    """None if it holds none."""
    while len(inner := folder.children()) == 1 and inner[0].is_folder:
        folder = inner[0]
    holders = list(_holders(folder))
    listing = _yolo(folder) or _coco(holders, folder, reading) or _voc(holders, folder)
    if listing and len({scene.split for scene in listing.scenes}) == 1:  # given alone, it is to be used whole
        for scene in listing.scenes:
            scene.split = None
    if not listing and (lists := [name for name in _NAME_LISTS if folder.child(name)]) and not folder.files(*SUFFIXES):
        raise ConconError(
            f"{folder} has {lists[0]}, as Darknet's YOLO does. That format is not read. "
            "Add a data.yaml, with the classes as `names` and the images' folder as `train`."
        )
    return listing and finished(listing, folder, reading)


def _holders(folder: Entry, split: str | None = None, depth: int = 0) -> Iterator[tuple[str | None, Entry]]:
    """The folders in which annotations may lie, each with its split."""
    yield split, folder
    for name, inner in folder.folders().items() if depth < 2 else ():
        if name in _HOLDERS or split_named(name):
            yield from _holders(inner, split or split_named(name), depth + 1)


def _yolo(folder: Entry) -> Listing | None:
    files = yaml_files(folder)
    files = [file for file in files if file.path.stem.lower() == "data"] or files
    if len(files) > 1:
        raise ConconError(f"{folder} has several of YOLO's files: {some_of(files)}. Name the one to read.")
    return read_yolo(files[0]) if files else None


def _coco(holders: list[tuple[str | None, Entry]], folder: Entry, reading: Reading) -> Listing | None:
    """COCO's own download has captions and keypoints beside its instances."""
    found = [(split or split_named(file.path.stem), file) for split, holder in holders for file in coco_files(holder)]
    chosen = [(split, file) for split, file in found if file.name.startswith("instances")] or found
    chosen = [(split, file) for split, file in chosen if split] or chosen
    if rivals := next((group for group in grouped(chosen, lambda pair: pair[0]) if len(group) > 1), None):
        raise ConconError(f"{folder} has several COCO files: {some_of([file for _, file in rivals])}. Name one.")
    parts = [(split, file, listing) for split, file in chosen if (listing := as_written(file, reading))]
    if not parts:
        return None
    _name_others(holders, [file for _, file, _ in parts], [split for split, _, _ in parts], ".json")
    joined = _joined([(split, listing) for split, _, listing in parts], folder)
    are_alike = all(listing.categories == parts[0][2].categories for _, _, listing in parts)
    return joined._replace(categories=parts[0][2].categories if are_alike else {})


def _voc(holders: list[tuple[str | None, Entry]], folder: Entry) -> Listing | None:
    parts, read = [], []
    for split, holder in holders:
        if any(map(is_annotation, files := holder.files(".xml"))):
            parts.append((split, read_voc(files, holder)))
            read += files
            stems = {file.path.stem for file in files}
            if bare := [image.name for image in holder.files(*SUFFIXES) if image.path.stem not in stems]:
                warn(f"Left out of {holder}, as they have no annotation: {some_of(bare)}.")
    if not parts:
        return None
    _name_others(holders, read, [split for split, _ in parts], ".xml")
    return _joined(parts, folder) if len(parts) > 1 else with_image_sets(parts[0][1], folder)


def _joined(parts: list[tuple[str | None, Listing]], folder: Entry) -> Listing:
    """The splits may reuse names, and do reuse ids."""
    for split, listing in parts:
        for scene in listing.scenes:
            scene.split = split
            scene.file_name = f"{split}/{scene.file_name}" if split and len(parts) > 1 else scene.file_name
    return named_images([scene for _, listing in parts for scene in listing.scenes], folder)


def _name_others(
    holders: list[tuple[str | None, Entry]], read: list[Entry], splits: list[str | None], suffix: str
) -> None:
    known = set(read)
    others = [file for _, holder in holders for file in holder.files(suffix) if file not in known]
    if any(splits):
        others += [holder for split, holder in holders if split and split not in splits]
        entered = {holder for _, holder in holders}
        others += [other for other in holders[0][1].folders().values() if other not in entered and other.files(suffix)]
    if others:
        warn(f"Left out {some_of(others)}: only the annotations of train, val and test are read.")
