"""How a run changes: by a task, which is trained on, scored, drawn and saved, by a correction, or by an undo."""

import copy
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.in_memory import held_tasks
from concon_rules.datasets.inputs import Checked, HeldOut, is_held, open_dataset, with_known_classes
from concon_rules.datasets.layouts import open_tasks
from concon_rules.datasets.overlap import learned_among, overlap_of, warn_of_overlap
from concon_rules.induction.compatibility import check_task, warn_of_marks
from concon_rules.induction.inputs import Labelled, labelled_scenes
from concon_rules.induction.learner import RuleLearner, classifier_of, learn_beside, learn_perceived, widen_vocabulary
from concon_rules.perception.protocol import Concepts, Trained, Training
from concon_rules.runs.evaluation import Case, cases_of, check_sets, perception_scores, score_of, scores_of
from concon_rules.runs.exhibits import evidence_path, keep_evidence
from concon_rules.runs.outputs import noted
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import check_columns, class_chances
from concon_rules.runs.records import Settings, TaskRecord, environment
from concon_rules.runs.store import (
    SHEET,
    Model,
    before_last_update,
    discard_unused,
    load_model,
    require_room,
    save_model,
    set_aside,
)
from concon_rules.scenes.labels import Label, as_known, sorted_classes
from concon_rules.scenes.percepts import Percept, Quality
from concon_rules.scenes.reader import read_scenes
from concon_rules.support.errors import ConconError, ConconWarning, warn
from concon_rules.support.files import as_path, is_there, read_bytes, write_file


def update(pipeline: Pipeline, task: Any, data: Any, labels: Any) -> None:
    tasks = _checked_tasks(pipeline, task, labels)
    has_data = bool(data) if isinstance(data, str) else data is not None
    held_out = _test_sets(pipeline, data, tasks) if has_data else HeldOut()
    with pipeline.locked():
        learned = {earlier.fingerprint: number for number, earlier in enumerate(pipeline.model.tasks)}
        if not (new := [one for one in tasks if one.fingerprint not in learned]):
            pipeline.save(pipeline.model)  # the earlier call may have been stopped before it wrote the metrics
            raise ConconError(
                f"{'This task' if is_held(task) else task} was already learned, "
                f"as task {learned[tasks[-1].fingerprint]} of {pipeline.path}. Give a new task."
            )
        if len(new) < len(tasks):
            warn(f"Left out {len(tasks) - len(new)} of the tasks given, which were already learned.")
        warn_of_overlap([*new, *learned_among(held_out.sets, pipeline.model.fingerprints)], held_out.sets)
        for one in new:
            _check_against_run(pipeline, one)
        before = pipeline.model
        require_room(pipeline.path, len(before.tasks) + 1)
        set_aside(pipeline.path, before, len(before.tasks) + len(new))
        # With a further task, its data is no longer what a recipe describes.
        settings = replace(before.settings, recipe=None, data_seed=None)
        try:
            learn_tasks(
                pipeline, new, held_out, replace(before, settings=settings, inputs=noted(before.inputs, task, labels))
            )
        finally:
            discard_unused(pipeline.path, pipeline.model)
    if has_data and (name := pipeline.model.tasks[-1].name) not in held_out.tests:
        source = "The data" if is_held(data) else data
        warn(f"{source} has no test set named {name}, so this task's accuracy and the average are unknown.")


def _checked_tasks(pipeline: Pipeline, task: Any, labels: Any) -> list[Checked]:
    if is_held(task):
        tasks = list(held_tasks(task, labels, first=len(pipeline.model.tasks)).values())
    else:
        label_file = None if labels is None else as_path(labels, "labels")
        tasks = open_tasks(as_path(task, "task"), label_file, pipeline.reading)
    has_scenes, vocabulary = pipeline.model.settings.has_scenes, pipeline.learner.vocabulary_
    check_columns(pipeline.classifier, tasks[0])
    spelled = with_known_classes(tasks, pipeline.classifier.classes)
    return [Checked.for_training(one, has_scenes, vocabulary) for one in spelled]


def _check_against_run(pipeline: Pipeline, task: Checked) -> None:
    """A word of a rule that is not yet settled may be a shortcut's, which the next task is expected to replace."""
    if not task.examples.images:
        scenes, source = read_scenes(task.contents.scenes, pipeline.learner.vocabulary_), str(task.examples.folder)
        labels = task.labels if pipeline.learner.outcome_ == "one rule" else ()
        marks = check_task(pipeline.classifier, scenes, source, labels)
        warn_of_marks(marks, task.examples.names, source, "They are learned as they are written.")


def _test_sets(pipeline: Pipeline, data: Any, tasks: list[Checked]) -> HeldOut:
    classes = sorted_classes(pipeline.classifier.classes, (label for task in tasks for label in task.labels))
    settings = pipeline.model.settings
    dataset = open_dataset(data, settings.scenario, None, classes, tasks[-1].examples.name, pipeline.reading)
    return HeldOut.of(replace(dataset, unconfounded=None), pipeline.learner.vocabulary_)


def learn_tasks(
    pipeline: Pipeline,
    tasks: Sequence[Checked],
    held_out: HeldOut,
    begun: Model,
    after_each: Callable[[], object] = lambda: None,
    at_hand: Sequence[Checked] | None = None,
) -> None:
    """Learn and save each task in turn. Until the last, the run is unfinished. The caller has the lock.

    `begun` has the settings and the inputs to save. With `at_hand`, the tasks already learned, each task is
    counted together with those before it.
    """
    learned = pipeline.model.fingerprints
    pending = pipeline.model.pending | {t.fingerprint: t.examples.name for t in tasks if t.fingerprint not in learned}
    for number, task in enumerate(tasks):
        earlier = [] if at_hand is None else [*at_hand, *tasks[:number]]
        pending = {fingerprint: name for fingerprint, name in pending.items() if fingerprint != task.fingerprint}
        require_room(pipeline.path, len(pipeline.model.tasks) + 1)
        with pipeline.changing():
            pipeline.save(
                replace(_learned(pipeline, task, earlier, held_out, begun.settings, pending), inputs=begun.inputs)
            )
        after_each()


def correct(pipeline: Pipeline, change: Callable[[RuleLearner], object]) -> None:
    """Make a change to the learner that needs no task, and save."""
    with pipeline.locked():
        _corrected(pipeline, change)


def _corrected(pipeline: Pipeline, change: Callable[[RuleLearner], object]) -> None:
    with pipeline.changing():
        model = pipeline.model
        *earlier, last = model.tasks
        last = replace(last, scored_rule=last.scored_rule or str(pipeline.classifier))
        change(pipeline.learner)
        parts = model.parts | {"learner": pipeline.learner.to_json().encode()}
        pipeline.save(replace(model, tasks=(*earlier, last), parts=parts, revision=model.revision + 1))


def undo(pipeline: Pipeline) -> None:
    """Take back the last change, be it a correction or an update."""
    with pipeline.locked():
        run, model, corrections = pipeline.path, pipeline.model, pipeline.learner.corrections_
        kept = before_last_update(run, model)
        if not (kept or corrections):
            raise ConconError(f"{run} has no correction to undo, and has kept no model from before an update.")
        if not kept or (corrections and corrections[-1].after_task == len(model.tasks) - 1):
            _corrected(pipeline, RuleLearner.undo)
            return
        earlier = replace(load_model(kept, pipeline.provider), inputs=model.inputs)  # they are still the user's labels
        if earlier.fingerprints != model.fingerprints[: len(earlier.tasks)]:
            raise ConconError(f"{kept} is of another run. Move it away.")
        save_model(run, earlier)
        pipeline.adopt(earlier)
        pipeline.save(earlier)
        if is_there(kept / SHEET):
            write_file(run / SHEET, read_bytes(kept / SHEET, "Move it away."))
        for number in range(len(earlier.tasks), len(model.tasks)):
            evidence_path(run, number).unlink(missing_ok=True)
        discard_unused(run, earlier)


def _learned(
    pipeline: Pipeline,
    task: Checked,
    at_hand: Sequence[Checked],
    held_out: HeldOut,
    settings: Settings,
    pending: dict[str, str],
) -> Model:
    """The model after one more task."""
    started, before = time.perf_counter(), pipeline.model
    trained = train(pipeline, task, at_hand)
    classifier = pipeline.classifier
    cases = cases_of(classifier, task.examples, trained.percepts)
    tested = _tested(pipeline, held_out, is_last_task=not pending)
    held_out_cases = [case for test in tested.values() for case in test]
    keep_evidence(pipeline.path, pipeline.learner, cases, held_out_cases, pipeline.world)
    name, report = _unused_name(task, before), pipeline.learner.history_[-1]
    # Pending tasks have no shortcuts yet, so their test sets get no groups.
    names = [*(earlier.name for earlier in before.tasks), name, *pending.values()]
    perceiver = pipeline.perceiver if task.examples.images else None
    record = TaskRecord(
        name=name,
        fingerprint=task.fingerprint,
        tasks_at_hand=len(at_hand) + 1,
        training_steps=trained.steps,
        agreement=trained.agreement,
        quality=Quality.of(trained.percepts) if perceiver else None,
        training_score=score_of(cases, classifier.classes, report, report.task),
        split=held_out.split if tested else None,
        scores=scores_of(tested, classifier.classes, report, names),
        scene_scores=perception_scores(held_out.tests, tested, pipeline.learner.vocabulary_) if tested else None,
        overlap=overlap_of(task, held_out),
        environment=environment(perceiver.device_name if perceiver else "cpu"),
        seconds=round(time.perf_counter() - started, 1),
    )
    parts = {"learner": pipeline.learner.to_json().encode()}
    parts = perceiver.dump() | parts if perceiver else before.parts | parts
    owner = pipeline.provider.name or before.perceiver
    return Model(settings, (*before.tasks, record), parts, pending, world=pipeline.world, perceiver=owner)


def _tested(pipeline: Pipeline, held_out: HeldOut, is_last_task: bool) -> dict[str, list[Case]]:
    """Test sets may hold the words of tasks yet to come, so they are checked only after the last."""
    classifier, tests = pipeline.classifier, held_out.tests
    percepts = [pipeline.test_percepts(test, is_last_task) for test in tests.values()]
    try:
        if is_last_task:
            check_sets(classifier, list(tests.values()), percepts)
    except ConconError as error:
        warn(f"The {held_out.split} examples were not scored. {error}")
        return {}
    return {name: cases_of(classifier, tests[name].examples, seen) for name, seen in zip(tests, percepts, strict=True)}


def _unused_name(task: Checked, model: Model) -> str:
    name = task.examples.name
    return f"{name} ({len(model.tasks)})" if any(earlier.name == name for earlier in model.tasks) else name


def train(pipeline: Pipeline, task: Checked, at_hand: Sequence[Checked] = ()) -> Trained:
    """Teach the perceiver and the learner one task. Neither sees a test set, or an earlier image.

    The result has the percept of every example. `at_hand` are the earlier tasks of the same file of objects.
    """
    if not task.examples.images:
        learn_beside(pipeline.learner, list(map(_labelled, at_hand)), _labelled(task), str(task.examples.folder))
        return Trained(0, pipeline.percepts(task.examples))
    trained = _train_perceiver(pipeline, task)
    if task.contents.scenes:
        annotated = zip(read_scenes(task.contents.scenes, pipeline.perceiver.vocabulary), trained.percepts, strict=True)
        pipeline.learner.partial_fit([given._replace(bounds=seen.bounds) for given, seen in annotated], task.labels)
    else:
        learn_perceived(pipeline.learner, trained.percepts, task.labels)
    return trained


def _labelled(task: Checked) -> Labelled:
    return labelled_scenes(task.contents.scenes or [], task.labels)


def _train_perceiver(pipeline: Pipeline, task: Checked) -> Trained:
    perceiver, settings, scenes = pipeline.perceiver, pipeline.model.settings, task.contents.scenes
    training = Training(
        task=len(pipeline.model.tasks),
        effort=settings.effort,
        exemplars=settings.buffer_size,
        scenes=read_scenes(scenes, perceiver.vocabulary) if scenes else None,
        world=settings.world,
        labels=task.labels,
        label_chances=partial(_label_chances, pipeline.learner, task.labels),
    )
    try:
        trained = perceiver.partial_fit(LazyImages(task.examples.images), training)
    except ConconError as error:
        raise ConconError(f"{task.examples.folder}: {error}") from error
    if trained.steps or pipeline.provider.name or perceiver.world != pipeline.model.world:
        pipeline.forget_test_percepts()
    pipeline.learner.buffer_size = settings.buffer_size - trained.exemplars
    if perceiver.world:
        widen_vocabulary(pipeline.learner, perceiver.vocabulary, perceiver.world.first_words)
    pipeline.trained_on.append(Quality.of(trained.percepts))
    return trained._replace(percepts=pipeline.inspected(task.examples, trained.percepts))


def _label_chances(
    learner: RuleLearner, labels: Sequence[Label], percepts: Sequence[Percept], world: Concepts
) -> list[float]:
    """A copy of the learner tries the task, since the rule so far may be the last task's shortcut."""
    trial = copy.deepcopy(learner)
    widen_vocabulary(trial, world.vocabulary, world.first_words)
    with warnings.catch_warnings(action="ignore", category=ConconWarning):  # the learner itself will give them
        learn_perceived(trial, percepts, labels)
    classifier = classifier_of(trial)
    columns = [classifier.classes.index(label) for label in as_known(labels, classifier.classes)]
    return class_chances(classifier, percepts)[range(len(labels)), columns].tolist()
