"""The hypothesis space, as arrays of pattern numbers.

A batch of rules has the shape (rules, clauses, patterns). TRUE pads a short clause and FALSE fills an unused one.
"""

from collections.abc import Sequence
from itertools import chain, permutations, product

import numpy as np

from concon_rules.induction.rules import Pattern, Rule
from concon_rules.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, KINDS

MAX_CLAUSES, MAX_PATTERNS = 2, 3

# Saved learners hold these numbers, so the order is part of the format.
PATTERNS = [
    Pattern(tuple(word for word in words if word))
    for words in product(*(("", *values) for values in ATTRIBUTES.values()))
    if any(words)
]
TRUE, FALSE = len(PATTERNS), len(PATTERNS) + 1
NUMBER_OF = {frozenset(pattern.words): number for number, pattern in enumerate(PATTERNS)}

MATCHES = np.array(
    [[kind in p.kinds for kind in range(len(KINDS))] for p in PATTERNS] + [[1] * len(KINDS), [0] * len(KINDS)], bool
)
# NARROWER[p, q]: every object that matches p matches q too.
NARROWER = np.zeros((FALSE + 1, FALSE + 1), bool)
NARROWER[:TRUE, :TRUE] = ~(MATCHES[:TRUE, None] & ~MATCHES[None, :TRUE]).any(axis=2)

# The prior, in nats: the cost of naming each pattern, each of its values, and each further clause.
_PATTERN_COST, _CLAUSE_COST = 2.0, 4.0
_COSTS = np.array(
    [_PATTERN_COST + sum(np.log(2 * len(ATTRIBUTES[ATTRIBUTE_OF[w]])) for w in p.words) for p in PATTERNS] + [0, 0]
)


def used(rules: np.ndarray) -> np.ndarray:
    """Which clauses of each rule are real."""
    return rules[..., 0] != FALSE


def description_length(rules: np.ndarray) -> np.ndarray:
    return _COSTS[rules].sum(axis=(1, 2)) + _CLAUSE_COST * (used(rules).sum(axis=1) - 1)


def as_rules(clauses: np.ndarray) -> np.ndarray:
    """Each clause as a rule of its own."""
    return np.stack([clauses, np.full_like(clauses, FALSE)], axis=1)


def keys(rules: np.ndarray) -> np.ndarray:
    """One integer a rule, the same whichever way round its two clauses stand."""
    clause_keys = np.sort(rules.astype(np.int64) @ (512 ** np.arange(MAX_PATTERNS)), axis=1)
    return clause_keys[:, 0] * 512**MAX_PATTERNS + clause_keys[:, 1]


def without_words(rules: np.ndarray, words: Sequence[str]) -> np.ndarray:
    """What the rules come to in a task where every object has these values, in the form that the search proposes."""
    shorter = [NUMBER_OF.get(pattern.difference(words), TRUE) for pattern in NUMBER_OF]
    clauses = np.sort(np.array([*shorter, TRUE, FALSE], np.uint16)[rules], axis=2)
    for one, other in permutations(range(MAX_PATTERNS), 2):
        clauses[..., other][NARROWER[clauses[..., one], clauses[..., other]]] = TRUE
    clauses.sort(axis=2)
    for one, other in permutations(range(MAX_CLAUSES)):
        implied = NARROWER[clauses[:, one, :, None], clauses[:, other, None]].any(axis=1)
        clauses[(implied | (clauses[:, other] == TRUE)).all(axis=1), one] = FALSE
    return clauses


def to_rule(rule: np.ndarray) -> Rule:
    return Rule([PATTERNS[p] for p in clause if p != TRUE] for clause in rule if clause[0] != FALSE)


def kinds_present(scenes: Sequence[Sequence[int]]) -> np.ndarray:
    """A row a scene, a column a kind."""
    present = np.zeros((len(scenes), len(KINDS)), bool)
    rows = np.repeat(np.arange(len(scenes)), [len(scene) for scene in scenes])
    present[rows, np.fromiter(chain.from_iterable(scenes), int)] = True
    return present


def pattern_bits(present: np.ndarray) -> np.ndarray:
    """A row a pattern, holding one bit a scene."""
    padded = np.pad(present.T, ((0, 0), (0, -len(present) % 64)))
    by_kind = np.packbits(np.ascontiguousarray(padded), axis=1).view(np.uint64)
    bits = np.stack([np.bitwise_or.reduce(by_kind[matching], axis=0) for matching in MATCHES])
    bits[TRUE] = ~np.uint64(0)
    return bits


def count(rules: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """How many scenes each rule is true of."""
    counts = np.zeros(len(rules), np.int64)
    step = max(1, 30_000 // max(1, bits.shape[1]))  # keeps the work in the processor's cache
    for start in range(0, len(rules), step):
        chunk = rules[start : start + step]
        true = np.zeros((len(chunk), bits.shape[1]), np.uint64)
        for clause in chunk.transpose(1, 2, 0):
            both = bits[clause[0]]
            for pattern in clause[1:]:
                both &= bits[pattern]
            true |= both
        counts[start : start + step] = np.bitwise_count(true).sum(axis=1)
    return counts


def truth(rules: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A row a rule, a column a scene. For a few rules or a few scenes; `count` is the fast scorer."""
    has = MATCHES.astype(np.float32) @ present.T.astype(np.float32) > 0
    has[TRUE] = True
    return has[rules].all(axis=2).any(axis=1)


def verdicts(rule: Rule, present: np.ndarray) -> np.ndarray:
    """Whether a rule of any length holds of each scene."""
    clauses = [[present[:, sorted(pattern.kinds)].any(axis=1) for pattern in clause] for clause in rule.clauses]
    return np.any([np.all(clause, axis=0) for clause in clauses], axis=0)
