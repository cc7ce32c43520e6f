"""Train a run's perceiver and rule learner on one task. Nothing here sees a test set, or an earlier image."""

from collections.abc import Sequence

import numpy as np

from concon_rules.datasets.images import LazyImages
from concon_rules.induction.inputs import Labelled, labelled_scenes
from concon_rules.induction.learner import learn_beside, learn_perceived, widen_vocabulary
from concon_rules.perception.protocol import Trained, Training
from concon_rules.runs.inputs import Checked
from concon_rules.runs.pipeline import Pipeline
from concon_rules.scenes.percepts import Quality
from concon_rules.scenes.reading import read_scenes
from concon_rules.support.errors import ConconError


def train(pipeline: Pipeline, task: Checked, at_hand: Sequence[Checked] = ()) -> Trained:
    """The result has the percept of every example. `at_hand` are the earlier tasks of the same file of objects."""
    if task.examples.symbolic:
        learn_beside(pipeline.learner, [_labelled(earlier) for earlier in at_hand], _labelled(task))
        return Trained(0, pipeline.percepts(task.examples))
    trained = _train_perceiver(pipeline, task)
    if task.scenes:
        annotated = zip(read_scenes(task.scenes, pipeline.perceiver.vocabulary), trained.percepts, strict=True)
        pipeline.learner.partial_fit([given._replace(bounds=seen.bounds) for given, seen in annotated], task.labels)
    else:
        learn_perceived(pipeline.learner, trained.percepts, task.labels)
    return trained


def _labelled(task: Checked) -> Labelled:
    return labelled_scenes(task.scenes, task.labels)


def _train_perceiver(pipeline: Pipeline, task: Checked) -> Trained:
    perceiver, settings, files = pipeline.perceiver, pipeline.model.settings, task.examples.files
    chosen = np.linspace(0, len(files) - 1, min(len(files), perceiver.most_images)).round().astype(int).tolist()
    rest = sorted(set(range(len(files))) - set(chosen))
    training = Training(
        task=len(pipeline.model.tasks),
        effort=settings.effort,
        exemplars=settings.buffer_size,
        scenes=read_scenes([task.scenes[at] for at in chosen], perceiver.vocabulary) if task.scenes else None,
        world="clevr" if settings.use_scenes else settings.world,  # scene JSON is in CLEVR's words and sizes
        labels=[task.labels[at] for at in chosen],
    )
    try:
        trained = perceiver.partial_fit(LazyImages([files[at] for at in chosen]), training)
    except ConconError as error:
        raise ConconError(f"{task.examples.folder}: {error}") from error
    if trained.steps or pipeline.custom or perceiver.world != pipeline.model.world:
        pipeline.forget_test_percepts()
    pipeline.learner.buffer_size = settings.buffer_size - trained.exemplars
    if perceiver.world:
        widen_vocabulary(pipeline.learner, perceiver.vocabulary, perceiver.world.first_words)
    seen = trained.percepts + pipeline.perceived([files[at] for at in rest])
    by_position = dict(zip(chosen + rest, seen, strict=True))
    percepts = [by_position[at] for at in range(len(files))]
    pipeline.trained_on.append(Quality.of(percepts))
    return trained._replace(percepts=pipeline.inspected(task.examples, percepts))
