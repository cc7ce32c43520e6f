"""The conditions that the search builds rules from, chosen for the scenes at hand. None is negated.

Patterns grow a word at a time, and the promising ones are kept, as in the Apriori algorithm.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from concon_rules.induction.model.evidence import information, share
from concon_rules.logic.bitsets import SceneBits, count_in, nonempty, pack, popcount
from concon_rules.logic.candidates import Pool, largest
from concon_rules.logic.conditions import KINDS
from concon_rules.logic.language import Language
from concon_rules.logic.patterns import Pattern, pattern_of
from concon_rules.logic.terms import TERMS, Term
from concon_rules.scenes.vocabulary import Vocabulary

_PATTERNS_A_LENGTH = 110  # by each of two rankings
_MOST_SINGLE_TERMS = 1200
_WORDS_IN_PAIRS, _PATTERNS_IN_PAIRS = 28, 16
_MOST_WORDS_ADDED = 96

# From the scene counts (patterns, groups) of some patterns and of their parents: rankings, each a row of scores.
Rank = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass
class _Survey:
    """A `logic.candidates.Survey`."""

    scenes: SceneBits
    language: Language
    patterns: list[Pattern]
    likeliest: list[Pattern]
    varied: list[str]
    groups: np.ndarray

    def gain(self, bits: np.ndarray, within: np.ndarray) -> np.ndarray:
        return _gain(count_in(bits, self.groups), count_in(within, self.groups))


def terms_in(scenes: SceneBits, vocabulary: Vocabulary, language: Language) -> list[Term]:
    """The words that occur, and some thresholds on each number."""
    found = (kind.candidates(name, scenes.column(name), vocabulary) for name in sorted(vocabulary) for kind in TERMS)
    return [term for terms in found for term in terms if term.is_within(language)]


def build_pool(scenes: SceneBits, labels: np.ndarray, vocabulary: Vocabulary, language: Language) -> Pool:
    """It is the same for the labels' opposite, so one pool serves both of two classes."""
    groups, terms = pack(np.stack([~labels, labels])), terms_in(scenes, vocabulary, language)
    sizes = count_in(scenes.everywhere, groups)

    def by_coverage_and_gain(counts: np.ndarray, parents: np.ndarray) -> np.ndarray:
        return np.stack([share(counts, sizes).max(axis=1), _gain(counts, parents)])

    grown = grow_patterns(scenes, terms, groups, by_coverage_and_gain, language.words, _PATTERNS_A_LENGTH)
    rankings = by_coverage_and_gain(grown.counts, sizes)
    is_single = np.array([len(pattern) == 1 for pattern in grown.patterns], bool)

    def best(among: np.ndarray) -> list[Pattern]:
        """Taking turns between the rankings."""
        turns = np.flatnonzero(among)[np.argsort(-rankings[:, among], axis=1, kind="stable").T.ravel()]
        return [grown.patterns[at] for at in dict.fromkeys(turns.tolist())]

    singles = best(is_single)
    # Halves and pairs multiply the patterns, so only the likeliest get them, and one threshold stands for its like.
    first_of: dict[Term, Pattern] = {}
    unlike = [own for own in singles if first_of.setdefault(own[0].outline, own) is own][:_WORDS_IN_PAIRS]
    coverage = np.where(is_single, -1, rankings[0])
    commonest = [grown.patterns[at] for at in largest(coverage, _PATTERNS_IN_PAIRS) if coverage[at] > 0]
    likeliest = list(dict.fromkeys([(), *unlike, *commonest, *_most_distinctive(grown.patterns, grown.counts)]))
    patterns = list(dict.fromkeys([(), *singles[:_MOST_SINGLE_TERMS], *best(~is_single), *likeliest]))
    varied = [name for name, words in Counter(term.attribute for term in terms if term.listed).items() if words > 1]
    survey = _Survey(scenes, language, patterns, likeliest, varied, groups)
    pools = (kind.pool(survey) for kind in reversed(KINDS))
    return {c: bits for pool in pools for c, bits in pool.items() if bits.any() and (bits != scenes.everywhere).any()}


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
    return [longer[at] for at in largest(gains, _PATTERNS_IN_PAIRS)]


class Grown(NamedTuple):
    patterns: list[Pattern]
    counts: np.ndarray  # (patterns, groups): the scenes in which some object matches
    ceilings: np.ndarray  # (groups,): no other pattern of these words is in more scenes


def grow_patterns(
    scenes: SceneBits, words: Sequence[Term], groups: np.ndarray, rank: Rank, longest: int, kept: int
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
