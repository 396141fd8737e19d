"""Errors on hard matrices, across each dtype's range."""

import pytest
import torch

from ...differential import hard_spectra
from ...helpers import COMPLEXES, name_of

# The rows, the columns, and the place in the range.
PROBLEMS = [(2, 2, 0.9), (3, 3, -1), (3, 3, 0), (3, 3, 1), (60, 3, -0.55), (5, 4, 1), (13, 13, -1)]
PROBLEMS += [(200, 6, 1)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
@pytest.mark.parametrize("family", hard_spectra.FAMILIES)
def test_errors_are_within_four_times_lapacks(family, dtype, device):
    if not hard_spectra.can_measure(dtype):
        pytest.skip("NumPy has no wider float here")
    for m, n, place in PROBLEMS:
        assert not hard_spectra.faults(family, m, n, dtype, place, device)
