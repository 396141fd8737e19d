"""Residuals on hard matrices, across each dtype's range."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

from ...differential import hard_systems
from ...helpers import COMPLEXES, name_of
from .samples import L


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
@pytest.mark.parametrize("family", hard_systems.FAMILIES)
def test_residuals_are_within_four_times_lapacks(family, dtype, device):
    if not hard_systems.can_measure(dtype):
        pytest.skip("NumPy has no wider float here")
    for n in (3, 8, 21):
        for place in hard_systems.PLACES if n < 21 else (-0.9, 0, 1):
            assert not hard_systems.faults(family, n, dtype, place, device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_qr_has_lapacks_signs_where_nothing_needs_reflecting(dtype, device):
    rows = [[2, 1, 3], [0, -1, 1], [0, 0, 4]], [[0, 1, 3], [1, 0, 1], [0, 2, 4]]
    x = torch.tensor([*rows, [[1, 1, 1], [1e-30, 1, 2], [0, 0, 0]], [[0] * 3] * 3], dtype=dtype)
    x = torch.cat([x, -x, 1j * x] if dtype.is_complex else [x, -x]) + 0  # LAPACKs differ at -0
    assert_close(L.qr(x.to(device)), tuple(torch.linalg.qr(x)), check_device=False)


def _extremes(dtype):
    """Pairs of a huge number and a tiny one."""
    info = torch.finfo(dtype)
    pairs = (info.max / 300, 100 * info.tiny), (0.9 * info.max, 1.7 * info.tiny)
    return torch.tensor([*pairs, (info.max / 300, info.tiny / 4)], dtype=dtype.to_real()).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
@pytest.mark.parametrize("n", [2, 12])
def test_tiny_entries_keep_their_digits_beside_huge_ones(n, dtype, device):
    sizes = _extremes(dtype).repeat(1, n // 2).to(device)
    a, b = sizes.diag_embed(), 0.75 * sizes.unsqueeze(-1)
    close = partial(assert_close, rtol=8 * torch.finfo(dtype).eps, atol=0)
    for solution in (L.solve(a, b), L.solve(a[0], b[0].expand(3, n, 1)), L.triangular_solve(a, b)):
        close(solution, torch.full_like(b, 0.75))
    identity = torch.eye(n, dtype=dtype, device=device)
    for solution in (L.solve(identity, b), L.cholesky_solve(b, identity)):
        close(solution, b)
    close(L.qr(a, "r"), a)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
@pytest.mark.parametrize("n", [2, 12])
def test_a_matrix_that_overflows_is_redone_and_its_neighbours_are_not(n, dtype, device):
    sizes = _extremes(dtype)[1].repeat(n // 2)
    turn = torch.block_diag(*[torch.tensor([[0.7, 0.7], [-0.7, 0.7]], dtype=dtype)] * (n // 2))
    a = torch.stack([sizes.diag(), sizes[0] * turn] * 20).to(device)
    x = torch.eye(n, 2, dtype=dtype, device=device).expand(40, n, 2)
    close = partial(assert_close, rtol=8 * torch.finfo(dtype).eps, atol=0)
    assert_close(L.solve(a, a[..., :2]), x)
    assert_close(L.solve(a[1], a[1, :, :2].expand_as(x)), x)
    r = L.qr(a, "r")
    close(r[::2], a[::2])
    lengths = r[1::2].diagonal(0, -2, -1).real.abs() / sizes[0].real
    close(lengths, torch.full_like(lengths, 0.7 * 2**0.5))


def test_a_tiny_right_hand_side_may_have_a_huge_solution(device):
    tiny = torch.full((1, 1), 1e-31, device=device)
    assert_close(L.cholesky_solve(tiny, tiny), 1 / tiny)
