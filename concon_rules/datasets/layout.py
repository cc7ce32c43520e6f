"""Find the tasks and the unconfounded images in the Kaggle and Zenodo layouts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from concon_rules.datasets.images import SUFFIXES
from concon_rules.datasets.sources import Entry, natural_key, open_source
from concon_rules.errors import ConconError, some_of, warn
from concon_rules.vocabulary import choices

SCENARIOS = ("strict", "disjoint")
SAMPLE = Path(__file__).parents[1] / "sample" / "sample.zip"
_SPLITS = ("train", "val", "test")
_DEEPEST = 4
_AGAIN = "If the download was only half extracted, extract it again."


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


@dataclass(frozen=True)
class Dataset:
    train: dict[str, Examples]  # by task name, in order
    held_out: dict[str, Examples] = field(default_factory=dict)
    held_out_split: str | None = None
    unconfounded: Examples | None = None


def check_scenario(scenario: str) -> None:
    if scenario not in SCENARIOS:
        raise ConconError(f"There is no scenario {scenario!r}. {choices(scenario, SCENARIOS)}")


def find_dataset(path: Path, scenario: str | None) -> Dataset:
    """`scenario` may be None when the data holds only one."""
    folders = list(_walk(open_source(path)))
    holders = [f for f in folders if f.folders().keys() & set(_SPLITS) and not f.name.lower().startswith("unconf")]
    named = [folder for folder in holders if _scenario_of(folder) == scenario or scenario is None]
    matches = named or [folder for folder in holders if _scenario_of(folder) is None]
    if not matches:
        there = f" It holds only {some_of(holders)}." if holders else ""
        raise ConconError(
            f"{path} has no {scenario or 'ConCon'} data.{there} Give the Kaggle or Zenodo download, zipped or not: "
            f"it has folders such as {scenario or 'strict'}/train/images/t0/1."
        )
    # A download that was extracted beside its zip is one data set, not two.
    matches = [folder for folder in matches if not _in_zip(folder)] or matches
    if len(matches) > 1:
        raise ConconError(f"{path} holds several data sets: {some_of(matches)}. Point --data at one of them.")
    splits = matches[0].folders()
    train = _tasks(splits["train"]) if "train" in splits else {}
    split = next((name for name in ("test", "val") if name in splits), None)
    held_out = _tasks(splits[split]) if split else {}
    return Dataset(train, held_out, split, _unconfounded(matches[0], folders, path))


def require_training(dataset: Dataset, path: Path) -> None:
    """Refuse data that has lost some of its tasks."""
    if not dataset.train:
        raise ConconError(f"{path} has no training task such as train/images/t0. {_AGAIN}")
    if orphans := [examples.folder for name, examples in dataset.held_out.items() if name not in dataset.train]:
        raise ConconError(f"{some_of(orphans)}: no training images go with this. {_AGAIN} Otherwise remove it.")
    if dataset.held_out and (untested := [name for name in dataset.train if name not in dataset.held_out]):
        warn(f"{path} has no {dataset.held_out_split} images for {some_of(untested)}. {_AGAIN}")


def _in_zip(folder: Entry) -> bool:
    return not folder.path.is_dir()


def _scenario_of(folder: Entry) -> str | None:
    name = (folder.path.resolve() if folder.name in ("", "..") else folder.path).name.lower()
    return next((scenario for scenario in SCENARIOS if scenario in re.split(r"[^a-z]+", name)), None)


def _walk(folder: Entry, depth: int = 0) -> Iterator[Entry]:
    """The folders that might be a scenario's, looking inside zips that lie beside them."""
    if not folder.is_folder:
        raise ConconError(f"{folder} is neither a folder nor a zip. Give the folder or zip that holds the data.")
    yield folder
    if depth < _DEEPEST and not folder.folders().keys() & set(_SPLITS):
        children = folder.children()
        inside = [found for child in children if child.is_folder for found in _walk(child, depth + 1)]
        yield from inside
        if depth == 0 and not _in_zip(folder) and folder.path.is_dir():
            for child in children:
                if child.path.suffix.lower() == ".zip" and not child.is_folder:
                    yield from _walk(open_source(child.path), 1)


def _task_folders(holder: Entry) -> dict[str, Entry]:
    return {name: folder for name, folder in holder.folders().items() if re.fullmatch(r"t[0-9]+", name)}


def _tasks(split: Entry) -> dict[str, Examples]:
    inner = split.folders()
    holder = inner.get("images") or (split if _task_folders(split) else inner.get("scenes", split))
    scenes = _task_folders(inner["scenes"]) if "scenes" in inner else {}
    tasks = _task_folders(holder)
    if others := [f for name, f in holder.folders().items() if name not in tasks and name not in ("scenes", "labels")]:
        warn(f"Left out {some_of(others)}: a task's folder is named t0, t1 and so on.")
    return {name: read_task(folder, scenes.get(name)) for name, folder in tasks.items()}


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
            raise ConconError(f"{folder} has no folder {label}/ for its {meaning} images. Add it. {_AGAIN}")
        members = _examples_in(classes[str(label)])
        files += members
        labels += [label] * len(members)
    if strays := [child for child in folder.children() if child.name not in ("0", "1")]:
        warn(f"Left out {some_of(strays)}: only the folders 0/ and 1/ of a task are read.")
    if len({file.path.suffix.lower() == ".json" for file in files}) > 1:
        raise ConconError(f"{folder} has images in one class and only scene JSON in the other. {_AGAIN}")
    return Examples(folder, files, labels, scene_folder)


def _examples_in(folder: Entry) -> list[Entry]:
    children = folder.children()
    files = [child for child in children if not child.is_folder]
    found = [file for file in files if file.path.suffix.lower() in SUFFIXES]
    scenes = [file for file in files if file.path.suffix.lower() == ".json"]
    if not found and not scenes:
        raise ConconError(f"{folder} has no images ({', '.join(SUFFIXES)}). Add some. {_AGAIN}")
    wanted = {*found, *scenes}
    if others := [child.name for child in children if child not in wanted]:
        warn(f"Left out of {folder}, as not image files: {some_of(others)}.")
    return found or scenes


def _unconfounded(scenario: Entry, folders: Sequence[Entry], given: Path) -> Examples | None:
    if scenario.path == given and given.is_dir():
        folders = [Entry(path, True) for path in given.resolve().parent.glob("[uU]nconf*") if path.is_dir()]
    found = [folder for folder in folders if folder.name.lower().startswith("unconf")]
    beside = [folder for folder in found if folder.path.parent == scenario.path.parent] or found
    if len(beside) > 1:
        beside = [folder for folder in beside if "test" in folder.folders()] or beside
    return unlabelled_or_labelled(beside[0]) if beside else None


def unlabelled_or_labelled(folder: Entry) -> Examples:
    """The images to predict: those in a folder, in the test split below it, or in its 0/ and 1/."""
    for _ in range(2 * _DEEPEST):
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
    return unlabelled_or_labelled(source) if source.is_folder else Examples(source, [source], None)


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
        gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1} to {b - 1}" for a, b in pairwise(numbers) if b > a + 1]
        if gaps:
            warn(f"The IDs in {examples.folder} have gaps: {some_of(gaps)} missing. {_AGAIN}")
    return ids
