"""Whether C-scores find planted wrong labels, and whether they choose a better replay buffer than chance."""

from dataclasses import replace

import torch
from common import header, parser, row, standin

from concon_rules.baselines.cscores import c_scores, learning_speed
from concon_rules.baselines.data import Images
from concon_rules.baselines.methods.networks import Small
from concon_rules.baselines.methods.plain import Naive, Setup
from concon_rules.datasets.inputs import with_labels
from concon_rules.datasets.layouts import find_dataset
from concon_rules.runs.records import Score
from concon_rules.scenes.labels import BINARY
from concon_rules.support.devices import choose_device, seeded
from concon_rules.support.text import spread

arguments = parser(__doc__)
arguments.add_argument("--runs", type=int, default=2, help="held-out runs a training ratio")
arguments.add_argument("--seeds", type=int, default=3)
options = arguments.parse_args()
data, device = standin(options), choose_device("auto")
dataset, quick = find_dataset(data, "strict"), Setup("small", 8, device)
tasks = [Images.load(examples, Small.side, BINARY) for examples in dataset.train.values()]
tests = [Images.load(examples, Small.side, BINARY) for examples in dataset.held_out.values()]
unconfounded = Images.load(with_labels(dataset.unconfounded, data / "truth/labels.csv"), Small.side, BINARY)

with seeded(0):
    planted = torch.randperm(len(tasks[0]))[:30]
    spoilt = replace(tasks[0], labels=tasks[0].labels.index_put((planted,), 1 - tasks[0].labels[planted]))
    header("score", "planted labels among the lowest 30")
    for name, scores in (
        ("C-score", c_scores(spoilt, quick, options.runs)),
        ("learning speed", learning_speed(spoilt, quick)),
    ):
        row([name, f"{int(torch.isin(scores.argsort()[:30], planted).sum())} of 30"])
    # The last task's buffer is never replayed.
    consistency = [c_scores(task, quick, options.runs) for task in tasks[:-1]] + [torch.zeros(len(tasks[-1]))]

header("replay buffer", "average accuracy", "unconfounded accuracy")
for name, sign in (("random", 0), ("most consistent", 1), ("least consistent", -1)):
    results = []
    for seed in range(options.seeds):
        with seeded(seed):
            learner = Naive(Setup("small", 15, device), replay=True)
            for task, scores in zip(tasks, consistency, strict=True):
                learner.learn(task, sign * scores + 1e-3 * torch.rand(len(task)))  # ties fall at random
        *each, last = (
            Score.of(test.labels.tolist(), learner.predict(test)).accuracy for test in (*tests, unconfounded)
        )
        results.append((sum(each) / len(each), last))
    row([name, *map(spread, zip(*results, strict=True))])
