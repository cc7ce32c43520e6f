"""Examples that have been checked, so that no bad file turns up after training has begun."""

import hashlib
from dataclasses import dataclass
from typing import Any

from concon_rules.datasets.annotations import scenes_of
from concon_rules.datasets.examples import Examples
from concon_rules.datasets.images import check_images
from concon_rules.errors import ConconError


@dataclass(frozen=True)
class Checked:
    examples: Examples
    fingerprint: str
    scenes: list[list[dict[str, Any]]] | None

    @classmethod
    def of(cls, examples: Examples, with_scenes: bool = False) -> "Checked":
        scenes = scenes_of(examples) if with_scenes or examples.symbolic else None
        digests = list(map(str, scenes)) if scenes and examples.symbolic else check_images(examples.files)
        labelled = sorted(zip(examples.labels or [0] * len(digests), digests, strict=True))
        return cls(examples, hashlib.sha256(str(labelled).encode()).hexdigest(), scenes)

    @classmethod
    def for_training(cls, examples: Examples, use_scenes: bool) -> "Checked":
        if examples.symbolic and not use_scenes:
            raise ConconError(f"{examples.folder} holds scene JSON and no images. To learn from it, fit --use-scenes.")
        return cls.of(examples, use_scenes)

    @property
    def labels(self) -> list[int]:
        return self.examples.labels or []
