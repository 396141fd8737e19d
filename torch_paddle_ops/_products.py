"""Paddle's products."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._arguments import aliased, check_alpha, check_axis, check_tensors, deliver
from ._native import module
from ._prepack import Prepacked, multiply_panels, plain

_matmul_v2 = torch.ops.paddle_ops.matmul_v2.default
_scaled_matmul_v2 = torch.ops.paddle_ops._scaled_matmul_v2.default
_matmul_v2_short_cut = module.matmul_v2


def matmul(
    x: Tensor | Prepacked | None = None,
    y: Tensor | Prepacked | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    alpha: float = 1.0,
    out: Tensor | None = None,
    input: Tensor | None = None,
    other: Tensor | None = None,
) -> Tensor:
    """The matrix product, as `paddle.matmul` and `torch.matmul` define it.

    Batch axes broadcast, without copies. A flag swaps its operand's last two axes, and is ignored
    on a vector. `alpha` scales the product inside the kernel. `input` and `other` are other names
    for `x` and `y`; `name` is ignored.

    >>> matmul(torch.ones(5, 1, 2, 3), torch.ones(7, 4, 3), transpose_y=True).shape
    torch.Size([5, 7, 2, 4])
    """
    if input is not None or other is not None:
        x, y = aliased("matmul", x=x, input=input), aliased("matmul", y=y, other=other)
    scaled = type(alpha) is not float or alpha != 1.0
    result = (
        None
        if scaled or is_dynamo_compiling()
        else _matmul_v2_short_cut(x, y, transpose_x, transpose_y)
    )
    if result is None:
        check_tensors("matmul", x=x, y=y)
        if scaled:
            check_alpha("matmul", alpha)
        if isinstance(x, Prepacked) or isinstance(y, Prepacked):
            result = multiply_panels(x, y, transpose_x, transpose_y, alpha)
            if result is None:
                result = matmul(plain(x), plain(y), transpose_x, transpose_y, alpha=alpha)
    if result is None:
        operands = x, y, transpose_x, transpose_y
        result = _scaled_matmul_v2(*operands, alpha) if scaled else _matmul_v2(*operands)
    return result if out is None else deliver("matmul", result, out)


def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The sum of x * y along the last axis, for equal shapes `[K]` or `[B, K]`, unconjugated.

    >>> dot(torch.ones(2, 3), torch.ones(2, 3))
    tensor([3., 3.])
    """
    check_tensors("dot", x=x, y=y)
    return torch.ops.paddle_ops.dot.default(x, y)


def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The sum of conj(x) * y along an axis of their broadcast shape. The product is never stored.

    >>> vecdot(torch.ones(5, 1, 3), torch.ones(4, 3)).shape
    torch.Size([5, 4])
    """
    check_tensors("vecdot", x=x, y=y)
    check_axis("vecdot", axis)
    return torch.ops.paddle_ops._vecdot.default(x, y, axis)
