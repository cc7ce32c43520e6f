"""What every kind of source must do."""

import csv

import pytest

from concon_rules.datasets.inputs import Checked, open_dataset
from concon_rules.datasets.sources import ImageFiles, ListedScenes, SceneFiles
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.vocabulary import CLEVR


@pytest.fixture(params=[ImageFiles, SceneFiles, ListedScenes], ids=lambda kind: kind.__name__)
def source(request, few_images, tmp_path):
    """The same task, in each form."""
    images = open_dataset(few_images, "strict", None).train["t0"]
    with (tmp_path / "objects.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["scene", "label", *CLEVR])
        for name, label, scene in zip(images.ids(), images.labels, images.scenes(), strict=True):
            rows.writerows([name, label, *map(thing.get, CLEVR)] for thing in scene)
    paths = {
        ImageFiles: few_images / "strict/train/images/t0",
        SceneFiles: few_images / "strict/train/scenes/t0",
        ListedScenes: tmp_path / "objects.csv",
    }
    (task,) = open_dataset(paths[request.param], None, None).train.values()
    assert type(task) is request.param
    return task


def test_every_source_gives_the_same_examples(source, few_images):
    images = open_dataset(few_images, "strict", None).train["t0"]
    truth = read_scenes(images.scenes(), CLEVR)
    percepts = source.percepts(CLEVR, perceive=lambda _: list(map(Percept.certain, truth)))
    assert (source.ids(), source.labels) == (images.ids(), images.labels)
    assert [[t.words for t in p.scene.things] for p in percepts] == [[t.words for t in s.things] for s in truth]
    assert len(source.images) == len(truth) * (source.noun == "images")


def test_a_fingerprint_follows_the_examples_and_their_labels_in_any_order(source):
    positions = range(len(source.names))
    backwards = source.take(positions[::-1], source.labels[::-1], "other")
    assert (backwards.names, backwards.name) == (source.names[::-1], "other")
    assert Checked.of(backwards).fingerprint == Checked.of(source).fingerprint
    relabelled = source.take(positions, source.labels[::-1], source.name)
    assert Checked.of(relabelled).fingerprint != Checked.of(source).fingerprint
