"""The learner's state as JSON values, and back."""

import base64
import zlib
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.coincidence import Mix
from concon_rules.induction.exemplars import Exemplar
from concon_rules.induction.parsing import parse_rule
from concon_rules.induction.records import Candidate, Dropped, Rival, TaskReport
from concon_rules.induction.rules import Rule
from concon_rules.induction.state import State
from concon_rules.induction.table import Table
from concon_rules.induction.task import Summary

_COLUMN_TYPES = {
    "rules": "<u2",
    "hits": "<u4",
    "alarms": "<u4",
    "chance": "<f4",
    "invariant": "?",
    "balanced": "?",
    "measured_from": "<u2",
}
_MOST_COLUMN_BYTES = 50_000_000


def plain(value: Any) -> Any:
    """A record as JSON values, with its rules in words."""
    if isinstance(value, Rule):
        return str(value)
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def read_report(saved: dict[str, Any]) -> TaskReport:
    def with_rule(record: dict[str, Any]) -> dict[str, Any]:
        return {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()} | {
            "rule": parse_rule(record["rule"])
        }

    nested: dict[str, Any] = {
        "shortcuts": tuple(map(parse_rule, saved["shortcuts"])),
        "leaders": tuple(Candidate(**with_rule(record)) for record in saved["leaders"]),
        "dropped": tuple(Dropped(**with_rule(record)) for record in saved["dropped"]),
        "rivals": tuple(Rival(**with_rule(record)) for record in saved["rivals"]),
    }
    return TaskReport(**saved | nested)


def dump_state(state: State) -> dict[str, Any]:
    return {
        "history": plain(state.history),
        "tasks": [asdict(summary) for summary in state.tasks],
        "buffer": plain(state.buffer),
        "hypotheses": {
            name: base64.b64encode(zlib.compress(column.astype(_COLUMN_TYPES[name]).tobytes())).decode()
            for name, column in state.table.columns().items()
        },
    }


def load_state(saved: dict[str, Any]) -> State:
    tasks = tuple(Summary(**summary | {"mix": Mix(**summary["mix"])}) for summary in saved["tasks"])
    columns = {
        name: np.frombuffer(
            zlib.decompressobj().decompress(base64.b64decode(saved["hypotheses"][name]), _MOST_COLUMN_BYTES), dtype
        )
        for name, dtype in _COLUMN_TYPES.items()
    }
    rows = len(columns["invariant"])
    shapes = {
        "rules": (rows, space.MAX_CLAUSES, space.MAX_PATTERNS),
        **dict.fromkeys(("invariant", "balanced", "measured_from"), (rows,)),
    }
    table = Table(**{name: column.reshape(shapes.get(name, (rows, len(tasks)))) for name, column in columns.items()})
    history = tuple(map(read_report, saved["history"]))
    if len(history) != len(tasks) or table.rules.max(initial=0) > space.FALSE:
        raise ValueError("its parts do not agree")
    return State(table, tasks, tuple(Exemplar(*exemplar) for exemplar in saved["buffer"]), history)
