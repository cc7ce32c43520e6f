"""`fit`: check everything, then learn the tasks in order, from the first or from where an earlier `fit` stopped."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from concon_rules.api import Run
from concon_rules.datasets.folders import EXTRACT_AGAIN
from concon_rules.datasets.held import IN_MEMORY
from concon_rules.datasets.inputs import Checked, HeldOut, as_order, in_order, is_held, open_dataset
from concon_rules.datasets.layouts import SAMPLE
from concon_rules.datasets.overlap import warn_of_overlap
from concon_rules.datasets.recipes import recipe_beside
from concon_rules.datasets.sources import Dataset, Examples, check_ids, warn_of_gaps
from concon_rules.induction.language import Language, as_language
from concon_rules.perception.custom import Adapter, Perceiver
from concon_rules.perception.doubts import prevailing_mismatch
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import details_for, judge, write_details, write_labels
from concon_rules.runs.records import Settings, TaskRecord
from concon_rules.runs.scores import Case, score_of
from concon_rules.runs.store import Model, begun_settings, load_model, manifest_path, save_intent, saved_intent
from concon_rules.runs.update import learn_tasks
from concon_rules.scenes.percepts import Quality
from concon_rules.scenes.vocabulary import INFERRED, Vocabulary
from concon_rules.support.errors import ConconError, kind_of, warn
from concon_rules.support.files import StrPath, as_path, is_same_file, is_there, sole_writer, visible_entries

_MOST_EFFORT = 100_000  # months of training

_LEFT_BY_A_KILL = {"model", "evidence", "perception.png"}
_MAY_CHANGE = {"data", "labels", "recipe", "data_seed"}  # the data may have moved; its fingerprints tell it again


def fit(
    data: Any,
    scenario: str | None = None,
    out: StrPath | None = None,
    *,
    labels: Any = None,
    order: Sequence[str] | str | None = None,
    language: Language | str | None = None,
    seed: int | None = None,
    buffer_size: int | None = None,
    effort: float | None = None,
    world: str | None = None,
    perceiver: Perceiver | None = None,
    continual: bool = False,
    use_scenes: bool = False,
    score_scenes: bool = False,
    device: str = "auto",
    resume: bool = False,
    on_task: Callable[[Run], None] | None = None,
) -> Run:
    """Learn every task in `data` (None: the bundled sample), saving to `out` after each.

    `data` is a path, or images in memory: one task with its `labels`, or a list or dict of tasks.
    `order` names every task once, in a list or with commas.
    The tasks of one file of objects are counted together, unless `continual`. Any others come one at a time.
    `scenario` is needed where the data holds several. `seed` defaults to 0, `buffer_size` to 10, `effort` to 1 and
    `world` to "auto". `on_task` is called with the run after each task. With `resume`, finished tasks are skipped, and
    whatever is not given, `data` too, is as the run began.
    """
    if out is None:
        raise ConconError("fit needs a folder to save the run in. Give out=.")
    if on_task is not None and not callable(on_task):
        raise ConconError(f"on_task is {kind_of(on_task)}. Give a function that takes the run.")
    out, custom = as_path(out, "out"), None if perceiver is None else Adapter(perceiver)
    given: dict[str, Any] = _sources(data, labels) | {
        "scenario": scenario,
        "order": None if order is None else as_order(order),
        "language": None if language is None else as_language(language),
        "seed": seed,
        "buffer_size": buffer_size,
        "effort": effort,
        "world": world,
        "continual": bool(continual) or None,
        "use_scenes": bool(use_scenes) or None,
        "score_scenes": bool(score_scenes) or None,
    }
    begun = (begun_settings(out) if resume else None) or Settings(scenario, None, world="auto")
    settings = replace(begun, **{name: value for name, value in given.items() if value is not None})
    starting_model(out, settings, resume)  # refuse a taken folder before the slow checks

    dataset = in_order(_opened(data, labels, settings, out), settings.order)
    _check_perception(settings, dataset, is_custom=bool(custom), is_world_given=world not in (None, "auto"))
    settings = _describing(dataset, settings)
    tasks, held_out = _checked(dataset, settings, out, custom.vocabulary if custom else INFERRED)
    if not (tasks[0].examples.symbolic or custom):
        device = _training_device(device, settings.effort)

    with sole_writer(out):
        model = starting_model(out, settings, resume)
        if any(done.fingerprint != task.fingerprint for done, task in zip(model.tasks, tasks, strict=False)):
            raise ConconError(
                f"{out} was begun on other images or scenes than those in {_source(settings)}. Give the same --data."
            )
        if not model.tasks:
            save_intent(out, settings)
        pipeline = Pipeline(out, device, model, custom)
        run = Run(pipeline)
        done, to_learn = tasks[: len(model.tasks)], tasks[len(model.tasks) :]
        at_hand = done if settings.from_objects and not settings.continual else None
        learn_tasks(pipeline, to_learn, held_out, model.settings, lambda: on_task and on_task(run), at_hand)
        last = (
            _predict_unconfounded(pipeline, dataset.unconfounded) if dataset.unconfounded else pipeline.model.tasks[-1]
        )
        pipeline.save(replace(pipeline.model, tasks=(*pipeline.model.tasks[:-1], last)))
    return run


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


def _opened(data: Any, labels: Any, settings: Settings, out: Path) -> Dataset:
    if data is None and settings.data == IN_MEMORY:
        raise ConconError(f"{out} was begun on {IN_MEMORY}. Give them again to fit, with resume=True.")
    if not is_held(data):
        data, labels = _source(settings), settings.labels
    return open_dataset(data, settings.scenario, labels)


def _check_perception(settings: Settings, dataset: Dataset, is_custom: bool, is_world_given: bool) -> None:
    """Refuse options that would have no effect, or that contradict one another."""
    first = next(iter(dataset.train.values()))
    if first.symbolic and (is_custom or is_world_given):
        option = "perceiver=" if is_custom else "--world"
        raise ConconError(f"{first.folder} lists objects, so there are no images to perceive. Leave out {option}.")
    if is_custom and (is_world_given or settings.use_scenes):
        raise ConconError("world and use_scenes are for the built-in perceiver. Leave them out, or leave out yours.")
    if settings.use_scenes and settings.world == "learn":
        raise ConconError("--use-scenes trains on CLEVR's words and sizes. Leave it out, or leave out --world learn.")


def _describing(dataset: Dataset, settings: Settings) -> Settings:
    """With the fields that come from the data, not from the user."""
    tasks = list(dataset.train.values())
    # A task that was given by itself is not the stream that its recipe describes.
    recipe, data_seed = recipe_beside(tasks[0].folder.path) if dataset.scenario else (None, None)
    return replace(
        settings,
        scenario=settings.scenario or dataset.scenario,
        from_objects=any(task.listed for task in tasks),
        recipe=recipe,
        data_seed=data_seed,
    )


def _checked(dataset: Dataset, settings: Settings, out: Path, vocabulary: Vocabulary) -> tuple[list[Checked], HeldOut]:
    """Every file is read once here, so that none fails after training has begun."""
    source = _source(settings)
    tasks = [Checked.for_training(examples, settings.has_scenes) for examples in dataset.train.values()]
    if dataset.unconfounded:
        warn_of_gaps(dataset.unconfounded, check_ids(dataset.unconfounded), is_submission=True)
        predictions = out / predictions_name(sample=settings.data is None)
        if any(given and is_same_file(Path(given), predictions) for given in (settings.data, settings.labels)):
            raise ConconError(f"{predictions} is an input, and the run writes its predictions there. Move it away.")
    held_out = HeldOut.of(dataset, vocabulary, settings.score_scenes)
    warn_of_overlap(tasks, held_out.sets)
    if len({task.fingerprint for task in tasks}) < len(tasks):
        warn(f"Two tasks in {source} hold the same examples, so the later one can rule nothing out.")
    first, *others = (checked.examples for checked in (*tasks, *held_out.sets))
    if odd := [examples.folder for examples in others if examples.symbolic != first.symbolic]:
        raise ConconError(f"{source} mixes images with folders of scene JSON alone, as in {odd[0]}. {EXTRACT_AGAIN}")
    return tasks, held_out


def _training_device(device: str, effort: float) -> str:
    from concon_rules.support.devices import choose_device  # loads torch

    if effort > _MOST_EFFORT:
        raise ConconError(f"The effort is {effort:g}, and the limit is {_MOST_EFFORT:,}. The default is 1.")
    return choose_device(device).type


def _predict_unconfounded(pipeline: Pipeline, examples: Examples) -> TaskRecord:
    """Write the submission, and return the last task's record with its score.

    Until now, these examples were only checked and compared by checksum.
    """
    classifier, last, percepts = pipeline.classifier, pipeline.model.tasks[-1], pipeline.percepts(examples)
    predictions = judge(classifier, check_ids(examples), percepts)
    path = pipeline.path / predictions_name(sample=pipeline.model.settings.data is None)
    write_labels(path, predictions)
    if details := details_for(path, is_needed=False):
        write_details(details, predictions, classifier, classifier)
    # The saved scores are all of one rule, which a correction may since have replaced.
    if examples.labels and last.scored_rule in (None, str(classifier)):
        cases = [Case(None, *parts) for parts in zip(examples.labels, percepts, predictions, strict=True)]
        last = replace(last, unconfounded=score_of(cases, classifier.classes, pipeline.learner.history_[-1]))
    elif examples.labels:
        warn(f"{pipeline.path} was corrected since it was scored. `concon-rules evaluate --record` scores it anew.")
    doubt = None if examples.symbolic else Quality.of(percepts).doubt or prevailing_mismatch(percepts)
    return replace(last, unconfounded_doubt=doubt)


def starting_model(out: Path, settings: Settings, resume: bool) -> Model:
    if not is_there(manifest_path(out)):
        # Only a fit that has recorded its settings can have left files here.
        own = _LEFT_BY_A_KILL if saved_intent(out) else set()
        taken = (entry for entry in visible_entries(out) if not _is_empty_own_folder(entry))
        if others := {entry.name for entry in taken} - own:
            raise ConconError(f"{out} already holds {min(others)}, and is not a run. Choose a new or empty --out.")
        return Model(settings, (), {})
    if not resume:
        raise ConconError(f"{out} already holds a run. Continue it with --resume, or choose another --out.")
    model, given = load_model(out), asdict(settings)
    for name, begun in asdict(model.settings).items():
        if name not in _MAY_CHANGE and begun != given[name]:
            if name == "order":
                begun = ",".join(begun) if begun else "as in the data"
            raise ConconError(f"{out} was begun with {name} {begun}. Resume it with that, or choose another --out.")
    return model


def _is_empty_own_folder(entry: Path) -> bool:
    return entry.name in _LEFT_BY_A_KILL and entry.is_dir() and not visible_entries(entry)
