"""Which of a task's images the networks train on, and their labels.

A large task begins with an even sample. Later, half of that gives way to the task's hardest images.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch.utils.data import Dataset, Subset

from concon_rules.perception.protocol import Images, Training
from concon_rules.perception.teacher.geometry import teach
from concon_rules.perception.teacher.labels import Labels, labels_from_scenes
from concon_rules.perception.world import World
from concon_rules.perception.world.blobs import Blob, find_blobs
from concon_rules.perception.world.camera import Pictures
from concon_rules.perception.world.estimation import FEWEST_OBJECTS_AN_IMAGE, OBJECT_TABLE, estimate_world
from concon_rules.scenes.percepts import Percept
from concon_rules.support.errors import ConconError

MOST_IMAGES = 1000  # are trained on at a time, which bounds the memory
_SWAPPED = slice(0, None, 2)  # none of these is held out, so validation stays on the even sample


class TaskImages:
    def __init__(self, images: Images, training: Training, known: World | None) -> None:
        """`known` is the world of the earlier tasks."""
        self._images, self._training = images, training
        self._chosen = np.linspace(0, len(images) - 1, min(len(images), MOST_IMAGES)).round().astype(int).tolist()
        self._last_read: dict[int, Percept] = {}
        choice = training.world if training.scenes is None else "clevr"  # scene JSON is in CLEVR's words and sizes
        self.world, self.pictures, blobs = estimate_world(self._at(self._chosen), known, choice)
        self.labels = self._labelled(blobs, is_checked=True)

    @property
    def is_large(self) -> bool:
        return len(self._chosen) < len(self._images)

    def swap_in_hardest(self, perceive: Callable[[Images], list[Percept]], world: World) -> Labels:
        """Changes `pictures` in place, and returns their labels. `perceive` reads images as of `world`.

        An image is hard if the networks doubt it, or if the rule that they lead to contradicts its class.
        """
        percepts = perceive(self._images)
        self._last_read = dict(enumerate(percepts))
        ease = np.array([percept.certainty for percept in percepts]) * self._training.label_chances(percepts, world)
        staying = set(self._chosen) - set(self._chosen[_SWAPPED])
        hardest = [at for at in ease.argsort(kind="stable").tolist() if at not in staying]
        self._chosen[_SWAPPED] = hardest[: len(self._chosen) - len(staying)]
        hard = Pictures.of(self._at(self._chosen[_SWAPPED]), self.world.framing)
        self.pictures.pixels[_SWAPPED], self.pictures.frames[_SWAPPED] = hard.pixels, hard.frames
        return self._labelled(find_blobs(self.pictures, self.world))

    def percepts(
        self, of_pictures: Sequence[Percept], perceive: Callable[[Images], list[Percept]], is_world_as_assumed: bool
    ) -> list[Percept]:
        """Of every image. Those that were passed over as easy keep that reading, if their words still stand."""
        read = (self._last_read if is_world_as_assumed else {}) | dict(zip(self._chosen, of_pictures, strict=True))
        unread = [at for at in range(len(self._images)) if at not in read]
        read |= zip(unread, perceive(self._at(unread)), strict=True)
        return [read[at] for at in range(len(self._images))]

    def _at(self, rows: Sequence[int]) -> Images:
        return some_images(self._images, rows)

    def _labelled(self, blobs: Sequence[Blob], is_checked: bool = False) -> Labels:
        labels = teach(torch.from_numpy(self.pictures.pixels), blobs, self.world)
        if is_checked:
            _require_enough(labels, len(self.pictures), self.world)
        if (scenes := self._training.scenes) is None:
            return labels
        return labels_from_scenes([scenes[at] for at in self._chosen], self.pictures, labels)


def some_images(images: Images, rows: Sequence[int]) -> Images:
    """Still decoded only when asked for."""
    return cast(Images, Subset(cast(Dataset, images), rows))


def _require_enough(labels: Labels, images: int, world: World) -> None:
    if len(labels) >= FEWEST_OBJECTS_AN_IMAGE * images:
        return
    if world.is_preset:
        raise ConconError(
            f"the images do not look like CLEVR: only {len(labels)} clear cubes, spheres or cylinders were found in "
            f"{images} of them. Give whole, unstretched colour renders from CLEVR's camera, or fit with --world learn."
        )
    raise ConconError(f"only {len(labels)} objects in {images} images stood clear of the rest. {OBJECT_TABLE}")
