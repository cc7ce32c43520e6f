"""Pictures kept for people, outside `model/`. Learning never reads them."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from concon_rules.datasets.images import read_image
from concon_rules.datasets.layout import Examples
from concon_rules.datasets.sources import Entry
from concon_rules.drawing import annotate, contact_sheet, encoded
from concon_rules.errors import ConconError
from concon_rules.files import write_file, write_json
from concon_rules.induction.records import TaskReport
from concon_rules.induction.rules import Rule
from concon_rules.percepts import Percept
from concon_rules.runs.predictions import Prediction, judge
from concon_rules.runs.records import Score
from concon_rules.vocabulary import describe

_A_ROLE, _ON_A_SHEET, _MOST_DRAWN = 4, 16, 64
_CLASSES = ("negative", "positive")


@dataclass(frozen=True)
class Case:
    file: Entry
    label: int
    percept: Percept
    prediction: Prediction

    def exhibit(self, role: str, about: str = "") -> dict[str, str | None]:
        picture = None
        if self.file.path.suffix.lower() != ".json":
            drawn = annotate(read_image(self.file), self.percept, self.prediction.witnesses)
            picture = base64.b64encode(encoded(drawn, "JPEG")).decode()
        return {
            "role": role,
            "about": about,
            "name": "/".join(self.file.path.parts[-3:]),
            "label": _CLASSES[self.label],
            "predicted": _CLASSES[self.prediction.label],
            "objects": describe(self.percept.kinds),
            "jpeg": picture,
        }


def cases_of(rule: Rule, examples: Examples, percepts: Sequence[Percept]) -> list[Case]:
    predictions = judge(rule, [file.name for file in examples.files], percepts)
    return [Case(*parts) for parts in zip(examples.files, examples.labels or [], percepts, predictions, strict=True)]


def score_of(cases: Sequence[Case]) -> Score:
    return Score.of([case.label for case in cases], [case.prediction.label for case in cases])


def evidence_path(run: Path, task: int) -> Path:
    return run / "evidence" / f"task-{task}.json"


def keep_evidence(run: Path, report: TaskReport, trained: Sequence[Case], held_out: Sequence[Case]) -> None:
    cases = sorted(held_out or trained, key=lambda case: case.percept.certainty)
    right = [case for case in cases if case.label == case.prediction.label]
    by_class = [[case for case in right if case.label == label] for label in (1, 0)]
    roles = {
        "typical": [case for members in by_class for case in members[len(members) // 2 :][: _A_ROLE // 2]],
        "least certain": cases[:_A_ROLE],
        "error": [case for case in cases if case.label != case.prediction.label][: 2 * _A_ROLE],
    }
    exhibits = [case.exhibit(role) for role, members in roles.items() for case in members]
    exhibits += [
        trained[d.example].exhibit("contradiction", str(d.rule)) for d in report.dropped if d.example is not None
    ]
    write_json(evidence_path(run, report.task), exhibits)


def write_explanations(
    path: Path, files: Sequence[Entry], percepts: Sequence[Percept], predictions: Sequence[Prediction]
) -> None:
    if len(files) > _MOST_DRAWN:
        raise ConconError(f"{path} would hold {len(files)} images, and the limit is {_MOST_DRAWN}. Name fewer.")
    tiles = [
        annotate(read_image(file), percept, prediction.witnesses, f"{file.name}: {prediction.verdict}")
        for file, percept, prediction in zip(files, percepts, predictions, strict=True)
    ]
    write_file(path, encoded(contact_sheet(tiles)))


def write_sheet(path: Path, files: Sequence[Entry], percepts: Sequence[Percept]) -> None:
    """The least certain images first."""
    order = sorted(range(len(files)), key=lambda at: percepts[at].certainty)[:_ON_A_SHEET]

    def tile(at: int) -> Image.Image:
        title = f"{'/'.join(files[at].path.parts[-2:])}  {percepts[at].certainty:.0%} certain"
        return annotate(read_image(files[at]), percepts[at], title=title)

    write_file(path, encoded(contact_sheet([tile(at) for at in order])))
