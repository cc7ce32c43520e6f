"""What the search tells a kind of term or condition, when it asks for candidates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from concon_rules.logic.language import Language
from concon_rules.scenes.vocabulary import Vocabulary

if TYPE_CHECKING:
    from concon_rules.logic.bitsets import SceneBits
    from concon_rules.logic.conditions.base import Condition
    from concon_rules.logic.patterns import Pattern

Pool = dict["Condition", np.ndarray]  # each condition's bits. None is negated


class Survey(Protocol):
    """The scenes before any rule is known."""

    scenes: "SceneBits"
    language: Language
    patterns: list["Pattern"]  # those that are common, or say something of the label
    likeliest: list["Pattern"]  # few enough of them to combine
    varied: list[str]  # the attributes that have several words

    def gain(self, bits: np.ndarray, within: np.ndarray) -> np.ndarray:
        """What each row of bits says of the label, among the scenes in which a wider condition holds."""


class Gap(Protocol):
    """A place in a rule, for one condition. The open scenes are those whose label that condition would decide."""

    scenes: "SceneBits"
    language: Language
    vocabulary: Vocabulary
    open: np.ndarray  # their bits

    def values(self, attribute: str) -> Sequence[str]:
        """Those that a set may hold. None, where the attribute has too few, or says nothing of the labels."""

    def best_values(
        self, options: Sequence["Condition"], is_met: Callable[[np.ndarray], np.ndarray], start: Sequence[int] = ()
    ) -> list[int]:
        """The positions of the options that fill it best, if it is filled where `is_met(how many of them hold)`."""


def largest(values: np.ndarray, most: int) -> np.ndarray:
    """Their flat positions. Of equals, the earlier comes first."""
    return np.argsort(-values, axis=None, kind="stable")[:most]
