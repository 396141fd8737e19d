"""Timing, peak memory and the floor. `docs/performance.md` describes the method."""

from __future__ import annotations

import copy
import math
import random
import statistics
import time
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

import torch_paddle_ops as P

from .cases import ON_RANDOM_MATRICES, Case, Function, Workload
from .compilers import COMPILERS, Task
from .peers import OPERATORS

_GPU_TURN, _REST = 0.01, 0.01  # seconds
_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 200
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
    call: str
    mode: str
    seconds: dict[str, float]
    floor: float
    result_bytes: int
    extra_bytes: dict[str, int]  # the peak beyond the results and gradients
    kernels: list[str]

    @property
    def best_peer(self) -> str:
        return min(self.seconds.keys() - {"ours"}, key=self.seconds.__getitem__)

    @property
    def floors(self) -> float:
        return self.seconds["ours"] / self.floor

    def speed_up(self, peer: str) -> float | None:
        """Over one peer, or the best "eager" one, or the "best" of all; None if there is none."""
        left_out = {"ours", *(COMPILERS if peer == "eager" else ())}
        peers = {name: value for name, value in self.seconds.items() if name not in left_out}
        theirs = min(peers.values(), default=None) if peer in ("best", "eager") else peers.get(peer)
        return theirs and theirs / self.seconds["ours"]


def _timed(name: str, task: Task, device: str, calls: int) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    # JAX has threads of its own, and idle ones spin for a while on the others' cores.
    rest = _REST if name == "jax" and device == "cpu" else 0
    wait()
    if rest:
        time.sleep(rest)
    start = time.perf_counter()
    for _ in range(calls - 1):
        task()
    results = task()
    for result in results if name == "jax" else ():
        result.block_until_ready()
    del results
    wait()
    seconds = time.perf_counter() - start
    if rest:
        time.sleep(rest)
    return seconds / calls


@cache
def _fair_rounds(tasks: int) -> list[list[int]]:
    """Orders in which each task follows each about equally often. A task inherits its neighbour's
    caches and sleeping threads, and a few shuffles would give one of them the worst neighbours."""
    rng, rounds = random.Random(0), [list(range(tasks))]
    met = Counter(pairwise(rounds[0]))
    while len(rounds) < _MOST_ROUNDS:
        drawn = ([rounds[-1][-1], *rng.sample(range(tasks), tasks)] for _ in range(100))
        order = min(drawn, key=lambda order: sum(met[pair] for pair in pairwise(order)))
        met.update(pairwise(order))
        rounds.append(order[1:])
    return rounds


def interleaved(
    tasks: Mapping[str, Task],
    device: str,
    budget: float,
    turn: float | None = None,
    optional: Collection[str] = (),
) -> dict[str, float]:
    """Each task's median time, over rounds in which all take a turn of at least `turn` seconds.

    An `optional` peer that is far behind an eager one cannot be the best, and is only warmed up.
    """
    # A turn on the GPU is a run of calls, as in a training loop. A lone call would mostly time
    # the host waking up from the wait before it.
    turn = turn or (_GPU_TURN if device == "cuda" else 1e-9)
    warm = {
        name: min(_timed(name, task, device, 1) for _ in range(2)) for name, task in tasks.items()
    }
    eager = (seconds for name, seconds in warm.items() if name not in ("ours", "copy", *COMPILERS))
    hopeless = 5 * min(eager, default=math.inf)
    names = [name for name in tasks if name not in optional or warm[name] < hopeless]
    samples = {name: [] if name in names else [warm[name]] for name in tasks}
    rounds = _fair_rounds(len(names))
    deadline = time.perf_counter() + budget
    for done, order in enumerate(rounds):
        if done >= _FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        for name in (names[index] for index in order):
            samples[name].append(_timed(name, tasks[name], device, math.ceil(turn / warm[name])))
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
def flop_rate(device: str, dtype: torch.dtype, threads: int) -> float:
    """Real operations a second in a large matrix product. `threads` is only the cache's key."""
    dtype = dtype.to_real()
    if not dtype.is_floating_point or (device == "cpu" and dtype.itemsize == 2):
        dtype = torch.float32
    n = 4096 if device == "cuda" else 1024
    a = torch.randn(n, n, device=device, dtype=dtype)
    return 2 * n**3 / interleaved({"product": lambda: a @ a}, device, 0.2)["product"]


def _in_range(result: Tensor) -> Tensor:
    """Near the largest number, one right answer can overflow where another does not."""
    if not (result.is_floating_point() or result.is_complex()):
        return torch.ones_like(result, dtype=torch.bool)
    return result.abs() < torch.finfo(result.dtype).max / 2


def check(
    label: str,
    ours: tuple[Tensor, ...],
    theirs: tuple[Tensor, ...],
    matrices: torch.Size | None = None,
    condition: float = 1,
) -> None:
    """With the shape of some `matrices` that were factorised, nine in ten must agree: a random
    batch holds nearly singular ones, whose results dwarf the rest and have few right digits."""
    for index, (actual, expected) in enumerate(zip(ours, theirs, strict=True)):
        wide = torch.complex128 if expected.is_complex() else torch.float64
        actual, expected = actual.detach(), expected.detach().to(actual.device)
        if actual.shape != expected.shape:
            raise AssertionError(f"{label}: output {index} differs from its peer's in shape")
        compared = _in_range(expected)
        actual, expected = (t.to(wide).where(compared, 0) for t in (actual, expected))
        # A determinant is a number for each matrix, and all other results are matrices.
        axes = (-2, -1) if matrices and expected.shape == matrices else None
        norm = torch.abs if matrices and not axes else partial(torch.linalg.vector_norm, dim=axes)
        off, whole = norm(actual - expected), norm(expected)
        error = (off / whole).nan_to_num(math.inf).quantile(0.9).item()  # a singular one has NaN
        tolerance = _TOLERANCE.get(ours[index].dtype, 1e-4) * (20 if axes else condition)
        if not error <= tolerance:
            raise AssertionError(f"{label}: output {index} differs from its peer's by {error:.2g}")


def _check_outputs(
    label: str, case: Case, ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...]
) -> None:
    operator = OPERATORS[case.op]
    matrices = torch.Size(case.shapes[0]) if case.op in ON_RANDOM_MATRICES else None
    check(
        label, operator.comparable(ours), operator.comparable(theirs), matrices, operator.condition
    )


@contextmanager
def unless_out_of_memory(label: str) -> Iterator[None]:
    """Torch expands broadcast operands, which can take a hundred times their memory."""
    try:
        yield
    except RuntimeError as error:
        words = "out of memory", "can't allocate memory", "resource_exhausted"
        if not any(word in str(error).lower() for word in words):
            raise
        warnings.warn(f"{label} ran out of memory, and is left out", stacklevel=1)


def _checked_contenders(case: Case, work: Workload) -> dict[str, Task]:
    """Ours, checked against the first peer that has the memory to run, and all such peers."""
    peers, label = OPERATORS[case.op].contenders(case), f"{case.name} {work.mode}"
    tasks: dict[str, Task] = {"ours": partial(work.run, peers.pop("ours"))}
    ours = tasks["ours"]()
    if case.device == "cuda" and not (case.dtype.is_floating_point or case.dtype.is_complex):
        # Torch has no integer product on CUDA; these small integers are exact in float64.
        check(label, ours, (peers["torch"](*(t.double() for t in work.operands)),))
        return tasks
    for name, peer in peers.items():
        with unless_out_of_memory(f"{label} {name}"):
            theirs = work.run(peer)
            if len(tasks) == 1:
                _check_outputs(label, case, ours, theirs)
            del theirs
            tasks[name] = partial(work.run, peer)
    if len(tasks) == 1:
        raise AssertionError(f"{label}: no peer had the memory to check it")
    return tasks


def _checked_alone(case: Case, work: Workload, batch: int) -> dict[str, Task]:
    """Ours, checked against torch on the last problems of the batch."""
    contenders, part = OPERATORS[case.op].contenders(case), copy.copy(work)
    part.operands = [t[-batch:].detach().requires_grad_(t.requires_grad) for t in work.operands]
    part.cotangents = tuple(t[-batch:] for t in work.cotangents)
    ours = tuple(t[-batch:] for t in work.run(contenders["ours"]))
    check(f"{case.name} {work.mode}", ours, part.run(contenders["torch"]))
    return {"ours": partial(work.run, contenders["ours"])}


def _checked_compilers(
    case: Case, work: Workload, ours: Task, compilers: Collection[str]
) -> dict[str, Task]:
    """Ours has been checked against torch, so a compiler that disagrees with it is wrong."""
    tasks = {}
    for name in compilers:
        label = f"{case.name} {work.mode} {name}"
        with unless_out_of_memory(label):
            if not (task := COMPILERS[name](case, work)):
                continue
            theirs = tuple(torch.from_dlpack(t) if name == "jax" else t for t in task())
            # JAX adds up a 16-bit gradient in 16 bits, which leaves few right digits.
            kept = slice(1 if name == "jax" and case.dtype.itemsize == 2 else None)
            try:
                _check_outputs(label, case, ours()[kept], theirs[kept])
            except AssertionError as error:
                warnings.warn(f"{error}, so {name} is left out", stacklevel=1)
            else:
                tasks[name] = task
    return tasks


def measure(
    case: Case,
    mode: str,
    budget: float,
    compilers: Collection[str] = (),
    brief: bool = False,
    checked_batch: int = 0,
) -> Result:
    """`brief` leaves out the memory, and does not go on timing an eager peer that is far behind.
    With a `checked_batch`, no eager peer is timed, and only that many problems are checked."""
    torch.manual_seed(0)
    operator = OPERATORS[case.op]
    work = Workload(case, mode, operator.contenders(case)["ours"])
    tasks = (
        _checked_alone(case, work, checked_batch)
        if checked_batch
        else _checked_contenders(case, work)
    )
    if "jax" in compilers:
        torch.cuda.empty_cache()  # JAX cannot use what torch's allocator holds
    experts = _checked_compilers(case, work, tasks["ours"], compilers)
    source = torch.ones(work.bytes_moved() // 8, dtype=torch.int32, device=case.device)
    copying = partial(torch.empty_like(source).copy_, source)
    optional = {*experts, *(tasks if brief else ())} - {"ours"}
    seconds = interleaved(
        tasks | experts | {"copy": copying}, case.device, budget, optional=optional
    )
    rate = flop_rate(case.device, case.dtype, torch.get_num_threads())
    floor = max(seconds.pop("copy"), operator.flops(case, work) / rate)
    kept = sum(tensor.nbytes for tensor in tasks["ours"]())
    profiled = {} if brief else tasks
    extra = {name: max(0, peak_bytes(task, case.device) - kept) for name, task in profiled.items()}
    kernels = P.explain(tasks["ours"]).splitlines()
    return Result(case.name, case.group, str(case), mode, seconds, floor, kept, extra, kernels)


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
