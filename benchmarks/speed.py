"""The cost of fit at 1 and 10 times the stand-in, beside the starter recipe; and the rate of prediction.

To measure float32 on a CPU with bfloat16 instructions, set ATEN_CPU_CAPABILITY=avx2 and ONEDNN_MAX_CPU_ISA=AVX2.
"""

import math
import time
import timeit
from statistics import median

import torch
from common import fitted, header, parser, row, score, standin
from torchvision.models import resnet18

from concon_rules import Run
from concon_rules.datasets.folders import open_images
from concon_rules.datasets.formats.images import LazyImages, in_batches
from concon_rules.datasets.layouts import SCENARIOS, find_dataset
from concon_rules.perception.world.camera import Pictures
from concon_rules.support.devices import choose_device, mixed_precision

BATCH, EPOCHS = 64, 50
arguments = parser(__doc__)
arguments.add_argument("--scenarios", nargs="+", default=SCENARIOS)
options = arguments.parse_args()


def starter_step_seconds() -> float:
    """The fastest of a few steps, with no data loading: both favour the starter recipe."""
    model = resnet18(num_classes=2)
    optimiser = torch.optim.Adam(model.parameters())
    images, labels, times = torch.randn(BATCH, 3, 224, 224), torch.randint(2, (BATCH,)), []
    for _ in range(4):
        started = time.perf_counter()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimiser.step()
        times.append(time.perf_counter() - started)
    return min(times)


# Fits come first: a child process inherits its parent's peak memory.
names = {1: "seed0", 10: "x10-seed0"}
runs = {(repeat, s): options.work / f"{s}-{name}" for repeat, name in names.items() for s in options.scenarios}
costs = {key: fitted(path, key[1], standin(options, key[0])) for key, path in runs.items()}
with mixed_precision(device := choose_device("auto")):
    precision = (torch.ones(1, 1, device=device) @ torch.ones(1, 1, device=device)).dtype
print(f"On {device}, in {precision}; {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}")
step = starter_step_seconds()
print(f"One step of the starter recipe: {step:.2f} s")
header("scenario", "training images", "accuracy", "seconds", "peak GB", "starter recipe, hours", "times faster")
for (repeat, scenario), cost in costs.items():
    data = standin(options, repeat)
    sizes = [len(task.images) for task in find_dataset(data, scenario).train.values()]
    starter = step * EPOCHS * sum(math.ceil(size / BATCH) for size in sizes)
    accuracy = score(options, data / "truth/labels.csv", runs[repeat, scenario] / "labels.csv")["accuracy"]
    figures = (
        f"{cost['seconds']:.0f}",
        f"{cost['peak GB']:.2f}",
        f"{starter / 3600:.1f}",
        f"{starter / cost['seconds']:.0f}",
    )
    row([scenario, sum(sizes), f"{100 * accuracy:.1f}", *figures])

images = standin(options, 10) / "concon/strict/train/images/t0/1"
files, run = open_images(images).images, Run.open(runs[1, options.scenarios[0]])
run.predict(files[0].path)
header("step", "images a second")
for name, work in (
    ("decoding alone", lambda: sum(len(Pictures.of(LazyImages(batch))) for batch in in_batches(files, ""))),
    ("predict", lambda: run.predict(images)),
):
    row([name, f"{len(files) / median(timeit.repeat(work, 'import gc; gc.enable()', number=1, repeat=3)):.0f}"])
