from pathlib import Path

ROOT = Path(__file__).parents[2]
SAVED_RUNS = ROOT / "tests/saved_runs"
