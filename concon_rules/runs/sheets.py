"""Sheets of annotated images."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from concon_rules.datasets.examples import Examples
from concon_rules.datasets.images import read_image
from concon_rules.datasets.sources import Entry
from concon_rules.perception.drawing import annotate, contact_sheet, encoded
from concon_rules.runs.predictions import Prediction
from concon_rules.scenes.percepts import Percept
from concon_rules.support.errors import ConconError
from concon_rules.support.files import write_file

_ON_A_SHEET, _MOST_DRAWN = 16, 64


def require_drawable(path: Path, groups: Sequence[Examples], each_drawn: bool) -> None:
    if objects := [group.folder for group in groups if group.symbolic]:
        raise ConconError(
            f"{path} cannot be drawn: {objects[0]} lists objects, and has no image. Leave that option out."
        )
    if each_drawn and (images := sum(len(group.files) for group in groups)) > _MOST_DRAWN:
        raise ConconError(f"{path} would hold {images} images, and the limit is {_MOST_DRAWN}. Name fewer.")


def write_explanations(
    path: Path, files: Sequence[Entry], percepts: Sequence[Percept], predictions: Sequence[Prediction]
) -> None:
    tiles = [
        annotate(read_image(file), percept, prediction.witnesses, f"{file.name}: {prediction.verdict}")
        for file, percept, prediction in zip(files, percepts, predictions, strict=True)
    ]
    write_file(path, encoded(contact_sheet(tiles)))


def write_sheet(path: Path, files: Sequence[Entry], percepts: Sequence[Percept]) -> None:
    """The least certain images first."""
    order = sorted(range(len(files)), key=lambda at: percepts[at].certainty)[:_ON_A_SHEET]

    def tile(at: int) -> Image.Image:
        title = f"{files[at].last_names(2)}  {percepts[at].certainty:.0%} certain"
        return annotate(read_image(files[at]), percepts[at], title=title)

    write_file(path, encoded(contact_sheet([tile(at) for at in order])))
