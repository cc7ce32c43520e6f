"""Everything the learner carries between tasks, and the step from one task to the next, which may bring new words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from concon_rules.induction.contest import Contest, with_simpler_forms
from concon_rules.induction.memory.constraints import Correction
from concon_rules.induction.memory.exemplars import Exemplar, refill
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Table
from concon_rules.induction.memory.totals import TaskTotals, Totals, is_flat, never_lacking
from concon_rules.induction.model.ranking import Ranking
from concon_rules.induction.task import Batch, Task, warn_of_likely_mistakes
from concon_rules.induction.verdict.records import TaskReport, with_rules
from concon_rules.induction.verdict.report import Verdict
from concon_rules.logic.conditions import Condition, Count
from concon_rules.logic.formulas import conditions_of
from concon_rules.logic.language import Language
from concon_rules.logic.patterns import pattern_of
from concon_rules.logic.rule import reworded
from concon_rules.logic.terms import Known, Range, Term, Word
from concon_rules.scenes.labels import Label, sorted_classes
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import warn
from concon_rules.support.progress import track

_LEAST_SETTLED_FIRST = ("nothing fits", "tie", "one rule")


class Lesson(NamedTuple):
    """A task as it was read."""

    scenes: Sequence[Scene]
    labels: Sequence[Label]
    vocabulary: Vocabulary  # with the words that it adds
    percepts: Sequence[Percept] = ()
    weights: np.ndarray | None = None

    def as_task(self) -> Task:
        return Task(self.scenes, list(map(str, self.labels)), self.percepts, self.weights)


@dataclass(frozen=True)
class State:
    """Classes are named by their labels' text."""

    vocabulary: Vocabulary
    classes: tuple[Label, ...] = ()
    tasks: tuple[TaskTotals, ...] = ()
    table: Table = Table.empty(0)  # noqa: RUF009 (it is never changed)
    buffer: tuple[Exemplar, ...] = ()
    history: tuple[TaskReport, ...] = ()
    corrections: tuple[Correction, ...] = ()
    # Corrections since the last task change its report alone, so that undoing them restores everything.
    unrevised: TaskReport | None = None
    columns: tuple[str, ...] = ()  # of the flat table that it was first given, in their order

    @property
    def contests(self) -> list[list[str]]:
        return contests_of(self.classes)

    def knowledge(self, labels: Sequence[str]) -> Knowledge:
        return Knowledge(labels, self.tasks, self.vocabulary, self.buffer, self.corrections)

    def with_vocabulary(self, vocabulary: Vocabulary) -> "State":
        """Every rule that it has reported or was given is reworded, so that it can be read back once saved."""
        history, corrections, unrevised = with_rules(
            (self.history, self.corrections, self.unrevised), lambda rule: reworded(rule, vocabulary)
        )
        return replace(self, vocabulary=vocabulary, history=history, corrections=corrections, unrevised=unrevised)


def contests_of(classes: Sequence[Label]) -> list[list[str]]:
    """Each class is learned against the rest. Two classes share one rule, which may describe either."""
    names = list(map(str, classes))
    return [names] if len(names) == 2 else [[name] for name in names]


def advance(
    state: State, lessons: Sequence[Lesson], at_hand: Sequence[Lesson], language: Language, buffer_size: int
) -> State:
    """Learn some tasks together. `at_hand` are the latest of those learned before, if their scenes are still here."""
    tasks, classes, vocabulary = [lesson.as_task() for lesson in lessons], [state.classes], state.vocabulary
    for lesson, task in zip(lessons, tasks, strict=True):
        classes.append(sorted_classes(classes[-1], lesson.labels))
        warn_of_likely_mistakes(
            task, lesson.scenes, language, (classes[-2], classes[-1]), (vocabulary, lesson.vocabulary)
        )
        vocabulary = lesson.vocabulary
    batch, gone = Batch([*(lesson.as_task() for lesson in at_hand), *tasks]), len(state.tasks) - len(at_hand)
    totals = [*state.tasks, *(batch.totals(len(at_hand) + at, vocabulary, language) for at in range(len(tasks)))]
    after = state.with_vocabulary(_as_seen(vocabulary, totals))
    # A task's shortcut shows only beside the other tasks' counts of it. Of those, only what is needed is kept.
    counted = dict.fromkeys(condition for task in totals for condition in next(iter(task.values())).conditions)
    fuller = [batch.with_counts(at, own, counted) for at, own in enumerate(totals[gone:])]
    after = replace(after, classes=classes[-1], tasks=(*totals[:gone], *fuller), unrevised=None)

    searched = track(after.contests, "searching rules", len(after.contests))
    contests = [Contest(batch, after.knowledge(labels), state.table, language) for labels in searched]
    table = Table.empty(len(totals))
    for contest in contests:
        table = table.with_rows(contest.kept)
    after = replace(after, table=table)

    for number, (task, known) in enumerate(zip(tasks, classes[1:], strict=True), len(state.tasks)):
        if number == len(totals) - 1:
            verdicts = [contest.verdict for contest in contests]
        else:  # what would have been said then, of the hypotheses that all the tasks propose
            then = replace(after, classes=known, tasks=after.tasks[: number + 1], table=table.first_tasks(number + 1))
            verdicts = [Verdict(reranked(then, labels)) for labels in then.contests]
        after = _reported(after, verdicts, known, task, state.table, buffer_size)
    needed = [*table.hypotheses, *(shortcut for contest in contests for shortcut in contest.verdict.named)]
    asked = conditions_of(tuple(clause for hypothesis in needed for clause in hypothesis.formula))
    totals[gone:] = [batch.with_counts(at, own, asked) for at, own in enumerate(totals[gone:])]
    return replace(after, tasks=tuple(totals))


def _as_seen(vocabulary: Vocabulary, tasks: Sequence[TaskTotals]) -> Vocabulary:
    """With whether the tasks are a flat table, and which of its flags and numbers no row lacks."""
    if not (flat := is_flat(tasks)) or vocabulary.exhaustive:
        return replace(vocabulary, flat=flat, complete=())
    wholes: list[Term] = [*map(Known, vocabulary.flags), *map(Range, vocabulary.scales)]
    return replace(vocabulary, flat=True, complete=tuple(t.attribute for t in wholes if never_lacking(tasks, t)))


def _reported(
    state: State, verdicts: Sequence[Verdict], classes: Sequence[Label], task: Task, carried: Table, buffer_size: int
) -> State:
    """With one more task's report and exemplars."""
    number, by_name, reports = len(state.history), {str(label): label for label in classes}, []
    for verdict in verdicts:
        *others, label = (by_name[name] for name in verdict.labels)
        earlier = [part for past in state.history for part in past.parts if part.label == label]
        report = verdict.report(task, earlier, carried)
        reports.append(replace(report, label=label, otherwise=others[0] if others else None))
        if earlier and earlier[-1].settled_by_user and not report.settled_by_user:
            warn(f"This task contradicts the rule that you chose, '{earlier[-1].rule}'. The learner has chosen again.")
    agreed = set(range(len(task.scenes))).intersection(*(verdict.agreed_scenes(task) for verdict in verdicts))
    candidates = [Exemplar(number, task.labels[at], task.scenes[at]) for at in sorted(agreed)]
    buffer = refill(state.buffer, buffer_size, candidates, state.tasks[number])
    return replace(state, buffer=buffer, history=(*state.history, _least_settled(reports)))


def reranked(state: State, labels: Sequence[str]) -> Ranking:
    """From the counts alone."""
    return with_simpler_forms(state.table.of_classes(labels), state.knowledge(labels))


def with_corrections(state: State, corrections: tuple[Correction, ...]) -> State:
    """Choose each class's rule again, after a correction was added or the last one was taken back."""
    last, base = len(state.tasks) - 1, state.unrevised or state.history[-1]
    # The last task chose under a correction that is now gone.
    afresh = len(corrections) < len(state.corrections) and state.corrections[-1].after_task < last
    state = replace(state, corrections=corrections)
    if not afresh and not any(correction.after_task == last for correction in corrections):
        return replace(state, history=(*state.history[:-1], base), unrevised=None)
    verdicts = [Verdict(reranked(state, labels)) for labels in state.contests]
    summary = _least_settled([verdict.revised(part) for verdict, part in zip(verdicts, base.parts, strict=True)])
    if len(state.classes) == 2:
        summary = replace(summary, otherwise=state.classes[0])
    return replace(state, history=(*state.history[:-1], summary), unrevised=None if afresh else base)


def _least_settled(reports: Sequence[TaskReport]) -> TaskReport:
    summary = min(reports, key=lambda part: (_LEAST_SETTLED_FIRST.index(part.outcome), -part.noise))
    return replace(summary, by_class=tuple(reports)) if len(reports) > 1 else summary


def grown(state: State, vocabulary: Vocabulary, first_words: Mapping[str, str], longest: int) -> State:
    """With the words that a perceiver has gained since the last task.

    An attribute that was left out while it did not vary is filled in: every earlier object had its first word.
    """
    known = state.vocabulary
    filled_in = [Word(name, first_words[name]) for name in vocabulary if name not in known]
    state = state.with_vocabulary(replace(vocabulary, bounds=known.bounds, deciles=known.deciles, flat=known.flat))
    tasks, buffer, corrections = state.tasks, state.buffer, state.corrections
    for word in filled_in:
        tasks = tuple({name: _totals_with(own, word, longest) for name, own in task.items()} for task in tasks)
        buffer = _exemplars_with(buffer, word)
        corrections = tuple(replace(made, scenes=_exemplars_with(made.scenes, word)) for made in corrections)
    return replace(state, tasks=tasks, buffer=buffer, corrections=corrections)


def _totals_with(totals: Totals, word: Word, longest: int) -> Totals:
    counts: dict[Condition, int] = {Count((word,)): totals.scenes - totals.sizes.get(0, 0)}
    for condition, scenes in totals.conditions.items():
        if isinstance(condition, Count) and len(condition.pattern) < longest:
            counts[condition._replace(pattern=pattern_of((*condition.pattern, word)))] = scenes
    return replace(totals, words={**totals.words, word: totals.objects}, conditions={**totals.conditions, **counts})


def _exemplars_with(exemplars: tuple[Exemplar, ...], word: Word) -> tuple[Exemplar, ...]:
    def filled(exemplar: Exemplar) -> Exemplar:
        things = (thing._replace(words={**thing.words, word.attribute: word.value}) for thing in exemplar.scene.things)
        return exemplar._replace(scene=exemplar.scene._replace(things=tuple(things)))

    return tuple(map(filled, exemplars))
