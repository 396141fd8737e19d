"""Singular and nearly singular matrices: their values, and their derivatives of each order."""

import itertools
import math
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import PRECISE, name_of, precise, random, rerouted
from .samples import logarithm, well_conditioned

INF = math.inf


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 8, 19, 33])
def test_a_repeated_row_is_singular_to_every_function(n, dtype, device):
    x, order, each = random((200, n, n), dtype), torch.rand(200, n).argsort(-1), range(200)
    x[100:] *= torch.logspace(-4, 4, n)
    factors = torch.tensor([1, 1, -1, 2], dtype=dtype).repeat(50).unsqueeze(-1)
    x[each, order[:, 0]] = factors * x[each, order[:, 1]]
    for matrices in (x.to(device), x.to(device).mT.contiguous().mT):
        sign, log = P.compat.slogdet(matrices.requires_grad_())
        assert (
            sign.eq(0).all() and log.eq(-INF).all() and P.slogdet(matrices.detach())[0].eq(0).all()
        )
        assert grad(log.sum(), matrices)[0].isnan().all() and P.linalg.inv(matrices).isnan().all()
        assert P.linalg.det(matrices).eq(0).all() and P.linalg.det(matrices.detach()).eq(0).all()
        with P.accelerate() as report:
            assert torch.linalg.slogdet(matrices).sign.eq(0).float().mean() > 0.95
        assert rerouted(report) == {"slogdet"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("n", [2, 6, 35])
def test_a_singular_matrix_gives_nan_only_in_gradients_that_depend_on_it(n, dtype, device, kernel):
    identity = torch.eye(n, dtype=dtype, device=device)
    x = torch.stack([identity, 0 * identity, torch.ones_like(identity)]).requires_grad_()
    only_first = torch.stack([identity, 0 * identity, 0 * identity])
    for f, signs in [
        (lambda x: logarithm(x).real, (1, -1, 2)),
        (lambda x: P.linalg.inv(x).diagonal(0, -2, -1).sum(-1).real, (-1, 2, -6)),
    ]:
        value = f(x)[0]
        for factor in signs:
            (slope,) = grad(value, x, create_graph=True)
            assert_close(slope, factor * only_first)
            value = (slope * identity).sum().real
        (slope,) = grad(f(x).sum(), x)
        assert_close(slope[0], signs[0] * identity)
        assert slope[1:].isnan().all()
    assert P.linalg.inv(x)[1:].isnan().all()


def test_forward_mode_at_a_singular_matrix():
    x = torch.stack([torch.eye(2), torch.zeros(2, 2)])
    slopes = func.jacfwd(logarithm)(x)
    assert_close(slopes[:, 0], x)
    assert slopes[0, 1].eq(0).all() and slopes[1, 1].isnan().all()
    for outer, inner in itertools.product((func.jacfwd, func.jacrev), repeat=2):
        first = outer(inner(lambda x: logarithm(x)[0]))(x)
        assert first[0, 0, 0, 0, 0, 0] == -1 and first[1].eq(0).all() and first.isfinite().all()
        second = outer(inner(lambda x: logarithm(x)[1]))(x)
        assert second[1, :, :, 1].isnan().all()
        third = outer(inner(lambda x: P.linalg.inv(x).sum((-2, -1))))(x)
        assert third[0].isfinite().all() and third[1, 1, :, :, 1].isnan().all()


def cofactors_from_minors(x):
    x, n = precise(x).numpy(), x.shape[-1]
    minors = [[np.delete(np.delete(x, i, 0), j, 1) for j in range(n)] for i in range(n)]
    signs = (-1) ** np.add.outer(range(n), range(n))
    return torch.tensor(signs * np.linalg.det(np.array(minors))).conj()


@pytest.mark.parametrize("dtype", [torch.float32, *PRECISE], ids=name_of)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 26])
def test_the_gradient_of_a_singular_determinant_is_its_cofactors(n, dtype, device, kernel):
    regular = well_conditioned((n, n), dtype)
    shift = torch.eye(n, dtype=dtype).roll(1, 0).tril()  # every diagonal entry is zero
    batch = [regular, shift, shift.T, 0 * regular, regular[[0, *range(n - 1)]]]
    for lines in ([0], [n // 2], [n - 1], [0, n - 1]):
        batch += [regular.index_fill(axis, torch.tensor(lines), 0) for axis in (0, 1)]
    x = torch.stack(batch).to(device).requires_grad_()
    (actual,) = grad(P.linalg.det(x).real.sum(), x)
    expected = torch.stack([cofactors_from_minors(matrix) for matrix in x])
    assert_close(precise(actual), expected, rtol=0, atol=100 * n * torch.finfo(dtype).eps)


def by_definition(x):
    """The determinant as a sum over permutations, which is a polynomial at any matrix."""
    orders = torch.tensor(list(itertools.permutations(range(len(x)))))
    signs = torch.eye(len(x), dtype=x.dtype)[orders].det()
    return signs @ math.prod(x[i, columns] for i, columns in enumerate(orders.T))


def hard_for_cofactors(n, dtype):
    pose, graded = torch.eye(n), torch.ones(n)
    pose[0, -1], graded[0], graded[-1] = 400, 1e-3, 1e3
    low_ranks = [random((n, rank), dtype) @ random((rank, n), dtype) for rank in (n - 1, n - 2)]
    tiny = [torch.tensor([1.0] * (n - 1) + [1e-20]).diag(), 1e-9 * random((n, n), dtype)]
    exact = [
        torch.ones(n, n),
        torch.eye(n).roll(1, 0).tril(),
        torch.eye(n).triu().roll(2, 0).tril(-2),
    ]
    return [x.to(dtype) for x in (pose, graded.diag(), *low_ranks, *tiny, *exact)]


@pytest.mark.parametrize("dtype", [torch.float32, *PRECISE], ids=name_of)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_higher_derivatives_of_det_are_right_at_any_matrix(n, dtype, device):
    def orders(det, x, directions):
        x = x.clone().requires_grad_()
        slope = grad(det(x).real, x, create_graph=True)[0]
        for direction in directions[: n - 1]:
            slope = grad(slope, x, direction.to(x), create_graph=True)[0]
            yield precise(slope)

    for x in hard_for_cofactors(n, dtype):
        directions = random((2, n, n), dtype)
        exact = list(orders(by_definition, precise(x), directions))
        for actual, expected in zip(
            orders(P.linalg.det, x.to(device), directions), exact, strict=True
        ):
            size = max(expected.abs().max(), x.abs().max().clamp(max=1) ** (n - 2))
            allowed = 100 * n * torch.finfo(dtype).eps * size
            assert_close(actual, expected, rtol=0, atol=allowed + torch.finfo(dtype).tiny)


def test_the_hessian_of_det_with_and_without_kernels(device_type):
    for x in hard_for_cofactors(5, torch.float64):
        expected = func.jacrev(func.jacrev(by_definition))(x)
        for kernels in (nullcontext(), _native.without_kernels()):
            with kernels:
                actual = func.hessian(P.linalg.det)(x.to(device_type))
            assert_close(actual.cpu(), expected, rtol=0, atol=1e-12 * max(1, expected.abs().max()))


@pytest.mark.parametrize("n", [40, 130, 300])
def test_the_second_derivative_of_a_large_singular_det(n, device_type):
    """The derivative has a closed form where x is a rotation with one column set to zero."""
    q, v = torch.linalg.qr(random((n, n)))[0], random((n, n))
    x = (q * torch.arange(n).ne(3)).to(device_type).requires_grad_()
    slope = grad(P.linalg.det(x), x, create_graph=True)[0]
    turned, expected = q.T @ v, torch.zeros(n, n, dtype=torch.float64)
    expected[3], expected[:, 3] = -turned[:, 3], -turned[3]
    expected.diagonal().fill_(turned[3, 3])[3] = turned.trace() - turned[3, 3]
    assert_close(grad(slope, x, v.to(x))[0].cpu(), q.det() * q @ expected)
