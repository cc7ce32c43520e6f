"""The synthetic experiment of R-MDN's paper, in float32. It prints a row for each run, as that run ends."""

import argparse
import time
from statistics import fmean

import torch
from common import header, row
from rmdn_comparators import squared_distance_correlation
from rmdn_networks import METHODS, Network, Stage

from concon_rules.baselines.methods.networks import train

SHIFTS = (0, 0.125, 0.25, 0.375, 0.5)
TRAINING_SEED, TEST_SEED = 1234, 1235  # the release draws every stage of every run from these
BLOB_SIDE, BLOB_REACH, PIXEL_NOISE = 16, 5.34375, 0.01


def draw_stage(main_shift: float, confounder_shift: float, seed: int, per_class: int = 1024) -> Stage:
    """Two quadrants hold a Gaussian blob times the main effect, and a third holds it times the confounder."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(2.0).repeat_interleave(per_class)
    main, confounders = 3 + labels + 2 * torch.rand(2, len(labels), generator=generator)
    main = main - (2 * labels - 1) * main_shift
    confounders = confounders + (2 * labels - 1) * confounder_shift
    profile = torch.special.ndtr(torch.linspace(-BLOB_REACH, BLOB_REACH, BLOB_SIDE + 1)).diff().sqrt()
    blob = torch.outer(profile, profile) / profile.sum() ** 2
    quadrants = torch.stack([main, torch.zeros_like(main), confounders, main], dim=1).view(-1, 1, 2, 2)
    images = torch.kron(quadrants, blob[None, None])
    return Stage(images + PIXEL_NOISE * torch.randn(images.shape, generator=generator), confounders, labels)


@torch.no_grad()
def measure(network: Network, shift_main: bool) -> tuple[float, float, float]:
    """Means over the stages: accuracy, its distance from what the main effect allows, and dcor² within classes."""
    network.eval()
    accuracies, deviations, dependences = [], [], []
    for shift in SHIFTS:
        test = draw_stage(shift * shift_main, shift, TEST_SEED)
        features = torch.cat([network.features(test.at(rows)) for rows in torch.arange(len(test.labels)).split(128)])
        accuracies.append(float(((network.logits(features) > 0) == test.labels).float().mean()))
        deviations.append(abs(accuracies[-1] - (0.75 - shift * shift_main / 2)))
        dependences += map(squared_distance_correlation, features.chunk(2), test.confounders.chunk(2))
    return fmean(accuracies), fmean(deviations), fmean(dependences)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("methods", nargs="+", choices=METHODS)
    arguments.add_argument("--epochs", type=int, help="a stage. Default: as released, 100, or 143 for br-net")
    arguments.add_argument("--seeds", type=int, nargs="+", default=range(5), help="default: five, as published")
    arguments.add_argument("--shift-both", action="store_true", help="shift the main effect too, as the release does")
    options = arguments.parse_args()
    header("method", "epochs", "seed", "accuracy", "deviation", "dcor²", "seconds")
    for method in options.methods:
        for seed in options.seeds:
            torch.manual_seed(seed)
            network, started = METHODS[method](), time.perf_counter()
            schedule = network.schedule(options.epochs or network.epochs)
            for shift in SHIFTS:
                stage = draw_stage(shift * options.shift_both, shift, TRAINING_SEED)
                train(network.objectives(stage), len(stage.labels), schedule)
            figures = (f"{figure:.3f}" for figure in measure(network, options.shift_both))
            row([method, schedule.epochs, seed, *figures, f"{time.perf_counter() - started:.0f}"])


if __name__ == "__main__":
    main()
