"""The kinds of term. To add one, subclass `Term` in a file here and enter it in `TERMS`."""

from concon_rules.logic.terms.base import Term
from concon_rules.logic.terms.known import Known
from concon_rules.logic.terms.one_of import OneOf, one_of
from concon_rules.logic.terms.range import Range
from concon_rules.logic.terms.word import Word

TERMS: tuple[type[Term], ...] = (Word, OneOf, Range, Known)

__all__ = ["TERMS", "Known", "OneOf", "Range", "Term", "Word", "one_of"]
