"""Scenes from the lists and dicts that users write."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from concon_rules.scenes.inference import extended, respellings
from concon_rules.scenes.percepts import PRESENT, Detection, Percept
from concon_rules.scenes.places import are_fractions, deciles_of, likely_bounds
from concon_rules.scenes.scene import CONCON_BOUNDS, Bounds, Place, Scene, Thing
from concon_rules.scenes.scores import NEGLIGIBLE, SCORED_BY, score_of
from concon_rules.scenes.tables import Row, as_table, is_row, table_scenes
from concon_rules.scenes.vocabulary import CLEVR, INFERRED, SUPERCATEGORY, Vocabulary, as_number, as_text, declared
from concon_rules.support.containers import as_mapping, is_frame, is_listing
from concon_rules.support.errors import ConconError, choices, kind_of
from concon_rules.support.progress import track
from concon_rules.support.text import as_unicode

MAX_OBJECTS = 128  # in a scene

_PLACE_KEYS = frozenset({"pixel_coords", "x", "y"})
# What CLEVR's renderer, those made from it and `perceive` write beside an object's words.
CLEVR_MEASUREMENTS = frozenset({"3d_coords", "rotation", "idx", "bbox", "mask", "radius", "confidence"})
_UNKNOWN = "?"  # a missing value, as the UCI and OpenML tables write it
_OWN_WORDS = 'For words of your own, pass vocabulary="infer".'


def as_vocabulary(given: Any) -> Vocabulary:
    """What `vocabulary=` means."""
    if given is None or isinstance(given, Vocabulary):
        return CLEVR if given is None else given
    if isinstance(words := as_mapping(given), Mapping):
        return declared(words)
    if isinstance(given, str) and given == "infer":
        return INFERRED
    what = repr(given) if isinstance(given, str) else kind_of(given)
    raise ConconError(f'The vocabulary is {what}. Give "infer", or a dict from each attribute to its values.')


def read_scene(scene: Any, vocabulary: Vocabulary, where: str = "the scene") -> Scene:
    """A list of dicts, or a CLEVR scene: a dict with `objects`, and perhaps the image's `width` and `height`.

    Any other dict is a table's row.
    """
    if not vocabulary.exhaustive and is_row(row := as_mapping(scene)):
        scene = [Row(row)]
    return _Reader(vocabulary).scene(scene, where)


def read_scenes(scenes: Any, vocabulary: Vocabulary, names: Sequence[str] = ()) -> list[Scene]:
    """`names` are what messages call the scenes."""
    reader = _Reader(vocabulary)
    return [reader.scene(scene, where) for scene, where in _named(scenes, names)]


def read_percepts(scenes: Any, vocabulary: Vocabulary, names: Sequence[str] = ()) -> list[Percept]:
    """As `read_scenes`, with each object's probability, and with those that a detector thought unlikely."""
    reader = _Reader(vocabulary)
    return [reader.percept(scene, where) for scene, where in _named(scenes, names)]


def _named(scenes: Any, names: Sequence[str]) -> Iterator[tuple[Any, str]]:
    listed = listed_scenes(scenes)
    for at, scene in enumerate(track(listed, "reading scenes", len(listed))):
        yield scene, names[at] if names else f"scene {at}"


def listed_scenes(scenes: Any) -> list[Any]:
    """Any sequence of scenes, or the content of CLEVR's single file."""
    if isinstance(scenes, Mapping) and "scenes" in scenes:
        scenes = scenes["scenes"]
    if isinstance(scenes, str | PathLike):
        raise ConconError(f"The scenes are the path or text {str(scenes)[:80]!r}. Files are read by concon_rules.fit.")
    if not is_listing(scenes):
        raise ConconError(f"The scenes are {kind_of(scenes)}. Give a list of scenes, a frame or a 2-D array.")
    return list(scenes)


def read_for_learning(scenes: Any, vocabulary: Vocabulary, thresholds: bool = True) -> tuple[list[Scene], Vocabulary]:
    """The scenes, and the vocabulary with what they add: new words, and the image's edges the first time."""
    given = listed_scenes(scenes)
    read = read_scenes(given, vocabulary)
    if vocabulary.inferred and not are_perceived(given) and (usual := respellings(read, vocabulary)):
        read = _reworded(read, lambda words: {name: usual.get((name, value), value) for name, value in words.items()})
    key = given[0].get(SCORED_BY) if given and isinstance(given[0], Mapping) else None
    if key and not any(key.lower() == name.lower() for name in vocabulary):
        vocabulary = replace(vocabulary, scored_by=key)
    known, vocabulary = vocabulary, extended(vocabulary, read, thresholds)
    if vocabulary.ignored != known.ignored:
        read = _reworded(read, lambda words: {name: words[name] for name in words if name not in vocabulary.ignored})
    if not vocabulary.bounds and (places := [thing.place for scene in read for thing in scene.things if thing.place]):
        own = [_own_bounds(scene, "a scene") for scene in given]
        bounds = Bounds(*(max(filter(None, own), default=None) or likely_bounds(places)))
        read = [scene._replace(bounds=size or bounds) for scene, size in zip(read, own, strict=True)]
        vocabulary = replace(vocabulary, bounds=bounds, deciles=deciles_of(read))
    return read, vocabulary


def are_perceived(scenes: Sequence[Any]) -> bool:
    """Rather than written by a user."""
    return any(isinstance(scene, Scene) for scene in scenes[:1])


def _reworded(scenes: Sequence[Scene], change: Callable[[Mapping[str, str]], dict[str, str]]) -> list[Scene]:
    return [Scene(tuple(Thing(change(words), place) for words, place in things), bounds) for things, bounds in scenes]


def _own_bounds(scene: Any, where: str) -> Bounds | None:
    if isinstance(scene, Scene):
        return scene.bounds
    if not isinstance(scene, Mapping) or scene.get("width") is None or scene.get("height") is None:
        return None
    size = _numbers((scene["width"], scene["height"]))
    if not size or min(size) <= 0:
        raise ConconError(f"{where} has the size {scene['width']!r} by {scene['height']!r}. Give two numbers above 0.")
    return Bounds.of_size(*size)


def _frame_scene(frame: Any, vocabulary: Vocabulary, where: str) -> Any:
    """One scene's rows of a table, whose reserved columns are no attributes."""
    table = as_table(frame)
    assert table is not None
    if table.is_flat and not vocabulary.is_table:
        return [dict(zip(table.header, row, strict=True)) for row in table.rows]
    scenes = table_scenes(table)
    if len(scenes) > 1:
        raise ConconError(f"{where} is a frame of {len(scenes):,} scenes. Give the rows of one.")
    return scenes[0].content if scenes else []


def _numbers(pair: Any) -> Place | None:
    try:
        first, second = float(pair[0]), float(pair[1])
    except (TypeError, ValueError, LookupError, OverflowError):
        return None
    return (first, second) if math.isfinite(first + second) and not isinstance(pair, str) else None


def _by_score(objects: Iterable[Any], key: str, where: str) -> tuple[list[Any], list[float]]:
    """The objects without their scores, and those. Of the unlikely ones, as many as there is room for."""
    things = list(map(as_mapping, objects))
    if not all(isinstance(thing, Mapping) for thing in things) or not any(key in thing for thing in things):
        return things, []
    scored = [(thing, score_of(thing.get(key))) for thing in things]
    if odd := [thing[key] for thing, score in scored if math.isnan(score)]:
        raise ConconError(f"{where} has the {key} {odd[0]!r}. Give each as a probability, from 0 to 1.")
    kept = [pair for pair in scored if pair[1] > PRESENT]
    unlikely = sorted((pair for pair in scored if NEGLIGIBLE <= pair[1] <= PRESENT), key=lambda pair: -pair[1])
    kept += unlikely[: max(MAX_OBJECTS - len(kept), 0)]
    return [{name: thing[name] for name in thing if name != key} for thing, _ in kept], [score for _, score in kept]


class _Reader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        # Few spellings recur many times, so each is looked up once.
        self._attributes: tuple[dict[Any, str | None], ...] = {}, {}  # of objects, and of rows
        self._values: dict[tuple[str, str], str | None] = {}

    def scene(self, scene: Any, where: str) -> Scene:
        if isinstance(scene, Scene):
            return scene
        things, scores, bounds = self._objects(scene, where)
        return Scene(tuple(things[: sum(score > PRESENT for score in scores)] if scores else things), bounds)

    def percept(self, scene: Any, where: str) -> Percept:
        things, scores, bounds = self._objects(scene, where)
        if not scores:
            return Percept(tuple(map(Detection, things)), bounds)
        return Percept(tuple(Detection(t, presence=score) for t, score in zip(things, scores, strict=True)), bounds)

    def _objects(self, scene: Any, where: str) -> tuple[list[Thing], list[float], Bounds]:
        """With their probabilities, if a detector gave any. The objects that are probably there then come first."""
        if is_frame(scene):
            scene = _frame_scene(scene, self._vocabulary, where)
        size, score_key = _own_bounds(scene, where), self._vocabulary.scored_by
        if isinstance(scene, Mapping) and "objects" in scene:
            scene, score_key = scene["objects"], scene.get(SCORED_BY, score_key)
        if is_frame(scene):
            scene = _frame_scene(scene, replace(self._vocabulary, flat=False), where)
        if not is_listing(scene):
            raise ConconError(f"{where} is {kind_of(scene)}. Give a list of objects, each a dict of attributes.")
        is_scored = score_key and not self._known(score_key, self._vocabulary)  # else it was learned as a quantity
        objects, scores = _by_score(scene, str(score_key), where) if is_scored else (list(scene), [])
        if len(objects) > MAX_OBJECTS:
            raise ConconError(f"{where} has {len(objects):,} objects, and the limit is {MAX_OBJECTS}. Keep fewer.")
        things = []
        for number, given in enumerate(objects):
            thing = given if type(given) is dict else as_mapping(given)
            try:
                things.append(Thing(self._words(thing), self._place(thing)))
            except ConconError as error:
                raise ConconError(f"{where}, object {number} {error}") from None
        if size and are_fractions([number for thing in things for number in thing.place or ()], size):
            things = [Thing(words, at and (at[0] * size.right, at[1] * size.bottom)) for words, at in things]
        return things, scores, size or self._vocabulary.bounds or CONCON_BOUNDS

    def _words(self, thing: Any) -> dict[str, str]:
        vocabulary = self._vocabulary
        if not isinstance(thing, dict | Mapping):
            raise ConconError(f"is {kind_of(thing)}. Give a dict with {', '.join(vocabulary) or 'its attributes'}.")
        words: dict[str, str] = {}
        attributes = self._attributes[isinstance(thing, Row)]
        for key, given in thing.items():
            if key not in attributes:
                attributes[key] = self._attribute(key, isinstance(thing, Row))
            attribute = attributes[key]
            if attribute is None or (key in CLEVR_MEASUREMENTS and vocabulary.inferred and "pixel_coords" in thing):
                continue
            if type(given) is not str:
                value = self._value(attribute, given)
            elif (value := self._values.get((attribute, given))) is None:
                value = self._values[attribute, given] = self._value(attribute, given)
            if value is not None and words.setdefault(attribute, value) != value:
                raise ConconError(f"needs exactly one {attribute}. Choose from: {words[attribute]}, {value}.")
        if vocabulary.broader and (group := vocabulary.broader.get(words.get(vocabulary.noun or "", ""))):
            words.setdefault(SUPERCATEGORY, group)
        if vocabulary.exhaustive and len(words) < len(vocabulary):
            lacking = next(attribute for attribute in vocabulary if attribute not in words)
            raise ConconError(
                f"needs exactly one {lacking}. Choose from: {', '.join(vocabulary[lacking])}. {_OWN_WORDS}"
            )
        names_no_attribute = not words and not any(map(attributes.get, thing))
        if names_no_attribute and not vocabulary.inferred and thing.keys() - _PLACE_KEYS:
            raise ConconError(f"has none of the vocabulary's attributes. Name them {', '.join(vocabulary)}.")
        return words

    def _attribute(self, key: Any, of_row: bool) -> str | None:
        name = as_unicode(str(key)).strip()
        is_place = name in _PLACE_KEYS and not (of_row or name in self._vocabulary)
        if self._vocabulary.inferred and is_place:
            return None
        known = self._known(name, self._vocabulary)
        return known or (
            name if self._vocabulary.inferred and not self._known(name, self._vocabulary.ignored) else None
        )

    def _value(self, attribute: str, given: Any) -> str | None:
        if isinstance(given, Iterable) and not isinstance(given, str):
            raise ConconError(f"has {kind_of(given)} as its {attribute}. Give one word or number, or leave it out.")
        text = as_text(given)
        if text == _UNKNOWN and text not in self._vocabulary.get(attribute, ()):
            return None
        if text is not None and (flag := self._vocabulary.flags.get(attribute)):
            text = flag.spelled(text)
        text = text and self._vocabulary.spelled(attribute, text)
        if text is None or self._vocabulary.inferred:
            return text
        if self._vocabulary.is_quantity(attribute):
            if math.isnan(as_number(text)) and text not in self._vocabulary[attribute]:
                raise ConconError(f"has the {attribute} {text!r}, which is no number. Give one, or leave it out.")
            return text
        values = self._vocabulary[attribute]
        if (value := self._known(text, values)) is None:
            raise ConconError(f"has the unknown {attribute} {text!r}. {choices(text, values)} {_OWN_WORDS}")
        return value

    def _known(self, text: str, known: Iterable[str]) -> str | None:
        """The known name that `text` spells, in any case or by a synonym."""
        if text in known:
            return text
        standard = self._vocabulary.synonyms.get(text.lower(), text.lower())
        return next((name for name in known if name.lower() == standard), None)

    def _place(self, thing: Mapping[Any, Any]) -> Place | None:
        if isinstance(thing, Row):
            return None
        given = thing.get("pixel_coords")
        if given is None and "x" in thing and "x" not in self._vocabulary:
            given = thing["x"], thing.get("y")
            if (place := _numbers(given)) or not all(map(as_text, given)):
                return place
        place = None if given is None else _numbers(given)
        # With CLEVR's words, other keys are the user's business, so a place that cannot be read is no place.
        if given is not None and place is None and not self._vocabulary.exhaustive:
            raise ConconError(f"has the place {given!r}. Give two finite numbers, x and y.")
        return place
