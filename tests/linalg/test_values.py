"""The values of slogdet, det and inv, and of their gradients, for every sample and layout."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torch_paddle_ops as P

from ..helpers import COMPLEXES, FLOATS, LAYOUTS, using_threads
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
    with using_threads(2):
        for count in (1, 2, 5):
            check(well_conditioned((count, 300, 300), torch.float32))


def test_large_rotations_and_cofactors_after_the_number_of_threads_was_set():
    """Both take their signs from determinants. The reference has one matrix at a time."""
    x = well_conditioned((3, 300, 300), torch.float64)
    singular = (0.5 * x / x.norm(dim=-1, keepdim=True) + torch.eye(300)).requires_grad_()
    singular.detach()[:, 0] = 0
    with using_threads(2):
        rotations = P.linalg.polar(x, proper=True)[0]
        (cofactors,) = torch.autograd.grad(P.linalg.det(singular).sum(), singular)
    for rotation, matrix, found in zip(rotations, singular.detach(), cofactors, strict=True):
        assert torch.det(rotation).item() == pytest.approx(1)
        assert found[0, 0].item() == pytest.approx(torch.det(matrix[1:, 1:]).item(), rel=1e-9)
