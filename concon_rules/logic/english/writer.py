"""Whole rules and scenes in English, in a form that the parser reads back."""

from collections.abc import Iterable, Mapping

from concon_rules.logic.conditions import Condition, Formula
from concon_rules.logic.english.phrases import is_bare, one, pattern_order
from concon_rules.logic.english.spelling import in_order, listed, quoted
from concon_rules.logic.terms import Term, Word
from concon_rules.scenes.scene import Thing
from concon_rules.scenes.vocabulary import SUPERCATEGORY, Vocabulary


def formula_in_words(formula: Formula, vocabulary: Vocabulary) -> str:
    clauses = [" AND ".join(condition.in_words(vocabulary) for condition in clause) for clause in formula]
    return " OR ".join(f"({text})" if len(clauses) > 1 and " AND " in text else text for text in clauses)


def part_in_words(part: Term | str, vocabulary: Vocabulary) -> str:
    """One of a condition's terms, or another part of it, which is in words already."""
    if isinstance(part, str):
        return part
    if is_bare(part, vocabulary):
        return listed(in_order(part.attribute, part.listed, vocabulary), "or")
    return part.in_words(vocabulary)


def thing_in_words(thing: Thing, vocabulary: Vocabulary) -> str:
    if vocabulary.is_table:
        names = [name for name in vocabulary if name in thing.words]
        return ", ".join(f"{quoted(name)} = {quoted(thing.words[name])}" for name in names) or "no values"
    implied = SUPERCATEGORY, vocabulary.broader.get(thing.words.get(vocabulary.noun or "", ""))
    return one(tuple(Word(*word) for word in thing.words.items() if word != implied), vocabulary)


def scene_in_words(objects: Iterable[Mapping[str, object]], vocabulary: Vocabulary, places: bool = False) -> str:
    """Objects, as dicts, in a line. Keys that are no attributes are passed over."""
    described = []
    for given in objects:
        words = {name: str(given[name]) for name in vocabulary if name in given}
        place = given.get("pixel_coords") if places else None
        where = " at ({:.4g}, {:.4g})".format(*place) if isinstance(place, list | tuple) else ""
        described.append(thing_in_words(Thing(words), vocabulary) + where)
    return ("; " if any("," in text for text in described) else ", ").join(described) or "no objects"


def in_reading_order(formula: Formula, vocabulary: Vocabulary) -> Formula:
    """What must be present comes first, in the order of the vocabulary's nouns."""

    def order(condition: Condition) -> tuple[object, ...]:
        patterns = [pattern_order(pattern, vocabulary) for pattern in condition.patterns]
        return condition.negated, condition.compares_objects, len(patterns), patterns, condition

    clauses = [tuple(sorted(clause, key=order)) for clause in formula]
    return tuple(sorted(clauses, key=lambda clause: [*map(order, clause)]))
