"""Everything the learner carries between tasks, and the step from one task to the next."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from concon_rules.induction.exemplars import Exemplar, refill
from concon_rules.induction.language import Language
from concon_rules.induction.records import TaskReport, with_rules
from concon_rules.induction.reports import report
from concon_rules.induction.selection import Hypotheses, select
from concon_rules.induction.table import Table
from concon_rules.induction.task import BinaryTask, Task
from concon_rules.induction.totals import TaskTotals, sides_of
from concon_rules.logic.rules import reworded
from concon_rules.scenes.labels import Label, sorted_classes
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import some_of, warn

_LEAST_SETTLED_FIRST = ("nothing fits", "tie", "one rule")


@dataclass(frozen=True)
class State:
    """Classes are named by their labels' text."""

    vocabulary: Vocabulary
    classes: tuple[Label, ...] = ()
    tasks: tuple[TaskTotals, ...] = ()
    hypotheses: Mapping[str, Hypotheses] = field(default_factory=dict)
    buffer: tuple[Exemplar, ...] = ()
    history: tuple[TaskReport, ...] = ()


def advance(
    state: State,
    scenes: Sequence[Scene],
    labels: Sequence[Label],
    vocabulary: Vocabulary,
    language: Language,
    buffer_size: int,
) -> State:
    """Learn each class against the rest. Of two classes only the later gets a rule: the other's is its negation."""
    classes = sorted_classes(state.classes, labels)
    task = Task(scenes, [str(label) for label in labels], vocabulary, language.words)
    if task.copies:
        warn(f"{task.copies:,} scenes of the task are copies: the same objects in the same places. Each counts once.")
    if language.halves or language.positions:
        _warn_of_lacking_places(scenes)
    if (
        len({isinstance(label, str) for label in classes}) > 1
        and state.classes
        and len(classes) == len(state.classes) + len({*labels})
    ):
        warn(f"The classes are now {some_of(classes, most=10)}. If this task's are the earlier ones, name them alike.")
    _warn_of_look_alikes("classes", [*map(str, state.classes)], [*map(str, classes)])
    for attribute, values in vocabulary.items() if vocabulary.inferred else ():
        _warn_of_look_alikes(f"values of {attribute}", state.vocabulary.get(attribute, ()), values)
    history = state.history
    if vocabulary != state.vocabulary:
        history = with_rules(history, lambda rule: reworded(rule, vocabulary))
    hypotheses, reports, trusted = {}, [], np.ones(len(task.scenes), bool)
    for label in classes if len(classes) > 2 else classes[1:]:
        name, binary = str(label), BinaryTask(task, str(label))
        known = state.hypotheses.get(name) or Hypotheses(Table.empty(len(state.tasks)))
        past = [sides_of(totals, name) for totals in state.tasks]
        selection = select(known, past, binary, name, state.buffer, language)
        earlier = [part for told in history for part in told.parts if part.label == label]
        reports.append(report(selection, binary, label, earlier, len(known.table)))
        hypotheses[name] = selection.hypotheses
        contenders = [reports[-1].rule, *(rival.rule for rival in reports[-1].rivals)]
        trusted &= (task.bits.truth([rule.clauses for rule in contenders]) == binary.labels).all(axis=0)
    told = min(reports, key=lambda part: (_LEAST_SETTLED_FIRST.index(part.outcome), -part.noise))
    told = replace(told, by_class=tuple(reports)) if len(reports) > 1 else told
    buffer = refill(state.buffer, buffer_size, len(state.tasks), task, trusted)
    return State(vocabulary, classes, (*state.tasks, task.totals), hypotheses, buffer, (*history, told))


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
