"""A run's folder: saving and loading its `model/`, and the models from before its updates.

A model's parts are written under new names first, and `run.json`, which lists them, is replaced last. So at any moment
the folder holds a whole model: the one before a task or a correction, or the one after it. Meanwhile
`.saving.json` lists both, so that the next save can tell what was left over from the user's own files.

model/run.json               the `_Manifest`, with the SHA-256 of each part
model/learner-N.json         the rule learner after N tasks; `learner-N-rK.json` after K corrections or undos since
model/weights-N.safetensors  the two networks, or what the user's own perceiver dumped
model/cutouts-N.safetensors  which materials and shapes the networks know, and any cut-outs
undo/A-B/                    the model and the sheet from before an update that went from A tasks to B
.settings.json               the options for `--resume`, until the first task is saved
.lock                        held by a writer. The system frees it when the process dies; the empty file may stay
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from concon_rules.migrations.runs import RUN, upgraded_intent
from concon_rules.perception.protocol import Concepts, Provider
from concon_rules.runs.records import Settings, TaskRecord
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.files import (
    LOCK_NAME,
    PARTIAL_NAME,
    is_there,
    read_bytes,
    read_json,
    visible_entries,
    write_file,
    write_json,
)
from concon_rules.support.records import Tally, as_record, damaged, read_record

FORMAT_VERSION = RUN.version
_SUFFIXES = {"learner": "json", "weights": "safetensors", "cutouts": "safetensors"}
_PART_NAME = r"^(learner-[0-9]+(-r[0-9]+)?\.json|(weights|cutouts)-[0-9]+\.safetensors)$"
_INTENT, _JOURNAL = ".settings.json", ".saving.json"
SHEET, _UNDO = "perception.png", "undo"
_OWN_FILE = re.compile(r"model/.*|evidence/task-[0-9]+\.json|metrics\.json|perception\.png")
_REMEDY = "Restore the run from a copy, or fit it again."


@dataclass(frozen=True)
class _Manifest:
    format_version: Annotated[int, Field(strict=True, ge=FORMAT_VERSION)]
    vocabulary: dict[str, tuple[str, ...]] | None
    settings: Settings
    tasks: Annotated[tuple[TaskRecord, ...], Field(min_length=1)]
    sha256: dict[str, str]
    pending: dict[str, str]
    revision: Tally
    world: Any  # for the provider to read
    perceiver: str | None
    inputs: tuple[str, ...] = ()

    def part_paths(self, run: Path) -> dict[str, Path]:
        parts = [part for part in _SUFFIXES if part == "learner" or part in self.sha256]
        return {part: _part_path(run, part, len(self.tasks), self.revision) for part in parts}


_MANIFEST, _SETTINGS = TypeAdapter(_Manifest), TypeAdapter(Settings)
_PART_NAMES = TypeAdapter(list[Annotated[str, Field(pattern=_PART_NAME)]])


@dataclass(frozen=True)
class Model:
    settings: Settings
    tasks: tuple[TaskRecord, ...]
    parts: dict[str, bytes]  # as on disk: "learner", and whatever the perceiver dumped
    pending: dict[str, str] = field(default_factory=dict)  # tasks given and not yet learned: names by fingerprint
    revision: int = 0  # corrections made or undone since the last task
    world: Concepts | None = None
    perceiver: str | None = None  # the name of the user's own
    inputs: tuple[str, ...] = ()  # digests of the paths and contents of the tables and label files that it was given

    @property
    def fingerprints(self) -> list[str]:
        return [task.fingerprint for task in self.tasks]

    def manifest(self) -> bytes:
        content = {
            "format_version": FORMAT_VERSION,
            "vocabulary": self.world and self.world.vocabulary.words,
            "world": self.world and self.world.as_json(),
            "perceiver": self.perceiver,
            "settings": asdict(self.settings),
            "tasks": [asdict(task) for task in self.tasks],
            "pending": self.pending,
            "revision": self.revision,
            "inputs": self.inputs,
            "sha256": {part: hashlib.sha256(content).hexdigest() for part, content in self.parts.items()},
        }
        return json.dumps(content, separators=(",", ":")).encode() + b"\n"


def manifest_path(run: Path) -> Path:
    return run / "model" / "run.json"


def is_run(folder: Path) -> bool:
    """Finished, or only begun."""
    return is_there(manifest_path(folder)) or _has_intent(folder)


def _has_intent(folder: Path) -> bool:
    """A file of that name that holds no settings is someone else's."""
    with suppress(ConconError):
        return saved_intent(folder) is not None
    return False


def run_that_owns(file: Path) -> Path | None:
    """The run of which this absolute path is one of the files, predictions aside."""
    for folder in file.parents[:2]:
        name = file.relative_to(folder).as_posix().lower()  # some disks ignore case
        is_own = _OWN_FILE.fullmatch(name) or name in (_INTENT, _JOURNAL, LOCK_NAME)
        if is_own and is_run(folder):
            return folder
    return None


def save_intent(run: Path, settings: Settings) -> None:
    """Until the first task is saved, this is all that a resumed `fit` has to go by."""
    write_json(run / _INTENT, asdict(settings))


def saved_intent(run: Path) -> Settings | None:
    path, remedy = run / _INTENT, "Move it away to begin again, or choose another --out."
    return as_record(_SETTINGS, upgraded_intent(read_json(path, remedy)), path, remedy) if is_there(path) else None


def begun_settings(run: Path) -> Settings | None:
    return _read_manifest(run).settings if is_there(manifest_path(run)) else saved_intent(run)


def _part_path(run: Path, part: str, tasks: int, revision: int) -> Path:
    revised = f"-r{revision}" if revision and part == "learner" else ""
    return run / "model" / f"{part}-{tasks}{revised}.{_SUFFIXES[part]}"


def _written_parts(run: Path) -> set[Path]:
    """Those that the run lists, and those of a save that was cut short. Any other file is the user's."""
    names = read_record(_PART_NAMES, run / _JOURNAL, "Move it away.") if is_there(run / _JOURNAL) else []
    listed = _read_manifest(run).part_paths(run).values() if is_there(manifest_path(run)) else []
    return {*listed, *(run / "model" / name for name in names)}


def require_room(run: Path, tasks: int) -> None:
    """Find out before a task is learned whether it can be saved."""
    _refuse_others_files(run, tasks, 0, _written_parts(run))


def _refuse_others_files(run: Path, tasks: int, revision: int, written: set[Path]) -> None:
    for part in ["learner"] if revision else _SUFFIXES:
        if (path := _part_path(run, part, tasks, revision)) not in written and is_there(path):
            raise ConconError(f"{path} is not one of the run's files, and the run needs that name. Move it away.")


def save_model(run: Path, model: Model) -> None:
    earlier = _written_parts(run)
    _refuse_others_files(run, len(model.tasks), model.revision, earlier)
    current = {_part_path(run, part, len(model.tasks), model.revision): model.parts[part] for part in model.parts}
    write_json(run / _JOURNAL, sorted(path.name for path in earlier | current.keys()))
    for path, content in current.items():
        write_file(path, content)
    write_file(manifest_path(run), model.manifest())
    unfinished = [path for path in (run / "model").iterdir() if PARTIAL_NAME.fullmatch(path.name)]
    for stale in [*(earlier - current.keys()), *unfinished, run / _JOURNAL]:
        stale.unlink(missing_ok=True)
    if _has_intent(run):
        (run / _INTENT).unlink()


def load_model(run: Path, provider: Provider) -> Model:
    if not is_there(manifest_path(run)):
        if run.is_file():
            raise ConconError(f"{run} is a file. Give the folder that `concon-rules fit` wrote; extract a zip first.")
        if inner := sorted(path.parents[1] for path in run.glob("*/model/run.json")):
            raise ConconError(f"{run} is not a run, but holds some: {some_of(inner)}. Name each that you mean.")
        if _has_intent(run):
            raise ConconError(f"{run} holds no finished task. Go on with `concon-rules fit --resume`.")
        cause = "has no model/run.json, so it holds no finished task" if run.exists() else "does not exist"
        raise ConconError(f"{run} {cause}. Give the folder that `concon-rules fit` wrote, or run fit first.")
    try:
        return _read(run, provider)
    except ConconError:
        return _read(run, provider)  # another process may have finished a task while the parts were being read


def damaged_part(run: Path, model: Model, part: str, cause: object) -> ConconError:
    """For a part whose checksum is right, and whose content is not."""
    return ConconError(f"Cannot use {_part_path(run, part, len(model.tasks), model.revision)}: {cause}. {_REMEDY}")


def _read_manifest(run: Path) -> _Manifest:
    path = manifest_path(run)
    return as_record(_MANIFEST, RUN.read(path, _REMEDY), path, _REMEDY)


def _read_world(manifest: _Manifest, provider: Provider, path: Path) -> Concepts | None:
    try:
        world = None if manifest.world is None else provider.read_world(manifest.world)
    except ValueError as error:
        raise damaged(path, error, _REMEDY, within=("world",)) from error
    if world and (manifest.perceiver or not manifest.sha256.keys() >= _SUFFIXES.keys()):
        raise ConconError(f"{path} is damaged (world: the perceiver that goes with it is not whole). {_REMEDY}")
    if manifest.vocabulary != (world.vocabulary.words if world else None):
        raise ConconError(f"{path} has another vocabulary than its world's. {_REMEDY}")
    return world


def _read(run: Path, provider: Provider) -> Model:
    manifest, parts = _read_manifest(run), {}
    world = _read_world(manifest, provider, manifest_path(run))
    for part, path in manifest.part_paths(run).items():
        parts[part] = read_bytes(path, _REMEDY)
        if hashlib.sha256(parts[part]).hexdigest() != manifest.sha256.get(part):
            raise ConconError(f"{path} is damaged: its checksum is not the one in run.json. {_REMEDY}")
    state = manifest.pending, manifest.revision, world, manifest.perceiver, manifest.inputs
    return Model(manifest.settings, manifest.tasks, parts, *state)


def set_aside(run: Path, model: Model, tasks_after: int) -> None:
    """Keep the model from before an update, under the numbers of tasks before and after it. Learning never reads it."""
    discard_unused(run, model)
    folder = run / _UNDO / f"{len(model.tasks)}-{tasks_after}"
    save_model(folder, model)
    if is_there(run / SHEET):
        write_file(folder / SHEET, read_bytes(run / SHEET, _REMEDY))


def before_last_update(run: Path, model: Model) -> Path | None:
    """The folder with the model from before the last task, if an update brought that."""
    found = [folder for before, after, folder in _set_aside(run) if before < len(model.tasks) <= after]
    return found[-1] if found else None


def discard_unused(run: Path, model: Model) -> None:
    """What was set aside for updates that failed, or that have been taken back."""
    for before, _, folder in _set_aside(run):
        if before >= len(model.tasks):
            _discard(folder)


def _discard(folder: Path) -> None:
    for path in (*_written_parts(folder), manifest_path(folder), folder / SHEET):
        path.unlink(missing_ok=True)
    for emptied in (folder / "model", folder, folder.parent):
        with suppress(OSError):  # it holds other files
            emptied.rmdir()


def _set_aside(run: Path) -> list[tuple[int, int, Path]]:
    names = ((re.fullmatch("([0-9]+)-([0-9]+)", folder.name), folder) for folder in visible_entries(run / _UNDO))
    return sorted((int(n[1]), int(n[2]), folder) for n, folder in names if n and is_there(manifest_path(folder)))
