"""What every perceiver must do, and how a user's own one is held to it."""

import doctest
import json
from functools import partial

import numpy as np
import pytest
import torch
from commands import refuses, succeeds
from flat_scenes import BLUE, RED, flat_scenes
from lookup import LookupPerceiver
from paths import ROOT
from PIL import Image
from tiny_detector import contents, photograph

from concon_rules import ConconError, ConconWarning, Perceiver, Run, fit, parse_rule
from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.layouts import find_dataset
from concon_rules.perception.cnn import CnnPerceiver
from concon_rules.perception.custom import Adapter
from concon_rules.perception.pretrained.detector import Detector, pinned
from concon_rules.perception.protocol import Pretrained, Training
from concon_rules.scenes.scene import Bounds


def from_the_manual():
    examples = doctest.DocTestParser().get_examples((ROOT / "docs/reference.md").read_text())
    (source,) = [example.source for example in examples if example.source.startswith("class Spots")]
    assert len(source.splitlines()) <= 20
    exec(f"import numpy as np\nfrom scipy import ndimage\n{source}", names := {"Perceiver": Perceiver})
    return names["Spots"]()


class Brightness(Perceiver):
    """It learns: an image is one object, light or dark beside the first task's mean."""

    def __init__(self):
        self.vocabulary, self.mean = {"shade": ["dark", "light"]}, None

    def partial_fit(self, images, labels):
        assert len(images) == len(labels)
        self.mean = self.mean or float(np.mean([np.mean(image) for image in images]))

    def perceive(self, images):
        return [[{"shade": "light" if np.mean(image) > self.mean else "dark", "confidence": 0.95}] for image in images]

    def dump(self):
        return json.dumps(self.mean).encode()

    def restore(self, saved):
        self.mean = json.loads(saved)


class Unsure(Perceiver):
    """An image's first pixel has the probabilities that its one object is red and that it is blue."""

    def perceive(self, images):
        chances = (np.divide(image.getpixel((0, 0))[:2], 500) for image in images)
        return [[{"color": {"red": red, "blue": blue}, "kind": "ball"}] for red, blue in chances]


PERCEIVERS = {
    "CNNs, preset": (lambda: CnnPerceiver(0, torch.device("cpu")), "solids"),
    "CNNs, learned": (lambda: CnnPerceiver(0, torch.device("cpu")), "flat"),
    "lookup": (LookupPerceiver, "solids"),
    "the manual's": (lambda: Adapter(from_the_manual()), "flat"),
    "one that learns": (lambda: Adapter(Brightness()), "flat"),
    "one that is unsure": (lambda: Adapter(Unsure()), "flat"),
    "pretrained": (lambda folder: Detector(Pretrained(str(folder), pinned(str(folder), [])[0]), "cpu"), "photographs"),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("CNN" in name)) for name in PERCEIVERS]
)
def test_the_contract(name, few_images, request):
    make, kind = PERCEIVERS[name]
    files = find_dataset(few_images, "strict").train["t0"].files
    images = flat_scenes(24, size=(260, 260))[0] if kind == "flat" else list(LazyImages(files))
    if kind == "photographs":
        request.getfixturevalue("detections")
        make, images = partial(make, request.getfixturevalue("detector")), list(map(photograph, contents(24)))
    before, perceiver = [image.tobytes() for image in images], make()
    trained = perceiver.partial_fit(images, Training(task=0, effort=0.3, exemplars=10, labels=[0, 1] * 12))
    percepts = perceiver.perceive(images)

    assert [image.tobytes() for image in images] == before
    assert (trained.percepts, 0 <= trained.exemplars <= 10) == (percepts, True)
    assert [percept.bounds for percept in percepts] == [Bounds.of_size(*image.size) for image in images]
    detections, words = [d for percept in percepts for d in percept.detections], perceiver.vocabulary
    assert detections
    for detection in detections:
        assert 0 <= detection.confidence <= 1
        assert words.inferred or all(detection.thing.words[attribute] in words[attribute] for attribute in words)
        assert all(sum(belief.values()) == pytest.approx(1, abs=0.01) for belief in detection.beliefs.values())

    def described(percepts):
        return [[thing.words for thing in percept.scene.things] for percept in percepts]

    assert described(perceiver.perceive(images[::-5])) == described(percepts[::-5])
    restored = make()
    restored.restore(perceiver.dump(), perceiver.world)
    assert (restored.perceive(images), restored.vocabulary) == (percepts, words)


def test_a_users_perceiver_finds_a_rule_and_the_run_discloses_it(tmp_path):
    images, scenes = flat_scenes(120)
    labels = [sum(colour == RED for _, colour, _ in scene) >= 2 for scene in scenes]
    run = fit(images, out=tmp_path / "run", labels=labels, perceiver=from_the_manual(), language="negation=no")
    assert run.rule == parse_rule("at least two red objects", run.learner.vocabulary_)
    blue = flat_scenes(1, colours=[BLUE])[0]
    assert Run.open(run.path, perceiver=from_the_manual()).predict(blue)[0].label == 0

    succeeds("report", run.path, "--out", tmp_path / "report")
    assert "The user's own, Spots" in (tmp_path / "report/tables.md").read_text()
    blue[0].save(tmp_path / "blue.png")
    assert "your own perceiver, Spots" in refuses(
        "predict", run.path, tmp_path / "blue.png", "--out", tmp_path / "a.csv"
    )


@pytest.mark.filterwarnings("ignore:Distrust")
def test_the_probabilities_of_a_users_words_count(tmp_path):
    def images(*chances):
        return [
            Image.new("RGB", (4, 4), (round(500 * red), round(500 * blue), at))
            for at, (red, blue) in enumerate(chances)
        ]

    run = fit(images(*[(0.5, 0), (0, 0.5)] * 15), out=tmp_path / "run", labels=[1, 0] * 15, perceiver=Unsure())
    (scene,) = run.perceive(images((0.3, 0.1)))
    assert (scene["objects"][0]["color"], scene["objects"][0]["confidence"]) == ("red", 0.3)
    predictions = run.predict(images((0.3, 0.1), (0.2, 0.4)), rule="a red ball")
    assert [one.probability for one in predictions] == pytest.approx([0.3, 0.2])
    readings = Adapter(Unsure()).perceive(images((0.3, 0.1)))[0].other_readings(0.01, 5)
    assert [scene.things[0].words.get("color") for scene, _ in readings] == [None, "blue"]


@pytest.mark.figures
def test_what_a_users_perceiver_learned_is_saved_with_the_run(tmp_path):
    images = [Image.new("RGB", (8, 8), (level,) * 3) for level in range(0, 200, 5)]
    run = fit(images, out=tmp_path / "run", labels=[at >= 20 for at in range(40)], perceiver=Brightness())
    assert [p.label for p in Run.open(run.path, perceiver=Brightness()).predict(images[18:22])] == [0, 0, 1, 1]
    assert not list(run.path.glob("model/cutouts*"))
    with pytest.warns(ConconWarning, match="perceiver Brightness, not Spots"):
        Run.open(run.path, perceiver=from_the_manual())
    succeeds("report", run.path, "--out", tmp_path / "report")


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (None, "returned None for 2 images"),
        ([[]], "a list of 1 for 2 images"),
        ([["red"], []], "not a list of dicts"),
        ([[{"color": ["red"]}], []], "a list as its color"),
        ([[{"color": "red", "confidence": 7}], []], "from 0 to 1"),
        ([[{"color": {"red": 0.8, "blue": 0.8}}], []], "add up to 1 at most"),
        ([[{"color": {"red": "likely"}}], []], "add up to 1 at most"),
        ([[{"color": {}}], []], "add up to 1 at most"),
    ],
)
def test_a_result_that_breaks_the_contract_is_refused(result, cause, tmp_path):
    broken = type("Broken", (Perceiver,), {"perceive": lambda self, images: result})()
    with pytest.raises(ConconError, match=rf"Broken\.perceive.*{cause}"):
        fit(flat_scenes(2)[0], out=tmp_path / "run", labels=[0, 1], perceiver=broken)


def test_a_perceiver_is_refused_where_it_would_have_no_effect(trained, scenes, few_images, tmp_path):
    with pytest.raises(ConconError, match="fitted without a perceiver of yours"):
        Run.open(trained, perceiver=Brightness())
    with pytest.raises(ConconError, match="no images to perceive"):
        fit(scenes, "strict", tmp_path / "run", perceiver=Brightness())
    with pytest.raises(ConconError, match="for the built-in perceiver"):
        fit(few_images, "strict", tmp_path / "run", perceiver=Brightness(), world="learn")
    with pytest.raises(ConconError, match="the class Brightness"):
        fit(few_images, "strict", tmp_path / "run", perceiver=Brightness)


@pytest.mark.parametrize(
    ("vocabulary", "unread"),
    [
        ("infer", {"pixel_coords": [1, 2], "mask": {"size": [4, 4], "counts": "a1"}}),
        ({"color": ["red", "blue"]}, {"notes": {"model": "mine"}, "logits": {"red": 0.5}}),
        (None, {"size": "small", "material": "metal", "shape": "cube", "notes": {}}),
    ],
)
def test_only_an_attributes_dict_is_taken_for_probabilities(vocabulary, unread):
    thing = {"color": {"red": 0.75, "blue": 0.25}, **unread}
    own = type("Own", (Perceiver,), {"vocabulary": vocabulary, "perceive": lambda self, images: [[thing]]})()
    (seen,) = Adapter(own).perceive([Image.new("RGB", (4, 4))])[0].seen
    assert (seen.thing.words["color"], seen.beliefs) == ("red", {"color": thing["color"]})
