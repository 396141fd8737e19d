"""Products with `alpha`, and the older operator's rules for vectors."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRECISE, assert_sum_close, kernels, name_of, ops, precise, random
from .samples import SAMPLES


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.complex64, torch.int64], ids=name_of
)
def test_every_kernel_applies_alpha(dtype, device):
    for sample in SAMPLES:
        x, y = sample.operands(dtype, device)
        a, b = precise(x), precise(y)
        expected, magnitude = -3 * sample.reference(a, b), 3 * sample.reference(a.abs(), b.abs())
        terms = x.shape[-2 if sample.trans_x and x.dim() > 1 else -1]
        assert_sum_close(P.matmul(x, y, *sample.flags, alpha=-3), expected, magnitude, terms)


def test_alpha_takes_no_pass_of_its_own_and_loses_nothing(device):
    one = torch.ones(1, 1, dtype=torch.float64, device=device)
    assert P.legacy.matmul(one, one, alpha=0.1).item() == 0.1
    assert len(kernels(P.matmul, one, one, alpha=2)) == 1
    large = 1000 * one.half()  # the product alone overflows
    assert P.matmul(large, large, alpha=2**-10).item() == 976.5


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


def test_bad_arguments():
    x = torch.ones(3)
    for flags in [(True, False), (False, True)]:
        with pytest.raises(ValueError, match="the summed axes differ"):
            P.legacy.matmul(x, x, *flags)
    with pytest.raises(ValueError, match=r"alpha is 0\.5, but must be a whole number"):
        P.matmul(x.int(), x.int(), alpha=0.5)
    with pytest.raises(TypeError, match="alpha must be a real number, not Tensor"):
        P.matmul(x, x, alpha=torch.ones((), requires_grad=True))


def test_compile_and_autocast(fresh_compiler):
    def scores(x, y):
        return P.matmul(x, y, transpose_y=True, alpha=0.25) + P.legacy.matmul(
            x, y, False, True, 0.75
        )

    x, y = torch.ones(2, 3), torch.ones(4, 3)
    assert_close(
        torch.compile(scores, backend="aot_eager", fullgraph=True, dynamic=True)(x, y), x @ y.T
    )
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(scores(x, y.bfloat16()), x @ y.T)
