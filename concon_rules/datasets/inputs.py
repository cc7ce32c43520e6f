"""A user's data, opened, put in order and checked, so that no bad file turns up after training has begun."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.folders import open_images
from concon_rules.datasets.formats.labels import labels_of
from concon_rules.datasets.formats.listing import PLAINLY, Reading
from concon_rules.datasets.formats.tables import frame_listing
from concon_rules.datasets.in_memory import held_images, held_tasks
from concon_rules.datasets.labelled import ONLY_TASK
from concon_rules.datasets.layouts import find_dataset
from concon_rules.datasets.recipes import warn_of_other_answers
from concon_rules.datasets.sources import Contents, Dataset, ListedScenes, Purpose, Source
from concon_rules.scenes.labels import BINARY, Label, as_known, known_class, sorted_classes
from concon_rules.scenes.tables import as_table
from concon_rules.scenes.vocabulary import INFERRED, Vocabulary
from concon_rules.support.containers import is_frame
from concon_rules.support.errors import ConconError, ConconWarning, choices, kind_of, some_of
from concon_rules.support.files import as_path

_TASKS_NAMED = 30


@dataclass(frozen=True)
class Checked:
    examples: Source
    contents: Contents
    fingerprint: str  # of the examples and their labels, in any order

    @classmethod
    def of(cls, examples: Source, vocabulary: Vocabulary = INFERRED, scenes_for: Purpose = None) -> "Checked":
        """`vocabulary` is the run's, if it has one yet."""
        contents = examples.contents(vocabulary, scenes_for)
        pairs = zip(examples.labels or [0] * len(contents.identities), contents.identities, strict=True)
        labelled = sorted(pairs, key=lambda pair: (str(pair[0]), pair[1]))
        return cls(examples, contents, hashlib.sha256(str(labelled).encode()).hexdigest())

    @classmethod
    def for_training(cls, examples: Source, use_scenes: bool, vocabulary: Vocabulary = INFERRED) -> "Checked":
        if not use_scenes:
            refusal = f"{examples.folder} lists objects, and has no images. To learn from it, fit --use-scenes."
            examples.require_images(refusal)
        require_classes(examples)
        return cls.of(examples, vocabulary, "training" if use_scenes else None)

    @property
    def labels(self) -> list[Label]:
        return self.examples.labels or []


@dataclass(frozen=True)
class HeldOut:
    """What is scored or predicted, and never trained on."""

    tests: dict[str, Checked] = field(default_factory=dict)  # by task name
    split: str | None = None  # that the tests are of
    unconfounded: Checked | None = None

    @classmethod
    def of(cls, dataset: Dataset, vocabulary: Vocabulary = INFERRED, score_scenes: bool = False) -> "HeldOut":
        tests = {
            name: Checked.of(examples, vocabulary, "scoring" if score_scenes else None)
            for name, examples in dataset.held_out.items()
        }
        unconfounded = Checked.of(dataset.unconfounded, vocabulary) if dataset.unconfounded else None
        return cls(tests, dataset.held_out_split, unconfounded)

    @property
    def sets(self) -> list[Checked]:
        """The tests, then the unconfounded examples."""
        return [*self.tests.values(), *filter(None, [self.unconfounded])]


def require_classes(task: Source) -> None:
    if len(classes := sorted_classes((), task.labels or ())) < 2:
        raise ConconError(
            f"{task.folder}: task {task.name} has only the class {some_of(classes)}. Give it two or more."
        )


def is_held(given: Any) -> bool:
    """Whether an argument may be images in memory. `as_path` refuses what is neither that nor a path."""
    return not (given is None or isinstance(given, str | bytes | PathLike | Number) or is_frame(given))


def open_dataset(
    data: Any,
    scenario: str | None,
    labels: Any,
    classes: Sequence[Label] = (),
    lone: str = ONLY_TASK,
    reading: Reading = PLAINLY,
) -> Dataset:
    """From a path or images in memory: for training, or with the `classes` of a run, for scoring it.

    A label file is read for whichever examples it labels. `lone` names a single test set in memory that has no name.
    """
    if is_held(data):
        if reading and reading.are_required:
            raise ConconError("Images have no columns. Leave out target, task_column, ignore and min_score.")
        tasks = held_tasks(data, labels)
        if not classes:
            return Dataset(tasks)
        if len(tasks) == 1 and not isinstance(data, Mapping):
            tasks = {lone: tasks.popitem()[1]}
        return Dataset({}, {name: among_classes(examples, classes) for name, examples in tasks.items()}, "test")
    path, labels = as_path(data, "data"), None if labels is None else as_path(labels, "labels")
    dataset = find_dataset(path, scenario, not classes, labels, reading)
    tasks = dict(zip(dataset.train, with_known_classes(dataset.train.values(), reading.classes), strict=True))
    dataset = replace(dataset, train=tasks)
    classes = sorted_classes(classes, dataset.classes)
    unconfounded = dataset.unconfounded
    if labels and not dataset.is_from_label_file:
        unconfounded = with_labels(unconfounded, labels, classes)
        warn_of_other_answers(labels, unconfounded.folder.path)
    held_out = {name: among_classes(examples, classes) for name, examples in dataset.held_out.items()}
    return replace(dataset, held_out=held_out, unconfounded=unconfounded and among_classes(unconfounded, classes))


def open_examples(given: Any, reading: Reading = PLAINLY) -> Source:
    """What is to be predicted: a path, a frame, or images in memory."""
    if is_frame(given) and (table := as_table(given)):
        return ListedScenes.of(Entry(Path(table.source), False), frame_listing(table, reading))
    return held_images(given) if is_held(given) else open_images(as_path(given, "images"), reading)


def training_at_hand(path: Path, scenario: str | None, labels: Any, reading: Reading) -> list[Checked]:
    """The training tasks beside data that is to be scored. Scoring does without them, so they raise nothing."""
    with suppress(ConconError), warnings.catch_warnings(action="ignore", category=ConconWarning):
        dataset = find_dataset(path, scenario, labels=labels and Path(labels), reading=reading)
        return list(map(Checked.of, dataset.train.values()))
    return []


def with_known_classes(tasks: Iterable[Source], classes: Sequence[Label]) -> list[Source]:
    """Each task's labels, spelled as the earlier tasks' are."""
    spelled = []
    for task in tasks:
        spelled.append(replace(task, labels=as_known(task.labels or [], classes)))
        classes = sorted_classes(classes, spelled[-1].labels or ())
    return spelled


def among_classes(examples: Source, classes: Sequence[Label]) -> Source:
    """Held-out examples, with their labels spelled as the training tasks' are."""
    known = {label: known_class(label, classes) for label in dict.fromkeys(examples.labels or ())}
    if strangers := [label for label, match in known.items() if match is None]:
        raise ConconError(
            f"{examples.folder} has the class {some_of(strangers)}, but training has only {some_of(classes, most=20)}. "
            "Rename or remove it."
        )
    spelled = {label: match for label, match in known.items() if match is not None}
    return replace(examples, labels=examples.labels and [spelled[label] for label in examples.labels])


def with_labels(unconfounded: Source | None, path: Path, classes: Sequence[Label] = BINARY) -> Source:
    if unconfounded is None:
        raise ConconError(f"The data has no unconfounded images for {path} to label. Add unconf/test/t0.")
    return replace(unconfounded, labels=labels_of(path, unconfounded.as_listed(), classes))


def as_order(given: Any) -> list[str]:
    """From a list of names, or from text such as "t2,t0,t1"."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",")]
    if not isinstance(given, list | tuple):
        raise ConconError(f"The order is {kind_of(given)}. Give a list of the tasks' names, such as ['t1', 't0'].")
    return list(map(str, given))


def in_order(dataset: Dataset, order: Sequence[str] | None) -> Dataset:
    if order is None:
        return dataset
    for name in order:
        if name not in dataset.train:
            raise ConconError(f"The order names {name!r}, which is no task. {choices(name, dataset.train)}")
    remedy = f"Name every task once, as in --order {some_of(list(dataset.train), _TASKS_NAMED, ',')}."
    if repeated := [name for name, count in Counter(order).items() if count > 1]:
        raise ConconError(f"The order names {some_of(repeated)} more than once. {remedy}")
    if lacking := [name for name in dataset.train if name not in order]:
        raise ConconError(f"The order leaves out {some_of(lacking)}. {remedy}")
    return replace(dataset, train={name: dataset.train[name] for name in order})
