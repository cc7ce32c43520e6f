"""The conditions that the search builds rules from, chosen for the scenes at hand. None is negated.

Patterns grow a word at a time, and the promising ones are kept, as in the Apriori algorithm.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from concon_rules.induction.language import Language
from concon_rules.induction.model.evidence import information, share
from concon_rules.logic.bitsets import SceneBits, count_in, nonempty, object_counts, pack, popcount
from concon_rules.logic.conditions import (
    ABOVE,
    HALVES,
    LEFT_OF,
    NEAR_PERCENT,
    Condition,
    Count,
    Pattern,
    Relation,
    pair_of,
    pattern_of,
)
from concon_rules.scenes.vocabulary import Word

_PATTERNS_A_LENGTH = 110  # by each of two rankings
_MOST_SINGLE_WORDS = 400
_WORDS_IN_PAIRS, _PATTERNS_IN_PAIRS = 28, 16
_MOST_PAIRS, _MOST_HALVES = 300, 200
_NEAR_PERCENTS = (10, NEAR_PERCENT, 35)  # the search's best rule is tuned afterwards

Pool = dict[Condition, np.ndarray]  # each condition's bits

_MOST_WORDS_ADDED = 96

# From the scene counts (patterns, groups) of some patterns and of their parents: rankings, each a row of scores.
Rank = Callable[[np.ndarray, np.ndarray], np.ndarray]


def build_pool(scenes: SceneBits, labels: np.ndarray, words: Sequence[Word], language: Language) -> Pool:
    """It is the same for the labels' opposite, so one pool serves both of two classes."""
    groups = pack(np.stack([~labels, labels]))
    sizes = count_in(scenes.everywhere, groups)

    def by_coverage_and_gain(counts: np.ndarray, parents: np.ndarray) -> np.ndarray:
        return np.stack([share(counts, sizes).max(axis=1), _gain(counts, parents)])

    grown = grow_patterns(scenes, words, groups, by_coverage_and_gain, language.words, _PATTERNS_A_LENGTH)
    rankings = by_coverage_and_gain(grown.counts, sizes)
    is_single = np.array([len(pattern) == 1 for pattern in grown.patterns], bool)

    def best(among: np.ndarray, most: int) -> list[Pattern]:
        """Taking turns between the rankings."""
        turns = np.flatnonzero(among)[np.argsort(-rankings[:, among], axis=1, kind="stable").T.ravel()]
        return [grown.patterns[at] for at in dict.fromkeys(turns.tolist())][:most]

    patterns = [(), *best(is_single, _MOST_SINGLE_WORDS), *best(~is_single, len(is_single))]
    pool = _counts(scenes, patterns, "", language.count)
    # Halves and pairs multiply the patterns, so only the likeliest get them.
    coverage = np.where(is_single, -1, rankings[0])
    commonest = [grown.patterns[at] for at in _largest(coverage, _PATTERNS_IN_PAIRS) if coverage[at] > 0]
    distinctive = _most_distinctive(grown.patterns, grown.counts)
    likeliest = list(dict.fromkeys([(), *best(is_single, _WORDS_IN_PAIRS), *commonest, *distinctive]))
    if language.halves:
        pool |= _halves(scenes, likeliest, groups, pool, language.count)
    pool |= _pairs(scenes, likeliest, groups, list(_relations(words, language)))
    return {c: bits for c, bits in pool.items() if bits.any() and (bits != scenes.everywhere).any()}


def _largest(values: np.ndarray, most: int) -> np.ndarray:
    """Their flat positions. Of equals, the earlier comes first."""
    return np.argsort(-values, axis=None, kind="stable")[:most]


def _gain(counts: np.ndarray, within: np.ndarray) -> np.ndarray:
    """What a condition says about the label among the scenes where a wider one holds."""
    return information(counts, within).round(6)  # rounding errors must break no tie


def _most_distinctive(patterns: list[Pattern], counts: np.ndarray) -> list[Pattern]:
    """Longer patterns that say more than any of their parts."""
    known = dict(zip(patterns, counts, strict=True))
    longer = [pattern for pattern in patterns if len(pattern) > 1]
    parts = [
        (at, part) for at, p in enumerate(longer) for cut in range(len(p)) if (part := p[:cut] + p[cut + 1 :]) in known
    ]
    gains = np.full(len(longer), np.inf)
    if parts:
        rows = [at for at, _ in parts]
        of_wholes, of_parts = np.array([known[longer[at]] for at in rows]), np.array([known[p] for _, p in parts])
        np.minimum.at(gains, rows, _gain(of_wholes, of_parts))
    return [longer[at] for at in _largest(gains, _PATTERNS_IN_PAIRS)]


def _counts(scenes: SceneBits, patterns: list[Pattern], half: str, most: int) -> Pool:
    masks = np.stack([scenes.matching(pattern) for pattern in patterns])
    objects = object_counts(masks & scenes.in_half(half) if half else masks)
    pool: Pool = {}
    for least in range(1, most + 1):
        bits = pack(objects >= least)
        pool |= {Count(patterns[at], least, half): bits[at] for at in np.flatnonzero(bits.any(axis=1))}
    return pool


def _halves(scenes: SceneBits, patterns: list[Pattern], groups: np.ndarray, whole: Pool, most: int) -> Pool:
    pool: Pool = {}
    for half in HALVES:
        pool |= _counts(scenes, patterns, half, most)
    if not pool:
        return pool
    wider = np.stack([whole[condition._replace(half="")] for condition in pool if isinstance(condition, Count)])
    gains = _gain(count_in(np.stack(list(pool.values())), groups), count_in(wider, groups))
    conditions = list(pool)
    return {conditions[at]: pool[conditions[at]] for at in _largest(gains, _MOST_HALVES)}


def _relations(words: Sequence[Word], language: Language) -> Iterator[Relation]:
    if language.positions:
        yield from (LEFT_OF, ABOVE, *(Relation("near", percent=percent) for percent in _NEAR_PERCENTS))
    if language.shared:
        yield from (
            Relation("same", attribute)
            for attribute, values in Counter(w.attribute for w in words).items()
            if values > 1
        )


def _pairs(scenes: SceneBits, patterns: list[Pattern], groups: np.ndarray, relations: list[Relation]) -> Pool:
    """The pairs that say most beyond the presence of their two objects."""
    if not relations:
        return {}
    masks = np.stack([scenes.matching(pattern) for pattern in patterns])
    present = nonempty(masks)
    both_present = count_in(present[:, None] & present, groups)
    bits = np.stack([[nonempty(row & masks) for row in scenes.reached(masks, relation)] for relation in relations])
    gains = _gain(count_in(bits, groups), both_present)
    for at, relation in enumerate(relations):
        if relation.symmetric:
            gains[at][np.tril_indices(len(patterns), -1)] = -1
        # Two objects that share a named value are a count, or two plain conditions.
        naming = [row for row, pattern in enumerate(patterns) if relation.attribute in dict(pattern)]
        gains[at, naming, :] = gains[at, :, naming] = -1
    chosen = [at for at in _largest(gains, _MOST_PAIRS) if gains.flat[at] >= 0]
    return {
        pair_of(patterns[first], patterns[second], relations[relation]): bits[relation, first, second]
        for relation, first, second in zip(*np.unravel_index(np.array(chosen, int), gains.shape), strict=True)
    }


class Grown(NamedTuple):
    patterns: list[Pattern]
    counts: np.ndarray  # (patterns, groups): the scenes in which some object matches
    ceilings: np.ndarray  # (groups,): no other pattern of these words is in more scenes


def grow_patterns(
    scenes: SceneBits, words: Sequence[Word], groups: np.ndarray, rank: Rank, longest: int, kept: int
) -> Grown:
    """Every word that occurs, and of each longer length the best `kept` patterns of each ranking."""
    everything = popcount(groups).sum(axis=1, dtype=int)
    if not words:
        return Grown([], np.zeros((0, len(groups)), int), 0 * everything)
    masks = np.stack([scenes.matching((word,)) for word in words])
    counts = count_in(nonempty(masks), groups)
    patterns: list[Pattern] = [(word,) for word in words]
    all_counts = [counts]
    added = _best(rank(counts, np.broadcast_to(everything, counts.shape)), _MOST_WORDS_ADDED)
    ceilings = np.delete(counts, added, axis=0).max(axis=0, initial=0)
    level = [patterns[at] for at in added]
    for _ in range(longest - 1):
        longer: dict[Pattern, tuple[int, int]] = {}
        for parent, pattern in enumerate(level):
            used = {word.attribute for word in pattern}
            for at in added:
                if words[at].attribute not in used:
                    longer.setdefault(pattern_of((*pattern, words[at])), (parent, at))
        if not longer:
            return Grown(patterns, np.concatenate(all_counts), ceilings)
        level_masks = np.stack([scenes.matching(pattern) for pattern in level])
        by_parent = np.stack([count_in(nonempty(mask & masks[added]), groups) for mask in level_masks])
        parents, last_words = np.array(list(longer.values())).T
        counts = by_parent[parents, np.searchsorted(added, last_words)]
        chosen = _best(rank(counts, count_in(nonempty(level_masks), groups)[parents]), kept)
        chosen = chosen[counts[chosen].any(axis=1)]
        ceilings = np.maximum(ceilings, np.delete(counts, chosen, axis=0).max(axis=0, initial=0))
        candidates = list(longer)
        level = [candidates[at] for at in chosen]
        patterns += level
        all_counts.append(counts[chosen])
    return Grown(patterns, np.concatenate(all_counts), ceilings)


def _best(rankings: np.ndarray, most: int) -> np.ndarray:
    return np.unique(np.argsort(-rankings, axis=1, kind="stable")[:, :most])
