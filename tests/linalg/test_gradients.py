"""Derivatives of slogdet, det and inv at regular matrices, and the work that they take."""

import math

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRECISE, kernels, name_of, ops, random
from .samples import SMALL, Sample, logarithm, well_conditioned

FUNCTIONS = {
    "slogdet": P.slogdet,
    "pair": P.compat.slogdet,
    "det": P.linalg.det,
    "inv": P.linalg.inv,
}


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


def test_jvp_of_jvp():
    def slope(f):
        return lambda t: func.jvp(f, (t,), (torch.ones(()),))[1]

    x = torch.tensor([[2.0, 1], [1, 3]])
    curvature = slope(slope(lambda t: logarithm(x + t * torch.eye(2))))(torch.zeros(()))
    assert_close(curvature, torch.tensor(-0.6))


def test_vmap_of_hessian(device_type):
    x = torch.tensor([[1.0, 2], [4, 8]], device=device_type).diag_embed()
    assert func.vmap(func.hessian(logarithm))(x)[:, 0, 0, 0, 0].tolist() == [-1, -0.0625]


def test_the_laplacian_of_a_vandermonde_determinant(device_type):
    def laplacian(x):
        return func.hessian(lambda x: logarithm(torch.stack([x * 0 + 1, x, x * x], -1)))(x).trace()

    x = torch.tensor([[0.0, 1, 2], [0, 2, 4]], dtype=torch.float64, device=device_type)
    assert_close(func.vmap(laplacian)(x), x.new_tensor([-4.5, -1.125]))


@pytest.mark.parametrize(("cotangent", "expected"), [((1, 0), 1), ((0, 1j), 0)])
def test_the_phase_has_a_gradient(cotangent, expected, device_type):
    x = torch.tensor([[1j]], device=device_type, requires_grad=True)
    assert grad(P.slogdet(x), x, x.new_tensor(cotangent))[0].item() == expected


def test_a_real_sign_has_a_zero_gradient():
    x = torch.eye(2, requires_grad=True)
    assert grad(P.compat.slogdet(x).sign, x)[0].eq(0).all()


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_the_gradient_operator(dtype, device_type):
    x = Sample((2,), 3).operand(dtype, device_type, requires_grad=True)
    out = P.slogdet(x)
    dout = torch.randn_like(out, requires_grad=True)
    assert_close(ops.slogdet_grad(x, out, dout), grad(out, x, dout)[0])
    torch.library.opcheck(ops.slogdet_grad.default, (x, out.detach(), dout))


def test_the_logarithm_may_be_changed_in_place():
    x = torch.eye(2, requires_grad=True)
    assert_close(torch.autograd.grad(P.compat.slogdet(x).logabsdet.mul_(3), x)[0], 3 * x)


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


def test_the_gradient_of_inv_is_two_products_and_nothing_else(device_type):
    x = well_conditioned((100, 3, 3), device=device_type).requires_grad_()
    out = P.linalg.inv(x)
    with torch.autograd.profiler.profile() as profile:
        assert len(kernels(grad, out, x, x)) == 2
    passes = {"aten::where", "aten::any", "aten::add", "aten::copy_", "aten::masked_fill_"}
    assert not passes & {event.name for event in profile.function_events}
