"""What a task's values show of each attribute: that it has words, is a quantity, or is an ID."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Scale, Vocabulary, as_number, spread_of
from concon_rules.support.errors import some_of, warn

FEW_NUMBERS = 12  # so many may be codes, and each is a word too
_SAMPLE = 1000  # different values, which show whether a column is of numbers
_FEWEST_IDS = 20  # fewer values may all differ by chance
_LEAST_DISTINCT = {True: 0.5, False: 0.95}  # the share of an ID's values: in a flat table, and among objects
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|idx)|index|row|row[\W_]?(number|names?))|.*[a-z](Id|ID)")


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def extended(vocabulary: Vocabulary, scenes: Sequence[Scene], thresholds: bool) -> Vocabulary:
    """With what some scenes add. Without `thresholds`, every number is a word."""
    if not (vocabulary.inferred or vocabulary.scales):
        return vocabulary
    columns: dict[str, list[str]] = defaultdict(list)
    for attribute, value in (word for scene in scenes for thing in scene.things for word in thing.words.items()):
        columns[attribute].append(value)
    is_flat = all(len(scene.things) == 1 for scene in scenes)
    ids = [name for name, values in columns.items() if name not in vocabulary and _is_id(name, values, is_flat)]
    if ids := sorted(ids) if len(ids) < len(columns) else []:
        warn(f"Left out {some_of(ids, most=10)}: an ID, a name or free text says nothing of other examples.")
    values_of = {name: set(values) for name, values in columns.items() if name not in ids}
    noun, scales = vocabulary.including(dict.fromkeys(values_of, ())).noun, dict(vocabulary.scales)
    for name, values in values_of.items():
        numbers = {value: number for value in values if not math.isnan(number := as_number(value))}
        may_measure = thresholds and vocabulary.inferred and (is_flat or name != noun) and not is_id_name(name)
        earlier = [value for value in vocabulary.get(name, ()) if value not in values]
        if name in scales or (
            may_measure and _are_mostly(len(numbers) + _count_numbers(earlier), len(values) + len(earlier))
        ):
            known = scales.get(name, Scale(is_listed=True))
            is_few = not vocabulary.inferred or len({*vocabulary.get(name, ()), *numbers}) <= FEW_NUMBERS
            scales[name] = Scale(max(known.spread, spread_of(numbers.values())), known.is_listed and is_few)
            values.difference_update(() if scales[name].is_listed else numbers)
    vocabulary = replace(vocabulary, scales=dict(sorted(scales.items())), ignored=(*vocabulary.ignored, *ids))
    return vocabulary.including(values_of) if vocabulary.inferred else vocabulary


def _count_numbers(values: Collection[str]) -> int:
    return sum(not math.isnan(as_number(value)) for value in values)


def _are_mostly(numbers: int, values: int) -> bool:
    """Of an attribute's different values. Some may be text such as "unknown", which stays a word."""
    return numbers > max(2, values / 2)


def _is_id(name: str, values: list[str], is_flat: bool) -> bool:
    distinct = Counter(values)
    if len(distinct) < _LEAST_DISTINCT[is_flat] * len(values):
        return False
    if is_id_name(name):
        return len(distinct) > FEW_NUMBERS or len(distinct) == len(values) > 2
    if len(distinct) <= _FEWEST_IDS:
        return False
    counts_the_rows = values[0] in ("0", "1") and all(
        value == str(at) for at, value in enumerate(values, int(values[0]))
    )
    return counts_the_rows or not _are_mostly(_count_numbers(sample := list(islice(distinct, _SAMPLE))), len(sample))
