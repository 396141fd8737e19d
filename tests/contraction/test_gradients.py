"""First and second derivatives of products, and the operators that compute them."""

import pytest
import torch
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import PRECISE, name_of, ops, random
from .samples import SAMPLES, SMALL_DOT_SHAPES

every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=str)


def fresh(tensors):
    """Finite differences need every element to have memory of its own."""
    return [(t.clone() if 0 in t.stride() else t).detach().requires_grad_() for t in tensors]


def is_small(sample):
    return max(torch.Size(sample.x).numel(), torch.Size(sample.y).numel()) <= 30


@every_sample
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_gradcheck_and_gradgradcheck_of_matmul(sample, dtype, device):
    def product(x, y):
        return P.matmul(x, y, *sample.flags)

    operands = fresh(sample.operands(dtype, device))
    options = {"fast_mode": not is_small(sample), "check_batched_grad": True}
    gradcheck(product, operands, check_forward_ad=True, check_batched_forward_grad=True, **options)
    gradgradcheck(product, operands, check_fwd_over_rev=True, **options)


dot_shapes = pytest.mark.parametrize("shape", SMALL_DOT_SHAPES, ids=str)


@dot_shapes
@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_gradcheck_and_gradgradcheck_of_dot_and_vecdot(shape, dtype, device):
    x, y = (random(shape, dtype, device, True) for _ in "xy")
    for f in (P.dot, lambda x, y: P.vecdot(x, y.expand(2, *shape), axis=1)):
        gradcheck(f, (x, y), check_forward_ad=True, check_batched_grad=True, fast_mode=True)
        gradgradcheck(f, (x, y), check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("sample", SAMPLES[:18], ids=str)
@pytest.mark.parametrize("given_", [(True, True), (True, False), (False, True), (False, False)])
def test_matmul_grad_grad_matches_double_backward(sample, given_, device_type):
    x, y = sample.operands(torch.complex128, device_type, requires_grad=True)
    dout = torch.randn_like(sample.reference(x, y), requires_grad=True)
    along = [torch.randn_like(t) * is_given for t, is_given in zip((x, y), given_, strict=True)]
    grads = torch.autograd.grad(sample.reference(x, y), (x, y), dout, create_graph=True)
    expected = torch.autograd.grad(grads, (x, y, dout), along)
    ddx, ddy = (t if is_given else None for t, is_given in zip(along, given_, strict=True))
    assert_close(ops.matmul_v2_grad_grad(x, y, dout, ddx, ddy, *sample.flags), expected)


def test_dot_grad_grad_matches_double_backward(device_type):
    x, y, ddx, ddy = (random((2, 3), torch.complex128, device_type, True) for _ in range(4))
    dout = random((2,), torch.complex128, device_type, True)
    expected = grad(
        grad((x * y).sum(-1), (x, y), dout, create_graph=True), (x, y, dout), (ddx, ddy)
    )
    assert_close(ops.dot_grad_grad(x, y, dout, ddx, ddy), expected)


def test_masked_gradients_are_none_and_cost_nothing():
    x = random((3, 3))
    for op, extra, count in [(ops.matmul_v2_grad, (), 2), (ops.matmul_v2_grad_grad, (x, None), 3)]:
        for kept in range(count):
            mask = [i == kept for i in range(count)]
            assert [t is not None for t in op(x, x, x, *extra, mask=mask)] == mask
        assert P.explain(op, x, x, x, *extra, mask=[False] * count) == "no kernel ran"


def test_an_empty_batch_gives_a_zero_gradient(device):
    y = torch.ones(3, 3, device=device, requires_grad=True)
    out = P.matmul(torch.ones(0, 3, 3, device=device), y)
    assert out.shape == (0, 3, 3)
    assert_close(torch.autograd.grad(out.sum(), y)[0], torch.zeros_like(y))


def test_the_second_derivative_of_a_complex_product_has_its_conjugate():
    one = torch.ones(1, 1, dtype=torch.complex64)
    assert ops.matmul_v2_grad_grad(one, one, one, ddx=1j * one)[1].item() == -1j


def test_an_expanded_operand_gets_a_gradient_for_each_element(device):
    y = random((1, 3, 3), device=device).expand(5, 3, 3).requires_grad_()
    x, dout = random((5, 3, 3), device=device), random((5, 3, 3), device=device)
    assert_close(torch.autograd.grad(P.matmul(x, y), y, dout)[0], x.mT @ dout)


def test_a_sparse_cotangent(device_type):
    x = random((3, 3), device=device_type, requires_grad=True)
    index = torch.tensor([[0], [2], [1]], device=device_type)
    for f in (lambda x: P.matmul(x, x), lambda x: P.multiply(x, x), P.linalg.inv):
        outs = [f(x).gather(1, index, sparse_grad=sparse).sum() for sparse in (True, False)]
        assert_close(*(torch.autograd.grad(out, x) for out in outs))
