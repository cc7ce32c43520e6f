"""Every kind of condition, as a rule and as a confounder."""

import json

import numpy as np
import pytest
from commands import refuses
from hypothesis import given
from hypothesis import strategies as st

from concon_rules import ConconError, generate, parse_rule
from concon_rules.generation import rejection
from concon_rules.generation.rejection import MARGIN, Demand, SceneSource, clearly_met
from concon_rules.generation.sampler import SceneSampler, all_kinds
from concon_rules.generation.worlds import WORLDS
from concon_rules.generation.worlds.flat import FLAT_WORDS, arrange_flat
from concon_rules.logic.conditions import Count
from concon_rules.logic.conditions.count import HALVES
from concon_rules.logic.conditions.pair import pair_of
from concon_rules.logic.conditions.relations import ABOVE, LEFT_OF, Relation
from concon_rules.logic.patterns import pattern_of
from concon_rules.logic.rule import Rule
from concon_rules.logic.terms import Word
from concon_rules.scenes.scene import Scene, Thing
from concon_rules.scenes.vocabulary import COLORS, SHAPES

FEW = {"train": 4, "test": 0, "unconfounded": 6}
FLAT_KINDS = all_kinds(FLAT_WORDS)
patterns = st.sets(st.sampled_from([Word("size", "small"), Word("shape", "circle")])).map(pattern_of)
relations = st.sampled_from([LEFT_OF, ABOVE, Relation("near", percent=30), Relation("same", "color")])
conditions = st.builds(Count, patterns, st.integers(1, 3), st.sampled_from(["", *HALVES]), st.booleans()) | st.builds(
    pair_of, patterns, patterns, relations, least=st.integers(1, 2), negated=st.booleans()
)


def scenes_in(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def flat_scene(kinds, places):
    return Scene(tuple(Thing(FLAT_KINDS[kind], tuple(place)) for kind, place in zip(kinds, places, strict=True)))


@pytest.mark.parametrize(
    ("world", "rule", "confounders"),
    [
        ("clevr", "at least two spheres on the left", ["a cube above a cylinder", "no object at the top"]),
        ("clevr", "a small red metal cube left of a large blue rubber sphere", ["two cubes with the same color"]),
        ("clevr", "a cube with the same color as a sphere OR no small object", ["red"]),
        ("flat", "a circle near a square AND no triangle below a circle", ["red on the right", "exactly two blue"]),
        ("clevr", "exactly one of red, blue and green AND a cube or sphere", ["at least three different colors"]),
        ("flat", "a triangle near an object of another shape and color", ["a circle in front of two or more objects"]),
        ("flat", "no two objects with the same color", ["a circle within 40% of a square"]),
    ],
)
def test_labels_are_true_of_the_written_scenes(world, rule, confounders, tmp_path):
    options = {"confounders": confounders, "scenarios": "disjoint", "world": world, "scenes_only": world == "clevr"}
    made = generate(rule, tmp_path, **options, **FEW)
    rule, *confounders = (parse_rule(words, WORLDS[world].vocabulary) for words in (rule, *confounders))
    for task, own in enumerate(confounders):
        for label in (0, 1):
            scenes = scenes_in(made.data / f"disjoint/train/scenes/t{task}/{label}")
            assert [rule.holds(scene) for scene in scenes] == [label] * FEW["train"]
            assert all(other.holds(scene) == (label and other is own) for scene in scenes for other in confounders)
    answers = [line.split(",")[1] for line in (made.truth / "labels.csv").read_text().split()[1:]]
    scenes = json.loads((made.truth / "scenes.json").read_text())["scenes"]
    assert answers == [str(int(rule.holds(scene))) for scene in scenes]


@given(conditions, st.integers(0, 1000))
def test_a_condition_that_is_clearly_met_survives_a_misread_place(condition, seed):
    rng = np.random.default_rng(seed)
    kinds, places = rng.integers(len(FLAT_KINDS), size=(60, 4)), rng.uniform(50, 174, (60, 4, 2))
    met, unmet = (clearly_met(one, kinds, places, FLAT_WORDS) for one in (condition, condition.negation()))
    assert (met | unmet).mean() > 0.6
    assert not (met & ~clearly_met(condition, kinds, None, FLAT_WORDS)).any()
    misread = places + rng.choice([-1, 1], places.shape) * MARGIN / 3  # two objects then part by less than the margin
    holds = np.array([condition.holds(flat_scene(*row)) for row in zip(kinds, misread, strict=True)])
    assert holds[met].all()
    assert not holds[unmet].any()


@given(st.lists(st.lists(conditions, min_size=1, max_size=2), min_size=1, max_size=2), st.integers(0, 1000))
def test_what_some_scene_meets_is_never_called_impossible(clauses, seed):
    rng = np.random.default_rng(seed)
    scene = flat_scene(rng.integers(len(FLAT_KINDS), size=4), rng.uniform(0, 224, (4, 2)))
    rule = Rule(clauses, FLAT_WORDS)
    demand = Demand((rule,), ()) if rule.holds(scene) else Demand((), (rule,))
    assert not SceneSource(demand, WORLDS["flat"], objects=4, by_places=True).impossible


def test_scenes_are_as_likely_as_under_plain_rejection():
    """To keep the objects and move them until they fit would give 4/3 circles a scene, where 4/5 is right."""
    rule, rng = parse_rule("a circle on the left", FLAT_WORDS), np.random.default_rng(0)
    source = SceneSource(Demand((), (rule,)), WORLDS["flat"], objects=4, by_places=True)
    drawn = [source.draw(rng) for _ in range(300)]
    plain = [arrange_flat(rng.integers(len(FLAT_KINDS), size=4), rng) for _ in range(600)]

    def circles(scenes):
        return np.mean([sum(thing["shape"] == "circle" for thing in scene["objects"]) for scene in scenes])

    assert circles(drawn) == pytest.approx(circles(scene for scene in plain if not rule.holds(scene)), abs=0.2)


def test_rare_objects_are_not_left_to_chance():
    rule = parse_rule("at least two small red metal cubes on the left AND at least two small red cubes on the right")
    kinds = SceneSampler([rule], [], 4).draw_many(20, np.random.default_rng(0))
    assert {(all_kinds(rule.vocabulary)[kind]["color"]) for kind in kinds.ravel()} == {"red"}


def test_a_rule_of_more_patterns_than_can_be_counted(tmp_path):
    words = " OR ".join(f"(a {color} {SHAPES[0]} AND a {color} {SHAPES[1]})" for color in COLORS)
    made = generate(words, tmp_path, confounders="large", scenarios="strict", scenes_only=True, **FEW)
    for label in (0, 1):
        scenes = scenes_in(made.data / f"strict/train/scenes/t0/{label}")
        assert [made.reading.rule.holds(scene) for scene in scenes] == [label] * FEW["train"]


@pytest.mark.parametrize(
    "options",
    [
        ["--rule", "a cube left of a cube", "--objects", 1],
        ["--rule", "at least three cubes on the left AND at least two spheres on the right"],
        ["--rule", "a cube near a sphere", "--confounder", "no cube within 50% of a sphere"],
    ],
)
def test_what_is_proved_impossible_is_called_so(options, tmp_path):
    assert "cannot exist" in refuses("generate", *options, "--scenes-only", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("rule", ["a circle within 5% of a square", "no two objects with the same shape"])
def test_what_is_only_not_found_is_not_called_impossible(rule, tmp_path, monkeypatch):
    monkeypatch.setattr(rejection, "_TRIAL_CANDIDATES", 5000)
    with pytest.raises(ConconError, match=r"positives of strict task 0 were not found: none of 5,000 .* may exist"):
        generate(rule, tmp_path / "out", world="flat", scenarios="strict")
    assert not (tmp_path / "out").exists()


def test_a_benchmark_about_places_resumes_to_the_same_scenes(tmp_path):
    options = {"confounders": "red", "scenarios": "strict", "strength": 0.75, "scenes_only": True, **FEW}
    folder = generate("a cube near a sphere", tmp_path, **options).data / "strict/train/scenes/t0/1"
    whole = scenes_in(folder)
    (folder / "image_2.json").unlink()
    generate("a cube near a sphere", tmp_path, **options)
    assert scenes_in(folder) == whole
