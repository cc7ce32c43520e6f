"""What the networks have been taught, and how to learn a task without forgetting any of it.

Sizes and colours can be made from one another, but shapes and materials cannot. So training on a task that lacks a
known one would lose it.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from torch import Tensor

from concon_rules.perception.teacher.labels import MATERIAL, SHAPE
from concon_rules.perception.world import World
from concon_rules.perception.world.shapes import SOLIDS
from concon_rules.scenes.vocabulary import MATERIALS, SHAPES

_FEWEST_TO_LEARN = 5  # objects of a material or shape


@dataclass(frozen=True)
class Taught:
    """Materials and shapes, by their numbers in the labels."""

    materials: frozenset[int] = field(default_factory=frozenset)
    shapes: frozenset[int] = field(default_factory=frozenset)

    @classmethod
    def by(cls, attributes: Tensor, fewest: int = _FEWEST_TO_LEARN) -> "Taught":
        def common(column: int, values: int) -> frozenset[int]:
            return frozenset(value for value in range(values) if (attributes[:, column] == value).sum() >= fewest)

        return cls(common(MATERIAL, len(MATERIALS)), common(SHAPE, len(SOLIDS)))

    def __or__(self, other: "Taught") -> "Taught":
        return Taught(self.materials | other.materials, self.shapes | other.shapes)

    def __le__(self, other: "Taught") -> bool:
        return self.materials <= other.materials and self.shapes <= other.shapes


def core_concepts(world: World) -> Taught:
    """Those that need the whole classifier trained. Colours and cones need only its extension."""
    return Taught(frozenset(range(1 if world.is_flat else len(MATERIALS))), frozenset(range(len(SHAPES))))


class Scope(Enum):
    """What is trained."""

    NEW = auto()  # both networks, from their random weights
    BOTH = auto()
    EXTENSION_AND_DETECTOR = auto()
    EXTENSION = auto()  # the rest of the classifier stays, and so names the known shapes and materials as before
    NOTHING = auto()


def scope_for(known: Taught, shown: Taught, kept: Taught, world: World, has_new_size: bool) -> Scope:
    """What may be trained on a task that shows `shown`, with cut-outs of `kept` at hand."""
    core = core_concepts(world)
    is_new_to_core = not Taught(shown.materials & core.materials, shown.shapes & core.shapes) <= known
    if known <= shown | kept or is_new_to_core:
        return Scope.BOTH
    if has_new_size or not shown.shapes <= known.shapes:
        return Scope.EXTENSION_AND_DETECTOR
    return Scope.NOTHING if world.is_preset else Scope.EXTENSION
