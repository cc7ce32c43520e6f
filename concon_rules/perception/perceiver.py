"""The perceiver: two networks and a few cut-outs, learning one task at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save

from concon_rules.errors import ConconError
from concon_rules.perception.annotated import labels_from_scenes
from concon_rules.perception.inference import detect
from concon_rules.perception.labels import MATERIAL, Labels
from concon_rules.perception.networks import Networks
from concon_rules.perception.sprites import Sprites
from concon_rules.perception.teacher import teach
from concon_rules.perception.training import train
from concon_rules.percepts import Percept
from concon_rules.pictures import Pictures
from concon_rules.vocabulary import KINDS, MATERIALS

_FIRST_STEPS, _LATER_STEPS = 900, 500
_ENOUGH_OBJECTS = 900  # fewer are learned in fewer steps
_FEWEST_OBJECTS_AN_IMAGE = 0.25
_FEWEST_OF_A_MATERIAL = 5


class Perceiver:
    MOST_IMAGES = 1000  # of a task are enough to train on

    def __init__(self, seed: int, device: torch.device) -> None:
        self.seed, self.device = seed, device
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.networks = Networks()
        self.networks.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.cutouts = Sprites.none()
        self.materials_known = torch.zeros(len(MATERIALS), dtype=torch.bool)

    def learn(
        self, pictures: Pictures, task: int, cutouts: int, effort: float, scenes: Sequence[list[dict[str, Any]]] | None
    ) -> int:
        """Train on one task, from its `scenes` if given, and keep up to `cutouts` objects. Returns the steps taken."""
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
        steps = self._steps_needed(labels, effort)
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
        seen = detect(self.networks, torch.from_numpy(pictures.pixels))
        beliefs = torch.einsum("na,nb,nc,nd->nabcd", seen.size, seen.color, seen.material, seen.shape)
        starts = np.searchsorted(seen.image.numpy(), np.arange(1, len(pictures.pixels)))
        columns = (np.split(c.numpy(), starts) for c in (seen.circle, seen.presence, beliefs.reshape(-1, len(KINDS))))
        percepts = []
        for frame, circles, presence, belief in zip(pictures.frames, *columns, strict=True):
            inside = frame.shows(circles)
            percepts.append(Percept(frame.to_image(circles[inside]), presence[inside], belief[inside]))
        return percepts

    def dump_weights(self) -> bytes:
        return save({name: tensor.cpu().contiguous() for name, tensor in self.networks.state_dict().items()})

    def dump_memory(self) -> bytes:
        columns = {name: column.contiguous() for name, column in self.cutouts.columns().items()}
        return save({**columns, "materials_known": self.materials_known})

    def restore(self, weights: bytes, memory: bytes) -> None:
        self.networks.load_state_dict(load(weights))
        tensors = load(memory)
        self.materials_known = tensors.pop("materials_known")
        self.cutouts = Sprites(**tensors)
