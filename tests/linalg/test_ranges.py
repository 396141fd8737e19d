"""Matrices with huge, tiny and non-finite entries."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import COMPLEXES, name_of
from .samples import well_conditioned

INF, NAN = math.inf, math.nan


def embedded(rows, n, device, dtype=torch.float32):
    """The identity of size n, with these rows in its corner."""
    x = torch.eye(max(n, len(rows)), dtype=dtype)
    x[: len(rows), : len(rows)] = torch.tensor(rows, dtype=dtype)
    return x.to(device)


@pytest.mark.parametrize(
    ("rows", "sign", "expected"),
    [
        ((10 * np.eye(50)).tolist(), 1, 115.129),
        ((0.01 * np.eye(50)).tolist(), 1, -230.259),
        ([[3e38, 3e38], [-3e38, 3e38]], 1, 177.887),
        ([[1e-40, 0], [1e-40, 1]], 1, -92.103),
        ([[1e-40, 1], [1e-40, 2]], 1, -92.103),
        ([[1e30, 1e-30], [1e30, 2e-30]], 1, 0),
        ([[1e30, 1e30], [2e-30, 1e-30]], -1, 0),
        ([[1, 2], [2, 4]], 0, -INF),
        ([[0, 0], [0, 0]], 0, -INF),
        ([[3e38, 0], [3e38, 0]], 0, -INF),
    ],
)
def test_the_ends_of_the_range(rows, sign, expected, device, kernel):
    for n, dtype in itertools.product((2, 7, 40), (torch.float32, torch.complex64)):
        actual = P.slogdet(embedded(rows, n, device, dtype)).cpu()
        assert_close(actual, torch.tensor([sign, expected], dtype=dtype), rtol=0, atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
@pytest.mark.parametrize("side", [-1, -2])
def test_rows_or_columns_scaled_across_the_whole_range(side, dtype, device, kernel):
    reach = 100 if dtype.to_real() == torch.float32 else 900
    for n in (3, 9, 33):
        x = well_conditioned((4, n, n), dtype, device)
        powers = torch.linspace(-reach, reach, n, dtype=torch.float64).round()[torch.randperm(n)]
        scales = (2**powers).unsqueeze(side).to(device, dtype.to_real())
        scaled = (x * scales).requires_grad_()
        sign, log = P.compat.slogdet(scaled)
        close = {"rtol": 0, "atol": 400 * n * torch.finfo(dtype).eps}
        assert_close((sign, log), torch.linalg.slogdet(x), **close)
        assert_close(grad(log.sum(), scaled)[0] * scales, torch.linalg.inv(x).mH, **close)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_cofactors_survive_a_determinant_out_of_range(scale, device, kernel):
    x = (scale * torch.eye(2, device=device)).requires_grad_()
    determinant = P.linalg.det(x)
    assert determinant == (INF if scale > 1 else 0)
    assert_close(grad(determinant, x)[0], x, atol=0, rtol=1e-6)


@pytest.mark.parametrize("bad", [NAN, INF])
@pytest.mark.parametrize("n", [1, 3, 6, 35])
def test_a_non_finite_entry_gives_nan_for_its_own_matrix_alone(bad, n, device, kernel):
    places = list(itertools.product({0, n // 2, n - 1}, repeat=2))
    for base in (well_conditioned((n, n)), torch.eye(n), torch.zeros(n, n)):
        x = base.float().repeat(len(places), 2, 1, 1)
        x[:, 1] = torch.eye(n)
        for matrix, place in enumerate(places):
            x[(matrix, 0, *place)] = bad
        x = x.to(device)
        for result in (*P.compat.slogdet(x), P.linalg.det(x), P.linalg.inv(x)):
            assert result[:, 0].isnan().all() and result[:, 1].isfinite().all()
