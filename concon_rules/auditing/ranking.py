"""Conditions, ranked by what they tell of the labels or of a model's errors.

Each is tested by a G-test, at the level 5% * exp(-length). The lengths are those of a code, so these levels add up to
about 5% over all the conditions that could have been tried, however the search chose among them: weighted Bonferroni.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, compress, islice
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import log_ndtr, xlogy
from scipy.stats import chi2

from concon_rules.induction.model.constants import CLEAR, NEARLY
from concon_rules.induction.model.evidence import information, lift, share
from concon_rules.induction.model.shortcuts import elsewhere, task_information
from concon_rules.induction.search.pool import build_pool
from concon_rules.logic.bitsets import SceneBits, count_in, pack
from concon_rules.logic.candidates import largest
from concon_rules.logic.conditions import Count, Formula
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.formulas import conditions_of, formula_of, only, topics_of
from concon_rules.logic.language import Language
from concon_rules.logic.terms import Word
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.progress import track

LEVEL = 0.05
_SAMPLE = 2500  # scenes of a side that propose conditions; every scene counts them
_JOINED = 8  # of a task's best patterns are also tried in pairs
_SWEEPS, _RIVALS, _MOST_GIVEN = 2, 200, 3  # to settle each task's shortcut: among so many, given so many others'
_MOST_RANKED, _FEWEST_RANKED = 100, 5  # of all the classes together, and of each

Verdict = Literal["changes", "steady", "goes with it", "may be chance"]


class Association(NamedTuple):
    """Of some conditions with one class. Each array has a row a condition; evidence is in nats, less the length."""

    overall: np.ndarray  # the evidence that it goes with the class, within the tasks
    own: np.ndarray  # the same, in a column for each task
    is_real: np.ndarray
    changes: np.ndarray
    as_shortcut: np.ndarray  # for each task; -inf where it can be none


class Counter:
    """Counts conditions on some scenes."""

    def __init__(self, scenes: Sequence[Scene], vocabulary: Vocabulary, language: Language) -> None:
        self.scenes, self.vocabulary, self.bits = scenes, vocabulary, SceneBits(scenes)
        is_placed = all(scene.placed for scene in scenes)
        self._language = language if is_placed else replace(language, halves=False, positions=False)

    def counts(self, formulas: Sequence[Formula], cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scenes in which each holds, (formulas, strata, 2), and all. A scene's cell is 2 * stratum + side."""
        bits, sizes = self.bits.of_formulas(formulas), np.bincount(cells, minlength=(cells.max() | 1) + 1)
        by_cell = [count_in(bits, pack(cells == cell)[None]) for cell in range(len(sizes))]
        return np.concatenate(by_cell, axis=1).reshape(len(formulas), -1, 2), sizes.reshape(-1, 2)

    def proposed(self, among: np.ndarray, side: np.ndarray, in_pairs: bool = False) -> list[Formula]:
        """The conditions that the learner would start from, to tell some of the scenes from the rest of them."""
        sides = [np.flatnonzero(among & own) for own in (side, ~side)]
        if not all(map(len, sides)):
            return []
        chosen = np.concatenate([own[:: -(-len(own) // _SAMPLE)] for own in sides])
        sample = SceneBits([self.scenes[at] for at in chosen])
        pool = build_pool(sample, side[chosen], self.vocabulary, self._language)
        formulas = list(map(only, pool))
        plain = [condition for condition in pool if is_existence(condition) and len(condition.terms) == 1]
        if in_pairs and plain and not self.vocabulary.flat:  # a row's patterns are such pairs already
            groups = pack(np.stack([~side[chosen], side[chosen]]))
            lifts = lift(
                count_in(np.stack([pool[each] for each in plain]), groups), count_in(sample.everywhere, groups)
            )
            for own in (lifts, -lifts):
                pairs = combinations([plain[at] for at in largest(own, _JOINED)], 2)
                formulas += [formula_of([pair]) for pair in pairs]
        return formulas

    def lengths(self, formulas: Sequence[Formula]) -> np.ndarray:
        return np.array([sum(each.length(self.vocabulary) for each in conditions_of(own)) for own in formulas])

    def is_simple(self, formula: Formula) -> bool:
        """One condition, and of a table one column. To combine them is the learner's work."""
        conditions = conditions_of(formula)
        return len(conditions) == 1 and not (self.vocabulary.flat and len(conditions[0].terms) > 1)

    def distinct(self, formulas: Iterable[Formula], taken: Iterable[Formula] = ()) -> Iterator[bool]:
        """Whether each says something that those before it do not, and is no mere blend or paraphrase of them."""
        listed = list(taken)
        earlier = set(map(self._topics, listed))
        for formula in formulas:
            topics = self._topics(formula)
            is_new = topics not in earlier and (len(topics) == 1 or all(map(topics.isdisjoint, earlier)))
            if is_new := is_new and (is_existence(formula[0][0]) or not self._restates(formula, listed)):
                listed.append(formula)
                earlier.add(topics)
            yield is_new

    def _restates(self, formula: Formula, others: Sequence[Formula]) -> bool:
        """Whether one of them explains most of its variance, as "a large object" does of "four small objects"."""
        bits, size = self.bits.of_formulas([formula, *others]), self.bits.size
        rates, together = (count_in(bits, own[None])[:, 0] / size for own in (self.bits.everywhere, bits[0]))
        variances = rates * (1 - rates)
        return bool(((together - rates * rates[0]) ** 2 > NEARLY * variances * variances[0])[1:].any())

    def _topics(self, formula: Formula) -> frozenset[Hashable]:
        """In a table, all that can be said of a number or a flag is one topic."""
        words = self.vocabulary
        topics = topics_of((term for each in conditions_of(formula) for term in each.terms), words) or {("", "")}
        is_one = {name: words.flat and (name in words.scales or len(words.get(name, ())) < 3) for name, _ in topics}
        return frozenset(name if is_one[name] else (name, value) for name, value in topics)

    def affirmed(self, formula: Formula) -> Formula:
        """`male` for `male = no`, and "a dog" for "no dog", which divide the scenes alike."""
        formula = only(formula[0][0].affirmed) if self.is_simple(formula) else formula
        term = formula[0][0].terms[0] if self.is_simple(formula) and formula[0][0].terms else None
        if isinstance(term, Word) and term.attribute in {*self.vocabulary.flags} & {*self.vocabulary.complete}:
            return only(Count((Word(term.attribute, self.vocabulary.flags[term.attribute].yes),)))
        return formula


class Ranked(NamedTuple):
    formula: Formula
    label: int
    verdict: Verdict
    accepted: np.ndarray  # (tasks, 2): the scenes of the other classes and of this one in which it holds
    sizes: np.ndarray
    evidence: np.ndarray  # for each task
    shortcut_of: list[int]


def of_classes(
    counter: Counter,
    labels: np.ndarray,
    tasks: np.ndarray,
    contest: Sequence[int],
    named: Sequence[Formula],
    tests: int,
) -> list[Ranked]:
    """For one class against the rest, or for both of two: each task's shortcut, the other conditions, and the named."""
    side, count = labels == contest[0], int(tasks.max()) + 1
    proposed = (counter.proposed(tasks == task, side, count > 1) for task in track(range(count), "counting", count))
    formulas, cells = list(dict.fromkeys(chain(named, *proposed))), 2 * tasks + side
    if not formulas:
        return []
    accepted, sizes = counter.counts(formulas, cells)
    # The second class has the same conditions, with the sides exchanged.
    turns, lengths = [np.s_[..., ::1], np.s_[..., ::-1]][: len(contest)], counter.lengths(formulas)
    parts = [association(accepted[turn], sizes[turn], lengths, tests * len(contest)) for turn in turns]
    found, rows = Association(*map(np.concatenate, zip(*parts, strict=True))), formulas * len(contest)

    shortcuts = _shortcuts(counter, rows, found.as_shortcut, side, tasks)
    evidence = np.where(found.changes, np.maximum(found.overall, found.own.max(axis=1)), found.overall)
    others = [
        at
        for at in largest(evidence, len(rows)).tolist()
        if counter.is_simple(rows[at]) and evidence[at] > -lengths[at % len(formulas)]
    ]
    is_new = counter.distinct((rows[at] for at in others), (rows[at] for at in shortcuts.values()))
    chosen = [*shortcuts.values(), *islice(compress(others, is_new), max(_FEWEST_RANKED, _MOST_RANKED // tests))]
    shown = {counter.affirmed(rows[at]) for at in chosen}
    for at in (at for at, formula in enumerate(dict.fromkeys(named)) if counter.affirmed(formula) not in shown):
        best = max(range(at, len(rows), len(formulas)), key=evidence.__getitem__)
        chosen += [best] * bool(evidence[best] >= -lengths[at].round(6))  # else it goes with another class

    def ranked(at: int) -> Ranked:
        which, row = divmod(at, len(formulas))
        real: Verdict = "changes" if found.changes[at] else "steady" if count > 1 else "goes with it"
        verdict: Verdict = real if found.is_real[at] or found.changes[at] else "may be chance"
        counts = accepted[row][turns[which]], sizes[turns[which]]
        own = [task for task, best in shortcuts.items() if best == at]
        return Ranked(rows[at], contest[which], verdict, *counts, found.own[at], own)

    return list(map(ranked, dict.fromkeys(chosen)))


def _shortcuts(
    counter: Counter, rows: Sequence[Formula], scores: np.ndarray, side: np.ndarray, tasks: np.ndarray
) -> dict[int, int]:
    """For each task that has one, the row that best tells it from the others, given the class and their shortcuts.

    Given the class alone, "metal and not large" tells the task of metal better than "metal", if large is another's.
    """
    rivals = {}
    for task, own in enumerate(scores.T):
        if best := [at for at in largest(own, _RIVALS).tolist() if own[at] > -np.inf]:
            cells = 2 * (tasks != task) + side
            rivals[task] = list(compress(best, _need_every_word(counter, [rows[at] for at in best], cells)))
    found = {task: own[0] for task, own in rivals.items() if own}
    for task in [*found] * _SWEEPS:
        shared = scores[found[task]] > -np.inf  # the tasks that may have the same one
        others = sorted((other for other in found if not shared[other]), key=lambda other: -scores[found[other], other])
        given = [side, *counter.bits.truth([rows[found[other]] for other in others[:_MOST_GIVEN]])]
        formulas, cells = [rows[at] for at in rivals[task]], 2 * (2 ** np.arange(len(given)) @ given) + (tasks == task)
        told = information(*counter.counts(formulas, cells)).sum(axis=1) - counter.lengths(formulas)
        if told.max() > CLEAR:  # otherwise the others' shortcuts alone tell the tasks apart
            found[task] = rivals[task][int(told.round(6).argmax())]
    return found


def _need_every_word(counter: Counter, formulas: Sequence[Formula], cells: np.ndarray) -> list[bool]:
    """Whether each tells the labels of the first stratum better than it would without any one of its words."""

    def parts(formula: Formula) -> list[Formula]:
        first, *rest = conditions = conditions_of(formula)
        wider = conditions if rest else [own for _, own in first.with_wider_terms() if len(first.terms) > 1]
        return list(map(only, wider))

    counted = list(dict.fromkeys(chain(formulas, *map(parts, formulas))))
    told = information(*counter.counts(counted, cells))[:, 0] - counter.lengths(counted)
    evidence = dict(zip(counted, told.tolist(), strict=True))
    return [all(evidence[formula] > evidence[part] for part in parts(formula)) for formula in formulas]


def association(accepted: np.ndarray, sizes: np.ndarray, lengths: np.ndarray, tests: int = 1) -> Association:
    """`accepted` is (conditions, tasks, 2) and `sizes` (tasks, 2). As many such `tests` share the level."""
    level = math.log(LEVEL / tests / min(len(sizes), 2)) - lengths  # half for all tasks together, half for each
    level_in_task, own_lift = level[:, None] - math.log(len(sizes)), lift(accepted, sizes)
    own, overall = np.sign(own_lift) * information(accepted, sizes), _within_strata(accepted, sizes)
    is_real_in_task = _log_p(own) < level_in_task

    # A condition may only be commoner in a task, so its lift has to differ too.
    told, (others, other_sizes) = task_information(accepted, sizes), elsewhere(accepted, sizes)
    rate = share(accepted + others, sizes + other_sizes)
    variance = (rate * (1 - rate) * (1 / sizes.clip(1) + 1 / other_sizes.clip(1))).sum(axis=-1)
    has_both = (sizes.min(axis=-1) > 0) & (other_sizes.min(axis=-1) > 0)
    z = share(own_lift - lift(others, other_sizes), np.sqrt(variance)) * has_both
    differs = np.maximum(-told, math.log(2) + log_ndtr(-np.abs(z))) < level_in_task  # with two degrees, p = exp(-G/2)

    weakest = np.where(sizes.min(axis=-1) > 0, own_lift, np.inf).min(axis=1, keepdims=True)
    is_shortcut = differs & (z > 0) & is_real_in_task & (weakest < NEARLY * own_lift)
    # The opposite of another task's shortcut sets this one apart too, but tells little of its labels.
    as_shortcut = np.where(is_shortcut, np.minimum(told, own) - lengths[:, None], -np.inf)
    is_real = (_log_p(overall) < level) | is_real_in_task.any(axis=1)
    evidence = (overall - lengths).round(6), (own - lengths[:, None]).round(6)  # rounding errors must break no tie
    return Association(*evidence, is_real, differs.any(axis=1), as_shortcut.round(6))


def _within_strata(accepted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """G / 2 of all tasks' counts against what each task's own margins expect. Negative where it goes against the class.

    Pooling alone would find a tie between a condition and a class that are only both common in one task.
    """
    found = np.stack([accepted, sizes - accepted], axis=-2)
    expected = (found.sum(axis=-1, keepdims=True) * share(sizes, sizes.sum(axis=-1, keepdims=True))[:, None]).sum(1)
    found = found.sum(axis=1)
    return np.sign(found - expected)[:, 0, 1] * xlogy(found, share(found, expected)).sum(axis=(1, 2)).clip(0)


def _log_p(signed: np.ndarray) -> np.ndarray:
    """One-sided, of G / 2 with one degree of freedom."""
    return log_ndtr(-np.sign(signed) * np.sqrt(2 * np.abs(signed)))


def of_errors(
    counter: Counter, labels: np.ndarray, is_wrong: np.ndarray, known: Iterable[Formula], shortcuts: Sequence[Formula]
) -> Iterator[Formula]:
    """The conditions that the errors are shown to depend on, given the true class and the conditions before them.

    The data's own `shortcuts` come first among them.
    """
    classes = int(labels.max()) + 1
    proposed = (counter.proposed(labels == label, is_wrong) for label in track(range(classes), "counting", classes))
    suspects = dict.fromkeys(map(counter.affirmed, shortcuts))
    formulas = [
        *suspects | dict.fromkeys(map(counter.affirmed, chain(known, filter(counter.is_simple, chain(*proposed)))))
    ]
    strata, lengths = labels, counter.lengths(formulas)
    while formulas:
        accepted, sizes = counter.counts(formulas, 2 * strata + is_wrong)
        told = information(accepted, sizes).clip(0)
        varies = (sizes.min(axis=1) > 0) & (accepted.sum(axis=2) % sizes.sum(axis=1).clip(1) > 0)
        is_real = chi2.logsf(2 * told.sum(axis=1), varies.sum(axis=1).clip(1)) < math.log(LEVEL) - lengths
        if not is_real.any():
            return
        if is_real[: len(suspects)].any():
            is_real[len(suspects) :] = False
        # A shortcut brings errors to one class and spares another. What is merely hard, or part of the rule, does not.
        both_ways = np.min([(told * (sign * lift(accepted, sizes) > 0)).sum(axis=1) for sign in (1, -1)], axis=0)
        leans = is_real & (_log_p(both_ways) < math.log(LEVEL))
        among, evidence = (leans, both_ways) if leans.any() else (is_real, told.sum(axis=1))
        best = formulas[int(np.where(among, evidence - lengths, -np.inf).round(6).argmax())]
        yield best
        strata = np.unique(2 * strata + counter.bits.truth([best])[0], return_inverse=True)[1]
