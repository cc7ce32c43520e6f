"""What a file that the user names may replace: anything but an input, or a run's own file."""

import os
from collections.abc import Iterable
from pathlib import Path

from concon_rules.support.errors import ConconError


def check_output(path: Path, suffix: str, inputs: Iterable[Path | None] = ()) -> None:
    """The ending guards against a slip that would overwrite an image or a model."""
    from concon_rules.runs.store import run_that_owns
    from concon_rules.support.files import is_same_file, is_there, real_path

    exists = is_there(path)
    if path.suffix.lower() != suffix or path.is_dir():
        raise ConconError(f"{path} is not the name of a {suffix} file. Give one such as result{suffix}.")
    if run := run_that_owns(real_path(path)) or run_that_owns(real_path(path.parent) / path.name):
        raise ConconError(f"{path} belongs to the run {run}, which needs it. Write to another file.")
    if exists and any(given and is_same_file(path, given) for given in inputs):
        raise ConconError(f"{path} is an input, and would be overwritten. Write to another file.")


def check_data_output(path: Path, data: Path) -> None:
    """Every image and scene of a data set is an input, whether or not this command reads it."""
    from concon_rules.datasets.layout import example_folders
    from concon_rules.support.files import real_path

    if path.exists() and (path.suffix.lower() != ".json" or _is_one_scene(path)):
        above = (*Path(os.path.normpath(path.absolute())).parents, *real_path(path).parents)
        if {*map(real_path, above)}.intersection(map(real_path, example_folders(data))):
            raise ConconError(f"{path} is a part of the input {data}, and would be overwritten. Write to another file.")


def _is_one_scene(path: Path) -> bool:
    from concon_rules.support.files import read_json

    try:
        content = read_json(path, "")
    except ConconError:
        return False
    return isinstance(content, list) or (isinstance(content, dict) and "objects" in content)
