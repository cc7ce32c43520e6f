"""Pictures kept for people, outside `model/`. Learning never reads them."""

import base64
from collections.abc import Sequence
from pathlib import Path

from concon_rules.datasets.images import read_image
from concon_rules.drawing import annotate, encoded
from concon_rules.files import write_json
from concon_rules.induction.records import TaskReport
from concon_rules.runs.predictions import Case
from concon_rules.vocabulary import describe

_A_ROLE = 4
_CLASSES = ("negative", "positive")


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
    exhibits = [_exhibit(case, role) for role, members in roles.items() for case in members]
    exhibits += [
        _exhibit(trained[d.example], "contradiction", str(d.rule)) for d in report.dropped if d.example is not None
    ]
    write_json(evidence_path(run, report.task), exhibits)


def _exhibit(case: Case, role: str, about: str = "") -> dict[str, str | None]:
    picture = None
    if case.file.path.suffix.lower() != ".json":
        drawn = annotate(read_image(case.file), case.percept, case.prediction.witnesses)
        picture = base64.b64encode(encoded(drawn, "JPEG")).decode()
    return {
        "role": role,
        "about": about,
        "name": "/".join(case.file.path.parts[-3:]),
        "label": _CLASSES[case.label],
        "predicted": _CLASSES[case.prediction.label],
        "objects": describe(case.percept.kinds),
        "jpeg": picture,
    }
