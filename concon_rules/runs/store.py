"""The `model/` folder.

Its parts are written under new names first, and `run.json`, which lists them, is replaced last. So at any moment
the folder holds a whole model: the one before a task or a correction, or the one after it.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from concon_rules.runs.records import Settings, TaskRecord
from concon_rules.scenes.clevr import ATTRIBUTES
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.files import PARTIAL_SUFFIX, read_json, write_file, write_json

FORMAT_VERSION = 3  # earlier formats lack some fields, which have defaults; the learner migrates its own part
_SUFFIXES = {"learner": "json", "weights": "safetensors", "cutouts": "safetensors"}
_REMEDY = "Restore the run from a copy, or fit it again."


@dataclass(frozen=True)
class Model:
    settings: Settings
    tasks: tuple[TaskRecord, ...]
    parts: dict[str, bytes]  # "learner", and "weights" and "cutouts" unless it learned from scenes alone
    pending: dict[str, str] = field(default_factory=dict)  # tasks given and not yet learned: names by fingerprint
    revision: int = 0  # corrections made or undone since the last task

    def manifest(self) -> bytes:
        content = {
            "format_version": FORMAT_VERSION,
            "vocabulary": ATTRIBUTES if "weights" in self.parts else None,
            "settings": asdict(self.settings),
            "tasks": [asdict(task) for task in self.tasks],
            "pending": self.pending,
            "revision": self.revision,
            "sha256": {part: hashlib.sha256(content).hexdigest() for part, content in self.parts.items()},
        }
        return json.dumps(content, indent=1).encode() + b"\n"


def manifest_path(run: Path) -> Path:
    return run / "model" / "run.json"


def _intent_path(run: Path) -> Path:
    return run / ".settings.json"


def save_intent(run: Path, settings: Settings) -> None:
    """Until the first task is saved, this is all that a resumed `fit` has to go by."""
    write_json(_intent_path(run), asdict(settings))


def begun_settings(run: Path) -> Settings | None:
    if manifest_path(run).exists():
        return load_model(run).settings
    return Settings(**read_json(_intent_path(run), "Delete it.")) if _intent_path(run).exists() else None


def _part_path(run: Path, part: str, tasks: int, revision: int) -> Path:
    revised = f"-r{revision}" if revision and part == "learner" else ""
    return run / "model" / f"{part}-{tasks}{revised}.{_SUFFIXES[part]}"


def save_model(run: Path, model: Model) -> None:
    current = {_part_path(run, part, len(model.tasks), model.revision): model.parts[part] for part in model.parts}
    for path, content in current.items():
        write_file(path, content)
    write_file(manifest_path(run), model.manifest())
    _intent_path(run).unlink(missing_ok=True)
    for pattern in (f".*{PARTIAL_SUFFIX}", *(f"{part}-*.{suffix}" for part, suffix in _SUFFIXES.items())):
        for stale in set((run / "model").glob(pattern)) - current.keys():
            stale.unlink()


def load_model(run: Path) -> Model:
    if not manifest_path(run).is_file():
        if inner := sorted(path.parents[1] for path in run.glob("*/model/run.json")):
            raise ConconError(f"{run} is not a run, but holds some: {some_of(inner)}. Name the one that you mean.")
        cause = "has no model/run.json, so it holds no finished task" if run.exists() else "does not exist"
        raise ConconError(f"{run} {cause}. Give the folder that `concon-rules fit` wrote, or run fit first.")
    try:
        return _read(run)
    except ConconError:
        return _read(run)  # another process may have finished a task while the parts were being read


def _read(run: Path) -> Model:
    path = manifest_path(run)
    saved = read_json(path, _REMEDY)
    try:
        if saved["format_version"] > FORMAT_VERSION:
            raise ConconError(f"{path} is in format {saved['format_version']}. Upgrade concon-rules to open it.")
        if "weights" in saved["sha256"] and saved["vocabulary"] != {
            name: list(values) for name, values in ATTRIBUTES.items()
        }:
            raise ConconError(f"{path} has another vocabulary than CLEVR's. {_REMEDY}")
        tasks = tuple(map(TaskRecord.from_dict, saved["tasks"]))
        parts, revision = {}, saved.get("revision", 0)
        for part in ("learner", "weights", "cutouts") if "weights" in saved["sha256"] else ("learner",):
            file = _part_path(run, part, len(tasks), revision)
            parts[part] = file.read_bytes() if file.is_file() else b""
            if hashlib.sha256(parts[part]).hexdigest() != saved["sha256"][part]:
                raise ConconError(f"{file} is missing or damaged. {_REMEDY}")
        return Model(Settings(**saved["settings"]), tasks, parts, {**saved.get("pending", {})}, revision)
    except (KeyError, TypeError, AttributeError) as error:
        raise ConconError(f"{path} is damaged ({error!r}). {_REMEDY}") from error
