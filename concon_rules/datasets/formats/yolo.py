"""Ultralytics' YOLO layout: a data.yaml, and for each image a text file with a line an object."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from concon_rules.datasets.entries import Entry, open_entry
from concon_rules.datasets.formats.boxes import Box, add_object, image_scene, named_images
from concon_rules.datasets.formats.images import SUFFIXES, size_of
from concon_rules.datasets.formats.listing import Listing
from concon_rules.scenes.splits import SPLITS, split_named
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import as_number, as_text
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.progress import track

_MARGIN = 0.25  # of the image: how far beyond it a coordinate may lie
_DEEPEST = 8
_LINE = "Write a class's number, then x, y, width and height, or a polygon's points, as shares of the image."


def yaml_files(folder: Entry) -> list[Entry]:
    contents = ((file, file.read()) for file in folder.files(".yaml", ".yml"))
    return [file for file, content in contents if b"names" in content and re.search(b"(train|val|test) *:", content)]


def read_yolo(file: Entry) -> Listing:
    """The images are read only for their sizes, and need not be there. Its `download` script is never run."""
    try:
        settings = yaml.load(file.read(), yaml.BaseLoader)  # as text, so that the class "no" is not False
    except (yaml.YAMLError, RecursionError) as error:
        raise ConconError(f"{file} is not valid YAML ({' '.join(str(error).split())}). Mend it.") from error
    if not isinstance(settings, dict) or not isinstance(names := settings.get("names"), list | dict):
        raise ConconError(f"{file} has no list of names, so it is not YOLO's data.yaml. Add the classes' names.")
    names = names if isinstance(names, dict) else {str(at): name for at, name in enumerate(names)}
    shape = settings.get("kpt_shape")
    keypoints = math.prod(as_number(str(number)) for number in shape) if isinstance(shape, list) else 0
    layout = _Layout(file, open_entry(file.path.parent), str(settings.get("path") or "."))
    scenes, seen = [], set()
    for split in SPLITS:
        places = [place for key, given in settings.items() if split_named(key) == split for place in _listed(given)]
        if not places and (unlisted := layout.usual_folder(split)):
            warn(f"Left out {unlisted}: {file.name} lists no {split} split.")
        for place in places:
            if place in seen:
                warn(f"Left out the {split} split of {file}: {place} is an earlier split too.")
                continue
            seen.add(place)
            examples = list(layout.examples(place, split))
            for name, image, labels in track(examples, "reading annotations", len(examples)):
                scenes.append(_scene(name, image, labels, names, keypoints))
                scenes[-1].split = split
    return named_images(scenes, file)


def _listed(given: Any) -> list[str]:
    return [place for place in (given if isinstance(given, list) else [given]) if place and place not in ("null", "~")]


def _labels_for(images: PurePosixPath) -> PurePosixPath:
    """They lie where the last `images` of the path is `labels`, or else beside the images."""
    at = max((at for at, part in enumerate(images.parts) if part == "images"), default=None)
    return images if at is None else PurePosixPath(*images.parts[:at], "labels", *images.parts[at + 1 :])


@dataclass(frozen=True)
class _Layout:
    file: Entry
    folder: Entry  # the file's
    root: str  # its `path`

    def examples(self, place: str, split: str) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """Each image's name, its file and that of its boxes. An image without the latter has no objects."""
        path = PurePosixPath(str(place).replace("\\", "/"))
        if path.suffix == ".txt" and (listed := self._find(path)):
            named = [PurePosixPath(line.strip().replace("\\", "/")) for line in listed.text().splitlines()]
            named = [image for image in named if image.name]
            found = [(str(one), self._find(one), self._find(_labels_for(one).with_suffix(".txt"))) for one in named]
        else:
            images, labels = _below(self._find(path), SUFFIXES), _below(self._find(_labels_for(path)), (".txt",))
            labels.pop("classes", None)  # labelImg's list of names
            if images and (strays := [labels[name].name for name in labels if name not in images]):
                warn(f"Left out {some_of(strays)} of the {split} split of {self.file}: they have no image.")
            found = [
                (f"{split}/{name}{file.path.suffix}", images.get(name), labels.get(name))
                for name, file in (images or labels).items()
            ]
        if any(labels for _, _, labels in found):
            yield from found
        elif split == "train":
            raise ConconError(
                f"{self.file} has train: {place}, and no labels lie in {_labels_for(path)}. Mend the path."
            )
        else:
            warn(f"Left out the {split} split of {self.file}: no labels lie in {_labels_for(path)}.")

    def usual_folder(self, split: str) -> Entry | None:
        holders = filter(None, (self.folder, self.folder.folders().get("images")))
        return next((f for holder in holders for n, f in holder.folders().items() if split_named(n) == split), None)

    def _find(self, path: PurePosixPath) -> Entry | None:
        """Paths are often those of the machine that wrote them. Roboflow's begin with `..`, and CVAT's with `data`."""
        whole = PurePosixPath(self.root.replace("\\", "/"), path)
        inside = [part for part in path.parts if part not in ("..", "/")]
        nearby = [Path(*inside[at:]) for at in range(max(len(inside) - 1, 1))]
        ways = [*nearby, Path(whole)] if path.parts[:1] == ("..",) else [Path(whole), *nearby]
        return next(filter(None, map(self._at, ways)), None)

    def _at(self, path: Path) -> Entry | None:
        path = Path(os.path.normpath(path))
        entry: Entry | None = Entry(Path(path.anchor), True) if path.anchor else self.folder
        for part in path.parts[bool(path.anchor) :]:
            entry = entry and entry.child(part)
        return entry


def _below(folder: Entry | None, suffixes: tuple[str, ...], depth: int = 0) -> dict[str, Entry]:
    """By their paths within the folder, without the ending."""
    if not (folder and folder.is_folder) or depth > _DEEPEST:
        return {}
    found = {file.path.stem: file for file in folder.files(*suffixes)}
    for inner in folder.folders().values():
        found |= {f"{inner.name}/{name}": file for name, file in _below(inner, suffixes, depth + 1).items()}
    return found


def _scene(
    name: str, image: Entry | None, labels: Entry | None, names: Mapping[str, Any], keypoints: float
) -> TableScene:
    size = size_of(image) if image else (1, 1)
    scene = image_scene(name, *size)
    lines = {number: line.split() for number, line in enumerate(labels.text().splitlines() if labels else (), 1)}
    lines = {number: cells for number, cells in lines.items() if cells}
    # A tracker ends each line with a score and a whole number, which makes it as long as a triangle's.
    is_tracked = all(len(cells) == 7 and cells[-1].isdecimal() and cells[-1] != "0" for cells in lines.values())
    for number, cells in lines.items():
        box, extra = _geometry(cells[1:-1] if is_tracked else cells[1:], keypoints)
        if box is None:
            raise ConconError(f"{labels}, line {number} is no box or polygon. {_LINE}")
        if not isinstance(category := names.get(str(as_text(cells[0]))), str):
            raise ConconError(f"{labels}, line {number} has the class {cells[0]}, which the names lack. Add its name.")
        is_score = extra and not extra[0].isdecimal()  # a whole number is a track's
        add_object(scene, {"category": category, **({"score": extra[0]} if is_score else {})}, box.scaled(*size))
    return scene


def _geometry(cells: list[str], keypoints: float) -> tuple[Box | None, list[str]]:
    """The box of a line, and what follows it. A pose has keypoints after its box, and an oriented box is a polygon."""
    is_box = len(cells) in (4, 5) or (keypoints > 0 and len(cells) >= 4 + keypoints)
    used = 4 if is_box else len(cells) // 2 * 2
    numbers = list(map(as_number, cells[:used]))
    if len(numbers) < 4 or not all(-_MARGIN <= number <= 1 + _MARGIN for number in numbers):
        return None, []
    if not is_box:
        return Box.around(numbers[::2], numbers[1::2]), cells[used:]
    x, y, width, height = numbers
    return Box(x - width / 2, y - height / 2, width, height), cells[4 + int(keypoints) * (len(cells) > 5) :]
