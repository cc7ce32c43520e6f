"""Find the tasks and the unconfounded images in a user's data."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from concon_rules.datasets.entries import Entry, open_entry
from concon_rules.datasets.folders import (
    EXTRACT_AGAIN,
    holder_in,
    holds_classes,
    images_below,
    is_unlabelled,
    listed_in,
    open_task,
    read_task,
    split_folders,
    task_folders,
)
from concon_rules.datasets.formats import KINDS_OF_DATA, SUFFIXES_READ
from concon_rules.datasets.formats.images import SUFFIXES
from concon_rules.datasets.formats.listing import PLAINLY, Reading
from concon_rules.datasets.labelled import ONLY_TASK, labelled_images, listed_dataset
from concon_rules.datasets.sources import Dataset, Source
from concon_rules.support.errors import ConconError, choices, some_of, warn

SCENARIOS = ("strict", "disjoint")
SAMPLE = Path(__file__).parents[1] / "sample" / "sample.zip"
SAMPLE_ANSWERS = SAMPLE / "truth" / "labels.csv"  # of its unconfounded images
_DEEPEST = 4


def check_scenario(scenario: str) -> None:
    if scenario not in SCENARIOS:
        raise ConconError(f"There is no scenario {scenario!r}. {choices(scenario, SCENARIOS)}")


def find_dataset(
    path: Path, scenario: str | None, training: bool = True, labels: Path | None = None, reading: Reading = PLAINLY
) -> Dataset:
    """Without `training`, the training folders are not read and need not be there."""
    entry = open_entry(path)
    if dataset := _without_class_folders(entry, labels, training, reading):
        return dataset
    unreadable: list[ConconError] = []
    folders = list(_walk(entry, unreadable))
    holders = [folder for folder in folders if split_folders(folder) and not _is_unconfounded(folder)]
    if not holders and (lone := _lone_task(entry)):
        return Dataset({lone.name: lone}) if training else Dataset({}, {lone.name: lone}, "test")
    if not (matches := _matching(holders, scenario)):
        raise next(iter(unreadable), None) or _no_data(entry, holders, scenario)
    for error in unreadable:
        warn(f"Left out: {error}")
    holder = _only(matches, f"{path} holds several data sets", "Point --data at one of them.")
    dataset = _of_splits(holder, _unconfounded(holder, folders, path), training)
    if training:
        _require_training(dataset, path)
    return replace(dataset, scenario=scenario or _scenario_of(holder))


def _without_class_folders(entry: Entry, labels: Path | None, training: bool, reading: Reading) -> Dataset | None:
    """Listed scenes, or images that a label file labels. Beside class folders, that labels the unconfounded images."""
    if listing := listed_in(entry, reading):
        return listed_dataset(entry, listing, labels, training, reading)
    if not entry.is_folder:
        suffix = entry.path.suffix
        what = "one scene" if suffix.lower() == ".json" else f"a {suffix or 'plain'} file"
        raise ConconError(f"{entry} is {what}, not a data set. {KINDS_OF_DATA}")
    if reading and reading.are_required:
        raise ConconError(
            f"{entry} is a folder without annotations. Give a table, or leave out --target, --task-column, --ignore "
            "and --min-score."
        )
    if labels and entry.files(*SUFFIXES) and not entry.folders():
        return labelled_images(entry, {None: images_below(entry)}, labels, training)
    splits = split_folders(entry)
    if labels and not splits and "train" in split_folders(images := entry.folders().get("images", entry)):  # as YOLO's
        entry, splits = images, split_folders(images)
    if labels and "train" in splits and holder_in(splits["train"]).files(*SUFFIXES):
        _name_other_folders(entry, splits)
        return labelled_images(entry, {name: images_below(own) for name, own in splits.items()}, labels, training)
    return None


def _of_splits(holder: Entry, unconfounded: Source | None, training: bool) -> Dataset:
    """Test is scored, or else val. One without class folders is predicted instead, as the unconfounded images are."""
    splits = split_folders(holder)
    _name_other_folders(holder, splits)
    train = _tasks(splits["train"]) if training and "train" in splits else {}
    held_out: dict[str, Source] = {}
    unread = [name for name in ("test", "val") if name in splits]
    while unread and not held_out:
        folder = splits[split := unread.pop(0)]
        if is_unlabelled(folder, splits.get("train")):
            apart: Source | None = images_below(folder)
        else:
            held_out, apart = _tasks(folder), None
            if held_out and _task_count(splits.get("train")) > 1 and not _task_count(folder):
                held_out, apart = {}, images_below(held_out[ONLY_TASK].folder)  # one test set serves all the tasks
        if apart and unconfounded:
            warn(f"Left out {folder}: {unconfounded.folder} has the images to predict.")
        unconfounded = unconfounded or apart
        if apart and apart.labels and _task_count(splits.get("val")) == 0:
            break
    dataset = Dataset(train, held_out, split if held_out else None, unconfounded)
    return replace(dataset, is_val_unused=True, unused_val=lambda: _tasks(splits["val"])) if unread else dataset


def _name_other_folders(holder: Entry, splits: dict[str, Entry]) -> None:
    if others := [f for f in holder.folders().values() if f not in splits.values() and not _is_unconfounded(f)]:
        warn(f"Left out {some_of(others)}: only one folder each for train, val and test is read.")


def open_tasks(path: Path, labels: Path | None = None, reading: Reading = PLAINLY) -> list[Source]:
    """What `update` learns: a folder of class folders, or the training tasks of other data."""
    entry = open_entry(path)
    dataset = _without_class_folders(entry, labels, True, reading)
    if labels and not dataset:
        raise ConconError(f"{path} has its labels in its folders' names. Leave out --labels.")
    if not dataset:
        return [open_task(entry)]
    if held := sum(len(each.names) for each in filter(None, (*dataset.held_out.values(), dataset.unconfounded))):
        warn(f"Left out {held:,} held-out examples of {path}. To score them, give it as --data too.")
    return list(dataset.train.values())


def _lone_task(folder: Entry) -> Source | None:
    while len(inner := folder.children()) == 1 and inner[0].is_folder:
        folder = inner[0]
    return read_task(folder, ONLY_TASK) if holds_classes(folder) else None


def _matching(holders: list[Entry], scenario: str | None) -> list[Entry]:
    if scenario is None:
        if len(names := list(dict.fromkeys(_scenario_of(f) or f.name for f in holders))) > 1:
            raise ConconError(
                f"The data holds several scenarios: {some_of(names)}. Choose one with --scenario or --data."
            )
        return holders
    if scenario not in SCENARIOS:
        if not (named := [holder for holder in holders if holder.name.lower() == scenario.lower()]):
            known = dict.fromkeys([*SCENARIOS, *(holder.name for holder in holders if not _scenario_of(holder))])
            raise ConconError(f"There is no scenario {scenario!r}. {choices(scenario, known)}")
        return named
    return [f for f in holders if _scenario_of(f) == scenario] or [f for f in holders if _scenario_of(f) is None]


def _no_data(entry: Entry, holders: list[Entry], scenario: str | None) -> ConconError:
    suffixes = {child: child.path.suffix.lower() for child in entry.children()}
    if not holders and (files := [child for child, suffix in suffixes.items() if suffix in SUFFIXES_READ]):
        return ConconError(
            f"{entry} has no folders of images. To learn from a file in it, name the file: {some_of(files)}."
        )
    if not holders and set(suffixes.values()) & set(SUFFIXES):
        return ConconError(f"{entry} holds images without labels. Put each class into a folder, or give --labels.")
    if not scenario:
        return ConconError(f"{entry} has no folder train, and no folders of classes. {KINDS_OF_DATA}")
    there = f" It holds only {some_of(holders)}." if holders else ""
    return ConconError(
        f"{entry} has no {scenario} data.{there} Give the Kaggle or Zenodo download, zipped or not: "
        f"it has folders such as {scenario}/train/images/t0/1."
    )


def _only(folders: Sequence[Entry], problem: str, remedy: str) -> Entry:
    """A download that was extracted beside its zip is one data set, not two."""
    folders = [folder for folder in folders if folder.path.is_dir()] or folders
    if len(folders) > 1:
        raise ConconError(f"{problem}: {some_of(folders)}. {remedy}")
    return folders[0]


def _require_training(dataset: Dataset, path: Path) -> None:
    """Refuse data that has lost some of its tasks."""
    if not dataset.train:
        raise ConconError(f"{path} has no training images, such as train/cat or train/images/t0/1. Add some.")
    if orphans := [examples.folder for name, examples in dataset.held_out.items() if name not in dataset.train]:
        raise ConconError(f"{some_of(orphans)}: no training images go with this. {EXTRACT_AGAIN} Otherwise remove it.")
    if dataset.held_out and (untested := [name for name in dataset.train if name not in dataset.held_out]):
        warn(f"{path} has no {dataset.held_out_split} images for {some_of(untested)}. {EXTRACT_AGAIN}")


def _scenario_of(folder: Entry) -> str | None:
    name = (folder.path.resolve() if folder.name in ("", "..") else folder.path).name.lower()
    return next((scenario for scenario in SCENARIOS if scenario in re.split(r"[^a-z]+", name)), None)


def _walk(folder: Entry, unreadable: list[ConconError], depth: int = 0) -> Iterator[Entry]:
    """The folders that might be a scenario's, looking inside the zips that lie in the first."""
    try:
        folder = folder if folder.is_folder else open_entry(folder.path)
        children = folder.children()
    except ConconError as error:
        unreadable.append(error)
        return
    yield folder
    if depth < _DEEPEST and not split_folders(folder):
        for child in children:
            if child.is_folder or (depth == 0 and child.path.suffix.lower() == ".zip" and child.path.is_file()):
                yield from _walk(child, unreadable, depth + 1)


def _task_count(split: Entry | None) -> int:
    return len(task_folders(holder_in(split))) if split else 0


def _tasks(split: Entry) -> dict[str, Source]:
    holder, scenes = holder_in(split), split.folders().get("scenes")
    if not (tasks := task_folders(holder)):
        return {ONLY_TASK: read_task(holder, ONLY_TASK, scenes)} if holder.children() else {}
    if others := [f for name, f in holder.folders().items() if name not in tasks and name not in ("scenes", "labels")]:
        warn(f"Left out {some_of(others)}: a task's folder is named t0, t1 and so on.")
    scene_folders = task_folders(scenes) if scenes else {}
    return {name: read_task(folder, name, scene_folders.get(name)) for name, folder in tasks.items()}


def _is_unconfounded(folder: Entry) -> bool:
    return folder.name.lower().startswith("unconf")


def _unconfounded_beside(folder: Path) -> list[Path]:
    # Not `resolve`: the neighbours of a link are those that the user sees beside it.
    above = Path(os.path.normpath(folder.absolute())).parent
    return [path for path in sorted(above.glob("[uU]nconf*")) if path.is_dir()]


def _unconfounded(scenario: Entry, folders: Sequence[Entry], given: Path) -> Source | None:
    if scenario.path == given and given.is_dir():
        folders = [Entry(path, True) for path in _unconfounded_beside(given)]
    elif scenario.path == given and not given.exists():  # inside a zip
        folders = list(open_entry(given.parent).folders().values())
    beside_train = [f for f in scenario.folders().values() if _is_unconfounded(f)]
    elsewhere = [f for f in folders if _is_unconfounded(f) and f.folders().keys() != {f.name.lower()}]
    found = beside_train or elsewhere
    found = [folder for folder in found if not any(other.path in folder.path.parents for other in found)]
    found = [folder for folder in found if folder.path.parent == scenario.path.parent] or found
    own_name = "unconfounded" if scenario.name.lower().startswith("case_") else "unconf"
    found = [folder for folder in found if folder.name.lower() == own_name] or found
    if not found:
        return None
    return images_below(_only(found, f"Several sets of unconfounded images go with {scenario}", "Keep only one there."))
