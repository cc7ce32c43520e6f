import importlib.util
import itertools
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from commands import command, refuses, succeeds
from scenery import CONFOUNDERS, RULE, task

from concon_rules import generate, parse_rule
from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.layouts import SAMPLE, SCENARIOS, find_dataset
from concon_rules.generation.worlds.flat import FLAT_WORDS
from concon_rules.generation.worlds.solids import arrange
from concon_rules.perception.world.camera import Pictures
from concon_rules.perception.world.concepts import name_colours
from concon_rules.scenes.vocabulary import KINDS, as_kind
from concon_rules.support.files import write_json


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tasks_are_confounded_as_the_scenario_says(scenario, scenes):
    for own, examples in zip(CONFOUNDERS, find_dataset(scenes, scenario).train.values(), strict=True):
        objects = examples.scenes()
        for words in (RULE, own):
            assert [parse_rule(words).holds(scene) for scene in objects] == examples.labels
        for other in set(CONFOUNDERS) - {own}:
            assert any(map(parse_rule(other).holds, objects)) == (scenario == "strict")


def test_the_answers_are_right_and_kept_apart(scenes):
    truth = json.loads((scenes.parent / "truth/scenes.json").read_text())["scenes"]
    lines = [f"image_{number},{int(parse_rule(RULE).holds(scene))}" for number, scene in enumerate(truth, 1)]
    assert (scenes.parent / "truth/labels.csv").read_text().split() == ["ID,TARGET", *lines]
    assert not list(scenes.rglob("*.csv"))


def test_a_rule_may_say_what_is_absent_or_count(tmp_path):
    rule = "at least two cubes AND no green sphere"
    sizes = "--train", 20, "--test", 0, "--unconfounded", 0
    succeeds("generate", "--rule", rule, "--scenes-only", *sizes, "--out", tmp_path)
    for examples in find_dataset(tmp_path, "strict").train.values():
        assert [parse_rule(rule).holds(scene) for scene in examples.scenes()] == examples.labels


def test_twins_do_not_give_the_label_away():
    twins = [len(set(map(as_kind, scene))) < 4 for scene in task(RULE, per_class=500)[0]]
    assert abs(np.mean(twins[:500]) - np.mean(twins[500:])) < 0.07


def test_ten_objects_stand_apart():
    rng = np.random.default_rng(0)
    objects = arrange(rng.integers(len(KINDS), size=10).tolist(), rng)["objects"]
    for (*one, reach), (*other, other_reach) in itertools.combinations([thing["3d_coords"] for thing in objects], 2):
        assert np.hypot(*np.subtract(one, other)) >= reach + other_reach + 0.25


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rule", "a large cube", "--scenario", "disjoint"], "positives of disjoint task 1 cannot exist"),
        (["--rule", "a small object"], "negatives of strict task 0 cannot exist"),
        (["--rule", "a cube AND a sphere", "--objects", "1"], "cannot exist"),
        (["--rule", "a cube", "--objects", "40"], "cannot be placed"),
        (["--rule", "a cube", "--train", "100000000"], "Ask for fewer"),
        (["--rule", "a cube", "--scenario", "both"], "no scenario"),
        (["--rule", "a cube", "--confounder", "pink"], "not a known word"),
    ],
)
def test_an_impossible_request_is_refused_before_anything_is_written(options, cause, tmp_path):
    assert cause in refuses("generate", "--scenes-only", "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_a_killed_generator_resumes_to_the_same_files(tmp_path):
    arguments = ["generate", "--rule", RULE, "--scenes-only", "--train", 25, "--test", 0, "--unconfounded", 10, "--out"]
    with subprocess.Popen(command(*arguments, tmp_path / "broken")) as process:
        while process.poll() is None and not (tmp_path / "broken/concon/strict/train/scenes/t1").exists():
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "broken/truth/labels.csv").exists()
    assert "other settings" in refuses(*arguments, tmp_path / "broken", "--seed", 1)
    for name in ("broken", "whole"):
        succeeds(*arguments, tmp_path / name)
    assert files(tmp_path / "broken") == files(tmp_path / "whole")


@pytest.mark.parametrize(
    ("options", "folder", "last_objects"),
    [
        (
            {"rule": "a sphere AND a small cube", "scenes_only": True},
            "strict",
            [("large blue metal cube", [179.67, 97.47]), ("small gray metal cube", [131.15, 102.78])],
        ),
        (
            {"rule": "a circle AND a small square", "world": "flat", "objects": 9},
            "disjoint",
            [("small green circle", [155.48, 154.86]), ("small blue triangle", [32.21, 64.02])],
        ),
    ],
)
def test_a_benchmark_that_an_earlier_release_began_goes_on_with_its_scenes(options, folder, last_objects, tmp_path):
    """The recipe and the objects are as that release wrote them."""
    confounders = ["large", "blue" if "world" in options else "metal", "red"]
    recipe = {"confounders": confounders, "scenarios": [folder], "train": 4, "val": 0, "test": 0, "unconfounded": 0}
    recipe |= {"objects": 4, "seed": 0, "scenes_only": False, **options}
    write_json(tmp_path / "truth/recipe.json", recipe)
    scene = generate(out=tmp_path, **recipe).data / folder / "train/scenes/t1/1/image_3.json"
    for thing, (words, place) in zip(json.loads(scene.read_text())["objects"][-2:], last_objects, strict=True):
        assert " ".join(value for value in thing.values() if isinstance(value, str)) == words
        assert thing["pixel_coords"][:2] == place


def test_without_blender_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bpy", None)
    message = refuses("generate", "--rule", RULE, "--out", tmp_path)
    assert 'pip install ".[render]"' in message
    assert "Python 3.11" in message


def test_scenes_are_learned_only_when_asked(scenes, tmp_path):
    assert "--use-scenes" in refuses("fit", "--scenario", "strict", "--data", scenes, "--out", tmp_path)


@pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs the render extra")
def test_blender_draws_each_object_where_its_scene_says(tmp_path):
    from concon_rules.perception.world import CLEVR_WORLD
    from concon_rules.scenes.vocabulary import COLORS

    options = ["--rule", "a green rubber object", "--confounder", "large", "--objects", 1, "--scenario", "strict"]
    subprocess.run(
        command("generate", *options, "--train", 2, "--test", 0, "--unconfounded", 0, "--out", tmp_path), check=True
    )
    examples = find_dataset(tmp_path, "strict").train["t0"]
    for pixels, (thing,) in zip(Pictures.of(LazyImages(examples.files)).pixels[2:], examples.scenes()[2:], strict=True):
        x, y = np.clip(thing["pixel_coords"], 0, 223).astype(int)
        assert COLORS[CLEVR_WORLD.nearest_colour(pixels[y, x])] == "green"
        assert np.ptp(pixels[y, x]) > 25


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_bundled_sample_is_whole_and_small(scenario):
    dataset = find_dataset(SAMPLE, scenario)
    assert list(dataset.train) == list(dataset.held_out) == ["t0", "t1", "t2"]
    assert len(dataset.unconfounded.files) >= 200
    assert SAMPLE.stat().st_size <= 15e6


def test_flat_scenes_need_no_blender_and_show_what_their_json_says(tmp_path):
    rule = "an orange triangle AND a small circle"
    options = (
        "--world",
        "flat",
        "--rule",
        rule,
        "--scenario",
        "disjoint",
        "--train",
        8,
        "--test",
        1,
        "--unconfounded",
        2,
    )
    succeeds("generate", *options, "--out", tmp_path)
    examples = find_dataset(tmp_path / "concon", "disjoint").train["t1"]
    scenes = examples.scenes(FLAT_WORDS)
    assert [parse_rule(rule, FLAT_WORDS).holds(scene) for scene in scenes] == examples.labels
    assert [parse_rule("blue", FLAT_WORDS).holds(scene) for scene in scenes] == examples.labels
    for pixels, scene in zip(Pictures.of(LazyImages(examples.files)).pixels, scenes, strict=True):
        centres = [pixels[round(y), round(x)].tolist() for x, y in (thing["pixel_coords"] for thing in scene)]
        assert [name_colours([centre], {})[0] for centre in centres] == [thing["color"] for thing in scene]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--world", "flat", "--rule", "a cube"], "cube"),
        (["--world", "flta", "--rule", "a circle"], "Did you mean 'flat'"),
        (["--world", "flat", "--rule", "a circle", "--scenes-only"], "flat scenes need none"),
    ],
)
def test_a_flat_benchmark_that_cannot_be_made_is_refused(options, cause, tmp_path):
    assert cause in refuses("generate", *options, "--out", tmp_path / "made")
    assert not (tmp_path / "made").exists()
