"""The values of matmul, dot and vecdot, and of their gradients, for every sample and dtype."""

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import PRODUCT_DTYPES, random
from .samples import DOT_SHAPES, SAMPLES, check_dot

every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=str)


@every_sample
def test_matmul_and_its_gradients(sample, device):
    for dtype in PRODUCT_DTYPES:
        sample.check(*sample.operands(dtype, device))


@every_sample
def test_specialised_kernels(sample, cuda):
    """In one dtype for each sample, since each kernel takes a while to compile."""
    dtype = PRODUCT_DTYPES[SAMPLES.index(sample) % len(PRODUCT_DTYPES)]
    with _thresholds.limits(cuda, specialised_bytes=0):
        sample.check(*sample.operands(dtype, cuda))


@pytest.mark.parametrize("shape", DOT_SHAPES, ids=str)
def test_dot_and_its_gradients(shape, device):
    for dtype in PRODUCT_DTYPES:
        check_dot(P.dot, random(shape, dtype, device), random(shape, dtype, device))


def test_only_vecdot_conjugates(device):
    i = torch.tensor([1j], device=device)
    assert (P.dot(i, i).item(), P.vecdot(i, i).item()) == (-1, 1)


def test_an_empty_sum_is_zero_in_dirty_memory(device):
    torch.full((2, 3), torch.nan, device=device)
    empty = torch.ones(2, 0, device=device), torch.ones(0, 3, device=device)
    assert_close(P.matmul(*empty), torch.zeros(2, 3, device=device))


def test_gradients_written_with_streaming_stores(device):
    with _thresholds.limits(device, uncached_bytes=0):
        for dtype in PRODUCT_DTYPES:
            for shape in [(300, 96), (300, 3)]:
                check_dot(P.dot, random(shape, dtype, device), random(shape, dtype, device))
