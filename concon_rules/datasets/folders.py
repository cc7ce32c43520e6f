"""The examples in one folder: a task with a folder for each class, or images to predict."""

import re
from dataclasses import replace
from pathlib import Path

from concon_rules.datasets.annotations import read_annotations
from concon_rules.datasets.entries import Entry, open_entry
from concon_rules.datasets.formats import read_listing
from concon_rules.datasets.formats.images import SUFFIXES
from concon_rules.datasets.formats.listing import PLAINLY, Listing, Reading
from concon_rules.datasets.sources import Files, ListedScenes, Source
from concon_rules.scenes.labels import label_from_text
from concon_rules.scenes.splits import SPLITS, split_named
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import as_unicode, natural_key

EXTRACT_AGAIN = "If the download was only half extracted, extract it again."
_DEEPEST = 8
_UNCONFOUNDED = {"unconf", "unconfounded"}
_EXAMPLES = (*SUFFIXES, ".json")
_NO_CLASS_NAMES = re.compile("images|scenes|val|test|annotations|jpegimages|segmentation(class|object)")
_TASK_NAME = re.compile(r"t[0-9]+")


def open_task(folder: Entry) -> Source:
    """A task given by itself: a folder or zip with a folder for each class."""
    while len(inner := folder.children()) == 1 and inner[0].is_folder and inner[0].folders():
        folder = inner[0]
    above = folder.path.absolute().parent
    scenes = (above.parent if above.name == "images" else above) / "scenes" / folder.name
    name = as_unicode((folder.path.resolve() if folder.name in ("", "..") else folder.path).name).lower()
    return read_task(folder, name, Entry(scenes, True) if scenes.is_dir() else None)


def task_folders(holder: Entry) -> dict[str, Entry]:
    return {name: folder for name, folder in holder.folders().items() if _TASK_NAME.fullmatch(name)}


def holds_classes(folder: Entry) -> bool:
    """Whether it has several folders of examples, and no images of its own. A class may be called train, or valid."""
    inner = {name: child for name, child in folder.folders().items() if not _NO_CLASS_NAMES.fullmatch(name)}
    has_held_out = any(split_named(name) in ("val", "test") for name in folder.folders())
    if any(split_named(name) == "train" and (has_held_out or child.folders()) for name, child in inner.items()):
        return False
    names = [name for name, child in inner.items() if child.files(*_EXAMPLES)]
    return len(names) > 1 and not all(map(split_named, names)) and not folder.files(*SUFFIXES)


def split_folders(folder: Entry) -> dict[str, Entry]:
    """Under the names train, val and test. Of several for one split, the one with the shortest name."""
    named = [(name, child) for name, child in folder.folders().items() if split_named(name)]
    if not named or holds_classes(folder):
        return {}
    longest_first = sorted(named, key=lambda pair: len(pair[0]))[::-1]
    return {str(split_named(name)): child for name, child in longest_first if name in SPLITS or not _is_whole(child)}


def _is_whole(folder: Entry) -> bool:
    """A data set may have a name such as my_test."""
    inner = split_folders(folder)
    return "train" in inner and inner["train"].name != folder.name


def holder_in(split: Entry) -> Entry:
    """The folder of a split that holds its tasks, or its classes. A zip often doubles it, as in train/train."""
    inner = split.folders()
    if list(inner) == [split.name.lower()]:
        return holder_in(inner[split.name.lower()])
    return inner.get("images") or (split if task_folders(split) or holds_classes(split) else inner.get("scenes", split))


def is_unlabelled(split: Entry, train: Entry | None) -> bool:
    """Whether its examples all lie in one folder, which is not named after a class."""
    folder, classes = holder_in(split), {"0", "1"}
    for holder in [holder_in(train), *task_folders(holder_in(train)).values()] if train else ():
        classes |= holder.folders().keys() - task_folders(holder).keys()
    while len(inner := folder.folders()) == 1 and not folder.files(*SUFFIXES):
        (folder,) = inner.values()
    is_class = folder.name.lower() in classes and folder != split
    return bool(folder.files(*_EXAMPLES)) and len(inner) < 2 and not is_class


def listed_in(entry: Entry, reading: Reading) -> Listing | None:
    """The scenes that a file or a folder of annotations lists. Images that are sorted by class come first."""
    if not entry.is_folder:
        return read_listing(entry, reading)
    train = split_folders(entry).get("train")
    if reading.wants_images or holds_classes(holder_in(train) if train else entry):
        return None
    return read_annotations(entry, reading)


def read_task(folder: Entry, name: str, scene_folder: Entry | None = None) -> Files:
    classes = _class_folders(folder)
    files, labels = [], []
    for inner in classes:
        members = _examples_in(inner)
        files += members
        labels += [label_from_text(inner.name)] * len(members)
    if strays := [child for child in folder.children() if child not in classes]:
        names = some_of([inner.name for inner in classes])
        warn(f"Left out {some_of(strays)}: only the folders {names} of this task are read.")
    if len({file.path.suffix.lower() == ".json" for file in files}) > 1:
        raise ConconError(f"{folder} has images in one class and only scene JSON in another. {EXTRACT_AGAIN}")
    return replace(Files.of(folder, files, labels), scene_folder=scene_folder, name=name)


def _class_folders(folder: Entry) -> list[Entry]:
    """Beside 0/ and 1/, only numbered folders are classes."""
    inner = [child for child in folder.children() if child.is_folder]
    names = {child.name for child in inner}
    if names >= {"0", "1"}:
        return [child for child in inner if isinstance(label_from_text(child.name), int)]
    if names in ({"0"}, {"1"}):
        lacking, meaning = ("1", "positive") if names == {"0"} else ("0", "negative")
        raise ConconError(f"{folder} has no folder {lacking}/ for its {meaning} images. Add it. {EXTRACT_AGAIN}")
    if not inner:
        raise ConconError(
            f"{folder} has no folder for any class. Put each class's images into a folder of its own, or give --labels."
        )
    return inner


def _examples_in(folder: Entry) -> list[Entry]:
    children = folder.children()
    files = [child for child in children if not child.is_folder]
    found = [file for file in files if file.path.suffix.lower() in SUFFIXES]
    scenes = [file for file in files if file.path.suffix.lower() == ".json"]
    if not files and children:
        raise ConconError(
            f"{folder} holds folders ({some_of([child.name for child in children])}) where images should be. "
            "Give the folder whose own folders are the classes, or move the images up."
        )
    if not found and not scenes:
        raise ConconError(f"{folder} has no images ({', '.join(SUFFIXES)}). Add some. {EXTRACT_AGAIN}")
    wanted = {*found, *scenes}
    if others := [child.name for child in children if child not in wanted]:
        warn(f"Left out of {folder}, as not image files: {some_of(others)}.")
    return found or scenes


def images_below(folder: Entry, passed_over: list[Entry] | None = None) -> Files:
    """The images to predict: those in a folder, in the test split below it, or in its classes' folders.

    The folders that lie beside the way down are added to `passed_over`.
    """
    for _ in range(_DEEPEST):
        inner = folder.folders()
        if inner.keys() == {"0", "1"} or (
            holds_classes(folder) and not task_folders(folder) and not inner.keys() & _UNCONFOUNDED
        ):
            task = read_task(folder, "")
            order = sorted(range(len(task.files)), key=lambda at: natural_key(task.files[at].name))
            return task.take(order, [(task.labels or [])[at] for at in order], "")
        if not inner or any(child.path.suffix.lower() in SUFFIXES for child in folder.children()):
            break
        ways = inner | split_folders(folder)
        onward = [ways[name] for name in ("unconf", "unconfounded", "test", "images") if name in ways]
        is_chosen = bool(onward)
        onward = onward or [child for name, child in inner.items() if name != "scenes" or len(inner) == 1]
        if len(onward) > 1 and not is_chosen:
            raise ConconError(f"{folder} holds several folders: {some_of(list(inner))}. Give the one with the images.")
        if passed_over is not None:
            passed_over += [child for name, child in inner.items() if child != onward[0] and name != "scenes"]
        folder = onward[0]
    return Files.of(folder, _examples_in(folder))


def open_images(path: Path, reading: Reading = PLAINLY) -> Source:
    """One image, a folder or zip of them, or a file or folder that lists scenes."""
    entry = open_entry(path)
    if listing := listed_in(entry, reading):
        return ListedScenes.of(entry, listing)
    if not entry.is_folder:
        return Files.of(entry, [entry])
    passed_over: list[Entry] = []
    examples = images_below(entry, passed_over)
    if passed_over:
        warn(f"Read only {examples.folder}, and left out {some_of(passed_over)}. Name each of those to read it.")
    return examples
