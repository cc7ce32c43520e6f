"""Every example of a benchmark, with a source of scenes that is known to work.

Quotas say how many examples of each class have the rule, and the confounder, against their label.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from concon_rules.generation.problem import Reading, exceptions
from concon_rules.generation.recipe import Recipe
from concon_rules.generation.rejection import TRIAL_SCENES, Demand, SceneSource
from concon_rules.generation.worlds import WORLDS
from concon_rules.logic.formulas import is_spatial
from concon_rules.support.errors import ConconError
from concon_rules.support.text import counted


class Group(NamedTuple):
    """What is true of an example's scene, whatever its label."""

    rule: bool
    confounder: bool


def groups_by_label(recipe: Recipe, reading: Reading, task: int, split: str) -> dict[int, list[Group]]:
    """The group of every example of a task's split, not yet shuffled.

    Both kinds of exception are shared evenly between the classes, and are independent within each. That cannot be
    where one of the rule and the confounder implies the other, since one of the four groups is then empty.
    """
    size, confounder = recipe.sizes[split], reading.tasks[task].confounder
    all_flipped, all_disagreeing = exceptions(recipe, task, split)
    flipped, disagreeing = _halves(all_flipped), _halves(all_disagreeing)
    both = [round(flipped[label] * disagreeing[label] / max(size, 1)) for label in (0, 1)]
    rule_implies_it = reading.rule.implies(confounder)
    if rule_implies_it != confounder.implies(reading.rule):
        # In the `bound` class only a flipped example can disagree, and in the `free` one every flipped example must.
        bound, free = (1, 0) if rule_implies_it else (0, 1)
        least, most = flipped[free], size + flipped[bound]
        if not least <= all_disagreeing <= most:
            relation = "follows from" if rule_implies_it else "implies"
            raise ConconError(
                f"{reading.tasks[task].name}'s confounder, '{confounder}', {relation} the rule, so in {split} its "
                f"strength must be from {1 - most / (2 * size):.4g} to {1 - least / (2 * size):.4g}, not "
                f"{recipe.strength[task]:g}. Change --strength, --label-noise or the confounder."
            )
        disagreeing[bound] = min(disagreeing[bound], flipped[bound], all_disagreeing - least)
        disagreeing[free] = all_disagreeing - disagreeing[bound]
        both = [min(pair) for pair in zip(flipped, disagreeing, strict=True)]
    groups = {}
    for label in (0, 1):
        usual, opposite = bool(label), not label
        counts = {
            Group(rule=usual, confounder=opposite): disagreeing[label] - both[label],
            Group(rule=opposite, confounder=opposite): both[label],
            Group(rule=opposite, confounder=usual): flipped[label] - both[label],
        }
        counts[Group(rule=usual, confounder=usual)] = size - sum(counts.values())
        groups[label] = [group for group, count in counts.items() for _ in range(count)]
    return groups


def _halves(total: int) -> list[int]:
    """By label. The negatives get the odd one."""
    return [total - total // 2, total // 2]


@dataclass(frozen=True, kw_only=True)
class Example:
    name: str  # seeds the scene, so a resumed benchmark equals an unbroken one
    source: SceneSource
    label: int
    true_label: int
    image: str  # below the data's folder, like the next
    scene_file: str | None
    is_unconfounded: bool = False


def random_for(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def plan(recipe: Recipe, reading: Reading) -> list[Example]:
    """Refuses a recipe of which some scenes cannot be made."""
    sources = _Sources(recipe, reading)
    examples = [*_task_examples(recipe, reading, sources), *_unconfounded_examples(recipe, reading, sources)]
    sources.make_trials()  # last, since a proof of impossibility is quicker and says more
    return examples


class _Sources:
    """One source for each group of each task, and for each class of the unconfounded examples."""

    def __init__(self, recipe: Recipe, reading: Reading) -> None:
        rules = [reading.rule, *(task.confounder for task in reading.tasks)]
        self._by_places = any(is_spatial(rule.clauses) for rule in rules)
        self._recipe = recipe
        self._made: dict[tuple[str, str], SceneSource] = {}

    def source(self, demand: Demand, whose: str, remedy: str = "") -> SceneSource:
        """`whose` names the examples in a message."""
        if (key := (whose, str(demand))) not in self._made:
            world, objects = WORLDS[self._recipe.world], self._recipe.objects
            self._made[key] = SceneSource(demand, world, objects=objects, by_places=self._by_places)
            if self._made[key].impossible:
                raise ConconError(
                    f"The {whose} cannot exist: no scene of {counted(objects, 'object')} is {demand}. "
                    f"Change the rule, the confounders or --objects.{remedy}"
                )
        return self._made[key]

    def make_trials(self) -> None:
        for (whose, demand), source in self._made.items():
            if not source.rejects:
                source.draw(np.random.default_rng(0))  # it raises if there is no room for the objects
            elif (found := source.trial()) < TRIAL_SCENES:
                verdict = "They are too rare" if found else "They may exist, but are too rare"
                raise ConconError(
                    f"The {whose} were not found: {found or 'none'} of {source.trial_candidates:,} candidate scenes "
                    f"of {counted(self._recipe.objects, 'object')} came out {demand}. {verdict} to generate. Objects "
                    "cannot overlap, nor lie on a condition's boundary. Loosen a condition, or change --objects."
                )


def _task_examples(recipe: Recipe, reading: Reading, sources: _Sources) -> Iterator[Example]:
    for scenario, task in product(recipe.scenarios, range(len(reading.tasks))):
        groups = {split: groups_by_label(recipe, reading, task, split) for split in recipe.sizes}
        occurring = {group for by_label in groups.values() for own in by_label.values() for group in own}
        source_of = {group: _source(sources, reading, scenario, task, group) for group in sorted(occurring)}
        for label, split in product((0, 1), recipe.sizes):
            own, base, folder = groups[split][label], f"{scenario}/{split}", f"{reading.tasks[task].name}/{label}"
            for number, at in enumerate(random_for(f"{base}/{folder}", recipe.seed).permutation(len(own))):
                tail = f"{folder}/image_{number}"
                yield Example(
                    name=f"{base}/{tail}",
                    source=source_of[own[at]],
                    label=label,
                    true_label=int(own[at].rule),
                    image=f"{base}/images/{tail}.png",
                    scene_file=f"{base}/scenes/{tail}.json",
                )


def _source(sources: _Sources, reading: Reading, scenario: str, task: int, group: Group) -> SceneSource:
    own, rule = reading.tasks[task], reading.rule
    if group.rule and group.confounder and own.narrowed_rule:
        rule = own.narrowed_rule
    truths = [(rule, group.rule), (own.confounder, group.confounder)]
    remedy = ""
    if scenario == "disjoint" and len(reading.tasks) > 1:
        truths += [(other.confounder, False) for other in reading.tasks if other is not own]
        remedy = " In disjoint no task has another's confounder; --scenario strict leaves that scenario out."
    demand = Demand(tuple(part for part, true in truths if true), tuple(part for part, true in truths if not true))
    whose = f"{_class_name(group.rule)} of {scenario} task {task}"
    if group.rule != group.confounder:
        whose += f" that {'have' if group.confounder else 'lack'} its confounder, as --strength or --label-noise asks,"
    return sources.source(demand, whose, remedy)


def _unconfounded_examples(recipe: Recipe, reading: Reading, sources: _Sources) -> Iterator[Example]:
    labels = (np.random.default_rng(recipe.seed).permutation(recipe.unconfounded) % 2).tolist()
    demands = Demand((), (reading.rule,)), Demand((reading.rule,), ())
    source_of = {label: sources.source(demands[label], f"unconfounded {_class_name(label)}") for label in {*labels}}
    for number, label in enumerate(labels, start=1):
        yield Example(
            name=f"unconf/{number}",
            source=source_of[label],
            label=label,
            true_label=label,
            image=f"unconf/test/t0/image_{number}.png",
            scene_file=f"unconf/test/scenes/t0/image_{number}.json" if recipe.scenes_only else None,
            is_unconfounded=True,
        )


def _class_name(label: int) -> str:
    return "positives" if label else "negatives"
