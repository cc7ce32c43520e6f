"""Rules from English, as a user states them: one, or one for each of some classes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from concon_rules.logic.conditions import KINDS, Clause, Count
from concon_rules.logic.conditions.count import is_existence
from concon_rules.logic.conditions.pair import pair_of
from concon_rules.logic.conditions.relations import SHARING, Relation, read_attributes
from concon_rules.logic.english.phrases import ARTICLES, read_named_term, starts_term
from concon_rules.logic.english.tokens import Tokens
from concon_rules.logic.formulas import as_one_object, conditions_of
from concon_rules.logic.rule import Rule
from concon_rules.logic.terms import Term, Word, one_of
from concon_rules.scenes.labels import Label
from concon_rules.scenes.reader import as_vocabulary
from concon_rules.scenes.vocabulary import Vocabulary
from concon_rules.support.containers import as_mapping
from concon_rules.support.errors import ConconError, choices, kind_of, some_of

MAX_CONDITIONS, MAX_CLAUSES = 36, 12
MAX_TOKENS = 2000
_DEEPEST_BRACKET = 100
_NEITHER = "For neither of two, write 'no cube AND no sphere'."

_TABLE_WORDING = (
    "Write conditions like 18 < age <= 65, city = Oslo, city in {Oslo, Rome} or NOT smiling, "
    "and join them with AND or OR."
)

OTHERWISE = "otherwise"  # in place of the rule of the second of two classes


def parse_rule(text: str, vocabulary: Any = None) -> Rule:
    """Read a rule such as "a red cube AND (a sphere OR no metal object)". AND binds tighter than OR.

    `vocabulary` is a learner's `vocabulary_`, or a dict from each attribute to its values. The default is CLEVR's.
    """
    if not isinstance(text, str):
        raise ConconError(f"The rule is {kind_of(text)}. Give it as text, such as 'a red cube'.")
    words = as_vocabulary(vocabulary)
    tokens = Tokens(text, words)
    try:
        if len(tokens) > MAX_TOKENS:
            raise ConconError(f"it has more than {MAX_TOKENS:,} words. Shorten it.")
        denied = tokens.attempt(lambda ahead: _Parser(ahead).negated_whole())
        clauses = denied or _Parser(tokens).disjunction(depth=0)
        if tokens:
            raise ConconError(
                f"{tokens.peek()!r} is out of place. Write each condition like 'a red cube', 'at least two cubes "
                "on the left' or 'a cube left of a sphere'. Join them with AND or OR, and pair the brackets."
            )
    except ConconError as error:
        raise ConconError(
            f"Cannot read the rule {text[:200]!r}: {_for_a_table(error) if words.is_table else error}"
        ) from None
    if not words:
        terms = [term for condition in conditions_of(tuple(clauses)) for term in condition.terms]
        words = words.including(
            {t.attribute: [v for o in terms if o.attribute == t.attribute for v in o.listed] for t in terms}
        )
    rule = Rule(as_one_object(tuple(clauses)) if words.is_table else clauses, words)
    return rule.negation() if denied else rule


def _for_a_table(error: ConconError) -> str:
    """Advice about cubes is of no use there."""
    cause, *advice = re.split(r"(?<=[.?]) (?=[A-Z])", str(error))
    return " ".join([cause, *(sentence for sentence in advice if "cube" not in sentence), _TABLE_WORDING])


def _read_condition(tokens: Tokens) -> list[Clause]:
    if tokens.take("without") or (tokens.peek() == "not" and tokens.peek(1) not in (*ARTICLES, "exactly")):
        raise ConconError("'not' and 'without' can be read two ways here. Say what is absent, as in 'no red cube'.")
    return next(clauses for kind in KINDS if (clauses := tokens.attempt(kind.read)) is not None)


def _read_column(tokens: Tokens) -> list[Clause] | None:
    """A condition on a table's row, which is a term alone: `age > 47`, `NOT smiling`, `island = Biscoe or Dream`."""
    named = read_named_term(tokens)
    is_negated = not named and bool(tokens.take("not"))
    if not (named := named or read_named_term(tokens)):
        return None
    term, is_denied = named
    if isinstance(term, Word) and tokens.vocabulary.is_table:
        term = _with_further_values(term, tokens)
    elif isinstance(term, Word) and not (is_negated or is_denied or term.attribute in tokens.vocabulary.flags):
        return None  # it may begin an object's description
    return [(Count((term,), negated=is_negated != is_denied),)] if tokens.peek() in ("", ")", "and", "or") else None


def _with_further_values(word: Word, tokens: Tokens) -> Term:
    values, known = [word.value], {value.lower() for value in tokens.vocabulary[word.attribute]}
    while (
        tokens.written() in (",", "or") and tokens.peek(1).strip('"') in known and not read_named_term(tokens.copy(1))
    ):
        tokens.pop()
        values.append(tokens.value_of(word.attribute))
    return one_of(word.attribute, values)


class _Parser:
    """Upper-case AND and OR are operators. In lower case they are English, whose reach can be ambiguous."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._previous: Clause = ()  # the last condition read, unless a bracket came since

    def disjunction(self, depth: int) -> list[Clause]:
        clauses = self._conjunction("", depth)
        while self._tokens.peek() == "or":
            clauses = _within_limits(clauses + self._conjunction(self._tokens.pop(), depth))
        return clauses

    def negated_whole(self) -> list[Clause] | None:
        """What stands between the brackets of "NOT (...)", if that is the whole text."""
        if self._tokens.pop().lower() != "not" or self._tokens.peek() != "(":
            return None
        clauses = self._operand("", depth=0)
        return None if self._tokens else clauses

    def _conjunction(self, joint: str, depth: int) -> list[Clause]:
        operands = [self._operand(joint, depth)]
        while self._tokens.peek() == "and":
            operands.append(self._operand(self._tokens.pop(), depth))
            if self._tokens.take(*SHARING):
                operands[-2:] = [_sharing(operands[-2], operands[-1], read_attributes(self._tokens))]
        clauses: list[Clause] = [()]
        for operand in operands:
            clauses = _within_limits([one + other for one in clauses for other in operand])
        return clauses

    def _operand(self, joint: str, depth: int) -> list[Clause]:
        tokens = self._tokens
        if tokens.peek() == "not" and tokens.peek(1) == "(":
            tokens.pop()
            (first, *others), *further = self._operand(joint, depth)
            if others or further:
                raise ConconError(
                    "'NOT (...)' can only stand around a whole rule or one condition. "
                    "Say what is absent, as in 'no cube'."
                )
            return [(first.negation(),)]
        if clauses := tokens.attempt(_read_column):
            self._previous = ()
            return clauses
        if not tokens.take("("):
            lacks_article, opening = starts_term(tokens), tokens.peek()
            clauses = _read_condition(tokens)
            if opening == "another" and not tokens.copy().take(*SHARING):
                raise ConconError("one object may serve two conditions. For 'another', write 'at least two cubes'.")
            if opening == "not" and tokens.written() in ("and", "or"):
                raise ConconError(f"'not' may reach past {tokens.written()!r}. {_NEITHER}")
            if self._previous and joint and not joint.isupper():
                self._refuse_ambiguity(joint, clauses[0], lacks_article)
            self._previous = clauses[0]
            return clauses
        if depth == _DEEPEST_BRACKET:
            raise ConconError(f"it has more than {_DEEPEST_BRACKET} brackets within one another. Shorten it.")
        clauses, self._previous = self.disjunction(depth + 1), ()
        if not tokens.take(")"):
            raise ConconError("a bracket is not closed. Add the missing ')'.")
        return clauses

    def _refuse_ambiguity(self, joint: str, following: Clause, lacks_article: bool) -> None:
        before, after = self._previous[0], following[0]
        noun = self._tokens.vocabulary.noun
        is_qualified = before.negated or before.compares_objects or any(need.least > 1 for need in before.needs())
        has_adjective = any(term.attribute != noun for term in before.terms)
        is_noun_alone = [term.attribute for term in after.terms] == [noun]
        readings = (
            lacks_article and is_qualified,  # "no red cube or sphere"
            lacks_article and joint.lower() == "or" and has_adjective and is_noun_alone,  # "a red cube or sphere"
            len(before.patterns) > 1 and is_existence(after),  # "a cube left of a sphere and a cylinder"
            # "a cube and a sphere on the left", "a cube or a sphere near a cylinder"
            is_existence(before) and not after.negated and (len(after.patterns) > 1 or after.needs_places),
        )
        if any(readings):
            raise ConconError(
                f"the words on one side of {joint!r} may apply to the other side too. "
                f"Write each side in full, with {joint.upper()} in capitals."
                + (f" {_NEITHER}" if before.negated else "")
            )


def _sharing(firsts: list[Clause], seconds: list[Clause], attributes: list[str]) -> list[Clause]:
    """Reads "a cube and a sphere of one colour" once both objects have been read as conditions."""
    sides, relations = [], [Relation("same", attribute) for attribute in attributes]
    for clauses in (firsts, seconds):
        sides.append([c.pattern for c, *more in clauses if not more and isinstance(c, Count) and is_existence(c)])
        if len(sides[-1]) < len(clauses):
            raise ConconError(
                "only two single objects can share a value. Write 'a cube with the same color as a sphere'."
            )
    return [(pair_of(first, second, *relations),) for first in sides[0] for second in sides[1]]


def _within_limits(clauses: list[Clause]) -> list[Clause]:
    if len(clauses) > MAX_CLAUSES or len(conditions_of(tuple(clauses))) > MAX_CONDITIONS:
        raise ConconError(f"it has more than {MAX_CONDITIONS} conditions or {MAX_CLAUSES} clauses. Shorten it.")
    return clauses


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
