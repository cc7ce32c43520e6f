"""Read what a report is made from."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from concon_rules import parse_rule
from concon_rules.errors import ConconError, warn
from concon_rules.files import read_json
from concon_rules.runs.evidence import evidence_path
from concon_rules.runs.run import Run


@dataclass(frozen=True)
class RunView:
    name: str
    metrics: dict[str, Any]
    exhibits: list[list[dict[str, Any]]]  # for each task

    @property
    def settings(self) -> dict[str, Any]:
        return self.metrics["settings"]

    @property
    def stream(self) -> tuple[str, ...]:
        """Equal for runs that learned the same tasks in the same way, whatever their seed and buffer size."""
        ways = (self.settings[key] for key in ("scenario", "effort", "use_scenes"))
        return *map(str, ways), *(task["fingerprint"] for task in self.metrics["tasks"])

    def dropped(self) -> list[dict[str, Any]]:
        """Each dropped hypothesis, with an `exhibit` that contradicts it: if possible, one not yet shown."""
        records: list[dict[str, Any]] = []
        for record in (record for report in self.metrics["history"] for record in report["dropped"]):
            rule, shown = parse_rule(record["rule"]), [earlier["exhibit"] for earlier in records]
            kept = (e for e in self.exhibits[record["contradicted_by"]] if e["role"] == "counterexample")
            telling = (e for e in kept if rule.holds(e["objects"]) != (e["label"] == "positive"))
            records.append(record | {"exhibit": min(telling, key=shown.count, default=None)})
        return records


def read_sources(paths: Sequence[Path]) -> tuple[list[RunView], list[dict[str, Any]]]:
    """The runs and the comparisons among some folders. A folder given twice counts once."""
    runs, comparisons = [], []
    folders = {path.resolve(): path for path in paths}
    for resolved, path in folders.items():
        if (path / "comparison.json").exists():
            comparisons.append(_read_comparison(path / "comparison.json"))
        else:
            unique = sum(other.name == resolved.name for other in folders) == 1
            runs.append(_read_run(path, resolved.name if unique else str(path)))
    return runs, comparisons


def _read_comparison(path: Path) -> dict[str, Any]:
    remedy = "Repeat the compare command, which writes it anew."
    comparison = read_json(path, remedy)
    if not (isinstance(comparison, dict) and comparison.get("rows") and comparison.get("scenario")):
        raise ConconError(f"{path} holds no finished job. {remedy}")
    return comparison


def _read_run(path: Path, name: str) -> RunView:
    metrics = Run.open(path).metrics()
    return RunView(name, metrics, [_read_exhibits(evidence_path(path, task)) for task in range(len(metrics["tasks"]))])


def _read_exhibits(path: Path) -> list[dict[str, Any]]:
    try:
        exhibits = read_json(path, "")
        for exhibit in exhibits:
            base64.b64decode(exhibit["jpeg"] or "", validate=True)
        return exhibits
    except (ValueError, KeyError, TypeError):
        warn(f"{path} is missing or damaged, so the report lacks that task's pictures.")
        return []
