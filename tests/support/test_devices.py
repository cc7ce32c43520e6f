"""No GPU is needed: one is only reported, and the trial on it then fails for real."""

from unittest import mock

import pytest
import torch
from commands import refuses, succeeds

from concon_rules import ConconError, ConconWarning, Run, fit
from concon_rules.baselines import data, jobs
from concon_rules.baselines.jobs import Sweep
from concon_rules.baselines.methods.plain import Setup
from concon_rules.baselines.methods.rmdn import Normalised
from concon_rules.perception import cnn
from concon_rules.perception.networks import layers
from concon_rules.support import devices

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))
NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors...")


def report_gpu(monkeypatch, name, trial):
    """`trial` turns the CPU's gradient into the GPU's."""
    real = devices._trial_gradient
    monkeypatch.setattr(torch.cuda, "is_available", lambda: name == "cuda")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: name == "mps")
    monkeypatch.setattr(devices, "_trial_gradient", lambda device: real(CPU) if device == CPU else trial(real(CPU)))


@pytest.mark.parametrize("name", ["cuda", "mps"])
def test_a_gpu_that_passes_its_trial_is_taken(name, monkeypatch):
    report_gpu(monkeypatch, name, lambda gradient: gradient.half().float())
    with torch.inference_mode():
        assert devices.choose_device("auto") == devices.choose_device(torch.device(name)) == torch.device(name)


@pytest.mark.parametrize(
    ("trial", "cause"),
    [
        (mock.Mock(side_effect=NO_KERNEL), "no kernel image is available for execution on the device\\)"),
        (lambda gradient: 3 * gradient, "gradients differ"),
        (lambda gradient: gradient * torch.nan, "gradients differ"),
    ],
)
def test_a_gpu_that_fails_its_trial_gives_way_to_the_cpu_unless_it_was_asked_for(trial, cause, monkeypatch):
    report_gpu(monkeypatch, "cuda", trial)
    with pytest.warns(ConconWarning, match=f"{cause}.*the CPU is used"):
        assert devices.choose_device("auto") == CPU
    with pytest.raises(ConconError, match=f"{cause}.*--device cpu"):
        devices.choose_device("cuda")


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a machine without MPS")
def test_a_command_goes_on_when_the_reported_gpu_cannot_compute(trained, few_images, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    predict = ["predict", trained, few_images / "unconf", "--out", tmp_path / "p.csv"]
    assert succeeds(*predict).count("so the CPU is used") == 1
    assert "--device cpu" in refuses(*predict, "--device", "mps")


def test_on_mps_no_batch_normalisation_sees_channels_last(monkeypatch):
    assert devices.memory_format(CUDA) == devices.memory_format(CPU) == torch.channels_last
    for module in (cnn, layers, data):
        monkeypatch.setattr(module, "memory_format", lambda device: devices.memory_format(MPS))
    layouts, normalise = [], torch.nn.functional.batch_norm

    def recording(features, *arguments):
        layouts.append(features.is_contiguous())
        return normalise(features, *arguments)

    monkeypatch.setattr(torch.nn.functional, "batch_norm", recording)
    pixels = torch.zeros(2, 32, 32, 3).permute(0, 3, 1, 2)
    both = cnn.CnnPerceiver(0, CPU).networks
    both.detector(pixels)
    both.classifier(pixels)
    assert len(layouts) > 10
    assert all(layouts)
    assert data.as_input(pixels, shift=True, mirror=True).is_contiguous()


def test_on_mps_rmdn_runs_on_the_cpu():
    with pytest.warns(ConconWarning, match="runs on the CPU"):
        learner = Normalised(Setup("small", 1, MPS, concepts=("a red object",)))
    images = data.Images(torch.zeros(4, 3, 112, 112).byte(), torch.arange(4) % 2, torch.zeros(4, 1))
    learner.learn(images)
    assert len(learner.predict(images)) == 4


def test_bfloat16_is_asked_for_in_whatever_way_this_torch_has(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True}, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert not devices._cpu_has_bfloat16()
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    assert devices._cpu_has_bfloat16()
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    with devices.mixed_precision(CPU):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32


def test_cudnns_flags_are_set_for_the_work_alone(monkeypatch):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "benchmark", True)
    report_gpu(monkeypatch, "cuda", lambda gradient: gradient)
    with pytest.raises(ConconError, match="out of memory"), devices.computing_on(devices.choose_device("auto")):
        during = cudnn.deterministic, cudnn.benchmark
        raise torch.cuda.OutOfMemoryError
    assert (during, cudnn.deterministic, cudnn.benchmark) == ((True, False), False, True)


def test_the_callers_generators_are_left_alone(trained, few_images, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", reseed := mock.Mock())
    before = torch.get_rng_state()
    Run.open(trained, "cpu").predict(few_images / "unconf")
    sweep = Sweep(few_images, tmp_path, "strict", "small", 1, 1.0, (), "cpu")
    assert jobs.run_job(sweep, "naive", 3) == ("naive", 3, None)
    assert torch.equal(torch.get_rng_state(), before)
    reseed.assert_not_called()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")
def test_the_callers_default_precision_changes_nothing_and_is_kept(few_images, tmp_path):
    def weights(name):
        run = fit(few_images / "strict/train/images/t0", out=tmp_path / name, effort=0.01)
        return (run.path / "model/weights-1.safetensors").read_bytes()

    expected = weights("float32")
    torch.set_default_dtype(torch.float64)
    try:
        assert (weights("float64"), torch.get_default_dtype()) == (expected, torch.float64)
    finally:
        torch.set_default_dtype(torch.float32)
