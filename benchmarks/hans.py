"""CLEVR-Hans from its class labels alone: Hans3's unconfounded test images, and Hans7 by cross-validation."""

from pathlib import Path

import numpy as np
from common import fitted, header, outside, parser, row
from sklearn.model_selection import StratifiedKFold

from concon_rules import RuleLearner, Run
from concon_rules.datasets.layouts import open_tasks
from concon_rules.induction.learner import classifier_of, learn_perceived
from concon_rules.perception.provider import StandardProvider
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import judge

PARTS = ("hans3", "hans7")
FOLDS = 5
HANS3_IN_HANS7 = {0: 0, 1: 1, 2: 6}  # the classes that have the same rule
arguments = parser(__doc__)
arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
arguments.add_argument("--seeds", type=int, default=3)
options = arguments.parse_intermixed_args()


def run_of(name: str, seed: int) -> Path:
    path = options.work / f"{name}-seed{seed}"
    fitted(path, None, outside(options) / name, "--seed", seed)
    return path


def cross_validated(path: Path) -> float:
    """Only the rules are learned anew for each fold. The perceiver reads no labels, and has seen every image."""
    (examples,) = open_tasks(outside(options) / "hans7/train", None)
    percepts, labels, right = Pipeline(path, StandardProvider("cpu")).percepts(examples), np.array(examples.labels), []
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(labels, labels):
        learn_perceived(learner := RuleLearner(), [percepts[at] for at in train], labels[train].tolist())
        predictions = judge(classifier_of(learner), list(map(str, test)), [percepts[at] for at in test])
        right += [prediction.label == label for prediction, label in zip(predictions, labels[test], strict=True)]
    return float(np.mean(right))


def on_hans3_test(run: Run) -> float:
    """How often an unconfounded image satisfies its own rule. It may satisfy one of the four further rules too."""
    folders = {own: outside(options) / f"hans3/test/{label}" for label, own in HANS3_IN_HANS7.items()}
    return float(np.mean([run.rules[own].holds(s) for own, folder in folders.items() for s in run.perceive(folder)]))


def rules_of(run: Run) -> list[str]:
    return [f"{part.rule} ({part.outcome})" for part in run.learner.history_[-1].parts]


if "hans3" in options.parts:
    header("seed", "test accuracy", *(f"class {label}" for label in range(3)))
    for seed in range(options.seeds):
        run = Run.open(run_of("hans3", seed))
        row([seed, f"{100 * run.metrics()['accuracy'][0][0]:.1f}", *rules_of(run)])
if "hans7" in options.parts:
    header(
        "seed", "cross-validated", "own rule holds of Hans3's test images", *(f"class {label}" for label in range(7))
    )
    for seed in range(options.seeds):
        run = Run.open(run_of("hans7", seed))
        row([seed, f"{100 * cross_validated(run.path):.1f}", f"{100 * on_hans3_test(run):.1f}", *rules_of(run)])
