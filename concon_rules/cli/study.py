"""The commands of a study: make a benchmark, run other people's methods on it, and write the report."""

from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

import concon_rules
from concon_rules.cli.console import DeviceOption, LabelsOption, OutOption, SeedOption, command_line, say, table
from concon_rules.cli.learn import default_data
from concon_rules.support.errors import ConconError
from concon_rules.support.text import byte_size, counted, spread

ScenarioOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which stream of tasks, where the data holds several.")
]
DataOption = Annotated[
    Path | None, typer.Option(metavar="DIR_OR_ZIP", help="The images. Default: ./data, or else the bundled sample.")
]
BackboneOption = Annotated[str, typer.Option(metavar="small|resnet18", help="The CNN, trained from scratch.")]
EpochsOption = Annotated[int, typer.Option(min=1, help="Of the CNN, on each task.")]
MirrorOption = Annotated[
    bool | None, typer.Option(help="Mirror training images at random. Default: in a scenario without left or right.")
]
_SUMMARIES = {
    "own_task_accuracy": "Own task",
    "average_accuracy": "Average",
    "forgetting": "Forgetting",
    "unconfounded_accuracy": "Unconfounded",
}
_LEAST_CONSISTENT_LISTED = 10


def generate(
    rule: Annotated[str, typer.Option(metavar="WORDS", help="The true rule.")],
    out: OutOption,
    confounder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS",
            help='Once a task, in order: any rule, or words for one of the rule\'s objects, as in "the cube is gray". '
            "Default: three tasks, of large, metal (flat: blue) and red.",
        ),
    ] = None,
    strength: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SHARE",
            help="The share of a task's examples on which its confounder agrees with the label. One value, or one a "
            "task, as in 0.9,0.8. Default: 1.",
        ),
    ] = None,
    label_noise: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of train and val labels that are flipped, up to 0.5.")
    ] = 0.0,
    scenario: Annotated[list[str] | None, typer.Option(metavar="strict|disjoint", help="Default: both.")] = None,
    train: Annotated[int, typer.Option(min=1, help="Training images a class and task.")] = 200,
    val: Annotated[int, typer.Option(min=0, help="Validation images a class and task.")] = 0,
    test: Annotated[int, typer.Option(min=0, help="Test images a class and task.")] = 40,
    unconfounded: Annotated[int, typer.Option(min=0, help="Unconfounded images in all.")] = 400,
    objects: Annotated[int, typer.Option(help="Objects a scene, 1 to 10.")] = 4,
    seed: SeedOption = 0,
    scenes_only: Annotated[bool, typer.Option("--scenes-only", help="Write scene JSON alone: no Blender.")] = False,
    world: Annotated[
        str, typer.Option(metavar="clevr|flat", help="CLEVR's solids, or flat shapes, which need no Blender.")
    ] = "clevr",
) -> None:
    """Make a new confounded benchmark in the Kaggle layout. Run it again to go on after an interruption.

    \b
    Example:
      concon-rules generate --rule "a sphere AND a cube" --confounder large --confounder red --out mine
    """
    made = concon_rules.generate(
        rule,
        out,
        confounders=confounder or None,
        scenarios=scenario or None,
        strength=strength or 1.0,
        label_noise=label_noise,
        train=train,
        val=val,
        test=test,
        unconfounded=unconfounded,
        objects=objects,
        seed=seed,
        scenes_only=scenes_only,
        world=world,
        on_reading=_echo,
    )
    say(f"Wrote {made.scenes:,} scenes to {made.data}, and the answers to {made.truth}.")
    command: list[str | Path] = ["concon-rules", "fit", "--scenario", made.scenarios[0], "--data", made.data]
    command += ["--labels", made.truth / "labels.csv"] if unconfounded else []
    say(f"Learn it with:\n  {command_line(*command, *['--use-scenes'] * scenes_only)}")


def _echo(reading: Any) -> None:
    """`reading` is the record of that name in what `concon_rules.generate` returns."""
    say(f"Rule: {reading.rule}")
    for task in reading.tasks:
        say(f"Confounder of {task.name}: {task.confounder}")
        if task.narrowed_rule:
            say(f"  on the rule's own objects: {task.narrowed_rule}")
        if task.agreeing < task.examples or task.flipped:
            say(
                f"  of {task.examples:,} training labels, {task.agreeing:,} agree with it "
                f"and {task.examples - task.flipped:,} with the rule"
            )


def compare(
    out: OutOption,
    scenario: ScenarioOption = None,
    data: DataOption = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="rules, naive, replay, ewc, joint, rmdn, igcl or in2; repeat. Default: all."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="How many seeds, counting from 0.")] = 1,
    labels: LabelsOption = None,
    backbone: BackboneOption = "small",
    epochs: EpochsOption = 15,
    mirror: MirrorOption = None,
    effort: Annotated[float, typer.Option(help="Multiplies the perceiver's training steps.")] = 1.0,
    confounder: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="What rmdn is told; repeat. Default, in a scenario: large, metal, red."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the jobs to this Dask cluster.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Run published methods beside ours. Run it again to add methods or seeds: finished jobs are kept.

    \b
    Example:
      concon-rules compare --scenario disjoint --method rules --method naive --seeds 3 --out sweep
    """
    from concon_rules import baselines

    comparison = baselines.compare(
        data or default_data(),
        scenario,
        out=out,
        methods=method,
        seeds=seeds,
        labels=labels,
        backbone=backbone,
        epochs=epochs,
        mirror=mirror,
        effort=effort,
        confounders=confounder,
        scheduler=scheduler,
        device=device,
    )
    if comparison.rows:
        _tell_methods(comparison.rows)
        say(f"Wrote {out / 'results.csv'}. `concon-rules report` adds confidence intervals.")
    if comparison.failures:
        raise ConconError(
            "\n  ".join(["These jobs failed. Mend the cause and repeat the command:", *comparison.failures])
        )


def _tell_methods(rows: list[dict[str, Any]]) -> None:
    """A line a method, with the mean over its seeds."""
    columns = {key: key.removeprefix("accuracy_") for key in rows[0] if key.startswith("accuracy_")} | _SUMMARIES
    sizes = {key: f"{examples:,}" for key, (_, examples) in rows[0]["counts"].items()}
    lines = [["Method", "Seeds", *columns.values(), "Memory", "Seconds", "Note"]]
    lines.append(["(test images)", "", *(sizes.get(key, "") for key in columns), "", "", ""])
    for method, jobs in groupby(rows, lambda row: row["method"]):
        seeds = list(jobs)
        figures = [spread(row[key] for row in seeds) for key in columns]
        costs = [byte_size(fmean(row["memory"] for row in seeds)), f"{fmean(row['seconds'] for row in seeds):.0f}"]
        notes = "; ".join(dict.fromkeys(row["note"] for row in seeds))
        lines.append([method, str(len(seeds)), *figures, *costs, notes])
    table(lines, indent="", last_is_text=True)


def consistency(
    out: OutOption,
    scenario: ScenarioOption = None,
    data: DataOption = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="The task to study. Default: the first.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Held-out runs at each of nine training ratios.")] = 3,
    backbone: BackboneOption = "small",
    epochs: EpochsOption = 8,
    mirror: MirrorOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Estimate C-scores on a task and the next, test predictors of them, and show the least consistent images.

    \b
    Example:
      concon-rules consistency --scenario strict --data data --task t0 --out cscores
    """
    from concon_rules import baselines

    result = baselines.consistency(
        data or default_data(),
        scenario,
        out=out,
        task=task,
        runs=runs,
        backbone=backbone,
        epochs=epochs,
        mirror=mirror,
        seed=seed,
        device=device,
    )
    places = [f"{where} {name}" for where, name in zip(("within", "on"), result["tasks"], strict=False)]
    rows = [[name, *("-" if rho is None else f"{rho:.2f}" for rho in row)] for name, row in result["spearman"].items()]
    table([["Spearman's correlation with C-scores", *places], *rows], indent="")
    least = result["least_consistent"][:_LEAST_CONSISTENT_LISTED]
    rows = [[f"{name}/{image}", f"{score:.2f}"] for name, image, score, _ in least]
    say()
    table([["Least consistent: check these labels", "C-score"], *rows], indent="")
    say(f"Wrote {out}: cscores.csv, least-consistent.png, consistency.json")


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="Folders that fit or compare wrote.")],
    out: OutOption,
) -> None:
    """Write report.html, with its tables as LaTeX and Markdown and its figures as PDF.

    \b
    Example:
      concon-rules report runs/strict runs/disjoint --out report
    """
    page, *others = concon_rules.report(runs, out)
    figures = sum(path.suffix == ".pdf" for path in others)
    say(f"Wrote {page}. Beside it: tables.tex, tables.md and {counted(figures, 'figure')} as PDF.")
