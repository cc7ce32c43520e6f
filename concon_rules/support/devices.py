"""Where torch computes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from concon_rules.support.errors import ConconError


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(device for device, there in available.items() if there)
    if not available.get(name):
        usable = ", ".join(["auto", *(device for device, there in available.items() if there)])
        raise ConconError(f"The device {name!r} is not available on this machine. Choose from: {usable}.")
    if name == "cuda":
        torch.backends.cudnn.deterministic = True  # the same seed gives the same run
    return torch.device(name)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware computes it natively; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


@contextmanager
def two_lanes(device: torch.device) -> Iterator[ThreadPoolExecutor]:
    """Two workers with half of torch's threads each: small networks train faster side by side than in turn."""
    threads = torch.get_num_threads()
    lanes = min(2, threads) if device.type == "cpu" else 1

    def prepare() -> None:
        torch.set_num_threads(threads // lanes)
        torch.set_flush_denormal(True)  # they are slow on Intel processors; the setting ends with the thread

    try:
        with ThreadPoolExecutor(lanes, initializer=prepare) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)
