"""Records of tensors that are sliced and joined together."""

from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor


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
