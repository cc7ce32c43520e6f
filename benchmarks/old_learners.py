"""Whether a learner that an earlier release saved goes on learning as well as one that was never saved.

The earlier code comes from this clone's history. It learns a problem's first task or two, and today's code the rest.
"""

import hashlib
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from common import header, parser, row
from problems import Case, Result, attempt, each_of, rule_cases, tell_misses, wide_cases
from wide_suite import FAMILIES

from concon_rules import RuleLearner

COMMITS = {"format 1": "c189d27", "format 7": "569d844"}
LEARN_AND_SAVE = """
import json, sys
from concon_rules import RuleLearner
settings, tasks = json.load(sys.stdin)
learner = RuleLearner(**settings)
for task in tasks:
    learner.partial_fit(*task)
print(learner.to_json())
"""


class Upgraded:
    """Stands in for a RuleLearner. The code in `source` learns the first `old_tasks`, and saves them."""

    def __init__(self, source: Path, old_tasks: int, **settings: Any) -> None:
        self._source, self._old_tasks, self._settings = source, old_tasks, settings
        self._tasks: list[Any] = []

    def partial_fit(self, *task: Any) -> None:
        self._tasks.append(task)
        if len(self._tasks) == self._old_tasks:
            self._learner = RuleLearner.from_json(self._saved())
        elif len(self._tasks) > self._old_tasks:
            self._learner.partial_fit(*task)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["_learner"], name)

    def _saved(self) -> str:
        given = json.dumps([self._settings, self._tasks]).encode()
        path = self._source / f"{hashlib.sha256(given).hexdigest()}.json"
        if not path.exists():
            learn = [sys.executable, "-W", "ignore", "-c", LEARN_AND_SAVE]  # -c imports from the folder that it runs in
            path.write_bytes(subprocess.check_output(learn, input=given, cwd=self._source))
        return path.read_text()


def source_at(commit: str, work: Path) -> Path:
    folder = work / f"source-{commit}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit, "concon_rules"], cwd=Path(__file__).parents[1])
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def upgraded(source: Path, case: Case) -> Result:
    """Every other pair of problems is saved after two tasks, if it has more."""
    has_more = case.source == "rule suite" or FAMILIES[case.family].tasks > 2
    return attempt(case, partial(Upgraded, source, 1 + (has_more and case.number // 2 % 2)))


def main() -> None:
    arguments = parser(__doc__, with_kit=False)
    arguments.add_argument("suites", nargs="*", default=["rule", "wide"], help="rule, wide")
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--cases", type=int, default=8, help="of a family, in the rule suite for each scenario")
    options = arguments.parse_intermixed_args()
    header("suite", "learner", "of", "solved", "right and certain", "wrong and certain")
    for suite in options.suites:
        cases = {"rule": rule_cases, "wide": wide_cases}[suite](options.seed, options.cases)
        ways = {"never saved": attempt}
        for name in COMMITS if suite == "rule" else ["format 7"]:  # format 1 cannot take the wide suite's scenes
            ways[name] = partial(upgraded, source_at(COMMITS[name], options.work))
        for name, way in ways.items():
            results = each_of(way, cases)
            tell_misses(results)
            figures = [(r.solved, r.right_and_certain, r.wrong_and_certain) for r in results]
            row([suite, name, len(cases), *map(sum, zip(*figures, strict=True))])


if __name__ == "__main__":
    main()
