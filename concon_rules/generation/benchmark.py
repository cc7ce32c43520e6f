"""Plan a benchmark and write it out, image by image."""

import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from concon_rules.datasets.layout import check_scenario
from concon_rules.generation.blender import Studio
from concon_rules.generation.flat import FLAT_WORDS, arrange_flat, draw_flat
from concon_rules.generation.placement import MAX_OBJECTS, arrange
from concon_rules.generation.sampling import SceneSampler
from concon_rules.logic.parsing import parse_rule
from concon_rules.logic.rules import Rule
from concon_rules.perception.drawing import encoded
from concon_rules.scenes.clevr import CLEVR
from concon_rules.support.errors import ConconError, choices
from concon_rules.support.files import claimed_folder, write_file, write_json, write_submission
from concon_rules.support.progress import track

MAX_IMAGES = 1_000_000
_WORDS = {"clevr": CLEVR, "flat": FLAT_WORDS}


@dataclass(frozen=True)
class Recipe:
    rule: str
    confounders: list[str]
    scenarios: list[str]
    train: int  # images a class and task, like val and test
    val: int
    test: int
    unconfounded: int
    objects: int = 4
    seed: int = 0
    scenes_only: bool = False
    world: str = "clevr"

    def __post_init__(self) -> None:
        if self.world not in _WORDS:
            raise ConconError(f"There is no world {self.world!r} to generate. {choices(self.world, _WORDS)}")
        if self.world == "flat" and self.scenes_only:
            raise ConconError("--scenes-only is for doing without Blender, and flat scenes need none. Leave it out.")

    def parse(self, words: str) -> Rule:
        return parse_rule(words, _WORDS[self.world])

    def as_json(self) -> dict[str, Any]:
        """Without the default world, so that a benchmark that an earlier release began can be finished."""
        return {name: value for name, value in asdict(self).items() if (name, value) != ("world", "clevr")}


@dataclass(frozen=True)
class _Job:
    name: str  # seeds the scene, so a resumed benchmark equals an unbroken one
    sampler: SceneSampler
    label: int
    image: Path
    scene_file: Path | None


def generate(recipe: Recipe, out: Path) -> int:
    """Write `out/concon` and `out/truth`, keeping what an interrupted call finished. Returns the scene count."""
    jobs = list(_plan(recipe, out / "concon"))
    for sampler in dict.fromkeys(job.sampler for job in jobs):  # find out now if some task's objects do not fit
        _scene(recipe, sampler, np.random.default_rng(0))
    render = None if recipe.scenes_only else draw_flat if recipe.world == "flat" else Studio().render
    with claimed_folder(out, out / "truth" / "recipe.json", recipe.as_json()):
        answers, scenes = {}, []
        for job in track(jobs, "generating", len(jobs)):
            rng = np.random.default_rng([recipe.seed, zlib.crc32(job.name.encode())])
            scene = {"image_filename": job.image.name, **_scene(recipe, job.sampler, rng)}
            if job.scene_file and not job.scene_file.exists():
                write_json(job.scene_file, scene)
            if render and not job.image.exists():
                write_file(job.image, encoded(render(scene)))
            if job.name.startswith("unconf"):
                answers[job.image.stem] = job.label
                scenes.append(scene)
        write_submission(out / "truth" / "labels.csv", list(answers), list(answers.values()))
        write_json(out / "truth" / "scenes.json", {"scenes": scenes})
    return len(jobs)


def _scene(recipe: Recipe, sampler: SceneSampler, rng: np.random.Generator) -> dict[str, Any]:
    kinds = sampler.draw(rng)
    return arrange_flat([sampler.kinds[kind] for kind in kinds], rng) if recipe.world == "flat" else arrange(kinds, rng)


def _plan(recipe: Recipe, root: Path) -> Iterator[_Job]:
    for scenario in recipe.scenarios:
        check_scenario(scenario)
    sizes = {"train": recipe.train, "val": recipe.val, "test": recipe.test}
    if not 1 <= recipe.objects <= MAX_OBJECTS:
        raise ConconError(f"{recipe.objects} objects cannot be placed on the floor. Ask for 1 to {MAX_OBJECTS}.")
    if 2 * sum(sizes.values()) * len(recipe.confounders) * len(recipe.scenarios) + recipe.unconfounded > MAX_IMAGES:
        raise ConconError(f"That is more than {MAX_IMAGES:,} scenes. Ask for fewer.")
    for scenario in recipe.scenarios:
        for task in range(len(recipe.confounders)):
            for label in (0, 1):
                sampler = _task_sampler(recipe, scenario, task, label)
                for split, size in sizes.items():
                    for number in range(size):
                        base, tail = root / scenario / split, f"t{task}/{label}/image_{number}"
                        paths = base / "images" / f"{tail}.png", base / "scenes" / f"{tail}.json"
                        yield _Job(f"{scenario}/{split}/{tail}", sampler, label, *paths)
    rule = recipe.parse(recipe.rule)
    samplers = SceneSampler([], [rule], recipe.objects), SceneSampler([rule], [], recipe.objects)
    labels = np.random.default_rng(recipe.seed).permutation(recipe.unconfounded) % 2
    for number, label in enumerate(labels.tolist(), start=1):
        image = root / "unconf" / "test" / "t0" / f"image_{number}.png"
        scene_file = root / "unconf" / "test" / "scenes" / "t0" / f"image_{number}.json"
        yield _Job(f"unconf/{number}", samplers[label], label, image, scene_file if recipe.scenes_only else None)


def _task_sampler(recipe: Recipe, scenario: str, task: int, label: int) -> SceneSampler:
    rule, others = recipe.parse(recipe.rule), [recipe.parse(words) for words in recipe.confounders]
    own = others.pop(task)
    absent = others if scenario == "disjoint" else []
    true, false = ([rule, own], absent) if label else ([], [rule, own, *absent])
    sampler = SceneSampler(true, false, recipe.objects)
    if not sampler.possible:
        needs = [f"with '{part}'" for part in true] + [f"without '{part}'" for part in false]
        raise ConconError(
            f"The {'positives' if label else 'negatives'} of {scenario} task {task} cannot exist: no scene of "
            f"{recipe.objects} objects is {' and '.join(needs)}. Change the rule, the confounders or --objects."
        )
    return sampler
