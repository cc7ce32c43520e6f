"""What the learner tells of each task."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from concon_rules.logic.english.parser import parse_rule
from concon_rules.logic.rule import Negation, Rule, as_saved
from concon_rules.scenes.labels import Label
from concon_rules.support.text import counted

Outcome = Literal["one rule", "tie", "nothing fits"]
Status = Literal["needed", "untested", "refuted", "admits"]
# Saved in words. Reading needs the vocabulary as pydantic's context.
SavedRule = Annotated[
    Rule, PlainValidator(lambda text, info: parse_rule(text, info.context)), PlainSerializer(as_saved)
]


@dataclass(frozen=True)
class Candidate:
    rule: SavedRule
    errors: tuple[float, ...]  # the share of each task's training scenes that it gets wrong
    measured_from: int  # its errors on earlier tasks are estimates
    behind: float  # nats of evidence by which it trails the chosen rule
    why_not: str | None = None  # why it was not chosen


@dataclass(frozen=True)
class Ground:
    """What the scenes say of one word or condition."""

    part: str
    within: str | None  # the condition that a word belongs to
    status: Status  # "admits" is of a part that lets scenes in
    negatives: int  # that are known to turn on this part alone
    positives: int
    expected: float | None = None  # negatives that would, if the part belonged to the truth

    @property
    def name(self) -> str:
        return f'"{self.part}" in "{self.within}"' if self.within else f'"{self.part}"'

    @property
    def reason(self) -> str:
        if self.status == "needed":
            return f"needed: it alone rules out {counted(self.negatives, 'negative')}"
        if self.status == "admits" and not self.positives:
            return "untested: no positive is known to depend on it alone"
        if self.status == "admits":
            return f"rests on the positives: it alone lets in {self.positives:,} of them"
        if self.status == "untested":
            few = f"only {counted(self.negatives, 'negative')}" if self.negatives else "no negative"
            return f"rests on the positives: {few} put it to the test"
        return f"true of the positives, but {self.shortfall}"

    @property
    def shortfall(self) -> str:
        found = f"{self.negatives:,} did" if self.negatives else "none did"
        return f"if it mattered, about {self.expected:,.0f} negatives would lack only this, and {found}"

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


@dataclass(frozen=True)
class Shortcut:
    rule: SavedRule
    tasks: tuple[int, ...]  # whose shortcut it is
    strengths: tuple[float | None, ...]  # in each task, its mean accuracy on the two sides; None where not measured
    drifts: bool | None  # None unless two tasks measured it


@dataclass(frozen=True)
class Training:
    """How the chosen rule did on the training scenes that it was counted on."""

    tasks: tuple[int, ...]
    negatives: int
    positives: int
    false_alarms: int
    missed: int

    @property
    def balanced_accuracy(self) -> float:
        return 1 - (self.false_alarms / max(self.negatives, 1) + self.missed / max(self.positives, 1)) / 2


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

    @property
    def errors(self) -> str:
        """Those of its short form."""
        false_alarms, missed = (self.false_alarms, self.missed)[:: -1 if isinstance(self.rule, Negation) else 1]
        return f"misses {counted(missed, 'positive')}, accepts {counted(false_alarms, 'negative')}"

    def __str__(self) -> str:
        return f"{self.rule}: contradicted by task {self.contradicted_by} ({self.errors})"


@dataclass(frozen=True)
class TaskReport:
    """Of one class against the rest. With more than two classes, the learner's report is its least settled class's."""

    task: int
    positives: int
    negatives: int
    before: int  # hypotheses standing when the task arrived; for the first task, all that it proposed
    added: int  # hypotheses first proposed by this task that stand after it
    after: int  # hypotheses standing after it. In all three, each wording of a rule counts
    shortcuts: tuple[SavedRule, ...]  # rules that predict this task's labels by themselves
    leaders: tuple[Candidate, ...]  # the chosen rule first
    dropped: tuple[Dropped, ...]
    outcome: Outcome
    rivals: tuple[Rival, ...]
    misfit: str | None  # why nothing fits
    noise: float  # the chosen rule's errors over all tasks so far
    label: Label = 1  # the class whose scenes are the positives
    by_class: tuple["TaskReport", ...] = ()  # with more than two classes, a report for each
    false_alarms: float = field(kw_only=True)  # negatives that the chosen rule accepts, over all tasks so far
    settled_by_user: bool = False
    grounds: tuple[Ground, ...] = ()  # of each word and condition of the chosen rule
    refuted: tuple[Ground, ...] = ()  # further ones, which all positives have
    shortcut_strengths: tuple[Shortcut, ...] = ()  # of every task so far
    correlates: tuple[Shortcut, ...] = ()  # what goes with the label in every task, and is no part of the rule
    training: Training | None = None  # None where it was not recorded
    otherwise: Label | None = None  # of two classes, the earlier. A rule that is a negation is short for that one

    @property
    def rule(self) -> Rule:
        return self.leaders[0].rule

    def said(self, rule: Rule) -> str:
        """One of its rules in the short form, after its class's name unless all is told for the later of two."""
        if self.otherwise is None or not any(isinstance(each, Negation) for each in (rule, self.rule)):
            return str(rule)
        return f"{self.class_of(rule)}: {rule.short_form}"

    def class_of(self, rule: Rule) -> Label:
        """The class that a rule's short form describes."""
        return self.otherwise if self.otherwise is not None and isinstance(rule, Negation) else self.label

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
    is_plain_tuple = type(record) is tuple  # a named one, such as an exemplar, holds no rule and must keep its type
    return tuple(with_rules(item, change) for item in record) if is_plain_tuple else record
