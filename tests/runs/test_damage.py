"""A damaged record is named where it is read."""

import copy
import hashlib
import json
import shutil
from functools import reduce
from operator import getitem

import pytest
from commands import refuses, succeeds
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from concon_rules.cli import app

GONE = object()
WRONG = [GONE, None, "high", -1, 0, 99, [], {}, float("nan"), "\ud800"]


def places(value, above=()):
    keys = value if isinstance(value, dict) else range(len(value))[-1:] if isinstance(value, list) else ()
    return [place for key in keys for place in [(*above, key), *places(value[key], (*above, key))]]


def damage(path, place, value, content=None):
    content = copy.deepcopy(content or json.loads(path.read_text()))
    holder = reduce(getitem, place[:-1], content)
    if value is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    path.write_text(json.dumps(content))


def accept_as_it_is(run, part):
    (path,) = (run / "model").glob(f"{part}-*")
    damage(run / "model/run.json", ("sha256", part), hashlib.sha256(path.read_bytes()).hexdigest())


@pytest.fixture
def run(looked_up_run, tmp_path):
    return shutil.copytree(looked_up_run.path, tmp_path / "run")


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        (("settings", "effort"), "high", "settings.effort"),
        (("settings", "language", "clauses"), 99, "clauses"),
        (("tasks", 1, "seconds"), None, "tasks.1.seconds"),
        (("tasks", 0, "quality", "object_counts"), {}, "tasks.0.quality"),
        (("tasks", 2, "scores", "t0", "positives"), 0, "tasks.2.scores.t0"),
        (("tasks",), [], "tasks"),
        (("format_version",), "one", "format_version"),
    ],
)
def test_the_field_that_is_wrong_is_named(place, value, named, run):
    damage(run / "model/run.json", place, value)
    message = refuses("explain", run)
    assert "run.json is damaged" in message
    assert named in message


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model/run.json", "model/learner-3.json", "evidence/task-2.json"])
def test_no_one_wrong_value_gives_a_traceback(name, run, tmp_path):
    content = json.loads((run / name).read_text())

    @settings(max_examples=60)
    @given(st.sampled_from(places(content)), st.sampled_from(WRONG))
    def check(place, value):
        damage(run / name, place, value, content)
        if "learner" in name:
            accept_as_it_is(run, "learner")
        for arguments in (["explain", str(run)], ["report", str(run), "--out", str(tmp_path / "report")]):
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0 or str(run / "model") in result.output

    check()


@pytest.mark.parametrize("place", [(0, "role"), (0, "objects", 0, "shape"), (0, "label")])
def test_a_report_goes_on_without_damaged_evidence(place, run, tmp_path):
    damage(run / "evidence/task-2.json", place, GONE)
    output = succeeds("report", run, "--out", tmp_path / "report")
    assert "task-2.json" in output
    assert "lacks that task's pictures" in output


def test_a_cut_off_picture_is_damaged_evidence(run, tmp_path):
    damage(run / "evidence/task-2.json", (0, "jpeg"), "/9j/4")
    assert "task-2.json is damaged (0.jpeg" in succeeds("report", run, "--out", tmp_path / "report")


@pytest.mark.parametrize("content", ["{}", "[]", '{"scenario": "strict", "data": 3}', "{"])
def test_damaged_settings_of_a_begun_run_are_named(content, tmp_path):
    (tmp_path / ".settings.json").write_text(content)
    assert ".settings.json" in refuses("fit", "--out", tmp_path, "--resume")


@pytest.mark.parametrize("part", ["learner", "weights", "cutouts"])
def test_a_part_with_the_right_checksum_and_the_wrong_content_is_refused(part, trained, few_images, tmp_path):
    next((trained / "model").glob(f"{part}-*")).write_text("{}")
    accept_as_it_is(trained, part)
    assert "Restore the run" in refuses("predict", trained, few_images / "unconf", "--out", tmp_path / "p.csv")
    assert part == "weights" or f"{part}-2" in refuses("explain", trained)  # which needs no weights


@pytest.mark.parametrize("part", ["weights", "cutouts"])
def test_a_run_that_lists_only_a_part_of_its_perceiver_is_refused_on_opening(part, trained):
    damage(trained / "model/run.json", ("sha256", part), GONE)
    assert "run.json is damaged" in refuses("explain", trained)


def test_a_comparisons_damaged_records_are_named(few_images, tmp_path):
    compare = ["compare", "--scenario", "strict", "--data", few_images, "--method", "naive", "--epochs", 1]
    succeeds(*compare, "--out", tmp_path)
    damage(tmp_path / "comparison.json", ("rows", 0, "accuracy_t1"), "high")
    assert "rows.0.accuracy_t1" in refuses("report", tmp_path, "--out", tmp_path / "report")
    damage(tmp_path / "jobs/naive-seed0/result.json", ("accuracy", 2), GONE)
    assert "result.json is not a result" in refuses(*compare, "--out", tmp_path)
