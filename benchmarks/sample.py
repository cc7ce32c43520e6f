"""`fit` on the bundled sample, scored on its unconfounded images. It needs nothing outside the repository."""

import json
from typing import Any

from common import fitted, header, parser, row, unpacked_sample

from concon_rules import Run
from concon_rules.datasets.layouts import SCENARIOS
from concon_rules.scenes.vocabulary import as_kind

arguments = parser(__doc__, with_kit=False)
arguments.add_argument("--seeds", type=int, default=1)
arguments.add_argument("--scenarios", nargs="+", default=SCENARIOS)
options = arguments.parse_args()
sample = unpacked_sample(options)


def kinds_by_image(scenes: list[dict[str, Any]]) -> dict[str, list[int]]:
    return {scene["image_filename"].split(".")[0]: sorted(map(as_kind, scene["objects"])) for scene in scenes}


def figures(run: Run) -> list[object]:
    true = kinds_by_image(json.loads((sample / "truth/scenes.json").read_text())["scenes"])
    seen = kinds_by_image(run.perceive(sample / "concon/unconf"))
    score = run.evaluate(sample / "concon", labels=sample / "truth/labels.csv")["scores"]["unconfounded"]
    exact, metrics = sum(seen[name] == kinds for name, kinds in true.items()), run.metrics()
    memory = f"{metrics['memory']['bytes'] / 1e3:.0f}"
    return [len(true), round(score["accuracy"] * len(true)), exact, metrics["rule"], metrics["outcome"], memory]


header("scenario, seed", "images", "labelled right", "exact scenes", "rule", "outcome", "kB kept", "seconds", "peak GB")
for scenario in options.scenarios:
    for seed in range(options.seeds):
        path = options.work / f"{scenario}-sample{seed}"
        cost = fitted(path, scenario, sample, "--seed", seed)
        row([f"{scenario}, {seed}", *figures(Run.open(path)), f"{cost['seconds']:.0f}", f"{cost['peak GB']:.2f}"])
