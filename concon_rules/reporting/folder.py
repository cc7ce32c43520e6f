"""The report's folder, in which a later report replaces or removes only what an earlier one wrote."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from concon_rules.support.errors import ConconError, some_of, system_error
from concon_rules.support.files import is_there, read_bytes, write_file, write_json
from concon_rules.support.records import read_record

PAGE = "report.html"
_LEDGER = ".concon-report.json"  # for each file, the checksums of what reports wrote there
_CHECKSUMS = TypeAdapter(dict[str, list[str]])
_REMEDY = "Move it away, or choose another --out."


def save_report(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        _replace_report(folder, files)
    except OSError as error:
        raise system_error("write to", folder, error, "Choose another --out.") from error


def _replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    written = _written(folder) if is_there(folder / _LEDGER) else {}
    if others := [name for name in files if name not in written and is_there(folder / name)]:
        raise ConconError(
            f"{folder} holds {some_of(others)}, which `report` did not write, or which has been edited since. {_REMEDY}"
        )
    new = {name: [_checksum(content)] for name, content in files.items()}
    # Both versions are listed until the last file is in place, so that the command can be repeated after a kill.
    write_json(folder / _LEDGER, {name: written.get(name, []) + new.get(name, []) for name in written | new})
    for name, content in files.items():
        write_file(folder / name, content)
    for name in written.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    write_json(folder / _LEDGER, new)


def _written(folder: Path) -> dict[str, list[str]]:
    """The files that are as a report left them, each with its checksum."""
    ledger = read_record(_CHECKSUMS, folder / _LEDGER, _REMEDY)
    listed = (path for path in folder.iterdir() if path.name in ledger and path.is_file())
    found = {path.name: _checksum(read_bytes(path, _REMEDY)) for path in listed}
    return {name: [checksum] for name, checksum in found.items() if checksum in ledger[name]}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
