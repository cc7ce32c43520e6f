"""`compare`: check everything, run the jobs through joblib, and gather `results.csv` and `comparison.json`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from concon_rules.api import Run
from concon_rules.baselines.data import as_texts, classes_of, data_path, may_mirror, require_count, require_images
from concon_rules.baselines.jobs import Sweep, groups_of, run_job
from concon_rules.baselines.methods import BASELINES, NAMES, RULES, Told, expand, is_outdated
from concon_rules.baselines.methods.networks import side_of
from concon_rules.datasets.formats.labels import read_labels
from concon_rules.datasets.inputs import Checked, open_dataset, require_classes
from concon_rules.datasets.layouts import SAMPLE, SAMPLE_ANSWERS
from concon_rules.datasets.overlap import count_shared, warn_of_overlap
from concon_rules.datasets.sources import Dataset
from concon_rules.migrations.comparisons import COMPARISON, SWEEP
from concon_rules.runs.comparisons import TASK_PREFIX, Result, read_result
from concon_rules.runs.metrics import average_accuracy, forgetting, own_task_accuracy
from concon_rules.runs.records import Score, Settings
from concon_rules.support.devices import choose_device
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.files import StrPath, as_path, claimed_folder, csv_text, write_json
from concon_rules.support.outputs import require_unedited, write_output
from concon_rules.support.progress import track
from concon_rules.support.text import as_unicode, natural_key

_MOST_SEEDS = 1000
_CHALLENGE_CONFOUNDERS = ("large", "metal", "red")
_RMDN = "rmdn"
_RMDN_NEEDS = "must be told the confounders of this data. Give --confounder for each."

_NOT_IN_THE_CSV = ("counts", "details")


@dataclass(frozen=True)
class Comparison:
    rows: list[dict[str, Any]]  # as in `comparison.json`
    failures: list[str]  # a line for each job that failed


def compare(
    data: StrPath | None,
    scenario: str | None = None,
    *,
    out: StrPath,
    methods: Sequence[str] | None = None,
    seeds: int = 1,
    labels: StrPath | None = None,
    backbone: str = "small",
    epochs: int = 15,
    mirror: bool | None = None,
    effort: float = 1.0,
    confounders: Sequence[str] | None = None,
    scheduler: str | None = None,
    device: str = "auto",
) -> Comparison:
    """Run published methods beside ours on `data` (None: the bundled sample), keeping the jobs that `out` has."""
    asked, told = as_texts(methods, "methods"), as_texts(confounders, "confounders")
    names = expand(asked)
    seeds, epochs = require_count(seeds, "seeds", _MOST_SEEDS), require_count(epochs, "epochs")
    effort = Settings(scenario, None, effort=effort).effort
    side_of(backbone)
    choose_device(device)

    source, folder = data_path(data).absolute(), as_path(out, "out").absolute()
    dataset = open_dataset(source, scenario, SAMPLE_ANSWERS if labels is None and source == SAMPLE else labels)
    mirror = may_mirror(dataset, mirror)
    training_labels = as_path(labels, "labels").absolute() if dataset.is_from_label_file else None
    options = backbone, epochs, effort, told or _CHALLENGE_CONFOUNDERS, device, mirror, training_labels
    sweep = Sweep(source, folder, scenario, *options)
    if _RMDN in names and not (told or dataset.scenario):
        names = _without_rmdn(names, asked)
    require_unedited(folder / "results.csv")
    fingerprints, overlap = _checked(sweep.dataset())  # without the answers, which may be given later

    shared = {  # by all of a folder's jobs
        "format_version": SWEEP.version,
        "scenario": dataset.scenario,
        "backbone": backbone,
        "epochs": epochs,
        "effort": effort,
        "mirror": mirror,
        "fingerprints": fingerprints,
    }
    with _backend(scheduler) as work, claimed_folder(folder, folder / "sweep.json", shared, SWEEP.read):

        def run_all(stage: Sequence[str]) -> list[str]:
            jobs = [job for job in product(stage, range(seeds)) if not sweep.finished(*job, len(dataset.train))]
            done = Parallel(return_as="generator", batch_size=1)(delayed(work)(sweep, *job) for job in jobs)
            return [f"{name}, seed {seed}: {why}" for name, seed, why in track(done, "jobs", len(jobs)) if why]

        try:
            # The perceiver's jobs come first, since others read what it saw.
            perceiving = any(name == RULES or BASELINES[name].told is not Told.NOTHING for name in names)
            failures = run_all([RULES] if perceiving else [])
            if _RMDN in names and not told and not failures and not _has_the_challenges_words(sweep):
                names = _without_rmdn(names, asked)
            failures += run_all([name for name in names if name != RULES])
        finally:
            rows = gather(sweep, dataset, overlap)
    return Comparison(rows, failures)


def _without_rmdn(names: list[str], asked: Sequence[str]) -> list[str]:
    if _RMDN in asked:
        raise ConconError(f"{_RMDN} {_RMDN_NEEDS}")
    warn(f"Left out {_RMDN}, which {_RMDN_NEEDS}")
    return [name for name in names if name != _RMDN]


def _has_the_challenges_words(sweep: Sweep) -> bool:
    words = {value for _, value in Run.open(sweep.run_path(0)).learner.vocabulary_.all_words()}
    return words.issuperset(_CHALLENGE_CONFOUNDERS)


def _checked(dataset: Dataset) -> tuple[list[str], int]:
    """The fingerprints of the data, and how many held-out images are also training images."""
    groups = groups_of(dataset)
    for group in groups.values():
        require_images(group)
    for task in dataset.train.values():
        require_classes(task)
    if not (dataset.held_out or dataset.unconfounded):
        folder = next(iter(dataset.train.values())).folder
        raise ConconError(f"There are no test or val images beside {folder}. A comparison needs them; add some.")
    if unconfounded := dataset.unconfounded:
        unconfounded.warn_of_gaps(is_submission=True)
    checked = list(map(Checked.of, groups.values()))
    tasks, held_out = checked[: len(dataset.train)], checked[len(dataset.train) :]
    warn_of_overlap(tasks, held_out)
    return [group.fingerprint for group in checked], count_shared(tasks, held_out)


@contextmanager
def _backend(scheduler: str | None) -> Iterator[Callable[..., tuple[str, int, str | None]]]:
    """Without a scheduler, jobs run one after another: each already uses every core."""
    if scheduler is None:
        yield run_job
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ConconError('--scheduler needs Dask. In a clone, run: pip install ".[dask]"') from error
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise ConconError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from error
    with client, parallel_config("dask", n_jobs=-1):
        work = partial(run_job, on_cluster=True)
        # joblib takes a cluster of one thread as no cluster, and would run the jobs here.
        yield work if effective_n_jobs(-1) > 1 else lambda *job: client.submit(work, *job, pure=False).result()


def gather(sweep: Sweep, dataset: Dataset, overlap: int) -> list[dict[str, Any]]:
    """A row for every job that has finished, in this call or an earlier one."""
    results = [
        read_result(path, method, len(dataset.train))
        for method in NAMES
        for path in sorted(sweep.out.glob(f"jobs/{method}-seed*/result.json"), key=lambda path: natural_key(str(path)))
        if re.fullmatch(f"{method}-seed[0-9]+", path.parent.name)
    ]
    outdated = [result for result in results if is_outdated(result.method, result.note)]
    if outdated:
        jobs = some_of([f"{result.method}, seed {result.seed}" for result in outdated])
        warn(f"Left out jobs that an earlier release ran with a method that has since changed: {jobs}. Run them again.")
    rows = [_row(result, sweep, dataset) for result in results if result not in outdated]
    if rows:
        columns = [column for column in rows[0] if column not in _NOT_IN_THE_CSV]
        table = [columns, *([row[column] for column in columns] for row in rows)]
        write_output(sweep.out / "results.csv", csv_text(table))
    saved = {
        "format_version": COMPARISON.version,
        "name": as_unicode(sweep.data.name),
        "scenario": dataset.scenario,
        "sample": sweep.data == SAMPLE,
        "training": {"backbone": sweep.backbone, "epochs": sweep.epochs, "mirror": sweep.mirror},
        "overlap": overlap,
        "rows": rows,
    }
    write_json(sweep.out / "comparison.json", saved)
    return rows


def _row(result: Result, sweep: Sweep, dataset: Dataset) -> dict[str, Any]:
    matrix, predictions = result.accuracy, sweep.predictions_path(result.method, result.seed)
    last = {TASK_PREFIX + task: accuracy for task, accuracy in zip(dataset.train, matrix[-1], strict=True)}
    counts, unconfounded = _test_counts(matrix, dataset), None
    if (answers := dataset.unconfounded) and answers.labels:
        if not predictions.exists():
            raise ConconError(f"{predictions} is gone. Delete result.json beside it to run that job again.")
        classes = classes_of(dataset)
        unconfounded = Score.of(answers.labels, read_labels(predictions, answers.ids(), classes), classes).accuracy
        counts["unconfounded_accuracy"] = [round(unconfounded * len(answers.labels)), len(answers.labels)]
    return {
        "method": result.method,
        "seed": result.seed,
        "predictions": predictions.relative_to(sweep.out).as_posix() if predictions.exists() else None,
        **last,
        "own_task_accuracy": own_task_accuracy(matrix),
        "average_accuracy": average_accuracy(matrix),
        "forgetting": forgetting(matrix),
        "unconfounded_accuracy": unconfounded,
        **result.model_dump(include={"memory", "seconds", "note"}),
        "counts": counts,
        "details": result.details.model_dump(exclude_defaults=True),
    }


def _test_counts(matrix: list[list[float | None]], dataset: Dataset) -> dict[str, list[int]]:
    """For each column of accuracy on the test sets: the images that were right, and all of them."""
    counts, right_when_learned = {}, 0
    for number, task in enumerate(dataset.train):
        when_learned, at_the_end = matrix[number][number], matrix[-1][number]
        if when_learned is not None and at_the_end is not None:
            size = len(dataset.held_out[task].images)
            counts[TASK_PREFIX + task] = [round(at_the_end * size), size]
            right_when_learned += round(when_learned * size)
    if len(counts) < len(dataset.train):
        return counts
    right, examples = map(sum, zip(*counts.values(), strict=True))
    return counts | {"own_task_accuracy": [right_when_learned, examples], "average_accuracy": [right, examples]}
