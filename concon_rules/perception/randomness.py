"""Seeded random tensors on one device."""

import torch
from torch import Tensor


class Rng:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self._generator = device, torch.Generator(device).manual_seed(seed)

    def uniform(self, limits: tuple[float, float], *shape: int) -> Tensor:
        low, high = limits
        return low + (high - low) * self.random(*shape)

    def random(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def bernoulli(self, probability: float, *shape: int) -> Tensor:
        return self.random(*shape) < probability

    def sign(self, *shape: int) -> Tensor:
        return torch.where(self.bernoulli(0.5, *shape), -1, 1)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def integers(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, generator=self._generator, device=self.device)

    def multinomial(self, weights: Tensor, count: int) -> Tensor:
        return torch.multinomial(weights, count, replacement=True, generator=self._generator)
