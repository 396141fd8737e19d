"""Sending torch's own products and linear algebra to our kernels."""

from __future__ import annotations

import functools
import inspect
import os
import threading
import types
from collections.abc import Callable, Generator
from typing import Any

import torch

from ._native import module
from ._report import CompiledGraph, Report, graph_runs
from ._torch_private import hide_from_dynamo, reroute_this_frame, run_while_tracing

_lock = threading.RLock()
# Rerouting is on while a report is open. Each has the thread of its block, or None from `enable`.
_open: dict[Report, int | None] = {}


def is_on() -> bool:
    return bool(_open)


def count_run(graph: CompiledGraph) -> None:
    if _open:
        with _lock:
            graph_runs[graph] += 1


def _start(thread: int | None) -> Report:
    with _lock:
        if not _open:
            graph_runs.clear()
        module.set_rerouting(True)
        report = Report()
        _open[report] = thread
        return report


def _stop(report: Report) -> None:
    with _lock:
        report._close()
        _open.pop(report, None)
        module.set_rerouting(bool(_open))


def _after_fork() -> None:
    """The child has only the forking thread, so the others' blocks would never end."""
    for report, thread in list(_open.items()):
        if thread not in (None, threading.get_ident()):
            _stop(report)
    _lock.release()


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)


class accelerate:
    """Sends torch's products, determinants, inverses, solves and factorisations to our kernels,
    where those are faster. Use it in a `with` statement, or as a decorator. It acts on all
    threads, and on code that is compiled meanwhile.

    >>> with accelerate() as report:
    ...     _ = torch.ones(1000, 3, 3) @ torch.ones(1000, 3, 3)
    >>> report
    1 x matmul float32 [1000, 3, 3] [1000, 3, 3]: rerouted
    """

    def __new__(cls, function: Any = None) -> Any:
        return super().__new__(cls) if function is None else _decorate(function)

    def __init__(self, function: Any = None) -> None:
        self._reports: list[Report] = []

    def __call__(self, function: Any) -> Any:
        return _decorate(function)

    def __enter__(self) -> Report:
        if torch.compiler.is_dynamo_compiling():
            reroute_this_frame()
            return None  # type: ignore[return-value]
        self._reports.append(_start(threading.get_ident()))
        return self._reports[-1]

    def __exit__(self, *_: object) -> None:
        if self._reports:
            _stop(self._reports.pop())


run_while_tracing(reroute_this_frame)
# Called from code that Dynamo has given up on, these must really switch.
for _method in (accelerate.__enter__, accelerate.__exit__):
    hide_from_dynamo(_method)


def _stepwise(body: Any) -> Generator[Any, Any, Any]:
    """Drives a generator or a coroutine, with rerouting on except while that is suspended."""
    resume, given = body.send, None
    while True:
        try:
            with accelerate():
                yielded = resume(given)
        except StopIteration as end:
            return end.value
        try:
            resume, given = body.send, (yield yielded)
        except BaseException as error:  # GeneratorExit too: the body may have to clean up
            resume, given = body.throw, error


@types.coroutine
def _awaited(body: Any) -> Generator[Any, Any, Any]:
    return (yield from _stepwise(body))


def _decorate(function: Any) -> Callable[..., Any]:
    if isinstance(function, torch.nn.Module | type) or not callable(function):
        raise TypeError(
            f"accelerate: can only decorate a function, not {type(function).__name__}. For a "
            f"module, decorate its forward method, or call it inside `with accelerate():`"
        )

    def plain(*args: Any, **kwargs: Any) -> Any:
        with accelerate():
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from _stepwise(function(*args, **kwargs)))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _awaited(function(*args, **kwargs))

    async def asynchronous_generator(*args: Any, **kwargs: Any) -> Any:
        body = function(*args, **kwargs)
        step = body.asend(None)
        while True:
            try:
                yielded = await _awaited(step)
            except StopAsyncIteration:
                return
            try:
                step = body.asend((yield yielded))
            except BaseException as error:
                step = body.athrow(error)

    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(generator)
    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(coroutine)
    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(asynchronous_generator)
    return functools.wraps(function)(plain)


def _enabled() -> Report | None:
    return next((report for report, thread in _open.items() if thread is None), None)


def enable() -> Report:
    """Switches `accelerate` on until `disable()`. The report keeps up to date until then."""
    with _lock:
        return _enabled() or _start(None)


def disable() -> None:
    """Undoes `enable()`. An `accelerate` block that is still running stays in force."""
    with _lock:
        if report := _enabled():
            _stop(report)
