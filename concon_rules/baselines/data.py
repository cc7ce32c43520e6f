"""What the baselines are given: checked arguments, images, and the concepts that the perceiver saw in them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.images import LazyImages, in_batches
from concon_rules.datasets.layouts import SAMPLE
from concon_rules.datasets.recipes import speaks_of_sides
from concon_rules.datasets.sources import Dataset, Source
from concon_rules.logic.bitsets import SceneBits, unpack
from concon_rules.logic.conditions import Count
from concon_rules.logic.patterns import compatible, pattern_of
from concon_rules.logic.rule import Rule
from concon_rules.logic.terms import Word
from concon_rules.perception.world.camera import SIDE, Pictures
from concon_rules.scenes.labels import Label, sorted_classes
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.devices import Columns, memory_format
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.files import as_path

_PIXEL_MEAN, _PIXEL_DEVIATION = 110, 50  # roughly those of CLEVR's renders
_SHIFTS_A_SIDE = 14  # an image is shifted by up to its side over this

_RAREST = 0.04  # the share of a task's images that a concept must be in, and also be missing from


@dataclass(frozen=True)
class Images(Columns):
    pixels: Tensor  # bytes, channels first
    labels: Tensor  # positions among the classes
    concepts: Tensor  # a column for each of `Setup.concepts`: 1 where the perceiver saw it

    @classmethod
    def load(cls, examples: Source, side: int, classes: Sequence[Label], concepts: Tensor | None = None) -> "Images":
        """Images without labels are put in the first class."""
        decoded = (Pictures.of(LazyImages(batch)) for batch in in_batches(require_images(examples), "decoding"))
        batches = (torch.from_numpy(pictures.pixels).permute(0, 3, 1, 2) for pictures in decoded)
        pixels = torch.cat([F.avg_pool2d(batch.float(), SIDE // side).round().byte() for batch in batches])
        positions = {str(label): position for position, label in enumerate(classes)}
        labels = torch.tensor([positions[str(label)] for label in examples.labels or [classes[0]] * len(pixels)])
        return cls(pixels, labels, torch.zeros(len(pixels), 0) if concepts is None else concepts)


def classes_of(dataset: Dataset) -> tuple[Label, ...]:
    return sorted_classes((), (label for task in dataset.train.values() for label in task.labels or ()))


def may_mirror(dataset: Dataset, asked: bool | None) -> bool:
    """By default only in a scenario, and not if its recipe has left or right. Other labels may depend on those."""
    if asked is not None:
        return bool(asked)
    return bool(dataset.scenario) and not speaks_of_sides(next(iter(dataset.train.values())).folder.path)


def require_images(examples: Source) -> list[Entry]:
    refusal = f"{examples.folder} holds only objects or scene JSON, and a CNN needs images. Render some."
    return examples.require_images(refusal)


def as_input(pixels: Tensor, shift: bool = False, mirror: bool = False) -> Tensor:
    """Standardised, and if asked, shifted a little and mirrored at random."""
    if shift:
        reach = pixels.shape[-1] // _SHIFTS_A_SIDE
        pixels = pixels.roll(torch.randint(-reach, reach + 1, (2,)).tolist(), (2, 3))
    if mirror:
        pixels = torch.where(torch.rand(len(pixels), 1, 1, 1).to(pixels.device) < 0.5, pixels.flip(3), pixels)
    standardised = (pixels.float() - _PIXEL_MEAN) / _PIXEL_DEVIATION
    return standardised.contiguous(memory_format=memory_format(pixels.device))


def object_concepts(vocabulary: Vocabulary) -> list[Rule]:
    """For every pattern of one or two words, the rule that some object matches it."""
    words = [Word(*word) for word in vocabulary.all_words()]
    pairs = [(one, other) for one, other in combinations(words, 2) if compatible((one,), (other,))]
    return [Rule([[Count(pattern_of(pattern))]], vocabulary) for pattern in (*zip(words), *pairs)]


def indicators(scenes: Sequence[Scene], concepts: Sequence[Rule]) -> Tensor:
    """(images, concepts): 1 where the concept holds."""
    bits = SceneBits(scenes).of_formulas([concept.clauses for concept in concepts])
    return torch.from_numpy(unpack(bits, len(scenes)).T).float()


def varying(concepts: Tensor) -> list[int]:
    """The columns of those indicators that are neither almost always nor almost never 1."""
    shares = concepts.mean(0)
    return ((shares > _RAREST) & (shares < 1 - _RAREST)).nonzero()[:, 0].tolist()


def data_path(data: Any) -> Path:
    return SAMPLE if data is None else as_path(data, "data")


def require_count(given: Any, role: str, most: float = math.inf) -> int:
    if not (isinstance(given, Integral) and 1 <= int(given) <= most):
        limits = "1 or more" if most == math.inf else f"from 1 to {most:,}"
        raise ConconError(f"The argument {role} is {given!r}. Give a whole number, {limits}.")
    return int(given)


def as_texts(given: Any, role: str) -> tuple[str, ...]:
    """One text, or several, or None for none."""
    if given is None:
        return ()
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(text, str) for text in texts):
        raise ConconError(f"The argument {role} is {kind_of(given)}. Give a list of texts.")
    return texts
