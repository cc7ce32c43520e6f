"""All that a run knows of whatever reads its images. `provider` chooses among those that implement it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from PIL import Image

from concon_rules.scenes.labels import Label
from concon_rules.scenes.percepts import Agreement, Percept
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary

Images = Sequence[Image.Image]  # RGB, and decoded only when asked for


WORLD_CHOICES = ("auto", "clevr", "learn")  # of `fit --world`


class Concepts(Protocol):
    """The world of a perceiver that finds its own words. `str` describes it in a line."""

    @property
    def origin(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def words(self) -> Mapping[str, tuple[str, ...]]:
        """Each attribute's values in their order of appearance, whether it has varied or not."""

    @property
    def first_words(self) -> Mapping[str, str]:
        """What every object had of an attribute until it began to vary."""

    def as_json(self) -> Any: ...


class Pretrained(NamedTuple):
    """A detector, as a run's settings have it."""

    name: str  # on the Hugging Face Hub, or the absolute path of its folder
    revision: str  # its commit there, or the checksum of its files
    words: Sequence[str] = ()  # for an open-vocabulary one to look for
    threshold: float = 0.5  # the score at which its objects are as likely there as not
    min_score: float = 0.0  # the user's, in place of that
    ignored: Sequence[str] = ()  # attributes


class Training(NamedTuple):
    task: int  # its number in the stream
    effort: float
    exemplars: int  # the most images of which anything may be kept
    scenes: Sequence[Scene] | None = None  # each image's annotated objects, if the user asked to train on them
    world: str = "auto"  # the choice of `fit --world`
    labels: Sequence[Label] = ()
    # The probability of each image's label, by the rule that these percepts of that world would lead to.
    label_chances: Callable[[Sequence[Percept], Concepts], Sequence[float]] = lambda percepts, _: [1.0] * len(percepts)


class Trained(NamedTuple):
    steps: int
    percepts: list[Percept]  # of all the task's images
    exemplars: int = 0  # the images of which it now keeps something
    agreement: Agreement | None = None


class Perception(Protocol):
    """Turns images into objects, and learns to from one task at a time."""

    device_name: str

    @property
    def world(self) -> Concepts | None:
        """None before the first task, and for a perceiver that has no use for one."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The words of its percepts. A later task may add to them."""

    def partial_fit(self, images: Images, training: Training) -> Trained:
        """Learn from one task's images."""

    def perceive(self, images: Images) -> list[Percept]:
        """What each image shows, in its own pixels."""

    def dump(self) -> dict[str, bytes]:
        """Safetensors files: any `weights` and, if it keeps something of images between tasks, `cutouts`."""

    def restore(self, parts: Mapping[str, bytes], world: Concepts | None) -> None:
        """Take up what `dump` returned. Anything else is a ValueError."""


class Provider(Protocol):
    """Where a run gets its perceiver. Only the first three methods may load torch, so that a run opens quickly."""

    name: str | None  # of the user's own perceiver, which the run saves; None for the built-in one
    vocabulary: Vocabulary | None  # where it is known before any task

    def prepare(self, effort: float) -> None:
        """Refuse now what would fail in training."""

    def pin(self, detector: str, words: Sequence[str]) -> tuple[str, float]:
        """The revision and the threshold of a pretrained detector, as it is today."""

    def make(self, seed: int, detector: Pretrained | None = None) -> Perception:
        """One that has learned nothing."""

    def read_world(self, saved: Any) -> Concepts:
        """From what `as_json` returned. Anything else is a ValueError."""

    def exemplars_in(self, parts: Mapping[str, bytes]) -> int:
        """The images of which a perceiver's dump holds something. A damaged one is a ValueError."""
