"""How our time and memory grow: with ten times the work, or with a second thread."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import torch

from . import cases
from .measure import interleaved, peak_bytes
from .options import add_device_and_json, save
from .peers import OPERATORS
from .report import table

_OTHER_OPERATORS = cases.SUITE.with_name("other_operators.json")  # that the suite has no case of
MOST_GROWTH = 3  # beyond the work's own: a case that fitted the cache may cease to


def _task(case: cases.Case) -> tuple[Callable[[], object], cases.Workload]:
    ours = OPERATORS[case.op].contenders(case)["ours"]
    work = cases.Workload(case, "backward" if "backward" in case.modes else "forward", ours)
    return partial(work.run, ours), work


def tenfold(case: cases.Case, larger: cases.Case, budget: float = 0.1) -> tuple[float, float]:
    """The growth of time and of peak memory, each over the growth of what it must do."""
    tasks, works = zip(_task(case), _task(larger), strict=True)
    seconds = interleaved(dict(zip("ab", tasks, strict=True)), case.device, budget)
    data = works[1].bytes_moved() / works[0].bytes_moved()
    flops = [OPERATORS[c.op].flops(c, w) or 1 for c, w in zip((case, larger), works, strict=True)]
    # A megabyte more, or a result of a few bytes would make any scratch look huge.
    small, large = (peak_bytes(task, case.device) + 2**20 for task in tasks)
    return seconds["b"] / seconds["a"] / max(data, flops[1] / flops[0]), large / small / data


def growing(device: str, scale: float) -> list[cases.Case]:
    return [c for path in (cases.SUITE, _OTHER_OPERATORS) for c in cases.load(path, device, scale)]


def by_size(device: str, path: Path | None) -> None:
    growth = {}
    for pair in zip(growing(device, 1), growing(device, 10), strict=True):
        ratios = tenfold(*pair)
        growth[pair[0].name] = ratios if max(ratios) <= MOST_GROWTH else tenfold(*pair, budget=2)
    save(path, growth)
    rows = ([name, *(f"{ratio:.2f}" for ratio in ratios)] for name, ratios in growth.items())
    print(table(["at ten times the size", "time / work", "memory / data"], rows))
    if steep := [name for name, ratios in growth.items() if max(ratios) > MOST_GROWTH]:
        sys.exit(f"these grow faster than their work: {', '.join(steep)}")


def by_threads(path: Path | None) -> None:
    def on(threads: int, task: Callable[[], object]) -> object:
        torch.set_num_threads(threads)
        return task()

    def gain(task: Callable[[], object]) -> float:
        seconds = interleaved({str(n): partial(on, n, task) for n in (1, 2)}, "cpu", 0.5)
        return seconds["1"] / seconds["2"]

    groups: dict[str, list[float]] = {}
    for case in cases.load(cases.SUITE, "cpu"):
        groups.setdefault(case.group, []).append(gain(_task(case)[0]))
    source = torch.ones(2**23)
    groups["a copy of 32 MB"] = [gain(partial(source.clone().copy_, source))]
    gains = {group: geometric_mean(ratios) for group, ratios in groups.items()}
    save(path, gains)
    rows = ([group, f"{ratio:.2f}x"] for group, ratio in gains.items())
    print(table(["group", "two threads against one"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("by", choices=["size", "threads"])
    add_device_and_json(parser)
    args = parser.parse_args()
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the memory profiler's chatter
    by_size(args.device, args.json) if args.by == "size" else by_threads(args.json)


if __name__ == "__main__":
    main()
