"""What every format of objects is read into."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from concon_rules.datasets.entries import Entry
from concon_rules.scenes.tables import Columns, Table, TableScene, table_scenes
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.text import as_unicode


class Listing(NamedTuple):
    """The scenes that one file lists."""

    scenes: list[TableScene]
    file_names: Mapping[str, str] = {}  # a label file may know a scene by this,
    image_ids: Mapping[str, str] = {}  # or by COCO's number for it
    header: Sequence[str] | None = None  # of a table
    is_flat: bool = False  # the table has a row an example
    derived: tuple[str, ...] = ()  # attributes that were worked out, and so are no part of a scene's identity

    @classmethod
    def of(cls, table: Table, columns: Columns) -> "Listing":
        return cls(table_scenes(table, columns), header=table.header, is_flat=table.is_flat)


def scene_names(file_names: list[str], file: Entry) -> list[str]:
    """As for images, the file's name without its ending; with its folder too where that is needed."""
    paths = [PurePosixPath(as_unicode(name.replace("\\", "/"))) for name in file_names]
    for names in ([path.stem for path in paths], [str(path.parent / path.stem) for path in paths]):
        if len(set(names)) == len(names):
            return names
    twins = [name for name, count in Counter(names).items() if count > 1]
    raise ConconError(f"{file} lists these images more than once: {some_of(twins)}. Remove or rename one of each pair.")
