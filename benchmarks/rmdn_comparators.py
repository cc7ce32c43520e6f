"""What R-MDN's paper compares it with, and the measures of dependence that it uses."""

import torch
from torch import Tensor, nn

from concon_rules.baselines.methods.rmdn import design_matrix, residual


class MDN(nn.Module):
    """Metadata normalisation (Lu et al.): least squares on each batch, with the whole stage's design precomputed."""

    beta: Tensor

    def __init__(self, features: int, confounders: int) -> None:
        super().__init__()
        self.register_buffer("beta", torch.zeros(confounders + 2, features))

    def begin_stage(self, confounders: Tensor, labels: Tensor) -> None:
        design = design_matrix(confounders, labels).double()
        self.scaled_inverse = (len(design) * torch.linalg.inv(design.T @ design)).to(self.beta)

    def forward(self, features: Tensor, confounders: Tensor, labels: Tensor) -> Tensor:
        beta = self.beta
        if self.training:
            beta = self.scaled_inverse @ design_matrix(confounders, labels).T @ features.flatten(1) / len(features)
            self.beta.lerp_(beta.detach(), 0.1)
        return residual(features, confounders, beta)


class PMDN(nn.Module):
    """The penalty form (Vento et al.): beta is a parameter, which a second optimiser fits to `penalty`.

    That optimiser must have no weight decay. Shrinking beta moves a part of the label's effect onto the confounder,
    and subtracting that part puts the confounder into features that were free of it.
    """

    def __init__(self, features: int, confounders: int) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.zeros(confounders + 2, features))
        self.fitting = False  # whether this pass is for the penalty, and so subtracts the label's effect too

    def forward(self, features: Tensor, confounders: Tensor, labels: Tensor) -> Tensor:
        if not self.fitting:
            return residual(features, confounders, self.beta.detach())
        difference = torch.addmm(features.flatten(1), design_matrix(confounders, labels), self.beta, alpha=-1)
        self.penalty = difference.square().sum()
        return difference.view(features.shape)


def squared_pearson(one: Tensor, other: Tensor) -> Tensor:
    return torch.cosine_similarity(one - one.mean(), other - other.mean(), dim=0) ** 2


def squared_distance_correlation(one: Tensor, other: Tensor) -> float:
    """The unbiased form, which may be slightly negative."""

    def centred(values: Tensor) -> Tensor:
        count, points = len(values), values.reshape(len(values), -1).double()
        distances = torch.cdist(points, points)
        sums = distances.sum(0)
        return (
            distances - (sums + sums[:, None]) / (count - 2) + sums.sum() / ((count - 1) * (count - 2))
        ).fill_diagonal_(0)

    a, b = centred(one), centred(other)
    scale = ((a**2).sum() * (b**2).sum()).sqrt()
    return float((a * b).sum() / scale) if scale else 0.0
