"""Measures all that docs/performance.md shows for one device, into benchmarks/results."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

import torch

RESULTS = Path(__file__).with_name("results")
_SEEDS = "70213 88547"  # nothing was tuned on these; draw others once something is
_GRID = "--jax --seed 11 --dtypes float32 float64 complex64 --sizes 2 3 6 8 14 24 --seconds 0"
_DRAW = "--first 20000 --problems 200 --allow-losses"
LAYOUTS = ("matmul", "vecdot", "add", "multiply")
# What follows `python -m`, for each file of results.
COMMANDS = {
    "programs": "benchmarks.steps",
    "libraries": "benchmarks.steps smplx pytorch_kinematics pypose geoopt transformers",
    "suite": "benchmarks --compilers --seconds {seconds}",
    "weak_spots": "benchmarks --suite benchmarks/weak_spots.json --seconds {seconds}",
    "sizes": f"benchmarks.linalg {_GRID}",
    "drawn": f"benchmarks.sweep {_SEEDS} --seconds {{seconds}}",
    **{op: f"benchmarks.layouts {_DRAW} --operator {op}" for op in LAYOUTS},
    "accuracy": "benchmarks.accuracy",
    "tenfold": "benchmarks.scaling size",
    "threads": "benchmarks.scaling threads",
}
_SECONDS = {"cpu": 0.7, "cuda": 0.05}  # a shared CPU is noisy, and a GPU is not


def command(name: str, device: str) -> list[str]:
    return [*COMMANDS[name].format(seconds=_SECONDS[device]).split(), "--device", device]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.record", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="name", help=f"{', '.join(COMMANDS)} (default: all)")
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    if unknown := set(args.names) - set(COMMANDS):
        parser.error(f"no results {sorted(unknown)}; there are: {', '.join(COMMANDS)}")
    names = args.names or [name for name in COMMANDS if (name, args.device) != ("threads", "cuda")]
    failed = []
    for name in names:
        words = [*command(name, args.device), "--json", RESULTS / args.device / f"{name}.json"]
        if subprocess.run([sys.executable, "-m", *words]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"these failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
