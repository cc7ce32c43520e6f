"""The rule learner on two suites of random confounded problems; other learners, buffer sizes, time and memory."""

import contextlib
import dataclasses
import importlib
import itertools
import random
import sys
import time
import warnings
from collections import Counter
from typing import Any

import numpy as np
from common import header, parser, row
from joblib import Parallel, delayed

from concon_rules import ConconError, RuleLearner, parse_rule
from concon_rules.datasets.layout import SCENARIOS
from concon_rules.scenes.clevr import ATTRIBUTES

PARTS = ("suite", "wide", "others", "buffer", "scale")
WIDE_CASES = 20
arguments = parser(__doc__)
arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
arguments.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
arguments.add_argument("--cases", type=int, default=40, help="of the rule suite, a family, scenario and seed")
options = arguments.parse_intermixed_args()


def suite(name: str = "rule_suite") -> Any:
    sys.path.insert(0, str(options.shared / "checks"))
    return importlib.import_module(name)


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

    choices = [[None, *((name, value) for value in values)] for name, values in ATTRIBUTES.items()]
    patterns = [set(filter(None, words)) for words in itertools.product(*choices) if any(words)]

    def bits(scenes: list[Any]) -> Any:
        rows = [[any(thing.items() >= pattern for thing in scene) for pattern in patterns] for scene in scenes]
        return pd.DataFrame(rows).rename(columns=str)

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


def wide_case(seed: int, family: str, case: int) -> tuple[str, float]:
    wide = suite("wide_suite")
    warnings.simplefilter("ignore")
    drawn = wide.Problem(wide.FAMILIES[family], SCENARIOS[case % 2], random.Random(f"{seed} {family} {case}"))
    verdict, _, seconds = wide.attempt(drawn, RuleLearner)
    return verdict, seconds


def wide(seed: int) -> None:
    keys = list(itertools.product(suite("wide_suite").FAMILIES, range(WIDE_CASES)))
    verdicts, seconds = zip(*Parallel(n_jobs=-1)(delayed(wide_case)(seed, *key) for key in keys), strict=True)
    solved = dict.fromkeys(suite("wide_suite").FAMILIES, 0)
    for (family, _), verdict in zip(keys, verdicts, strict=True):
        solved[family] += verdict in ("solved", "right")
    weakest = min(solved, key=solved.__getitem__)
    figures = f"{weakest}: {solved[weakest]}", verdicts.count("right"), verdicts.count("wrong")
    row([seed, f"{sum(solved.values())} of {len(keys)}", *figures, f"{np.mean(seconds):.2f}"])


def cost_of(tasks: Any) -> list[str]:
    learner, seconds = RuleLearner(), 0.0
    for task in tasks:
        started = time.perf_counter()
        learner.partial_fit(*task)
        seconds += time.perf_counter() - started
    return [f"{seconds:.2f}", f"{seconds / len(learner.history_):.2f}", f"{len(learner.to_json()) / 1e3:.0f}"]


def scale() -> None:
    header("tasks", "scenes a task", "seconds", "seconds a task", "saved JSON, kB")
    for per_class in (300, 3000, 30_000, 100_000):
        family = dataclasses.replace(suite().FAMILIES["mislabelled"], per_class=per_class)
        row([3, f"{2 * per_class:,}", *cost_of(suite().Problem(family, "strict", random.Random(0)).tasks())])
    for count in (10, 30, 100):
        drawn = suite().Problem(suite().FAMILIES["mislabelled"], "strict", random.Random(0))
        tasks = itertools.islice(itertools.chain.from_iterable(drawn.tasks() for _ in range(count)), count)
        row([count, 600, *cost_of(tasks)])

    header("past a limit", "seconds to refuse")
    too_much = {
        "100,000 values": [[{"id": number}] for number in range(100_000)],
        "a scene of 100,000 objects": [[{"kind": "cat"}] * 100_000, []],
    }
    for name, scenes in too_much.items():
        started = time.perf_counter()
        with contextlib.suppress(ConconError):
            RuleLearner(vocabulary="infer").fit(scenes, [number % 2 for number in range(len(scenes))])
            sys.exit(f"{name} was not refused")
        row([name, f"{time.perf_counter() - started:.2f}"])


if "suite" in options.parts:
    names = ["solved", "exact", "one rule", "tie", "nothing fits", "wrong and certain", "certain after one task"]
    header("problems", "of", *names)
    for seed in options.seeds:
        tally(f"seed {seed}, ", with_defaults, names, seed, options.cases)
if "wide" in options.parts:
    header(
        "seed", "solved", f"weakest family, of {WIDE_CASES}", "right and certain", "wrong and certain", "mean seconds"
    )
    for seed in options.seeds:
        wide(seed)
if "others" in options.parts:
    header("problems", "of", "ours", "decision tree", "RIPPER")
    tally("", with_others, ["ours", "tree", "RIPPER"], options.seeds[0], options.cases)
if "buffer" in options.parts:
    header("problems", "of", *(f"buffer {size}" for size in (0, 10, 30, 100)))
    for name, first in (("as drawn, ", None), ("first task repeats 10 scenes, ", 10)):
        tally(name, with_buffers, ["0", "10", "30", "100"], options.seeds[0], options.cases, first=first)
if "scale" in options.parts:
    scale()
