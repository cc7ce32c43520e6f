"""CLEVR's scene JSON: a file of many scenes, or of one. Other formats may hold its scenes as their records."""

from collections.abc import Sequence
from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.bookkeeping import is_nested
from concon_rules.datasets.formats.listing import Listing, Reading, scene_names
from concon_rules.scenes.labels import label_in_cell
from concon_rules.scenes.reader import read_scene
from concon_rules.scenes.scene import as_dict
from concon_rules.scenes.scores import mark_scores
from concon_rules.scenes.tables import FILE_NAMES, TableScene
from concon_rules.scenes.vocabulary import CLEVR, Vocabulary, as_text
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.files import parse_json

_SCORE = ("score",)  # an object's `confidence` is what `perceive` thought of its words too


def read_clevr(content: Any, file: Entry, reading: Reading) -> Listing | None:
    """CLEVR's own `split` says which file a scene came from, not how it is to be used, so it is passed over."""
    if not (isinstance(content, dict) and "scenes" in content):
        return None
    if not isinstance(scenes := content["scenes"], list):
        raise ConconError(f"The scenes of {file} are {kind_of(scenes)}. Give a list, as `perceive` writes.")
    records = [scene | {"split": None} if isinstance(scene, dict) else {"objects": scene} for scene in scenes]
    return scenes_listing(records, file, reading)


def scenes_listing(records: Sequence[dict[str, Any]], file: Entry, reading: Reading) -> Listing:
    """Each record is a scene, with its `objects`. CLEVR-Hans calls the label `class_id`."""

    def first(record: dict[str, Any], *keys: str | None) -> Any:
        return next((record[key] for key in keys if key and record.get(key) is not None), None)

    files = [as_text(first(record, "image_filename", *FILE_NAMES)) for record in records]
    ids = [as_text(first(record, "image_id", "image_index")) for record in records]
    names = [as_text(first(record, "scene", "id")) or "" for record in records]
    if all(files) or not all(names):
        names = scene_names([files[at] or ids[at] or str(at) for at in range(len(records))], file)
    scenes = [
        TableScene(
            name,
            label_in_cell(first(record, *([reading.target] if reading.target else ["label", "class_id"]))),
            as_text(first(record, reading.task or "task")),
            as_text(record.get("split")),
            {"objects": _objects(record["objects"]), "width": record.get("width"), "height": record.get("height")},
            file_name=file_name,
            image_id=number,
        )
        for record, name, file_name, number in zip(records, names, files, ids, strict=True)
    ]
    if odd := [scene.name for scene in scenes if not _is_scene(scene.content["objects"])]:
        raise ConconError(f"{file}, scene {odd[0]!r} has no list of objects. Give one, with a dict an object.")
    mark_scores([scene.content for scene in scenes], reading.min_score, _SCORE)
    return Listing(scenes)


def _objects(given: Any) -> Any:
    """Hugging Face's data sets hold a scene's objects as a list for each attribute."""
    if isinstance(given, dict) and all(isinstance(values, list) for values in given.values()):
        return [dict(zip(given, values, strict=True)) for values in zip(*given.values(), strict=True)]
    return given


def _is_scene(objects: Any) -> bool:
    return isinstance(objects, list) and all(isinstance(thing, dict) for thing in objects)


def read_scene_file(file: Entry, placed: bool = False, vocabulary: Vocabulary = CLEVR) -> list[dict[str, Any]]:
    """A scene's objects in the vocabulary's standard words. `placed` demands `pixel_coords` too."""
    content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
    objects = content.get("objects") if isinstance(content, dict) else content
    if objects and _is_scene(objects):
        for thing in objects:
            for name in [name for name in thing if is_nested(thing[name]) and name not in ("pixel_coords", *CLEVR)]:
                del thing[name]
        content = content if isinstance(content, dict) else {"objects": objects}
        mark_scores([content], 0, _SCORE)
    scene = read_scene(content, vocabulary, str(file))
    if placed and not scene.placed:
        raise ConconError(f"{file} has an object without pixel_coords. Add its centre as [x, y].")
    names = vocabulary or sorted({name for thing in scene.things for name in thing.words})
    return [as_dict(t._replace(words={name: t.words[name] for name in names if name in t.words})) for t in scene.things]
