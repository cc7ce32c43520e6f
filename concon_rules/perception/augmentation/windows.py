"""The detector's batches, targets and loss: windows of real images, with sprites pasted in.

An object is marked at its anchor, the middle of the part that shows, since its centre may lie behind another object.
The cells there give the way to the centre, and the radius. Lengths are in half-resolution pixels.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.perception.augmentation.sampler import SpriteSampler
from concon_rules.perception.augmentation.sprites import PIXELS_A_RADIUS, SPRITE_SIDE, matte, outline_depth, pixel_grid
from concon_rules.perception.augmentation.transforms import over, photometric_jitter, resample, warp, with_shadow
from concon_rules.perception.networks.layers import (
    ACROSS,
    CELL,
    DETECTOR_OUTPUTS,
    PRESENCE,
    TYPICAL_RADIUS,
    Detector,
    cell_centres,
    halved,
)
from concon_rules.perception.teacher.labels import Labels, by_image, floor_gap, floor_row, has_outline
from concon_rules.support.devices import mixed_precision

BODY = 1.3  # radii, within which most of an object lies
IGNORED, MATTE = 3, 4  # layers, after red, green and blue

_IMAGES_AT_ONCE = 25
_SURROUNDINGS, _SURROUNDINGS_MARGIN = 1.7, 3  # of an object: in radii, and pixels beyond that
_LEAST_EDGE, _NOISE_MARGIN = 8, 2  # levels, and times the floor's own edges
_IGNORED_CELLS = 7  # across, around an edge that nothing explains

_BATCH = 32
_WINDOWS, _SIDE = 96, 48  # so many are made at once, for several batches
_PASTES = 4  # sprites in a window, at most
_SPRITES = 128  # each is pasted several times, at other sizes
_OPAQUE = 0.6  # more than any shadow
_DISC = 1.15  # radii of the disc that stands for a real object's silhouette

_TRIES, _WINDOW_MARGIN = 12, 4  # random places for each sprite, and their least distance from the window's edge
_SIZE_SKEW = 0.8  # below 1, large objects are pasted more often
_LEAST_FLOOR_GAP, _LEAST_FLAT_GAP = 1.1, 0.85  # in sums of half-extents

_LEAST_SHOWING = 0.2  # of its silhouette, or an object is taught neither as there nor as absent
_TRACE = 0.1  # of a cell
_ANCHOR_BASE, _ANCHOR_SLOPE = 1.1, 0.2  # the cells within base + slope * radius are taught as an object's anchor
_TYPICAL_REACH = 2.3
_NEAR_ANCHOR = 1.5  # in such reaches: these cells are taught the circle, and not whether it is there
_OBJECT_WEIGHT, _RADIUS_WEIGHT, _CELLS_A_WINDOW = 1.5, 2, 20
_TINY = 1e-6  # keeps a quotient finite


class Backgrounds:
    """Images at half resolution, with their known objects, those objects' mattes, and where an unknown one may be."""

    def __init__(
        self, images: Tensor, labels: Labels, unsure: Labels | None, is_used: Tensor, device: torch.device
    ) -> None:
        """Where an object is `unsure`, nothing is taught. Without those, it is any unexplained edge."""
        self.circles = (by_image(labels, len(images))[is_used] / 2).to(device)
        outlines = by_image(labels, len(images), labels.outline)[is_used].to(device)
        self.has_matte = has_outline(outlines)
        side = images.shape[1] // 2
        self.layers = torch.empty(len(self.circles), MATTE + 1, side, side, dtype=torch.uint8, device=device)
        columns = is_used.nonzero()[:, 0], self.circles, outlines, self.layers
        maybe = None if unsure is None else by_image(unsure, len(images)) / 2
        for rows, circles, own, layers in zip(*(column.split(_IMAGES_AT_ONCE) for column in columns), strict=True):
            pixels = halved(images[rows].to(device))
            ignored = _unexplained(pixels, circles) if maybe is None else _bodies(maybe[rows].to(device), side)
            masks = F.interpolate(ignored.float(), scale_factor=CELL), _mattes(circles, own, side)
            layers[:] = torch.cat([pixels, *(255 * mask for mask in masks)], dim=1).round()


def _mattes(circles: Tensor, outlines: Tensor, side: int) -> Tensor:
    """For each image, how far its outlined objects cover each pixel."""
    is_outlined = has_outline(outlines)
    mattes, circles = circles.new_zeros(*is_outlined.shape, side, side), circles[is_outlined][:, None, None]
    if len(circles):
        offsets = pixel_grid(side, circles.device) + side / 2 - circles[..., :2]
        grid = offsets / circles[..., 2:] * (2 * PIXELS_A_RADIUS / SPRITE_SIDE)
        mattes[is_outlined] = resample(matte(outline_depth(outlines[is_outlined]))[:, None], grid, extend=False)[:, 0]
    return mattes.amax(1, keepdim=True)


def _unexplained(pixels: Tensor, circles: Tensor) -> Tensor:
    """The cells near an edge that no known object accounts for."""
    coarse = F.avg_pool2d(pixels, CELL)
    # The morphological gradient: the greatest less the least of each three by three cells.
    edges = (F.max_pool2d(coarse, 3, 1, 1) + F.max_pool2d(-coarse, 3, 1, 1)).amax(1, keepdim=True)
    distance = distances(circles, cell_centres(coarse.shape[-1], pixels.device))
    radius = circles[:, :, 2, None, None]
    around = ((distance < _SURROUNDINGS * radius + _SURROUNDINGS_MARGIN) & (radius > 0)).any(1, keepdim=True)
    floor_noise = edges.flatten(1).median(1).values[:, None, None, None]
    suspect = (edges > _LEAST_EDGE + _NOISE_MARGIN * floor_noise) & ~around
    return F.max_pool2d(suspect.float(), _IGNORED_CELLS, 1, _IGNORED_CELLS // 2) * ~_bodies(circles, pixels.shape[-1])


def _bodies(circles: Tensor, side: int) -> Tensor:
    """For each image, the cells that its objects cover."""
    distance = distances(circles, cell_centres(side // CELL, circles.device))
    return (distance < BODY * circles[:, :, 2, None, None]).any(1, keepdim=True)


def distances(points: Tensor, cells: Tensor) -> Tensor:
    """(images, points, side, side): from each point, given by its first two columns, to each cell."""
    return torch.hypot(points[:, :, 0, None, None] - cells[0], points[:, :, 1, None, None] - cells[1])


def detector_losses(detector: Detector, backgrounds: Backgrounds, sampler: SpriteSampler) -> Iterator[Tensor]:
    """The loss of one batch after another, for ever. Making windows is dear, so each serves twice."""
    while True:
        pixels, targets = window_batch(backgrounds, sampler)
        for _ in range(2):
            for rows in sampler.rng.random(_WINDOWS).argsort().split(_BATCH):
                with mixed_precision(pixels.device):
                    output = detector(pixels[rows])
                yield detector_loss(output, targets[rows])
            pixels, targets = pixels.flip(3), mirrored(targets)
            if sampler.world.is_preset:  # only its floor is sure to be gray, and so to look alike in every batch
                pixels = pixels.roll(1, 1)


def window_batch(backgrounds: Backgrounds, sampler: SpriteSampler) -> tuple[Tensor, Tensor]:
    """Pixels and their targets."""
    rng, ranges, world = sampler.rng, sampler.ranges, sampler.world
    rows = rng.integers(len(backgrounds.layers), _WINDOWS)
    window, real = _windows(backgrounds, rows, sampler)
    pixels, ignored = window[:, :3], window[:, IGNORED, ::CELL, ::CELL] > 255 // 2
    pasted, is_behind = _places(real, backgrounds.has_matte[rows], sampler)

    circles = torch.cat([real, pasted], dim=1)
    radii = circles[:, :, 2, None, None]
    depth = _DISC * radii - distances(circles, cell_centres(_SIDE // CELL, rng.device))
    silhouettes = (depth / CELL + 0.5).clamp(0, 1) * (radii > 0)
    sprites, chosen = _sprites(sampler)
    for at in range(_PASTES):
        if len(shown := pasted[:, at, 2].nonzero()[:, 0]):
            layers = warp(sprites[chosen[shown, at]], pasted[shown, at], _SIDE, rng, ranges)
            silhouettes[shown, real.shape[1] + at] = F.avg_pool2d((layers[:, 3] > _OPAQUE).float(), CELL)
            layers *= 1 - window[shown, MATTE, None] / 255 * is_behind[shown, at, None, None, None]
            pixels[shown] = over(layers, pixels[shown])
            ignored[shown] &= layers[:, 3, ::CELL, ::CELL] < _OPAQUE

    # Flat shapes lie in the order in which they were pasted.
    nearness = torch.ones_like(radii[..., 0, 0]).cumsum(1) if world.is_flat else floor_row(circles, world.camera)
    windows = torch.arange(_WINDOWS, device=rng.device)
    front_first = windows[:, None], nearness.argsort(dim=1, descending=True, stable=True)
    targets = targets_for(circles[front_first], silhouettes[front_first], ignored)
    return photometric_jitter(pixels, rng, ranges, ranges.window_grain), targets


def _sprites(sampler: SpriteSampler) -> tuple[Tensor, Tensor]:
    """Layers, and (windows, pastes): which of them goes where."""
    layers, attributes = sampler.draw(_SPRITES)
    chosen = [sampler.rng.integers(_SPRITES, _WINDOWS)]
    chosen += [sampler.companions(attributes, chosen[0]) for _ in range(_PASTES - 1)]
    return with_shadow(layers, sampler.rng, sampler.ranges), torch.stack(chosen, 1)


def _windows(backgrounds: Backgrounds, rows: Tensor, sampler: SpriteSampler) -> tuple[Tensor, Tensor]:
    """A part of each of these images, zoomed and perhaps mirrored, and its circles. A radius of 0 is none."""
    rng, ranges, side = sampler.rng, sampler.ranges, backgrounds.layers.shape[-1]
    zoom = rng.uniform(ranges.window_log_zoom, _WINDOWS, 1).exp()
    stretch = zoom * torch.cat([rng.sign(_WINDOWS, 1), torch.ones_like(zoom)], dim=1)
    is_outer = rng.bernoulli(ranges.outer_window_share, _WINDOWS, 1)
    spread = zoom.new_tensor(ranges.window_spread) + zoom.new_tensor(ranges.outer_window_spread) * is_outer
    middle = side * (zoom.new_tensor(ranges.window_centre) + spread * rng.uniform((-1, 1), _WINDOWS, 2))
    steps = torch.arange(_SIDE, device=rng.device) - (_SIDE - 1) / 2
    x, y = ((steps / stretch[..., None] + middle[..., None]) * (2 / side) - 1).unbind(1)
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), dim=1).permute(0, 2, 3, 1)
    circles = backgrounds.circles[rows]
    centres = (circles[..., :2] - middle[:, None]) * stretch[:, None] + _SIDE / 2
    circles = torch.cat([centres, circles[..., 2:] * zoom[:, None]], dim=2)
    return resample(backgrounds.layers.index_select(0, rows).float(), grid, extend=True), circles


def _places(real: Tensor, has_matte: Tensor, sampler: SpriteSampler) -> tuple[Tensor, Tensor]:
    """Circles for the sprites, back to front, and whether each goes behind the real objects that it overlaps."""
    rng, camera = sampler.rng, sampler.world.camera
    circles, windows, is_behind = real, torch.arange(_WINDOWS, device=rng.device), []
    for _ in range(_PASTES):
        tried = _proposals(circles, sampler)
        is_possible, goes_behind, closeness = _assessed(tried, circles, has_matte, sampler)
        takes_closest = rng.bernoulli(sampler.ranges.hiding_share, _WINDOWS, 1)
        preference = torch.where(takes_closest, closeness, rng.random(_WINDOWS, _TRIES))
        best = preference.masked_fill(~is_possible, -1).argmax(1)
        circles = torch.cat([circles, (tried[windows, best] * is_possible[windows, best, None])[:, None]], dim=1)
        is_behind.append(goes_behind[windows, best])
    pasted = circles[:, real.shape[1] :]
    back_first = windows[:, None], floor_row(pasted, camera).argsort(dim=1, stable=True)
    return pasted[back_first], torch.stack(is_behind, 1)[back_first]


def _proposals(circles: Tensor, sampler: SpriteSampler) -> Tensor:
    """(windows, tries, 3): circles of one size, in most windows close to one of the objects there."""
    rng, ranges = sampler.rng, sampler.ranges
    smallest, largest = ranges.radii
    is_there = (circles[..., 2] > 0) & _is_in_window(circles)
    chosen = rng.multinomial(is_there + 1e-6, 1)[:, 0]  # the weights of an empty window must not all be 0
    neighbour = circles[torch.arange(_WINDOWS, device=rng.device), chosen, None]
    towards_largest = rng.random(_WINDOWS, 1, 1).expand(-1, _TRIES, 1) ** _SIZE_SKEW  # on a log scale
    radius = smallest * (largest / smallest) ** towards_largest
    beside = neighbour[..., :2] + rng.uniform(ranges.adjacent_offset, _WINDOWS, _TRIES, 2) * (
        radius + neighbour[..., 2:]
    )
    anywhere = rng.uniform((_WINDOW_MARGIN, _SIDE - _WINDOW_MARGIN), _WINDOWS, _TRIES, 2)
    is_adjacent = rng.bernoulli(ranges.adjacent_share, _WINDOWS, 1, 1) & is_there.any(1)[:, None, None]
    return torch.cat([torch.where(is_adjacent, beside, anywhere), radius], dim=2)


def _assessed(tried: Tensor, circles: Tensor, has_matte: Tensor, sampler: SpriteSampler) -> tuple[Tensor, ...]:
    """For each try: whether it is physically possible, whether it goes behind real objects, and how close it comes."""
    world, one, other = sampler.world, tried[:, :, None], circles[:, None]
    apart, is_object = (one[..., :2] - other[..., :2]).norm(dim=-1), other[..., 2] > 0
    behind = (floor_row(one, world.camera) < floor_row(other, world.camera)) & (not world.is_flat)
    front, back = torch.where(behind, other[..., 2], one[..., 2]), torch.where(behind, one[..., 2], other[..., 2])
    fine = floor_gap(one, other, world.camera) > (_LEAST_FLAT_GAP if world.is_flat else _LEAST_FLOOR_GAP)
    fine &= apart + back > BODY * front  # something of the one behind still shows

    # A window has one matte for all its real objects, so a sprite goes behind all that it overlaps, or none.
    real = has_matte.shape[1]
    overlaps = (is_object & (apart < BODY * (front + back)))[..., :real]
    goes_behind = (overlaps & behind[..., :real]).any(2)
    fine[..., :real] &= ~(overlaps & goes_behind[..., None]) | (behind[..., :real] & has_matte[:, None])

    closeness = (is_object * (front + back) / (front + back + apart)).amax(2)
    return (fine | ~is_object).all(2) & _is_in_window(tried), goes_behind, closeness


def _is_in_window(circles: Tensor) -> Tensor:
    return ((circles[..., :2] - _SIDE / 2).abs() < _SIDE / 2).all(-1)


def targets_for(circles: Tensor, silhouettes: Tensor, ignored: Tensor) -> Tensor:
    """For each cell, the four outputs and then their four weights. Each window's objects come front first."""
    cells = cell_centres(silhouettes.shape[-1], circles.device)
    uncovered = F.pad((1 - silhouettes).cumprod(1), (0, 0, 0, 0, 1, -1), value=1)  # by the objects before each
    showing = silhouettes * uncovered
    area = showing.sum((2, 3))
    is_hidden = area < _LEAST_SHOWING * silhouettes.sum((2, 3))
    ignored = ignored | ((showing * is_hidden[..., None, None]).sum(1) > _TRACE)
    towards_showing = _centroid(showing, cells) - _centroid(silhouettes, cells)
    anchors = circles[..., :2] + towards_showing * (area > _TRACE)[..., None]

    reach = torch.where((circles[..., 2] > 0) & ~is_hidden, _anchor_reach(circles[..., 2]), _TINY)
    distance, owner = (distances(anchors, cells) / reach[..., None, None]).min(1)
    x, y, radius = circles[torch.arange(len(circles), device=circles.device)[:, None, None], owner].unbind(-1)
    is_anchor, is_near, radius = distance < 1, distance < _NEAR_ANCHOR, radius.clamp(min=1)
    outputs = is_anchor.float(), (x - cells[0]) / CELL, (y - cells[1]) / CELL, (radius / TYPICAL_RADIUS).log()

    share = (_TYPICAL_REACH / _anchor_reach(radius)) ** 2  # each object weighs the same, however many cells it has
    presence = torch.where(is_anchor, _OBJECT_WEIGHT * share, ~is_near & ~ignored)
    offset = is_near * share * CELL / radius
    return torch.stack([*outputs, presence, offset, offset, is_near * share * _RADIUS_WEIGHT], dim=1)


def _centroid(masks: Tensor, cells: Tensor) -> Tensor:
    return masks.flatten(2) @ cells.flatten(1).T / (masks.sum((2, 3))[..., None] + _TINY)


def _anchor_reach(radius: Tensor) -> Tensor:
    return _ANCHOR_BASE + _ANCHOR_SLOPE * radius


def mirrored(targets: Tensor) -> Tensor:
    targets = targets.flip(3)
    targets[:, ACROSS] *= -1
    return targets


def detector_loss(output: Tensor, targets: Tensor) -> Tensor:
    """Weighted sums over the cells: the cross-entropy of presence, and the L1 error of the circle."""
    wanted, weights = targets.split(DETECTOR_OUTPUTS, dim=1)
    presence = F.binary_cross_entropy_with_logits(
        output[:, PRESENCE], wanted[:, PRESENCE], weights[:, PRESENCE], reduction="sum"
    )
    circle = ((output - wanted).abs() * weights)[:, ACROSS:].sum()
    return (presence + circle) / (_CELLS_A_WINDOW * len(output))
