"""What loads when, and what is public. `lint-imports` holds the layers."""

import subprocess
import sys

import pytest

import concon_rules


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from concon_rules import RuleLearner; RuleLearner().fit([[], []], [0, 1])", ["torch", "PIL"]),
        ("from concon_rules.cli import app; app(['fit', '--help'], standalone_mode=False)", ["torch", "numpy"]),
        ("from concon_rules import fit", ["torch"]),
        (
            "from concon_rules import fit; import concon_rules.perception.cnn",
            ["concon_rules.baselines", "matplotlib"],
        ),
    ],
)
def test_heavy_modules_load_only_when_needed(code, unwanted):
    check = f"{code}; import sys; assert not sys.modules.keys() & {set(unwanted)}"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


def test_the_public_surface():
    names = [
        "ConconError",
        "ConconWarning",
        "Language",
        "Perceiver",
        "Rule",
        "RuleLearner",
        "Run",
        "__version__",
        "fit",
        "generate",
        "parse_rule",
        "report",
    ]
    assert concon_rules.__all__ == names
    assert all(getattr(concon_rules, name) for name in names)
