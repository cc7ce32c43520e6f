"""What is remembered of a task: totals over each class, never a scene."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from concon_rules.logic.conditions import Condition
from concon_rules.scenes.vocabulary import Word


@dataclass(frozen=True)
class Totals:
    """Of the scenes of one class in one task."""

    sizes: Mapping[int, int]  # scenes by their number of objects
    words: Mapping[Word, int]  # objects that have each word
    # Scenes that meet each: the counts of every word, the commonest patterns, and what the hypotheses ask.
    conditions: Mapping[Condition, int]
    ceiling: int  # no other pattern is in more scenes
    doubt: float = 0.0  # the scenes that the perceiver expects to have misread

    @cached_property
    def scenes(self) -> int:
        return sum(self.sizes.values())

    @cached_property
    def objects(self) -> int:
        return sum(size * scenes for size, scenes in self.sizes.items())

    def share_without(self, word: Word) -> float:
        """Of the objects."""
        return (self.objects - self.words.get(word, 0)) / max(self.objects, 1)


TaskTotals = Mapping[str, Totals]  # by class


class Sides(NamedTuple):
    """A task as one class sees it. Arrays of counts have their last axis in this order too."""

    negatives: Totals
    positives: Totals


def is_flat(tasks: Iterable[TaskTotals]) -> bool:
    """Whether every scene is one object, as in a table with a row an example."""
    return all(totals.sizes.keys() == {1} for task in tasks for totals in task.values())


def sides_of(task: TaskTotals, positive: str) -> Sides:
    others = [totals for name, totals in task.items() if name != positive]
    return Sides(merged(others), task.get(positive) or merged([]))


def merged(parts: Sequence[Totals]) -> Totals:
    """The classes of a task list the same conditions, so their counts add up."""

    def summed(mappings: Iterable[Mapping]) -> dict:
        total: Counter = Counter()
        for mapping in mappings:
            total.update(mapping)
        return dict(total)

    if len(parts) == 1:
        return parts[0]
    return Totals(
        summed(part.sizes for part in parts),
        summed(part.words for part in parts),
        summed(part.conditions for part in parts),
        sum(part.ceiling for part in parts),
        sum(part.doubt for part in parts),
    )
