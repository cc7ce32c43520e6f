"""How a run changes: by a task, which is trained on, scored, drawn and saved, or by a correction."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from concon_rules.datasets.formats.images import LazyImages
from concon_rules.datasets.in_memory import held_tasks
from concon_rules.datasets.inputs import Checked, HeldOut, is_held, open_dataset
from concon_rules.datasets.layouts import open_tasks
from concon_rules.datasets.overlap import learned_among, overlap_of, warn_of_overlap
from concon_rules.induction.inputs import Labelled, labelled_scenes
from concon_rules.induction.learner import RuleLearner, learn_beside, learn_perceived, widen_vocabulary
from concon_rules.perception.protocol import Trained, Training
from concon_rules.runs.evaluation import cases_of, perception_scores, score_of, scores_of
from concon_rules.runs.exhibits import keep_evidence
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Settings, TaskRecord, environment
from concon_rules.runs.store import Model, require_room
from concon_rules.scenes.labels import sorted_classes
from concon_rules.scenes.percepts import Quality
from concon_rules.scenes.reader import read_scenes
from concon_rules.scenes.tables import require_flat
from concon_rules.support.errors import ConconError, warn
from concon_rules.support.files import as_path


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
        # With a further task, its data is no longer what a recipe describes.
        learn_tasks(pipeline, new, held_out, replace(pipeline.model.settings, recipe=None, data_seed=None))
    if has_data and (name := pipeline.model.tasks[-1].name) not in held_out.tests:
        source = "The data" if is_held(data) else data
        warn(f"{source} has no test set named {name}, so this task's accuracy and the average are unknown.")


def _checked_tasks(pipeline: Pipeline, task: Any, labels: Any) -> list[Checked]:
    if is_held(task):
        tasks = list(held_tasks(task, labels, first=len(pipeline.model.tasks)).values())
    else:
        tasks = open_tasks(
            as_path(task, "task"),
            None if labels is None else as_path(labels, "labels"),
            pipeline.model.settings.columns,
        )
    if tasks[0].flat_header:
        require_flat(pipeline.learner.vocabulary_, str(tasks[0].folder))
    return [
        Checked.for_training(one, pipeline.model.settings.has_scenes, pipeline.learner.vocabulary_) for one in tasks
    ]


def _test_sets(pipeline: Pipeline, data: Any, tasks: list[Checked]) -> HeldOut:
    classes = sorted_classes(pipeline.classifier.classes, (label for task in tasks for label in task.labels))
    settings = pipeline.model.settings
    dataset = open_dataset(data, settings.scenario, None, classes, tasks[-1].examples.name, settings.columns)
    return HeldOut.of(replace(dataset, unconfounded=None), pipeline.learner.vocabulary_)


def learn_tasks(
    pipeline: Pipeline,
    tasks: Sequence[Checked],
    held_out: HeldOut,
    settings: Settings,
    after_each: Callable[[], object] = lambda: None,
    at_hand: Sequence[Checked] | None = None,
) -> None:
    """Learn and save each task in turn. Until the last, the run is unfinished. The caller has the lock.

    With `at_hand`, the tasks already learned, each task is counted together with those before it.
    """
    learned = pipeline.model.fingerprints
    pending = pipeline.model.pending | {t.fingerprint: t.examples.name for t in tasks if t.fingerprint not in learned}
    for number, task in enumerate(tasks):
        earlier = [] if at_hand is None else [*at_hand, *tasks[:number]]
        pending = {fingerprint: name for fingerprint, name in pending.items() if fingerprint != task.fingerprint}
        require_room(pipeline.path, len(pipeline.model.tasks) + 1)
        with pipeline.changing():
            pipeline.save(_learned(pipeline, task, earlier, held_out, settings, pending))
        after_each()


def correct(pipeline: Pipeline, change: Callable[[RuleLearner], object]) -> None:
    """Make a change to the learner that needs no task, and save."""
    with pipeline.locked(), pipeline.changing():
        model = pipeline.model
        *earlier, last = model.tasks
        last = replace(last, scored_rule=last.scored_rule or str(pipeline.classifier))
        change(pipeline.learner)
        parts = model.parts | {"learner": pipeline.learner.to_json().encode()}
        pipeline.save(replace(model, tasks=(*earlier, last), parts=parts, revision=model.revision + 1))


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
    tested = {
        name: cases_of(classifier, test.examples, pipeline.test_percepts(test, is_last_task=not pending))
        for name, test in held_out.tests.items()
    }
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
        split=held_out.split,
        scores=scores_of(tested, classifier.classes, report, names),
        scene_scores=perception_scores(held_out.tests, tested, pipeline.learner.vocabulary_),
        overlap=overlap_of(task, held_out),
        environment=environment(perceiver.device_name if perceiver else "cpu"),
        seconds=round(time.perf_counter() - started, 1),
    )
    parts = {"learner": pipeline.learner.to_json().encode()}
    parts = perceiver.dump() | parts if perceiver else before.parts | parts
    owner = pipeline.provider.name or before.perceiver
    return Model(settings, (*before.tasks, record), parts, pending, world=pipeline.world, perceiver=owner)


def _unused_name(task: Checked, model: Model) -> str:
    name = task.examples.name
    return f"{name} ({len(model.tasks)})" if any(earlier.name == name for earlier in model.tasks) else name


def train(pipeline: Pipeline, task: Checked, at_hand: Sequence[Checked] = ()) -> Trained:
    """Teach the perceiver and the learner one task. Neither sees a test set, or an earlier image.

    The result has the percept of every example. `at_hand` are the earlier tasks of the same file of objects.
    """
    if not task.examples.images:
        learn_beside(pipeline.learner, [_labelled(earlier) for earlier in at_hand], _labelled(task))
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
    perceiver, settings = pipeline.perceiver, pipeline.model.settings
    files, scenes = task.examples.images, task.contents.scenes
    chosen = np.linspace(0, len(files) - 1, min(len(files), perceiver.most_images)).round().astype(int).tolist()
    rest = sorted(set(range(len(files))) - set(chosen))
    training = Training(
        task=len(pipeline.model.tasks),
        effort=settings.effort,
        exemplars=settings.buffer_size,
        scenes=read_scenes([scenes[at] for at in chosen], perceiver.vocabulary) if scenes else None,
        world=settings.world,
        labels=[task.labels[at] for at in chosen],
    )
    try:
        trained = perceiver.partial_fit(LazyImages([files[at] for at in chosen]), training)
    except ConconError as error:
        raise ConconError(f"{task.examples.folder}: {error}") from error
    if trained.steps or pipeline.provider.name or perceiver.world != pipeline.model.world:
        pipeline.forget_test_percepts()
    pipeline.learner.buffer_size = settings.buffer_size - trained.exemplars
    if perceiver.world:
        widen_vocabulary(pipeline.learner, perceiver.vocabulary, perceiver.world.first_words)
    seen = trained.percepts + pipeline.perceived([files[at] for at in rest])
    by_position = dict(zip(chosen + rest, seen, strict=True))
    percepts = [by_position[at] for at in range(len(files))]
    pipeline.trained_on.append(Quality.of(percepts))
    return trained._replace(percepts=pipeline.inspected(task.examples, percepts))
