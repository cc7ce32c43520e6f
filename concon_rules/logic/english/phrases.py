"""The noun phrases of conditions, both ways: "no red or blue cube", "at least two cars with area > 0.2"."""

import re
from dataclasses import replace
from typing import NamedTuple

from concon_rules.logic.english.spelling import (
    GENERIC_NOUNS,
    KEYWORDS,
    NUMBERS,
    bare_words,
    in_order,
    listed,
    plural,
    ranks,
)
from concon_rules.logic.english.tokens import PUNCTUATION, Tokens
from concon_rules.logic.patterns import Pattern, merged, term_for
from concon_rules.logic.terms import TERMS, Term, Word, one_of
from concon_rules.scenes.reader import MAX_OBJECTS
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, choices, some_of

ARTICLES = ("a", "an", "some", "any", "another")
_BOUNDS = ("at least", "at most", "more than", "fewer than", "less than", "exactly")
_MAY_FOLLOW = KEYWORDS | {*PUNCTUATION, "behind"}  # a description
_OTHER_VALUES = "Name the other values, as in 'a blue or green cube'."


# Writing.


def one(pattern: Pattern, vocabulary: Vocabulary, negated: bool = False) -> str:
    phrase = noun_phrase(pattern, vocabulary)
    article = "an" if phrase[0].lower() in "aeiou" else "a"
    return f"{'no' if negated else article} {phrase}"


def noun_phrase(pattern: Pattern, vocabulary: Vocabulary, several: bool = False) -> str:
    """A set is written bare only at the start. "A red cube or sphere" would not say whether the sphere is red."""
    terms = sorted(pattern, key=lambda term: _rank(term, vocabulary))
    bare = [term for term in terms if is_bare(term, vocabulary)]
    noun = term_for(vocabulary.noun or "", tuple(bare))
    adjectives = [] if noun and len(noun.listed) > 1 else [term for term in bare if term != noun]
    if noun is None:  # "a red or blue large object" might be a red object
        adjectives = [term for term in adjectives if len(term.listed) == 1 or len(adjectives) == 1]
    adjectives = [term for at, term in enumerate(adjectives) if len(term.listed) == 1 or not at]
    nouns = in_order(noun.attribute, noun.listed, vocabulary) if noun else ["object"]
    parts = [listed(in_order(term.attribute, term.listed, vocabulary), "or") for term in adjectives]
    parts.append(listed(list(map(plural, nouns)) if several else nouns, "or"))
    of_objects = replace(vocabulary, flat=False) if vocabulary.is_table else vocabulary
    named = ", ".join(term.in_words(of_objects) for term in terms if term != noun and term not in adjectives)
    return " ".join(parts) + (f" with {named}" if named else "")


def is_bare(term: Term, vocabulary: Vocabulary) -> bool:
    """Whether its values can be written without the attribute."""
    return bool(term.listed) and all((term.attribute, value) in bare_words(vocabulary) for value in term.listed)


def pattern_order(pattern: Pattern, vocabulary: Vocabulary) -> tuple[int, ...]:
    """That of the vocabulary's nouns, and then of its other words."""
    noun = term_for(vocabulary.noun or "", pattern)
    noun_rank = _rank(noun, vocabulary) if noun else len(ranks(vocabulary))
    return noun_rank, *sorted(_rank(term, vocabulary) for term in pattern)


def _rank(term: Term, vocabulary: Vocabulary) -> int:
    known = ranks(vocabulary)
    of_attribute = known.get((term.attribute, ""), len(known))
    return min((known.get((term.attribute, value), of_attribute) for value in term.listed), default=of_attribute)


# Reading.


class Opening(NamedTuple):
    """What comes before a description: "a", "no", "at least two"."""

    negated: bool
    bound: str  # "at least", "at most", "more than", "fewer than", "exactly", or none
    number: int | None
    is_introduced: bool  # a noun is then still to come


def read_opening(tokens: Tokens) -> Opening:
    negated = bool(tokens.take("no", "not"))
    bound = tokens.take(*_BOUNDS).replace("less", "fewer")
    number = _number(tokens, expected=bool(bound))
    if number is None:
        return Opening(negated, "", None, bool(tokens.take(*ARTICLES)) or negated)
    bound = bound or {"or more": "at least", "or fewer": "at most", "": ""}[tokens.take("or more", "or fewer")]
    return Opening(negated, bound or "exactly" * (number == 0), number, True)


def limits(opening: Opening) -> tuple[int, int | None]:
    """The least number that it allows, and the least above that which it does not. Its negation is left aside."""
    bound, number = opening.bound, opening.number
    if number is None:
        return 1, None
    if not bound:
        raise ConconError(f"{number} may mean 'at least {number}' or 'exactly {number}'. Write one of those.")
    if number == 0 and bound in ("at least", "fewer than"):
        raise ConconError(f"'{bound} zero' is always or never true. Leave it out.")
    least = {"at least": number, "exactly": number, "more than": number + 1}.get(bound, 0)
    return least, {"fewer than": number, "exactly": number + 1, "at most": number + 1}.get(bound)


def _number(tokens: Tokens, expected: bool) -> int | None:
    token = tokens.peek()
    is_digits = re.fullmatch(r"[0-9]{1,9}", token) and (expected or not starts_term(tokens))
    number = NUMBERS.index(token) if token in NUMBERS else int(token) if is_digits else None
    if number is None and expected:
        raise ConconError(f"a number is missing before {token!r}. Write one, as in 'at least two cubes'.")
    if number is not None:
        if number > MAX_OBJECTS:
            raise ConconError(f"a scene has at most {MAX_OBJECTS} objects. Give a smaller number than {number}.")
        tokens.pop()
    return number


def read_named_term(tokens: Tokens) -> tuple[Term, bool] | None:
    """A term that names its attribute, and whether it is denied."""
    return next(filter(None, (tokens.attempt(kind.read) for kind in TERMS)), None)


def starts_term(tokens: Tokens, ahead: int = 0) -> bool:
    return bool(read_named_term(tokens.copy(ahead))) or tokens.starts_value(ahead)


def read_term(tokens: Tokens) -> Term | None:
    if named := read_named_term(tokens):
        if named[1]:
            raise ConconError(f"an object cannot be described by what its {named[0].attribute} is not. {_OTHER_VALUES}")
        return named[0]
    value = tokens.value()
    return Word(*value) if value else None


class _Description(NamedTuple):
    terms: list[Term]  # in the order written
    has_noun: bool


def read_patterns(tokens: Tokens, is_introduced: bool) -> list[Pattern]:
    """One pattern, or several where "or" stands between words of different attributes, as in "a red or metal cube".

    "A red" and "no red" still await their noun. A bare "red" is a whole pattern when a capital AND or OR follows.
    """
    parts, offers_choice = [_description(tokens)], False

    def awaits_noun() -> bool:
        return not parts[-1].has_noun and (is_introduced or tokens.written() not in ("AND", "OR"))

    while awaits_noun() and (length := _joint_length(tokens)) and starts_term(tokens, length):
        offers_choice |= "or" in [tokens.pop().lower() for _ in range(length)]
        parts.append(_description(tokens))
    if awaits_noun() and tokens.peek() == "and" and _describes_a_noun(tokens.copy(1)):
        raise ConconError("adjectives joined by 'and' may describe one object or two. Give each object its noun.")
    terms = [term for part in parts for term in part.terms]
    # Without an article, "cube or sphere and cylinder" is read as logic.
    if (
        (is_introduced or "and" not in tokens)
        and [term.attribute for term in terms] == [tokens.vocabulary.noun]
        and terms[0].listed
    ):
        nouns = [*terms[0].listed, *(tokens.attempt(_further_nouns) or ())]
        terms = [one_of(terms[0].attribute, nouns)]
    named = _named_terms(tokens)
    if not offers_choice:
        return [_checked(terms + named)]
    options, shared = [part.terms[0] for part in parts], parts[-1].terms[1:]
    of_one_attribute = len({term.attribute for term in options}) == 1
    shares_adjectives = any(term.attribute != tokens.vocabulary.noun for term in shared)
    if any(len(part.terms) > 1 for part in parts[:-1]) or (shares_adjectives and not of_one_attribute):
        raise ConconError("it is not clear which words 'or' stands between. Give each object its noun.")
    if of_one_attribute and all(term.listed for term in options):
        options = [one_of(options[0].attribute, (value for term in options for value in term.listed))]
    return [_checked([option, *shared, *named]) for option in options]


def _further_nouns(tokens: Tokens) -> list[str] | None:
    """The rest of "a bicycle, horse or motorcycle". Without a comma, "a cube or a sphere" is two conditions."""
    nouns: list[str] = []
    ends_in_or = has_comma = False
    while (length := _joint_length(tokens)) and tokens.written(length - 1) != "OR":
        ahead = tokens.copy(length)
        has_comma |= tokens.peek() == ","
        skipped = length + bool(has_comma and ahead.take("a", "an"))
        value = None if read_named_term(ahead.copy()) else ahead.value()
        if value is None or value[0] != tokens.vocabulary.noun or starts_term(ahead):
            break
        ends_in_or = "or" in [tokens.pop() for _ in range(skipped)]
        tokens.value()
        nouns.append(value[1])
    return nouns if ends_in_or else None


def _joint_length(tokens: Tokens) -> int:
    return 2 if (tokens.peek(), tokens.peek(1)) == (",", "or") else int(tokens.peek() in (",", "or"))


def _describes_a_noun(ahead: Tokens) -> bool:
    """Whether adjectives and then a noun come next, with no article before them."""
    if not starts_term(ahead):
        return False
    following = _description(ahead)
    return following.has_noun and any(term.attribute != ahead.vocabulary.noun for term in following.terms)


def _description(tokens: Tokens) -> _Description:
    terms, has_noun = [], False
    while True:
        if term := read_term(tokens):
            terms.append(term)
            has_noun |= term.attribute == tokens.vocabulary.noun
        elif tokens.take(*GENERIC_NOUNS):
            has_noun = True
        else:
            break
    token = tokens.peek()
    if token not in _MAY_FOLLOW:
        raise _unknown(tokens)
    if not terms and not has_noun:
        raise ConconError("a pattern is missing. Write one such as 'a red cube'.")
    if token in ARTICLES:
        raise ConconError(f"the words around {token!r} name two objects. Put AND or OR between them.")
    return _Description(terms, has_noun)


def _unknown(tokens: Tokens) -> ConconError:
    token, vocabulary = tokens.peek(), tokens.vocabulary
    if attribute := tokens.known_attribute(tokens.written()):
        if vocabulary.is_quantity(attribute):
            return ConconError(f"{token!r} is a quantity. Give it a threshold, as in {tokens.written()} > 3.")
        return ConconError(
            f"{token!r} is an attribute. Name one of its values: {some_of(vocabulary[attribute], most=10)}."
        )
    known = [value for _, value in vocabulary.all_words()] + list(vocabulary if vocabulary.is_table else ())
    remedy = choices(token, known) if known else "Name its attribute, as in 'an object with color=red'."
    return ConconError(f"{token!r} is not a known word. {_OTHER_VALUES if token.startswith('non-') else remedy}")


def _named_terms(tokens: Tokens) -> list[Term]:
    """The end of "a car with wheels=3, area > 0.2"."""
    terms: list[Term] = []
    while tokens.peek() == ("," if terms else "with") and read_named_term(tokens.copy(1)):
        tokens.pop()
        terms += filter(None, [read_term(tokens)])
    if terms and tokens.written() in ("and", "or") and starts_term(tokens, 1):
        raise ConconError(
            f"{tokens.written()!r} may join two values or two objects. Put a comma between the values of one object, "
            "and write alternatives as a set, as in 'a car with wheels in {2, 4}'."
        )
    return terms


def _checked(terms: list[Term]) -> Pattern:
    if (pattern := merged(terms)) is not None:
        return pattern
    clash = next(
        own for name in {t.attribute for t in terms} if merged(own := [t for t in terms if t.attribute == name]) is None
    )
    if all(term.listed for term in clash):
        values = " and ".join(listed(term.listed, "or") for term in clash[:2])
        raise ConconError(f"one object cannot be {values}. Put AND or OR between.")
    raise ConconError(f"no {clash[0].attribute} passes all that is asked of one object. Put AND or OR between.")
