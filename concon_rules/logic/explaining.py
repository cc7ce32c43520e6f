"""Why a rule is true or false of a scene."""

from dataclasses import dataclass, replace

from concon_rules.logic.conditions import Condition, Count, condition_holds, is_existence, matching_objects
from concon_rules.logic.english import condition_in_words, thing_in_words
from concon_rules.logic.rules import Negation, Rule
from concon_rules.scenes.scene import Scene
from concon_rules.scenes.vocabulary import Vocabulary


@dataclass(frozen=True)
class Explanation:
    holds: bool
    witnesses: tuple[int, ...]  # positions of the objects that decide the clause which holds, or comes nearest
    reason: str

    def __str__(self) -> str:
        return f"{'positive' if self.holds else 'negative'}: {self.reason}"


def explain(rule: Rule, scene: Scene) -> Explanation:
    if isinstance(rule, Negation):
        denied = explain(rule.short_form, scene)
        return replace(denied, holds=not denied.holds)
    failed = [[condition for condition in clause if not condition_holds(condition, scene)] for clause in rule.clauses]
    nearest = min(range(len(failed)), key=lambda clause: len(failed[clause]))
    parts, witnesses = [], set()
    if failed[nearest]:
        missing = [[condition_in_words(c, rule.vocabulary) for c in clause if not c.negated] for clause in failed]
        if any(missing):
            parts.append("missing " + ", or else ".join(" and ".join(texts) for texts in missing if texts))
    for condition in rule.clauses[nearest]:
        holds = condition not in failed[nearest]
        if holds or condition.negated:
            found = matching_objects(condition, scene) if holds != condition.negated else []
            parts.append(_account(condition, holds, found, scene, rule.vocabulary))
            witnesses.update(found)
    return Explanation(not failed[nearest], tuple(sorted(witnesses)), "; ".join(parts))


def _account(condition: Condition, holds: bool, found: list[int], scene: Scene, vocabulary: Vocabulary) -> str:
    text = condition_in_words(condition, vocabulary)
    objects = " and ".join(f"object {at + 1} ({thing_in_words(scene.things[at], vocabulary)})" for at in found)
    if not holds:
        return f"it needs {text}, but has {objects}"
    if condition.negated:
        return f"it has {text}"
    return f"{text} is {objects}" if isinstance(condition, Count) and is_existence(condition) else f"{text}: {objects}"
