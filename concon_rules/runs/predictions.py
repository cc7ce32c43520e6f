"""A rule applied to percepts, and the CSV files that record it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from concon_rules.datasets.examples import Examples
from concon_rules.datasets.sources import Entry
from concon_rules.files import write_csv
from concon_rules.induction.explaining import explain
from concon_rules.induction.probability import RuleProbability
from concon_rules.induction.rules import Rule
from concon_rules.percepts import Percept
from concon_rules.runs.records import Score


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


def write_details(path: Path, predictions: Sequence[Prediction], rule: Rule, source: str) -> None:
    rows = [(p.id, p.label, round(p.probability, 4), p.reason, str(rule), source) for p in predictions]
    write_csv(path, [("ID", "TARGET", "probability", "reason", "rule", "rule_source"), *rows])


@dataclass(frozen=True)
class Case:
    file: Entry
    label: int
    percept: Percept
    prediction: Prediction


def cases_of(rule: Rule, examples: Examples, percepts: Sequence[Percept]) -> list[Case]:
    predictions = judge(rule, [file.name for file in examples.files], percepts)
    return [Case(*parts) for parts in zip(examples.files, examples.labels or [], percepts, predictions, strict=True)]


def score_of(cases: Sequence[Case]) -> Score:
    return Score.of([case.label for case in cases], [case.prediction.label for case in cases])
