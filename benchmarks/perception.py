"""Accuracy and perception on the unconfounded images, over seeds, buffer sizes and other kinds of image."""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from common import fitted, header, in_kit, outside, parser, row, score, standin, unpacked_sample
from PIL import Image

from concon_rules import Run
from concon_rules.datasets.layouts import SCENARIOS
from concon_rules.support.files import write_submission

FIGURES = ("accuracy", "by best guesses", "exact_scenes", "recall", "precision", "shape", "color", "size", "material")
PARTS = ("seeds", "large", "learn", "real", "buffer", "order", "transfer", "grain")
arguments = parser(__doc__)
arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
arguments.add_argument("--seeds", type=int, default=3)
arguments.add_argument("--scenarios", nargs="+", default=SCENARIOS)
options = arguments.parse_intermixed_args()


def measure(path: Path, images: Path, scenes: Path, labels: Path | None) -> dict[str, float]:
    run, scratch = Run.open(path), path / "scratch"
    scratch.mkdir(exist_ok=True)
    seen = [scene | {"image_filename": Path(scene["image_filename"]).stem + ".png"} for scene in run.perceive(images)]
    (scratch / "scenes.json").write_text(json.dumps({"scenes": seen}))
    figures = score(options, scenes, scratch / "scenes.json")
    if labels:
        predictions = run.predict(images)
        write_submission(scratch / "labels.csv", [p.id for p in predictions], [p.label for p in predictions])
        figures |= score(options, labels, scratch / "labels.csv")
        write_submission(scratch / "hard.csv", [p.id for p in predictions], [int(run.rule.holds(s)) for s in seen])
        figures["by best guesses"] = score(options, labels, scratch / "hard.csv")["accuracy"]
    return figures


def cells(*runs: dict[str, float]) -> list[str]:
    """The mean of each figure."""
    return [f"{100 * fmean(run[name] for run in runs):.2f}" if name in runs[0] else "-" for name in FIGURES]


def on_own_images(path: Path, data: Path) -> dict[str, float]:
    return measure(path, data / "concon/unconf", data / "truth/scenes.json", data / "truth/labels.csv")


def report_fit(name: str, scenario: str, data: Path, *flags: object) -> dict[str, float]:
    path = options.work / f"{scenario}-{name.replace(', ', '-').replace(' ', '')}"
    seconds = fitted(path, scenario, data, *flags)["seconds"]
    metrics, figures = Run.open(path).metrics(), on_own_images(path, data)
    stages = [" ".join(f"{100 * a:.1f}" for a in line[: at + 1]) for at, line in enumerate(metrics["accuracy"])]
    facts = f"{metrics['memory']['bytes'] / 1e3:.0f}", "; ".join(stages), metrics["rule"], metrics["outcome"]
    row([f"{scenario}, {name}", *cells(figures), training_of(path), f"{seconds:.0f}", *facts])
    return figures


def report_seeds(name: str, scenario: str, data: Path, *flags: object) -> None:
    runs = [report_fit(f"{name}seed {seed}", scenario, data, "--seed", seed, *flags) for seed in range(options.seeds)]
    row([f"{scenario}, {name}mean", *cells(*runs)])


def training_of(path: Path) -> str:
    tasks = Run.open(path).metrics()["tasks"]
    return "; ".join("{training_steps}: {agreement[agreed]}/{agreement[objects]}".format(**task) for task in tasks)


def altered(data: Path, name: str, change: Callable[[Image.Image], Image.Image], suffix: str, top: int) -> Path:
    """The unconfounded images in another form. `top` rows were cut off."""
    folder = options.work / name.replace(" ", "-")
    (folder / "concon/unconf").mkdir(parents=True, exist_ok=True)
    (folder / "truth").mkdir(exist_ok=True)
    for path in data.glob("concon/unconf/**/*.png"):
        image = change(Image.open(path).convert("RGB"))
        image.save(folder / "concon/unconf" / (path.stem + suffix), quality=75, compress_level=1)
    truth = json.loads((data / "truth/scenes.json").read_text()) | {"width": image.width}
    for thing in (thing for scene in truth["scenes"] for thing in scene["objects"]):
        x, y = (value * image.width / 224 for value in thing["pixel_coords"][:2])
        thing["pixel_coords"] = [x, y - top]
    (folder / "truth/scenes.json").write_text(json.dumps(truth))
    (folder / "truth/labels.csv").write_bytes((data / "truth/labels.csv").read_bytes())
    return folder


def reversed_tasks(data: Path) -> Path:
    """Large objects come last, as in the paper's order, and in a task without metal."""
    folder = options.work / "reversed"
    links = {path: path for path in ("truth", "concon/unconf")}
    for split in ("train", "test"):
        links |= {
            f"concon/disjoint/{split}/t{task}": f"concon/disjoint/{split}/images/t{2 - task}" for task in range(3)
        }
    for link, target in links.items():
        if not (folder / link).exists():
            (folder / link).parent.mkdir(parents=True, exist_ok=True)
            (folder / link).symlink_to((data / target).resolve())
    return folder


def transfer(data: Path) -> None:
    """Runs of the stand-in on images unlike those that they learned from."""
    others = {f"grain {grain}": standin(options, grain=grain) for grain in (0, 2)}
    forms: dict[str, tuple[Callable[[Image.Image], Image.Image], str, int]] = {
        "JPEG quality 75": (lambda image: image, ".jpg", 0),
        "160 by 160": (lambda image: image.resize((160, 160), Image.Resampling.LANCZOS), ".png", 0),
        "480 by 320": (
            lambda image: image.resize((480, 480), Image.Resampling.LANCZOS).crop((0, 80, 480, 400)),
            ".png",
            80,
        ),
    }
    others |= {name: altered(data, name, *form) for name, form in forms.items()}
    sample = unpacked_sample(options)
    header("run, images", *FIGURES)
    for scenario in SCENARIOS:
        path = options.work / f"{scenario}-seed0"
        fitted(path, scenario, data)
        for name, folder in others.items():
            row([f"{scenario}, {name}", *cells(on_own_images(path, folder))])
        figures = measure(path, sample / "concon/unconf", sample / "truth/scenes.json", None)
        row([f"{scenario}, the sample's renders", *cells(figures)])


def on_real_renders(data: Path) -> None:
    """Original CLEVR, read by runs that were taught on CLEVR-Hans7 alone or on the stand-in."""
    scored = {"3 to 6 objects": in_kit(options, "data/clevr"), "7 to 10 objects": outside(options) / "crowded"}
    header("taught on, scored on", *FIGURES, "steps: agreement")
    for name, scenario, source in (("hans7", None, outside(options) / "hans7"), ("strict", "strict", data)):
        paths = [options.work / f"{name}-seed{seed}" for seed in range(options.seeds)]
        for seed, path in enumerate(paths):
            fitted(path, scenario, source, "--seed", seed)
        for crowding, folder in scored.items():
            runs = [measure(path, folder / "images", folder / "scenes.json", None) for path in paths]
            for path, figures in zip(paths, runs, strict=True):
                row([f"{path.name}, {crowding}", *cells(figures), training_of(path)])
            row([f"{name} mean, {crowding}", *cells(*runs)])


data = standin(options)
header("run", *FIGURES, "steps: agreement", "seconds", "memory kB", "accuracy after each task", "rule", "outcome")
for scenario in options.scenarios:
    if "seeds" in options.parts:
        report_seeds("", scenario, data)
    if "large" in options.parts:
        report_seeds("x10, ", scenario, standin(options, 10))
    if "learn" in options.parts:
        report_seeds("learn, ", scenario, data, "--world", "learn")
    if "buffer" in options.parts:
        report_fit("buffer 0", scenario, data, "--buffer-size", 0)
    if "order" in options.parts and scenario == "disjoint":
        report_fit("tasks reversed", scenario, reversed_tasks(data))
    if "grain" in options.parts:
        noisy = standin(options, grain=2)
        for path in noisy.glob("concon/*/train/images/*/*/*_0002??.png"):
            path.unlink()  # leaves 200 a class and task
        report_fit("grain 2 with 200", scenario, noisy)
if "real" in options.parts:
    on_real_renders(data)
if "transfer" in options.parts:
    transfer(data)
