"""Recursive metadata normalisation (Shah et al., "Confounder-Free Continual Learning via Recursive Feature
Normalization")."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from concon_rules.support.errors import ConconError


def design_matrix(confounders: Tensor, labels: Tensor) -> Tensor:
    """Columns: the label, the confounders, and an intercept."""
    confounders = confounders.reshape(len(confounders), -1)
    return torch.cat([labels.reshape(-1, 1).to(confounders), confounders, torch.ones_like(confounders[:, :1])], dim=1)


def residual(features: Tensor, confounders: Tensor, beta: Tensor) -> Tensor:
    """The features less the confounders' effect and the intercept. The label's effect, `beta[0]`, stays in."""
    confounders, beta = confounders.reshape(len(features), -1).to(features), beta.to(features)
    return features - torch.addmm(beta[-1], confounders, beta[1:-1]).view(features.shape)


class RMDN(nn.Module):
    """Removes the linear effect of confounders from each feature, by recursive least squares over training batches.

    `features` is the number, or the shape, of one example's features. In training, pass the labels too: they keep
    the label's own effect out of the estimate. In evaluation nothing is updated and labels are ignored.
    """

    beta: Tensor
    inverse_covariance: Tensor

    def __init__(
        self, features: int | Sequence[int], confounders: int, *, forgetting: float = 0.999, regulariser: float = 1e-4
    ) -> None:
        super().__init__()
        self.forgetting, self.regulariser = forgetting, regulariser
        columns = features if isinstance(features, int) else math.prod(features)
        self.register_buffer("beta", torch.zeros(confounders + 2, columns, dtype=torch.float64))
        self.register_buffer("inverse_covariance", 100 * torch.eye(confounders + 2, dtype=torch.float64))

    def forward(self, features: Tensor, confounders: Tensor, labels: Tensor | None = None) -> Tensor:
        expected = (len(self.beta) - 2, self.beta.shape[1])
        if (confounders.numel(), features.numel()) != tuple(len(features) * size for size in expected):
            raise ConconError(f"This RMDN expects {expected[0]} confounders and {expected[1]} features an example.")
        if self.training:
            if labels is None:
                raise ConconError("RMDN needs the labels in training. Pass them, or call eval() first.")
            self._update(features.detach().reshape(len(features), -1), design_matrix(confounders.to(self.beta), labels))
        return residual(features, confounders, self.beta)

    @torch.no_grad()
    def _update(self, features: Tensor, design: Tensor) -> None:
        prior = self.inverse_covariance / self.forgetting
        gram, identity = design.T @ design, torch.eye(len(prior)).to(prior)
        # The published gain, rearranged to invert a matrix as small as the design is wide, not as the batch is long.
        posterior = torch.linalg.solve(identity + prior @ gram, prior)
        self.beta += posterior @ (design.T @ features.to(design) - gram @ self.beta)
        self.inverse_covariance.copy_((posterior + posterior.T) / 2 + self.regulariser * identity)
