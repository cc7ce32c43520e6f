"""Terms and conditions in JSON: a kind's name, and then its fields."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from concon_rules.logic.conditions import KINDS, Condition
from concon_rules.logic.patterns import Pattern
from concon_rules.logic.terms import TERMS, Term


def _dump(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    return [type(value).__name__] * isinstance(value, Term | Condition) + list(map(_dump, value))


def _load(saved: Any, kinds: Sequence[type]) -> Any:
    name, *fields = saved
    kind = {own.__name__: own for own in kinds}[name]
    return kind(*_fields_of(kind).validate_python(fields))


@cache
def _fields_of(kind: Any) -> TypeAdapter[Any]:
    hints = get_type_hints(kind)
    types = tuple(tuple[SavedTerm, ...] if hints[name] == Pattern else hints[name] for name in kind._fields)
    return TypeAdapter(tuple[types])  # type: ignore[valid-type]


SavedTerm = Annotated[Term, PlainValidator(lambda saved: _load(saved, TERMS)), PlainSerializer(_dump)]
SavedCondition = Annotated[Condition, PlainValidator(lambda saved: _load(saved, KINDS)), PlainSerializer(_dump)]
