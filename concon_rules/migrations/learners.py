"""A `RuleLearner`'s JSON.

Version 1 has CLEVR's words and the classes 0 and 1. A rule is two clauses of three pattern numbers, and an object is
the number of its kind.

Until version 4 the counts held estimates, and of two classes only the later had rules. What was measured is taken over,
and the rest is bounded anew from the totals. That takes the learner's own proofs, so this module imports `induction`.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter

from concon_rules.induction.memory.bounds import Bounds
from concon_rules.induction.memory.constraints import opposite
from concon_rules.induction.memory.exemplars import Exemplar
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals, Totals, is_flat
from concon_rules.induction.model.evidence import label_evidence, share
from concon_rules.induction.serialisation import decompressed, dump_counts, packed, unpacked
from concon_rules.logic.conditions import Condition, Count, Formula
from concon_rules.logic.conditions.pair import pair_of
from concon_rules.logic.conditions.relations import Relation
from concon_rules.logic.formulas import description_length, formula_of, term_by_term, words_in
from concon_rules.logic.rule import Rule
from concon_rules.logic.terms import Term, Word
from concon_rules.migrations import Chain, Json, fill
from concon_rules.scenes.scene import Scene, Thing
from concon_rules.scenes.vocabulary import ATTRIBUTES, CLEVR, Vocabulary, as_object
from concon_rules.support.records import Tally

_PATTERNS = [
    tuple(sorted(Word(*word) for word in zip(ATTRIBUTES, values, strict=True) if word[1]))
    for values in product(*(("", *values) for values in ATTRIBUTES.values()))
    if any(values)
]
_PADDING, _NO_CLAUSE = len(_PATTERNS), len(_PATTERNS) + 1
_COLUMN_TYPES = {"rules": "<u2", "hits": "<u4", "alarms": "<u4", "measured_from": "<u2"}
_MOST_COLUMN_BYTES = 50_000_000
_ROWS_KEPT, _ROWS_NEGATED = 250, 60


_Pattern = tuple[Word, ...]
_Count = tuple[_Pattern, int, str, bool]  # how many, in which half, and whether it is negated
_Pair = tuple[_Pattern, _Pattern, Relation, bool]


@dataclass(frozen=True)
class _ClassTotals:
    sizes: dict[NonNegativeInt, Tally]
    words: list[tuple[Word, Tally]]
    patterns: list[Tally]  # a count for each of the task's
    ceiling: Tally


@dataclass(frozen=True)
class _TaskTotals:
    patterns: list[_Pattern]
    classes: dict[str, _ClassTotals]


@dataclass(frozen=True)
class _Hypotheses:
    formulas: tuple[tuple[tuple[_Count | _Pair, ...], ...], ...]
    low: list[int]  # the scenes accepted, flattened
    given_cue: list[float | None]
    first_measured: list[NonNegativeInt]


@dataclass(frozen=True)
class _Counts:
    """The compressed bulk of versions 2 and 3."""

    tasks: list[_TaskTotals]
    hypotheses: dict[str, _Hypotheses]


_COUNTS, _BUFFER, _VOCABULARY = TypeAdapter(_Counts), TypeAdapter(tuple[Exemplar, ...]), TypeAdapter(Vocabulary)


def _to_2(learner: Json) -> None:
    """Users' own words and classes."""
    fill(learner, vocabulary=None, language=None)
    if not (state := learner["state"]):
        return
    buffer = tuple(
        Exemplar(task, str(int(label)), Scene(tuple(Thing(as_object(kind)) for kind in kinds)))
        for task, label, kinds in state["buffer"]
    )
    tasks = list(map(_totals_of_version_1, state["tasks"]))
    counts = _Counts(tasks, {"1": _hypotheses_of_version_1(state["hypotheses"], tasks)})
    learner["state"] = {
        "vocabulary": _VOCABULARY.dump_python(CLEVR, mode="json"),
        "classes": [0, 1],
        "history": state["history"],
        "buffer": _BUFFER.dump_python(buffer, mode="json"),
        "counts": packed(_COUNTS.dump_python(counts)),
    }


def _to_3(learner: Json) -> None:
    """Corrections."""
    if state := learner["state"]:
        fill(state, corrections=[], unrevised=None)


def _to_4(learner: Json) -> None:
    """Bounds in place of estimates, and conditions by kind. Version 3 may still hold reports from before it."""
    if not (state := learner["state"]):
        return
    fill(state, columns=[])
    saved = _COUNTS.validate_python(unpacked(state["counts"]))
    tasks = tuple(map(_as_totals, saved.tasks))
    for report in filter(None, [*state["history"], state.get("unrevised")]):
        for part in (report, *report.get("by_class", ())):
            if part.get("false_alarms") is None:
                _complete_report(part, tasks[: report["task"] + 1])
    table = Table.empty(len(tasks))
    for label, own in saved.hypotheses.items():
        shape = len(own.formulas), len(tasks)
        formulas = [formula_of(map(_as_condition, clause) for clause in formula) for formula in own.formulas]
        rows = _rows(label, formulas, np.reshape(own.low, (*shape, 2)), np.array(own.first_measured), tasks)
        beyond_cue = np.nan_to_num(np.array(own.given_cue, float)).reshape(shape).clip(0).round(1)
        table = table.with_rows(replace(rows, beyond_cue=beyond_cue))
    classes, vocabulary = list(map(str, state["classes"])), _VOCABULARY.validate_python(state["vocabulary"])
    state["counts"] = dump_counts(tasks, _as_held_now(table, tasks, classes, vocabulary))


LEARNER = Chain(_to_2, _to_3, _to_4)


def _complete_report(report: Json, tasks: Sequence[TaskTotals]) -> None:
    """Versions 1 and 2 gave one error rate, and no reasons."""
    label = str(report.get("label", 1))
    negatives = sum(own.scenes for task in tasks for name, own in task.items() if name != label)
    report["false_alarms"] = report["noise"] * negatives
    for leader in report["leaders"][1:]:
        leader["why_not"] = leader.get("why_not") or "runner-up"


def _as_condition(saved: Any) -> Condition:
    return pair_of(*saved[:3], negated=saved[3]) if isinstance(saved[2], Relation) else Count(*saved)


def _as_totals(task: _TaskTotals) -> TaskTotals:
    conditions = list(map(Count, task.patterns))
    return {
        name: Totals(own.sizes, dict(own.words), dict(zip(conditions, own.patterns, strict=True)), own.ceiling)
        for name, own in task.classes.items()
    }


def _rows(
    label: str, formulas: Sequence[Formula], counts: np.ndarray, first_measured: np.ndarray, tasks: Sequence[TaskTotals]
) -> Table:
    bounds, measured = Bounds(tasks, label), (np.arange(len(tasks)) >= first_measured[:, None])[..., None]
    hypotheses = [Hypothesis(label, formula) for formula in formulas]
    known = Table.bounded(hypotheses, np.where(measured, counts, 0), np.where(measured, counts, bounds.sizes))
    proved = bounds.rows(formulas, known)
    return Table.bounded(hypotheses, np.where(measured, counts, proved.low), np.where(measured, counts, proved.high))


def _as_held_now(table: Table, tasks: Sequence[TaskTotals], classes: list[str], vocabulary: Vocabulary) -> Table:
    """The earlier of two classes gets the best rules' negations. A flat table's rules go word by word."""
    if len(classes) == 2:
        leading = enumerate(table.hypotheses[:_ROWS_NEGATED])
        negated = {
            row: Rule(formula, vocabulary).clauses for row, each in leading for formula in opposite(each.formula)
        }
        rows, sizes = table.take(negated), Bounds(tasks, classes[1]).sizes
        hypotheses = [Hypothesis(classes[0], formula_of(formula)) for formula in negated.values()]
        table = table.with_rows(
            Table.bounded(hypotheses, (sizes - rows.high)[..., ::-1], (sizes - rows.low)[..., ::-1])
        )
    if is_flat(tasks):
        table = replace(table, hypotheses=tuple(Hypothesis(label, term_by_term(f)) for label, f in table.hypotheses))
    return table.take(sorted({each: row for row, each in reversed(list(enumerate(table.hypotheses)))}.values()))


def _hypotheses_of_version_1(saved: Json, tasks: Sequence[_TaskTotals]) -> _Hypotheses:
    columns = {
        name: np.frombuffer(decompressed(saved[name], _MOST_COLUMN_BYTES), dtype).astype(int)
        for name, dtype in _COLUMN_TYPES.items()
    }
    rules = [
        tuple(
            tuple((_PATTERNS[p], 1, "", False) for p in clause if p != _PADDING)
            for clause in rule
            if clause[0] != _NO_CLAUSE
        )
        for rule in columns["rules"].reshape(-1, 2, 3).tolist()
    ]
    formulas = [formula_of(map(_as_condition, clause) for clause in rule) for rule in rules]
    counts = np.stack([columns[name].reshape(len(formulas), len(tasks)) for name in ("alarms", "hits")], axis=2)
    sizes = np.array([[sum(task.classes[label].sizes.values()) for label in "01"] for task in tasks])
    kept = _worth_keeping(formulas, counts, sizes)
    return _Hypotheses(
        tuple(rules[row] for row in kept),
        counts[kept].ravel().tolist(),
        [None] * (len(kept) * len(tasks)),
        columns["measured_from"][kept].tolist(),
    )


def _worth_keeping(formulas: Sequence[Formula], counts: np.ndarray, sizes: np.ndarray) -> list[int]:
    """Version 1 held thousands of rules, most of them a shorter one with words that changed no count."""
    lengths = np.array([description_length(formula, CLEVR) for formula in formulas])
    scores = label_evidence(counts.sum(axis=1).clip(0, sizes.sum(axis=0)), sizes.sum(axis=0)) - lengths
    kept, alike = [0], defaultdict[bytes, list[set[Term]]](list)  # the first is the rule that it chose
    for row in np.argsort(-scores, kind="stable").tolist():
        words, others = words_in(formulas[row]), alike[counts[row].tobytes()]
        if len(kept) < _ROWS_KEPT and not any(other < words for other in others):
            kept.append(row)
            others.append(words)
    return kept


def _totals_of_version_1(task: Json) -> _TaskTotals:
    sizes = {size: scenes for size, scenes in enumerate(task["mix"]["sizes"]) if scenes}
    words: Counter[Word] = Counter()
    for kind, objects in enumerate(task["mix"]["kinds"]):
        words.update({Word(*word): objects for word in as_object(kind).items() if objects})
    positives = _ClassTotals(sizes, list(words.items()), task["hits"], 0)
    size = max(1, round(sum(size * scenes for size, scenes in sizes.items()) / max(sum(sizes.values()), 1)))
    return _TaskTotals(_PATTERNS, {"0": _negatives(task["negatives"], task["alarms"], size), "1": positives})


def _negatives(scenes: int, counts: list[int], size: int) -> _ClassTotals:
    """Their objects were not counted. The counts follow from the scenes that show each word, at the positives' size."""
    showing_pattern, words = dict(zip(_PATTERNS, counts, strict=True)), []
    for attribute, values in ATTRIBUTES.items():
        showing = np.array([showing_pattern[(Word(attribute, value),)] for value in values])
        shares = 1 - (1 - share(showing, scenes)) ** (1 / size)
        objects = np.maximum(showing, (share(shares, shares.sum()) * size * scenes).round())
        words += [(Word(attribute, value), int(count)) for value, count in zip(values, objects, strict=True) if count]
    return _ClassTotals({size: scenes}, words, counts, 0)
