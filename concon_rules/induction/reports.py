"""Turn one class's selection into a report."""

from collections.abc import Iterable, Sequence

import numpy as np

from concon_rules.induction.language import description_length
from concon_rules.induction.ranking import tolerance
from concon_rules.induction.records import Candidate, Dropped, Outcome, Rival, TaskReport
from concon_rules.induction.selection import Selection
from concon_rules.induction.shortcuts import separating_patterns
from concon_rules.induction.task import BinaryTask
from concon_rules.induction.verdict import fitting, misfit, rival_rows
from concon_rules.logic.conditions import Count, conditions_of
from concon_rules.logic.rules import Rule
from concon_rules.logic.settling import settling_scene
from concon_rules.scenes.labels import Label
from concon_rules.scenes.reading import as_dict

_MOST_RIVALS, _LEADERS_SHOWN, _ROWS_READ = 6, 4, 24
_LONGER_BY = 8.0  # nats: about one more condition
_LEADERS_WATCHED = 2


def report(
    selection: Selection, task: BinaryTask, label: Label, earlier: Sequence[TaskReport], carried: int
) -> TaskReport:
    """`earlier` are this class's reports, and `carried` rows at the top of the table came from them."""
    return _Reporter(selection, task, earlier, carried).report(label)


class _Reporter:
    def __init__(self, selection: Selection, task: BinaryTask, earlier: Sequence[TaskReport], carried: int) -> None:
        self._selection, self._task, self._earlier, self._carried = selection, task, earlier, carried
        self._table, self._sizes = selection.table, selection.sizes
        self._errors, self._number = selection.ranking.errors, len(selection.tasks) - 1
        self._tolerance = tolerance(self._errors[selection.chosen], self._sizes)
        self._rules: dict[int, Rule] = {}
        self._chosen = self._rule(selection.chosen)

    def report(self, label: Label) -> TaskReport:
        selection, fits = self._selection, fitting(self._selection)
        why = misfit(self._errors[selection.chosen], self._sizes)
        rivals = {} if why else self._rivals()
        outcome: Outcome = "nothing fits" if why else "tie" if rivals else "one rule"
        # Padded forms of the chosen rule always fit; the runners-up worth showing are about as short as it.
        longest = self._length(selection.chosen) + _LONGER_BY
        runners_up = [row for row in selection.ranking.order.tolist() if fits[row] and self._length(row) <= longest]
        leaders = self._distinct([selection.chosen, *rivals, *runners_up], max(1 + len(rivals), _LEADERS_SHOWN))
        standing = [] if why else [row for row in selection.kept if fits[row] or row == selection.chosen]
        shortcuts = self._shortcuts()
        return TaskReport(
            task=self._number,
            positives=self._task.sides.positives.scenes,
            negatives=self._task.sides.negatives.scenes,
            before=self._earlier[-1].after if self._earlier else len(self._table),
            added=sum(row >= self._carried for row in standing) if self._earlier else 0,
            after=len(standing),
            shortcuts=tuple(self._rule(row) for row, number in shortcuts if number == self._number),
            leaders=tuple(map(self._candidate, leaders)),
            dropped=self._dropped(shortcuts) if self._earlier else (),
            outcome=outcome,
            rivals=tuple(rivals.values()),
            misfit=why,
            noise=float(self._errors[selection.chosen].sum() / self._sizes.sum()),
            label=label,
        )

    def _rule(self, row: int) -> Rule:
        if row not in self._rules:
            self._rules[row] = Rule(self._table.formulas[row], self._task.vocabulary)
        return self._rules[row]

    def _length(self, row: int) -> float:
        return description_length(self._table.formulas[row], self._task.vocabulary)

    def _distinct(self, rows: Iterable[int], most: int) -> list[int]:
        """The first rows that differ in meaning."""
        found: list[int] = []
        for row in list(dict.fromkeys(rows))[:_ROWS_READ]:
            if len(found) < most and not any(self._rule(row) == self._rule(other) for other in found):
                found.append(row)
        return found

    def _rivals(self) -> dict[int, Rival]:
        # What the searches ended on makes a clearer case than its variants.
        rows = sorted(
            rival_rows(self._selection, self._task.vocabulary), key=lambda row: row not in self._selection.proposed
        )
        if len(self._task.task.totals) > 2:
            # Every class is also "none of the others", which says nothing against its own rule.
            rows = [row for row in rows if not all(c.negated for c in conditions_of(self._table.formulas[row]))]
        rivals = {}
        for row in self._distinct([self._selection.chosen, *rows], 1 + _MOST_RIVALS)[1:]:
            if (scene := settling_scene(self._chosen, self._rule(row))) is not None:
                rivals[row] = Rival(self._rule(row), tuple(map(as_dict, scene.things)))
        return rivals

    def _candidate(self, row: int) -> Candidate:
        scores, estimated = self._selection.ranking.scores, np.flatnonzero(~self._table.exact[row])
        errors = self._errors[row].sum(axis=1) / self._sizes.sum(axis=1)
        behind = float(scores[self._selection.chosen] - scores[row])
        return Candidate(self._rule(row), tuple(errors.tolist()), int(estimated.max(initial=-1)) + 1, behind)

    def _shortcuts(self) -> list[tuple[int, int]]:
        """The row of each pattern that predicts some task as well as the chosen rule does, with that task."""
        found = []
        for number, sides in enumerate(self._selection.tasks):
            for row in (self._table.row_of[((Count(pattern),),)] for pattern in separating_patterns(sides)):
                part_of_rule = self._number > 0 and self._chosen.implies(self._rule(row))
                if self._errors[row, number].sum() <= 2 * self._tolerance[number] and not part_of_rule:
                    found.append((row, number))
        return found

    def _dropped(self, shortcuts: list[tuple[int, int]]) -> tuple[Dropped, ...]:
        """Shortcuts, and the rules that led before this task, that some task now contradicts."""
        watched: dict[int, int | None] = {}
        for row, number in shortcuts:
            watched.setdefault(row, number)
        for row in self._distinct(range(self._carried), _LEADERS_WATCHED):
            if any(self._rule(row) == candidate.rule for candidate in self._earlier[-1].leaders):
                watched.setdefault(row, None)
        told = {(dropped.rule, dropped.shortcut_of) for report in self._earlier for dropped in report.dropped}
        dropped = []
        for row, origin in watched.items():
            excess = (
                (self._errors[row].sum(axis=1) - self._tolerance) / self._sizes.sum(axis=1) * self._table.exact[row]
            )
            if excess.max() > 0 and (self._rule(row), origin) not in told:
                by = self._number if excess[-1] > 0 else int(excess.argmax())
                false_hits, missed = self._errors[row, by].astype(int).tolist()
                example = self._counterexample(row) if by == self._number else None
                dropped.append(Dropped(self._rule(row), origin, by, missed, false_hits, example))
        return tuple(dropped)

    def _counterexample(self, row: int) -> int | None:
        formulas = [self._table.formulas[at] for at in (row, self._selection.chosen)]
        right = self._task.bits.truth(formulas) == self._task.labels
        telling = np.flatnonzero(~right[0] & right[1])
        return self._task.task.positions[telling[0]] if len(telling) else None
