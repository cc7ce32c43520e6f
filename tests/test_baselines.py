import csv
import json
import math
import os
from dataclasses import replace
from unittest import mock

import pytest
import torch
from commands import refuses, succeeds

from concon_rules.baselines import jobs
from concon_rules.baselines.backbones import make_backbone
from concon_rules.baselines.concepts import indicators, varying
from concon_rules.baselines.consistency import spearman
from concon_rules.baselines.cscores import held_out_scores, learning_speed
from concon_rules.baselines.data import Images, as_input
from concon_rules.baselines.igcl import IGCL, freezing_masks, subnetwork
from concon_rules.baselines.in2 import IN2
from concon_rules.baselines.methods import NAMES
from concon_rules.baselines.plain import EWC, Naive, Setup
from concon_rules.baselines.predictors import bin_of, bpr_loss
from concon_rules.datasets.annotations import scenes_of
from concon_rules.datasets.layout import find_dataset
from concon_rules.scenes.clevr import KINDS, as_kind

SETUP = Setup("small", 6, torch.device("cpu"))


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def tasks(images):
    groups = find_dataset(images, "strict").train.values()
    return [Images.load(group, 112, kinds_present(scenes_of(group))) for group in groups]


def kinds_present(scenes):
    present = torch.zeros(len(scenes), len(KINDS), dtype=torch.bool)
    for row, scene in zip(present, scenes, strict=True):
        row[list(map(as_kind, scene))] = True
    return present


def accuracy(learner, task):
    return (torch.tensor(learner.predict(task)) == task.labels).float().mean()


@pytest.mark.slow
def test_a_cnn_learns_its_own_task_and_replay_keeps_a_balanced_buffer(tasks):
    learner = Naive(replace(SETUP, epochs=12), replay=True)
    learner.learn(tasks[2])
    assert accuracy(learner, tasks[2]) > 0.9
    learner.learn(tasks[0])
    assert [kept.labels.bincount().tolist() for kept in learner.buffer] == [[25, 25]] * 2


@pytest.mark.slow
def test_ewc_holds_the_weights_that_mattered(tasks):
    drifts = []
    for strength in (0, EWC._STRENGTH):
        torch.manual_seed(0)
        learner = EWC(SETUP)
        learner._STRENGTH = strength
        for task in tasks[:2]:
            learner.learn(task)
        anchor, fisher = learner.anchors[0]
        drifts.append((fisher * (learner.anchors[1][0] - anchor) ** 2).sum())
    assert drifts[1] < drifts[0] / 2


@pytest.mark.parametrize("freeze_all", [False, True])
def test_igcl_never_changes_a_concept_unit_when_it_follows_every_kernel(freeze_all, tasks):
    learner = IGCL(SETUP, freeze_all, threshold=0)
    learner.learn(tasks[0])
    units, before = learner.masks[-1], learner.evaluated(learner.features, tasks[0])
    learner.learn(tasks[1])
    after = learner.evaluated(learner.features, tasks[0])
    assert 0 < units.sum() < len(units)
    assert torch.equal(before[:, units], after[:, units])
    assert not torch.equal(before, after)


@pytest.mark.parametrize("backbone", ["small", "resnet18"])
def test_freeze_part_is_contained_in_freeze_all(backbone):
    if backbone == "resnet18":
        pytest.importorskip("torchvision")
    network = make_backbone(backbone)
    links = list(network.links())
    assert len(links) == sum(isinstance(module, torch.nn.Conv2d) for module in network.modules())
    chosen = subnetwork(links, torch.arange(network.width) < 2, 0.1)
    masks = list(zip(freezing_masks(links, chosen, False), freezing_masks(links, chosen, True), strict=True))
    assert all((whole | ~part).all() for part, whole in masks)
    assert any((whole & ~part).any() for part, whole in masks)


def test_in2_grows_without_changing_what_it_knew(tasks):
    learner = IN2(SETUP)
    learner.learn(tasks[0])
    features, logits = learner.evaluated(learner.features, tasks[1]), learner.evaluated(learner.logits, tasks[1])
    old, names = (learner.concept_weight, learner.concept_bias), varying(tasks[1].kinds)
    learner.expand(features, indicators(tasks[1].kinds, names), names, *torch.randperm(len(features)).chunk(2))
    assert torch.allclose(learner.evaluated(learner.logits, tasks[1]), logits, atol=1e-3)
    learner.learn(tasks[2])
    assert torch.equal(learner.evaluated(learner.features, tasks[1]), features)
    for before, after in zip(old, (learner.concept_weight, learner.concept_bias), strict=True):
        assert len(after) > len(before)
        assert torch.equal(after[: len(before)], before)


def test_a_memorising_learner_has_c_scores_equal_to_the_labels():
    labels = torch.arange(30) % 2
    scores = held_out_scores(labels, lambda rows: torch.ones_like(labels).index_put((rows,), labels[rows]), runs=3)
    assert scores.tolist() == labels.tolist()


def test_a_short_run_is_evaluated_with_its_own_batch_statistics(tasks):
    learner, few = Naive(SETUP), tasks[2][torch.randperm(len(tasks[2]))[:60]]
    learner.fit(few)
    evaluated = learner.evaluated(learner.features, few)
    with torch.no_grad():
        as_trained = learner.backbone.train()(as_input(few.pixels, augment=False))
    assert (evaluated - as_trained).norm() / as_trained.norm() < 0.1


@pytest.mark.slow
def test_learning_speed_finds_planted_wrong_labels(tasks):
    labels = tasks[2].labels.clone()
    labels[::20] ^= 1
    slowest = learning_speed(replace(tasks[2], labels=labels), replace(SETUP, epochs=15)).argsort()[:30]
    assert (slowest % 20 == 0).sum() >= 7


def test_the_predictors_losses_and_rank_correlation():
    scores = torch.tensor([0, 0.2, 0.5, 1])
    assert bpr_loss(torch.zeros(4, 1), scores) == 0.5
    assert bpr_loss(scores[:, None], scores) < 0.5
    assert bin_of(scores, 5).tolist() == [0, 1, 2, 4]
    other = torch.tensor([0.3, 0.1, 0.9, 0.7])
    assert spearman(other, scores) == spearman(other.exp(), scores) == pytest.approx(0.6)
    assert spearman(torch.ones(4), scores) is None


def results(out):
    return list(csv.DictReader((out / "results.csv").read_text().splitlines()))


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
