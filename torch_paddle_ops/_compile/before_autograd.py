"""Rewrites the graph that Dynamo captured. A broadcast is still visible there, and an operator of
ours brings its own derivatives."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .._report import Kind
from .._torch_private import example_of, is_transformed, likely_size
from .verdicts import FUSED, UNLISTED, why_not

_twins = torch.ops.paddle_ops_rerouted


class Call(NamedTuple):
    """One of torch's calls, and what could replace it."""

    shown: str  # in the report
    judged_as: str
    operands: list[Node]
    target: Any
    args: tuple[Any, ...]
    equation: str = ""


def _matmul(node: Node) -> Call | None:
    if len(node.args) != 2:
        return None
    operands: Any = list(node.args[::-1] if _name(node) == "rmatmul" else node.args)
    shown = "bmm" if _name(node) == "bmm" else "matmul"
    return Call(shown, "matmul", operands, torch.ops.paddle_ops.matmul_v2.default, tuple(operands))


def _einsum(node: Node) -> Call | None:
    equation, *given = node.args
    operands: Any = list(given[0] if isinstance(given[0], list | tuple) else given)
    if not isinstance(equation, str) or len(operands) < 2:
        return None
    result = example_of(node)
    # Under autocast, torch casts for some of the steps only.
    if any(example_of(x).dtype != result.dtype for x in operands):
        return None
    layout = sorted(range(result.dim()), key=lambda axis: -likely_size(result.stride(axis)))
    args = equation, operands, layout
    return Call("einsum", "einsum", operands, _twins.einsum.default, args, equation)


def _determinant(shown: str, twin: Any) -> Callable[[Node], Call]:
    return lambda node: Call(shown, "det", node.all_input_nodes, twin.default, node.args)


_CALLS: dict[str, Callable[[Node], Call | None]] = {
    **dict.fromkeys(["matmul", "imatmul", "rmatmul", "bmm"], _matmul),
    "einsum": _einsum,
    "det": _determinant("det", _twins.linalg_det),
    "slogdet": _determinant("slogdet", _twins.linalg_slogdet),
    "logdet": _determinant("slogdet", _twins.logdet),
}


def _spellings() -> Iterator[tuple[Any, str]]:
    """Each function, method and operator that a node may name. Any other spelling is rerouted
    after autograd."""
    for name in _CALLS:
        yield from ((method, name) for method in (name, f"__{name}__"))
        for home in (operator, torch, torch.linalg, Tensor):
            if function := getattr(home, name, None):
                yield function, name
        for aten_name in (name, f"linalg_{name}"):
            if packet := getattr(torch.ops.aten, aten_name, None):
                yield from ((packet, name), (packet.default, name))


_NAMES = dict(_spellings())


def _name(node: Node) -> str | None:
    return _NAMES.get(node.target) if node.op in ("call_function", "call_method") else None


def _rewrite(node: Node, call: Call) -> Kind | None:
    examples = [example_of(x) for x in call.operands]
    if not all(isinstance(x, Tensor) for x in examples):
        return None
    result = example_of(node)
    is_trained = isinstance(result, Tensor) and result.requires_grad
    dtype = (result if call.judged_as == "matmul" else examples[0]).dtype
    reason = why_not(call.judged_as, examples, dtype, call.equation, is_trained)
    if reason is None:
        node.op, node.target, node.args = "call_function", call.target, call.args
    elif reason == FUSED and call.judged_as == "matmul":
        node.op, node.target = "call_function", _twins.multiply_and_sum.default
        node.args = *call.args, dtype
    elif reason == UNLISTED or any(map(is_transformed, examples)):
        return None
    shapes = tuple(tuple(n if isinstance(n, int) else -1 for n in x.shape) for x in examples)
    return Kind(call.shown, shapes, dtype, reason or "", is_compiled=True)


def rewrite(outermost: GraphModule) -> list[Kind]:
    """Checkpoints, custom functions and control flow have graphs of their own, which are rewritten
    too. Gives the calls for the report."""
    kinds = []
    for graph_module in outermost.modules():
        if not isinstance(graph_module, GraphModule):
            continue
        for node in graph_module.graph.nodes:
            name = _name(node)
            if not name or node.kwargs or example_of(node) is None:
                continue
            if (call := _CALLS[name](node)) and (kind := _rewrite(node, call)):
                kinds.append(kind)
        graph_module.recompile()
    return kinds
