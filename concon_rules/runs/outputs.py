"""The files that a user names for a command to write. None may replace what would then be lost."""

import hashlib
import re
from collections.abc import Iterable
from os import PathLike, fsencode
from pathlib import Path
from typing import Any, NamedTuple

from concon_rules.runs.store import Model, run_that_owns
from concon_rules.support.errors import ConconError, system_error
from concon_rules.support.files import as_path, is_same_file, is_there, real_path
from concon_rules.support.outputs import checksum_of, is_own, require_unedited

_DIGITS = 16
_BEGINNING = 2**16  # bytes
_REMEDY = "Write to another file, or move it away"


class Kind(NamedTuple):
    """Of an output. A file that no ledger lists may be replaced only if it begins as one of these does."""

    suffix: str
    holds: str
    beginning: bytes | None = None  # a regular expression

    def is_in(self, path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return bool(self.beginning and re.match(self.beginning, file.read(_BEGINNING), re.DOTALL))
        except OSError as error:
            raise system_error("read", path, error) from error


LABELS = Kind(".csv", "predictions", rb"ID,TARGET\n")
DETAILS = Kind(".csv", "details", rb"ID,TARGET,probability,reason,rule,rule_source\n")
SCENES = Kind(".json", "perceived scenes", rb'{\n "scenes": \[\n  {\n   "image_filename": .*"confidence": ')
SCORES = Kind(".json", "scores", rb'{\n "rule": [^\n]*\n "rule_source": ')
PICTURE = Kind(".png", "picture")


def output_path(given: Any, role: str, kind: Kind, model: Model, inputs: Iterable[Any] = ()) -> Path | None:
    """The checked path, or None if none was given. `inputs` are the command's own."""
    if given is None:
        return None
    path = as_path(given, role)
    exists = is_there(path)
    if path.suffix.lower() != kind.suffix or path.is_dir():
        raise ConconError(f"{path} is not the name of a {kind.suffix} file. Give one such as result{kind.suffix}.")
    if run := run_that_owns(real_path(path)) or run_that_owns(real_path(path.parent) / path.name):
        raise ConconError(f"{path} belongs to the run {run}, which needs it. Write to another file.")
    if not (exists and path.is_file()):
        return path
    if any(is_same_file(path, other) for other in _on_disk(inputs)):
        raise ConconError(f"{path} is an input, and would be overwritten. Write to another file.")
    if was_learned(path, model):
        raise ConconError(f"{path} is an input that the run learned from, and would be overwritten. {_REMEDY}.")
    require_unedited(path, _REMEDY)
    if path.stat().st_size and not (is_own(path) or kind.is_in(path)):
        raise ConconError(f"{path} holds no earlier {kind.holds} of this tool's, and would be overwritten. {_REMEDY}.")
    return path


def noted(known: Iterable[str], *inputs: Any) -> tuple[str, ...]:
    """A model's `inputs`, with further files. Its path knows a file after an edit, and its content after a move."""
    files = [path for path in _on_disk(inputs) if path.is_file() and path.suffix.lower() != ".zip"]
    return tuple(sorted({*known, *map(_of_path, files), *map(_of_content, files)}))


def was_learned(path: Path, model: Model) -> bool:
    if not path.is_file():  # it lies in a zip
        return False
    if _of_path(path) in model.inputs:
        return True
    if is_own(path):  # predictions without an error may equal the labels to the byte
        return False
    if model.inputs:
        return _of_content(path) in model.inputs
    # A run without digests has only the names, and not the folder that they were relative to.
    return real_path(path).name in [given.name for given in _on_disk((model.settings.data, model.settings.labels))]


def _of_path(path: Path) -> str:
    return hashlib.sha256(fsencode(real_path(path))).hexdigest()[:_DIGITS]


def _of_content(path: Path) -> str:
    return checksum_of(path)[:_DIGITS]


def _on_disk(inputs: Iterable[Any]) -> list[Path]:
    return [as_path(given, "data") for given in inputs if isinstance(given, str | PathLike)]
