"""Values, gradients and operator contracts of matmul, for every sample."""

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import LAYOUTS, PRECISE, PRODUCT_DTYPES, against_guard_page, name_of, ops, random
from .samples import SAMPLES, Sample

samples = pytest.mark.parametrize("sample", SAMPLES, ids=str)


def fresh(tensors):
    """Finite differences need every element to have memory of its own."""
    return [(t.clone() if 0 in t.stride() else t).detach().requires_grad_() for t in tensors]


def is_small(sample):
    return max(torch.Size(sample.x).numel(), torch.Size(sample.y).numel()) <= 30


@samples
def test_matches_torch(sample, device):
    for dtype in PRODUCT_DTYPES:
        sample.check(*sample.operands(dtype, device))


@samples
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_gradcheck_and_gradgradcheck(sample, dtype, device):
    def product(x, y):
        return P.matmul(x, y, *sample.flags)

    operands = fresh(sample.operands(dtype, device))
    options = {"fast_mode": not is_small(sample), "check_batched_grad": True}
    gradcheck(product, operands, check_forward_ad=True, check_batched_forward_grad=True, **options)
    gradgradcheck(product, operands, check_fwd_over_rev=True, **options)


@samples
def test_opcheck(sample, device_type):
    x, y = sample.operands(torch.float64, device_type)
    wanted = SAMPLES.index(sample) % 3
    x.requires_grad_(wanted != 0), y.requires_grad_(wanted != 1)
    torch.library.opcheck(ops.matmul_v2.default, (x, y, *sample.flags))


@samples
def test_schema_and_fake_results(sample, device):
    x, y = sample.operands(torch.complex64, device)
    checks = ("test_schema", "test_faketensor")
    torch.library.opcheck(ops.matmul_v2.default, (x, y, *sample.flags), test_utils=checks)


@pytest.mark.parametrize("sample", SAMPLES[3:20:4], ids=str)
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_opcheck_of_gradient_operators(sample, dtype, device_type):
    x, y = sample.operands(dtype, device_type, requires_grad=True)
    dout = torch.randn_like(sample.reference(x, y), requires_grad=True)
    torch.library.opcheck(ops.matmul_v2_grad.default, (x, y, dout, *sample.flags))
    ddx = torch.randn_like(x, requires_grad=True)
    torch.library.opcheck(ops.matmul_v2_grad_grad.default, (x, y, dout, ddx, None, *sample.flags))


def test_opcheck_of_the_primitive(device_type):
    x, y = (random(s, device=device_type, requires_grad=True) for s in [(5, 2, 3), (5, 3, 4)])
    torch.library.opcheck(ops._contract.default, (x, y, "mk,kn->nm", [1, 4, 2], -0.5))


@pytest.mark.parametrize("sample", SAMPLES[:18], ids=str)
@pytest.mark.parametrize("given_", [(True, True), (True, False), (False, True), (False, False)])
def test_grad_grad_matches_double_backward(sample, given_, device_type):
    x, y = sample.operands(torch.complex128, device_type, requires_grad=True)
    dout = torch.randn_like(sample.reference(x, y), requires_grad=True)
    along = [torch.randn_like(t) * is_given for t, is_given in zip((x, y), given_, strict=True)]
    grads = torch.autograd.grad(sample.reference(x, y), (x, y), dout, create_graph=True)
    expected = torch.autograd.grad(grads, (x, y, dout), along)
    ddx, ddy = (t if is_given else None for t, is_given in zip(along, given_, strict=True))
    assert_close(ops.matmul_v2_grad_grad(x, y, dout, ddx, ddy, *sample.flags), expected)


def test_masked_gradients_are_none_and_cost_nothing():
    x = random((3, 3))
    for op, extra, count in [(ops.matmul_v2_grad, (), 2), (ops.matmul_v2_grad_grad, (x, None), 3)]:
        for kept in range(count):
            mask = [i == kept for i in range(count)]
            assert [t is not None for t in op(x, x, x, *extra, mask=mask)] == mask
        assert P.explain(op, x, x, x, *extra, mask=[False] * count) == "no kernel ran"


@pytest.mark.parametrize("real", [0, 1])
def test_real_times_complex(real, device):
    dtypes = [torch.complex128, torch.complex128]
    dtypes[real] = torch.float64
    x, y = (random(s, d, device, True) for s, d in zip([(2, 2, 3), (3, 2)], dtypes, strict=True))
    assert_close(P.matmul(x, y), x.cdouble() @ y.cdouble())
    gradcheck(P.matmul, (x, y), check_forward_ad=True)
    gradgradcheck(P.matmul, (x, y), check_fwd_over_rev=True)


sizes = st.integers(1, 9) | st.integers(1, 70) | st.sampled_from([16, 32, 64, 257, 1100])
layouts = st.just("dense") | st.sampled_from([*LAYOUTS])


@given(
    matrix=st.tuples(sizes, sizes, sizes),
    batch=st.lists(st.tuples(sizes, st.sampled_from(["x", "y", "xy"])), max_size=3),
    flags=st.tuples(st.booleans(), st.booleans()),
    layouts=st.tuples(layouts, layouts, layouts),
    dtype=st.sampled_from(PRODUCT_DTYPES),
)
def test_random_shapes_and_strides(device, matrix, batch, flags, layouts, dtype):
    m, n, k = matrix
    assume(torch.Size([n for n, _ in batch]).numel() * max(m * n, m * k, n * k) < 200_000)
    x, y = ([size if name in owners else 1 for size, owners in batch] for name in "xy")
    x += [k, m] if flags[0] else [m, k]
    y += [n, k] if flags[1] else [k, n]
    sample = Sample(tuple(x), tuple(y), *flags, layouts[:2])
    sample.check(*sample.operands(dtype, device), cotangent_layout=layouts[2])


@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_the_operands_is_read(device, at_end):
    if device != "cpu":
        pytest.skip("guard pages are host memory")
    for sample in SAMPLES:
        if sample.layouts == ("dense", "dense") and 0 not in (*sample.x, *sample.y):
            for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.complex64):
                sample.check(
                    *(against_guard_page(t, at_end) for t in sample.operands(dtype, "cpu"))
                )
