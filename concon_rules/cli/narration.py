"""A run's progress and result, in words."""

from typing import TYPE_CHECKING, Any

from concon_rules.cli.console import say, table
from concon_rules.formatting import byte_size, counted, percent, scene_in_words

if TYPE_CHECKING:
    from concon_rules.runs.run import Run


def tell_task(run: "Run", number: int = -1) -> None:
    report, record = run.learner.history_[number], run.metrics()["tasks"][number]
    say(f"Task {report.task} ({record['name']}): {report.positives:,} positives, {report.negatives:,} negatives")
    if quality := record["quality"]:
        usual = max(quality["object_counts"], key=quality["object_counts"].get)
        share = percent(quality["object_counts"][usual] / quality["images"])
        confident = percent(quality["confident_share"])
        say(f"  perception: {confident} of objects confident; {usual} objects in {share} of images")
    added = f" ({report.added:,} of them new)" if report.added else ""
    say(f"  hypotheses: {report.before:,} before, {report.after:,} after{added}")
    rows = [["leading rules (* best evidence), errors on task", *map(str, range(report.task + 1))]]
    for rank, candidate in enumerate(report.leaders):
        errors = [("~" if at < candidate.measured_from else "") + percent(e) for at, e in enumerate(candidate.errors)]
        rows.append([("  " if rank else "* ") + str(candidate.rule), *errors])
    table(rows)
    if report.shortcuts:
        say(f"  {'shortcut' if report.task else 'rule or shortcut'}: {'; '.join(map(str, report.shortcuts))}")
    for dropped in report.dropped:
        say(f"  dropped {dropped}")
    say(f"  outcome so far: {report.outcome}\n")


def tell_rule(run: "Run") -> None:
    last, doubts = run.learner.history_[-1], run.metrics()["perception_doubts"]
    if doubts:
        say(f"No rule can be trusted: the images do not look like CLEVR to this run ({doubts[0]}).")
        say(f"Look at {run.path / 'perception.png'}. Best attempt: {run.rule}")
    elif last.outcome == "nothing fits":
        say(f"Nothing fits among rules of up to 2 clauses of 3 patterns. Best attempt: {run.rule}")
        say(f"  It gets {percent(last.noise)} of the training examples wrong; {last.misfit}.")
    elif last.outcome == "tie":
        say(f"Rule, for now: {run.rule}\n  This is a tie. The tasks so far cannot tell it from:")
        for rival in last.rivals:
            say(f"    {rival.rule}  (settled by a scene of: {scene_in_words(rival.settling_scene)})")
    else:
        say(f"Rule: {run.rule}")


def tell_figures(metrics: dict[str, Any]) -> None:
    last, memory = metrics["tasks"][-1], metrics["memory"]
    if split := next((task["split"] for task in reversed(metrics["tasks"]) if task["split"]), None):
        rows = [[f"  after task {at}", *map(percent, row)] for at, row in enumerate(metrics["accuracy"])]
        table([[f"Accuracy on the {split} set of", *metrics["task_names"]], *rows], indent="")
    if not last["scores"]:
        say("There was no test set to score after the last task. `concon-rules evaluate` scores one.")
    if metrics["unconfounded_accuracy"] is not None:
        say(f"Accuracy on the unconfounded images: {percent(metrics['unconfounded_accuracy'])}")
    if last["scene_scores"]:
        tell_perception(last["scene_scores"])
    if metrics["settings"]["use_scenes"]:
        say("This run trained on scene JSON, which is outside the challenge's rules.")
    kept = f"{counted(memory['exemplars'], 'exemplar')}, {byte_size(memory['bytes'])}"
    say(f"Memory between tasks: {kept} (weights aside)")


def tell_perception(scores: dict[str, float]) -> None:
    figures = ", ".join(f"{name.replace('_', ' ')} {percent(value)}" for name, value in scores.items())
    say(f"Perception against the scene JSON: {figures}")
