"""The commands that learn."""

import re
from contextlib import suppress
from itertools import count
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
    RunArgument,
    TargetOption,
    TaskColumnOption,
    WordsOption,
    command_line,
    say,
)
from concon_rules.support.errors import ConconError, some_of
from concon_rules.support.files import visible_entries
from concon_rules.support.text import counted

_RUNS = Path("runs")


def default_data() -> Path | None:
    """./data if it holds a folder or a zip, or else None, for the bundled sample."""
    if any(entry.is_dir() or entry.suffix.lower() == ".zip" for entry in visible_entries(Path("data"))):
        return Path("data")
    say("Nothing in ./data, so this uses the bundled sample: our own renders, not the challenge's images.")
    say("For the real data, accept the challenge's rules on kaggle.com, then run:")
    say("  kaggle competitions download concon -p data\n")
    return None


def tell_task(run: "concon_rules.Run", number: int = -1) -> None:
    say(run.describe_task(number) + "\n")


def tell_result(run: "concon_rules.Run") -> None:
    if world := run.summary.world:
        say(f"World, {world.description}")
    say(run.describe_rule())
    say(run.describe_scores())


def fit(
    scenario: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Which stream of tasks, where the data holds several: strict or disjoint."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A folder or zip of images; a table in CSV, xlsx, Parquet or JSON Lines; or annotations in COCO's, "
            "Pascal VOC's, YOLO's or CLEVR's format. "
            "Default: ./data, or else the bundled sample.",
        ),
    ] = None,
    labels: LabelsOption = None,
    target: TargetOption = None,
    task_column: TaskColumnOption = None,
    ignore: IgnoreOption = None,
    detector: DetectorOption = None,
    words: WordsOption = None,
    min_score: MinScoreOption = None,
    order: Annotated[
        str | None, typer.Option(metavar="TASKS", help="Every task once, as in t2,t0,t1. Default: as in the data.")
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="LIMITS", help="Narrow or widen the rules searched, as in clauses=2,negation=no."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Where to save. Default: new, under runs/.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same run. Default: 0.")] = None,
    buffer_size: Annotated[
        int | None, typer.Option(help="The most images of which anything is kept between tasks. Default: 10.")
    ] = None,
    effort: Annotated[float | None, typer.Option(help="Multiplies the CNN's training steps. Default: 1.")] = None,
    world: Annotated[
        str | None,
        typer.Option(
            metavar="auto|clevr|learn",
            help="The camera, sizes, colours and shapes: CLEVR's, or learned from the images. "
            "Default: auto, which takes CLEVR's where the images fit it.",
        ),
    ] = None,
    continual: Annotated[
        bool, typer.Option("--continual", help="Learn a file's tasks one at a time, as images always are.")
    ] = False,
    use_scenes: Annotated[
        bool, typer.Option("--use-scenes", help="Train on scene JSON. Outside the challenge's rules.")
    ] = False,
    score_scenes: Annotated[bool, typer.Option("--score-scenes", help="Score perception against scene JSON.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with --out, or the newest run under runs/, with its own settings.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Learn the tasks in order, print the rule and write a Kaggle submission.

    \b
    Example:
      concon-rules fit --scenario strict --data data/concon.zip --out runs/strict

    \b
    For a table:
      concon-rules fit --data penguins.csv --target species

    \b
    For photographs:
      concon-rules fit --data photos --detector facebook/detr-resnet-50
    """
    name = re.sub(r"\W+", "-", scenario or "")
    folder = out or (_newest_run(name) if resume else _new_run(name or "run"))
    try:
        if resume and concon_rules.Run.is_begun(folder):
            say(f"Resuming {folder}.\n")
        elif resume and not data:
            raise ConconError(f"{folder} holds nothing to resume. Check --out, or leave out --resume to begin.")
        else:
            data = data or default_data()
        run = concon_rules.fit(
            data,
            scenario,
            folder,
            labels=labels,
            target=target,
            task_column=task_column,
            ignore=ignore,
            min_score=min_score,
            order=order,
            language=language,
            seed=seed,
            buffer_size=buffer_size,
            effort=effort,
            world=world,
            detector=detector,
            words=words,
            continual=continual,
            use_scenes=use_scenes,
            score_scenes=score_scenes,
            device=device,
            resume=resume,
            on_task=tell_task,
        )
    finally:
        if out is None and not resume and not any(folder.iterdir()):
            folder.rmdir()
    tell_result(run)
    _tell_files(run)


def _tell_files(run: "concon_rules.Run") -> None:
    out, metrics = run.path, run.summary
    settings = metrics.settings
    names = ("model", "metrics.json", "perception.png", "labels.csv", "labels.details.csv", "sample-predictions.csv")
    say(f"Wrote {out}: " + ", ".join(name for name in names if (out / name).exists()))
    if settings.data is None:
        say("These predictions are for the bundled sample. They are not a Kaggle submission.")
    elif not settings.scenario or settings.from_objects or settings.detector:
        say("`concon-rules predict` labels new data, and `concon-rules report` draws the run.")
    elif not (out / "labels.csv").exists():
        say("The data has no unconfounded images, so there is no submission. `concon-rules predict` writes one.")
    elif metrics.perception_doubts or metrics.outcome == "nothing fits":
        say(f"{out / 'labels.csv'} follows only the best attempt at a rule, so do not rely on it.")
    elif doubt := metrics.tasks[-1].unconfounded_doubt:
        say(f"The unconfounded images were not read well ({doubt}), so do not rely on {out / 'labels.csv'}.")
    elif metrics.unconfounded_accuracy is None and not settings.use_scenes:
        options = "-f", out / "labels.csv", "-m", f"concon-rules {settings.scenario}"
        say("If this is the challenge's data, submit with:")
        say(f"  kaggle competitions submit concon {command_line(*options)}")


def _new_run(scenario: str) -> Path:
    """Making the folder claims its name, even against another fit that starts at the same moment."""
    _RUNS.mkdir(exist_ok=True)
    for path in (_RUNS / f"{scenario}-{number}" for number in count(1)):
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _newest_run(scenario: str) -> Path:
    runs = list(_RUNS.glob(f"{scenario or '*'}-*/"))
    if not runs:
        raise ConconError(
            f"There is no {scenario + ' ' if scenario else ''}run under {_RUNS}/ to resume. Name one with --out."
        )
    return max(runs, key=lambda path: path.stat().st_mtime)


def update(
    run: RunArgument,
    task: Annotated[
        Path, typer.Argument(metavar="TASK", help="A folder with a folder for each class, or a file of objects.")
    ],
    data: Annotated[Path | None, typer.Option(metavar="DIR_OR_ZIP", help="Score this data's test sets after.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="The task's labels (ID,TARGET), if it has none.")
    ] = None,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Learn one more task. If it is interrupted, run it again. `revise --undo` takes it back.

    \b
    Example:
      concon-rules update runs/strict data/strict/train/images/t3
    """
    updated = concon_rules.Run.open(run, device, min_score=min_score)
    known = len(updated.learner.history_)
    updated.update(task, data, labels=labels)
    for number in range(known, len(updated.learner.history_)):
        tell_task(updated, number)
    tell_result(updated)
    say(f"Saved {run}. `concon-rules revise --undo` takes this update back.")
    tasks = updated.summary.tasks
    if tasks[known - 1].unconfounded:
        say("The unconfounded accuracy was from before this task. `concon-rules evaluate --record` scores it anew.")
    if (run / "labels.csv").exists():
        say(f"{run / 'labels.csv'} is from before this task. `concon-rules predict` writes a new one.")


def revise(
    run: RunArgument,
    shortcut: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS", help='Rule out a word or pattern; may be repeated. For one class: "CLASS: WORDS".'
        ),
    ] = None,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help='Settle a tie with this rule. Among several classes: "CLASS: WORDS".'),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last correction or update.")] = False,
) -> None:
    """Correct a run with what you know. It chooses its rule again, without training.

    \b
    Example:
      concon-rules revise runs/hans --shortcut gray
    """
    if undo == bool(shortcut or rule):
        raise ConconError(
            "Give --shortcut or --rule to make a correction, or --undo alone to take back the last change."
        )
    revised = concon_rules.Run.open(run)
    earlier = revised.summary
    before = earlier.rule
    if undo:
        revised.undo()
        tasks = [task.name for task in earlier.tasks[len(revised.summary.tasks) :]]
        say(f"Undone: the update with {some_of(tasks)}." if tasks else f"Undone: you {earlier.corrections[-1]}.")
    else:
        revised.revise(shortcut=shortcut, rule=_joined(rule or [], len(revised.rules)))
    say(revised.describe_rule())
    metrics = revised.summary
    say(f"Saved {run}. " + ("The rule has not changed." if metrics.rule == before else f"The rule was: {before}"))
    last = metrics.tasks[-1]
    if metrics.scored_rule != metrics.rule and (last.scores or last.unconfounded):
        say("The saved accuracies are of an earlier rule. `concon-rules evaluate --record` saves those of this one.")
    for predictions in (run / "labels.csv", run / "sample-predictions.csv"):
        if metrics.rule != before and predictions.exists():
            say(f"{predictions} is from before this change. `concon-rules predict` writes a new one.")


def _joined(rules: list[str], classes_with_rules: int) -> str | None:
    if len(rules) > classes_with_rules:
        raise ConconError(f"This run has {counted(classes_with_rules, 'rule')}. Give --rule once for each at most.")
    return "; ".join(rules) or None
