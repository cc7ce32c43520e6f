"""How confounders are read and echoed, their strength, and label noise."""

import csv
import json
import math
import warnings
from collections import Counter

import pytest
from commands import refuses, succeeds
from hypothesis import given
from hypothesis import strategies as st

from concon_rules import ConconError, ConconWarning, generate, parse_rule
from concon_rules.generation.plan import groups_by_label
from concon_rules.generation.problem import read_confounder, read_recipe
from concon_rules.generation.recipe import Recipe

HANS = "a large cube AND a large cylinder"
TINY = {"train": 1, "test": 0, "unconfounded": 0, "scenes_only": True, "scenarios": "strict"}
TINY_OPTIONS = ["--train", 1, "--test", 0, "--unconfounded", 0, "--scenes-only", "--scenario", "strict"]


def labelled(made, folder):
    """Each scene file below a task's folder, with its scene and its label."""
    paths = sorted((made.data / folder).glob("*/*.json"))
    return [(path, json.loads(path.read_text()), path.parent.name == "1") for path in paths]


def agreeing(rule, examples):
    return sum(rule.holds(scene) == label for _, scene, label in examples)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    options = {"confounders": ["red", "metal"], "scenarios": "disjoint", "strength": "0.9,0.7", "label_noise": 0.2}
    sizes = {"train": 10, "val": 5, "test": 5, "unconfounded": 10}
    return generate("a cube AND a sphere", tmp_path_factory.mktemp("noisy"), scenes_only=True, **options, **sizes)


@pytest.mark.parametrize(("split", "examples", "flipped"), [("train", 20, 4), ("val", 10, 2), ("test", 10, 0)])
def test_strength_and_noise_are_exact(noisy, split, examples, flipped):
    for task, other, strength in zip(noisy.reading.tasks, noisy.reading.tasks[::-1], (0.9, 0.7), strict=True):
        own = labelled(noisy, f"disjoint/{split}/scenes/{task.name}")
        assert Counter(label for *_, label in own) == {False: examples / 2, True: examples / 2}
        assert agreeing(task.confounder, own) == round(strength * examples)
        assert agreeing(noisy.reading.rule, own) == examples - flipped
        assert not any(other.confounder.holds(scene) for _, scene, _ in own)
    assert [(task.examples, task.agreeing, task.flipped) for task in noisy.reading.tasks] == [(20, 18, 4), (20, 14, 4)]


def test_the_truth_is_clean_and_names_the_flipped_examples(noisy):
    rule = noisy.reading.rule
    examples = [
        one for split in ("train", "val") for t in "01" for one in labelled(noisy, f"disjoint/{split}/scenes/t{t}")
    ]
    flipped = {(path, int(label), int(not label)) for path, scene, label in examples if rule.holds(scene) != label}
    rows = list(csv.DictReader((noisy.truth / "flipped.csv").read_text().splitlines()))
    assert {(noisy.data / row["file"], int(row["label"]), int(row["true_label"])) for row in rows} == flipped
    answers = [int(row["TARGET"]) for row in csv.DictReader((noisy.truth / "labels.csv").read_text().splitlines())]
    assert answers == list(map(rule.holds, json.loads((noisy.truth / "scenes.json").read_text())["scenes"]))
    recipe = json.loads((noisy.truth / "recipe.json").read_text())
    assert (recipe["strength"], recipe["label_noise"], recipe["seed"]) == ([0.9, 0.7], 0.2, 0)


@given(st.sampled_from(["red", "large", "a large red cube"]), st.integers(1, 50), st.floats(0, 1), st.floats(0, 0.5))
def test_quotas_are_exact_and_hold_no_group_that_logic_forbids(confounder, size, strength, noise):
    options = {"val": 0, "objects": 4, "seed": 0, "world": "clevr", **TINY, "train": size}
    recipe = Recipe.checked(
        rule="a large cube", confounders=confounder, strength=strength, label_noise=noise, **options
    )
    flipped, disagreeing = round(noise * 2 * size), round((1 - strength) * 2 * size)
    try:
        groups = groups_by_label(recipe, read_recipe(recipe), 0, "train")
    except ConconError:
        assert confounder != "red"
        assert not flipped // 2 < disagreeing <= size
        return
    examples = [(label, group) for label, own in groups.items() for group in own]
    assert [len(groups[0]), len(groups[1])] == [size, size]
    assert sum(group.rule != label for label, group in examples) == flipped
    assert sum(group.confounder != label for label, group in examples) == disagreeing
    forbidden = {"red": None, "large": (True, False), "a large red cube": (False, True)}[confounder]
    assert forbidden not in {group for _, group in examples}


@pytest.mark.parametrize(
    ("rule", "text", "confounder", "narrowed"),
    [
        (HANS, "the cube is gray", "a large gray cube", "a large gray cube AND a large cylinder"),
        ("cube AND sphere", "The sphere is small and shiny", "small metal sphere", "cube AND small metal sphere"),
        ("a cyan object above a cube", "the cyan object is a sphere", "cyan sphere", "a cyan sphere above a cube"),
        ("exactly two cubes", "the cubes are red", "red cube", "at least two red cubes AND at most two cubes"),
        ("a cube OR a sphere", "the cube is red or blue", "a red or blue cube", "a red or blue cube"),
        (
            "cube AND sphere",
            "the cube is red and the sphere is blue",
            "red cube AND blue sphere",
            "red cube AND blue sphere",
        ),
    ],
)
def test_a_confounder_on_the_rules_own_object_is_read(rule, text, confounder, narrowed):
    assert read_confounder(text, parse_rule(rule)) == (parse_rule(confounder), parse_rule(narrowed))


def test_the_rules_own_object_is_the_one_that_has_the_confounder(tmp_path):
    options = TINY | {"train": 20, "objects": 6, "confounders": "the cube is gray", "strength": 0.8}
    made = generate("a cube left of a sphere", tmp_path, **options)
    examples = labelled(made, "strict/train/scenes/t0")
    gray, on_own = parse_rule("a gray cube"), parse_rule("a gray cube left of a sphere")
    assert (agreeing(made.reading.rule, examples), agreeing(gray, examples)) == (40, 32)
    assert all(gray.holds(scene) == on_own.holds(scene) for _, scene, label in examples if label)


def test_the_reading_comes_first_even_where_a_refusal_follows(tmp_path):
    options = ["--confounder", "the cube is gray", "--confounder", "large, metal", "--strength", 1, "--strength", 0.5]
    output = succeeds("generate", "--rule", HANS, *options, *TINY_OPTIONS, "--out", tmp_path / "made")
    assert output.startswith(
        "Rule: a large cylinder AND a large cube\n"
        "Confounder of t0: a large gray cube\n"
        "  on the rule's own objects: a large cylinder AND a large gray cube\n"
        "Confounder of t1: a large metal object\n"
        "  of 2 training labels, 1 agree with it and 2 with the rule\n"
    )
    readings = []
    with pytest.raises(ConconError, match="cannot exist"):
        generate(HANS, tmp_path / "refused", confounders="red", objects=1, on_reading=readings.append)
    assert [reading.rule for reading in readings] == [parse_rule(HANS)]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"confounders": "red, metal"}, "read as one confounder, 'a red metal object'"),
        ({"confounders": "large"}, "The rule implies t0's confounder"),
        ({"confounders": HANS}, "not confounded"),
        ({"confounders": "red", "strength": 0.9}, "Raise --train"),
        ({"confounders": "red", "label_noise": 0.1}, "flips none"),
    ],
)
def test_what_was_probably_not_meant_is_warned_of(options, warning, tmp_path):
    with pytest.warns(ConconWarning, match=warning):
        generate(HANS, tmp_path, **TINY, **options)


def test_a_choice_of_words_is_not_taken_for_a_list(tmp_path):
    with warnings.catch_warnings(action="error", category=ConconWarning):
        assert len(generate(HANS, tmp_path, confounders="a red, green or blue cube", **TINY).reading.tasks) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--strength", "nan"], "The strength is 'nan'"),
        (["--strength", "90%"], "from 0 to 1"),
        (["--strength", "1.1"], "from 0 to 1"),
        (["--strength", "0.9,"], "The strength is ''"),
        (["--strength", "0.9,0.8"], "2 values for 3 tasks"),
        (["--label-noise", "nan"], "The label noise is nan"),
        (["--label-noise", "0.6"], "from 0 to 0.5"),
        (["--confounder", "red, blue"], "give --confounder once for each"),
        (["--confounder", "the sphere is red"], "asks for no sphere"),
        (["--confounder", "the large object is red"], "may be a large cylinder or a large cube"),
        (["--confounder", "the cube is small"], "cannot be that"),
        (["--confounder", "the cube is large"], "already asks"),
        (["--confounder", "the cube is pink"], "'pink' is not a known word"),
        (["--confounder", "the cube is not gray"], "as in 'the cube is gray'"),
        (["--confounder", "the gray cube"], "as in 'the cube is gray'"),
        (["--confounder", "cube is gray"], "as in 'the cube is gray'"),
        (["--confounder", "large", "--label-noise", "0.2"], "strength must be from 0.4 to 0.9, not 1"),
        (["--confounder", "red", "--confounder", "red"], "--scenario strict leaves that scenario out"),
        (["--confounder", "small", "--strength", "0.9", "--objects", "2"], "cannot exist"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(options, cause, tmp_path):
    assert cause in refuses("generate", "--rule", HANS, "--scenes-only", *options, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"rule": None},
        {"out": None},
        {"confounders": []},
        {"confounders": {"red", "metal"}},
        {"strength": []},
        {"strength": None},
        {"label_noise": math.inf},
        {"train": 0},
        {"train": 2.5},
        {"seed": -1},
        {"world": ["flat"]},
        {"on_reading": "print"},
    ],
)
def test_a_wrong_argument_is_a_concon_error(options, tmp_path):
    with pytest.raises(ConconError):
        generate(**{"rule": HANS, "out": tmp_path / "out", **TINY, **options})
    assert not (tmp_path / "out").exists()
