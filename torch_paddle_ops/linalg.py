"""Determinants and inverses of batches of square matrices, `[*batch, n, n]`, and the products
that `paddle.linalg` has too."""

from __future__ import annotations

import torch
from torch import Tensor

from ._arguments import check_tensors
from ._products import matmul, vecdot

__all__ = ["det", "inv", "matmul", "slogdet", "vecdot"]

_ops = torch.ops.paddle_ops


def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant's sign and the logarithm of its absolute value, stacked as `[2, *batch]`.

    A singular matrix gives `(0, -inf)`. `compat.slogdet` returns the two as a pair.

    >>> slogdet(-10 * torch.eye(51))
    tensor([ -1.0000, 117.4318])
    """
    check_tensors("slogdet", x=x)
    return _ops.slogdet.default(x)


def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant. Its gradient is the cofactor matrix, at a singular matrix too.

    >>> x = torch.tensor([[1.0, 2.0], [2.0, 4.0]], requires_grad=True)
    >>> torch.autograd.grad(det(x), x)[0]
    tensor([[ 4., -2.],
            [-2.,  1.]])
    """
    check_tensors("det", x=x)
    return _ops._det.default(x)


def inv(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse. A singular matrix gives NaN, for itself alone, and raises nothing.

    >>> inv(torch.tensor([[[2.0]], [[0.0]]])).flatten()
    tensor([0.5000,    nan])
    """
    check_tensors("inv", x=x)
    return _ops._inv.default(x)
