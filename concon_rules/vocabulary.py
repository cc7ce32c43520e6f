"""The words for objects, shared by perception and induction."""

import difflib
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from concon_rules.errors import ConconError

# In the order of an English noun phrase. Saved runs depend on the order of attributes and values.
ATTRIBUTES: dict[str, tuple[str, ...]] = {
    "size": ("small", "large"),
    "color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "material": ("rubber", "metal"),
    "shape": ("sphere", "cylinder", "cube"),
}
SIZES, COLORS, MATERIALS, SHAPES = ATTRIBUTES.values()
SYNONYMS = {
    "grey": "gray",
    "matte": "rubber",
    "metallic": "metal",
    "shiny": "metal",
    "big": "large",
    "tiny": "small",
    "ball": "sphere",
    "block": "cube",
}
ATTRIBUTE_OF = {value: attribute for attribute, values in ATTRIBUTES.items() for value in values}

# A kind is one full description of an object; a scene is read as a list of indices into KINDS.
KINDS: tuple[tuple[str, ...], ...] = tuple(product(*ATTRIBUTES.values()))
KIND_INDEX = {kind: index for index, kind in enumerate(KINDS)}

Scene = Iterable[Mapping[str, Any]]


def standard_word(word: object) -> str:
    text = str(word).strip().lower()
    return SYNONYMS.get(text, text)


def choices(word: str, allowed: Iterable[str]) -> str:
    """The remedy for an unknown word: a likely typo, then everything allowed."""
    allowed = list(allowed)
    close = difflib.get_close_matches(word, allowed, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(allowed)}."


def as_object(kind: int) -> dict[str, str]:
    return dict(zip(ATTRIBUTES, KINDS[kind], strict=True))


def describe(kinds: Iterable[int]) -> str:
    return ", ".join("a " + " ".join(KINDS[kind]) for kind in kinds) or "no objects"


def read_scene(scene: Any, where: str = "the scene") -> list[int]:
    """The kind of each object in a list of dicts, or in a CLEVR scene with an `objects` key."""
    if isinstance(scene, Mapping) and "objects" in scene:
        scene = scene["objects"]
    if isinstance(scene, Mapping | str | bytes) or not isinstance(scene, Iterable):
        raise ConconError(f"{where} is a {type(scene).__name__}. Give a list of objects, each a dict of attributes.")
    kinds = []
    for number, thing in enumerate(scene):
        try:
            kinds.append(KIND_INDEX[thing["size"], thing["color"], thing["material"], thing["shape"]])
        except (KeyError, TypeError, IndexError):
            kinds.append(_read_loosely(thing, f"{where}, object {number}"))
    return kinds


def _read_loosely(thing: Any, where: str) -> int:
    if not isinstance(thing, Mapping):
        raise ConconError(f"{where} is a {type(thing).__name__}. Give a dict with {', '.join(ATTRIBUTES)}.")
    words = []
    for attribute, values in ATTRIBUTES.items():
        given = {standard_word(v) for k, v in thing.items() if standard_word(k).replace("our", "or") == attribute}
        if len(given) != 1:
            raise ConconError(f"{where} needs exactly one {attribute}. Choose from: {', '.join(values)}.")
        word = given.pop()
        if word not in values:
            raise ConconError(f"{where} has the unknown {attribute} {word!r}. {choices(word, values)}")
        words.append(word)
    return KIND_INDEX[tuple(words)]
