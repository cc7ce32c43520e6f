"""Read the user's corrections, and apply them or refuse them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from concon_rules.induction.inputs import labelled_scenes, opened
from concon_rules.induction.memory.constraints import Correction, uses
from concon_rules.induction.memory.exemplars import Exemplar
from concon_rules.induction.stream import State, reranked, with_corrections
from concon_rules.induction.verdict.records import TaskReport
from concon_rules.induction.verdict.report import objection
from concon_rules.logic.conditions import Count
from concon_rules.logic.english.parser import names_a_class, rule_of, rules_by_class
from concon_rules.logic.english.spelling import by_spelling, is_named_flag
from concon_rules.logic.formulas import only
from concon_rules.logic.rule import Rule
from concon_rules.logic.terms import Known
from concon_rules.scenes.labels import Label
from concon_rules.scenes.reader import read_for_learning, read_scenes
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.containers import as_mapping, is_listing, is_series
from concon_rules.support.errors import ConconError, choices, some_of, warn

_MOST_SCENES = 100


def revised(state: State, shortcut: Any, rule: Any, scenes: Any, labels: Any) -> State:
    if scenes is None and labels is not None:
        raise ConconError("There are labels without scenes. Give the scenes too.")
    if shortcut is None and rule is None and scenes is None:
        raise ConconError("There is nothing to revise. Give a shortcut to rule out, a rule, or labelled scenes.")
    new = [*_shortcuts(state, shortcut), *_chosen_rules(state, rule), *_labelled(state, scenes, labels)]
    for correction in new:
        if _is_in_force(correction, state):
            warn(f"You already {correction}, so that changes nothing.")
            continue
        after = with_corrections(state, (*state.corrections, correction))
        _check(correction, state, after)
        state = after
    return state


def undone(state: State) -> State:
    if not state.corrections:
        raise ConconError("There is no correction to undo.")
    return with_corrections(state, state.corrections[:-1])


def _labels_with_rules(state: State) -> list[Label]:
    return [part.label for part in state.history[-1].parts]


def _singly(given: Any) -> list[Any]:
    """The shortcuts in a list, or in a dict by class, whose values may be lists too."""
    if isinstance(given, Mapping):
        return [{label: one} for label, own in given.items() for one in _singly(own)]
    if is_series(given):
        raise ConconError(
            "The shortcuts are a Series. Give its tolist(), or its to_dict() if its index is the classes."
        )
    if is_listing(given):
        return [one for each in given for one in _singly(each)]
    return [] if given is None else [given]


def _shortcuts(state: State, given: Any) -> Iterator[Correction]:
    labels, last = _labels_with_rules(state), len(state.tasks) - 1
    for one in _singly(given):
        one = _whole_attribute(one, state.vocabulary) or one
        is_for_some = isinstance(one, Mapping) or names_a_class(one, state.classes)
        rules = (
            rules_by_class(one, state.classes, state.vocabulary)
            if is_for_some
            else {None: rule_of(one, state.vocabulary)}
        )
        for label, rule in rules.items():
            if rule.clauses == only(Count(())):
                raise ConconError(f"'{rule}' would rule out every rule. Name a word or a pattern, such as 'gray'.")
            yield Correction("shortcut", last, rule.short_form, label if len(labels) > 1 else None)


def _whole_attribute(given: Any, vocabulary: Vocabulary) -> Rule | None:
    """An attribute's name alone rules out all its values, unless it is a word too."""
    name = given.strip().lower() if isinstance(given, str) else None
    attribute = next((own for own in vocabulary if own.lower() == name), None)
    if attribute is None or is_named_flag(attribute, vocabulary) or name in by_spelling(vocabulary)[0]:
        return None
    return Rule(only(Count((Known(attribute),))), vocabulary)


def _chosen_rules(state: State, given: Any) -> Iterator[Correction]:
    labels = _labels_with_rules(state)
    is_unnamed = not (isinstance(as_mapping(given), Mapping) or names_a_class(given, state.classes))
    for label, rule in rules_by_class(given, state.classes, state.vocabulary).items() if given is not None else ():
        correction = Correction("rule", len(state.tasks) - 1, rule, label if len(labels) > 1 else None)
        # Of two classes, a rule without its class's name is that of whichever it fits.
        opposite = replace(correction, rule=rule.negation())
        is_opposite = is_unnamed and not _would_stand(correction, state) and _would_stand(opposite, state)
        yield opposite if is_opposite else correction


def _would_stand(correction: Correction, state: State) -> bool:
    return with_corrections(state, (*state.corrections, correction)).history[-1].settled_by_user


def _labelled(state: State, scenes: Any, labels: Any) -> Iterator[Correction]:
    if scenes is None:
        return
    given, targets, _ = labelled_scenes(opened(scenes, state.vocabulary, state.columns), labels)
    total = len(given) + sum(len(correction.scenes) for correction in state.corrections)
    if not given or total > _MOST_SCENES:
        raise ConconError(
            f"Corrections take 1 to {_MOST_SCENES} scenes in all, and this makes {total:,}. "
            "Give more to partial_fit, as a task."
        )
    classes, last = list(map(str, state.classes)), len(state.tasks) - 1
    if unknown := [str(label) for label in targets if str(label) not in classes]:
        raise ConconError(f"There is no class {unknown[0]!r}. {choices(unknown[0], classes)}")
    _warn_of_new_words(state.vocabulary, read_for_learning(given, state.vocabulary)[1])
    new = tuple(map(Exemplar, [last] * len(given), map(str, targets), read_scenes(given, state.vocabulary)))
    every = [*new, *(exemplar for correction in state.corrections for exemplar in correction.scenes)]
    for at, one in enumerate(new):
        if clash := [other.label for other in every if other.scene == one.scene and other.label != one.label]:
            raise ConconError(
                f"Scene {at} is labelled {one.label}, and the same scene is also labelled {clash[0]}. "
                "Give it one label, or undo the earlier correction."
            )
    yield Correction("scenes", last, scenes=new)


def _warn_of_new_words(known: Vocabulary, seen: Vocabulary) -> None:
    """No rule that the learner holds can speak of them."""
    for attribute, values in seen.items():
        if attribute not in known:
            warn(f"No task had the attribute {attribute!r}, so it is passed over. {choices(attribute, known)}")
        elif new := [value for value in values if value not in known[attribute]]:
            warn(f"No task had the {attribute} {some_of(list(map(repr, new)))}. {choices(new[0], known[attribute])}")


def _is_in_force(correction: Correction, state: State) -> bool:
    if correction.kind == "rule":
        return any(part.settled_by_user and part.rule == correction.rule for part in _parts(correction, state))
    same = [earlier for earlier in state.corrections if (earlier.kind, earlier.label) == ("shortcut", correction.label)]
    return correction.kind == "shortcut" and any(earlier.rule == correction.rule for earlier in same)


def _parts(correction: Correction, state: State) -> list[TaskReport]:
    return [part for part in state.history[-1].parts if correction.label in (None, part.label)]


def _check(correction: Correction, before: State, after: State) -> None:
    """Refuse a correction that conflicts with the tasks or with a rule that the user chose."""
    for old, new in zip(_parts(correction, before), _parts(correction, after), strict=True):
        if correction.kind == "rule" and correction.rule and not new.settled_by_user:
            raise ConconError(_why_refused(correction.rule, after, str(new.label)))
        if old.settled_by_user and not new.settled_by_user:
            raise ConconError(f"That conflicts with the rule that you chose, '{old.rule}'. Undo that choice first.")
        if new.outcome == "nothing fits" and old.outcome != "nothing fits":
            warn(
                f"No rule that the learner holds fits both the tasks and this correction. Before it, '{old.rule}' "
                "fitted. If the correction was a mistake, undo it."
            )


def _why_refused(rule: Rule, state: State, label: str) -> str:
    ranking = reranked(state, next(labels for labels in state.contests if label in labels))
    if used := [shortcut for shortcut in ranking.constraints.shortcuts if uses(rule.short_form.clauses, shortcut)]:
        return f"'{rule}' uses '{used[0]}', which you ruled out. Undo that correction first."
    why = objection(ranking, ranking.table.row_of[ranking.constraints.chosen[0]])
    return f"The examples contradict '{rule}': {why}. To apply it all the same, use `predict --rule` or `Rule.holds`."
