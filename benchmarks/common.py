"""What the benchmarks share: running the command line, printing tables, and the kit.

The kit is a folder of data that is not in the repository. benchmarks/README.md says what it holds.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from concon_rules.datasets.layouts import SAMPLE


def parser(description: str | None, with_kit: bool = True) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    if with_kit:
        made.add_argument("--kit", type=Path, help="the stand-in and other data: see benchmarks/README.md")
    made.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="unpacked data and runs are kept here")
    return made


def in_kit(options: argparse.Namespace, name: str) -> Path:
    if options.kit is None:
        sys.exit(f"This needs {name} from the kit, which is not in the repository. Give its folder with --kit.")
    if not (options.kit / name).exists():
        sys.exit(f"{options.kit} has no {name}. Check --kit.")
    return options.kit / name


def standin(options: argparse.Namespace, repeat: int = 1, grain: float = 0.7) -> Path:
    folder = options.work / f"standin-x{repeat}-grain{grain}"
    if not (folder / "truth/scenes.json").exists():
        unpack = [in_kit(options, "checks/unpack.py"), in_kit(options, "data/standin.zip"), folder]
        subprocess.run(
            [sys.executable, *unpack, f"--repeat={repeat}", f"--grain={grain}"], check=True, stdout=sys.stderr
        )
    return folder


def outside(options: argparse.Namespace) -> Path:
    """Other people's data: CLEVR-Hans, and the object tables."""
    folder = options.work / "outside"
    if not folder.exists():
        unpack = [in_kit(options, "checks/unpack_outside.py"), folder]
        subprocess.run([sys.executable, *unpack], check=True, stdout=sys.stderr)
    return folder


def real_data(options: argparse.Namespace, with_photos: bool = False) -> Path:
    """Other people's data: real scenes, ordinary tables, and photographs with their boxes."""
    with zipfile.ZipFile(in_kit(options, "data/real.zip")) as archive:
        names = [name for name in archive.namelist() if with_photos or name.endswith(".csv")]
        archive.extractall(options.work / "real", names)
    return options.work / "real"


def unpacked_sample(options: argparse.Namespace) -> Path:
    with zipfile.ZipFile(SAMPLE) as archive:
        archive.extractall(options.work / "sample")
    return options.work / "sample"


def concon_rules(*arguments: object) -> dict[str, float]:
    """Run a command, and return its seconds and its peak memory."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "concon_rules", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"concon-rules {arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": time.perf_counter() - started, "peak GB": peak / 1e9}


def fitted(run: Path, scenario: str | None, data: Path, *flags: object) -> dict[str, float]:
    """Fit, unless an earlier call did. Returns what the fit cost."""
    cost = run / "cost.json"
    if not cost.exists():
        source = ["--data", data / "concon", "--scenario", scenario] if scenario else ["--data", data]
        cost.write_text(json.dumps(concon_rules("fit", "--out", run, *source, *flags)))
    return json.loads(cost.read_text())


def score(options: argparse.Namespace, truth: Path, answer: Path) -> dict[str, float]:
    script = [sys.executable, in_kit(options, "checks/score.py"), truth, answer]
    return json.loads(subprocess.run(script, check=True, capture_output=True).stdout)


def row(cells: Sequence[Any]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(cells)
    row(["---"] * len(cells))
