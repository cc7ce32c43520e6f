"""What the commands write and print is to be had from Python."""

import json
import pickle
import re
from dataclasses import asdict, make_dataclass

import pytest
from commands import succeeds
from PIL import Image
from scenery import RULE

from concon_rules import ConconError, ConconWarning, Run, fit


def test_a_run_describes_itself_in_the_words_of_explain(fitted):
    run, printed = Run.open(fitted.path), succeeds("explain", fitted.path)
    assert printed.startswith(run.describe_task(0) + "\n\nTask 1")
    assert printed.endswith(f"{run.describe_rule()}\n{run.describe_scores()}\n")
    assert run.describe_rule(briefly=True) == f"Rule: {RULE}\n  It makes no error on the 600 training examples."
    for number in (3, -4, "t0", None):
        with pytest.raises(ConconError, match="has no task"):
            run.describe_task(number)


@pytest.mark.figures
def test_images_in_memory_give_the_same_files_as_on_disk(fitted, few_images, tmp_path):
    run, file = Run.open(fitted.path), few_images / "unconf/test/t0/image_1.png"
    image = Image.open(file)
    predictions = run.predict([image], "a cube", out=tmp_path / "p.csv")
    assert (predictions.rule, predictions.details) == ("a cube", tmp_path / "p.details.csv")
    assert (tmp_path / "p.csv").read_text() == f"ID,TARGET\nimage_0,{predictions[0].label}\n"
    assert pickle.loads(pickle.dumps(predictions)) == predictions

    scenes = run.perceive([image], out=tmp_path / "s.json", sheet=tmp_path / "s.png")
    assert json.loads((tmp_path / "s.json").read_text())["scenes"] == scenes
    assert scenes.quality["object_counts"] == {"4": 1}

    on_disk, in_memory = run.explain(file, [image], out=tmp_path / "why.png")
    assert on_disk.splitlines()[1:] == in_memory.splitlines()[1:]
    assert on_disk in succeeds("explain", run.path, file)
    assert min(Image.open(tmp_path / name).width for name in ("s.png", "why.png")) >= image.width


def test_python_is_guarded_against_overwriting_as_the_commands_are(fitted, own_images):
    run, file = Run.open(fitted.path), own_images / "unconf/test/t0/image_1.png"
    for write, cause in [
        (lambda: run.explain([file], out=file), "is an input"),
        (lambda: run.evaluate(own_images, out=run.path / "metrics.json"), "belongs to the run"),
        (lambda: run.predict(file, out=3), "not a path"),
    ]:
        with pytest.raises(ConconError, match=cause):
            write()


@pytest.mark.parametrize(("color", "meant"), [("yelow", "yellow"), ("rde", "red"), ("Grey", None), ("orange", None)])
def test_scenes_for_scoring_may_have_other_words_but_misspelt_ones_get_a_warning(
    color, meant, fitted, own_images, tmp_path
):
    file = own_images / "strict/test/scenes/t1/0/image_2.json"
    scene = json.loads(file.read_text())
    scene["objects"][0]["color"] = color
    file.write_text(json.dumps(scene))
    if meant is None:
        assert Run.open(fitted.path).evaluate(own_images, score_scenes=True)["perception"]["color"] > 0.9
        return
    message = f"{file} has the color {color!r}. If {meant!r} was meant"
    with pytest.warns(ConconWarning, match=re.escape(message)):
        Run.open(fitted.path).evaluate(own_images, score_scenes=True)
    with pytest.warns(ConconWarning, match=re.escape(message)):
        fit(own_images, "strict", tmp_path / "run", score_scenes=True)


def test_results_serve_wherever_plain_lists_and_dicts_do(fitted, few_images):
    run, images = Run.open(fitted.path), few_images / "unconf"
    study = make_dataclass("Study", ["predictions", "scenes"])(run.predict(images), run.perceive(images))
    assert list(map(len, asdict(study).values())) == [12, 12]
    evaluation = run.evaluate(few_images)
    assert type(evaluation) is dict
    assert run.describe_scores(evaluation) in succeeds("evaluate", fitted.path, "--data", few_images)


def test_the_summary_is_the_metrics_as_records_and_a_copy(looked_up_run):
    run = Run.open(looked_up_run.path)
    summary, metrics = run.summary, run.metrics()
    assert list(vars(summary)) == list(metrics)
    assert (summary.memory.bytes, summary.history[-1].rule) == (metrics["memory"]["bytes"], run.rule)
    summary.tasks[-1].scores.clear()
    assert run.metrics() == metrics
