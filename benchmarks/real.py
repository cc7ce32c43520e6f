"""The rule learner on the real suite, one task at a time and all at once, beside a decision tree."""

import random
import sys
import time
import warnings
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import real_suite
from common import header, parser, real_data, row
from problems import each_of
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from concon_rules import RuleLearner

WAYS = ("in-turn", "at-once", "tree")
WITH_SETS_OR_NUMBERS = ("any-of", "threshold")
GROUPS = {"of words": real_suite.FAMILIES.keys() - WITH_SETS_OR_NUMBERS, "any-of, threshold": WITH_SETS_OR_NUMBERS}
LEAVES = (2, 4, 8, 16, 32)
population = cache(real_suite.Population)


def features(scenes: list[real_suite.Scene], flat: bool) -> list[Counter[str]]:
    """How many objects have each word, and unless a scene is one object, each two words. A number stays one."""

    def numbers(scene: real_suite.Scene) -> Counter[str]:
        return Counter({name: value for thing in scene for name, value in thing.items() if isinstance(value, int)})

    def patterns(thing: dict[str, Any]) -> list[str]:
        words = [f"{name}={value}" for name, value in thing.items() if isinstance(value, str)]
        return words if flat else words + list(map(",".join, combinations(words, 2)))

    return [Counter(pattern for thing in scene for pattern in patterns(thing)) + numbers(scene) for scene in scenes]


def by_tree(problem: real_suite.Problem) -> Counter[str]:
    """All tasks pooled. Five folds choose the number of leaves."""
    tasks, flat, started = list(problem.tasks()), problem.population.flat, time.process_time()
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": LEAVES})
    tree = make_pipeline(DictVectorizer(sparse=False), search)
    tree.fit(features([scene for scenes, _ in tasks for scene in scenes], flat), [y for _, ys in tasks for y in ys])
    milliseconds = round(1000 * (time.process_time() - started))
    guesses = np.equal(tree.predict(features(problem.scenes(problem.test), flat)), 1)
    is_solved = real_suite.balanced_accuracy(problem.rule.holds[problem.test], guesses) >= 0.995
    return Counter(cases=1, solved=int(is_solved), milliseconds=milliseconds)


def attempt(job: tuple[str, int, Path, str, int]) -> Counter[str]:
    warnings.simplefilter("ignore")
    way, seed, table, family, case = job
    rng = random.Random(f"{seed} {table.stem} {family} {case}")
    problem = real_suite.Problem(population(table), real_suite.FAMILIES[family], rng)
    if way == "tree":
        return by_tree(problem)
    counts, learned = real_suite.attempt(problem, RuleLearner, at_once=way == "at-once")
    if not counts["solved"]:
        print(f"missed {way} / {table.stem} / {family} / {case}: {problem.rule.text} -> {learned}", file=sys.stderr)
    return counts


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("ways", nargs="*", default=WAYS, help=", ".join(WAYS))
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--cases", type=int, default=10, help="of a family, for each table")
    arguments.add_argument("--families", nargs="+", default=list(real_suite.FAMILIES), choices=real_suite.FAMILIES)
    options = arguments.parse_intermixed_args()
    families = {name: real_suite.FAMILIES[name] for name in options.families}
    tables = sorted((real_data(options) / "scenes").glob("*.csv"))
    kinds = [(table, name) for table in tables for name, family in families.items() if family.suits(population(table))]
    verdicts = "right and certain", "wrong and certain", "shortcuts named", "of", "others"
    header("way", "families", "of", "solved", *verdicts, "seconds")
    for way in options.ways:
        for group, names in GROUPS.items():
            jobs = [
                (way, options.seed, *kind, case) for kind in kinds if kind[1] in names for case in range(options.cases)
            ]
            if n := sum(each_of(attempt, jobs), Counter[str]()):
                figures = [n[key] if way != "tree" else "" for key in ("right", "wrong", "named", "planted", "other")]
                row([way, group, n["cases"], n["solved"], *figures, f"{n['milliseconds'] / 1000 / n['cases']:.2f}"])


if __name__ == "__main__":
    import real  # the workers find its functions by this name, and so keep their tables between jobs

    real.main()
