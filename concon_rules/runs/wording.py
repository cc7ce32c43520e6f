"""The parts of a verdict that the command line and the report tell in the same words."""

from typing import Any

from concon_rules.induction.records import Candidate, Shortcut, TaskReport
from concon_rules.support.formatting import counted, percent

ESTIMATE_NOTE = "~ marks an estimate: the rule first came up after that task had been put away"
STRENGTH_NOTE = "how often each is right, as the mean over positives and negatives; 50% is chance"


def caveats(metrics: dict[str, Any]) -> list[str]:
    """What limits every rule of a run, whatever its outcome."""
    found = []
    if pending := metrics["unfinished"]:
        found.append(f"The run is unfinished, with {counted(len(pending), 'task')} still to learn.")
    if len(metrics["tasks"]) == 1:
        found.append("Only one task was seen, so a shortcut that holds throughout it could pass for the rule.")
    return found


def stale_scores(metrics: dict[str, Any]) -> str | None:
    if metrics["scored_rule"] == metrics["rule"]:
        return None
    return (
        f'The saved accuracies are those of "{metrics["scored_rule"]}", from before the last correction. '
        "`concon-rules evaluate` scores the rule as it is now."
    )


def errors_of(candidate: Candidate) -> list[str]:
    return [("~" if task < candidate.measured_from else "") + percent(e) for task, e in enumerate(candidate.errors)]


def standing_of(candidate: Candidate, report: TaskReport) -> str:
    if candidate is report.leaders[0]:
        return "best attempt" if report.misfit else "your choice" if report.settled_by_user else "chosen"
    if any(rival.rule == candidate.rule for rival in report.rivals):
        return "tied with it"
    return candidate.why_not or "runner-up"  # formats 1 and 2 saved no reason


def is_undecided(shortcut: Shortcut, report: TaskReport) -> bool:
    """Whether one of the rivals in a tie demands it."""
    return any(rival.rule.implies(shortcut.rule) for rival in report.rivals)


def role_of(shortcut: Shortcut, report: TaskReport) -> str:
    """Whose shortcut it is, and whether its strength drifts."""
    tasks = f"task{'s' * (len(shortcut.tasks) > 1)} {', '.join(map(str, shortcut.tasks))}"
    if is_undecided(shortcut, report):
        return f"predicts {tasks}, and may belong to the rule"
    return f"of {tasks}" + {True: "; its strength drifts", False: "; its strength is steady", None: ""}[shortcut.drifts]
