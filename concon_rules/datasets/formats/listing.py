"""What every format of objects is read into, and what the user and the run say about reading it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import NamedTuple

from concon_rules.datasets.entries import Entry
from concon_rules.scenes.labels import Label
from concon_rules.scenes.tables import Columns, TableScene
from concon_rules.scenes.vocabulary import INFERRED, Vocabulary
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.text import as_unicode

Categories = Mapping[str, Mapping[str, str]]  # by COCO's id, the words of a category


@dataclass(frozen=True)
class Reading(Columns):
    vocabulary: Vocabulary = INFERRED  # what a run has learned, and so must go on reading
    classes: Sequence[Label] = ()  # as it spells them
    categories: Categories = field(default_factory=dict)  # for results, which name none
    was_learned: Callable[[Path], bool] = field(default=lambda _: False)
    wants_images: bool = False  # even where annotations lie beside them


PLAINLY = Reading()


class Listing(NamedTuple):
    """The scenes that a file, or a folder of annotations, lists."""

    scenes: list[TableScene]
    header: Sequence[str] | None = None  # of a table
    is_flat: bool = False  # the table has a row an example
    are_annotations: bool = False  # each scene is the boxes of one named image
    derived: tuple[str, ...] = ()  # attributes that were worked out, and so are no part of a scene's identity
    categories: Categories = MappingProxyType({})
    omits_empty: bool = False  # an image without objects is not among the scenes


def scene_names(file_names: Sequence[str], file: Entry) -> list[str]:
    """As for images, the file's name without its ending; with its folder too where that is needed."""
    paths = [PurePosixPath(as_unicode(name.replace("\\", "/"))) for name in file_names]
    for names in ([path.stem for path in paths], [str(path.parent / path.stem) for path in paths]):
        if len(set(names)) == len(names):
            return names
    twins = [name for name, count in Counter(names).items() if count > 1]
    raise ConconError(f"{file} lists these images more than once: {some_of(twins)}. Remove or rename one of each pair.")
