"""What slogdet, det and inv say to bad input."""

import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P

from ..helpers import complaint, ops

ones = torch.ones


def test_error_messages():
    x = ones(2, 2)
    complaints = [
        complaint(P.slogdet, ones(5, 2, 3)),
        complaint(P.slogdet, ones(2, 3, requires_grad=True)),
        complaint(P.slogdet, ones(3)),
        complaint(P.slogdet, x.int()),
        complaint(P.slogdet, x.to_sparse()),
        complaint(P.slogdet, [[1.0]]),
        complaint(P.compat.slogdet, x.bool()),
        complaint(P.compat.slogdet, x, out=x),
        complaint(P.linalg.det, ones(2, 3)),
        complaint(P.linalg.inv, ones(2, 3)),
        complaint(P.linalg.inv, x.long()),
        complaint(ops.slogdet_grad, x, ones(2), ones(1)),
        complaint(ops._factorize, x.half()),
        complaint(torch.vmap(P.slogdet), x),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: slogdet: x [5, 2, 3] is not square: its last two axes differ
ValueError: slogdet: x [2, 3] is not square: its last two axes differ
ValueError: slogdet: x needs at least two axes, but has shape [3]
TypeError: slogdet: x is int32, but must be float16, bfloat16, float32, float64, complex64 or complex128
TypeError: slogdet: x must be a dense tensor, but it is Sparse
TypeError: slogdet: x must be a tensor, not list
TypeError: slogdet: x is bool, but must be float16, bfloat16, float32, float64, complex64 or complex128
TypeError: slogdet: out must be a pair of tensors, (sign, logabsdet)
ValueError: det: x [2, 3] is not square: its last two axes differ
ValueError: inv: x [2, 3] is not square: its last two axes differ
TypeError: inv: x is int64, but must be float16, bfloat16, float32, float64, complex64 or complex128
ValueError: slogdet_grad: dout must have shape [2], but has [1]
TypeError: slogdet: x must be converted to float32 first
ValueError: slogdet: x needs at least two axes in each sample""",
    )
