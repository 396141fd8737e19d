"""Rewrites the forward and the backward graph, once Inductor's own passes are done. Each ATen
operator that we stand in for becomes its twin, which is rerouted wherever it runs."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from .._native import module
from .verdicts import why_not

_aten = torch.ops.aten
_TWINS = {
    getattr(_aten, name).default: getattr(torch.ops.paddle_ops_rerouted, name).default
    for name in module.TWINS
}
# Inductor has kernels of its own for these, so they become twins only where we expect to win.
_PRODUCTS = {_aten.bmm.default: "bmm", _aten.baddbmm.default: "bmm", _aten.mm.default: "mm"}

for _original, _twin in _TWINS.items():
    torch.library.register_fake(_twin, _original)


def _stays(node: Node) -> bool:
    if node.target not in _PRODUCTS:
        return False
    factors: Any = node.args[-2:]
    operands = [factor.meta["val"] for factor in factors]
    return why_not(_PRODUCTS[node.target], operands, operands[0].dtype) is not None


def rewrite(graph: Graph) -> None:
    for node in graph.nodes:
        if node.op == "call_function" and node.target in _TWINS and not _stays(node):
            node.target = _TWINS[node.target]
