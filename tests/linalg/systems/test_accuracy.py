"""Residuals on hard matrices, across each dtype's range."""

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
