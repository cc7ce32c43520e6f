"""Warnings of what looks like a mistake in a task's data."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from concon_rules.induction.language import Language
from concon_rules.induction.task import Task
from concon_rules.scenes.labels import Label
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import some_of, warn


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
        spellings[unicodedata.normalize("NFKC", name).casefold().strip(". ")].append(name)
    alike = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1 and not {*each} <= {*known}]
    if alike:
        warn(f"These count as different {what}: {some_of(alike, separator='; ')}. If they are one, spell them alike.")
