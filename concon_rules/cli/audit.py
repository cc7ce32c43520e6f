"""The command that audits data, or a model, for shortcuts."""

from pathlib import Path
from typing import Annotated

import typer

import concon_rules
from concon_rules.cli.console import (
    DetectorOption,
    DeviceOption,
    IgnoreOption,
    LabelsOption,
    MinScoreOption,
    TargetOption,
    TaskColumnOption,
    WordsOption,
    say,
)
from concon_rules.cli.study import ScenarioOption


def audit(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Images, annotations or a table, as for fit --data.")],
    scenario: ScenarioOption = None,
    labels: LabelsOption = None,
    target: TargetOption = None,
    task_column: TaskColumnOption = None,
    ignore: IgnoreOption = None,
    detector: DetectorOption = None,
    words: WordsOption = None,
    min_score: MinScoreOption = None,
    run: Annotated[Path | None, typer.Option("--run", metavar="RUN", help="Read the images as this run does.")] = None,
    language: Annotated[
        str | None, typer.Option(metavar="LIMITS", help="Narrow the conditions tried, as in words=1,halves=no.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="A model's output (ID,TARGET) for labelled examples.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS", help="Also report this condition, or each value of this attribute; may be repeated."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a page and audit.csv here.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Rank what goes with each class in every task, and find what a model's errors depend on.

    \b
    Example:
      concon-rules audit faces.csv --target blond_hair --predictions model.csv --group male --out audit

    \b
    For photographs:
      concon-rules audit photos --detector facebook/detr-resnet-50 --out audit
    """
    result = concon_rules.audit(
        data,
        scenario,
        out,
        labels=labels,
        target=target,
        task_column=task_column,
        ignore=ignore,
        min_score=min_score,
        language=language,
        detector=detector,
        words=words,
        run=run,
        predictions=predictions,
        groups=group or (),
        device=device,
    )
    say(f"{result}\n")
    names = ", ".join(file.name for file in result.files)
    say(f"Wrote {out}: {names}" if out else "--out DIR writes a page with a plot and examples, and all rows as CSV.")
