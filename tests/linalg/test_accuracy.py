"""The rounding errors of factorisations: how large they are, and that they repeat bit for bit."""

import numpy as np
import pytest
import torch

import torch_paddle_ops as P
from benchmarks import accuracy

from ..helpers import COMPLEXES, FLOATS, name_of, precise, random


@pytest.mark.parametrize("family", accuracy.FAMILIES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_errors_are_within_four_times_lapacks(family, dtype, device):
    if np.finfo(np.longdouble).eps >= torch.finfo(dtype).eps:
        pytest.skip("NumPy has no wider float here")
    for n in accuracy.sizes(family, dtype):
        errors = accuracy.errors(family, n, dtype, device)
        assert all(a <= 4 * b for a, b in zip(errors["ours"], errors["LAPACK"], strict=True)), n


@pytest.mark.parametrize("rank", [9, 10, 11, 12])
def test_a_gap_in_the_singular_values_leaves_small_residuals(rank, device, kernel):
    """Of x @ inverse and inverse @ x, one is close to the identity. As in LAPACK, the other may be
    off by hundreds of epsilons, but not by the condition number of 1e10."""
    u, v = torch.linalg.qr(random((2, 20, 24, 24)))[0]
    x = u * torch.tensor([1] * rank + [1e-10] * (24 - rank)) @ v
    inverse = P.linalg.inv(x.to(device)).cpu()
    unit = torch.finfo(x.dtype).eps * x.norm(dim=(1, 2)) * inverse.norm(dim=(1, 2))
    sides = [(p - torch.eye(24)).norm(dim=(1, 2)) / unit for p in (x @ inverse, inverse @ x)]
    assert torch.minimum(*sides).max() < 2 and torch.maximum(*sides).max() < 1000


def test_a_triangular_matrix_is_not_pivoted_in_any_layout(device, kernel):
    x = (random((64, 12, 12), torch.float32).triu(1) * 10 + torch.eye(12)).to(device)
    exact = torch.linalg.solve_triangular(precise(x), torch.eye(12).double(), upper=True)
    for matrices in (x, x.mT.contiguous().mT):
        assert P.linalg.det(matrices).eq(1).all()
        error = (precise(P.linalg.inv(matrices)) - exact).norm(dim=(1, 2)) / exact.norm(dim=(1, 2))
        assert error.max() < 2e-5


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
def test_the_same_bits_in_any_batch_and_with_a_gradient(dtype, device):
    for n in (2, 3, 4, 9, 17, 32):
        x = random((150, n, n), dtype, device)
        x[7] = 0
        whole = P.slogdet(x)
        assert torch.equal(P.slogdet(x[21]), whole[:, 21])
        assert torch.equal(P.slogdet(x[3:70]), whole[:, 3:70])
        assert torch.equal(P.slogdet(x.requires_grad_()), whole)
