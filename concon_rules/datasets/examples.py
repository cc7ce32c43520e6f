"""The files of one task, or of one folder to predict."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from concon_rules.datasets.images import SUFFIXES
from concon_rules.datasets.sources import Entry, natural_key, open_source
from concon_rules.errors import ConconError, some_of, warn

EXTRACT_AGAIN = "If the download was only half extracted, extract it again."
_DEEPEST = 8


@dataclass(frozen=True)
class Examples:
    """The files of one task and split: images, or scene JSON where there are no images."""

    folder: Entry
    files: list[Entry]
    labels: list[int] | None
    scene_folder: Entry | None = None  # where the images' scene JSON would be

    @property
    def symbolic(self) -> bool:
        return self.files[0].path.suffix.lower() == ".json"


def open_task(path: Path) -> Examples:
    """A task given by itself: a folder or zip with 0/ and 1/."""
    folder = open_source(path)
    if not folder.is_folder:
        raise ConconError(f"{path} is not a folder. Give a task's folder, which holds 0/ and 1/.")
    while len(inner := folder.children()) == 1 and inner[0].is_folder and inner[0].name not in ("0", "1"):
        folder = inner[0]
    above = folder.path.absolute().parent
    scenes = (above.parent if above.name == "images" else above) / "scenes" / folder.name
    return read_task(folder, Entry(scenes, True) if scenes.is_dir() else None)


def read_task(folder: Entry, scene_folder: Entry | None = None) -> Examples:
    classes = folder.folders()
    files, labels = [], []
    for label, meaning in enumerate(("negative", "positive")):
        if str(label) not in classes:
            raise ConconError(f"{folder} has no folder {label}/ for its {meaning} images. Add it. {EXTRACT_AGAIN}")
        members = _examples_in(classes[str(label)])
        files += members
        labels += [label] * len(members)
    if strays := [child for child in folder.children() if child.name not in ("0", "1")]:
        warn(f"Left out {some_of(strays)}: only the folders 0/ and 1/ of a task are read.")
    if len({file.path.suffix.lower() == ".json" for file in files}) > 1:
        raise ConconError(f"{folder} has images in one class and only scene JSON in the other. {EXTRACT_AGAIN}")
    return Examples(folder, files, labels, scene_folder)


def _examples_in(folder: Entry) -> list[Entry]:
    children = folder.children()
    files = [child for child in children if not child.is_folder]
    found = [file for file in files if file.path.suffix.lower() in SUFFIXES]
    scenes = [file for file in files if file.path.suffix.lower() == ".json"]
    if not found and not scenes:
        raise ConconError(f"{folder} has no images ({', '.join(SUFFIXES)}). Add some. {EXTRACT_AGAIN}")
    wanted = {*found, *scenes}
    if others := [child.name for child in children if child not in wanted]:
        warn(f"Left out of {folder}, as not image files: {some_of(others)}.")
    return found or scenes


def images_below(folder: Entry) -> Examples:
    """The images to predict: those in a folder, in the test split below it, or in its 0/ and 1/."""
    for _ in range(_DEEPEST):
        inner = folder.folders()
        if inner.keys() == {"0", "1"}:
            task = read_task(folder)
            order = sorted(range(len(task.files)), key=lambda at: natural_key(task.files[at].name))
            return Examples(folder, [task.files[at] for at in order], [(task.labels or [])[at] for at in order])
        if not inner or any(child.path.suffix.lower() in SUFFIXES for child in folder.children()):
            break
        onward = [inner[name] for name in ("unconf", "unconfounded", "test", "images") if name in inner]
        onward = onward or [child for name, child in inner.items() if name != "scenes" or len(inner) == 1]
        if len(onward) > 1 and onward[0].name.lower() not in ("unconf", "unconfounded", "test"):
            raise ConconError(f"{folder} holds several folders: {some_of(list(inner))}. Give the one with the images.")
        folder = onward[0]
    return Examples(folder, _examples_in(folder), None)


def open_images(path: Path) -> Examples:
    """One image, or a folder or zip of them."""
    source = open_source(path)
    return images_below(source) if source.is_folder else Examples(source, [source], None)


def check_ids(examples: Examples) -> list[str]:
    """Each file's ID, which is its name without the ending. Two files with one ID are an error; gaps a warning."""
    ids = [file.path.stem for file in examples.files]
    if examples.labels and len(set(ids)) < len(ids):
        ids = [f"{label}/{name}" for label, name in zip(examples.labels, ids, strict=True)]  # classes reuse names
    counts = Counter(ids)
    if twins := [file for file, name in zip(examples.files, ids, strict=True) if counts[name] > 1]:
        raise ConconError(f"These files share an ID: {some_of(twins, most=10)}. Remove or rename one of each pair.")
    parts = [re.fullmatch(r"(.*?)([0-9]{1,9})", name) for name in ids]
    if all(parts) and len({part[1] for part in parts if part}) == 1:
        numbers = sorted(int(part[2]) for part in parts if part)
        numbers = [0, *numbers] if len(numbers) > 1 else numbers  # IDs start at 0 or 1
        gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1} to {b - 1}" for a, b in pairwise(numbers) if b > a + 1]
        if gaps:
            warn(f"The IDs in {examples.folder} have gaps: {some_of(gaps)} missing. {EXTRACT_AGAIN}")
    return ids
