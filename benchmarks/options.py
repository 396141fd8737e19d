"""The command-line options that the benchmarks share, and the files that they save."""

from __future__ import annotations

import argparse
import json
import platform
import re
from pathlib import Path
from typing import Any

import torch

from torch_paddle_ops._build.libraries import chosen_isa


def machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    facts = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    processor = platform.machine()
    if "model name" in facts and "cpu family" in facts:
        processor = "{model name} (family {cpu family}, model {model})".format_map(facts)
    threads = "1 thread" if torch.get_num_threads() == 1 else f"{torch.get_num_threads()} threads"
    return f"{processor}, {chosen_isa()}, {threads}, torch {torch.__version__}"


def save(path: Path | None, results: Any) -> None:
    """Whole or not at all, with a record on each line."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(results).replace("}, {", "},\n{") + "\n")
        partial.replace(path)


def _limit(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    return name, int(value)


def add_device_and_json(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--json", type=Path, help="write the results here")


def add_shared_options(parser: argparse.ArgumentParser, seconds: float) -> None:
    """For the benchmarks that time cases in the format of the suite."""
    add_device_and_json(parser)
    add = parser.add_argument
    add("--seconds", type=float, default=seconds, help="time to spend on each case and mode")
    add(
        "--limit",
        type=_limit,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="try another planner threshold",
    )
    add(
        "--prepare",
        type=int,
        metavar="PROCESSES",
        help="time nothing, but compile side by side what the same command would, into disk caches",
    )
    add("--load", type=Path, nargs="+", metavar="JSON", help="report saved results; time nothing")


def check_options(
    parser: argparse.ArgumentParser, device: str, names: list[str], known: set[str]
) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: torch sees no GPU")
    if unknown := set(names) - known:
        parser.error(f"no group or case {sorted(unknown)}; there are: {', '.join(sorted(known))}")
