"""The rule learner on the suite of random confounded problems: other learners, buffer sizes, time and memory."""

import dataclasses
import pickle
import random
import sys
import time
import warnings
from collections import Counter
from typing import Any

import numpy as np
from common import header, parser, row
from joblib import Parallel, delayed

from concon_rules import RuleLearner, parse_rule
from concon_rules.datasets.layout import SCENARIOS
from concon_rules.induction import space
from concon_rules.induction.task import SINGLES
from concon_rules.scenes.clevr import read_scene

PARTS = ("suite", "others", "buffer", "scale")
arguments = parser(__doc__)
arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
arguments.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
arguments.add_argument("--cases", type=int, default=40, help="a family, scenario and seed")
options = arguments.parse_intermixed_args()


def suite() -> Any:
    sys.path.insert(0, str(options.shared / "checks"))
    import rule_suite

    return rule_suite


def problem(seed: int, family: str, scenario: str, case: int) -> tuple[Any, list[Any], Any]:
    """The true rule, the tasks and the unconfounded scenes, exactly as the suite draws them."""
    drawn = suite().Problem(suite().FAMILIES[family], scenario, random.Random(f"{seed} {family} {scenario} {case}"))
    return parse_rule(suite().describe(drawn.rule)), list(drawn.tasks()), drawn.unconfounded()


def ours(truth: Any, tasks: list[Any], test: Any, **settings: int) -> Counter[str]:
    learner = RuleLearner(**settings)
    for task in tasks:
        learner.partial_fit(*task)
    return Counter(
        {
            "solved": learner.score(*test) >= 0.99,
            "exact": learner.rule_ == truth,
            learner.outcome_: 1,
            "wrong and certain": learner.rule_ != truth and learner.outcome_ == "one rule",
            "certain after one task": learner.history_[0].outcome == "one rule",
        }
    )


def with_defaults(*key: Any) -> Counter[str]:
    return ours(*problem(*key))


def with_others(*key: Any) -> Counter[str]:
    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier
    from wittgenstein import RIPPER

    def bits(scenes: list[Any]) -> Any:
        matrix = space.truth(SINGLES[:, None], space.kinds_present(list(map(read_scene, scenes)))).T
        return pd.DataFrame(matrix, columns=list(map(str, space.PATTERNS)))

    warnings.simplefilter("ignore")
    truth, tasks, test = problem(*key)
    features, labels = bits([s for scenes, _ in tasks for s in scenes]), np.array([y for _, ys in tasks for y in ys])
    tree, ripper = DecisionTreeClassifier(random_state=0).fit(features, labels), RIPPER(random_state=0)
    ripper.fit(features, labels, pos_class=1)
    right = {
        name: np.mean(np.equal(m.predict(bits(test[0])), test[1])) for name, m in (("tree", tree), ("RIPPER", ripper))
    }
    return Counter({"ours": ours(truth, tasks, test)["solved"]} | {name: int(a >= 0.99) for name, a in right.items()})


def with_buffers(*key: Any, first: int | None) -> Counter[str]:
    """With `first`, the first task repeats that many scenes, so it weighs as much as ever and shows little."""
    truth, tasks, test = problem(*key)
    if first:
        tasks[0] = [column[:first] * (len(column) // first) for column in tasks[0]]
    return Counter({str(size): ours(truth, tasks, test, buffer_size=size)["solved"] for size in (0, 10, 30, 100)})


def tally(name: str, work: Any, columns: list[str], seed: int, cases: int, **more: Any) -> None:
    for scenario in SCENARIOS:
        keys = [(seed, family, scenario, case) for family in suite().FAMILIES for case in range(cases)]
        total = sum(Parallel(n_jobs=-1)(delayed(work)(*key, **more) for key in keys), Counter())
        row([f"{name}{scenario}", len(keys), *(total[column] for column in columns)])


def scale() -> None:
    header("scenes a task", "slowest task, seconds", "largest pickle, kB")
    for per_class in (300, 3000, 30_000, 100_000):
        family = dataclasses.replace(suite().FAMILIES["mislabelled"], per_class=per_class)
        learner, seconds, sizes = RuleLearner(), [], []
        for task in suite().Problem(family, "strict", random.Random(0)).tasks():
            started = time.perf_counter()
            learner.partial_fit(*task)
            seconds.append(time.perf_counter() - started)
            sizes.append(len(pickle.dumps(learner)))
        row([f"{2 * per_class:,}", f"{max(seconds):.2f}", f"{max(sizes) / 1e3:.0f}"])


if "suite" in options.parts:
    names = ["solved", "exact", "one rule", "tie", "nothing fits", "wrong and certain", "certain after one task"]
    header("problems", "of", *names)
    for seed in options.seeds:
        tally(f"seed {seed}, ", with_defaults, names, seed, options.cases)
if "others" in options.parts:
    header("problems", "of", "ours", "decision tree", "RIPPER")
    tally("", with_others, ["ours", "tree", "RIPPER"], options.seeds[0], options.cases)
if "buffer" in options.parts:
    header("problems", "of", *(f"buffer {size}" for size in (0, 10, 30, 100)))
    for name, first in (("as drawn, ", None), ("first task repeats 10 scenes, ", 10)):
        tally(name, with_buffers, ["0", "10", "30", "100"], options.seeds[0], options.cases, first=first)
if "scale" in options.parts:
    scale()
