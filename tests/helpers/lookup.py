"""A perceiver that looks each painted image up, for tests that are not about training."""

import hashlib
from contextlib import contextmanager
from unittest import mock

import numpy as np
from safetensors.numpy import save

from concon_rules.perception import provider
from concon_rules.perception.protocol import Trained
from concon_rules.perception.world import CLEVR_WORLD
from concon_rules.perception.world.camera import Pictures
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.reader import read_scene
from concon_rules.scenes.scene import CONCON_BOUNDS
from concon_rules.scenes.vocabulary import CLEVR

_OBJECTS_BY_IMAGE = {}


def _digest(pixels):
    return hashlib.sha256(np.asarray(pixels).tobytes()).digest()


def register(image, objects):
    _OBJECTS_BY_IMAGE[_digest(image)] = objects


class LookupPerceiver:
    vocabulary, device_name = CLEVR, "cpu"
    world = CLEVR_WORLD

    def partial_fit(self, images, training):
        return Trained(0, self.perceive(images))

    def perceive(self, images):
        scenes = [
            read_scene(_OBJECTS_BY_IMAGE.get(_digest(pixels), []), CLEVR) for pixels in Pictures.of(images).pixels
        ]
        return [Percept(tuple(Detection(t, 12, 0.999) for t in scene.things), CONCON_BOUNDS) for scene in scenes]

    def dump(self):
        return {"weights": save({"none": np.zeros(1)}), "cutouts": save({"pixels": np.zeros(0)})}

    def restore(self, parts, world):
        """It carries nothing."""


@contextmanager
def looking_up():
    with mock.patch.object(provider, "new_cnn", lambda seed, device: LookupPerceiver()):
        yield
