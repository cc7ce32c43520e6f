import pytest
import torch
from rmdn_comparators import MDN, PMDN, squared_distance_correlation, squared_pearson
from rmdn_synthetic import draw_stage

from concon_rules.baselines.rmdn import design_matrix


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
    penalised(*batch)
    assert torch.autograd.grad(penalised.penalty(), penalised.beta)[0].abs().max() < 1e-6


def test_dependence_is_one_for_a_line_and_near_zero_for_noise(batch):
    features, confounders, _ = batch
    for measure in (squared_distance_correlation, squared_pearson):
        assert float(measure(confounders, 3 * confounders + 1)) == pytest.approx(1, abs=1e-5)
        assert abs(measure(confounders, features[:, 0])) < 0.03
    assert squared_distance_correlation(torch.ones(200), confounders) == 0


def test_the_images_hold_the_effects_in_their_quadrants():
    torch.manual_seed(0)
    stage = draw_stage(0.25, 0.25)
    sums = stage.images.view(-1, 2, 16, 2, 16).sum((2, 4))
    assert (sums[:, 1, 0] - stage.confounders).abs().mean() < 0.2
    assert sums[:, 0, 1].mean().abs() < 0.02
    assert ((sums[:, 0, 0] + sums[:, 1, 1] > 9) == stage.labels).float().mean() == pytest.approx(0.625, abs=0.03)
