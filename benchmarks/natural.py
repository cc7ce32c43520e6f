"""Ordinary tables with their own labels, beside a small tree and RIPPER; and COCOLogic's rules on COCO's scenes."""

import random
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from common import header, parser, real_data, row
from problems import each_of
from sklearn import datasets
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from concon_rules import RuleLearner, as_scenes
from concon_rules.logic.formulas import term_by_term

PARTS = ("tables", "others", "cocologic")
TABLES = {"heart": ("target", ["hospital"]), "penguins": ("species", []), "income": ("income", [])}
OTHERS = {"iris": datasets.load_iris, "wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
FOLDS, LEAVES, TRAINING_SCENES = 5, 8, 3500
COCOLOGIC: dict[str, Callable[[set[str]], bool]] = {
    "a cow, horse or sheep and no person": lambda has: bool(has & {"cow", "horse", "sheep"}) and "person" not in has,
    "a dog or a car but not both": lambda has: len(has & {"dog", "car"}) == 1,
    "a couch or chair and a person": lambda has: bool(has & {"couch", "chair"}) and "person" in has,
    "a couch or chair and no person": lambda has: bool(has & {"couch", "chair"}) and "person" not in has,
    "exactly one of four vehicles": lambda has: len(has & {"bicycle", "motorcycle", "bus", "car"}) == 1,
    "a person and exactly one of two": lambda has: "person" in has and len(has & {"bicycle", "car"}) == 1,
}

Fold = tuple[pd.DataFrame, pd.Series, pd.DataFrame]
Fitted = tuple[np.ndarray, int]  # the predictions, and the tests in the model


def by_rules(train: pd.DataFrame, labels: pd.Series, test: pd.DataFrame) -> Fitted:
    learner = RuleLearner(vocabulary="infer").fit(train, labels)
    clauses = [clause for rule in learner.rules_.values() for clause in term_by_term(rule.short_form.clauses)]
    return learner.predict(test), sum(map(len, clauses))


def by_tree(train: pd.DataFrame, labels: pd.Series, test: pd.DataFrame) -> Fitted:
    encoded = pd.get_dummies(pd.concat([train, test]))
    tree = DecisionTreeClassifier(max_leaf_nodes=LEAVES, class_weight="balanced", random_state=0)
    return tree.fit(encoded[: len(train)], labels).predict(encoded[len(train) :]), tree.get_n_leaves() - 1


def by_ripper(train: pd.DataFrame, labels: pd.Series, test: pd.DataFrame) -> Fitted:
    """As RIPPER orders them: rules for each class from the rarest on, and the commonest is the default."""
    from wittgenstein import RIPPER

    fill = {name: own.median() if own.dtype.kind in "if" else "missing" for name, own in train.items()}
    train, test = (
        each.fillna(fill).astype({n: object for n, v in fill.items() if v == "missing"}) for each in (train, test)
    )
    *rarer, commonest = labels.value_counts().index[::-1]
    predicted, is_open, size = np.full(len(test), commonest, object), np.ones(len(test), bool), 0
    for label in rarer:
        ripper = RIPPER(random_state=0)
        ripper.fit(train, (labels == label).to_numpy(), pos_class=True)
        holds = np.array(ripper.predict(test), bool) & is_open
        predicted[holds], is_open, size = label, is_open & ~holds, size + ripper.ruleset_.count_conds()
        train, labels = train[labels != label], labels[labels != label]
    return np.array(predicted.tolist()), size


def fold(job: tuple[Callable[..., Fitted], Fold, pd.Series]) -> list[float]:
    warnings.simplefilter("ignore")
    (model, given, truth), started = job, time.process_time()
    predicted, size = model(*given)
    return [100 * balanced_accuracy_score(truth, predicted), size, time.process_time() - started]


def compare(tables: dict[str, tuple[pd.DataFrame, pd.Series]], seeds: int, models: dict[str, Any]) -> None:
    header("table", *(f"{name}: {figure}" for name in models for figure in ("accuracy", "tests", "seconds")))
    means = []
    for name, (table, labels) in tables.items():
        splitters = (StratifiedKFold(FOLDS, shuffle=True, random_state=seed) for seed in range(seeds))
        splits = [split for splitter in splitters for split in splitter.split(table, labels)]
        folds = [((table.iloc[a], labels.iloc[a], table.iloc[b]), labels.iloc[b]) for a, b in splits]
        means.append([np.mean(each_of(fold, [(model, *each) for each in folds]), axis=0) for model in models.values()])
        row([name, *(f"{figure:.1f}" for figure in np.ravel(means[-1]))])
    row(["mean", *(f"{figure:.1f}" for figure in np.mean(means, axis=0).ravel())])


def cocologic(job: tuple[str, list[Any], int]) -> list[Any]:
    warnings.simplefilter("ignore")
    name, scenes, seed = job
    scenes = random.Random(seed).sample(scenes, len(scenes))
    labels = np.array([COCOLOGIC[name]({thing["category"] for thing in scene["objects"]}) for scene in scenes])
    learner = RuleLearner(vocabulary="infer").fit(scenes[:TRAINING_SCENES], labels[:TRAINING_SCENES])
    errors = (learner.predict(scenes[TRAINING_SCENES:]) != labels[TRAINING_SCENES:]).sum()
    return [name, seed, learner.rule_, learner.outcome_, f"{errors} of {len(scenes) - TRAINING_SCENES:,}"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    arguments.add_argument("--seeds", type=int, default=1, help="shuffles of the folds, or of the scenes")
    arguments.add_argument("--no-ripper", action="store_true", help="it takes most of the time")
    options = arguments.parse_intermixed_args()
    models = {"ours": by_rules, "tree": by_tree} | ({} if options.no_ripper else {"RIPPER": by_ripper})
    if "tables" in options.parts:
        frames = {name: pd.read_csv(real_data(options) / f"tables/{name}.csv", na_values="?") for name in TABLES}
        tables = {
            n: (frames[n].drop(columns=[target, *left]), frames[n][target]) for n, (target, left) in TABLES.items()
        }
        compare(tables, options.seeds, models)
    if "others" in options.parts:
        compare({name: load(return_X_y=True, as_frame=True) for name, load in OTHERS.items()}, options.seeds, models)
    if "cocologic" in options.parts:
        scenes = as_scenes(pd.read_csv(real_data(options) / "scenes/coco.csv")).scenes
        header("COCOLogic's rule", "seed", "learned", "outcome", "errors on the scenes held out")
        for cells in each_of(cocologic, [(name, scenes, seed) for seed in range(options.seeds) for name in COCOLOGIC]):
            row(cells)


if __name__ == "__main__":
    main()
