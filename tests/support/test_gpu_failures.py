"""A GPU that fails midway loses nothing that had finished, and doing what the message says goes on from there."""

import csv
import pkgutil
import re
from contextlib import contextmanager
from itertools import count
from unittest import mock

import pytest
import torch
from commands import refuses, succeeds
from marks import slow
from saved import devices_of
from scenery import painted
from simulated_gpu import simulated_gpu
from tiny_detector import write_photographs

from concon_rules import ConconError, ConconWarning, Run
from concon_rules.baselines import jobs
from concon_rules.support import devices

pytestmark = pytest.mark.filterwarnings("ignore::concon_rules.ConconWarning")

FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
BROKEN = getattr(torch, "AcceleratorError", RuntimeError)("CUDA error: unspecified launch failure\nFor debugging...")
MESSAGES = {FULL: "The GPU ran out of memory.", BROKEN: "The GPU failed (CUDA error: unspecified launch failure)."}
CNN = "concon_rules.perception.cnn"


@contextmanager
def failing(at, call=1, error=BROKEN):
    """The GPU fails from that call of the function `at` on. It recovers only from running out of memory."""
    real, calls = pkgutil.resolve_name(at), count(1)

    def fail_and_call(*args, **kwargs):
        if next(calls) == call:
            gpu.fail(error, sticky=error is not FULL)
        return real(*args, **kwargs)

    with simulated_gpu() as gpu, mock.patch(at, fail_and_call):
        yield


def follow(message, *command):
    """In a new process, where the GPU is still reported and still broken."""
    flags = re.search(r"repeat the command with (.*)\.\n", message)[1].split()
    with simulated_gpu() as gpu:
        gpu.fail(BROKEN, sticky=True)
        return succeeds(*command, *flags)


@pytest.mark.parametrize(
    "case",
    slow(
        ("concon_rules.perception.networks.optimiser.orthogonalised", 1, BROKEN, 0),  # in a worker
        ("concon_rules.runs.pipeline.Pipeline.test_percepts", 4, FULL, 1),
        (f"{CNN}.CnnPerceiver.dump", 3, BROKEN, 2),
        ("concon_rules.runs.fit._predict_unconfounded", 1, BROKEN, 3),
    ),
    ids=lambda case: case[0].rpartition(".")[2],
)
def test_fit(case, few_images, tmp_path, monkeypatch):
    *failure, error, finished = case
    monkeypatch.chdir(tmp_path)
    command = "fit", "--scenario", "strict", "--data", few_images, "--effort", 0.001
    with failing(*failure, error):
        message = refuses(*command)
    assert message.startswith(f"Error: {MESSAGES[error]}") and "The tasks that had finished are saved" in message
    follow(message, *command)
    (run,) = (tmp_path / "runs").iterdir()
    assert devices_of(run) == ["cuda"] * finished + ["cpu"] * (3 - finished)
    assert (run / "labels.csv").exists()


@pytest.mark.parametrize("error", [FULL, BROKEN])
@pytest.mark.parametrize("at", ["Networks", "load_checkpoint", "detect_in_batches"])
def test_predict_does_not_blame_the_run(at, error, trained, few_images, tmp_path):
    command = "predict", trained, few_images / "unconf", "--out", tmp_path / "labels.csv", "--device", "cuda"
    with failing(f"{CNN}.{at}", error=error):
        message = refuses(*command)
    assert message.startswith(f"Error: {MESSAGES[error]}") and "saved" not in message
    follow(message, *command)


def test_update(trained, few_images):
    command = "update", trained, few_images / "strict/train/images/t2"
    with failing(f"{CNN}.CnnPerceiver.dump"):
        message = refuses(*command)
    assert "The tasks that had finished are saved" in message
    follow(message, *command)
    assert devices_of(trained)[2:] == ["cpu"]


def test_an_update_with_two_tasks_from_python(trained):
    tasks = [(painted(20, seed), [0, 1] * 10) for seed in range(2)]
    with failing(f"{CNN}.validate", 2), pytest.raises(ConconError, match=r'launch failure.*device="cpu".*Run.open'):
        Run.open(trained).update(tasks)
    Run.open(trained, device="cpu").update(tasks)
    assert devices_of(trained)[2:] == ["cuda", "cpu"]


@pytest.mark.parametrize("error", [FULL, BROKEN])
def test_compare(error, few_images, tmp_path):
    command = "compare", "--scenario", "strict", "--data", few_images, "--epochs", 1, "--out", tmp_path
    command += "--method", "naive", "--seeds", 3
    with failing("concon_rules.baselines.methods.plain.Naive.learn", 5, error):
        message = refuses(*command)
    assert message.startswith(f"Error: {MESSAGES[error]}") and "The jobs that had finished are saved" in message
    assert [row["seed"] for row in csv.DictReader((tmp_path / "results.csv").read_text().splitlines())] == ["0"]
    with mock.patch.object(jobs, "_run_baseline", wraps=jobs._run_baseline) as ran:
        follow(message, *command)
    assert [call.args[-1] for call in ran.call_args_list] == [1, 2]


@pytest.mark.slow
def test_compare_keeps_the_finished_tasks_of_its_own_job(few_images, tmp_path):
    command = "compare", "--scenario", "strict", "--data", few_images, "--out", tmp_path
    command += "--method", "rules", "--effort", 0.001
    with failing(f"{CNN}.train", 3):
        message = refuses(*command)
    follow(message, *command)
    assert devices_of(tmp_path / "jobs/rules-seed0/run") == ["cuda", "cuda", "cpu"]


def test_on_a_cluster_only_that_job_fails(few_images, tmp_path):
    sweep = jobs.Sweep(few_images, tmp_path, "strict", "small", 1, 1.0, (), "auto")
    with failing("concon_rules.baselines.methods.plain.Naive.learn"):
        assert "Restart the workers" in jobs.run_job(sweep, "naive", 0, on_cluster=True)[2]


@pytest.mark.slow
def test_consistency(few_images, tmp_path):
    command = "consistency", "--data", few_images / "strict/train/images/t0", "--runs", 1, "--epochs", 1
    with failing("concon_rules.baselines.cscores.train_predictor"):
        message = refuses(*command, "--out", tmp_path)
    follow(message, *command, "--out", tmp_path)


@pytest.fixture
def fit_photographs(detector, detections, tmp_path):
    photos = write_photographs(tmp_path / "photos", lambda shown: int("boat" in shown), 16)
    return "fit", "--data", photos, "--detector", detector, "--out", tmp_path / "run"


@pytest.mark.parametrize("error", [FULL, BROKEN])
@pytest.mark.parametrize("at", ["_loaded", "detect"])
def test_a_detector_is_not_blamed_for_the_gpu(at, error, fit_photographs):
    with failing(f"concon_rules.perception.pretrained.model.Model.{at}", 2, error):
        message = refuses(*fit_photographs)
    assert message.startswith(f"Error: {MESSAGES[error]}")
    follow(message, *fit_photographs)
    assert str(Run.open(fit_photographs[-1]).rule) == "a boat"


@pytest.mark.parametrize(
    ("at", "error"),
    [
        ("load_file", MemoryError()),
        ("load_file", RuntimeError("unable to mmap 166 bytes from file <model>: Cannot allocate memory (12)")),
        ("batched_nms", RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes")),
    ],
)
def test_a_detector_is_not_blamed_for_the_cpus_memory(at, error, fit_photographs):
    with mock.patch(f"concon_rules.perception.pretrained.model.{at}", side_effect=error):
        assert re.search("ran out of memory.*add --resume", refuses(*fit_photographs))
    succeeds(*fit_photographs, "--resume")


@pytest.mark.parametrize(
    ("message", "told"),
    [
        ("CUDA error: out of memory", "ran out of memory"),
        ("MPS backend out of memory (MPS allocated: 9 GB)", "ran out of memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "CUBLAS_STATUS_ALLOC_FAILED"),
        ("CUDA driver error: invalid argument", "invalid argument"),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "CUDNN_STATUS_EXECUTION_FAILED"),
        ("GET was unable to find an engine to execute this computation", "find an engine"),
        ("Invalid buffer size: 9.75 GB", "9.75 GB"),
        ("The operator 'aten::hypot' is not currently implemented for the MPS device. If you want", r"device\)"),
    ],
)
def test_the_failures_that_have_no_type_of_their_own(message, told):
    with pytest.raises(ConconError, match=f"The GPU.*{told}"), devices.computing_on(torch.device("cuda")):
        raise RuntimeError(message)


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"),
        RuntimeError("Input type (torch.FloatTensor) and weight type (torch.cuda.FloatTensor) should be the same"),
        RuntimeError("Placeholder storage has not been allocated on MPS device!"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        KeyError("CUDA error"),
    ],
)
def test_other_errors_are_not_put_down_to_the_gpu(error):
    with pytest.raises(type(error)) as raised, devices.computing_on(torch.device("cuda")):
        raise error
    assert raised.value is error


def test_a_gpu_that_fails_though_the_cpu_computes_is_to_be_hidden():
    with pytest.raises(ConconError, match="CUDA_VISIBLE_DEVICES"), devices.computing_on(torch.device("cpu")):
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")


def test_a_gpu_that_is_full_from_the_start_needs_no_other_torch():
    with simulated_gpu() as gpu, pytest.warns(ConconWarning, match="CPU is used.*stop its other programs"):
        gpu.fail(FULL)
        assert devices.choose_device("auto").type == "cpu"
