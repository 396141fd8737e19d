"""Paddle's products. `out` receives the result, and `name` is ignored."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ._arguments import COMPLAINTS, aliased, check_axis, check_tensors, deliver, rename
from ._native import module
from ._numbers import ONE, is_default
from ._prepack import Prepacked, multiply_panels, plain
from ._scaling import scaled_product

_ops = torch.ops.paddle_ops
_matmul_v2 = _ops.matmul_v2.default
_matmul_v2_short_cut = module.matmul_v2


def product(function: str, x: Any, y: Any, flip_x: bool, flip_y: bool, alpha: Any = ONE) -> Tensor:
    """`matmul`, with errors that name `function`."""
    is_plain = is_default(alpha) and not is_dynamo_compiling()
    try:
        result = _matmul_v2_short_cut(x, y, flip_x, flip_y) if is_plain else None
        if result is not None:
            return result
        check_tensors(function, x=x, y=y)
        return scaled_product(function, _multiply, x, y, flip_x, flip_y, alpha)
    except COMPLAINTS as error:
        rename(error, function)
        raise


def _multiply(x: Any, y: Any, flip_x: bool, flip_y: bool, alpha: float) -> Tensor:
    if isinstance(x, Prepacked) or isinstance(y, Prepacked):
        if (result := multiply_panels(x, y, flip_x, flip_y, alpha)) is not None:
            return result
        return product("matmul", plain(x), plain(y), flip_x, flip_y, ONE if alpha == 1 else alpha)
    if alpha == 1:
        return _matmul_v2(x, y, flip_x, flip_y)
    return _ops._scaled_matmul_v2.default(x, y, flip_x, flip_y, alpha)


def matmul(
    x: Tensor | Prepacked | None = None,
    y: Tensor | Prepacked | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    alpha: float = ONE,
    out: Tensor | None = None,
    input: Tensor | None = None,
    other: Tensor | None = None,
    mat2: Tensor | None = None,
    vec: Tensor | None = None,
) -> Tensor:
    """The matrix product, as `paddle.matmul` and `torch.matmul` define it.

    Batch axes broadcast, without copies. A flag swaps its operand's last two axes, and is ignored
    on a vector. `alpha` scales the product inside the kernel. `input` is another name for `x`, and
    `other`, `mat2` and `vec` for `y`.

    >>> matmul(torch.ones(5, 1, 2, 3), torch.ones(7, 4, 3), transpose_y=True).shape
    torch.Size([5, 7, 2, 4])
    """
    if input is not None or other is not None or mat2 is not None or vec is not None:
        x = aliased("matmul", x=x, input=input)
        y = aliased("matmul", y=y, other=other, mat2=mat2, vec=vec)
    result = product("matmul", x, y, transpose_x, transpose_y, alpha)
    return result if out is None else deliver("matmul", result, out)


def dot(
    x: Tensor | None = None,
    y: Tensor | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    input: Tensor | None = None,
    other: Tensor | None = None,
    tensor: Tensor | None = None,
) -> Tensor:
    """The sum of x * y along the last axis, for equal shapes `[K]` or `[B, K]`, unconjugated.

    `input` is another name for `x`, and `other` and `tensor` for `y`.

    >>> dot(torch.ones(2, 3), torch.ones(2, 3))
    tensor([3., 3.])
    """
    if input is not None or other is not None or tensor is not None:
        x, y = aliased("dot", x=x, input=input), aliased("dot", y=y, other=other, tensor=tensor)
    check_tensors("dot", x=x, y=y)
    return deliver("dot", _ops.dot.default(x, y), out)


def vecdot(
    x: Tensor | None = None,
    y: Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    input: Tensor | None = None,
    other: Tensor | None = None,
    dim: int | None = None,
) -> Tensor:
    """The sum of conj(x) * y along an axis of their broadcast shape. The product is never stored.

    `input`, `other` and `dim` are other names for `x`, `y` and `axis`.

    >>> vecdot(torch.ones(5, 1, 3), torch.ones(4, 3)).shape
    torch.Size([5, 4])
    """
    if input is not None or other is not None:
        x, y = aliased("vecdot", x=x, input=input), aliased("vecdot", y=y, other=other)
    if dim is not None:
        axis = aliased("vecdot", axis=None if axis == -1 else axis, dim=dim)
    check_tensors("vecdot", x=x, y=y)
    check_axis("vecdot", axis)
    return deliver("vecdot", _ops._vecdot.default(x, y, axis), out)
