"""What a report leads with: the rule and how far to trust it, examples of it at work, and where each shortcut fell."""

from collections import Counter
from dataclasses import dataclass

from concon_rules.induction.verdict.records import Shortcut, TaskReport
from concon_rules.reporting.estimates import as_cell
from concon_rules.reporting.experiments import Experiment, average, unconfounded
from concon_rules.reporting.tables import Cell
from concon_rules.reporting.tables.summary import AVERAGE, UNCONFOUNDED
from concon_rules.reporting.text import wording
from concon_rules.reporting.views import Refutation, RunView, refutations
from concon_rules.runs.exhibits import Exhibit
from concon_rules.scenes.labels import class_name
from concon_rules.scenes.reader import read_scene


def standing(run: RunView, verdict: TaskReport) -> str:
    """How far one class's rule can be trusted, in a few words."""
    if wording.perception_problem(run.metrics):
        return "Not to be trusted"
    if verdict.outcome != "one rule":
        return "Not certain: a tie" if verdict.outcome == "tie" else "Nothing fits"
    if verdict.settled_by_user:
        return "Your choice"
    return "The best so far" if wording.caveats(run.metrics) else "Certain"


def rules_found(experiment: Experiment) -> Counter[tuple[str, str]]:
    """How many of its runs came to each rule, with each standing."""
    return Counter(
        (run.named(verdict.label, verdict.rule), standing(run, verdict))
        for run in experiment.runs
        for verdict in run.verdicts
    )


@dataclass(frozen=True)
class MainFigure:
    title: str
    value: Cell | str
    note: str = ""


def main_figure(experiment: Experiment) -> MainFigure | None:
    """It stands beside the rule, so it is never the accuracy of a rule that has since been corrected."""
    if wording.stale_scores(experiment.runs[0].metrics):
        return MainFigure(UNCONFOUNDED, "-", "not measured since your correction")
    if result := experiment.estimate(unconfounded):
        return MainFigure(UNCONFOUNDED, as_cell(result))
    if result := experiment.estimate(average):
        return MainFigure(f"{AVERAGE} on the tasks", as_cell(result), "unconfounded accuracy is not recorded")
    return None


@dataclass(frozen=True)
class Example:
    exhibit: Exhibit
    checks: list[dict[str, bool]]  # for each clause of the rule that decides it, whether it meets each condition


def is_just_corrected(run: RunView) -> bool:
    """Whether a correction came after the last task's examples were predicted and drawn."""
    return any(made.after_task == len(run.history) - 1 for made in run.corrections)


def examples(run: RunView) -> list[Example]:
    """The typical ones, with the classes taking turns, so that the first two already show a contrast."""
    typical = [exhibit for exhibit in run.exhibits[-1] if exhibit.role == "typical"]
    turns = [sum(other.label == one.label for other in typical[:at]) for at, one in enumerate(typical)]
    ordered = [typical[at] for at in sorted(range(len(typical)), key=turns.__getitem__)]
    return [Example(exhibit, [] if is_just_corrected(run) else _checks(run, exhibit)) for exhibit in ordered]


def _checks(run: RunView, exhibit: Exhibit) -> list[dict[str, bool]]:
    """Empty if the objects as listed do not account for the prediction, which weighed other readings too."""
    scene = read_scene(exhibit.scene, run.vocabulary)
    for verdict in run.verdicts:
        is_predicted = class_name(verdict.label, run.metrics.classes) == exhibit.predicted
        if (is_predicted or len(run.verdicts) == 1) and verdict.rule.is_true_of(scene) == is_predicted:
            rule = verdict.rule.short_form
            clauses = rule.by_terms if run.vocabulary.is_table else rule.clauses
            return [{each.in_words(rule.vocabulary): each.holds(scene) for each in clause} for clause in clauses]
    return []


@dataclass(frozen=True)
class Suspect:
    """A shortcut, a correlate, or a rule that led until it was dropped."""

    rule: str
    held_in: tuple[int, ...]  # the tasks whose shortcut it is
    refutation: Refutation | None
    strengths: tuple[float | None, ...] = ()  # in each task; empty where the run no longer measures it
    is_undecided: bool = False  # a rival in a tie demands it
    is_correlate: bool = False


def suspects(run: RunView) -> list[Suspect]:
    """The shortcuts in the order of their tasks, then the rest."""
    refuted = refutations(run)
    fallen = {one.rule: one for one in refuted if one.record.shortcut_of is not None}

    def measured(verdict: TaskReport, shortcut: Shortcut) -> Suspect:
        rule, is_correlate = run.named(verdict.label, shortcut.rule), shortcut in verdict.correlates
        held_in, is_undecided = () if is_correlate else shortcut.tasks, wording.is_undecided(shortcut, verdict)
        return Suspect(rule, held_in, fallen.get(rule), shortcut.strengths, is_undecided, is_correlate)

    found = [
        measured(verdict, one) for verdict in run.verdicts for one in verdict.shortcut_strengths + verdict.correlates
    ]
    shown = [suspect.refutation for suspect in found]
    found += [
        Suspect(one.rule, () if one.record.shortcut_of is None else (one.record.shortcut_of,), one)
        for one in refuted
        if one not in shown
    ]
    return sorted(found, key=lambda suspect: min(suspect.held_in, default=len(run.history)))
