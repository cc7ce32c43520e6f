"""Clauses and formulas of any conditions, and the plain evaluator that defines what they mean."""

from collections.abc import Iterable, Sequence
from itertools import product

from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.language import CLAUSE_COST, Language
from concon_rules.logic.patterns import Pattern, merged
from concon_rules.logic.terms import Term, Word
from concon_rules.logic.terms.base import Topic
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary

_FEW_VALUES = 3  # of an attribute, for each that is denied: a short clause can then deny all but one


def clause_of(conditions: Iterable[Condition]) -> Clause:
    return tuple(sorted(set(conditions)))


def formula_of(clauses: Iterable[Iterable[Condition]]) -> Formula:
    """In one order, so that equal formulas are equal tuples."""
    return tuple(sorted(set(map(clause_of, clauses))))


def only(condition: Condition) -> Formula:
    """The rule of that one condition."""
    return ((condition,),)


def formula_holds(formula: Formula, scene: Scene) -> bool:
    return any(all(condition.holds(scene) for condition in clause) for clause in formula)


def complement(formula: Formula) -> Formula:
    """True exactly where the formula is not, by De Morgan's laws. It has a clause for each way to fail them all."""
    return formula_of((condition.negation() for condition in failed) for failed in product(*formula))


def conditions_of(formula: Formula) -> list[Condition]:
    return list(dict.fromkeys(condition for clause in formula for condition in clause))


def words_of(condition: Condition) -> list[Term]:
    """Its words, with those of its sets and the ends of its ranges."""
    return [atom for term in condition.terms for atom in term.atoms]


def words_in(formula: Formula) -> set[Term]:
    return {word for condition in conditions_of(formula) for word in words_of(condition)}


def demanded_words(formula: Formula) -> set[Term]:
    """The words outside its absences."""
    return {word for condition in conditions_of(formula) if not condition.negated for word in words_of(condition)}


def topics_of(terms: Iterable[Term], vocabulary: Vocabulary) -> frozenset[Topic]:
    return frozenset(topic for term in terms for topic in term.topics(vocabulary))


def topics_behind(conditions: Sequence[Condition], vocabulary: Vocabulary) -> frozenset[Topic]:
    """What some conditions can speak of, in their own terms or in others.

    To deny much of an attribute is to assert the rest: "a cube AND no rubber cube" speaks of metal.
    """
    topics = {topic for each in conditions for term in each.terms for topic in term.topics(vocabulary)}
    denied: dict[str, set[str]] = {name: set() for each in conditions for name in each.compared}
    for term in (term for each in conditions if each.negated for term in each.terms):
        denied.setdefault(term.attribute, set()).update(term.listed or vocabulary.get(term.attribute, ()))
    for name, words in denied.items():
        if vocabulary.is_quantity(name):
            topics |= {(name, "<"), (name, ">")}
        elif len(values := vocabulary.get(name, ())) <= _FEW_VALUES * max(len(words), 1):
            topics |= {(name, value) for value in values}
    return frozenset(topics)


def is_spatial(formula: Formula) -> bool:
    return any(condition.needs_places for clause in formula for condition in clause)


def forbidden_patterns(conditions: Iterable[Condition]) -> list[Pattern]:
    return [each.patterns[0] for each in conditions if each.negated and is_existence(each.negation())]


def outline(formula: Formula) -> Formula:
    """Without its thresholds' numbers."""
    return formula_of((condition.outline for condition in clause) for clause in formula)


def allows(language: Language, formula: Formula) -> bool:
    return len(formula) <= language.clauses and all(
        len(clause) <= language.conditions and all(condition.is_within(language) for condition in clause)
        for clause in formula
    )


def is_roundabout(condition: Condition, vocabulary: Vocabulary) -> bool:
    """A table has `age <= 47`, so `NOT age > 47` would only gather its missing values. It is not searched."""
    return vocabulary.flat and condition.negated and any(term.opposite for term in condition.terms)


def description_length(formula: Formula, vocabulary: Vocabulary) -> float:
    """In nats, so minus the logarithm of the rule's prior weight: a cost for each clause, condition and term."""
    return sum(CLAUSE_COST + sum(condition.length(vocabulary) for condition in clause) for clause in formula)


# Where every scene is one object, the learner holds a condition for each term, and a rule says it in one pattern.


def as_one_object(formula: Formula) -> Formula:
    """What a clause says to be present, as one pattern."""

    def joined(clause: Clause) -> list[Condition]:
        present = list(filter(is_existence, clause))
        pattern = merged(term for condition in present for term in condition.terms)
        others = [condition for condition in clause if condition not in present]
        return [Count(pattern), *others] if present and pattern is not None else list(clause)

    return formula_of(map(joined, formula))


def term_by_term(formula: Formula) -> Formula:
    """The reverse: a condition for each word, set or threshold that is present."""

    def parts(condition: Condition) -> list[Condition]:
        terms = [part for term in condition.terms for part in ((term,) if term.listed else term.atoms)]
        return [Count((term,)) for term in terms] if terms and is_existence(condition) else [condition]

    return formula_of([part for condition in clause for part in parts(condition)] for clause in formula)


def as_told(formula: Formula, vocabulary: Vocabulary) -> Formula:
    """A flat table's hypothesis, as a person would put it. Where no row lacks a flag, "no" is "NOT yes"."""

    def told(condition: Condition) -> Condition:
        term = _lone_term(condition, vocabulary)
        flag = vocabulary.flags.get(term.attribute) if term else None
        if term is None or flag is None or term != Word(term.attribute, flag.no or ""):
            return condition
        return Count((Word(term.attribute, flag.yes),), negated=not condition.negated)

    return as_one_object(formula_of(map(told, clause) for clause in formula))


def as_held(formula: Formula, vocabulary: Vocabulary) -> Formula:
    """The reverse. Where no row lacks a flag or a number, to deny one side is to ask for the other."""

    def held(condition: Condition) -> Condition:
        term = _lone_term(condition, vocabulary) if condition.negated else None
        if term and term.opposite:
            return Count((term.opposite,))
        if isinstance(term, Word) and (flag := vocabulary.flags.get(term.attribute)) and flag.no:
            return Count((Word(term.attribute, flag.no if term.value == flag.yes else flag.yes),))
        return condition

    return formula_of(map(held, clause) for clause in term_by_term(formula)) if vocabulary.flat else formula_of(formula)


def _lone_term(condition: Condition, vocabulary: Vocabulary) -> Term | None:
    """The one term that a condition asserts or denies, if no row has lacked its attribute."""
    terms = condition.terms if is_existence(condition.affirmed) else ()
    return terms[0] if len(terms) == 1 and terms[0].attribute in vocabulary.complete else None
