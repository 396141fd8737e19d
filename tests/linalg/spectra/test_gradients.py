"""Derivatives where the values are distinct. `integration/test_operators.py` has the transforms."""

import pytest
import torch
from torch import func
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

from ...helpers import PRECISE, name_of, never_waiting, ops, random
from .samples import ONE_OF_EACH, OPERATORS, L, exactly, general, operand, smooth


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_two_orders_in_both_modes(name, dtype, device_type):
    for m, n in [(1, 1), (2, 4), (3, 3), (5, 2)]:
        x = operand(name, [2], m, n, dtype, device_type).requires_grad_()
        gradcheck(smooth(name), x, fast_mode=True, check_forward_ad=True)
        gradgradcheck(smooth(name), x, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "svd", "pinv"])
def test_third_derivatives(name):
    x = operand(name, [], 3, 2, torch.float64, "cpu")

    def loss(function):
        return lambda x: sum(result.sin().sum() for result in function(x))

    expected = func.jacrev(func.jacrev(func.jacrev(loss(smooth(name, torch)))))(x)
    for order in ((func.jacrev,) * 3, (func.jacfwd,) * 3, (func.jacfwd, func.jacrev, func.jacfwd)):
        assert_close(order[0](order[1](order[2](loss(smooth(name)))))(x), expected)


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_a_null_space_has_derivatives(dtype, device_type):
    def projectors(x):
        u, _, vh = L.svd(x, full_matrices=True)
        return u[..., 2:] @ u[..., 2:].mH, vh[..., 2:, :].mH @ vh[..., 2:, :], u[..., :2]

    for shape in [(2, 5, 2), (2, 2, 4)]:
        x = general(shape, dtype).to(device_type).requires_grad_()
        gradcheck(projectors, x, fast_mode=True, check_forward_ad=True)
        gradgradcheck(projectors, x, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_pinv_at_a_constant_rank(dtype, device_type):
    for m, n, hermitian in [(4, 4, False), (5, 3, False), (3, 5, False), (4, 4, True)]:

        def inverse(left, right, hermitian=hermitian):
            return L.pinv(left @ (left.mH if hermitian else right), 1e-9, hermitian)

        factors = [general(s, dtype).to(device_type).requires_grad_() for s in [(m, 2), (2, n)]]
        gradcheck(inverse, factors, fast_mode=True, check_forward_ad=True)
        gradgradcheck(inverse, factors, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
@pytest.mark.parametrize(
    ("name", "power"),
    [("svdvals", 1), ("eigvalsh", 1), ("pinv", -1), ("polar", 0), ("rsqrt", -0.5)],
)
def test_derivatives_at_any_scale(name, power, scale, device_type):
    x, change = (operand(name, [3], 5, 3, torch.float32, device_type) for _ in range(2))
    found, expected = (func.jvp(smooth(name), (s * x,), (s * change,))[1][0] for s in (scale, 1))
    assert_close(found / scale**power, expected)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_zero_cotangent_keeps_its_second_derivatives(name, device_type):
    x = operand(name, [2], 4, 3, torch.float64, device_type).requires_grad_()
    zeros = [torch.zeros_like(out, requires_grad=True) for out in smooth(name)(x)]
    gradgradcheck(smooth(name), x, zeros, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_16_bit_floats_are_computed_in_float32(name, dtype, device):
    x, results = operand(name, [20], 5, 4, dtype, device), OPERATORS[name].results
    assert_close(results(x), [t.to(dtype) for t in results(x.float())], rtol=0, atol=0)
    x.requires_grad_()
    assert_close(*(grad(results(t)[-1].sum(), x) for t in (x, x.float())), rtol=0, atol=0)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_compiled_by_inductor(name, device_type, fresh_compiler):
    x, found = operand(name, [6], 4, 3, torch.float64, device_type), []
    compiled = torch.compile(smooth(name), fullgraph=True)
    for function, given in ((compiled, x), (smooth(name, torch), *exactly([x]))):
        total = sum(result.sin().sum() for result in function(given.requires_grad_()))
        found.append(exactly([total, *grad(total, given)]))
    assert_close(*found)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_training_step_never_waits_for_the_gpu(name, cuda):
    x = operand(name, [50], 5, 4, torch.complex64, cuda).requires_grad_()

    def step():
        (slope,) = grad(sum(t.real.sum() for t in smooth(name)(x)), x, create_graph=True)
        return grad(slope.abs().sum() + smooth(name)(x)[0].real.sum(), x)

    expected = step()
    with never_waiting():
        found = step()
    assert_close(found, expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_opcheck(dtype, device_type):
    x = operand("sqrt", [2], 3, 3, dtype, device_type).requires_grad_()
    y = random((2, 4, 2), dtype, device_type, requires_grad=True)
    calls = [
        (ops.eigh, x, "U"),
        (ops.eigvalsh, x),
        (ops.svd, y, True),
        (ops.svdvals, y.detach().mT.requires_grad_()),
        (ops.pinv, y),
        (ops.pinv, x, 0.01, True),
        (ops.polar, y),
        (ops.matrix_sqrth, x),
        (ops.matrix_rsqrth, x),
        (ops.matrix_logh, x),
        (ops.matrix_exph, x),
    ]
    for op, *args in calls:
        torch.library.opcheck(op.default, tuple(args))
