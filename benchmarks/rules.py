"""The rule learner on two suites of random confounded problems; other learners, buffer sizes, time and memory."""

import argparse
import contextlib
import dataclasses
import itertools
import random
import sys
import time
import warnings
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from common import header, row
from problems import SOLVED, Case, attempt, each_of, learned, rule_cases, rule_problem, tell_misses, wide_cases
from rule_suite import FAMILIES, Problem

from concon_rules import ConconError, RuleLearner
from concon_rules.datasets.layouts import SCENARIOS
from concon_rules.scenes.vocabulary import ATTRIBUTES

PARTS = ("suite", "wide", "others", "buffer", "scale")
FEW_SCENES = 10
arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
arguments.add_argument("--seeds", type=int, nargs="+", default=[0])
arguments.add_argument("--cases", type=int, default=40, help="of a family, for each scenario of the rule suite")
arguments.add_argument("--wide-cases", type=int, default=20, help="of a family of the wide suite")
arguments.add_argument("--buffers", type=int, nargs="+", default=[0, 10, 30, 100])
options = arguments.parse_intermixed_args()


def rule_suite(seed: int) -> None:
    results = each_of(attempt, rule_cases(seed, options.cases))
    tell_misses(results)
    for scenario in SCENARIOS:
        own = [result for result in results if result.case.scenario == scenario]
        outcomes = Counter(result.outcome for result in own)
        wrong = sum(result.outcome == "one rule" and not result.exact for result in own)
        figures = [outcomes[name] for name in ("one rule", "tie", "nothing fits")]
        row([seed, scenario, len(own), sum(result.solved for result in own), *figures, wrong])


def wide_suite(seed: int) -> None:
    results = each_of(attempt, wide_cases(seed, options.wide_cases))
    tell_misses(results)
    solved = Counter({result.case.family: 0 for result in results})
    solved.update(result.case.family for result in results if result.solved)
    weakest, least = solved.most_common()[-1]
    certain = sum(r.right_and_certain for r in results), sum(r.wrong_and_certain for r in results)
    seconds = np.mean([result.seconds for result in results])
    row([seed, len(results), solved.total(), f"{weakest}: {least}", *certain, f"{seconds:.2f}"])


def with_others(case: Case) -> list[bool]:
    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier
    from wittgenstein import RIPPER

    choices = [[None, *((name, value) for value in values)] for name, values in ATTRIBUTES.items()]
    patterns = [set(filter(None, words)) for words in itertools.product(*choices) if any(words)]

    def bits(scenes: list[Any]) -> Any:
        rows = [[any(thing.items() >= pattern for thing in scene) for pattern in patterns] for scene in scenes]
        return pd.DataFrame(rows).rename(columns=str)

    warnings.simplefilter("ignore")
    _, tasks, test = rule_problem(case)
    features, labels = bits([s for scenes, _ in tasks for s in scenes]), np.array([y for _, ys in tasks for y in ys])
    tree, ripper = DecisionTreeClassifier(random_state=0).fit(features, labels), RIPPER(random_state=0)
    ripper.fit(features, labels, pos_class=1)
    accuracies = [np.mean(np.equal(model.predict(bits(test[0])), test[1])) for model in (tree, ripper)]
    return [attempt(case).solved, *(accuracy >= SOLVED for accuracy in accuracies)]


def others(seed: int) -> None:
    header("problems", "of", "ours", "decision tree", "RIPPER")
    for scenario in SCENARIOS:
        cases = [case for case in rule_cases(seed, options.cases) if case.scenario == scenario]
        row([scenario, len(cases), *np.sum(each_of(with_others, cases), axis=0)])


def solves_after_a_thin_task(size: int, case: Case) -> bool:
    """The first task is cut to a few scenes a class, so the true rule is mostly first proposed later."""
    _, ((scenes, labels), *later), test = rule_problem(case)
    kept = [at for label in (0, 1) for at in np.flatnonzero(np.equal(labels, label))[:FEW_SCENES]]
    first = [scenes[at] for at in kept], [labels[at] for at in kept]
    return learned(RuleLearner(size), [first, *later]).score(*test) >= SOLVED


def buffers(seed: int) -> None:
    plain, wide = rule_cases(seed, options.cases), wide_cases(seed, options.wide_cases)
    columns = "rule suite: solved", "wrong and certain", "wide suite: solved", "wrong and certain", "thin first task"
    header(f"buffer size ({len(plain)} and {len(wide)} problems)", *columns)
    for size in options.buffers:
        figures = []
        for cases in (plain, wide):
            results = each_of(partial(attempt, buffer_size=size), cases)
            figures += [sum(r.solved for r in results), sum(r.wrong_and_certain for r in results)]
        row([size, *figures, sum(each_of(partial(solves_after_a_thin_task, size), plain))])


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
        family = dataclasses.replace(FAMILIES["mislabelled"], per_class=per_class)
        row([3, f"{2 * per_class:,}", *cost_of(Problem(family, "strict", random.Random(0)).tasks())])
    for count in (10, 30, 100):
        drawn = Problem(FAMILIES["mislabelled"], "strict", random.Random(0))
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
    header("seed", "scenario", "of", "solved", "one rule", "tie", "nothing fits", "wrong and certain")
    for seed in options.seeds:
        rule_suite(seed)
if "wide" in options.parts:
    header("seed", "of", "solved", "weakest family", "right and certain", "wrong and certain", "mean seconds")
    for seed in options.seeds:
        wide_suite(seed)
if "others" in options.parts:
    others(options.seeds[0])
if "buffer" in options.parts:
    buffers(options.seeds[0])
if "scale" in options.parts:
    scale()
