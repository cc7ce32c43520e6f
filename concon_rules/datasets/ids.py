"""The ID under which each example is predicted."""

import re
from collections import Counter
from itertools import pairwise

from concon_rules.datasets.examples import Examples
from concon_rules.scenes.tables import TableScene
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import as_unicode


def check_ids(examples: Examples) -> list[str]:
    """Each file's ID, which is its name without the ending. Two files with one ID are an error."""
    if examples.ids is not None:
        return examples.ids
    if examples.listed:
        return _listed_ids(examples.listed)
    ids = [as_unicode(file.path.stem) for file in examples.files]
    if examples.labels and len(set(ids)) < len(ids):
        ids = [f"{label}/{name}" for label, name in zip(examples.labels, ids, strict=True)]  # classes reuse names
    counts = Counter(ids)
    if twins := [file for file, name in zip(examples.files, ids, strict=True) if counts[name] > 1]:
        raise ConconError(f"These files share an ID: {some_of(twins, most=10)}. Remove or rename one of each pair.")
    return ids


def warn_of_gaps(examples: Examples, ids: list[str], is_submission: bool = False) -> None:
    """Only a submission needs every number. Labelled images are none, nor is a small part of the numbers."""
    parts = [part for name in ids if (part := re.fullmatch(r"(.*?)([0-9]{1,9})", name))]
    is_series = 1 < len(parts) == len(ids) and len({part[1] for part in parts}) == 1
    if examples.labels or examples.listed or examples.ids or not is_series:
        return
    numbers = [0, *sorted(int(part[2]) for part in parts)]  # IDs start at 0 or 1
    gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1} to {b - 1}" for a, b in pairwise(numbers) if b > a + 1]
    if gaps and (is_submission or 2 * len(ids) >= numbers[-1]):
        warn(
            f"The IDs in {examples.folder} have gaps: {some_of(gaps)} missing. "
            "That is fine for a subset, but a Kaggle submission needs them all."
        )


def _listed_ids(scenes: list[TableScene]) -> list[str]:
    """A table may use a name again in another task or split."""
    if len({scene.name for scene in scenes}) == len(scenes):
        return [scene.name for scene in scenes]
    return ["/".join(filter(None, (scene.split, scene.task, scene.name))) for scene in scenes]
