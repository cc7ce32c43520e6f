"""Worlds that are learned from the images: the stand-in as it is and altered, Kandinsky patterns, and flat scenes."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import concon_rules, fitted, header, in_kit, outside, parser, row, score, standin
from PIL import Image, ImageDraw

from concon_rules import Rule, Run, parse_rule
from concon_rules.datasets.layouts import SCENARIOS
from concon_rules.generation.sampler import SceneSampler
from concon_rules.perception.provider import StandardProvider
from concon_rules.perception.world.colours import lab
from concon_rules.runs.store import load_model

PARTS = ("standin", "squashed", "kandinsky", "flat")
FIGURES = ("exact_scenes", "recall", "precision", "shape", "color", "size", "material")
STANDIN_RULE = "a sphere AND a small cube"
FLAT_RULES = ("a circle AND a small square", "a c0 triangle AND a square", "at least two circles AND a c1 object")
FLAT_CONFOUNDERS = ("large", "c2", "c3")
COLOUR_GAP = 25  # in CIELAB, between any two of a random palette and its background

arguments = parser(__doc__)
arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
arguments.add_argument("--scenarios", nargs="+", default=SCENARIOS)
arguments.add_argument("--flat-seeds", type=int, nargs="+", default=range(100, 104))
options = arguments.parse_intermixed_args()


def facts(path: Path, truth: Rule | str) -> list[str]:
    run = Run.open(path)
    is_true = run.rule == (parse_rule(truth, run.learner.vocabulary_) if isinstance(truth, str) else truth)
    seconds = json.loads((path / "cost.json").read_text())["seconds"]
    return [
        f"{'yes' if is_true else run.rule}, {run.metrics()['outcome']}",
        f"{seconds:.0f}",
        run.summary.world.description,
    ]


def accuracy(path: Path, data: Path) -> str:
    return f"{100 * score(options, data / 'truth/labels.csv', path / 'labels.csv')['accuracy']:.1f}"


def perception(path: Path, images: Path, scenes: Path) -> list[str]:
    seen = [s | {"image_filename": Path(s["image_filename"]).stem + ".png"} for s in Run.open(path).perceive(images)]
    (path / "seen.json").write_text(json.dumps({"scenes": seen}))
    figures = score(options, scenes, path / "seen.json")
    return [f"{100 * figures[name]:.1f}" for name in FIGURES]


def learned_standin() -> None:
    """The runs are those of perception.py."""
    data, clevr, runs = standin(options), in_kit(options, "data/clevr"), {}
    header("stand-in", "accuracy", "true rule", "seconds", "world")
    for scenario in options.scenarios:
        for name, folder, flags in (("default", "seed0", ()), ("learn", "learn-seed0", ("--world", "learn"))):
            path = runs[f"{scenario}, {name}"] = options.work / f"{scenario}-{folder}"
            fitted(path, scenario, data, *flags)
            row([f"{scenario}, {name}", accuracy(path, data), *facts(path, STANDIN_RULE)])
    header("run, images", *FIGURES)
    for name, path in runs.items():
        row([f"{name}, stand-in", *perception(path, data / "concon/unconf", data / "truth/scenes.json")])
        row([f"{name}, original CLEVR", *perception(path, clevr / "images", clevr / "scenes.json")])


def altered(data: Path, name: str, change: Callable[[Image.Image], Image.Image]) -> Path:
    folder = options.work / name
    if not (folder / "truth").exists():
        for path in data.glob("concon/**/*.png"):
            (target := folder / path.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
            change(Image.open(path).convert("RGB")).save(target, compress_level=1)
        shutil.copytree(data / "truth", folder / "truth")
    return folder


def squashed_standin() -> None:
    def change(image: Image.Image) -> Image.Image:
        return Image.merge("RGB", image.resize((224, 168), Image.Resampling.LANCZOS).split()[::-1])

    data = altered(standin(options), "squashed", change)
    header("squashed to 4:3, red and blue swapped", "accuracy", "true rule", "seconds", "world")
    for scenario in options.scenarios:
        fitted(path := options.work / f"{scenario}-squashed", scenario, data)
        row([scenario, accuracy(path, data), *facts(path, STANDIN_RULE)])


def kandinsky() -> None:
    header("Kandinsky patterns", "test accuracy", "rule", "outcome", "rivals", "world")
    for name in ("closeby", "red-triangle"):
        if not (path := options.work / name).exists():
            concon_rules("fit", "--data", outside(options) / "kandinsky" / name, "--out", path)
        metrics, rivals = (run := Run.open(path)).metrics(), "; ".join(str(each.rule) for each in run.learner.rivals_)
        told = metrics["rule"], metrics["outcome"], rivals, metrics["world"]["description"]
        row([name, f"{100 * metrics['average_accuracy']:.1f}", *told])


class RandomFlatWorld:
    """Drawn by other code than `generate`'s: shapes of one size share the circle around them."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        colours = [rng.integers(256, size=3) if seed % 2 else np.full(3, rng.choice([20, 128, 250]))]
        while len(colours) < 6:
            colour = rng.integers(256, size=3)
            if np.linalg.norm(lab(colours) - lab(colour), axis=1).min() > COLOUR_GAP:
                colours.append(colour)
        self.background, *others = (tuple(colour.tolist()) for colour in colours)
        self.colours = {f"c{at}": colour for at, colour in enumerate(others)}
        self.size = tuple(rng.choice([(128, 128), (256, 256), (320, 240)]).tolist())
        small = rng.uniform(0.035, 0.06) * max(self.size)
        self.radii = {"small": small, "large": small * rng.uniform(1.4, 2)}
        self.words = {"size": list(self.radii), "color": list(self.colours), "shape": ["circle", "square", "triangle"]}

    def draw(self, sampler: SceneSampler) -> Image.Image:
        image, placed = Image.new("RGB", (3 * self.size[0], 3 * self.size[1]), self.background), []
        for thing in (sampler.kinds[kind] for kind in sampler.draw(self.rng)):
            radius = self.radii[thing["size"]]
            centres = (self.rng.uniform(radius, np.subtract(self.size, radius)) for _ in range(10_000))
            centre = next(c for c in centres if all(np.hypot(*(c - other)) > radius + r for other, r in placed))
            placed.append((centre, radius))
            corners, turn = {"circle": 90, "square": 4, "triangle": 3}[thing["shape"]], self.rng.uniform(0, 360)
            circle = *(3 * centre).tolist(), 3 * radius
            ImageDraw.Draw(image).regular_polygon(circle, corners, turn, self.colours[thing["color"]])
        return image.reduce(3)

    def write(self, folder: Path, scenario: str, words: str) -> None:
        rule, confounders = parse_rule(words, self.words), [parse_rule(c, self.words) for c in FLAT_CONFOUNDERS]
        groups = {"unconf/test/1": ([rule], []), "unconf/test/0": ([], [rule])}
        for task, own in enumerate(confounders):
            absent = [other for other in confounders if other is not own and scenario == "disjoint"]
            groups[f"{scenario}/train/t{task}/1"] = [rule, own], absent
            groups[f"{scenario}/train/t{task}/0"] = [], [rule, own, *absent]
        for name, (true, false) in groups.items():
            (folder / "concon" / name).mkdir(parents=True, exist_ok=True)
            sampler = SceneSampler(true, false, 4)
            for number in range(200):
                self.draw(sampler).save(folder / "concon" / name / f"{name[-1]}-{number}.png", compress_level=1)

    def in_learned_words(self, words: str, run: Run) -> str:
        world = load_model(run.path, StandardProvider()).world
        for name, colour in self.colours.items():
            words = words.replace(name, world.words["color"][world.nearest_colour(np.array(colour))])
        return words


def flat() -> None:
    header("random flat world", "accuracy", "true rule", "seconds", "world")
    for seed in options.flat_seeds:
        made, scenario, words = RandomFlatWorld(seed), SCENARIOS[seed // 3 % 2], FLAT_RULES[seed % 3]
        data, path = options.work / f"flat-{seed}-data", options.work / f"flat-{seed}"
        if not path.exists():
            made.write(data, scenario, words)
        fitted(path, scenario, data)
        run = Run.open(path)
        truth = made.in_learned_words(words, run)
        row(
            [f"{seed}, {scenario}: {truth}", f"{100 * run.metrics()['unconfounded_accuracy']:.1f}", *facts(path, truth)]
        )


for part in options.parts:
    {"standin": learned_standin, "squashed": squashed_standin, "kandinsky": kandinsky, "flat": flat}[part]()
