"""The simulated GPU allows and refuses what CUDA does, and the real code's faults show on it."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from commands import succeeds
from simulated_gpu import simulated_gpu

from concon_rules.baselines.data import Images
from concon_rules.baselines.methods.plain import Naive, Setup
from concon_rules.perception.networks import inference
from concon_rules.support.devices import Columns


def evaluated(code):
    names = {"torch": torch, "np": np, "copy": copy, "cpu": torch.ones(3), "gpu": torch.ones(3, device="cuda")}
    return eval(code, names)


@pytest.mark.parametrize(
    ("code", "device"),
    [
        ("cpu.to('cuda')", "cuda"),
        ("cpu.to(gpu)", "cuda"),
        ("gpu.to(torch.int64)[1:].view(-1, 1)", "cuda"),
        ("gpu.new_tensor([1, 2])", "cuda"),
        ("gpu.max(0).indices", "cuda"),
        ("gpu * cpu.sum()", "cuda"),
        ("gpu[cpu.long()]", "cuda"),
        ("gpu.copy_(cpu)", "cuda"),
        ("gpu.__setitem__(slice(None), cpu) or gpu", "cuda"),
        ("torch.as_tensor(cpu, device='cuda')", "cuda"),
        ("torch.rand(3, generator=torch.Generator('cuda'), device='cuda')", "cuda"),
        ("copy.deepcopy(torch.nn.Linear(3, 1).to('cuda'))(gpu)", "cuda"),
        ("gpu.requires_grad_().cpu().sum().backward() or gpu.grad", "cuda"),
        ("(cpu.to('cuda'), torch.as_tensor(cpu, device='cuda'), cpu)[-1]", "cpu"),
        ("cpu.copy_(gpu)", "cpu"),
        ("cpu[gpu.argmax()]", "cpu"),
        ("torch.from_numpy(gpu.cpu().numpy())", "cpu"),
        ("torch.tensor(gpu.tolist())", "cpu"),
        ("torch.zeros_like(gpu, device='cpu')", "cpu"),
    ],
)
def test_it_allows(code, device):
    with simulated_gpu():
        result = evaluated(code)
        assert (result.device.type, result.is_cuda) == (device, device == "cuda")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("gpu + cpu", "same device"),
        ("cpu * gpu.sum()", "same device"),
        ("cpu.sum().add_(gpu.sum())", "same device"),
        ("torch.stack([gpu.sum(), cpu.sum()])", "same device"),
        ("torch.where(gpu > 0, gpu, other=cpu)", "same device"),
        ("torch.nn.Linear(3, 1)(gpu)", "same device"),
        ("gpu.__setitem__(gpu > 0, cpu)", "same device"),
        ("cpu[gpu > 0]", "indices should be"),
        ("cpu[None][:, gpu.long()]", "indices should be"),
        ("gpu.numpy()", "to numpy"),
        ("np.asarray(gpu[1:].detach())", "to numpy"),
        ("torch.rand(3, generator=torch.Generator(), device='cuda')", "generator"),
        ("torch.multinomial(gpu, 1, generator=torch.Generator())", "generator"),
        ("torch.rand(3, generator=torch.Generator('cuda'))", "generator"),
    ],
)
def test_it_refuses_in_any_thread(code, message):
    with simulated_gpu(), ThreadPoolExecutor(1) as pool:
        for attempt in (lambda: evaluated(code), pool.submit(evaluated, code).result):
            with pytest.raises((RuntimeError, TypeError), match=message):
                attempt()


def test_as_mps_it_has_no_float64():
    with simulated_gpu("mps"), pytest.raises(TypeError, match="float64"):
        torch.from_numpy(np.ones(3)).to("mps")


@pytest.mark.parametrize("sticky", [False, True])
def test_it_fails_when_told_and_the_cpu_does_not(sticky):
    with simulated_gpu() as gpu:
        there = torch.ones(3, device="cuda")
        gpu.fail(RuntimeError("told"), sticky)
        assert torch.ones(3).sum() == len(there)
        with pytest.raises(RuntimeError, match="told"):
            there.sum()
        if sticky:
            with pytest.raises(RuntimeError, match="told"):
                there.cpu()
        else:
            assert there.sum() == 3


def test_nothing_of_it_stays():
    before = torch.cuda.is_available(), torch.Generator
    with simulated_gpu():
        left = torch.ones(3, device="cuda")
    assert (torch.cuda.is_available(), torch.Generator) == before
    assert (left + torch.ones(3)).numpy().sum() == 6


def test_a_result_that_is_left_on_the_gpu_is_caught_in_a_worker(trained, few_images, tmp_path, monkeypatch):
    real = inference._classifier_output
    monkeypatch.setattr(inference, "_classifier_output", lambda *a, **k: [head.to("cuda") for head in real(*a, **k)])
    with simulated_gpu(), pytest.raises(RuntimeError, match="same device"):
        succeeds("predict", trained, few_images / "unconf", "--out", tmp_path / "labels.csv")


def test_a_batch_that_is_left_on_the_cpu_is_caught(monkeypatch):
    monkeypatch.setattr(Columns, "to", lambda self, _: self)
    images = Images(torch.zeros(4, 3, 112, 112).byte(), torch.arange(4) % 2, torch.zeros(4, 0))
    with simulated_gpu(), pytest.raises(RuntimeError, match="same device"):
        Naive(Setup("small", 1, torch.device("cuda"))).learn(images)
