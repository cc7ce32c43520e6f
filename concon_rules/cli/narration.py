"""A run's progress and result, in words."""

from typing import TYPE_CHECKING, Any

from concon_rules.cli.console import say, table
from concon_rules.support.formatting import byte_size, counted, percent

if TYPE_CHECKING:
    from concon_rules.induction.records import TaskReport
    from concon_rules.runs.run import Run

_NOTABLE_NOISE = 0.03


def tell_task(run: "Run", number: int = -1) -> None:
    report, metrics = run.learner.history_[number], run.metrics()
    record = metrics["tasks"][number]
    sizes = [f"{own['examples']:,} of class {name}" for name, own in record["training_score"]["by_class"].items()]
    sizes = sizes or [f"{report.positives:,} positives", f"{report.negatives:,} negatives"]
    say(f"Task {report.task} ({record['name']}): {', '.join(sizes)}")
    if quality := record["quality"]:
        usual = max(quality["object_counts"], key=quality["object_counts"].get)
        share = percent(quality["object_counts"][usual] / quality["images"])
        confident = percent(quality["confident_share"])
        say(f"  perception: {confident} of objects confident; {usual} objects in {share} of images")
    for part in report.parts:
        if report.by_class:
            say(f"  class {part.label} against the others")
        _tell_hypotheses(part, "    " if report.by_class else "  ")
    say(f"  outcome so far: {report.outcome}\n")


def _tell_hypotheses(report: "TaskReport", indent: str) -> None:
    added = f" ({report.added:,} of them new)" if report.added else ""
    say(f"{indent}hypotheses: {report.before:,} before, {report.after:,} after{added}")
    rows = [["leading rules (* best evidence), errors on task", *map(str, range(report.task + 1))]]
    for rank, candidate in enumerate(report.leaders):
        errors = [("~" if at < candidate.measured_from else "") + percent(e) for at, e in enumerate(candidate.errors)]
        rows.append([("  " if rank else "* ") + str(candidate.rule), *errors])
    table(rows, indent)
    if report.shortcuts:
        say(f"{indent}{'shortcut' if report.task else 'rule or shortcut'}: {'; '.join(map(str, report.shortcuts))}")
    for dropped in report.dropped:
        say(f"{indent}dropped {dropped}")


def tell_rule(run: "Run") -> None:
    metrics = run.metrics()
    if doubts := metrics["perception_doubts"]:
        say(f"No rule can be trusted: the images do not look like CLEVR to this run ({doubts[0]}).")
        say(f"Look at {run.path / 'perception.png'}. Best attempt: {metrics['rule']}")
        return
    for part in run.learner.history_[-1].parts:
        _tell_verdict(run, part, "" if metrics["classes"] == [0, 1] else f" for class {part.label}")


def _tell_verdict(run: "Run", report: "TaskReport", whose: str) -> None:
    from concon_rules.induction.language import as_language
    from concon_rules.logic.english import scene_in_words

    if report.outcome == "nothing fits":
        searched = as_language(run.learner.language)
        say(f"Nothing fits{whose} among the {searched} that were searched. Best attempt: {report.rule}")
        say(f"  It gets {percent(report.noise)} of the training examples wrong; {report.misfit}.")
    elif report.outcome == "tie":
        say(f"Rule{whose}, for now: {report.rule}\n  This is a tie. The tasks so far cannot tell it from:")
        for rival in report.rivals:
            scene = scene_in_words(rival.settling_scene, run.learner.vocabulary_, places=True)
            say(f"    {rival.rule}  (settled by a scene of: {scene})")
    else:
        say(f"Rule{whose}: {report.rule}")
        if report.noise >= _NOTABLE_NOISE:
            say(f"  It gets {percent(report.noise)} of the training examples wrong, which is taken to be noise.")


def tell_figures(metrics: dict[str, Any]) -> None:
    last, memory = metrics["tasks"][-1], metrics["memory"]
    if split := next((task["split"] for task in reversed(metrics["tasks"]) if task["split"]), None):
        rows = [[f"  after task {at}", *map(percent, row)] for at, row in enumerate(metrics["accuracy"])]
        table([[f"Accuracy on the {split} set of", *metrics["task_names"]], *rows], indent="")
    if not last["scores"] and metrics["unconfounded_accuracy"] is None:
        say("There was no test set to score after the last task. `concon-rules evaluate` scores one.")
    if metrics["unconfounded_accuracy"] is not None:
        examples = "scenes" if metrics["settings"]["from_objects"] else "images"
        say(f"Accuracy on the unconfounded {examples}: {percent(metrics['unconfounded_accuracy'])}")
    if last["scene_scores"]:
        tell_perception(last["scene_scores"])
    if metrics["settings"]["use_scenes"]:
        say("This run trained on scene JSON, which is outside the challenge's rules.")
    kept = f"{counted(memory['exemplars'], 'exemplar')}, {byte_size(memory['bytes'])}"
    say(f"Memory between tasks: {kept} (weights aside)")


def tell_perception(scores: dict[str, float]) -> None:
    figures = ", ".join(f"{name.replace('_', ' ')} {percent(value)}" for name, value in scores.items())
    say(f"Perception against the scene JSON: {figures}")
