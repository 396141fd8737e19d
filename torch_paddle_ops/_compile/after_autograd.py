"""Rewrites the forward and the backward graph, once Inductor's own passes are done. Each ATen
operator that we stand in for becomes its twin, which is rerouted wherever it runs."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from .._native import module
from .._rules.declarations import is_one
from .._torch_private import value_of
from .verdicts import FUSED, why_not

_aten = torch.ops.aten
_TWINS = {
    getattr(_aten, name).default: getattr(torch.ops.paddle_ops_rerouted, name).default
    for name in module.TWINS
}
# Inductor has kernels of its own for these, so they become twins only where we expect to win.
_PRODUCTS = {_aten.bmm.default: "bmm", _aten.baddbmm.default: "bmm", _aten.mm.default: "mm"}

for _original, _twin in _TWINS.items():
    torch.library.register_fake(_twin, _original)


def _replacement(node: Node) -> Any:
    if node.target not in _PRODUCTS:
        return _TWINS[node.target]
    x, y = map(value_of, node.args[-2:])
    reason = why_not(_PRODUCTS[node.target], [x, y], x.dtype)
    if reason == FUSED and len(node.args) == 2 and is_one(x.shape[-1]):
        return _aten.mul.Tensor  # an outer product, which older versions of Inductor give to BLAS
    return _TWINS[node.target] if reason is None else node.target


def rewrite(graph: Graph) -> None:
    for node in graph.nodes:
        if node.op == "call_function" and node.target in _TWINS:
            node.target = _replacement(node)
