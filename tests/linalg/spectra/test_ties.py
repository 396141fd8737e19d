"""Derivatives at and near repeated values. The references never find an eigenvector: they are
Newton's iterations and `torch.matrix_exp`, differentiated by torch."""

import math

import pytest
import torch
from torch import func
from torch.autograd import grad
from torch.testing import assert_close

from ...helpers import PRECISE, name_of, precise, random
from .samples import FUNCTIONS, OPERATORS, L, basis, hermitian_part, smooth

TIES = {
    "identity": [1, 1, 1],
    "pair": [2, 2, 0.5],
    "near": [2, 2 + 1e-9, 2 - 1e-5],
    "spread": [1, 1.05, 1.4],
    "two pairs": [3, 3, 0.7, 0.7, 0.7 + 1e-14],
}


def newton_root(x):
    """Denman and Beavers's iteration gives the root and its inverse."""
    y, z = x, torch.eye(x.shape[-1], dtype=x.dtype)
    for _ in range(9):
        y, z = (y + z.inverse()) / 2, (z + y.inverse()) / 2
    return y, z


def newton_polar(x):
    r = x / 2
    for _ in range(16):
        r = 1.5 * r - 0.5 * r @ r.mH @ r
    return r, r.mH @ x


def series_log(x):
    eye = torch.eye(x.shape[-1], dtype=x.dtype)
    power = z = (x - eye) @ (x + eye).inverse()
    total, square = z, z @ z
    for k in range(3, 70, 2):
        power = power @ square
        total = total + power / k
    return 2 * total


REFERENCES = {
    "sqrt": lambda x: newton_root(hermitian_part(x))[:1],
    "rsqrt": lambda x: newton_root(hermitian_part(x))[1:],
    "log": lambda x: (series_log(hermitian_part(x)),),
    "exp": lambda x: (torch.matrix_exp(hermitian_part(x).contiguous()),),
    "polar": newton_polar,
    "tall polar": newton_polar,
    "pinv": lambda x: (x.inverse(),),
}


def with_ties(name, ties, dtype):
    """One diagonal matrix, whose ties are exact, and one that is turned."""
    values = torch.tensor(TIES[ties], dtype=torch.float64)
    n = len(values)
    m = n + 2 * (name == "tall polar")
    left = basis((m, n), dtype)
    right = left if name in FUNCTIONS else basis((n, n), dtype)
    return torch.stack([torch.eye(m, n) * values, left * values @ right.mH]).to(dtype)


def weighted(results, weights):
    return sum((t * w.to(t)).real.sum() for t, w in zip(results, weights, strict=True))


def reverse_derivatives(function, x, weights, directions):
    """The gradient, and then those of its products with one direction after another."""
    x, found = x.detach().requires_grad_(), []
    total = weighted(function(x), weights)
    for direction in directions:
        found += grad(total, x, create_graph=direction is not directions[-1])
        total = (found[-1].conj() * direction.to(x)).real.sum()
    return found


def forward_derivative(function, x, directions):
    for direction in directions:

        def function(x, inner=function, direction=direction):
            return func.jvp(inner, (x,), (direction.to(x),))[1]

    return function(x)


@pytest.mark.parametrize("dtype", [torch.float32, *PRECISE], ids=name_of)
@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("name", REFERENCES)
def test_derivatives_in_both_modes(name, ties, dtype, device):
    given = with_ties(name, ties, dtype)
    x, exact, ours = given.to(device), precise(given), smooth(name.removeprefix("tall "))
    directions = [random(x.shape, exact.dtype) for _ in range(2 if name in ("log", "exp") else 3)]
    weights = [random(t.shape, exact.dtype) for t in REFERENCES[name](exact)]
    expected = reverse_derivatives(REFERENCES[name], exact, weights, directions)
    found = reverse_derivatives(ours, x, weights, directions)
    found += reverse_derivatives(ours, x, weights, directions[:1])  # which records no graph
    expected.append(expected[0])
    for order in range(1, len(directions) + 1):
        changes = forward_derivative(ours, x, directions[:order])
        found.append(weighted(map(precise, changes), weights))
        expected.append((expected[order - 1].conj() * directions[order - 1]).real.sum())
    for a, b in zip(found, expected, strict=True):
        size = max(10, b.abs().max().item()) * (10 if b.dim() == 0 else 1)
        assert_close(precise(a), b.detach(), rtol=0, atol=100 * torch.finfo(dtype).eps * size)


@pytest.mark.parametrize("name", REFERENCES)
def test_mixed_modes_and_each_path(name, device, path):
    x = with_ties(name, "pair", torch.float64)[0]

    def loss(function):
        return lambda x: sum(t.sin().sum() for t in function(x))

    expected = func.jacrev(func.jacrev(loss(REFERENCES[name])))(x)
    ours = loss(smooth(name.removeprefix("tall ")))
    for outer, inner in [(func.jacfwd, func.jacrev), (func.jacrev, func.jacfwd)]:
        assert_close(outer(inner(ours))(x.to(device)).cpu(), expected)


@pytest.mark.parametrize("name", ["sqrt", "rsqrt", "polar"])
def test_a_fourth_derivative(name):
    x = with_ties(name, "pair", torch.float64)
    directions = [random(x.shape) for _ in range(4)]
    weights = [random(t.shape) for t in REFERENCES[name](x)]
    pair = smooth(name), REFERENCES[name]
    assert_close(*(reverse_derivatives(f, x, weights, directions)[-1] for f in pair))


@pytest.mark.parametrize("name", ["log", "exp"])
def test_a_third_derivative_raises(name):
    x = with_ties(name, "pair", torch.float64)
    with pytest.raises(NotImplementedError, match=f"matrix_{name}h: only its first and second"):
        reverse_derivatives(smooth(name), x, [x], [x, 2 * x, 3 * x])
    with pytest.raises(NotImplementedError, match=f"matrix_{name}h: only its first and second"):
        forward_derivative(smooth(name), x, [x] * 3)


def slopes(loss, x):
    """By the fused kernel, and by the formula that is recorded."""
    x = x.detach().requires_grad_()
    return [grad(loss(x), x, create_graph=records)[0].detach() for records in (False, True)]


@pytest.mark.parametrize("values", [[2, 1, 0], [1, 1, 0], [3, 3, -1]], ids=str)
def test_a_rotation_of_a_flat_or_reflected_body_has_a_derivative(values, device, path):
    x = torch.tensor(values, dtype=torch.float64, device=device).diag()
    assert torch.autograd.gradcheck(smooth("rotation"), x.requires_grad_(), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(smooth("rotation"), x, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_where_there_is_no_derivative_it_is_nan(dtype, device, path):
    def diagonal(*values):
        return torch.tensor(values, dtype=dtype, device=device).diag()

    weights = random((3, 3), dtype, device)
    for name, x in [
        ("rotation", diagonal(2, 1, -1)),
        ("polar", diagonal(1, 0, 0)),
        ("polar", torch.ones_like(weights)),
        ("sqrt", diagonal(1, 1, 0)),
    ]:
        found = slopes(lambda x, name=name: (OPERATORS[name].results(x)[0] * weights).sum(), x)
        found.append(func.jvp(smooth(name), (x,), (weights,))[1][0])
        assert all(slope.isnan().any() for slope in found), (name, x)


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_a_loss_of_the_values_has_a_gradient_at_ties(dtype, device, path):
    eye = torch.eye(5, 4, dtype=dtype, device=device)
    for x in (eye, 0 * eye, eye * torch.tensor([2, 2, 0, 0], device=device)):
        for loss, given in [
            (lambda x: L.eigvalsh(x).square().sum(), x[:4]),
            (lambda x: L.eigh(x)[0].square().sum() + 0 * L.eigh(x)[1].real.sum(), x[:4]),
            (lambda x: L.svdvals(x).square().sum(), x),
            (lambda x: L.svd(x, True)[1].square().sum() + 0 * L.svd(x, True)[0].real.sum(), x),
        ]:
            assert_close(slopes(loss, given), [2 * given] * 2)
            assert_close(func.jvp(loss, (given,), (given,))[1], 2 * given.abs().square().sum())


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
def test_a_vector_has_a_gradient_though_the_others_tie(dtype, device, path):
    """The normal of a flat, round patch."""
    x = torch.tensor([1, 1, 0], dtype=dtype, device=device).diag()
    weights, change = random((3,), device=device), 1e-7 * random((3, 3), dtype, device)
    for normal in (lambda x: L.eigh(hermitian_part(x))[1][:, 0], lambda x: L.svd(x)[2][2]):

        def loss(x, normal=normal):
            return (normal(x) * weights).real.sum()

        for slope in slopes(loss, x):
            expected = (loss(x + change) - loss(x - change)) / 2
            assert_close((slope.conj() * change).real.sum(), expected, rtol=1e-5, atol=0)


def test_through_tied_vectors_it_is_nan_and_not_wrong(device, path):
    """Each of these losses is smooth, but its derivative is not one of the vectors'."""
    x, weights = torch.eye(3, device=device), random((3, 3), torch.float32, device)

    def by_eigh(x):
        w, q = L.eigh(x)
        return (q * w.sqrt() @ q.mT * weights).sum()

    def by_svd(x):
        u, _, vh = L.svd(x)
        return (u @ vh * weights).sum()

    for loss in (by_eigh, by_svd):
        assert all(slope.isnan().all() for slope in slopes(loss, x))
        assert math.isnan(func.jvp(loss, (x,), (weights,))[1])


@pytest.mark.parametrize("values", [L.eigvalsh, L.svdvals], ids=["eigvalsh", "svdvals"])
def test_a_second_derivative_of_tied_values_is_nan_and_not_wrong(values, device_type):
    def energy(x):
        return (values(x) - 1).square().sum()

    for outer in (func.jacrev, func.jacfwd):
        for inner in (func.jacrev, func.jacfwd):
            hessian = outer(inner(energy))(torch.eye(2, device=device_type))
            assert not hessian[0, 1, 0, 1].isfinite()
