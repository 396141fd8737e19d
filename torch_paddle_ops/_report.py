"""What became of torch's calls while rerouting was on."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from ._native import module
from ._torch_private import hide_from_dynamo

_NOTHING = (
    "no call was rerouted or declined; the report cannot see calls with out=, calls on sparse or "
    "meta tensors, or all of those in code that was compiled before the block"
)

Shapes = tuple[tuple[int, ...], ...]


class Route(NamedTuple):
    """What became of the calls of one operator on operands of one dtype and shapes."""

    op: str
    shapes: Shapes  # empty for those beyond the first 1,000 kinds of call
    dtype: torch.dtype
    rerouted: bool
    reason: str  # why not; the wording may change
    calls: int


class Kind(NamedTuple):
    """A kind of call. A size that is dynamic in a compiled graph is -1."""

    op: str
    shapes: Shapes
    dtype: torch.dtype
    reason: str  # why it was declined, or nothing
    is_compiled: bool

    def __str__(self) -> str:
        shapes = " ".join(str(list(shape)) for shape in self.shapes) or "other shapes"
        dtype = str(self.dtype).removeprefix("torch.")
        fate = f"declined: {self.reason}" if self.reason else "rerouted"
        return f"{'compiled ' * self.is_compiled}{self.op} {dtype} {shapes}: {fate}"


class CompiledGraph:
    """The calls whose fate was settled when a graph was compiled. They recur in each run."""

    def __init__(self, calls: Sequence[Kind]) -> None:
        self.calls = calls


graph_runs: Counter[CompiledGraph] = Counter()  # since rerouting was switched on


class _Snapshot:
    """The counts of calls at one moment. Listing them only on demand keeps a block cheap."""

    def __init__(self) -> None:
        self._routes, self._runs = module.route_snapshot(), dict(graph_runs)

    def counts(self) -> Counter[Kind]:
        counts: Counter[Kind] = Counter()
        for (op, reason, is_compiled, dtype, sizes), calls in self._routes.rows():
            shapes = tuple(map(tuple, sizes))
            counts[Kind(op, shapes, getattr(torch, dtype), reason, is_compiled)] += calls
        for graph, runs in self._runs.items():
            for kind in graph.calls:
                counts[kind] += runs
        return counts


class Report:
    """The `Route`s of all threads while rerouting was on, most frequent first. It prints."""

    def __init__(self) -> None:
        self._before = _Snapshot()
        self._after: _Snapshot | None = None

    def _close(self) -> None:
        self._after = _Snapshot()

    def _counts(self) -> list[tuple[Kind, int]]:
        return ((self._after or _Snapshot()).counts() - self._before.counts()).most_common()

    def __iter__(self) -> Iterator[Route]:
        for kind, calls in self._counts():
            yield Route(kind.op, kind.shapes, kind.dtype, not kind.reason, kind.reason, calls)

    def __repr__(self) -> str:
        return "\n".join(f"{calls} x {kind}" for kind, calls in self._counts()) or _NOTHING


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        torch.cuda.current_stream().synchronize()


class TimeInTorch:
    """Prints the operators in which torch's own kernels have spent most time since it was made."""

    MOST_LINES = 10

    def __init__(self) -> None:
        hide_from_dynamo(_wait_for_gpu)
        module.start_timing_torch(_wait_for_gpu if torch.version.cuda else None)
        self._start = time.perf_counter()

    def __repr__(self) -> str:
        whole = time.perf_counter() - self._start
        lines = [
            f"{seconds:8.3f} s {seconds / whole:4.0%}  {calls} x {name.removeprefix('aten::')}"
            for seconds, calls, name in sorted(module.time_in_torch(), reverse=True)
        ]
        title = f"The slowest operators that stayed in torch, in a run of {whole:.3f} s:"
        return "\n".join([title, *lines[: self.MOST_LINES]])
