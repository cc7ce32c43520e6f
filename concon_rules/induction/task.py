"""The tasks whose scenes are at hand: freed of copies, checked for likely mistakes, and ready for counting."""

import math
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals, Totals
from concon_rules.induction.model.constants import FAINT
from concon_rules.induction.model.evidence import label_evidence
from concon_rules.induction.search.pool import grow_patterns, terms_in
from concon_rules.induction.search.tuning import Tuner
from concon_rules.logic.bitsets import SceneBits, count_in, pack, unpack
from concon_rules.logic.conditions import Condition, Count, Formula
from concon_rules.logic.formulas import conditions_of, only
from concon_rules.logic.language import Language
from concon_rules.logic.terms import Range, Term
from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import some_of, warn

_COMMONEST_KEPT = 24  # patterns of each length, for each class
_MOST_READINGS = 4  # of a scene, beside its best
_SEARCH_SAMPLE = 2500  # scenes of a class that propose hypotheses; every scene scores them

Content = tuple[int, ...]  # a number for each object, sorted

_FEWEST_PLACES = 30  # on a smaller grid, scenes may repeat by chance
_LEAST_REPEATED = 0.2  # of a class's scenes: fewer repeats without places do little harm
_TIMES_CHANCE = 10
_MOST_WITH_A_NEIGHBOUR = 0.5


class Task:
    """Its scenes stand in an order set by their content, so that the order they came in cannot matter."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        labels: Sequence[str],
        percepts: Sequence[Percept] = (),
        weights: np.ndarray | None = None,
    ) -> None:
        """`percepts` are what the scenes are the best readings of, if a perceiver saw them.

        A scene is repeated by its weight. Fractions are carried on to the next of its class: systematic resampling.
        """
        contents = _contents(scenes)
        keys = list(zip(map(hash, contents), labels, strict=True))
        in_order = sorted(range(len(scenes)), key=keys.__getitem__)
        # A copy is no further evidence. Copies share a key, under which the first is kept; other scenes have their own.
        copied = set(labels) if has_distinctive_places(scenes) else _classes_with_copies(contents, labels)
        distinct = {keys[at] if contents[at] and labels[at] in copied else at: at for at in reversed(in_order)}
        self.positions = list(reversed(distinct.values()))  # where each scene came in
        self.copies = len(scenes) - len(self.positions)
        if weights is not None:
            self.positions = [
                at
                for name in sorted({*labels})
                for at in _resampled([at for at in self.positions if labels[at] == name], weights)
            ]
        self.scenes = [scenes[at] for at in self.positions]
        self.labels = [labels[at] for at in self.positions]
        self.readings = [
            percepts[at].other_readings(FAINT, _MOST_READINGS) if percepts else [] for at in self.positions
        ]

    @cached_property
    def bits(self) -> SceneBits:
        return SceneBits(self.scenes)

    def is_right(self, hypotheses: Sequence[Hypothesis]) -> np.ndarray:
        """A row a hypothesis, a column a scene."""
        is_positive = [[label == each.label for label in self.labels] for each in hypotheses]
        return self.bits.truth([each.formula for each in hypotheses]) == is_positive


class Batch:
    """One task, or all the tasks of a file, as bits."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self.scenes = [scene for task in tasks for scene in task.scenes]
        self.labels = np.array([label for task in tasks for label in task.labels], object)
        self.task_of = np.repeat(np.arange(len(tasks)), [len(task.scenes) for task in tasks])
        self.placed = all(scene.placed for scene in self.scenes)
        self.bits = tasks[0].bits if len(tasks) == 1 else SceneBits(self.scenes)
        self._readings = [readings for task in tasks for readings in task.readings]
        self._doubted = np.flatnonzero(list(map(len, self._readings)))
        self._sides: dict[str, np.ndarray] = {}

    def sides(self, label: str) -> np.ndarray:
        """(tasks, 2, integers): the bits of each task's negatives and positives."""
        if label not in self._sides:
            in_task, is_positive = self.task_of == np.arange(len(self.tasks))[:, None], self.labels == label
            self._sides[label] = pack(np.stack([in_task & ~is_positive, in_task & is_positive], axis=1))
        return self._sides[label]

    def count(self, bits: np.ndarray, label: str) -> np.ndarray:
        """(..., tasks, 2): the negatives and the positives among some scenes."""
        return count_in(bits[..., None, :], self.sides(label))

    def accepted(self, formulas: Sequence[Formula], label: str) -> np.ndarray:
        """(formulas, 2), over all the tasks."""
        return self.count(self.bits.of_formulas(formulas), label).sum(axis=1)

    def sizes(self, label: str) -> np.ndarray:
        return self.count(self.bits.everywhere, label)

    @cached_property
    def sample(self) -> tuple[SceneBits, np.ndarray]:
        """Few enough scenes to search on, and where they are."""
        members = [np.flatnonzero(self.labels == label) for label in set(self.labels)]
        strides = [own[:: -(-len(own) // _SEARCH_SAMPLE)] for own in members]
        chosen = np.sort(np.concatenate(strides))
        return self.bits if len(chosen) == self.bits.size else SceneBits([self.scenes[at] for at in chosen]), chosen

    def measured(self, formulas: Sequence[Formula], label: str, cue: np.ndarray) -> Table:
        """Rows with a column for each of these tasks. `cue` has the bits of the rule that predicts them best."""
        bits, sizes = self.bits.of_formulas(formulas), self.sizes(label)
        accepted, with_cue, cue_sizes = (self.count(each, label) for each in (bits, bits & cue, cue))
        wrong = bits ^ np.bitwise_or.reduce(self.sides(label)[:, 1])
        borderline = np.array(list(map(self.bits.borderline, formulas)), np.uint64).reshape(bits.shape)
        beyond_cue = label_evidence(with_cue, cue_sizes) + label_evidence(accepted - with_cue, sizes - cue_sizes)
        return Table(
            tuple(Hypothesis(label, formula) for formula in formulas),
            accepted,
            accepted,
            self.count(borderline, label),
            self.count(borderline & wrong, label),
            self._excused(formulas, label, wrong).round(1),
            beyond_cue.clip(0).round(1),
        )

    @cached_property
    def _other_readings(self) -> tuple[SceneBits, np.ndarray, np.ndarray]:
        """Those of all doubted scenes in a row, with their odds, and where each scene's begin."""
        of_each = [self._readings[at] for at in self._doubted]
        scenes, odds = zip(*(reading for readings in of_each for reading in readings), strict=True)
        return SceneBits(scenes), np.array(odds, np.float32), np.cumsum([0, *map(len, of_each[:-1])])

    def _excused(self, formulas: Sequence[Formula], label: str, wrong: np.ndarray) -> np.ndarray:
        """A scene that a rule gets right with the probability p counts as log p / log FAINT of an error, at most 1."""
        if not len(self._doubted):
            return np.zeros((len(formulas), len(self.tasks), 2))
        readings, odds, starts = self._other_readings
        is_positive = self.labels[self._doubted] == label
        are_right = readings.truth(formulas) == np.repeat(is_positive, np.diff([*starts, len(odds)]))
        is_wrong = unpack(wrong, self.bits.size)[:, self._doubted]
        right = (~is_wrong + np.add.reduceat(are_right * odds, starts, axis=1)) / (1 + np.add.reduceat(odds, starts))
        excused = is_wrong - np.log(right.clip(FAINT, 1)) / np.log(FAINT)
        return np.tensordot(excused, unpack(self.sides(label), self.bits.size)[..., self._doubted], (1, 2))

    def totals(self, number: int, vocabulary: Vocabulary, language: Language) -> TaskTotals:
        """Of one of the tasks."""
        task, classes, groups = self.tasks[number], *self._classes(number)
        members = [[at for at, label in enumerate(task.labels) if label == name] for name in classes]
        terms = terms_in(task.bits, vocabulary, language)
        seen, thresholds = [term for term in terms if term.listed], [term for term in terms if not term.listed]
        cells = [*seen, *_bins(task.bits, thresholds, vocabulary)]
        objects = np.array([Count((cell,)).objects(task.bits) for cell in cells], int).reshape(
            len(cells), len(task.scenes)
        )
        words = [
            {cell: n for cell, n in zip(cells, objects[:, own].sum(axis=1).tolist(), strict=True) if n}
            for own in members
        ]
        largest = max(len(scene.things) for scene in task.scenes)
        longest = language.words if largest > 1 else 1  # the hypotheses' own counts say the rest of a flat table
        grown = grow_patterns(self.bits, seen, groups, lambda counts, _: counts.T, longest, _COMMONEST_KEPT)
        several: list[Condition] = [
            Count((word,), least) for word in seen for least in range(2, min(language.count, largest) + 1)
        ]
        several += self._thresholds(thresholds, groups, vocabulary, language)
        counts = count_in(self.bits.of_formulas(list(map(only, several))), groups)
        conditions = [*map(Count, grown.patterns), *(c for c, own in zip(several, counts, strict=True) if own.any())]
        counts = np.concatenate([grown.counts, counts[counts.any(axis=1)]])
        return {
            name: Totals(
                dict(sorted(Counter(len(task.scenes[at].things) for at in own).items())),
                words[at],
                dict(zip(conditions, counts[:, at].tolist(), strict=True)),
                int(grown.ceilings[at]) if largest > 1 else len(own),
                round(sum(1 - 1 / (1 + sum(odds for _, odds in task.readings[scene])) for scene in own), 1),
            )
            for at, (name, own) in enumerate(zip(classes, members, strict=True))
        }

    def _thresholds(
        self, terms: Sequence[Term], groups: np.ndarray, vocabulary: Vocabulary, language: Language
    ) -> list[Condition]:
        """Those at the quantiles, and each class's best with its number tuned, since it may be the task's shortcut."""
        found: list[Condition] = [Count((term,)) for term in terms]
        formulas, plain = list(map(only, found)), replace(language, words=1, count=1, sets=False)
        for own in groups if terms else ():
            tuner = Tuner(self.bits, np.stack([np.bitwise_or.reduce(groups) & ~own, own]), vocabulary, plain)
            found += conditions_of(tuner.tuned(tuner.best(formulas)))
        return list(dict.fromkeys(found))

    def with_counts(self, number: int, totals: TaskTotals, conditions: Iterable[Condition]) -> TaskTotals:
        """One task's totals, with the counts of further conditions."""
        known, (classes, groups) = next(iter(totals.values())).conditions, self._classes(number)
        plain = dict.fromkeys(condition.affirmed for condition in conditions)
        new = [c for c in plain if c not in known and (self.placed or not c.needs_places)]
        counts = count_in(self.bits.of_formulas(list(map(only, new))), groups).T.tolist()
        return {
            name: replace(totals[name], conditions={**totals[name].conditions, **dict(zip(new, own, strict=True))})
            for name, own in zip(classes, counts, strict=True)
        }

    def _classes(self, number: int) -> tuple[list[str], np.ndarray]:
        """Those of one task, and the bits of each one's scenes."""
        classes = sorted(set(self.tasks[number].labels))
        return classes, np.stack([self.sides(name)[number, 1] for name in classes])


def _resampled(positions: list[int], weights: np.ndarray) -> list[int]:
    """A class keeps a scene, however light it is."""
    repeats = np.diff(np.floor(np.cumsum(weights[positions]) + 0.5), prepend=0).astype(int)
    return np.repeat(positions, repeats).tolist() or positions[:1]


def _bins(scenes: SceneBits, thresholds: Sequence[Term], vocabulary: Vocabulary) -> Iterator[Term]:
    """Of each quantity: from its least number to its greatest, divided at the thresholds."""
    for name in filter(vocabulary.is_quantity, vocabulary):
        if len(numbers := scenes.column(name).numbers_of_objects()):
            cuts = sorted(
                t.above for t in thresholds if isinstance(t, Range) and t.attribute == name and t.up_to == math.inf
            )
            edges = [math.nextafter(numbers.min(), -math.inf), *cuts, float(numbers.max())]
            yield from (Range(name, *ends) for ends in pairwise(edges))


def _classes_with_copies(contents: Sequence[Content], labels: Sequence[str]) -> set[str]:
    by_class = defaultdict(list)
    for content, label in zip(contents, labels, strict=True):
        by_class[label].append(content)
    return {label for label, own in by_class.items() if repeat_beyond_chance(own)}


def _contents(scenes: Sequence[Scene]) -> list[Content]:
    """The same in every process: Python salts the hashes of text, but not of numbers."""

    @cache
    def checksum(words: tuple[tuple[str, str], ...]) -> int:
        return zlib.crc32(ascii(sorted(words)).encode())

    return [
        tuple(sorted(hash((checksum(tuple(words.items())), place or ())) for words, place in scene.things))
        for scene in scenes
    ]


def has_distinctive_places(scenes: Sequence[Scene]) -> bool:
    """Whether the same objects in the same places can only be a copy."""
    places = {thing.place for scene in scenes for thing in scene.things}
    return None not in places and len(places) >= _FEWEST_PLACES


def repeat_beyond_chance(contents: Sequence[Content]) -> bool:
    """Whether one class's scenes repeat far more often than they would if its objects were shuffled.

    Where chance repeats scenes, it far more often makes neighbours: scenes that differ in one object. Copying does not.
    """
    repeats = Counter(contents)
    if len(repeats) > (1 - _LEAST_REPEATED) * len(contents):
        return False
    distinct = {frozenset(content) for content in repeats}  # as sets, since twins are no further choice
    kinds = Counter(thing for content in distinct for thing in content)
    # Two random objects are alike with the probability c, and so two scenes of k objects with about k! c^k.
    same_object = sum(count**2 for count in kinds.values()) / max(kinds.total(), 1) ** 2
    pairs_by_chance = sum(
        math.comb(scenes, 2) * math.exp(min(0, math.lgamma(size + 1) + size * math.log(same_object or 1)))
        for size, scenes in Counter(len(set(content)) for content in contents).items()
    )
    if sum(math.comb(count, 2) for count in repeats.values()) <= _TIMES_CHANCE * pairs_by_chance:
        return False
    remainders = [{content - {thing} for thing in content} for content in distinct]
    shared = Counter(remainder for own in remainders for remainder in own)
    with_a_neighbour = sum(any(shared[remainder] > 1 for remainder in own) for own in remainders)
    return with_a_neighbour <= _MOST_WITH_A_NEIGHBOUR * len(distinct)


def warn_of_likely_mistakes(
    task: Task,
    scenes: Sequence[Scene],
    language: Language,
    classes: tuple[Sequence[Label], Sequence[Label]],
    vocabularies: tuple[Vocabulary, Vocabulary],
) -> None:
    """`classes` and `vocabularies` are those before the task, and with it."""
    (known, now), (known_words, words) = classes, vocabularies
    if task.copies:
        warn(f"{task.copies:,} scenes of the task are copies of others, with the same objects. Each counts once.")
    if language.halves or language.positions:
        _warn_of_lacking_places(scenes)
    mixes_text_and_numbers = len({isinstance(label, str) for label in now}) > 1
    if mixes_text_and_numbers and known and len(now) == len(known) + len(set(task.labels)):
        warn(f"The classes are now {some_of(now, most=10)}. If this task's are the earlier ones, name them alike.")
    _warn_of_look_alikes("classes", [*map(str, known)], [*map(str, now)])
    for attribute, values in words.items() if words.inferred else ():
        _warn_of_look_alikes(f"values of {attribute}", known_words.get(attribute, ()), values)


def _warn_of_lacking_places(scenes: Sequence[Scene]) -> None:
    lacking = [at for at, scene in enumerate(scenes) if not scene.placed]
    if lacking and any(thing.place for scene in scenes for thing in scene.things):
        warn(
            "No rule about places was searched, since some objects have none. They are in the task's scenes "
            f"{some_of(lacking)}, counted from 0. Give them a place, or remove them."
        )


def _warn_of_look_alikes(what: str, known: Sequence[str], names: Sequence[str]) -> None:
    """Names that differ only in letter case, width or a full stop are usually one name, mistyped."""
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(". ")].append(name)
    alike = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1 and not {*each} <= {*known}]
    if alike:
        warn(f"These count as different {what}: {some_of(alike, separator='; ')}. If they are one, spell them alike.")
