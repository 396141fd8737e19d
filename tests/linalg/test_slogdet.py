"""Values, derivatives and operator contracts of slogdet, det and inv, for every sample."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks import accuracy
from torch_paddle_ops import _native, _thresholds

from ..helpers import (
    COMPLEXES,
    FLOATS,
    LAYOUTS,
    PRECISE,
    against_guard_page,
    kernels,
    name_of,
    ops,
    random,
)
from .samples import KERNELS, SAMPLES, SMALL, Sample, check, well_conditioned

FUNCTIONS = {
    "slogdet": P.slogdet,
    "pair": P.compat.slogdet,
    "det": P.linalg.det,
    "inv": P.linalg.inv,
}


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_matches_numpy(sample, device):
    for dtype in FLOATS + COMPLEXES:
        check(sample.operand(dtype, device))


@pytest.mark.parametrize("kernel", ["medium", "vendor"])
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
    if kernels(P.slogdet, torch.eye(value, dtype=dtype, device=device)) == ["vendor"]:
        pytest.skip("this GPU's shared memory sets a lower limit")
    below, above = (Sample((2,), n).operand(dtype, device) for n in (value, value + 1))
    check(below), check(above)
    assert kernels(P.slogdet, above) == ["vendor" if limit == "medium_matrix" else "medium"]
    assert kernels(P.slogdet, below) != kernels(P.slogdet, above)


@given(
    batch=st.lists(st.integers(1, 20), min_size=1, max_size=2),
    n=st.integers(1, 8) | st.integers(1, 70),
    layout=st.sampled_from([name for name in LAYOUTS if name != "constant"]),
    dtype=st.sampled_from(FLOATS + COMPLEXES),
)
def test_random_shapes_and_strides(device, batch, n, layout, dtype):
    check(Sample(tuple(batch[: 1 if n > 20 else 2]), n, layout).operand(dtype, device))


@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_the_operand_is_read(device, at_end):
    if device != "cpu":
        pytest.skip("guard pages are host memory")
    for n in (1, 2, 3, 5, 23, 33):
        for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.complex64):
            for batch in (1, 16, 19):
                check(against_guard_page(well_conditioned((batch, n, n), dtype), at_end))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_gradcheck_and_gradgradcheck(function, dtype, device_type):
    for sample in [*SMALL, Sample((2,), 24)]:
        x = sample.operand(dtype, device_type, requires_grad=True)
        options = {"fast_mode": x.numel() > 20, "check_batched_grad": True}
        f = FUNCTIONS[function]
        gradcheck(f, x, check_forward_ad=True, check_batched_forward_grad=True, **options)
        gradgradcheck(f, x, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("n", [3, 6, 30])
def test_four_orders_against_their_closed_form(n, dtype, device):
    """The k-th derivative of log det(x + t v) is (-1)^(k-1) (k-1)! trace((x^-1 v)^k)."""
    x, v = well_conditioned((3, n, n), dtype, device), random((3, n, n), dtype, device) / n
    ratio = np.linalg.solve(x.cpu().numpy(), v.cpu().numpy())
    t = torch.zeros(3, dtype=torch.float64, device=device, requires_grad=True)

    def logarithm(t):
        return P.compat.slogdet(x + t[:, None, None] * v).logabsdet

    def along(f):
        return lambda t: torch.func.jvp(f, (t,), (torch.ones_like(t),))[1]

    reverse, forward = logarithm(t), logarithm
    for k in range(1, 5):
        trace = np.linalg.matrix_power(ratio, k).trace(axis1=1, axis2=2).real
        expected = torch.tensor((-1) ** (k - 1) * math.factorial(k - 1) * trace, device=device)
        (reverse,), forward = grad(reverse.sum(), t, create_graph=True), along(forward)
        assert_close(reverse, expected)
        assert_close(forward(t.detach()), expected)


def test_one_factorisation_serves_every_order(device_type):
    x = well_conditioned((5, 4, 4), device=device_type).requires_grad_()

    def three_orders():
        value = P.slogdet(x)[1]
        for _ in range(3):
            (value,) = grad(value.sin().sum(), x, create_graph=True)

    def total(x):
        return P.slogdet(x)[1].sum()

    nested = torch.func.jacfwd(torch.func.jacfwd(total))
    for use in (three_orders, lambda: torch.func.hessian(total)(x), lambda: nested(x.detach())):
        assert kernels(use).count("small") == 1


@pytest.mark.parametrize("sample", SMALL, ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_opcheck(sample, dtype, device_type):
    x = sample.operand(dtype, device_type, requires_grad=dtype.is_complex or sample.n % 2 == 1)
    torch.library.opcheck(ops.slogdet.default, (x,))


@pytest.mark.parametrize(
    "op", ["_slogdet_pair", "_factorize", "_det", "_cofactors", "_inv", "_invert"]
)
def test_opcheck_of_private_operators(op, device_type):
    for n, dtype in [(3, torch.float64), (4, torch.complex128)]:
        x = Sample((2,), n).operand(dtype, device_type, requires_grad=True)
        torch.library.opcheck(getattr(ops, op).default, (x,))
    with _thresholds.limits(device_type, **KERNELS["vendor"]):
        torch.library.opcheck(getattr(ops, op).default, (x.detach(),), test_utils="test_faketensor")


@pytest.mark.parametrize("n", [3, 5])
def test_opcheck_of_the_derivatives_operators(n, device_type):
    x, v = (Sample((2,), n).operand(torch.complex128, device_type, True) for _ in range(2))
    torch.library.opcheck(ops._cofactor_change.default, (x, v))
    torch.library.opcheck(ops._inverse_product.default, (x, v.mH, x[:, 0, 0] != 0, -1.0))


def test_the_gradient_of_inv_is_two_products_and_nothing_else(device_type):
    x = well_conditioned((100, 3, 3), device=device_type).requires_grad_()
    out = P.linalg.inv(x)
    with torch.autograd.profiler.profile() as profile:
        assert len(kernels(grad, out, x, x)) == 2
    passes = {"aten::where", "aten::any", "aten::add", "aten::copy_", "aten::masked_fill_"}
    assert not passes & {event.name for event in profile.function_events}


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_the_gradient_operator(dtype, device_type):
    x = Sample((2,), 3).operand(dtype, device_type, requires_grad=True)
    out = P.slogdet(x)
    dout = torch.randn_like(out, requires_grad=True)
    assert_close(ops.slogdet_grad(x, out, dout), grad(out, x, dout)[0])
    torch.library.opcheck(ops.slogdet_grad.default, (x, out.detach(), dout))


@pytest.mark.parametrize("family", accuracy.FAMILIES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_errors_are_within_four_times_lapacks(family, dtype, device):
    if np.finfo(np.longdouble).eps >= torch.finfo(dtype).eps:
        pytest.skip("NumPy has no wider float here")
    for n in accuracy.sizes(family, dtype):
        errors = accuracy.errors(family, n, dtype, device)
        assert all(a <= 4 * b for a, b in zip(errors["ours"], errors["LAPACK"], strict=True)), n
