"""The synthetic experiment of R-MDN's paper. The defaults are shortened; see --help for the published settings."""

import argparse
from statistics import fmean, pstdev
from typing import NamedTuple

import torch
from common import header, row
from rmdn_comparators import MDN, PMDN, squared_distance_correlation, squared_pearson
from torch import Tensor, nn
from torch.nn import functional as F

from concon_rules.baselines import RMDN
from concon_rules.baselines.loop import Objective, Schedule, train
from concon_rules.support.devices import mixed_precision

SHIFTS = (0, 0.125, 0.25, 0.375, 0.5)
LAYERS = {"plain CNN": None, "BR-Net": None, "stage-specific MDN": MDN, "P-MDN": PMDN, "R-MDN": RMDN}
PUBLISHED = dict(zip(LAYERS, ("0.18 ± 0.00", "0.04 ± 0.03", "0.25 ± 0.00", "0.04 ± 0.01", "0.02 ± 0.01"), strict=True))


class Stage(NamedTuple):
    images: Tensor
    confounders: Tensor
    labels: Tensor

    def at(self, rows: Tensor) -> "Stage":
        return Stage(*(column[rows] for column in self))


def draw_stage(main_shift: float, confounder_shift: float, per_class: int = 1024) -> Stage:
    labels = torch.arange(2.0).repeat_interleave(per_class)
    main = 3 + labels - (2 * labels - 1) * main_shift + 2 * torch.rand(len(labels))
    confounders = 3 + labels + (2 * labels - 1) * confounder_shift + 2 * torch.rand(len(labels))
    profile = torch.special.ndtr(torch.linspace(-5.34375, 5.34375, 17)).diff().sqrt()
    blob = torch.outer(profile, profile) / profile.sum() ** 2
    quadrants = torch.stack([main, torch.zeros_like(main), confounders, main], dim=1).view(-1, 1, 2, 2)
    images = torch.kron(quadrants, blob[None, None])
    return Stage(images + 0.01 * torch.randn_like(images), confounders, labels)


class Network(nn.Module):
    def __init__(self, method: str) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Conv2d(1, 16, 5), nn.Conv2d(16, 32, 5), nn.Linear(18432, 84)])
        layer = LAYERS[method]
        self.normalisers = nn.ModuleList([layer(size, 1) for size in (12544, 18432, 84)] if layer else [])
        self.head = nn.Linear(84, 1)
        self.adversary = nn.Sequential(nn.Linear(84, 32), nn.Tanh(), nn.Linear(32, 1))

    def hidden(self, batch: Stage) -> Tensor:
        """The last hidden features, before their ReLU."""
        values = batch.images
        for depth, layer in enumerate(self.layers):
            with mixed_precision(values.device):
                values = layer(values if depth == 0 else values.relu() if depth == 1 else values.relu().flatten(1))
            values = values.float()
            if self.normalisers:
                values = self.normalisers[depth](values, batch.confounders, batch.labels)
        return values

    def logits(self, hidden: Tensor) -> Tensor:
        return self.head(hidden.relu())[:, 0]


def objectives(method: str, network: Network, stage: Stage) -> list[Objective]:
    def classify(rows: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(network.logits(network.hidden(stage.at(rows))), stage.labels[rows])

    def guess(rows: Tensor, through_encoder: bool) -> tuple[Tensor, Tensor]:
        # Within one class, since across classes the confounder is rightly tied to the label.
        batch = stage.at(rows[stage.labels[rows] == 0])
        with torch.set_grad_enabled(through_encoder):
            hidden = network.hidden(batch)
        return network.adversary(hidden)[:, 0], batch.confounders - stage.confounders.mean()

    encoder = list(network.layers.parameters())
    main = Objective([*encoder, *network.head.parameters()], classify)
    if method == "BR-Net":
        return [
            Objective(network.adversary.parameters(), lambda rows: F.mse_loss(*guess(rows, False))),
            Objective(encoder, lambda rows: squared_pearson(*guess(rows, True))),
            main,
        ]
    if method == "P-MDN":
        layers = [layer for layer in network.normalisers if isinstance(layer, PMDN)]
        return [
            main,
            Objective(network.normalisers.parameters(), lambda _: torch.stack([n.penalty() for n in layers]).sum()),
        ]
    return [main]


def run(method: str, shift_main: bool, schedule: Schedule) -> tuple[float, float]:
    """The final model's mean distance from the accuracy that the main effect allows, and its dcor² within classes."""
    network = Network(method)
    for shift in SHIFTS:
        stage = draw_stage(shift * shift_main, shift)
        for layer in network.normalisers:
            if isinstance(layer, MDN):
                layer.begin_stage(stage.confounders, stage.labels)
        train(objectives(method, network, stage), len(stage.labels), schedule)
    network.eval().requires_grad_(False)
    deviations, dependences = [], []
    for shift in SHIFTS:
        test = draw_stage(shift * shift_main, shift)
        hidden = torch.cat([network.hidden(test.at(rows)) for rows in torch.arange(len(test.labels)).split(128)])
        accuracy = float(((network.logits(hidden) > 0) == test.labels).float().mean())
        deviations.append(abs(accuracy - (0.75 - shift * shift_main / 2)))
        dependences += map(squared_distance_correlation, hidden.chunk(2), test.confounders.chunk(2))
    return fmean(deviations), fmean(dependences)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--epochs", type=int, default=10, help="a stage; published: 100")
    arguments.add_argument("--runs", type=int, default=2, help="published: 5")
    arguments.add_argument("--rate", type=float, default=1e-4, help="as published")
    arguments.add_argument("--method", action="append", choices=LAYERS, help="repeatable; default: all")
    arguments.add_argument("--confounder-only", action="store_true", help="skip the variant in which both shift")
    options = arguments.parse_args()
    variants = {"confounder shifts": False} | ({} if options.confounder_only else {"both shift": True})
    schedule = Schedule(options.epochs, batch=128, rate=options.rate, weight_decay=1e-3, decay=0.8**5)
    header("method", "published", *(cell for name in variants for cell in (f"{name}: deviation", "dcor²")))
    for method in options.method or LAYERS:
        cells = []
        for shift_main in variants.values():
            results = []
            for seed in range(options.runs):
                torch.manual_seed(seed)
                results.append(run(method, shift_main, schedule))
            cells += [f"{fmean(values):.2f} ± {pstdev(values):.2f}" for values in zip(*results, strict=True)]
        row([method, PUBLISHED[method], *cells])


if __name__ == "__main__":
    main()
