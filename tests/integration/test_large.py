"""Each primitive on more than 2^31 elements, forward and backward. `make test-large` runs these.

The operands repeat with a period that is prime, so a wrapped offset would read other values, and
every element of a result is compared.
"""

import os

import pytest
import torch
from torch.autograd import grad

import torch_paddle_ops as P

from ..helpers import ops, random
from ..linalg.samples import well_conditioned
from ..linalg.spectra import samples as spectra
from ..linalg.systems.samples import ONE_OF_EACH, OPERATORS, SOLVES, check, operands

pytestmark = pytest.mark.skipif(not os.environ.get("LARGE"), reason="needs 20 GB: make test-large")
PERIOD = 1009


def repeated(period):
    """Copies of `period` along its first axis, with more than 2^31 elements in all."""
    count = 2**31 // period.numel() + 3
    return period.expand(count, *period.shape).contiguous().flatten(0, 1)


def assert_repeats(tensor, period):
    periods = tensor.detach().unflatten(0, (-1, len(period)))
    for piece in periods.split(2**26 // period.numel() + 1):
        assert torch.equal(piece, period.to(piece).expand_as(piece))


def small_integers(*shape, device):
    return torch.randint(-3, 4, shape, device=device).bfloat16()


@pytest.mark.parametrize(("m", "k"), [(2, 2), (1, 3), (1, 100), (3, 40), (14, 14)])
def test_a_batch_of_products(m, k, device_type):
    a, g = (small_integers(PERIOD, m, n, device=device_type) for n in (k, m))
    x = repeated(a)
    count = len(x) // PERIOD
    out = P.matmul(x, x, transpose_y=True)
    assert_repeats(out, a.float() @ a.float().mT)
    out.unflatten(0, (count, PERIOD)).copy_(g)
    dx, _ = ops.matmul_v2_grad(x, x, out, False, True, [True, False])
    assert_repeats(dx, g.float() @ a.float())


@pytest.mark.parametrize("k", [4, 24])
def test_a_shared_weight_and_its_gradient(k, device_type):
    a, w = small_integers(PERIOD, k, device=device_type), small_integers(k, k, device=device_type)
    x = repeated(a)
    out = P.matmul(x, w)
    assert_repeats(out, a.float() @ w.float())
    dx, dw = ops.matmul_v2_grad(x, w, x)
    assert_repeats(dx, a.float() @ w.float().T)
    expected = len(x) // PERIOD * (a.double().T @ a.double())
    torch.testing.assert_close(
        dw.double(), expected, rtol=2**-7, atol=2**-14 * expected.max().item()
    )


def test_one_long_sum(device_type):
    x = torch.zeros(2**31 + 1001, dtype=torch.bfloat16, device=device_type)
    x[[0, 2**30, 2**31 - 1, 2**31, -1]] = torch.tensor([1.0, 2, 3, 4, 5]).to(x)
    out = P.dot(x.requires_grad_(), x.detach())
    assert out.item() == 55 and torch.equal(grad(out, x)[0], x.detach())


@pytest.mark.parametrize("other", [(3,), (), (PERIOD, 1)], ids=str)
def test_a_broadcast_map(other, device_type):
    a, y = small_integers(PERIOD, 3, device=device_type), small_integers(*other, device=device_type)
    x = repeated(a).unflatten(0, (-1, PERIOD)).requires_grad_()
    out = P.multiply(x, y.requires_grad_())
    assert_repeats(out.flatten(0, 1), a * y.detach())
    dx, dy = grad(out, (x, y), x.detach())
    assert_repeats(dx.flatten(0, 1), a * y.detach())
    expected = len(x) * a.double().square().sum_to_size(other)
    torch.testing.assert_close(dy.double(), expected, rtol=2**-7, atol=0)


@pytest.mark.parametrize("n", [1, 3, 24])
def test_factorisations(n, device_type):
    a = well_conditioned((PERIOD, n, n), torch.bfloat16, device_type)
    assert_repeats(P.compat.slogdet(repeated(a))[1], P.compat.slogdet(a)[1])


@pytest.mark.parametrize("n", [8, 24])
def test_the_gradient_of_factorisations(n, device_type):
    """The inverses and the gradient are the large tensors here."""
    a = well_conditioned((PERIOD, n, n), torch.float32, device_type).requires_grad_()
    g = random(PERIOD, torch.float32, device_type)
    x = a.detach().expand(2**31 // a.numel() + 3, -1, -1, -1).requires_grad_()
    (dx,) = grad(P.compat.slogdet(x)[1], x, g.expand(x.shape[:2]))
    assert_repeats(dx.flatten(0, 1), grad(P.compat.slogdet(a)[1], a, g)[0])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_systems(name, device_type):
    given = operands(name, [PERIOD], 4, 1 if name in SOLVES else 4, torch.bfloat16, device_type)
    count = 2**31 // given[0].numel() + 3
    copies = [x.expand(count, *x.shape).contiguous().flatten(0, 1) for x in given]
    results = (OPERATORS[name].results(*inputs) for inputs in (copies, given))
    for large, small in zip(*results, strict=True):
        assert_repeats(large, small)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_ten_million_systems_and_their_gradients(name, device_type):
    given = operands(name, [PERIOD], 3, 3, torch.float32, device_type)
    found = []
    for count in (10_000, 1):
        leaves = [x.repeat(count, 1, 1).requires_grad_() for x in given]
        results = OPERATORS[name].results(*leaves)
        found.append([*results, *grad(results, leaves, [t.detach() for t in results])])
    for large, small in zip(*found, strict=True):
        periods = large.detach().unflatten(0, (-1, PERIOD))
        assert_repeats(large, periods[0])
        torch.testing.assert_close(periods[0], small)


@pytest.mark.parametrize("name", ["eigvalsh", "pinv"])
def test_spectra(name, device_type):
    x = spectra.operand(name, [PERIOD], 4, 4, torch.bfloat16, device_type)
    ours = spectra.OPERATORS[name].ours
    assert_repeats(ours(repeated(x)), ours(x))


@pytest.mark.parametrize("name", spectra.ONE_OF_EACH)
def test_ten_million_spectra_and_their_gradients(name, device_type):
    x, found = spectra.operand(name, [PERIOD], 3, 3, torch.float32, device_type), []
    for count in (10_000, 1):
        leaf = x.repeat(count, 1, 1).requires_grad_()
        results = spectra.OPERATORS[name].results(leaf)
        found.append([*results, *grad(results, leaf, [t.detach().cos() for t in results])])
    for large, small in zip(*found, strict=True):
        periods = large.detach().unflatten(0, (-1, PERIOD))
        torch.testing.assert_close(periods, small.detach().expand_as(periods))


@pytest.mark.parametrize("n", [3, 32])
@pytest.mark.parametrize("name", ["solve", "upper", "cholesky_solve"])
def test_a_million_right_hand_sides_for_two_matrices(name, n, device_type):
    check(name, operands(name, [2], n, 1_000_003, torch.float32, device_type))
