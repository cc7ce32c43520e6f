"""The fast evaluator: a condition is one bit a scene, and a pattern one bit an object.

An object mask has the shape (..., integers, scenes), where bit i of a scene's integers stands for its object i.
"""

from collections.abc import Callable, Sequence

import numpy as np

from concon_rules.logic.conditions import HALVES, LEFT_OF, Condition, Count, Formula, Pattern, Relation
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Word

MISSING = -1  # in place of a value's number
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


class SceneBits:
    """A batch of scenes on which many conditions are to be evaluated."""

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
        self._owners = np.nonzero(self._present.T)  # each object's scene, and its place in it
        self._tables: dict[str, np.ndarray] = {}
        self._centres, self._sides = frames.T[:2], frames.T[2]
        self._places = np.stack([self._table(column, np.nan) for column in places.T])
        self._columns: dict[str, tuple[dict[str, int], np.ndarray]] = {}
        self._patterns: dict[Pattern, np.ndarray] = {(): self._mask(self._present)}
        self._neighbours: dict[Relation, np.ndarray] = {}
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

    def in_half(self, half: str) -> np.ndarray:
        axis, beyond = divmod(HALVES.index(half), 2)
        places, centre = self._places[axis], self._centres[axis]
        return self._mask(places >= centre if beyond else places < centre)

    def reached(self, masks: np.ndarray, relation: Relation) -> np.ndarray:
        """The objects that some other object of the mask stands in the relation to."""
        if relation not in self._neighbours:
            if relation.attribute:
                self._tables[relation.attribute] = self._table(self._column(relation.attribute)[1], MISSING)
            self._neighbours[relation] = np.stack([self._related_to(at, relation) for at in range(self._slots)])
        reached = np.zeros_like(masks)
        for at, neighbours in enumerate(self._neighbours[relation]):
            integer, bit = divmod(at, 64)
            reached |= neighbours * (masks[..., integer, None, :] >> bit & 1)
        return reached

    def counts(self, count: Count) -> np.ndarray:
        """How many objects of each scene it counts."""
        mask = self.matching(count.pattern)
        return object_counts(mask & self.in_half(count.half) if count.half else mask)

    def of_condition(self, condition: Condition) -> np.ndarray:
        if condition not in self._conditions:
            if isinstance(condition, Count):
                bits = pack(self.counts(condition) >= condition.least)
            else:
                reached = self.reached(self.matching(condition.first), condition.relation)
                bits = nonempty(reached & self.matching(condition.second))
            self._conditions[condition] = bits ^ self.everywhere if condition.negated else bits
        return self._conditions[condition]

    def margins(self, condition: Condition) -> tuple[np.ndarray, np.ndarray]:
        """Where it holds with an object to spare, and where it holds or is one object short."""
        if condition not in self._margins:
            firm, near = 0 * self.everywhere, self.everywhere
            if isinstance(condition, Count):
                objects = self.counts(condition)
                firm, near = pack(objects > condition.least), pack(objects >= condition.least - 1)
            opposite = near ^ self.everywhere, firm ^ self.everywhere
            self._margins[condition] = opposite if condition.negated else (firm, near)
        return self._margins[condition]

    def borderline(self, formula: Formula) -> np.ndarray:
        """The scenes in which one misread object could have turned the formula's answer."""
        firmly = nearly = 0 * self.everywhere
        for clause in formula:
            firm, all_hold, all_but_one = self.everywhere, self.everywhere, self.everywhere
            for condition in clause:
                (surely, near), holds = self.margins(condition), self.of_condition(condition)
                firm, all_hold, all_but_one = firm & surely, all_hold & holds, all_but_one & holds | all_hold & near
            firmly, nearly = firmly | firm, nearly | all_but_one
        return nearly & ~firmly

    def of_clause(self, clause: Sequence[Condition]) -> np.ndarray:
        bits = self.everywhere
        for condition in clause:
            bits = bits & self.of_condition(condition)
        return bits

    def of_formulas(self, formulas: Sequence[Formula]) -> np.ndarray:
        """A row of bits a formula."""
        bits = np.zeros((len(formulas), len(self.everywhere)), np.uint64)
        for row, formula in zip(bits, formulas, strict=True):
            for clause in formula:
                row |= self.of_clause(clause)
        return bits

    def truth(self, formulas: Sequence[Formula]) -> np.ndarray:
        """A row a formula, a column a scene."""
        return unpack(self.of_formulas(formulas), self.size)

    def _table(self, by_object: np.ndarray, padding: float) -> np.ndarray:
        table = np.full(self._present.shape, padding, by_object.dtype)
        table.T[self._present.T] = by_object
        return table

    def _mask(self, table: np.ndarray) -> np.ndarray:
        mask = np.zeros(((self._slots + 63) // 64, self.size), self._type)
        for at, row in enumerate(table):
            mask[at // 64] |= row.astype(self._type) << at % 64
        return mask

    def _column(self, attribute: str) -> tuple[dict[str, int], np.ndarray]:
        """A number for each value of an attribute, and each object's."""
        if attribute not in self._columns:
            self._columns[attribute] = self._values_of(attribute)
        return self._columns[attribute]

    def _values_of(self, attribute: str) -> tuple[dict[str, int], np.ndarray]:
        values = [thing.words.get(attribute) for thing in self._things]
        present = [value for value in dict.fromkeys(values) if value is not None]
        numbers = {value: at for at, value in enumerate(present)}  # without gaps: `_having` takes the next for none
        return numbers, np.fromiter(map((numbers | {None: MISSING}).__getitem__, values), np.int32, len(values))

    def _having(self, word: Word) -> np.ndarray:
        numbers, column = self._column(word.attribute)
        having = np.flatnonzero(column == numbers.get(word.value, len(numbers)))  # else a number that no object has
        scenes, slots = self._owners[0][having], self._owners[1][having]
        mask = np.zeros_like(self._patterns[()])
        np.add.at(mask.reshape(-1), slots // 64 * self.size + scenes, np.left_shift(1, slots % 64).astype(self._type))
        return mask

    def _related_to(self, at: int, relation: Relation) -> np.ndarray:
        if relation.name == "same":
            column = self._tables[relation.attribute]
            table = (column == column[at]) & (column != MISSING)
        else:
            across, down = self._places - self._places[:, at, None]
            if relation.name == "near":
                table = np.sqrt(across * across + down * down) <= relation.percent * self._sides / 100
            else:
                table = (across if relation == LEFT_OF else down) > 0
        table[at] = False
        return self._mask(table)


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
