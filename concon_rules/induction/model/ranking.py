"""Choose among the hypotheses of a table. The evidence is taken in the order that docs/method.md gives.

Two rules in different words that each explain the labels are two causes: the truth, and a shortcut that holds
throughout. Length cannot say which is which, so they tie.
"""

from itertools import combinations

import numpy as np

from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model import misreading
from concon_rules.induction.model.constants import CLEAR, CLOSE, NEARLY
from concon_rules.induction.model.evidence import accuracy_evidence, as_errors, label_evidence
from concon_rules.induction.model.objects import Objects
from concon_rules.induction.model.scores import Scores, narrowed
from concon_rules.induction.model.shortcuts import Shortcuts
from concon_rules.induction.neighbours import adds_a_relation, demands, in_clauses, without_words
from concon_rules.logic.formulas import conditions_of, demanded_words, words_in, words_of
from concon_rules.logic.terms import Word

_ROWS_PAIRED = 60


class Ranking(Scores):
    """`chosen` is the result, and `standing` the rows that it was chosen among."""

    def __init__(self, table: Table, knowledge: Knowledge, shortcuts: Shortcuts) -> None:
        # 1. The labels.
        leaning = np.array(list(map(shortcuts.leans, table.hypotheses)), bool)
        super().__init__(table, knowledge, leaning | misreading.ask_for_strays(table, knowledge, words=False))
        self.shortcuts, is_flat = shortcuts, knowledge.vocabulary.flat

        # 2. Misreading. Nothing has read a flat table.
        self.is_misread = not is_flat and misreading.allow_for(self)

        # 3. Shortcuts.
        self.standing = self._without_new_shortcuts(self._without_leaning())
        self.is_given_cue = self._pass_over_a_drifting_leader()
        self.chosen = self._without_absences(self.best(self.standing))
        # Given the cue, absences can mimic the shortcut and blur its drift.
        self.two_causes = two_causes(self, self.chosen, self.standing & (self.is_plain | (not self.is_given_cue)))
        if self.two_causes and not (is_flat or self.is_given_cue):
            self.chosen = likelier_cause(self, self.chosen, self.two_causes)

        # 4. The objects, among rules that the labels cannot tell apart.
        self.objects = {label: Objects(bounds) for label, bounds in knowledge.bounds.items()}
        self.untested = np.zeros(len(table), bool)  # the rows with a word that no negative tests
        by_labels = self.chosen
        if not is_flat:
            self._ask_the_negatives()
            self._ask_the_positives()
        self.two_causes = tuple(self.chosen if row == by_labels else row for row in self.two_causes)

        # 5. Where even the likeliest rule does not fit, the best classifier.
        self.likeliest = self.chosen
        self.wants_a_classifier = not self.is_misread and any(
            self.flaws[name][self.chosen] for name in ("many", "one-sided")
        )
        if self.wants_a_classifier:
            self.chosen = self._best_classifier()

        self.is_users = self._take_the_users_rule()

    def leads(self) -> np.ndarray:
        """How far each row trails the chosen one, once estimates have no say."""
        by_estimates = 0 if self.is_given_cue else self.lead_by_estimates(self.chosen)
        by_estimates *= ~self.untested  # their scores are the objects', and owe nothing to their errors
        return self.scores[self.chosen] - self.scores - by_estimates

    def _without_leaning(self) -> np.ndarray:
        """A rule that leans on a shortcut stands only if the labels clearly prefer it, however short it is."""
        among = narrowed(self.allowed, ~self.leaning)
        steady, fits = self.best(narrowed(among, self.is_confirmed)), self.fits
        if not self.knowledge.vocabulary.flat:  # a shortcut mends what was misread, even where too little to show
            most = self.most_misread[steady].clip(max=misreading.in_every_task(self, steady))
            fits = self.fit_of(self.errors, self.seen_from(steady, np.minimum(self.errors[steady].sum(axis=0), most)))
        lead = np.minimum(fits - fits[steady], self.fits - self.fits[self.best(among)])
        lead -= (self.lengths - self.lengths[steady]).clip(0)
        return self.allowed & (~self.leaning | self.leaning[steady] | (lead > CLEAR))

    def _without_new_shortcuts(self, standing: np.ndarray) -> np.ndarray:
        """What a new rule gains by a shortcut's word in its one task, it may have lost in those that are gone."""
        confirmed, hypotheses = self.best(narrowed(standing, self.is_confirmed)), self.table.hypotheses
        challengers = standing & ~self.is_confirmed & (self.scores > self.scores[confirmed] - CLOSE)
        for row in np.flatnonzero(challengers & self.is_noise[confirmed]):
            standing[row] = self.shortcuts.words_in(hypotheses[row]) <= self.shortcuts.words_in(hypotheses[confirmed])
        return standing

    def _pass_over_a_drifting_leader(self) -> bool:
        """If there is a cause behind it, score every rule by what it adds to the tasks' cues."""
        confirmed = narrowed(self.standing, self.is_confirmed)
        leader = self.best(confirmed)
        # Natural labels have many causes, each of which adds to the others. Only drift shows one to be a shortcut.
        drifts = (self.flaws["drift"] & (self.fits > NEARLY * self.fits[leader])).any()
        if not (drifts and causes_behind(self, leader, self.standing & self.is_confirmed).any()):
            return False
        added = self.beyond_cue - self.lengths
        self.scores = np.where(self.is_noise & self.is_confirmed, added, np.minimum(added, 0))
        return True

    def _without_absences(self, row: int) -> int:
        """A rule of absences alone is told as the other class's rule of presences, which is the same rule."""
        same = self.table.row_of.get(
            self.knowledge.in_presences(self.table.hypotheses[row]) or self.table.hypotheses[row], row
        )
        if not (self.standing[same] and (self.table.measured[same] >= self.table.measured[row]).all()):
            return row
        self.scores[same] = self.scores[row]
        return same

    def _ask_the_negatives(self) -> None:
        """If "gray" mattered in "a gray cube", some negatives would have a cube of another colour."""
        label, formula = self.table.hypotheses[self.chosen]
        for demand, change in demands(formula):
            wide = self.table.row_of.get(Hypothesis(label, change.formula))
            if (
                isinstance(demand.part, Word)
                and not demand.condition.negated
                and wide is not None
                and self.standing[wide]
            ):
                is_close = self.scores[wide] > self.scores[self.chosen] - CLOSE
                if is_close and self.objects[label].refutation(self.table, wide, self.chosen) > CLOSE:
                    self.chosen = wide
                    return

    def _ask_the_positives(self) -> None:
        """Where no negative has a large object, only the positives can tell "a small cube" from "a cube"."""
        label, formula = self.table.hypotheses[self.chosen]
        objects, level = self.objects[label], self.scores[self.chosen] + self.lengths[self.chosen]
        untestable = objects.untestable
        tested = without_words(untestable, formula, in_absences=False)
        wide = self.table.row_of.get(Hypothesis(label, tested))
        if not untestable or wide is None or not self.within_misreading_of(self.chosen)[wide]:
            return
        apart = in_clauses(tested)
        for row, (own, other) in enumerate(self.table.hypotheses):
            words = untestable.keys() & demanded_words(other) if own == label and self.allowed[row] else set()
            # Relations among a scene's objects, such as ConCon's twins, are beyond chance without being any rule's.
            if (
                not words
                or in_clauses(without_words(untestable, other, in_absences=False)) != apart
                or adds_a_relation(other, tested)
            ):
                continue
            strays = sum(objects.stray_share(w) for c in conditions_of(other) for w in words.intersection(words_of(c)))
            if misreading.keeps_the_positives(self, wide, row, strays):
                tasks = sorted({task for word in words for task in untestable[word]})
                self.scores[row] = level - self.lengths[row] + objects.coincidence(self.table, wide, row, tasks)
                self.untested[row] = self.standing[row] = True
        self.chosen = self.best(self.untested | (np.arange(len(self.table)) == self.chosen))

    def _best_classifier(self) -> int:
        """The labels' evidence rewards a rule that is sure of one side, and so is often the less accurate."""
        sizes = self.sizes.sum(axis=1)
        merit = accuracy_evidence(*as_errors(self.errors.sum(axis=1), sizes).T, *sizes.T) - self.lengths
        merit[self.chosen] += CLOSE
        return next(self.best_first(self.standing, by=merit), self.chosen)

    def _take_the_users_rule(self) -> bool:
        """Unless it fits far worse than the learner's own, and is no second cause."""
        rows = [self.table.row_of[each] for each in self.constraints.chosen if each in self.table.row_of]
        row = max(rows, key=self.scores.__getitem__, default=None)
        if row is None or not self.allowed[row] or self.constraints.failures([self.table.hypotheses[row]])[0]:
            return False
        is_near = self.within_misreading_of(self.chosen)[row]
        if is_near or (self.is_noise[row] and (row in self.two_causes or not self.is_noise[self.likeliest])):
            self.chosen = row
        return self.chosen == row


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
    words = {row: knowledge.topics(table.hypotheses[row], label) for row in (chosen, *rows, *forms)}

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
