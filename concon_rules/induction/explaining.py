"""Why a rule is true or false of a scene."""

from collections.abc import Sequence
from dataclasses import dataclass

from concon_rules.induction.rules import Rule
from concon_rules.vocabulary import describe


@dataclass(frozen=True)
class Explanation:
    holds: bool
    witnesses: tuple[int, ...]  # positions of the objects that match the clause which holds, or comes nearest
    reason: str

    def __str__(self) -> str:
        return f"{'positive' if self.holds else 'negative'}: {self.reason}"


def explain(rule: Rule, kinds: Sequence[int]) -> Explanation:
    matches = [
        {pattern: [at for at, kind in enumerate(kinds) if kind in pattern.kinds] for pattern in clause}
        for clause in rule.clauses
    ]
    missing = [[str(pattern) for pattern, found in clause.items() if not found] for clause in matches]
    nearest = min(range(len(matches)), key=lambda clause: len(missing[clause]))
    met = {pattern: found for pattern, found in matches[nearest].items() if found}
    parts = [
        f"{pattern} is " + " and ".join(f"object {at + 1} ({describe([kinds[at]])})" for at in found)
        for pattern, found in met.items()
    ]
    if missing[nearest]:
        parts.insert(0, "missing " + ", or else ".join(" and ".join(patterns) for patterns in missing))
    witnesses = tuple(sorted({at for found in met.values() for at in found}))
    return Explanation(not missing[nearest], witnesses, "; ".join(parts))
