"""The main job through the command line, on images."""

import csv
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from commands import in_new_process, refuses, succeeds
from PIL import Image
from readme import assert_prints_what_the_readme_shows
from safetensors.numpy import load_file
from scenery import RULE

from concon_rules import RuleLearner, Run, fit
from concon_rules.datasets import entries
from concon_rules.datasets.layouts import SAMPLE


def rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def agreement(one, other):
    assert [row[0] for row in rows(one)] == [row[0] for row in rows(other)]
    return np.mean([a == b for a, b in zip(rows(one)[1:], rows(other)[1:], strict=True)])


@pytest.mark.figures
@pytest.mark.slow
@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
def test_a_real_fit_of_the_bundled_sample_finds_its_rule(scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = succeeds("fit", "--scenario", scenario, "--out", "run")
    assert "\nRule: a green cylinder AND a cube\n" in output
    if scenario == "strict":
        assert_prints_what_the_readme_shows(output)
    with zipfile.ZipFile(SAMPLE) as archive:
        answers = Path(archive.extract("truth/labels.csv"))
    right = agreement(tmp_path / "run/sample-predictions.csv", answers)
    assert right >= 0.95
    assert f"Accuracy on the unconfounded images: {right:.1%}" in output


@pytest.mark.slow
def test_the_networks_teach_themselves_from_class_labels_alone(images, tmp_path):
    result = in_new_process("fit", "--scenario", "strict", "--data", images, "--out", tmp_path, "--effort", 0.6)
    assert f"Rule: {RULE}\n" in result.stdout, result.stderr
    assert agreement(tmp_path / "labels.csv", images.parent / "truth/labels.csv") >= 0.9
    run = Run.open(tmp_path)
    assert min(run.metrics()["accuracy"][-1]) >= 0.85
    scores = run.evaluate(images, score_scenes=True)["perception"]
    assert min(scores[name] for name in ("recall", "precision", "shape", "color", "size")) > 0.9


def test_fit_finds_the_rule_and_writes_a_submission(fitted, images):
    assert f"Rule: {RULE}\n" in fitted.output
    assert "dropped a large object: contradicted by task 1" in fitted.output
    assert "kaggle competitions submit concon -f" in fitted.output
    assert agreement(fitted.path / "labels.csv", images.parent / "truth/labels.csv") == 1
    metrics = json.loads((fitted.path / "metrics.json").read_text())
    assert metrics["rule"] == RULE
    assert np.shape(metrics["accuracy"]) == (3, 3)
    assert metrics["accuracy"][-1] == [1, 1, 1]


def test_memory_counts_every_byte_of_the_model_but_the_weights(fitted):
    memory = Run.open(fitted.path).metrics()["memory"]
    sizes = {path.name: path.stat().st_size for path in (fitted.path / "model").iterdir()}
    assert memory["bytes"] == sum(sizes.values()) - sizes["weights-3.safetensors"] < 50_000


def test_by_default_a_few_scenes_are_kept_as_objects_and_no_pixel(fitted):
    run = Run.open(fitted.path)
    assert run.metrics()["memory"]["exemplars"] == run.learner.n_exemplars_ == RuleLearner().buffer_size
    assert len(load_file(fitted.path / "model/cutouts-3.safetensors")["pixels"]) == 0


@pytest.mark.parametrize("scenario", ["strict", "disjoint"])
def test_without_a_buffer_nothing_is_kept_and_the_rule_is_still_found(scenario, scenes, tmp_path):
    metrics = fit(scenes, scenario, tmp_path, buffer_size=0, use_scenes=True).metrics()
    assert (metrics["rule"], metrics["certain"], metrics["memory"]["exemplars"]) == (RULE, True, 0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_a_new_process_predicts_what_fit_did(few_images, tmp_path):
    run = fit(few_images, "strict", tmp_path / "run", effort=0.04).path
    result = in_new_process(
        "predict", run, few_images / "unconf", "--out", "again.csv", "--details", "why.csv", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "again.csv").read_bytes() == (run / "labels.csv").read_bytes()
    for _, target, probability, reason, *_ in rows(tmp_path / "why.csv")[1:]:
        assert (float(probability) > 0.5) == (target == "1")
        assert reason


def test_a_rule_given_by_the_user_is_used_and_recorded(fitted, images, tmp_path):
    out = tmp_path / "mine.csv"
    assert "given by you" in succeeds(
        "predict", fitted.path, images / "unconf", "--out", out, "--rule", "small or large"
    )
    assert {row[1] for row in rows(out)[1:]} == {"1"}
    assert rows(tmp_path / "mine.details.csv")[1][-2:] == ["an object", "user"]
    succeeds("evaluate", fitted.path, "--data", images, "--rule", "red", "--out", tmp_path / "red.json")
    result = json.loads((tmp_path / "red.json").read_text())
    assert (result["rule"], result["rule_source"]) == ("a red object", "user")
    assert result["scores"]["t2"]["accuracy"] > 0.9 > result["scores"]["t0"]["accuracy"]


def test_evaluate_scores_perception_and_answers_only_when_asked(fitted, images):
    run = Run.open(fitted.path)
    plain = run.evaluate(images)
    assert [score["accuracy"] for score in plain["scores"].values()] == run.metrics()["accuracy"][-1]
    assert plain["perception"] is None
    asked = run.evaluate(images, labels=images.parent / "truth/labels.csv", score_scenes=True)
    assert asked["scores"]["unconfounded"]["accuracy"] >= 0.9
    assert min(asked["perception"][name] for name in ("recall", "precision", "shape", "color", "size")) > 0.9


@pytest.mark.figures
def test_perceive_gives_places_in_the_images_own_pixels(trained, images, tmp_path):
    original = Image.open(images / "unconf/test/t0/image_1.png")
    original.save(tmp_path / "a.png")
    original.resize((672, 672), Image.Resampling.LANCZOS).crop((0, 96, 672, 576)).save(tmp_path / "b.png")
    succeeds("perceive", trained, tmp_path, "--out", tmp_path / "out/s.json", "--sheet", tmp_path / "out/s.png")
    small, wide = (
        np.array(sorted(thing["pixel_coords"] for thing in scene["objects"]))
        for scene in json.loads((tmp_path / "out/s.json").read_text())["scenes"]
    )
    truth = json.loads((images.parent / "truth/scenes.json").read_text())["scenes"][0]["objects"]
    assert small == pytest.approx(np.array(sorted(thing["pixel_coords"][:2] for thing in truth)), abs=4)
    assert wide == pytest.approx(small * 3 - [0, 96], abs=5)
    assert Image.open(tmp_path / "out/s.png").width > 800


@pytest.mark.figures
def test_explain_tells_the_history_and_marks_the_objects(fitted, images, tmp_path):
    assert "dropped a red object" in succeeds("explain", fitted.path)
    positive, negative = (images / f"strict/test/images/t0/{label}/image_0.png" for label in (1, 0))
    assert "missing a " in succeeds("explain", fitted.path, negative)
    assert "a sphere is object" in succeeds("explain", fitted.path, positive, "--out", tmp_path / "why.png")
    assert (np.asarray(Image.open(tmp_path / "why.png"))[:448] == (0x5D, 0xFF, 0x8F)).all(axis=2).sum() > 100


def test_an_empty_image_gets_its_row_and_a_formula_stays_text(trained, tmp_path):
    for name in ("=cmd()", "@sum", "image_10", "image_2"):
        Image.new("RGB", (224, 224), (125, 124, 122)).save(tmp_path / f"{name}.png")
    output = succeeds("predict", trained, tmp_path, "--out", tmp_path / "out.csv")
    assert rows(tmp_path / "out.csv")[1:] == [["'=cmd()", "0"], ["'@sum", "0"], ["image_2", "0"], ["image_10", "0"]]
    assert "4 of 4 images are blank" in output


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
@pytest.mark.usefixtures("two_threads")
def test_fit_is_update_in_a_loop_and_never_needs_an_earlier_task(few_images, own_images, tmp_path):
    options = {"effort": 0.05, "buffer_size": 20, "seed": 3}
    whole = fit(few_images, "strict", tmp_path / "whole", **options)
    lone = tmp_path / "lone/strict/train/images"
    lone.mkdir(parents=True)
    shutil.move(own_images / "strict/train/images/t0", lone)
    fit(tmp_path / "lone", "strict", tmp_path / "steps", **options)
    shutil.rmtree(lone)
    for name in ("t1", "t2"):
        succeeds("update", tmp_path / "steps", own_images / "strict/train/images" / name)
        shutil.rmtree(own_images / "strict/train/images" / name)
    for part in ("learner-3.json", "weights-3.safetensors", "cutouts-3.safetensors"):
        assert (tmp_path / "steps/model" / part).read_bytes() == (tmp_path / "whole/model" / part).read_bytes()
    # So brief a training misreads the tasks, and cut-outs then keep their share of the buffer.
    cutouts = len(load_file(tmp_path / "whole/model/cutouts-3.safetensors")["pixels"])
    assert (whole.metrics()["memory"]["exemplars"], whole.learner.n_exemplars_, cutouts) == (20, 8, 12)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_scene_json_is_read_only_when_asked_and_the_run_records_it(few_images, tmp_path, monkeypatch):
    read, original = [], entries.Entry.read
    monkeypatch.setattr(entries.Entry, "read", lambda entry: read.append(entry.path.suffix) or original(entry))
    fit(few_images, "strict", tmp_path / "plain", effort=0.01)
    assert set(read) == {".png"}
    output = succeeds(
        "fit",
        "--scenario",
        "strict",
        "--data",
        few_images,
        "--out",
        tmp_path / "told",
        "--effort",
        0.01,
        "--use-scenes",
        "--score-scenes",
    )
    assert "outside the challenge's rules" in output
    metrics = Run.open(tmp_path / "told").metrics()
    assert metrics["settings"]["use_scenes"]
    assert "recall" in metrics["tasks"][-1]["scene_scores"]


def test_images_that_are_not_clevr_get_no_rule(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(12):
        path = tmp_path / f"data/strict/train/t0/{number % 2}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).resize((224, 224), Image.Resampling.BICUBIC).save(
            path
        )
    assert "do not look like CLEVR" in refuses(
        "fit", "--scenario", "strict", "--data", tmp_path / "data", "--out", tmp_path / "run"
    )


@pytest.mark.usefixtures("lookup")
def test_without_data_it_says_that_it_uses_the_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = succeeds("fit", "--scenario", "disjoint")
    assert "bundled sample" in output
    assert "kaggle competitions download" in output
    assert "competitions submit" not in output
    assert len(rows(tmp_path / "runs/disjoint-1/sample-predictions.csv")) == 201
    assert not (tmp_path / "runs/disjoint-1/labels.csv").exists()
    assert re.search(r"Accuracy on the unconfounded images: [0-9.]+% \([0-9]+/200;", output)


@pytest.fixture
def sample_answers(images, tmp_path, monkeypatch, lookup):
    """`images` stand in for the bundled sample, since they can be looked up. The test may change their answers."""
    answers = shutil.copy(images.parent / "truth/labels.csv", tmp_path / "answers.csv")
    monkeypatch.setattr("concon_rules.runs.fit.SAMPLE", images)
    monkeypatch.setattr("concon_rules.runs.fit.SAMPLE_ANSWERS", answers)
    return answers


def test_the_samples_answers_change_nothing_but_the_score(sample_answers, tmp_path):
    right = fit(None, "strict", tmp_path / "right")
    header, *answers = rows(sample_answers)
    sample_answers.write_text("\n".join([",".join(header), *(f"{name},{1 - int(label)}" for name, label in answers)]))
    wrong = fit(None, "strict", tmp_path / "wrong")
    assert [run.metrics()["unconfounded_accuracy"] for run in (right, wrong)] == [1, 0]
    assert right.learner.to_json() == wrong.learner.to_json()
    assert rows(right.path / "sample-predictions.csv") == rows(wrong.path / "sample-predictions.csv")


@pytest.mark.usefixtures("sample_answers")
def test_the_samples_answers_are_not_applied_to_other_data_with_the_same_ids(images, tmp_path):
    def stop(run):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(None, "strict", tmp_path / "run", on_task=stop)
    assert fit(images, "strict", tmp_path / "run", resume=True).metrics()["unconfounded_accuracy"] is None
    assert fit(images, "strict", tmp_path / "own").metrics()["unconfounded_accuracy"] is None


@pytest.mark.usefixtures("sample_answers")
def test_the_samples_score_goes_with_an_update_and_returns_with_its_undoing(few_images, tmp_path):
    run = fit(None, "strict", tmp_path / "run")
    run.update(few_images / "strict/train/images/t0")
    assert run.metrics()["unconfounded_accuracy"] is None
    run.undo()
    assert run.metrics()["unconfounded_accuracy"] == 1


def test_a_run_of_the_sample_that_was_not_scored_is_scored_by_resuming_it(sample_answers, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("concon_rules.runs.fit.SAMPLE_ANSWERS", None)
        assert fit(None, "strict", tmp_path / "run").metrics()["unconfounded_accuracy"] is None
    assert "unconfounded images: 100.0%" in succeeds("fit", "--out", tmp_path / "run", "--resume")
