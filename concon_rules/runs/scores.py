"""Predictions against labels, by class and by group of label and shortcut; and percepts against annotations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.inputs import Checked
from concon_rules.datasets.sources import Source
from concon_rules.induction.classifier import Classifier
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.logic.conditions import conditions_of, needs_places
from concon_rules.logic.rule import Rule
from concon_rules.runs.predictions import Prediction, judge
from concon_rules.runs.records import Group, Score
from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.scene import Thing
from concon_rules.scenes.vocabulary import Vocabulary


@dataclass(frozen=True)
class Case:
    image: Entry | None
    label: Label
    percept: Percept
    prediction: Prediction

    @property
    def is_right(self) -> bool:
        return str(self.label) == str(self.prediction.label)


def cases_of(classifier: Classifier, examples: Source, percepts: Sequence[Percept]) -> list[Case]:
    predictions = judge(classifier, examples.names, percepts)
    images: Sequence[Entry | None] = examples.images or [None] * len(percepts)
    return [Case(*parts) for parts in zip(images, examples.labels or [], percepts, predictions, strict=True)]


def score_of(cases: Sequence[Case], classes: Sequence[Label], report: TaskReport, task: int | None = None) -> Score:
    """The groups are by the shortcuts that `report` gives for that task, or without one, for all tasks."""
    score = Score.of([case.label for case in cases], [case.prediction.label for case in cases], classes)
    groups = []
    for part in report.parts:
        # A single task cannot tell a shortcut from a steady correlate.
        suspects = part.shortcut_strengths + part.correlates * (part.task == 0)
        shortcuts = [found.rule for found in suspects if task is None or task in found.tasks]
        for label in [part.label] if report.by_class else classes:
            members = [case for case in cases if str(case.label) == str(label)]
            groups += [group for shortcut in shortcuts for group in _groups(members, str(label), shortcut)]
    return replace(score, groups=groups)


def scores_of(
    tested: Mapping[str, Sequence[Case]], classes: Sequence[Label], report: TaskReport, tasks: Sequence[str]
) -> dict[str, Score]:
    """`tasks` names the run's tasks in order. A set that is named after one is grouped by that task's shortcuts."""
    return {
        name: score_of(cases, classes, report, tasks.index(name) if name in tasks else None)
        for name, cases in tested.items()
    }


def perception_scores(
    tests: Mapping[str, Checked], tested: Mapping[str, Sequence[Case]], vocabulary: Vocabulary
) -> dict[str, float] | None:
    """Against the scene JSON beside the test images, if that was read."""
    annotated = {name: test.contents.annotations for name, test in tests.items() if test.contents.annotations}
    scenes = [scene for of_set in annotated.values() for scene in of_set]
    percepts = [case.percept for name in annotated for case in tested[name]]
    return compare_scenes(scenes, percepts, vocabulary) if scenes else None


def _groups(members: Sequence[Case], label: str, shortcut: Rule) -> list[Group]:
    scenes = [case.percept.scene for case in members]
    if any(map(needs_places, conditions_of(shortcut.short_form.clauses))) and not all(scene.placed for scene in scenes):
        return []
    has_it = [shortcut.is_true_of(scene) for scene in scenes]
    examples = Counter(has_it)
    right = Counter(present for present, case in zip(has_it, members, strict=True) if case.is_right)
    return [Group(label, str(shortcut), present, examples[present], right[present]) for present in sorted(examples)]


def compare_scenes(scenes: Sequence[Any], percepts: Sequence[Percept], vocabulary: Vocabulary) -> dict[str, float]:
    """An annotated object pairs with a perceived one when its centre lies within that one's radius.

    The scenes may have words that the run lacks. Attributes that either side lacks are not compared.
    """
    annotated = read_scenes(scenes, replace(vocabulary, inferred=True, exhaustive=False))
    names = [name for name in vocabulary if any(name in thing.words for scene in annotated for thing in scene.things)]

    def kind(thing: Thing) -> list[str]:
        words = (thing.words.get(name, "").lower() for name in names)
        return [vocabulary.synonyms.get(word, word) for word in words]

    pairs, exact = [], 0
    for scene, percept in zip(annotated, percepts, strict=True):
        true, seen = scene.things, percept.scene.things
        exact += sorted(map(kind, true)) == sorted(map(kind, seen))
        if true and seen and percept.scene.placed:
            distances = cdist(*([thing.place for thing in things] for things in (true, seen)))
            gaps = np.minimum(distances / [max(detection.radius, 1e-9) for detection in percept.seen], 1)
            pairs += [(true[a], seen[b]) for a, b in zip(*linear_sum_assignment(gaps), strict=True) if gaps[a, b] < 1]
    agreed = {name: sum(kind(a)[at] == kind(b)[at] for a, b in pairs) for at, name in enumerate(names)}
    return {
        "recall": len(pairs) / max(1, sum(len(scene.things) for scene in annotated)),
        "precision": len(pairs) / max(1, sum(len(percept.seen) for percept in percepts)),
        **{name: right / max(1, len(pairs)) for name, right in agreed.items()},
        "exact_scenes": exact / len(scenes),
    }
