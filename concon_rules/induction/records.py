"""What the learner tells of each task."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from concon_rules.logic.parsing import parse_rule
from concon_rules.logic.rules import Rule
from concon_rules.scenes.labels import Label

Outcome = Literal["one rule", "tie", "nothing fits"]
# Saved in words. Reading needs the vocabulary as pydantic's context.
SavedRule = Annotated[Rule, PlainValidator(lambda text, info: parse_rule(text, info.context)), PlainSerializer(str)]


@dataclass(frozen=True)
class Candidate:
    rule: SavedRule
    errors: tuple[float, ...]  # the share of each task's training scenes that it gets wrong
    measured_from: int  # its errors on earlier tasks are estimates
    behind: float  # nats of evidence by which it trails the chosen rule


@dataclass(frozen=True)
class Rival:
    rule: SavedRule
    settling_scene: tuple[dict[str, Any], ...]  # made up: the chosen rule and this one disagree on it


@dataclass(frozen=True)
class Dropped:
    rule: SavedRule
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
    """Of one class against the rest. With more than two classes, the learner's report is its least settled class's."""

    task: int
    positives: int
    negatives: int
    before: int  # hypotheses standing when the task arrived; for the first task, all that it proposed
    added: int  # hypotheses first proposed by this task that stand after it
    after: int
    shortcuts: tuple[SavedRule, ...]  # single patterns that predict this task's labels by themselves
    leaders: tuple[Candidate, ...]  # the chosen rule first
    dropped: tuple[Dropped, ...]
    outcome: Outcome
    rivals: tuple[Rival, ...]
    misfit: str | None  # why nothing fits
    noise: float  # the chosen rule's errors over all tasks so far
    label: Label = 1  # the class whose scenes are the positives
    by_class: tuple["TaskReport", ...] = ()  # with more than two classes, a report for each

    @property
    def rule(self) -> Rule:
        return self.leaders[0].rule

    @property
    def parts(self) -> tuple["TaskReport", ...]:
        """A report for each class that has a rule."""
        return self.by_class or (self,)


def with_rules(record: Any, change: Callable[[Rule], Rule]) -> Any:
    """A record, or a tuple of them, with every rule in it changed."""
    if isinstance(record, Rule):
        return change(record)
    if is_dataclass(record) and not isinstance(record, type):
        return replace(record, **{f.name: with_rules(getattr(record, f.name), change) for f in fields(record)})
    return tuple(with_rules(item, change) for item in record) if isinstance(record, tuple) else record
