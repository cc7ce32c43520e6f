"""Pictures kept for people, outside `model/`. Learning never reads them."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from concon_rules.datasets.images import read_image
from concon_rules.drawing import annotate, encoded
from concon_rules.files import write_json
from concon_rules.induction.records import TaskReport
from concon_rules.runs.predictions import Case
from concon_rules.vocabulary import ATTRIBUTE_OF, KINDS, as_object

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
    roles["counterexample"] = [trained[d.example] for d in report.dropped if d.example is not None] + _spares(trained)
    exhibits = [_exhibit(case, role) for role, members in roles.items() for case in members]
    write_json(evidence_path(run, report.task), exhibits)


def _spares(cases: Sequence[Case]) -> list[Case]:
    """Clear scenes that between them contradict every one-word rule twice, since a later task's shortcut may be one."""
    wanted, chosen = Counter(dict.fromkeys(ATTRIBUTE_OF, 2)), []
    for case in sorted(cases, key=lambda case: -case.percept.certainty):
        shown = {word for kind in case.percept.kinds for word in KINDS[kind]}
        refuted = wanted.keys() - shown if case.label else wanted.keys() & shown
        if refuted and case.label == case.prediction.label:
            chosen.append(case)
            wanted -= Counter(refuted)
    return chosen


def _exhibit(case: Case, role: str) -> dict[str, Any]:
    picture = None
    if case.file.path.suffix.lower() != ".json":
        # A counterexample is shown under another hypothesis, where the chosen rule's marks would mislead.
        marked = () if role == "counterexample" else case.prediction.witnesses
        drawn = annotate(read_image(case.file), case.percept, marked)
        picture = base64.b64encode(encoded(drawn, "JPEG")).decode()
    return {
        "role": role,
        "name": "/".join(case.file.path.parts[-3:]),
        "label": _CLASSES[case.label],
        "predicted": _CLASSES[case.prediction.label],
        "objects": list(map(as_object, case.percept.kinds)),
        "jpeg": picture,
    }
