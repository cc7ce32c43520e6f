"""`audit` on CelebA, on the real suite's samples, and of a logistic regression that learned one biased task."""

import random
import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import real_suite
from common import header, parser, real_data, row
from problems import each_of
from real import features, population
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from concon_rules import Rule, audit

PARTS = ("celeba", "samples", "two", "model", "alone")  # two: only the first two tasks of each problem
ERRING = 0.05  # of the test examples. A model that gets fewer wrong may not have learned the shortcut
AGREEMENT = 0.95  # of a condition with the planted shortcut or with its opposite, as the suite asks


def frame_of(tasks: list[tuple[list[real_suite.Scene], list[int]]], flat: bool) -> pd.DataFrame:
    examples = [(task, *pair) for task, own in enumerate(tasks) for pair in zip(*own, strict=True)]
    rows = [
        {"scene": number, "task": f"t{task}", "label": label} | thing
        for number, (task, scene, label) in enumerate(examples)
        for thing in scene
    ]
    return pd.DataFrame(rows).drop(columns=["scene"] * flat)


def is_planted(condition: Rule, problem: real_suite.Problem, task: int) -> bool:
    chosen = problem.test[:400]
    agreed = np.mean(
        [condition.holds(scene) for scene in problem.scenes(chosen)] == problem.shortcuts[task].holds[chosen]
    )
    return bool(max(agreed, 1 - agreed) >= AGREEMENT)


def of_samples(problem: real_suite.Problem, tasks: int) -> Counter[str]:
    findings = audit(frame_of(list(problem.tasks())[:tasks], problem.population.flat)).findings
    if not problem.shortcuts:
        return Counter(unbiased=1, changing=int(any(finding.verdict == "changes" for finding in findings)))
    counts = Counter(of=tasks)
    for task, planted in enumerate(problem.shortcuts[:tasks]):
        first = min(findings, key=lambda finding: finding.tasks[f"t{task}"].rank).condition
        counts["first"] += (is_first := is_planted(first, problem, task))
        if not is_first:
            print(f"{planted.text} -> {first}", file=sys.stderr)
    return counts


def of_model(problem: real_suite.Problem, is_alone: bool) -> Counter[str]:
    """It learns the first task, and is audited on the unbiased quarter: beside that task, or alone."""
    if not problem.shortcuts:
        return Counter()
    flat, (scenes, labels) = problem.population.flat, next(problem.tasks())
    presence = FunctionTransformer(lambda counts: counts if flat else counts > 0)
    model = make_pipeline(DictVectorizer(sparse=False), presence, LogisticRegression(max_iter=2000))
    model.fit(features(scenes, flat), labels)
    tested, truth = problem.scenes(problem.test), problem.rule.holds[problem.test].astype(int)
    guesses = model.predict(features(tested, flat))
    frame = frame_of([(tested, truth.tolist()), *[(scenes, labels)] * (not is_alone)], flat=False)
    frame["split"] = frame.pop("task").map({"t0": "train" if is_alone else "test", "t1": "train"})
    with TemporaryDirectory() as folder:
        pd.DataFrame({"scene": range(len(guesses)), "TARGET": guesses}).to_csv(
            file := Path(folder, "m.csv"), index=False
        )
        errors = audit(frame, predictions=file).errors
    assert errors
    is_first = any(is_planted(rule, problem, 0) for rule in errors.depend_on[:1])
    errs = (wrong := (guesses != truth).mean()) >= ERRING
    if not is_first:
        found = "; ".join(map(str, errors.depend_on))
        print(f"{problem.rule.text} / {problem.shortcuts[0].text}, {wrong:.1%} wrong -> {found}", file=sys.stderr)
    return Counter({"of": 1, "first": int(is_first), "erring": int(errs), "first of those": int(errs and is_first)})


def attempt(job: tuple[str, int, Path, str, int]) -> Counter[str]:
    warnings.simplefilter("ignore")
    part, seed, table, family, case = job
    rng = random.Random(f"{seed} {table.stem} {family} {case}")
    problem = real_suite.Problem(population(table), real_suite.FAMILIES[family], rng)
    return (
        of_model(problem, part == "alone")
        if part in PARTS[3:]
        else of_samples(problem, 2 if part == "two" else real_suite.TASKS)
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--cases", type=int, default=10, help="of a family, for each table")
    arguments.add_argument("--families", nargs="+", default=list(real_suite.FAMILIES), choices=real_suite.FAMILIES)
    options = arguments.parse_intermixed_args()
    tables = sorted((real_data(options) / "scenes").glob("*.csv"))
    if "celeba" in options.parts:
        started = time.perf_counter()
        print(audit(tables[0].with_name("celeba.csv"), target="blond_hair"))
        print(f"{time.perf_counter() - started:.1f} s")
    for part in (part for part in PARTS[1:] if part in options.parts):
        columns = (
            ("of", "first", "unbiased", "changing")
            if part in PARTS[:3]
            else ("of", "first", "erring", "first of those")
        )
        header(part, *columns)
        total: Counter[str] = Counter()
        for name in options.families:
            suited = [table for table in tables if real_suite.FAMILIES[name].suits(population(table))]
            jobs = [(part, options.seed, table, name, case) for table in suited for case in range(options.cases)]
            total += (counts := sum(each_of(attempt, jobs), Counter[str]()))
            row([name, *(counts[column] for column in columns)])
        row(["all", *(total[column] for column in columns)])


if __name__ == "__main__":
    import audits  # the workers find its functions by this name, and so keep their tables between jobs

    audits.main()
