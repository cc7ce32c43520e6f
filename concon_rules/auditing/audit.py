"""The public `audit`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from concon_rules.auditing import page
from concon_rules.auditing.examples import opened, prepared, read, reader_of
from concon_rules.auditing.predictions import predicted
from concon_rules.auditing.ranking import Counter
from concon_rules.auditing.results import (
    GROUPED,
    Results,
    errors_of,
    findings_of,
    named_groups,
    pictured_groups,
    smallest_groups,
)
from concon_rules.logic.language import Language, as_language
from concon_rules.logic.rule import Rule
from concon_rules.perception.custom import Perceiver
from concon_rules.perception.provider import StandardProvider
from concon_rules.reporting.page import save_report
from concon_rules.runs.records import Settings, as_detector, as_words
from concon_rules.support.containers import as_list
from concon_rules.support.files import StrPath, as_path

_PICTURED = 3  # findings


@dataclass(frozen=True, repr=False)
class Audit(Results):
    """What `audit` found. It prints as the command does."""

    files: list[Path] = field(default_factory=list)  # that were written, the page first

    def rows(self) -> list[dict[str, Any]]:
        """Those of `audit.csv`."""
        return page.finding_rows(self)

    def __repr__(self) -> str:
        return "\n".join(page.lines(self))


def audit(
    data: Any,
    scenario: str | None = None,
    out: StrPath | None = None,
    *,
    labels: Any = None,
    target: str | None = None,
    task_column: str | None = None,
    ignore: Sequence[str] | str | None = None,
    min_score: float | None = None,
    language: Language | str | None = None,
    detector: StrPath | None = None,
    words: Sequence[str] | str | None = None,
    perceiver: Perceiver | None = None,
    run: StrPath | None = None,
    predictions: Any = None,
    groups: Sequence[str | Rule] | str | Rule = (),
    device: str = "auto",
) -> Audit:
    """Rank what goes with each class of the training examples, in every task. `out` is a folder for a page and CSV.

    `data` and its options are as for `fit`, and it may also be a frame. `run` is a saved run that reads the images.
    `predictions` are a model's, for any labelled examples: a file, or a list beside a frame or images in memory.
    `groups` are conditions in words, or attributes, that are reported whatever their rank.
    """
    folder, path = (None if given is None else as_path(given, role) for given, role in ((out, "out"), (run, "run")))
    settings = Settings(
        scenario,
        None,
        target=target,
        task_column=task_column,
        ignore=as_list(ignore),
        min_score=0 if min_score is None else min_score,
        language=as_language(language),
        detector=None if detector is None else as_detector(detector),
        words=[] if words is None else as_words(words),
    )
    reader = reader_of(settings, StandardProvider(device, perceiver), path)
    dataset = opened(data, labels, settings, reader)
    classes = dataset.classes
    guesses = None if predictions is None else predicted(predictions, data, dataset, classes, target)
    reader = prepared(reader, dataset)

    examples = read(list(dataset.train.values()), classes, reader, settings.language)
    judged = guesses and read(guesses.sources, classes, reader, settings.language, examples.vocabulary)
    named = named_groups(as_list(groups), [examples, judged or examples], settings)
    counter = Counter(examples.scenes, examples.vocabulary, settings.language)
    findings = findings_of(examples, counter, named)
    leading = [finding.condition for finding in findings[:GROUPED]]
    errors = errors_of(examples, judged, guesses, settings.language, leading, named) if guesses and judged else None
    result = Audit(
        findings,
        smallest_groups(examples, counter, leading, named),
        errors,
        pictured_groups(examples, counter, findings[:_PICTURED]),
        classes,
        target,
        page.notes(dataset, reader.model.settings, errors),
    )
    if folder is None:
        return result
    save_report(folder, files := page.files(result, examples, judged), "audit")
    return replace(result, files=[folder / name for name in files])
