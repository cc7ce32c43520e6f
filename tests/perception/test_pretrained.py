"""A pretrained detector as the perceiver."""

import json
import shutil
from unittest import mock

import numpy as np
import pytest
import torch
from commands import refuses, succeeds
from matplotlib import cbook
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_image
from tiny_detector import BOXES, contents, photograph, save_open_vocabulary, write_photographs

from concon_rules import ConconError, ConconWarning, Run, fit, parse_rule
from concon_rules.perception.pretrained.cache import ScoredBox
from concon_rules.perception.pretrained.detector import Detector, pinned
from concon_rules.perception.protocol import Pretrained

pytest.importorskip("transformers")

from concon_rules.perception.pretrained.model import Model

pytestmark = pytest.mark.usefixtures("detections")


def boat_on_water(shown):
    return int("boat" in shown and "water" in shown)


@pytest.fixture
def photos(tmp_path):
    write_photographs(tmp_path / "photos/train", boat_on_water)
    write_photographs(tmp_path / "photos/val", boat_on_water, 16, seed=1)
    return tmp_path / "photos"


@pytest.fixture
def own_detector(detector, tmp_path):
    return shutil.copytree(detector, tmp_path / "model")


@pytest.mark.figures
def test_every_command_works_on_photographs_and_needs_no_flag_after_fit(detector, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(detector.parent)
    output = succeeds("fit", "--data", photos, "--detector", detector.name, "--out", run := tmp_path / "run")
    assert parse_rule("a boat AND a water", (opened := Run.open(run)).learner.vocabulary_) == opened.rule
    assert opened.summary.average_accuracy == 1
    assert "pretrained detector" in output and "Warning" not in output
    monkeypatch.chdir(tmp_path)

    photograph(["boat", "water"], 7, size=(640, 480)).save("new.png")
    succeeds("predict", run, "new.png", "--out", "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "ID,TARGET\nnew,1\n"
    succeeds("perceive", run, "new.png", "--out", "scenes.json", "--sheet", "sheet.png")
    (scene,) = json.loads((tmp_path / "scenes.json").read_text())["scenes"]
    boat, (x, y, width, height) = next(one for one in scene["objects"] if one["category"] == "boat"), BOXES[0]
    assert boat["pixel_coords"] == pytest.approx([640 * x, 480 * y], abs=20)
    assert boat["bbox"][2:] == pytest.approx([640 * width, 480 * height], abs=30)
    assert boat["area"] == pytest.approx(boat["bbox"][2] * boat["bbox"][3] / (640 * 480), rel=0.01)
    assert (len(scene["objects"]), 0.9 < boat["confidence"] < 1) == (2, True)

    assert "new.png: positive" in succeeds("explain", run, "new.png", "--out", "why.png")
    left, top = (round(edge * 448 / 640) for edge in boat["bbox"][:2])
    assert Image.open("why.png").getpixel((left + 1, top + 40)) == (0x5D, 0xFF, 0x8F)

    succeeds("update", run, write_photographs(tmp_path / "later", boat_on_water, seed=2))
    assert Run.open(run).rule == opened.rule
    succeeds("report", run, "--out", "report")
    page = (tmp_path / "report/report.html").read_text()
    assert f"pretrained detector {detector.name} (revision {opened.summary.settings.detector_revision[:8]})" in page
    assert "data:image/jpeg" in page and str(detector.parent) not in page
    assert not list(run.glob("model/*.safetensors"))


def test_an_image_is_detected_once_under_any_name(detector, photos, tmp_path, detections):
    first = fit(photos, out=tmp_path / "first", detector=detector)
    images = [photograph(shown, at) for at, shown in enumerate(contents(48))]
    with mock.patch.object(Model, "detect", side_effect=AssertionError):
        second = fit(images, out=tmp_path / "second", labels=map(boat_on_water, contents(48)), detector=detector)
        assert second.rule == first.rule
        fit(None, out=tmp_path / "first", resume=True)
    seen = first.perceive(images)
    for at, entry in enumerate(detections.rglob("*.json")):
        entry.write_text(["", "[[1]]", '[["boat", 7, 0, 0, 1, 1]]'][at % 3])
    assert Run.open(first.path).perceive(images) == seen


def test_a_cache_that_cannot_be_written_costs_only_time(detector, photos, tmp_path, detections):
    detections.write_text("a file")
    with pytest.warns(ConconWarning, match="not cached.*HF_ASSETS_CACHE"):
        assert fit(photos, out=tmp_path / "run", detector=detector).summary.average_accuracy == 1


def test_a_run_keeps_to_the_model_that_it_was_fitted_with(own_detector, photos, tmp_path):
    run, new = fit(photos, out=tmp_path / "run", detector=own_detector).path, [photograph(["boat"], 99)]
    config = own_detector / "config.json"
    config.write_text(config.read_text().replace("boat", "ship"))
    with pytest.raises(ConconError, match="have changed since the run was fitted"):
        Run.open(run).predict(new)
    assert "ship" in str(fit(photos, out=tmp_path / "other", detector=own_detector).rule)
    shutil.rmtree(own_detector)
    with pytest.raises(ConconError, match="Put it back"):
        Run.open(run).predict(new)


def test_a_model_on_the_hub_is_fetched_at_the_runs_revision(detector, photos, tmp_path):
    snapshot = shutil.copytree(detector, tmp_path / ("c0ffee00" * 5))
    with mock.patch("huggingface_hub.snapshot_download", return_value=str(snapshot)) as download:
        run = fit(photos, out=tmp_path / "run", detector="some/model")
        Run.open(run.path).predict([photograph([], 99)])
        assert run.summary.settings.detector_revision == download.call_args.kwargs["revision"] == snapshot.name
        download.side_effect = OSError("No route to host. And much more.")
        message = refuses("fit", "--data", photos, "--detector", "some/model", "--out", tmp_path / "other")
    assert "some/model" in message and "(No route to host)" in message and "give its folder" in message
    assert not (tmp_path / "other").exists()


def _configure(folder, **settings):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | settings))


def test_no_kernels_are_taken_from_the_hub(own_detector):
    _configure(own_detector, attn_implementation="some/kernel")
    with mock.patch("socket.socket.connect", side_effect=SystemExit("fetched")):
        network = Model("tiny", own_detector, [], torch.device("cpu"))._network
    assert (network.use_kernels, network.config._attn_implementation) == (False, "sdpa")


def _as_a_pickle(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def _with_own_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))


def _without_its_head(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name: own.clone() for name, own in weights.items() if "class" not in name}, folder / "other.safetensors")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (_as_a_pickle, "no weights in safetensors"),
        (_with_own_code, "without remote code"),
        (_without_its_head, "lacks the weights class_labels"),
        (lambda folder: (folder / "model.safetensors").write_text("cut off"), "cannot be loaded"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "its processor's files"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "bert"}'), "is no object detector"),
        (lambda folder: _configure(folder, quantization_config={"quant_method": "mxfp4"}), "is quantised"),
        (shutil.rmtree, "is no folder"),
    ],
)
def test_a_model_that_cannot_be_used_safely_is_refused(damage, cause, own_detector, photos, tmp_path):
    damage(own_detector)
    with mock.patch("torch.load", side_effect=SystemExit("unpickled")):
        assert cause in refuses("fit", "--data", photos, "--detector", own_detector, "--out", tmp_path / "run")
    assert not (own_detector / "ran").exists()


def test_flags_that_do_not_go_together_are_refused(detector, photos, tmp_path):
    start, table = ("fit", "--out", tmp_path / "run", "--data"), tmp_path / "table.csv"
    table.write_text("label,size\n0,small\n1,large\n")
    with_it = *start, photos, "--detector", detector
    assert "Give --detector" in refuses(*start, photos, "--words", "boat")
    assert "Leave out --words" in refuses(*with_it, "--words", "boat")
    assert "Name what to look for" in refuses(*with_it, "--words", " , ")
    assert "leave out --world" in refuses(*with_it, "--world", "learn")
    assert "only the area" in refuses(*with_it, "--ignore", "category")
    assert "Leave out --detector" in refuses(*start, table, "--detector", detector)
    with mock.patch("concon_rules.perception.pretrained.files.find_spec", return_value=None):
        assert 'pip install ".[photos]"' in refuses(*with_it)
    assert "finds no object in any image" in refuses(*with_it, "--min-score", "0.999")
    succeeds(*with_it, "--ignore", "area")
    assert list(Run.open(tmp_path / "run").learner.vocabulary_) == ["category"]
    assert "was begun with detector" in refuses(*start, photos, "--resume", "--detector", "another/model")


def test_images_without_objects_are_no_fault(detector, tmp_path):
    shown = [[["boat"], ["bird"], [], [], []][at % 5] for at in range(40)]
    images = [photograph(own, at) for at, own in enumerate(shown)]
    summary = fit(images, out=tmp_path / "run", labels=[own == ["boat"] for own in shown], detector=detector).summary
    assert (summary.rule, summary.perception_doubts) == ("a boat", [])


def test_a_folder_in_yolos_layout_is_read_as_images(detector, tmp_path):
    rows = ["file_name,label"]
    for folder in ("images/train", "images/val", "labels/train"):
        (tmp_path / "data" / folder).mkdir(parents=True)
    for at, shown in enumerate(contents(48)):
        photograph(shown, at).save(tmp_path / f"data/images/{'train' if at < 40 else 'val'}/{at}.png")
        rows.append(f"{at}.png,{int('bird' in shown)}")
    (tmp_path / "data/data.yaml").write_text("train: images/train\nval: images/val\nnames: [other]\n")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    summary = fit(tmp_path / "data", out=tmp_path / "run", labels=tmp_path / "labels.csv", detector=detector).summary
    assert (summary.rule, summary.average_accuracy) == ("a bird", 1)


def test_an_open_vocabulary_detector_looks_for_the_words(tmp_path):
    folder, images = save_open_vocabulary(tmp_path / "owl"), [photograph(own) for own in contents(8)]
    with pytest.raises(ConconError, match="Give --words"):
        pinned(str(folder), [])
    for number, (given, words) in enumerate([("Boat, sea  gull,boat", ["boat", "sea gull"]), (["tree"], ["tree"])]):
        run = fit(images, out=tmp_path / str(number), labels=[0, 1] * 4, detector=folder, words=given)
        assert (run.summary.settings.words, run.summary.settings.detector_threshold) == (words, 0.1)
        assert set() < {one["category"] for scene in run.perceive(images) for one in scene["objects"]} <= {*words}


@pytest.mark.parametrize(
    ("threshold", "min_score", "presences"),
    [
        (0.5, 0, [0.9, 0.4, 0.1]),
        (0.1, 0, [81 / 82, 6 / 7, 0.5]),
        (0.5, 0.7, [0.9]),
        (0.5, 0.25, [27 / 28, 2 / 3]),
    ],
)
def test_a_score_becomes_a_probability_that_is_even_at_the_threshold(threshold, min_score, presences):
    perceiver = Detector(Pretrained("any", "revision", (), threshold, min_score), "cpu")
    perceiver._model = mock.Mock(detect=lambda _: [[ScoredBox("cat", s, 0, 0, 1, 1) for s in (0.9, 0.4, 0.1, 0.05)]])
    (percept,) = perceiver.perceive([photograph([])])
    assert [one.presence for one in percept.detections] == pytest.approx(presences)


def test_a_batch_gives_what_its_images_give_alone_and_an_object_counts_once(detector):
    model = Model("tiny", detector, [], torch.device("cpu"))
    images = [photograph(own, size=(40 + 9 * at, 48)) for at, own in enumerate(contents(8))]
    alone = model.detect(images)
    with mock.patch.dict("concon_rules.perception.pretrained.model._BATCH_SIZES", cpu=3):
        for one, other in zip(alone, model.detect(images), strict=True):
            assert np.allclose([box[1:] for box in sorted(one)], [box[1:] for box in sorted(other)], atol=1e-3)
    twice = torch.tensor([[0.0, 0, 10, 10], [1, 0, 10, 10], [1, 0, 10, 10], [30, 0, 50, 10]])
    result = {"boxes": twice, "scores": torch.tensor([0.8, 0.9, 0.7, 0.6]), "labels": torch.tensor([0, 0, 1, 0])}
    found = [(box.category, box.score, box.right) for box in model._boxes(result, (20, 40))]
    assert found == [("boat", 0.9, 0.25), ("bird", 0.7, 0.25), ("boat", 0.6, 1)]


@pytest.mark.slow
def test_a_real_detector_finds_the_person(tmp_path):
    name = "facebook/detr-resnet-50"
    try:
        pinned(name, [])
    except ConconError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error))
    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg")).convert("RGB")
    flower = Image.fromarray(load_sample_image("flower.jpg"))
    # Wide strips, which the model does not enlarge much.
    images = [Image.new("RGB", (1300, 260), "gray") for _ in range(16)]
    for at, image in enumerate(images):
        image.paste((portrait if at % 2 else flower).resize((230, 260)), (70 * at, 0))
    run = fit(images[:14], out=tmp_path / "run", labels=[0, 1] * 7, detector=name)
    assert len(run.summary.settings.detector_revision) == 40
    assert [one.label for one in Run.open(run.path).predict(images[14:], rule="a person")] == [0, 1]
    person = next(one for one in run.perceive(images[15:])[0]["objects"] if one["category"] == "person")
    assert person["pixel_coords"][0] == pytest.approx(70 * 15 + 115, abs=30)
    assert [one.label for one in run.predict(images[14:])] == [0, 1]
