"""The perceiver that teaches itself: a world, two networks and a few cut-outs, learning one task at a time.

Its checkpoint is two safetensors files, `weights` and `cutouts`, whose keys the run format fixes.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from concon_rules.perception.augmentation.sprites import Sprites
from concon_rules.perception.augmentation.transforms import Augmentation
from concon_rules.perception.inspection import percepts_of, shows_gray
from concon_rules.perception.networks.inference import detect, detect_in_batches
from concon_rules.perception.networks.layers import Networks
from concon_rules.perception.networks.training import (
    Outcome,
    Scope,
    Taught,
    core_concepts,
    scope_for,
    train,
    validate,
)
from concon_rules.perception.protocol import Concepts, Images, Trained, Training
from concon_rules.perception.task_images import TaskImages, some_images
from concon_rules.perception.teacher.labels import Labels, TrainingSet
from concon_rules.perception.world import World
from concon_rules.perception.world.camera import Pictures
from concon_rules.perception.world.concepts import with_gray, with_materials
from concon_rules.perception.world.shapes import SOLIDS
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.vocabulary import CLEVR, MATERIALS, Vocabulary
from concon_rules.support.devices import computing_on, memory_format, seeded
from concon_rules.support.errors import warn
from concon_rules.support.progress import track

_CUTOUT_SHARE = 0.6  # of the buffer, at most. The rule learner has the rest
# A task that lacks a material or a shape has less to teach, and the one that brings it will train everything again.
_EFFORT_WHILE_INCOMPLETE = 0.3
_DECODED_AT_ONCE = 256


class CnnPerceiver:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.seed, self.device_name, self._device = seed, device.type, device
        with seeded(seed), computing_on(device):
            self.networks, self.cutouts = Networks(), Sprites.none()
            self.networks.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.world: World | None = None
        self.taught = Taught()

    @property
    def vocabulary(self) -> Vocabulary:
        return self.world.vocabulary if self.world else CLEVR

    def partial_fit(self, images: Images, training: Training) -> Trained:
        with computing_on(self._device):
            task = TaskImages(images, training, self.world)
            pixels, shown = torch.from_numpy(task.pictures.pixels), Taught.by(task.labels.attributes)
            world = with_materials(task.world, [MATERIALS[at] for at in sorted(shown.materials)])
            # Geometry finds no gray solid. So the networks are taught that colour, and then asked if there are any.
            assumed = with_gray(world)
            seed = int(np.random.SeedSequence([self.seed, training.task]).generate_state(1)[0])
            data = TrainingSet(assumed, pixels, task.labels, seed, is_complete=training.scenes is not None)
            harder = partial(task.swap_in_hardest, partial(self._perceived, assumed), assumed)
            steps, validation, data = self._train(data, shown, training.effort, harder if task.is_large else None)
            if steps and not validation.agrees:
                remedy = "Fit again with a higher --effort."
                warn(f"Training took all its {steps:,} steps, and {validation.shortfall}. {remedy}")
            seen, is_as_assumed = validation.seen, assumed == world or shows_gray(validation.seen)
            if not is_as_assumed:
                # Without gray, other objects get a second look and other parts are dropped, so all is read again.
                assumed, seen = world, detect(self.networks, pixels, world)
            self.cutouts = self._cutouts_to_keep(data, shown, training.exemplars, validation.needs_training)
            self.world, self.taught = assumed, self.taught | shown
            percepts = task.percepts(percepts_of(seen, task.pictures, assumed), self.perceive, is_as_assumed)
            return Trained(steps, percepts, len(self.cutouts), validation.agreement)

    def _train(self, data: TrainingSet, shown: Taught, effort: float, harder: Callable[[], Labels] | None) -> Outcome:
        """As far as the task needs it."""
        is_extended = self._extend_for(data.world)
        if not core_concepts(data.world) <= self.taught | shown:
            effort *= _EFFORT_WHILE_INCOMPLETE
        if self.world is None:
            return train(self.networks, data, self.cutouts, Scope.NEW, effort, harder)
        has_new_size = not Augmentation.of(self.world).covers(data.world)
        kept = Taught.by(self.cutouts.attributes, fewest=1)
        scope = scope_for(self.taught, shown, kept, data.world, has_new_size)
        if shown <= self.taught and not is_extended and not has_new_size:
            validation = validate(self.networks, data)
            if not validation.needs_training:
                return Outcome(0, validation, data)
            if scope is Scope.NOTHING:
                warn(
                    f"This task is not read well: {validation.shortfall}. Training on it would lose an earlier shape "
                    "or material that it lacks. Fit again with a higher --effort, or with images of those in this task."
                )
                return Outcome(0, validation, data)
        if scope is Scope.BOTH and not self.taught <= shown | kept:
            warn(
                "This task brings a new shape or material and lacks an earlier one, which may now be forgotten. "
                "Fit again with a larger --buffer-size, which keeps cut-outs of each."
            )
        return train(self.networks, data, self.cutouts, scope, effort, harder)

    def _extend_for(self, world: World) -> bool:
        """Give the classifier the extension that this world needs. Returns whether it lacked it."""
        if world.is_preset or self.networks.classifier.extension is not None:
            return False
        with seeded(self.seed), computing_on(self._device):
            self.networks.classifier.extend()
            self.networks.classifier.to(self._device)
        return True

    def _cutouts_to_keep(self, data: TrainingSet, shown: Taught, exemplars: int, is_misread: bool) -> Sprites:
        """They serve only later training, so none is kept once every shape and material is known and read well."""
        if self._keeps_cutouts:
            most = len(self.cutouts)
        elif core_concepts(data.world) <= self.taught | shown and not is_misread:
            return Sprites.none()
        else:
            most = int(_CUTOUT_SHARE * exemplars)
        # Blurring makes a small object of a large one, but nothing gives a small one a large one's detail.
        largest_first = data.labels[data.labels.circle[:, 2].argsort(descending=True, stable=True)]
        return (self.cutouts + Sprites.cut_from(data.images, largest_first)).evenly(most)

    @property
    def _keeps_cutouts(self) -> bool:
        """For good, once it has kept some though it knew every concept."""
        return bool(self.world and len(self.cutouts) and core_concepts(self.world) <= self.taught)

    def perceive(self, images: Images) -> list[Percept]:
        assert self.world, "it has learned no task"
        return self._perceived(self.world, images)

    def _perceived(self, world: World, images: Images) -> list[Percept]:
        percepts, starts = [], range(0, len(images), _DECODED_AT_ONCE)
        for start in track(starts, "perceiving", len(starts)):
            part = some_images(images, range(len(images))[start : start + _DECODED_AT_ONCE])
            percepts += self._percepts_of(Pictures.of(part, world.framing), world)
        return percepts

    def _percepts_of(self, pictures: Pictures, world: World) -> list[Percept]:
        with computing_on(self._device):
            parts = detect_in_batches(
                self.networks,
                torch.from_numpy(pictures.pixels),
                world,
                lambda rows, seen: percepts_of(seen, pictures[rows], world),
            )
        return [percept for part in parts for percept in part]

    def dump(self) -> dict[str, bytes]:
        with computing_on(self._device):
            return dump_checkpoint(self.networks, self.cutouts, self.taught)

    def restore(self, parts: Mapping[str, bytes], world: Concepts | None) -> None:
        if not isinstance(world, World):
            raise ValueError("the run has no world")
        self._extend_for(world)
        with computing_on(self._device):
            self.cutouts, self.taught = load_checkpoint(parts, self.networks)
        self.world = world


def dump_checkpoint(networks: Networks, cutouts: Sprites, taught: Taught) -> dict[str, bytes]:
    weights = {name: tensor.cpu().contiguous() for name, tensor in networks.state_dict().items()}
    columns = {name: column.contiguous() for name, column in cutouts.columns().items()}
    columns["materials_known"] = torch.tensor([at in taught.materials for at in range(len(MATERIALS))])
    columns["shapes_known"] = torch.tensor([at in taught.shapes for at in range(len(SOLIDS))])
    return {"weights": save(weights), "cutouts": save(columns)}


def load_checkpoint(parts: Mapping[str, bytes], networks: Networks) -> tuple[Sprites, Taught]:
    """The weights are loaded into `networks`."""
    try:
        networks.load_state_dict(load(parts["weights"]))
        columns = load(parts["cutouts"])
        materials, shapes = columns.pop("materials_known"), columns.pop("shapes_known")
        taught = Taught(*(frozenset(known.nonzero()[:, 0].tolist()) for known in (materials, shapes)))
        return Sprites(**columns), taught
    except (SafetensorError, RuntimeError, LookupError, TypeError) as error:
        raise ValueError("it or the cut-outs are not this perceiver's") from error
