"""The lowerings for ONNX, which has no slogdet, inverse or assertion, and whose runtime takes some
integer arithmetic through floats."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from ._balancing import Balanced
from ._decompositions import PRIMITIVES, Table, aligned

_ops = torch.ops.paddle_ops
_DIVISIONS = _ops.elementwise_div, _ops.elementwise_floordiv, _ops.elementwise_mod, _ops._divmod
_LARGEST = 32  # each row adds some twenty nodes to the graph


def _nonzero(divisor: Tensor) -> Tensor:
    return torch.where(divisor == 0, 1, divisor)


def _slogdet_by_elimination(x: Tensor) -> tuple[Tensor, Tensor]:
    """With partial pivoting."""
    n = x.shape[-1]
    if x.is_complex() or not isinstance(n, int) or not 0 < n <= _LARGEST:
        raise ValueError(
            f"slogdet: ONNX has no such operator, so x must hold real matrices of a fixed size "
            f"from 1 to {_LARGEST}, but it is {x.dtype} with shape {list(x.shape)}"
        )
    balanced = Balanced(x)
    rest = balanced.matrices
    logarithm = torch.zeros_like(rest[..., :1, :1])
    sign = torch.ones_like(logarithm)
    for size in range(n, 0, -1):
        place = rest[..., :1].abs().argmax(-2, keepdim=True)
        chosen = torch.arange(size, device=x.device).unsqueeze(-1) == place
        row = torch.where(chosen, rest, 0).sum(-2, keepdim=True)
        pivot = row[..., :1]
        sign = torch.where(place == 0, sign, -sign) * pivot.sign()
        logarithm = logarithm + pivot.abs().log()
        if size > 1:
            rest = torch.where(chosen, rest[..., :1, :], rest)[..., 1:, :]
            rest = rest[..., 1:] - rest[..., :1] / _nonzero(pivot) * row[..., 1:]
    return sign[..., 0, 0].to(x.dtype), balanced.logarithm(logarithm[..., 0, 0]).to(x.dtype)


def _are_integers(x: Tensor, y: Tensor) -> bool:
    return not any(t.is_floating_point() or t.is_complex() for t in (x, y))


def _dot(x: Tensor, y: Tensor) -> Tensor:
    if _are_integers(x, y):
        return (x.unsqueeze(-2) @ y.unsqueeze(-1))[..., 0, 0]
    return PRIMITIVES[_ops.dot.default](x, y)


def _contract(x: Tensor, y: Tensor, equation: str, size: Any, alpha: float = 1.0) -> Tensor:
    """The exporter rounds a number to float32, so a float64 alpha is made of integers."""
    contract = PRIMITIVES[_ops._contract.default]
    if alpha == 1 or x.dtype != torch.float64 or not math.isfinite(alpha):
        return contract(x, y, equation, size, alpha)
    fraction, exponent = math.frexp(alpha)
    whole = x.new_full((), int(fraction * 2**53), dtype=torch.int64).double()
    return contract(x, y, equation, size) * (whole / 2**53 * 2 ** x.new_full((), exponent))


def _division(op: Any, x: Tensor, y: Tensor, axis: int = -1) -> Any:
    """An integer divisor of zero is left for the runtime to find, and to name."""
    results = PRIMITIVES[op](x, y, axis)
    if not _are_integers(x, y):
        return results
    one = 1 - (y == 0).long().sum().clamp(max=1)  # or else zero
    zero = torch.ones_like(one) // one - 1
    if isinstance(results, Tensor):
        return results + zero.to(results.dtype)
    return tuple(result + zero.to(result.dtype) for result in results)


def _power(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """For integers, by squaring."""
    if not _are_integers(x, y):
        return PRIMITIVES[_ops.elementwise_pow.default](x, y, axis)
    dtype = torch.result_type(x, y)
    base, exponent = (t.to(dtype).long() for t in aligned("elementwise_pow", [x, y], axis))
    result = ((exponent >= 0) | (base == 1) | (base == -1)).long()
    for _ in range(8 * dtype.itemsize):
        result = torch.where(exponent % 2 == 1, result * base, result)
        base, exponent = base * base, exponent // 2
    return result.to(dtype)


def _refuse_inverse(*_: Any) -> NoReturn:
    raise ValueError("inv: ONNX has no matrix inverse, which a determinant's gradient needs too")


LOWERINGS: Table = PRIMITIVES | {
    _ops._slogdet_pair.default: _slogdet_by_elimination,
    _ops._invert.default: _refuse_inverse,
    _ops._factorize.default: _refuse_inverse,
    _ops._cofactors.default: _refuse_inverse,
    _ops._cofactor_change.default: _refuse_inverse,
    _ops._contract.default: _contract,
    _ops.dot.default: _dot,
    _ops.elementwise_pow.default: _power,
    **{op.default: partial(_division, op.default) for op in _DIVISIONS},
}
