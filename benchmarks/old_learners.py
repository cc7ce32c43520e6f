"""Whether a learner that an earlier release saved goes on learning as well as one that was never saved.

The earlier code comes from this clone's history. It learns a problem's first task or two, and today's code the rest.
"""

import json
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

from common import header, parser, row
from problems import SOLVED, Case, Result, each_of, learned, rule_cases, rule_problem, tell_misses

from concon_rules import RuleLearner

COMMITS = {"format 1": "c189d27", "format 7": "569d844"}
LEARN_AND_SAVE = """
import json, sys
from concon_rules import RuleLearner
learner = RuleLearner()
for task in json.load(sys.stdin):
    learner.partial_fit(*task)
print(learner.to_json())
"""
arguments = parser(__doc__, with_kit=False)
arguments.add_argument("--seed", type=int, default=0)
arguments.add_argument("--cases", type=int, default=10, help="of a family, for each scenario of the rule suite")
options = arguments.parse_args()


def source_at(commit: str) -> Path:
    folder = options.work / f"source-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit, "concon_rules"], cwd=Path(__file__).parents[1])
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def saved_by(source: Path, case: Case, tasks: list) -> str:
    path = source / f"{'-'.join(map(str, case))}.json"
    if not path.exists():
        learn = [sys.executable, "-W", "ignore", "-c", LEARN_AND_SAVE]  # -c imports from the folder that it runs in
        path.write_bytes(subprocess.check_output(learn, input=json.dumps(tasks).encode(), cwd=source))
    return path.read_text()


def continued(source: Path | None, case: Case) -> Result:
    warnings.simplefilter("ignore")
    truth, tasks, test = rule_problem(case)
    old = 1 + case.number % 2 if source else 0
    learner = learned(
        RuleLearner.from_json(saved_by(source, case, tasks[:old])) if source else RuleLearner(), tasks[old:]
    )
    story = f"{truth} -> {learner.rule_}"
    return Result(case, learner.score(*test) >= SOLVED, learner.outcome_, story, learner.rule_ == truth)


cases = rule_cases(options.seed, options.cases)
header(f"of {len(cases)} problems", "solved", "right and certain", "wrong and certain")
for name, commit in {"never saved": None, **COMMITS}.items():
    results = each_of(partial(continued, commit and source_at(commit)), cases)
    tell_misses(results)
    row(
        [name, *(sum(getattr(r, key) for r in results) for key in ("solved", "right_and_certain", "wrong_and_certain"))]
    )
