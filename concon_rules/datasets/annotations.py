"""Scene JSON and label files. Read only when the user asks."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from concon_rules.datasets.examples import Examples, check_ids
from concon_rules.datasets.images import SUFFIXES
from concon_rules.datasets.sources import Entry, open_source
from concon_rules.errors import ConconError, some_of, warn
from concon_rules.files import parse_json
from concon_rules.vocabulary import as_object, read_scene


def _as_label(text: str) -> int | None:
    """Spreadsheets also write 1 as TRUE, 1.0 and 1E+00."""
    try:
        return {0.0: 0, 1.0: 1}.get(float(text.replace(",", ".")))
    except ValueError:
        return {"false": 0, "true": 1}.get(text.lower())


def read_scene_file(file: Entry, placed: bool = False) -> list[dict[str, Any]]:
    """A scene's objects in standard words. `placed` demands `pixel_coords` too."""
    scene = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
    objects: list[dict[str, Any]] = [as_object(kind) for kind in read_scene(scene, str(file))]
    if placed:
        for thing, given in zip(objects, scene["objects"] if isinstance(scene, dict) else scene, strict=True):
            try:
                x, y = map(float, given["pixel_coords"][:2])
                thing["pixel_coords"] = [x, y]
                math.floor(x + y)  # refuses NaN and infinity
            except (KeyError, TypeError, ValueError, OverflowError):
                raise ConconError(f"{file} has an object without pixel_coords. Add its centre as [x, y].") from None
    return objects


def scenes_of(examples: Examples) -> list[list[dict[str, Any]]]:
    """The scene of each example."""
    if examples.symbolic:
        return [read_scene_file(file) for file in examples.files]
    classes = examples.scene_folder.folders() if examples.scene_folder else {}
    known = {(label, file.name.lower()): file for label, folder in classes.items() for file in folder.children()}
    keys = [(file.path.parent.name, f"{file.path.stem.lower()}.json") for file in examples.files]
    if lacking := [file for file, key in zip(examples.files, keys, strict=True) if key not in known]:
        raise ConconError(
            f"No scene JSON goes with {some_of(lacking, most=3)}. Put it at "
            "<split>/scenes/t<k>/<label>/<name>.json, or leave out the flag that asks for scenes."
        )
    return [read_scene_file(known[key], placed=True) for key in keys]


def with_labels(unconfounded: Examples | None, path: Path) -> Examples:
    if unconfounded is None:
        raise ConconError(f"The data has no unconfounded images for {path} to label. Add unconf/test/t0.")
    return replace(unconfounded, labels=read_labels(path, check_ids(unconfounded)))


def read_labels(path: Path, ids: Sequence[str]) -> list[int]:
    """The label of each ID, from a CSV with the columns ID and TARGET."""
    try:
        text = open_source(path).read().decode("utf-8-sig")
    except UnicodeError:
        raise ConconError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    labels: dict[str, int] = {}
    known = set(ids)
    for line, name, target in _id_and_target(path, text):
        if (label := _as_label(target)) is None:
            raise ConconError(f"{path}, line {line}: the TARGET is {target!r}. Write 0 or 1.")
        name = name if name in known else name.removeprefix("'")
        name = Path(name).stem if name not in known and name.lower().endswith(SUFFIXES) else name
        if name in labels:
            raise ConconError(f"{path}, line {line}: the ID {name!r} is there twice. Remove one row.")
        labels[name] = label
    if lacking := [name for name in ids if name not in labels]:
        raise ConconError(f"{path} has no row for {some_of(lacking)}. Give a label for every image.")
    if extra := sorted(labels.keys() - known):
        warn(f"{path} has rows for images that are not there: {some_of(extra)}.")
    return [labels[name] for name in ids]


def _id_and_target(path: Path, text: str) -> list[tuple[int, str, str]]:
    """The rows below the header, with whichever separator a spreadsheet chose."""
    for delimiter in ",;\t|":
        try:
            rows = [
                [cell.strip() for cell in row]
                for row in csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True)
            ]
        except csv.Error as error:
            raise ConconError(f"{path} is not a CSV file ({error}). Save it as 'CSV UTF-8'.") from error
        for start, header in enumerate([cell.upper() for cell in row] for row in rows):
            if "ID" in header and "TARGET" in header:
                name, target = header.index("ID"), header.index("TARGET")
                body = [(line, row + [""] * len(header)) for line, row in enumerate(rows, 1) if any(row)]
                return [(line, row[name], row[target]) for line, row in body if line > start + 1]
    raise ConconError(f"{path} has no header with the columns ID and TARGET. Add it, and save as 'CSV UTF-8'.")
