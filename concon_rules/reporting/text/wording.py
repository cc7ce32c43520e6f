"""The parts of a verdict, and the accuracies, that the commands and the report tell in the same words."""

from collections.abc import Iterable, Sequence
from operator import sub

from concon_rules.induction.memory.constraints import Correction
from concon_rules.induction.verdict.records import Candidate, Ground, Rival, Shortcut, TaskReport
from concon_rules.logic.english.parser import OTHERWISE
from concon_rules.logic.english.writer import scene_in_words
from concon_rules.logic.formulas import conditions_of
from concon_rules.logic.rule import Rule
from concon_rules.perception.doubts import diagnosis
from concon_rules.reporting.estimates import CONFIDENCE, interval
from concon_rules.runs.metrics import Metrics
from concon_rules.runs.records import Group, Score, Settings
from concon_rules.scenes.inference import may_be_personal
from concon_rules.scenes.labels import BINARY, Label
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.text import counted, percent, public_path

ESTIMATE_NOTE = "~ marks an estimate: the rule first came up after that task had ended"
_BALANCED = 2 / 3  # the smallest class, as a share of the largest
_FAR_MORE_ERRORS = 0.05  # of a task's scenes


def caveats(metrics: Metrics) -> list[str]:
    """What limits every rule of a run, whatever its outcome."""
    found = []
    if pending := metrics.unfinished:
        found.append(f"The run is unfinished, with {counted(len(pending), 'task')} still to learn.")
    if len(metrics.tasks) == 1:
        found.append("Only one task was seen, so a shortcut that holds throughout it could pass for the rule.")
    return found


def detector_name(settings: Settings) -> str:
    words = f", looking for {', '.join(settings.words)}" if settings.words else ""
    return f"{public_path(settings.detector or '')} (revision {(settings.detector_revision or '')[:8]}{words})"


def detector_in_words(settings: Settings) -> str:
    return (
        f"The images were read by the pretrained detector {detector_name(settings)}. Its objects count from a score of "
        f"{settings.min_score or settings.detector_threshold:g}. The ConCon challenge forbids pretrained weights."
    )


def regime(metrics: Metrics) -> str:
    """Whether the learner had all the tasks' scenes at hand."""
    tasks, together = len(metrics.tasks), max(task.tasks_at_hand for task in metrics.tasks)
    if together == 1:
        return "one at a time"
    counted_together = "together, with every rule counted on all of them"
    return counted_together if together == tasks else f"the first {together} {counted_together}, then one at a time"


def headings(report: TaskReport, classes: Sequence[Label]) -> list[tuple[Label | None, str]]:
    """The chosen rule in its short form, after its class unless that is 1. Of two classes, the other follows."""
    label = report.class_of(report.rule)
    if tuple(classes) == BINARY and label == 1:
        return [(None, str(report.rule))]
    others = [other for other in classes if other != label] if len(classes) == 2 else []
    return [(label, str(report.rule.short_form)), *((other, OTHERWISE) for other in others)]


def training_errors(report: TaskReport, among: Sequence[TaskReport]) -> str:
    """What the chosen rule was counted to get wrong. `among` are the reports of all classes that have a rule."""
    if (training := report.training) is None:  # not recorded
        return f"It gets {percent(report.noise)} of the training examples wrong."
    if not training.tasks:
        return "It was counted on no training example."
    wrong, examples = training.false_alarms + training.missed, training.negatives + training.positives
    where = f"the {counted(examples, 'training example')}"
    if len(training.tasks) <= report.task:
        where += f" of {_tasks(training.tasks)}"
    told = (
        f"It gets {wrong:,} of {where} wrong ({percent(wrong / examples)})."
        if wrong
        else f"It makes no error on {where}."
    )
    if len(training.tasks) <= report.task:
        told += " It came up too late to be counted on the others."
    shares = [t.positives / (t.positives + t.negatives) for part in among if (t := part.training) and t.tasks]
    shares = shares if len(among) > 1 else [shares[0], 1 - shares[0]]
    if min(shares) < _BALANCED * max(shares):
        guessing = percent(max(training.negatives, training.positives) / examples)
        told += (
            f" Its balanced accuracy is {percent(training.balanced_accuracy)}. Always guessing the larger side would"
            f" score 50.0% by that measure, and get {guessing} right."
        )
    return told


def perception_problem(metrics: Metrics) -> tuple[str, str] | None:
    """Why the run could not read one of its own tasks, and the remedy."""
    qualities = [task.quality for task in metrics.tasks if task.quality]
    for number, quality in enumerate(qualities):
        if quality.doubt:
            effort, origin = metrics.settings.effort, metrics.world.origin if metrics.world else None
            cause, remedy = diagnosis(quality, qualities[: number + 1], effort, origin)
            return f"{cause} ({metrics.perception_doubts[0]})", remedy
    return None


def overlap_in_words(metrics: Metrics) -> str:
    """What was found on comparing the held-out examples with each task's training examples."""
    kind = "images" if metrics.tasks[0].quality else "scenes"
    overlaps = {task.name: task.overlap for task in metrics.tasks if task.overlap}
    if not overlaps:
        return f"No held-out {kind} were compared with the training {kind}."
    found = [
        f"{shared:,} of the {part} {kind} {'is' if shared == 1 else 'are'} also in the training data of "
        f"{name}, {'as often as chance would have it' if overlap.by_chance else 'so their accuracy is too high'}."
        for name, overlap in overlaps.items()
        for part, shared in (("test", overlap.test), ("unconfounded", overlap.unconfounded))
        if shared
    ]
    latest = list(overlaps.values())[-1].test_sets
    compared = [name for name, overlap in overlaps.items() if overlap.test_sets == latest]
    same = "the same file as a training image" if kind == "images" else "the same as a training scene"
    found = found or [f"None of the held-out {kind} is {same} of {', '.join(compared)}."]
    if others := [task.name for task in metrics.tasks if task.name not in compared]:
        found.append(f"The latest test sets were not compared with {', '.join(others)}.")
    return " ".join(found)


def leak_in_words(metrics: Metrics) -> str | None:
    """The overlap, where it is more than chance."""
    overlaps = [task.overlap for task in metrics.tasks if task.overlap]
    is_leak = any((overlap.test or overlap.unconfounded) and not overlap.by_chance for overlap in overlaps)
    return overlap_in_words(metrics) if is_leak else None


def stale_scores(metrics: Metrics) -> str | None:
    if metrics.scored_rule == metrics.rule:
        return None
    return (
        f'The accuracies saved after the last task are those of "{metrics.scored_rule}", which was the rule then. '
        "`concon-rules evaluate` scores the rule as it is now, and with --record saves those scores."
    )


def outcome_of(outcome: str, task: int, corrections: Sequence[Correction]) -> str:
    return outcome + ", after your correction" * any(made.after_task == task for made in corrections)


def correction_in_words(made: Correction, verdicts: Sequence[TaskReport]) -> str:
    """A later choice, or a later task, may have overruled a chosen rule."""
    stands = any(v.settled_by_user and v.rule == made.rule and made.label in (None, v.label) for v in verdicts)
    return str(made) + ", which no longer stands" * (made.kind == "rule" and not stands)


def without_names(objects: Iterable[dict], vocabulary: Vocabulary, rules: Iterable[Rule]) -> list[dict]:
    """Reports are passed on, so what may name a person is shown only if one of the rules speaks of it."""
    conditions = conditions_of(tuple(clause for rule in rules for clause in rule.short_form.clauses))
    used = {term.attribute for condition in conditions for term in condition.terms}
    return [{k: v for k, v in thing.items() if k in used or not may_be_personal(k, vocabulary)} for thing in objects]


def how_to_settle(rival: Rival, report: TaskReport) -> str:
    objects = without_names(rival.settling_scene, rival.rule.vocabulary, [rival.rule, report.rule])
    scene = scene_in_words(objects, rival.rule.vocabulary, places=True)
    what = "a row with just these values" if rival.rule.vocabulary.is_table else "a scene with just this in it"
    is_accepted = rival.rule.holds(rival.settling_scene)
    own, other = ("accepts it", "rejects it") if is_accepted else ("rejects it", "accepts it")
    if report.said(rival.rule) != str(rival.rule):
        classes = [report.label, report.otherwise]
        own, other = (f"calls it {label}" for label in (classes if is_accepted else classes[::-1]))
    told = f"To settle it, label {what}: {scene}. This rival {own}, and the rule {other}."
    errors = next((leader.errors for leader in report.leaders if leader.rule == rival.rule), None)
    if errors and min(map(sub, errors, report.leaders[0].errors)) > _FAR_MORE_ERRORS:
        told += " It errs more, but steadily, as the truth would if some labels were wrong."
    return told


def reason_in_rule(ground: Ground) -> str:
    """In "rule AND shortcut", as a user may choose it, each half casts the same doubt on the other."""
    return f"in doubt: {ground.shortfall}" if ground.status == "refuted" else ground.reason


def errors_of(candidate: Candidate) -> list[str]:
    return [("~" if task < candidate.measured_from else "") + percent(e) for task, e in enumerate(candidate.errors)]


def standing_of(candidate: Candidate, report: TaskReport) -> str:
    if candidate is report.leaders[0]:
        return "best attempt" if report.misfit else "your choice" if report.settled_by_user else "chosen"
    if any(rival.rule == candidate.rule for rival in report.rivals):
        return "tied with it"
    return candidate.why_not or ""


def is_undecided(shortcut: Shortcut, report: TaskReport) -> bool:
    """Whether one of the rivals in a tie demands it."""
    return any(rival.rule.implies(shortcut.rule) for rival in report.rivals)


def role_of(shortcut: Shortcut, report: TaskReport) -> str:
    """Whose shortcut it is, and whether its strength drifts."""
    if shortcut in report.correlates:
        return "goes with the label in every task" if report.task else "goes with the label, and may be a shortcut"
    if is_undecided(shortcut, report):
        return f"predicts {_tasks(shortcut.tasks)}, and may belong to the rule"
    drift = {True: "; its strength drifts", False: "; its strength is steady", None: ""}[shortcut.drifts]
    return f"the shortcut of {_tasks(shortcut.tasks)}" + drift


def _tasks(numbers: Sequence[int]) -> str:
    return f"task{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def interval_in_words(right: int, examples: int) -> str:
    """Such as "88.6-100.0", in per cent."""
    return "-".join(percent(end).removesuffix("%") for end in interval(right, examples))


def in_words(right: int, examples: int) -> str:
    """Such as "100.0% (30/30; 95% CI 88.6-100.0)"."""
    spread = f"{CONFIDENCE:.0%} CI {interval_in_words(right, examples)}"
    return f"{percent(right / examples)} ({right:,}/{examples:,}; {spread})"


def group_in_words(group: Group, score: Score) -> str:
    """Such as 'positives without "a large object"'."""
    members = f"class {group.label}" if score.by_class else "negatives" if group.label == "0" else "positives"
    return f'{members} {"with" if group.present else "without"} "{group.shortcut}"'
