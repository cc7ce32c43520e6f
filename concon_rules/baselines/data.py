"""Images as the baselines see them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.datasets.examples import Examples
from concon_rules.datasets.images import in_batches, load_pictures
from concon_rules.perception.camera import SIDE
from concon_rules.scenes.clevr import KINDS
from concon_rules.support.columns import Columns
from concon_rules.support.devices import memory_format
from concon_rules.support.errors import ConconError


@dataclass(frozen=True)
class Images(Columns):
    pixels: Tensor  # bytes, channels first
    labels: Tensor
    kinds: Tensor  # whether the perceiver saw each kind of object; all False for methods that do without it

    @classmethod
    def load(cls, examples: Examples, side: int, kinds: Tensor | None = None) -> "Images":
        require_binary_images(examples)
        decoded = map(load_pictures, in_batches(examples.files, "decoding"))
        batches = (torch.from_numpy(pictures.pixels).permute(0, 3, 1, 2) for pictures in decoded)
        pixels = torch.cat([F.avg_pool2d(batch.float(), SIDE // side).round().byte() for batch in batches])
        labels = torch.tensor(examples.labels or [0] * len(pixels))
        return cls(pixels, labels, torch.zeros(len(pixels), len(KINDS), dtype=torch.bool) if kinds is None else kinds)


def require_binary_images(examples: Examples) -> None:
    if examples.symbolic:
        raise ConconError(f"{examples.folder} holds only objects or scene JSON, and a CNN needs images. Render some.")
    if not set(examples.labels or ()) <= {0, 1}:
        raise ConconError(
            f"{examples.folder} has other classes than 0 and 1, and the baselines know only those. Rename them."
        )


def as_input(pixels: Tensor, augment: bool) -> Tensor:
    """Standardised, and in training shifted a little and mirrored at random."""
    if augment:
        reach = pixels.shape[-1] // 14
        pixels = pixels.roll(torch.randint(-reach, reach + 1, (2,)).tolist(), (2, 3))
        pixels = torch.where(torch.rand(len(pixels), 1, 1, 1).to(pixels.device) < 0.5, pixels.flip(3), pixels)
    return ((pixels.float() - 110) / 50).contiguous(memory_format=memory_format(pixels.device))
