"""A pretrained detector behind the perceiver's protocol. It learns nothing, and loads only for an image that is new."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from concon_rules.perception.pretrained.cache import Cache, ScoredBox, key_of
from concon_rules.perception.pretrained.files import located, require_extra
from concon_rules.perception.protocol import Concepts, Images, Pretrained, Trained, Training
from concon_rules.scenes.percepts import Detection, Percept
from concon_rules.scenes.places import rounded_area
from concon_rules.scenes.reader import MAX_OBJECTS
from concon_rules.scenes.scene import Bounds, Thing
from concon_rules.scenes.scores import NEGLIGIBLE, above_floor, even_at
from concon_rules.scenes.vocabulary import INFERRED, as_text
from concon_rules.support.errors import ConconError
from concon_rules.support.parallel import each
from concon_rules.support.progress import track

if TYPE_CHECKING:
    from concon_rules.perception.pretrained.model import Model

_AT_ONCE = 8  # images
_LONGEST_SIDE = 2048  # pixels, which is more than detectors look at


class Detector:
    vocabulary, world = INFERRED, None

    def __init__(self, detector: Pretrained, device: str) -> None:
        require_extra()
        self._detector, self.device_name, self._cache = detector, device, Cache(detector)

    @cached_property
    def _model(self) -> "Model":
        from concon_rules.perception.pretrained.model import Model
        from concon_rules.support.devices import choose_device

        name, device = self._detector.name, choose_device(self.device_name)
        self.device_name = device.type
        return Model(name, located(name, self._detector.revision)[0], self._detector.words, device)

    def partial_fit(self, images: Images, training: Training) -> Trained:
        percepts = self.perceive(images)
        if not any(percept.seen for percept in percepts):
            remedy = "other --words" if self._detector.words else "another --detector"
            raise ConconError(f"the detector finds no object in any image. Give a lower --min-score, or {remedy}.")
        return Trained(0, percepts)

    def perceive(self, images: Images) -> list[Percept]:
        percepts: list[Percept] = []
        for at in track(range(len(images)), "detecting objects", len(images)):
            percepts += self._perceived(images[at : at + _AT_ONCE]) if at == len(percepts) else ()
        return percepts

    def _perceived(self, images: Images) -> list[Percept]:
        sizes, keys, small = zip(*each(lambda at: _opened(images[at]), len(images)), strict=True)
        found = {key: boxes for key in keys if (boxes := self._cache.get(key)) is not None}
        if new := {key: image for key, image in zip(keys, small, strict=True) if key not in found}:
            for key, boxes in zip(new, self._model.detect(list(new.values())), strict=True):
                self._cache.put(key, found.setdefault(key, boxes))
        return [self._percept(found[key], *size) for key, size in zip(keys, sizes, strict=True)]

    def _percept(self, boxes: Sequence[ScoredBox], width: int, height: int) -> Percept:
        detections = []
        for box in boxes[:MAX_OBJECTS]:
            if presence := self._presence(box.score):
                area = rounded_area((box.right - box.left) * (box.bottom - box.top))
                given = {"area": area, "category": box.category}
                words = {name: as_text(given[name]) or "" for name in given if name not in self._detector.ignored}
                edges = Bounds(box.left * width, box.top * height, box.right * width, box.bottom * height)
                place = round(edges.centre[0], 1), round(edges.centre[1], 1)
                detections.append(Detection(Thing(words, place), edges.side / 2, presence, box=edges))
        return Percept(tuple(detections), Bounds.of_size(width, height), is_complete=False)

    def _presence(self, score: float) -> float:
        if floor := self._detector.min_score:
            return above_floor(floor, score) if score >= floor else 0
        return even_at(self._detector.threshold, score) if score >= NEGLIGIBLE else 0

    def dump(self) -> dict[str, bytes]:
        return {}

    def restore(self, parts: Mapping[str, bytes], world: Concepts | None) -> None:
        """The run's settings are all of it."""


def _opened(image: Image.Image) -> tuple[tuple[int, int], str, Image.Image]:
    """Its size, its key in the cache, and a copy that takes little memory."""
    return image.size, key_of(image), image.reduce(max(1, max(image.size) // _LONGEST_SIDE))


def pinned(name: str, words: Sequence[str]) -> tuple[str, float]:
    """Its latest revision and its usual threshold. What cannot be loaded is refused."""
    folder, revision = located(name)
    from concon_rules.perception.pretrained.model import Model
    from concon_rules.support.devices import choose_device

    return revision, Model(name, folder, words, choose_device("cpu")).usual_threshold
