"""Reading JSON, and writing files that are whole or absent."""

import csv
import io
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from concon_rules.support.errors import ConconError

PARTIAL_SUFFIX = ".partial"


def write_file(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the earlier file as it was."""
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    if target.exists() and not target.is_file():
        raise ConconError(f"{path} is a folder or a device. Give the name of a file to write.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode(errors="replace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ConconError(f"Cannot write {path}: {error.strerror}. Free some space or choose another place.") from error


def write_json(path: Path, value: Any) -> None:
    write_file(path, json.dumps(value, indent=1) + "\n")


def parse_json(content: bytes, where: object, remedy: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ConconError(f"{where} is not valid JSON ({error}). {remedy}") from error


def read_json(path: Path, remedy: str) -> Any:
    try:
        return parse_json(path.read_bytes(), path, remedy)
    except OSError as error:
        raise ConconError(f"Cannot read {path}: {error.strerror}. {remedy}") from error


def visible_entries(folder: Path) -> list[Path]:
    """What an output folder already holds, locks and other hidden files aside."""
    return [entry for entry in folder.iterdir() if not entry.name.startswith(".")] if folder.is_dir() else []


def claim_folder(folder: Path, record: Path, settings: dict[str, Any]) -> None:
    """Let work begin in an empty folder, or go on in one where `record` shows that it began with the same settings."""
    if not record.exists():
        if any(entry != record.parent or visible_entries(entry) for entry in visible_entries(folder)):
            raise ConconError(f"{folder} already holds other files. Choose a new or empty --out.")
        write_json(record, settings)
    elif read_json(record, "Choose a new --out.") != json.loads(json.dumps(settings)):
        raise ConconError(
            f"{folder} was begun with other settings or data. Repeat those in {record}, or choose a new --out."
        )


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other writers out of it. The system frees the lock if the process dies."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise ConconError(f"Another process is writing to {folder}. Wait for it to finish.") from error
    except OSError as error:
        raise ConconError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    def as_text(cell: object) -> object:
        """A spreadsheet would run these as formulas."""
        risky = isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r"))
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    write_file(path, text.getvalue())


def write_submission(path: Path, ids: Sequence[str], labels: Sequence[object]) -> None:
    write_csv(path, [("ID", "TARGET"), *zip(ids, labels, strict=True)])
