"""Saved files of earlier formats, brought to today's by one step a version. No other code knows an earlier format.

A step changes a file's parsed JSON in place, from one version to the next. To change a format, append a step to its
chain in `runs`, `learners` or `comparisons`, and add a file saved in the new format to `tests/saved_runs`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from concon_rules.support.errors import ConconError
from concon_rules.support.files import read_json
from concon_rules.support.records import MALFORMED

Json = dict[str, Any]


class Chain:
    """The steps of one kind of file. The first takes version 1."""

    def __init__(self, *steps: Callable[[Json], None], if_unmarked: int | None = None) -> None:
        self._steps, self._if_unmarked = steps, if_unmarked
        self.version = len(steps) + 1

    def upgraded(self, saved: Any, where: object, remedy: str) -> Any:
        """Content without a valid version comes back as it is, for the reader of today's format to refuse."""
        version = saved.get("format_version", self._if_unmarked) if isinstance(saved, dict) else None
        if type(version) is not int or version < 1:
            return saved
        if version > self.version:
            raise ConconError(f"{where} is in format {version}. Upgrade concon-rules to open it.")
        try:
            for step in self._steps[version - 1 :]:
                step(saved)
        except MALFORMED as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
            raise ConconError(f"{where} is damaged ({cause}). {remedy}") from error
        return saved | {"format_version": self.version}

    def read(self, path: Path, remedy: str) -> Any:
        return self.upgraded(read_json(path, remedy), path, remedy)


def fill(record: Json, **values: Any) -> None:
    """Give a record the fields that it lacks. Some came in between two versions, so it may have them already."""
    for name, value in values.items():
        record.setdefault(name, value)
