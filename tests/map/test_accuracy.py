"""The rounding errors of powers, remainders and summed gradients.

On the CPU, ordinary operands of a power or a remainder take a vectorised path and the others a
scalar one, so these tests cover the whole range.
"""

import math

import numpy as np
import pytest
import torch
from torch import tensor
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import name_of, random, using_threads

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on overflow and NaN
real_dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
COUNT = 20_011


def signed(count):
    return torch.rand(count, dtype=torch.float64) * 2 - 1


@real_dtypes
@pytest.mark.parametrize("spread", [1e-4, 0.4, 5, None])
def test_a_power_is_within_one_unit_in_the_last_place(dtype, spread, cpu):
    reach = math.log(torch.finfo(dtype).max)
    x = (signed(COUNT) * (spread or reach)).exp().to(dtype)
    y = (signed(COUNT) * 1.05 * reach / x.log()).nan_to_num(posinf=1, neginf=1).to(dtype)
    exact = np.power(x.numpy().astype(np.longdouble), y.numpy())
    rounded, ours = exact.astype(x.numpy().dtype), P.pow(x, y).numpy()
    assert ((ours == rounded) | (abs(ours - exact) < np.spacing(rounded))).all()


def assert_same(actual, expected):
    assert_close(actual.cpu(), torch.as_tensor(expected), rtol=0, atol=0, equal_nan=True)


@real_dtypes
def test_whole_powers_are_exact(dtype, cpu):
    limit = 2 / torch.finfo(dtype).eps
    cases = [(x, y, x**y) for x in range(-300, 300) for y in range(53) if abs(x**y) <= limit]
    x, y, expected = torch.tensor(cases, dtype=dtype).T.contiguous()
    assert_same(P.pow(x, y), expected)
    roots = torch.arange(2000, dtype=dtype)
    assert_same(P.pow(roots * roots, torch.full_like(roots, 0.5)), roots)


def edge_pairs(dtype):
    info = torch.finfo(dtype)
    sizes = [0, info.tiny / 4, info.tiny, 0.5, 1, 2, 2.5, 3, 1 / info.eps - 1, info.max, math.inf]
    values = torch.tensor([*sizes, math.nan], dtype=dtype)
    return torch.cartesian_prod(*[torch.cat([values, -values])] * 2).T.contiguous()


@real_dtypes
def test_powers_and_their_gradients_at_the_edges(dtype, cpu):
    x, y = edge_pairs(dtype)
    expected = torch.tensor(np.power(x.numpy().astype(np.longdouble), y.numpy()).astype(float))
    close = {"rtol": 4 * torch.finfo(dtype).eps, "atol": 0, "equal_nan": True}
    ours = P.pow(x.requires_grad_(), y.requires_grad_())
    assert_close(ours, expected.to(dtype), **close)
    assert_same(ours.signbit() & (ours == 0), expected.signbit() & (ours == 0))
    gradients = [torch.autograd.grad(power.sum(), (x, y)) for power in (ours, torch.pow(x, y))]
    assert_close(*gradients, **close)


@real_dtypes
def test_a_power_does_not_depend_on_its_neighbours(dtype, cpu):
    x, y = (signed(COUNT) * 3).exp().to(dtype), (signed(COUNT) * 9).to(dtype)
    among_zeros = x * (torch.arange(COUNT) % 2)
    assert_same(P.pow(among_zeros, y)[1::2], P.pow(x, y)[1::2])


@real_dtypes
def test_float_divmod_is_numpys(dtype, device):
    digits = -math.log2(torch.finfo(dtype).eps)
    y = ((signed(COUNT) * 20).exp() * signed(COUNT).sign()).to(dtype)
    quotients = (signed(COUNT) * (digits + 3)).exp2() * signed(COUNT).sign()
    multiples = (y * (2 * quotients).round() / 2).to(dtype)
    beside = [multiples.nextafter(multiples * factor) for factor in (0, 1, 2)]
    for a, b in [*((x, y) for x in [*beside, (y * quotients).to(dtype)]), edge_pairs(dtype)]:
        whole, rest = map(torch.tensor, np.divmod(a.numpy(), b.numpy()))
        ours = P.divmod(a.to(device), b.to(device))
        assert_same(ours[1], rest)
        assert_close(ours[0].cpu(), whole, rtol=2 * torch.finfo(dtype).eps, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=name_of)
def test_integer_divmod_is_numpys(dtype, device):
    info = torch.iinfo(dtype)
    sizes = {2**bits + step for bits in range(info.bits - 1) for step in (-1, 0, 1)} - {0}
    values = torch.tensor([info.min, info.max, *sizes, *(-size for size in sizes)], dtype=dtype)
    x, y = torch.cartesian_prod(values, values).T.contiguous()
    whole, rest = np.divmod(x.numpy(), y.numpy())
    assert_same(P.floor_divide(x.to(device), y.to(device)), whole)
    assert_same(P.remainder(x.to(device), y.to(device)), rest)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_remainders_are_exact_beside_whole_quotients(dtype, device):
    y = random((20_000,), dtype)
    x = y * (10 ** (8 * torch.rand_like(y))).round() * random(y.shape, dtype).sign()
    assert torch.equal(
        P.remainder(x.to(device), y.to(device)).cpu(), tensor(np.remainder(x.numpy(), y.numpy()))
    )


def test_a_long_sum_is_accurate_and_has_the_same_bits_on_any_number_of_threads(device):
    x, y = (
        torch.full((3_000_000, 3), 0.1, device=device),
        torch.ones(3, device=device, requires_grad=True),
    )
    assert_close(grad(P.add(x, y), y, x)[0], torch.full_like(y, 3e5), rtol=2e-6, atol=0)
    x.normal_()
    first = grad(P.add(x, y), y, x)[0]
    with using_threads(1):
        assert torch.equal(grad(P.add(x, y), y, x)[0], first)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.complex64])
@pytest.mark.parametrize(("outer", "inner"), [(1, 1), (1, 3), (1, 20), (5, 1)])
def test_a_sum_of_any_length_has_each_term_once(dtype, outer, inner, device):
    """Whole numbers add up exactly, in any order."""
    unit = 1 + 2j if dtype.is_complex else 1
    for length in [*range(2, 70), 127, 129, 257, 511, 513, 1023, 1025, 2049, 8191, 20_001]:
        g = torch.randint(-9, 10, (outer, 3, length, inner), device=device).to(dtype) * unit
        expected = g.to(torch.promote_types(dtype, torch.float64)).sum((0, 2)).to(dtype)
        x = torch.ones(3, 1, inner, dtype=dtype, device=device, requires_grad=True)
        for function in (P.add, P.multiply):
            (actual,) = grad(function(x, torch.ones_like(g)), x, g)
            assert torch.equal(actual[:, 0], expected), length


def test_results_have_the_same_bits_whether_or_not_the_threads_caches_hold_them(device):
    x, y = (torch.randn(shape, device=device).requires_grad_() for shape in [(9000, 5, 3), (5, 1)])
    g, results = torch.randn_like(x), []
    for count in (1, 16):
        with using_threads(count), _thresholds.limits(device, uncached_bytes=x.nbytes // 2):
            out = P.divide(x, y)
            results.append((out, *grad(out, (x, y), g)))
    assert_close(results[0][0], x / y)
    assert all(map(torch.equal, *results))
