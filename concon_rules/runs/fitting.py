"""`fit`: check everything, then learn the tasks in order."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from concon_rules.datasets.layout import SAMPLE, Dataset, check_ids, find_dataset, require_training
from concon_rules.errors import ConconError, warn
from concon_rules.files import sole_writer, visible_entries, write_json
from concon_rules.runs.inputs import Checked
from concon_rules.runs.pipeline import Pipeline
from concon_rules.runs.predictions import judge, write_submission
from concon_rules.runs.records import Score, Settings
from concon_rules.runs.run import Run, StrPath
from concon_rules.runs.store import Model, load_model, manifest_path

_LEFT_BY_A_KILL = {"model", "evidence", "perception.png"}


def fit(
    data: StrPath | None,
    scenario: str,
    out: StrPath,
    *,
    seed: int = Settings.seed,
    buffer_size: int = Settings.buffer_size,
    effort: float = Settings.effort,
    use_scenes: bool = False,
    score_scenes: bool = False,
    device: str = "auto",
    resume: bool = False,
    on_task: Callable[[Run], None] | None = None,
) -> Run:
    """Learn every task of a scenario in `data` (None: the bundled sample), saving to `out` after each.

    `on_task` is called with the run after each task. With `resume`, tasks that `out` has finished are skipped.
    """
    settings = Settings(
        scenario, None if data is None else str(data), seed, buffer_size, effort, use_scenes, score_scenes
    )
    source, out = SAMPLE if data is None else Path(data), Path(out)
    _starting_model(out, settings, resume)  # refuse a taken folder before the slow checks
    dataset = find_dataset(source, scenario)
    require_training(dataset, source)
    tasks = [Checked.for_training(examples, use_scenes) for examples in dataset.train.values()]
    held_out = {name: Checked.of(examples, score_scenes) for name, examples in dataset.held_out.items()}
    if dataset.unconfounded:
        check_ids(dataset.unconfounded)
        Checked.of(dataset.unconfounded)
    if len({task.fingerprint for task in tasks}) < len(tasks):
        warn(f"Two tasks in {source} hold the same images, so the later one can rule nothing out.")
    if not tasks[0].examples.symbolic:
        from concon_rules.devices import choose_device

        choose_device(device)

    with sole_writer(out):
        model = _starting_model(out, settings, resume)
        if [task.fingerprint for task in model.tasks] != [task.fingerprint for task in tasks[: len(model.tasks)]]:
            raise ConconError(f"{out} was begun on other images than those in {source}. Give the same --data.")
        pipeline = Pipeline(out, device, model)
        for task in tasks[len(model.tasks) :]:
            pipeline.learn(task, held_out, dataset.held_out_split)
            if on_task:
                on_task(Run(pipeline))
        _finish(pipeline, dataset)
    return Run(pipeline)


def _starting_model(out: Path, settings: Settings, resume: bool) -> Model:
    if not manifest_path(out).exists():
        if others := {entry.name for entry in visible_entries(out)} - _LEFT_BY_A_KILL:
            raise ConconError(f"{out} already holds {min(others)}, and is not a run. Choose a new or empty --out.")
        return Model(settings, (), {})
    if not resume:
        raise ConconError(f"{out} already holds a run. Continue it with --resume, or choose another --out.")
    model = load_model(out)
    for name, begun in asdict(model.settings).items():
        # The data may have moved; its fingerprints tell whether it is the same.
        if name != "data" and begun != getattr(settings, name):
            raise ConconError(f"{out} was begun with {name} {begun}. Resume it with that, or choose another --out.")
    return model


def _finish(pipeline: Pipeline, dataset: Dataset) -> None:
    """Predict the unconfounded images. This is the only use that a run makes of them."""
    metrics = pipeline.metrics()
    if unconfounded := dataset.unconfounded:
        predictions = judge(pipeline.learner.rule_, check_ids(unconfounded), pipeline.percepts(unconfounded))
        labels = [prediction.label for prediction in predictions]
        # Predictions for the bundled sample get another name, so that nobody submits them.
        name = "labels.csv" if pipeline.model.settings.data else "sample-predictions.csv"
        write_submission(pipeline.path / name, [prediction.id for prediction in predictions], labels)
        if unconfounded.labels:
            metrics["unconfounded_accuracy"] = Score.of(unconfounded.labels, labels).accuracy
    write_json(pipeline.path / "metrics.json", metrics)
