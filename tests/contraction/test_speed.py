"""Layouts on which a kernel could be slower by orders of magnitude, and still give right values."""

import time

import torch

import torch_paddle_ops as P

from ..helpers import kernels, random
from .planning import plain_limits
from .samples import Sample


def test_prefetching_a_block_that_ends_before_it_starts():
    """In y, the columns' two axes are in the other order, so offsets fall within a block."""
    x, y = random((17, 600), torch.float32), random((50, 8, 600), torch.float32).permute(1, 2, 0)
    with plain_limits("cpu", cached_bytes=0):
        assert kernels(P.matmul, x, y) == ["packed"]
        start = time.process_time()
        P.matmul(x, y)
        # It needs under a millisecond. Prefetching a negative length would take several seconds.
        assert time.process_time() - start < 0.5
        Sample(x.shape, y.shape).check(x, y)
