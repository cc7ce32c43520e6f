"""Users' paths, reading JSON, writing files that are whole or absent, and keeping a folder to one writer."""

import csv
import io
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike, fsdecode, fsencode
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from concon_rules.support.containers import is_frame
from concon_rules.support.errors import ConconError, kind_of, system_error
from concon_rules.support.text import as_unicode, escaped

PARTIAL_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")  # of a file that is still being written
LOCK_NAME = ".lock"

StrPath = str | PathLike[str]


def write_file(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the earlier file as it was."""
    target = real_path(path)
    try:
        if target.exists() and not target.is_file():
            raise ConconError(f"{path} is a folder or a device. Give the name of a file to write.")
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(as_unicode(content).encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise system_error("write", path, error, "Choose another place.") from error


def real_path(path: Path) -> Path:
    """Like `resolve`, which before Python 3.13 raises a RuntimeError on a loop of links."""
    return Path(os.path.realpath(path))


def is_there(path: Path) -> bool:
    """Whether it exists. A path that may not be looked at is an error, not a missing file."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise system_error("open", path, error) from error
    return True


def is_same_file(one: Path, other: Path) -> bool:
    """Through links and, where the disk ignores it, letter case. Neither need exist."""
    return one.samefile(other) if is_there(one) and is_there(other) else real_path(one) == real_path(other)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_file(path, json_text(value))


def parse_json(content: bytes | str, where: object, remedy: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ConconError(f"{where} is not valid JSON ({error}). {remedy}") from error


def read_bytes(path: Path, remedy: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise system_error("read", path, error, remedy) from error


def read_json(path: Path, remedy: str) -> Any:
    return parse_json(read_bytes(path, remedy), path, remedy)


def visible_entries(folder: Path) -> list[Path]:
    """What an output folder already holds, locks and other hidden files aside."""
    try:
        return [entry for entry in folder.iterdir() if not entry.name.startswith(".")] if folder.is_dir() else []
    except OSError as error:
        raise system_error("list", folder, error) from error


@contextmanager
def claimed_folder(
    folder: Path, record: Path, settings: object, read: Callable[[Path, str], object] = read_json
) -> Iterator[None]:
    """Let work begin in an empty folder, or go on in one where `record` shows that it began with the same settings."""

    def check() -> None:
        if not is_there(record):
            if any(entry != record.parent or visible_entries(entry) for entry in visible_entries(folder)):
                raise ConconError(f"{folder} already holds other files. Choose a new or empty --out.")
        elif read(record, "Choose a new --out.") != json.loads(json.dumps(settings)):
            raise ConconError(
                f"{folder} was begun with other settings or data. Repeat those in {record}, or choose a new --out."
            )

    check()  # before the lock as well, so that a refused folder is left without one
    with sole_writer(folder):
        check()
        write_json(record, settings)
        yield


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other writers out of it. The system frees the lock if the process dies."""
    path = folder / LOCK_NAME
    lock = FileLock(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or (path.exists() and path.stat().st_size):  # locking would empty it
            raise ConconError(f"{path} is another program's file, and the name is needed for a lock. Move it away.")
        lock.acquire(timeout=0)
    except Timeout as error:
        raise ConconError(f"Another process is writing to {folder}. Wait for it to finish.") from error
    except NotImplementedError as error:
        raise ConconError(f"The disk of {folder} cannot lock files. Choose a folder on a local disk.") from error
    except OSError as error:
        raise system_error("write to", folder, error, "Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    def line(row: Sequence[object]) -> str:
        text, cells = io.StringIO(), [escaped(cell) if isinstance(cell, str) else cell for cell in row]
        csv.writer(text).writerow(cells)  # it quotes a carriage return only if its lines end in one
        return text.getvalue().removesuffix("\r\n") + "\n"

    return "".join(map(line, rows))


def submission_text(ids: Sequence[str], labels: Sequence[object]) -> str:
    return csv_text([("ID", "TARGET"), *zip(ids, labels, strict=True)])


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    write_file(path, csv_text(rows))


def write_submission(path: Path, ids: Sequence[str], labels: Sequence[object]) -> None:
    write_file(path, submission_text(ids, labels))


def as_path(given: Any, role: str) -> Path:
    if not isinstance(given, str | PathLike):
        remedy = (
            "Give it to RuleLearner, or save it with to_csv."
            if is_frame(given)
            else "Give the path of a file or folder."
        )
        raise ConconError(f"The argument {role} is {kind_of(given)}, not a path. {remedy}")
    text = fsdecode(given)
    try:
        is_possible = b"\0" not in fsencode(text)
    except UnicodeError:
        is_possible = False
    if not is_possible:
        raise ConconError(f"The argument {role} is {text!r}, which no file here can be named. Check the path.")
    return Path(text)
