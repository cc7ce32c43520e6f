"""Propose the clauses and rules that are worth scoring on a task."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from concon_rules.induction import space
from concon_rules.induction.scoring import evidence
from concon_rules.induction.space import NARROWER, TRUE
from concon_rules.induction.task import SINGLES, Task

_LEAST_SUPPORT = 0.03  # of a task's positives, for a clause to be proposed
_MOST_TRIPLES = 60_000
_LEADS, _PARTNERS = 400, 1500
_VARIANTS_A_CLAUSE = 24


class _Sample:
    """Some of a task's scenes as pattern matrices, so that counting is a matrix product."""

    def __init__(self, task: Task) -> None:
        self.positive, self.negative = (
            np.pad(space.truth(SINGLES[:, None], task.present[task.sample(label)]), ((0, 1), (0, 0)), constant_values=1)
            for label in (True, False)
        )
        self.sizes = self.positive.shape[1], self.negative.shape[1]
        self.least = max(1, _LEAST_SUPPORT * self.sizes[0])
        # Constant values would multiply every clause by its variants and crowd out the rest.
        plain = [set(task.summary.constants).isdisjoint(pattern.words) for pattern in space.PATTERNS]
        self.common = np.flatnonzero((self.positive[:TRUE].sum(axis=1) >= self.least) & plain)


def _rows(matrix: np.ndarray, clauses: np.ndarray) -> np.ndarray:
    return (matrix[clauses[:, 0]] & matrix[clauses[:, 1]] & matrix[clauses[:, 2]]).astype(np.float32)


def _extend(clauses: np.ndarray, length: int, sample: _Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every well-supported clause with one more pattern, and its hits and alarms."""
    common = sample.common
    hits = _rows(sample.positive, clauses) @ sample.positive[common].T.astype(np.float32)
    alarms = _rows(sample.negative, clauses) @ sample.negative[common].T.astype(np.float32)
    wanted = (hits >= sample.least) & (clauses[:, length - 1, None] < common)
    for patterns in clauses[:, :length].T:
        wanted &= ~(NARROWER | NARROWER.T)[patterns][:, common]
    rows, columns = np.nonzero(wanted)
    longer = clauses[rows]
    longer[:, length] = common[columns]
    return longer, hits[wanted], alarms[wanted]


def _best(merit: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-merit.round(6), kind="stable")[:most]


def _mine(sample: _Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    singles = SINGLES, sample.positive[:TRUE].sum(axis=1), sample.negative[:TRUE].sum(axis=1)
    pairs = _extend(SINGLES[sample.common], 1, sample)
    triples = _extend(pairs[0], 2, sample)
    clauses, hits, alarms = (np.concatenate(parts) for parts in zip(singles, pairs, triples, strict=True))
    margin = hits / sample.sizes[0] - 2 * alarms / sample.sizes[1]
    # Single patterns always stay, so that even a hopeless task has a best attempt.
    kept = np.union1d(np.arange(TRUE), _best(margin, min(_MOST_TRIPLES, int((margin > 0).sum()))))
    return clauses[kept], hits[kept], alarms[kept]


def propose(task: Task, most_clauses: int, most_pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """Promising clauses, best first, and promising rules of two clauses."""
    sample = _Sample(task)
    clauses, hits, alarms = _mine(sample)
    chance = task.chance.of_clauses(clauses).clip(1e-9, 1 - 1e-9)
    length = space.description_length(clauses[:, None])
    order = _best(evidence(hits, alarms, chance, *sample.sizes) - length, len(clauses))

    # Variants of the strongest clause crowd the ranking, so rank again on the positives that it leaves out.
    rankings = [order]
    partial = order[hits[order] < 0.9 * hits[order[:50]].max()]
    for lead in (*order[:1], *partial[:1]):
        left_out = _rows(sample.positive, clauses[[lead]])[0] == 0
        if left_out.sum() >= sample.least:
            packed = np.packbits(sample.positive[:, left_out], axis=1)
            found = np.bitwise_count(np.bitwise_and.reduce(packed[clauses], axis=1)).sum(axis=1)
            merit = evidence(found, alarms, chance, left_out.sum(), sample.sizes[1]) - length
            rankings.append(_best(merit, len(clauses)))
    best_rank = np.min([np.argsort(ranking) for ranking in rankings], axis=0)
    ranked = np.argsort(best_rank, kind="stable")
    partners = ranked[np.isin(clauses[ranked, 0], sample.common)][:_PARTNERS]
    return clauses[ranked[:most_clauses]], _pair_up(clauses[partners], chance[partners], sample, most_pairs)


def variants(rule: np.ndarray, constants: Sequence[str]) -> np.ndarray:
    """The rule with constant values written in. This task cannot tell them apart, but others may."""
    extras = [set(words) for size in range(len(constants) + 1) for words in combinations(constants, size)]

    def narrowed(number: int) -> set[int]:
        words = space.PATTERNS[number].words if number < TRUE else ()
        return {space.NUMBER_OF.get(frozenset({*words, *extra}), number) for extra in extras}

    def of_clause(clause: np.ndarray) -> np.ndarray:
        if clause[0] == space.FALSE:
            return clause[None]
        options = np.array(list(product(*(sorted(narrowed(number)) for number in clause.tolist()))), np.uint16)
        options = np.unique(space.without_words(space.as_rules(options), ())[:, 0], axis=0)
        return options[_best(-space.description_length(options[:, None]), _VARIANTS_A_CLAUSE)]

    return np.array(list(product(*map(of_clause, rule))))


def _pair_up(clauses: np.ndarray, chance: np.ndarray, sample: _Sample, most: int) -> np.ndarray:
    def unions(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = _rows(matrix, clauses)
        alone = rows.sum(axis=1)
        return alone, alone[:_LEADS, None] + alone - rows[:_LEADS] @ rows.T

    (alone, hits), (_, alarms) = unions(sample.positive), unions(sample.negative)
    both_needed = hits > np.maximum(alone[:_LEADS, None], alone)
    first, second = np.nonzero(np.triu(both_needed & (hits >= 0.7 * hits.max(initial=0)), 1))
    rules = np.stack([clauses[first], clauses[second]], axis=1)
    roughly = 1 - (1 - chance[first]) * (1 - chance[second])
    merit = evidence(hits[first, second], alarms[first, second], roughly, *sample.sizes)
    return rules[_best(merit - space.description_length(rules), most)]
