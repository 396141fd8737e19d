"""The CPU's kernels at the edges of their blocks."""

import itertools

import pytest
import torch

import torch_paddle_ops as P

from ..helpers import assert_sum_close, kernels, precise, random, using_threads
from .planning import NO_BLAS, check_kernel, plain_limits, product
from .samples import Sample

pytestmark = pytest.mark.usefixtures("cpu_isa")


def test_the_map_scales_rows_in_every_order_of_axes():
    sample = Sample((5, 6, 1, 1), (5, 6, 1, 20))
    with plain_limits("cpu", scaled_rows_size=1, direct_depth=0):
        x, y = sample.operands(torch.float32, "cpu")
        for order in itertools.permutations(range(3)):
            turned = y.permute(*order, 3).contiguous().movedim([0, 1, 2], order)
            assert kernels(P.matmul, x, turned) == ["map"]
            for pair in itertools.product(*((t, t[:1].expand_as(t)) for t in (x, turned))):
                sample.check(*pair)


def test_the_map_sums_in_every_order_of_axes():
    x, y = random((5, 6, 14, 1), torch.float32), random((5, 6, 14, 12), torch.float32)
    with plain_limits("cpu", scaled_rows_size=1):
        for order in itertools.permutations(range(3)):
            turned = y.permute(*order, 3).contiguous().movedim([0, 1, 2], order)
            assert kernels(P.vecdot, x, turned, 2) == ["map"]
            for pair in itertools.product(*((t, t[:1].expand_as(t)) for t in (x, turned))):
                terms = precise(pair[0]) * precise(pair[1])
                assert_sum_close(P.vecdot(*pair, 2), terms.sum(2), terms.abs().sum(2), 14)


DTYPES = [torch.float32, torch.float64, torch.bfloat16, torch.complex64, torch.int32]
# These leave the packed kernel every product with two sides.
PACKED = {
    "direct_depth": 0,
    "tiny_side": 0,
    "register_side": 0,
    "thin_side": 0,
    "streamed_narrow_depth": 0,
    **NO_BLAS,
}


def check_packed(*samples, **limits):
    with plain_limits("cpu", **PACKED, **limits):
        for sample, dtype in itertools.product(samples, DTYPES):
            check_kernel("packed", sample, dtype, "cpu")


@pytest.mark.parametrize("rows", [48, 49, 128, 129, 257])
@pytest.mark.parametrize("depth", [128, 129, 256, 257, 512, 513])
def test_packed_blocks_at_the_edges_of_rows_and_terms(rows, depth):
    check_packed(product(rows, depth, 200), Sample((depth, rows), (200, depth), True, True))


@pytest.mark.parametrize("rows", range(2, 18))
def test_packed_tiles_of_every_shape(rows):
    check_packed(*(product(rows, 9, columns, (2,)) for columns in (5, 13, 20, 29, 37, 61, 70)))


@pytest.mark.parametrize("rows", [5, 300])
@pytest.mark.parametrize("run", [2, 3, 4, 7, 8, 9, 16, 17, 40, 64, 192, 208])
def test_packed_joins_or_follows_the_runs_of_a_broadcast_operand(rows, run):
    check_packed(
        Sample((rows, 40), (7, 40, run)),
        Sample((rows, 40), (7, run, 40), trans_y=True),
        Sample((3, 1, rows, 11), (1, 29, 11, run)),
    )


@pytest.mark.parametrize("rows", [13, 127, 128, 255, 256])
@pytest.mark.parametrize("depth", [16, 17, 129])
def test_packed_copies_operands_that_would_crowd_the_cache(rows, depth):
    check_packed(Sample((3, depth, rows), (3, depth, 21), trans_x=True), product(13, depth, rows))


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_packed_keeps_copies_of_y_for_later_rows(threads):
    """All of them, those of one task, or only one."""
    samples = (
        Sample((90, 23, 2, 20), (23, 35, 20), trans_y=True),
        product(300, 600, 400),
        product(300, 3000, 200),
    )
    with using_threads(threads):
        check_packed(*samples, cached_bytes=0, packed_tasks=1)


@pytest.mark.parametrize("run", [2, 7, 9, 17])
def test_short_dots_go_on_from_one_run_of_results_to_the_next(run, cpu_isa):
    sample = Sample((37, run, 13), (37, 13, 1))
    check_kernel("dots" if cpu_isa == "scalar" else "short_dots", sample, torch.float32, "cpu")
