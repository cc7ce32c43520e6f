"""The rules that the tasks cannot tell from the chosen one, each with a made-up scene whose label would."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product

from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.model.constants import CLEAR, CLOSE
from concon_rules.induction.model.ranking import Ranking
from concon_rules.induction.verdict.grounds import Grounds
from concon_rules.induction.verdict.records import Rival
from concon_rules.logic.conditions import (
    Clause,
    Count,
    Formula,
    Pattern,
    as_one_object,
    conditions_of,
    is_spatial,
    patterns_of,
    words_in,
)
from concon_rules.logic.implication import forbidden_patterns, implies, is_allowed, kinds_of, open_cases
from concon_rules.logic.rule import Negation, Rule
from concon_rules.scenes.reader import as_dict
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import Vocabulary, Word

_MOST_RIVALS, _ROWS_READ = 6, 30

_CASES_TRIED, _DRAWS_A_CASE = 6, 60
_PLACE_STEPS = 16  # places lie on a grid, so that they read as round numbers


class Rivals:
    """Every rule is told for the last of the contest's classes."""

    def __init__(self, ranking: Ranking, grounds: Grounds) -> None:
        self._ranking, self._table, self._knowledge = ranking, ranking.table, ranking.knowledge
        self._chosen, self._grounds = ranking.chosen, grounds
        self._rules: dict[Hypothesis, Rule] = {}

    def rule(self, hypothesis: Hypothesis) -> Rule:
        if hypothesis not in self._rules:
            vocabulary = self._knowledge.vocabulary
            rule = Rule(as_one_object(hypothesis.formula) if vocabulary.flat else hypothesis.formula, vocabulary)
            self._rules[hypothesis] = rule if hypothesis.label == self._knowledge.labels[-1] else rule.negation()
        return self._rules[hypothesis]

    def found(self) -> dict[int, Rival]:
        """By row. Each differs from the chosen rule on a scene that could occur."""
        ranking, chosen = self._ranking, self.rule(self._table.hypotheses[self._chosen])
        certain = [*ranking.two_causes, *self._grounds.rows_with_a_word(refuted=False), *self._steady_instead()]
        certain += [*self._grounds.rows_with_an_object(), *self._grounds.rows_without_a_part()]
        is_close = ranking.standing & (ranking.leads() < CLOSE)
        is_close[self._grounds.rows_with_a_word(refuted=True)] = False
        close = (row for row in islice(ranking.best_first(is_close), _ROWS_READ) if not self._leaves_a_gap(row))
        listed, rivals = [self._chosen], {}
        for row in self.distinct([*certain, *close], listed, always=certain):
            rule = self.rule(self._table.hypotheses[row])
            if (scene := settling_scene(chosen, rule, self._complete_attributes)) is not None:
                rivals[row] = Rival(rule, tuple(map(as_dict, scene.things)))
            if len(rivals) == _MOST_RIVALS:
                break
        return rivals

    def _leaves_a_gap(self, row: int) -> bool:
        """Whether the negatives lack what the chosen rule alone accepts, far more than what this one does.

        Half of the truth with half of a shortcut fits the labels as well as either, and does not explain that.
        """
        table, (label, _) = self._table, self._table.hypotheses[self._chosen]
        if self._knowledge.vocabulary.flat or table.hypotheses[row].label != label or self._ranking.untested[row]:
            return False
        objects = self._ranking.objects[label]
        return objects.gap(table, self._chosen, row) > objects.gap(table, row, self._chosen) + CLEAR

    def _steady_instead(self) -> list[int]:
        """A rule that asks for nothing else than a shortcut, or for those of several tasks, may be no more."""
        ranking, (label, formula) = self._ranking, self._table.hypotheses[self._chosen]
        leaning = [ranking.shortcuts.is_leaning(label, condition) for condition in conditions_of(formula)]
        if sum(leaning) < min(2, len(leaning)):
            return []
        return list(islice(ranking.best_first(ranking.allowed & ~ranking.leaning & (ranking.scores > 0)), 1))

    def distinct(self, rows: Iterable[int], listed: Sequence[int], always: Sequence[int] = ()) -> Iterator[int]:
        """The rows that say something else than those listed before them, and are no padded form of one."""
        hypotheses, seen = self._table.hypotheses, list(listed)
        for row in islice((row for row in dict.fromkeys(rows) if row not in listed), _ROWS_READ):
            if row not in always and any(self._pads(row, other) for other in seen):
                continue
            if all(self.rule(hypotheses[row]) != self.rule(hypotheses[other]) for other in seen):
                seen.append(row)
                yield row

    def _pads(self, row: int, other: int) -> bool:
        """Whether it only adds to the other, and neither mends an error nor has a word that no negative could test."""
        ranking, vocabulary = self._ranking, self._knowledge.vocabulary
        (label, longer), (other_label, shorter) = self._table.hypotheses[row], self._table.hypotheses[other]
        is_no_better = ranking.lengths[row] > ranking.lengths[other] and ranking.fits[row] <= ranking.fits[other]
        if label != other_label or not is_no_better or ranking.untested[row]:
            return False
        if words_in(longer) == words_in(shorter) and not {*conditions_of(shorter)} <= {*conditions_of(longer)}:
            return False  # "a large object AND a metal object" says something else than "a large metal object"
        return implies(longer, shorter, vocabulary) or implies(shorter, longer, vocabulary)

    @cached_property
    def _complete_attributes(self) -> set[str]:
        """Those that no object lacks."""
        every = [totals for task in self._knowledge.tasks for totals in task.values()]
        having = dict.fromkeys(self._knowledge.vocabulary, 0)
        for word, objects in (item for totals in every for item in totals.words.items()):
            having[word.attribute] += objects
        return {attribute for attribute, objects in having.items() if objects == sum(own.objects for own in every)}


def settling_scene(first: Rule, second: Rule, complete: Collection[str] | None = None) -> Scene | None:
    """A small scene of which exactly one rule is true, or None if none was found.

    Of a flat table it is one whole object. `complete` are the attributes that no object lacks; by default, all.
    """
    vocabulary, rng = first.vocabulary, random.Random(0)
    placed = is_spatial(first.short_form.clauses + second.short_form.clauses)
    for case in _cases(first, second):
        for draw in range(_DRAWS_A_CASE):
            scene = _drawn(case, vocabulary, placed, rng, overlapping=vocabulary.flat or draw % 2 == 1)
            if vocabulary.flat:
                scene = _as_one_row(scene, case, vocabulary, vocabulary if complete is None else complete, rng)
            if first.is_true_of(scene) != second.is_true_of(scene):
                return scene
    return None


def _cases(first: Rule, second: Rule) -> Iterator[Clause]:
    """Conditions under which the two may disagree. A negation's own clauses are never spelled out."""
    one, other, vocabulary = first.short_form.clauses, second.short_form.clauses, first.vocabulary
    wanted: list[tuple[Clause, Formula]]
    if isinstance(first, Negation) == isinstance(second, Negation):
        wanted = [*((clause, other) for clause in one), *((clause, one) for clause in other)]
    else:  # both short forms hold, or neither does
        wanted = [*((a + b, ()) for a, b in product(one, other)), ((), one + other)]
    for true, false in wanted:
        yield from islice(open_cases(true, false, vocabulary), _CASES_TRIED)


def _as_one_row(
    scene: Scene, case: Clause, vocabulary: Vocabulary, complete: Collection[str], rng: random.Random
) -> Scene:
    """An attribute is left without a value only where the case forbids every one, and some objects lack it."""
    given, forbidden = scene.things[0] if scene.things else Thing({}), forbidden_patterns(case)
    words = dict(given.words)
    for attribute in (attribute for attribute in vocabulary if attribute not in words):
        have = frozenset(Word(*word) for word in words.items())
        allowed = [v for v in vocabulary[attribute] if is_allowed(have | {Word(attribute, v)}, forbidden)]
        if allowed or attribute in complete:
            words[attribute] = rng.choice(allowed or vocabulary[attribute])
    in_order = {attribute: words[attribute] for attribute in vocabulary if attribute in words}
    return Scene((Thing(in_order, given.place),), scene.bounds)


def _drawn(case: Clause, vocabulary: Vocabulary, placed: bool, rng: random.Random, overlapping: bool) -> Scene:
    """Objects for each condition that needs some. With `overlapping`, one may serve several conditions."""
    objects: list[dict[str, str]] = []
    for condition in (condition for condition in case if not condition.negated):
        needed = [dict(p) for p in patterns_of(condition) * (condition.least if isinstance(condition, Count) else 1)]
        if not isinstance(condition, Count) and (shared := condition.relation.attribute):
            value = needed[0].get(shared) or needed[1].get(shared) or rng.choice(vocabulary.get(shared, ("any",)))
            needed = [words | {shared: value} for words in needed]
        for words in list(objects) if overlapping else ():
            if needed and all(words.get(name, value) == value for name, value in needed[-1].items()):
                words.update(needed.pop())
        objects += needed
    forbidden, bounds = forbidden_patterns(case), vocabulary.bounds or CONCON_BOUNDS
    things = []
    for words in objects:
        across, down = (rng.randint(1, _PLACE_STEPS - 1) / _PLACE_STEPS for _ in "xy")
        place = bounds.left + across * (bounds.right - bounds.left), bounds.top + down * (bounds.bottom - bounds.top)
        things.append(Thing(_completed(words, forbidden, vocabulary, rng), place if placed else None))
    return Scene(tuple(things), bounds)


def _completed(
    words: dict[str, str], forbidden: list[Pattern], vocabulary: Vocabulary, rng: random.Random
) -> dict[str, str]:
    """With a value for every attribute, where the vocabulary demands one."""
    if not vocabulary.exhaustive:
        return words
    kinds = kinds_of(tuple(word for word in vocabulary.all_words() if word in words.items()), vocabulary)
    allowed = [kind for kind in kinds if is_allowed(kind, forbidden)]
    chosen = dict(rng.choice(allowed or kinds))
    return {attribute: chosen[attribute] for attribute in vocabulary}
