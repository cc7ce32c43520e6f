"""From a ranked table to one rule: near misses take words out of the leaders, and coincidences put some in."""

from collections.abc import Sequence

from concon_rules.induction import significance
from concon_rules.induction.coincidences import Coincidence
from concon_rules.induction.near_misses import refutes, twin_causes, with_coincidences, without_refuted
from concon_rules.induction.neighbours import with_fewer_clauses, with_one_more_object
from concon_rules.induction.rows import Rows
from concon_rules.logic.conditions import Formula, words_in

_LEADERS_TESTED = 6
_CLOSE = 10.0  # nats: what two or three misread scenes cost a rule


def best_tested(rows: Rows) -> Formula:
    """A leader that fails some task once its refuted words are gone led only by a hopeful estimate of that task."""
    leaders = rows.leaders(_LEADERS_TESTED)
    cleared = (tested(formula, rows) for formula in leaders)
    return _unless_outdone(next(filter(rows.is_plausible, cleared), leaders[0]), rows)


def tested(formula: Formula, rows: Rows) -> Formula:
    """Without its refuted words, and without a clause that has nothing of its own to explain."""
    cleared = without_refuted(formula, rows.measure, rows.tasks)
    shorter = without_idle_clause(cleared, rows)
    return cleared if shorter == cleared else tested(shorter, rows)


def without_idle_clause(formula: Formula, rows: Rows) -> Formula:
    """A clause may be left with nothing to explain, or only with the positives in which another was misread."""
    shorter = twin_causes(formula, rows.measure, rows.tasks)
    if not shorter and not rows.ranking.admissible[rows.row(formula)]:
        shorter = with_fewer_clauses(formula)
    rows.add(shorter)
    return max(shorter, key=rows.score, default=formula)


def _unless_outdone(best: Formula, rows: Rows) -> Formula:
    """Of close rules in much the same words, one may explain what the negatives lack, where the best does not."""
    close = [formula for formula in rows.leaders(_LEADERS_TESTED) if rows.score(formula) >= rows.score(best) - _CLOSE]
    # A count that was read one short costs misses, which the score weighs more than the false hits that it mends.
    raised = [formula for formula in with_one_more_object(best) if rows.admits(formula)]
    rows.add(raised)
    close += [formula for formula in raised if rows.errors(formula) < rows.errors(best)]
    for leader in (formula for formula in close if formula != best and words_in(formula) & words_in(best)):
        other = tested(leader, rows)
        is_one_sided = refutes(other, best, rows.measure, rows.tasks) > refutes(best, other, rows.measure, rows.tasks)
        if is_one_sided and rows.is_plausible(other):
            return other
    return best


def refined(best: Formula, coincidences: Sequence[Coincidence], rows: Rows) -> Formula:
    """The rule with the coincidences that nothing refutes.

    A word may show itself refuted only in the narrowest rule that the positives allow, so that is tested too.
    """
    narrowed = (
        with_coincidences(best, coincidences, rows.measure, rows.tasks, rows.admits, only) for only in (True, False)
    )
    cautious, narrowest = (without_refuted(formula, rows.measure, rows.tasks) for formula in narrowed)
    lost_a_word = not words_in(narrowest) >= words_in(best)
    chosen = (
        narrowest if lost_a_word and rows.score(narrowest) >= rows.score(cautious) - significance.ODDS else cautious
    )
    before, after = (significance.misfit(rows.ranking.errors[rows.row(f)], rows.sizes) for f in (best, chosen))
    return chosen if rows.admits(chosen) and rows.is_plausible(chosen) and (before or not after) else best
