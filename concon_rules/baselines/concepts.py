"""Concepts for the methods that need them: patterns of one or two attributes, as the perceiver saw them."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from concon_rules.induction.parsing import parse_rule
from concon_rules.induction.space import PATTERNS, verdicts

CONCEPTS = [str(pattern) for pattern in PATTERNS if len(pattern.words) <= 2]
_parsed = cache(parse_rule)


def indicators(kinds: Tensor, concepts: Sequence[str]) -> Tensor:
    """(images, concepts): 1 where the concept, a rule in words, holds of the kinds that the perceiver saw."""
    present = kinds.cpu().numpy()
    columns = [torch.from_numpy(verdicts(_parsed(words), present)) for words in concepts]
    return torch.stack(columns, dim=1).float().to(kinds.device)


def varying(kinds: Tensor) -> list[str]:
    """The concepts that are neither almost always nor almost never there."""
    shares = indicators(kinds, CONCEPTS).mean(0)
    return [concept for concept, share in zip(CONCEPTS, shares.tolist(), strict=True) if 0.04 < share < 0.96]
