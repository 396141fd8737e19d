"""The operators that `torch.compile` replaces with ATen's, so that Inductor can fuse them: the
floating-point maps. That happens below autograd, so our gradient rules still hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .declarations import Declaration, aligned, split_axis


def fuses(declared: Declaration, arguments: Sequence[Any]) -> bool:
    """Inductor cannot fuse complex arithmetic, and its integer division traps on overflow."""
    if declared.form != "map":
        return declared.form == "map_gradient" and arguments[0].is_floating_point()
    inputs, _ = split_axis(arguments)
    return any(t.is_floating_point() for t in inputs) and not any(t.is_complex() for t in inputs)


def _never_an_input(declared: Declaration, x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """Inductor would return x itself for x * 1 and x / 1, so an operand and the result are both
    negated, which is exact. A constant is never the one negated: on a GPU, Inductor has no -0."""
    if not (x.is_floating_point() and y.is_floating_point()) or (x.dim() and y.dim()):
        return declared.reference(x, y, axis)
    x, y = (x * -1, y) if x.dim() or (y.is_cpu and not y.dim()) else (x, y * -1)
    return declared.reference(x, y, axis) * -1


def _unflushed_power(declared: Declaration, x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """On a GPU, Inductor's float32 pow takes subnormal bases and results for zero. Its products
    keep them, so a tiny base is scaled up first, and a tiny result is the square of its root."""
    power = declared.reference
    like = power(x, y, axis)
    if like.is_cpu or like.dtype not in (torch.float32, torch.bfloat16):
        return like
    operands = aligned(declared.name, [x, y], axis)
    x, y = ((t if t.is_cpu else t.to(like.dtype)).float() for t in operands)  # numbers stay precise
    is_lifted = x.abs() < torch.finfo(torch.float32).tiny
    plain, root = power(torch.where(is_lifted, x * 2**32, x), y), power(x.abs(), y / 2)
    unlifted = torch.where((plain == 0) & (root < 1), (root * root).copysign(plain), plain)
    return torch.empty_like(like).copy_(torch.where(is_lifted, plain * (y * -32).exp2(), unlifted))


_WORKAROUNDS: dict[str, Callable[..., Tensor]] = {
    "elementwise_mul": _never_an_input,
    "elementwise_div": _never_an_input,
    "elementwise_pow": _unflushed_power,
}


def lower(declared: Declaration, *args: Any) -> Any:
    return _WORKAROUNDS.get(declared.name, Declaration.reference)(declared, *args)
