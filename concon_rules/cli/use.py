"""The commands that use a saved run."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import concon_rules
from concon_rules.cli.console import DeviceOption, LabelsOption, MinScoreOption, RuleOption, RunArgument, say, table
from concon_rules.cli.learn import tell_result, tell_task
from concon_rules.support.errors import ConconError
from concon_rules.support.text import counted, percent

ImagesArgument = Annotated[
    Path, typer.Argument(metavar="IMAGES", help="An image, a folder or zip of images, or a file of objects.")
]


def _given_by_user(rules: int) -> str:
    return "given by you, not learned" + (", for the classes that you named" if rules > 1 else "")


def evaluate(
    run: RunArgument,
    data: Annotated[Path, typer.Option(metavar="PATH", help="The data set whose test examples to score.")],
    labels: LabelsOption = None,
    rule: RuleOption = None,
    score_scenes: Annotated[bool, typer.Option("--score-scenes", help="Score perception against scene JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Write the scores here too.")] = None,
    record: Annotated[bool, typer.Option("--record", help="Save the scores in the run, for its report.")] = False,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score a run as it now stands, without changing it unless you give --record.

    \b
    Example:
      concon-rules evaluate runs/strict --data data
    """
    opened = concon_rules.Run.open(run, device, min_score=min_score)
    result = opened.evaluate(data, rule=rule, labels=labels, score_scenes=score_scenes, record=record, out=out)
    origin = "as you corrected it" if opened.learner.corrections_ else "learned"
    classes = opened.summary.classes
    whose = f" for class {classes[1]}" if len(classes) == 2 and classes != [0, 1] else ""
    say(f"Rule{whose} ({origin if rule is None else _given_by_user(len(opened.rules))}): {result['rule']}")
    say(opened.describe_scores(result))
    if record:
        say(f"Recorded the scores in {run}.")
    if out:
        say(f"Wrote {out}")


def predict(
    run: RunArgument,
    images: ImagesArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The Kaggle file to write: ID,TARGET.")],
    details: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="A second file, with probabilities, reasons and the rule.")
    ] = None,
    rule: RuleOption = None,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Label images and write a Kaggle file. With --rule, the details file is always written, to record it.

    \b
    Example:
      concon-rules predict runs/strict data/concon.zip/unconf --out predictions.csv --details why.csv
    """
    opened = concon_rules.Run.open(run, device, min_score=min_score)
    predictions, metrics = opened.predict(images, rule, out=out, details=details), opened.summary
    if rule is None:
        say(opened.describe_rule(briefly=True))
    else:
        say(f"Rule ({_given_by_user(len(opened.rules))}): {predictions.rule}")
    counts = Counter(prediction.label for prediction in predictions)
    shares = ", ".join(f"{counts[label]:,} of class {label}" for label in metrics.classes)
    shares = f"{counts[1]:,} positive" if metrics.classes == [0, 1] else shares
    say(f"Wrote {out}: {counted(len(predictions), 'row')}, {shares}")
    if predictions.details:
        say(f"Wrote {predictions.details}")
    if metrics.settings.data is None:
        say("This run learned the bundled sample, not the challenge's images. Do not submit its predictions.")


def perceive(
    run: RunArgument,
    images: ImagesArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The CLEVR scene JSON to write.")],
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the 16 least certain images, with their objects.")
    ] = None,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """List the objects in images, and say how sure the run is of them.

    \b
    Example:
      concon-rules perceive runs/strict data/concon.zip/unconf --out scenes.json --sheet least-certain.png
    """
    quality = concon_rules.Run.open(run, device, min_score=min_score).perceive(images, out=out, sheet=sheet).quality
    confident, counts = percent(quality["confident_share"]), quality["object_counts"]
    say(f"Wrote {out}: {counted(quality['images'], 'scene')}, {confident} of objects confident")
    table([["objects in an image", *counts], ["images", *map(str, counts.values())]])
    if sheet:
        say(f"Wrote {sheet}")


def explain(
    run: RunArgument,
    images: Annotated[
        list[Path] | None, typer.Argument(metavar="IMAGE", help="Images to explain. Leave out to explain the rule.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the objects, marking the rule's.")] = None,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Say how the rule was chosen, or why it is true or false of some images.

    \b
    Example:
      concon-rules explain runs/strict data/concon.zip/unconf/test/t0/image_1.png --out why.png
    """
    if out and not images:
        raise ConconError("--out draws the images named before it. Name some.")
    opened = concon_rules.Run.open(run, device, min_score=min_score)
    if not images:
        for number in range(len(opened.learner.history_)):
            tell_task(opened, number)
        tell_result(opened)
        return
    explanations = opened.explain(*images, out=out)
    say("\n\n".join([opened.describe_rule(briefly=True), *explanations]))
    if out:
        say(f"\nWrote {out}")
