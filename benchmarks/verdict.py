"""Whether "one rule" can be believed: traps, known faults, and the real size."""

import json
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
from common import header, in_kit, parser, row
from problems import Result, attempt, each_of, learned, tell_misses, trap_cases
from traps import CONCON_RULE, KINDS, concon_tasks

from concon_rules import RuleLearner, fit

PARTS = ("traps", "faults", "real-size")
FAULTS = ("typical-colour.csv", "rare-clause.csv", "class-names.csv", "format-1")
arguments = parser(__doc__)
arguments.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}. Default: all, the faults only with --kit")
arguments.add_argument("--seed", type=int, default=0)
arguments.add_argument("--cases", type=int, default=10, help="of each trap, and at the real size")
options = arguments.parse_intermixed_args()


def tally(results: list[Result]) -> list[int]:
    figures = [(r.solved, r.right_and_certain, r.wrong_and_certain) for r in results]
    return [len(results), *np.sum(figures, axis=0).tolist()]


def traps() -> None:
    results = each_of(attempt, trap_cases(options.seed, options.cases))
    tell_misses(results)
    header("trap", "of", "solved", "right and certain", "wrong and certain")
    for kind in KINDS:
        row([kind, *tally([result for result in results if result.case.family == kind])])
    row(["all", *tally(results)])


def faults() -> None:
    header("input", "outcome", "rule", "rivals", "warnings")
    folder, files = in_kit(options, "data/faults"), options.work / "faults"
    zipfile.ZipFile(folder / "files.zip").extractall(files)
    archives = sorted(set(folder.glob("*.zip")) - {folder / "files.zip"})
    for path in (*archives, *(files / name for name in FAULTS)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            report = learner_of(path).history_[-1]
        rivals, said = [report.said(rival.rule) for rival in report.rivals], {str(each.message) for each in caught}
        row([path.name, report.outcome, report.said(report.rule), "; ".join(rivals) or "-", " ".join(said) or "-"])


def learner_of(path: Path) -> RuleLearner:
    if path.is_dir():
        saved = RuleLearner.from_json((path / "learner.json").read_text())
        return saved.partial_fit(**json.loads((path / "task.json").read_text()))
    with tempfile.TemporaryDirectory() as out:
        return (fit(path, "strict", out, use_scenes=True) if path.suffix == ".zip" else fit(path, out=out)).learner


def at_real_size(job: tuple[str, str]) -> tuple[bool, bool, int]:
    learner = learned(RuleLearner(), concon_tasks(*job))
    return learner.rule_ == CONCON_RULE, learner.outcome_ == "one rule", len(learner.to_json())


def real_size() -> None:
    header("at the real size, misread", "of", "the true rule", "one rule", "largest learner, kB")
    for scenario in ("strict", "disjoint"):
        results = np.array(each_of(at_real_size, [(scenario, f"{options.seed} {n}") for n in range(options.cases)]))
        row([scenario, len(results), *results[:, :2].sum(axis=0).tolist(), f"{results[:, 2].max() / 1000:.0f}"])


parts = options.parts or [part for part in PARTS if options.kit or part != "faults"]
for part, measure in zip(PARTS, (traps, faults, real_size), strict=True):
    if part in parts:
        measure()
