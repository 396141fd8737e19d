"""Products of infinities, NaN and numbers close to overflow."""

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import ops
from .samples import SAMPLES


def test_zeros_are_never_skipped(device):
    x, y = torch.tensor([[0.0, 1.0]]), torch.tensor([[torch.inf], [1.0]])
    assert P.matmul(x.to(device), y.to(device)).isnan().all()


def test_padding_never_turns_an_infinity_into_nan(device):
    for sample in SAMPLES:
        if set(sample.layouts) != {"dense"} or 0 in (*sample.x, *sample.y):
            continue
        x = torch.full((), torch.inf, device=device).expand(sample.x)
        y = torch.ones(sample.y, device=device)
        for operand in (x, x.contiguous()):
            out = P.matmul(operand, y, *sample.flags)
            assert out.isposinf().all(), sample
            assert (
                ops.matmul_v2_grad(operand, y, torch.ones_like(out), *sample.flags)[1]
                .isposinf()
                .all()
            ), sample


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("side", [40, 128, 1100])
def test_an_expanded_operand_changes_only_the_rounding(side, dtype, device_type):
    """Adding up the other operand first would overflow, and lose the NaN of inf - inf."""
    huge = torch.finfo(dtype).max / 30
    x = torch.full((side, 1), 2.0**-30, dtype=dtype, device=device_type)
    y = torch.full((64, side), huge, dtype=dtype, device=device_type)
    x[1], y[0, 1] = torch.inf, -1
    for expanded in (x.expand(side, 64), x[:1].expand(side, 64)):
        expected = P.matmul(expanded.contiguous(), y)
        assert expected[0].isfinite().all()
        assert_close(P.matmul(expanded, y), expected, equal_nan=True)
        assert_close(P.matmul(y, expanded, True, True).T, expected, equal_nan=True)
