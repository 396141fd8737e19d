"""Determinants, inverses, linear systems and factorisations of batches of matrices,
`[*batch, m, n]`, and the products that `paddle.linalg` has too.

A matrix that is singular, not positive definite or not finite gives NaN, for itself alone.
"""

from __future__ import annotations

from typing import Any, Literal, overload

import torch
from torch import Tensor

from ._arguments import aliased, check_tensors, deliver
from ._products import matmul, vecdot

__all__ = [
    "cholesky",
    "cholesky_solve",
    "det",
    "inv",
    "matmul",
    "qr",
    "slogdet",
    "solve",
    "triangular_solve",
    "vecdot",
]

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


def _check_flags(op: str, **flags: object) -> None:
    for name, value in flags.items():
        if value not in (True, False):
            raise TypeError(f"{op}: {name} must be True or False, not {value!r}")


def solve(
    x: Tensor | None = None,
    y: Tensor | None = None,
    left: bool = True,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    A: Tensor | None = None,
    B: Tensor | None = None,
) -> Tensor:
    """The solution of `x @ result = y`, or of `result @ x = y` if `left` is false.

    On the left, y holds vectors if it has one axis, or the shape of x without its last.

    >>> solve(torch.tensor([[3.0, 1.0], [1.0, 2.0]]), torch.tensor([9.0, 8.0]))
    tensor([2., 3.])
    """
    x, y = aliased("solve", x=x, A=A), aliased("solve", y=y, B=B)
    check_tensors("solve", x=x, y=y)
    _check_flags("solve", left=left)
    return deliver("solve", _ops.solve.default(x, y, left), out)


def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """The solution of `t @ result = y`, where t is one triangle of x, or that triangle's transpose.

    The other triangle is never read. With `unitriangular`, the diagonal is taken to hold ones.

    >>> triangular_solve(torch.tensor([[1.0, 1.0], [99.0, 2.0]]), torch.tensor([[5.0], [6.0]]))
    tensor([[2.],
            [3.]])
    """
    check_tensors("triangular_solve", x=x, y=y)
    _check_flags("triangular_solve", upper=upper, transpose=transpose, unitriangular=unitriangular)
    return _ops.triangular_solve.default(x, y, upper, transpose, unitriangular)


def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The lower triangular L with `L @ L.mH = x`, or with `upper` its adjoint.

    x must be Hermitian and positive definite. Only that triangle of it is read.

    >>> cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    check_tensors("cholesky", x=x)
    _check_flags("cholesky", upper=upper)
    return _ops.cholesky.default(x, upper)


def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The solution of `a @ result = x`, given the factor `y = cholesky(a, upper)`.

    >>> cholesky_solve(torch.tensor([[8.0], [22.0]]), torch.tensor([[2.0, 0.0], [1.0, 3.0]]))
    tensor([[1.],
            [2.]])
    """
    check_tensors("cholesky_solve", x=x, y=y)
    _check_flags("cholesky_solve", upper=upper)
    return _ops.cholesky_solve.default(x, y, upper)


@overload
def qr(
    x: Tensor, mode: Literal["reduced", "complete"] = ..., name: str | None = ...
) -> tuple[Tensor, Tensor]: ...
@overload
def qr(x: Tensor, mode: Literal["r"], name: str | None = ...) -> Tensor: ...
def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """Q with orthonormal columns and an upper triangular R, with `Q @ R = x` and LAPACK's signs.

    For an m by n matrix, Q has `min(m, n)` columns, or m in mode `"complete"`. Mode `"r"` returns
    R alone.

    >>> qr(torch.tensor([[3.0], [4.0]]), "r")
    tensor([[-5.]])
    """
    check_tensors("qr", x=x)
    if not isinstance(mode, str):
        raise TypeError(f"qr: mode must be a string, not {type(mode).__name__}")
    q, r = _ops.qr.default(x, mode)
    return r if mode == "r" else (q, r)
