"""dot and vecdot."""

import numpy as np
import pytest
import torch
from expecttest import assert_expected_inline
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from torch_paddle_ops import _thresholds

from ..helpers import (
    LAYOUTS,
    PRECISE,
    PRODUCT_DTYPES,
    assert_sum_close,
    complaint,
    kernels,
    name_of,
    ops,
    precise,
    random,
)

SMALL = [(3,), (1,), (0,), (2, 3), (0, 3), (2, 0), (3, 1)]
SHAPES = [
    *SMALL,
    (100_003,),
    (5000, 3),
    (130, 2),
    (200, 4),
    (700, 12),
    (300, 64),
    (9, 769),
    (2, 40_000),
]
shapes = pytest.mark.parametrize("shape", SMALL, ids=str)


def check(function, x, y, axis=-1):
    def reference(a, b):
        return ((a if function is P.dot else a.conj()) * b).sum(axis)

    out = function(x, y) if function is P.dot else function(x, y, axis)
    dout, actual = random(out.shape, out.dtype, out.device), [out]
    if function is P.dot:
        actual += ops.dot_grad(x, y, dout)
    elif x.requires_grad:
        actual += grad(out, (x, y), dout)

    def exact(transform):
        a, b, g = (transform(precise(t)).requires_grad_() for t in (x, y, dout))
        return reference(a, b).detach(), *grad(reference(a, b), (a, b), g)

    products = torch.broadcast_shapes(x.shape, y.shape).numel()
    for result, expected, magnitude in zip(
        actual, exact(torch.clone), exact(torch.abs), strict=False
    ):
        assert_sum_close(result, expected, magnitude, products / max(1, result.numel()))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_dot_and_its_gradients(shape, device):
    for dtype in PRODUCT_DTYPES:
        check(P.dot, random(shape, dtype, device), random(shape, dtype, device))


sizes = st.integers(1, 5) | st.integers(1, 40) | st.sampled_from([12, 300, 2000])


@given(
    axes=st.lists(
        st.tuples(sizes, st.sampled_from(["x", "y", "xy", "xy"])), min_size=1, max_size=4
    ),
    axis=st.just(-1) | st.integers(-4, 3),
    layouts=st.tuples(*[st.just("dense") | st.sampled_from([*LAYOUTS])] * 2),
    dtype=st.sampled_from(PRODUCT_DTYPES),
)
def test_vecdot_of_random_shapes_and_strides(device, axes, axis, layouts, dtype):
    assume(-len(axes) <= axis < len(axes) and np.prod([size for size, _ in axes]) < 300_000)
    operands = [
        LAYOUTS[layout](
            lambda size: random(size, dtype, device),
            [n if name in owners else 1 for n, owners in axes],
        )
        for name, layout in zip("xy", layouts, strict=True)
    ]
    smooth = dtype.is_floating_point or dtype.is_complex
    check(P.vecdot, *(t.detach().requires_grad_(smooth) for t in operands), axis)


def test_gradients_written_past_the_cache(device):
    with _thresholds.limits(device, uncached_bytes=0):
        for dtype in PRODUCT_DTYPES:
            for shape in [(300, 96), (300, 3)]:
                check(P.dot, random(shape, dtype, device), random(shape, dtype, device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
def test_short_rows_that_are_scaled_and_added_up(dtype, device):
    check(
        P.vecdot,
        *(random(shape, dtype, device, True) for shape in [(3, 32, 150, 12), (3, 1, 150, 12)]),
    )


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.bfloat16, torch.int64, torch.complex64], ids=name_of
)
@pytest.mark.parametrize("columns", [2, 15, 16, 17, 1024, 1025, 2049])
def test_sums_down_columns(columns, dtype, device):
    for terms in (3, 70, 600):
        for other in [(2, terms, columns), (1, terms, columns)]:
            x, y = (random(shape, dtype, device) for shape in [(2, terms, columns), other])
            check(P.vecdot, *(t.requires_grad_(dtype != torch.int64) for t in (x, y)), 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.complex128], ids=name_of)
@pytest.mark.parametrize("terms", [64, 129, 2049, 40_000])
def test_an_operand_that_stands_still_along_the_sum(terms, dtype, device):
    rows, numbers = (random((5, n), dtype, device) / 8 for n in (terms, 1))
    check(P.vecdot, rows, numbers), check(P.vecdot, numbers, rows)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("layout", ["spaced", "transposed"])
def test_sums_that_would_be_gathered(layout, dtype, device):
    for other in [(300, 7, 41), (300, 1, 41), (1, 7, 1)]:
        x = LAYOUTS[layout](lambda shape: random(shape, dtype, device), (300, 7, 41))
        y = random(other, dtype, device, True)
        check(P.vecdot, x.detach().requires_grad_(), y, 0)
        assert device == "cuda" or kernels(P.vecdot, x, y, 0) == ["map"]


def test_a_strided_vecdot_that_is_a_matrix_product_is_packed():
    x, y = torch.randn(50, 60, 1), torch.randn(70, 1, 50).permute(2, 1, 0)
    assert kernels(P.vecdot, x, y, 0) == ["packed"]


@shapes
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_gradcheck_and_gradgradcheck(shape, dtype, device):
    x, y = (random(shape, dtype, device, True) for _ in "xy")
    for f in (P.dot, lambda x, y: P.vecdot(x, y.expand(2, *shape), axis=1)):
        gradcheck(f, (x, y), check_forward_ad=True, check_batched_grad=True, fast_mode=True)
        gradgradcheck(f, (x, y), check_fwd_over_rev=True, fast_mode=True)


@shapes
def test_opcheck(shape, device_type):
    x, y, ddx = (random(shape, torch.complex128, device_type, True) for _ in range(3))
    dout = random(shape[:-1], torch.complex128, device_type, True)
    torch.library.opcheck(ops.dot.default, (x, y))
    torch.library.opcheck(ops.dot_grad.default, (x, y, dout))
    torch.library.opcheck(ops.dot_grad_grad.default, (x, y, dout, ddx, None))


def test_grad_grad_matches_double_backward(device_type):
    x, y, ddx, ddy = (random((2, 3), torch.complex128, device_type, True) for _ in range(4))
    dout = random((2,), torch.complex128, device_type, True)
    expected = grad(
        grad((x * y).sum(-1), (x, y), dout, create_graph=True), (x, y, dout), (ddx, ddy)
    )
    assert_close(ops.dot_grad_grad(x, y, dout, ddx, ddy), expected)


def test_a_long_sum_keeps_its_accuracy(device):
    x = torch.full((30_000_000,), 0.1, device=device)
    assert abs(P.dot(x, torch.ones_like(x)).item() / 3e6 - 1) < 1e-6


def test_float16_accumulates_in_float32(device):
    x, y = (
        torch.tensor([row], dtype=torch.float16, device=device) for row in ([300, 300], [300, -299])
    )
    assert P.dot(x, y).item() == 300


def test_only_vecdot_conjugates(device):
    i = torch.tensor([1j], device=device)
    assert (P.dot(i, i).item(), P.vecdot(i, i).item()) == (-1, 1)


def test_vecdot_promotes():
    assert P.vecdot(torch.ones(2), torch.ones(2).double()).dtype == torch.float64
    large = torch.tensor([2**30, 2**30], dtype=torch.int32)
    assert P.vecdot(large, large).item() == 2**61


def test_vecdot_never_stores_the_product(device_type):
    x, y = (
        random(shape, torch.float32, device_type, True) for shape in [(200, 1, 300), (200, 300)]
    )

    def step():
        return grad(P.vecdot(x, y).sum(), (x, y))

    step()  # cuBLAS takes a workspace once
    assert peak_bytes(step, device_type) < 200 * 200 * 300 * 4 / 10


def test_legacy_keeps_the_summed_axis():
    assert P.legacy.dot(torch.ones(3), torch.ones(3)).shape == (1,)
    assert P.legacy.dot(torch.ones(2, 3), torch.ones(2, 3)).shape == (2, 1)


def test_autocast_lets_precisions_mix(device_type):
    x = torch.ones(3, device=device_type)
    with torch.autocast(device_type, torch.bfloat16):
        assert P.dot(x, x.bfloat16()).dtype == torch.float32
        assert P.vecdot(x, x).dtype == torch.bfloat16


def test_error_messages():
    x = torch.ones(2, 3)
    complaints = [
        complaint(P.dot, x, x[0]),
        complaint(P.dot, x, x[:1]),
        complaint(P.dot, x, x.double()),
        complaint(P.vecdot, x, x.T),
        complaint(P.vecdot, x, x, axis=2),
        complaint(ops.dot_grad, x, x, x),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: dot: cannot multiply x [2, 3] by y [3]: both need one axis, or both two; vecdot takes any
ValueError: dot: cannot multiply x [2, 3] by y [1, 3]: they differ at axis 0; vecdot broadcasts
TypeError: dot: x is float32 but y is float64; convert one of them with .to()
ValueError: vecdot: cannot broadcast x [2, 3] and y [3, 2] with axis=-1: lined up as [2, 3] and [3, 2], they differ at axis 0
ValueError: vecdot: x [2, 3] and y [2, 3] broadcast to [2, 3], which has no axis 2
ValueError: dot_grad: dout must have shape [2], but has [2, 3]""",
    )
