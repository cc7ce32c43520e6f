"""Files that are written for people, who may go on to edit them. An edited one is never replaced.

A hidden ledger in each folder has a line for every version written there. Lines are only added, so that commands which
share a folder need no lock.
"""

import hashlib
from pathlib import Path
from urllib.parse import quote

from concon_rules.support.errors import ConconError, system_error
from concon_rules.support.files import is_there, read_bytes, real_path, write_file
from concon_rules.support.text import as_unicode

LEDGER = ".concon-written"


def checksum_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise system_error("read", path, error) from error


def is_own(path: Path) -> bool:
    """Whether the file is there, as it was written."""
    return bool(versions := _versions(path)) and path.is_file() and checksum_of(path) in versions


def require_unedited(path: Path, remedy: str = "Move it away") -> None:
    if _versions(path) and path.is_file() and path.stat().st_size and not is_own(path):
        raise ConconError(f"{path} has been changed since it was written, and would be overwritten. {remedy}.")


def write_output(path: Path, content: bytes | str) -> None:
    require_unedited(path)
    content = as_unicode(content).encode() if isinstance(content, str) else content
    (ledger, name), checksum = _entry(path), hashlib.sha256(content).hexdigest()
    if checksum not in _versions(path):
        try:  # before the file, so that a kill between the two does not make it look edited
            ledger.parent.mkdir(parents=True, exist_ok=True)
            with ledger.open("a", encoding="ascii") as file:
                file.write(f"\n{checksum} {name}")
        except OSError as error:
            raise system_error("write", path, error, "Choose another place.") from error
    write_file(path, content)


def _entry(path: Path) -> tuple[Path, str]:
    real = real_path(path)
    return real.with_name(LEDGER), quote(as_unicode(real.name))


def _versions(path: Path) -> set[str]:
    ledger, name = _entry(path)
    lines = read_bytes(ledger, "Move it away.").decode(errors="replace").splitlines() if is_there(ledger) else []
    return {line.split()[0] for line in lines if line.split()[1:] == [name]}
