"""Whole training steps of plain-torch programs, with and without us, eager and compiled."""

from __future__ import annotations

import argparse
import statistics
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec

import torch
from torch._dynamo.exc import ShortenTraceback as CompilerError

import torch_paddle_ops as P

from .libraries import LIBRARIES, Step
from .measure import check, interleaved, unless_out_of_memory
from .options import add_device_and_json, machine, save
from .programs import PROGRAMS, Wrap, make_step
from .report import table

Times = dict[str, float]
# Each pair is a way to run without us, and the same with us.
MODES = {"eager": ("torch", "accelerate"), "compiled": ("compiled", "compiled with us")}
# Errors grow over a program's many operators. Float32 torch is this far from float64 itself.
_CONDITION = 10


def _as_it_is(function: Callable) -> Callable:
    return function


def contenders(make: Callable[[Wrap], Step], modes: list[str]) -> dict[str, Step]:
    """What lies outside the compiled function is rerouted too, as in a user's program."""
    steps = {"torch": make(_as_it_is)}
    if "eager" in modes:
        steps["accelerate"] = P.accelerate(make(_as_it_is))
    if "compiled" in modes:
        steps["compiled"] = make(torch.compile)
        steps["compiled with us"] = P.accelerate(make(torch.compile))
    return steps


def measure(name: str, steps: Mapping[str, Step], device: str, seconds: float) -> Times:
    """What torch itself cannot run is left out. Results are compared with the first there is."""
    torch.compiler.reset()
    results = {}
    for label, step in steps.items():
        with unless_out_of_memory(f"{name}: {label}"):
            try:
                results[label] = step()
            except (CompilerError, RecursionError) as error:
                if label not in MODES["compiled"] or "compiled" in results:
                    raise
                warnings.warn(f"{name}: {label}: the compiler failed: {error}", stacklevel=1)
    expected = next(iter(results.values()))
    for label, result in results.items():
        if label != "compiled":  # Inductor's own result is no claim of ours
            check(f"{name}: {label}", result, expected, condition=_CONDITION)
    running = {label: steps[label] for label in results}
    del results, expected, result
    return interleaved(running, device, seconds)


def speed_up(times: Times, mode: str) -> float | None:
    without, with_us = (times.get(label) for label in MODES[mode])
    return without / with_us if without and with_us else None


def summary(measured: Mapping[str, Times]) -> str:
    def cells(times: Times, mode: str) -> list[str]:
        ratio = speed_up(times, mode)
        shown = [f"{times[label] * 1e3:.1f}" if label in times else "" for label in MODES[mode]]
        return [*shown, f"{ratio:.2f}x" if ratio else ""]

    def mean(mode: str) -> list[str]:
        ratios = [r for name in PROGRAMS if (r := speed_up(measured.get(name, {}), mode))]
        return ["", "", f"**{statistics.geometric_mean(ratios):.2f}x**" if ratios else ""]

    rows = [
        [f"`{name}`", *cells(times, "eager"), *cells(times, "compiled")]
        for name, times in measured.items()
    ]
    heads = ["torch ms", "with us", "speed-up", "compiled ms", "with us", "speed-up"]
    means = ["geometric mean of the programs", *mean("eager"), *mean("compiled")]
    return table(["step", *heads], [*rows, means])


def _program(name: str, device: str, scale: float, wrap: Wrap) -> Step:
    return make_step(*PROGRAMS[name](device, scale, wrap))


def _library(name: str, device: str, wrap: Wrap) -> Step:
    torch.manual_seed(0)
    return LIBRARIES[name](device, wrap)


def main() -> None:
    known = [*PROGRAMS, *LIBRARIES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(known))
    parser.add_argument("--libraries", action="store_true", help="time the libraries too")
    add_device_and_json(parser)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--scale", type=float, help="of the programs: 1 on a CPU, 30 on a GPU")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--seconds", type=float, default=4, help="time to spend on each")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no step {sorted(unknown)}; there are: {', '.join(known)}")
    torch.set_num_threads(args.threads)
    scale = args.scale or (30 if args.device == "cuda" else 1)
    measured = {}
    for name in args.names or (known if args.libraries else PROGRAMS):
        if name in PROGRAMS:
            make = partial(_program, name, args.device, scale)
        elif find_spec(name):
            make = partial(_library, name, args.device)
        else:
            warnings.warn(f"{name} is not installed, and is left out", stacklevel=1)
            continue
        measured[name] = measure(name, contenders(make, args.modes), args.device, args.seconds)
        save(args.json, {"machine": machine(args.device), "steps": measured})
    print(summary(measured))


if __name__ == "__main__":
    main()
