"""What the user has told the learner beyond its tasks, and which rules that leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from concon_rules.induction.memory.exemplars import Exemplar, failures
from concon_rules.induction.memory.table import Hypothesis
from concon_rules.induction.verdict.records import SavedRule
from concon_rules.logic.conditions import (
    Clause,
    Condition,
    Count,
    Formula,
    complement,
    formula_of,
    is_existence,
    pattern_of,
    patterns_of,
    word_by_word,
    words_in,
)
from concon_rules.logic.english.parser import MAX_CLAUSES
from concon_rules.logic.implication import entails, forbidden_patterns, implies
from concon_rules.logic.rule import Negation, Rule
from concon_rules.scenes.labels import Label
from concon_rules.scenes.vocabulary import Word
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
    def words(self) -> set[Word]:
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
        short = rule.short_form.clauses
        forms = [(own, short), *((other, Rule(formula, rule.vocabulary).clauses) for formula in opposite(short))]
    return [Hypothesis(label, word_by_word(f) if rule.vocabulary.flat else formula_of(f)) for label, f in forms]


def opposite(formula: Formula) -> list[Formula]:
    """Its negation, unless that is longer than a rule may be."""
    return [complement(formula)] if math.prod(map(len, formula)) <= MAX_CLAUSES else []


def uses(formula: Formula, shortcut: Rule) -> bool:
    """Whether a clause names the shortcut, or demands it in other words, as "a cube AND no rubber cube" does metal."""
    return any(
        any(_names_all(_with_forced_words(clause, shortcut), parts) for parts in shortcut.clauses)
        or implies((clause,), shortcut.clauses, shortcut.vocabulary)
        for clause in formula
    )


def _with_forced_words(clause: Clause, shortcut: Rule) -> Clause:
    """With each object that must have a word of the shortcut, since the clause forbids every other known value."""
    forbidden = [set(pattern) for pattern in forbidden_patterns(clause)]
    present = [(), *(pattern for c in clause if not c.negated for pattern in patterns_of(c))]
    for pattern, word in product(present, words_in(shortcut.clauses) if forbidden else ()):
        values = shortcut.vocabulary.get(word.attribute, ())
        others = [{*pattern, Word(word.attribute, value)} for value in values if value != word.value]
        are_all_forbidden = all(any(absent <= other for absent in forbidden) for other in others)
        if others and word.attribute not in dict(pattern) and are_all_forbidden:
            clause += (Count(pattern_of((*pattern, word))),)
    return clause


def _names_all(clause: Clause, parts: Clause) -> bool:
    return all(any(_names(condition, part) for condition in clause) for part in parts)


def _names(condition: Condition, part: Condition) -> bool:
    if isinstance(part, Count) and is_existence(part):
        return any(set(part.pattern) <= set(pattern) for pattern in patterns_of(condition))
    return entails(condition, part)
