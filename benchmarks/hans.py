"""CLEVR-Hans3 from its class labels alone: the rules, and accuracy on the unconfounded test images."""

from common import concon_rules, header, outside, parser, row

from concon_rules import Run

arguments = parser(__doc__)
arguments.add_argument("--seeds", type=int, default=3)
options = arguments.parse_args()

header("seed", "test accuracy", "class 0", "class 1", "class 2", "outcome", "seconds")
for seed in range(options.seeds):
    path = options.work / f"hans3-seed{seed}"
    cost = concon_rules("fit", "--data", outside(options) / "hans3", "--out", path, "--seed", seed)
    metrics = Run.open(path).metrics()
    accuracy = f"{100 * metrics['accuracy'][0][0]:.1f}"
    row([seed, accuracy, *metrics["rules"].values(), metrics["outcome"], f"{cost['seconds']:.0f}"])
