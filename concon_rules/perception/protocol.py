"""What the rest of the package needs of a perceiver."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from concon_rules.perception.pictures import Pictures
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary


class Training(NamedTuple):
    task: int  # its number in the stream
    effort: float
    exemplars: int  # the most images of which anything may be kept
    scenes: Sequence[Scene] | None = None  # each image's annotated objects, if the user asked to train on them


class Perceiver(Protocol):
    """Turns images into objects, and learns to from one task at a time."""

    vocabulary: Vocabulary
    most_images: int  # of a task are enough to learn from
    device_name: str

    def partial_fit(self, pictures: Pictures, training: Training) -> int:
        """Learn from one task's images. Returns the training steps taken."""

    def perceive(self, pictures: Pictures) -> list[Percept]:
        """What each image shows, in its own pixels."""

    def dump(self) -> dict[str, bytes]:
        """Its `weights`, and its `cutouts`: whatever else it carries between tasks. Both are safetensors files."""

    def restore(self, parts: Mapping[str, bytes]) -> None:
        """Take up what `dump` returned. Anything else is a ValueError."""
