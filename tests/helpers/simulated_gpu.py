"""A GPU that computes on the CPU, and refuses what CUDA refuses. It is a T4, as in Kaggle: it has no bfloat16.

A tensor is on it if its storage is marked, so views and parameters follow. A mode sees every call from Python into
torch. Unlike a backend of torch's, it can go by the name `cuda`, and nothing of it stays behind.
"""

import threading
from contextlib import contextmanager
from unittest import mock

import torch
import torch._dynamo  # an optimiser would import it later, and it would keep what is patched here
from torch import Tensor
from torch.overrides import TorchFunctionMode

_CPU = torch.device("cpu")
_TAKE_ANY_DEVICE = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as", "reshape_as"}
_NEED_NO_GPU = {"__get__", "__set__", "__len__", "__hash__", "dim", "size", "numel", "is_floating_point"}


def _tensors(value):
    if isinstance(value, Tensor):
        return [value]
    return [tensor for part in value for tensor in _tensors(part)] if isinstance(value, list | tuple) else []


def _is_there(tensor):
    return hasattr(tensor.untyped_storage(), "is_on_gpu")


def _mixed(name):
    return RuntimeError(f"Expected all tensors to be on the same device, but found cuda:0 and cpu in {name}")


class Gpu(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device, self.used = torch.device(kind, 0), set()  # the names of the functions that ran on it
        self._error, self._is_sticky = None, False

    def fail(self, error, sticky=False):
        """The next call on it raises `error`. If `sticky`, so does every later one, as after most of CUDA's errors."""
        self._error, self._is_sticky = error, sticky

    def __torch_function__(self, function, _, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        tensors = _tensors([args, list(kwargs.values())])
        there = list(map(_is_there, tensors))
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name == "__get__" and there[0]:
            told = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
            if function.__self__.__name__ in told:
                return told[function.__self__.__name__]
        if name in ("to", "cpu", "type_as"):
            return self._moved(name, *args, **kwargs)

        asked = kwargs.get("device")
        if asked is not None:
            if goes_there := torch.device(asked).type == self.device.type:
                kwargs["device"] = _CPU
        elif name in _TAKE_ANY_DEVICE or name in ("tensor", "as_tensor"):
            goes_there = isinstance(args[0], Tensor) and there[0]
        elif name in ("__getitem__", "__setitem__"):
            goes_there = there[0]
            _check_indexing(*args)
        else:
            goes_there = any(there)
            _check_call(name, tensors, there)
        generator = kwargs.get("generator")
        if generator is not None and (generator.device != _CPU) != goes_there:
            raise RuntimeError(f"Expected another device type for generator but found {generator.device.type!r}")
        if goes_there or any(there):
            self._use(name)
        result = function(*args, **kwargs)
        if asked is not None and name == "as_tensor" and _is_there(result) != goes_there:
            result = result.clone()
        return self._put_there(result) if goes_there else result

    def _moved(self, name, tensor, *args, copy=False, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*([_CPU] if name == "cpu" else args), **kwargs)
        was_there = _is_there(tensor)
        if args and isinstance(args[0], Tensor):
            goes_there = _is_there(args[0])
        else:
            goes_there = was_there if device is None else device.type == self.device.type
        if was_there or goes_there:
            self._use(name)
        device = _CPU if goes_there else device
        layout = layout or torch.preserve_format
        result = tensor.to(device=device, dtype=dtype, copy=copy or was_there != goes_there, memory_format=layout)
        return self._put_there(result) if goes_there else result

    def _use(self, name):
        if name in _NEED_NO_GPU:
            return
        self.used.add(name)
        if error := self._error:
            self._error = error if self._is_sticky else None
            raise type(error)(*error.args)

    def _put_there(self, result):
        for tensor in _tensors(result):
            if tensor.dtype == torch.float64 and self.device.type == "mps":
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
            tensor.untyped_storage().is_on_gpu = True
        return result


def _check_call(name, tensors, there):
    if not any(there):
        return
    if name in ("numpy", "__array__"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    # A tensor without dimensions may stand in for a number.
    takes_no_number = name in ("stack", "cat")
    if any(not is_there and (one.dim() or takes_no_number) for one, is_there in zip(tensors, there, strict=True)):
        raise _mixed(name)
    if name.endswith("_") and not name.endswith("__") and not there[0]:
        raise _mixed(name)


def _check_indexing(tensor, index, value=None):
    indices = [part for part in _tensors(index) if part.dim()]
    if not _is_there(tensor) and any(map(_is_there, indices)):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    # Assigning to a slice is a copy, which may cross devices.
    if indices and isinstance(value, Tensor) and value.dim() and _is_there(value) != _is_there(tensor):
        raise _mixed("index_put_")


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self._device = torch.device(device)

    @property
    def device(self):
        return self._device


@contextmanager
def simulated_gpu(kind="cuda"):
    """The machine's only GPU. As `mps`, it also has no float64."""
    gpu, run = Gpu(kind), threading.Thread.run

    def run_with_gpu(thread):  # a mode holds in one thread only
        with gpu:
            run(thread)

    with (
        mock.patch("torch.cuda.is_available", lambda: kind == "cuda"),
        mock.patch("torch.backends.mps.is_available", lambda: kind == "mps"),
        mock.patch("torch.cuda.is_bf16_supported", lambda including_emulation=True: including_emulation),
        # An optimiser asks the driver whether it is recording a graph, in older and in newer releases.
        mock.patch("torch.cuda.is_current_stream_capturing", lambda: False),
        mock.patch("torch.optim.Optimizer._accelerator_graph_capture_health_check", lambda _: None, create=True),
        mock.patch("torch.Generator", _Generator),
        mock.patch("threading.Thread.run", run_with_gpu),
        gpu,
    ):
        yield gpu
