"""What the learner tells of each task."""

from dataclasses import dataclass
from typing import Literal

from concon_rules.induction.rules import Rule

Outcome = Literal["one rule", "tie", "nothing fits"]


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    errors: tuple[float, ...]  # the share of each task's training scenes that it gets wrong
    measured_from: int  # its errors on earlier tasks are estimates
    behind: float  # nats of evidence by which it trails the chosen rule


@dataclass(frozen=True)
class Rival:
    rule: Rule
    settling_scene: tuple[dict[str, str], ...]  # made up: the chosen rule and this one disagree on it


@dataclass(frozen=True)
class Dropped:
    rule: Rule
    shortcut_of: int | None  # the task whose labels it predicted, if it is a shortcut
    contradicted_by: int
    missed: int  # positives of the contradicting task that it rejects
    false_alarms: int  # negatives that it accepts
    example: int | None  # the position of a scene that it gets wrong, in the task just learned

    def __str__(self) -> str:
        counts = f"misses {self.missed} positives, accepts {self.false_alarms} negatives"
        return f"{self.rule}: contradicted by task {self.contradicted_by} ({counts})"


@dataclass(frozen=True)
class TaskReport:
    task: int
    positives: int
    negatives: int
    before: int  # hypotheses standing when the task arrived; for the first task, all that it proposed
    added: int  # hypotheses first proposed by this task that stand after it
    after: int
    shortcuts: tuple[Rule, ...]  # single patterns that predict this task's labels by themselves
    leaders: tuple[Candidate, ...]  # the chosen rule first
    dropped: tuple[Dropped, ...]
    outcome: Outcome
    rivals: tuple[Rival, ...]
    misfit: str | None  # why nothing fits
    noise: float  # the chosen rule's errors over all tasks so far
