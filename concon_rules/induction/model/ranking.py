"""Weigh the hypotheses of a table, and choose one. The order of the evidence is that of docs/verdict.md."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from concon_rules.induction.corrections import Constraints
from concon_rules.induction.memory.exemplars import failures
from concon_rules.induction.memory.knowledge import Knowledge
from concon_rules.induction.memory.table import Hypothesis, Table
from concon_rules.induction.model import evidence, misreading
from concon_rules.induction.model.constants import CLEAR, CLOSE, MISREAD_SLACK, MOST_MISREAD
from concon_rules.induction.model.evidence import NEGATIVES, POSITIVES, as_errors, label_evidence
from concon_rules.induction.model.objects import Objects
from concon_rules.induction.model.shortcuts import Shortcuts
from concon_rules.induction.neighbours import demands, exceptions, without_words
from concon_rules.logic.conditions import Clause, conditions_of, demanded_words, words_in, words_of
from concon_rules.scenes.vocabulary import Word

_ROWS_PAIRED = 60
_BEHIND = 1e-3  # nats: enough to lose a tie, and no more


class Ranking:
    """Arrays have a row a hypothesis. Each counts its errors as (false positives, misses) for its own class."""

    def __init__(self, table: Table, knowledge: Knowledge, shortcuts: Shortcuts | None = None) -> None:
        self.table, self.knowledge, self.shortcuts = table, knowledge, shortcuts or Shortcuts(knowledge)
        self.constraints = Constraints(knowledge.corrections, knowledge.labels)
        self.objects = {label: Objects(bounds) for label, bounds in knowledge.bounds.items()}
        hypotheses = table.hypotheses
        self.sizes = knowledge.sizes(hypotheses)
        self.lengths = np.array([knowledge.length(each.formula) for each in hypotheses])
        self.leaning = np.array(list(map(self.shortcuts.leans, hypotheses)), bool)
        self.leaning |= [self._asks_for_a_stray(each, words=False) for each in hypotheses]
        self.allowed = self.constraints.allowed(hypotheses)
        self._is_earlier = np.array([each.label != knowledge.labels[-1] for each in hypotheses], bool)
        self._conditions = np.array([max(1, *map(_count_presences, each.formula)) for each in hypotheses])
        # A plain rule denies nothing.
        self._is_plain = np.array(
            [not any(c.negated for clause in each.formula for c in clause) for each in hypotheses]
        )
        self._fewest, self._most = self._error_bounds()
        # The first task from which each was measured throughout.
        self._since = np.where(table.measured, 0, np.arange(len(knowledge.tasks)) + 1).max(axis=1)
        self._is_confirmed = self._since < max(len(knowledge.tasks) - 1, 1)  # by a task that did not propose it

        self._floors, self._noise = np.zeros((len(table), 2)), self.sizes.sum(axis=1)
        self._weigh()
        self.is_misread = self._allow_for_misreading()
        self._set_leaning_aside()
        self.is_given_cue = self._pass_over_a_drifting_leader()
        self.chosen = self.best(self.standing)
        self.two_causes = self._two_causes()
        self._prefer_the_richer_cause()
        by_labels = self.chosen
        self._ask_the_negatives()
        self._ask_the_positives()
        self.two_causes = tuple(self.chosen if row == by_labels else row for row in self.two_causes)
        self.is_users = self._take_the_users_rule()

    def best(self, among: np.ndarray) -> int:
        return next(self.best_first(among if among.any() else ~among))

    def best_first(self, among: np.ndarray) -> Iterator[int]:
        """Of equals, the later class's rule comes first, and then the order is the formulas' own."""
        rows = np.flatnonzero(among)
        keys = self._order[rows], self._is_earlier[rows], -self.scores[rows].round(5)
        return iter(rows[np.lexsort(keys)].tolist())

    def seen_from(self, row: int, of_row: np.ndarray) -> np.ndarray:
        """One hypothesis's errors or sizes, as each of the others counts them."""
        is_opposite = (self._is_earlier != self._is_earlier[row]).reshape(-1, *[1] * of_row.ndim)
        return np.where(is_opposite, of_row[..., ::-1], of_row)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.array([repr(hypothesis.formula) for hypothesis in self.table.hypotheses]).argsort().argsort()

    # 1. The labels.

    def fit_of(self, errors: np.ndarray, floors: np.ndarray | float = 0) -> np.ndarray:
        """The evidence of the labels, from each row's errors in each task."""
        sizes = self.sizes.sum(axis=1)
        counted = np.maximum((errors - self.table.excused).sum(axis=1), np.maximum(self._floors, floors)).clip(0, sizes)
        return label_evidence(as_errors(counted, sizes), sizes)

    def _weigh(self) -> None:
        """A rule that came up late is taken to have done as well as the best of those that a task did measure.

        So an estimate is never in its favour. Nor is its length, until a further task has confirmed it: if it were as
        good and shorter, the earlier search would have found it.
        """
        self.errors, self.scores = self._fewest.copy(), np.zeros(len(self.table))
        for number, since in enumerate(np.unique(self._since).tolist()):
            rows, older = self._since == since, self._since < since
            leader = self.best(_narrowed(older, self.allowed, ~self.leaning)) if number else None
            if leader is not None:
                self.errors[rows] = self._like(leader, self.errors[leader])[rows]
            self.fits = self.fit_of(self.errors)
            self.scores[rows] = (self.fits - self.lengths)[rows]
            if leader is not None:
                no_better = (
                    rows
                    & ~self._is_confirmed
                    & (self.fits < self.fits[leader] + CLOSE)
                    & (self.scores >= self.scores[leader])
                )
                self.scores[no_better] = self.scores[leader] - _BEHIND * self.lengths[no_better]

    def _like(self, row: int, errors: np.ndarray) -> np.ndarray:
        """Each row's errors, as near to those of one row as its bounds allow."""
        return self.seen_from(row, errors).clip(self._fewest, self._most)

    def _error_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        table, buffer = self.table, self.knowledge.buffer
        ends = as_errors(table.low, self.sizes), as_errors(table.high, self.sizes)
        fewest, most = np.minimum(*ends).astype(float), np.maximum(*ends)
        if len(rows := np.flatnonzero(~table.measured.all(axis=1))) and buffer:
            # The exemplars are a sample of the scenes that are gone. One failure may be a misread exemplar.
            hypotheses = [table.hypotheses[row] for row in rows]
            wrong = failures(hypotheses, buffer)
            wrong &= wrong.sum(axis=1, keepdims=True) > 1
            is_positive = np.array([[each.label == exemplar.label for exemplar in buffer] for each in hypotheses])
            for task in {exemplar.task for exemplar in buffer if exemplar.task < len(self.knowledge.tasks)}:
                members = np.stack([~is_positive, is_positive], axis=1) & [each.task == task for each in buffer]
                rate = (wrong[:, None] & members).sum(axis=2) / (members.sum(axis=2) + 1)
                fewest[rows, task] = (rate * self.sizes[rows, task]).clip(fewest[rows, task], most[rows, task])
        return fewest, most

    # 2. Misreading.

    def _allow_for_misreading(self) -> bool:
        """No rule is credited with fewer errors than misreading leaves. Returns whether there is any.

        Misses come first, since a rule that has lost a part hides them behind false positives.
        """
        steady = _narrowed(self.allowed, ~self.leaning, self._is_confirmed)
        row = None if self.knowledge.vocabulary.flat or self._is_exact() else self._rule_that_shows_misreading(steady)
        if row is None or self._misread(row).sum() > self._in_every_task(row):
            return False
        self.leaning |= [self._asks_for_a_stray(each, words=True) for each in self.table.hypotheses]
        steady = _narrowed(steady, ~self.leaning)
        # Wrong labels are no more than the errors of the rule that fits best.
        self._noise = self.seen_from(best := self.best(steady), self._usual_errors(best))
        self._floors = self.seen_from(row, np.array([self._misreading(row).sure_false_positives, 0]))
        for side in (POSITIVES, NEGATIVES, POSITIVES):
            self._floors = np.maximum(self._floors, self._floor_from(row) * self.seen_from(row, np.arange(2) == side))
            self._weigh()
            row = self.best(steady & (self._is_earlier == self._is_earlier[row]))
        return True

    def _asks_for_a_stray(self, hypothesis: Hypothesis, words: bool) -> bool:
        """Whether it turns on what is seen only as often as misreadings are. Such a rule counts as leaning.

        A stray number of objects always counts, as the trace of a missed one. Stray `words` may be true exceptions.
        """
        conditions = (c for clause in hypothesis.formula for c in clause if words or not words_of(c))
        return any(map(self.knowledge.bounds[hypothesis.label].hardly_varies, conditions))

    def _is_exact(self) -> bool:
        """Whether some rule makes no error where it was measured, with no shortcut or absence to gather any."""
        is_measured = self.table.measured
        flawless = is_measured[:, -1] & ~(self.errors.any(axis=2) & is_measured).any(axis=1)
        return bool((flawless & self._is_plain & self.allowed & ~self.leaning).any())

    def _rule_that_shows_misreading(self, among: np.ndarray) -> int | None:
        """The shortest plain rule whose errors are misreading's, unless the best rule shows that there is none.

        The best rule is a poor witness, since further parts can mend most of what was misread.
        """
        best, measured = self.best(among), self.table.measured
        errors, scenes = self.errors[best, measured[best]].sum(), self.sizes[best, measured[best]].sum()
        is_near = among & self._is_plain & self._within_misreading_of(best) & (self.lengths <= self.lengths[best])
        score = -np.inf
        for row in sorted(self.best_first(is_near), key=self.lengths.__getitem__) if errors else ():
            if self.scores[row] > score and (own := self._misreading(row)).errors.any():
                if not self._misread(best).any():
                    return row if own.is_beyond_wrong_labels(errors, scenes) else None
                (label, formula), (best_label, longer) = self.table.hypotheses[row], self.table.hypotheses[best]
                # A rare clause may be true. One that denies something may only gather what was missed.
                is_plain = not any(c.negated for clause in set(longer) - set(formula) for c in clause)
                return best if label == best_label and set(formula) <= set(longer) and is_plain else row
            score = max(score, self.scores[row])
        return best if self._misread(best).any() else None

    def _within_misreading_of(self, row: int) -> np.ndarray:
        """The rows whose further errors misreading could have made."""
        excess = self.errors.sum(axis=1) - self.seen_from(row, self.errors[row].sum(axis=0))
        return (excess <= misreading.most_misread(self.sizes.sum(axis=1), self._conditions)).all(axis=1)

    def _floor_from(self, row: int) -> np.ndarray:
        misread, most = self._misread(row), misreading.most_misread(self.sizes[row].sum(axis=0), self._conditions[row])
        wrong_labels = np.minimum(self._usual_errors(row) - misread, self._noise[row]).clip(0)
        return self.seen_from(row, wrong_labels + misreading.allowance(misread, most))

    def _in_every_task(self, row: int) -> float:
        measured = self.table.measured[row]
        return misreading.in_every_task(self.errors[row, measured], self.sizes[row, measured]) / max(
            measured.mean(), 1e-9
        )

    def _usual_errors(self, row: int) -> np.ndarray:
        """Over all tasks, at the rates of those that measured it."""
        measured, sizes = self.table.measured[row], self.sizes[row]
        return evidence.share(self.errors[row, measured].sum(axis=0), sizes[measured].sum(axis=0)) * sizes.sum(axis=0)

    def _misreading(self, row: int) -> misreading.Misreading:
        return misreading.misreading_of(self.table, row, self.sizes[row])

    def _misread(self, row: int) -> np.ndarray:
        return self._misreading(row).errors

    # 3. Shortcuts.

    def _set_leaning_aside(self) -> None:
        """A rule that leans on a shortcut stands only if the labels clearly prefer it, however short it is."""
        steady = self.best(_narrowed(self.allowed, ~self.leaning, self._is_confirmed))
        fits = self.fits
        if (
            not self.knowledge.vocabulary.flat
        ):  # a shortcut mends what was misread, even where that is too little to show
            most = misreading.most_misread(self.sizes[steady].sum(axis=0), self._conditions[steady])
            fits = self.fit_of(
                self.errors,
                self.seen_from(
                    steady, np.minimum(self.errors[steady].sum(axis=0), most.clip(max=self._in_every_task(steady)))
                ),
            )
        lead = fits - fits[steady] - (self.lengths - self.lengths[steady]).clip(0)
        self.standing = self.allowed & (~self.leaning | self.leaning[steady] | (lead > CLEAR))
        # What a new rule gains by a shortcut's word in its one task, it may have lost in those that are gone.
        confirmed = self.best(_narrowed(self.standing, self._is_confirmed))
        if self.is_noise[confirmed]:
            known = self.shortcuts.words_in(self.table.hypotheses[confirmed])
            for row in np.flatnonzero(
                self.standing & ~self._is_confirmed & (self.scores > self.scores[confirmed] - CLOSE)
            ):
                self.standing[row] = self.shortcuts.words_in(self.table.hypotheses[row]) <= known

    @cached_property
    def flaws(self) -> dict[str, np.ndarray]:
        """The rows whose errors are no noise, by the reason. Only what was measured counts."""
        measured = self.table.measured[..., None]
        errors, sizes = (self.errors - self.table.excused).clip(0, self.sizes) * measured, self.sizes * measured
        return {
            "unmeasured": ~measured.any(axis=(1, 2)),
            "many": evidence.are_too_many(errors, sizes) | (self.errors.any(axis=(1, 2)) & (self.fits < self.lengths)),
            "one-sided": evidence.are_one_sided(errors, sizes, self._conditions),
            "drift": evidence.drift(errors, sizes),
        }

    @cached_property
    def is_noise(self) -> np.ndarray:
        return ~np.any(list(self.flaws.values()), axis=0)

    @cached_property
    def beyond_cue(self) -> np.ndarray:
        return self.table.beyond_cue.sum(axis=1)

    def _pass_over_a_drifting_leader(self) -> bool:
        """A shortcut that follows the wrong labels beats the truth. The truth adds to it, and its errors are noise."""
        leader = self.best(_narrowed(self.standing, self._is_confirmed))
        added = self.beyond_cue - self.lengths
        causes = self.standing & self._is_confirmed & self.is_noise & (added > self.beyond_cue[leader] + CLEAR)
        if self.is_noise[leader] or not causes.any():
            return False
        self.scores = np.where(self.is_noise & self._is_confirmed, added, np.minimum(added, 0))
        return True

    def _two_causes(self) -> tuple[int, ...]:
        """Two rules in different words, each of which explains the labels: the truth and a shortcut, or nothing.

        Length cannot say which is which. The chosen rule is one of them, or a blend of both.
        """
        chosen, knowledge = self.chosen, self.knowledge
        label, if_misread = self.table.hypotheses[chosen].label, self._within_misreading_of(chosen)
        errors, most = (
            self.errors[chosen].sum(axis=0),
            misreading.most_misread(self.sizes[chosen].sum(axis=0), self._conditions[chosen]),
        )
        is_doubted = self.is_misread or knowledge.doubt > 0 or (errors.any() and (errors <= most).all())
        may_be_misread = bool(is_doubted) and not knowledge.vocabulary.flat
        as_good = (self.fits > self.fits[chosen] - CLOSE) | (if_misread & may_be_misread)
        as_good &= self._is_plain | (not self.is_given_cue)  # absences can mimic the shortcut, and blur its drift
        adds = self.beyond_cue - self.lengths > self.beyond_cue[chosen] + CLEAR
        is_cause = self.standing & self.is_noise & self.table.measured.all(axis=1)
        if len(knowledge.labels) == 1:  # every class is also "none of the others", which says nothing against its rule
            is_cause &= [not all(c.negated for c in conditions_of(each.formula)) for each in self.table.hypotheses]
        as_counted = label_evidence(self.table.low.sum(axis=1), self.sizes.sum(axis=1))
        merit = np.where(adds & ~as_good, self.beyond_cue, as_counted) - self.lengths
        rows = np.flatnonzero(is_cause & (as_good | adds | if_misread)).tolist()
        words = {row: knowledge.words(self.table.hypotheses[row], label) for row in (chosen, *rows)}
        rows.sort(key=lambda row: (-round(merit[row], 5), self._is_earlier[row], self._order[row]))

        def plainest(cause: int) -> int:
            """A cause may have absences and further clauses that only gather what was misread."""
            plain = [row for row in rows if words[row] <= words[cause] and if_misread[row] and self._is_plain[row]]
            fewest = min((len(self.table.hypotheses[row].formula) for row in plain), default=0)
            return (
                next((row for row in plain if len(self.table.hypotheses[row].formula) == fewest), cause)
                if may_be_misread
                else cause
            )

        for row in rows:
            if (as_good[row] or adds[row]) and words[row].isdisjoint(words[chosen]):
                return chosen, plainest(row) if as_good[row] else row
        if knowledge.vocabulary.flat:
            return ()
        halves = [row for row in rows if if_misread[row] and words[row] & words[chosen] and words[chosen] - words[row]]
        clauses = [
            self.table.row_of.get(Hypothesis(label, (clause,))) for clause in self.table.hypotheses[chosen].formula
        ]
        if len(own := [row for row in halves if row in clauses]) == 2 and words[own[0]].isdisjoint(words[own[1]]):
            return tuple(own)
        halves = sorted(halves, key=self.lengths.__getitem__)[:_ROWS_PAIRED]
        pairs = [pair for pair in combinations(halves, 2) if words[pair[0]].isdisjoint(words[pair[1]])]
        pair = max(pairs, key=lambda pair: round(merit[list(pair)].sum(), 5), default=())
        return tuple(map(plainest, pair))

    def _prefer_the_richer_cause(self) -> None:
        """A tie must still predict. A single word that ties with a conjunction is the likelier shortcut of the two."""
        if not self.two_causes or self.knowledge.vocabulary.flat or self.is_given_cue:
            return
        if self.chosen not in self.two_causes and self.scores[self.two_causes[0]] < self.scores[self.chosen] - CLEAR:
            return  # the labels prefer the blend
        self.chosen = self.chosen if self.chosen in self.two_causes else self.two_causes[0]
        other = sum(self.two_causes) - self.chosen
        (label, formula), (other_label, richer) = self.table.hypotheses[self.chosen], self.table.hypotheses[other]
        is_conjunction = len(richer) == 1 and not any(condition.negated for condition in richer[0])
        is_as_good = self.beyond_cue[other] - self.lengths[other] <= self.beyond_cue[self.chosen] + CLEAR
        if (
            label == other_label
            and is_conjunction
            and is_as_good
            and len(words_in(formula)) == 1 < len(words_in(richer))
        ):
            self.chosen = other

    # 4. The objects.

    def _ask_the_negatives(self) -> None:
        """If "gray" mattered in "a gray cube", some negatives would have a cube of another colour."""
        label, formula = self.table.hypotheses[self.chosen]
        for demand, change in () if self.knowledge.vocabulary.flat else demands(formula):
            wide = self.table.row_of.get(Hypothesis(label, change.formula))
            if isinstance(demand.part, Word) and wide is not None and self.standing[wide]:
                is_close = self.scores[wide] > self.scores[self.chosen] - CLOSE
                if is_close and self.objects[label].refutation(self.table, wide, self.chosen) > CLOSE:
                    self.chosen = wide
                    return

    def _ask_the_positives(self) -> None:
        """Where no negative has a large object, only the positives can tell "a small cube" from "a cube"."""
        label, formula = self.table.hypotheses[self.chosen]
        objects, self.untested = self.objects[label], np.zeros(len(self.table), bool)
        if self.knowledge.vocabulary.flat or not objects.untestable:
            return
        plain = without_words(objects.untestable, formula, in_absences=False)
        if (wide := self.table.row_of.get(Hypothesis(label, plain))) is None:
            return
        if not self._within_misreading_of(self.chosen)[wide]:
            return
        level = self.scores[self.chosen] + self.lengths[self.chosen]
        for row, (own, other) in enumerate(self.table.hypotheses):
            words = objects.untestable.keys() & demanded_words(other) if own == label and self.standing[row] else ()
            if words and without_words(objects.untestable, other, in_absences=False) == plain:
                strays = sum(objects.stray_share(w) for c in conditions_of(other) for w in words & words_in(((c,),)))
                if self.keeps_the_positives(wide, row, strays):
                    tasks = sorted({task for word in words for task in objects.untestable[word]})
                    self.scores[row] = level - self.lengths[row] + objects.coincidence(self.table, wide, row, tasks)
                    self.untested[row] = True
        self.chosen = self.best(self.untested | (np.arange(len(self.table)) == self.chosen))

    def keeps_the_positives(self, wide: int, narrow: int, strays: float = 0) -> bool:
        """Whether a narrower rule loses no more than misreading would: nothing, where there is no sign of any."""
        positives = self.sizes[wide, :, POSITIVES]
        lost = self.table.high[wide, :, POSITIVES] - self.table.low[narrow, :, POSITIVES]
        seen = self._misread(wide).sum() + (strays + self.knowledge.doubt) * positives.sum()
        at_most = np.where(self.table.measured[wide], lost, (self.errors[narrow] - self.errors[wide])[:, POSITIVES])
        return bool(
            at_most.sum() <= MISREAD_SLACK * (seen + (seen > 0))
            and (at_most <= MOST_MISREAD * positives + (seen > 0)).all()
        )

    def without_doubtful_parts(self) -> list[int]:
        """The chosen rule without a part that may only mend misreadings.

        That is a condition that only one task speaks for, or a word in an absence that no negative could test.
        """
        label, formula = self.table.hypotheses[self.chosen]
        shorter = []
        if len(self.knowledge.tasks) == 1 and (self.is_misread or self.knowledge.doubt):
            shorter += [change.formula for demand, change in demands(formula) if demand.part == "condition"]
        if self.errors[self.chosen].any() and not self.knowledge.vocabulary.flat:
            untestable = self.objects[label].untestable
            shorter += [change.formula for demand, change in exceptions(formula) if demand.part in untestable]
        rows = (self.table.row_of.get(Hypothesis(label, other)) for other in shorter)
        is_near = self._within_misreading_of(self.chosen) & self.standing
        return [row for row in rows if row is not None and is_near[row]]

    # The user.

    def _take_the_users_rule(self) -> bool:
        """Unless its errors are no noise where the learner's own are, or it fits far worse without being a cause."""
        rows = [self.table.row_of[each] for each in self.constraints.chosen if each in self.table.row_of]
        row = max(rows, key=self.scores.__getitem__, default=None)
        if row is None or not self.allowed[row] or self.constraints.failures([self.table.hypotheses[row]])[0]:
            return False
        is_near = self._within_misreading_of(self.chosen)[row]
        if is_near or (self.is_noise[row] and (row in self.two_causes or not self.is_noise[self.chosen])):
            self.chosen = row
        return self.chosen == row

    def leads(self) -> np.ndarray:
        """How far each row trails the chosen one, once estimates have no say.

        Where only the other was measured, the chosen rule is taken to have done no better. If no later task has
        confirmed it, it is taken to have done as badly as it can have.
        """
        chosen, leads = self.chosen, self.scores[self.chosen] - self.scores
        own, fewest, most = (self.seen_from(chosen, each[chosen]) for each in (self.errors, self._fewest, self._most))
        is_unconfirmed = not self._is_confirmed[chosen]
        theirs = own.clip(self._fewest, self._most)
        own = np.where(self.table.measured[..., None], most if is_unconfirmed else theirs.clip(fewest, most), own)
        excused = self.seen_from(chosen, self.table.excused[chosen]) - self.table.excused
        measured_lead = self.fit_of(own - excused) - self.fit_of(theirs)
        return leads + np.minimum(measured_lead - (self.fits[chosen] - self.fits), 0) * (not self.is_given_cue)


def _count_presences(clause: Clause) -> int:
    return sum(not condition.negated for condition in clause)


def _narrowed(rows: np.ndarray, *masks: np.ndarray) -> np.ndarray:
    """By each mask in turn that leaves some."""
    for mask in masks:
        rows = rows & mask if (rows & mask).any() else rows
    return rows
