"""What a task's values show of each attribute: that it has words, is a quantity, or is an ID, and how it is spelled."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import MAX_VALUES, SUPERCATEGORY, Scale, Vocabulary, as_number, folded, spread_of
from concon_rules.support.containers import grouped
from concon_rules.support.errors import some_of, warn

FEW_NUMBERS = 12  # so many may be codes, and each is a word too
_SAMPLE = 1000  # different values, which show whether a column is of numbers
_WITH_UNITS = " Write numbers without units or separators."
_LONGEST_CODE = 2  # letters. In so few, case may matter, as in the genotypes AA and Aa
_FEWEST_IDS = 20  # fewer values may all differ by chance
_LEAST_DISTINCT = {True: 0.5, False: 0.95}  # the share of an ID's values: in a flat table, and among objects
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|idx)|index|row|row[\W_]?(number|names?))|.*[a-z](Id|ID)")
_OF_A_PERSON = re.compile(
    r"(?i).*(first|last|full|sur|given|patient|customer|user|person|owner|author|employee|student)[\W_]?name|e-?mail"
)
_PERSONAL = re.compile(r"(?i).*(name|e-?mail|phone|address|owner|author|patient|customer|user|person|grapher)s?")


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def may_be_personal(attribute: str, vocabulary: Vocabulary) -> bool:
    """Whether its values may name people, by its own name or by their number."""
    if not vocabulary.inferred or (attribute == vocabulary.noun and not vocabulary.flat):
        return False
    return bool(_PERSONAL.fullmatch(attribute)) or len(vocabulary.get(attribute, ())) > _FEWEST_IDS


def usual_spellings(counts: Mapping[str, int], what: str) -> dict[str, str]:
    """For each name that differs from a commoner one only in letter case, or as TRUE does from 1, that one."""
    if len(set(map(folded, counts))) == len(counts):
        return {}
    usual: dict[str, str] = {}
    for alike in grouped(sorted(counts, key=lambda name: (counts[name], name), reverse=True), folded):
        is_code = max(map(len, alike)) <= _LONGEST_CODE
        usual |= {} if is_code else dict.fromkeys(alike[1:], alike[0])
    if usual:
        pairs = some_of([f"{rare!r} as {common!r}" for rare, common in usual.items()])
        warn(f"Among the {what}, read {pairs}. If they differ, rename one.")
    return usual


def respellings(scenes: Sequence[Scene], vocabulary: Vocabulary) -> dict[tuple[str, str], str]:
    """The new words that these scenes mostly spell in another way, each with that spelling."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    words = (word for scene in scenes for thing in scene.things for word in thing.words.items())
    for (attribute, value), count in Counter(words).items():
        counts[attribute][value] = count
    found: dict[tuple[str, str], str] = {}
    for attribute, own in counts.items():
        if len(own) <= MAX_VALUES:  # otherwise they are numbers, or names
            new = {value: own[value] for value in own.keys() - {*vocabulary.get(attribute, ())}}
            usual = usual_spellings(new, f"values of {attribute}")
            found |= {(attribute, rare): common for rare, common in usual.items()}
    return found


def extended(vocabulary: Vocabulary, scenes: Sequence[Scene], thresholds: bool) -> Vocabulary:
    """With what some scenes add. Without `thresholds`, every number is a word."""
    if not (vocabulary.inferred or vocabulary.scales):
        return vocabulary
    columns: dict[str, list[str]] = defaultdict(list)
    for attribute, value in (word for scene in scenes for thing in scene.things for word in thing.words.items()):
        columns[attribute].append(value)
    is_flat = all(len(scene.things) == 1 for scene in scenes)
    ids = _new_ids(columns, vocabulary, scenes)
    values_of = {name: set(values) for name, values in columns.items() if name not in ids}
    noun, scales = vocabulary.including(dict.fromkeys(values_of, ())).noun, dict(vocabulary.scales)
    for name, values in values_of.items():
        may_measure = thresholds and vocabulary.inferred and (is_flat or name != noun) and not is_id_name(name)
        numbers = _numbers_among(values) if may_measure or name in scales else {}
        earlier = {*vocabulary.get(name, ())} - values
        all_numbers = len(numbers) + len(_numbers_among(earlier))
        if name in scales or (may_measure and _are_mostly(all_numbers, len(values) + len(earlier))):
            known = scales.get(name, Scale(is_listed=True))
            is_listed = known.is_listed and (all_numbers <= FEW_NUMBERS or not vocabulary.inferred)
            scales[name] = Scale(max(known.spread, spread_of(numbers.values())), is_listed)
            if dressed := sorted(map(repr, filter(_is_dressed, values.difference(numbers, vocabulary.get(name, ()))))):
                warn(f"{name} is mostly numbers, but {some_of(dressed)} can pass no threshold.{_WITH_UNITS}")
            values.difference_update(() if is_listed else numbers)
    vocabulary = replace(vocabulary, scales=dict(sorted(scales.items())), ignored=(*vocabulary.ignored, *ids))
    return _with_broader(vocabulary.including(values_of), scenes) if vocabulary.inferred else vocabulary


def _with_broader(vocabulary: Vocabulary, scenes: Sequence[Scene]) -> Vocabulary:
    """Where each noun has one supercategory, "a dog" and "an animal" are not two causes: every dog is an animal."""
    if SUPERCATEGORY not in vocabulary or not (noun := vocabulary.noun):
        return vocabulary
    words = (thing.words for scene in scenes for thing in scene.things if noun in thing.words)
    pairs = {*vocabulary.broader.items(), *((own[noun], own.get(SUPERCATEGORY, "")) for own in words)}
    is_function = len(dict(pairs)) == len(pairs)
    return replace(vocabulary, broader={own: group for own, group in sorted(pairs) if group and is_function})


def _new_ids(columns: Mapping[str, list[str]], vocabulary: Vocabulary, scenes: Sequence[Scene]) -> list[str]:
    """None, if nothing else would be left to learn from."""

    def is_id(name: str) -> bool:
        """One that is the same for all of a scene's objects, as its owner is, is judged as a flat table's column."""
        of_scenes: list[str] = []
        for scene in scenes:
            if len(own := {thing.words[name] for thing in scene.things if name in thing.words}) > 1:
                return _is_id(name, columns[name], is_flat=False)
            of_scenes += own
        return _is_id(name, of_scenes, is_flat=True)

    ids = sorted(name for name in columns if name not in vocabulary and is_id(name))
    if len(ids) in (0, len(columns)):
        return []
    remedy = _WITH_UNITS * any(_is_dressed(columns[name][0]) for name in ids)
    warn(f"Left out {some_of(ids, most=10)}: an ID, a name or free text says nothing of other examples.{remedy}")
    return ids


def _is_dressed(value: str) -> bool:
    """Whether it is a number with a unit or separators, as $1,200 and 45% are."""
    return bool(re.fullmatch(r"[$€£¥<>-]* ?[0-9][0-9,. ]* ?[%+a-zA-Z€]{0,3}", value)) and math.isnan(as_number(value))


def _numbers_among(values: Iterable[str]) -> dict[str, float]:
    return {value: number for value in values if not math.isnan(number := as_number(value))}


def _are_mostly(numbers: int, values: int) -> bool:
    """Of an attribute's different values. Some may be text such as "unknown", which stays a word."""
    return numbers > max(2, values / 2)


def _is_id(name: str, values: list[str], is_flat: bool) -> bool:
    distinct = Counter(values)
    if _OF_A_PERSON.fullmatch(name) and len(distinct) > 2:
        return True
    if len(distinct) < _LEAST_DISTINCT[is_flat] * len(values):
        return False
    if is_id_name(name):
        return len(distinct) > FEW_NUMBERS or len(distinct) == len(values) > 2
    if len(distinct) <= _FEWEST_IDS:
        return False
    counts_the_rows = values[0] in ("0", "1") and all(
        value == str(at) for at, value in enumerate(values, int(values[0]))
    )
    return counts_the_rows or not _are_mostly(
        len(_numbers_among(sample := list(islice(distinct, _SAMPLE)))), len(sample)
    )
