"""The output that the README shows, against what `fit` prints."""

import re

from paths import ROOT

README = ROOT / "README.md"
# Counts, percentages and sizes follow the machine's rounding. A task's number does not.
_FIGURE = re.compile(r"(?<!task )(?<!\w)\d[\d,]*(\.\d+)?")
_ALWAYS_BY_MACHINE = ("perception:", "agreement with geometry:")  # whether a task needs training may differ too


def _in_words(line):
    return " ".join(_FIGURE.sub("#", line).split())


def assert_prints_what_the_readme_shows(output, but=()):
    """Every shown line, in order and with its figures masked. `...` stands for more lines, or the rest of one."""
    shown = re.search(r"fit --scenario strict\n```\s+```text\n(.*?)```", README.read_text(), re.DOTALL)[1]
    lines = [line for line in map(_in_words, shown.splitlines()) if not line.startswith((*_ALWAYS_BY_MACHINE, *but))]
    assert any(line.startswith("Rule: ") for line in lines)
    printed = map(_in_words, output.splitlines())
    for line in (line for line in lines if line != "..."):
        pattern = re.escape(line).replace(re.escape("..."), ".*")
        assert any(re.fullmatch(pattern, other) for other in printed), f"{line!r} is not in:\n{output}"
