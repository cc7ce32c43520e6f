"""The examples in one folder: a task with a folder for each class, or images to predict."""

import re
from dataclasses import replace
from pathlib import Path

from concon_rules.datasets.entries import Entry, open_entry
from concon_rules.datasets.formats import read_listing
from concon_rules.datasets.formats.images import SUFFIXES
from concon_rules.datasets.sources import Files, ListedScenes, Source
from concon_rules.scenes.labels import label_from_text
from concon_rules.scenes.tables import NO_COLUMNS, Columns
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import as_unicode, natural_key

EXTRACT_AGAIN = "If the download was only half extracted, extract it again."
_DEEPEST = 8
_UNCONFOUNDED = {"unconf", "unconfounded"}
_NO_CLASS_NAMES = ("images", "scenes", "train", "val", "test")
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
    """Whether it has several folders of examples, and no images of its own."""

    def has_files(inner: Entry, suffixes: tuple[str, ...]) -> bool:
        return any(child.path.suffix.lower() in suffixes and not child.is_folder for child in inner.children())

    inner = [child for name, child in folder.folders().items() if name not in _NO_CLASS_NAMES]
    with_examples = sum(has_files(child, (*SUFFIXES, ".json")) for child in inner)
    return with_examples > 1 and not has_files(folder, SUFFIXES)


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


def images_below(folder: Entry, passed_over: list[Entry] | None = None) -> Source:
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
        onward = [inner[name] for name in ("unconf", "unconfounded", "test", "images") if name in inner]
        onward = onward or [child for name, child in inner.items() if name != "scenes" or len(inner) == 1]
        if len(onward) > 1 and onward[0].name.lower() not in ("unconf", "unconfounded", "test"):
            raise ConconError(f"{folder} holds several folders: {some_of(list(inner))}. Give the one with the images.")
        if passed_over is not None:
            passed_over += [child for name, child in inner.items() if child != onward[0] and name != "scenes"]
        folder = onward[0]
    return Files.of(folder, _examples_in(folder))


def open_images(path: Path, columns: Columns = NO_COLUMNS) -> Source:
    """One image, a folder or zip of them, or a file that lists scenes."""
    entry = open_entry(path)
    if entry.is_folder:
        passed_over: list[Entry] = []
        examples = images_below(entry, passed_over)
        if passed_over:
            warn(f"Read only {examples.folder}, and left out {some_of(passed_over)}. Name each of those to read it.")
        return examples
    listing = read_listing(entry, columns)
    return ListedScenes.of(entry, listing) if listing else Files.of(entry, [entry])
