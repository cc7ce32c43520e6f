"""Scoring a run: predictions against labels, by class and by group, and percepts against annotations.

`evaluate` scores a run as it stands, and records the scores in it if asked.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.inputs import Checked, HeldOut, is_held, open_dataset, training_at_hand
from concon_rules.datasets.overlap import Overlap, fingerprint_of_tests, learned_among, overlap_of, warn_of_overlap
from concon_rules.datasets.sources import Source
from concon_rules.induction.classifier import Classifier, truth_of
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.logic.formulas import is_spatial
from concon_rules.logic.rule import Rule
from concon_rules.runs.outputs import noted
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import GivenRule, Prediction, check_percepts, guess, judge, with_user_rules
from concon_rules.runs.records import Group, Score, TaskRecord
from concon_rules.runs.store import Model
from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.scene import Thing
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import as_path
from concon_rules.support.records import Share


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
    predictions = (judge if examples.images else guess)(classifier, examples.names, percepts)
    images: Sequence[Entry | None] = examples.images or [None] * len(percepts)
    return [Case(*parts) for parts in zip(images, examples.labels or [], percepts, predictions, strict=True)]


def check_sets(classifier: Classifier, sets: Sequence[Checked], percepts: Sequence[Sequence[Percept]]) -> None:
    """Together, since one task's set may well lack a word."""
    check_percepts(classifier, [one for of_set in percepts for one in of_set], *(each.examples for each in sets))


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
            groups += [group for shortcut in shortcuts for group in _groups(members, str(label), shortcut.short_form)]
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
    if is_spatial(shortcut.clauses) and not all(scene.placed for scene in scenes):
        return []
    has_it = truth_of([shortcut], scenes)[0].tolist()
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


@dataclass(frozen=True)
class Evaluation:
    rule: str
    rule_source: Literal["learned", "user"]
    split: str | None
    scores: Annotated[dict[str, Score], Field(min_length=1)]  # by the name of the examples
    perception: dict[str, Share] | None

    def as_json(self) -> dict[str, Any]:
        scores = {name: asdict(score) | {"accuracy": score.accuracy} for name, score in self.scores.items()}
        return asdict(self) | {"scores": scores}


def evaluate(
    pipeline: Pipeline, data: Any, rule: GivenRule, labels: Any, score_scenes: bool, record: bool
) -> Evaluation:
    """To `record`, the caller has the lock."""
    model, learner = pipeline.model, pipeline.learner
    if record:
        require_finished(pipeline.path, model)
    used = with_user_rules(pipeline.classifier, rule, learner.vocabulary_)
    held_out, training = _checked(pipeline, data, labels, score_scenes)
    if record:
        require_own_data(pipeline.path, model, "The data" if is_held(data) else data, training, held_out)
    warn_of_overlap(learned_among([*training, *held_out.sets], model.fingerprints), held_out.sets)

    percepts = [pipeline.percepts(checked.examples) for checked in held_out.sets]
    check_sets(used, held_out.sets, percepts)
    cases = [cases_of(used, checked.examples, seen) for checked, seen in zip(held_out.sets, percepts, strict=True)]
    tested = dict(zip(held_out.tests, cases, strict=False))
    scores = scores_of(tested, used.classes, learner.history_[-1], [task.name for task in model.tasks])
    unconfounded = score_of(cases[-1], used.classes, learner.history_[-1]) if held_out.unconfounded else None
    perception = perception_scores(held_out.tests, tested, learner.vocabulary_)

    if record:
        *earlier, last = with_overlaps(model.tasks, training, held_out)
        last = with_scores(last, str(used), held_out.split, scores, unconfounded)
        last = replace(last, scene_scores=perception or last.scene_scores)
        pipeline.save(replace(model, tasks=(*earlier, last), inputs=noted(model.inputs, data, labels)))
    scores |= {"unconfounded": unconfounded} if unconfounded else {}
    return Evaluation(str(used), "learned" if rule is None else "user", held_out.split, scores, perception)


def _checked(pipeline: Pipeline, data: Any, labels: Any, score_scenes: bool) -> tuple[HeldOut, list[Checked]]:
    """The labelled held-out examples, and the training tasks that lie beside them."""
    scenario, reading = pipeline.model.settings.scenario, pipeline.reading
    dataset = open_dataset(data, scenario, labels, pipeline.classifier.classes, reading=reading)
    if dataset.unconfounded and not dataset.unconfounded.labels:
        dataset = replace(dataset, unconfounded=None)
    if not dataset.held_out and not dataset.unconfounded:
        raise ConconError(
            f"{data} has no test or val examples, nor labelled unconfounded ones. Add some, or give --labels."
        )
    held_out = HeldOut.of(dataset, pipeline.learner.vocabulary_, score_scenes)
    return held_out, [] if is_held(data) else training_at_hand(as_path(data, "data"), scenario, labels, reading)


def require_finished(run: Path, model: Model) -> None:
    if model.pending:
        raise ConconError(
            f"{run} is unfinished: it has not learned {some_of(list(model.pending.values()))}. "
            "Finish it before recording scores, or leave out --record."
        )


def require_own_data(run: Path, model: Model, data: object, training: Sequence[Checked], held_out: HeldOut) -> None:
    """Scores on other data would pass for this run's, and its accuracy matrix would mix test sets."""
    remedy = "Give the run's own data, or leave out --record."
    if training and not learned_among(training, model.fingerprints):
        raise ConconError(f"{data} holds none of the tasks that {run} learned. {remedy}")
    last = model.tasks[-1]
    if held_out.tests and last.scores and last.overlap and last.overlap.test_sets != fingerprint_of_tests(held_out):
        raise ConconError(f"{data} has other test sets than those that {run} was scored on. {remedy}")


def with_scores(
    last: TaskRecord, rule: str, split: str | None, tests: Mapping[str, Score], unconfounded: Score | None
) -> TaskRecord:
    """A record's held-out scores are all of one rule, so those of an earlier rule are not kept beside the new ones."""
    if last.scored_rule not in (None, rule):
        lost = ["test"] * bool(last.scores and not tests) + ["unconfounded"] * bool(
            last.unconfounded and not unconfounded
        )
        if lost:
            warn(
                f'Removed the saved {lost[0]} accuracy, which was of the earlier rule "{last.scored_rule}". '
                f"To have it again, record on data with labelled {lost[0]} examples."
            )
        last = replace(last, split=None, scores={}, unconfounded=None)
    if tests:
        last = replace(last, split=split, scores=dict(tests))
    return replace(last, unconfounded=unconfounded or last.unconfounded, scored_rule=None)


def with_overlaps(records: Sequence[TaskRecord], training: Sequence[Checked], held_out: HeldOut) -> list[TaskRecord]:
    """Compares the training tasks that are at hand with what is being scored."""
    at_hand = {task.fingerprint: task for task in training}
    return [
        replace(record, overlap=overlap_of(at_hand[record.fingerprint], held_out))
        if record.fingerprint in at_hand and not _stands(record.overlap, held_out)
        else record
        for record in records
    ]


def _stands(known: Overlap | None, held_out: HeldOut) -> bool:
    """Whether the saved comparison found copies, which earlier scores rest on, or covered more than a new one would."""
    if known is None:
        return False
    covers_more = not held_out.tests or (known.unconfounded is not None and not held_out.unconfounded)
    return bool(known.test or known.unconfounded) or covers_more
