"""Grow patterns a word at a time, keeping the promising ones, as the Apriori algorithm does."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from concon_rules.logic.bitsets import SceneBits, count_in, nonempty
from concon_rules.logic.conditions import Pattern, pattern_of
from concon_rules.scenes.vocabulary import Word
from concon_rules.support.bits import popcount

_MOST_WORDS_ADDED = 96

# From the scene counts (patterns, groups) of some patterns and of their parents: rankings, each a row of scores.
Rank = Callable[[np.ndarray, np.ndarray], np.ndarray]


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
