"""What an audit finds, as records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice, product, zip_longest
from typing import NamedTuple

import numpy as np

from concon_rules.auditing.examples import Examples
from concon_rules.auditing.predictions import Predicted
from concon_rules.auditing.ranking import Counter, Ranked, Verdict, of_classes, of_errors
from concon_rules.logic.conditions import Count, Formula
from concon_rules.logic.english.parser import parse_rule
from concon_rules.logic.language import Language
from concon_rules.logic.rule import Rule, require_places
from concon_rules.logic.terms import Known, Word
from concon_rules.reporting.estimates import Accuracy, interval, single
from concon_rules.runs.records import Settings
from concon_rules.scenes.labels import Label, class_name
from concon_rules.support.errors import ConconError, kind_of

GROUPED = 5  # of the first findings, and of the errors' conditions, divide the classes into groups


@dataclass(frozen=True)
class Tally:
    """A condition and a class, in one task."""

    of_class: int  # the examples of the class in which it holds
    class_size: int
    of_others: int
    others_size: int
    rank: int  # among the task's findings, from 1

    @property
    def examples(self) -> int:
        return self.of_class + self.of_others

    @property
    def strength(self) -> float | None:
        """The balanced accuracy of guessing the class by the condition. None where the task lacks a side."""
        if not (self.class_size and self.others_size):
            return None
        return (self.of_class / self.class_size + 1 - self.of_others / self.others_size) / 2

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.strength is None:
            return None
        estimate = single(Accuracy.weighted(self.strength, [self.class_size, self.others_size], [1, 1]))
        return estimate.bounds if estimate else None


@dataclass(frozen=True)
class Finding:
    condition: Rule
    label: Label  # the class that it goes with
    verdict: Verdict
    tasks: dict[str, Tally]
    shortcut_of: tuple[str, ...] = ()  # the tasks that it sets apart best
    is_named: bool = False  # by the user


@dataclass(frozen=True)
class Group:
    """The examples of one class in which a condition is present, or those in which it is not."""

    label: Label
    condition: Rule
    present: bool
    examples: int
    class_size: int
    right: int | None = None  # of them, by the model's predictions
    is_named: bool = field(default=False, compare=False)  # by the user
    members: np.ndarray = field(kw_only=True, repr=False, compare=False)  # of a model's group, those that it gets wrong

    @property
    def accuracy(self) -> float | None:
        return None if self.right is None or not self.examples else self.right / self.examples


@dataclass(frozen=True)
class Errors:
    """Of a model's predictions."""

    right: int
    examples: int
    description: str
    by_task: dict[str, tuple[int, int]]  # the examples that were right, and all
    depend_on: list[Rule]  # given the true class. The strongest comes first
    groups: list[Group]  # the worst first


@dataclass(frozen=True, repr=False)
class Results:
    findings: list[Finding]
    smallest_groups: list[Group]
    errors: Errors | None
    pictured: list[Group]  # for each of the first findings, its class with it, and its smallest group
    classes: Sequence[Label]
    target: str | None
    notes: list[str]  # what was audited, and how it was read

    def name_of(self, label: Label) -> str:
        return f"{self.target} = {label}" if self.target else class_name(label, self.classes)


class Named(NamedTuple):
    """One of the user's groups."""

    rule: Rule
    is_value: bool = False  # of an attribute whose other values are named too, so the examples without it are no group


def _ranked(examples: Examples, counter: Counter, named: Sequence[Formula] = ()) -> list[Ranked]:
    """Two classes share one ranking. Of more, each has its own, and they take turns."""
    labels, tasks, count = examples.labels, examples.tasks, len(examples.classes)
    contests = [[1, 0]] if count == 2 else [[label] for label in range(count)]
    by_contest = [of_classes(counter, labels, tasks, contest, named, len(contests)) for contest in contests]
    in_turn = (one for turn in zip_longest(*by_contest) for one in turn if one)
    return sorted(in_turn, key=lambda one: not one.shortcut_of)


def _shortcuts_to_learn(
    training: Examples, judged: Examples, predicted: Predicted, language: Language
) -> list[Formula]:
    """Those of the training tasks, where the held-out examples that have a prediction count as further tasks."""
    held_out = judged.sources[predicted.trained :]
    scenes = training.scenes + list(compress(judged.scenes, judged.tasks >= predicted.trained))
    both = replace(judged, sources=[*training.sources, *held_out], scenes=scenes, percepts=[])
    ranked = _ranked(both, Counter(scenes, both.vocabulary, language)) if len(both.sources) > 1 else []
    return [one.formula for one in ranked if any(task < len(training.sources) for task in one.shortcut_of)]


def findings_of(examples: Examples, counter: Counter, named: Sequence[Named]) -> list[Finding]:
    formulas = [one.rule.clauses for one in named]
    ranked = _ranked(examples, counter, formulas)
    names, tallies = [source.name for source in examples.sources], [dict[str, Tally]() for _ in ranked]
    for task, name in enumerate(names):
        order = sorted(
            range(len(ranked)), key=lambda at: (task not in ranked[at].shortcut_of, -ranked[at].evidence[task])
        )
        for rank, at in enumerate(order, 1):
            (of_others, of_class), (others, size) = ranked[at].accepted[task].tolist(), ranked[at].sizes[task].tolist()
            tallies[at][name] = Tally(of_class, size, of_others, others, rank)
    return [
        Finding(
            Rule(one.formula, counter.vocabulary),
            examples.classes[one.label],
            one.verdict,
            own,
            tuple(names[task] for task in one.shortcut_of),
            counter.affirmed(one.formula) in map(counter.affirmed, formulas),
        )
        for one, own in zip(ranked, tallies, strict=True)
    ]


def groups_of(examples: Examples, counter: Counter, rule: Rule, is_right: np.ndarray | None = None) -> list[Group]:
    """Of each class, with the condition and without."""
    labels, holds, groups = examples.labels, counter.bits.truth([rule.clauses])[0], []
    for (at, label), present in product(enumerate(examples.classes), (True, False)):
        members, size = np.flatnonzero((labels == at) & (holds == present)), int((labels == at).sum())
        shown = members if is_right is None else members[~is_right[members]]
        right = None if is_right is None else len(members) - len(shown)
        groups += [Group(label, rule, present, len(members), size, right, members=shown)] * bool(size)
    return groups


def _affirmed(rule: Rule, counter: Counter) -> Rule:
    return Rule(counter.affirmed(rule.clauses), counter.vocabulary)


def _of_named(
    examples: Examples, counter: Counter, named: Sequence[Named], is_right: np.ndarray | None = None
) -> list[Group]:
    rules = ((one, one.rule if one.is_value else _affirmed(one.rule, counter)) for one in named)
    groups = ((one, group) for one, rule in rules for group in groups_of(examples, counter, rule, is_right))
    return [replace(group, is_named=True) for one, group in groups if group.present or not one.is_value]


def smallest_groups(examples: Examples, counter: Counter, rules: Sequence[Rule], named: Sequence[Named]) -> list[Group]:
    """The smallest that each of the rules leaves, and all those of the user's."""
    groups = _of_named(examples, counter, named)
    groups += [
        min(groups_of(examples, counter, _affirmed(rule, counter)), key=lambda group: group.examples) for rule in rules
    ]
    return sorted(dict.fromkeys(groups), key=lambda group: group.examples)


def pictured_groups(examples: Examples, counter: Counter, findings: Sequence[Finding]) -> list[Group]:
    """Where each is at work, and where a model that leans on it would fail."""
    pictured = []
    for finding in findings:
        groups = [group for group in groups_of(examples, counter, finding.condition) if group.examples]
        pictured += [group for group in groups if group.label == finding.label and group.present]
        pictured += [min(groups, key=lambda group: group.examples)]
    return list(dict.fromkeys(pictured))


def errors_of(
    training: Examples,
    examples: Examples,
    predicted: Predicted,
    language: Language,
    rules: Sequence[Rule],
    named: Sequence[Named],
) -> Errors:
    """A group is worse where the upper end of its interval is lower, so that one wrong example of one is not first."""
    counter, is_right = Counter(examples.scenes, examples.vocabulary, language), predicted.classes == examples.labels
    known = [rule.clauses for rule in (*(one.rule for one in named), *rules)]
    shortcuts = _shortcuts_to_learn(training, examples, predicted, language)
    formulas = of_errors(counter, examples.labels, ~is_right, known, shortcuts)
    depend_on = [Rule(formula, counter.vocabulary) for formula in islice(formulas, GROUPED)]
    groups = _of_named(examples, counter, named, is_right)
    groups += [
        one for rule in (*depend_on, *rules) for one in groups_of(examples, counter, _affirmed(rule, counter), is_right)
    ]
    worst_first = sorted(
        dict.fromkeys(group for group in groups if group.examples),
        key=lambda group: (interval(group.right or 0, group.examples)[1], group.accuracy),
    )
    names = np.array([source.name or "no task" for source in examples.sources])[examples.tasks]
    by_task = {
        name: (int(is_right[names == name].sum()), int((names == name).sum())) for name in dict.fromkeys(names.tolist())
    }
    return Errors(int(is_right.sum()), len(is_right), predicted.description, by_task, depend_on, worst_first)


def named_groups(given: Sequence[object], examples: Sequence[Examples], settings: Settings) -> list[Named]:
    """Each is a rule, or the name of an attribute, which stands for each of its values."""
    words, rules = examples[-1].vocabulary, []
    for one in given:
        if not isinstance(one, str | Rule):
            raise ConconError(f"A group is {kind_of(one)}. Give a condition in words, or an attribute's name.")
        if (column := str(one).strip().lower()) == (settings.task_column or "task").lower() and column not in words:
            raise ConconError(f"{one} gives the tasks, each of which is reported anyway. Leave out that --group.")
        if column in map(str.lower, settings.ignore):
            raise ConconError(f"{one} is left out by --ignore, so it gives no groups. Leave out one of the two.")
        name = next((name for name in words if name.lower() == column), None)
        if name and words.is_quantity(name):
            raise ConconError(f"{name} is a quantity. Name a group of it with a threshold, as in '{name} > 10'.")
        if name and name not in words.flags:
            rules += [Named(Rule([[Count((Word(name, value),))]], words), is_value=True) for value in words[name]]
            if words.flat and any(name not in scene.things[0].words for own in examples for scene in own.scenes):
                rules.append(Named(Rule([[Count((Known(name),), negated=True)]], words), is_value=True))
        else:
            rules.append(Named(parse_rule(str(one), words)))
    for rule, _ in rules:
        require_places(rule, (scene for own in examples for scene in own.scenes))
    return rules
