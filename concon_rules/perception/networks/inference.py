"""Run the networks: the detector locates objects, and the classifier gives their attributes' probabilities.

What one pass leaves in doubt is read from further views, and the outputs are averaged (test-time augmentation).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation.sprites import crop
from concon_rules.perception.networks.layers import (
    ACROSS,
    CELL,
    CROP_SIDE,
    DOWN,
    LOG_RADIUS,
    PRESENCE,
    TYPICAL_RADIUS,
    Networks,
    cell_centres,
    colour_logits,
    halved,
)
from concon_rules.perception.teacher.geometry import size_beliefs
from concon_rules.perception.teacher.labels import COLOR, floor_gap, floor_row
from concon_rules.perception.world import World
from concon_rules.perception.world.camera import Camera
from concon_rules.scenes.percepts import PRESENT
from concon_rules.scenes.vocabulary import MATERIALS
from concon_rules.support.devices import Columns, mixed_precision, two_workers

SECOND_LOOK_BELOW = 0.85  # confidence

T = TypeVar("T")

_BATCH = 16

_FAINTEST, _MOST_PEAKS = 0.1, 32  # the least probability of a peak, and the most peaks in an image
_SAME_PLACE = 0.6  # in sums of half-extents
_MOST_LOG_RADIUS = 1.2  # either way from the typical one
_WINDOW, _REVISED = 24, 5  # cells: across a window that is read again, and from its circle to those that it revises

_REACH = {"cylinder": 1.3, "cone": 1.3, "cube": 1.55}  # of the silhouette, in radii. Other shapes reach 1
_FULL_PRESENCE = 0.97  # above this probability, no object is weaker than another
_PART_SIZE, _SAME_COLOUR = 0.72, 0.3  # a part's radius over the whole's, and the probability that their colours agree
_HIDDEN_LOGIT, _INTERSECTING_LOGIT = 1, 20  # what a hidden object loses, and for each sum of half-extents of overlap


@dataclass(frozen=True)
class Circles(Columns):
    image: Tensor
    circle: Tensor
    presence: Tensor  # the probability that an object is there at all


@dataclass(frozen=True)
class Detections(Circles):
    size: Tensor  # probabilities, like the rest
    color: Tensor
    material: Tensor
    shape: Tensor

    def attributes(self) -> tuple[Tensor, Tensor]:
        """The best guesses and their probabilities, each (objects, 4)."""
        best = [head.max(1) for head in (self.size, self.color, self.material, self.shape)]
        return torch.stack([b.indices for b in best], 1), torch.stack([b.values for b in best], 1)

    @property
    def is_there(self) -> Tensor:
        return self.presence > PRESENT

    def attribute_confidence(self) -> Tensor:
        """The probability that all four best guesses are right."""
        return self.attributes()[1].prod(1)

    def confidence(self) -> Tensor:
        """The probability that the best guess (this object, or none) is right."""
        return torch.where(self.is_there, self.presence * self.attribute_confidence(), 1 - self.presence)


class View(NamedTuple):
    """Of the detector's input."""

    mirrored: bool
    shift: tuple[int, int] = (0, 0)  # in cells: its strides make each shift look different


PLAIN_VIEW = View(False)
EXTRA_VIEWS = (View(True), View(False, (1, 2)), View(True, (2, -1)))

# The classifier's further circles, in radii from the detector's: on a ring, and smaller, to show less of neighbours.
_NUDGES = [(0.15 * math.cos(at * math.tau / 6), 0.15 * math.sin(at * math.tau / 6), -0.1) for at in range(6)]
_CONFIDENCE_POWER = 4  # gives a reading's weight


def detect(networks: Networks, images: Tensor, world: World) -> Detections:
    """The objects of all the images, numbered by their image's place in the stack."""
    parts = detect_in_batches(networks, images, world, lambda rows, seen: replace(seen, image=seen.image + rows.start))
    return sum(parts[1:], parts[0])


def detect_in_batches(
    networks: Networks, images: Tensor, world: World, finish: Callable[[slice, Detections], T]
) -> list[T]:
    """`finish` gets each batch's rows and detections, and works while the next batch is in the networks."""
    networks, device = networks.for_inference(), next(networks.parameters()).device

    @torch.no_grad()
    def read(start: int) -> T:
        rows = slice(start, start + _BATCH)
        batch = images[rows].to(device).float()
        return finish(rows, classified(networks, batch, located(networks, batch, world), world))

    with two_workers(device) as workers:
        return list(workers.map(read, range(0, len(images), _BATCH)))


def located(networks: Networks, images: Tensor, world: World) -> Circles:
    pixels = halved(images)
    output = _detector_output(networks, pixels, PLAIN_VIEW)
    found = _peaks(output, world.camera)
    certainty = found.presence * size_beliefs(found.circle.cpu(), world).amax(1).to(images.device)
    if not len(doubtful := found[certainty < SECOND_LOOK_BELOW]):
        return found
    return _peaks(_with_extra_views(networks, pixels, output, doubtful), world.camera)


def _with_extra_views(networks: Networks, pixels: Tensor, output: Tensor, doubtful: Circles) -> Tensor:
    """The detector's output, averaged with other views around these circles. Only windows are read again."""
    side = output.shape[-1]
    middles = (doubtful.circle[:, :2] / (2 * CELL)).long().clamp(0, side - 1)  # in cells
    corners = (middles - _WINDOW // 2).clamp(0, side - _WINDOW)
    places = list(zip(doubtful.image.tolist(), corners.tolist(), strict=True))
    length = CELL * _WINDOW
    windows = torch.stack([pixels[at].narrow(1, CELL * y, length).narrow(2, CELL * x, length) for at, (x, y) in places])
    votes = torch.stack([_detector_output(networks, windows, view) for view in EXTRA_VIEWS]).sum(0)

    offsets = (torch.arange(_WINDOW, device=output.device) - (middles - corners)[..., None]).abs()
    is_near = (offsets[:, 0, None, :] <= _REVISED) & (offsets[:, 1, :, None] <= _REVISED)
    revised = output.clone()
    for (at, (x, y)), own, near in zip(places, votes, is_near, strict=True):
        window = at, slice(None), slice(y, y + _WINDOW), slice(x, x + _WINDOW)
        revised[window] = torch.where(near, (output[window] + own) / (1 + len(EXTRA_VIEWS)), revised[window])
    return revised


def _detector_output(networks: Networks, pixels: Tensor, view: View) -> Tensor:
    across, down = view.shift
    moved = F.pad(pixels, (CELL * across, -CELL * across, CELL * down, -CELL * down), mode="replicate")
    with mixed_precision(pixels.device):
        output = networks.detector(moved.flip(3)).flip(3) if view.mirrored else networks.detector(moved)
    if view.mirrored:
        output[:, ACROSS] *= -1
    return F.pad(output, (-across, across, -down, down), mode="replicate")


def _peaks(output: Tensor, camera: Camera) -> Circles:
    """The circles at the local maxima of presence, after non-maximum suppression."""
    logits = F.pad(output[:, PRESENCE], (1, 1, 1, 1), value=-torch.inf)
    rows = logits[:, :-2].maximum(logits[:, 1:-1]).maximum(logits[:, 2:])
    is_peak = output[:, PRESENCE] >= rows[..., :-2].maximum(rows[..., 1:-1]).maximum(
        rows[..., 2:]
    )  # faster than pooling
    scores = (output[:, PRESENCE].sigmoid() * is_peak).flatten(1)
    scores, cells = scores.topk(int((scores > _FAINTEST).sum(1).max().clamp(1, _MOST_PEAKS)))
    votes = output.flatten(2).gather(2, cells[:, None].expand(-1, output.shape[1], -1)).transpose(1, 2)
    centres = cell_centres(output.shape[-1], output.device).flatten(1).T[cells] + CELL * votes[..., [ACROSS, DOWN]]
    radii = TYPICAL_RADIUS * votes[..., LOG_RADIUS, None].clamp(-_MOST_LOG_RADIUS, _MOST_LOG_RADIUS).exp()
    circles = 2 * torch.cat([centres, radii], dim=2)  # at full resolution
    # Two objects cannot stand in one place: the weaker peak is a part of the stronger.
    clash = floor_gap(circles[:, :, None], circles[:, None], camera) < _SAME_PLACE
    kept = scores > _FAINTEST
    for rank in range(1, kept.shape[1]):
        kept[:, rank] &= ~(clash[:, rank, :rank] & kept[:, :rank]).any(1)
    return Circles(kept.nonzero()[:, 0], circles[kept], scores[kept])


def classified(networks: Networks, images: Tensor, found: Circles, world: World) -> Detections:
    outputs = _classifier_output(networks, images, found)
    is_doubtful = _described(found, outputs, world).attribute_confidence() < SECOND_LOOK_BELOW
    if is_doubtful.any():
        revised = _with_nudges(networks, images, found[is_doubtful], [head[is_doubtful] for head in outputs], world)
        for output, rows in zip(outputs, revised, strict=True):
            output[is_doubtful] = rows
    return _in_context(_described(found, outputs, world), world)


def _with_nudges(
    networks: Networks, images: Tensor, doubtful: Circles, outputs: Sequence[Tensor], world: World
) -> list[Tensor]:
    """The outputs, averaged with those of circles nearby.

    Most doubt comes of a half-hidden object's circle being off. The surest reading is of the best one, and counts most.
    """
    circle = doubtful.circle
    nudged = [replace(doubtful, circle=circle + circle[:, 2:] * circle.new_tensor(nudge)) for nudge in _NUDGES]
    plain, mirrored = sum(nudged[2::2], nudged[0]), sum(nudged[3::2], nudged[1])
    others = _classifier_output(networks, images, plain), _classifier_output(networks, images, mirrored, mirrored=True)
    readings = [torch.cat(heads) for heads in zip(outputs, *others, strict=True)]
    # The size is left out: it is read from the circle, not from the crop.
    confidence = _described(doubtful + plain + mirrored, readings, world).attributes()[1][:, COLOR:].prod(1)
    weights = (_CONFIDENCE_POWER * confidence.log().view(-1, len(doubtful), 1)).softmax(0)
    return [(weights * head.view(len(weights), len(doubtful), -1)).sum(0) for head in readings]


def _classifier_output(networks: Networks, images: Tensor, found: Circles, mirrored: bool = False) -> list[Tensor]:
    crops = crop(images, found.image, found.circle, CROP_SIDE)
    with mixed_precision(images.device):
        return [head.cpu() for head in networks.classifier(crops.flip(3) if mirrored else crops)]


def _described(found: Circles, outputs: Sequence[Tensor], world: World) -> Detections:
    (colour, material, shape), found = outputs, found.to("cpu")
    return Detections(
        **found.columns(),
        size=size_beliefs(found.circle, world),
        color=colour_logits(colour, world).softmax(1),
        material=_among(material, MATERIALS, world.materials),
        shape=_among(shape, world.possible_shapes, world.words["shape"]),
    )


def _among(logits: Tensor, outputs: Sequence[str], known: Sequence[str]) -> Tensor:
    """Probabilities, which are 0 for the outputs that the world has not shown."""
    is_unknown = torch.tensor([name not in known for name in outputs])
    return logits[:, : len(outputs)].masked_fill(is_unknown, -torch.inf).softmax(1)


def _in_context(seen: Detections, world: World) -> Detections:
    """Weigh each object against the surer ones that it stands behind, since it may be only a part or a shadow of one.

    A smaller one within a like-coloured one is a corner or a glint, and is dropped: a real one would be hidden there.
    Others lose some odds, since training hides far more objects than scenes do, and more if the two would intersect.
    """
    part, whole = seen.circle[:, None], seen.circle[None]
    reach = seen.shape @ torch.tensor([_REACH.get(shape, 1.0) for shape in world.possible_shapes]) * whole[..., 2]
    beyond = (part[..., :2] - whole[..., :2]).norm(dim=-1) - reach
    is_behind = (floor_row(part, world.camera) < floor_row(whole, world.camera)) | world.is_flat
    is_behind &= (seen.image[:, None] == seen.image) & (seen.presence[:, None] < seen.presence)

    is_alike, is_smaller = seen.color @ seen.color.T > _SAME_COLOUR, part[..., 2] < _PART_SIZE * whole[..., 2]
    is_part = (is_behind & is_alike & is_smaller & (beyond < 0)).any(1) & (seen.presence < _FULL_PRESENCE)
    if world.is_flat or not len(seen):
        return seen[~is_part]
    intersection = (1 - floor_gap(part, whole, world.camera)).clamp(min=0)
    lost = ((_HIDDEN_LOGIT + _INTERSECTING_LOGIT * intersection) * (is_behind & (beyond < part[..., 2]))).amax(1)
    presence = (seen.presence.logit() - lost).sigmoid()
    return replace(seen, presence=presence)[~is_part & (presence > _FAINTEST)]
