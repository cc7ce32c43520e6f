"""Folders and zips behind one interface. A zip is read in place, so no entry is ever written anywhere."""

import os
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from concon_rules.support.errors import ConconError
from concon_rules.support.formatting import natural_key

MAX_FILE_BYTES = 256 * 2**20
MAX_ZIP_BYTES = 64 * 2**30
MAX_ZIP_ENTRIES = 500_000
_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "icon\r"}


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


@dataclass(frozen=True)
class Entry:
    """A file or folder, on disk or in a zip."""

    path: Path  # for a zip's entry, the zip's path followed by the entry's
    is_folder: bool
    _archive: zipfile.ZipFile | None = field(default=None, compare=False)
    _member: zipfile.ZipInfo | None = field(default=None, compare=False)
    _listing: dict[str, "Entry"] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return self.path.name

    def __str__(self) -> str:
        return str(self.path)

    def children(self) -> list["Entry"]:
        """In natural order, without what operating systems and notebooks leave behind."""
        if self._archive:
            entries = list(self._listing.values())
        else:
            try:
                with os.scandir(self.path) as found:
                    entries = [Entry(self.path / item.name, item.is_dir()) for item in found if not _is_junk(item.name)]
            except OSError as error:
                raise ConconError(f"Cannot list {self}: {error.strerror}. Check that you may read it.") from error
        return sorted(entries, key=lambda entry: natural_key(entry.name))

    def folders(self) -> dict[str, "Entry"]:
        return {child.name.lower(): child for child in self.children() if child.is_folder}

    def read(self) -> bytes:
        try:
            if (self._member.file_size if self._member else self.path.stat().st_size) > MAX_FILE_BYTES:
                raise ConconError(f"{self} is over the limit of {MAX_FILE_BYTES >> 20} MB a file. Remove or shrink it.")
            if self._archive and self._member:
                with self._archive.open(self._member) as file:
                    return file.read(self._member.file_size + 1)
            return self.path.read_bytes()
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise ConconError(f"Cannot read {self}: {cause}. Download or extract it again.") from error


def open_source(path: Path) -> Entry:
    """A path may lead on into a zip, as in concon.zip/unconf."""
    archive = next((part for part in (path, *path.parents) if part.suffix.lower() == ".zip" and part.is_file()), None)
    if not archive:
        if not path.exists():
            raise ConconError(f"{path} does not exist. Check the path.")
        return Entry(path, path.is_dir())
    entry = _open_zip(archive)
    for name in path.relative_to(archive).parts:
        if name not in entry._listing:
            raise ConconError(f"{path} does not exist: {entry} has no {name}. Check the path.")
        entry = entry._listing[name]
    return entry


def _open_zip(path: Path) -> Entry:
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise ConconError(f"{path} is not a whole zip file ({error}). Download it again.") from error
    members = archive.infolist()
    if len(members) > MAX_ZIP_ENTRIES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        raise ConconError(
            f"{path} holds more than {MAX_ZIP_ENTRIES:,} entries or {MAX_ZIP_BYTES >> 30} GB, which is the limit. "
            "If you trust it, extract it and give the folder."
        )
    root = Entry(path, True, archive)
    for member in members:
        name = member.filename.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts or name.startswith("/"):
            raise ConconError(f"{path} has the entry {name!r}, which points outside it. Get a clean copy.")
        if member.file_size > MAX_FILE_BYTES:
            raise ConconError(f"{path / name} is over the limit of {MAX_FILE_BYTES >> 20} MB a file. Remove it.")
        if any(map(_is_junk, parts)):
            continue
        entry = root
        for depth, part in enumerate(parts, start=1):
            is_file = depth == len(parts) and not name.endswith("/")
            if is_file and part in entry._listing:
                raise ConconError(f"{path} holds {name} twice. Zip the folder again.")
            child = Entry(entry.path / part, not is_file, archive, member if is_file else None)
            entry = entry._listing.setdefault(part, child)
    return root
