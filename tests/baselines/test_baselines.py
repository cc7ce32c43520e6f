from dataclasses import replace

import pytest
import torch

from concon_rules.baselines.cscores import bin_of, bpr_loss, held_out_scores, learning_speed, spearman
from concon_rules.baselines.data import Images, as_input, indicators, object_concepts
from concon_rules.baselines.methods.igcl import IGCL, freezing_masks, subnetwork
from concon_rules.baselines.methods.in2 import IN2, Bottleneck
from concon_rules.baselines.methods.networks import Objective, Schedule, make_backbone, train_with_early_stopping
from concon_rules.baselines.methods.plain import EWC, Naive, Setup
from concon_rules.datasets.layouts import find_dataset
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.vocabulary import CLEVR

CONCEPTS = object_concepts(CLEVR)
SETUP = Setup("small", 6, torch.device("cpu"), concepts=tuple(map(str, CONCEPTS)))


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def tasks(images):
    groups = find_dataset(images, "strict").train.values()
    return [Images.load(g, 112, (0, 1), indicators(read_scenes(g.scenes(), CLEVR), CONCEPTS)) for g in groups]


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


@pytest.mark.slow
@pytest.mark.parametrize("freeze_all", [False, True])
def test_igcl_never_changes_a_concept_unit_when_it_follows_every_kernel_and_normalises_alike(freeze_all, tasks):
    learner = IGCL(SETUP, freeze_all)
    learner.threshold = 0
    learner.learn(tasks[0])
    units, before = learner.masks[-1], learner.evaluated(learner.features, tasks[0])
    statistics = [buffer.clone() for buffer in learner.backbone.buffers()]
    learner.learn(tasks[1])
    for buffer, saved in zip(learner.backbone.buffers(), statistics, strict=True):
        buffer.copy_(saved)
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


@pytest.mark.slow
def test_in2_grows_without_changing_its_backbone_or_its_old_units(tasks):
    learner, first, second = IN2(replace(SETUP, epochs=2)), tasks[2], tasks[0][torch.arange(0, len(tasks[0]), 4)]
    learner.learn(first)
    assert accuracy(learner, first) > 0.9
    features, old = learner.evaluated(learner.frozen_features, second), learner.bottleneck.concept_weight.clone()
    learner.learn(second)
    assert torch.equal(learner.evaluated(learner.frozen_features, second), features)
    assert torch.equal(learner.bottleneck.concept_weight[: len(old)], old)
    assert [unit.task for unit in learner.details().weights][len(old) - 1 :][:2] == [0, 1]


def test_in2s_hidden_layer_expresses_a_concept_that_is_not_linear_in_the_features():
    features = torch.randn(400, 2).sign() + 0.1 * torch.randn(400, 2)
    exclusive_or, noise = features.prod(1) > 0, torch.rand(400) > 0.5
    bottleneck, rows = Bottleneck(2, 2), torch.arange(400).chunk(2)
    bottleneck.expand(features, torch.stack([noise, exclusive_or], dim=1).float(), *rows, epochs=4)
    assert bottleneck.concepts == [1]
    assert not bottleneck.logits(features).any()
    bottleneck.fit_head(features, exclusive_or.long(), *rows, anchored=False)
    assert (bottleneck.logits(features).argmax(1) == exclusive_or).float().mean() > 0.95


def test_early_stopping_keeps_the_first_of_the_best_epochs():
    weight, seen, losses = torch.nn.Parameter(torch.zeros(1)), [], iter([3, 1, 1, 2, 0])

    def validation_loss():
        seen.append(weight.item())
        return torch.tensor(next(losses))

    train_with_early_stopping(Objective([weight], lambda _: weight.sum()), 1, Schedule(5), validation_loss, patience=1)
    assert (len(set(seen)), weight.item()) == (4, seen[1])


def test_a_memorising_learner_has_c_scores_equal_to_the_labels():
    labels = torch.arange(30) % 2
    scores = held_out_scores(labels, lambda rows: torch.ones_like(labels).index_put((rows,), labels[rows]), runs=3)
    assert scores.tolist() == labels.tolist()


@pytest.mark.slow
def test_a_short_run_is_evaluated_with_its_own_batch_statistics(tasks):
    learner, few = Naive(SETUP), tasks[2][torch.randperm(len(tasks[2]))[:60]]
    learner.fit(few)
    evaluated = learner.evaluated(learner.features, few)
    with torch.no_grad():
        as_trained = learner.backbone.train()(as_input(few.pixels))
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
