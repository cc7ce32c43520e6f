import copy
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from concon_rules import ConconError, ConconWarning
from concon_rules.baselines import RMDN
from concon_rules.baselines.methods.rmdn import design_matrix


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def batch(size=32):
    """Features, confounders and labels. Without the confounder's effect, each feature is twice the label."""
    labels, confounders = (torch.arange(size) % 2).float(), torch.randn(size)
    return (2 * labels + 3 * confounders + 1)[:, None].repeat(1, 2), confounders, labels


def taught():
    layer = RMDN(2, 1)
    layer(*batch(200))
    return layer


def has_the_state_of(layer, other):
    return all(
        a.dtype == torch.float64 and torch.equal(a, b) for a, b in zip(layer.buffers(), other.buffers(), strict=True)
    )


@given(st.integers(1, 40))
def test_rmdn_equals_ridge_regression_however_it_is_batched(batch):
    features, confounders, labels = torch.randn(40, 2, 3).double(), torch.randn(40, 2).double(), torch.arange(40) % 2
    layer = RMDN((2, 3), 2, forgetting=1, regulariser=0)
    for rows in torch.arange(40).split(batch):
        layer(features[rows], confounders[rows], labels[rows])
    design = design_matrix(confounders, labels)
    expected = torch.linalg.solve(design.T @ design + 0.01 * torch.eye(4).double(), design.T @ features.flatten(1))
    assert torch.allclose(layer.beta, expected, atol=1e-7, rtol=0)


def test_rmdn_follows_the_published_update_with_its_defaults():
    layer, beta, inverse = RMDN(3, 1), torch.zeros(3, 3).double(), 100 * torch.eye(3).double()
    for _ in range(3):
        features, confounders, labels = torch.randn(8, 3).double(), torch.randn(8).double(), torch.arange(8) % 2
        layer(features, confounders, labels)
        design, inverse = design_matrix(confounders, labels), inverse / 0.999
        gain = inverse @ design.T @ torch.linalg.inv(torch.eye(8) + design @ inverse @ design.T)
        beta, inverse = (
            beta + gain @ (features - design @ beta),
            inverse - gain @ design @ inverse + 1e-4 * torch.eye(3),
        )
    assert torch.allclose(layer.beta, beta, atol=1e-7)


def test_rmdn_removes_the_confounder_keeps_the_label_and_rests_in_evaluation():
    labels, confounders = (torch.arange(400) % 2).float(), torch.randn(400)
    features, layer = (2 * labels + 3 * confounders + 1)[:, None].requires_grad_(), RMDN(1, 1)
    output = layer(features, confounders, labels)
    assert torch.allclose(output[:, 0], 2 * labels, atol=0.01)
    assert torch.autograd.grad(output.sum(), features)[0].eq(1).all()
    copy = RMDN(1, 1).eval()
    copy.load_state_dict(layer.state_dict())
    assert torch.equal(copy(features, confounders, 1 - labels), copy(features, confounders))
    assert torch.equal(copy.beta, layer.beta)
    assert torch.equal(copy.inverse_covariance, layer.inverse_covariance)
    with pytest.raises(ValueError, match="labels"):
        layer(features, confounders)


@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("part", range(3))
def test_an_example_that_is_not_finite_is_left_out_with_a_warning(part, value):
    layer, parts = taught(), batch()
    clean = copy.deepcopy(layer)
    clean(*(tensor[1:] for tensor in parts))
    parts[part].view(-1)[0] = value
    with pytest.warns(ConconWarning, match="inf or NaN"):
        output = layer(*parts)
    assert has_the_state_of(layer, clean)
    assert output[1:].isfinite().all()
    assert output[0].isfinite().all() == (part == 2)  # a gradient scaler must still see the overflow


def test_a_batch_with_nothing_to_learn_from_changes_nothing():
    layer, (features, *rest) = taught(), batch()
    before = copy.deepcopy(layer)
    assert layer(*batch(0)).shape == (0, 2)
    with pytest.warns(ConconWarning):
        layer(features * math.nan, *rest)
    assert has_the_state_of(layer, before)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_the_state_stays_float64_when_the_model_changes_precision(dtype):
    model = nn.ModuleList([taught(), nn.Linear(1, 1)])
    before = copy.deepcopy(model[0])
    assert has_the_state_of(model.to(dtype)[0], before)
    assert has_the_state_of(model.half().float().type(dtype)[0], before)
    assert model[1].weight.dtype == dtype
    features, confounders, labels = (part.to(dtype) for part in batch())
    output = model[0](features, confounders, labels)
    assert output.dtype == dtype
    assert torch.allclose(output[:, 0], 2 * labels, atol=0.1)
    model[0].load_state_dict({name: state.to(dtype) for name, state in before.state_dict().items()}, assign=True)
    assert {(state.dtype, state.device.type) for state in model.to("meta", dtype)[0].buffers()} == {
        (torch.float64, "meta")
    }


def test_autocast_does_not_round_a_large_confounder():
    labels, years = torch.arange(400) % 2, torch.randint(1950, 2020, (400,))
    features, layer = (labels + 0.01 * years)[:, None], RMDN(1, 1)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.allclose(layer(features, years, labels)[:, 0], labels.float(), atol=0.01)


@pytest.mark.parametrize("confounder", ["constant", "the label"])
def test_long_training_on_a_confounder_that_tells_nothing_stays_sound(confounder):
    layer, labels = RMDN(1, 1, forgetting=0.5), (torch.arange(8) % 2).float()
    for _ in range(1200):  # uncapped, the variance would overflow
        layer(labels[:, None] + 0.1 * torch.randn(8, 1), labels if confounder == "the label" else torch.ones(8), labels)
    assert layer.beta.abs().max() < 2
    for features, confounders, labels in (batch(400) for _ in range(8)):
        output = layer(features[:, :1], confounders, labels)
    assert torch.allclose(output[:, 0], 2 * labels, atol=0.01)


def test_a_state_that_was_saved_with_nan_or_never_filled_starts_afresh():
    damaged, layer = taught().state_dict(), RMDN(2, 1)
    damaged["beta"][1, 0] = math.nan
    with pytest.warns(ConconWarning, match="was reset"):
        layer.load_state_dict(damaged)
    with torch.device("meta"):
        unfilled = RMDN(2, 1)
    unfilled.to_empty(device="cpu").reset_parameters()
    assert has_the_state_of(layer, RMDN(2, 1))
    assert has_the_state_of(unfilled, RMDN(2, 1))


def test_without_confounders_only_the_intercept_goes():
    labels = (torch.arange(100) % 2).float()
    assert torch.allclose(RMDN(1, 0)(labels[:, None] + 5, torch.empty(100, 0), labels)[:, 0], labels, atol=0.01)


def test_two_forward_passes_may_share_one_backward_pass():
    layer, (features, confounders, labels) = taught(), (part.double() for part in batch())
    total = layer(features, confounders.requires_grad_(), labels).sum() + layer(*batch()).sum()
    assert torch.allclose(torch.autograd.grad(total, confounders)[0], torch.tensor(-6.0).double(), atol=0.01)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: RMDN("two", 1), "whole numbers"),
        (lambda: RMDN(2, 1, forgetting=0), "forgetting"),
        (lambda: RMDN(2, 1, regulariser=-1), "regulariser"),
        (lambda: RMDN(2, 1)(*batch()[:2], [0, 1] * 16), "labels are a list"),
        (lambda: RMDN(2, 1)(*batch()[:2], torch.zeros(32, 2)), "64 labels for 32"),
    ],
)
def test_a_wrong_argument_is_named(use, cause):
    with pytest.raises(ConconError, match=cause):
        use()


def test_among_several_classes_no_class_effect_is_taken_for_the_confounders():
    torch.manual_seed(0)
    labels = torch.arange(300) % 3
    signal = (labels == 1).float()  # which no line through the class numbers fits
    confounder = signal + torch.randn(300)
    layer = RMDN(1, 1, classes=3)
    output = layer((signal + 5 * confounder)[:, None], confounder, labels)
    assert torch.allclose(output[:, 0], signal, atol=0.01)
    with pytest.raises(ConconError, match="labels from 0 to 2"):
        layer(signal[:, None], confounder, labels + 1)
