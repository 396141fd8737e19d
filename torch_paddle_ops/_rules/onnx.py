"""Lowering for ONNX. Most operators need only their declaration. These others work around its
exporter, which rounds constants, and its runtime, which takes some integers through floats."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .declarations import Declaration, aligned


def _are_integers(x: Tensor, y: Tensor) -> bool:
    return not any(t.is_floating_point() or t.is_complex() for t in (x, y))


def _dot(declared: Declaration, x: Tensor, y: Tensor) -> Tensor:
    if _are_integers(x, y):
        return (x.unsqueeze(-2) @ y.unsqueeze(-1))[..., 0, 0]
    return declared.for_onnx(x, y)


def _contract(
    declared: Declaration, x: Tensor, y: Tensor, equation: str, size: Any, alpha: float = 1.0
) -> Tensor:
    """The exporter rounds a number to float32, so a float64 alpha is made of integers."""
    contract = declared.for_onnx
    if alpha == 1 or x.dtype != torch.float64 or not math.isfinite(alpha):
        return contract(x, y, equation, size, alpha)
    fraction, exponent = math.frexp(alpha)
    whole = x.new_full((), int(fraction * 2**53), dtype=torch.int64).double()
    return contract(x, y, equation, size) * (whole / 2**53 * 2 ** x.new_full((), exponent))


def _division(declared: Declaration, x: Tensor, y: Tensor, axis: int = -1) -> Any:
    """ONNX has no assertion. So where y holds an integer zero, the graph divides by zero too, which
    the runtime reports."""
    results = declared.for_onnx(x, y, axis)
    if not _are_integers(x, y):
        return results
    one = 1 - (y == 0).long().sum().clamp(max=1)  # 0 if y holds a zero
    zero = torch.ones_like(one) // one - 1
    if isinstance(results, Tensor):
        return results + zero.to(results.dtype)
    return tuple(result + zero.to(result.dtype) for result in results)


def _power(declared: Declaration, x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """For integers, by squaring."""
    if not _are_integers(x, y):
        return declared.for_onnx(x, y, axis)
    dtype = torch.result_type(x, y)
    base, exponent = (t.to(dtype).long() for t in aligned(declared.name, [x, y], axis))
    result = ((exponent >= 0) | (base == 1) | (base == -1)).long()
    for _ in range(8 * dtype.itemsize):
        result = torch.where(exponent % 2 == 1, result * base, result)
        base, exponent = base * base, exponent // 2
    return result.to(dtype)


_WORKAROUNDS: dict[str, Callable[..., Any]] = {
    "_contract": _contract,
    "dot": _dot,
    "elementwise_pow": _power,
    "elementwise_div": _division,
    "elementwise_floordiv": _division,
    "elementwise_mod": _division,
    "_divmod": _division,
}


def lower(declared: Declaration, *args: Any) -> Any:
    return _WORKAROUNDS.get(declared.name, Declaration.for_onnx)(declared, *args)
