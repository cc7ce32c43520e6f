"""Which images of a large task are trained on."""

import numpy as np
import pytest
from scenery import learn, painted, task

from concon_rules.perception import task_images
from concon_rules.perception.protocol import Training
from concon_rules.perception.task_images import TaskImages
from concon_rules.perception.world import CLEVR_WORLD
from concon_rules.runs.update import _label_chances
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.scene import CONCON_BOUNDS, Thing
from concon_rules.scenes.vocabulary import CLEVR

IMAGES, MOST = 39, 20  # so the even sample is every second image
DOUBTED, CONTRADICTED = {1, 7, 8, 37}, {3, 21, 35}


@pytest.fixture(scope="module")
def images():
    return painted(IMAGES)


@pytest.fixture
def large(images, monkeypatch):
    monkeypatch.setattr(task_images, "MOST_IMAGES", MOST)

    def chances(percepts, _):
        return [0.01 if at in CONTRADICTED else 1 for at in range(len(percepts))]

    return TaskImages(images, Training(0, 1, 10, label_chances=chances), None)


def numbers_of(pixels, images):
    return [next(at for at, image in enumerate(images) if np.array_equal(image, own)) for own in pixels]


def reader(images):
    """Its percepts have the image's number as a radius."""

    def perceive(some):
        numbers = numbers_of([some[at] for at in range(len(some))], images)
        things = [Detection(Thing({}, (0, 0)), at, 0.6 if at in DOUBTED else 1.0) for at in numbers]
        return [Percept((thing,), CONCON_BOUNDS) for thing in things]

    return perceive


def test_doubted_and_contradicted_images_take_the_place_of_others_but_not_of_the_held_out(large, images):
    before = numbers_of(large.pictures.pixels, images)
    labels = large.swap_in_hardest(reader(images), CLEVR_WORLD)
    after = numbers_of(large.pictures.pixels, images)
    assert before == list(range(0, IMAGES, 2))
    assert (set(after) >= DOUBTED | CONTRADICTED, len(set(after)), after[9::10]) == (True, MOST, before[9::10])
    alone = TaskImages([images[at] for at in after], Training(0, 1, 10), large.world)
    assert (alone.is_large, labels.circle.tolist()) == (False, alone.labels.circle.tolist())


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("is_world_as_assumed", [False, True])
def test_every_image_gets_its_own_percept(large, images, is_swapped, is_world_as_assumed):
    perceive = reader(images)
    if is_swapped:
        large.swap_in_hardest(perceive, CLEVR_WORLD)
    percepts = large.percepts(perceive(large.pictures.pixels), perceive, is_world_as_assumed)
    assert [percept.detections[0].radius for percept in percepts] == list(range(IMAGES))


def test_a_label_is_judged_by_what_this_task_teaches_and_the_learner_stays_as_it_was():
    rule = "a sphere AND a blue object"
    learner = learn([task(rule, "large", per_class=60)])
    before = learner.to_json()
    scenes, labels = task(rule, "metal", per_class=60, seed=1)
    labels[5] = 0
    things = (scene.things for scene in read_scenes(scenes, CLEVR))
    percepts = [Percept(tuple(Detection(thing, 12, 0.999) for thing in own), CONCON_BOUNDS) for own in things]
    chances = _label_chances(learner, labels, percepts, CLEVR_WORLD)
    assert ([at for at, chance in enumerate(chances) if chance < 0.5], learner.to_json()) == ([5], before)
