"""The values of slogdet, det and inv, and of their gradients, for every sample and layout."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ..helpers import COMPLEXES, FLOATS, LAYOUTS
from .samples import SAMPLES, Sample, check, well_conditioned


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_matches_numpy(sample, device):
    for dtype in FLOATS + COMPLEXES:
        check(sample.operand(dtype, device))


@given(
    batch=st.lists(st.integers(1, 20), min_size=1, max_size=2),
    n=st.integers(1, 8) | st.integers(1, 70),
    layout=st.sampled_from([name for name in LAYOUTS if name != "constant"]),
    dtype=st.sampled_from(FLOATS + COMPLEXES),
)
def test_random_shapes_and_strides(device, batch, n, layout, dtype):
    check(Sample(tuple(batch[: 1 if n > 20 else 2]), n, layout).operand(dtype, device))


def test_large_matrices_after_the_number_of_threads_was_set():
    """After `set_num_threads`, torch's slogdet with MKL is wrong on a batch of large matrices."""
    torch.set_num_threads(torch.get_num_threads())
    for count in (1, 2, 5):
        check(well_conditioned((count, 300, 300), torch.float32))
