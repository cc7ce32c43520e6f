import pytest
import torch
from rmdn_comparators import MDN, PMDN, squared_distance_correlation, squared_pearson
from rmdn_networks import METHODS
from rmdn_synthetic import draw_stage

from concon_rules.baselines.methods.networks import train
from concon_rules.baselines.methods.rmdn import design_matrix


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randn(200, 5), torch.randn(200), torch.arange(200.0) % 2


def test_full_batch_mdn_is_least_squares_where_the_penalty_is_flat(batch):
    features, confounders, labels = batch
    design = design_matrix(confounders, labels)
    beta = torch.linalg.lstsq(design, features).solution
    layer, penalised = MDN(5, 1), PMDN(5, 1)
    layer.begin_stage(confounders, labels)
    assert torch.allclose(layer(*batch), features - design[:, 1:] @ beta[1:], atol=1e-5)
    penalised.beta.data = beta
    penalised.fitting = True
    penalised(*batch)
    assert torch.autograd.grad(penalised.penalty / len(labels), penalised.beta)[0].abs().max() < 1e-6


def test_pmdn_trained_as_the_benchmark_trains_it_puts_no_confounder_into_features_that_lack_it():
    torch.manual_seed(0)
    stage = draw_stage(0, 0.25, seed=0)
    features = 0.1 * torch.randn(len(stage.labels), 200) + stage.labels[:, None]
    network, layer = METHODS["p-mdn"](), PMDN(200, 1)
    network.normalisers = torch.nn.ModuleList([layer])
    network.features = lambda batch: layer(batch.images, batch.confounders, batch.labels)
    fit_beta, _ = network.objectives(stage._replace(images=features))
    train([fit_beta], len(features), network.schedule(100))
    assert layer.beta[:2].mean(1).tolist() == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_a_step_of_each_method_moves_every_weight_that_it_uses(method):
    torch.manual_seed(0)
    network, stage = METHODS[method](), draw_stage(0, 0, seed=0, per_class=8)
    before = [parameter.clone() for parameter in network.parameters()]
    train(network.objectives(stage), len(stage.labels), network.schedule(1))
    assert all(
        (new != old).any() and new.isfinite().all() for new, old in zip(network.parameters(), before, strict=True)
    )


def test_dependence_is_one_for_a_line_and_near_zero_for_noise(batch):
    features, confounders, _ = batch
    for measure in (squared_distance_correlation, squared_pearson):
        assert float(measure(confounders, 3 * confounders + 1)) == pytest.approx(1, abs=1e-5)
        assert abs(measure(confounders, features[:, 0])) < 0.03
    assert squared_distance_correlation(torch.ones(200), confounders) == 0


def test_the_images_hold_the_effects_in_their_quadrants():
    stage = draw_stage(0.25, 0.25, seed=0)
    sums = stage.images.view(-1, 2, 16, 2, 16).sum((2, 4))
    assert (sums[:, 1, 0] - stage.confounders).abs().mean() < 0.2
    assert sums[:, 0, 1].mean().abs() < 0.02
    assert ((sums[:, 0, 0] + sums[:, 1, 1] > 9) == stage.labels).float().mean() == pytest.approx(0.625, abs=0.03)
