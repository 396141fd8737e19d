"""The CPU's kernels at the edges of their blocks."""

import itertools

import pytest
import torch

import torch_paddle_ops as P

from ..helpers import kernels
from .planning import NO_BLAS, check_kernel, plain_limits, product
from .samples import Sample

pytestmark = pytest.mark.usefixtures("cpu_isa")


@pytest.mark.parametrize("k", [1, 14])
def test_the_map_in_every_order_of_axes(k):
    sample = Sample((5, 6, 1, k), (5, 6, k, 20))
    with plain_limits("cpu", scaled_rows_size=1, direct_depth=0, few_rows=0):
        x, y = sample.operands(torch.float32, "cpu")
        for order in itertools.permutations(range(3)):
            turned = y.permute(*order, 3).contiguous().movedim([0, 1, 2], order)
            assert kernels(P.matmul, x, turned) == ["map"]
            for pair in itertools.product(*((t, t[:1].expand_as(t)) for t in (x, turned))):
                sample.check(*pair)


@pytest.mark.parametrize("rows", [240, 241])
@pytest.mark.parametrize("depth", [256, 257, 512, 513])
def test_packed_blocks_are_deeper_beside_many_rows(rows, depth):
    samples = product(rows, depth, 200), Sample((depth, rows), (200, depth), True, True)
    with plain_limits("cpu", **NO_BLAS):
        for sample in samples:
            check_kernel("packed", sample, torch.float32, "cpu")


@pytest.mark.parametrize("rows", [767, 768, 1000])
@pytest.mark.parametrize("run", [16, 32, 40, 48, 192, 208])
def test_packed_blocks_follow_the_runs_of_a_tall_result(rows, run):
    samples = Sample((rows, 40), (7, 40, run)), Sample((rows, 40), (7, run, 40), False, True)
    with plain_limits("cpu", **NO_BLAS):
        for sample, dtype in itertools.product(
            samples, (torch.float32, torch.float64, torch.complex64)
        ):
            check_kernel("packed", sample, dtype, "cpu")


@pytest.mark.parametrize("rows", [13, 127, 128, 255, 256])
@pytest.mark.parametrize("depth", [17, 128, 129])
def test_packed_reads_a_transposed_x_in_place_or_by_panels(rows, depth):
    sample = Sample((3, depth, rows), (3, depth, 21), trans_x=True)
    with plain_limits("cpu", **NO_BLAS):
        for dtype in (torch.float32, torch.float64, torch.complex64, torch.int32):
            check_kernel("packed", sample, dtype, "cpu")
