"""A matrix that is singular, indefinite or not finite spoils only its own result and gradient."""

import itertools
import math

import pytest
import torch
from torch import func
from torch.autograd import grad
from torch.testing import assert_close

from ...helpers import name_of, random
from .samples import ONE_OF_EACH, OPERATORS, SOLVES, L, operands


def faults(name, x):
    """Copies of one matrix, each bad in its own way."""
    n, reads = x.shape[-1], OPERATORS[name].reads(x).bool()
    places = [p for p in itertools.product({0, n // 2, n - 1}, repeat=2) if reads[p]]
    changes = list(itertools.product(places, (math.nan, math.inf, -math.inf)))
    if name.startswith("cholesky") and name not in SOLVES:
        changes += [((i, i), -1) for i in (0, n - 1)]
    elif name not in ("solve", "qr", "qr complete", "qr r") and reads[0, 0]:
        changes += [((i, i), 0) for i in (0, n - 1)]
    bad = x.repeat(len(changes), 1, 1)
    for matrix, (place, value) in zip(bad, changes, strict=True):
        matrix[place] = value
    if name.startswith("qr") or name.startswith("unit"):
        return bad
    repeated = torch.ones_like(x) if name in ("solve", "cholesky") and not x.is_complex() else 0 * x
    return torch.cat([bad, torch.stack([0 * x, repeated])])


def with_faults(name, n, dtype, device):
    """The first matrix is sound, and all the others are bad."""
    x, *sides = operands(name, [], n, n, dtype, device)
    matrices = torch.cat([x[None], faults(name, x)])
    return [matrices, *(y.repeat(len(matrices), 1, 1) for y in sides)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_a_bad_matrix_gives_nan_for_itself_alone(name, dtype, device, path):
    operator = OPERATORS[name]
    for n in (2, 5, 19):
        given = with_faults(name, n, dtype, device)
        alone = operator.results(*(x[0] for x in given))
        for result, expected in zip(operator.results(*given), alone, strict=True):
            assert_close(result[0], expected)
            assert result[1:].isnan().all()


@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("name", OPERATORS)
def test_its_gradient_is_zero_if_unused_and_nan_otherwise(name, records, device, path):
    operator = OPERATORS[name]
    for n in (3, 9):
        given = [x.requires_grad_() for x in with_faults(name, n, torch.float64, device)]
        results = operator.results(*given)
        cotangents = [random(result.shape, device=device) for result in results]
        for cotangent in cotangents:
            cotangent[2:] = 0
        slopes = grad(results, given, cotangents, create_graph=records)
        first = [x[0].detach().requires_grad_() for x in given]
        expected = grad(operator.results(*first), first, [c[0] for c in cotangents])
        assert_close([slope[0] for slope in slopes], expected)
        assert slopes[0][1][operator.reads(given[0][1]).bool()].isnan().all()
        assert all(slope[2:].eq(0).all() for slope in slopes)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_higher_derivatives_that_do_not_depend_on_it_are_zero(name):
    x, *sides = (t[:2] for t in with_faults(name, 2, torch.float64, "cpu"))

    def of_first(x, sides):
        return sum(result[0].square().sum() for result in OPERATORS[name].results(x, *sides))

    expected = func.hessian(of_first)(x[:1], [y[:1] for y in sides])
    for outer, inner in itertools.product((func.jacfwd, func.jacrev), repeat=2):
        found = outer(inner(lambda x: OPERATORS[name].results(x, *sides)[-1][0].sum()))(x)
        assert found.isfinite().all() and found[1].eq(0).all() and found[0, :, :, 1].eq(0).all()
    found = func.jacrev(func.jacrev(of_first))(x, sides)
    assert_close(found[:1, :, :, :1], expected)


@pytest.mark.parametrize("name", SOLVES)
def test_a_bad_right_hand_side_stays_out_of_a_shared_matrixs_gradient(name, device, path):
    x, y = operands(name, [20], 4, 2, torch.float64, device, shared=True)
    y[3, 1, 0] = math.nan
    out = OPERATORS[name].ours(x.requires_grad_(), y)
    assert out[3, :, 0].isnan().all() and out.isnan().sum() == 4
    (slope,) = grad(out[4:].sum(), x)
    assert_close(slope, grad(OPERATORS[name].ours(x, y[4:]).sum(), x)[0])


@pytest.mark.parametrize("name", [name for name in OPERATORS if name[:2] not in ("so", "qr")])
def test_the_other_triangle_is_never_read(name, device, path):
    operator = OPERATORS[name]
    for n in (3, 25):
        x, *sides = operands(name, [9], n, 2, torch.float32, device)
        found = []
        for matrices in (x, x.where(operator.reads(x).bool(), math.nan)):
            leaves = [t.clone().requires_grad_() for t in (matrices, *sides)]
            out = operator.ours(*leaves)
            found.append([out, *grad(out.sum(), leaves, retain_graph=True)])
            found[-1] += grad(out.sum(), leaves, create_graph=True)
        assert_close(*found, rtol=0, atol=0)


def test_qr_of_a_deficient_matrix_is_finite_but_its_gradient_is_not(device, path):
    x = random((3, 5, 3), device=device)
    x[1, :, 1], x[2] = 0, 0
    q, r = L.qr(x.requires_grad_())
    assert_close((q @ r, q.mT @ q), (x, torch.eye(3).to(x).expand(3, 3, 3)))
    (slope,) = grad(q.sum(), x)
    assert slope[0].isfinite().all() and slope[1:].isnan().flatten(1).any(1).all()
