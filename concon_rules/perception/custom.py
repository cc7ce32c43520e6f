"""A user's own perceiver, and the adapter through which a run uses it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import load, save

from concon_rules.perception.protocol import Concepts, Images, Trained, Training
from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import NO_VALUE, Detection, Percept
from concon_rules.scenes.reader import CLEVR_MEASUREMENTS, as_vocabulary, read_scene
from concon_rules.scenes.scene import Bounds
from concon_rules.support.containers import is_listing
from concon_rules.support.errors import ConconError, kind_of
from concon_rules.support.parallel import each
from concon_rules.support.progress import track

_BATCH = 32
_USUAL_RADIUS = 0.04  # of the image's longer side, for drawing an object that has none
_MEASUREMENTS = ("radius", "confidence")
_ROUNDING = 0.01  # by which probabilities may miss a sum of 1


class Perceiver:
    """Turns images into objects. Only `perceive` is needed; the rest is for one that learns."""

    vocabulary: Any = "infer"  # or a dict from each attribute to its values

    def perceive(self, images: Sequence[Image.Image]) -> Sequence[Sequence[Mapping[str, Any]]]:
        """For each RGB image, its objects: dicts of attributes, perhaps with x, y, radius and confidence.

        An attribute's value is a word, or a dict from several words to their probabilities.
        """
        raise NotImplementedError

    def partial_fit(self, images: Sequence[Image.Image], labels: Sequence[Label]) -> None:
        """Learn from one task, before its images are perceived."""

    def dump(self) -> bytes:
        """What it has learned. The run saves this after each task."""
        return b""

    def restore(self, saved: bytes) -> None:
        """Take up what `dump` returned."""


class Adapter:
    device_name = "the perceiver's own"
    world = None

    def __init__(self, perceiver: Any) -> None:
        if not isinstance(perceiver, Perceiver) or type(perceiver).perceive is Perceiver.perceive:
            what = f"the class {perceiver.__name__}" if isinstance(perceiver, type) else kind_of(perceiver)
            raise ConconError(f"perceiver is {what}. Give an instance of a subclass of Perceiver that has perceive.")
        self._perceiver, self.name = perceiver, type(perceiver).__name__
        self.vocabulary = as_vocabulary(perceiver.vocabulary)
        self._word_by_word = replace(self.vocabulary, exhaustive=False)

    def partial_fit(self, images: Images, training: Training) -> Trained:
        self._perceiver.partial_fit(images, training.labels)
        return Trained(0, self.perceive(images))

    def perceive(self, images: Images) -> list[Percept]:
        percepts, starts = [], range(0, len(images), _BATCH)
        for start in track(starts, "perceiving", len(starts)):
            part = images[start : start + _BATCH]
            batch = each(part.__getitem__, len(part))
            sizes, scenes = [image.size for image in batch], self._perceiver.perceive(batch)
            scenes = list(scenes) if is_listing(scenes) else scenes
            if not isinstance(scenes, list) or len(scenes) != len(batch):
                what = f"a list of {len(scenes)}" if isinstance(scenes, list) else kind_of(scenes)
                raise ConconError(f"{self.name}.perceive returned {what} for {len(batch)} images. Return a list each.")
            percepts += list(map(self._percept, scenes, sizes))
        return percepts

    def _percept(self, objects: Any, size: tuple[int, int]) -> Percept:
        where = f"a scene from {self.name}.perceive"
        objects = list(objects) if is_listing(objects) else objects
        if not isinstance(objects, list) or not all(isinstance(thing, Mapping) for thing in objects):
            raise ConconError(f"{where} is not a list of dicts. Return one for each image, with a dict an object.")
        unsure = list(map(self._with_probabilities, objects))
        words = [
            {k: _likeliest(v, where) if k in own else v for k, v in thing.items() if k not in _MEASUREMENTS}
            for thing, own in zip(objects, unsure, strict=True)
        ]
        detections = []
        for thing, given, own in zip(read_scene(words, self.vocabulary, where).things, objects, unsure, strict=True):
            radius, confidence = given.get("radius", _USUAL_RADIUS * max(size)), given.get("confidence", 1)
            if not (_is_between(radius, 0, np.inf) and _is_between(confidence, 0, 1)):
                raise ConconError(
                    f"{where} has the radius {radius!r} and the confidence {confidence!r}. "
                    "Give a number of pixels, and one from 0 to 1."
                )
            detections.append(Detection(thing, float(radius), float(confidence), self._beliefs(own, where)))
        return Percept(tuple(detections), Bounds.of_size(*size))

    def _with_probabilities(self, thing: Mapping[str, Any]) -> dict[str, Mapping[Any, Any]]:
        """Its attributes that have a dict. Under any other key, as CLEVR's `mask`, a dict is passed over."""

        def is_attribute(key: str) -> bool:
            if self.vocabulary.inferred:
                return not (key in CLEVR_MEASUREMENTS and "pixel_coords" in thing)
            name = str(key).strip().lower()
            return self.vocabulary.synonyms.get(name, name) in map(str.lower, self.vocabulary)

        return {key: value for key, value in thing.items() if isinstance(value, Mapping) and is_attribute(key)}

    def _beliefs(self, unsure: Mapping[str, Mapping[Any, Any]], where: str) -> dict[str, dict[str, float]]:
        """In the vocabulary's own spelling. What the probabilities leave of 1 goes to no value."""
        beliefs: dict[str, dict[str, float]] = {}
        for key, chances in unsure.items():
            for word, chance in chances.items():
                for attribute, value in read_scene([{key: word}], self._word_by_word, where).things[0].words.items():
                    belief = beliefs.setdefault(attribute, {})
                    belief[value] = belief.get(value, 0) + float(chance)
        for belief in beliefs.values():
            belief |= {NO_VALUE: rest} if (rest := 1 - sum(belief.values())) > _ROUNDING else {}
        return beliefs

    def dump(self) -> dict[str, bytes]:
        if not isinstance(state := self._perceiver.dump(), bytes):
            raise ConconError(f"{self.name}.dump returned {kind_of(state)}. Return bytes.")
        return {"weights": save({"state": np.frombuffer(state, np.uint8)})}

    def restore(self, parts: Mapping[str, bytes], world: Concepts | None) -> None:
        try:
            state = load(parts["weights"])["state"].tobytes()
        except (SafetensorError, KeyError) as error:
            raise ValueError("it is not a perceiver's saved state") from error
        try:
            self._perceiver.restore(state)
        except ValueError as error:  # which the run would otherwise take for a damaged file
            raise ConconError(f"{self.name}.restore failed: {error}. Check that it reads what dump returns.") from error


def _likeliest(given: Mapping[Any, Any], where: str) -> Any:
    chances = list(given.values())
    if not all(_is_between(chance, 0, 1) for chance in chances) or not 0 < sum(map(float, chances)) <= 1 + _ROUNDING:
        raise ConconError(f"{where} has the probabilities {dict(given)}. Give numbers that add up to 1 at most.")
    return max(given, key=lambda word: float(given[word]))


def _is_between(value: Any, low: float, high: float) -> bool:
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    return isinstance(number, Real) and bool(np.isfinite(float(number))) and low <= float(number) <= high
