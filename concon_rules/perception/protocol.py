"""What a run needs of whatever reads its images: the CNNs, or a user's `Perceiver` behind its adapter."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from PIL import Image

from concon_rules.perception.world import World
from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import Agreement, Percept
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary

Images = Sequence[Image.Image]  # RGB, and decoded only when asked for


class Training(NamedTuple):
    task: int  # its number in the stream
    effort: float
    exemplars: int  # the most images of which anything may be kept
    scenes: Sequence[Scene] | None = None  # each image's annotated objects, if the user asked to train on them
    world: str = "auto"  # the choice of `fit --world`
    labels: Sequence[Label] = ()


class Trained(NamedTuple):
    steps: int
    percepts: list[Percept]  # of the training images
    exemplars: int = 0  # the images of which it now keeps something
    agreement: Agreement | None = None


class Perception(Protocol):
    """Turns images into objects, and learns to from one task at a time."""

    most_images: int  # of a task are enough to learn from
    device_name: str
    world: World | None  # None before the first task, and for a perceiver that has no use for one

    @property
    def vocabulary(self) -> Vocabulary:
        """The words of its percepts. A later task may add to them."""

    def partial_fit(self, images: Images, training: Training) -> Trained:
        """Learn from one task's images."""

    def perceive(self, images: Images) -> list[Percept]:
        """What each image shows, in its own pixels."""

    def dump(self) -> dict[str, bytes]:
        """Its `weights`, and its `cutouts`: whatever else it carries between tasks. Both are safetensors files."""

    def restore(self, parts: Mapping[str, bytes], world: World | None) -> None:
        """Take up what `dump` returned. Anything else is a ValueError."""
