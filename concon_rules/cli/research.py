"""The commands for a study: report, generate, compare and consistency."""

from pathlib import Path
from typing import Annotated

import typer

from concon_rules.cli.console import DeviceOption, LabelsOption, say, table
from concon_rules.cli.learning import DataOption, ScenarioOption, default_data
from concon_rules.cli.shell import command_line
from concon_rules.support.errors import ConconError

OutOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
BackboneOption = Annotated[str, typer.Option(metavar="small|resnet18", help="The CNN, trained from scratch.")]
EpochsOption = Annotated[int, typer.Option(min=1, help="Of the CNN, on each task.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
_CHALLENGE_CONFOUNDERS = ["large", "metal", "red"]
_FLAT_CONFOUNDERS = ["large", "blue", "red"]


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="Folders that fit or compare wrote.")],
    out: OutOption,
) -> None:
    """Write report.html, with its tables as LaTeX and Markdown and its figures as PDF.

    \b
    Example:
      concon-rules report runs/strict runs/disjoint --out report
    """
    from concon_rules.reporting.writing import write_report

    written = write_report(runs, out)
    say(f"Wrote {out / 'report.html'}. Beside it: {', '.join(name for name in written if name != 'report.html')}")


def generate(
    rule: Annotated[str, typer.Option(metavar="WORDS", help="The true rule.")],
    out: OutOption,
    confounder: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Once a task, in order. Default: large, metal (flat: blue), red."),
    ] = None,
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
    from concon_rules.datasets.layout import SCENARIOS
    from concon_rules.generation import benchmark

    scenarios = list(dict.fromkeys(scenario or SCENARIOS))
    confounders = confounder or (_FLAT_CONFOUNDERS if world == "flat" else _CHALLENGE_CONFOUNDERS)
    sizes = train, val, test, unconfounded, objects
    recipe = benchmark.Recipe(rule, confounders, scenarios, *sizes, seed, scenes_only, world)
    say(f"Wrote {benchmark.generate(recipe, out):,} scenes to {out / 'concon'}, and the answers to {out / 'truth'}.")
    command: list[str | Path] = ["concon-rules", "fit", "--scenario", scenarios[0], "--data", out / "concon"]
    say(f"Learn it with:\n  {command_line(*command, *['--use-scenes'] * scenes_only)}")


def compare(
    scenario: ScenarioOption,
    out: OutOption,
    data: DataOption = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="rules, naive, replay, ewc, joint, rmdn, igcl or in2; repeat. Default: all."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="How many seeds, counting from 0.")] = 1,
    labels: LabelsOption = None,
    backbone: BackboneOption = "small",
    epochs: EpochsOption = 15,
    effort: Annotated[float, typer.Option(help="Multiplies the most that the CNN may train.")] = 1.0,
    confounder: Annotated[
        list[str] | None, typer.Option(metavar="WORDS", help="What rmdn is told; repeat. Default: large, metal, red.")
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
    from concon_rules.baselines import comparison, methods
    from concon_rules.baselines.jobs import Sweep
    from concon_rules.datasets.layout import SAMPLE, check_scenario
    from concon_rules.reporting.tables import comparison_table

    check_scenario(scenario)
    names, source = methods.expand(method or ()), data or default_data() or SAMPLE
    told = tuple(confounder or _CHALLENGE_CONFOUNDERS)
    sweep = Sweep(source.absolute(), out.absolute(), scenario, backbone, epochs, effort, told, device)
    result, failures = comparison.compare(sweep, names, seeds, labels, scheduler)
    if result["rows"]:
        summary = comparison_table(result)
        table([summary.header, *summary.rows], indent="", last_is_text=True)
        say(f"Wrote {out / 'results.csv'}")
    if failures:
        raise ConconError("\n  ".join(["These jobs failed. Mend the cause and repeat the command:", *failures]))


def consistency(
    scenario: ScenarioOption,
    out: OutOption,
    data: DataOption = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="The task to study. Default: the first.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Held-out runs at each of nine training ratios.")] = 3,
    backbone: BackboneOption = "small",
    epochs: EpochsOption = 8,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Estimate C-scores on a task and the next, test predictors of them, and show the least consistent images.

    \b
    Example:
      concon-rules consistency --scenario strict --data data --task t0 --out cscores
    """
    from concon_rules.baselines.consistency import study
    from concon_rules.baselines.plain import Setup
    from concon_rules.datasets.layout import SAMPLE, check_scenario, find_dataset
    from concon_rules.support.devices import choose_device

    check_scenario(scenario)
    source = data or default_data() or SAMPLE
    dataset = find_dataset(source, scenario)
    result = study(dataset, task, Setup(backbone, epochs, choose_device(device)), runs, seed, out)
    places = [f"{where} {name}" for where, name in zip(("within", "on"), result["tasks"], strict=False)]
    rows = [[name, *("-" if rho is None else f"{rho:.2f}" for rho in row)] for name, row in result["spearman"].items()]
    table([["Spearman's correlation with C-scores", *places], *rows], indent="")
    least = [[f"{name}/{image}", f"{score:.2f}"] for name, image, score, _ in result["least_consistent"][:10]]
    say()
    table([["Least consistent: check these labels", "C-score"], *least], indent="")
    say(f"Wrote {out}: cscores.csv, least-consistent.png, consistency.json")
