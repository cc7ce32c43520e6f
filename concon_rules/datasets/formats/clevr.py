"""CLEVR's scene JSON: a file of many scenes, or of one."""

from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.listing import Listing, scene_names
from concon_rules.scenes.labels import label_from_text
from concon_rules.scenes.reader import as_dict, read_scene
from concon_rules.scenes.tables import TableScene
from concon_rules.scenes.vocabulary import CLEVR, Vocabulary, as_text
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.files import parse_json


def read_clevr(content: Any, file: Entry) -> Listing | None:
    """CLEVR's own `split` says which file a scene came from, not how it is to be used, so it is passed over."""
    if not (isinstance(content, dict) and "scenes" in content):
        return None
    if not isinstance(scenes := content["scenes"], list):
        raise ConconError(f"The scenes of {file} are {kind_of(scenes)}. Give a list, as `perceive` writes.")
    scenes = [scene if isinstance(scene, dict) else {"objects": scene} for scene in scenes]
    file_names = [str(scene.get("image_filename", number)) for number, scene in enumerate(scenes)]
    names = scene_names(file_names, file)
    listed = [
        TableScene(
            name, _label(scene.get("label")), as_text(scene.get("task")), None, scene | {"objects": scene["objects"]}
        )
        for name, scene in zip(names, scenes, strict=True)
    ]
    return Listing(listed, dict(zip(file_names, names, strict=True)))


def _label(given: Any) -> Any:
    return label_from_text(given) if isinstance(given, str) else given


def read_scene_file(file: Entry, placed: bool = False, vocabulary: Vocabulary = CLEVR) -> list[dict[str, Any]]:
    """A scene's objects in the vocabulary's standard words. `placed` demands `pixel_coords` too."""
    content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
    scene = read_scene(content, vocabulary, str(file))
    if placed and not scene.placed:
        raise ConconError(f"{file} has an object without pixel_coords. Add its centre as [x, y].")
    names = vocabulary or sorted({name for thing in scene.things for name in thing.words})
    return [as_dict(t._replace(words={name: t.words[name] for name in names if name in t.words})) for t in scene.things]
