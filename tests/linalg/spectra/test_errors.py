"""What eigh, svd and their kin say of arguments that they do not take."""

import torch
from expecttest import assert_expected_inline
from torch.testing import assert_close

from ...helpers import complaint, ops
from .samples import L


def test_errors():
    square, wide = torch.eye(3), torch.ones(2, 3)
    complaints = [
        complaint(L.eigh, wide),
        complaint(L.eigh, square, "lower"),
        complaint(L.eigh, square, True),
        complaint(L.eigvalsh, wide.clone().requires_grad_()),
        complaint(L.eigvalsh, square.clone().requires_grad_(), "l"),
        complaint(L.svd, square.long()),
        complaint(L.svd, square, "full"),
        complaint(L.svd, square, out=square),
        complaint(L.svdvals, square[0].clone().requires_grad_()),
        complaint(L.pinv, square[0]),
        complaint(L.pinv, square, -1),
        complaint(L.pinv, square, "small"),
        complaint(L.pinv, square, torch.tensor(1)),
        complaint(L.pinv, square.expand(4, 3, 3), torch.ones(5)),
        complaint(L.pinv, wide, hermitian=True),
        complaint(L.polar, wide),
        complaint(L.polar, wide.T, proper=True),
        complaint(L.polar, square.cfloat(), proper=True),
        complaint(L.matrix_sqrth, wide),
        complaint(L.matrix_logh, square.bool()),
        complaint(L.matrix_exph, [[1.0]]),
        complaint(ops._matrix_function, square, "cos", False),
        complaint(ops._eigh_backward, square, square[0], wide.T, square[0]),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: eigh: x [2, 3] is not square: its last two axes differ
ValueError: eigh: UPLO must be 'L' or 'U', not 'lower'
TypeError: eigh: UPLO must be a string, not bool
ValueError: eigvalsh: x [2, 3] is not square: its last two axes differ
ValueError: eigvalsh: UPLO must be 'L' or 'U', not 'l'
TypeError: svd: x is int64, but must be float16, bfloat16, float32, float64, complex64 or complex128
TypeError: svd: full_matrices must be True or False, not 'full'
TypeError: svd: out must be a tuple of three tensors
ValueError: svdvals: x needs at least two axes, but has shape [3]
ValueError: pinv: x needs at least two axes, but has shape [3]
ValueError: pinv: rcond must be zero or more, not -1
TypeError: pinv: rcond must be a number or a tensor, not str
TypeError: pinv: rcond must hold real floats, not torch.int64
ValueError: pinv: the batches do not broadcast: axis 0 of rcond [5] has size 5, not 4
ValueError: pinv: x is 2 by 3, but a Hermitian matrix is square
ValueError: polar: x must be square or tall, but it is 2 by 3
ValueError: polar: with proper=True, x must be square, but it is 3 by 2
TypeError: polar: with proper=True, x must be real, but it is complex64
ValueError: matrix_sqrth: x [2, 3] is not square: its last two axes differ
TypeError: matrix_logh: x is bool, but must be float16, bfloat16, float32, float64, complex64 or complex128
TypeError: matrix_exph: x must be a tensor, not list
ValueError: matrix function: there is no function named 'cos'
ValueError: eigh: the cotangent of the vectors must have all of their columns, or none""",
    )


def test_svd_fills_out():
    x, out = torch.randn(4, 3, 2), tuple(torch.empty(0) for _ in range(3))
    assert all(a is b for a, b in zip(L.svd(x, out=out), out, strict=True))
    assert_close(out, L.svd(x))
