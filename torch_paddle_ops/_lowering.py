"""Where tracing replaces our operators with ATen's by itself. `torch.export` never does.

An ONNX export replaces them all. `torch.compile` replaces floating-point elementwise operators,
which Inductor then fuses; that happens below autograd, so our gradient rules still hold.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode

from ._decompositions import PRIMITIVES, Table, aligned, split_axis
from ._native import module
from ._onnx import LOWERINGS

_ELEMENTWISE = set(module.elementwise_names())
_ops = torch.ops.paddle_ops


def _is_compiling() -> bool:
    return torch._guards.CompileContext.try_get() is not None and not torch.compiler.is_exporting()


def _is_exporting_to_onnx() -> bool:
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def _fuses(name: str, arguments: Sequence[Any]) -> bool:
    """Inductor cannot fuse complex arithmetic, and its integer division traps on overflow."""
    if name in _ELEMENTWISE:
        inputs, _ = split_axis(arguments)
        return any(t.is_floating_point() for t in inputs) and not any(
            t.is_complex() for t in inputs
        )
    return name == "_map_gradient" and arguments[0].is_floating_point()


def _never_an_input(op: Any, x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """Inductor would return x itself for x * 1 and x / 1. Negating twice is exact. The number is
    left as it is, since on a GPU Inductor has no constant -0."""
    if not (x.is_floating_point() and y.is_floating_point()) or (x.dim() and y.dim()):
        return PRIMITIVES[op](x, y, axis)
    x, y = (x * -1, y) if x.dim() or (y.is_cpu and not y.dim()) else (x, y * -1)
    return PRIMITIVES[op](x, y, axis) * -1


def _unflushed_power(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """On a GPU, Inductor's float32 pow takes subnormal bases and results for zero. Its products
    keep them."""
    power = PRIMITIVES[_ops.elementwise_pow.default]
    like = power(x, y, axis)
    if like.is_cpu or like.dtype not in (torch.float32, torch.bfloat16):
        return like
    operands = aligned("elementwise_pow", [x, y], axis)
    x, y = ((t if t.is_cpu else t.to(like.dtype)).float() for t in operands)  # numbers stay precise
    is_lifted = x.abs() < torch.finfo(torch.float32).tiny
    plain, root = power(torch.where(is_lifted, x * 2**32, x), y), power(x.abs(), y / 2)
    unlifted = torch.where((plain == 0) & (root < 1), (root * root).copysign(plain), plain)
    return torch.empty_like(like).copy_(torch.where(is_lifted, plain * (y * -32).exp2(), unlifted))


_FOR_INDUCTOR: Table = PRIMITIVES | {
    _ops.elementwise_mul.default: partial(_never_an_input, _ops.elementwise_mul.default),
    _ops.elementwise_div.default: partial(_never_an_input, _ops.elementwise_div.default),
    _ops.elementwise_pow.default: _unflushed_power,
}


def _rule(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if _is_exporting_to_onnx():
        lowering = LOWERINGS[op]
    elif _is_compiling() and _fuses(op.overloadpacket.__name__, args):
        lowering = _FOR_INDUCTOR[op]
    else:
        return mode.__torch_dispatch__(op, types, args, kwargs)
    with mode:
        return lowering(*args, **kwargs)


for _op in PRIMITIVES:
    torch.library.register_torch_dispatch(_op, FunctionalTensorMode, _rule)
