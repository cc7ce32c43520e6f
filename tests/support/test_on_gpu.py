"""The commands on a simulated GPU, which `--device auto` takes."""

import csv

import pytest
import torch
from commands import succeeds
from flat_scenes import flat_scenes
from saved import devices_of
from scenery import painted
from simulated_gpu import simulated_gpu
from tiny_detector import contents, photograph, save_open_vocabulary, write_photographs

from concon_rules import Run, fit
from concon_rules.baselines.methods import NAMES
from concon_rules.baselines.methods.rmdn import RMDN

pytestmark = pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
on_either_gpu = pytest.mark.parametrize("kind", ["cuda", pytest.param("mps", marks=pytest.mark.slow)])
EFFORT = 0.001  # two rounds of one step


@on_either_gpu
def test_fit_and_update_train(kind, few_images, tmp_path):
    tasks = few_images / "strict/train/images"
    with simulated_gpu(kind) as gpu:
        succeeds("fit", "--data", tasks / "t0", "--out", tmp_path, "--effort", 8 * EFFORT)  # to reuse its windows
        gpu.used.clear()
        succeeds("update", tmp_path, tasks / "t1")
    assert "_fused_adamw_" in gpu.used
    assert devices_of(tmp_path) == [kind, kind]


@pytest.mark.slow
def test_scene_json_is_trained_on(few_images, tmp_path):
    with simulated_gpu():
        fit(few_images, "strict", tmp_path, effort=EFFORT, use_scenes=True)
    assert devices_of(tmp_path) == ["cuda"] * 3


@pytest.mark.slow
@on_either_gpu
def test_a_flat_world_is_learned(kind, tmp_path):
    with simulated_gpu(kind):
        fit(flat_scenes(20)[0], out=tmp_path, labels=[0, 1] * 10, effort=EFFORT)
    assert devices_of(tmp_path) == [kind]


@pytest.mark.slow
@on_either_gpu
def test_a_learned_world_of_solids_trains_its_extension_alone_on_a_task_without_metal(kind, tmp_path):
    with simulated_gpu(kind):
        run = fit(painted(30), out=tmp_path, labels=[0, 1] * 15, effort=EFFORT, world="learn", buffer_size=0)
        run.update(painted(30, material="rubber"), labels=[0, 1] * 15)
    assert run.summary.tasks[1].training_steps


@on_either_gpu
def test_trained_networks_read_what_they_read_on_the_cpu(kind, trained, few_images, tmp_path, monkeypatch):
    monkeypatch.setattr("concon_rules.support.devices._cpu_has_bfloat16", lambda: False)
    # So that every object is also read from further views.
    monkeypatch.setattr("concon_rules.perception.networks.inference.SECOND_LOOK_BELOW", 2)
    predict = "predict", trained, few_images / "unconf", "--out"
    succeeds(*predict, tmp_path / "cpu.csv", "--device", "cpu")
    with simulated_gpu(kind) as gpu:
        succeeds(*predict, tmp_path / "gpu.csv")
    assert "grid_sample" in gpu.used
    assert (tmp_path / "gpu.csv").read_text() == (tmp_path / "cpu.csv").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("lookup")
def test_compare_runs_every_method(few_images, tmp_path):
    with simulated_gpu() as gpu:
        succeeds("compare", "--scenario", "strict", "--data", few_images, "--epochs", 1, "--out", tmp_path)
    assert [row["method"] for row in csv.DictReader((tmp_path / "results.csv").read_text().splitlines())] == NAMES
    assert "linalg_solve_ex" in gpu.used  # R-MDN's


@pytest.mark.parametrize(("kind", "state_on"), [("cuda", "cuda"), ("mps", "cpu")])
def test_the_rmdn_layer_gives_what_it_gives_on_the_cpu(kind, state_on):
    batch = torch.arange(24.0).view(6, 4).sin(), torch.arange(6.0), torch.arange(6) % 3
    with simulated_gpu(kind):
        layer = RMDN(4, 1, classes=3).to(kind)
        result = layer(*(part.to(kind) for part in batch))
        assert (result.device.type, layer.beta.device.type) == (kind, state_on)
        assert torch.equal(result.cpu(), RMDN(4, 1, classes=3)(*batch))


@pytest.mark.slow
def test_consistency(few_images, tmp_path):
    options = "--data", few_images / "strict/train/images/t0", "--runs", 1, "--epochs", 1
    with simulated_gpu() as gpu:
        succeeds("consistency", *options, "--out", tmp_path)
    assert {"cross_entropy", "sigmoid"} <= gpu.used


@pytest.mark.usefixtures("detections")
def test_a_detector(detector, tmp_path):
    photos = write_photographs(tmp_path / "photos", lambda shown: int("boat" in shown), 16)
    with simulated_gpu():
        succeeds("fit", "--data", photos, "--detector", detector, "--out", tmp_path / "run")
    assert (str(Run.open(tmp_path / "run").rule), devices_of(tmp_path / "run")) == ("a boat", ["cuda"])


@pytest.mark.usefixtures("detections")
def test_an_open_vocabulary_detector(tmp_path):
    folder, images = save_open_vocabulary(tmp_path / "owl"), [photograph(own) for own in contents(8)]
    with simulated_gpu():
        fit(images, out=tmp_path / "run", labels=[0, 1] * 4, detector=folder, words="boat, bird")
    assert devices_of(tmp_path / "run") == ["cuda"]
