"""Two rules in different words that each explain the labels are the truth and a shortcut that holds throughout.

Length cannot say which is which, so they tie.
"""

from itertools import combinations

import numpy as np

from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import CLEAR, CLOSE
from concon_rules.induction.model.evidence import as_errors, label_evidence
from concon_rules.induction.model.scores import Scores
from concon_rules.logic.conditions import conditions_of, words_in

_ROWS_PAIRED = 60


def two_causes(scores: Scores, chosen: int, among: np.ndarray) -> tuple[int, ...]:
    """The pair, or nothing. The chosen rule is one of them, or a blend of both."""
    table, knowledge, is_flat = scores.table, scores.knowledge, scores.knowledge.vocabulary.flat
    (label, formula), errors = table.hypotheses[chosen], scores.errors[chosen].sum(axis=0)
    has_few_errors = errors.any() and (errors <= scores.most_misread[chosen]).all()
    may_be_misread = bool(scores.floors.any() or knowledge.doubt or has_few_errors) and not is_flat
    is_near = scores.within_misreading_of(chosen)
    # A second cause fits as well as the first. Or it fits worse, as under wrong labels, and still adds to the first.
    as_good = (scores.fits > scores.fits[chosen] - CLOSE) | (is_near & may_be_misread)
    adds = _adds_to(scores, chosen)
    among = among & scores.is_noise & table.measured.all(axis=1)
    if len(knowledge.labels) == 1:  # every class is also "none of the others", which says nothing against its rule
        among &= [not all(condition.negated for condition in conditions_of(each.formula)) for each in table.hypotheses]
    sizes = scores.sizes.sum(axis=1)
    as_counted = label_evidence(as_errors(scores.errors.sum(axis=1), sizes), sizes)
    merit = np.where(adds & ~as_good, scores.beyond_cue, as_counted) - scores.lengths
    rows = list(scores.best_first(among & (as_good | adds | is_near), by=merit))
    forms = list(scores.best_first(scores.allowed & scores.is_confirmed & scores.is_plain & is_near, by=merit))
    words = {row: knowledge.words(table.hypotheses[row], label) for row in (chosen, *rows, *forms)}

    def plainest(cause: int, other: int) -> int:
        """Its best plain form. It may have absences, places and further clauses that only gather what was misread."""
        apart = (row for row in forms if words[row].isdisjoint(words[other]))
        akin = (row for row in apart if words[row] <= words[cause] or words[row] >= words[cause])
        return min(akin, key=lambda row: (len(table.hypotheses[row].formula), ~scores.is_simple[row]), default=cause)

    for row in rows:
        if (as_good[row] or adds[row]) and words[row].isdisjoint(words[chosen]):
            return chosen, plainest(row, chosen) if is_near[row] and may_be_misread else row
    if is_flat:
        return ()
    # A blend can beat both, since each half mends what was misread of the other.
    halves = [row for row in rows if is_near[row] and words[row] & words[chosen] and words[chosen] - words[row]]
    clauses = [row for row in halves if table.hypotheses[row] in [Hypothesis(label, (clause,)) for clause in formula]]
    pairs = combinations(sorted(halves, key=scores.lengths.__getitem__)[:_ROWS_PAIRED], 2)
    apart = [pair for pair in pairs if words[pair[0]].isdisjoint(words[pair[1]])]
    if len(clauses) == 2 and words[clauses[0]].isdisjoint(words[clauses[1]]):
        apart = [(clauses[0], clauses[1])]
    if not apart:
        return ()
    weaker, stronger = sorted(max(apart, key=lambda pair: round(merit[list(pair)].sum(), 5)), key=merit.__getitem__)
    weaker = plainest(weaker, stronger)
    return plainest(stronger, weaker), weaker


def likelier_cause(scores: Scores, chosen: int, causes: tuple[int, ...]) -> int:
    """A tie must still predict. A single word that ties with a conjunction is the likelier shortcut of the two."""
    if chosen not in causes and scores.scores[causes[0]] < scores.scores[chosen] - CLEAR:
        return chosen  # the labels prefer the blend
    first, second = sorted(causes, key=lambda row: row != chosen)
    (label, formula), (other_label, other) = scores.table.hypotheses[first], scores.table.hypotheses[second]
    is_richer = len(words_in(formula)) == len(other) == 1 < len(words_in(other)) and scores.is_plain[second]
    return second if is_richer and label == other_label and not _adds_to(scores, first)[second] else first


def _adds_to(scores: Scores, row: int) -> np.ndarray:
    """The rows that say more beyond the tasks' cues than this one does, even after their own length."""
    return scores.beyond_cue - scores.lengths > scores.beyond_cue[row] + CLEAR


def causes_behind(scores: Scores, leader: int, among: np.ndarray) -> np.ndarray:
    """A shortcut that follows the wrong labels beats the truth, and drifts. The truth adds to it, and does not."""
    return among & scores.is_noise & _adds_to(scores, leader) & ~scores.is_noise[leader]
