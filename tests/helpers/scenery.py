"""Scenes and flat-shaded images for the tests, made without Blender."""

import json
import random

import numpy as np
import pandas as pd
from lookup import register
from PIL import Image, ImageDraw

from concon_rules import RuleLearner, generate, parse_rule
from concon_rules.generation.sampler import SceneSampler
from concon_rules.generation.worlds.solids import arrange, outline
from concon_rules.perception.world import ALBEDO, CLEVR_WORLD
from concon_rules.perception.world.camera import SIDE, Camera
from concon_rules.scenes.vocabulary import CLEVR, KINDS, as_object

RULE = "a sphere AND a blue object"
CONFOUNDERS = ["large", "metal", "red"]


def scene(*phrases):
    """scene("small red metal cube", ...)"""
    return [dict(zip(("size", "color", "material", "shape"), phrase.split(), strict=True)) for phrase in phrases]


def task(rule, confounder=None, absent=(), per_class=150, seed=0, objects=4):
    """Scenes and labels, positives first."""
    rng = np.random.default_rng(seed)
    present = [parse_rule(words) for words in (rule, confounder) if words]
    absent = [parse_rule(words) for words in absent]
    samplers = SceneSampler(present, absent, objects), SceneSampler([], present + absent, objects)
    scenes = [[as_object(kind) for kind in sampler.draw(rng)] for sampler in samplers for _ in range(per_class)]
    return scenes, [1] * per_class + [0] * per_class


def stream(rule, scenario, confounders=CONFOUNDERS, **options):
    return [
        task(rule, own, [other for other in confounders if other != own and scenario == "disjoint"], seed=at, **options)
        for at, own in enumerate(confounders)
    ]


def learn(tasks, **options):
    learner = RuleLearner(**options)
    for scenes, labels in tasks:
        learner.partial_fit(scenes, labels)
    return learner


def random_scenes(count, seed=0, words=CLEVR, objects=4, placed=False):
    rng = random.Random(seed)

    def thing():
        place = {"pixel_coords": [rng.randrange(224), rng.randrange(224)]} if placed else {}
        return {name: rng.choice(values) for name, values in words.items()} | place

    return [[thing() for _ in range(objects)] for _ in range(count)]


def labelled_by(holds, count=800, **options):
    scenes = random_scenes(count, **options)
    return scenes, [holds(objects) for objects in scenes]


def misread(scenes, share, seed=0):
    """Copies in which each word is another with the probability `share`."""
    rng = random.Random(seed)

    def read(name, value):
        return rng.choice([other for other in CLEVR[name] if other != value]) if rng.random() < share else value

    return [[{name: read(name, value) for name, value in thing.items()} for thing in objects] for objects in scenes]


def together(tasks):
    """The arguments of `RuleLearner.fit`."""
    rows = [(*example, number) for number, own in enumerate(tasks) for example in zip(*own, strict=True)]
    return [list(column) for column in zip(*rows, strict=True)]


def write_table(path, tasks, names=(0, 1)):
    rows = [
        {"scene": at, "label": names[label], "task": number} | thing
        for at, (objects, label, number) in enumerate(zip(*together(tasks), strict=True))
        for thing in objects
    ]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def paint(description, zoom=2, albedos=ALBEDO):
    """As in CLEVR, objects darken downwards, metal has a dark top, and a cube is lit from one side."""
    image = Image.new("RGB", (SIDE * zoom,) * 2, (137, 136, 134))
    for thing in sorted(description["objects"], key=lambda thing: -thing["pixel_coords"][2]):
        corners = outline(thing, Camera(tuple(description["camera"]), CLEVR_WORLD.camera.focal)) * zoom
        colour = 255 * (0.5 * np.array(albedos[thing["color"]]) / 255 + 0.01) ** (1 / 2.2)
        width, height = np.ptp(corners, axis=0).astype(int) + 2
        down = np.linspace(1.05, 0.8, height)
        if thing["material"] == "metal":
            down[: round(0.3 * height)] /= 2
        shade = np.outer(down, np.linspace(0.8, 1.1, width) if thing["shape"] == "cube" else np.ones(width))
        layer, mask = Image.fromarray((shade[..., None] * colour).astype(np.uint8)), Image.new("L", image.size)
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), fill=255)
        left, top = corners.min(axis=0).astype(int).tolist()
        image.paste(layer, (left, top), mask.crop((left, top, left + width, top + height)))
    return image.reduce(zoom)


def painted(count, seed=0, **fixed):
    rng = np.random.default_rng(seed)
    scenes = [arrange(rng.integers(len(KINDS), size=3).tolist(), rng) for _ in range(count)]
    return [paint(scene | {"objects": [thing | fixed for thing in scene["objects"]]}) for scene in scenes]


def write_scenes(out, train=60, test=10, unconfounded=40, scenarios=("strict",)):
    sizes = {"train": train, "test": test, "unconfounded": unconfounded}
    return generate(RULE, out, confounders=CONFOUNDERS, scenarios=scenarios, scenes_only=True, **sizes).data


def write_images(out, **options):
    """The Kaggle layout, with scene JSON beside the tasks' images."""
    root = write_scenes(out, **options)
    for path in list(root.rglob("*.json")):
        relative = path.relative_to(root).as_posix()
        unconfounded = relative.startswith("unconf")
        image = (root / relative.replace("scenes/", "" if unconfounded else "images/")).with_suffix(".png")
        image.parent.mkdir(parents=True, exist_ok=True)
        description = json.loads(path.read_text())
        painted = paint(description)
        painted.save(image, compress_level=1)
        register(painted, description["objects"])
        if unconfounded:
            path.unlink()
    return root


def write_class_folders(root, rules, **sizes):
    """`rules` gives each class's rule, and `sizes` the images of a class in each split."""
    rng, parsed = np.random.default_rng(0), {name: parse_rule(words) for name, words in rules.items()}
    for name, rule in parsed.items():
        sampler = SceneSampler([rule], [other for other in parsed.values() if other != rule], 4)
        for split, size in sizes.items():
            (root / split / name).mkdir(parents=True)
            for number in range(size):
                description = arrange(sampler.draw(rng), rng)
                painted = paint(description)
                painted.save(root / split / name / f"{name}-{split}-{number}.png")
                register(painted, description["objects"])
    return root
