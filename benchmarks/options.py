"""The command-line options that the suite and the sweep share."""

from __future__ import annotations

import argparse
import platform
import re
from pathlib import Path

import torch

from torch_paddle_ops._build.libraries import chosen_isa


def machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.machine()
    return (
        f"{processor}, {chosen_isa()}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    )


def _limit(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    return name, int(value)


def add_shared_options(parser: argparse.ArgumentParser, seconds: float) -> None:
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--seconds", type=float, default=seconds, help="time to spend on each case and mode")
    add(
        "--limit",
        type=_limit,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="try another planner threshold",
    )
    add("--json", type=Path, help="write the results here")
    add("--load", type=Path, nargs="+", metavar="JSON", help="report saved results; time nothing")


def check_options(
    parser: argparse.ArgumentParser, device: str, names: list[str], known: set[str]
) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: torch sees no GPU")
    if unknown := set(names) - known:
        parser.error(f"no group or case {sorted(unknown)}; there are: {', '.join(sorted(known))}")
