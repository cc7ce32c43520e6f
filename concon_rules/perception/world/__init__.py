"""What images show and how, as a value: the camera, and the sizes, colours, materials and shapes of objects.

The preset is from CLEVR's published scene and properties files. Any other world comes from `estimation`.
"""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from concon_rules.perception.world.camera import SIDE, Camera, Floats, Framing, Positive
from concon_rules.perception.world.colours import LINEAR, hue_vectors, lab
from concon_rules.perception.world.shapes import FLAT_SHAPES, SOLIDS
from concon_rules.scenes.vocabulary import CLEVR, COLORS, MATERIALS, SHAPES, SIZES, Vocabulary

Byte = Annotated[int, Field(ge=0, le=255)]
RGB = tuple[Byte, Byte, Byte]

_NOTABLE_STRETCH = 0.08  # in log aspect

_LENS, _SENSOR = 35, 32  # millimetres
HALF_EXTENT = {"small": 0.35, "large": 0.7}
ALBEDO = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}


@dataclass(frozen=True)
class Size:
    name: str
    half_extent: Positive  # in the unit of the camera's position


@dataclass(frozen=True)
class Colour:
    name: str
    albedo: RGB  # a solid's is linear, and a flat shape's is its pixels' value

    @property
    def is_gray(self) -> bool:
        return len(set(self.albedo)) == 1


@dataclass(frozen=True)
class Shape:
    name: str
    scale: Positive = 1.0  # how much larger it is drawn than other shapes of the same size


@dataclass(frozen=True)
class World:
    """Each kind of concept is listed in the order of its first appearance, so a later one moves no earlier one."""

    family: Literal["solid", "flat"]
    camera: Camera
    sizes: tuple[Size, ...] = ()
    colours: tuple[Colour, ...] = ()
    materials: tuple[str, ...] = ()
    shapes: tuple[Shape, ...] = ()
    background: RGB = (128, 128, 128)
    framing: Framing = field(default_factory=Framing)
    origin: Literal["preset", "extended", "learned"] = "learned"  # extended: a preset that later tasks added to

    def __post_init__(self) -> None:
        names = self.words
        if not {*names["shape"]} <= {*self.possible_shapes} or not {*self.materials} <= {*MATERIALS}:
            raise ValueError("it has an unknown shape or material")
        if any(len(set(values)) < len(values) for values in names.values()):
            raise ValueError("it names a concept twice")

    @property
    def is_flat(self) -> bool:
        return self.family == "flat"

    @property
    def is_preset(self) -> bool:
        return self.origin == "preset"

    @property
    def possible_shapes(self) -> tuple[str, ...]:
        """Those that its objects are compared with. Labels and networks number shapes in this order."""
        if self.is_flat:
            return FLAT_SHAPES
        return SOLIDS[: len(self.shapes)] if self.is_preset else SOLIDS

    @property
    def words(self) -> dict[str, tuple[str, ...]]:
        """Each attribute's values in their order of appearance, whether it has varied or not."""
        return {
            "size": tuple(size.name for size in self.sizes),
            "color": tuple(colour.name for colour in self.colours),
            "material": self.materials,
            "shape": tuple(shape.name for shape in self.shapes),
        }

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The attributes that have varied. Values stand in CLEVR's order, so that a rule reads the same."""
        if self.is_preset:
            return CLEVR
        by_size = [size.name for size in sorted(self.sizes, key=lambda size: size.half_extent)]
        order = [*by_size, *COLORS, *MATERIALS, *self.possible_shapes, *sorted(self.words["color"])]
        varied = {name: tuple(sorted(values, key=order.index)) for name, values in self.words.items() if values[1:]}
        said = {*varied, *(value for values in varied.values() for value in values)}
        synonyms = {word: meant for word, meant in CLEVR.synonyms.items() if meant in said and word not in said}
        return Vocabulary(varied, exhaustive=True, synonyms=synonyms)

    @property
    def first_words(self) -> dict[str, str]:
        """What every object had of an attribute until it began to vary."""
        return {name: values[0] for name, values in self.words.items() if name in self.vocabulary}

    @cached_property
    def half_extents(self) -> Floats:
        return np.array([size.half_extent for size in self.sizes])

    @cached_property
    def albedos(self) -> Floats:
        """(colours, 3), from 0 to 1."""
        return np.array([colour.albedo for colour in self.colours], np.float32).reshape(-1, 3) / 255

    @property
    def albedos_by_name(self) -> dict[str, RGB]:
        return {colour.name: colour.albedo for colour in self.colours}

    @property
    def chromatic_albedos(self) -> Floats:
        """Without gray, which has no hue."""
        return self.albedos[[not colour.is_gray for colour in self.colours]]

    @property
    def has_gray(self) -> bool:
        return any(colour.is_gray for colour in self.colours)

    def colour_distances(self, pixels: np.ndarray) -> Floats:
        """In CIELAB, from each RGB pixel of a flat shape to each colour."""
        return np.linalg.norm(lab(pixels)[..., None, :] - lab(255 * self.albedos), axis=-1)

    def nearest_colour(self, pixels: np.ndarray) -> np.ndarray:
        """For each RGB pixel, given as bytes, the number of its colour. Solids are judged by hue, and are not gray."""
        if self.is_flat:
            return self.colour_distances(pixels).argmin(axis=-1)
        return (LINEAR[pixels] @ self._hues.T).argmax(axis=-1)

    @cached_property
    def _hues(self) -> Floats:
        return hue_vectors(self.albedos)[0]

    def view_in_words(self) -> str:
        stretch = self.framing.aspect
        stretched = f", stretched {max(stretch, 1 / stretch):.2f} times in {'width' if stretch > 1 else 'height'}"
        view = f"solids seen from {math.degrees(self.camera.elevation):.0f}° above the floor"
        return ("flat shapes" if self.is_flat else view) + stretched * (abs(math.log(stretch)) > _NOTABLE_STRETCH)

    def field_of_view(self) -> float:
        """In degrees, along the images' longer side."""
        return math.degrees(2 * math.atan(self.framing.zoom * SIDE / 2 / self.camera.focal))

    def as_json(self) -> Any:
        return asdict(self)

    def __str__(self) -> str:
        origin = {"preset": "CLEVR's preset", "extended": "CLEVR's preset, extended", "learned": "learned"}[self.origin]
        concepts = [", ".join(values) for values in self.vocabulary.values()]
        return f"{origin}: " + "; ".join([self.view_in_words(), *concepts])


CLEVR_WORLD = World(
    "solid",
    Camera((7.48, -6.51, 5.34), SIDE * _LENS / _SENSOR),
    tuple(Size(name, HALF_EXTENT[name]) for name in SIZES),
    tuple(Colour(name, ALBEDO[name]) for name in COLORS),
    MATERIALS,
    tuple(map(Shape, SHAPES)),
    origin="preset",
)
