"""Derivatives of the elementwise functions, up to the fourth order."""

import pytest
import torch
from torch.autograd import grad, gradcheck, gradgradcheck

import torch_paddle_ops as P

from ..helpers import PRECISE, kernels, random
from .samples import DIFFERENTIABLE, SMALL, Sample, takes


@pytest.mark.parametrize("function", DIFFERENTIABLE)
def test_gradcheck_and_gradgradcheck(function, device):
    for dtype in filter(lambda dtype: takes(function, dtype), PRECISE):
        for sample in SMALL:

            def call(*operands, sample=sample):
                return sample.call(function, *operands)

            operands = sample.operands(function, dtype, device, requires_grad=True)
            options = {"check_batched_grad": True, "fast_mode": True}
            gradcheck(
                call, operands, check_forward_ad=True, check_batched_forward_grad=True, **options
            )
            gradgradcheck(call, operands, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("function", ["multiply", "divide", "pow", "lerp"])
@pytest.mark.parametrize("wanted", [0, 1])
def test_third_derivatives_with_one_operand_fixed_at_first(function, wanted):
    sample = Sample((2, 3), (3,))

    def slope(*operands):
        return torch.autograd.grad(
            sample.call(function, *operands).sin().sum(), operands[wanted], create_graph=True
        )

    gradgradcheck(slope, sample.operands(function, torch.float64, "cpu", requires_grad=True))


def test_higher_derivatives_of_a_whole_power_at_zero():
    for exponent, expected in [
        (0, [0, 0, 0, 0]),
        (1, [1, 0, 0, 0]),
        (2, [0, 2, 0, 0]),
        (3, [0, 0, 6, 0]),
    ]:
        x = torch.zeros((), requires_grad=True)
        value, found = P.pow(x, exponent), []
        for _ in range(4):
            (value,) = grad(value, x, create_graph=True)
            found.append(value.item())
        assert found == expected


def test_a_negated_gradient_joins_the_pass_that_sums_the_other(device):
    x, y = (torch.ones(s, device=device, requires_grad=True) for s in [(3,), (2, 3)])
    out, g = P.subtract(x, y), torch.tensor([[1.0, 0, 2], [3, 4, 5]], device=device)
    with torch.autograd.profiler.profile() as profile:
        dx, dy = grad(out, (x, y), g)
    assert "aten::neg" not in {event.name for event in profile.function_events}
    assert dx.tolist() == [4, 4, 7] and torch.equal(dy, -g) and dy.signbit().all()


def test_both_gradients_take_one_pass_and_only_what_they_read_is_saved():
    x, y = random((4, 3), requires_grad=True), random((3,), requires_grad=True)
    assert kernels(grad, P.multiply(x, y), (x, y), x) == ["tiles+sum"]
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.shape), lambda _: None):
        P.add(x, y), P.subtract(x, y), P.multiply(x, y.detach())
    assert saved == [y.shape]
