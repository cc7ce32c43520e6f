"""The two small CNNs that perceive, and how the classifier's output names a colour.

For the preset it has a logit for each colour. In any other world it regresses CIELAB coordinates, and is trained on
random colours too, so a colour that a later task brings is a new point and needs no training.
"""

import colorsys
import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from concon_rules.perception.world import World
from concon_rules.perception.world.camera import Floats
from concon_rules.perception.world.colours import lab
from concon_rules.scenes.vocabulary import COLORS, MATERIALS, SHAPES
from concon_rules.support.devices import memory_format

CELL = 2  # half-resolution pixels a cell of the detector's output
PRESENCE, ACROSS, DOWN, LOG_RADIUS = range(4)  # the detector's outputs
DETECTOR_OUTPUTS = 4
CROP_SIDE = 32
_HEADS = (len(COLORS), len(MATERIALS), len(SHAPES))
_EXTENSION_HEADS = (3, 1)  # a colour's coordinates, and a cone's logit
MEAN_LEVEL, _LEVEL_SPREAD = 110, 50  # of a typical image's bytes
TYPICAL_RADIUS = 5.5  # half-resolution pixels
_PRIOR_LOGIT = -4.0  # few cells hold a centre
_FEATURES, _FEATURE_LAYERS = 64 * (CROP_SIDE // 8) ** 2, 6
_COLOUR_SPREAD = 40  # of CIELAB's coordinates

_RANDOM_COLOURS = 512
_SOLID_SATURATION, _SOLID_VALUE = (0.4, 1), (0.3, 1)
_FLAT_BETA, _GRAY_EVERY = 0.6, 8  # drawings' colours are often pure, as a beta distribution's below 1 are, or gray
_LEAST_CONTRAST = 12  # of a flat shape against the background, in CIELAB
_LIGHTNESS_OF_SOLIDS = 0.5  # its weight: lighting changes it
_TEMPERATURE = 2.5  # in CIELAB: a colour that is this much further away is e times less likely


class InputConvolution(nn.Conv2d):
    """Always in float32: its filters take small differences between large values, which bfloat16 would lose."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cuda" if input.is_cuda else "cpu", enabled=False):
            return super().forward(input)


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    # An even kernel at stride 2 keeps the output centred on the input, so mirroring an image mirrors the result.
    convolution = (InputConvolution if inputs == 3 else nn.Conv2d)(inputs, outputs, 2 + stride, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def standardised(pixels: Tensor) -> Tensor:
    return ((pixels - MEAN_LEVEL) / _LEVEL_SPREAD).contiguous(memory_format=memory_format(pixels.device))


class Detector(nn.Module):
    """A half-resolution image to, for each cell: the logit of an object, the way to its centre, its log radius."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(3, 16, 2), _layer(16, 32, 2), _layer(32, 32))
        self.coarse = nn.Sequential(_layer(32, 48, 2), _layer(48, 48), _layer(48, 32))
        self.merge = _layer(32, 32)
        self.head = nn.Conv2d(32, DETECTOR_OUTPUTS * 4, 1)  # for each of two by two cells
        with torch.no_grad():
            self.head.get_parameter("bias").copy_(torch.tensor([_PRIOR_LOGIT, 0, 0, 0]).repeat_interleave(4))

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(standardised(pixels))
        merged = self.merge(fine + F.interpolate(self.coarse(fine), scale_factor=2))
        return F.pixel_shuffle(self.head(merged).float(), 2)


def cell_centres(side: int, device: torch.device) -> Tensor:
    """(2, side, side): x and y of each output cell, in half-resolution pixels."""
    steps = (torch.arange(side, device=device) + 0.5) * CELL
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"))


class Classifier(nn.Module):
    """A crop scaled to its object to logits of colour, material and three shapes.

    Outside the preset it has an extension, which gives the colour as coordinates instead, and a cone's logit.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _layer(3, 32, 2),
            _layer(32, 32),
            _layer(32, 48, 2),
            _layer(48, 48),
            _layer(48, 64, 2),
            nn.Flatten(),
            nn.Linear(_FEATURES, 128, bias=False),
            nn.BatchNorm1d(128),
            nn.ReLU(inplace=True),
            nn.Linear(128, sum(_HEADS)),
        )
        self.extension: nn.Module | None = None

    def extend(self) -> None:
        hidden = nn.Linear(_FEATURES, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU(inplace=True)
        self.extension = nn.Sequential(*hidden, nn.Linear(64, sum(_EXTENSION_HEADS)))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.layers[:_FEATURE_LAYERS](standardised(pixels))
        colour, material, shape = self.layers[_FEATURE_LAYERS:](features).float().split(_HEADS, dim=1)
        if self.extension is None:
            return colour, material, shape
        coordinates, cone = self.extension(features).float().split(_EXTENSION_HEADS, dim=1)
        return _COLOUR_SPREAD * coordinates, material, torch.cat([shape, cone], dim=1)


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detector, self.classifier = Detector(), Classifier()

    def for_inference(self) -> "Networks":
        """A copy with each batch normalisation folded into its convolution, which is faster."""
        folded = copy.deepcopy(self).eval()
        for layer in list(folded.modules()):
            if isinstance(layer, nn.Sequential) and isinstance(layer[0], nn.Conv2d):
                layer[0], layer[1] = fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()  # type: ignore[arg-type]
        return folded


def halved(images: Tensor) -> Tensor:
    """Images with their channels last, as half-resolution floats, channels first."""
    rows = images[:, ::2].float() + images[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]).permute(0, 3, 1, 2) / 4


def training_albedos(world: World) -> Floats:
    """The world's own, and after them the random ones."""
    if world.is_preset:
        return world.albedos
    rng = np.random.default_rng(0)
    if world.is_flat:
        drawn = rng.beta(_FLAT_BETA, _FLAT_BETA, (_RANDOM_COLOURS, 3))
        drawn[::_GRAY_EVERY] = drawn[::_GRAY_EVERY, :1]
        drawn = drawn[np.linalg.norm(lab(255 * drawn) - lab(world.background), axis=1) > _LEAST_CONTRAST]
    else:
        ranges = ((0, 1), _SOLID_SATURATION, _SOLID_VALUE)
        hsv = np.column_stack([rng.uniform(low, high, _RANDOM_COLOURS) for low, high in ranges])
        drawn = np.array([colorsys.hsv_to_rgb(*colour) for colour in hsv])
    return np.concatenate([world.albedos, drawn]).astype(np.float32)


def coordinates(albedos: Floats, world: World) -> Tensor:
    """What the classifier regresses."""
    return torch.from_numpy(lab(255 * albedos) * [1 if world.is_flat else _LIGHTNESS_OF_SOLIDS, 1, 1]).float()


def colour_logits(output: Tensor, world: World) -> Tensor:
    """For each of the world's colours, from the classifier's output."""
    if world.is_preset:
        return output
    return -(output[:, None] - coordinates(world.albedos, world).to(output.device)).norm(dim=2) / _TEMPERATURE
