"""One file that lists the objects of many scenes: a CSV table, CLEVR's scenes file, or COCO JSON."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from concon_rules.datasets.csv_files import read_sheet
from concon_rules.datasets.sources import Entry
from concon_rules.scenes.labels import label_from_text
from concon_rules.scenes.tables import TableScene, table_scenes
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.errors import ConconError, kind_of, some_of
from concon_rules.support.files import parse_json
from concon_rules.support.text import as_unicode

TABLE_SUFFIXES = (".csv", ".tsv")
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_MISSING_CELLS = frozenset({"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})


class Listing(NamedTuple):
    scenes: list[TableScene]
    file_names: Mapping[str, str] = {}  # a label file may know a scene by this,
    image_ids: Mapping[str, str] = {}  # or by COCO's number for it


def read_listing(file: Entry) -> Listing | None:
    """None for any other file, such as an image or the JSON of a single scene."""
    suffix = file.path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        listing = Listing(_table(file))
    elif suffix == ".json":
        content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
        if not (found := _from_json(content, file)):
            return None
        listing = found
    else:
        return None
    if not listing.scenes:
        raise ConconError(f"{file} lists no scenes. Add some.")
    return listing


def _table(file: Entry) -> list[TableScene]:
    sheet = read_sheet(file, lambda cells: "scene" in cells)
    if sheet is None:
        raise ConconError(
            f"{file} has no header with a column named scene. Give a row to each object, and name its scene there."
        )
    columns = [name.lower() for name in sheet.header]

    def cell(column: str, text: str) -> Any:
        if not text or (text in _MISSING_CELLS and column not in ("scene", "label")):
            return None
        if column != "scene" and sheet.delimiter != "," and _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        return label_from_text(text) if column == "label" else text

    rows = ((f"line {line}", list(map(cell, columns, row))) for line, row in sheet.rows)
    return table_scenes(sheet.header, rows, str(file))


def _from_json(content: Any, file: Entry) -> Listing | None:
    first = content[0] if isinstance(content, list) and content else None
    if isinstance(first, dict) and "image_id" in first:
        raise ConconError(
            f"{file} is a list of COCO detections, without their images and categories. "
            "Give a COCO file that has images, categories and these as its annotations."
        )
    try:
        if isinstance(first, dict) and "scene" in first and any(row["scene"] != first["scene"] for row in content):
            header = list(dict.fromkeys(key for row in content for key in row))  # a table, as pandas' records
            rows = ((f"record {at}", [row.get(key) for key in header]) for at, row in enumerate(content))
            return Listing(table_scenes(header, rows, str(file)))
        if isinstance(content, dict) and "scenes" in content:
            return _clevr(content["scenes"], file)
        if isinstance(content, dict) and "images" in content:
            return _coco(content, file)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, ConconError):
            raise
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ConconError(f"{file} is neither CLEVR's scenes nor COCO JSON: {cause}. Export it again.") from error
    return None


def _clevr(scenes: Any, file: Entry) -> Listing:
    """CLEVR's own `split` says which file a scene came from, not how it is to be used, so it is passed over."""
    if not isinstance(scenes, list):
        raise ConconError(f"The scenes of {file} are {kind_of(scenes)}. Give a list, as `perceive` writes.")
    scenes = [scene if isinstance(scene, dict) else {"objects": scene} for scene in scenes]
    file_names = [str(scene.get("image_filename", number)) for number, scene in enumerate(scenes)]
    names = _names(file_names, file)
    listed = [
        TableScene(
            name, _label(scene.get("label")), as_text(scene.get("task")), None, scene | {"objects": scene["objects"]}
        )
        for name, scene in zip(names, scenes, strict=True)
    ]
    return Listing(listed, dict(zip(file_names, names, strict=True)))


def _coco(content: dict[str, Any], file: Entry) -> Listing:
    """An object has its category's name, its own `attributes` if any, and the centre of its box."""
    images, categories = content["images"], {category["id"]: category["name"] for category in content["categories"]}
    file_names = [str(image.get("file_name", image["id"])) for image in images]
    names = _names(file_names, file)
    scenes = {
        image["id"]: TableScene(
            name, content={"objects": [], "width": image.get("width"), "height": image.get("height")}
        )
        for name, image in zip(names, images, strict=True)
    }
    if len(scenes) < len(images):
        raise ConconError(f"{file} gives one id to several images. Export it again.")
    for annotation in content["annotations"]:
        for key, known in (("image_id", scenes), ("category_id", categories)):
            if annotation[key] not in known:
                raise ConconError(
                    f"{file} has an annotation with the unknown {key} {annotation[key]!r}. Export it again."
                )
        thing = {**(annotation.get("attributes") or {}), "category": categories[annotation["category_id"]]}
        if annotation.get("bbox"):
            left, top, width, height = map(float, annotation["bbox"][:4])
            thing["pixel_coords"] = [left + width / 2, top + height / 2]
        scenes[annotation["image_id"]].content["objects"].append(thing)
    image_ids = {str(number): scene.name for number, scene in scenes.items()}
    return Listing(list(scenes.values()), dict(zip(file_names, names, strict=True)), image_ids)


def _label(given: Any) -> Any:
    return label_from_text(given) if isinstance(given, str) else given


def _names(file_names: list[str], file: Entry) -> list[str]:
    """As for images, the file's name without its ending; with its folder too where that is needed."""
    paths = [PurePosixPath(as_unicode(name.replace("\\", "/"))) for name in file_names]
    for names in ([path.stem for path in paths], [str(path.parent / path.stem) for path in paths]):
        if len(set(names)) == len(names):
            return names
    twins = [name for name, count in Counter(names).items() if count > 1]
    raise ConconError(f"{file} lists these images more than once: {some_of(twins)}. Remove or rename one of each pair.")
