"""Products of strided, transposed, broadcast and expanded operands."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import torch_paddle_ops as P

from ..helpers import LAYOUTS, PRODUCT_DTYPES, kernels, name_of, random
from .samples import Sample, check_dot

sizes = st.integers(1, 9) | st.integers(1, 70) | st.sampled_from([16, 32, 64, 257, 1100])
layouts = st.just("dense") | st.sampled_from([*LAYOUTS])


@given(
    matrix=st.tuples(sizes, sizes, sizes),
    batch=st.lists(st.tuples(sizes, st.sampled_from(["x", "y", "xy"])), max_size=3),
    flags=st.tuples(st.booleans(), st.booleans()),
    layouts=st.tuples(layouts, layouts, layouts),
    dtype=st.sampled_from(PRODUCT_DTYPES),
)
def test_matmul_of_random_shapes_and_strides(device, matrix, batch, flags, layouts, dtype):
    m, n, k = matrix
    assume(torch.Size([n for n, _ in batch]).numel() * max(m * n, m * k, n * k) < 200_000)
    x, y = ([size if name in owners else 1 for size, owners in batch] for name in "xy")
    x += [k, m] if flags[0] else [m, k]
    y += [n, k] if flags[1] else [k, n]
    sample = Sample(tuple(x), tuple(y), *flags, layouts[:2])
    sample.check(*sample.operands(dtype, device), cotangent_layout=layouts[2])


vecdot_sizes = st.integers(1, 5) | st.integers(1, 40) | st.sampled_from([12, 300, 2000])


@given(
    axes=st.lists(
        st.tuples(vecdot_sizes, st.sampled_from(["x", "y", "xy", "xy"])), min_size=1, max_size=4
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
    check_dot(P.vecdot, *(t.detach().requires_grad_(smooth) for t in operands), axis)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
def test_vecdot_of_short_rows_with_a_broadcast_operand(dtype, device):
    check_dot(
        P.vecdot,
        *(random(shape, dtype, device, True) for shape in [(3, 32, 150, 12), (3, 1, 150, 12)]),
    )


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.bfloat16, torch.int64, torch.complex64], ids=name_of
)
@pytest.mark.parametrize("columns", [2, 15, 16, 17, 1024, 1025, 2049])
def test_vecdot_along_an_outer_axis(columns, dtype, device):
    for terms in (3, 70, 600):
        for other in [(2, terms, columns), (1, terms, columns)]:
            x, y = (random(shape, dtype, device) for shape in [(2, terms, columns), other])
            check_dot(P.vecdot, *(t.requires_grad_(dtype != torch.int64) for t in (x, y)), 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.complex128], ids=name_of)
@pytest.mark.parametrize("terms", [64, 129, 2049, 40_000])
def test_an_operand_broadcast_along_the_summed_axis(terms, dtype, device):
    rows, numbers = (random((5, n), dtype, device) / 8 for n in (terms, 1))
    check_dot(P.vecdot, rows, numbers), check_dot(P.vecdot, numbers, rows)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("layout", ["spaced", "transposed"])
def test_a_strided_vecdot_runs_on_the_map_kernel(layout, dtype, device):
    for other in [(300, 7, 41), (300, 1, 41), (1, 7, 1)]:
        x = LAYOUTS[layout](lambda shape: random(shape, dtype, device), (300, 7, 41))
        y = random(other, dtype, device, True)
        check_dot(P.vecdot, x.detach().requires_grad_(), y, 0)
        assert device == "cuda" or kernels(P.vecdot, x, y, 0) == ["map"]


def test_a_strided_vecdot_that_is_a_matrix_product_is_packed():
    x, y = torch.randn(50, 60, 1), torch.randn(70, 1, 50).permute(2, 1, 0)
    assert kernels(P.vecdot, x, y, 0) == ["packed"]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_a_transposed_weights_gradient_has_the_weights_layout(dtype, device_type):
    x, weight = (
        torch.randn(shape, dtype=dtype, device=device_type, requires_grad=True)
        for shape in [(2, 3, 4), (5, 4)]
    )
    for product in (lambda x, w: P.matmul(x, w.T), lambda x, w: P.matmul(w.T, x, True, True)):
        (grad,) = torch.autograd.grad(product(x, weight).sum().real, weight)
        assert grad.is_contiguous()
        assert torch.autograd.gradgradcheck(product, (x, weight))
        assert torch.autograd.gradcheck(product, (x, weight))
