"""That test examples were not trained on is measured, not assumed."""

import csv
import shutil
import warnings

import pytest
from commands import succeeds
from scenery import random_scenes

from concon_rules import ConconWarning, Run, fit
from concon_rules.reporting.text.wording import overlap_in_words

pytestmark = pytest.mark.usefixtures("lookup")


def leak(data, kind="images", suffix="png"):
    shutil.copy(data / f"strict/train/{kind}/t1/1/image_3.{suffix}", data / f"strict/test/{kind}/t0/1/copy.{suffix}")


def test_clean_data_gets_no_warning_and_the_report_says_what_was_compared(fitted):
    assert "Warning" not in fitted.output
    told = overlap_in_words(Run.open(fitted.path).summary)
    assert told == "None of the held-out images is the same file as a training image of t0, t1, t2."


def test_a_copied_image_is_named_by_every_command_that_scores(own_images, tmp_path):
    leak(own_images)
    shutil.copy(own_images / "strict/train/images/t2/0/image_0.png", own_images / "unconf/test/t0/image_1.png")
    data, run = ["--data", own_images], tmp_path / "run"
    naive = ["--method", "naive", "--epochs", 1, "--out", tmp_path / "sweep"]
    for output in (
        succeeds("fit", *data, "--out", run),
        succeeds("evaluate", run, *data),
        succeeds("compare", "--scenario", "strict", *data, *naive),
    ):
        assert (
            f"shares 1 of its images with the training data in {own_images}/strict/train/images/t1: t0/1/copy.png"
            in output
        )
    succeeds("report", run, tmp_path / "sweep", "--out", tmp_path / "report")
    assert "Too high: 2 held-out images also among the training" in (tmp_path / "report/tables.md").read_text()
    for told in (succeeds("explain", run), (tmp_path / "report/report.html").read_text()):
        assert "1 of the test images is also in the training data of t1, so their accuracy is too high" in told
        assert "1 of the unconfounded images is also in the training data of t2" in told
        assert "None of the held-out" not in told


def test_a_copied_scene_is_found(scenes, tmp_path):
    leak(data := shutil.copytree(scenes, tmp_path / "data"), "scenes", "json")
    with pytest.warns(ConconWarning, match="shares 1 of its scenes"):
        fit(data, "strict", tmp_path / "run", use_scenes=True)


def test_updating_on_test_images_or_scoring_training_images_warns(fitted, images, tmp_path):
    run = Run.open(shutil.copytree(fitted.path, tmp_path / "run"))
    with pytest.warns(ConconWarning, match="shares 200 of its images"):
        run.evaluate(images / "strict/train/images/t0")
    assert "shares 20 of its images" in succeeds("update", run.path, images / "strict/test/images/t0", "--data", images)


def test_a_task_that_was_not_compared_is_not_vouched_for(fitted, few_images, tmp_path):
    run = Run.open(shutil.copytree(fitted.path, tmp_path / "run"))
    run.update(shutil.copytree(few_images / "strict/train/images/t0", tmp_path / "later"))
    assert overlap_in_words(run.summary).endswith("of t0, t1, t2. The latest test sets were not compared with later.")


@pytest.mark.parametrize(
    ("words", "objects", "repeats", "warned"), [(3, 2, 1, False), (40, 2, 1, False), (40, 2, 1, True), (40, 3, 2, True)]
)
def test_scenes_that_recur_by_chance_are_no_leak(words, objects, repeats, warned, tmp_path):
    vocabulary = {"kind": [f"k{number}" for number in range(words)], "size": ["small", "large"]}
    train, fresh = (random_scenes(count, seed, vocabulary, objects) for count, seed in ((300, 0), (60, 1)))
    splits = {"train": train * repeats, "test": [scene[::-1] for scene in train[:60]] if warned else fresh}
    with (tmp_path / "table.csv").open("w", newline="") as file:
        rows = [
            [number, split, any(other["size"] == "large" for other in scene), *thing.values()]
            for split, scenes in splits.items()
            for number, scene in enumerate(scenes)
            for thing in scene
        ]
        csv.writer(file).writerows([["scene", "split", "label", *vocabulary], *rows])
    with warnings.catch_warnings(record=True, action="always") as caught:
        metrics = fit(tmp_path / "table.csv", out=tmp_path / "run").summary
    assert metrics.tasks[0].overlap.test > 0
    assert any("shares" in str(warning.message) for warning in caught) == warned
    assert ("chance" in overlap_in_words(metrics)) != warned
