import re
import shutil
import subprocess

import pytest

from concon_rules.reporting.tables import Cell, Table
from concon_rules.reporting.tables.latex import as_latex

ACCURACY = Cell("100.0% ± 10.0", ("91.2\N{EN DASH}100.0", "n = 10,000", "2 of 3 runs"))


def parts_of(table):
    return as_latex([table]).split(r"\end{table}")[:-1]


def test_a_wide_table_is_split_and_loses_no_cell():
    cells = [f"value-{number:02}" for number in range(12)]
    parts = parts_of(Table("wide", "Wide", ["Method", *"ABCDEFGHIJKL"], [["naive", *cells]]))
    assert [re.findall(r"naive|value-..", part) for part in parts] == [["naive", *cells[:6]], ["naive", *cells[6:]]]


def test_a_long_table_is_split_under_labels_of_its_own_and_loses_no_row():
    names = [f"row{number}" for number in range(100)]
    text = "".join(parts_of(Table("long", "Long", ["Name", "Value"], [[name, "1"] for name in names])))
    assert re.findall(r"row[0-9]+", text) == names
    assert re.findall(r"\\label\{(.*)\}", text) == ["tab:long", "tab:long:2", "tab:long:3"]


def test_quotes_degrees_and_accents_are_set_properly():
    (text,) = parts_of(Table("t", "T", ["A", "B"], [['"café" 27°', "数"]]))
    assert r"{``}caf\'{e}'' 27$^\circ$ & (U+6570)" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_awkward_tables_compile_and_fit_the_page(tmp_path):
    texts = [
        "W" * 150,
        "/long/path_name" * 12,
        "数" * 30,
        "".join(map(chr, range(1, 256))),
        "word " * 80,
        "[1]",
        "*",
        "",
    ]
    tables = [
        Table(f"t{at}", text, [text[:40], "Rule", *"ABCD"], [[text, text, *[ACCURACY] * 4]] * 9, (0, 1))
        for at, text in enumerate(texts)
    ]
    tables.append(Table("notes", "Notes", ["Runs", *"ABCD"], [["run", *[ACCURACY] * 4]] * 8, row_notes=tuple(texts)))
    tables.append(Table("classes", "Classes", ["Class", *map(str, range(50))], [["class", *["1,000"] * 50]] * 50))
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{as_latex(tables)}\end{{document}}"
    (tmp_path / "main.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "main"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "main.log").read_text(errors="replace")
    assert result.returncode == 0, log[-1500:]
    assert not re.findall("Overfull.*|Float too large.*|multiply defined", log)
