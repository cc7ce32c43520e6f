"""What the benchmarks share: the stand-in's scripts, and running the command line."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("shared", type=Path, help="the folder with checks/ and data/standin.zip")
    made.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="unpacked data and runs are kept here")
    return made


def standin(options: argparse.Namespace, repeat: int = 1, grain: float = 0.7) -> Path:
    folder = options.work / f"standin-x{repeat}-grain{grain}"
    if not (folder / "truth/scenes.json").exists():
        unpack = [options.shared / "checks/unpack.py", options.shared / "data/standin.zip", folder]
        subprocess.run(
            [sys.executable, *unpack, f"--repeat={repeat}", f"--grain={grain}"], check=True, stdout=sys.stderr
        )
    return folder


def outside(options: argparse.Namespace) -> Path:
    """Other people's data: CLEVR-Hans, and the object tables."""
    folder = options.work / "outside"
    if not folder.exists():
        unpack = [options.shared / "checks/unpack_outside.py", folder]
        subprocess.run([sys.executable, *unpack], check=True, stdout=sys.stderr)
    return folder


def concon_rules(*arguments: object) -> dict[str, float]:
    """Run a command, and return its seconds and its peak memory."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "concon_rules", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"concon-rules {arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": time.perf_counter() - started, "peak GB": peak / 1e9}


def fitted(run: Path, scenario: str | None, data: Path | None, *flags: object) -> dict[str, float]:
    """Fit, unless an earlier call did. Returns what the fit cost."""
    cost = run / "cost.json"
    if not cost.exists():
        source = ["--data", data / "concon" if scenario else data] if data else []
        source += ["--scenario", scenario] if scenario else []
        cost.write_text(json.dumps(concon_rules("fit", "--out", run, *source, *flags)))
    return json.loads(cost.read_text())


def score(options: argparse.Namespace, truth: Path, answer: Path) -> dict[str, float]:
    script = [sys.executable, options.shared / "checks/score.py", truth, answer]
    return json.loads(subprocess.run(script, check=True, capture_output=True).stdout)


def row(cells: Sequence[Any]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(cells)
    row(["---"] * len(cells))
