"""Random problems, without images, in which a shortcut could pass for the rule."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from concon_rules import Rule, parse_rule
from concon_rules.generation.sampler import SceneSampler
from concon_rules.scenes.vocabulary import ATTRIBUTES, as_object
from concon_rules.scenes.vocabulary import KINDS as KINDS_OF_OBJECT

Objects = list[dict]
_SIDE = 224  # pixels
_FEWEST_NEGATIVES = 0.02  # of random scenes, so that a task can be drawn
CONCON_RULE, CONFOUNDERS = parse_rule("a sphere AND a small cube"), list(map(parse_rule, ("large", "metal", "red")))
REAL_SIZE, OBJECTS, MISREAD = 3000, 4, 0.01


@dataclass(frozen=True)
class Kind:
    """By default: three tasks, each with its own perfect shortcut of one word, and a rule of two objects."""

    strengths: tuple[float, ...] = (1, 1, 1)  # the share of each task's labels that its shortcut agrees with
    parts: int = 1  # of a shortcut, joined by AND
    words: int = 1  # in each part
    shared: bool = False  # one shortcut serves every task
    clauses: int = 1  # of the rule
    conditions: int = 2  # in each clause
    objects: int = 4
    per_class: int = 200
    wrong_labels: float = 0.0
    misread: float = 0.0  # attributes
    copies: int = 1  # of each positive
    placed: bool = True
    undecidable: bool = False  # the right verdict is a tie between the rule and the shortcut


KINDS = {
    "ten objects": Kind(words=3, objects=10, per_class=300),
    "two-part shortcuts": Kind(parts=2, misread=0.01),
    "two-part shortcuts, two clauses": Kind(parts=2, clauses=2, objects=5, per_class=300),
    "three clauses of three objects": Kind(clauses=3, conditions=3, objects=5, per_class=400),
    "four clauses": Kind(clauses=4, objects=5, per_class=400),
    "shortcuts right 80% of the time": Kind((0.8, 0.8, 0.8), per_class=300),
    "Colored MNIST": Kind((0.9, 0.8), shared=True, wrong_labels=0.25, per_class=1500),
    "Colored MNIST, two-part shortcut": Kind((0.9, 0.8), parts=2, shared=True, wrong_labels=0.25, per_class=1500),
    "copied positives": Kind(per_class=100, copies=10),
    "copied positives, no places": Kind(per_class=100, copies=10, placed=False),
    "one two-part shortcut throughout": Kind(parts=2, shared=True, per_class=100, undecidable=True),
    "one three-part shortcut, misread": Kind(parts=3, shared=True, objects=6, misread=0.01, undecidable=True),
    "one steady shortcut, wrong labels": Kind(
        (0.9,) * 3, shared=True, wrong_labels=0.25, per_class=600, undecidable=True
    ),
    "one task, two-part shortcut": Kind((1,), parts=2, misread=0.01, undecidable=True),
    "one task, wrong labels": Kind((0.9,), wrong_labels=0.25, per_class=1000, undecidable=True),
}


class Trap:
    def __init__(self, kind: Kind, seed: str) -> None:
        self._kind, self._rng = kind, random.Random(seed)
        self._draws = np.random.default_rng(self._rng.getrandbits(32))
        while not self._drew_rules():
            pass

    def _drew_rules(self) -> bool:
        """The rule shares no word with a shortcut, and every part of it is needed by some negatives."""
        kind, rng = self._kind, self._rng
        every_word = [(name, value) for name, values in ATTRIBUTES.items() for value in values]

        def pattern(allowed: list, words: int) -> dict[str, str]:
            return dict(rng.sample(allowed, words))

        own = [
            [pattern(every_word, rng.randint(1 + (kind.clauses > 2), 2)) for _ in range(kind.conditions)]
            for _ in range(kind.clauses)
        ]
        rest = [word for word in every_word if not any(word in p.items() for clause in own for p in clause)]
        count = 1 if kind.shared else len(kind.strengths)
        others = [[pattern(rest, kind.words) for _ in range(kind.parts)] for _ in range(count)]
        patterns = [p for clause in own + others for p in clause]
        if any(len(p) < kind.words for clause in others for p in clause):
            return False
        if any(p is not q and p.items() <= q.items() for p in patterns for q in patterns):
            return False
        self.rule = _as_rule(own)
        self.shortcuts = [_as_rule([others[at % count]]) for at in range(len(kind.strengths))]
        scenes = [[as_object(rng.randrange(len(KINDS_OF_OBJECT))) for _ in range(kind.objects)] for _ in range(300)]
        negatives = [scene for scene in scenes if not self.rule.holds(scene)]
        for shortcut in dict.fromkeys(self.shortcuts):
            plain = [scene for scene in negatives if not shortcut.holds(scene)]
            parts = [_as_rule([[p]]) for clause in own for p in clause]
            if min(sum(map(part.holds, plain)) for part in parts) < _FEWEST_NEGATIVES * len(scenes):
                return False
        return True

    def tasks(self) -> Iterator[tuple[list[Objects], list[int]]]:
        kind, rng = self._kind, self._rng
        for shortcut, strength in zip(self.shortcuts, kind.strengths, strict=True):
            samplers = {
                (truth, shown): SceneSampler(
                    [self.rule] * truth + [shortcut] * shown,
                    [self.rule] * (not truth) + [shortcut] * (not shown),
                    kind.objects,
                )
                for truth in (False, True)
                for shown in (False, True)
            }
            scenes, labels = [], []
            for truth, copies in ((True, kind.copies), (False, 1)):
                for _ in range(kind.per_class // copies):
                    label = truth ^ (rng.random() < kind.wrong_labels)
                    shown = label == (rng.random() < strength)  # as in Colored MNIST, it follows the wrong labels too
                    scenes += [list(map(self._seen, samplers[truth, shown].draw(self._draws)))] * copies
                    labels += [int(label)] * copies
            yield scenes, labels

    def _seen(self, number: int) -> dict:
        rng = self._rng
        thing = misread(as_object(number), self._kind.misread, rng)
        return thing | ({"x": rng.uniform(0, _SIDE), "y": rng.uniform(0, _SIDE)} if self._kind.placed else {})


def misread(thing: dict, share: float, rng: random.Random) -> dict:
    """Each attribute is replaced by another value with the probability `share`."""
    return {
        name: rng.choice([value for value in values if value != thing[name]]) if rng.random() < share else thing[name]
        for name, values in ATTRIBUTES.items()
    }


def _as_rule(clauses: list[list[dict[str, str]]]) -> Rule:
    def said(pattern: dict[str, str]) -> str:
        return " ".join(
            [*(value for name, value in pattern.items() if name != "shape"), pattern.get("shape", "object")]
        )

    return parse_rule(" OR ".join(" AND ".join(f"a {said(p)}" for p in clause) for clause in clauses))


def concon_tasks(scenario: str, seed: str) -> Iterator[tuple[list, list[int]]]:
    """The challenge's own problem, with as many scenes as it has, and some of their words misread."""
    rng = random.Random(seed)
    draws = np.random.default_rng(rng.getrandbits(32))
    for own in CONFOUNDERS:
        absent = [other for other in CONFOUNDERS if other != own and scenario == "disjoint"]
        positive = SceneSampler([CONCON_RULE, own], absent, OBJECTS)
        negative = SceneSampler([], [CONCON_RULE, own, *absent], OBJECTS)
        drawn = [sampler.draw(draws) for sampler in (positive, negative) for _ in range(REAL_SIZE)]
        scenes = [[misread(as_object(kind), MISREAD, rng) for kind in kinds] for kinds in drawn]
        yield scenes, [1] * REAL_SIZE + [0] * REAL_SIZE
