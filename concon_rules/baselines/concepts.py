"""Concepts for the methods that need them: patterns of one or two attributes, as the perceiver saw them."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from concon_rules.logic.conditions import Count, matches
from concon_rules.logic.parsing import parse_rule
from concon_rules.scenes.clevr import ATTRIBUTES, KINDS, as_object
from concon_rules.scenes.scene import Thing
from concon_rules.support.errors import ConconError

_DESCRIPTIONS = [list(filter(None, words)) for words in product(*(("", *values) for values in ATTRIBUTES.values()))]
CONCEPTS = [str(parse_rule(" ".join(words))) for words in _DESCRIPTIONS if 1 <= len(words) <= 2]


@cache
def kinds_of_concept(words: str) -> list[list[tuple[np.ndarray, bool]]]:
    """For each condition of each clause: the kinds that match it, and whether they must be absent."""
    things, clauses = [Thing(as_object(kind)) for kind in range(len(KINDS))], parse_rule(words).clauses
    simple = [[c for c in clause if isinstance(c, Count) and c.least == 1 and not c.half] for clause in clauses]
    if list(map(len, simple)) != list(map(len, clauses)):
        raise ConconError(f"A baseline cannot be told of {words!r}. Say only which objects are present or absent.")
    return [
        [(np.array([matches(c.pattern, thing) for thing in things]), c.negated) for c in clause] for clause in simple
    ]


def indicators(kinds: Tensor, concepts: Sequence[str]) -> Tensor:
    """(images, concepts): 1 where the concept, a rule in words, holds of the kinds that the perceiver saw."""
    present = kinds.cpu().numpy()

    def holds(words: str) -> np.ndarray:
        clauses = [
            [present[:, matching].any(axis=1) != absent for matching, absent in c] for c in kinds_of_concept(words)
        ]
        return np.any([np.all(clause, axis=0) for clause in clauses], axis=0)

    return torch.from_numpy(np.stack(list(map(holds, concepts)), axis=1)).float().to(kinds.device)


def varying(kinds: Tensor) -> list[str]:
    """The concepts that are neither almost always nor almost never there."""
    shares = indicators(kinds, CONCEPTS).mean(0)
    return [concept for concept, share in zip(CONCEPTS, shares.tolist(), strict=True) if 0.04 < share < 0.96]
