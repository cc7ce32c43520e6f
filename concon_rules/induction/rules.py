"""Patterns and rules as immutable values."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from concon_rules.errors import ConconError
from concon_rules.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, KINDS, SHAPES, Scene, read_scene


@dataclass(frozen=True)
class Pattern:
    """Some attribute values, such as ("small", "cube"), in the vocabulary's order."""

    words: tuple[str, ...]

    @property
    def kinds(self) -> frozenset[int]:
        return _kinds_with(self.words)

    def generalisations(self) -> Iterator["Pattern"]:
        return (Pattern(tuple(word for word in self.words if word != dropped)) for dropped in self.words)

    def sort_key(self) -> tuple[int, ...]:
        shape = next((SHAPES.index(word) for word in self.words if word in SHAPES), len(SHAPES))
        return shape, *(list(ATTRIBUTE_OF).index(word) for word in self.words)

    def __str__(self) -> str:
        if not self.words:
            return "an object"
        return "a " + " ".join(self.words) + ("" if self.words[-1] in SHAPES else " object")


@cache
def _kinds_with(words: tuple[str, ...]) -> frozenset[int]:
    return frozenset(index for index, kind in enumerate(KINDS) if set(words) <= set(kind))


def pattern_of(words: Iterable[str]) -> Pattern:
    return Pattern(tuple(sorted(set(words), key=lambda word: list(ATTRIBUTES).index(ATTRIBUTE_OF[word]))))


Clause = tuple[Pattern, ...]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Rule:
    """True when, in some clause, every pattern matches an object. One object may match several patterns.

    Make one with `parse_rule`. Rules are equal when they agree on every possible scene.
    """

    clauses: tuple[Clause, ...]

    def __init__(self, clauses: Iterable[Iterable[Pattern]]) -> None:
        if isinstance(clauses, str):
            raise ConconError(f"A rule in words is read by parse_rule({clauses!r}), not by Rule.")
        object.__setattr__(self, "clauses", _simplify([tuple(clause) for clause in clauses]))

    def holds(self, scene: Scene) -> bool:
        """Whether the rule is true of a list of objects."""
        return holds_for(self, read_scene(scene))

    def implies(self, other: "Rule") -> bool:
        """Whether `other` is true of every scene that this rule is true of."""
        return all(_escape(clause, other.clauses) is None for clause in self.clauses)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.implies(other) and other.implies(self)

    def __hash__(self) -> int:
        return hash(tuple(holds_for(self, scene) for scene in _probe_scenes()))

    def __str__(self) -> str:
        template = "({})" if len(self.clauses) > 1 else "{}"
        return " OR ".join(
            template.format(" AND ".join(map(str, clause))) if len(clause) > 1 else str(clause[0])
            for clause in self.clauses
        )

    def __repr__(self) -> str:
        return f"parse_rule({str(self)!r})"


def holds_for(rule: Rule, kinds: Sequence[int]) -> bool:
    return any(all(not pattern.kinds.isdisjoint(kinds) for pattern in clause) for clause in rule.clauses)


def patterns_in(clauses: Iterable[Clause]) -> list[Pattern]:
    return list(dict.fromkeys(pattern for clause in clauses for pattern in clause))


def settling_scene(first: Rule, second: Rule) -> list[int] | None:
    """The kinds of a small scene on which two rules disagree, if there is one."""
    for one, other in ((first, second), (second, first)):
        for clause in one.clauses:
            if (scene := _escape(clause, other.clauses)) is not None:
                return scene
    return None


@cache
def _probe_scenes() -> list[list[int]]:
    rng = random.Random(0)
    return [rng.sample(range(len(KINDS)), 1 + number % 16) for number in range(64)]


def _escape(clause: Clause, others: Sequence[Clause]) -> list[int] | None:
    """A scene that satisfies `clause` and none of `others`. Rules are monotone, so one object a pattern is enough."""
    rivals = patterns_in(others)
    scenes: dict[frozenset[Pattern], list[int]] = {frozenset(): []}
    for pattern in clause:
        # Kinds that match the same rival patterns are interchangeable.
        options = {frozenset(r for r in rivals if kind in r.kinds): kind for kind in sorted(pattern.kinds)}
        least = {matched: kind for matched, kind in options.items() if not any(o < matched for o in options)}
        scenes = {
            seen | matched: [*scene, kind]
            for seen, scene in scenes.items()
            for matched, kind in least.items()
            if not any((seen | matched).issuperset(other) for other in others)
        }
    return next(iter(scenes.values()), None)


def _wider_clauses(clause: Clause) -> Iterator[Clause]:
    for index, pattern in enumerate(clause):
        rest = clause[:index] + clause[index + 1 :]
        if rest:
            yield rest
        yield from ((*rest, wider) for wider in pattern.generalisations())


def _in_order(clauses: Iterable[Clause]) -> list[Clause]:
    tidy = {tuple(sorted(set(clause), key=Pattern.sort_key)) for clause in clauses}
    return sorted(tidy, key=lambda clause: [pattern.sort_key() for pattern in clause])


def _simplify(clauses: list[Clause]) -> tuple[Clause, ...]:
    """Widen each clause while the meaning stays, then drop the clauses that others cover."""
    clauses = _in_order(clauses)
    for index in range(len(clauses)):
        while wider := next((c for c in _wider_clauses(clauses[index]) if _escape(c, clauses) is None), None):
            clauses[index] = wider
    clauses = _in_order(clauses)
    for clause in list(clauses):
        rest = [other for other in clauses if other != clause]
        if _escape(clause, rest) is None:
            clauses = rest
    return tuple(clauses)
