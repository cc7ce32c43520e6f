"""Rules applied to percepts, and the CSV files that record it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from concon_rules.datasets.sources import Source
from concon_rules.induction.classifier import Classifier, truth_of
from concon_rules.induction.compatibility import Marks, check_scenes, require_columns, warn_of_marks
from concon_rules.logic.english.parser import rules_by_class
from concon_rules.logic.probability import RuleProbability
from concon_rules.logic.rule import Rule, explain, require_places
from concon_rules.runs.outputs import DETAILS
from concon_rules.scenes.labels import Label, class_name
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.tables import require_flat
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.files import csv_text, submission_text
from concon_rules.support.outputs import write_output
from concon_rules.support.progress import track

GivenRule = Rule | str | Mapping[Label, Rule | str] | None
_DETAILS_HEADER = ("ID", "TARGET", "probability", "reason", "rule", "rule_source")


@dataclass(frozen=True)
class Prediction:
    id: str
    label: Label
    probability: float  # that the rule holds; with more than two classes, of the class predicted
    reason: str
    witnesses: tuple[int, ...]  # positions of the objects that decide the rule
    verdict: str  # the class, and how sure, in words
    warning: str | None = None  # how the example is unlike those that were learned, such as "grayscale"


def with_user_rules(classifier: Classifier, given: GivenRule, vocabulary: Vocabulary) -> Classifier:
    """`given` is a rule. With more than two classes it names each rule's class: as a dict, or "cat: ...; dog: ..."."""
    if given is None:
        return classifier
    return replace(classifier, rules={**classifier.rules, **rules_by_class(given, classifier.classes, vocabulary)})


def check_percepts(classifier: Classifier, percepts: Sequence[Percept], *sources: Source) -> Marks:
    """Refuses what does not match the run, and warns of the examples that it marks. The sources are judged together."""
    listed = [source for source in sources if not source.images]
    for source in listed:
        check_columns(classifier, source)
    if not listed:  # a perceiver has its own words and units, and its images are inspected
        return {}
    where = some_of(list(dict.fromkeys(str(source.folder) for source in listed)), most=2)
    marks = check_scenes(classifier, [percept.scene for percept in percepts], where)
    names = [name for source in sources for name in source.names] if marks else []
    warn_of_marks(marks, names, where, "Their predictions may be wrong.")
    return marks


def check_columns(classifier: Classifier, source: Source) -> None:
    if source.is_flat:
        require_flat(next(iter(classifier.rules.values())).vocabulary, str(source.folder))
    if source.header:
        require_columns(classifier.rules.values(), source.header, str(source.folder))


def judge(
    classifier: Classifier, ids: Sequence[str], percepts: Sequence[Percept], marks: Marks | None = None
) -> list[Prediction]:
    holding, chances = _chances(classifier, percepts)
    each = enumerate(track(zip(ids, percepts, holding, chances, strict=True), "predicting", len(ids)))
    return [_prediction(classifier, *parts, (marks or {}).get(at)) for at, parts in each]


def guess(classifier: Classifier, ids: Sequence[str], percepts: Sequence[Percept]) -> list[Prediction]:
    """Only the labels: on a large table, wording the reasons takes longer than learning."""
    labels = (classifier.classes[at] for at in class_chances(classifier, percepts).argmax(axis=1))
    return [Prediction(name, label, math.nan, "", (), "") for name, label in zip(ids, labels, strict=True)]


def class_chances(classifier: Classifier, percepts: Sequence[Percept]) -> np.ndarray:
    """(examples, classes)."""
    return _chances(classifier, percepts)[1]


def _chances(classifier: Classifier, percepts: Sequence[Percept]) -> tuple[np.ndarray, np.ndarray]:
    """For each example, that each rule holds, and that it is of each class."""
    scenes, rules = [percept.scene for percept in percepts], list(classifier.rules.values())
    for rule in rules:
        require_places(rule, scenes)
    holding, probabilities = truth_of(rules, scenes).T.astype(float), list(map(RuleProbability, rules))
    for at, percept in enumerate(track(percepts, "applying the rule", len(percepts))):
        if not percept.is_given:
            holding[at] = [probability(percept) for probability in probabilities]
    return holding, classifier.probabilities(holding, scenes)


def _prediction(
    classifier: Classifier, name: str, percept: Percept, holding: np.ndarray, chances: np.ndarray, mark: str | None
) -> Prediction:
    label, several = classifier.classes[int(chances.argmax())], len(classifier.rules) > 1
    own = chances.argmax() if several else 0
    why, holds = explain(list(classifier.rules.values())[own], percept.scene), holding > 0.5
    reason = why.reason if holds[own] == why.holds else f"other readings together outweigh the best one ({why})"
    if several and not holds.any():
        reason = f"no class's rule holds, and this one comes nearest: {reason}"
    elif holds.sum() > 1:
        holders = [other for other, true in zip(classifier.classes, holds, strict=True) if true]
        reason = f"the rules of {some_of(holders, separator=' and ')} hold, and this one is the likeliest: {reason}"
    warning = str(percept.mismatch) if percept.mismatch else mark
    sureness = f"unreliable: {warning}" if warning else f"{chances.max():.0%} sure"
    verdict = f"{class_name(label, classifier.classes)} ({sureness})"
    probability = float(chances.max() if several else holding[0])
    return Prediction(name, label, probability, reason, why.witnesses, verdict, warning)


def write_labels(path: Path, predictions: Sequence[Prediction]) -> None:
    write_output(path, submission_text([p.id for p in predictions], [p.label for p in predictions]))


def write_details(path: Path, predictions: Sequence[Prediction], used: Classifier, learned: Classifier) -> None:
    def rule_and_source(label: Label) -> tuple[str, str]:
        whose = label if label in used.rules else next(iter(used.rules))
        return str(used.rules[whose]), "learned" if used.rules[whose] is learned.rules[whose] else "user"

    def marked_reason(prediction: Prediction) -> str:
        return f"WARNING ({prediction.warning}): {prediction.reason}" if prediction.warning else prediction.reason

    rules = {label: rule_and_source(label) for label in used.classes}
    rows = [(p.id, p.label, round(p.probability, 4), marked_reason(p), *rules[p.label]) for p in predictions]
    write_output(path, csv_text([_DETAILS_HEADER, *rows]))


def details_for(labels: Path, is_needed: bool) -> Path | None:
    """Where the details go unasked: beside the labels. Any left there describe other labels, so they are replaced."""
    beside = labels.with_suffix(".details.csv")
    if beside.is_file() and DETAILS.is_in(beside):
        return beside
    if is_needed and beside.exists():
        raise ConconError(f"The details go into {beside}, but that is another file of yours. Name one with --details.")
    return beside if is_needed else None
