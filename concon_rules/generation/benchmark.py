"""`generate`: read a recipe, check that it can be made, and write it out image by image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from concon_rules.generation.plan import Example, plan, random_for
from concon_rules.generation.problem import Reading, read_recipe, warn_of_surprises
from concon_rules.generation.recipe import Recipe
from concon_rules.generation.worlds import WORLDS
from concon_rules.logic.rule import Rule
from concon_rules.perception.drawing import encoded
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.files import claimed_folder, csv_text, json_text, submission_text, write_file, write_json
from concon_rules.support.outputs import write_output
from concon_rules.support.progress import track


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    data: Path  # the folder to give to `fit`
    truth: Path  # the folder of the answers
    scenarios: tuple[str, ...]
    scenes: int
    reading: Reading


def generate(
    rule: str | Rule,
    out: str | PathLike[str],
    *,
    confounders: str | Rule | Sequence[str | Rule] | None = None,
    scenarios: str | Sequence[str] | None = None,
    strength: float | str | Sequence[float | str] = 1.0,
    label_noise: float = 0.0,
    train: int = 200,
    val: int = 0,
    test: int = 40,
    unconfounded: int = 400,
    objects: int = 4,
    seed: int = 0,
    scenes_only: bool = False,
    world: str = "clevr",
    on_reading: Callable[[Reading], None] | None = None,
) -> Benchmark:
    """Write a confounded benchmark to `out/concon`, and its answers to `out/truth`.

    There is a task for each of `confounders`. `train`, `val` and `test` count the images of a class in a task.
    `on_reading` is called with how the words were read, before any scene is drawn. A repeated call keeps what an
    interrupted one finished.
    """
    if not isinstance(out, str | PathLike):
        raise ConconError(f"out is {kind_of(out)}. Give the path of a folder to write.")
    if on_reading is not None and not callable(on_reading):
        raise ConconError(f"on_reading is {kind_of(on_reading)}. Give a function that takes the reading.")
    recipe = Recipe.checked(
        rule=rule,
        confounders=confounders,
        scenarios=scenarios,
        strength=strength,
        label_noise=label_noise,
        train=train,
        val=val,
        test=test,
        unconfounded=unconfounded,
        objects=objects,
        seed=seed,
        scenes_only=scenes_only,
        world=world,
    )
    reading = read_recipe(recipe)
    if on_reading:
        on_reading(reading)
    warn_of_surprises(recipe, reading)
    examples, folder = plan(recipe, reading), Path(out)
    benchmark = Benchmark(
        data=folder / "concon",
        truth=folder / "truth",
        scenarios=tuple(recipe.scenarios),
        scenes=len(examples),
        reading=reading,
    )
    _write(recipe, examples, benchmark)
    return benchmark


def _write(recipe: Recipe, examples: Sequence[Example], benchmark: Benchmark) -> None:
    render = None if recipe.scenes_only else WORLDS[recipe.world].renderer()
    data, truth = benchmark.data, benchmark.truth
    with claimed_folder(data.parent, truth / "recipe.json", recipe.as_json()):
        answers, scenes = {}, []
        for example in track(examples, "generating", len(examples)):
            image = data / example.image
            scene_file = data / example.scene_file if example.scene_file else None
            lacks_scene, lacks_image = scene_file and not scene_file.exists(), render and not image.exists()
            if not (lacks_scene or lacks_image or example.is_unconfounded):
                continue
            scene = {"image_filename": image.name, **example.source.draw(random_for(example.name, recipe.seed))}
            if scene_file and lacks_scene:
                write_json(scene_file, scene)
            if render and lacks_image:
                write_file(image, encoded(render(scene)))
            if example.is_unconfounded:
                answers[image.stem] = example.true_label
                scenes.append(scene)
        if recipe.label_noise:
            _write_flipped(truth / "flipped.csv", examples, scenes_only=recipe.scenes_only)
        write_output(truth / "labels.csv", submission_text(list(answers), list(answers.values())))
        write_output(truth / "scenes.json", json_text({"scenes": scenes}))


def _write_flipped(path: Path, examples: Sequence[Example], *, scenes_only: bool) -> None:
    flipped = (example for example in examples if example.label != example.true_label)
    rows = [(one.scene_file if scenes_only else one.image, one.label, one.true_label) for one in flipped]
    write_output(path, csv_text([("file", "label", "true_label"), *rows]))
