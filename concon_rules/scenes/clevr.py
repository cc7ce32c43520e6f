"""CLEVR's words: the default vocabulary."""

from collections.abc import Mapping
from itertools import product

from concon_rules.scenes.vocabulary import Vocabulary

# In the order of an English noun phrase. Saved networks depend on the order of attributes and values.
ATTRIBUTES: dict[str, tuple[str, ...]] = {
    "size": ("small", "large"),
    "color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "material": ("rubber", "metal"),
    "shape": ("sphere", "cylinder", "cube"),
}
SIZES, COLORS, MATERIALS, SHAPES = ATTRIBUTES.values()
_SYNONYMS = {
    "colour": "color",
    "grey": "gray",
    "matte": "rubber",
    "metallic": "metal",
    "shiny": "metal",
    "big": "large",
    "tiny": "small",
    "ball": "sphere",
    "block": "cube",
}
CLEVR = Vocabulary(ATTRIBUTES, exhaustive=True, synonyms=_SYNONYMS)

# A kind is one full description of an object. CLEVR has few enough for the generator and the baselines to list.
KINDS: tuple[tuple[str, ...], ...] = tuple(product(*ATTRIBUTES.values()))
_KIND_INDEX = {kind: index for index, kind in enumerate(KINDS)}


def as_object(kind: int) -> dict[str, str]:
    return dict(zip(ATTRIBUTES, KINDS[kind], strict=True))


def as_kind(words: Mapping[str, str]) -> int:
    return _KIND_INDEX[tuple(words[attribute] for attribute in ATTRIBUTES)]
