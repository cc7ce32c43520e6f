"""Images in memory give what the same images give as files."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lookup import looking_up
from PIL import Image
from undrawn import undrawn

from concon_rules import ConconError, Run, fit
from concon_rules.datasets.formats.images import read_image
from concon_rules.datasets.in_memory import held_images, held_tasks
from concon_rules.support.text import natural_key

pytestmark = pytest.mark.usefixtures("lookup")


class Pairs(torch.utils.data.Dataset):
    def __init__(self, images, labels):
        self.images, self.labels = images, labels

    def __len__(self):
        return len(self.images)

    def __getitem__(self, at):
        return as_tensor(self.images[at]), torch.tensor(self.labels[at])


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, images):
        self.images = images

    def __iter__(self):
        return iter(self.images)


def as_tensor(image):
    return torch.tensor(np.array(image)).permute(2, 0, 1) / 255


def task_of(root, name):
    paths = sorted((root / "strict/train/images" / name).glob("*/*.png"), key=lambda path: natural_key(str(path)))
    return paths, [Image.open(path).convert("RGB") for path in paths], [int(path.parent.name) for path in paths]


FORMS = {
    "PIL": lambda paths, images: images,
    "unread PIL": lambda paths, images: [Image.open(path) for path in paths],
    "paths": lambda paths, images: paths,
    "text paths": lambda paths, images: tuple(map(str, paths)),
    "arrays": lambda paths, images: list(map(np.array, images)),
    "stack": lambda paths, images: np.stack(images),
    "floats to 255": lambda paths, images: np.stack(images).astype(float),
    "16 bits": lambda paths, images: np.stack(images).astype(np.uint16) * 257,
    "RGBA": lambda paths, images: np.stack([image.convert("RGBA") for image in images]),
    "tensor": lambda paths, images: torch.stack(list(map(as_tensor, images))).requires_grad_(),
    "data set": lambda paths, images: Pairs(images, [0] * len(images)),
    "TensorDataset": lambda paths, images: torch.utils.data.TensorDataset(torch.stack(list(map(as_tensor, images)))),
    "stream": lambda paths, images: Stream(images),
    "generator": lambda paths, images: iter(images),
    "dicts": lambda paths, images: [{"image": image, "label": 1} for image in images],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_predicted_as_its_files_are(form, fitted, few_images):
    paths, images, _ = (column[::5] for column in task_of(few_images, "t0"))
    run = Run.open(fitted.path)
    expected = [run.predict(path)[0].reason for path in paths]
    assert [prediction.reason for prediction in run.predict(FORMS[form](paths, images))] == expected
    scenes = run.perceive(FORMS[form](paths, images))
    assert [scene["objects"] for scene in scenes] == [run.perceive(path)[0]["objects"] for path in paths]


def test_one_image_needs_no_list(fitted, few_images):
    run, image = Run.open(fitted.path), task_of(few_images, "t0")[1][-1]
    assert [
        [p.label for p in run.predict(one)] for one in (image, np.array(image), (as_tensor(image), 0), {"image": image})
    ] == [[1]] * 4


def test_files_of_one_name_get_their_positions_as_ids(few_images):
    paths = task_of(few_images, "t0")[0]
    assert held_images(paths[1:3]).ids() == ["image_1", "image_2"]
    assert held_images([paths[5], paths[17]]).ids() == ["image_0", "image_1"]


@pytest.fixture(scope="module")
def from_files(few_images, tmp_path_factory):
    with looking_up(), undrawn():
        return fit(few_images, "strict", tmp_path_factory.mktemp("files")).learner


@pytest.mark.parametrize(
    "as_task",
    [
        lambda paths, images, labels: (images, labels),
        lambda paths, images, labels: (paths, torch.tensor(labels)),
        lambda paths, images, labels: (np.stack(images), np.array(labels)),
        lambda paths, images, labels: list(zip(paths, labels, strict=True)),
        lambda paths, images, labels: Pairs(images, labels),
        lambda paths, images, labels: paths[0].parents[1],
    ],
)
def test_tasks_in_memory_teach_what_their_folders_do(as_task, from_files, few_images, tmp_path):
    tasks = [task_of(few_images, name) for name in ("t0", "t1", "t2")]
    run = fit([as_task(*task) for task in tasks[:2]], out=tmp_path / "held").update(as_task(*tasks[2]))
    assert run.learner.to_json() == from_files.to_json()
    assert run.metrics()["task_names"] == ["t0", "t1", "t2"]


def test_a_run_in_memory_is_scored_resumed_and_not_taught_twice(few_images, tmp_path):
    (_, images, labels), (_, others, other_labels) = task_of(few_images, "t0"), task_of(few_images, "t1")
    run = fit(images, out=tmp_path / "run", labels=["yes" if label else "no" for label in labels])
    assert (run.metrics()["classes"], run.metrics()["settings"]["data"]) == (["no", "yes"], "images in memory")
    named = ["yes" if label else "no" for label in other_labels]
    assert run.evaluate(others, labels=named, rule="a metal object")["scores"]["t0"]["accuracy"] == 1
    with pytest.raises(ConconError, match="Give them again"):
        fit(None, out=run.path, resume=True)
    run.update((others, named), data=(task_of(few_images, "t2")[1], named))
    assert [accuracy is None for accuracy in run.metrics()["accuracy"][-1]] == [True, False]
    with pytest.raises(ConconError, match="already learned, as task 1"):
        run.update(np.stack(others), labels=named)


@pytest.mark.parametrize(
    ("given_images", "cause"),
    [
        (torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0)), "Normalize"),
        (np.full((8, 8, 3), np.nan), "values from nan"),
        (np.zeros((2, 2, 3, 8, 8)), "stack of them"),
        (np.zeros((2, 8, 8, 5)), "no image"),
        ([1, 2], r"images\[0\] is an int"),
        ([], "is empty"),
        ({"a": 1}, "is a dict"),
        (torch.utils.data.DataLoader([1]), r"Give its \.dataset"),
        (["absent.png"], "does not exist"),
        (["."], "is a folder"),
        ([Image.new("RGB", (0, 0))], "no pixels"),
        ([Image.new("1", (9000, 9000))], "over the limit"),
    ],
)
def test_what_is_no_image_is_refused_with_its_cause(given_images, cause, fitted):
    with pytest.raises(ConconError, match=cause):
        Run.open(fitted.path).predict(given_images)


@pytest.mark.parametrize(
    ("labels", "cause"), [(None, "have no labels"), ([0], "2 images and 1 labels"), ("labels.csv", "list of labels")]
)
def test_a_task_needs_a_label_for_each_image(labels, cause):
    with pytest.raises(ConconError, match=cause):
        held_tasks([Image.new("RGB", (8, 8))] * 2, labels)


def test_black_and_white_shapes_show_on_a_transparent_background():
    image = Image.new("RGBA", (8, 8))
    image.putpixel((0, 0), (0, 0, 0, 255))
    image.putpixel((1, 0), (255, 255, 255, 255))
    black, white, background = np.array(read_image(held_images(image).files[0]))[0, :3, 0].tolist()
    assert black + 30 < background < white - 30


@pytest.mark.parametrize("mask", [np.eye(8, dtype=int), Image.fromarray(np.eye(8, dtype=np.float32))])
def test_a_mask_is_black_and_white(mask):
    assert np.array_equal(np.array(read_image(held_images(mask).files[0]))[..., 0], 255 * np.eye(8))


@given(
    st.integers(5, 20), st.integers(5, 20), st.booleans(), st.sampled_from([torch.float32, torch.float16, torch.uint8])
)
def test_pixels_survive_any_layout_and_type(width, height, channels_first, dtype):
    pixels = torch.randint(256, (height, width, 3), generator=torch.Generator().manual_seed(width))
    tensor = (pixels if dtype == torch.uint8 else pixels / 255).to(dtype)
    (file,) = held_images(tensor.permute(2, 0, 1) if channels_first else tensor).files
    assert np.array_equal(read_image(file), pixels)
