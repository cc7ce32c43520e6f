"""The runs that each format's release saved."""

import hashlib
import json
import shutil

from paths import SAVED_RUNS

from concon_rules import Run

_WEIGHTS = "model/weights-2.safetensors"


def saved_run(version, destination):
    """A copy. One that is kept without its weights gets those of format 7, which learned the same kind of images."""
    run = shutil.copytree(SAVED_RUNS / f"format-{version}/run", destination)
    if not (run / _WEIGHTS).exists():
        weights = shutil.copy(SAVED_RUNS / "format-7/run" / _WEIGHTS, run / _WEIGHTS)
        manifest = json.loads((run / "model/run.json").read_text())
        manifest["sha256"]["weights"] = hashlib.sha256(weights.read_bytes()).hexdigest()
        (run / "model/run.json").write_text(json.dumps(manifest))
    return run


def devices_of(run):
    """Where each task was learned."""
    return [task.environment["device"] for task in Run.open(run).summary.tasks]
