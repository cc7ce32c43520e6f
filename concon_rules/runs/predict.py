"""Use a run on new images: list their objects, label them, or explain their labels."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from concon_rules.datasets.inputs import open_examples
from concon_rules.datasets.sources import Source
from concon_rules.logic.english.writer import scene_in_words
from concon_rules.runs.exhibits import least_certain, require_drawable, write_explanations
from concon_rules.runs.outputs import DETAILS, LABELS, PICTURE, SCENES, output_path
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import (
    GivenRule,
    Prediction,
    check_percepts,
    details_for,
    judge,
    with_user_rules,
    write_details,
    write_labels,
)
from concon_rules.scenes.percepts import Percept, Quality
from concon_rules.support.errors import ConconError
from concon_rules.support.files import is_same_file, json_text
from concon_rules.support.outputs import write_output


# Their further arguments are optional, since `dataclasses.asdict` and the like rebuild a list from its items alone.
class Scenes(list[dict[str, Any]]):
    """CLEVR scenes, with the `quality` of their perception."""

    def __init__(self, scenes: Iterable[dict[str, Any]], quality: dict[str, Any] | None = None) -> None:
        super().__init__(scenes)
        self.quality = quality or {}


class Predictions(list[Prediction]):
    """With the `rule` that made them, in words, and the `details` file if one was written."""

    def __init__(self, predictions: Iterable[Prediction], rule: str = "", details: Path | None = None) -> None:
        super().__init__(predictions)
        self.rule, self.details = rule, details


def perceive(pipeline: Pipeline, images: Any, out: Any, sheet: Any) -> Scenes:
    examples = open_examples(images, pipeline.reading)
    out = output_path(out, "out", SCENES, pipeline.model, examples.paths)
    if sheet := output_path(sheet, "sheet", PICTURE, pipeline.model, examples.paths):
        require_drawable(sheet, [examples], each_drawn=False)
    names, percepts = examples.file_names(), pipeline.percepts(examples)
    scenes = [_scene(examples, at, names[at], percept) for at, percept in enumerate(percepts)]
    if out:
        write_output(out, json_text({"scenes": scenes}))
    if sheet:
        write_output(sheet, least_certain(examples.images, percepts))
    return Scenes(scenes, asdict(Quality.of(percepts)))


def predict(pipeline: Pipeline, images: Any, rule: GivenRule, out: Any, details: Any) -> Predictions:
    out = output_path(out, "out", LABELS, pipeline.model, [images])
    if out and details is None:
        details = details_for(out, is_needed=rule is not None)
    details = output_path(details, "details", DETAILS, pipeline.model, [images])
    if out and details and is_same_file(details, out):
        raise ConconError(f"--out and --details are both {out}. Give two files.")
    learned = pipeline.classifier
    used = with_user_rules(learned, rule, pipeline.learner.vocabulary_)
    examples = open_examples(images, pipeline.reading)
    predictions = []
    if ids := examples.ids():  # a frame may be empty
        percepts = pipeline.percepts(examples)
        examples.warn_of_gaps()
        marks = check_percepts(used, percepts, examples)
        predictions = judge(used, ids, percepts, marks)
        if marks and out and not details:  # the labels' file has no room for them
            details = output_path(details_for(out, is_needed=True), "details", DETAILS, pipeline.model, [images])
    if details:
        write_details(details, predictions, used, learned)
    if out:
        write_labels(out, predictions)
    return Predictions(predictions, str(used), details)


def explain(pipeline: Pipeline, images: Sequence[Any], out: Any) -> list[str]:
    groups = [open_examples(each, pipeline.reading) for each in images]
    if not groups:
        raise ConconError("There are no images to explain. Name some.")
    if out := output_path(out, "out", PICTURE, pipeline.model, [path for group in groups for path in group.paths]):
        require_drawable(out, groups, each_drawn=True)
    percepts = [percept for group in groups for percept in pipeline.percepts(group)]
    names = [name for group in groups for name in group.full_names]
    predictions = judge(pipeline.classifier, names, percepts, check_percepts(pipeline.classifier, percepts, *groups))
    if out:
        write_explanations(out, [file for group in groups for file in group.images], percepts, predictions)
    objects = [scene_in_words(percept.objects(), pipeline.learner.vocabulary_) for percept in percepts]
    heading = "values" if pipeline.learner.vocabulary_.is_table else "objects"
    return [
        f"{prediction.id}: {prediction.verdict}\n  {heading}: {seen}\n  {prediction.reason}"
        for prediction, seen in zip(predictions, objects, strict=True)
    ]


def _scene(examples: Source, at: int, file_name: str, percept: Percept) -> dict[str, Any]:
    scene: dict[str, Any] = {"image_filename": file_name, "objects": percept.objects()}
    if examples.images:
        scene |= {"width": round(percept.bounds.right), "height": round(percept.bounds.bottom)}
    return scene | ({"label": examples.labels[at]} if examples.labels else {})
