"""The scenes that go with some examples. Those beside images are read only when the user asks."""

from typing import Any

from concon_rules.datasets.examples import Examples
from concon_rules.datasets.sources import Entry
from concon_rules.scenes.clevr import CLEVR
from concon_rules.scenes.reading import as_dict, read_scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.files import parse_json


def read_scene_file(file: Entry, placed: bool = False, vocabulary: Vocabulary = CLEVR) -> list[dict[str, Any]]:
    """A scene's objects in the vocabulary's standard words. `placed` demands `pixel_coords` too."""
    content = parse_json(file.read(), file, "Mend it, or save it again as UTF-8.")
    scene = read_scene(content, vocabulary, str(file))
    if placed and not scene.placed:
        raise ConconError(f"{file} has an object without pixel_coords. Add its centre as [x, y].")
    names = vocabulary or sorted({name for thing in scene.things for name in thing.words})
    return [as_dict(t._replace(words={name: t.words[name] for name in names if name in t.words})) for t in scene.things]


def scenes_of(examples: Examples, vocabulary: Vocabulary = CLEVR) -> list[Any]:
    """The scene of each example, as the learner takes them. `vocabulary` is that of the JSON beside images."""
    if examples.listed:
        return [scene.content for scene in examples.listed]
    if examples.symbolic:
        return [read_scene_file(file) for file in examples.files]
    classes = examples.scene_folder.folders() if examples.scene_folder else {}
    known = {(label, file.name.lower()): file for label, folder in classes.items() for file in folder.children()}
    keys = [(file.path.parent.name.lower(), f"{file.path.stem.lower()}.json") for file in examples.files]
    if lacking := [file for file, key in zip(examples.files, keys, strict=True) if key not in known]:
        raise ConconError(
            f"No scene JSON goes with {some_of(lacking, most=3)}. Put it at "
            "<split>/scenes/t<k>/<label>/<name>.json, or leave out the flag that asks for scenes."
        )
    return [read_scene_file(known[key], placed=True, vocabulary=vocabulary) for key in keys]
