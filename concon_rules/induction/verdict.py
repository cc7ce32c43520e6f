"""Whether the chosen rule fits, and which others the tasks cannot tell from it."""

import numpy as np

from concon_rules.induction.coincidences import applied
from concon_rules.induction.neighbours import with_presence_of
from concon_rules.induction.ranking import TIE_MARGIN, tolerance
from concon_rules.induction.selection import Selection
from concon_rules.induction.totals import untestable_words
from concon_rules.logic.conditions import Formula, words_in
from concon_rules.logic.implication import implies
from concon_rules.scenes.vocabulary import Vocabulary

MOST_NOISE = 0.3
_MOST_OF_GUESSING = 0.8
# Wrong labels fall on both sides of a rule alike, and misread objects cause more misses than false hits.
_TOO_MANY_FALSE_HITS, _TOO_MANY_MISSES = (0.05, 0.04), (0.15, 0.08)  # as shares of a class, and of a verdict
_STANDARD_ERRORS = 3.0


def misfit(errors: np.ndarray, sizes: np.ndarray) -> str | None:
    """Why a rule with these errors, (tasks, 2), cannot be the truth plus noise. None if it can."""
    for number, (wrong, scenes) in enumerate(zip(errors.round(), sizes, strict=True)):
        too_many = wrong.sum() > min(MOST_NOISE * scenes.sum(), _MOST_OF_GUESSING * scenes.min() or np.inf)
        if too_many or _one_sided(wrong, scenes):
            return f"in task {number} {_account(wrong, scenes)}"
    wrong, scenes = errors.round().sum(axis=0), sizes.sum(axis=0)
    return f"over all tasks {_account(wrong, scenes)}" if _one_sided(wrong, scenes) else None


def _account(wrong: np.ndarray, scenes: np.ndarray) -> str:
    return f"it misses {wrong[1]:.0f} of {scenes[1]} positives and accepts {wrong[0]:.0f} of {scenes[0]} negatives"


def _one_sided(wrong: np.ndarray, scenes: np.ndarray) -> bool:
    if not scenes.all():
        return False
    by_verdict = (scenes[::-1] - wrong[::-1] + wrong).clip(1)  # the scenes accepted, and those rejected
    rates = np.stack([wrong / scenes, wrong / by_verdict])
    gaps = rates[:, 0] - rates[:, 1]
    noise = wrong.sum() / scenes.sum()
    beyond_chance = abs(gaps[0]) > _STANDARD_ERRORS * np.sqrt(noise * (1 - noise) * (1 / scenes).sum())
    return bool(beyond_chance and ((gaps > _TOO_MANY_FALSE_HITS).all() or (-gaps > _TOO_MANY_MISSES).all()))


def fitting(selection: Selection) -> np.ndarray:
    """The rows that no task has contradicted. The chosen rule's errors are the estimate of each task's noise."""
    errors = selection.ranking.errors
    within = (errors.sum(axis=2) <= tolerance(errors[selection.chosen], selection.sizes)).all(axis=1)
    if selection.ranking.drifting:
        within &= selection.ranking.scores > 0
    return within & selection.ranking.admissible


def rival_rows(selection: Selection, vocabulary: Vocabulary) -> list[int]:
    """Rows that the tasks so far cannot tell from the chosen one, best first."""
    table, ranking = selection.table, selection.ranking
    chosen, fits = table.formulas[selection.chosen], fitting(selection)
    close = fits & (ranking.scores >= ranking.scores[selection.chosen] - TIE_MARGIN)
    # Length can choose between a rule and its variants. It cannot say which of two cues is the cause.
    one_task = len(selection.tasks) == 1
    apart = [row for row in selection.proposed if words_in(table.formulas[row]).isdisjoint(words_in(chosen))]
    cues = [row for row in apart if (ranking.plausible[row] if one_task else fits[row] and table.exact[row].all())]
    # A demand that no negative could test, and that every positive met, may be luck and may be the rule.
    narrower = (table.row_of.get(formula) for formula in with_presence_of(untestable_words(selection.tasks), chosen))
    untested = [row for row in narrower if row is not None and close[row] and table.exact[row].all()]
    rivals = []
    for row in ranking.order.tolist():
        formula = table.formulas[row]
        if row in cues + untested or (
            close[row] and row != selection.chosen and not _settled(selection, formula, vocabulary)
        ):
            rivals.append(row)
    return rivals


def _settled(selection: Selection, formula: Formula, vocabulary: Vocabulary) -> bool:
    """Whether a close rule is only a variant of the chosen one, against which near misses or coincidences spoke."""
    chosen = selection.table.formulas[selection.chosen]
    if implies(formula, chosen, vocabulary):
        return True
    for coincidence in selection.coincidences:
        for change in applied(coincidence, formula):
            if implies(chosen, change.formula, vocabulary):
                return True
    return False
