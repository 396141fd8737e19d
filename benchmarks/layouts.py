"""Random problems of every layout, dtype and size against torch's own call, to find cliffs.

It fails if more than 2% are below 0.9 times torch's speed, or any is below 0.7, once re-measured.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import torch
from torch import Tensor
from tqdm import tqdm

import torch_paddle_ops as P

from .cases import Function
from .charts import draw_cloud
from .measure import check, interleaved
from .options import add_device_and_json, save
from .report import table

DTYPES = ["float32", "float64", "float16", "bfloat16", "complex64", "complex128", "int32", "int64"]
MOST_ELEMENTS = {"cpu": 4e6, "cuda": 1e8}  # in the operands and the result, once expanded
# Which of two batch axes each operand has.
PATTERNS = {
    "batched": ((1, 1), (1, 1)),
    "shared right": ((1, 1), ()),
    "shared left": ((), (1, 1)),
    "outer": ((1, 0), (0, 1)),
    "grouped right": ((1, 1), (1, 0)),
    "grouped left": ((0, 1), (1, 1)),
}
New = Callable[[list[int]], Tensor]
LAYOUTS: dict[str, Callable[[New, list[int]], Tensor]] = {
    "dense": lambda new, shape: new(shape),
    "transposed": lambda new, shape: new([*shape[:-2], shape[-1], shape[-2]]).mT,
    "padded": lambda new, shape: new([*shape[:-1], shape[-1] + 1])[..., :-1],
    "spaced": lambda new, shape: new([*shape, 2])[..., 0],
    "batch last": lambda new, shape: new([*shape[-2:], *shape[:-2]]).movedim((0, 1), (-2, -1)),
    "conjugate": lambda new, shape: new(shape).conj(),
}


@dataclass(frozen=True)
class Problem:
    dtype: str
    x: list[int]
    y: list[int]
    layouts: list[str]
    backward: bool
    axis: int  # that vecdot sums


@dataclass(frozen=True)
class Outcome:
    seed: int
    problem: str
    dtype: str
    multiply_adds: int
    seconds: float
    speed_up: float
    kernels: str


def up_to(rng: random.Random, most: float) -> int:
    return int(math.exp(rng.uniform(0, math.log(most + 1))))


def draw_product(rng: random.Random, device: str) -> tuple[str, list[int], list[int]]:
    # Torch has no integer product on a GPU.
    dtype = rng.choice(["float32"] * 2 + DTYPES[: 6 if device == "cuda" else 8])
    m, k, n = (up_to(rng, 96) for _ in range(3))
    if rng.random() < 0.2:
        m = n = k
    count = up_to(rng, MOST_ELEMENTS[device] / (m * k + k * n + m * n))
    outer = up_to(rng, count)
    batch, pattern = [outer, count // outer], rng.choice(["batched", *PATTERNS])
    x, y = (
        [n if has else 1 for n, has in zip(batch, axes, strict=False)] for axes in PATTERNS[pattern]
    )
    return dtype, [*x, m, k], [*y, k, n]


def draw_broadcast(rng: random.Random, device: str) -> tuple[str, list[int], list[int]]:
    left, shape = MOST_ELEMENTS[device] / up_to(rng, 40), []
    for _ in range(rng.randint(1, 3)):
        shape.insert(0, up_to(rng, min(left, 1024)))
        left /= shape[0]
    shape.insert(0, max(1, int(left)))
    return rng.choice(["float32"] * 2 + DTYPES), shape, [rng.choice([1, n]) for n in shape]


def draw(operator: str, seed: int, device: str) -> Problem:
    rng = random.Random(seed)
    dtype, x, y = (draw_product if operator == "matmul" else draw_broadcast)(rng, device)
    layouts = rng.choices(list(LAYOUTS), [8, 4, 1, 1, 1, 1], k=2)
    backward = "int" not in dtype and rng.random() < 0.3
    long_axes = [axis for axis, size in enumerate(x) if size > 1]
    return Problem(dtype, x, y, layouts, backward, rng.choice(long_axes or [0]))


def calls(operator: str, axis: int) -> tuple[Function, Function]:
    """Ours, and torch's. Its own vecdot takes no integers, and is this formula for the rest."""
    if operator == "vecdot":
        return partial(P.vecdot, axis=axis), lambda x, y: (x.conj() * y).sum(axis)
    return getattr(P, operator), getattr(torch, operator)


def _saturated(results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """A sum of millions is rightly infinite in float16, and not in its reference."""
    return tuple(t.clamp(max=torch.finfo(torch.float16).max) for t in results)


def measure(operator: str, seed: int, device: str, seconds: float) -> Outcome:
    problem = draw(operator, seed, device)
    ours, theirs = calls(operator, problem.axis)
    is_product = operator == "matmul"
    dtype = getattr(torch, problem.dtype)

    def new(shape: list[int]) -> Tensor:
        if "int" in problem.dtype:
            return torch.randint(1, 10, shape, dtype=dtype, device=device)
        # Positive, so that no sum cancels, and small, so that few overflow float16.
        return torch.rand(shape, dtype=dtype, device=device) / 32 + 0.01

    torch.manual_seed(seed)
    x, y = (
        LAYOUTS[layout](new, shape).requires_grad_(problem.backward)
        for layout, shape in zip(problem.layouts, (problem.x, problem.y), strict=True)
    )
    cotangent = new(list(ours(x, y).shape))

    def step(call: Function, x: Tensor = x, y: Tensor = y) -> tuple[Tensor, ...]:
        out = call(x, y)
        return (out, *torch.autograd.grad(out, (x, y), cotangent)) if problem.backward else (out,)

    tasks = {"ours": partial(step, ours), "torch": partial(step, theirs)}
    wide = torch.promote_types(dtype, torch.float64)  # torch's own 16-bit sums can be far off
    both = tasks["ours"](), step(theirs, x.to(wide), y.to(wide))
    check(f"seed {seed}", *(map(_saturated, both) if dtype == torch.float16 else both))
    del both
    times = interleaved(tasks, device, seconds, turn=2e-4 if device == "cpu" else 1e-3)
    operands = (f"{s} {k}" for s, k in zip((problem.x, problem.y), problem.layouts, strict=True))
    axis = f" axis={problem.axis}" * (operator == "vecdot")
    return Outcome(
        seed,
        (" @ " if is_product else ", ").join(operands) + axis + " backward" * problem.backward,
        problem.dtype,
        cotangent.numel() * (x.shape[-1] if is_product else 1),
        times["ours"],
        times["torch"] / times["ours"],
        " ".join(line.split()[2] for line in P.explain(tasks["ours"]).splitlines()),
    )


def run(operator: str, seeds: range, device: str, seconds: float) -> list[Outcome]:
    timed = partial(measure, operator)
    outcomes = [timed(seed, device, seconds) for seed in tqdm(seeds, leave=False, disable=None)]
    return [o if o.speed_up >= 0.9 else timed(o.seed, device, 6 * seconds) for o in outcomes]


def summarize(outcomes: list[Outcome]) -> bool:
    slow = sorted((o for o in outcomes if o.speed_up < 0.9), key=lambda o: o.speed_up)
    rows = (
        [str(o.seed), o.dtype, o.problem, o.kernels, f"{o.seconds * 1e6:.1f}", f"{o.speed_up:.2f}x"]
        for o in slow
    )
    print(table(["seed", "dtype", "problem", "kernels", "ours, us", "vs torch"], rows))
    worst = min(o.speed_up for o in outcomes)
    print(
        f"\n{len(outcomes)} problems: {geometric_mean(o.speed_up for o in outcomes):.2f}x torch, "
        f"{len(slow) / len(outcomes):.1%} below 0.9x, the worst {worst:.2f}x"
    )
    return len(slow) <= 0.02 * len(outcomes) and worst >= 0.7


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.layouts", description=__doc__)
    add = parser.add_argument
    add_device_and_json(parser)
    add("--operator", choices=["matmul", "vecdot", "add", "multiply"], default="matmul")
    add("--problems", type=int, default=500)
    add("--first", type=int, default=0, help="the first problem's seed")
    add("--seconds", type=float, default=0.03, help="time to spend on each")
    add("--allow-losses", action="store_true", help="fail only for a wrong result")
    add("--chart", type=Path, help="draw them here")
    add("--load", type=Path, nargs="+", metavar="JSON", help="report saved results; time nothing")
    args = parser.parse_args()
    if args.load:
        saved = (json.loads(path.read_text()) for path in args.load)
        runs = {run["device"]: [Outcome(**o) for o in run["outcomes"]] for run in saved}
    else:
        seeds = range(args.first, args.first + args.problems)
        runs = {args.device: run(args.operator, seeds, args.device, args.seconds)}
    if args.json:
        outcomes = list(map(asdict, runs[args.device]))
        save(args.json, {"device": args.device, "outcomes": outcomes})
    if args.chart:
        points = {k: [(o.dtype, o.multiply_adds, o.speed_up) for o in v] for k, v in runs.items()}
        draw_cloud(points, args.chart)
    passed = [summarize(outcomes) for outcomes in runs.values()]
    if not (all(passed) or args.allow_losses):
        sys.exit("found a cliff")


if __name__ == "__main__":
    main()
