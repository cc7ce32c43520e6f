"""The kinds of condition. To add one, subclass `Condition` in a file here and enter it in `KINDS`."""

from concon_rules.logic.conditions.base import Clause, Condition, Formula
from concon_rules.logic.conditions.count import Count
from concon_rules.logic.conditions.pair import Pair
from concon_rules.logic.conditions.variety import Variety

# The parser tries them in this order. `Count` reads whatever is left, so it stays last.
KINDS: tuple[type[Condition], ...] = (Variety, Pair, Count)

__all__ = ["KINDS", "Clause", "Condition", "Count", "Formula", "Pair", "Variety"]
