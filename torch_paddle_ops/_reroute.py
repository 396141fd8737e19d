"""Sending torch's own products and determinants to our kernels."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ContextDecorator
from typing import Any, NamedTuple

import torch

from ._native import module


class Route(NamedTuple):
    """What became of the calls of one operator on operands of one dtype and shapes."""

    op: str
    shapes: tuple[tuple[int, ...], ...]  # empty for those beyond the first 1,000 kinds of call
    dtype: torch.dtype
    rerouted: bool
    reason: str  # why not; the wording may change
    calls: int


def _counts(snapshot: Any) -> Counter[tuple[Any, ...]]:
    counts: Counter[tuple[Any, ...]] = Counter()
    for (op, reason, dtype, shapes), calls in snapshot.rows():
        counts[op, tuple(map(tuple, shapes)), getattr(torch, dtype), not reason, reason] += calls
    return counts


class Report:
    """The `Route`s of all threads while rerouting was on, most frequent first. It prints."""

    def __init__(self) -> None:
        self._before = module.route_snapshot()
        self._after: Any = None

    def __iter__(self) -> Iterator[Route]:
        counts = _counts(self._after or module.route_snapshot()) - _counts(self._before)
        return (Route._make((*call, calls)) for call, calls in counts.most_common())

    def __repr__(self) -> str:
        def line(route: Route) -> str:
            shapes = " ".join(str(list(shape)) for shape in route.shapes) or "other shapes"
            dtype = str(route.dtype).removeprefix("torch.")
            fate = "rerouted" if route.rerouted else f"declined: {route.reason}"
            return f"{route.calls} x {route.op} {dtype} {shapes}: {fate}"

        return "\n".join(map(line, self)) or "no matmul, bmm, slogdet, det or inv was called"


_lock = threading.RLock()
_open: list[Report] = []  # rerouting is on while there is one
_enabled: list[Report] = []  # the one that `enable` opened, if any


def _start() -> Report:
    with _lock:
        module.set_rerouting(True)
        _open.append(Report())
        return _open[-1]


def _stop(report: Report) -> None:
    with _lock:
        report._after = module.route_snapshot()
        _open.remove(report)
        module.set_rerouting(bool(_open))


class accelerate(ContextDecorator):
    """Sends torch's `matmul`, `bmm`, `slogdet`, `logdet`, `det` and `inv` to our kernels, where
    those are faster. Use it in a `with` statement, or as a decorator. It acts on all threads.

    >>> with accelerate() as report:
    ...     _ = torch.ones(1000, 3, 3) @ torch.ones(1000, 3, 3)
    >>> report
    1 x matmul float32 [1000, 3, 3] [1000, 3, 3]: rerouted
    """

    def __new__(cls, function: Any = None) -> Any:
        made = super().__new__(cls)
        return made if function is None else made(function)  # the decorator without brackets

    def __init__(self, function: Any = None) -> None:
        self._reports: list[Report] = []

    def _recreate_cm(self) -> accelerate:
        return accelerate()

    def __enter__(self) -> Report:
        if torch.compiler.is_dynamo_compiling():  # the compiler chooses its own kernels
            return None  # type: ignore[return-value]
        self._reports.append(_start())
        return self._reports[-1]

    def __exit__(self, *_: object) -> None:
        if self._reports:
            _stop(self._reports.pop())


def enable() -> Report:
    """Switches `accelerate` on until `disable()`. The report keeps up to date until then."""
    with _lock:
        if not _enabled:
            _enabled.append(_start())
        return _enabled[0]


def disable() -> None:
    """Undoes `enable()`. An `accelerate` block that is still running stays in force."""
    with _lock:
        if _enabled:
            _stop(_enabled.pop())
