"""What the objects' own statistics say, where the labels cannot tell a rule from a narrower one.

Chance is what happens when a class's words are shuffled among its objects. Real objects come together, so this is
never weighed against the labels.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from concon_rules.induction.memory.bounds import Bounds
from concon_rules.induction.memory.table import Table
from concon_rules.induction.memory.totals import Sides, Totals
from concon_rules.induction.model.constants import ABSENT, MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, share, shortfall
from concon_rules.logic.bitsets import MISSING, Column, SceneBits, popcount
from concon_rules.logic.conditions import Formula
from concon_rules.logic.patterns import Pattern
from concon_rules.logic.terms import Range, Term

_OBJECTS_DRAWN = 24_000


class Shuffled(SceneBits):
    """Scenes with the sizes and the word frequencies of some totals, and no other structure. Always the same ones."""

    def __init__(self, totals: Totals) -> None:
        self._totals, rng = totals, np.random.default_rng(0)
        sizes, counts = np.array(sorted(totals.sizes.items()) or [(0, 1)]).T
        scenes = int(_OBJECTS_DRAWN / max(sizes @ counts / counts.sum(), 4))
        lengths = rng.choice(sizes, scenes, p=counts / counts.sum())
        self._objects = int(lengths.sum())
        self._arrange(lengths, np.tile([0.5, 0.5, 1], (scenes, 1)), rng.random((self._objects, 2)))

    def shares(self, formulas: Sequence[Formula]) -> np.ndarray:
        return popcount(self.of_formulas(formulas)).sum(axis=1) / self.size

    def share_of_objects(self, pattern: Pattern) -> float:
        return math.prod(1 - self._totals.share_without(word) for word in pattern)

    def _column(self, attribute: str) -> Column:
        """A bin of a quantity is drawn as the number at its upper end."""
        own = self._totals.by_attribute.get(attribute, [])
        values = [repr(word.up_to) if isinstance(word, Range) else word.listed[0] for word, _ in own]
        codes = {value: at for at, value in enumerate(dict.fromkeys(values))}
        edges = np.cumsum([objects for _, objects in own]) / max(self._totals.objects, 1)
        drawn = np.searchsorted(edges, np.random.default_rng(list(ascii(attribute).encode())).random(self._objects))
        return Column(codes, np.array([*map(codes.__getitem__, values), MISSING])[drawn])


def constant_words(totals: Totals) -> list[Term]:
    """Those that every object has, but for what misreading and wrong labels bring in."""
    return [word for word in totals.words if word.listed and totals.share_without(word) <= 2 * MOST_MISREAD]


class Objects:
    """Of one class against the rest."""

    def __init__(self, bounds: Bounds) -> None:
        self._tasks, self._sizes = bounds.sides, bounds.sizes
        self._shuffled: dict[tuple[int, int], Shuffled] = {}

    @cached_property
    def untestable(self) -> dict[Term, list[int]]:
        """The words that every negative's every object has, each with the tasks in whose positives it varies."""
        found = defaultdict(list)
        for word in sorted(set.intersection(*(set(constant_words(sides.negatives)) for sides in self._tasks))):
            for task, sides in enumerate(self._tasks):
                if _is_kept_from_negatives(word, sides):
                    found[word].append(task)
        return dict(found)

    def stray_share(self, word: Term) -> float:
        """Of the objects, those without the word in the tasks that have no other value. They were misread."""
        tasks = [sides for sides in self._tasks if all(word in constant_words(totals) for totals in sides)]
        return max((totals.share_without(word) for sides in tasks for totals in sides), default=0)

    def coincidence(self, table: Table, wide: int, narrow: int, tasks: list[int]) -> float:
        """The evidence that the positives which one rule accepts satisfy a narrower one more often than chance."""
        accepted = table.high[wide, tasks, POSITIVES]
        lost = (accepted - table.low[narrow, tasks, POSITIVES]).clip(0)
        of_wide, of_narrow = np.reshape(
            [self._shares(table, [wide, narrow], task, POSITIVES) for task in tasks], (-1, 2)
        ).T
        expected = accepted * share(of_wide - of_narrow, of_wide)
        # Shuffling is only roughly chance, so it takes more than a few too few.
        return sum(map(shortfall, lost, expected, accepted)) if lost.sum() <= ABSENT * expected.sum() else 0.0

    def near_misses(self, table: Table, wide: int, narrow: int) -> float:
        """If the narrower rule were true: the negatives that only the wider would accept, in the tasks measured."""
        expected = 0.0
        for task in np.flatnonzero(table.measured[wide] & table.measured[narrow]).tolist():
            of_wide, of_narrow = self._shares(table, [wide, narrow], task, NEGATIVES)
            expected += self._sizes[task, NEGATIVES] * float(share(max(of_wide - of_narrow, 0), 1 - of_narrow))
        return float(expected)

    def refutation(self, table: Table, wide: int, narrow: int) -> float:
        """The evidence that the negatives lack those near misses, as they would if the wider rule were true."""
        found = (table.high[wide] - table.low[narrow])[table.measured[wide] & table.measured[narrow], NEGATIVES].sum()
        return shortfall(found, self.near_misses(table, wide, narrow), self._sizes[:, NEGATIVES].sum())

    def gap(self, table: Table, one: int, other: int) -> float:
        """The evidence that the negatives lack the scenes that one rule accepts and the other does not."""
        tasks, expected = np.flatnonzero(table.measured[one] & table.measured[other]).tolist(), 0.0
        for task in tasks:
            first, second = self._drawn(task, NEGATIVES).truth([table.hypotheses[row].formula for row in (one, other)])
            expected += self._sizes[task, NEGATIVES] * float(share((first & ~second).sum(), (~second).sum()))
        return shortfall(table.high[one, tasks, NEGATIVES].sum(), expected, self._sizes[tasks, NEGATIVES].sum())

    def _drawn(self, task: int, side: int) -> Shuffled:
        if (task, side) not in self._shuffled:
            self._shuffled[task, side] = Shuffled(self._tasks[task][side])
        return self._shuffled[task, side]

    def _shares(self, table: Table, rows: Sequence[int], task: int, side: int) -> np.ndarray:
        return self._drawn(task, side).shares([table.hypotheses[row].formula for row in rows])


def _is_kept_from_negatives(word: Term, sides: Sides) -> bool:
    """Whether the positives have other values, and the negatives do not."""
    in_negatives, in_positives = (totals.share_without(word) for totals in sides)
    return in_positives > 2 * MOST_MISREAD and in_negatives < ABSENT * in_positives
