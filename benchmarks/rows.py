"""Time and memory of `fit` and `predict` on made-up tables of growing length, which should both grow linearly."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import concon_rules, header, parser, row

KINDS, COLORS = ("car", "dog", "bus", "person"), ("red", "green", "blue")


def object_lines(rows: int, rng: random.Random) -> Iterator[str]:
    """Four objects a scene. The rule is "a red car"."""
    yield "scene,label,kind,color,x,y"
    for scene in range(rows // 4):
        things = [(rng.choice(KINDS), rng.choice(COLORS)) for _ in range(4)]
        for kind, color in things:
            place = f"{rng.random() * 640:.1f},{rng.random() * 480:.1f}"
            yield f"s{scene},{int(('car', 'red') in things)},{kind},{color},{place}"


def flat_lines(rows: int, rng: random.Random) -> Iterator[str]:
    """The rule is "age > 47 AND color = red"."""
    yield "label,kind,color,age,weight"
    for _ in range(rows):
        color, age = rng.choice(COLORS), rng.randint(18, 90)
        yield f"{int(age > 47 and color == 'red')},{rng.choice(KINDS)},{color},{age},{rng.random() * 480:.2f}"


arguments = parser(__doc__, with_kit=False)
arguments.add_argument("--rows", type=int, nargs="+", default=[100_000, 300_000, 1_000_000])
options = arguments.parse_args()

header("a row is", "rows", "fit, s", "fit, GB", "predict, s", "predict, GB")
for name, lines in (("an object", object_lines), ("an example", flat_lines)):
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            data, run = Path(scratch, "table.csv"), Path(scratch, "run")
            with data.open("w") as file:
                file.writelines(f"{line}\n" for line in lines(rows, random.Random(0)))
            costs = (
                concon_rules("fit", "--data", data, "--out", run),
                concon_rules("predict", run, data, "--out", run / "p.csv"),
            )
        row(
            [
                name,
                f"{rows:,}",
                *(text for cost in costs for text in (f"{cost['seconds']:.0f}", f"{cost['peak GB']:.2f}")),
            ]
        )
