"""Determinants, linear systems, factorisations and functions of batches of matrices,
`[*batch, m, n]`, and the products that `paddle.linalg` has too.

A matrix that is not finite, or is outside a function's domain, gives NaN for itself alone.
"""

from __future__ import annotations

from numbers import Real
from typing import Any, Literal, overload

import torch
from torch import Tensor

from ._arguments import aliased, check_tensors, deliver, deliver_all
from ._products import matmul, vecdot

__all__ = [
    "cholesky",
    "cholesky_solve",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_exph",
    "matrix_logh",
    "matrix_rsqrth",
    "matrix_sqrth",
    "pinv",
    "polar",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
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


def _check_strings(op: str, **strings: object) -> None:
    for name, value in strings.items():
        if not isinstance(value, str):
            raise TypeError(f"{op}: {name} must be a string, not {type(value).__name__}")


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
    _check_strings("qr", mode=mode)
    q, r = _ops.qr.default(x, mode)
    return r if mode == "r" else (q, r)


def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, Tensor]:
    """The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors, as columns.

    Only the lower triangle of x is read, or with `UPLO="U"` the upper.

    >>> eigh(torch.tensor([[2.0, 1.0], [1.0, 2.0]]))
    (tensor([1., 3.]), tensor([[ 0.7071,  0.7071],
            [-0.7071,  0.7071]]))
    """
    check_tensors("eigh", x=x)
    _check_strings("eigh", UPLO=UPLO)
    return _ops.eigh.default(x, UPLO)


def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """The eigenvalues of `eigh`, without the work for its vectors."""
    check_tensors("eigvalsh", x=x)
    _check_strings("eigvalsh", UPLO=UPLO)
    return _ops.eigvalsh.default(x, UPLO)


def svd(
    x: Tensor,
    full_matrices: bool = False,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`(U, S, VH)` with `U @ diag(S) @ VH = x`, where S descends.

    For an m by n matrix there are `min(m, n)` vectors on each side. With `full_matrices`, which is
    torch's default but not Paddle's, U and VH are square.

    >>> svd(torch.tensor([[3.0], [4.0]]))
    (tensor([[0.6000],
            [0.8000]]), tensor([5.]), tensor([[1.]]))
    """
    check_tensors("svd", x=x)
    _check_flags("svd", full_matrices=full_matrices)
    factors = _ops.svd.default(x, full_matrices)
    if out is None:
        return factors
    if not isinstance(out, tuple | list) or len(out) != 3:
        raise TypeError("svd: out must be a tuple of three tensors")
    u, s, vh = deliver_all("svd", factors, out)
    return u, s, vh


def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """The singular values of `svd`, without the work for its vectors."""
    check_tensors("svdvals", x=x)
    return _ops.svdvals.default(x)


def pinv(
    x: Tensor,
    rcond: float | Tensor | None = None,
    hermitian: bool = False,
    name: str | None = None,
) -> Tensor:
    """The pseudoinverse. Singular values up to `rcond` times the largest count as zero.

    For an m by n matrix, `rcond` defaults to `max(m, n)` epsilons. A tensor gives each matrix its
    own. With `hermitian`, only the lower triangle of x is read.

    >>> pinv(torch.ones(2, 2))
    tensor([[0.2500, 0.2500],
            [0.2500, 0.2500]])
    """
    check_tensors("pinv", x=x)
    _check_flags("pinv", hermitian=hermitian)
    if isinstance(rcond, Tensor):
        if not rcond.is_floating_point():
            raise TypeError(f"pinv: rcond must hold real floats, not {rcond.dtype}")
        dtype = torch.float64 if x.dtype in (torch.float64, torch.complex128) else torch.float32
        device = x.device if rcond.dim() == 0 else rcond.device
        return _ops._pinv.default(x, rcond.detach().to(device, dtype), hermitian)
    if rcond is not None and not isinstance(rcond, Real):
        raise TypeError(f"pinv: rcond must be a number or a tensor, not {type(rcond).__name__}")
    return _ops.pinv.default(x, None if rcond is None else float(rcond), hermitian)


def polar(x: Tensor, proper: bool = False) -> tuple[Tensor, Tensor]:
    """`(R, S)` with `R @ S = x`, where R has orthonormal columns and S is Hermitian.

    x is square or tall, and S is positive semidefinite. With `proper`, x is square and real, and R
    is the nearest rotation; S then has a negative eigenvalue if x reflects. The derivatives hold at
    repeated singular values.

    >>> polar(torch.tensor([[0.0, -2.0], [2.0, 0.0]]))
    (tensor([[ 0., -1.],
            [ 1.,  0.]]), tensor([[2., 0.],
            [0., 2.]]))
    """
    check_tensors("polar", x=x)
    _check_flags("polar", proper=proper)
    return _ops.polar.default(x, proper)


def matrix_sqrth(x: Tensor) -> Tensor:
    """The square root of a Hermitian, positive semidefinite matrix.

    This and the next three read only the lower triangle of x. Their derivatives hold at repeated
    eigenvalues, where those of `eigh` do not exist.

    >>> x = torch.eye(2, requires_grad=True)
    >>> torch.autograd.grad(matrix_sqrth(x).sum(), x)[0]
    tensor([[0.5000, 0.5000],
            [0.5000, 0.5000]])
    """
    check_tensors("matrix_sqrth", x=x)
    return _ops.matrix_sqrth.default(x)


def matrix_rsqrth(x: Tensor) -> Tensor:
    """The inverse of the square root of a Hermitian, positive definite matrix."""
    check_tensors("matrix_rsqrth", x=x)
    return _ops.matrix_rsqrth.default(x)


def matrix_logh(x: Tensor) -> Tensor:
    """The logarithm of a Hermitian, positive definite matrix. Its third derivative raises."""
    check_tensors("matrix_logh", x=x)
    return _ops.matrix_logh.default(x)


def matrix_exph(x: Tensor) -> Tensor:
    """The exponential of a Hermitian matrix. Its third derivative raises."""
    check_tensors("matrix_exph", x=x)
    return _ops.matrix_exph.default(x)
