"""How long the project's own checks take, beside one `fit` of the bundled sample."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import concon_rules, header, parser, row, unpacked_sample

ROOT = Path(__file__).parents[1]


def seconds_of(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
    return time.perf_counter() - started


arguments = parser(__doc__, with_kit=False)
arguments.add_argument("--ci", action="store_true", help="also time .ci/run, in a new clone of the last commit")
options = arguments.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    data, clone = unpacked_sample(options) / "concon", Path(scratch, "clone")
    seconds = {"fit": concon_rules("fit", "--scenario", "strict", "--data", data, "--out", f"{scratch}/run")["seconds"]}
    seconds["pytest"] = seconds_of([sys.executable, "-m", "pytest", "-q"], ROOT)
    if options.ci:
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        seconds[".ci/run"] = seconds_of([".ci/run"], clone)

header("command", "seconds", "times the fit")
for name, taken in seconds.items():
    row([name, f"{taken:.0f}", f"{taken / seconds['fit']:.1f}"])
