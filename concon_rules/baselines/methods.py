"""The methods that `compare` knows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from concon_rules.baselines.igcl import IGCL
from concon_rules.baselines.in2 import IN2
from concon_rules.baselines.normalised import Normalised
from concon_rules.baselines.plain import EWC, Joint, Naive, Setup
from concon_rules.support.errors import ConconError, choices

RULES = "rules"


class Method(NamedTuple):
    make: Callable[[Setup], Naive]
    note: str = ""
    needs_perceiver: bool = False


_CONCEPTS = "concepts from the perceiver"
BASELINES = {
    "naive": Method(Naive),
    "replay": Method(partial(Naive, replay=True), "100 images"),
    "ewc": Method(EWC),
    "joint": Method(Joint, "outside the challenge's rules"),
    "rmdn": Method(Normalised, "told which the confounders are: {confounders}", True),
    "igcl": Method(partial(IGCL, freeze_all=True), f"freeze-all; {_CONCEPTS}", True),
    "igcl-replay": Method(partial(IGCL, freeze_all=True, replay=True), f"freeze-all; {_CONCEPTS}", True),
    "igcl-part": Method(partial(IGCL, freeze_all=False), f"freeze-part; {_CONCEPTS}", True),
    "igcl-part-replay": Method(partial(IGCL, freeze_all=False, replay=True), f"freeze-part; {_CONCEPTS}", True),
    "in2": Method(IN2, _CONCEPTS, True),
    "in2-replay": Method(partial(IN2, replay=True), _CONCEPTS, True),
}
NAMES = [RULES, *BASELINES]


def expand(asked: Sequence[str]) -> list[str]:
    """`igcl` and `in2` bring their variants. Asking for none means all."""
    for name in asked:
        if name not in NAMES:
            raise ConconError(f"There is no method {name!r}. {choices(name, NAMES)}")
    return [name for name in NAMES if not asked or name in asked or name.split("-")[0] in asked]
