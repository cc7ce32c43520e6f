"""Training by need, and what it is made of."""

from types import SimpleNamespace

import pytest
import torch
from commands import succeeds
from hypothesis import given
from hypothesis import strategies as st
from scenery import painted

from concon_rules import ConconWarning, Run
from concon_rules.perception.augmentation.sprites import Sprites
from concon_rules.perception.augmentation.windows import mirrored, targets_for
from concon_rules.perception.cnn import CnnPerceiver
from concon_rules.perception.networks import training
from concon_rules.perception.networks.inference import Detections
from concon_rules.perception.networks.layers import CELL, Classifier, cell_centres
from concon_rules.perception.networks.optimiser import orthogonalised, whitened
from concon_rules.perception.networks.pseudo_labels import self_labelled
from concon_rules.perception.networks.training import Scope, Validation
from concon_rules.perception.protocol import Training
from concon_rules.perception.provider import StandardProvider
from concon_rules.perception.teacher.labels import MATERIAL, SHAPE, UNKNOWN, Labels, TrainingSet
from concon_rules.perception.world import CLEVR_WORLD
from concon_rules.runs.pipeline import Pipeline
from concon_rules.scenes.percepts import Agreement

CPU = torch.device("cpu")


def labels_at(*places):
    circles = torch.tensor([(x, y, 10.0) for _, x, y in places])
    images = torch.tensor([image for image, _, _ in places])
    return Labels(images, circles, torch.zeros(len(places), 4, dtype=torch.long), torch.ones(len(places), 32))


def detections_of(labels, presence=1.0):
    beliefs = [torch.nn.functional.one_hot(column.clamp(min=0), 3).float() for column in labels.attributes.T]
    return Detections(labels.image, labels.circle.clone(), torch.full((len(labels),), presence), *beliefs)


@pytest.mark.parametrize("fixed", [{}, {"material": "rubber"}, {"shape": "cube"}])
def test_a_task_that_the_networks_already_read_is_not_trained_on(trained, fixed):
    perceiver = Pipeline(trained, StandardProvider("cpu")).perceiver
    before = perceiver.dump()["weights"]
    result = perceiver.partial_fit(painted(30, **fixed), Training(task=2, effort=1, exemplars=10))
    assert (result.steps, perceiver.dump()["weights"]) == (0, before)
    assert result.agreement.agreed >= result.agreement.objects - 1 > 40


def test_the_agreement_is_printed_saved_and_reported(trained, few_images, tmp_path):
    output = succeeds("update", trained, few_images / "strict/train/images/t2")
    agreement = Agreement(**Run.open(trained).metrics()["tasks"][-1]["agreement"])
    assert f"agreement with geometry: {agreement}, without training" in output
    succeeds("report", trained, "--out", tmp_path)
    assert f"on {agreement.agreed} of {agreement.objects} of its objects" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training took all")
def test_a_misread_task_that_lacks_a_material_is_trained_on_with_cutouts():
    perceiver = CnnPerceiver(0, CPU)
    with pytest.warns(ConconWarning, match="Training took all its 4 steps, and the networks agree .* on only 0 of"):
        assert perceiver.partial_fit(painted(30), Training(task=0, effort=0.005, exemplars=10)).exemplars == 6
    assert perceiver.partial_fit(painted(30, material="rubber"), Training(task=1, effort=0.005, exemplars=10)).steps
    assert perceiver.cutouts.attributes[:, 2].tolist().count(1) == 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training took all")
def test_without_cutouts_such_a_task_gets_a_warning_and_erases_nothing():
    perceiver = CnnPerceiver(0, CPU)
    perceiver.partial_fit(painted(30), Training(task=0, effort=0.005, exemplars=0))
    before = perceiver.dump()["weights"]
    with pytest.warns(ConconWarning, match="would lose an earlier shape or material"):
        perceiver.partial_fit(painted(30, material="rubber"), Training(task=1, effort=0.005, exemplars=0))
    assert perceiver.dump()["weights"] == before


def test_the_cutouts_are_the_largest_object_of_each_shape():
    labels = labels_at(*((image, 100, 100) for image in range(6)))
    labels.circle[:, 2], labels.attributes[:, SHAPE] = torch.tensor([6, 11, 8, 9, 7, 5]), torch.arange(6) // 3
    images = torch.arange(6, dtype=torch.uint8)[:, None, None, None].expand(-1, 224, 224, 3)
    data = TrainingSet(CLEVR_WORLD, images, labels, 0, False)
    kept = CnnPerceiver(0, CPU)._cutouts_to_keep(data, training.Taught(), 4, False)
    assert kept.pixels[:, 0, 0, 0].tolist() == [1, 3]


def rounds_of(scope, validations, monkeypatch, effort=1, harder=None):
    """The arguments of each round on 20 images, each of which is filled with its own number."""
    labels, rounds = labels_at(*((image, 100, 100) for image in range(20))), []
    images = torch.arange(20, dtype=torch.uint8)[:, None, None, None].expand(-1, 224, 224, 3)
    seen = detections_of(labels_at(*((image, 30, 30) for image in range(20))))
    results = iter(Validation(seen, Agreement(100, agreed), doubt) for agreed, doubt in validations)
    monkeypatch.setattr(training, "validate", lambda *_: next(results))
    monkeypatch.setattr(training, "detect", lambda *_: seen)
    monkeypatch.setattr(training, "_run_round", lambda _, *arguments: rounds.append(arguments))
    networks = SimpleNamespace(parameters=lambda: iter([torch.zeros(1)]))
    data = TrainingSet(CLEVR_WORLD, images, labels, 0, False)
    outcome = training.train(networks, data, Sprites.none(), scope, effort, harder and (lambda: harder(rounds, labels)))
    assert outcome.steps == sum(steps for *_, steps, _ in rounds)
    return rounds


@pytest.mark.parametrize(
    ("scope", "validations", "rounds"),
    [
        (Scope.NEW, [(100, 0)] * 9, [100, 100, 200]),
        (Scope.BOTH, [(100, 0)] * 9, [100, 100]),
        (Scope.BOTH, [(90, 0), (100, 0)], [100, 100]),
        (Scope.NEW, [(90, 0)] * 9, [100, 100, 200, 400]),
    ],
)
def test_only_disagreement_adds_a_round_and_none_sees_the_held_out(scope, validations, rounds, monkeypatch):
    rounds_run = rounds_of(scope, validations, monkeypatch)
    assert [steps for *_, steps, _ in rounds_run] == rounds
    for backgrounds, samplers, *_ in rounds_run:
        for pixels in (backgrounds.layers, samplers[0].sprites.pixels):
            assert set(pixels[:, 0, 0, 0].tolist()) == set(range(20)) - {9, 19}


@pytest.mark.parametrize("effort", [0.5, 4, 20])
def test_effort_buys_steps_though_the_networks_already_agree_with_geometry(effort, monkeypatch):
    usual, steps = (
        sum(steps for *_, steps, _ in rounds_of(Scope.NEW, [(100, 0.01)] * 9, monkeypatch, each))
        for each in (1, effort)
    )
    assert steps == effort * usual


def test_hard_images_are_chosen_only_once_the_networks_have_had_their_pseudo_labels(monkeypatch):
    chosen_after = []
    rounds = rounds_of(
        Scope.NEW, [(100, 0.01)] * 9, monkeypatch, 12, lambda done, labels: chosen_after.append(len(done)) or labels
    )
    assert chosen_after == [2, 3] == list(range(2, len(rounds)))


def test_hard_objects_lengthen_training_up_to_a_limit():
    steps = [training.steps_for(600, hard, True, 1) for hard in (0, 250, 5000, 50000)]
    assert steps[0] < steps[1] < steps[2] == steps[3]


@given(st.integers(1, 5000), st.integers(0, 5000), st.booleans(), st.floats(0.001, 50))
def test_the_rounds_take_all_the_steps_and_none_is_empty(clear, hard, is_new, effort):
    first, steps = training.first_round(clear, effort), training.steps_for(clear, hard, is_new, effort)
    rounds = [first, *training.later_rounds(first, steps)]
    assert (sum(rounds), len(rounds) >= 2, min(rounds) > 0) == (steps, True, True)


def test_self_training_adds_sure_objects_and_passes_over_only_the_unsure():
    taught = labels_at((0, 100, 100))
    seen = detections_of(labels_at((0, 101, 100), (0, 30, 60), (0, 160, 60), (0, 160, 160)))
    seen.presence[2:] = torch.tensor([0.5, 0.15])
    labels, unsure = self_labelled(TrainingSet(CLEVR_WORLD, torch.zeros(1, 224, 224, 3), taught, 0, False), seen)
    assert (labels.circle[:, :2].tolist(), unsure.circle[:, :2].tolist()) == ([[100, 100], [30, 60]], [[160, 60]])


def test_a_material_that_the_networks_surely_contradict_is_no_longer_taught():
    taught = labels_at(*((image, 100, 100) for image in range(3)))
    taught.attributes[0, MATERIAL] = 1
    seen = detections_of(taught)
    seen.material[1:] = torch.tensor([[0.05, 0.95, 0], [0.3, 0.7, 0]])
    labels, _ = self_labelled(TrainingSet(CLEVR_WORLD, torch.zeros(3, 224, 224, 3), taught, 0, False), seen)
    assert labels.attributes[:, MATERIAL].tolist() == [1, UNKNOWN, 0]


def test_agreement_needs_the_place_and_every_attribute_that_geometry_gave():
    labels = labels_at(*((image, 50, 50) for image in range(6)))
    seen = detections_of(labels)
    seen.circle[0, 0] += 12
    seen.presence[1] = 0.4
    labels.attributes[2, 3] = 1
    labels.attributes[3, 2] = UNKNOWN
    validation = Validation.of(seen, labels)
    assert (validation.agreement, validation.agrees, validation.doubt_share) == (Agreement(6, 3), False, 1 / 5)


def test_a_half_hidden_object_is_marked_where_it_shows_and_points_to_its_centre():
    cells = cell_centres(24, CPU)
    circles = torch.tensor([[[30.0, 24, 10], [20.5, 24, 4], [33, 22, 3]]])  # the last is wholly hidden
    silhouettes = ((cells - circles[..., :2, None, None]).norm(dim=2) < circles[..., 2, None, None]).float()
    targets = targets_for(circles, silhouettes, torch.zeros(1, 24, 24, dtype=torch.bool))
    is_anchor = targets[0, 0] > 0
    votes = (cells + CELL * targets[0, 1:3])[:, is_anchor].T
    assert votes.unique(dim=0).tolist() == [[20.5, 24], [30, 24]]
    assert cells[0, is_anchor][votes[:, 0] == 20.5].mean() < 19.5
    flipped = mirrored(targets)[0]
    assert (cells[0] + CELL * flipped[1])[flipped[0] > 0].unique().tolist() == [48 - 30, 48 - 20.5]


@given(st.integers(0, 100), st.sampled_from([(16, 64), (48, 432)]))
def test_an_orthogonalised_step_keeps_its_direction_and_evens_its_singular_values(seed, shape):
    gradient = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    step = orthogonalised(gradient * 1e-3)
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    assert torch.allclose(left.T @ step @ right.T, torch.eye(shape[0]), atol=0.35)


def test_whitening_leaves_a_trained_network_and_its_saved_layers_as_they_were():
    network = Classifier().eval()
    pixels = 255 * torch.rand(20, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    names, before = set(network.state_dict()), network(pixels)[0]
    with whitened(network, pixels, is_new=False):
        assert torch.allclose(network(pixels)[0], before, atol=1e-4)
    assert torch.allclose(network(pixels)[0], before, atol=1e-4)
    assert set(network.state_dict()) == names
