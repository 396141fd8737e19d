"""Which kernel factorises a matrix, and that each is right on both sides of its thresholds."""

import re

import pytest
import torch
from expecttest import assert_expected_inline
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from ..helpers import kernels, name_of
from .samples import KERNELS, SAMPLES, Sample, check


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
inv aten float32 batch=1 n=600 with inverse""",
    )


@pytest.mark.parametrize("kernel", ["medium", "aten"])
def test_kernels_are_right_outside_their_usual_range(kernel, device):
    with _thresholds.limits(device, **KERNELS[kernel]):
        assert kernels(P.slogdet, torch.eye(2, device=device)) == [kernel]
        for sample in SAMPLES[::2]:
            for dtype in (torch.float32, torch.bfloat16, torch.complex128):
                check(sample.operand(dtype, device))


@pytest.mark.parametrize(
    ("limit", "dtype"),
    [
        ("small_matrix", torch.float32),
        ("small_matrix_8_bytes", torch.float64),
        ("small_matrix_16_bytes", torch.complex128),
        ("medium_matrix", torch.float32),
    ],
)
def test_both_sides_of_a_threshold(limit, dtype, device):
    value = _native.module.limits(device)[limit]
    if kernels(P.slogdet, torch.eye(value, dtype=dtype, device=device)) == ["aten"]:
        pytest.skip("this GPU's shared memory sets a lower limit")
    below, above = (Sample((2,), n).operand(dtype, device) for n in (value, value + 1))
    check(below), check(above)
    assert kernels(P.slogdet, above) == ["aten" if limit == "medium_matrix" else "medium"]
    assert kernels(P.slogdet, below) != kernels(P.slogdet, above)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=name_of)
@pytest.mark.parametrize("n", [3, 7, 14, 32])
def test_specialised_kernels_give_the_bits_of_the_generic_one(n, dtype, cuda):
    x = Sample((70,), n, "transposed" if n == 7 else "dense").operand(dtype, cuda)
    x[5], x[9, 0] = 0, x[9, 1]
    with _thresholds.limits(cuda, specialised_bytes=_thresholds.NEVER):
        generic = P.slogdet(x), P.linalg.inv(x)
    with _thresholds.limits(cuda, specialised_bytes=0):
        assert "#" in P.explain(P.slogdet, x)
        assert_close((P.slogdet(x), P.linalg.inv(x)), generic, rtol=0, atol=0, equal_nan=True)
        check(x[10:])
