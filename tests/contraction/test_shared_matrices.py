"""Small matrices that many points or rows share, at sizes where the kernels change."""

import itertools

import pytest
import torch

from .planning import plain_limits
from .samples import Sample


@pytest.mark.parametrize("side", [3, 4])
@pytest.mark.parametrize("points", [64, 66, 2052])
def test_gradients_of_transforms_that_points_share(side, points, device):
    for sample in (
        Sample((5, 1, side, side), (5, points, side, 1)),
        Sample((2, 30, 1, side, side), (2, 1, points, side, 1)),
        Sample((2, 1, side, side), (2, points, side, side)),
    ):
        sample.check(*sample.operands(torch.float32, device))


@pytest.mark.parametrize("cached_bytes", [0, 1 << 30])
@pytest.mark.parametrize("depth", [3, 9, 16])
@pytest.mark.parametrize("columns", [7, 8, 9, 63, 64])
def test_many_rows_share_a_transposed_matrix(cached_bytes, depth, columns, device):
    samples = (
        Sample((1501, depth), (columns, depth), trans_y=True),
        Sample((130, depth, 11), (columns, depth), True, True),
        Sample((3, 130, 11, depth), (3, 1, columns, depth), trans_y=True),
    )
    with plain_limits(device, cached_bytes=cached_bytes):
        for sample, dtype in itertools.product(samples, (torch.float32, torch.float64)):
            sample.check(*sample.operands(dtype, device))
