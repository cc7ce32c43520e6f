"""Words that first appear in a later task."""

from operator import eq

import numpy as np
import pytest
from commands import succeeds
from flat_scenes import BLUE, GREEN, RED, flat_scenes
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load
from scenery import paint, random_scenes

from concon_rules import RuleLearner, Run, fit, parse_rule
from concon_rules.generation.worlds.solids import arrange
from concon_rules.induction.learner import widen_vocabulary
from concon_rules.logic.bitsets import SceneBits
from concon_rules.logic.conditions import KINDS
from concon_rules.logic.formulas import only
from concon_rules.perception.protocol import Training
from concon_rules.perception.provider import StandardProvider
from concon_rules.perception.world import ALBEDO
from concon_rules.runs.pipeline import Pipeline
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.vocabulary import CLEVR, COLORS, SHAPES, Vocabulary

YELLOW = (250, 235, 60)
EARLY = {"color": ("red", "blue"), "shape": ("circle", "square")}
LATE = Vocabulary({"size": ("small", "large"), **EARLY}, exhaustive=True)


@settings(max_examples=5)
@given(st.integers(0, 99))
def test_an_attribute_that_begins_to_vary_is_counted_as_if_it_had_been_there(seed):
    scenes = random_scenes(60, seed, EARLY, objects=2)
    labels = [{"color": "red", "shape": "circle"} in scene for scene in scenes]
    learner = RuleLearner(vocabulary=Vocabulary(EARLY, exhaustive=True)).fit(scenes, labels)
    widen_vocabulary(learner, LATE, {"size": "large"})
    state = RuleLearner.from_json(learner.to_json())._state

    positives = [[t | {"size": "large"} for t in scene] for scene, label in zip(scenes, labels, strict=True) if label]
    totals = state.tasks[0]["1"]
    counted = SceneBits(read_scenes(positives, LATE)).truth(list(map(only, totals.conditions)))
    assert counted.sum(axis=1).tolist() == list(totals.conditions.values())
    assert (totals.words["size", "large"], state.vocabulary) == (totals.objects, LATE)
    assert {thing.words["size"] for exemplar in state.buffer for thing in exemplar.scene.things} == {"large"}


def test_scenes_that_the_user_labelled_still_hold_after_new_words():
    def task(other):
        return [[{"shape": "cube"}], [{"shape": other}]] * 20, [1, 0] * 20

    learner = RuleLearner(vocabulary="infer").fit(*task("ball")).revise(scenes=[[{"shape": "cube"}]], labels=[1])
    learner.partial_fit(*task("cone"))
    widen_vocabulary(learner, learner.vocabulary_.including({"size": ["small", "large"]}), {"size": "large"})
    (correction,) = RuleLearner.from_json(learner.to_json()).corrections_
    assert str(learner.rule_) == "shape = cube"
    assert [(one.label, one.scene.things[0].words) for one in correction.scenes] == [
        ("1", {"shape": "cube", "size": "large"})
    ]


@pytest.mark.figures
@pytest.mark.slow
def test_a_run_gains_colours_a_size_and_a_shape_and_forgets_nothing(tmp_path):
    def task(count, seed, **concepts):
        images, scenes = flat_scenes(count, seed=seed, background=YELLOW, **concepts)
        return images, [(19, RED, "circle") in scene for scene in scenes]

    early = {"colours": [RED], "radii": [19], "shapes": ["circle", "square"]}
    run = fit(task(80, 0, **early), out=tmp_path / "run")
    assert (run.metrics()["world"]["concepts"], str(run.rule)) == ({"shape": ["circle", "square"]}, "a circle")

    Run.open(run.path).update(task(200, 1, colours=[RED, GREEN], shapes=["circle", "triangle"]))
    run = Run.open(run.path).update(task(100, 2, colours=[RED, BLUE], shapes=["circle", "triangle"]))
    assert run.rule == parse_rule("a large red circle", run.learner.vocabulary_)
    assert [record["training_steps"] > 0 for record in run.metrics()["tasks"]] == [True, True, False]
    assert run.metrics()["memory"]["exemplars"] == run.learner.n_exemplars_ == 10

    images, scenes = flat_scenes(40, seed=3, colours=[RED, GREEN, BLUE], background=YELLOW)
    names = {11: "small", 19: "large", RED: "red", GREEN: "green", BLUE: "blue"}
    seen = [sorted(scene["objects"], key=lambda thing: thing["pixel_coords"]) for scene in run.perceive(images)]
    right = [
        [(t["size"], t["color"], t["shape"]) for t in things] == [(names[r], names[c], s) for r, c, s in scene]
        for things, scene in zip(seen, scenes, strict=True)
    ]
    assert sum(right) >= 38

    assert "Warning" not in succeeds("report", run.path, "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert all(f"Objects that the run calls {value}" in page for _, value in run.learner.vocabulary_.all_words())
    assert "that the images show flat shapes" in page


@pytest.mark.slow
def test_the_preset_gains_a_colour_and_a_cone_from_a_task_without_metal(trained):
    rng, albedos = np.random.default_rng(0), ALBEDO | {"pink": (230, 20, 160)}

    def scenes_with(count, materials, objects):
        scenes = [arrange(rng.integers(len(KINDS), size=objects).tolist(), rng) for _ in range(count)]
        for thing in (thing for scene in scenes for thing in scene["objects"]):
            thing["material"] = rng.choice(materials).item()
            thing["color"] = "pink" if rng.random() < 0.25 else thing["color"]
            thing["shape"] = "cone" if rng.random() < 0.25 else thing["shape"]
        return scenes, [paint(scene, albedos=albedos) for scene in scenes]

    perceiver = Pipeline(trained, StandardProvider("cpu")).perceiver
    before = load(perceiver.dump()["weights"])
    perceiver.partial_fit(scenes_with(150, ["rubber"], 3)[1], Training(task=2, effort=0.7, exemplars=10))
    after = load(perceiver.dump()["weights"])
    assert all(np.array_equal(weights, after[name]) for name, weights in before.items() if "classifier" in name)
    assert perceiver.vocabulary == dict(CLEVR) | {"color": (*COLORS, "pink"), "shape": (*SHAPES, "cone")}

    scenes, images = scenes_with(60, ["rubber", "metal"], 1)
    seen = [[thing.words for thing in percept.scene.things] for percept in perceiver.perceive(images)]
    true = [[{name: thing[name] for name in CLEVR} for thing in scene["objects"]] for scene in scenes]
    assert sum(map(eq, seen, true)) >= 54


def test_objects_that_are_all_alike_are_counted():
    scenes = [[{}] * (1 + at % 5) for at in range(100)]
    learner = RuleLearner(vocabulary=Vocabulary({}, exhaustive=True)).fit(scenes, [len(s) > 2 for s in scenes])
    assert str(RuleLearner.from_json(learner.to_json()).rule_) == "at least three objects"
