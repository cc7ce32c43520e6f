"""Open a learner that was saved in an earlier format.

Those kept estimates among their counts, and rules only for the later of two classes. What was measured is taken over,
and the rest is bounded anew from the totals.

Format 1 has CLEVR's words and the classes 0 and 1. A rule is two clauses of three pattern numbers, and an object is
the number of its kind.
"""

import base64
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter

from concon_rules.induction.language import description_length
from concon_rules.induction.memory.bounds import Bounds
from concon_rules.induction.memory.constraints import opposite
from concon_rules.induction.memory.exemplars import Exemplar
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals, Totals, is_flat
from concon_rules.induction.model.evidence import label_evidence, share
from concon_rules.induction.stream import State
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.logic.conditions import (
    Condition,
    Count,
    Formula,
    Pattern,
    formula_of,
    pattern_of,
    word_by_word,
    words_in,
)
from concon_rules.logic.rule import Rule
from concon_rules.scenes.labels import Label
from concon_rules.scenes.scene import Scene, Thing
from concon_rules.scenes.vocabulary import ATTRIBUTES, CLEVR, Vocabulary, Word, as_object
from concon_rules.support.records import Tally

_PATTERNS = [
    pattern_of(Word(*word) for word in zip(ATTRIBUTES, values, strict=True) if word[1])
    for values in product(*(("", *values) for values in ATTRIBUTES.values()))
    if any(values)
]
_PADDING, _NO_CLAUSE = len(_PATTERNS), len(_PATTERNS) + 1
_COLUMN_TYPES = {"rules": "<u2", "hits": "<u4", "alarms": "<u4", "measured_from": "<u2"}
_MOST_COLUMN_BYTES = 50_000_000
_ROWS_KEPT, _ROWS_NEGATED = 250, 60


@dataclass(frozen=True)
class _ClassTotals:
    sizes: dict[NonNegativeInt, Tally]
    words: list[tuple[Word, Tally]]
    patterns: list[Tally]  # a count for each of the task's
    ceiling: Tally


@dataclass(frozen=True)
class _TaskTotals:
    patterns: list[Pattern]
    classes: dict[str, _ClassTotals]


@dataclass(frozen=True)
class _Hypotheses:
    formulas: tuple[Formula, ...]
    low: list[int]  # the scenes accepted, flattened
    given_cue: list[float | None]
    first_measured: list[NonNegativeInt]


@dataclass(frozen=True)
class _Counts:
    tasks: list[_TaskTotals]
    hypotheses: dict[str, _Hypotheses]


def counts_of_format_3(
    content: Any, classes: Sequence[Label], vocabulary: Vocabulary
) -> tuple[tuple[TaskTotals, ...], Table]:
    """And of format 2, which has the same."""
    saved = TypeAdapter(_Counts).validate_python(content)

    def of_class(own: _ClassTotals, patterns: list[Pattern]) -> Totals:
        return Totals(
            own.sizes, dict(own.words), dict(zip(map(Count, patterns), own.patterns, strict=True)), own.ceiling
        )

    tasks = tuple({name: of_class(own, task.patterns) for name, own in task.classes.items()} for task in saved.tasks)
    table = Table.empty(len(tasks))
    for label, own in saved.hypotheses.items():
        shape = len(own.formulas), len(tasks)
        rows = _rows(label, own.formulas, np.reshape(own.low, (*shape, 2)), np.array(own.first_measured), tasks)
        beyond_cue = np.nan_to_num(np.array(own.given_cue, float)).reshape(shape).clip(0).round(1)
        table = table.with_rows(replace(rows, beyond_cue=beyond_cue))
    return tasks, _as_held_now(table, tasks, list(map(str, classes)), vocabulary)


def from_format_1(saved: dict[str, Any], history: tuple[TaskReport, ...]) -> State:
    buffer = tuple(
        Exemplar(task, str(int(label)), Scene(tuple(Thing(as_object(kind)) for kind in kinds)))
        for task, label, kinds in saved["buffer"]
    )
    tasks = tuple(map(_totals, saved["tasks"]))
    packed = {name: base64.b64decode(saved["hypotheses"][name]) for name in _COLUMN_TYPES}
    columns = {
        name: np.frombuffer(zlib.decompressobj().decompress(packed[name], _MOST_COLUMN_BYTES), dtype).astype(int)
        for name, dtype in _COLUMN_TYPES.items()
    }
    formulas = [
        formula_of([Count(_PATTERNS[p]) for p in clause if p != _PADDING] for clause in rule if clause[0] != _NO_CLAUSE)
        for rule in columns["rules"].reshape(-1, 2, 3).tolist()
    ]
    counts = np.stack([columns[name].reshape(len(formulas), len(tasks)) for name in ("alarms", "hits")], axis=2)
    kept = _worth_keeping(formulas, counts, Bounds(tasks, "1").sizes)
    table = _rows("1", [formulas[row] for row in kept], counts[kept], columns["measured_from"][kept], tasks)
    return State(CLEVR, (0, 1), tasks, _as_held_now(table, tasks, ["0", "1"], CLEVR), buffer, history)


def _worth_keeping(formulas: Sequence[Formula], counts: np.ndarray, sizes: np.ndarray) -> list[int]:
    """Format 1 held thousands of rules, most of them a shorter one with words that changed no count."""
    lengths = np.array([description_length(formula, CLEVR) for formula in formulas])
    scores = label_evidence(counts.sum(axis=1).clip(0, sizes.sum(axis=0)), sizes.sum(axis=0)) - lengths
    kept, alike = [0], defaultdict[bytes, list[set[Word]]](list)  # the first is the rule that it chose
    for row in np.argsort(-scores, kind="stable").tolist():
        words, others = words_in(formulas[row]), alike[counts[row].tobytes()]
        if len(kept) < _ROWS_KEPT and not any(other < words for other in others):
            kept.append(row)
            others.append(words)
    return kept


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
        table = replace(table, hypotheses=tuple(Hypothesis(label, word_by_word(f)) for label, f in table.hypotheses))
    return table.take(sorted({each: row for row, each in reversed(list(enumerate(table.hypotheses)))}.values()))


def _totals(task: dict[str, Any]) -> dict[str, Totals]:
    sizes = {size: scenes for size, scenes in enumerate(task["mix"]["sizes"]) if scenes}
    words: Counter[Word] = Counter()
    for kind, objects in enumerate(task["mix"]["kinds"]):
        words.update({Word(*word): objects for word in as_object(kind).items() if objects})
    patterns: list[Condition] = list(map(Count, _PATTERNS))
    in_positives, in_negatives = (dict(zip(patterns, task[key], strict=True)) for key in ("hits", "alarms"))
    positives = Totals(sizes, dict(words), in_positives, 0)
    return {"0": _negatives(task["negatives"], in_negatives, positives), "1": positives}


def _negatives(scenes: int, counts: Mapping[Condition, int], positives: Totals) -> Totals:
    """Their objects were not counted. The counts follow from the scenes that show each word, at the positives' size."""
    size = max(1, round(positives.objects / max(positives.scenes, 1)))
    words: dict[Word, int] = {}
    for attribute, values in ATTRIBUTES.items():
        showing = np.array([counts[Count((Word(attribute, value),))] for value in values])
        shares = 1 - (1 - share(showing, scenes)) ** (1 / size)
        objects = np.maximum(showing, (share(shares, shares.sum()) * size * scenes).round())
        words |= {Word(attribute, value): int(count) for value, count in zip(values, objects, strict=True) if count}
    return Totals({size: scenes}, words, counts, 0)
