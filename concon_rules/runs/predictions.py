"""A rule applied to percepts, and the CSV files that record it."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from concon_rules.files import write_file
from concon_rules.induction.explaining import explain
from concon_rules.induction.probability import RuleProbability
from concon_rules.induction.rules import Rule
from concon_rules.percepts import Percept


@dataclass(frozen=True)
class Prediction:
    id: str
    label: int
    probability: float  # that the rule holds
    reason: str
    witnesses: tuple[int, ...]  # positions of the objects that match the rule's patterns

    @property
    def verdict(self) -> str:
        sureness = self.probability if self.label else 1 - self.probability
        return f"{'positive' if self.label else 'negative'} ({sureness:.0%} sure)"


def judge(rule: Rule, ids: Sequence[str], percepts: Sequence[Percept]) -> list[Prediction]:
    probability_of = RuleProbability(rule)
    predictions = []
    for name, percept in zip(ids, percepts, strict=True):
        probability, why = probability_of(percept.presence, percept.beliefs), explain(rule, percept.kinds)
        label = probability > 0.5
        reason = why.reason if label == why.holds else f"other readings together outweigh the best one ({why})"
        predictions.append(Prediction(name, int(label), probability, reason, why.witnesses))
    return predictions


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    def as_text(cell: object) -> object:
        """A spreadsheet would run these as formulas."""
        risky = isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r"))
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    write_file(path, text.getvalue())


def write_submission(path: Path, ids: Sequence[str], labels: Sequence[int]) -> None:
    write_csv(path, [("ID", "TARGET"), *zip(ids, labels, strict=True)])


def write_details(path: Path, predictions: Sequence[Prediction], rule: Rule, source: str) -> None:
    rows = [(p.id, p.label, round(p.probability, 4), p.reason, str(rule), source) for p in predictions]
    write_csv(path, [("ID", "TARGET", "probability", "reason", "rule", "rule_source"), *rows])
