"""The rounding errors of products: how large they are, and that they repeat bit for bit."""

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import COMPLEXES, FLOATS, allowing_tf32, name_of, ops, random, using_threads
from .samples import Sample


def test_a_long_matmul_keeps_its_accuracy(device):
    x = torch.full((30_000_000,), 0.1, device=device)
    for ones in (torch.ones_like(x), x.new_ones(()).expand(x.shape)):
        assert P.matmul(x, ones).item() == pytest.approx(3e6, rel=1e-6)


def test_a_long_dot_keeps_its_accuracy(device):
    x = torch.full((30_000_000,), 0.1, device=device)
    assert abs(P.dot(x, torch.ones_like(x)).item() / 3e6 - 1) < 1e-6


@pytest.mark.parametrize(
    "sample",
    [
        Sample((999, 4, 4), (999, 4, 4)),
        Sample((99999, 4), (4, 4)),
        Sample((300, 1, 4, 4), (300, 4, 4)),
    ],
    ids=str,
)
def test_small_transforms_ignore_tf32(sample, cuda):
    with allowing_tf32():
        sample.check(*sample.operands(torch.float32, cuda))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
def test_a_small_product_has_the_same_bits_in_any_batch(dtype, device):
    for m, k, n in [(2, 2, 2), (3, 3, 3), (4, 4, 1), (1, 6, 6), (5, 7, 3), (8, 8, 8)]:
        x, y = random((1000, m, k), dtype, device), random((1000, k, n), dtype, device)
        batched = P.matmul(x, y)
        for i in (0, 517, 999):
            alone = P.matmul(x[i], y[i])
            assert torch.equal(alone, batched[i])
            assert torch.equal(alone, P.matmul(x, y[i])[i])
            assert torch.equal(alone, P.matmul(x[i], y)[i])


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
def test_a_small_product_has_the_same_bits_if_both_operands_are_broadcast(dtype, device):
    for m, k, n in [(3, 3, 3), (8, 8, 1), (1, 8, 8), (5, 7, 3), (8, 8, 8)]:
        for left, right in [(1100, 2), (2, 1100), (40, 40), (300, 9)]:
            x, y = random((left, 1, m, k), dtype, device), random((right, k, n), dtype, device)
            assert torch.equal(P.matmul(x, y)[-1, -1], P.matmul(x[-1, 0], y[-1])), (m, k, n, left)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
def test_a_small_product_has_the_same_bits_from_a_specialised_kernel(dtype, cuda):
    for m, k, n in [(3, 3, 3), (4, 4, 4), (1, 8, 1), (7, 5, 8)]:
        x, y = random((3000, m, k), dtype, cuda), random((3000, k, n), dtype, cuda)
        with _thresholds.limits(cuda, specialised_bytes=_thresholds.NEVER):
            generic = P.matmul(x, y)
        with _thresholds.limits(cuda, specialised_bytes=0):
            assert torch.equal(P.matmul(x, y), generic)


def test_bits_do_not_depend_on_the_number_of_threads(device):
    for shapes in [
        ((100000, 4), (4, 4)),
        ((9000, 40), (40, 50)),
        ((3000,), (3000, 300)),
        ((400, 700), (700, 200)),
    ]:
        x, y = (random(shape, torch.float32, device) for shape in shapes)
        dout, results = torch.randn_like(x @ y), []
        for count in (1, 2, 3):
            with using_threads(count):
                results.append((P.matmul(x, y), *ops.matmul_v2_grad(x, y, dout)))
        assert_close(results[1:], results[:2], rtol=0, atol=0)
