"""The boxes that a model found in each image, kept on disk, since detection is slow."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from pydantic import TypeAdapter

from concon_rules.perception.protocol import Pretrained
from concon_rules.support.errors import ConconError, warn
from concon_rules.support.files import write_file
from concon_rules.support.records import Share

LOWEST_SCORE = 0.01  # that is kept, so that another --min-score needs no new detection
_VERSION = 1  # to be raised whenever `model` would give other boxes


class ScoredBox(NamedTuple):
    """Its edges are shares of the image's width and height."""

    category: str
    score: Share
    left: Share
    top: Share
    right: Share
    bottom: Share


_BOXES = TypeAdapter(list[ScoredBox])


def key_of(image: Image.Image) -> str:
    """By its pixels, so that it is known under any name."""
    return hashlib.sha256(str(image.size).encode() + image.tobytes()).hexdigest()


class Cache:
    def __init__(self, detector: Pretrained) -> None:
        from huggingface_hub.constants import HF_ASSETS_CACHE

        model = hashlib.sha256(json.dumps([_VERSION, detector.revision, detector.words]).encode()).hexdigest()
        self._folder, self._is_writable = Path(HF_ASSETS_CACHE) / "concon-rules" / model[:16], True

    def get(self, key: str) -> list[ScoredBox] | None:
        with suppress(OSError, ValueError):  # a damaged entry is made again
            return _BOXES.validate_json((self._folder / f"{key}.json").read_bytes())
        return None

    def put(self, key: str, boxes: list[ScoredBox]) -> None:
        try:
            if self._is_writable:
                write_file(self._folder / f"{key}.json", _BOXES.dump_json(boxes))
        except ConconError as error:
            self._is_writable = False
            warn(f"The detections are not cached. {error} HF_ASSETS_CACHE names their folder.")
