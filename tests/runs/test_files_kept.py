"""A command deletes or overwrites only what it wrote, and nobody has edited."""

import json
import os
import shutil
from unittest import mock

import pytest
from commands import refuses, succeeds
from undrawn import undrawn

from concon_rules import Run, fit
from concon_rules.reporting import page
from concon_rules.runs import store
from concon_rules.support import files
from concon_rules.support.files import write_csv, write_submission
from concon_rules.support.outputs import LEDGER

pytestmark = pytest.mark.usefixtures("lookup")


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def plant(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def run(looked_up_run, tmp_path):
    return shutil.copytree(looked_up_run.path, tmp_path / "run")


@pytest.mark.parametrize(
    "name",
    [
        "model/weights-best.safetensors",
        "model/learner-1.json",
        "evidence/task-0.json",
        "perception.png",
        "metrics.json",
        ".settings.json",
        ".lock",
    ],
)
def test_fit_leaves_a_folder_with_the_users_file_as_it_was(name, scenes, tmp_path):
    mine = plant(tmp_path / name)
    assert name.split("/")[0] in refuses(
        "fit", "--scenario", "strict", "--data", scenes, "--use-scenes", "--out", tmp_path
    )
    assert contents(tmp_path) == {mine: b"mine"}


def test_files_added_to_a_run_survive_its_later_saves(run, few_images):
    names = (
        "weights-best.safetensors",
        "weights-1.safetensors",
        "learner-notes.json",
        ".my.partial",
        "../.settings.json",
    )
    mine = [plant(run / "model" / name) for name in names]
    succeeds("update", run, few_images / "strict/train/images/t0")
    succeeds("revise", run, "--shortcut", "gray")
    assert [path.read_text() for path in mine] == ["mine"] * len(mine)
    own = {"run.json", "learner-4-r1.json", "weights-4.safetensors", "cutouts-4.safetensors"}
    assert {path.name for path in (run / "model").iterdir()} - set(names) == own


def test_a_file_with_the_name_of_a_later_part_is_not_overwritten(run, few_images):
    for name in ("weights-4.safetensors", "learner-3-r1.json"):
        plant(run / "model" / name)
    before = contents(run)
    assert "weights-4.safetensors is not one of" in refuses("update", run, few_images / "strict/train/images/t0")
    assert "learner-3-r1.json is not one of" in refuses("revise", run, "--shortcut", "gray")
    assert contents(run) == before


def test_what_a_stopped_first_task_left_is_taken_over(scenes, tmp_path):
    with mock.patch.object(store.Model, "manifest", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        fit(scenes, "strict", tmp_path, use_scenes=True)
    assert (tmp_path / "model/learner-1.json").exists()
    assert "fit --resume" in refuses("explain", tmp_path)
    succeeds("fit", "--out", tmp_path, "--resume")
    assert {path.name for path in (tmp_path / "model").iterdir()} == {"run.json", "learner-3.json"}


def test_fit_does_not_predict_over_its_label_file(run, images):
    shutil.copy(images.parent / "truth/labels.csv", run)
    assert "is an input" in refuses("fit", "--out", run, "--resume", "--labels", run / "labels.csv")


def test_resuming_removes_no_empty_folder_of_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/strict-mine").mkdir(parents=True)
    assert "nothing to resume" in refuses("fit", "--scenario", "strict", "--resume")
    assert (tmp_path / "runs/strict-mine").is_dir()


def test_a_refused_folder_gains_nothing(tmp_path):
    mine = plant(tmp_path / "notes.txt")
    assert "other files" in refuses("generate", "--rule", "a cube", "--train", 1, "--scenes-only", "--out", tmp_path)
    assert contents(tmp_path) == {mine: b"mine"}


IMAGE, SCENE = "concon/unconf/test/t0/image_1.png", "concon/strict/test/scenes/t0/0/image_0.json"


@pytest.mark.parametrize(
    "command",
    [
        f"perceive run {SCENE} --out {SCENE}",
        f"perceive run concon/strict/test/scenes/t0 --out {SCENE}",
        f"perceive run concon/unconf --out new.json --sheet {IMAGE}",
        f"perceive run concon --out {SCENE}",
        "perceive run concon --out new.json --sheet concon/strict/train/images/t0/0/image_0.png",
        "perceive run concon/unconf --out new.json --sheet run/perception.png",
        "perceive run concon/unconf --out run/evidence/task-0.json",
        "perceive run concon/unconf --out run/.settings.json",
        f"explain run concon/unconf --out {IMAGE}",
        f"explain run {IMAGE} --out concon/strict/../unconf/test/t0/image_1.png",
        "evaluate run --data concon --out run/metrics.json",
        "evaluate run --data concon --out run/model/run.json",
        "evaluate run --data concon --out other/metrics.json",
        "evaluate run --data concon --out link.json",
        f"evaluate run --data concon --out {SCENE}",
        f"evaluate run --data concon/strict --out {SCENE.replace('test', 'train')}",
        "evaluate run --data concon --labels labels.json --out labels.json",
        "predict run table.csv --out table.csv",
        "predict run table.csv --out hard-link.csv",
        "predict run table.csv --out new.csv --details table.csv",
    ],
)
def test_an_input_or_a_runs_own_file_is_never_an_output(command, run, own_images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run, "other")
    (tmp_path / "link.json").symlink_to(run / "metrics.json")
    plant(tmp_path / "labels.json", "ID,TARGET\n")
    os.link(plant(tmp_path / "table.csv", "scene,size,color,material,shape\na,small,red,metal,cube"), "hard-link.csv")
    before = contents(tmp_path)
    assert "Write to another file" in refuses(*command.split())
    assert contents(tmp_path) == before


OUTPUTS = {
    "out.csv": "predict run concon/unconf --out out.csv",
    "why.csv": "predict run concon/unconf --out p.csv --details why.csv",
    "out.json": "evaluate run --data concon --out out.json",
    "scenes.json": "perceive run concon/unconf --out scenes.json",
    "sheet.png": "perceive run concon/unconf --out s.json --sheet sheet.png",
    "why.png": f"explain run {IMAGE} --out why.png",
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_replaces_only_an_earlier_one_that_is_unedited(name, run, own_images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, path = OUTPUTS[name].split(), plant(tmp_path / name)
    assert "holds no earlier" in refuses(*command)
    assert path.read_text() == "mine"
    path.write_text("")
    succeeds(*command)
    succeeds(*command)
    path.write_bytes(edited := path.read_bytes() + b"\n")
    assert "changed since it was written" in refuses(*command)
    assert path.read_bytes() == edited
    if path.suffix != ".png":  # as in a copy of the folder without its hidden files
        (tmp_path / LEDGER).unlink()
        succeeds(*command)


def test_resuming_keeps_predictions_that_were_edited(run):
    (run / "labels.csv").write_text(edited := (run / "labels.csv").read_text().replace(",1", ",0", 1))
    assert "changed since it was written" in refuses("fit", "--out", run, "--resume")
    assert (run / "labels.csv").read_text() == edited


@pytest.mark.parametrize("since", ["nothing", "edited", "moved", "saved without digests"])
def test_no_label_file_that_a_run_learned_from_is_replaced(since, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for task in "ab":
        rows = [(f"{task}{at}", kind) for at, kind in enumerate(["cat", "dog", "cow"][task == "a" :] * 5)]
        write_csv(tmp_path / f"{task}.csv", [("scene", "kind"), *rows])
        write_submission(tmp_path / f"{task}-labels.csv", [n for n, _ in rows], [int(k == "dog") for _, k in rows])
    run = fit("a.csv", out="run", labels="a-labels.csv").update("b.csv", labels="b-labels.csv")
    monkeypatch.chdir(plant(tmp_path / "elsewhere/notes.txt").parent)
    labels = [tmp_path / "a-labels.csv", tmp_path / "b-labels.csv"]
    if since == "saved without digests":
        manifest = tmp_path / "run/model/run.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"inputs": []}))
        del labels[1]
    for path in labels:
        path.write_text(path.read_text() + "c1,0\n" * (since == "edited"))
        path = path.rename(path.with_stem("renamed")) if since == "moved" else path
        assert "the run learned from" in refuses("predict", tmp_path / run.path, tmp_path / "a.csv", "--out", path)
    for _ in range(2):  # these equal the labels to the byte
        succeeds("predict", tmp_path / run.path, tmp_path / "a.csv", "--out", "a-labels.csv")


def test_a_details_file_is_rewritten_only_if_predict_wrote_it(run, few_images, tmp_path):
    predict, details = ["predict", run, few_images / "unconf", "--out", tmp_path / "p.csv"], tmp_path / "p.details.csv"
    plant(details)
    succeeds(*predict)
    assert "--details" in refuses(*predict, "--rule", "a cube")
    assert details.read_text() == "mine"
    details.unlink()
    succeeds(*predict, "--rule", "a cube")
    succeeds(*predict)
    assert details.read_text().endswith(",learned\n")


def test_a_report_removes_its_own_outdated_figures_and_no_other_file(run, tmp_path):
    out, second = tmp_path / "out", shutil.copytree(run, tmp_path / "second")
    mine = [plant(out / name) for name in ("second-loss.pdf", "buffer-size.pdf")]
    succeeds("report", run, second, "--out", out)
    mine.append(plant(out / "second-typical.pdf"))
    succeeds("report", run, "--out", out)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert not (out / "second-hypotheses.pdf").exists()


@pytest.fixture(scope="module")
def earlier_report(looked_up_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    with undrawn():
        succeeds("report", looked_up_run.path, "--out", out)
    return out


@pytest.mark.parametrize("name", ["tables.tex", "report.html", "run-hypotheses.pdf"])
@pytest.mark.parametrize("earlier", ["no report", "a report", "a report without a ledger"])
def test_a_report_overwrites_no_file_that_the_user_wrote_or_edited(name, earlier, earlier_report, run, tmp_path):
    out = tmp_path / "out"
    if earlier != "no report":
        shutil.copytree(earlier_report, out)
    if earlier == "a report without a ledger":
        (out / ".concon-report.json").unlink()
    plant(out / name)
    before = contents(out)
    assert name in refuses("report", run, "--out", out)
    assert contents(out) == before


def test_a_report_replaces_one_that_was_stopped(earlier_report, run, tmp_path):
    out, write = shutil.copytree(earlier_report, tmp_path / "out"), files.write_file
    Run.open(run).revise(shortcut="gray")

    def stop_after_one(path, content):
        write(path, content)
        raise OSError("stopped")

    with mock.patch.object(page, "write_file", stop_after_one):
        refuses("report", run, "--out", out)
    succeeds("report", run, "--out", out)
    assert "corrections" in (out / "tables.md").read_text()


def test_other_files_with_our_names_make_no_run_and_no_comparison(run, scenes, tmp_path):
    plant(tmp_path / ".settings.json", "{}")
    for out in (tmp_path / "metrics.json", run / "comparison.json"):
        succeeds("evaluate", run, "--data", scenes, "--out", out)
    succeeds("report", run, "--out", tmp_path / "report")


@pytest.mark.parametrize("place", ["unconf", "strict/unconf"])
def test_the_unconfounded_scenes_of_a_scenario_are_inputs_too(run, scenes, tmp_path, place):
    data = shutil.copytree(scenes, tmp_path / "data")
    scene = (data / "unconf").rename(data / place) / "test/scenes/t0/image_1.json"
    assert "would be overwritten" in refuses("evaluate", run, "--data", data / "strict", "--out", scene)


def test_resuming_a_finished_run_keeps_its_details_true(run, images):
    succeeds("predict", run, images / "unconf", "--out", run / "labels.csv", "--rule", "a red object")
    succeeds("fit", "--out", run, "--resume")
    assert (run / "labels.details.csv").read_text().endswith(",learned\n")
