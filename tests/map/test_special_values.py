"""Ties, zeros, infinities, NaN and the ends of each dtype's range."""

import cmath
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from torch import tensor
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..differential.special_values import ROUTES
from ..helpers import COMPLEXES, name_of
from .samples import slopes

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("function", "dx", "dy"),
    [
        (P.maximum, [0.5, 0, 0, 0, 1], [0.5, 0, 0, 0, 0]),
        (P.minimum, [0.5, 0, 0, 0, 0], [0.5, 0, 0, 0, 1]),
        (P.fmax, [1, 0, 1, 1, 1], [0, 1, 0, 0, 0]),
        (P.fmin, [1, 0, 1, 1, 0], [0, 1, 0, 0, 1]),
    ],
)
def test_ties_and_nan(function, dx, dy, device):
    found = slopes(function, [1, NAN, 1, NAN, 2], [1, 1, NAN, NAN, 1], device=device)
    assert [t.tolist() for t in found] == [dx, dy]


def test_powers_at_zero_and_below(device):
    x, y = [0.0, 0, 2, -2], [0.0, 2, 0, 2]
    assert P.pow(tensor(x, device=device), tensor(y, device=device)).tolist() == [1, 0, 1, 4]
    expected = [tensor([0.0, 0, 0, -4]), tensor([0, 0, math.log(2), NAN])]
    assert_close(slopes(P.pow, x, y, device=device), expected, equal_nan=True)
    assert slopes(P.pow, [1 + 0j], [2 + 0j], g=1j, device=device)[0].item() == 2j


def test_integer_edges(device):
    def of(*values, dtype=torch.int64):
        return tensor(values, dtype=dtype, device=device)

    assert P.pow(of(3, 2, 2, 1, -1, -1), of(39, 64, -1, -5, -5, -4)).tolist() == [
        3**39,
        0,
        0,
        1,
        -1,
        1,
    ]
    assert P.legacy.elementwise_div(of(-7), of(2)).item() == -3
    for dtype in (torch.int8, torch.int32, torch.int64):
        x, y = of(torch.iinfo(dtype).min, dtype=dtype), of(-1, dtype=dtype)
        assert [t.item() for t in P.divmod(x, y)] == [x.item(), 0]
        assert P.legacy.elementwise_div(x, y).item() == x.item()
    for function in (P.floor_divide, P.remainder, P.legacy.elementwise_div):
        with pytest.raises(ZeroDivisionError, match="integer division by zero"):
            function(of(1, 2), of(1, 0) if device == "cpu" else 0)
    assert_close(P.divide(of(1, 0), 0).cpu(), tensor([INF, NAN]), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_floor_division_is_pythons(dtype, device):
    values = tensor([0, 1, -1, 0.1, -0.1, 7, 3e20, -1e-20, INF, -INF, NAN], dtype=dtype)
    x, y = values.unsqueeze(1), values
    with np.errstate(all="ignore"):
        expected = [tensor(part) for part in np.divmod(x.numpy(), y.numpy())]
    assert_close([t.cpu() for t in P.divmod(x.to(device), y.to(device))], expected, equal_nan=True)
    assert P.floor_divide(tensor(1, dtype=dtype, device=device), 0.1) == 9


def test_lerp_is_exact_at_both_ends(device):
    x, y = tensor([1e20, 3e38], device=device), tensor([1, -3e38], device=device)
    assert torch.equal(P.lerp(x, y, 1), y) and torch.equal(P.lerp(x, y, 0), x)
    assert slopes(P.lerp, 1.0, 4.0, 0.25, device=device)[2] == 3


def test_complex_division_does_not_overflow_early(device):
    x = tensor([3e30 + 4e30j, 3e-30 + 4e-30j], device=device)
    assert_close(P.divide(x, x), torch.ones_like(x))


def exactly(formula, x, y):
    """Applies a formula to the real and imaginary parts of x and y, in exact arithmetic."""
    parts = formula(*map(Fraction, (x.real, x.imag, y.real, y.imag)))
    return complex(*parts)


def product(a, b, c, d):
    return a * c - b * d, a * d + b * c


def quotient(a, b, c, d):
    return product(a, b, c / (c * c + d * d), -d / (c * c + d * d))


@pytest.mark.parametrize("route", ["eager", "inductor", "lowered"])
@pytest.mark.parametrize("dtype", COMPLEXES, ids=name_of)
def test_complex_numbers_do_not_overflow_on_the_way(dtype, route, device_type):
    info = torch.finfo(dtype)
    most, least, side = info.max, info.tiny * info.eps, info.max**0.5 * (1.02 + 0.4j)
    pairs = {
        "divide": [(0.3 * most, 0.6 * most), (0.9 * most, 2), (1e30, 0.9 * most)],
        "multiply": [(side, side)],
        "pow": [(0.9 * most * (1 + 1j), 0.5), (side, 2), (0.9 * most * (1 - 1j), -0.25)],
    }
    pairs["divide"] = [(x * (1 + 1j), y * (1 - 0.9j)) for x, y in pairs["divide"]]
    pairs["divide"] += [(least * (3 + 5j), least * (7 - 2j))] * (route != "lowered")
    x, y = tensor(list(itertools.chain(*pairs.values())), dtype=dtype).T.contiguous()
    names = [name for name in pairs for _ in pairs[name]]

    def program(x, w):
        return [getattr(P, name)(x, w) for name in pairs]

    results = ROUTES[route](program, [x.to(device_type), y.to(device_type)])
    for i, (name, a, b) in enumerate(zip(names, x.tolist(), y.tolist(), strict=True)):
        if name == "pow" and b != 2:
            expected = cmath.exp(b * (cmath.log(a / 4) + cmath.log(4)))
        else:
            expected = exactly(
                quotient if name == "divide" else product, a, a if name == "pow" else b
            )
        error = results[list(pairs).index(name)][i].item() / 2 - expected / 2
        assert abs(error) <= max(4 * info.eps, 2e-13) * abs(expected / 2), (name, a, b)


@pytest.mark.parametrize("route", ["eager", "inductor"])
def test_the_gradient_of_a_quotient_does_not_overflow_on_the_way(
    route, device_type, fresh_compiler
):
    sizes = [1e-39, 1e-30, 1e-20, 1e-5, 3, 1e20, 1e38]
    g, x, y = torch.cartesian_prod(tensor([0, *sizes]), tensor([0, *sizes]), tensor(sizes)).T
    divide = P.divide if route == "eager" else torch.compile(P.divide, fullgraph=True)
    leaf = y.to(device_type, copy=True).requires_grad_()
    (actual,) = grad(divide(x.to(device_type), leaf), leaf, g.to(device_type))
    expected = (-g.double() * x.double() / y.double() ** 2).float()
    assert_close(actual.cpu(), expected, rtol=1e-5, atol=1e-37)


@pytest.mark.parametrize(("x", "y"), [(1e-30, 1e-20), (0, 1e-39), (1e38, 1e20), (1e-38, 1e-25)])
def test_the_second_derivative_of_a_quotient_does_not_overflow_on_the_way(x, y, device_type):
    x, y = tensor(x, device=device_type).float(), tensor(y, device=device_type)
    expected = (2 * x.double() / y.double() ** 3).float()
    for outer, inner in itertools.product([torch.func.jacrev, torch.func.jacfwd], repeat=2):
        assert_close(outer(inner(lambda y: P.divide(x, y)))(y), expected, rtol=1e-5, atol=0)


def test_the_gradient_of_lerp_does_not_overflow_on_the_way(device):
    weight = tensor(0.5, device=device, requires_grad=True)
    out = P.lerp(tensor(-3e38, device=device), tensor(3e38, device=device), weight)
    assert out == 0 and grad(out, weight, weight / 2)[0] == tensor(1.5e38)
