"""Whole scenes in which some rules hold and others fail, by rejection sampling.

Conditions on space must be met with a margin around their boundaries.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, product
from math import inf
from typing import NamedTuple

import numpy as np

from concon_rules.generation.sampler import SceneSampler, all_kinds, all_met
from concon_rules.generation.worlds import GeneratedWorld
from concon_rules.generation.worlds.layouts import SceneJson
from concon_rules.logic.bitsets import Column, SceneBits, unpack
from concon_rules.logic.conditions import Condition
from concon_rules.logic.implication import implies
from concon_rules.logic.rule import Rule
from concon_rules.scenes.scene import CONCON_BOUNDS
from concon_rules.scenes.vocabulary import Vocabulary

TRIAL_SCENES = 5  # that a trial must find: one could be luck, and the benchmark would then take days
# A trial takes a few seconds at most. A candidate's cost grows with its pairs of objects.
_TRIAL_CANDIDATES, _TRIAL_PAIRS = 250_000, 4_000_000
_FIRST_BATCH, _LARGEST_BATCH, _BATCH_GROWTH = 16, 4096, 4

MARGIN = 4.0  # pixels by which a place must decide a condition, so that the image shows what the scene says


class Demand(NamedTuple):
    true: tuple[Rule, ...]
    false: tuple[Rule, ...]

    def __str__(self) -> str:
        return " and ".join([f"with '{rule}'" for rule in self.true] + [f"without '{rule}'" for rule in self.false])


class SceneSource:
    """Draws the world's random scenes, given that they meet a demand.

    Candidates have the objects that the demand's counts ask for, so only pairs and places are left to chance.
    A candidate that fails is dropped whole: to keep its objects and move them would favour those that seldom fit.
    """

    def __init__(self, demand: Demand, world: GeneratedWorld, *, objects: int, by_places: bool) -> None:
        """`by_places` says that some rule of the benchmark speaks of places. All its scenes are then placed alike."""
        self._world, self._by_places = world, by_places
        self._true, self._false = ([rule.clauses for rule in rules] for rules in demand)
        self._sampler = SceneSampler(demand.true, demand.false, objects)
        self.trial_candidates = min(_TRIAL_CANDIDATES, _TRIAL_PAIRS // objects**2)

    @property
    def rejects(self) -> bool:
        """Whether a candidate can fail."""
        return self._by_places or not self._sampler.exact

    @property
    def impossible(self) -> bool:
        """Whether it can be proved that no scene meets the demand."""
        if self._sampler.exact or not self._sampler.possible:
            return not self._sampler.possible
        all_true = tuple(tuple(chain(*clauses)) for clauses in product(*self._true))
        return implies(all_true, tuple(chain(*self._false)), self._world.vocabulary)

    def trial(self) -> int:
        """How many of `TRIAL_SCENES` scenes turn up among `trial_candidates`. It does not depend on a user's seed."""
        return len(list(islice(self._scenes(np.random.default_rng(0), self.trial_candidates), TRIAL_SCENES)))

    def draw(self, rng: np.random.Generator) -> SceneJson:
        """Where it `rejects`, it tries without limit, so make a `trial` first."""
        if not self.rejects:
            return self._world.arrange(self._sampler.draw(rng), rng)
        return next(self._scenes(rng, inf))

    def _scenes(self, rng: np.random.Generator, most_candidates: float) -> Iterator[SceneJson]:
        tried, size = 0, _FIRST_BATCH
        while tried < most_candidates:
            yield from self._accepted(self._sampler.draw_many(size, rng), rng)
            tried, size = tried + size, min(size * _BATCH_GROWTH, _LARGEST_BATCH)

    def _accepted(self, kinds: np.ndarray, rng: np.random.Generator) -> Iterator[SceneJson]:
        kinds = kinds[self._met(kinds, places=None)]
        if not self._by_places:
            yield from (self._world.arrange(row.tolist(), rng) for row in kinds)
            return
        layouts = self._world.scatter(kinds, rng)
        rows = np.flatnonzero(layouts.complete & self._met(kinds, layouts.places))
        yield from filter(None, map(layouts.scene, rows.tolist()))

    def _met(self, kinds: np.ndarray, places: np.ndarray | None) -> np.ndarray:
        met = partial(clearly_met, kinds=kinds, places=places, words=self._world.vocabulary)
        return all_met(self._true, self._false, met)


def clearly_met(condition: Condition, kinds: np.ndarray, places: np.ndarray | None, words: Vocabulary) -> np.ndarray:
    """In which scenes the condition holds by `MARGIN`. Without places, in which some places might make it hold.

    `kinds` is (scenes, objects) and `places` (scenes, objects, 2). Within the margin neither a condition nor its
    negation is met.
    """
    margin = -inf if places is None else MARGIN
    scenes = _Candidates(kinds, places, words, -margin if condition.negated else margin)
    return unpack(scenes.of_condition(condition), scenes.size)


class _Candidates(SceneBits):
    def __init__(self, kinds: np.ndarray, places: np.ndarray | None, words: Vocabulary, margin: float) -> None:
        self._kinds, self._words, self.margin = kinds.ravel(), words, margin
        frames = np.tile([*CONCON_BOUNDS.centre, CONCON_BOUNDS.side], (len(kinds), 1))
        places = np.zeros((kinds.size, 2)) if places is None else places.reshape(-1, 2)
        self._arrange(np.full(len(kinds), kinds.shape[1]), frames, places)

    def _column(self, attribute: str) -> Column:
        codes = {value: at for at, value in enumerate(self._words[attribute])}
        return Column(codes, np.array([codes[kind[attribute]] for kind in all_kinds(self._words)])[self._kinds])
