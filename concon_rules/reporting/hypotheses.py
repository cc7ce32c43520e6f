"""What became of a run's hypotheses from task to task."""

from dataclasses import dataclass
from typing import Literal

from concon_rules.induction.verdict.records import Dropped
from concon_rules.reporting.sources import Exhibit, RunView
from concon_rules.scenes.reading import read_scene

Kind = Literal["chosen", "rival", "shortcut", "other"]


@dataclass(frozen=True)
class Span:
    """The tasks through which a hypothesis stood."""

    rule: str
    kind: Kind
    first: int
    last: int
    contradicted_by: int | None  # None if no task did


@dataclass(frozen=True)
class Refutation:
    rule: str
    record: Dropped
    counterexample: Exhibit | None


def spans(run: RunView) -> list[Span]:
    """Of the chosen rules, their rivals, the shortcuts, and whatever else was dropped."""
    first: dict[str, int] = {}
    ends: dict[str, tuple[int, int | None]] = {}
    shortcuts: set[str] = set()
    for part in (part for report in run.history for part in report.parts):
        for rule in (*part.shortcuts, *(leader.rule for leader in part.leaders), *(one.rule for one in part.dropped)):
            first.setdefault(run.named(part.label, rule), part.task)
        shortcuts.update(run.named(part.label, rule) for rule in part.shortcuts)
        ends.update({run.named(part.label, one.rule): (part.task, one.contradicted_by) for one in part.dropped})
    chosen = [run.named(verdict.label, verdict.rule) for verdict in run.verdicts]
    rivals = [run.named(verdict.label, rival.rule) for verdict in run.verdicts for rival in verdict.rivals]
    standing = [*chosen, *rivals]
    kinds: dict[str, Kind] = dict.fromkeys(shortcuts, "shortcut")
    kinds.update(dict.fromkeys(rivals, "rival"))
    kinds.update(dict.fromkeys(chosen, "chosen"))
    last = len(run.history) - 1
    return [
        Span(
            rule,
            kinds.get(rule, "other"),
            first.get(rule, last),
            *((last, None) if rule in standing else ends.get(rule, (last, None))),
        )
        for rule in dict.fromkeys([*standing, *(rule for rule in first if rule in shortcuts or rule in ends)])
    ]


def refutations(run: RunView) -> list[Refutation]:
    """Each dropped hypothesis, with a scene that it gets wrong: if possible, one that no other is shown with."""
    found: list[Refutation] = []
    for part in (part for report in run.history for part in report.parts):
        positive = {"positive" if part.label == 1 else "", f"class {part.label}"}  # classes may be added later
        for dropped in part.dropped:
            wrong = (
                exhibit
                for exhibit in run.exhibits[dropped.contradicted_by]
                if exhibit["role"] == "counterexample"
                and dropped.rule.is_true_of(read_scene(exhibit, run.vocabulary)) != (exhibit["label"] in positive)
            )
            shown = [earlier.counterexample for earlier in found]
            found.append(
                Refutation(run.named(part.label, dropped.rule), dropped, min(wrong, key=shown.count, default=None))
            )
    return found
