"""Timing, peak memory and the floor. `docs/performance.md` describes the method."""

from __future__ import annotations

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

import torch
from torch import Tensor

import torch_paddle_ops as P

from .cases import Case, Function, Workload
from .peers import OPERATORS

Task = Callable[[], object]
_GPU_TURN = 0.01  # seconds
_TOLERANCE = {
    torch.float16: 5e-3,
    torch.bfloat16: 3e-2,
    torch.float64: 1e-9,
    torch.complex128: 1e-9,
}


@dataclass(frozen=True)
class Result:
    name: str
    group: str
    mode: str
    seconds: dict[str, float]
    floor: float
    result_bytes: int
    extra_bytes: dict[str, int]  # the peak beyond the results and gradients
    kernels: list[str]

    def speed_up(self, peer: str) -> float | None:
        """Over one peer, or over the "best" of them; None if it cannot run the case."""
        peers = {name: value for name, value in self.seconds.items() if name != "ours"}
        theirs = min(peers.values(), default=None) if peer == "best" else peers.get(peer)
        return theirs and theirs / self.seconds["ours"]


def interleaved(tasks: Mapping[str, Task], device: str, budget: float) -> dict[str, float]:
    """Each task's median time, over rounds in which all take a turn."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None

    def turn(task: Task, calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            task()
        wait()
        return (time.perf_counter() - start) / calls

    # A turn on the GPU is a run of calls, as in a training loop. A lone call would mostly time
    # the host waking up from the wait before it.
    warm = {name: min(turn(task, 1) for _ in range(2)) for name, task in tasks.items()}
    calls = {name: math.ceil(_GPU_TURN / t) if device == "cuda" else 1 for name, t in warm.items()}
    samples: dict[str, list[float]] = {name: [] for name in tasks}
    order, rounds, deadline = list(tasks), 0, time.perf_counter() + budget
    while rounds < 5 or (time.perf_counter() < deadline and rounds < 200):
        # Otherwise one task would always inherit the same neighbour's caches and heap.
        random.Random(rounds).shuffle(order)
        for name in order:
            samples[name].append(turn(tasks[name], calls[name]))
        rounds += 1
    return {name: statistics.median(times) for name, times in samples.items()}


def peak_bytes(task: Task, device: str) -> int:
    """The most memory that torch's allocator holds during a task, beyond what it held before."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        task()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        task()
    events = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    return max(
        accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())), default=0
    )


@cache
def flop_rate(device: str, dtype: torch.dtype) -> float:
    """Real operations a second in a large matrix product."""
    dtype = dtype.to_real()
    if not dtype.is_floating_point or (device == "cpu" and dtype.itemsize == 2):
        dtype = torch.float32
    n = 4096 if device == "cuda" else 1024
    a = torch.randn(n, n, device=device, dtype=dtype)
    return 2 * n**3 / interleaved({"product": lambda: a @ a}, device, 0.2)["product"]


def check(
    label: str, ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...], by_matrix: bool = False
) -> None:
    """With `by_matrix`, nine matrices in ten must agree: a random batch holds nearly singular ones,
    whose inverses dwarf the rest and have few right digits."""
    for index, (actual, expected) in enumerate(zip(ours, theirs, strict=True)):
        wide = torch.complex128 if expected.is_complex() else torch.float64
        actual, expected = actual.detach().to(wide), expected.detach().to(actual.device, wide)
        axes = (-2, -1) if by_matrix and index else None
        norm = partial(torch.linalg.vector_norm, dim=axes)
        error = (norm(actual - expected) / norm(expected)).quantile(0.9).item()
        tolerance = _TOLERANCE.get(ours[index].dtype, 1e-4) * (20 if axes else 1)
        if actual.shape != expected.shape or not error <= tolerance:
            raise AssertionError(f"{label}: output {index} differs from torch's by {error:.2g}")


def _checked_contenders(case: Case, work: Workload) -> dict[str, Function]:
    contenders, label = OPERATORS[case.op].contenders(case), f"{case.name} {work.mode}"
    ours = work.run(contenders["ours"])
    if case.device == "cuda" and not (case.dtype.is_floating_point or case.dtype.is_complex):
        # Torch has no integer product on CUDA; these small integers are exact in float64.
        check(label, ours, (contenders["torch"](*(t.double() for t in work.operands)),))
        return {"ours": contenders["ours"]}
    check(label, ours, work.run(contenders["torch"]), by_matrix=case.op == "slogdet")
    return contenders


def measure(case: Case, mode: str, budget: float) -> Result:
    torch.manual_seed(0)
    operator = OPERATORS[case.op]
    work = Workload(case, mode, operator.contenders(case)["ours"])
    tasks: dict[str, Task] = {
        name: partial(work.run, function)
        for name, function in _checked_contenders(case, work).items()
    }
    source = torch.ones(work.bytes_moved() // 8, dtype=torch.int32, device=case.device)
    copy = partial(torch.empty_like(source).copy_, source)
    seconds = interleaved(tasks | {"copy": copy}, case.device, budget)
    floor = max(
        seconds.pop("copy"), operator.flops(case, work) / flop_rate(case.device, case.dtype)
    )
    kept = sum(tensor.nbytes for tensor in work.run(operator.contenders(case)["ours"]))
    extra = {name: max(0, peak_bytes(task, case.device) - kept) for name, task in tasks.items()}
    kernels = P.explain(tasks["ours"]).splitlines()
    return Result(case.name, case.group, mode, seconds, floor, kept, extra, kernels)


def call_cost(budget: float) -> dict[str, dict[str, float]]:
    """Seconds for one call on two 4x4 CPU matrices, where nearly all the time is overhead."""
    calls, costs = 500, {}
    for mode in ("no gradient", "recorded", "backward"):
        x, y = (torch.randn(4, 4, requires_grad=mode != "no gradient") for _ in range(2))

        def loop(
            matmul: Function, x: Tensor = x, y: Tensor = y, back: bool = mode == "backward"
        ) -> None:
            for _ in range(calls):
                result = matmul(x, y)
                if back:
                    torch.autograd.grad(result, (x, y), x)

        tasks = {"ours": partial(loop, P.matmul), "torch": partial(loop, torch.matmul)}
        costs[mode] = {name: t / calls for name, t in interleaved(tasks, "cpu", budget).items()}
    return costs
