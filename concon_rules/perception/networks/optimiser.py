"""How the networks' weights are stepped. Both methods here learn in a fraction of the steps that AdamW alone takes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from concon_rules.perception.networks.layers import InputConvolution, standardised
from concon_rules.support.devices import memory_format

_ADAM_RATE, _ADAM_BETAS, _ADAM_DECAY = 1e-2, (0.9, 0.99), 0.05
_MUON_RATE, _MUON_MOMENTUM, _MUON_DECAY = 0.04, 0.9, 0.1
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 4  # the polynomial's coefficients are Jordan et al.'s (2024)
_WARM_UP_STEPS, _DECAYING_SHARE = 10, 0.7
_MOST_GRADIENT = 2.0  # its norm
_LEAST_VARIANCE = 0.003  # of standardised pixels. Whitening amplifies nothing fainter, which is grain


class Optimiser:
    """Muon for the hidden layers' weights, and AdamW for the rest. The rate warms up, holds, and falls to 0.

    torch's own Muon takes no convolutions, and computes in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, network: nn.Module, steps: int, peak: float) -> None:
        """`peak` multiplies the learning rates."""
        self._network, self._steps, self._peak, self._done = network, steps, peak, 0
        self._momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in _hidden_layers(network)}
        others = [parameter for parameter in network.parameters() if parameter not in self._momenta]
        self._adam = torch.optim.AdamW(others, _ADAM_RATE, _ADAM_BETAS, weight_decay=_ADAM_DECAY, fused=True)

    def run_until(self, share: float, losses: Iterator[Tensor]) -> None:
        """Go on until that share of all its steps is done."""
        self._network.train()
        steps = range(self._done, round(share * self._steps))
        for step in steps:
            rate = self._peak * min(1, (step + 1) / _WARM_UP_STEPS, (1 - step / self._steps) / _DECAYING_SHARE)
            self._network.zero_grad()
            next(losses).backward()
            nn.utils.clip_grad_norm_(self._network.parameters(), _MOST_GRADIENT)
            self._adam.param_groups[0]["lr"] = _ADAM_RATE * rate
            self._adam.step()
            self._muon_step(_MUON_RATE * rate)
        self._done = steps.stop

    @torch.no_grad()
    def _muon_step(self, rate: float) -> None:
        for weight, momentum in self._momenta.items():
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - _MUON_MOMENTUM)
            direction = orthogonalised(weight.grad.lerp(momentum, _MUON_MOMENTUM).flatten(1))
            weight.mul_(1 - rate * _MUON_DECAY).sub_(direction.view(weight.shape), alpha=rate)


def _hidden_layers(network: nn.Module) -> list[nn.Conv2d | nn.Linear]:
    """Only an output layer has a bias."""
    layers = [module for module in network.modules() if isinstance(module, nn.Conv2d | nn.Linear)]
    return [layer for layer in layers if layer.bias is None and not isinstance(layer, InputConvolution)]


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1.

    Each Newton-Schulz step is X <- P X, where P = a + b G + c G G and G = X X^T. The matrix is wide, so it is
    faster to take the steps on G, and to apply their product once.
    """
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    gram, product = matrix @ matrix.T, None
    for left in reversed(range(_ITERATIONS)):
        step = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        step.diagonal().add_(linear)
        product = step if product is None else step @ product
        gram = step @ gram @ step if left else gram
    assert product is not None
    return product @ matrix


class _Whitening(nn.Module):
    """Turns filters that act on whitened patches into filters that act on the pixels."""

    def __init__(self, pixels: Tensor, side: int) -> None:
        super().__init__()
        patches = F.unfold(standardised(pixels).cpu(), side, stride=side).transpose(1, 2).flatten(0, 1)
        variances, axes = torch.linalg.eigh(patches.T.cov())
        spreads = (variances + _LEAST_VARIANCE).sqrt()
        self._matrix, self._inverse = ((axes * scale @ axes.T).to(pixels.device) for scale in (1 / spreads, spreads))

    def forward(self, filters: Tensor) -> Tensor:
        return _times(filters, self._matrix)

    def right_inverse(self, filters: Tensor) -> Tensor:
        return _times(filters, self._inverse)


def _times(filters: Tensor, matrix: Tensor) -> Tensor:
    return (filters.flatten(1) @ matrix).view(filters.shape).contiguous(memory_format=memory_format(filters.device))


@contextmanager
def whitened(network: nn.Module, pixels: Tensor, is_new: bool) -> Iterator[None]:
    """Train the first layer as if patches like those of `pixels` were whitened. It ends as a plain convolution.

    Colour and brightness otherwise drown the faint edges between an object's faces.
    """
    first = next(module for module in network.modules() if isinstance(module, InputConvolution))
    whitening = _Whitening(pixels, first.kernel_size[0])
    if is_new:
        with torch.no_grad():
            first.weight.copy_(whitening(first.weight))
    parametrize.register_parametrization(first, "weight", whitening)
    try:
        yield
    finally:
        parametrize.remove_parametrizations(first, "weight")
