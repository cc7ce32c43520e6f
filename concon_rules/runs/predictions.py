"""Rules applied to percepts, and the CSV files that record it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from concon_rules.datasets.sources import Source
from concon_rules.induction.classifier import Classifier
from concon_rules.logic.english.parser import rules_by_class
from concon_rules.logic.probability import RuleProbability
from concon_rules.logic.rule import Rule, check_scenes, explain, require_columns, require_places
from concon_rules.scenes.labels import Label, class_name
from concon_rules.scenes.percepts import Percept
from concon_rules.scenes.tables import require_flat
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.files import read_bytes, write_csv, write_submission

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
    warning: str | None = None  # how the image is unlike the run's world, such as "grayscale"


def with_user_rules(classifier: Classifier, given: GivenRule, vocabulary: Vocabulary) -> Classifier:
    """`given` is a rule. With more than two classes it names each rule's class: as a dict, or "cat: ...; dog: ..."."""
    if given is None:
        return classifier
    return replace(classifier, rules={**classifier.rules, **rules_by_class(given, classifier.classes, vocabulary)})


def check_percepts(classifier: Classifier, percepts: Sequence[Percept], *sources: Source) -> None:
    """Not for the test sets within `fit`, which may hold the words of tasks yet to come."""
    for source in sources:
        if source.flat_header:
            require_flat(next(iter(classifier.rules.values())).vocabulary, str(source.folder))
            require_columns(classifier.rules.values(), source.flat_header, str(source.folder))
    check_scenes(classifier.rules.values(), [percept.scene for percept in percepts])


def judge(classifier: Classifier, ids: Sequence[str], percepts: Sequence[Percept]) -> list[Prediction]:
    scenes, rules = [percept.scene for percept in percepts], list(classifier.rules.values())
    for rule in rules:
        require_places(rule, scenes)
    holding = np.array([list(map(RuleProbability(rule), percepts)) for rule in rules]).T
    chances = classifier.probabilities(holding, scenes)
    return [_prediction(classifier, *parts) for parts in zip(ids, percepts, holding, chances, strict=True)]


def _prediction(
    classifier: Classifier, name: str, percept: Percept, holding: np.ndarray, chances: np.ndarray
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
    warning = percept.mismatch and str(percept.mismatch)
    sureness = f"unreliable: {warning}" if warning else f"{chances.max():.0%} sure"
    verdict = f"{class_name(label, classifier.classes)} ({sureness})"
    probability = float(chances.max() if several else holding[0])
    return Prediction(name, label, probability, reason, why.witnesses, verdict, warning)


def write_labels(path: Path, predictions: Sequence[Prediction]) -> None:
    write_submission(path, [prediction.id for prediction in predictions], [p.label for p in predictions])


def write_details(path: Path, predictions: Sequence[Prediction], used: Classifier, learned: Classifier) -> None:
    def rule_and_source(label: Label) -> tuple[str, str]:
        whose = label if label in used.rules else next(iter(used.rules))
        return str(used.rules[whose]), "learned" if used.rules[whose] is learned.rules[whose] else "user"

    def marked_reason(prediction: Prediction) -> str:
        return f"WARNING ({prediction.warning}): {prediction.reason}" if prediction.warning else prediction.reason

    rules = {label: rule_and_source(label) for label in used.classes}
    rows = [(p.id, p.label, round(p.probability, 4), marked_reason(p), *rules[p.label]) for p in predictions]
    write_csv(path, [_DETAILS_HEADER, *rows])


def details_for(labels: Path, is_needed: bool) -> Path | None:
    """Where the details go unasked: beside the labels. Any left there describe other labels, so they are replaced."""
    beside, header = labels.with_suffix(".details.csv"), f"{','.join(_DETAILS_HEADER)}\n".encode()
    if beside.is_file() and read_bytes(beside, "Move it away.").startswith(header):
        return beside
    if is_needed and beside.exists():
        raise ConconError(
            f"--rule is recorded in {beside}, but that is another file of yours. Name one with --details."
        )
    return beside if is_needed else None
