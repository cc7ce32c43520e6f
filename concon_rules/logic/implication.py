"""When one rule implies another.

The test looks for a way to make the first true and the second false, and rejects only the ways that it can prove
impossible. So it never claims a false implication. It is exact for rules that only say that objects are present or
absent.
"""

from collections.abc import Iterable, Iterator, Sequence

from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.formulas import formula_of
from concon_rules.logic.patterns import merged, term_for
from concon_rules.logic.terms import Range, Term, one_of
from concon_rules.scenes.vocabulary import Vocabulary

_MOST_STEPS = 5000  # more than the 2**12 cases of any rule of twelve patterns


def implies(one: Formula, other: Formula, vocabulary: Vocabulary) -> bool:
    return all(next(open_cases(clause, other, vocabulary), None) is None for clause in one)


def open_cases(clause: Clause, others: Sequence[Clause], vocabulary: Vocabulary) -> Iterator[Clause]:
    """Conditions that would make `clause` true and all of `others` false, and are not known to conflict."""
    seen: set[frozenset[Condition]] = set()
    failures = [[condition.negation() for condition in other] for other in others]

    def extend(case: Clause) -> Iterator[Clause]:
        if (members := frozenset(case)) in seen:
            return
        seen.add(members)
        standing = [own for own in failures if members.isdisjoint(own)]
        if not standing or len(seen) > _MOST_STEPS:
            yield case
            return
        ways = ([(*case, failure) for failure in own] for own in standing)
        for longer in min(([way for way in each if possible(way, vocabulary)] for each in ways), key=len):
            yield from extend(longer)

    return extend(clause) if possible(clause, vocabulary) else iter(())


def possible(conditions: Clause, vocabulary: Vocabulary) -> bool:
    """False only where no scene satisfies all the conditions."""
    required = [condition for condition in conditions if not condition.negated]
    denied = [condition.negation() for condition in conditions if condition.negated]
    needs = [need for condition in required for need in condition.needs()]
    patterns = [need.pattern for need in needs]
    if vocabulary.flat:  # the one object has to meet them all
        pattern = merged(term for own in patterns for term in own)
        if pattern is None or any(need.least > 1 for need in needs):
            return False
        patterns = [pattern]
    if any(is_denied(own, denied, vocabulary) for own in dict.fromkeys([*required, *map(Count, patterns)])):
        return False
    return not any(condition.conflicts_with(conditions) for condition in conditions)


def is_denied(condition: Condition, denied: Sequence[Condition], vocabulary: Vocabulary) -> bool:
    """Whether it makes one of some conditions true, whichever of the values that it allows its objects have."""
    if any(other.follows_from(condition) for other in denied):
        return True
    alike = [other for other in denied if type(other) is type(condition) and other.divisible]
    terms = [term for other in alike for term in other.terms]
    # One condition of single words cannot deny every piece, unless it denies the whole.
    for position in condition.divisible if len(alike) > 1 or any(len(term.listed) != 1 for term in terms) else ():
        for term in terms:
            own = term_for(term.attribute, condition.patterns[position])
            whole = own or _any_value(term.attribute, vocabulary)
            if whole and len(pieces := whole.pieces(term)) > (own is not None):
                parts = (condition.with_term(position, term.attribute, piece) for piece in pieces)
                return all(is_denied(part, denied, vocabulary) for part in parts)
    return False


def _any_value(attribute: str, vocabulary: Vocabulary) -> Term | None:
    """The term that every object passes, if none lacks the attribute."""
    if vocabulary.exhaustive and attribute in vocabulary:
        return one_of(attribute, vocabulary[attribute])
    if attribute not in vocabulary.complete:
        return None
    return one_of(attribute, vocabulary[attribute]) if attribute in vocabulary.flags else Range(attribute)


def simplified(clauses: Iterable[Iterable[Condition]], vocabulary: Vocabulary) -> Formula:
    """Shorten each clause while the meaning stays, then drop the clauses that others cover."""
    formula = list(formula_of(clauses))
    for at in range(len(formula)):
        while shorter := next((c for c in _shorter(formula[at]) if _may_replace(formula, at, c, vocabulary)), None):
            formula[at] = shorter
    formula = list(formula_of(formula))
    for clause in list(formula):
        rest = [other for other in formula if other != clause]
        if rest and implies((clause,), tuple(rest), vocabulary):
            formula = rest
    return tuple(formula)


def _shorter(clause: Clause) -> Iterator[Clause]:
    for at, condition in enumerate(clause):
        rest = clause[:at] + clause[at + 1 :]
        if rest:
            yield rest
        if not condition.negated and condition.is_monotone:  # only then does a word fewer widen the clause
            yield from ((*rest, wider) for _, wider in condition.with_wider_terms())


def _may_replace(formula: list[Clause], at: int, wider: Clause, vocabulary: Vocabulary) -> bool:
    # A clause that can never hold is left as its author wrote it.
    return implies((wider,), tuple(formula), vocabulary) and possible(formula[at], vocabulary)
