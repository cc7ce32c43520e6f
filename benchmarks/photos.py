"""`fit --detector` on COCO photographs, sorted into classes by their own boxes, beside the detector's own time."""

import json
import os
import shutil
import time
from collections import Counter
from pathlib import Path

import torch
import transformers
from common import concon_rules, header, parser, real_data, row
from PIL import Image

PERSON, CAT, DOG = "0", "15", "16"  # in YOLO's files
RULES = {"at least two people": lambda n: n[PERSON] >= 2, "a cat OR a dog": lambda n: n[CAT] + n[DOG] > 0}
DETECTORS = {"facebook/detr-resnet-50": [], "google/owlvit-base-patch32": ["person", "cat", "dog", "car", "chair"]}


def sorted_by(rule: str, photos: Path, folder: Path) -> Path:
    for image in photos.glob("images/*/*"):
        boxes = photos / "labels" / image.parent.name / f"{image.stem}.txt"
        counts = Counter(line.split()[0] for line in boxes.read_text().splitlines()) if boxes.exists() else Counter()
        target = folder / image.parent.name / str(int(RULES[rule](counts)))
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(image, target)
    return folder


def own_seconds(name: str, photos: Path) -> float:
    """A plain loop in transformers, an image at a time. Importing it and loading the model do not count."""
    words = DETECTORS[name]
    kind = transformers.AutoModelForZeroShotObjectDetection if words else transformers.AutoModelForObjectDetection
    model, processor = kind.from_pretrained(name), transformers.AutoProcessor.from_pretrained(name)
    started = time.perf_counter()
    with torch.inference_mode():
        for file in photos.glob("images/*/*"):
            text = {"text": [words]} if words else {}
            model(**processor(images=Image.open(file).convert("RGB"), return_tensors="pt", **text))
    return time.perf_counter() - started


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("detectors", nargs="*", default=list(DETECTORS), help=", ".join(DETECTORS))
    arguments.add_argument("--cached", action="store_true", help="keep the last call's detections, and skip the loop")
    options = arguments.parse_args()
    photos, work = real_data(options, with_photos=True) / "photos", options.work / "photos"
    for stale in ["runs"] if options.cached else ["runs", "cache"]:
        shutil.rmtree(work / stale, ignore_errors=True)
    os.environ["HF_ASSETS_CACHE"] = str(work / "cache")
    header("detector", "true rule", "learned", "outcome", "val", "balanced", "fit, s", "the detector alone, s")
    for name in options.detectors:
        own = "" if options.cached else f"{own_seconds(name, photos):.0f}"
        for number, rule in enumerate(RULES):  # the second finds the first's detections in the cache
            data, run = sorted_by(rule, photos, work / f"data-{number}"), work / "runs" / f"{Path(name).name}-{number}"
            words = ["--words", ", ".join(DETECTORS[name])] * bool(DETECTORS[name])
            seconds = concon_rules("fit", "--data", data, "--detector", name, *words, "--out", run)["seconds"]
            metrics = json.loads((run / "metrics.json").read_text())
            score = metrics["tasks"][0]["scores"]["t0"]
            balanced = sum(score[f"{side}_right"] / score[side] for side in ("negatives", "positives")) / 2
            accuracies = f"{metrics['average_accuracy']:.1%}", f"{balanced:.1%}"
            row([name, rule, metrics["rule"], metrics["outcome"], *accuracies, f"{seconds:.0f}", "" if number else own])


if __name__ == "__main__":
    main()
