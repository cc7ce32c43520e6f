"""Find the true rule in a stream of confounded tasks. The names in `__all__` are the public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from concon_rules.support.errors import ConconError, ConconWarning
from concon_rules.version import __version__

if TYPE_CHECKING:
    from concon_rules.api import Run, fit
    from concon_rules.auditing.audit import Audit, audit
    from concon_rules.generation.benchmark import generate
    from concon_rules.induction.inputs import as_scenes
    from concon_rules.induction.learner import RuleLearner
    from concon_rules.logic.english.parser import parse_rule
    from concon_rules.logic.language import Language
    from concon_rules.logic.rule import Rule
    from concon_rules.perception.custom import Perceiver
    from concon_rules.reporting.page import report

__all__ = [
    "Audit",
    "ConconError",
    "ConconWarning",
    "Language",
    "Perceiver",
    "Rule",
    "RuleLearner",
    "Run",
    "__version__",
    "as_scenes",
    "audit",
    "fit",
    "generate",
    "parse_rule",
    "report",
]

# Loaded on first use, so that `--help` waits for none of NumPy, scikit-learn and torch.
_LAZY = {
    "Language": "concon_rules.logic.language",
    "Perceiver": "concon_rules.perception.custom",
    "Rule": "concon_rules.logic.rule",
    "parse_rule": "concon_rules.logic.english.parser",
    "RuleLearner": "concon_rules.induction.learner",
    "as_scenes": "concon_rules.induction.inputs",
    "Run": "concon_rules.api",
    "fit": "concon_rules.api",
    "Audit": "concon_rules.auditing.audit",
    "audit": "concon_rules.auditing.audit",
    "generate": "concon_rules.generation.benchmark",
    "report": "concon_rules.reporting.page",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'concon_rules' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
