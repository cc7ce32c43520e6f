"""What a run knows about itself."""

import math
import os
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from numbers import Integral, Real
from typing import Annotated, Any

from pydantic import Field

from concon_rules.datasets.formats.listing import Reading
from concon_rules.datasets.overlap import Overlap
from concon_rules.induction.memory.exemplars import DEFAULT_BUFFER_SIZE
from concon_rules.logic.language import Language
from concon_rules.perception.protocol import WORLD_CHOICES, Pretrained
from concon_rules.scenes.labels import BINARY, Label
from concon_rules.scenes.percepts import Agreement, Quality
from concon_rules.support.containers import as_list
from concon_rules.support.errors import ConconError, choices, kind_of
from concon_rules.support.files import as_path, is_there, real_path
from concon_rules.support.records import Amount, Share, Tally
from concon_rules.version import __version__

MAX_BUFFER_SIZE = 1000


@dataclass(frozen=True)
class Settings:
    scenario: str | None
    data: str | None  # None: the bundled sample
    seed: int = 0
    buffer_size: int = DEFAULT_BUFFER_SIZE
    effort: float = 1.0
    use_scenes: bool = False
    score_scenes: bool = False
    from_objects: bool = False  # the data was one file of objects, in the user's own words
    labels: str | None = None  # the label file
    language: Language = field(default_factory=Language)
    world: str = "auto"
    order: list[str] | None = None  # the tasks' names; None: as in the data
    recipe: dict[str, str | Tally | Share | list[Share]] | None = None  # of generated data; learning never reads it
    data_seed: Tally | None = None  # of the recipe. Both are None for a zip, a task given alone, and after an update
    continual: bool = False  # even the tasks of one file are learned one at a time
    target: str | None = None  # a table's columns: of its labels, of its tasks, and those to leave out
    task_column: str | None = None
    ignore: list[str] = field(default_factory=list)
    min_score: float = 0.0  # under which a detector's objects are left out
    categories: dict[str, dict[str, str]] = field(
        default_factory=dict
    )  # the words for COCO's ids, as the data had them
    is_val_unused: bool = False  # the data had a val split beside the test split that was scored
    detector: str | None = None  # these four are those of a `Pretrained`
    words: list[str] = field(default_factory=list)
    detector_revision: str | None = None  # its commit, or the checksum of its folder's files
    detector_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5  # its usual one

    def __post_init__(self) -> None:
        for name, most in (("seed", 2**32 - 1), ("buffer_size", MAX_BUFFER_SIZE)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 0 <= int(value) <= most:
                raise ConconError(f"The {name.replace('_', ' ')} is {value!r}. Give a whole number from 0 to {most}.")
            object.__setattr__(self, name, int(value))  # NumPy's numbers are not JSON
        if not isinstance(self.scenario, str | None):
            raise ConconError(f"The scenario is {kind_of(self.scenario)}. Give its name, such as 'strict'.")
        if not all(isinstance(name, str) for name in (self.target or "", self.task_column or "", *self.ignore)):
            raise ConconError("target, task_column and ignore name columns. Give each name as text.")
        if self.world not in WORLD_CHOICES:
            raise ConconError(f"There is no world {self.world!r}. {choices(str(self.world), WORLD_CHOICES)}")
        try:
            effort = float(self.effort)
        except (TypeError, ValueError, OverflowError):
            effort = math.nan
        if not 0 < effort < math.inf:
            raise ConconError(f"The effort is {self.effort!r}. Give a number above 0; the default is 1.")
        object.__setattr__(self, "effort", effort)
        object.__setattr__(self, "min_score", as_min_score(self.min_score))

    @property
    def reading(self) -> Reading:
        """What is said of a detector's objects is not said of the data."""
        ignored, min_score = ((), 0) if self.detector else (tuple(self.ignore), self.min_score)
        return Reading(self.target, self.task_column, ignored, min_score=min_score, categories=self.categories)

    @property
    def pretrained(self) -> Pretrained | None:
        if not self.detector:
            return None
        revision, threshold = self.detector_revision or "", self.detector_threshold
        return Pretrained(self.detector, revision, self.words, threshold, self.min_score, self.ignore)

    @property
    def has_scenes(self) -> bool:
        """Whether the learner is given each example's objects."""
        return self.use_scenes or self.from_objects


def as_min_score(given: object) -> float:
    if not isinstance(given, Real) or not 0 <= float(given) <= 1:
        raise ConconError(f"The min score is {given!r}. Give a number from 0 to 1.")
    return float(given)


def as_detector(given: object) -> str:
    """A folder by its absolute path, so that the run finds it from anywhere."""
    if not isinstance(given, str | os.PathLike) or not str(given).strip():
        raise ConconError(f"The detector is {given!r}. Give a folder, or a name such as facebook/detr-resnet-50.")
    path = as_path(given, "detector")
    return str(real_path(path)) if is_there(path) else os.fspath(given)


def as_words(given: Any) -> list[str]:
    """From a list, or from text with commas."""
    listed = given.split(",") if isinstance(given, str) else as_list(given)
    if not all(isinstance(word, str) for word in listed) or not any(word.strip() for word in listed):
        raise ConconError(f'The words are {given!r}. Name what to look for, as in "boat, water, bird".')
    return list(dict.fromkeys(" ".join(word.lower().split()) for word in listed if word.strip()))


@dataclass(frozen=True)
class Group:
    """The examples of one class in which a shortcut is present, or those in which it is not."""

    label: str
    shortcut: str
    present: bool
    examples: Tally
    right: Tally

    def __post_init__(self) -> None:
        if not self.right <= self.examples > 0:
            raise ValueError("its counts do not add up")

    @property
    def standing(self) -> tuple[float, int]:
        """The worst group has the lowest accuracy, and of several it is the smallest."""
        return self.right / self.examples, self.examples


@dataclass(frozen=True)
class Score:
    """With more than two classes every example counts as a positive, of its own class."""

    negatives: Tally
    negatives_right: Tally
    positives: Tally
    positives_right: Tally
    by_class: dict[str, dict[str, Tally]] = field(default_factory=dict)  # `examples` and `right`; empty for 0 and 1
    confusions: dict[str, dict[str, Tally]] = field(default_factory=dict)  # by true, then predicted class; no zeros
    groups: list[Group] = field(default_factory=list)  # by the shortcuts found so far; no empty ones

    def __post_init__(self) -> None:
        if any(own.keys() != {"examples", "right"} for own in self.by_class.values()):
            raise ValueError("a class lacks its counts")
        counts = [(self.negatives_right, self.negatives), (self.positives_right, self.positives)]
        counts += [(own["right"], own["examples"]) for own in self.by_class.values()]
        if not self.negatives + self.positives or any(right > examples for right, examples in counts):
            raise ValueError("its counts do not add up")

    @classmethod
    def of(cls, labels: Sequence[Label], predictions: Sequence[Label], classes: Sequence[Label] = BINARY) -> "Score":
        examples = Counter(map(str, labels))
        pairs = Counter(zip(map(str, labels), map(str, predictions), strict=True))
        right = Counter({label: pairs[label, label] for label in examples})
        confusions: dict[str, dict[str, int]] = {}
        for (label, guess), count in sorted(pairs.items()):
            confusions.setdefault(label, {})[guess] = count
        negative = str(classes[0]) if len(classes) == 2 else ""
        names = [] if tuple(classes) == BINARY else dict.fromkeys([*map(str, classes), *examples])
        return cls(
            examples[negative],
            right[negative],
            examples.total() - examples[negative],
            right.total() - right[negative],
            {name: {"examples": examples[name], "right": right[name]} for name in names},
            confusions,
        )

    @property
    def counts(self) -> tuple[int, int]:
        """The examples that were right, and all of them."""
        return self.negatives_right + self.positives_right, self.negatives + self.positives

    @property
    def accuracy(self) -> float:
        right, examples = self.counts
        return right / examples

    @property
    def counts_by_class(self) -> dict[str, tuple[int, int]]:
        """Under each class's name in words."""
        named = {f"class {name}": (own["right"], own["examples"]) for name, own in self.by_class.items()}
        sides = {
            "negatives": (self.negatives_right, self.negatives),
            "positives": (self.positives_right, self.positives),
        }
        return named or sides

    @property
    def worst_group(self) -> Group | None:
        return min(self.groups, key=lambda group: group.standing, default=None)


@dataclass(frozen=True, kw_only=True)
class TaskRecord:
    name: str
    fingerprint: str  # of its files and labels, to notice the same task given twice
    seconds: Amount
    training_steps: Tally  # of the classifier
    quality: Quality | None  # None when the task came as scenes
    training_score: Score  # never measured again, even after a correction
    split: str | None  # where `scores` were measured
    scores: dict[str, Score]  # every task's, after learning this one
    scene_scores: dict[str, Share] | None  # perception against scene JSON, if the user asked
    environment: dict[str, str]
    unconfounded: Score | None = None  # where `fit` ended here with their labels, or `evaluate` recorded it
    scored_rule: str | None = None  # what the scores are of, once a correction has followed
    overlap: Overlap | None  # None if nothing was compared
    unconfounded_doubt: str | None = None  # where `fit` ended here and did not read those images well
    agreement: Agreement | None  # None unless the built-in perceiver was scored on held-out objects
    tasks_at_hand: Tally  # this one and those before it whose scenes its hypotheses were counted on


def environment(device: str) -> dict[str, str]:
    return {
        "concon-rules": __version__,
        "python": platform.python_version(),
        **{package: version(package) for package in ("torch", "numpy", "scikit-learn")},
        "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "device": device,
    }
