"""Where torch computes, and tensors that move there together. What is set for the whole process is put back."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from concon_rules.support.errors import ConconError, GpuError, causes, is_out_of_memory, warn

# Threads, such as a Dask worker's, share torch's generator and flags, so they take turns.
GLOBAL_STATE = threading.RLock()
_TRIAL_TOLERANCE = 0.02  # of the largest gradient: GPUs may multiply with ten bits of precision
# Most are plain RuntimeErrors, as are bugs such as tensors on different devices, so only their words tell.
_GPU_FAILURE = re.compile(
    r"((CUDA|HIP|cuDNN|cusolver)( \w+)? error|(CUDA|HIP|MPS backend) out of memory|CU[A-Z]+_STATUS_|NVML_SUCCESS"
    r"|(FIND|GET) was unable to find an engine|Unable to find a valid cuDNN algorithm|Invalid buffer size"
    r"|The operator \S+ is not currently implemented for the MPS device).*"
)
_ACCELERATOR_ERROR: type | tuple[()] = getattr(torch, "AcceleratorError", ())  # older releases lack it


def choose_device(name: str | torch.device) -> torch.device:
    """A GPU is taken only once it has passed a trial: torch also reports those for which it has no kernels."""
    name = str(name)
    if name == "cpu":
        return torch.device("cpu")
    gpus = [gpu for gpu, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if backend.is_available()]
    if name != "auto" and name not in gpus:
        usable = ", ".join(["auto", *gpus, "cpu"])
        which = " To pick one of several GPUs, set CUDA_VISIBLE_DEVICES." * name.startswith("cuda:")
        raise ConconError(f"The device {name!r} is not available. Choose from: {usable}.{which}")
    for gpu in gpus if name == "auto" else [name]:
        if not (failure := _trial_failure(torch.device(gpu))):
            return torch.device(gpu)
        problem = f"torch {torch.__version__} cannot compute on this {gpu} GPU ({failure})"
        remedy = (
            "stop its other programs" if "out of memory" in failure else "install a build of torch that supports it"
        )
        if name != "auto":
            raise ConconError(f"{problem}. To use it, {remedy}. Or pass --device cpu.")
        warn(f"{problem}, so the CPU is used. To use the GPU, {remedy}.")
    return torch.device("cpu")


def _trial_failure(device: torch.device) -> str | None:
    expected = _trial_gradient(torch.device("cpu"))
    try:
        error = float((_trial_gradient(device) - expected).abs().max() / expected.abs().max())
    except Exception as failure:  # its type depends on the build and the driver
        return _in_brief(str(failure)) or type(failure).__name__
    return None if error < _TRIAL_TOLERANCE else "its gradients differ from the CPU's"


def _in_brief(message: str) -> str:
    """torch goes on to advise on debugging."""
    return re.split(r"\.\s|\n|\\n", message.strip())[0].rstrip(".")


def _trial_gradient(device: torch.device) -> Tensor:
    """Through a convolution and batch normalisation, laid out as in training."""
    generator = torch.Generator().manual_seed(0)
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        images, kernels, target = (
            torch.randn(shape, generator=generator, dtype=torch.float32).to(device, memory_format=memory_format(device))
            for shape in ((4, 3, 8, 8), (8, 3, 3, 3), (4, 8, 6, 6))
        )
        features = F.batch_norm(F.conv2d(images, kernels.requires_grad_()), None, None, training=True)
        return torch.autograd.grad(F.mse_loss(features, target), kernels)[0].cpu()


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels last is faster, but on MPS it breaks batch normalisation's gradients up to torch 2.13."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


@contextmanager
def computing_on(device: torch.device) -> Iterator[None]:
    """In float32, whatever the caller's default is. If the GPU fails, that is a `GpuError`."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with _on_cuda() if device.type == "cuda" else nullcontext():
            yield
    except ConconError:
        raise
    except Exception as error:
        if not (failure := _gpu_failure(error)):
            raise
        if device.type == "cpu":  # torch's optimisers call the GPU's driver even then
            failure += " To keep torch away from it, set CUDA_VISIBLE_DEVICES=-1."
        raise GpuError(failure) from error
    finally:
        torch.set_default_dtype(dtype)


def _gpu_failure(error: Exception) -> str | None:
    """Loading weights, for one, passes the GPU's error on inside another."""
    for cause in causes(error):
        told = _GPU_FAILURE.search(str(cause)) if isinstance(cause, RuntimeError) else None
        if isinstance(cause, torch.OutOfMemoryError) or (told and is_out_of_memory(cause)):
            return "The GPU ran out of memory. Other programs may be using it."
        if told or isinstance(cause, _ACCELERATOR_ERROR):
            return f"The GPU failed ({_in_brief(told[0] if told else str(cause))})."
    return None


@contextmanager
def _on_cuda() -> Iterator[None]:
    """Takes the algorithms with which the same seed gives the same run."""
    cudnn = torch.backends.cudnn
    with GLOBAL_STATE:
        before = cudnn.deterministic, cudnn.benchmark
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the CPU's generator alone. `torch.manual_seed` would also reseed the caller's GPUs, for good."""
    with GLOBAL_STATE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware computes it natively; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and _cpu_has_bfloat16())


def _cpu_has_bfloat16() -> bool:
    if torch.backends.cpu.get_cpu_capability() != "AVX512":  # also where ATEN_CPU_CAPABILITY asks for less
        return False
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # Older releases have only a private check, or none.
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


@contextmanager
def two_workers(device: torch.device) -> Iterator[ThreadPoolExecutor]:
    """Two workers with half of torch's threads each: small networks run faster side by side than in turn."""
    threads = torch.get_num_threads()
    workers = min(2, threads) if device.type == "cpu" else 1

    def prepare() -> None:
        torch.set_num_threads(threads // workers)
        torch.set_flush_denormal(True)  # they are slow on Intel processors; the setting ends with the thread

    try:
        with ThreadPoolExecutor(workers, initializer=prepare) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Columns:
    """Tensors with one row an item."""

    def columns(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)(*(column[rows.to(column.device)] for column in self.columns().values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(torch.cat, zip(self.columns().values(), other.columns().values(), strict=True)))

    def to(self, device: torch.device | str) -> Self:
        return type(self)(*(column.to(device) for column in self.columns().values()))
