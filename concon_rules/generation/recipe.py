"""The settings of a benchmark, checked and in the form that `truth/recipe.json` keeps."""

import math
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any

from concon_rules.datasets.layouts import SCENARIOS, check_scenario
from concon_rules.generation.worlds import WORLDS
from concon_rules.generation.worlds.solids import MAX_OBJECTS
from concon_rules.logic.rule import Rule
from concon_rules.support.containers import is_listing
from concon_rules.support.errors import ConconError, choices, kind_of
from concon_rules.support.text import counted

MAX_IMAGES = 1_000_000
MAX_LABEL_NOISE = 0.5  # here the labels say nothing of the rule
_MAX_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    rule: str
    confounders: list[str]  # one a task
    scenarios: list[str]
    train: int  # images a class and task, like val and test
    val: int
    test: int
    unconfounded: int
    objects: int
    seed: int
    scenes_only: bool
    world: str
    strength: list[float]  # one a task
    label_noise: float

    @classmethod
    def checked(cls, **given: Any) -> "Recipe":
        """From the arguments of `generate`."""
        world = given["world"]
        if not isinstance(world, str) or world not in WORLDS:
            raise ConconError(f"There is no world {world!r} to generate. {choices(str(world), WORLDS)}")
        confounders = _texts(given["confounders"], "confounder", WORLDS[world].confounders)
        return cls(
            rule=_text(given["rule"], "rule"),
            confounders=confounders,
            scenarios=list(dict.fromkeys(_texts(given["scenarios"], "scenario", SCENARIOS))),
            train=_whole_number(given["train"], "train", least=1),
            val=_whole_number(given["val"], "val"),
            test=_whole_number(given["test"], "test"),
            unconfounded=_whole_number(given["unconfounded"], "unconfounded"),
            objects=_whole_number(given["objects"], "objects", least=1),
            seed=_whole_number(given["seed"], "seed"),
            scenes_only=bool(given["scenes_only"]),
            world=world,
            strength=_strengths(given["strength"], len(confounders)),
            label_noise=_share(given["label_noise"], "label noise", most=MAX_LABEL_NOISE),
        )

    def __post_init__(self) -> None:
        for scenario in self.scenarios:
            check_scenario(scenario)
        if self.world == "flat" and self.scenes_only:
            raise ConconError("--scenes-only is for doing without Blender, and flat scenes need none. Leave it out.")
        if self.objects > MAX_OBJECTS:
            raise ConconError(f"{self.objects} objects cannot be placed on the floor. Ask for 1 to {MAX_OBJECTS}.")
        if self.seed > _MAX_SEED:
            raise ConconError(f"The seed is {self.seed}. Give a whole number from 0 to {_MAX_SEED}.")
        if self.scene_count > MAX_IMAGES:
            raise ConconError(f"That is more than {MAX_IMAGES:,} scenes. Ask for fewer.")

    @property
    def sizes(self) -> dict[str, int]:
        """The images a class and task in each split."""
        return {"train": self.train, "val": self.val, "test": self.test}

    @property
    def scene_count(self) -> int:
        return 2 * sum(self.sizes.values()) * len(self.confounders) * len(self.scenarios) + self.unconfounded

    def as_json(self) -> dict[str, Any]:
        """A default world, strength and noise are left out. Runs know a recipe by a digest of this, so it must stay."""
        defaults = {"world": "clevr", "strength": [1] * len(self.confounders), "label_noise": 0}
        return {name: value for name, value in asdict(self).items() if (name, value) not in defaults.items()}


def _text(given: Any, what: str) -> str:
    if not isinstance(given, str | Rule):
        raise ConconError(f"The {what} is {kind_of(given)}. Give it as text.")
    return str(given)


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        raise ConconError("A set has no order, and tasks and scenarios need one. Give a list.")
    return list(given) if is_listing(given) else [given]


def _texts(given: Any, what: str, default: tuple[str, ...]) -> list[str]:
    if not (items := _as_list(default if given is None else given)):
        raise ConconError(f"There is no {what}. Give at least one, or None for {', '.join(default)}.")
    return [_text(item, what) for item in items]


def _whole_number(given: Any, name: str, least: int = 0) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < least:
        raise ConconError(f"--{name} is {given!r}. Give a whole number, {least} or more.")
    return int(given)


def _share(given: Any, what: str, most: float = 1) -> float:
    try:
        share = float(given) if isinstance(given, Real | str) and not isinstance(given, bool) else math.nan
    except (ValueError, OverflowError):
        share = math.nan
    if not 0 <= share <= most:
        raise ConconError(f"The {what} is {given!r}. Give a number from 0 to {most}.")
    return share


def _strengths(given: Any, tasks: int) -> list[float]:
    parts = [part for item in _as_list(given) for part in (item.split(",") if isinstance(item, str) else [item])]
    strengths = [_share(part, "strength") for part in parts]
    if len(strengths) not in (1, tasks):
        raise ConconError(
            f"--strength has {counted(len(strengths), 'value')} for {counted(tasks, 'task')}. "
            "Give one value, or one for each confounder."
        )
    return strengths * tasks if len(strengths) == 1 else strengths
