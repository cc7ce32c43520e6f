"""Run the jobs of a comparison through joblib, and gather their results."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from concon_rules.baselines.backbones import make_backbone
from concon_rules.baselines.concepts import kinds_of_concept
from concon_rules.baselines.data import require_binary_images
from concon_rules.baselines.jobs import Sweep, run_job
from concon_rules.baselines.methods import BASELINES, NAMES, RULES
from concon_rules.datasets.examples import Dataset, Examples
from concon_rules.datasets.ids import check_ids, warn_of_gaps
from concon_rules.datasets.label_files import read_labels, with_labels
from concon_rules.datasets.layout import SAMPLE, find_dataset
from concon_rules.runs.comparisons import read_result
from concon_rules.runs.continual_metrics import average_accuracy, forgetting
from concon_rules.runs.inputs import Checked, require_classes
from concon_rules.runs.overlap import count_shared, warn_of_overlap
from concon_rules.runs.records import Score, Settings
from concon_rules.support.devices import choose_device
from concon_rules.support.errors import ConconError
from concon_rules.support.files import claimed_folder, write_csv, write_json
from concon_rules.support.formatting import natural_key
from concon_rules.support.progress import track


def compare(
    sweep: Sweep, methods: Sequence[str], seeds: int, labels: Path | None, scheduler: str | None
) -> tuple[dict[str, Any], list[str]]:
    """Returns what `comparison.json` holds, and a line for each job that failed."""
    dataset, fingerprints, overlap = _checked(sweep)
    answers = with_labels(dataset.unconfounded, labels) if labels else dataset.unconfounded
    shared = {
        name: value for name, value in asdict(sweep).items() if name not in ("data", "out", "device", "confounders")
    }
    perceiving = any(name == RULES or BASELINES[name].needs_perceiver for name in methods)
    # The perceiver's jobs come first, since others read what it saw.
    stages = [[RULES] * perceiving, [name for name in methods if name != RULES]]
    failures = []
    settings, tasks = shared | {"fingerprints": fingerprints}, len(dataset.train)
    with _backend(scheduler) as work, claimed_folder(sweep.out, sweep.out / "sweep.json", settings):
        try:
            for stage in stages:
                jobs = [job for job in product(stage, range(seeds)) if not sweep.finished(*job, tasks)]
                done = Parallel(return_as="generator", batch_size=1)(delayed(work)(sweep, *job) for job in jobs)
                failures += [f"{name}, seed {seed}: {why}" for name, seed, why in track(done, "jobs", len(jobs)) if why]
        finally:
            comparison = _gather(sweep, list(dataset.train), answers, overlap)
    return comparison, failures


def _checked(sweep: Sweep) -> tuple[Dataset, list[str], int]:
    """The data, its fingerprints, and how many held-out images are also training images."""
    make_backbone(sweep.backbone)
    choose_device(sweep.device)
    Settings(sweep.scenario, None, effort=sweep.effort)
    for words in sweep.confounders:
        kinds_of_concept(words)
    dataset = find_dataset(sweep.data, sweep.scenario)
    if dataset.held_out.keys() != dataset.train.keys():
        raise ConconError(f"{sweep.data} lacks test or val images for some task. A comparison needs them; add some.")
    groups = [*dataset.train.values(), *dataset.held_out.values()]
    if dataset.unconfounded:
        warn_of_gaps(dataset.unconfounded, check_ids(dataset.unconfounded), is_submission=True)
        groups.append(dataset.unconfounded)
    for group in groups:
        require_binary_images(group)
    for task in dataset.train.values():
        require_classes(task)
    checked = list(map(Checked.of, groups))
    tasks, held_out = checked[: len(dataset.train)], checked[len(dataset.train) :]
    warn_of_overlap(tasks, held_out)
    return dataset, [group.fingerprint for group in checked], count_shared(tasks, held_out)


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
        # joblib takes a cluster of one thread as no cluster, and would run the jobs here.
        yield run_job if effective_n_jobs(-1) > 1 else lambda *job: client.submit(run_job, *job, pure=False).result()


def _gather(sweep: Sweep, tasks: list[str], answers: Examples | None, overlap: int) -> dict[str, Any]:
    """Write `results.csv` and `comparison.json` from every job that has finished, in this call or an earlier one."""
    results = [
        read_result(path, method, len(tasks))
        for method in NAMES
        for path in sorted(sweep.out.glob(f"jobs/{method}-seed*/result.json"), key=lambda path: natural_key(str(path)))
        if re.fullmatch(f"{method}-seed[0-9]+", path.parent.name)
    ]
    rows = []
    for result in results:
        matrix, predictions = result["accuracy"], sweep.predictions_path(result["method"], result["seed"])
        unconfounded = None
        if answers and answers.labels:
            if not predictions.exists():
                raise ConconError(f"{predictions} is gone. Delete result.json beside it to run that job again.")
            unconfounded = Score.of(answers.labels, read_labels(predictions, check_ids(answers))).accuracy
        rows.append(
            {
                "method": result["method"],
                "seed": result["seed"],
                "predictions": predictions.relative_to(sweep.out).as_posix() if predictions.exists() else None,
                **{f"accuracy_{task}": accuracy for task, accuracy in zip(tasks, matrix[-1], strict=True)},
                "own_task_accuracy": fmean(row[task] for task, row in enumerate(matrix)),
                "average_accuracy": average_accuracy(matrix),
                "forgetting": forgetting(matrix),
                "unconfounded_accuracy": unconfounded,
                **{key: result[key] for key in ("memory", "seconds", "note")},
            }
        )
    if rows:
        write_csv(sweep.out / "results.csv", [list(rows[0]), *(list(row.values()) for row in rows)])
    rows = [row | {"details": result["details"]} for row, result in zip(rows, results, strict=True)]
    comparison = {"scenario": sweep.scenario, "sample": sweep.data == SAMPLE, "overlap": overlap, "rows": rows}
    write_json(sweep.out / "comparison.json", comparison)
    return comparison
