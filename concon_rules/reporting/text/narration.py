"""The lines that the commands print: how a run learned each task, what it concluded, and its scores."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

from concon_rules.induction.verdict.records import TaskReport
from concon_rules.reporting.estimates import CONFIDENCE
from concon_rules.reporting.text import wording
from concon_rules.reporting.text.wording import group_in_words, in_words, interval_in_words, leak_in_words, stale_scores
from concon_rules.runs.evaluation import Evaluation
from concon_rules.runs.metrics import Metrics
from concon_rules.runs.records import Score
from concon_rules.support.text import aligned, byte_size, counted, percent


def task_lines(metrics: Metrics, number: int) -> Iterator[str]:
    report, record = metrics.history[number], metrics.tasks[number]
    sizes = [f"{own['examples']:,} of class {name}" for name, own in record.training_score.by_class.items()]
    sizes = sizes or [f"{report.positives:,} positives", f"{report.negatives:,} negatives"]
    yield f"Task {report.task} ({record.name}): {', '.join(sizes)}"
    if quality := record.quality:
        usual = max(quality.object_counts, key=quality.object_counts.__getitem__)
        share = percent(quality.object_counts[usual] / quality.images)
        confident = percent(quality.confident_share)
        yield f"  perception: {confident} of objects confident; {counted(int(usual), 'object')} in {share} of images"
    if agreement := record.agreement:
        steps = record.training_steps
        trained = f"after {steps:,} training steps" if steps else "without training"
        yield f"  agreement with geometry: {agreement}, {trained}"
    for part in report.parts:
        if report.by_class:
            yield f"  class {part.label} against the others"
        yield from _hypotheses(part, "    " if report.by_class else "  ")
    yield f"  outcome so far: {wording.outcome_of(report.outcome, report.task, metrics.corrections)}"


def _hypotheses(report: TaskReport, indent: str) -> Iterator[str]:
    rows = [["leading rules, and their errors on", *(f"task {number}" for number in range(report.task + 1)), ""]]
    rows += [
        [f"  {report.said(c.rule)}", *wording.errors_of(c), wording.standing_of(c, report)] for c in report.leaders
    ]
    yield from aligned(rows, indent, last_is_text=True)
    if any(candidate.measured_from for candidate in report.leaders):
        yield f"{indent}  {wording.ESTIMATE_NOTE}"
    for shortcut in (shortcut for shortcut in report.shortcut_strengths if report.task in shortcut.tasks):
        name = "possible shortcut" if wording.is_undecided(shortcut, report) else "shortcut"
        strength = f"right {percent(shortcut.strengths[report.task])} of the time in this task"
        yield f"{indent}{name}: {report.said(shortcut.rule)}, {strength}"
    if report.shortcuts and not report.shortcut_strengths:
        yield f"{indent}predicts this task by itself: {'; '.join(map(report.said, report.shortcuts))}"
    for dropped in report.dropped:
        by = "the counts kept from task" if dropped.contradicted_by < report.task else "task"
        why = f"contradicted by {by} {dropped.contradicted_by} ({dropped.errors})"
        yield f"{indent}dropped {report.said(dropped.rule)}: {why}"


def rule_lines(metrics: Metrics, run: Path, briefly: bool) -> Iterator[str]:
    """`briefly` leaves out the evidence and the advice."""
    if problem := wording.perception_problem(metrics):
        yield f"No rule can be trusted: {problem[0]}. {problem[1]}"
        yield f"Look at {run / 'perception.png'}. Best attempt: {metrics.rule}"
        return
    parts = metrics.history[-1].parts
    for part in parts:
        yield from _verdict(metrics, part)
        if not briefly:
            yield from _evidence(part)
    if len(metrics.tasks) > 1 and metrics.settings.from_objects and not briefly:
        yield f"The tasks were learned {wording.regime(metrics)}."
    yield from wording.caveats(metrics)
    if corrections := metrics.corrections:
        made = "; ".join(wording.correction_in_words(correction, parts) for correction in corrections)
        yield f"Your corrections, of which `concon-rules revise --undo` takes back the last: {made}"
    elif any(part.outcome == "tie" for part in parts) and not briefly:
        yield "Another task may settle a tie. If you know the rule or the shortcut, tell `concon-rules revise`."


def _verdict(metrics: Metrics, report: TaskReport) -> Iterator[str]:
    (label, rule), *others = wording.headings(report, metrics.classes)
    whose, errors = (
        "" if label is None else f" for class {label}",
        wording.training_errors(report, metrics.history[-1].parts),
    )
    if report.outcome == "nothing fits":
        searched = metrics.settings.language
        yield f"Nothing fits{whose} among the {searched} that were searched. Best attempt: {rule}"
        yield f"  {errors}"
        yield f"  Why it does not fit: {report.misfit}."
        return
    yield f"Rule{whose}{', for now' * (report.outcome == 'tie')}: {rule}"
    yield from (f"Rule for class {other}: {text}" for other, text in others)
    if report.settled_by_user:
        yield "  You chose it, and no task contradicts it."
    yield f"  {errors}"
    if report.rivals:
        yield "  This is a tie, so it may be a shortcut. The tasks so far cannot tell it from:"
    for rival in report.rivals:
        yield f"    {report.said(rival.rule)}\n      {wording.how_to_settle(rival, report)}"


def _evidence(report: TaskReport) -> Iterator[str]:
    if report.grounds and not report.misfit:
        yield "  Why each part is there" + ", if this is the rule" * (report.outcome == "tie") + ":"
        rows = [[ground.name, wording.reason_in_rule(ground)] for ground in report.grounds]
        yield from aligned(rows, "    ", last_is_text=True)
    if report.refuted and not report.misfit:
        yield "  Left out:"
        yield from aligned([[ground.name, ground.reason] for ground in report.refuted], "    ", last_is_text=True)
    for title, listed in (("Shortcuts", report.shortcut_strengths), ("Correlates", report.correlates)):
        rows = [[f"{title}, and how often each is right in", *(f"task {n}" for n in range(report.task + 1)), ""]]
        rows += [[f"  {report.said(s.rule)}", *map(percent, s.strengths), wording.role_of(s, report)] for s in listed]
        yield from aligned(rows, last_is_text=True) if listed else ()


def score_lines(metrics: Metrics) -> Iterator[str]:
    last, memory = metrics.tasks[-1], metrics.memory
    examples = "images" if last.quality else "scenes"
    if not last.scores and not last.unconfounded:
        yield "There was no test set to score after the last task. `concon-rules evaluate` scores one."
    elif note := stale_scores(metrics):
        yield note
    yield from _accuracy_matrix(metrics, examples)
    yield from _worst_group(last.scores)
    if metrics.settings.is_val_unused:
        yield "The val split was not used: test takes its place."
    if unconfounded := last.unconfounded:
        yield f"Accuracy on the unconfounded {examples}: {in_words(*unconfounded.counts)}"
        yield from _worst_group({"unconfounded": unconfounded})
    if leak := leak_in_words(metrics):
        yield leak
    yield from _perception(last.scene_scores)
    if metrics.settings.use_scenes:
        yield "This run trained on scene JSON, which is outside the challenge's rules."
    if metrics.settings.detector:
        yield wording.detector_in_words(metrics.settings)
    kept = f"{counted(memory.exemplars, 'exemplar')}, {byte_size(memory.bytes)}"
    yield f"Memory between tasks: {kept} (weights aside)"


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    scores = evaluation.scores
    classes = next(iter(scores.values())).counts_by_class
    rows = [[f"{evaluation.split or 'test'} set", "accuracy", *(f"{name} right" for name in classes)]]
    for name, score in scores.items():
        by_class = [f"{right}/{examples}" for right, examples in score.counts_by_class.values()]
        rows.append([name, in_words(*score.counts), *by_class])
    yield from aligned(rows)
    yield from _worst_group(scores)
    yield from _perception(evaluation.perception)


def _accuracy_matrix(metrics: Metrics, examples: str) -> Iterator[str]:
    """The test sets' sizes stand below the rows that share them: an update may have brought other sets."""
    tasks, names = metrics.tasks, metrics.task_names

    def cell(score: Score | None) -> str:
        if score is None:
            return "-"
        right, total = score.counts
        return f"{percent(right / total)} ({interval_in_words(right, total)})"

    def sizes_after(number: int) -> list[str]:
        scores = tasks[number].scores
        return [f"{scores[name].counts[1]:,}" if name in scores else "-" for name in names]

    if not (split := next((task.split for task in reversed(tasks) if task.split), None)):
        return
    rows = [["", *names]]
    for sizes, numbers in groupby(range(len(tasks)), sizes_after):
        rows += [[f"after task {at}", *(cell(tasks[at].scores.get(name)) for name in names)] for at in numbers]
        if set(sizes) != {"-"}:
            rows.append([f"{split} {examples}", *sizes])
    yield f"Accuracy on each task's {split} set ({CONFIDENCE:.0%} CI)"
    yield from aligned(rows)


def _worst_group(scores: Mapping[str, Score]) -> Iterator[str]:
    """Of all these sets together."""
    if groups := [(group, name) for name, score in scores.items() for group in score.groups]:
        worst, name = min(groups, key=lambda pair: pair[0].standing)
        members = group_in_words(worst, scores[name]) + f" in {name}" * (len(scores) > 1)
        yield f"  worst group, {members}: {in_words(worst.right, worst.examples)}"


def _perception(scores: dict[str, float] | None) -> Iterator[str]:
    if scores:
        figures = ", ".join(f"{name.replace('_', ' ')} {percent(value)}" for name, value in scores.items())
        yield f"Perception against the scene JSON: {figures}"
