"""The labelled examples of an audit, as scenes: listed, or perceived."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.tables import frame_listing
from concon_rules.datasets.inputs import Checked, HeldOut, open_dataset
from concon_rules.datasets.labelled import listed_dataset
from concon_rules.datasets.sources import Dataset, Source
from concon_rules.logic.language import Language
from concon_rules.perception.protocol import Provider
from concon_rules.runs.fit import check_detector, with_detector_pinned
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Settings
from concon_rules.runs.store import Model
from concon_rules.runs.update import learn_tasks
from concon_rules.scenes.inference import is_id_name
from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reader import read_for_learning
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.tables import as_table
from concon_rules.scenes.vocabulary import CLEVR, INFERRED, Vocabulary, as_number
from concon_rules.support.containers import is_frame
from concon_rules.support.errors import ConconError, some_of

MAX_TASKS = 100


@dataclass(frozen=True)
class Examples:
    """Those of several sources, in a row."""

    sources: Sequence[Source]
    classes: Sequence[Label]
    scenes: list[Scene]
    vocabulary: Vocabulary
    percepts: list[Percept]  # none, unless they are images

    @cached_property
    def labels(self) -> np.ndarray:
        """Positions in `classes`."""
        position = {str(label): at for at, label in enumerate(self.classes)}
        return np.array([position[str(label)] for source in self.sources for label in source.labels or ()])

    @cached_property
    def tasks(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sources)), [len(source.labels or ()) for source in self.sources])


def reader_of(settings: Settings, provider: Provider, run: Path | None) -> Pipeline:
    """The run whose perceiver is to be used, or one that has learned nothing and is never saved."""
    check_detector(settings, bool(provider.name))
    if run and (settings.detector or settings.ignore):
        raise ConconError("--run reads the images as that run does. Leave out --detector and --ignore, or --run.")
    if run:
        return Pipeline(run, provider, min_score=settings.min_score or None)
    return Pipeline(Path(), provider, Model(settings, (), {}))


def opened(data: Any, labels: Any, settings: Settings, reader: Pipeline) -> Dataset:
    has_run, wants_images = bool(reader.model.tasks), bool(settings.detector or reader.provider.name)
    reading = replace(settings.reading, are_required=True, wants_images=wants_images or has_run)
    reading = replace(reading, min_score=0) if has_run else reading
    if is_frame(data) and is_id_name(str(getattr(getattr(data, "index", None), "name", None))):
        data = data.reset_index(drop=data.index.name in data.columns)
    if is_frame(data) and (table := as_table(data)):
        if labels is not None or not table.rows:
            raise ConconError("Give a frame with rows, and with its labels in the column that target= names.")
        dataset = listed_dataset(Entry(Path(table.source), False), frame_listing(table, reading), None, True, reading)
    else:
        dataset = open_dataset(data, settings.scenario, labels, reading=reading)
    if reading.wants_images:
        dataset.require_images_for("--run" if has_run else "--detector" if settings.detector else "perceiver=")
    if len(dataset.train) > MAX_TASKS:
        raise ConconError(f"There are {len(dataset.train):,} tasks, and an audit's limit is {MAX_TASKS}. Merge some.")
    if len(classes := dataset.classes) < 2:
        first = next(iter(dataset.train.values()))
        raise ConconError(f"{first.folder} has only the class {some_of(classes)}. Give it two or more.")
    return dataset


def prepared(reader: Pipeline, dataset: Dataset) -> Pipeline:
    """One that can read these images. A perceiver that has to learn does so as in `fit`, in a run that is not kept."""
    settings, provider, tasks = reader.model.settings, reader.provider, list(dataset.train.values())
    if reader.model.tasks or not tasks[0].images:
        return reader
    checked = list(map(Checked.of, tasks))  # so that no bad file turns up after hours of work
    provider.prepare(settings.effort)
    if settings.detector:
        return Pipeline(reader.path, provider, Model(with_detector_pinned(settings, provider), (), {}))
    with TemporaryDirectory() as folder:
        reader = Pipeline(Path(folder), provider, reader.model)
        learn_tasks(reader, checked, HeldOut(), reader.model)
    return reader


def read(
    sources: Sequence[Source],
    classes: Sequence[Label],
    reader: Pipeline,
    language: Language,
    known: Vocabulary | None = None,
) -> Examples:
    """`known` are the words of the examples that were read before these."""
    percepts = [p for own in sources if own.images for p in reader.inspected(own, reader.perceived(own.images))]
    given = [percept.scene for percept in percepts] or [scene for source in sources for scene in source.scenes()]
    if known is None and percepts:
        known = reader.learner.vocabulary_ if reader.model.tasks else INFERRED
    elif known is None:
        known = INFERRED if sources[0].has_own_words else CLEVR
    scenes, vocabulary = read_for_learning(given, known, language.thresholds)
    if not vocabulary:
        remedy = "Give a lower --min-score, or other --words." if percepts else "Give some attributes."
        raise ConconError(f"{sources[0].folder} shows nothing but its labels. {remedy}")
    return Examples(sources, classes, scenes, _as_seen(vocabulary, scenes, bool(percepts)), percepts)


def _as_seen(vocabulary: Vocabulary, scenes: Sequence[Scene], are_images: bool) -> Vocabulary:
    """With whether they are a flat table, and which of its flags and numbers no row lacks."""
    if are_images or vocabulary.exhaustive or any(len(scene.things) != 1 for scene in scenes):
        return replace(vocabulary, flat=False, complete=())

    def is_complete(name: str) -> bool:
        values = {scene.things[0].words.get(name) for scene in scenes}
        return None not in values and (
            name in vocabulary.flags or not np.isnan([as_number(str(v)) for v in values]).any()
        )

    return replace(vocabulary, flat=True, complete=tuple(filter(is_complete, [*vocabulary.flags, *vocabulary.scales])))
