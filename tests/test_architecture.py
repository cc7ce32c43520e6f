import ast
import subprocess
import sys
from pathlib import Path

import pytest

import concon_rules

PACKAGE = Path(concon_rules.__file__).parent
MAY_IMPORT = {
    "induction": set(),
    "perception": set(),
    "datasets": set(),
    "generation": {"induction", "datasets"},
    "runs": {"induction", "perception", "datasets"},
    "reporting": {"runs"},
    "baselines": {"runs", "induction", "datasets"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way_and_only_the_command_line_prints(package):
    nodes = [node for path in (PACKAGE / package).glob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom)]
    imported = {parts[1] for parts in modules if parts[0] == "concon_rules" and len(parts) > 1}
    assert imported & {*MAY_IMPORT, "cli"} <= MAY_IMPORT[package] | {package}
    assert "print" not in {node.id for node in nodes if isinstance(node, ast.Name)}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from concon_rules import RuleLearner; RuleLearner().fit([[], []], [0, 1])", ["torch", "PIL"]),
        ("from concon_rules.cli import app; app(['fit', '--help'], standalone_mode=False)", ["torch", "numpy"]),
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
    names = ["ConconError", "ConconWarning", "Rule", "RuleLearner", "Run", "__version__", "fit", "parse_rule"]
    assert concon_rules.__all__ == names
    assert all(getattr(concon_rules, name) for name in names)
