import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenery import paint
from torch.nn import functional as F

from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.layouts import SAMPLE, find_dataset
from concon_rules.generation.worlds.solids import arrange
from concon_rules.perception.augmentation.sampler import SpriteSampler
from concon_rules.perception.augmentation.sprites import Sprites, crop, pixel_grid
from concon_rules.perception.augmentation.transforms import Rng
from concon_rules.perception.cnn import CnnPerceiver
from concon_rules.perception.networks.inference import Detections, View, _detector_output, _in_context, _peaks
from concon_rules.perception.networks.layers import halved
from concon_rules.perception.protocol import Training
from concon_rules.perception.provider import StandardProvider
from concon_rules.perception.teacher.geometry import teach
from concon_rules.perception.teacher.labels import COLOR, MATERIAL, UNKNOWN
from concon_rules.perception.world import CLEVR_WORLD
from concon_rules.perception.world.blobs import find_blobs
from concon_rules.perception.world.camera import Frame, Pictures
from concon_rules.runs.pipeline import Pipeline
from concon_rules.scenes.vocabulary import ATTRIBUTES, COLORS, KINDS

CPU = torch.device("cpu")


def taught_by_preset(pixels):
    pictures = Pictures(pixels, [Frame(224, 224)] * len(pixels))
    return teach(torch.from_numpy(pixels), find_blobs(pictures, CLEVR_WORLD), CLEVR_WORLD)


@pytest.fixture(scope="module")
def disjoint():
    """Real renders: the bundled sample's tasks, of which only the second has metal."""
    return [LazyImages(examples.files) for examples in find_dataset(SAMPLE, "disjoint").train.values()]


def test_the_teacher_labels_what_it_keeps_correctly():
    rng = np.random.default_rng(0)
    scenes = [arrange(rng.integers(len(KINDS), size=3).tolist(), rng) for _ in range(60)]
    labels = taught_by_preset(np.stack([paint(scene) for scene in scenes]))
    assert len(labels) > 80
    wrong = 0
    for image, circle, given_values in zip(
        labels.image, labels.circle.numpy(), labels.attributes.tolist(), strict=True
    ):
        thing = min(scenes[image]["objects"], key=lambda thing: np.hypot(*(circle[:2] - thing["pixel_coords"][:2])))
        true = [values.index(thing[name]) for name, values in ATTRIBUTES.items()]
        wrong += any(value not in (UNKNOWN, right) for value, right in zip(given_values, true, strict=True))
    assert wrong <= 2


def grainy(pixels, grain, rng):
    noise = grain * rng.standard_normal((*pixels.shape[:2], 1))
    return (pixels * (1 + noise / 110)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("grain", [0, 3])
def test_a_task_without_metal_is_not_split_in_two(disjoint, grain):
    metal = []
    for pictures in map(Pictures.of, disjoint):
        rng = np.random.default_rng(0)
        pixels = np.stack([grainy(image, grain, rng) for image in pictures.pixels]) if grain else pictures.pixels
        metal.append((taught_by_preset(pixels).attributes[:, MATERIAL] == 1).float().mean())
    assert metal[0] == metal[2] == 0
    assert 0.15 < metal[1] < 0.4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training took all")
@pytest.mark.usefixtures("two_threads")
def test_training_gives_back_the_callers_threads(disjoint):
    CnnPerceiver(0, CPU).partial_fit(disjoint[0], Training(task=0, effort=0.01, exemplars=0))
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize("view", [View(True), View(False, (1, 2)), View(True, (2, -1))])
def test_every_view_finds_an_object_in_the_same_place(view, trained):
    networks = Pipeline(trained, StandardProvider("cpu")).perceiver.networks.for_inference()
    rng = np.random.default_rng(0)
    pixels = halved(torch.from_numpy(np.stack([paint(arrange([kind], rng)) for kind in range(0, len(KINDS), 9)])))
    with torch.no_grad():
        plain, other = (_peaks(_detector_output(networks, pixels, v), CLEVR_WORLD.camera) for v in (View(False), view))
    apart = torch.cdist(plain.circle[:, :2], other.circle[:, :2]) + 99 * (plain.image[:, None] != other.image)
    assert apart.amin(1).median() < 1.5


def seen_in_context(*objects):
    """The presence that is left to each sphere, given as (x, y, radius, presence, colour)."""
    rows = torch.tensor(objects)
    certain = [F.one_hot(torch.full((len(rows),), value), count).float() for value, count in ((0, 2), (0, 2))]
    shape = F.one_hot(torch.full((len(rows),), CLEVR_WORLD.possible_shapes.index("sphere")), 3).float()
    colour = F.one_hot(rows[:, 4].long(), len(COLORS)).float()
    seen = Detections(torch.zeros(len(rows)).long(), rows[:, :3], rows[:, 3], certain[0], colour, certain[1], shape)
    return _in_context(seen, CLEVR_WORLD).presence.tolist()


def test_a_doubtful_object_is_dropped_only_where_it_would_stand_inside_a_surer_one():
    large = 112, 112, 15, 0.99, 0
    assert seen_in_context(large, (120, 112, 7.5, 0.8, 1)) == pytest.approx([0.99])
    assert seen_in_context(large, (160, 108, 7.5, 0.8, 1)) == pytest.approx([0.99, 0.8])
    assert 0.5 < seen_in_context(large, (118, 96, 7, 0.8, 1))[1] < 0.8  # it peeps out from behind
    assert seen_in_context(large, (112, 135, 8, 0.8, 1)) == pytest.approx([0.99, 0.8])  # in front


def test_folding_the_normalisation_changes_no_output(trained):
    networks = Pipeline(trained, StandardProvider("cpu")).perceiver.networks.eval()
    folded, pixels = (
        networks.for_inference(),
        255 * torch.rand(4, 3, 32, 32, generator=torch.Generator().manual_seed(0)),
    )
    assert torch.allclose(folded.detector(pixels), networks.detector(pixels), atol=1e-2)
    assert torch.allclose(torch.cat(folded.classifier(pixels), 1), torch.cat(networks.classifier(pixels), 1), atol=1e-2)


def test_a_swapped_sprite_has_the_colour_of_its_new_label(disjoint):
    pixels = Pictures.of(disjoint[0]).pixels
    sprites = Sprites.cut_from(torch.from_numpy(pixels), taught_by_preset(pixels))
    layers, attributes = SpriteSampler(sprites, CLEVR_WORLD, Rng(0, CPU)).draw(300)
    middles = layers[:, :3, 18:22, 18:22].mean((2, 3)).byte().numpy()
    gray = (attributes[:, COLOR] == COLORS.index("gray")).numpy()
    assert (CLEVR_WORLD.nearest_colour(middles) == attributes[:, COLOR].numpy())[~gray].mean() > 0.97
    assert np.median(np.ptp(middles[gray], axis=1)) < 12


@given(st.floats(-10, 234), st.floats(-10, 234), st.floats(3, 11))
def test_a_crop_equals_torchs_own_sampling(x, y, radius):
    images = torch.randint(256, (2, 224, 224, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    grid = (pixel_grid(32, CPU) * radius / 8 + torch.tensor([x, y])) / 112 - 1
    expected = F.grid_sample(
        images[1:].permute(0, 3, 1, 2).float(), grid[None], padding_mode="border", align_corners=False
    )
    assert torch.allclose(crop(images, torch.tensor([1]), torch.tensor([[x, y, radius]]), 32), expected, atol=0.6)


@given(st.integers(1, 4096), st.integers(1, 4096))
def test_points_return_from_the_canvas(width, height):
    frame, point = Frame(width, height), np.array([width / 3, height / 2])
    assert frame.to_image(np.array([*frame.to_canvas(point), 1]))[:2] == pytest.approx(point)
