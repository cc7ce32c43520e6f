"""`evaluate`: score a run as it stands, and record the scores in it if asked."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from concon_rules.datasets.inputs import Checked, HeldOut, is_held, open_dataset, training_at_hand
from concon_rules.datasets.overlap import Overlap, fingerprint_of_tests, learned_among, overlap_of, warn_of_overlap
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import GivenRule, check_percepts, with_user_rules
from concon_rules.runs.records import Score, TaskRecord
from concon_rules.runs.scores import cases_of, perception_scores, score_of, scores_of
from concon_rules.runs.store import Model
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import as_path
from concon_rules.support.records import Share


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
    check_percepts(used, [percept for of_set in percepts for percept in of_set])
    cases = [cases_of(used, checked.examples, seen) for checked, seen in zip(held_out.sets, percepts, strict=True)]
    tested = dict(zip(held_out.tests, cases, strict=False))
    scores = scores_of(tested, used.classes, learner.history_[-1], [task.name for task in model.tasks])
    unconfounded = score_of(cases[-1], used.classes, learner.history_[-1]) if held_out.unconfounded else None
    perception = perception_scores(held_out.tests, tested, learner.vocabulary_)

    if record:
        *earlier, last = with_overlaps(model.tasks, training, held_out)
        last = with_scores(last, str(used), held_out.split, scores, unconfounded)
        last = replace(last, scene_scores=perception or last.scene_scores)
        pipeline.save(replace(model, tasks=(*earlier, last)))
    scores |= {"unconfounded": unconfounded} if unconfounded else {}
    return Evaluation(str(used), "learned" if rule is None else "user", held_out.split, scores, perception)


def _checked(pipeline: Pipeline, data: Any, labels: Any, score_scenes: bool) -> tuple[HeldOut, list[Checked]]:
    """The labelled held-out examples, and the training tasks that lie beside them."""
    scenario = pipeline.model.settings.scenario
    dataset = open_dataset(data, scenario, labels, pipeline.classifier.classes)
    if dataset.unconfounded and not dataset.unconfounded.labels:
        dataset = replace(dataset, unconfounded=None)
    if not dataset.held_out and not dataset.unconfounded:
        raise ConconError(
            f"{data} has no test or val examples, nor labelled unconfounded ones. Add some, or give --labels."
        )
    held_out = HeldOut.of(dataset, pipeline.learner.vocabulary_, score_scenes)
    return held_out, [] if is_held(data) else training_at_hand(as_path(data, "data"), scenario, labels)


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
