"""The fast evaluator: a condition is one bit a scene, and a pattern one bit an object.

An object mask has the shape (..., integers, scenes), where bit i of a scene's integers stands for its object i.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_, or_
from typing import TYPE_CHECKING

import numpy as np

from concon_rules.logic.patterns import Pattern
from concon_rules.logic.terms import Term
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import as_number

if TYPE_CHECKING:
    from concon_rules.logic.conditions.base import Condition, Formula
    from concon_rules.logic.conditions.relations import Relation

MISSING = -1  # in place of a value's code
_MASK_TYPES = (np.uint8, np.uint16, np.uint32, np.uint64)


def pack(truth: np.ndarray) -> np.ndarray:
    """Booleans along the last axis, as 64-bit integers."""
    packed = np.zeros((*truth.shape[:-1], (truth.shape[-1] + 63) // 64 * 8), np.uint8)
    packed[..., : (truth.shape[-1] + 7) // 8] = np.packbits(truth, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(bits: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=-1, count=count, bitorder="little").view(bool)


def nonempty(masks: np.ndarray) -> np.ndarray:
    """The bits of the scenes in which a mask has some object."""
    return pack(masks[..., 0, :] != 0 if masks.shape[-2] == 1 else np.asarray(masks.any(axis=-2)))


def count_in(bits: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many scenes of each group the bits have. The groups become the last axis."""
    return popcount(bits[..., None, :] & groups).sum(axis=-1, dtype=np.int64)


def object_counts(masks: np.ndarray) -> np.ndarray:
    return popcount(masks).sum(axis=-2, dtype=np.uint8)


@dataclass(frozen=True)
class Column:
    """One attribute of all the objects."""

    codes: dict[str, int]  # of its different values, counted from 0
    of_objects: np.ndarray

    @cached_property
    def numbers(self) -> np.ndarray:
        """By code. NaN for a value that is no number."""
        return np.array(list(map(as_number, self.codes)), float)

    @property
    def has_gaps(self) -> bool:
        return bool((self.of_objects == MISSING).any())

    def numbers_of_objects(self, among: np.ndarray | bool = True) -> np.ndarray:
        numbers = self.numbers[self.of_objects[(self.of_objects != MISSING) & among]]
        return numbers[~np.isnan(numbers)]


class SceneBits:
    """A batch of scenes on which many conditions are to be evaluated."""

    margin = 0.0  # by which places must meet a condition

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._things = [thing for scene in scenes for thing in scene.things]
        self._arrange(
            np.array([len(scene.things) for scene in scenes], int),
            np.array([(*scene.bounds.centre, scene.bounds.side) for scene in scenes]).reshape(-1, 3),
            np.array([thing.place or (np.nan, np.nan) for thing in self._things], float).reshape(-1, 2),
        )

    def _arrange(self, lengths: np.ndarray, frames: np.ndarray, places: np.ndarray) -> None:
        """From each scene's number of objects, its image's centre and longer side, and each object's place."""
        self.size = len(lengths)
        self._slots = max(1, lengths.max(initial=0))
        self._type = next((kind for kind in _MASK_TYPES if np.iinfo(kind).bits >= self._slots), np.uint64)
        self._present = np.arange(self._slots)[:, None] < lengths  # like every table here: (objects, scenes)
        scenes, slots = np.nonzero(self._present.T)
        self._cells = slots // 64 * self.size + scenes, np.left_shift(1, slots % 64).astype(self._type)  # in a mask
        self._centres, self.sides = frames.T[:2], frames.T[2]
        self.places = np.stack([self._table(column, np.nan) for column in places.T])
        self._columns: dict[str, Column] = {}
        self._codes: dict[str, np.ndarray] = {}
        self._patterns: dict[Pattern, np.ndarray] = {(): self._mask(self._present)}
        self._halves: dict[tuple[int, int], np.ndarray] = {}
        self._partners: dict[Relation, np.ndarray] = {}
        self._conditions: dict[Condition, np.ndarray] = {}
        self._margins: dict[Condition, tuple[np.ndarray, np.ndarray]] = {}
        self.everywhere = pack(np.ones(self.size, bool))

    def matching(self, pattern: Pattern) -> np.ndarray:
        """The mask of the objects that match."""
        if pattern not in self._patterns:
            if len(pattern) == 1:
                self._patterns[pattern] = self._having(pattern[0])
            else:
                self._patterns[pattern] = self.matching(pattern[:-1]) & self.matching(pattern[-1:])
        return self._patterns[pattern]

    def in_half(self, axis: int, beyond: int) -> np.ndarray:
        """The mask of the objects before the middle line, or else on and beyond it."""
        if (axis, beyond) not in self._halves:
            places, centre = self.places[axis], self._centres[axis]
            table = places >= centre + self.margin if beyond else places < centre - self.margin
            self._halves[axis, beyond] = self._mask(table)
        return self._halves[axis, beyond]

    def partners(self, relation: "Relation") -> np.ndarray:
        """For each object of a scene, the mask of the others to which it stands in the relation."""
        if relation not in self._partners:
            others = self._present & (np.arange(self._slots)[:, None, None] != np.arange(self._slots)[:, None])
            masks = [self._mask(relation.table(self, at) & others[at]) for at in range(self._slots)]
            self._partners[relation] = np.stack(masks)
        return self._partners[relation]

    def column(self, attribute: str) -> Column:
        if attribute not in self._columns:
            self._columns[attribute] = self._column(attribute)
        return self._columns[attribute]

    def codes(self, attribute: str) -> np.ndarray:
        """(objects, scenes)."""
        if attribute not in self._codes:
            self._codes[attribute] = self._table(self.column(attribute).of_objects, MISSING)
        return self._codes[attribute]

    def numbers(self, attribute: str, mask: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        """Those of a mask's objects, in the scenes of some bits."""
        among = self._unmasked(mask) & unpack(scenes, self.size)
        return self.column(attribute).numbers_of_objects(among.T[self._present.T])

    def different(self, attribute: str, mask: np.ndarray) -> np.ndarray:
        """How many values the objects of a mask have in each scene."""
        codes = np.sort(np.where(self._unmasked(mask), self.codes(attribute), MISSING), axis=0)
        return (codes[0] != MISSING) + (codes[1:] != codes[:-1]).sum(axis=0)

    def of_condition(self, condition: "Condition") -> np.ndarray:
        if (bits := self._conditions.get(condition)) is None:
            bits = (
                self.of_condition(condition.negation()) ^ self.everywhere if condition.negated else condition.bits(self)
            )
            self._conditions[condition] = bits
        return bits

    def margins(self, condition: "Condition") -> tuple[np.ndarray, np.ndarray]:
        """Where it holds with an object to spare, and where it holds or is one object short."""
        if condition not in self._margins:
            firm, near = condition.margins(self)
            opposite = near ^ self.everywhere, firm ^ self.everywhere
            self._margins[condition] = opposite if condition.negated else (firm, near)
        return self._margins[condition]

    def borderline(self, formula: "Formula") -> np.ndarray:
        """The scenes in which one misread object could have turned the formula's answer."""
        firmly = nearly = 0 * self.everywhere
        for clause in formula:
            firm, all_hold, all_but_one = self.everywhere, self.everywhere, self.everywhere
            for condition in clause:
                (surely, near), holds = self.margins(condition), self.of_condition(condition)
                firm, all_hold, all_but_one = firm & surely, all_hold & holds, all_but_one & holds | all_hold & near
            firmly, nearly = firmly | firm, nearly | all_but_one
        return nearly & ~firmly

    def of_clause(self, clause: Sequence["Condition"]) -> np.ndarray:
        return reduce(and_, map(self.of_condition, clause)) if clause else self.everywhere

    def of_formulas(self, formulas: Sequence["Formula"]) -> np.ndarray:
        """A row of bits a formula."""
        of_clauses = {clause: self.of_clause(clause) for clause in {c for formula in formulas for c in formula}}
        rows = [reduce(or_, map(of_clauses.__getitem__, own)) if own else 0 * self.everywhere for own in formulas]
        return np.array(rows, np.uint64).reshape(len(formulas), len(self.everywhere))

    def truth(self, formulas: Sequence["Formula"]) -> np.ndarray:
        """A row a formula, a column a scene."""
        return unpack(self.of_formulas(formulas), self.size)

    def _table(self, by_object: np.ndarray, padding: float) -> np.ndarray:
        table = np.full(self._present.shape, padding, by_object.dtype)
        table.T[self._present.T] = by_object
        return table

    def _mask(self, table: np.ndarray) -> np.ndarray:
        shifted = np.left_shift(table.astype(self._type), (np.arange(self._slots) % 64).astype(self._type)[:, None])
        return np.stack([np.bitwise_or.reduce(shifted[at : at + 64]) for at in range(0, self._slots, 64)])

    def _unmasked(self, mask: np.ndarray) -> np.ndarray:
        slots = np.arange(self._slots)
        return (mask[slots // 64] >> (slots % 64).astype(self._type)[:, None] & 1).astype(bool)

    def _column(self, attribute: str) -> Column:
        values = [thing.words.get(attribute) for thing in self._things]
        codes = {value: at for at, value in enumerate(value for value in dict.fromkeys(values) if value is not None)}
        return Column(codes, np.fromiter(map((codes | {None: MISSING}).__getitem__, values), np.int32, len(values)))

    def _having(self, term: Term) -> np.ndarray:
        """Most of a crowded table is padding, so the mask is summed from the objects that pass."""
        column, (cells, bits) = self.column(term.attribute), self._cells
        having = np.flatnonzero(np.append(term.accepted(column), False)[column.of_objects])  # the last is for MISSING
        mask = np.zeros_like(self._patterns[()])
        np.add.at(mask.reshape(-1), cells[having], bits[having])
        return mask


def parallel_popcount(integers: np.ndarray) -> np.ndarray:
    """The set bits of each integer, as bytes: summed in pairs, then in fours, then by byte.

    NumPy 2 counts them natively, but Blender's `bpy` holds Python 3.11 to NumPy 1.
    """
    bits, word = np.array(integers, np.uint64, ndmin=1), np.uint64
    bits -= (bits >> word(1)) & word(0x5555555555555555)
    bits = (bits & word(0x3333333333333333)) + ((bits >> word(2)) & word(0x3333333333333333))
    bits = (bits + (bits >> word(4))) & word(0x0F0F0F0F0F0F0F0F)
    return ((bits * word(0x0101010101010101)) >> word(56)).astype(np.uint8).reshape(np.shape(integers))


popcount: Callable[[np.ndarray], np.ndarray] = getattr(np, "bitwise_count", parallel_popcount)
