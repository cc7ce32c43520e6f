"""Give a learner the words that a perceiver has gained since the last task."""

from collections.abc import Mapping
from dataclasses import replace

from concon_rules.induction.memory.exemplars import Exemplar
from concon_rules.induction.memory.totals import Totals
from concon_rules.induction.stream import State
from concon_rules.logic.conditions import Condition, Count, pattern_of
from concon_rules.scenes.vocabulary import Vocabulary, Word


def grown(state: State, vocabulary: Vocabulary, first_words: Mapping[str, str], longest: int) -> State:
    """An attribute that was left out while it did not vary is filled in: every earlier object had its first word."""
    filled_in = [Word(name, first_words[name]) for name in vocabulary if name not in state.vocabulary]
    state = state.with_vocabulary(replace(vocabulary, bounds=state.vocabulary.bounds, flat=state.vocabulary.flat))
    tasks, buffer, corrections = state.tasks, state.buffer, state.corrections
    for word in filled_in:
        tasks = tuple({name: _totals_with(own, word, longest) for name, own in task.items()} for task in tasks)
        buffer = _exemplars_with(buffer, word)
        corrections = tuple(replace(made, scenes=_exemplars_with(made.scenes, word)) for made in corrections)
    return replace(state, tasks=tasks, buffer=buffer, corrections=corrections)


def _totals_with(totals: Totals, word: Word, longest: int) -> Totals:
    counts: dict[Condition, int] = {Count((word,)): totals.scenes - totals.sizes.get(0, 0)}
    for condition, scenes in totals.conditions.items():
        if isinstance(condition, Count) and len(condition.pattern) < longest:
            counts[condition._replace(pattern=pattern_of((*condition.pattern, word)))] = scenes
    return replace(totals, words={**totals.words, word: totals.objects}, conditions={**totals.conditions, **counts})


def _exemplars_with(exemplars: tuple[Exemplar, ...], word: Word) -> tuple[Exemplar, ...]:
    def filled(exemplar: Exemplar) -> Exemplar:
        things = (thing._replace(words={**thing.words, word.attribute: word.value}) for thing in exemplar.scene.things)
        return exemplar._replace(scene=exemplar.scene._replace(things=tuple(things)))

    return tuple(map(filled, exemplars))
