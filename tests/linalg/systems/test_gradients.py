"""Derivatives against finite differences. `integration/test_operators.py` has the transforms."""

import pytest
import torch
from torch import func
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from ...helpers import PRECISE, name_of, never_waiting, ops, random
from .samples import ONE_OF_EACH, OPERATORS, SOLVES, exactly, operands


def smooth(name, library=None):
    """Cholesky's derivatives are those of a function of Hermitian matrices."""
    operator = OPERATORS[name]

    def function(x, *sides):
        x = (x + x.mH) / 2 if name in ("cholesky", "cholesky upper") else x
        return tuple(
            operator.expected(library, x, *sides) if library else operator.results(x, *sides)
        )

    return function


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_two_orders_in_both_modes(name, dtype, device_type):
    for n, k, shared in [(1, 1, False), (2, 4, False), (3, 3, name in SOLVES), (4, 2, False)]:
        if name == "qr complete" and n > k:
            continue
        given = [
            x.requires_grad_() for x in operands(name, [2], n, k, dtype, device_type, shared=shared)
        ]
        gradcheck(smooth(name), given, fast_mode=True, check_forward_ad=True)
        gradgradcheck(smooth(name), given, fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_third_derivatives(name):
    x, *sides = operands(name, [], 2, 2, torch.float64, "cpu")

    def loss(function):
        return lambda x: sum(result.sin().sum() for result in function(x, *sides))

    expected = func.jacrev(func.jacrev(func.jacrev(loss(smooth(name, torch)))))(x)
    for order in ((func.jacrev,) * 3, (func.jacfwd,) * 3, (func.jacfwd, func.jacrev, func.jacfwd)):
        assert_close(order[0](order[1](order[2](loss(smooth(name)))))(x), expected)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_zero_cotangent_keeps_its_second_derivatives(name, device_type):
    given = [x.requires_grad_() for x in operands(name, [2], 3, 3, torch.float64, device_type)]
    zeros = [torch.zeros_like(out, requires_grad=True) for out in smooth(name)(*given)]
    gradgradcheck(smooth(name), given, zeros, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_16_bit_floats_are_computed_in_float32(name, dtype, device):
    given = operands(name, [20], 5, 3, dtype, device)
    wide = OPERATORS[name].results(*(x.float() for x in given))
    assert_close(OPERATORS[name].results(*given), [t.to(dtype) for t in wide], rtol=0, atol=0)
    given = [x.requires_grad_() for x in given]
    totals = (OPERATORS[name].results(*xs)[0].sum() for xs in (given, [x.float() for x in given]))
    assert_close(*(torch.autograd.grad(total, given) for total in totals), rtol=0, atol=0)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_compiled_by_inductor(name, device_type, fresh_compiler):
    given = operands(name, [6], 3, 3, torch.float64, device_type)
    compiled = torch.compile(smooth(name), fullgraph=True)
    found = []
    for function, inputs in ((compiled, given), (smooth(name, torch), exactly(given))):
        leaves = [x.requires_grad_() for x in inputs]
        total = sum(result.sin().sum() for result in function(*leaves))
        found.append(exactly([total, *torch.autograd.grad(total, leaves)]))
    assert_close(*found)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_training_step_never_waits_for_the_gpu(name, cuda):
    for k, shared in [(3, False), (100, name in SOLVES)]:
        given = operands(name, [50], 4, k, torch.float32, cuda, shared=shared)
        given = [x.requires_grad_() for x in given]

        def step(given=given):
            return torch.autograd.grad(sum(t.sum() for t in OPERATORS[name].results(*given)), given)

        expected = step()
        with never_waiting():
            found = step()
        assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_opcheck(dtype, device_type):
    x = operands("cholesky", [2], 3, 3, dtype, device_type)[0].requires_grad_()
    y = random((2, 3, 2), dtype, device_type, requires_grad=True)
    calls = [
        (ops.solve, x, y),
        (ops.solve, x, y[..., 0].detach()),
        (ops.triangular_solve, x, y, False, True),
        (ops.cholesky_solve, y, x[0].detach().requires_grad_()),
        (ops.cholesky, x, True),
        (ops.qr, y),
        (ops.qr, y, "r"),
    ]
    for op, *args in calls:
        torch.library.opcheck(op.default, tuple(args))
