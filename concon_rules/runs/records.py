"""What a run knows about itself."""

import math
import os
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from numbers import Integral
from typing import Any

from concon_rules.datasets.overlap import Overlap
from concon_rules.induction.language import Language
from concon_rules.induction.memory.exemplars import DEFAULT_BUFFER_SIZE
from concon_rules.perception.world import CHOICES
from concon_rules.scenes.labels import BINARY, Label
from concon_rules.scenes.percepts import Agreement, Quality
from concon_rules.support.errors import ConconError, choices, kind_of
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
    world: str = "clevr"  # as in formats 1 to 4, which lack it. A new run's default is "auto"
    order: list[str] | None = None  # the tasks' names; None: as in the data
    recipe: dict[str, str | Tally | Share | list[Share]] | None = None  # of generated data; learning never reads it
    data_seed: Tally | None = None
    continual: bool = False  # even the tasks of one file are learned one at a time

    def __post_init__(self) -> None:
        for name, most in (("seed", 2**32 - 1), ("buffer_size", MAX_BUFFER_SIZE)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 0 <= int(value) <= most:
                raise ConconError(f"The {name.replace('_', ' ')} is {value!r}. Give a whole number from 0 to {most}.")
            object.__setattr__(self, name, int(value))  # NumPy's numbers are not JSON
        if not isinstance(self.scenario, str | None):
            raise ConconError(f"The scenario is {kind_of(self.scenario)}. Give its name, such as 'strict'.")
        if self.world not in CHOICES:
            raise ConconError(f"There is no world {self.world!r}. {choices(str(self.world), CHOICES)}")
        try:
            effort = float(self.effort)
        except (TypeError, ValueError, OverflowError):
            effort = math.nan
        if not 0 < effort < math.inf:
            raise ConconError(f"The effort is {self.effort!r}. Give a number above 0; the default is 1.")
        object.__setattr__(self, "effort", effort)

    @property
    def has_scenes(self) -> bool:
        """Whether the learner is given each example's objects."""
        return self.use_scenes or self.from_objects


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


@dataclass(frozen=True)
class Score:
    """With more than two classes every example counts as a positive, of its own class."""

    negatives: Tally
    negatives_right: Tally
    positives: Tally
    positives_right: Tally
    by_class: dict[str, dict[str, Tally]] = field(default_factory=dict)  # `examples` and `right`; empty for 0 and 1
    confusions: dict[str, dict[str, Tally]] = field(default_factory=dict)  # by true, then predicted class; no zeros
    groups: list[Group] = field(default_factory=list)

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
    def accuracy(self) -> float:
        return (self.negatives_right + self.positives_right) / (self.negatives + self.positives)


def right_by_class(score: dict[str, Any]) -> dict[str, tuple[int, int]]:
    """From a `Score` as JSON: the examples that were right, and all of them, under each class's name."""
    named = {f"class {name}": (own["right"], own["examples"]) for name, own in score["by_class"].items()}
    return named or {side: (score[f"{side}_right"], score[side]) for side in ("negatives", "positives")}


@dataclass(frozen=True)
class TaskRecord:
    name: str
    fingerprint: str  # of its files and labels, to notice the same task given twice
    seconds: Amount
    training_steps: Tally
    quality: Quality | None  # None when the task came as scenes
    training_score: Score
    split: str | None  # where `scores` were measured
    scores: dict[str, Score]  # every task's, after learning this one
    scene_scores: dict[str, Share] | None  # perception against scene JSON, if the user asked
    environment: dict[str, str]
    unconfounded: Score | None = None  # where `fit` ended here with their labels, or `evaluate` recorded it
    scored_rule: str | None = None  # what the scores are of, once a correction has followed
    overlap: Overlap | None = None  # None if there was nothing held out, or before format 4
    unconfounded_doubt: str | None = None  # where `fit` ended here and did not read those images well
    agreement: Agreement | None = None  # None without the built-in perceiver or held-out objects, or before format 6
    tasks_at_hand: Tally = 1  # this one and those before it whose scenes its hypotheses were counted on


def environment(device: str) -> dict[str, str]:
    return {
        "concon-rules": __version__,
        "python": platform.python_version(),
        **{package: version(package) for package in ("torch", "numpy", "scikit-learn")},
        "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "device": device,
    }
