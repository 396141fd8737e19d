"""The shapes of products of vectors, which differ between `P` and `P.legacy`."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRECISE, name_of, ops, random

VECTOR_CASES = [
    ((3,), (3,), (False, False), (1,)),
    ((3,), (2,), (True, True), (3, 2)),
    ((1,), (2,), (True, True), (2,)),
    ((3,), (1,), (True, True), (3,)),
    ((1,), (1,), (True, True), (1,)),
    ((3,), (1,), (True, False), (3,)),
    ((3,), (5, 1, 2), (True, False), (5, 3, 2)),
    ((5, 2, 1), (3,), (False, True), (5, 2, 3)),
    ((5, 2, 1), (1,), (False, True), (5, 2)),
    ((3,), (5, 3, 2), (False, False), (5, 2)),
]
ones = torch.ones


@pytest.mark.parametrize(("x_shape", "y_shape", "flags", "shape"), VECTOR_CASES, ids=str)
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_legacy_vectors(x_shape, y_shape, flags, shape, dtype, device_type):
    x, y = (random(s, dtype, device_type, True) for s in (x_shape, y_shape))
    row, column = x[None] if x.dim() == 1 else x, y[:, None] if y.dim() == 1 else y
    expected = 0.5 * (row.mT if flags[0] else row) @ (column.mT if flags[1] else column)

    def product(x, y):
        return P.legacy.matmul(x, y, *flags, alpha=0.5)

    assert_close(product(x, y), expected.view(shape))
    assert_close(torch.vmap(product, (0, None))(x[None], y)[0], product(x, y))
    gradcheck(product, (x, y), check_forward_ad=True, fast_mode=True)
    gradgradcheck(product, (x, y), check_fwd_over_rev=True, fast_mode=True)
    if not dtype.is_complex:
        torch.library.opcheck(ops.matmul.default, (x, y, *flags, 0.5))


def test_matmul_keeps_its_own_rules_for_vectors():
    assert_close(P.matmul(torch.ones(3), torch.ones(3), True, False, alpha=2), torch.tensor(6.0))


def test_legacy_keeps_an_axis_for_two_vectors():
    assert P.matmul(ones(3), ones(3)).shape == ()
    assert P.legacy.matmul_v2(ones(3), ones(3)).shape == (1,)
    assert P.legacy.matmul_v2(ones(2, 3), ones(3)).shape == (2,)


def test_legacy_dot_keeps_the_summed_axis():
    assert P.legacy.dot(torch.ones(3), torch.ones(3)).shape == (1,)
    assert P.legacy.dot(torch.ones(2, 3), torch.ones(2, 3)).shape == (2, 1)
