"""A matrix that is not finite, or outside a function's domain, spoils only itself."""

import itertools
import math

import pytest
import torch
from torch import func
from torch.autograd import grad
from torch.testing import assert_close

from ...helpers import name_of, random
from .samples import OPERATORS, operand


def with_faults(name, n, dtype, device):
    """The first matrix is sound, and all the others are bad."""
    x = operand(name, [], n + 1, n, dtype, device)
    corner = (0, n - 1) if name == "eigh upper" else (n - 1, 0)
    changes = list(itertools.product([(0, 0), corner], (math.nan, math.inf, -math.inf)))
    changes += [((0, 0), -1)] * (name in ("sqrt", "rsqrt", "log"))
    changes += [((0, 0), 1e4)] * (name == "exp")
    matrices = x.repeat(1 + len(changes), 1, 1)
    for matrix, (place, value) in zip(matrices[1:], changes, strict=True):
        matrix[place] = value
    return torch.cat([matrices, 0 * x[None]]) if name in ("rsqrt", "log") else matrices


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_a_bad_matrix_gives_nan_for_itself_alone(name, dtype, device, path):
    for n in (1, 3, 5, 17):
        x = with_faults(name, n, dtype, device)
        for result, alone in zip(*map(OPERATORS[name].results, (x, x[0])), strict=True):
            assert_close(result[0], alone, rtol=0, atol=0 if path == "usual" else 1e-4)
            assert result[1:].isnan().all()


@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("name", OPERATORS)
def test_its_gradient_is_zero_if_unused_and_nan_otherwise(name, records, device, path):
    results_of = OPERATORS[name].results
    for n, dtype in [(3, torch.float64), (6, torch.complex128)]:
        x = with_faults(name, n, dtype, device).requires_grad_()
        cotangents = [random(result.shape, result.dtype, device) for result in results_of(x)]
        for cotangent in cotangents:
            cotangent[2:] = 0
        (slope,) = grad(results_of(x), x, cotangents, create_graph=records)
        (alone,) = grad(results_of(x[0]), x, [cotangent[0] for cotangent in cotangents])
        assert_close(slope[0], alone[0])
        assert slope[1].isnan().all() and slope[2:].eq(0).all()


@pytest.mark.parametrize("name", OPERATORS)
def test_its_tangent_is_zero_if_it_does_not_move(name, device_type):
    x = with_faults(name, 3, torch.complex128, device_type)
    change = random(x.shape, x.dtype, device_type)
    change[2:] = 0
    for tangent in func.jvp(OPERATORS[name].results, (x,), (change,))[1]:
        assert tangent[0].isfinite().all() and tangent[1].isnan().all() and tangent[2:].eq(0).all()
