"""A message names the true cause, and no other."""

import errno
import os
import shutil
import sys
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from commands import refuses, succeeds
from PIL import Image

from concon_rules import ConconError, Run
from concon_rules.perception.doubts import diagnosis
from concon_rules.scenes.percepts import Quality
from concon_rules.support.files import write_file


def failing(number):
    return mock.Mock(side_effect=OSError(number, os.strerror(number)))


@pytest.mark.parametrize(
    ("number", "remedy"),
    [(errno.EACCES, "permissions"), (errno.EROFS, "can be written to"), (errno.ENOSPC, "Free some space")],
)
def test_a_failed_write_gets_the_remedy_for_its_cause(number, remedy, tmp_path):
    with mock.patch.object(Path, "open", failing(number)), pytest.raises(ConconError, match=remedy) as raised:
        write_file(tmp_path / "a.csv", "")
    assert ("Free" in str(raised.value)) == (number == errno.ENOSPC)


@pytest.mark.parametrize(("name", "remedy"), [("file/p.csv", "A file stands"), ("p" * 300 + ".csv", "shorter name")])
def test_an_impossible_path_is_not_blamed_on_space(name, remedy, scene_run, scenes, tmp_path):
    (tmp_path / "file").touch()
    assert remedy in refuses("predict", scene_run, scenes / "unconf", "--out", tmp_path / name)


@pytest.mark.parametrize(("holder", "method"), [(Path, "read_bytes"), (Path, "stat"), (zipfile, "ZipFile")])
def test_a_file_that_may_not_be_read_is_not_called_damaged(holder, method, scene_run, scenes, tmp_path):
    run, archive = Run.open(scene_run), shutil.make_archive(tmp_path / "data", "zip", scenes / "unconf")
    uses = [lambda: run.predict(scenes / "unconf"), lambda: Run.open(scene_run)]
    for use in [lambda: run.predict(archive)] if holder is zipfile else uses:
        with mock.patch.object(holder, method, failing(errno.EACCES)), pytest.raises(ConconError) as raised:
            use()
        assert str(raised.value).endswith("Check its permissions and its folder's, and that no program has locked it.")


def test_what_cannot_be_drawn_is_refused_before_anything_is_written(fitted, scenes, tmp_path):
    outputs = ["--out", tmp_path / "s.json", "--sheet", tmp_path / "s.png"]
    assert "lists objects, and has no image" in refuses("perceive", fitted.path, scenes / "unconf", *outputs)
    assert not any(tmp_path.iterdir())


def test_an_unknown_format_or_a_dead_link_is_no_broken_download(fitted, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "a.gif")
    assert "TIFF format. Convert or remove it" in refuses("explain", fitted.path, tmp_path / "a.gif")
    (tmp_path / "b.png").symlink_to("gone.png")
    assert "a link to a file that is gone" in refuses("explain", fitted.path, tmp_path)


@pytest.mark.parametrize(("numbers", "warned"), [((3, 7, 12), False), ((1, 2, 3, 5), True)])
def test_a_subset_is_no_broken_download(numbers, warned, fitted, few_images, tmp_path):
    for number in numbers:
        shutil.copy(few_images / f"unconf/test/t0/image_{number}.png", tmp_path)
    output = succeeds("predict", fitted.path, tmp_path, "--out", tmp_path / "p.csv")
    assert ("gaps: 4 missing. That is fine for a subset" in output) == ("Warning" in output) == warned
    assert "download" not in output


def test_any_gap_in_a_submission_gets_a_warning(lookup, own_images, tmp_path):
    for number in range(2, 11):
        (own_images / f"unconf/test/t0/image_{number}.png").unlink()
    assert "gaps: 2 to 10 missing" in succeeds("fit", "--data", own_images, "--out", tmp_path / "run")


@pytest.mark.parametrize("command", ["perceive", "predict"])
def test_the_split_that_was_read_is_named_with_those_that_were_not(command, fitted, few_images, tmp_path):
    for split in ("train", "val", "test"):
        shutil.copytree(few_images / "strict/test/images/t0", tmp_path / "data" / split)
    data, out = tmp_path / "data", tmp_path / ("s.json" if command == "perceive" else "p.csv")
    told = f"Read only {data / 'test'}, and left out {data / 'train'}, {data / 'val'}."
    assert told in succeeds(command, fitted.path, data, "--out", out)
    assert "Warning" not in succeeds(command, fitted.path, few_images / "unconf", "--out", out)


@pytest.mark.slow
def test_brief_training_is_blamed_on_the_effort_and_gets_no_submit_command(few_images, tmp_path):
    run = tmp_path / "run"
    output = succeeds("fit", "--data", few_images, "--out", run, "--effort", 0.01)
    assert "No rule can be trusted: the networks were trained too briefly, at effort 0.01" in output
    output += succeeds("predict", run, few_images / "unconf", "--out", tmp_path / "p.csv")
    succeeds("report", run, "--out", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    assert "higher --effort" in page
    assert "look like CLEVR" not in output + page
    assert "submit" not in output


@pytest.mark.parametrize(
    ("trained_on", "effort", "cause"),
    [
        ([(600, 0.3)], 0.1, "too briefly"),
        ([(20, 0.3)], 1, "only 20 images"),
        ([(600, 0.3)], 1, "do not look like CLEVR"),
        ([(600, 0.95), (600, 0.3)], 0.5, "do not look like CLEVR"),
    ],
)
def test_doubt_falls_on_the_images_only_once_training_is_cleared(trained_on, effort, cause):
    qualities = [Quality(images, share, {"4": images}) for images, share in trained_on]
    assert cause in diagnosis(qualities[-1], qualities, effort)[0]


def test_where_nothing_fits_no_submit_command_is_offered(lookup, images, tmp_path):
    data = shutil.copytree(images, tmp_path / "data")
    for task in (data / "strict/train/images").iterdir():
        for number in range(50):
            one, other = (task / f"{label}/image_{number}.png" for label in (0, 1))
            one.rename(other.with_stem(f"swapped_{number}"))
            other.rename(one)
    output = succeeds("fit", "--data", data, "--out", tmp_path / "run")
    assert "Nothing fits" in output
    assert "submit" not in output


def test_unreadable_unconfounded_images_get_no_submit_command(lookup, own_images, tmp_path):
    for path in own_images.glob("unconf/test/t0/*.png"):
        Image.new("RGB", (224, 224)).save(path)
    output = succeeds("fit", "--data", own_images, "--out", tmp_path / "run")
    assert "The unconfounded images were not read well (most images show no object)" in output
    assert "submit" not in output


def test_a_folder_too_high_up_is_no_broken_download(fitted, few_images):
    message = refuses("update", fitted.path, few_images / "strict")
    assert "where images should be" in message
    assert "download" not in message


def test_a_library_that_is_there_but_broken_is_not_called_missing(few_images, tmp_path, monkeypatch):
    for name, error in (("bpy", "ImportError('libXi.so.6')"), ("torchvision/models", "RuntimeError('no nms')")):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "__init__.py").write_text(f"raise {error}")
    (tmp_path / "torchvision/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("bpy", "torchvision", "torchvision.models"):
        monkeypatch.setitem(sys.modules, name, None)  # so that the test's own modules are removed afterwards
        del sys.modules[name]
    assert "cannot be loaded (libXi.so.6)" in refuses("generate", "--rule", "a cube", "--out", tmp_path / "a")
    options = ["--scenario", "strict", "--data", few_images, "--backbone", "resnet18", "--out", tmp_path / "b"]
    assert "cannot be loaded (no nms)" in refuses("compare", *options)
