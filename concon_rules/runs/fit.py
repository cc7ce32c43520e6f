"""`fit`: check everything, then learn the tasks in order, from the first or from where an earlier `fit` stopped."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from concon_rules.datasets.folders import EXTRACT_AGAIN
from concon_rules.datasets.formats.listing import Reading
from concon_rules.datasets.in_memory import IN_MEMORY
from concon_rules.datasets.inputs import Checked, HeldOut, in_order, is_held, open_dataset
from concon_rules.datasets.layouts import SAMPLE, SAMPLE_ANSWERS
from concon_rules.datasets.overlap import warn_of_overlap
from concon_rules.datasets.recipes import recipe_beside
from concon_rules.datasets.sources import Dataset, Source
from concon_rules.perception.doubts import prevailing_mismatch
from concon_rules.perception.protocol import Provider
from concon_rules.runs.evaluation import Case, score_of
from concon_rules.runs.outputs import DETAILS, LABELS, noted, output_path
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import check_percepts, details_for, guess, judge, write_details, write_labels
from concon_rules.runs.records import Settings, TaskRecord
from concon_rules.runs.store import Model, begun_settings, load_model, manifest_path, save_intent, saved_intent
from concon_rules.runs.update import learn_tasks
from concon_rules.scenes.percepts import Quality
from concon_rules.scenes.vocabulary import INFERRED, Vocabulary
from concon_rules.support.errors import ConconError, warn
from concon_rules.support.files import as_path, is_there, sole_writer, visible_entries

_LEFT_BY_A_KILL = {"model", "evidence", "perception.png"}
_MAY_CHANGE = {"data", "labels", "recipe", "data_seed", "categories", "is_val_unused"}  # the fingerprints tell the data


def fit_run(
    data: Any,
    labels: Any,
    out: Path,
    options: Mapping[str, object],
    provider: Provider,
    resume: bool,
    after_each: Callable[[Pipeline], object],
) -> Pipeline:
    """`options` are the fields of `Settings` that the user gave."""
    given: dict[str, Any] = {**_sources(data, labels), **options}
    settings = replace((begun_settings(out) if resume else None) or Settings(None, None), **given)
    start = _starting_model(out, settings, resume, provider)  # refuse a taken folder before the slow checks
    reading, is_world_given = Pipeline(out, provider, start).reading, given.get("world", "auto") != "auto"
    check_detector(settings, bool(provider.name), is_world_given)
    reading = replace(reading, are_required=not start.tasks, wants_images=reading.wants_images or is_world_given)
    dataset = in_order(_opened(data, labels, settings, reading, out), settings.order)
    _check_perception(settings, dataset, bool(provider.name), is_world_given)
    settings = _describing(dataset, settings)
    if dataset.unconfounded:
        _outputs(out, replace(start, settings=settings), has_marks=False)
    tasks, held_out = _checked(dataset, settings, INFERRED if provider.vocabulary is None else provider.vocabulary)
    if tasks[0].examples.images:
        provider.prepare(settings.effort)
    if not start.tasks:
        settings = with_detector_pinned(settings, provider)
    with sole_writer(out):
        model = _starting_model(out, settings, resume, provider)
        if any(done.fingerprint != task.fingerprint for done, task in zip(model.tasks, tasks, strict=False)):
            raise ConconError(
                f"{out} was begun on other images or scenes than those in {_source(settings)}. Give the same --data."
            )
        if not model.tasks:
            save_intent(out, settings)
        pipeline = Pipeline(out, provider, model)
        done, to_learn = tasks[: len(model.tasks)], tasks[len(model.tasks) :]
        at_hand = done if settings.from_objects and not settings.continual else None
        begun = replace(model, inputs=noted(model.inputs, settings.data, settings.labels))
        learn_tasks(pipeline, to_learn, held_out, begun, lambda: after_each(pipeline), at_hand)
        last = (
            _predict_unconfounded(pipeline, dataset.unconfounded) if dataset.unconfounded else pipeline.model.tasks[-1]
        )
        pipeline.save(replace(pipeline.model, tasks=(*pipeline.model.tasks[:-1], last), inputs=begun.inputs))
    return pipeline


def predictions_name(sample: bool) -> str:
    """Predictions for the bundled sample get another name, so that nobody submits them."""
    return "sample-predictions.csv" if sample else "labels.csv"


def _sources(data: Any, labels: Any) -> dict[str, Any]:
    """What the settings call them."""
    if is_held(data):
        return {"data": IN_MEMORY}
    paths = {"data": data, "labels": labels}
    return {name: str(as_path(path, name)) for name, path in paths.items() if path is not None}


def _source(settings: Settings) -> Path:
    return Path(settings.data) if settings.data else SAMPLE


def _opened(data: Any, labels: Any, settings: Settings, reading: Reading, out: Path) -> Dataset:
    if data is None and settings.data == IN_MEMORY:
        raise ConconError(f"{out} was begun on {IN_MEMORY}. Give them again to fit, with resume=True.")
    if not is_held(data):
        # The sample's answers stay out of the settings, or a run that is resumed on other data would inherit them.
        data, labels = _source(settings), settings.labels or (None if settings.data else SAMPLE_ANSWERS)
    return open_dataset(data, settings.scenario, labels, reading=reading)


def _check_perception(settings: Settings, dataset: Dataset, is_custom: bool, is_world_given: bool) -> None:
    """Refuse options that would have no effect, or that contradict one another."""
    if is_custom or is_world_given or settings.detector:
        dataset.require_images_for("perceiver=" if is_custom else "--world" if is_world_given else "--detector")
    if is_custom and (is_world_given or settings.use_scenes):
        raise ConconError("world and use_scenes are for the built-in perceiver. Leave them out, or leave out yours.")
    if settings.use_scenes and settings.world == "learn":
        raise ConconError("--use-scenes trains on CLEVR's words and sizes. Leave it out, or leave out --world learn.")


def check_detector(settings: Settings, is_custom: bool, is_world_given: bool = False) -> None:
    if settings.words and not settings.detector:
        raise ConconError("--words are for a detector to look for. Give --detector google/owlvit-base-patch32 too.")
    if settings.detector and (is_custom or is_world_given or settings.use_scenes):
        other = "perceiver=" if is_custom else "--world" if is_world_given else "--use-scenes"
        raise ConconError(f"--detector reads the images by itself. Leave it out, or leave out {other}.")
    if settings.detector and settings.ignore not in ([], ["area"]):
        raise ConconError("Of a detector's objects, only the area can be left out. Give --ignore area, or no --ignore.")


def with_detector_pinned(settings: Settings, provider: Provider) -> Settings:
    """So that the run goes on with the same model when a newer one is published."""
    if not settings.detector:
        return settings
    revision, threshold = provider.pin(settings.detector, settings.words)
    return replace(settings, detector_revision=revision, detector_threshold=threshold)


def _describing(dataset: Dataset, settings: Settings) -> Settings:
    """With the fields that come from the data, not from the user."""
    tasks = list(dataset.train.values())
    # A task that was given by itself is not the stream that its recipe describes.
    recipe, data_seed = recipe_beside(tasks[0].folder.path) if dataset.scenario else (None, None)
    return replace(
        settings,
        scenario=settings.scenario or dataset.scenario,
        from_objects=any(task.has_own_words for task in tasks),
        recipe=recipe,
        data_seed=data_seed,
        categories={number: dict(words) for number, words in dataset.categories.items()},
        is_val_unused=dataset.is_val_unused,
    )


def _checked(dataset: Dataset, settings: Settings, vocabulary: Vocabulary) -> tuple[list[Checked], HeldOut]:
    """Every file is read once here, so that none fails after training has begun."""
    source = _source(settings)
    tasks = [Checked.for_training(examples, settings.has_scenes) for examples in dataset.train.values()]
    if dataset.unconfounded:
        dataset.unconfounded.warn_of_gaps(is_submission=True)
    held_out = HeldOut.of(dataset, vocabulary, settings.score_scenes)
    warn_of_overlap(tasks, held_out.sets)
    if len({task.fingerprint for task in tasks}) < len(tasks):
        warn(f"Two tasks in {source} hold the same examples, so the later one can rule nothing out.")
    first, *others = (checked.examples for checked in (*tasks, *held_out.sets))
    if odd := [examples.folder for examples in others if examples.noun != first.noun]:
        raise ConconError(f"{source} mixes images with folders of scene JSON alone, as in {odd[0]}. {EXTRACT_AGAIN}")
    return tasks, held_out


def _outputs(out: Path, model: Model, has_marks: bool) -> tuple[Path, Path | None]:
    """The files for the predictions and their details. It raises if either would replace a file of the user's."""
    path, inputs = (
        out / predictions_name(sample=model.settings.data is None),
        (model.settings.data, model.settings.labels),
    )
    output_path(path, "out", LABELS, model, inputs)
    return path, output_path(details_for(path, is_needed=has_marks), "details", DETAILS, model, inputs)


def _predict_unconfounded(pipeline: Pipeline, examples: Source) -> TaskRecord:
    """Write the submission, and return the last task's record with its score.

    Until now, these examples were only checked and compared by checksum.
    """
    classifier, last, percepts = pipeline.classifier, pipeline.model.tasks[-1], pipeline.percepts(examples)
    try:
        marks = check_percepts(classifier, percepts, examples)
    except ConconError as error:
        raise ConconError(f"{error} So nothing was predicted. The run is saved in {pipeline.path}.") from error
    path, details = _outputs(pipeline.path, pipeline.model, bool(marks))
    ids = examples.ids()
    predictions = judge(classifier, ids, percepts, marks) if details else guess(classifier, ids, percepts)
    write_labels(path, predictions)
    if details:
        write_details(details, predictions, classifier, classifier)
    # The saved scores are all of one rule, which a correction may since have replaced.
    if examples.labels and last.scored_rule in (None, str(classifier)):
        cases = [Case(None, *parts) for parts in zip(examples.labels, percepts, predictions, strict=True)]
        last = replace(last, unconfounded=score_of(cases, classifier.classes, pipeline.learner.history_[-1]))
    elif examples.labels:
        warn(f"{pipeline.path} was corrected since it was scored. `concon-rules evaluate --record` scores it anew.")
    doubt = (Quality.of(percepts).doubt or prevailing_mismatch(percepts)) if examples.images else None
    return replace(last, unconfounded_doubt=doubt)


def _starting_model(out: Path, settings: Settings, resume: bool, provider: Provider) -> Model:
    if not is_there(manifest_path(out)):
        # Only a fit that has recorded its settings can have left files here.
        own = _LEFT_BY_A_KILL if saved_intent(out) else set()
        taken = (entry for entry in visible_entries(out) if not _is_empty_own_folder(entry))
        if others := {entry.name for entry in taken} - own:
            raise ConconError(f"{out} already holds {min(others)}, and is not a run. Choose a new or empty --out.")
        return Model(settings, (), {})
    if not resume:
        raise ConconError(f"{out} already holds a run. Continue it with --resume, or choose another --out.")
    model, given = load_model(out, provider), asdict(settings)
    for name, begun in asdict(model.settings).items():
        if name not in _MAY_CHANGE and begun != given[name]:
            if name == "order":
                begun = ",".join(begun) if begun else "as in the data"
            raise ConconError(f"{out} was begun with {name} {begun}. Resume it with that, or choose another --out.")
    return model


def _is_empty_own_folder(entry: Path) -> bool:
    return entry.name in _LEFT_BY_A_KILL and entry.is_dir() and not visible_entries(entry)
