"""Elementwise functions of strided, transposed, broadcast and expanded operands."""

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.autograd import grad

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import COMPLEXES, FLOATS, LAYOUTS, against_guard_page, name_of, random
from .samples import Sample

# These thresholds cut small tensors into many tiles and tasks, as the usual ones cut large tensors.
# "runs" shares the tiles out as on the CPU, and "interleaved" as on a GPU.
FINE = {"map_largest_tile": 32, "map_smallest_tile": 8, "map_fewest_terms": 4, "map_most_terms": 8}
CUTS = {
    "usual": {},
    "runs": FINE | {"map_interleaves": 0, "uncached_bytes": 0},
    "interleaved": FINE | {"map_interleaves": 1, "map_cached_bytes": 0},
}
sizes = st.integers(1, 5) | st.integers(1, 70) | st.sampled_from([16, 64, 257, 1100, 9000])
layouts = st.just("dense") | st.sampled_from([*LAYOUTS])


@pytest.mark.parametrize("cut", CUTS)
@given(
    axes=st.lists(st.tuples(sizes, st.sampled_from(["x", "y", "xy"])), min_size=1, max_size=5),
    trim=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    swap=st.booleans(),
    layouts=st.tuples(layouts, layouts, layouts),
    function=st.sampled_from(["multiply", "subtract", "where"]),
    dtype=st.sampled_from(FLOATS + COMPLEXES),
)
def test_random_shapes_axes_and_strides(device, cut, axes, trim, swap, layouts, function, dtype):
    assume(torch.Size([size for size, _ in axes]).numel() < 100_000)
    whole, part = (tuple(size if name in owners else 1 for size, owners in axes) for name in "xy")
    axis = min(trim[0], len(axes) - 1)
    part = part[axis : len(part) - trim[1]]
    sample = Sample(*((part, whole) if swap else (whole, part)), axis, layouts[:2])
    operands = sample.operands(function, dtype, device)
    with _thresholds.limits(device, **CUTS[cut]):
        sample.check_values(function, operands)
        sample.check_sums(function, operands, layouts[2])


@pytest.mark.parametrize(
    "length", [7, 8, 9, 15, 16, 17, 24, 25, 127, 128, 2047, 2048, 2049, 3071, 50_001]
)
def test_rows_that_are_read_in_place(length, device):
    for other in [(3, length), (length,), (3, 1), ()]:
        for sample in (Sample((3, length), other), Sample(other, (3, length))):
            with _thresholds.limits(device, map_shortest_row=0):
                for dtype in (*FLOATS, torch.int32, torch.uint8, *COMPLEXES):
                    sample.check_values("subtract", sample.operands("subtract", dtype, device))
                sample.check_sums("multiply", sample.operands("multiply", torch.bfloat16, device))


def test_rows_along_which_every_operand_is_broadcast(device):
    x, y = torch.randn(2, 3, 1, device=device).expand(2, 3, 200)
    assert torch.equal(P.subtract(x, y), x - y)
    assert torch.equal(P.subtract(x, 2), x - 2)


@pytest.mark.parametrize("dtype", [torch.int32, *FLOATS, *COMPLEXES], ids=name_of)
def test_operands_in_opposite_memory_orders(dtype, device):
    for rows, columns in [(2, 16), (3, 17), (4, 8), (5, 15), (301, 33), (9, 700)]:
        sample = Sample((rows, columns), (rows, columns))
        x, y = sample.operands("subtract", dtype, device)
        y = y.T.contiguous()
        for at_end in (False, True):
            guarded = against_guard_page(y, at_end) if device == "cpu" else y
            sample.check_values("subtract", [x, guarded.T])


@pytest.mark.parametrize("cached", [0, 1 << 30])
@pytest.mark.parametrize("period", [3, 16, 49, 176, 1001])
def test_an_operand_that_repeats_within_a_tile(period, cached, device):
    sample = Sample((3, 20_000 // period, period), (3, 1, period))
    with _thresholds.limits(device, map_cached_bytes=cached, uncached_bytes=cached):
        for dtype in (torch.float32, torch.bfloat16):
            for function in ("multiply", "where"):
                operands = sample.operands(function, dtype, device)
                sample.check_values(function, operands)
                sample.check_sums(function, operands)


@pytest.mark.parametrize("copies", [2, 16, 17, 41])
@pytest.mark.parametrize("dtype", [torch.int32, *FLOATS, *COMPLEXES], ids=name_of)
def test_short_rows_that_are_each_repeated(copies, dtype, device):
    for length in [2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 49, 64, 65]:
        sample = Sample((37, copies, length), (37, 1, length))
        x, y = sample.operands("subtract", dtype, device)
        with _thresholds.limits(device, map_shortest_row=_thresholds.NEVER):
            for at_end in (False, True):
                guarded = against_guard_page(y, at_end) if device == "cpu" else y
                sample.check_values("subtract", [x, guarded])


def test_channels_last_stays_channels_last(device_type):
    x = (
        random((2, 3, 4, 5), device=device_type)
        .contiguous(memory_format=torch.channels_last)
        .requires_grad_()
    )
    y = random((3,), device=device_type)
    for out in (
        P.multiply(x, y, axis=1),
        P.multiply(y, x, axis=1),
        P.less_than(x, 0),
        P.where(x > 0, x, 0),
    ):
        assert out.stride() == x.stride()
    assert grad(P.multiply(x, y, axis=1), x, x)[0].stride() == x.stride()
