"""A made-up scene on which two rules disagree, so that its label would settle a tie."""

import random
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, product, starmap

from concon_rules.logic.conditions import Clause, Condition, Count, Formula
from concon_rules.logic.formulas import conditions_of, forbidden_patterns, is_spatial
from concon_rules.logic.implication import is_denied, open_cases
from concon_rules.logic.patterns import Pattern, merged, pattern_of, term_for, with_term
from concon_rules.logic.rule import Negation, Rule
from concon_rules.logic.terms import Term, Word
from concon_rules.scenes.scene import CONCON_BOUNDS, Scene, Thing
from concon_rules.scenes.vocabulary import SUPERCATEGORY, Vocabulary

_CASES_TRIED, _DRAWS_A_CASE, _COMPARED = 6, 60, 10
_PLACE_STEPS = 16  # places lie on a grid, so that they read as round numbers


def settling_scene(first: Rule, second: Rule, complete: Collection[str] | None = None) -> Scene | None:
    """A small scene of which exactly one rule is true, or None if none was found.

    Of a flat table it is one whole object. `complete` are the attributes that no object lacks; by default, all.
    """
    vocabulary, rng = first.vocabulary, random.Random(0)
    both = first.short_form.clauses + second.short_form.clauses
    terms = [term for condition in conditions_of(both) for term in condition.terms]
    for case in _cases(first, second):
        maker, whole = _Maker(case, terms, vocabulary, rng), vocabulary if complete is None else complete
        draws = (
            [maker.row(whole)] if vocabulary.flat else maker.objects(draw % 2 == 1) for draw in range(_DRAWS_A_CASE)
        )
        scenes = (maker.scene(objects, is_spatial(both)) for objects in draws)
        if settling := list(islice((s for s in scenes if first.is_true_of(s) != second.is_true_of(s)), _COMPARED)):
            # The nearer it comes to the other rule, the more blends of the two its label rules out as well.
            return max(settling, key=lambda scene: sum(each.holds(scene) for each in conditions_of(both)))
    return None


def _cases(first: Rule, second: Rule) -> Iterator[Clause]:
    """Conditions under which the two may disagree. A negation's own clauses are never spelled out."""
    one, other, vocabulary = first.short_form.clauses, second.short_form.clauses, first.vocabulary
    wanted: list[tuple[Clause, Formula]]
    if isinstance(first, Negation) == isinstance(second, Negation):
        wanted = [*((clause, other) for clause in one), *((clause, one) for clause in other)]
    else:  # both short forms hold, or neither does
        wanted = [*((a + b, ()) for a, b in product(one, other)), ((), one + other)]
    for true, false in wanted:
        yield from islice(open_cases(true, false, vocabulary), _CASES_TRIED)


class _Maker:
    """Draws objects for the conditions of a case that need some, and avoids the patterns that it forbids."""

    def __init__(self, case: Clause, terms: Iterable[Term], vocabulary: Vocabulary, rng: random.Random) -> None:
        self._required, self._vocabulary, self._rng = [each for each in case if not each.negated], vocabulary, rng
        self._forbidden: list[Condition] = list(map(Count, forbidden_patterns(case)))
        self._limited = {term.attribute for condition in self._forbidden for term in condition.terms}
        self._answers: dict[Pattern, bool] = {}
        self._values = {name: list(values) for name, values in vocabulary.items()}
        for term in terms:  # a quantity has no list of values
            if term.attribute not in vocabulary.scales or vocabulary.is_quantity(term.attribute):
                known = self._values.setdefault(term.attribute, [])
                known += [value for value in term.probes() if value not in known]

    def objects(self, overlapping: bool) -> list[dict[str, str]]:
        """With `overlapping`, one may serve several conditions."""
        objects: list[dict[str, str]] = []
        for condition in self._required:
            needed = condition.example(self._drawn, self._rng)
            for words in list(objects) if overlapping else ():
                if needed and all(words.get(name, value) == value for name, value in needed[-1].items()):
                    words.update(needed.pop())
            objects += needed
        if not self._vocabulary.exhaustive:
            return objects
        return [self._drawn(pattern_of(starmap(Word, words.items())), self._vocabulary) for words in objects]

    def row(self, complete: Collection[str]) -> dict[str, str]:
        """An attribute is left without a value only where the case forbids every one, and some rows lack it."""
        pattern = merged(term for condition in self._required for term in condition.terms) or ()
        return self._drawn(pattern, self._vocabulary, may_lack=self._vocabulary.keys() - {*complete})

    def scene(self, objects: list[dict[str, str]], placed: bool) -> Scene:
        bounds, things = self._vocabulary.bounds or CONCON_BOUNDS, []
        for words in objects:
            across, down = (self._rng.randint(1, _PLACE_STEPS - 1) / _PLACE_STEPS for _ in "xy")
            place = (
                bounds.left + across * (bounds.right - bounds.left),
                bounds.top + down * (bounds.bottom - bounds.top),
            )
            things.append(Thing(self._possible(words), place if placed else None))
        return Scene(tuple(things), bounds)

    def _possible(self, words: dict[str, str]) -> dict[str, str]:
        """An object's noun and its supercategory go together."""
        vocabulary, noun = self._vocabulary, self._vocabulary.noun or ""
        if not vocabulary.broader:
            return words
        own, nouns = dict(words), vocabulary.nouns_under(SUPERCATEGORY, words.get(SUPERCATEGORY, ""))
        own.pop(SUPERCATEGORY, None)
        own |= {noun: self._rng.choice(nouns)} if nouns and noun not in own else {}
        return own | ({SUPERCATEGORY: group} if (group := vocabulary.broader.get(own.get(noun, ""))) else {})

    def _drawn(self, pattern: Pattern, further: Iterable[str], may_lack: Collection[str] = ()) -> dict[str, str]:
        words = {}
        for name in dict.fromkeys([*(term.attribute for term in pattern), *further]):
            term = term_for(name, pattern)
            values = [value for value in self._values.get(name, ()) if term is None or term.accepts(value)]
            self._rng.shuffle(values)
            allowed = (v for v in values if not self._is_forbidden(with_term(pattern, name, Word(name, v))))
            if (value := next(allowed, None if name in may_lack or not values else values[0])) is not None:
                words[name], pattern = value, with_term(pattern, name, Word(name, value))
        return {name: words[name] for name in self._values if name in words}

    def _is_forbidden(self, pattern: Pattern) -> bool:
        named = tuple(term for term in pattern if term.attribute in self._limited)
        if named not in self._answers:
            self._answers[named] = is_denied(Count(named), self._forbidden, self._vocabulary)
        return self._answers[named]
