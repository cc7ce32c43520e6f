"""The perceiver that teaches itself: two networks and a few cut-outs, learning one task at a time."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from concon_rules.perception.annotated import labels_from_scenes
from concon_rules.perception.inference import detect
from concon_rules.perception.labels import MATERIAL, Labels
from concon_rules.perception.networks import Networks
from concon_rules.perception.pictures import Pictures
from concon_rules.perception.protocol import Training
from concon_rules.perception.sprites import Sprites
from concon_rules.perception.teacher import count_objects, teach
from concon_rules.perception.training import train
from concon_rules.scenes.clevr import CLEVR, MATERIALS
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.scene import Bounds, Thing
from concon_rules.support.devices import computing_on, memory_format, seeded
from concon_rules.support.errors import ConconError

_FIRST_STEPS, _LATER_STEPS = 900, 500
_ENOUGH_OBJECTS = 900  # fewer are learned in fewer steps
_UNCROWDED_OBJECTS, _MOST_CROWDING, _IMAGES_COUNTED = 4, 3.0, 100
_FEWEST_OBJECTS_AN_IMAGE = 0.25
_FEWEST_OF_A_MATERIAL = 5


class CnnPerceiver:
    vocabulary = CLEVR
    most_images = 1000

    def __init__(self, seed: int, device: torch.device) -> None:
        self.seed, self.device_name, self._device = seed, device.type, device
        with seeded(seed), computing_on(device):
            self.networks, self.cutouts = Networks(), Sprites.none()
        self.networks.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.materials_known = torch.zeros(len(MATERIALS), dtype=torch.bool)

    def partial_fit(self, pictures: Pictures, training: Training) -> int:
        with computing_on(self._device):
            return self._learn(pictures, training)

    def _learn(self, pictures: Pictures, training: Training) -> int:
        task, effort, cutouts, scenes = training
        images = torch.from_numpy(pictures.pixels)
        labels = teach(images)
        if len(labels) < _FEWEST_OBJECTS_AN_IMAGE * len(images):
            raise ConconError(
                f"the images do not look like CLEVR: only {len(labels)} clear cubes, spheres or cylinders were found "
                f"in {len(images)} of them. Give whole, unstretched colour renders from CLEVR's camera."
            )
        if scenes is not None:
            labels = labels_from_scenes(scenes, pictures, labels)
        seed = int(np.random.SeedSequence([self.seed, task]).generate_state(1)[0])
        steps = self._steps_needed(labels, effort * _crowding(pictures))
        if steps:
            train(self.networks, images, labels, self.cutouts, steps, seed, scenes is not None)
        candidates = Sprites.cut_from(images, labels) + self.cutouts
        self.cutouts = candidates.evenly(cutouts, torch.Generator().manual_seed(seed))
        return steps

    def _steps_needed(self, labels: Labels, effort: float) -> int:
        """Sizes and colours can be made from one another, but materials cannot.

        So a task that lacks a known material and brings no new one could only cause forgetting, and is not trained on.
        """
        materials = labels.attributes[:, MATERIAL]
        shown = (materials[:, None] == torch.arange(len(MATERIALS))).sum(0) >= _FEWEST_OF_A_MATERIAL
        known, self.materials_known = self.materials_known, self.materials_known | shown
        if (known & ~shown).any() and not (shown & ~known).any():
            return 0
        most = _FIRST_STEPS if (shown & ~known).any() else _LATER_STEPS
        return max(2, round(effort * most * min(1, 0.2 + len(labels) / _ENOUGH_OBJECTS)))

    def perceive(self, pictures: Pictures) -> list[Percept]:
        with computing_on(self._device):
            seen = detect(self.networks, torch.from_numpy(pictures.pixels))
        heads = [head.tolist() for head in (seen.size, seen.color, seen.material, seen.shape)]
        detections: list[list[Detection]] = [[] for _ in pictures.frames]
        for image, circle, presence, *rows in zip(
            seen.image.tolist(), seen.circle.numpy(), seen.presence.tolist(), *heads, strict=True
        ):
            frame = pictures.frames[image]
            if frame.shows(circle[None])[0]:
                detections[image].append(_detection(frame.to_image(circle).tolist(), presence, rows))
        bounds = [Bounds.of_size(frame.width, frame.height) for frame in pictures.frames]
        return [Percept(tuple(found), edges) for found, edges in zip(detections, bounds, strict=True)]

    def dump(self) -> dict[str, bytes]:
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.networks.state_dict().items()}
        columns = {name: column.contiguous() for name, column in self.cutouts.columns().items()}
        return {"weights": save(weights), "cutouts": save({**columns, "materials_known": self.materials_known})}

    def restore(self, parts: Mapping[str, bytes]) -> None:
        try:
            self.networks.load_state_dict(load(parts["weights"]))
            tensors = load(parts["cutouts"])
            self.materials_known = tensors.pop("materials_known")
            self.cutouts = Sprites(**tensors)
        except (SafetensorError, RuntimeError, KeyError, TypeError) as error:
            raise ValueError("it or the cut-outs are not this perceiver's") from error


def _crowding(pictures: Pictures) -> float:
    """How many times longer to train. Objects hide one another in pairs, and hidden ones are slow to learn."""
    sample = pictures.pixels[:: math.ceil(len(pictures.pixels) / _IMAGES_COUNTED)]
    pairs = np.mean([math.comb(count_objects(image), 2) for image in sample])
    return float(np.clip(pairs / math.comb(_UNCROWDED_OBJECTS, 2), 1, _MOST_CROWDING))


def _detection(circle: list[float], presence: float, rows: Sequence[list[float]]) -> Detection:
    x, y, radius = circle
    beliefs = {name: dict(zip(CLEVR[name], row, strict=True)) for name, row in zip(CLEVR, rows, strict=True)}
    words = {name: max(belief, key=belief.__getitem__) for name, belief in beliefs.items()}
    return Detection(Thing(words, (round(x, 1), round(y, 1))), radius, presence, beliefs)
