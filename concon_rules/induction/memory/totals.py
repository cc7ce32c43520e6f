"""What is remembered of a task: totals over each class, never a scene."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from concon_rules.logic.conditions import Condition
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.terms import Term


@dataclass(frozen=True)
class Totals:
    """Of the scenes of one class in one task."""

    sizes: Mapping[int, int]  # scenes by their number of objects
    words: Mapping[Term, int]  # objects that have each word, and those in each bin of a quantity
    # Scenes that meet each: every word, some thresholds, the commonest patterns, and what the hypotheses ask.
    conditions: Mapping[Condition, int]
    ceiling: int  # no other pattern is in more scenes
    doubt: float = 0.0  # the scenes that the perceiver expects to have misread

    @cached_property
    def scenes(self) -> int:
        return sum(self.sizes.values())

    @cached_property
    def objects(self) -> int:
        return sum(size * scenes for size, scenes in self.sizes.items())

    def share_without(self, term: Term) -> float:
        """Of the objects."""
        return (self.objects - self.objects_with(term)[1]) / max(self.objects, 1)

    def objects_with(self, term: Term) -> tuple[int, int]:
        """The fewest and the most."""
        if term in self.words:
            return self.words[term], self.words[term]
        touched = [(own, n) for own, n in self.by_attribute.get(term.attribute, ()) if own.meet(term) is not None]
        return sum(objects for own, objects in touched if term.covers(own)), sum(objects for _, objects in touched)

    @cached_property
    def by_attribute(self) -> dict[str, list[tuple[Term, int]]]:
        """`words`, in order."""
        found = defaultdict(list)
        for word, objects in sorted(self.words.items()):
            found[word.attribute].append((word, objects))
        return dict(found)

    @cached_property
    def showing(self) -> dict[str, list[tuple[Term, int]]]:
        """By attribute: the terms that were counted alone, each with the scenes that show it."""
        found = defaultdict(list)
        for condition, scenes in self.conditions.items():
            if is_existence(condition) and len(terms := condition.terms) == 1:
                found[terms[0].attribute].append((terms[0], scenes))
        return dict(found)


TaskTotals = Mapping[str, Totals]  # by class


class Sides(NamedTuple):
    """A task as one class sees it. Arrays of counts have their last axis in this order too."""

    negatives: Totals
    positives: Totals


def is_flat(tasks: Iterable[TaskTotals]) -> bool:
    """Whether every scene is one object, as in a table with a row an example."""
    return all(totals.sizes.keys() == {1} for task in tasks for totals in task.values())


def never_lacking(tasks: Iterable[TaskTotals], term: Term) -> bool:
    """Whether every object is known to pass."""
    return all(totals.objects_with(term)[0] == totals.objects for task in tasks for totals in task.values())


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
