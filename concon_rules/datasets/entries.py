"""Folders and zips behind one interface. A zip is read in place, so no entry is ever written anywhere."""

import os
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from concon_rules.support.errors import ConconError, system_error
from concon_rules.support.files import is_there
from concon_rules.support.text import as_unicode, natural_key

MAX_FILE_BYTES = 256 * 2**20
MAX_ZIP_BYTES = 64 * 2**30
MAX_ZIP_ENTRIES = 500_000
_UTF8_NAME = 0x800  # a flag of a zip's entry
_GET_AGAIN = "Download or zip it again."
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

    def last_names(self, count: int) -> str:
        """Its own name after those of the nearest folders, as text for people."""
        return as_unicode("/".join(self.path.parts[-count:]))

    def children(self) -> list["Entry"]:
        """In natural order, without what operating systems and notebooks leave behind."""
        if self._archive:
            entries = list(self._listing.values())
        else:
            try:
                with os.scandir(self.path) as found:
                    entries = [Entry(self.path / item.name, item.is_dir()) for item in found if not _is_junk(item.name)]
            except OSError as error:
                raise system_error("list", self, error) from error
        return sorted(entries, key=lambda entry: natural_key(entry.name))

    def folders(self) -> dict[str, "Entry"]:
        return {child.name.lower(): child for child in self.children() if child.is_folder}

    def files(self, *suffixes: str) -> list["Entry"]:
        return [child for child in self.children() if not child.is_folder and child.path.suffix.lower() in suffixes]

    def child(self, name: str) -> "Entry | None":
        if self._archive:
            return self._listing.get(name)
        return Entry(path, path.is_dir()) if os.path.exists(path := self.path / name) else None  # noqa: PTH110 (it never raises)

    def open(self) -> IO[bytes]:
        """To read only its beginning."""
        return self._archive.open(self._member) if self._archive and self._member else self.path.open("rb")

    def text(self, remedy: str = "Save it again as UTF-8.") -> str:
        try:
            return self.read().decode("utf-8-sig")
        except UnicodeError:
            raise ConconError(f"{self} is not UTF-8 text. {remedy}") from None

    def read(self) -> bytes:
        try:
            if (self._member.file_size if self._member else self.path.stat().st_size) > MAX_FILE_BYTES:
                raise ConconError(f"{self} is over the limit of {MAX_FILE_BYTES >> 20} MB a file. Remove or shrink it.")
            if self._archive and self._member:
                with self._archive.open(self._member) as file:
                    return file.read(self._member.file_size + 1)
            return self.path.read_bytes()
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            if isinstance(error, OSError) and error.errno:
                remedy = (
                    "It is a link to a file that is gone. Mend it." if self.path.is_symlink() else "Check the path."
                )
                raise system_error("read", self, error, remedy) from error
            # zipfile raises a RuntimeError for a password, or for a compression method that it lacks.
            remedy = "Extract the zip, and give the folder." if isinstance(error, RuntimeError) else _GET_AGAIN
            raise ConconError(f"Cannot read {self}: {error}. {remedy}") from error


def open_entry(path: Path) -> Entry:
    """A path may lead on into a zip, as in concon.zip/unconf."""
    exists = is_there(path)
    archive = next((part for part in (path, *path.parents) if part.suffix.lower() == ".zip" and part.is_file()), None)
    if not archive:
        if not exists:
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
        if isinstance(error, PermissionError):
            raise system_error("read", path, error) from error
        raise ConconError(f"{path} is not a whole zip file ({error}). {_GET_AGAIN}") from error
    members = archive.infolist()
    if len(members) > MAX_ZIP_ENTRIES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        raise ConconError(
            f"{path} holds more than {MAX_ZIP_ENTRIES:,} entries or {MAX_ZIP_BYTES >> 30} GB, which is the limit. "
            "If you trust it, extract it and give the folder."
        )
    root = Entry(path, True, archive)
    for member in members:
        name = _name_of(member).replace("\\", "/")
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


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and zipfile then reads them in DOS's code page."""
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename
