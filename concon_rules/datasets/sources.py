"""The ID under which each example is predicted.

The scenes that go with some examples. Those beside images are read only when the user asks.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.clevr import read_scene_file
from concon_rules.scenes.labels import Label
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import CLEVR, INFERRED, Vocabulary
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import as_unicode

_NEARLY_THE_SAME = 0.8  # difflib's ratio: one letter of five is wrong


@dataclass(frozen=True)
class Examples:
    """One task and split: images, a JSON file for each scene, or scenes that one file lists."""

    folder: Entry  # or that one file
    files: list[Entry]
    labels: list[Label] | None
    scene_folder: Entry | None = None  # where the images' scene JSON would be
    listed: list[TableScene] = field(default_factory=list)
    name: str = ""  # the task's
    ids: list[str] | None = None  # of images that came as a list

    @property
    def symbolic(self) -> bool:
        return bool(self.listed) or self.files[0].path.suffix.lower() == ".json"

    @property
    def sources(self) -> list[Path]:
        """The files that they are read from."""
        return [file.path for file in self.files] or [self.folder.path]

    @property
    def names(self) -> list[str]:
        """What people know each example by."""
        return [scene.name for scene in self.listed] or [file.last_names(3) for file in self.files]


@dataclass(frozen=True)
class Dataset:
    train: dict[str, Examples]  # by task name, in order
    held_out: dict[str, Examples] = field(default_factory=dict)
    held_out_split: str | None = None
    unconfounded: Examples | None = None
    scenario: str | None = None
    is_from_label_file: bool = False  # otherwise a label file holds the answers for the unconfounded examples


def check_ids(examples: Examples) -> list[str]:
    """Each file's ID, which is its name without the ending. Two files with one ID are an error."""
    if examples.ids is not None:
        return examples.ids
    if examples.listed:
        return _listed_ids(examples.listed)
    ids = [as_unicode(file.path.stem) for file in examples.files]
    if examples.labels and len(set(ids)) < len(ids):
        ids = [f"{label}/{name}" for label, name in zip(examples.labels, ids, strict=True)]  # classes reuse names
    counts = Counter(ids)
    if twins := [file for file, name in zip(examples.files, ids, strict=True) if counts[name] > 1]:
        raise ConconError(f"These files share an ID: {some_of(twins, most=10)}. Remove or rename one of each pair.")
    return ids


def warn_of_gaps(examples: Examples, ids: list[str], is_submission: bool = False) -> None:
    """Only a submission needs every number. Labelled images are none, nor is a small part of the numbers."""
    parts = [part for name in ids if (part := re.fullmatch(r"(.*?)([0-9]{1,9})", name))]
    is_series = 1 < len(parts) == len(ids) and len({part[1] for part in parts}) == 1
    if examples.labels or examples.listed or examples.ids or not is_series:
        return
    numbers = [0, *sorted(int(part[2]) for part in parts)]  # IDs start at 0 or 1
    gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1} to {b - 1}" for a, b in pairwise(numbers) if b > a + 1]
    if gaps and (is_submission or 2 * len(ids) >= numbers[-1]):
        warn(
            f"The IDs in {examples.folder} have gaps: {some_of(gaps)} missing. "
            "That is fine for a subset, but a Kaggle submission needs them all."
        )


def _listed_ids(scenes: list[TableScene]) -> list[str]:
    """A table may use a name again in another task or split."""
    if len({scene.name for scene in scenes}) == len(scenes):
        return [scene.name for scene in scenes]
    return ["/".join(filter(None, (scene.split, scene.task, scene.name))) for scene in scenes]


def scenes_of(examples: Examples, vocabulary: Vocabulary = CLEVR) -> list[Any]:
    """The scene of each example, as the learner takes them. `vocabulary` is that of the JSON beside images."""
    if examples.listed:
        return [scene.content for scene in examples.listed]
    if examples.symbolic:
        return [read_scene_file(file) for file in examples.files]
    return [read_scene_file(file, placed=True, vocabulary=vocabulary) for file in _files_beside(examples)]


def scenes_to_score(images: Examples, known: Vocabulary) -> list[Any]:
    """They may be in any words. But a misspelt word of CLEVR's would pass for an error of perception."""
    scenes, checked = scenes_of(images, INFERRED), {tuple(word) for word in known.all_words()}
    for file, scene in zip(_files_beside(images), scenes, strict=True):
        for attribute, value in ((name, thing[name]) for thing in scene for name in CLEVR if name in thing):
            if (attribute, value) not in checked and (meant := _misspelt(attribute, value.lower())):
                warn(f"{file} has the {attribute} {value!r}. If {meant!r} was meant, mend it wherever it stands.")
            checked.add((attribute, value))
    return scenes


def _misspelt(attribute: str, value: str) -> str | None:
    """The value of CLEVR's that this one nearly is."""
    if CLEVR.synonyms.get(value, value) in CLEVR[attribute]:
        return None
    transposed = [word for word in CLEVR[attribute] if sorted(word) == sorted(value)]
    return next(iter(transposed or get_close_matches(value, CLEVR[attribute], cutoff=_NEARLY_THE_SAME)), None)


def _files_beside(examples: Examples) -> list[Entry]:
    classes = examples.scene_folder.folders() if examples.scene_folder else {}
    known = {(label, file.name.lower()): file for label, folder in classes.items() for file in folder.children()}
    keys = [(file.path.parent.name.lower(), f"{file.path.stem.lower()}.json") for file in examples.files]
    if lacking := [file for file, key in zip(examples.files, keys, strict=True) if key not in known]:
        raise ConconError(
            f"No scene JSON goes with {some_of(lacking, most=3)}. Put it at "
            "<split>/scenes/t<k>/<label>/<name>.json, or leave out the flag that asks for scenes."
        )
    return [known[key] for key in keys]
