"""Held-out examples that are also training examples, which make an accuracy look better than it is."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import factorial, prod

from scipy.special import gammainc

from concon_rules.datasets.inputs import Checked, HeldOut
from concon_rules.support.errors import some_of, warn
from concon_rules.support.records import Tally

_SIGNIFICANCE = 1e-3
_DEPENDENCE = 30  # how many times more often scenes may recur because their objects depend on one another


@dataclass(frozen=True)
class Overlap:
    """How many of the held-out examples that were at hand are also among a task's training examples."""

    test_sets: str  # their fingerprint
    test: Tally
    unconfounded: Tally | None  # None where there were none
    by_chance: bool  # scenes in few words recur without having been copied


def overlap_of(task: Checked, held_out: HeldOut) -> Overlap | None:
    if not held_out.sets:
        return None
    in_tests = count_shared([task], list(held_out.tests.values()))
    in_unconfounded = count_shared([task], [held_out.unconfounded]) if held_out.unconfounded else None
    shared = in_tests + (in_unconfounded or 0)
    return Overlap(
        test_sets=fingerprint_of_tests(held_out),
        test=in_tests,
        unconfounded=in_unconfounded,
        by_chance=shared > 0 and _is_chance(shared, task, held_out.sets),
    )


def fingerprint_of_tests(held_out: HeldOut) -> str:
    return hashlib.sha256(str([test.fingerprint for test in held_out.tests.values()]).encode()).hexdigest()[:16]


def learned_among(candidates: Iterable[Checked], learned: Collection[str]) -> list[Checked]:
    """A run keeps one fingerprint a task, so only a task that is whole can be recognised."""
    return list({one.fingerprint: one for one in candidates if one.fingerprint in learned}.values())


def count_shared(tasks: Sequence[Checked], held_out: Sequence[Checked]) -> int:
    trained = {digest for task in tasks for digest in task.contents.digests}
    return sum(digest in trained for group in held_out for digest in group.contents.digests)


def warn_of_overlap(tasks: Sequence[Checked], held_out: Sequence[Checked]) -> None:
    for task in tasks:
        if (shared := count_shared([task], held_out)) and not _is_chance(shared, task, held_out):
            kind = task.examples.noun
            warn(
                f"The test data shares {shared:,} of its {kind} with the training data in {task.examples.folder}: "
                f"{some_of(_shared_names(task, held_out), most=3)}. "
                f"An accuracy on {kind} that were trained on is too high. Keep each in one split only."
            )


def _shared_names(task: Checked, held_out: Sequence[Checked]) -> list[str]:
    """The names of the held-out examples that the task has too, whatever their labels."""
    trained = set(task.contents.digests)
    return [
        name
        for group in held_out
        for name, digest in zip(group.examples.names, group.contents.digests, strict=True)
        if digest in trained
    ]


def _is_chance(shared: int, task: Checked, held_out: Sequence[Checked]) -> bool:
    """A new scene equals some training scene about as often as a training scene equals another (Good and Turing)."""
    if task.examples.images:  # two files are never the same by chance
        return False
    trained, held = task.contents.digests, [digest for group in held_out for digest in group.contents.digests]
    # Oversampling makes scenes recur too, but far more often than their objects could explain, and only in training.
    explained = max(_DEPENDENCE * _chance_of_drawing(set(trained)), _recurring(held) / len(held))
    expected = min((_recurring(trained) + task.contents.may_recur) / len(trained), explained) * len(held)
    return bool(gammainc(shared, expected) > _SIGNIFICANCE)  # Poisson's upper tail


def _recurring(scenes: Iterable[tuple[str, ...]]) -> int:
    return sum(count for count in Counter(scenes).values() if count > 1)


def _chance_of_drawing(scenes: set[tuple[str, ...]]) -> float:
    """That one of these scenes comes up, if a size and then each object is drawn from theirs independently."""
    sizes, objects = Counter(map(len, scenes)), Counter(thing for scene in scenes for thing in scene)
    total, chances = objects.total(), []
    for scene in scenes:
        orders = factorial(len(scene)) / prod(map(factorial, Counter(scene).values()))
        chances.append(sizes[len(scene)] / len(scenes) * orders * prod(objects[thing] / total for thing in scene))
    return sum(chances)
