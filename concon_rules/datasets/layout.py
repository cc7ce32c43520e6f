"""Find the tasks and the unconfounded images in the Kaggle and Zenodo layouts."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from concon_rules.datasets.examples import EXTRACT_AGAIN, Examples, images_below, read_task
from concon_rules.datasets.sources import Entry, open_source
from concon_rules.errors import ConconError, some_of, warn
from concon_rules.vocabulary import choices

SCENARIOS = ("strict", "disjoint")
SAMPLE = Path(__file__).parents[1] / "sample" / "sample.zip"
_SPLITS = ("train", "val", "test")
_DEEPEST = 4


@dataclass(frozen=True)
class Dataset:
    train: dict[str, Examples]  # by task name, in order
    held_out: dict[str, Examples] = field(default_factory=dict)
    held_out_split: str | None = None
    unconfounded: Examples | None = None


def check_scenario(scenario: str) -> None:
    if scenario not in SCENARIOS:
        raise ConconError(f"There is no scenario {scenario!r}. {choices(scenario, SCENARIOS)}")


def find_dataset(path: Path, scenario: str, training: bool = True) -> Dataset:
    """Without `training`, the training folders are not read and need not be there."""
    check_scenario(scenario)
    unreadable: list[ConconError] = []
    source = open_source(path)
    if not source.is_folder:
        raise ConconError(f"{path} is neither a folder nor a zip. Give the folder or zip that holds the data.")
    folders = list(_walk(source, unreadable))
    holders = [f for f in folders if f.folders().keys() & set(_SPLITS) and not f.name.lower().startswith("unconf")]
    matches = [f for f in holders if _scenario_of(f) == scenario] or [f for f in holders if _scenario_of(f) is None]
    if not matches:
        there = f" It holds only {some_of(holders)}." if holders else ""
        raise next(iter(unreadable), None) or ConconError(
            f"{path} has no {scenario} data.{there} Give the Kaggle or Zenodo download, zipped or not: "
            f"it has folders such as {scenario}/train/images/t0/1."
        )
    for error in unreadable:
        warn(f"Left out: {error}")
    holder = _only(matches, f"{path} holds several data sets", "Point --data at one of them.")
    splits = holder.folders()
    split = next((name for name in ("test", "val") if name in splits), None)
    train = _tasks(splits["train"]) if training and "train" in splits else {}
    dataset = Dataset(train, _tasks(splits[split]) if split else {}, split, _unconfounded(holder, folders, path))
    if training:
        _require_training(dataset, path)
    return dataset


def _only(folders: Sequence[Entry], problem: str, remedy: str) -> Entry:
    """A download that was extracted beside its zip is one data set, not two."""
    folders = [folder for folder in folders if folder.path.is_dir()] or folders
    if len(folders) > 1:
        raise ConconError(f"{problem}: {some_of(folders)}. {remedy}")
    return folders[0]


def _require_training(dataset: Dataset, path: Path) -> None:
    """Refuse data that has lost some of its tasks."""
    if not dataset.train:
        raise ConconError(f"{path} has no training task such as train/images/t0. {EXTRACT_AGAIN}")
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
        folder = folder if folder.is_folder else open_source(folder.path)
        children = folder.children()
    except ConconError as error:
        unreadable.append(error)
        return
    yield folder
    if depth < _DEEPEST and not folder.folders().keys() & set(_SPLITS):
        for child in children:
            if child.is_folder or (depth == 0 and child.path.suffix.lower() == ".zip" and child.path.is_file()):
                yield from _walk(child, unreadable, depth + 1)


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


def _unconfounded(scenario: Entry, folders: Sequence[Entry], given: Path) -> Examples | None:
    if scenario.path == given and given.is_dir():
        # Not `resolve`: the neighbours of a link are those that the user sees beside it.
        above = Path(os.path.normpath(given.absolute())).parent
        folders = [Entry(path, True) for path in sorted(above.glob("[uU]nconf*")) if path.is_dir()]
    elif scenario.path == given and not given.exists():  # inside a zip
        folders = list(open_source(given.parent).folders().values())
    found = [f for f in folders if f.name.lower().startswith("unconf") and f.folders().keys() != {f.name.lower()}]
    found = [folder for folder in found if not any(other.path in folder.path.parents for other in found)]
    found = [folder for folder in found if folder.path.parent == scenario.path.parent] or found
    own_name = "unconfounded" if scenario.name.lower().startswith("case_") else "unconf"
    found = [folder for folder in found if folder.name.lower() == own_name] or found
    if not found:
        return None
    return images_below(_only(found, f"Several sets of unconfounded images go with {scenario}", "Keep only one there."))
