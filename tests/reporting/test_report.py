"""The page, and the files beside it."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from commands import refuses, succeeds
from hypothesis import example, given
from hypothesis import strategies as st
from paths import SAVED_RUNS
from scenery import RULE, stream, write_table

import concon_rules
from concon_rules import ConconError, ConconWarning, Run, fit, parse_rule
from concon_rules.reporting.figures import sheets
from concon_rules.reporting.views import distinct_name, read_sources, refutations, slug, spans

HOSTILE = "[a]_b & <script>alert(1)<%> $x^2$ #é 数 \\input{x}|"


@pytest.fixture(scope="module")
def report(looked_up_run, scenes, tmp_path_factory):
    """Of an image run with a hostile name, and scene runs of several seeds and sizes whose data has gone."""
    folder = tmp_path_factory.mktemp("report")
    data, answers = shutil.copytree(scenes, folder / "data"), scenes.parent / "truth/labels.csv"
    runs = [shutil.copytree(looked_up_run.path, folder / HOSTILE)]
    for seed, size in ((0, 0), (1, 0), (0, 30)):
        options = {"seed": seed, "buffer_size": size, "use_scenes": True, "labels": answers}
        runs.append(fit(data, "disjoint", folder / f"s{seed}b{size}", **options).path)
    shutil.rmtree(data)
    succeeds("report", *runs, "--out", folder / "out")
    return folder / "out"


def table_in(report, caption):
    """The rows of the Markdown table whose caption begins so, without its header."""
    text = (report / "tables.md").read_text()
    table = text[text.index(f"**{caption}") :].split("\n\n")[1]
    return [line[2:-2].split(" | ") for line in table.splitlines()[2:]]


def test_the_page_is_one_offline_file_in_which_names_stay_text(report):
    page = (report / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    for part in (
        "a sphere AND a blue object",
        "the shortcut of task 0",
        "15,052,800",
        "±",
        "against buffer size",
        "seed 1",
        "Fell in t1",
    ):
        assert part in page
    assert "no picture of it was kept" not in page
    assert "\\<script\\>" in (report / "tables.md").read_text()


def story_in(folder):
    """The text of the page before its first table, with [picture] for each picture."""
    page = (folder / "report.html").read_text().split("<body>")[1].split("<table")[0]
    spaced = re.sub("</(p|dt|dd)>", " ", re.sub("<img [^>]*>", " [picture] ", page))
    return " ".join(html.unescape(re.sub("<[^>]*>", "", spaced)).split())


def test_a_run_leads_with_its_rule_then_pictures_then_where_each_shortcut_fell(fitted, images, tmp_path):
    run = Run.open(shutil.copytree(fitted.path, tmp_path / "run"))
    run.evaluate(images, labels=images.parent / "truth/labels.csv", record=True)
    concon_rules.report(run.path, tmp_path / "out")
    large = run.learner.history_[1].dropped[0]
    parts = [
        f"{RULE} Certain",
        "Unconfounded accuracy 100.0%",
        "[picture] positive ✓ a sphere ✓ a blue object [picture] negative",
        "✗",
        "a large object Held in t0",
        f"Fell in t1, with {large.missed + large.false_alarms} errors on 200 examples (misses {large.missed} positives",
        "t0 100.0%",
        "[picture]",
        "a metal object Held in t1",
        "Fell in t0",
        "a red object Held in t2",
    ]
    assert re.search(".*".join(map(re.escape, parts)), story_in(tmp_path / "out"))


def test_several_runs_lead_with_each_experiments_rule_and_shortcuts(report):
    story = story_in(report)
    assert story.count("a large object held in t0, fell in t1") == 3
    assert "(2 of 2 runs) Unconfounded accuracy 100.0% ± 0.0" in story
    assert story.count("[picture]") == 2


def test_a_shortcuts_errors_are_told_for_the_class_that_it_describes(tmp_path):
    """In the disjoint scenario no scene of another task has it, so it accepts none."""
    table = write_table(tmp_path / "t.csv", stream(RULE, "disjoint", per_class=60), names=("ok", "defect"))
    concon_rules.report(fit(table, out=tmp_path / "run").path, tmp_path / "out")
    story = story_in(tmp_path / "out")
    assert "Fell in task 1, with 60 errors on 120 examples (misses 60 of class defect, accepts 0 others)" in story
    assert "class defect ✓ a sphere ✓ a blue object" in story
    assert "Unconfounded" not in story


def test_a_tie_leaves_its_shortcut_standing_and_a_correction_takes_the_old_figure_from_the_lead(scenes, tmp_path):
    first_task = shutil.copytree(scenes, tmp_path / "data", ignore=shutil.ignore_patterns("t1", "t2", "strict"))
    run = fit(first_task, "disjoint", tmp_path / "run", use_scenes=True, labels=scenes.parent / "truth/labels.csv")
    concon_rules.report(run.path, tmp_path / "out")
    story, figure = story_in(tmp_path / "out"), f"Unconfounded accuracy {run.metrics()['unconfounded_accuracy']:.1%}"
    assert all(part in story for part in ("Not certain: a tie", "may belong to the rule", figure, "✓"))
    assert "Fell" not in story

    run.revise(rule=run.learner.history_[-1].rivals[0].rule)
    concon_rules.report(run.path, tmp_path / "out")
    story = story_in(tmp_path / "out")
    assert all(part in story for part in ("Your choice", "not measured since your correction", "predicted before"))
    assert not any(part in story for part in (figure, "✓"))


def test_unconfounded_accuracy_comes_first_and_the_page_says_how_to_record_it(report):
    hostile, two_seeds, one_seed = table_in(report, "Results")
    assert hostile[1] == "-"
    # Wilson's lower bound for n of n is n / (n + 1.96²). The two seeds share their 40 examples.
    assert two_seeds[1] == "100.0% ± 0.0 (91.2\N{EN DASH}100.0, n = 40)"
    assert one_seed[1] == "100.0% (91.2\N{EN DASH}100.0, 40/40)"
    notice = re.search(r"not recorded</b> for (.*?)</div>", (report / "report.html").read_text(), re.DOTALL)[1]
    assert "--record" in notice
    assert "&lt;script" in notice
    assert "s0b0" not in notice


def test_rows_that_are_not_averaged_say_how_they_differ_in_every_format(report):
    for name in ("report.html", "tables.tex", "tables.md"):
        assert "disjoint; buffer size 30; from scene JSON" in (report / name).read_text()


def test_every_accuracy_has_its_interval_and_count(report):
    for caption in ("s0b0, s1b0: test", "s0b30: test", "s0b30: accuracy by", "s0b30: the worst", "s0b30: unconfounded"):
        cells = [cell for row in table_in(report, caption) for cell in row if "%" in cell]
        assert cells
        assert all(re.search(r"\([0-9.]+\N{EN DASH}[0-9.]+, ([0-9]+/|n = )[0-9]+\)$", cell) for cell in cells)
    assert "91.2--100.0" in (report / "tables.tex").read_text()


def test_figures_and_labels_are_named_after_their_runs(report):
    kinds = ("hypotheses", "typical", "uncertain", "counterexamples", "concepts")
    expected = {"results", "buffer-size", *(f"{slug(HOSTILE)}-{kind}" for kind in kinds)}
    expected |= {f"{name}-hypotheses" for name in ("s0b0", "s1b0", "s0b30")}
    assert {path.stem for path in report.glob("*.pdf")} == expected
    assert b"/Subtype /Image" in (report / f"{slug(HOSTILE)}-typical.pdf").read_bytes()

    latex, page = (report / "tables.tex").read_text(), (report / "report.html").read_text()
    labels = re.findall(r"\\label\{(.*)\}", latex)
    assert len(set(labels)) == len(labels) == latex.count(r"\begin{table}")
    assert {"tab:results", "tab:s0b0-means", "tab:s1b0-evidence", f"tab:{slug(HOSTILE)}-concepts"} <= set(labels)
    assert sorted(re.findall(r'<figure id="(.*)"', page)) == sorted(one for one in labels if one.count(":") == 1)


@given(st.text(), st.text())
@example("Run", "run")
@example("é", "e\u0301")
@example("a/b", "a-b")
@example("\udcff", "\\xff")
@example("x" * 300, "x" * 301)
@example("Run", slug("Run"))
def test_any_two_names_get_distinct_and_safe_file_names(one, other):
    assert re.fullmatch(r"[a-z0-9][-_.a-z0-9]{0,69}", slug(one))
    assert (slug(one) == slug(other)) == (one == other)


def test_folders_of_one_name_are_told_apart_by_their_parents():
    folders = [Path("/x/a/run"), Path("/x/b/run"), Path("/y/b/run"), Path("/x/other"), Path("/run")]
    assert [distinct_name(one, folders) for one in folders] == ["a/run", "x/b/run", "y/b/run", "other", "run"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_its_figures_and_fits_the_page(report, tmp_path):
    folder = shutil.copytree(report, tmp_path / "tex")
    pictures = "".join(rf"\includegraphics[width=3cm]{{{path.name}}}\par" for path in folder.glob("*.pdf"))
    body = rf"\input{{tables}}{pictures}"
    (folder / "main.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=batchmode", "main"], cwd=folder, capture_output=True
    )
    log = (folder / "main.log").read_text(errors="replace")
    assert result.returncode == 0, log[-1500:]
    assert not re.findall("Overfull.*|Float too large.*", log)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("width", [375, 1280])
def test_in_a_browser_every_picture_loads_and_nothing_overflows(width, report, tmp_path):
    shutil.copy(report / "report.html", tmp_path)
    probe = """const page = this.contentDocument, root = page.documentElement;
        page.querySelectorAll('details').forEach(section => section.open = true);
        const broken = [...page.images].filter(image => !image.naturalWidth).length;
        const overflow = root.scrollWidth - root.clientWidth;
        document.title = `images ${page.images.length} broken ${broken} overflow ${overflow}`"""
    (tmp_path / "frame.html").write_text(f'<iframe width="{width}" src="report.html" onload="{probe}"></iframe>')
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --dump-dom" + " --no-sandbox" * (
        os.geteuid() == 0
    )
    browser = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "frame.html").as_uri(),
    ]
    dom = subprocess.run(browser, capture_output=True, text=True, timeout=120).stdout
    assert re.search(r"<title>images [1-9][0-9] broken 0 overflow 0</title>", dom), dom


def test_each_dropped_shortcut_gets_a_scene_of_its_own_that_contradicts_it(looked_up_run, scene_run):
    (run, strict), _ = read_sources([scene_run, looked_up_run.path])
    exhibits = {refutation.rule: refutation.counterexample for refutation in refutations(run)}
    assert len({exhibits[f"a {shortcut} object"].name for shortcut in ("large", "metal", "red")}) == 3
    for words, exhibit in exhibits.items():
        assert parse_rule(words).holds(exhibit.objects) != (exhibit.label == "positive")

    by_rule = {span.rule: span for span in spans(strict)}
    chosen, large = by_rule["a sphere AND a blue object"], by_rule["a large object"]
    assert (chosen.kind, chosen.last, chosen.contradicted_by) == ("chosen", 2, None)
    assert (large.kind, large.first, large.last, large.contradicted_by) == ("shortcut", 0, 1, 1)


def test_a_scene_figure_lists_the_objects_as_text_under_the_bare_picture(looked_up_run):
    (run,), _ = read_sources([looked_up_run.path])
    exhibit = run.exhibits[-1][0]
    (axes,) = sheets.scenes_sheet(run, [("$title", exhibit)]).axes
    title, legend = (text.get_text() for text in axes.texts)
    assert title == r"\$title"
    assert [line.split()[-1] for line in legend.splitlines()] == [thing["shape"] for thing in exhibit.objects]
    assert axes.images[0].get_size() == (448, 448)


def test_several_classes_show_their_confusions(tmp_path):
    def rows(split, kind, label, count):
        return [f"{split}{kind}{label}{number},{split},{label},{kind}" for number in range(count)]

    lines = [line for kind in "abc" for split in ("train", "test") for line in rows(split, kind, kind.upper(), 20)]
    lines += rows("test", "c", "A", 5)
    (tmp_path / "objects.csv").write_text("\n".join(["scene,split,label,kind", *lines]))
    concon_rules.report(fit(tmp_path / "objects.csv", out=tmp_path / "run").path, tmp_path / "out")
    first, second, _ = table_in(tmp_path / "out", "run: accuracy by class")
    assert first == ["t0 test: class A", "80.0% (60.9\N{EN DASH}91.1, 20/25)", "20", "0", "5"]
    assert second[2:] == ["0", "20", "0"]
    assert all(re.search(f"class {kind.upper()} ✓ [^✓]*{kind}", story_in(tmp_path / "out")) for kind in "abc")


def test_a_correction_is_listed_and_the_worst_group_shows_a_shortcut(scenes, tmp_path):
    first_task = shutil.copytree(scenes, tmp_path / "data", ignore=shutil.ignore_patterns("t1", "t2", "strict"))
    run = fit(first_task, "disjoint", tmp_path / "run", use_scenes=True).revise(rule="a sphere AND a blue object")
    run.evaluate(first_task, labels=scenes.parent / "truth/labels.csv", record=True)
    concon_rules.report(run.path, tmp_path / "out")
    assert table_in(tmp_path / "out", "run: corrections") == [["t0", 'you chose "a sphere AND a blue object"']]
    groups = Run.open(run.path).metrics()["tasks"][0]["unconfounded"]["groups"]
    shown = [cell for row in table_in(tmp_path / "out", "run: unconfounded accuracy") for cell in row[2:]]
    counts = sorted(cell.split(", ")[1] for cell in shown if cell != "-")
    assert counts == sorted(f"{group['right']}/{group['examples']})" for group in groups) != []


def test_an_old_run_has_intervals_and_concepts_and_says_how_to_gain_groups(tmp_path):
    concon_rules.report(SAVED_RUNS / "format-5/flat-run", tmp_path)
    assert "saved without groups and confusions" in (tmp_path / "report.html").read_text()
    assert all("\N{EN DASH}" in accuracy for _, accuracy in table_in(tmp_path, "flat-run: accuracy by class"))
    learned = {name: values.split(", ") for name, values, _ in table_in(tmp_path, "flat-run: the concepts")}
    assert learned == Run.open(SAVED_RUNS / "format-5/flat-run").metrics()["world"]["concepts"]
    assert (tmp_path / "flat-run-concepts.pdf").exists()


def test_a_picture_that_is_no_image_is_left_out_of_the_figures_with_a_warning(looked_up_run, tmp_path):
    run = shutil.copytree(looked_up_run.path, tmp_path / "run")
    exhibits = json.loads((run / "evidence/task-2.json").read_text())
    exhibits[0]["jpeg"] = base64.b64encode(base64.b64decode(exhibits[0]["jpeg"])[:900]).decode()
    (run / "evidence/task-2.json").write_text(json.dumps(exhibits))
    with pytest.warns(ConconWarning, match="picture in the evidence folder of run is damaged"):
        assert tmp_path / "out/run-typical.pdf" in concon_rules.report(run, tmp_path / "out")


def test_lost_pictures_get_a_warning_and_a_missing_run_an_error(scene_run, tmp_path):
    shutil.rmtree(scene_run / "evidence")
    assert "lacks that task's pictures" in succeeds("report", scene_run, "--out", tmp_path / "out")
    assert "does not exist" in refuses("report", tmp_path / "absent", "--out", tmp_path / "out")
    assert f"holds some: {scene_run}" in refuses("report", scene_run.parent, "--out", tmp_path / "out")


def test_the_function_takes_one_path_or_several_and_returns_its_files(scene_run, tmp_path):
    written = concon_rules.report(str(scene_run), tmp_path / "out")
    assert written[0] == tmp_path / "out/report.html"
    assert sorted(written) == sorted((tmp_path / "out").glob("[!.]*"))


@pytest.mark.parametrize(("paths", "cause"), [([], "paths is empty"), (None, "paths is None"), ([3], "an int")])
def test_the_function_refuses_what_is_no_path(paths, cause, tmp_path):
    with pytest.raises(ConconError, match=cause):
        concon_rules.report(paths, tmp_path / "out")
    assert not (tmp_path / "out").exists()
