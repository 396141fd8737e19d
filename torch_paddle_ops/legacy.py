"""The operators as Paddle 1.x and 2.0 had them."""

from __future__ import annotations

from typing import Protocol

import torch
from torch import Tensor

from . import _products
from ._arguments import check_tensors
from ._elementwise import Operand, caller
from ._numbers import ONE
from ._scaling import scaled_product

__all__ = [
    "dot",
    "elementwise_add",
    "elementwise_div",
    "elementwise_floordiv",
    "elementwise_fmax",
    "elementwise_fmin",
    "elementwise_heaviside",
    "elementwise_max",
    "elementwise_min",
    "elementwise_mod",
    "elementwise_mul",
    "elementwise_pow",
    "elementwise_sub",
    "matmul",
    "matmul_v2",
]


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = ONE,
    name: str | None = None,
) -> Tensor:
    """`alpha` times the product. A vector x is a row, and y a column, before the flags apply.

    >>> matmul(torch.ones(3), torch.ones(3), alpha=2)
    tensor([6.])
    >>> matmul(torch.ones(3), torch.ones(2), transpose_x=True, transpose_y=True).shape
    torch.Size([3, 2])
    """
    check_tensors("matmul", x=x, y=y)
    multiply = torch.ops.paddle_ops.matmul.default
    return scaled_product("matmul", multiply, x, y, transpose_x, transpose_y, alpha)


def matmul_v2(x: Tensor, y: Tensor, trans_x: bool = False, trans_y: bool = False) -> Tensor:
    """`matmul`, except that two vectors give shape `[1]`.

    >>> matmul_v2(torch.ones(3), torch.ones(3))
    tensor([3.])
    """
    result = _products.product("matmul_v2", x, y, trans_x, trans_y)
    return result.unsqueeze(0) if result.dim() == 0 else result


def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`dot`, keeping the summed axis: the result has shape `[1]` or `[B, 1]`."""
    return _products.dot(x, y).unsqueeze(-1)


_ACTIVATIONS = {"relu": torch.relu, "sigmoid": torch.sigmoid, "tanh": torch.tanh}


class _Elementwise(Protocol):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        axis: int = -1,
        act: str | None = None,
        name: str | None = None,
    ) -> Tensor: ...


def _elementwise(op: str) -> _Elementwise:
    call = caller(op, op)

    def function(
        x: Operand, y: Operand, axis: int = -1, act: str | None = None, name: str | None = None
    ) -> Tensor:
        if act is None:
            return call(x, y, axis)
        if not isinstance(act, str) or act not in _ACTIVATIONS:
            raise ValueError(f"{op}: act must be None, 'relu', 'sigmoid' or 'tanh', not {act!r}")
        return _ACTIVATIONS[act](call(x, y, axis))

    function.__name__ = function.__qualname__ = op
    function.__doc__ = f"`torch.ops.paddle_ops.{op}`, followed by the activation `act`."
    return function


elementwise_add = _elementwise("elementwise_add")
elementwise_sub = _elementwise("elementwise_sub")
elementwise_mul = _elementwise("elementwise_mul")
elementwise_div = _elementwise("elementwise_div")
elementwise_max = _elementwise("elementwise_max")
elementwise_min = _elementwise("elementwise_min")
elementwise_pow = _elementwise("elementwise_pow")
elementwise_mod = _elementwise("elementwise_mod")
elementwise_floordiv = _elementwise("elementwise_floordiv")
elementwise_fmax = _elementwise("elementwise_fmax")
elementwise_fmin = _elementwise("elementwise_fmin")
elementwise_heaviside = _elementwise("elementwise_heaviside")
