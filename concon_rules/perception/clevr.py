"""CLEVR's world, from its published scene and properties files."""

from concon_rules.perception.camera import SIDE, Camera
from concon_rules.perception.world import Colour, Shape, Size, World
from concon_rules.scenes.clevr import COLORS, MATERIALS, SHAPES, SIZES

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
CLEVR_WORLD = World(
    "solid",
    Camera((7.48, -6.51, 5.34), SIDE * _LENS / _SENSOR),
    tuple(Size(name, HALF_EXTENT[name]) for name in SIZES),
    tuple(Colour(name, ALBEDO[name]) for name in COLORS),
    MATERIALS,
    tuple(map(Shape, SHAPES)),
    origin="preset",
)
