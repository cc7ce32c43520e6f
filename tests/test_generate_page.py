"""The first section of docs/studies.md, run as written but smaller."""

import re
import shlex
from pathlib import Path

import pytest
import sweep
from commands import succeeds
from paths import ROOT
from PIL import Image

from concon_rules import parse_rule
from concon_rules.generation.problem import read_confounder

PAGE = ROOT / "docs/studies.md"
TEXT = re.search(r"## Making a benchmark\n(.*?)\n## ", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_commands_print_what_the_page_shows():
    first, fit, flat = map(shlex.split, re.findall(r"^concon-rules (.*)", TEXT, re.MULTILINE))
    shown = re.search(r"```text\n(.*?)```", TEXT, re.DOTALL)[1]
    output = succeeds(*first, "--train", 10, "--test", 1, "--unconfounded", 4)
    assert output.startswith(shown.replace("200", "20").replace("180", "18"))
    assert "Rule: " in succeeds(*fit)
    succeeds(*flat, "--train", 3, "--test", 0, "--unconfounded", 2)
    assert len(Path("flat/truth/flipped.csv").read_text().split()) == 1 + 3


def test_the_table_of_confounders_on_own_objects():
    rows = re.findall(r"^\| `(.*)` \| `(the .*)` \| `(.*)` \| `(.*)` \|$", TEXT, re.MULTILINE)
    assert rows
    for rule, text, *read in rows:
        assert list(read_confounder(text, parse_rule(rule))) == list(map(parse_rule, read))


@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_the_sweep_ends_in_a_plot(capsys):
    arguments = shlex.split(re.search(r"^python benchmarks/sweep.py (.*)", TEXT, re.MULTILINE)[1])
    sweep.main([*arguments, "--strengths", "0.9", "--seeds", "1", "--train", "5"])
    assert re.fullmatch(r"strength 0.9, seed 0: \[(\[[\d.]+, [\d.]+, [\d.]+\](, )?){2}\]\n", capsys.readouterr().out)
    with Image.open("sweep.png") as made, Image.open(PAGE.with_name("sweep.png")) as shown:
        assert made.size == shown.size
