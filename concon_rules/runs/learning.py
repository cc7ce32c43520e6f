"""The steps by which a run changes: a task (train, score, draw, save) or a correction."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from concon_rules.induction.learner import RuleLearner
from concon_rules.runs.evidence import keep_evidence
from concon_rules.runs.inputs import Checked, HeldOut
from concon_rules.runs.overlap import overlap_of
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.records import Settings, TaskRecord, environment
from concon_rules.runs.scoring import Case, cases_of, perception_scores, score_of, scores_of
from concon_rules.runs.sheets import write_sheet
from concon_rules.runs.store import Model, require_room
from concon_rules.runs.training import train
from concon_rules.scenes.percepts import Quality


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
    learned = {task.fingerprint for task in pipeline.model.tasks}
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
    _draw(pipeline, task, cases, tested)
    name, report, symbolic = _unused_name(task, before), pipeline.learner.history_[-1], task.examples.symbolic
    # Pending tasks have no shortcuts yet, so their test sets get no groups.
    names = [*(earlier.name for earlier in before.tasks), name, *pending.values()]
    record = TaskRecord(
        name=name,
        fingerprint=task.fingerprint,
        tasks_at_hand=len(at_hand) + 1,
        training_steps=trained.steps,
        agreement=trained.agreement,
        quality=None if symbolic else Quality.of(trained.percepts),
        training_score=score_of(cases, classifier.classes, report, report.task),
        split=held_out.split,
        scores=scores_of(tested, classifier.classes, report, names),
        scene_scores=perception_scores(held_out.tests, tested, pipeline.learner.vocabulary_),
        overlap=overlap_of(task, held_out),
        environment=environment("cpu" if symbolic else pipeline.perceiver.device_name),
        seconds=round(time.perf_counter() - started, 1),
    )
    parts = before.parts | ({} if symbolic else pipeline.perceiver.dump())
    return Model(
        settings,
        (*before.tasks, record),
        parts | {"learner": pipeline.learner.to_json().encode()},
        pending,
        world=pipeline.world,
        perceiver=pipeline.custom.name if pipeline.custom else before.perceiver,
    )


def _draw(pipeline: Pipeline, task: Checked, cases: Sequence[Case], tested: Mapping[str, Sequence[Case]]) -> None:
    held_out = [case for test in tested.values() for case in test]
    keep_evidence(pipeline.path, pipeline.learner, cases, held_out, None if task.examples.symbolic else pipeline.world)
    if not task.examples.symbolic:
        write_sheet(pipeline.path / "perception.png", task.examples.files, [case.percept for case in cases])


def _unused_name(task: Checked, model: Model) -> str:
    name = task.examples.name
    return f"{name} ({len(model.tasks)})" if any(earlier.name == name for earlier in model.tasks) else name
