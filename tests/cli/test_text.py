"""Names in any script, or in none; other encodings, shells and pipes."""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path, PureWindowsPath

import pytest
from commands import command, succeeds
from hypothesis import given
from hypothesis import strategies as st
from scenery import RULE

from concon_rules import Run, fit
from concon_rules.cli import console
from concon_rules.datasets.entries import open_entry
from concon_rules.datasets.formats.labels import read_labels
from concon_rules.support.files import write_csv, write_submission
from concon_rules.support.text import as_unicode

any_bytes_in_names = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(("encoding", "shown"), [("cp1252", "é \\u8ab2\\u984c"), ("shift_jis", "\\xe9 課題")])
def test_what_the_outputs_encoding_lacks_is_escaped(encoding, shown, scene_run, scenes, tmp_path):
    Run.open(scene_run).update(shutil.copytree(scenes / "strict/train/scenes/t0", tmp_path / "é 課題"))
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    output = subprocess.run(command("explain", scene_run), env=environment, capture_output=True, check=True).stdout
    assert f"Task 3 ({shown})" in output.decode(encoding)
    assert f"Rule: {RULE}" in output.decode(encoding)


@pytest.mark.figures
@any_bytes_in_names
def test_folders_whose_names_are_not_utf8_serve_everywhere(lookup, few_images, tmp_path):
    folder, task = (tmp_path / os.fsdecode(name) for name in (b"r\xe9sultat", b"t\xe2che \xe6\x95\xb0"))
    data = shutil.copytree(few_images / "strict/train/images/t0", folder / "data")
    shutil.copytree(few_images / "strict/train/images/t1", task)
    for parent in (data, task):
        (parent / "0/image_0.png").rename(parent / "0" / os.fsdecode(b"\xff.png"))
        for label, name in (("0", b"n\xe9g"), ("1", b"n\xe8g")):
            (parent / label).rename(parent / os.fsdecode(name))
    run = fit(data, out=folder / os.fsdecode(b"\xff")).path
    assert "Task 1 (t\\xe2che 数)" in succeeds("update", run, task)
    assert Run.open(run).metrics()["classes"] == ["n\\xe8g", "n\\xe9g"]
    assert "Warning" not in succeeds("report", run, "--out", tmp_path / "report")
    assert "t\\xe2che 数" in (tmp_path / "report/report.html").read_text("utf-8")
    succeeds("explain", run, task, "--out", tmp_path / "why.png")
    succeeds("fit", "--out", run, "--resume")


@any_bytes_in_names
def test_every_file_name_gets_its_own_row_and_can_label_it(fitted, few_images, tmp_path):
    ids = {b"a\xe9": "a\\xe9", b"a\xe8": "a\\xe8", b"a\rb": "a\rb", b"a\nb": "a\nb", b'a,"b': 'a,"b', b"z ": "z "}
    for name in ids:
        shutil.copy(few_images / "unconf/test/t0/image_1.png", tmp_path / os.fsdecode(name + b".png"))
    out, details = tmp_path / "out/p.csv", tmp_path / "out/why.csv"
    succeeds("predict", fitted.path, tmp_path, "--out", out, "--details", details)
    for path in (out, details):
        assert sorted(row[0] for row in read_csv(path)[1:]) == sorted(ids.values())
    assert len(read_labels(out, list(ids.values()))) == len(ids)


def test_a_label_file_finds_a_name_whose_accent_macos_stored_apart(tmp_path):
    write_submission(tmp_path / "labels.csv", ["caf\u00e9"], [1])
    assert read_labels(tmp_path / "labels.csv", ["cafe\u0301"]) == [1]


def test_names_in_a_zip_from_macos_or_windows_are_read_right(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("mac", "Y-windows"):
            archive.writestr(name, "")
    content = (tmp_path / "a.zip").read_bytes().replace(b"mac", "猫".encode())
    (tmp_path / "a.zip").write_bytes(content.replace(b"Y-", "é-".encode("cp437")))
    assert [entry.name for entry in open_entry(tmp_path / "a.zip").children()] == ["é-windows", "猫"]


@pytest.mark.figures
def test_half_a_surrogate_pair_in_json_stays_text(tmp_path):
    scenes = [{"label": n % 2, "task": "\ud83d", "objects": [{"k\ud83d": "ab"[n % 2] + "\ud83d"}]} for n in range(40)]
    (tmp_path / "scenes.json").write_text(json.dumps({"scenes": scenes}))
    assert "\\ud83d" in succeeds("fit", "--data", tmp_path / "scenes.json", "--out", tmp_path / "run")
    succeeds("report", tmp_path / "run", "--out", tmp_path / "report")


@given(st.binary().filter(lambda name: b"\\" not in name), st.binary().filter(lambda name: b"\\" not in name))
def test_different_names_stay_different(one, other):
    texts = [as_unicode(name.decode(errors="surrogateescape")).encode() for name in (one, other)]
    assert (texts[0] == texts[1]) == (one == other)


@given(st.lists(st.text('a\r\n",; 数').map("a".__add__), min_size=1, max_size=4))
def test_a_csv_gives_back_its_cells(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_csv(path, [cells, cells])
    assert read_csv(path) == [cells, cells]


def test_the_submit_command_is_quoted_as_every_shell_reads_it(lookup, few_images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = succeeds("fit", "--scenario", "strict", "--data", few_images, "--out", "Bob's R&D")
    assert output.endswith('kaggle competitions submit concon -f "Bob\'s R&D/labels.csv" -m "concon-rules strict"\n')


@given(st.text("a \"'$`\\!%&*;(~#é", min_size=1))
def test_a_posix_shell_reads_back_any_word(word):
    assert subprocess.check_output(f"printf %s {console.command_line(word)}", shell=True).decode() == word


def test_paths_for_cmd(monkeypatch):
    assert shlex.split(console.command_line(Path("-run"))) == ["./-run"]
    monkeypatch.setattr(console, "_ON_WINDOWS", True)
    paths = (r"runs\strict-1", r"C:\My $runs\a", "%PATH%")
    expected = 'runs/strict-1 "C:/My $runs/a" ""^%"PATH"^%""'
    assert console.command_line(*map(PureWindowsPath, paths)) == expected


def test_fit_finishes_when_its_reader_has_left(scenes, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = command("fit", "--scenario", "strict", "--data", scenes, "--use-scenes", "--out", tmp_path)
    result = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
    assert (len(Run.open(tmp_path).metrics()["tasks"]), (tmp_path / "labels.csv").exists()) == (3, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_cannot_be_stored_is_an_error(scene_run):
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command("explain", scene_run), stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Cannot write to standard output: No space")
    assert result.stderr.count("\n") == 1
