"""The examples of one task and split, behind one interface: `ImageFiles`, `SceneFiles` or `ListedScenes`."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import pairwise
from operator import eq
from pathlib import Path, PureWindowsPath
from typing import Any, ClassVar, Literal, NamedTuple, Self

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.clevr import read_scene_file
from concon_rules.datasets.formats.images import check_images
from concon_rules.datasets.formats.listing import Categories, Listing
from concon_rules.scenes.labels import Label, sorted_classes
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reader import read_percepts, read_scenes
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import CLEVR, INFERRED, Vocabulary
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.progress import track
from concon_rules.support.text import as_unicode

_NEARLY_THE_SAME = 0.8  # difflib's ratio: one letter of five is wrong

Purpose = Literal["training", "scoring"] | None  # for which the scene JSON beside images is read, if at all
Perceive = Callable[["ImageFiles"], list[Percept]]


class Contents(NamedTuple):
    """What reading all of a source's examples showed."""

    identities: list[str]  # one for each example. The run format fixes them, since fingerprints are made of them
    digests: list[tuple[str, ...]]  # for each example, its file's checksum or its objects in sorted order
    scenes: list[Any] | None = None  # to learn from, as the learner takes them
    annotations: list[Any] | None = None  # to score perception against
    may_recur: bool = False  # scenes without places can be equal by chance


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    noun: ClassVar[str] = "scenes"  # what messages call its examples
    has_own_words: ClassVar[bool] = False  # rather than CLEVR's or a perceiver's

    folder: Entry  # or the one file that lists them
    labels: list[Label] | None = None
    name: str = ""  # the task's
    header: Sequence[str] | None = None  # of a table
    is_flat: bool = False  # the table has a row an example

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """What people know each example by."""

    @property
    def full_names(self) -> list[str]:
        return self.names

    @property
    def paths(self) -> list[Path]:
        """The files that they are read from."""
        return [self.folder.path]

    @property
    def images(self) -> list[Entry]:
        """One for each example, or none where the objects are given."""
        return []

    def require_images(self, refusal: str) -> list[Entry]:
        if not self.images:
            raise ConconError(refusal)
        return self.images

    @abstractmethod
    def ids(self) -> list[str]:
        """Under which the examples are predicted."""

    @abstractmethod
    def file_names(self) -> list[str]:
        """Under which `perceive` lists them."""

    @abstractmethod
    def warn_of_gaps(self, is_submission: bool = False) -> None:
        """Between IDs that are numbered."""

    @abstractmethod
    def take(self, positions: Sequence[int], labels: list[Label] | None, name: str) -> Self:
        """Some of them, as a task of their own."""

    @abstractmethod
    def scenes(self) -> list[Any]:
        """The objects that the user's files give for each example."""

    @abstractmethod
    def contents(self, vocabulary: Vocabulary, scenes_for: Purpose) -> Contents:
        """Reads every example, so that a bad one is refused now."""

    def as_listed(self) -> list[TableScene]:
        """With the names by which a label file may know them."""
        return list(map(TableScene, self.ids()))

    def percepts(self, vocabulary: Vocabulary, perceive: Perceive) -> list[Percept]:
        """Given objects are certain, unless they have scores. Only images are handed to `perceive`."""
        return read_percepts(self.scenes(), vocabulary, self._in_messages())

    def _in_messages(self) -> list[str]:
        return [f"{self.folder}, scene {name!r}" for name in self.names]


@dataclass(frozen=True, kw_only=True)
class ListedScenes(Source):
    """From one table, frame or JSON file."""

    has_own_words = True

    listed: list[TableScene]
    derived: tuple[str, ...] = ()  # attributes that are no part of a scene's identity
    are_annotations: bool = False  # each is of one named image

    @classmethod
    def of(cls, file: Entry, listing: Listing) -> Self:
        return cls(
            folder=file,
            header=listing.header,
            is_flat=listing.is_flat,
            listed=listing.scenes,
            derived=listing.derived,
            are_annotations=listing.are_annotations,
        )

    @property
    def names(self) -> list[str]:
        return [scene.name for scene in self.listed]

    def ids(self) -> list[str]:
        """A table may use a name again in another task or split."""
        if len(set(self.names)) == len(self.listed):
            return self.names
        return ["/".join(filter(None, (scene.split, scene.task, scene.name))) for scene in self.listed]

    def as_listed(self) -> list[TableScene]:
        return self.listed

    def file_names(self) -> list[str]:
        raise ConconError(f"{self.folder} already lists objects. Give images to perceive.")

    def warn_of_gaps(self, is_submission: bool = False) -> None:
        """A table's scenes may have any numbers."""

    def take(self, positions: Sequence[int], labels: list[Label] | None, name: str) -> Self:
        return replace(self, listed=[self.listed[at] for at in positions], labels=labels, name=name)

    def scenes(self) -> list[Any]:
        return [scene.content for scene in self.listed]

    def contents(self, vocabulary: Vocabulary, scenes_for: Purpose) -> Contents:
        # As they were written, whatever a run has learned since, so that it knows them again.
        read = read_scenes(self.scenes(), INFERRED if vocabulary.inferred else vocabulary, self._in_messages())
        objects = [
            [(sorted(word for word in words.items() if word[0] not in self.derived), place) for words, place in things]
            for things, _ in track(read, "checking scenes", len(read))
        ]
        may_recur = not all(scene.placed and scene.things for scene in read)
        digests = _unordered(objects)
        if self.are_annotations or (self.header and all(scene.file_name for scene in self.listed)):
            digests = [(_image_of(scene, own), *own) for scene, own in zip(self.listed, digests, strict=True)]
        return Contents(list(map(str, objects)), digests, self.scenes(), may_recur=may_recur)


@dataclass(frozen=True, kw_only=True)
class Files(Source):
    """A file for each example."""

    files: list[Entry]
    scene_folder: Entry | None = None  # where the scene JSON of images would be
    given_ids: list[str] | None = None  # of files that came as a list

    @staticmethod
    def of(folder: Entry, files: list[Entry], labels: list[Label] | None = None) -> "Files":
        kind = SceneFiles if files[0].path.suffix.lower() == ".json" else ImageFiles
        return kind(folder=folder, files=files, labels=labels)

    @property
    def names(self) -> list[str]:
        return [file.last_names(3) for file in self.files]

    @property
    def full_names(self) -> list[str]:
        return list(map(str, self.files))

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    def ids(self) -> list[str]:
        """A file's ID is its name without the ending. Two files with one ID are an error."""
        if self.given_ids is not None:
            return self.given_ids
        ids = [as_unicode(file.path.stem) for file in self.files]
        if self.labels and len(set(ids)) < len(ids):
            ids = [f"{label}/{name}" for label, name in zip(self.labels, ids, strict=True)]  # classes reuse names
        counts = Counter(ids)
        if twins := [file for file, name in zip(self.files, ids, strict=True) if counts[name] > 1]:
            raise ConconError(f"These files share an ID: {some_of(twins, most=10)}. Remove or rename one of each pair.")
        return ids

    def file_names(self) -> list[str]:
        return [name + file.path.suffix for name, file in zip(self.ids(), self.files, strict=True)]

    def warn_of_gaps(self, is_submission: bool = False) -> None:
        """Only a submission needs every number. Labelled images are none, nor is a small part of the numbers."""
        ids = self.ids()
        parts = [part for name in ids if (part := re.fullmatch(r"(.*?)([0-9]{1,9})", name))]
        is_series = 1 < len(parts) == len(ids) and len({part[1] for part in parts}) == 1
        if self.labels or self.given_ids or not is_series:
            return
        numbers = [0, *sorted(int(part[2]) for part in parts)]  # IDs start at 0 or 1
        gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1} to {b - 1}" for a, b in pairwise(numbers) if b > a + 1]
        if gaps and (is_submission or 2 * len(ids) >= numbers[-1]):
            warn(
                f"The IDs in {self.folder} have gaps: {some_of(gaps)} missing. "
                "That is fine for a subset, but a Kaggle submission needs them all."
            )

    def take(self, positions: Sequence[int], labels: list[Label] | None, name: str) -> Self:
        return replace(self, files=[self.files[at] for at in positions], labels=labels, name=name)


class SceneFiles(Files):
    """Scene JSON in CLEVR's words, without images."""

    def scenes(self) -> list[Any]:
        return [read_scene_file(file) for file in self.files]

    def contents(self, vocabulary: Vocabulary, scenes_for: Purpose) -> Contents:
        scenes = self.scenes()
        placeless = [str([{k: v for k, v in thing.items() if k != "pixel_coords"} for thing in s]) for s in scenes]
        return Contents(placeless, _unordered(scenes), scenes, may_recur=any(map(eq, map(str, scenes), placeless)))


class ImageFiles(Files):
    """On disk, in a zip or in memory. The scene JSON beside them is read only when the user asks."""

    noun = "images"

    @property
    def images(self) -> list[Entry]:
        return self.files

    def scenes(self, vocabulary: Vocabulary = CLEVR) -> list[Any]:
        return [read_scene_file(file, placed=True, vocabulary=vocabulary) for file in self._files_beside()]

    def contents(self, vocabulary: Vocabulary, scenes_for: Purpose) -> Contents:
        scenes = self.scenes() if scenes_for == "training" else None
        annotations = self._annotations(vocabulary) if scenes_for == "scoring" else None
        checksums = check_images(self.files)
        return Contents(checksums, [(checksum,) for checksum in checksums], scenes, annotations)

    def percepts(self, vocabulary: Vocabulary, perceive: Perceive) -> list[Percept]:
        return perceive(self)

    def _annotations(self, known: Vocabulary) -> list[Any]:
        """They may be in any words. But a misspelt word of CLEVR's would pass for an error of perception."""
        scenes, checked = self.scenes(INFERRED), set(known.all_words())
        for file, scene in zip(self._files_beside(), scenes, strict=True):
            for attribute, value in ((name, thing[name]) for thing in scene for name in CLEVR if name in thing):
                if (attribute, value) not in checked and (meant := _misspelt(attribute, value.lower())):
                    warn(f"{file} has the {attribute} {value!r}. If {meant!r} was meant, mend it wherever it stands.")
                checked.add((attribute, value))
        return scenes

    def _files_beside(self) -> list[Entry]:
        classes = self.scene_folder.folders() if self.scene_folder else {}
        known = {(label, file.name.lower()): file for label, folder in classes.items() for file in folder.children()}
        keys = [(file.path.parent.name.lower(), f"{file.path.stem.lower()}.json") for file in self.files]
        if lacking := [file for file, key in zip(self.files, keys, strict=True) if key not in known]:
            raise ConconError(
                f"No scene JSON goes with {some_of(lacking, most=3)}. Put it at "
                "<split>/scenes/t<k>/<label>/<name>.json, or leave out the flag that asks for scenes."
            )
        return [known[key] for key in keys]


@dataclass(frozen=True)
class Dataset:
    train: dict[str, Source]  # by task name, in order
    held_out: dict[str, Source] = field(default_factory=dict)
    held_out_split: str | None = None
    unconfounded: Source | None = None
    scenario: str | None = None
    is_from_label_file: bool = False  # otherwise a label file holds the answers for the unconfounded examples
    is_val_unused: bool = False  # since test is scored
    unused_val: Callable[[], dict[str, Source]] = dict  # reads it after all
    categories: Categories = field(default_factory=dict)

    @property
    def classes(self) -> tuple[Label, ...]:
        """Of the training tasks."""
        return sorted_classes((), (label for task in self.train.values() for label in task.labels or ()))

    def require_images_for(self, option: str) -> None:
        first = next(iter(self.train.values()))
        first.require_images(f"{first.folder} lists objects, so there are no images to perceive. Leave out {option}.")


def _image_of(scene: TableScene, objects: Sequence[str]) -> str:
    """Two photographs may well show the same objects, so only their names make them one. Splits may reuse a number."""
    return PureWindowsPath(scene.file_name or "").stem if objects else f"{scene.split}/{scene.name}"


def _unordered(scenes: Sequence[Sequence[object]]) -> list[tuple[str, ...]]:
    return [tuple(sorted(map(str, scene))) for scene in scenes]


def _misspelt(attribute: str, value: str) -> str | None:
    """The value of CLEVR's that this one nearly is."""
    if CLEVR.synonyms.get(value, value) in CLEVR[attribute]:
        return None
    transposed = [word for word in CLEVR[attribute] if sorted(word) == sorted(value)]
    return next(iter(transposed or get_close_matches(value, CLEVR[attribute], cutoff=_NEARLY_THE_SAME)), None)
