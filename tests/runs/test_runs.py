"""No run is lost: kills, full disks, rival processes and damage, with real processes."""

import json
import resource
import shutil
import signal
import subprocess
import time
from unittest import mock

import numpy as np
import pytest
from commands import command, in_new_process, refuses, succeeds
from scenery import RULE

from concon_rules import ConconError, ConconWarning, Run, fit
from concon_rules.runs import store
from concon_rules.support import files
from concon_rules.support.files import sole_writer


def snapshot(run):
    return {path.name: path.read_bytes() for path in (run / "model").iterdir() if path.name != "run.json"}


@pytest.fixture(scope="module")
def unbroken(few_images, tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken")
    succeeds("fit", "--scenario", "strict", "--data", few_images, "--out", path, "--effort", 0.04, "--seed", 5)
    return path


@pytest.fixture(scope="module")
def shared_first_task(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_task")
    shutil.copytree(scenes / "strict/train/scenes/t0", folder / "lone/strict/train/scenes/t0")
    return fit(folder / "lone", "strict", folder / "run", use_scenes=True).path


@pytest.fixture
def first_task_only(shared_first_task, tmp_path):
    return shutil.copytree(shared_first_task, tmp_path / "run")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_fit_resumes_to_the_same_result(how, few_images, unbroken, tmp_path):
    arguments = ["fit", "--scenario", "strict", "--data", few_images, "--out", tmp_path]
    with subprocess.Popen(
        command(*arguments, "--effort", 0.04, "--seed", 5),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        while process.poll() is None and not (tmp_path / "model/run.json").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    with pytest.warns(ConconWarning, match="is unfinished"):
        assert len(Run.open(tmp_path).metrics()["tasks"]) < 3
    assert "--resume" in refuses(*arguments)
    assert "seed 5" in refuses(*arguments, "--resume", "--seed", 6)
    succeeds(*arguments, "--resume")
    assert snapshot(tmp_path) == snapshot(unbroken)
    assert (tmp_path / "labels.csv").read_bytes() == (unbroken / "labels.csv").read_bytes()


def test_a_fit_stopped_in_its_first_task_resumes_with_its_settings(scenes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("concon_rules.runs.update.train", mock.Mock(side_effect=KeyboardInterrupt))
        fit(scenes, "strict", tmp_path, seed=np.int64(4), buffer_size=20, use_scenes=True)
    assert "nothing to resume" in refuses("fit", "--scenario", "strict", "--out", tmp_path / "typo", "--resume")
    succeeds("fit", "--scenario", "strict", "--out", tmp_path, "--resume")
    settings = Run.open(tmp_path).metrics()["settings"]
    assert (settings["seed"], settings["buffer_size"], settings["data"]) == (4, 20, str(scenes))


def test_a_full_disk_leaves_the_last_finished_task(first_task_only, scenes):
    before, arguments = snapshot(first_task_only), ["update", first_task_only, scenes / "strict/train/scenes/t1"]
    result = in_new_process(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    assert result.returncode == 1
    assert "Cannot write" in result.stderr
    assert "Traceback" not in result.stderr
    assert snapshot(first_task_only) == before
    assert "Task 1" in succeeds(*arguments)


def test_a_save_that_stops_before_its_last_file_changes_nothing(first_task_only, scenes, monkeypatch):
    run, write = Run.open(first_task_only), files.write_file

    def fail_last(path, content):
        if path.name == "run.json":
            raise ConconError("full")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(ConconError):
        patch.setattr(store, "write_file", fail_last)
        run.update(scenes / "strict/train/scenes/t1")
    assert len(run.learner.history_) == len(Run.open(first_task_only).learner.history_) == 1
    run.update(scenes / "strict/train/scenes/t2")
    assert list(snapshot(first_task_only)) == ["learner-2.json"]


def test_two_processes_do_not_corrupt_a_run(first_task_only, scenes):
    tasks = [scenes / "strict/train/scenes" / name for name in ("t1", "t2")]
    with sole_writer(first_task_only):
        assert "Another process" in in_new_process("update", first_task_only, tasks[0]).stderr
    processes = [
        subprocess.Popen(command("update", first_task_only, task), stdout=subprocess.DEVNULL) for task in tasks
    ]
    finished = [process.wait() for process in processes].count(0)
    assert finished >= 1
    assert len(Run.open(first_task_only).learner.history_) == 1 + finished


def test_the_same_task_twice_is_noticed_under_any_name(first_task_only, scenes, tmp_path):
    copy = shutil.copytree(scenes / "strict/train/scenes/t0", tmp_path / "other")
    (copy / "0/image_0.json").rename(copy / "0/renamed.json")
    assert "already learned, as task 0" in refuses("update", first_task_only, copy)


def test_resuming_on_other_data_is_refused(first_task_only, scenes, tmp_path):
    shutil.copytree(scenes / "strict/train/scenes/t1", tmp_path / "other/strict/train/scenes/t0")
    with pytest.raises(ConconError, match="other images"):
        fit(tmp_path / "other", "strict", first_task_only, use_scenes=True, resume=True)


def test_the_same_command_twice_takes_a_new_folder(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(scenes)
    for _ in range(2):
        assert f"Rule: {RULE}" in succeeds("fit", "--scenario", "disjoint", "--use-scenes")
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["disjoint-1", "disjoint-2"]


def test_a_folder_of_other_files_is_not_taken_over(scenes, tmp_path):
    (tmp_path / "labels.csv").write_text("earlier")
    assert "is not a run" in refuses("fit", "--scenario", "strict", "--data", scenes, "--out", tmp_path, "--use-scenes")


@pytest.mark.parametrize("name", ["run.json", "learner-3.json", "weights-3.safetensors", "cutouts-3.safetensors"])
@pytest.mark.parametrize("content", [None, b"", b"{}", b"[1]"])
def test_a_damaged_run_is_named(name, content, looked_up_run, tmp_path):
    part = shutil.copytree(looked_up_run.path, tmp_path / "run") / "model" / name
    part.unlink() if content is None else part.write_bytes(content)
    assert name in refuses("explain", tmp_path / "run")


def test_a_run_from_a_later_release_asks_for_an_upgrade(first_task_only):
    manifest = first_task_only / "model/run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "Upgrade" in refuses("explain", first_task_only)
