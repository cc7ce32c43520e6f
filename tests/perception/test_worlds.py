"""Estimating a world from images, before any network is trained."""

import io
import math
from dataclasses import replace

import numpy as np
import pytest
from flat_scenes import BLUE, GREEN, ORANGE, RED, flat_scenes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from concon_rules import ConconError, ConconWarning
from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.layouts import SAMPLE, find_dataset
from concon_rules.perception.augmentation.transforms import Augmentation
from concon_rules.perception.networks.training import Scope, Taught, scope_for
from concon_rules.perception.world import ALBEDO, CLEVR_WORLD, Size
from concon_rules.perception.world.camera import Camera, Frame, Framing
from concon_rules.perception.world.concepts import name_colours
from concon_rules.perception.world.estimation import estimate_world
from concon_rules.scenes.vocabulary import COLORS, SHAPES


@pytest.fixture(scope="module")
def renders():
    return list(LazyImages(find_dataset(SAMPLE, "strict").train["t1"].files[::2]))


def world_of(images, known=None, choice="auto"):
    return estimate_world(images, known, choice).world


def as_jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=75)
    return Image.open(buffer).convert("RGB")


def test_clevrs_images_get_the_preset(renders):
    assert world_of(renders) == CLEVR_WORLD


def test_clevrs_world_is_found_again_from_its_images(renders):
    world = world_of(renders, choice="learn")
    assert (world.origin, world.family, world.framing.aspect) == ("learned", "solid", 1)
    assert math.degrees(world.camera.elevation) == pytest.approx(28, abs=3)
    assert world.vocabulary == {"size": ("small", "large"), "color": COLORS[1:], "shape": SHAPES}
    assert world.half_extents.max() / world.half_extents.min() == pytest.approx(2, rel=0.1)


@pytest.mark.slow
def test_squashed_renders_are_not_taken_for_the_preset(renders):
    world = world_of([image.resize((224, 168)) for image in renders])
    assert world.framing.aspect == pytest.approx(4 / 3, rel=0.06)
    assert (world.origin, world.vocabulary["shape"], len(world.sizes)) == ("learned", SHAPES, 2)


def test_dim_renders_are_still_solids(renders):
    assert world_of([image.point(lambda level: 0.6 * level) for image in renders]).family == "solid"


def test_the_preset_is_kept_on_request_with_a_warning(renders):
    with pytest.warns(ConconWarning, match="Try --world learn"):
        assert world_of([image.resize((224, 150)) for image in renders], choice="clevr") == CLEVR_WORLD


@pytest.mark.parametrize(
    ("change", "canvas"),
    [
        pytest.param(None, {}, id="clean"),
        pytest.param(as_jpeg, {}, id="JPEG", marks=pytest.mark.slow),
        pytest.param(None, {"background": (10, 10, 10)}, id="dark", marks=pytest.mark.slow),
        pytest.param(None, {"size": (300, 200)}, id="stretched", marks=pytest.mark.slow),
        pytest.param(None, {"stroke": 4}, id="thin stroke", marks=pytest.mark.slow),
        pytest.param(None, {"stroke": 8}, id="thick stroke", marks=pytest.mark.slow),
    ],
)
def test_flat_shapes_get_their_own_words(change, canvas):
    images, _ = flat_scenes(40, colours=(RED, BLUE, ORANGE), **canvas)
    world = world_of(list(map(change, images)) if change else images)
    words = {"size": ("small", "large"), "color": ("red", "blue", "orange"), "shape": ("circle", "square", "triangle")}
    assert (world.family, world.vocabulary) == ("flat", words)


def test_what_never_varies_is_left_out_and_later_concepts_move_no_earlier_one():
    first = world_of(flat_scenes(30, colours=[RED], radii=[19], shapes=["circle", "square"])[0])
    assert first.vocabulary == {"shape": ("circle", "square")}
    later = world_of(flat_scenes(30, colours=[GREEN, BLUE], radii=[11], shapes=["circle", "triangle"])[0], first)
    assert later.first_words | {"shape": ""} == {"size": "large", "color": "red", "shape": ""}
    assert (later.colours[:1], later.shapes[:2], later.half_extents[0]) == (
        first.colours,
        first.shapes,
        *first.half_extents,
    )
    assert list(map(len, later.vocabulary.values())) == [2, 3, 3]


def test_a_later_task_of_another_kind_is_refused(renders):
    with pytest.raises(ConconError, match=r"not of this run's world.*they show flat shapes"):
        world_of(flat_scenes(20)[0], CLEVR_WORLD)
    with pytest.raises(ConconError, match="not of this run's world, flat shapes: they show no flat shapes"):
        world_of(renders[:20], flat := world_of(flat_scenes(20)[0]))
    with pytest.raises(ConconError, match="background has another colour"):
        world_of(flat_scenes(20, background=(0, 0, 0))[0], flat)


def test_only_a_size_far_from_the_known_ones_needs_the_detector_trained():
    known = world_of(flat_scenes(20, radii=[8, 11])[0])
    grown = [replace(known, sizes=(*known.sizes, Size("huge", times * known.half_extents.max()))) for times in (2, 4)]
    assert [Augmentation.of(known).covers(world) for world in grown] == [True, False]


def textured(seed):
    noise = np.random.default_rng(seed).integers(256, size=(28, 28, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((224, 224), Image.Resampling.BICUBIC).filter(ImageFilter.SHARPEN)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (list(map(textured, range(12))), "no plain background, as photographs.*--detector"),
        ([Image.new("RGB", (64, 64), "white")] * 12, "no coloured object"),
        (flat_scenes(12, radii=[26], shapes=["hexagon"])[0], "outline of a circle, square or triangle"),
    ],
    ids=["textured", "blank", "hexagons"],
)
def test_images_that_cannot_be_modelled_are_refused_with_the_reason(images, cause):
    with pytest.raises(ConconError, match=f"{cause}.*CSV table"):
        world_of(images)


def test_clevrs_colours_get_clevrs_names():
    assert name_colours(list(ALBEDO.values()), {}) == list(ALBEDO)
    assert name_colours([(255, 150, 0), (0, 0, 0), (20, 20, 110)], {"blue": (60, 110, 250)}) == [
        "orange",
        "black",
        "dark blue",
    ]


@given(st.lists(st.tuples(*[st.integers(0, 255)] * 3), max_size=12))
def test_no_two_colours_share_a_name(colours):
    assert len({"red", *name_colours(colours, {"red": RED})}) == len(colours) + 1


@given(st.floats(0.3, 1.3), st.floats(150, 600), st.floats(20, 200), st.floats(112, 200), st.floats(0.01, 0.08))
def test_a_size_comes_back_from_its_radius(elevation, focal, x, y, half_extent):
    camera = Camera.at(elevation, focal)
    assert camera.half_extent([x, y], camera.apparent_radius([x, y], half_extent)) == pytest.approx(half_extent)


@given(st.integers(8, 999), st.integers(8, 999), st.floats(0.5, 2), st.floats(0.3, 1))
def test_points_return_from_a_stretched_canvas(width, height, aspect, zoom):
    frame, point = Frame(width, height, Framing(aspect, zoom)), np.array([width / 3, height / 2])
    assert frame.to_image(np.array([*frame.to_canvas(point), 1]))[:2] == pytest.approx(point)


def test_the_presets_camera_gives_the_numbers_that_saved_networks_were_trained_with():
    assert (CLEVR_WORLD.camera.foreshortening, Augmentation.of(CLEVR_WORLD).radii) == ((0.47, 0.88), (2.7, 11.5))


@pytest.mark.parametrize(
    ("known", "shown", "kept", "origin", "scope"),
    [
        (([0], [0, 1, 2]), ([0, 1], [0, 1, 2]), ([], []), "preset", Scope.BOTH),
        (([0, 1], [0, 1, 2]), ([0], [0, 1, 2]), ([], []), "preset", Scope.NOTHING),
        (([0, 1], [0, 1, 2]), ([0], [0, 1, 2]), ([1], [0]), "preset", Scope.BOTH),
        (([0, 1], [0, 1, 2]), ([0, 1], [0, 1]), ([1], [0]), "preset", Scope.NOTHING),
        (([0], [0, 1, 2]), ([1], [0, 1, 2]), ([0], [0, 1, 2]), "preset", Scope.BOTH),
        (([0, 1], [0, 1, 2]), ([0], [0, 1, 2]), ([], []), "extended", Scope.EXTENSION),
        (([0, 1], [0, 1, 2]), ([0, 1], [0, 3]), ([], []), "extended", Scope.EXTENSION_AND_DETECTOR),
    ],
)
def test_no_task_is_trained_on_in_a_way_that_forgets(known, shown, kept, origin, scope):
    known, shown, kept = (Taught(*map(frozenset, each)) for each in (known, shown, kept))
    assert scope_for(known, shown, kept, replace(CLEVR_WORLD, origin=origin), has_new_size=False) is scope
