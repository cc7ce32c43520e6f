"""The methods that `compare` knows."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from concon_rules.baselines.methods.igcl import IGCL
from concon_rules.baselines.methods.in2 import IN2
from concon_rules.baselines.methods.plain import EWC, Joint, Naive, Setup
from concon_rules.baselines.methods.rmdn import Normalised
from concon_rules.support.errors import ConconError, choices

RULES = "rules"


class Told(Enum):
    """What a method is told of each image, by the perceiver of the `rules` job."""

    NOTHING = auto()
    CONFOUNDERS = auto()
    CONCEPTS = auto()


class Method(NamedTuple):
    make: Callable[[Setup], Naive]
    note: str = ""
    told: Told = Told.NOTHING


_CONCEPTS = "concepts from the perceiver"
BASELINES = {
    "naive": Method(Naive),
    "replay": Method(partial(Naive, replay=True), "100 images"),
    "ewc": Method(EWC),
    "joint": Method(Joint, "outside the challenge's rules"),
    "rmdn": Method(Normalised, "told which the confounders are: {confounders}", Told.CONFOUNDERS),
    "igcl": Method(partial(IGCL, freeze_all=True), f"freeze-all weights; {_CONCEPTS}", Told.CONCEPTS),
    "igcl-replay": Method(
        partial(IGCL, freeze_all=True, replay=True), f"freeze-all weights; {_CONCEPTS}", Told.CONCEPTS
    ),
    "igcl-part": Method(partial(IGCL, freeze_all=False), f"freeze-part weights; {_CONCEPTS}", Told.CONCEPTS),
    "igcl-part-replay": Method(
        partial(IGCL, freeze_all=False, replay=True), f"freeze-part weights; {_CONCEPTS}", Told.CONCEPTS
    ),
    "in2": Method(IN2, f"backbone from the first task; {_CONCEPTS}", Told.CONCEPTS),
    "in2-replay": Method(partial(IN2, replay=True), f"backbone from the first task; {_CONCEPTS}", Told.CONCEPTS),
}
NAMES = [RULES, *BASELINES]


def is_outdated(method: str, note: str) -> bool:
    """A method's note is reworded whenever the method changes, so that old results are not averaged with new ones."""
    return method != RULES and BASELINES[method].told is Told.CONCEPTS and note != BASELINES[method].note


def expand(asked: Sequence[str]) -> list[str]:
    """`igcl` and `in2` bring their variants. Asking for none means all."""
    for name in asked:
        if name not in NAMES:
            raise ConconError(f"There is no method {name!r}. {choices(name, NAMES)}")
    return [name for name in NAMES if not asked or name in asked or name.split("-")[0] in asked]
