"""Recursive metadata normalisation, as a layer and as the baseline CNN with one after every convolution.

Shah et al., "Confounder-Free Continual Learning via Recursive Feature Normalization".
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from concon_rules.baselines.data import Images
from concon_rules.baselines.methods.plain import Naive, Setup, bytes_of
from concon_rules.support.errors import ConconError, kind_of, warn

_INITIAL_VARIANCE = 100.0
# Forgetting inflates the variance of whatever the batches never vary, such as a constant confounder, without end.
_MOST_VARIANCE = 1e6


def design_matrix(confounders: Tensor, labels: Tensor, classes: int = 2) -> Tensor:
    """Columns: the label, or an indicator of each class but the first; the confounders; an intercept."""
    confounders, labels = confounders.reshape(len(confounders), -1), labels.reshape(-1, 1)
    if classes > 2:
        labels = labels == torch.arange(1, classes, device=labels.device)
    return torch.cat([labels.to(confounders), confounders, confounders.new_ones(len(confounders), 1)], dim=1)


def residual(features: Tensor, confounders: Tensor, beta: Tensor, classes: int = 2) -> Tensor:
    """The features less the confounders' effect and the intercept. The label's effect, beta's first rows, stays in."""
    # Half precision would overflow or round a confounder such as a year. The copy outlives the next update of beta.
    precise = torch.promote_types(features.dtype, torch.float32)
    beta = beta[classes - 1 :].to(precise, copy=True).to(features.device)
    confounders = confounders.reshape(len(features), len(beta) - 1).to(precise).to(features.device)
    with torch.autocast(features.device.type, enabled=False):
        difference = features - torch.addmm(beta[-1], confounders, beta[:-1]).view(features.shape)
    return difference.to(features.dtype) if features.is_floating_point() else difference


class RMDN(nn.Module):
    """Removes the linear effect of confounders from each feature, by recursive least squares over training batches.

    `features` is the number, or the shape, of one example's features. In training, pass the labels too: they keep
    the label's own effect out of the estimate. In evaluation nothing is updated and labels are ignored. With more than
    two `classes`, labels are class numbers from 0.
    """

    beta: Tensor
    inverse_covariance: Tensor
    forgetting: float
    regulariser: float
    classes: int

    def __init__(
        self,
        features: int | Sequence[int],
        confounders: int,
        *,
        forgetting: float = 0.999,
        regulariser: float = 1e-4,
        classes: int = 2,
    ) -> None:
        super().__init__()
        shape = np.ravel(np.array(features, object)).tolist()
        if not all(isinstance(size, Integral) and int(size) >= 0 for size in (*shape, confounders)):
            raise ConconError(
                f"RMDN was given {features!r} features and {confounders!r} confounders. Give whole numbers."
            )
        if not (isinstance(forgetting, Real) and 0 < forgetting <= 1):
            raise ConconError(f"RMDN's forgetting is {forgetting!r}. Give a number above 0, and at most 1.")
        if not (isinstance(regulariser, Real) and 0 <= regulariser < math.inf):
            raise ConconError(f"RMDN's regulariser is {regulariser!r}. Give a number, 0 or more.")
        if not (isinstance(classes, Integral) and classes >= 2):
            raise ConconError(f"RMDN's classes is {classes!r}. Give a whole number, 2 or more.")
        self.forgetting, self.regulariser, self.classes = float(forgetting), float(regulariser), int(classes)
        columns = confounders + self.classes  # of the design matrix
        self.register_buffer("beta", torch.empty(columns, math.prod(shape), dtype=torch.float64))
        self.register_buffer("inverse_covariance", torch.empty(columns, columns, dtype=torch.float64))
        self.reset_parameters()
        self.register_load_state_dict_post_hook(_check_loaded)

    def reset_parameters(self) -> None:
        """Forget everything. torch's tools call this on a model that was built without storage."""
        self.beta.zero_()
        self.inverse_covariance.zero_().fill_diagonal_(_INITIAL_VARIANCE)

    def forward(self, features: Tensor, confounders: Tensor, labels: Tensor | None = None) -> Tensor:
        _require_tensors(features=features, confounders=confounders)
        expected = (len(self.beta) - self.classes, self.beta.shape[1])
        if not features.ndim or (confounders.numel(), features.numel()) != tuple(len(features) * n for n in expected):
            raise ConconError(f"This RMDN expects {expected[0]} confounders and {expected[1]} features an example.")
        if self.training:
            if labels is None:
                raise ConconError("RMDN needs the labels in training. Pass them, or call eval() first.")
            _require_tensors(labels=labels)
            if labels.numel() != len(features):
                raise ConconError(f"RMDN got {labels.numel()} labels for {len(features)} examples. Give one each.")
            if self.classes > 2 and not torch.isin(labels, torch.arange(self.classes, device=labels.device)).all():
                raise ConconError(f"This RMDN has {self.classes} classes. Give labels from 0 to {self.classes - 1}.")
            if len(features):
                self._learn(features, confounders, labels)
        return residual(features, confounders, self.beta, self.classes)

    @torch.no_grad()
    def _learn(self, *batch: Tensor) -> None:
        """Examples that are not finite are left out. Their output stays so, for a gradient scaler to notice."""
        features, confounders, labels = (
            part.to(self.beta.device).double().reshape(len(batch[0]), -1) for part in batch
        )
        design = design_matrix(confounders, labels, self.classes)
        finite = (features.sum(1) + design.square().sum(1)).isfinite()
        if not finite.all():
            warn("RMDN met inf or NaN in a training batch. It left those examples out of its estimate.")
            features, design = features[finite], design[finite]
        if len(features):
            self._update(features, design)

    def _update(self, features: Tensor, design: Tensor) -> None:
        prior = _capped(self.inverse_covariance / self.forgetting)
        gram, identity = design.T @ design, torch.eye(len(prior)).to(prior)
        # The published gain, rearranged to invert a matrix as small as the design is wide, not as the batch is long.
        posterior = torch.linalg.solve_ex(identity + prior @ gram, prior).result
        beta = self.beta + posterior @ (design.T @ features - gram @ self.beta)
        if not beta.sum().isfinite():
            warn("RMDN could not fit a training batch, and left it out. Scale its features and confounders down.")
            return
        self.beta.copy_(beta)
        self.inverse_covariance.copy_((posterior + posterior.T) / 2 + self.regulariser * identity)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Behind `to`, `half` and their kin. The state follows the device, but never the precision."""

        def keeping_float64(state: Tensor) -> Tensor:
            if fn(state.new_empty(0, dtype=torch.float32)).device.type == "mps":
                return state.cpu()  # MPS has no float64
            converted = fn(state)
            return converted if converted.dtype == torch.float64 else state.to(converted.device)

        return super()._apply(keeping_float64, recurse)


def _capped(variance: Tensor) -> Tensor:
    if variance.diagonal().max() <= _MOST_VARIANCE:
        return variance
    values, vectors = torch.linalg.eigh(variance)
    return vectors * values.clamp(max=_MOST_VARIANCE) @ vectors.T


def _require_tensors(**arguments: Any) -> None:
    for name, given in arguments.items():
        if not isinstance(given, Tensor):
            raise ConconError(f"RMDN's {name} are {kind_of(given)}. Give a tensor with a row an example.")


def _check_loaded(layer: RMDN, _: Any) -> None:
    """Loading with `assign=True` takes the saved tensors as they are, whatever their precision."""
    layer.beta, layer.inverse_covariance = layer.beta.double(), layer.inverse_covariance.double()
    if not layer.beta.is_meta and not all(state.isfinite().all() for state in layer.buffers()):
        warn("The loaded state of an RMDN holds inf or NaN, so it was reset. Train it again before evaluating.")
        layer.reset_parameters()


class Normalised(Naive):
    """Its concepts are the confounders. Their values come from the perceiver, at test time too."""

    def __init__(self, setup: Setup) -> None:
        if setup.device.type == "mps":
            warn("R-MDN computes in float64, which MPS lacks, so it runs on the CPU.")
            setup = replace(setup, device=torch.device("cpu"))
        super().__init__(setup)
        self.normalisers = nn.ModuleDict()
        self._metadata: tuple[Tensor, ...] = ()
        # Hooks let one method serve any backbone. Each layer is made when its features' shape is first seen.
        for number, link in enumerate(self.backbone.links()):
            link.convolution.register_forward_hook(partial(self._normalise, str(number)))

    def _normalise(self, name: str, convolution: nn.Module, _: object, features: Tensor) -> Tensor:
        if name not in self.normalisers:
            layer = RMDN(features.shape[1:], len(self.setup.concepts), classes=len(self.setup.classes))
            self.normalisers[name] = layer.to(features.device)
        # Channels last is how they lie in memory, so flattening copies nothing.
        normalised = self.normalisers[name].train(convolution.training)(features.permute(0, 2, 3, 1), *self._metadata)
        return torch.permute(normalised, (0, 3, 1, 2))

    def features(self, batch: Images) -> Tensor:
        self._metadata = batch.concepts, batch.labels
        return super().features(batch)

    def memory_bytes(self) -> int:
        return bytes_of(self.normalisers.buffers())
