import csv
import json
import math
import os
import shutil
from unittest import mock

import pytest
import torch
from commands import refuses, succeeds

from concon_rules import ConconError, ConconWarning, generate
from concon_rules.baselines import compare, consistency, jobs
from concon_rules.baselines.methods import NAMES
from concon_rules.baselines.methods.plain import EWC


def results(out):
    return list(csv.DictReader((out / "results.csv").read_text().splitlines()))


@pytest.mark.slow
@pytest.mark.figures
@pytest.mark.usefixtures("lookup")
def test_compare_runs_every_method_and_report_shows_it(few_images, tmp_path):
    labels = few_images.parent / "truth/labels.csv"
    options = ["--scenario", "strict", "--data", few_images, "--epochs", 1, "--labels", labels]
    output = succeeds("compare", *options, "--out", tmp_path / "out")
    assert "outside the challenge's rules" in output
    assert "told which the confounders are" in output
    assert [row["method"] for row in results(tmp_path / "out")] == NAMES
    for row in results(tmp_path / "out"):
        lines = zip(
            (tmp_path / "out" / row["predictions"]).read_text().split(), labels.read_text().split(), strict=True
        )
        assert float(row["unconfounded_accuracy"]) == pytest.approx((sum(a == b for a, b in lines) - 1) / 12)
    succeeds("report", tmp_path / "out", "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert "igcl, seed 0: concepts across tasks" in page
    assert "in2, seed 0: the strongest final weights" in page


def test_a_comparison_on_the_sample_is_scored_by_its_answers(few_images, tmp_path, monkeypatch):
    monkeypatch.setattr("concon_rules.baselines.data.SAMPLE", few_images)
    monkeypatch.setattr("concon_rules.baselines.comparison.SAMPLE", few_images)
    monkeypatch.setattr("concon_rules.baselines.comparison.SAMPLE_ANSWERS", few_images.parent / "truth/labels.csv")
    (row,) = compare(None, "strict", out=tmp_path / "out", methods="naive", epochs=1).rows
    assert row["counts"]["unconfounded_accuracy"][1] == 12
    succeeds("report", tmp_path / "out", "--out", tmp_path / "report")
    lead = (tmp_path / "report/report.html").read_text().split("<table")[0]
    assert f"<dt>naive</dt><dd>{row['unconfounded_accuracy']:.1%}" in lead


def test_a_failed_job_loses_no_other_and_a_finished_one_is_not_run_again(few_images, tmp_path, monkeypatch):
    arguments = ["compare", "--scenario", "strict", "--data", few_images, "--epochs", 1, "--out", tmp_path]
    arguments += ["--method", "naive", "--method", "ewc", "--method", "joint"]
    with monkeypatch.context() as patch:
        patch.setattr(EWC, "learn", lambda *_: math.sqrt(-1))
        assert "ewc, seed 0: ValueError" in refuses(*arguments)
    assert [row["method"] for row in results(tmp_path)] == ["naive", "joint"]
    ran, original = [], jobs._run_baseline
    monkeypatch.setattr(jobs, "_run_baseline", lambda *job: ran.append(job[2:]) or original(*job))
    succeeds(*arguments)
    assert (ran, len(results(tmp_path))) == ([("ewc", 0)], 3)
    assert "other settings" in refuses(*arguments, "--epochs", 2)
    assert "no method 'rmnd'" in refuses(*arguments, "--method", "rmnd")


@pytest.mark.slow
@mock.patch.dict(os.environ)  # Dask sets thread counts there
@pytest.mark.parametrize("workers", [1, 2])
def test_a_sweep_runs_on_a_local_dask_cluster(workers, few_images, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = ["--method", "naive", "--seeds", 2, "--epochs", 1, "--scheduler", cluster.scheduler_address]
        succeeds("compare", "--scenario", "strict", "--data", few_images, "--out", tmp_path, *options)
        assert cluster.scheduler.n_tasks >= 2
    assert [row["seed"] for row in results(tmp_path)] == ["0", "1"]


@pytest.mark.figures
def test_consistency_writes_scores_correlations_and_a_picture(few_images, tmp_path):
    succeeds(
        "consistency",
        "--scenario",
        "strict",
        "--data",
        few_images,
        "--task",
        "t2",
        "--runs",
        1,
        "--epochs",
        2,
        "--out",
        tmp_path,
    )
    result = json.loads((tmp_path / "consistency.json").read_text())
    assert result["tasks"] == ["t2", "t0"]
    assert [len(row) for row in result["spearman"].values()] == [2] * 7
    scores = [float(row["c_score"]) for row in csv.DictReader((tmp_path / "cscores.csv").read_text().splitlines())]
    assert len(scores) == 48
    assert scores[0] == min(scores) < max(scores)
    assert (tmp_path / "least-consistent.png").exists()


@pytest.fixture
def three_classes(few_images, tmp_path):
    """One task in the layout of class folders, whose names need not sort as they were made."""
    sources = {"zebra": "t0/0", "ant": "t0/1", "Éland": "t2/1"}
    for split in ("train", "test"):
        for name, source in sources.items():
            shutil.copytree(few_images / "strict" / split / "images" / source, tmp_path / "data" / split / name)
    return tmp_path / "data"


@pytest.mark.slow
@pytest.mark.figures
@pytest.mark.usefixtures("lookup")
def test_compare_takes_class_folders_and_several_classes(three_classes, tmp_path):
    shutil.copytree(three_classes / "test", three_classes / "unconf")
    for path in list((three_classes / "unconf").glob("*/*.png")):
        path.rename(path.with_stem(f"{path.parent.name}-{path.stem}"))
    methods = ["replay", "ewc", "rmdn", "igcl-part-replay", "in2-replay"]
    done = compare(
        three_classes, out=tmp_path / "out", methods=methods, epochs=1, confounders="at least two red objects"
    )
    assert (done.failures, [row["method"] for row in done.rows]) == ([], ["rules", *methods])
    for row in done.rows:
        with (tmp_path / "out" / row["predictions"]).open(encoding="utf-8") as file:
            right = sum(line["ID"].startswith(line["TARGET"]) for line in csv.DictReader(file))
        assert row["counts"]["accuracy_t0"] == row["counts"]["unconfounded_accuracy"] == [right, 12]
        assert row["accuracy_t0"] == row["unconfounded_accuracy"] == pytest.approx(right / 12)
    assert {unit["label"] for unit in done.rows[-1]["details"]["weights"]} == {"zebra", "ant", "Éland"}
    succeeds("report", tmp_path / "out", "--out", tmp_path / "report")


def test_rmdn_is_not_told_the_challenges_confounders_of_other_data(three_classes, tmp_path, monkeypatch):
    assert "Give --confounder" in refuses(
        "compare", "--data", three_classes, "--method", "rmdn", "--out", tmp_path / "a"
    )
    ran = []
    monkeypatch.setattr("concon_rules.baselines.comparison.run_job", lambda _, *job: ran.append(job[0]) or (*job, None))
    with pytest.warns(ConconWarning, match="Left out rmdn"):
        compare(three_classes, out=tmp_path / "b")
    assert ran == [name for name in NAMES if name != "rmdn"]


def test_one_test_set_may_serve_all_the_tasks(few_images, tmp_path):
    shutil.copytree(few_images / "strict/train/images", tmp_path / "data/train")
    options = ["--data", tmp_path / "data", "--method", "naive", "--epochs", 1, "--out", tmp_path / "out"]
    assert "no test or val images" in refuses("compare", *options)
    shutil.copytree(few_images / "strict/test/images/t0", tmp_path / "data/test")
    for number, path in enumerate(sorted((tmp_path / "data/test").glob("*/*.png"))):
        path.rename(path.with_stem(f"picture_{number}"))
    succeeds("compare", *options)
    (row,) = results(tmp_path / "out")
    assert (row["accuracy_t0"], row["average_accuracy"]) == ("", "")
    assert 0 <= float(row["unconfounded_accuracy"]) <= 1
    succeeds("report", tmp_path / "out", "--out", tmp_path / "report")


def test_a_label_file_may_label_and_split_a_folder_of_images(three_classes, tmp_path):
    (tmp_path / "flat").mkdir()
    rows = [["ID", "TARGET", "split"]]
    for number, path in enumerate(sorted(three_classes.glob("*/*/*.png"))):
        shutil.copy(path, tmp_path / f"flat/{number}.png")
        rows.append([str(number), path.parent.name, path.parent.parent.name])
    (tmp_path / "labels.csv").write_text("\n".join(map(",".join, rows)), encoding="utf-8")
    done = compare(tmp_path / "flat", out=tmp_path / "out", labels=tmp_path / "labels.csv", methods="naive", epochs=1)
    assert (done.failures, done.rows[0]["counts"]["average_accuracy"][1]) == ([], 12)


def test_answers_may_be_given_after_the_jobs_have_run_but_mirroring_may_not_change(few_images, tmp_path):
    options = {"out": tmp_path, "methods": ["naive"], "epochs": 1}
    assert compare(few_images, "strict", **options).rows[0]["unconfounded_accuracy"] is None
    scored = compare(few_images, "strict", labels=few_images.parent / "truth/labels.csv", **options)
    assert scored.rows[0]["counts"]["unconfounded_accuracy"][1] == 12
    with pytest.raises(ConconError, match="other settings"):
        compare(few_images, "strict", mirror=False, **options)


@pytest.mark.parametrize(
    ("function", "given"),
    [
        *((compare, {name: wrong}) for name in ("seeds", "epochs", "methods", "confounders") for wrong in (0, [1.5])),
        *((consistency, {name: -1}) for name in ("runs", "epochs", "seed", "task")),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_written(function, given, few_images, tmp_path):
    with pytest.raises(ConconError):
        function(few_images, "strict", out=tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_jobs_of_a_method_that_has_since_changed_are_left_out_and_no_generator_is_touched(few_images, tmp_path):
    before, options = torch.get_rng_state(), {"out": tmp_path, "methods": ["naive"], "epochs": 1}
    compare(few_images, "strict", **options)
    assert torch.equal(torch.get_rng_state(), before)
    old = json.loads((tmp_path / "jobs/naive-seed0/result.json").read_text())
    (tmp_path / "jobs/in2-seed0").mkdir()
    (tmp_path / "jobs/in2-seed0/result.json").write_text(
        json.dumps(old | {"method": "in2", "note": "concepts from the perceiver"})
    )
    with pytest.warns(ConconWarning, match="in2, seed 0"):
        assert [row["method"] for row in compare(few_images, "strict", **options).rows] == ["naive"]


@pytest.mark.parametrize(
    ("rule", "mirrored"), [("a circle left of a square", False), ("a circle above a square", True)]
)
def test_images_are_not_mirrored_where_that_would_change_their_labels(rule, mirrored, tmp_path):
    sizes = {"train": 2, "test": 1, "unconfounded": 0}
    made = generate(rule, tmp_path / "made", confounders=["large"], scenarios=["strict"], world="flat", **sizes)
    compare(made.data, out=tmp_path / "out", methods=["naive"], epochs=1)
    assert json.loads((tmp_path / "out/comparison.json").read_text())["training"]["mirror"] == mirrored
