"""Rules as a user states them: one, or one for each of some classes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from concon_rules.logic.parsing import parse_rule
from concon_rules.logic.rules import Rule
from concon_rules.scenes.containers import as_mapping
from concon_rules.scenes.labels import Label
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.errors import ConconError, choices, some_of

OTHERWISE = "otherwise"  # in place of the rule of the second of two classes


def rule_of(given: Any, vocabulary: Vocabulary) -> Rule:
    return given if isinstance(given, Rule) else parse_rule(given, vocabulary)


def rules_by_class(given: Any, classes: Sequence[Label], vocabulary: Vocabulary) -> dict[Label, Rule]:
    """Among several classes, each rule is named: in a dict, or as "cat: ...; dog: ...".

    Of two classes, the result is the later's rule. One that is given for the earlier is negated.
    """
    by_name, given = {str(label): label for label in classes}, as_mapping(given)
    if not isinstance(given, Mapping):
        is_plain = len(classes) == 2 and not names_a_class(given, classes)
        given = {classes[-1]: given} if is_plain else _split(given, classes)
    if unknown := [name for name in given if str(name) not in by_name]:
        raise ConconError(f"There is no rule for a class {unknown[0]!r}. {choices(str(unknown[0]), by_name)}")
    if len(classes) > 2:
        return {by_name[str(name)]: rule_of(rule, vocabulary) for name, rule in given.items()}
    stated = {str(name): rule for name, rule in given.items() if str(rule).strip() != OTHERWISE}
    if len(stated) != 1:
        raise ConconError("Of two classes, one has the rule and the other is wherever it fails. Give one rule.")
    ((name, rule),) = ((name, rule_of(rule, vocabulary)) for name, rule in stated.items())
    return {classes[-1]: rule if name == str(classes[-1]) else rule.negation()}


def names_a_class(given: Any, labels: Sequence[Label]) -> bool:
    return isinstance(given, str) and bool(_class_prefix(labels).match(given))


def _class_prefix(labels: Sequence[Label]) -> re.Pattern[str]:
    return re.compile(rf"(?:^|;)\s*({'|'.join(re.escape(str(label)) for label in labels)})\s*:")


def _split(given: Any, labels: Sequence[Label]) -> dict[str, str]:
    if not names_a_class(given, labels):
        if isinstance(given, str) and ":" in given:
            name, rule = given.split(":", 1)
            return {name.strip(): rule}  # a mistyped class, which the caller names
        raise ConconError(
            f"There is a rule for each of the classes {some_of(list(map(str, labels)))}. "
            f"Put its class before each rule that you give, as in '{labels[0]}: RULE; {labels[1]}: RULE'."
        )
    _, *parts = _class_prefix(labels).split(given)
    if len(set(parts[::2])) < len(parts[::2]):
        raise ConconError(f"{given!r} names a class twice. Give each class once.")
    return dict(zip(parts[::2], parts[1::2], strict=True))
