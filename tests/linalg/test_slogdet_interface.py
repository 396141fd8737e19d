"""The Python spellings of slogdet, det and inv, and what they say to bad input."""

import re

import pytest
import torch
from expecttest import assert_expected_inline
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import complaint, ops
from .samples import well_conditioned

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


def test_plans():
    def plan(f, *shape, gradient=False):
        return re.sub(r" \[.*?\]", "", P.explain(f, torch.rand(shape, requires_grad=gradient)))

    plans = [
        plan(P.slogdet, 100, 16, 3, 3),
        plan(P.compat.slogdet, 10, 40, 40, gradient=True),
        plan(P.linalg.det, 4, 4, gradient=True),
        plan(P.linalg.inv, 600, 600),
    ]
    assert_expected_inline(
        "\n".join(plans),
        """\
slogdet small float32 batch=1600 n=3
slogdet medium float32 batch=10 n=40 with inverse
det small float32 batch=1 n=4 with cofactors
inv vendor float32 batch=1 n=600 with inverse""",
    )


def test_the_pair_has_names_and_takes_out():
    x = well_conditioned((3, 2, 2), torch.complex64)
    pair = P.compat.slogdet(x)
    assert_close((pair.sign, pair.logabsdet), torch.linalg.slogdet(x))
    out = (x.new_empty(0), torch.zeros(3))
    assert P.compat.slogdet(x, out=out).logabsdet is out[1]
    assert_close(out, pair)
    untouched = x.new_zeros(3)
    with pytest.raises(ValueError, match="out has shape"):
        P.compat.slogdet(x, out=(untouched, ones(2)))
    assert not untouched.any()


def test_the_logarithm_may_be_changed_in_place():
    x = torch.eye(2, requires_grad=True)
    assert_close(torch.autograd.grad(P.compat.slogdet(x).logabsdet.mul_(3), x)[0], 3 * x)


@pytest.mark.parametrize("f", [P.slogdet, P.linalg.det, P.linalg.inv, P.autograd.Slogdet.apply])
def test_autocast_computes_in_float32(f, device_type):
    x = well_conditioned((3, 4, 4), torch.bfloat16, device_type).requires_grad_()
    with torch.autocast(device_type, torch.bfloat16):
        actual = f(x)
    expected = f(x.float())
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(out.sum(), x) for out in (actual, expected)))
