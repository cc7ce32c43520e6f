"""A learner as JSON in today's format, and back. `migrations` brings earlier formats to it."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeInt, TypeAdapter

from concon_rules.induction.memory.constraints import Correction
from concon_rules.induction.memory.exemplars import Exemplar
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.memory.totals import TaskTotals, Totals
from concon_rules.induction.stream import State
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.logic.conditions import Condition
from concon_rules.logic.formulas import conditions_of, description_length, formula_of
from concon_rules.logic.language import Language
from concon_rules.logic.saving import SavedCondition, SavedTerm
from concon_rules.scenes.labels import Label
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError
from concon_rules.support.records import MALFORMED, Amount, Tally

FORMAT_VERSION = 4
REMEDY = "Give what to_json returned."
_MOST_UNPACKED_BYTES = 200_000_000

HISTORY, CORRECTIONS = TypeAdapter(tuple[TaskReport, ...]), TypeAdapter(tuple[Correction, ...])
_REPORT: TypeAdapter[TaskReport | None] = TypeAdapter(TaskReport | None)


class Saved(NamedTuple):
    buffer_size: int
    vocabulary: Vocabulary | None
    language: Language | None
    state: State | None


@dataclass(frozen=True)
class _ClassTotals:
    sizes: dict[NonNegativeInt, Tally]
    words: list[tuple[SavedTerm, Tally]]
    counts: list[Tally]  # one for each of the task's conditions
    ceiling: Tally
    doubt: Amount


@dataclass(frozen=True)
class _TaskTotals:
    conditions: list[NonNegativeInt]
    classes: dict[str, _ClassTotals]


@dataclass(frozen=True)
class _Counts:
    """The bulk of a learner, which is compressed. A condition is written once, and elsewhere by its number."""

    conditions: list[SavedCondition]
    tasks: list[_TaskTotals]
    hypotheses: list[tuple[str, list[list[NonNegativeInt]]]]
    arrays: dict[str, list[int | FiniteFloat]]  # the table's, flattened task by task


@dataclass(frozen=True)
class _State:
    vocabulary: Vocabulary
    classes: tuple[Label, ...]
    history: list[Any]  # read once the vocabulary is known
    buffer: tuple[Exemplar, ...]
    counts: str
    corrections: tuple[Any, ...]  # these two also wait for the vocabulary
    unrevised: Any
    columns: tuple[str, ...]


@dataclass(frozen=True)
class _Learner:
    format_version: Annotated[int, Field(strict=True, ge=FORMAT_VERSION, le=FORMAT_VERSION)]
    buffer_size: NonNegativeInt
    vocabulary: Vocabulary | None
    language: Language | None
    state: _State | None


_LEARNER, _COUNTS = TypeAdapter(_Learner), TypeAdapter(_Counts)


def dump_learner(saved: Saved) -> str:
    state = _dump_state(saved.state) if saved.state else None
    record = _Learner(FORMAT_VERSION, saved.buffer_size, saved.vocabulary, saved.language, state)
    return _compact(_LEARNER.dump_python(record))


def parse_learner(text: str | bytes) -> Any:
    with _reading():
        return json.loads(text.lstrip("\ufeff") if isinstance(text, str) else text)


def load_learner(content: Any) -> Saved:
    with _reading():
        record = _LEARNER.validate_python(content)
        state = _checked(_load_state(record.state)) if record.state else None
    return Saved(record.buffer_size, record.vocabulary, record.language, state)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise ConconError(f"This is not a saved RuleLearner ({cause}). {REMEDY}") from error


def _checked(state: State) -> State:
    """What types cannot say: that every report has a rule, and speaks of the tasks that there were by then."""
    if not state.history or len(state.history) != len(state.tasks) or len(state.classes) < 2:
        raise ValueError("its parts do not agree")
    for hypothesis in state.table.hypotheses:
        description_length(hypothesis.formula, state.vocabulary)  # fails on an attribute that the vocabulary lacks
        if not (hypothesis.formula and all(hypothesis.formula)):
            raise ValueError("a hypothesis is empty")
    last = len(state.history) - 1
    for task, summary in [*enumerate(state.history), (last, state.unrevised or state.history[last])]:
        for report in (summary, *summary.by_class):
            by_task: list[tuple] = [c.errors for c in report.leaders]
            by_task += [s.strengths for s in report.shortcut_strengths + report.correlates]
            has_its_tasks = all(len(figures) == task + 1 for figures in by_task) and all(
                0 <= dropped.contradicted_by <= task for dropped in report.dropped
            )
            if not (report.task == task and report.leaders and has_its_tasks):
                raise ValueError(f"the report of task {task} does not fit its place")
    return state


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def packed(value: Any) -> str:
    return base64.b64encode(zlib.compress(_compact(value).encode(), 9)).decode()


def decompressed(text: str, most_bytes: int) -> bytes:
    return zlib.decompressobj().decompress(base64.b64decode(text), most_bytes)


def unpacked(text: str) -> Any:
    return json.loads(decompressed(text, _MOST_UNPACKED_BYTES))


def _dump_state(state: State) -> _State:
    history = list(HISTORY.dump_python(state.history, exclude_defaults=True))
    revisions = CORRECTIONS.dump_python(state.corrections), _REPORT.dump_python(state.unrevised, exclude_defaults=True)
    return _State(
        state.vocabulary,
        state.classes,
        history,
        state.buffer,
        dump_counts(state.tasks, state.table),
        *revisions,
        state.columns,
    )


def dump_counts(totals: Sequence[TaskTotals], table: Table) -> str:
    counted = [list(next(iter(task.values())).conditions) for task in totals]
    asked = conditions_of(tuple(clause for each in table.hypotheses for clause in each.formula))
    conditions = list(dict.fromkeys(condition for some in (*counted, asked) for condition in some))
    number = {condition: at for at, condition in enumerate(conditions)}.__getitem__

    def of_class(own: Totals, listed: list[Condition]) -> _ClassTotals:
        counts = [own.conditions[condition] for condition in listed]
        return _ClassTotals(dict(own.sizes), list(own.words.items()), counts, own.ceiling, own.doubt)

    tasks = [
        _TaskTotals(list(map(number, listed)), {name: of_class(own, listed) for name, own in task.items()})
        for task, listed in zip(totals, counted, strict=True)
    ]
    hypotheses = [(label, [[*map(number, clause)] for clause in formula]) for label, formula in table.hypotheses]
    arrays = table.arrays() | {"high": table.high - table.low}  # mostly zeros, which pack well
    flat = {name: _listed(array.T.ravel()) for name, array in arrays.items()}
    return packed(_COUNTS.dump_python(_Counts(conditions, tasks, hypotheses, flat)))


def _listed(array: np.ndarray) -> list[int | float]:
    """Evidence and excused errors have one decimal."""
    return (array.astype(float).round(1) if array.dtype.kind == "f" else array).tolist()


def _load_state(saved: _State) -> State:
    tasks, table = _load_counts(_COUNTS.validate_python(unpacked(saved.counts)))
    return State(
        saved.vocabulary,
        saved.classes,
        tasks,
        table,
        saved.buffer,
        HISTORY.validate_python(saved.history, context=saved.vocabulary),
        CORRECTIONS.validate_python(saved.corrections, context=saved.vocabulary),
        _REPORT.validate_python(saved.unrevised, context=saved.vocabulary),
        saved.columns,
    )


def _load_counts(saved: _Counts) -> tuple[tuple[TaskTotals, ...], Table]:
    condition = saved.conditions.__getitem__

    def of_class(own: _ClassTotals, listed: list[int]) -> Totals:
        counts = dict(zip(map(condition, listed), own.counts, strict=True))
        return Totals(own.sizes, dict(own.words), counts, own.ceiling, own.doubt)

    tasks = tuple({name: of_class(own, task.conditions) for name, own in task.classes.items()} for task in saved.tasks)
    hypotheses = [Hypothesis(label, formula_of(map(condition, c) for c in rule)) for label, rule in saved.hypotheses]
    arrays = {
        name: np.array(saved.arrays[name], like.dtype).reshape(*like.shape[:0:-1], len(hypotheses)).T
        for name, like in Table.empty(len(tasks)).arrays().items()
    }
    return tasks, Table(tuple(hypotheses), **arrays | {"high": arrays["low"] + arrays["high"]})
