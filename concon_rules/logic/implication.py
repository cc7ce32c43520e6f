"""When one rule implies another.

The test looks for a way to make the first true and the second false, and rejects only the ways that it can prove
impossible. So it never claims a false implication. It is exact for rules that only say that objects are present or
absent.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product

from concon_rules.logic.conditions import (
    ABOVE,
    LEFT_OF,
    Clause,
    Condition,
    Count,
    Formula,
    Pair,
    Pattern,
    compatible,
    formula_of,
    negation,
    pair_of,
    pattern_of,
    patterns_of,
    with_fewer_words,
    words_of,
)
from concon_rules.scenes.vocabulary import Vocabulary, Word

_MOST_STEPS = 5000  # more than the 2**12 cases of any rule of twelve patterns
_OPPOSITE_HALVES = {LEFT_OF: ("left", "right"), ABOVE: ("top", "bottom")}


def implies(one: Formula, other: Formula, vocabulary: Vocabulary) -> bool:
    return all(next(open_cases(clause, other, vocabulary), None) is None for clause in one)


def open_cases(clause: Clause, others: Sequence[Clause], vocabulary: Vocabulary) -> Iterator[Clause]:
    """Conditions that would make `clause` true and all of `others` false, and are not known to conflict."""
    seen: set[frozenset[Condition]] = set()

    def extend(case: Clause) -> Iterator[Clause]:
        if frozenset(case) in seen:
            return
        seen.add(frozenset(case))
        standing = [other for other in others if not any(negation(condition) in case for condition in other)]
        if not standing or len(seen) > _MOST_STEPS:
            yield case
            return
        ways = ([(*case, negation(condition)) for condition in other] for other in standing)
        for longer in min(([way for way in each if possible(way, vocabulary)] for each in ways), key=len):
            yield from extend(longer)

    return extend(clause) if possible(clause, vocabulary) else iter(())


def possible(conditions: Clause, vocabulary: Vocabulary) -> bool:
    """False only where no scene satisfies all the conditions."""
    required = [condition for condition in conditions if not condition.negated]
    denied = [negation(condition) for condition in conditions if condition.negated]
    denied += _denied_in_both_halves(denied)
    if vocabulary.flat:
        words = pattern_of(word for condition in required for word in words_of(condition))
        if not compatible(words, ()) or any(isinstance(c, Pair) or c.least > 1 for c in required):
            return False
        required.append(Count(words))  # the one object has to meet them all
    if any(entails(condition, other) for condition in required for other in denied):
        return False
    if any(isinstance(other, Pair) and supply_pair(required, other) for other in denied):
        return False
    forbidden = forbidden_patterns(map(negation, denied))
    if not (vocabulary.exhaustive and forbidden):
        return True
    # Every object is of some kind, so one that is required must have a kind left.
    patterns = (pattern for condition in required for pattern in patterns_of(condition))
    return all(any(is_allowed(kind, forbidden) for kind in kinds_of(pattern, vocabulary)) for pattern in patterns)


def _denied_in_both_halves(denied: Sequence[Condition]) -> list[Count]:
    """Fewer than k on the left and fewer than m on the right are fewer than k + m - 1 in all."""
    halved = [condition for condition in denied if isinstance(condition, Count) and condition.half]
    return [
        Count(pattern_of(one.pattern + other.pattern), one.least + other.least - 1)
        for one, other in product(halved, repeat=2)
        if (one.half, other.half) in _OPPOSITE_HALVES.values() and compatible(one.pattern, other.pattern)
    ]


def supply_pair(conditions: Sequence[Condition], pair: Pair) -> bool:
    """Whether the objects that some counts demand must form the pair."""
    counts = [condition for condition in conditions if isinstance(condition, Count) and not condition.negated]
    firsts, seconds = ([c for c in counts if set(pattern) <= set(c.pattern)] for pattern in patterns_of(pair))
    for one, other in product(firsts, seconds):
        if (one.half, other.half) == _OPPOSITE_HALVES.get(pair.relation):
            return True
        two_objects = not compatible(one.pattern, other.pattern) or max(one.least, other.least) > 1
        if two_objects and any(word.attribute == pair.relation.attribute for word in {*one.pattern} & {*other.pattern}):
            return True
    return False


def forbidden_patterns(conditions: Iterable[Condition]) -> list[Pattern]:
    return [c.pattern for c in conditions if isinstance(c, Count) and c == Count(c.pattern, negated=True)]


def is_allowed(kind: frozenset[Word], forbidden: Iterable[Pattern]) -> bool:
    return not any(map(kind.issuperset, forbidden))


@lru_cache(maxsize=1024)
def kinds_of(pattern: Pattern, vocabulary: Vocabulary) -> list[frozenset[Word]]:
    """Every full description that matches. Only for an exhaustive vocabulary, which is small."""
    fixed = dict(pattern)
    choices = [
        [Word(name, fixed[name])] if name in fixed else [Word(name, v) for v in vocabulary[name]] for name in vocabulary
    ]
    return [frozenset(kind) for kind in product(*choices)]


def entails(one: Condition, other: Condition) -> bool:
    """Whether one condition alone is known to make another true."""
    if one.negated or other.negated:
        return one.negated and other.negated and entails(negation(other), negation(one))
    if isinstance(other, Pair) and other.relation.name == "near":
        if not isinstance(one, Pair) or one.relation.name != "near" or one.relation.percent > other.relation.percent:
            return False
        one = one._replace(relation=other.relation)
    if isinstance(one, Count) and isinstance(other, Count):
        return one.least >= other.least and other.half in ("", one.half) and set(other.pattern) <= set(one.pattern)
    return other in consequences(one)


@lru_cache(maxsize=8192)
def consequences(condition: Condition) -> frozenset[Condition]:
    """Conditions that follow from one that is not negated, itself among them."""
    found: set[Condition] = set()
    if isinstance(condition, Count):
        for pattern, half in product(_parts(condition.pattern), {"", condition.half}):
            found.update(Count(pattern, least, half) for least in range(1, condition.least + 1))
        return frozenset(found)
    # Two objects that share an attribute both have whichever value either pattern gives it.
    shared = [word for word in condition.first + condition.second if word.attribute == condition.relation.attribute]
    firsts, seconds = (_parts(pattern_of([*pattern, *shared])) for pattern in patterns_of(condition))
    found.update(pair_of(first, second, condition.relation) for first, second in product(firsts, seconds))
    found.update(Count(pattern) for pattern in firsts + seconds)
    found.update(Count(pattern, 2) for pattern in firsts if pattern in seconds)
    return frozenset(found)


def _parts(pattern: Pattern) -> list[Pattern]:
    return [part for size in range(len(pattern) + 1) for part in combinations(pattern, size)]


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
        if not condition.negated:  # only then does a word fewer widen the clause
            yield from ((*rest, wider) for wider in with_fewer_words(condition))


def _may_replace(formula: list[Clause], at: int, wider: Clause, vocabulary: Vocabulary) -> bool:
    # A clause that can never hold is left as its author wrote it.
    return implies((wider,), tuple(formula), vocabulary) and possible(formula[at], vocabulary)
