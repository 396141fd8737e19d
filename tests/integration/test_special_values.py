"""Signed zeros, infinities, NaN and the ends of each range, by every route."""

import cmath
import itertools
from fractions import Fraction

import pytest
import torch
from torch import tensor
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..differential import special_values
from ..differential.special_values import DTYPES, ROUTES
from ..helpers import COMPLEXES, name_of


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_eager(dtype, device):
    for seed in range(4):
        assert special_values.faults(seed, "eager", dtype, device) == ([], [])


def check_route(route, dtype, device):
    ours, shared = special_values.faults(0, route, dtype, device)
    assert not ours, "\n".join(ours)
    if shared:
        pytest.xfail(f"plain torch code has these faults too: {'; '.join(shared)}")


@pytest.mark.parametrize(
    ("route", "dtype"),
    [
        *itertools.product(["inductor"], [torch.float32, torch.float64, torch.bfloat16]),
        *itertools.product(["lowered"], [torch.float32, torch.float64, torch.float16, torch.int64]),
    ],
    ids=name_of,
)
def test_compiled_and_lowered(route, dtype, device_type):
    check_route(route, dtype, device_type)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64], ids=name_of)
def test_onnxruntime(dtype):
    check_route("onnxruntime", dtype, "cpu")


@pytest.mark.parametrize("number", [0.0, 1e-40])
def test_onnx_drops_no_constant_term(number):
    x = tensor([-0.0, 1e-40])
    (actual,) = ROUTES["onnxruntime"](lambda x, _: [P.add(x, number)], [x, x.clone()])
    assert torch.equal(actual.view(torch.int32), (x + number).view(torch.int32))


@pytest.mark.xfail(raises=AssertionError, reason="torch's exporter takes 0.0 and -0.0 for one")
@pytest.mark.parametrize("multiply", [torch.mul, P.multiply], ids=["torch", "P"])
def test_onnx_keeps_both_zeros(multiply):
    def program(x, y):
        return [multiply(x, 0.0), multiply(y, -0.0)]

    results = ROUTES["onnxruntime"](program, [torch.ones(2), torch.ones(2)])
    assert [t[0].signbit() for t in results] == [False, True]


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
def test_the_second_derivative_of_a_quotient_likewise(x, y, device_type):
    x, y = tensor(x, device=device_type).float(), tensor(y, device=device_type)
    expected = (2 * x.double() / y.double() ** 3).float()
    for outer, inner in itertools.product([torch.func.jacrev, torch.func.jacfwd], repeat=2):
        assert_close(outer(inner(lambda y: P.divide(x, y)))(y), expected, rtol=1e-5, atol=0)


def test_the_gradient_of_lerp_likewise(device):
    weight = tensor(0.5, device=device, requires_grad=True)
    out = P.lerp(tensor(-3e38, device=device), tensor(3e38, device=device), weight)
    assert out == 0 and grad(out, weight, weight / 2)[0] == tensor(1.5e38)


def exactly(formula, x, y):
    """For the parts of two complex numbers."""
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
