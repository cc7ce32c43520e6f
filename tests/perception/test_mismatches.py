"""Images that are unlike a run's world get a warning that names them and the cause. Others get none."""

import csv
import io
import shutil
import warnings

import numpy as np
import pytest
import torch
from commands import succeeds
from flat_scenes import GREEN, flat_scenes
from hypothesis import given
from hypothesis import strategies as st
from paths import SAVED_RUNS
from PIL import Image, ImageOps
from scenery import paint

from concon_rules import ConconWarning, Run
from concon_rules.generation.worlds.solids import arrange
from concon_rules.perception.doubts import with_mismatches
from concon_rules.perception.inspection import _stand_clear
from concon_rules.perception.networks.inference import Circles
from concon_rules.perception.world.camera import Pictures
from concon_rules.scenes.percepts import Inspection, Mismatch, Percept, Quality, mismatches_of
from concon_rules.scenes.scene import CONCON_BOUNDS
from concon_rules.scenes.vocabulary import KINDS

FLOOR = (137, 136, 134)


def as_jpeg(image):
    image.save(content := io.BytesIO(), "JPEG", quality=75)
    return Image.open(content)


def swapped(image):
    return Image.merge("RGB", image.split()[::-1])


HARMLESS = {
    "clean": lambda image: image,
    "JPEG": as_jpeg,
    "enlarged": lambda image: image.resize((480, 480)),
    "as wide as CLEVR's": lambda image: image.resize((480, 480)).crop((0, 80, 480, 400)),
}
PLAIN_TO_SEE = [
    ("blank", lambda image: Image.new("RGB", image.size)),
    ("blank", lambda image: Image.new("RGB", image.size, "white")),
    ("grayscale", lambda image: image.convert("L")),
    ("grayscale", lambda image: as_jpeg(image.convert("L").convert("RGB"))),
    ("padded", lambda image: ImageOps.expand(image, (87, 0))),
    ("padded", lambda image: as_jpeg(ImageOps.expand(image, 30, "white"))),
    ("padded", lambda image: ImageOps.expand(image, (0, 0, 0, 60))),
    ("flat", lambda image: flat_scenes(1)[0][0]),
    ("another background", lambda image: image.point(lambda level: level // 3)),
]
SHOWN_BY_OBJECTS = [
    ("red and blue swapped", swapped),
    ("zoomed", lambda image: ImageOps.crop(image, 28)),
    ("zoomed", lambda image: ImageOps.expand(image, 35, FLOOR)),
    ("squashed", lambda image: image.resize((300, 224))),
    ("squashed", lambda image: image.resize((160, 224))),
]


@pytest.fixture(scope="module")
def good():
    rng = np.random.default_rng(0)
    return [paint(arrange(rng.integers(len(KINDS), size=4).tolist(), rng)) for _ in range(16)]


def warnings_of(run, images):
    """Each image's mark, and the messages."""
    with warnings.catch_warnings(record=True, action="always", category=ConconWarning) as caught:
        marks = [prediction.warning for prediction in Run.open(run).predict(images)]
    return marks, [str(warning.message) for warning in caught if warning.category is ConconWarning]


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_harmless_changes_get_no_warning(change, trained, good):
    assert warnings_of(trained, list(map(change, good))) == ([None] * len(good), [])


@pytest.mark.parametrize(("cause", "change"), PLAIN_TO_SEE)
def test_one_such_image_among_good_ones_is_marked_alone(cause, change, trained, good):
    marks, messages = warnings_of(trained, [*good[:3], change(good[3]), good[4]])
    assert marks == [None, None, None, cause, None]
    assert [cause in message and "1 of 5 images is" in message for message in messages] == [True]


@pytest.mark.parametrize(("cause", "change"), SHOWN_BY_OBJECTS)
def test_a_folder_of_such_images_is_marked_whole(cause, change, trained, good):
    marks, messages = warnings_of(trained, list(map(change, good)))
    assert marks == [cause] * len(good)
    assert len(messages) == 1


def test_a_few_swapped_images_among_good_ones_are_found(trained, good):
    marks, _ = warnings_of(trained, good * 3 + list(map(swapped, good[:8])))
    assert not any(marks[:-8])
    assert marks[-8:].count("red and blue swapped") >= 4


def test_the_file_is_named_and_marked_and_the_submission_stays_whole(trained, good, tmp_path):
    for number, image in enumerate([good[0], good[1].convert("L"), good[2]]):
        image.save(tmp_path / f"image_{number}.png")
    out, details = trained.parent / "p.csv", trained.parent / "why.csv"
    output = succeeds("predict", trained, tmp_path, "--out", out, "--details", details)
    assert f"Distrust the result for {tmp_path / 'image_1.png'}: 1 of 3 images is grayscale" in output
    reasons = [row["reason"] for row in csv.DictReader(details.read_text().splitlines())]
    assert [reason.startswith("WARNING (grayscale): ") for reason in reasons] == [False, True, False]
    assert len(out.read_text().splitlines()) == 4
    explained = succeeds("explain", trained, tmp_path / "image_1.png")
    assert "(unreliable: grayscale)" in explained
    assert "% sure" not in explained


def test_a_run_of_the_first_format_is_warned_too(good):
    assert warnings_of(SAVED_RUNS / "format-1/run", list(map(swapped, good)))[0] == ["red and blue swapped"] * len(good)


def test_a_flat_world_knows_its_own_images_from_others(good):
    run, shapes = SAVED_RUNS / "format-5/flat-run", ["circle", "square"]
    own = flat_scenes(12, shapes=shapes, seed=7)[0]
    assert warnings_of(run, own + list(map(as_jpeg, own)))[1] == []
    others = {
        "another background": good,
        "other colours": flat_scenes(12, [GREEN], shapes=shapes)[0],
        "squashed": [image.resize((300, 224)) for image in own],
        "no object": [Image.new("RGB", (224, 224), own[0].getpixel((0, 0)))],
        "blank": [Image.new("RGB", (224, 224))],
        "grayscale": [image.convert("L") for image in own],
    }
    for cause, images in others.items():
        assert set(warnings_of(run, images)[0]) == {cause}


def test_unconfounded_images_of_another_kind_get_no_submit_command(trained, few_images, tmp_path, monkeypatch):
    data, perceiver = shutil.copytree(few_images, tmp_path / "data"), Run.open(trained)._pipeline.perceiver
    monkeypatch.setattr("concon_rules.perception.provider.new_cnn", lambda seed, device: perceiver)
    for path in data.glob("unconf/test/t0/*.png"):
        swapped(Image.open(path)).save(path)
    output = succeeds("fit", "--data", data, "--out", tmp_path / "run")
    assert "not read well (most are unlike the training images: red and blue swapped)" in output
    assert "submit" not in output


@pytest.mark.parametrize(
    ("cause", "in_training", "here", "is_marked"),
    [
        (Mismatch.EMPTY, 10, 20, False),
        (Mismatch.EMPTY, 10, 100, True),
        (Mismatch.EMPTY, 1, 1, True),
        (Mismatch.BLANK, 10, 10, True),
    ],
)
def test_what_was_common_in_the_first_task_is_part_of_the_world(cause, in_training, here, is_marked):
    percepts = [Percept((), CONCON_BOUNDS, Inspection((cause,) * (at < here))) for at in range(100)]
    marked = with_mismatches(percepts, [Quality(100, 0.95, {"4": 100}, {cause: in_training})])
    assert sum(percept.mismatch is cause for percept in marked) == here * is_marked


def test_an_excused_flaw_hides_no_other_cause():
    letterboxed = Inspection((Mismatch.PADDED,), colour=(1.2,) * 4, swapped=(0.1,) * 4)
    gray = Inspection((Mismatch.PADDED, Mismatch.GRAYSCALE))
    assert mismatches_of([letterboxed, gray], {Mismatch.PADDED}) == [Mismatch.SWAPPED, Mismatch.GRAYSCALE]


def test_noise_is_marked_and_condemns_no_good_image(trained, good):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8))
    assert [bool(mark) for mark in warnings_of(trained, [*good[:3], noise])[0]] == [False, False, False, True]


@given(st.floats(-5, 5), st.floats(-5, 5), st.floats(0, 18), st.integers(0, 4))
def test_no_single_object_condemns_its_image(scale, stretch, colour, others):
    fitting = (0.0,) * others
    image = Inspection(
        (), (scale, *fitting), (stretch, *fitting), (colour, *fitting), (colour, *fitting), (scale, *fitting)
    )
    assert mismatches_of([image]) == [None]


@pytest.mark.parametrize(("apart", "are_measured"), [(31, [False, False]), (35, [True, False]), (40, [True, True])])
def test_an_object_is_not_measured_where_a_neighbour_would_widen_it(apart, are_measured):
    small_and_large = Circles(torch.zeros(2), torch.tensor([(90, 100, 6.4), (90 + apart, 100, 14.7)]), torch.ones(2))
    assert _stand_clear(small_and_large, Pictures.of([Image.new("RGB", (224, 224))])).tolist() == are_measured
