"""The rule learner on two tables of objects, and on smaller, noisier tables made from their objects."""

import random
import tempfile
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from common import concon_rules, header, outside, parser, row
from joblib import Parallel, delayed

from concon_rules import Rule, RuleLearner, Run, parse_rule

TABLES = ("trains1", "zendo2")
SIZES, NOISE = (100, 300, 700), (0.0, 0.1)
TEST_SCENES, GOOD = 1000, 0.95
RAREST_CLAUSE, COMMONEST_RULE = 0.03, 0.6  # shares of random scenes
arguments = parser(__doc__)
arguments.add_argument("--cases", type=int, default=10, help="a table, size and level of noise")
options = arguments.parse_args()

Scenes = list[list[dict[str, Any]]]


def recombined(frame: pd.DataFrame, count: int, rng: random.Random) -> Scenes:
    """New scenes of the table's objects, with as many in each as its own scenes have."""
    objects, sizes = frame.drop(columns=["scene", "label"]).to_dict("records"), list(frame.groupby("scene").size())
    return [rng.sample(objects, rng.choice(sizes)) for _ in range(count)]


def random_rule(frame: pd.DataFrame, vocabulary: Any, rng: random.Random) -> Rule:
    """One or two clauses of one or two patterns, each with one or two words of some real object."""
    scenes = recombined(frame, 300, rng)

    def pattern() -> str:
        words = rng.sample(sorted(rng.choice(rng.choice(scenes)).items()), rng.randint(1, 2))
        return "(an object with " + ", ".join(f"{name}={value}" for name, value in words) + ")"

    def share(words: str) -> float:
        return float(np.mean(list(map(parse_rule(words, vocabulary).holds, scenes))))

    while True:
        clauses = [" AND ".join(pattern() for _ in range(rng.randint(1, 2))) for _ in range(rng.randint(1, 2))]
        if min(map(share, clauses)) >= RAREST_CLAUSE and share(" OR ".join(clauses)) <= COMMONEST_RULE:
            return parse_rule(" OR ".join(clauses), vocabulary)


def balanced(frame: pd.DataFrame, rule: Rule, count: int, rng: random.Random) -> tuple[Scenes, list[int]]:
    by_label: tuple[Scenes, Scenes] = ([], [])
    while min(map(len, by_label)) < count // 2:
        for scene in recombined(frame, 500, rng):
            by_label[rule.holds(scene)].append(scene)
    return by_label[0][: count // 2] + by_label[1][: count // 2], [0] * (count // 2) + [1] * (count // 2)


def accuracy(frame: pd.DataFrame, own: Rule, other_rule: bool, size: int, noise: float, case: int) -> float:
    warnings.simplefilter("ignore")
    rng = random.Random(f"{size} {noise} {case}")
    rule = random_rule(frame, own.vocabulary, rng) if other_rule else own
    scenes, labels = balanced(frame, rule, size, rng)
    for at in rng.sample(range(size), round(noise * size)):
        labels[at] ^= 1
    return RuleLearner(vocabulary="infer").fit(scenes, labels).score(*balanced(frame, rule, TEST_SCENES, rng))


learned = {}
header("table", "scenes", "rule", "errors", "seconds to learn", "seconds for the command")
for name in TABLES:
    path = outside(options) / f"tables/{name}.csv"
    frame, started = pd.read_csv(path, keep_default_na=False), time.perf_counter()
    learner = RuleLearner(vocabulary="infer").fit(frame)
    seconds, scenes = time.perf_counter() - started, frame["scene"].nunique()
    with tempfile.TemporaryDirectory() as out:
        whole = concon_rules("fit", "--data", path, "--out", out)["seconds"]
        learned[name] = frame, Run.open(out).rule
    row([name, scenes, learned[name][1], round(scenes * (1 - learner.score(frame))), f"{seconds:.1f}", f"{whole:.1f}"])

header("objects, rule", "wrong labels", *(f"{size} scenes: mean, and cases at {GOOD:.0%}" for size in SIZES))
for name, (frame, own) in learned.items():
    for other_rule in (False, True):
        for noise in NOISE:
            cells = []
            for size in SIZES:
                jobs = (delayed(accuracy)(frame, own, other_rule, size, noise, case) for case in range(options.cases))
                scores = np.array(Parallel(n_jobs=-1)(jobs))
                cells.append(f"{100 * scores.mean():.1f}, {(scores >= GOOD).sum()} of {options.cases}")
            row([f"{name}, {'random rules' if other_rule else 'its own rule'}", f"{noise:.0%}", *cells])
