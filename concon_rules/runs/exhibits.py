"""Pictures kept for people: exhibits for the report, and sheets of annotated images. Learning never reads them."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from PIL import Image
from pydantic import AfterValidator, PositiveInt, TypeAdapter

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.images import read_image
from concon_rules.datasets.sources import Source
from concon_rules.induction.learner import RuleLearner, classifier_of
from concon_rules.perception.drawing import annotate, close_ups, contact_sheet, encoded
from concon_rules.perception.protocol import Concepts
from concon_rules.runs.evaluation import Case
from concon_rules.runs.predictions import Prediction
from concon_rules.runs.store import SHEET
from concon_rules.scenes.labels import Label, class_name
from concon_rules.scenes.percepts import CONFIDENT, Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.scene import as_dict
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, warn
from concon_rules.support.files import write_file, write_json
from concon_rules.support.outputs import write_output
from concon_rules.support.records import read_record

_A_ROLE = 4
_MOST_SPARES = 24

_EXAMPLES = 5
_IMAGES_SEARCHED = 200

_ON_A_SHEET, _MOST_DRAWN = 16, 64


def _in_base64(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


@dataclass(frozen=True)
class Exhibit:
    """An annotated scene, or with the role "concept", a strip of objects."""

    role: str
    name: str
    label: str
    predicted: str
    objects: list[dict[str, Any]]  # as in scene JSON
    jpeg: Annotated[str, AfterValidator(_in_base64)] | None
    width: PositiveInt | None = None  # of the image, where that is known
    height: PositiveInt | None = None

    @property
    def scene(self) -> dict[str, Any]:
        return {"objects": self.objects, "width": self.width, "height": self.height}


_EXHIBITS = TypeAdapter(list[Exhibit])


def evidence_path(run: Path, task: int) -> Path:
    return run / "evidence" / f"task-{task}.json"


def read_evidence(run: Path, task: int, vocabulary: Vocabulary, world: Concepts | None) -> list[Exhibit]:
    path, consequence = evidence_path(run, task), "So the report lacks that task's pictures."
    first_words = world.first_words if world and world.origin == "learned" else {}
    try:
        exhibits = [  # an attribute may have begun to vary since
            replace(exhibit, objects=[{**first_words, **thing} for thing in exhibit.objects])
            for exhibit in read_record(_EXHIBITS, path, consequence)
        ]
        places = [f"{path}, entry {number}" for number in range(len(exhibits))]
        read_scenes([exhibit.scene for exhibit in exhibits], vocabulary, places)
    except ConconError as error:
        warn(str(error).removesuffix(f" {consequence}") + f" {consequence}")
        return []
    return exhibits


def keep_evidence(
    run: Path, learner: RuleLearner, trained: Sequence[Case], held_out: Sequence[Case], world: Concepts | None
) -> None:
    report, classes, vocabulary = learner.history_[-1], classifier_of(learner).classes, learner.vocabulary_
    cases = sorted(held_out or trained, key=lambda case: case.percept.certainty)
    by_class = [[case for case in cases if case.is_right and case.prediction.label == label] for label in classes[::-1]]
    each = max(1, _A_ROLE // len(classes))
    roles = {
        "typical": [case for members in by_class for case in members[len(members) // 2 :][:each]],
        "least certain": cases[:_A_ROLE],
        "error": [case for case in cases if not case.is_right][: 2 * _A_ROLE],
        "counterexample": [trained[d.example] for part in report.parts for d in part.dropped if d.example is not None]
        + _spares(trained, report.label, vocabulary),
    }
    exhibits = [_exhibit(case, role, classes) for role, members in roles.items() for case in members]
    strips = concept_strips(trained, world) if world else {}
    exhibits += [Exhibit("concept", key, "", "", [], jpeg_of(strip)) for key, strip in strips.items()]
    write_json(evidence_path(run, report.task), _EXHIBITS.dump_python(exhibits, exclude_defaults=True))
    if images := [case.image for case in trained if case.image]:
        write_file(run / SHEET, least_certain(images, [case.percept for case in trained]))


def _spares(cases: Sequence[Case], positive: Label, vocabulary: Vocabulary) -> list[Case]:
    """Clear scenes that between them contradict every one-word rule twice, since a later task's shortcut may be one."""
    wanted: Counter[tuple[str, str]] = Counter(dict.fromkeys(vocabulary.all_words(), 2))
    chosen: list[Case] = []
    for case in sorted(cases, key=lambda case: -case.percept.certainty):
        if len(chosen) == _MOST_SPARES or not wanted:
            break
        shown = {word for thing in case.percept.scene.things for word in thing.words.items()}
        refuted = wanted.keys() - shown if case.prediction.label == positive else wanted.keys() & shown
        if refuted and case.is_right:
            chosen.append(case)
            wanted -= Counter(refuted)
    return chosen


def jpeg_of(image: Image.Image) -> str:
    return base64.b64encode(encoded(image, "JPEG")).decode()


def _exhibit(case: Case, role: str, classes: Sequence[Label]) -> Exhibit:
    label, predicted = class_name(case.label, classes), class_name(case.prediction.label, classes)
    exhibit = Exhibit(role, case.prediction.id, label, predicted, list(map(as_dict, case.percept.scene.things)), None)
    if not case.image:
        return exhibit
    # A counterexample is shown under another hypothesis, where the chosen rule's marks would mislead.
    marked = () if role == "counterexample" else case.prediction.witnesses
    image = read_image(case.image)
    return replace(exhibit, jpeg=jpeg_of(annotate(image, case.percept, marked)), width=image.width, height=image.height)


def concept_key(attribute: str, position: int) -> str:
    """A concept keeps its position in the world, while a size gets its name only once there are two."""
    return f"{attribute} {position}"


def concept_strips(cases: Sequence[Case], world: Concepts) -> dict[str, Image.Image]:
    """For the concepts that these cases show. The examples are confident ones, and otherwise not picked."""
    cases = cases[:: len(cases) // _IMAGES_SEARCHED + 1]
    confident = [
        (case.image, seen) for case in cases for seen in case.percept.seen if case.image and seen.confidence > CONFIDENT
    ]
    strips = {}
    for attribute, values in world.words.items():
        for position, value in enumerate(values):
            own = [(file, seen) for file, seen in confident if seen.thing.words.get(attribute, value) == value]
            if chosen := own[:: max(1, len(own) // _EXAMPLES)][:_EXAMPLES]:
                strips[concept_key(attribute, position)] = close_ups(
                    [(read_image(file), seen) for file, seen in chosen]
                )
    return strips


def require_drawable(path: Path, groups: Sequence[Source], each_drawn: bool) -> None:
    refusal = "{} cannot be drawn: {} lists objects, and has no image. Leave that option out."
    images = [image for group in groups for image in group.require_images(refusal.format(path, group.folder))]
    if each_drawn and len(images) > _MOST_DRAWN:
        raise ConconError(f"{path} would hold {len(images)} images, and the limit is {_MOST_DRAWN}. Name fewer.")


def write_explanations(
    path: Path, files: Sequence[Entry], percepts: Sequence[Percept], predictions: Sequence[Prediction]
) -> None:
    tiles = [
        annotate(read_image(file), percept, prediction.witnesses, f"{file.name}: {prediction.verdict}")
        for file, percept, prediction in zip(files, percepts, predictions, strict=True)
    ]
    write_output(path, encoded(contact_sheet(tiles)))


def least_certain(files: Sequence[Entry], percepts: Sequence[Percept]) -> bytes:
    """A sheet of them, as PNG."""
    order = sorted(range(len(files)), key=lambda at: percepts[at].certainty)[:_ON_A_SHEET]

    def tile(at: int) -> Image.Image:
        title = f"{files[at].last_names(2)}  {percepts[at].certainty:.0%} certain"
        return annotate(read_image(files[at]), percepts[at], title=title)

    return encoded(contact_sheet([tile(at) for at in order]))
