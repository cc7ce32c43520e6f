"""What the user has told the learner beyond its tasks, and which rules that leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from concon_rules.induction.memory.exemplars import Exemplar, failures
from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.verdict.records import SavedRule
from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.conditions.base import entails
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.english.parser import MAX_CLAUSES
from concon_rules.logic.formulas import (
    as_held,
    complement,
    forbidden_patterns,
    term_by_term,
    topics_of,
    words_in,
)
from concon_rules.logic.implication import implies
from concon_rules.logic.patterns import pattern_of, term_for, within
from concon_rules.logic.rule import Negation, Rule
from concon_rules.logic.terms import Term, Word
from concon_rules.scenes.labels import Label
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.text import counted


@dataclass(frozen=True)
class Correction:
    kind: Literal["shortcut", "rule", "scenes"]
    after_task: int
    rule: SavedRule | None = None  # the shortcut that is ruled out, or the rule that was chosen
    label: Label | None = None  # the class that it is for; None for all
    scenes: tuple[Exemplar, ...] = ()

    def __str__(self) -> str:
        whose = "" if self.label is None else f" for class {self.label}"
        if self.kind == "scenes":
            return f"labelled {counted(len(self.scenes), 'scene')}"
        return f'{"ruled out" if self.kind == "shortcut" else "chose"} "{self.rule}"{whose}'


@dataclass(frozen=True)
class Constraints:
    """The corrections as they bear on one class's rule, or on that of two classes."""

    corrections: Sequence[Correction]
    labels: Sequence[str]

    @cached_property
    def shortcuts(self) -> list[Rule]:
        return [rule.short_form for rule in self._rules("shortcut")]

    @cached_property
    def chosen(self) -> list[Hypothesis]:
        """The rule that the user chose last. Of two classes, it may be held as either's."""
        return [each for rule in self._rules("rule")[-1:] for each in hypotheses_of(rule, self.labels)]

    @cached_property
    def scenes(self) -> list[Exemplar]:
        return [scene for correction in self.corrections for scene in correction.scenes]

    @property
    def words(self) -> set[Term]:
        """Those of the shortcuts."""
        return {word for shortcut in self.shortcuts for word in words_in(shortcut.clauses)}

    def allowed(self, hypotheses: Sequence[Hypothesis]) -> np.ndarray:
        """Those that use no shortcut, and among them those that get the fewest labelled scenes wrong."""
        allowed = np.array([not any(self._uses(each, rule) for rule in self.shortcuts) for each in hypotheses], bool)
        wrong = self.failures(hypotheses)
        return allowed & (wrong <= wrong[allowed].min(initial=len(self.scenes)))

    def failures(self, hypotheses: Sequence[Hypothesis]) -> np.ndarray:
        return failures(hypotheses, self.scenes).sum(axis=1) if self.scenes else np.zeros(len(hypotheses), int)

    def _uses(self, hypothesis: Hypothesis, shortcut: Rule) -> bool:
        """Of two classes, a rule for the one is a rule for the other too, as its negation."""
        formula = hypothesis.formula
        return uses(formula, shortcut) or (len(self.labels) == 2 and any(uses(f, shortcut) for f in opposite(formula)))

    def _rules(self, kind: str) -> list[Rule]:
        own = (c for c in self.corrections if c.kind == kind and (c.label is None or str(c.label) in self.labels))
        return [correction.rule for correction in own if correction.rule]


def hypotheses_of(rule: Rule, labels: Sequence[str]) -> list[Hypothesis]:
    """A rule for the last of the classes, in the forms that a table could hold it in."""
    if len(labels) == 1:
        forms = [(labels[0], rule.clauses)]
    else:
        own, other = labels if isinstance(rule, Negation) else labels[::-1]
        short = term_by_term(rule.short_form.clauses) if rule.vocabulary.flat else rule.short_form.clauses
        forms = [(own, short), *((other, Rule(formula, rule.vocabulary).clauses) for formula in opposite(short))]
    return [Hypothesis(label, as_held(f, rule.vocabulary)) for label, f in forms]


def opposite(formula: Formula) -> list[Formula]:
    """Its negation, unless that is longer than a rule may be."""
    return [complement(formula)] if math.prod(map(len, formula)) <= MAX_CLAUSES else []


def uses(formula: Formula, shortcut: Rule) -> bool:
    """Whether a clause names the shortcut, or demands it in other words, as "a cube AND no rubber cube" does metal."""
    vocabulary = shortcut.vocabulary
    named = as_held(shortcut.clauses, vocabulary)
    return any(
        any(_names_all(_with_forced_words(clause, shortcut), parts, vocabulary) for parts in named)
        or implies((clause,), shortcut.clauses, replace(vocabulary, complete=()))
        for clause in formula
    )


def _with_forced_words(clause: Clause, shortcut: Rule) -> Clause:
    """With each object that must have a word of the shortcut, since the clause forbids every other known value."""
    forbidden = forbidden_patterns(clause)
    present = [(), *(pattern for c in clause if not c.negated for pattern in c.patterns)]
    for pattern, word in product(present, words_in(shortcut.clauses) if forbidden else ()):
        values = shortcut.vocabulary.get(word.attribute, ())
        others = [(*pattern, Word(word.attribute, value)) for value in values if not word.accepts(value)]
        are_all_forbidden = all(any(within(other, absent) for absent in forbidden) for other in others)
        if others and term_for(word.attribute, pattern) is None and are_all_forbidden:
            clause += (Count(pattern_of((*pattern, word))),)
    return clause


def _names_all(clause: Clause, parts: Clause, vocabulary: Vocabulary) -> bool:
    return all(any(_names(condition, part, vocabulary) for condition in clause) for part in parts)


def _names(condition: Condition, part: Condition, vocabulary: Vocabulary) -> bool:
    """A set names each of its words, and a threshold every other on its side."""
    if not is_existence(part):
        return entails(condition, part)
    wanted = [topics_of((term,), vocabulary) for term in part.terms]
    return any(all(topics_of(pattern, vocabulary) & own for own in wanted) for pattern in condition.patterns)
