"""What loads when, and what is public. `lint-imports` holds the layers."""

import subprocess
import sys

import concon_rules


def test_heavy_modules_load_only_when_needed():
    """One process takes the steps in turn, so each is also held to what those before it loaded."""
    steps = [
        ("from concon_rules.cli import app; app(['fit', '--help'], standalone_mode=False)", {"torch", "numpy"}),
        ("from concon_rules import RuleLearner; RuleLearner().fit([[], []], [0, 1])", {"torch", "PIL"}),
        ("from concon_rules import fit", {"torch"}),
        ("import concon_rules.perception.cnn", {"concon_rules.baselines", "matplotlib"}),
    ]
    lines = [f"{code}; import sys; assert not sys.modules.keys() & {unwanted}, {code!r}" for code, unwanted in steps]
    result = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_public_surface():
    names = [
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
    assert concon_rules.__all__ == names
    assert all(getattr(concon_rules, name) for name in names)
