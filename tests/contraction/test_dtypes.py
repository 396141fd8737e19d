"""Products of integers, 16-bit floats and mixed dtypes."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import name_of, random


def test_integers_are_exact_and_wrap(device):
    def product(a, b, dtype):
        return P.matmul(*(torch.tensor([[v]], dtype=dtype, device=device) for v in (a, b))).item()

    assert product(2**53 + 1, 1, torch.int64) == 2**53 + 1
    assert product(2**24 + 1, 1, torch.int32) == 2**24 + 1
    assert product(2**30 + 1, 6, torch.int32) == -(2**31) + 6
    for dtype in (torch.int32, torch.int64):
        x, y = (torch.randint(-(2**31), 2**31 - 1, (70, 70), dtype=dtype) for _ in range(2))
        assert_close(P.matmul(x.to(device), y.to(device)).cpu(), x @ y)


def test_matmul_accumulates_float16_in_float32(device):
    x, y = (
        torch.tensor([row], dtype=torch.float16, device=device) for row in ([300, 300], [300, -299])
    )
    assert P.matmul(x, y, transpose_y=True).item() == 300


def test_dot_accumulates_float16_in_float32(device):
    x, y = (
        torch.tensor([row], dtype=torch.float16, device=device) for row in ([300, 300], [300, -299])
    )
    assert P.dot(x, y).item() == 300


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
def test_16_bit_results_are_rounded_as_torch_rounds(dtype, device):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).to(device)
    for factor in (1.0, 1.5, 0.3, 7e-4, 900.0):
        y = torch.tensor([[factor]], dtype=dtype, device=device)
        expected = (every.float() * y.float()).to(dtype).T
        assert_close(P.matmul(every[:, None], y), expected, rtol=0, atol=0, equal_nan=True)
        spaced = torch.stack([every] * 5, 1)[:, :1]
        assert_close(P.matmul(spaced, y), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("real", [0, 1])
def test_real_times_complex(real, device):
    dtypes = [torch.complex128, torch.complex128]
    dtypes[real] = torch.float64
    x, y = (random(s, d, device, True) for s, d in zip([(2, 2, 3), (3, 2)], dtypes, strict=True))
    assert_close(P.matmul(x, y), x.cdouble() @ y.cdouble())
    gradcheck(P.matmul, (x, y), check_forward_ad=True)
    gradgradcheck(P.matmul, (x, y), check_fwd_over_rev=True)


def test_vecdot_promotes():
    assert P.vecdot(torch.ones(2), torch.ones(2).double()).dtype == torch.float64
    large = torch.tensor([2**30, 2**30], dtype=torch.int32)
    assert P.vecdot(large, large).item() == 2**61


def test_autocast_lets_precisions_mix(device_type):
    x = torch.ones(3, device=device_type)
    with torch.autocast(device_type, torch.bfloat16):
        assert P.dot(x, x.bfloat16()).dtype == torch.float32
        assert P.vecdot(x, x).dtype == torch.bfloat16
