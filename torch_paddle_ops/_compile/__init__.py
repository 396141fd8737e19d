"""Rerouting in `torch.compile`: rewriting a graph before autograd, and again after it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _reroute
from .._native import module
from .._report import CompiledGraph
from .._torch_private import in_place_of, name_backend, steer_inductor, steered_inductor
from . import after_autograd, before_autograd


def _compile(graph_module: Any, compile_with: Callable[..., Any]) -> Callable[..., Any]:
    """`compile_with(late_pass)` runs Inductor."""
    module.install_hooks()
    graph = CompiledGraph(before_autograd.rewrite(graph_module))
    compiled = compile_with(after_autograd.rewrite)

    def counted(*args: Any) -> Any:
        _reroute.count_run(graph)
        return compiled(*args)

    return in_place_of(compiled, counted)


class Backend:
    """`torch.compile(backend="paddle_ops")`: Inductor, with rerouting."""

    __name__ = "paddle_ops"

    def __init__(self) -> None:
        self._used: list[Any] = []

    def __call__(
        self, graph: Any, inputs: Any, mode: Any = None, options: Any = None, **more: Any
    ) -> Any:
        compiler = steered_inductor(mode, options, **more)
        if compiler not in self._used:
            self._used.append(compiler)
        return compiler(graph, inputs)

    def reset(self) -> None:
        for compiler in self._used:
            compiler.reset()


backend = Backend()
name_backend("paddle_ops", backend)
steer_inductor(_reroute.is_on, _compile)
