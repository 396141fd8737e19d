"""Products scaled by `alpha`."""

import itertools
from contextlib import nullcontext

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import assert_sum_close, kernels, name_of, precise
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


def test_a_constant_operand_keeps_an_integer_alpha_exact(device):
    one, alpha = torch.ones((), dtype=torch.int64, device=device), 2**52 + 1
    assert P.matmul(one.expand(130, 35), one.expand(35, 130), alpha=alpha).eq(35 * alpha).all()


@pytest.mark.parametrize("dtype", [torch.complex64, torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("n", [4, 300])
def test_an_alpha_of_zero_keeps_a_nan_at_every_size(n, dtype, device_type):
    x = torch.full((n, n), 300, dtype=dtype, device=device_type)
    x[1, 2] = torch.nan
    for alpha, kernels_or_not in itertools.product(
        (0, 1e-60), (nullcontext, _native.without_kernels)
    ):
        with kernels_or_not():
            out = P.matmul(x, x, alpha=alpha)
        assert out[1].isnan().all() and out[0, 0] == 0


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
