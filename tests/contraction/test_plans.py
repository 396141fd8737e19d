"""The planner: which kernel each kind of shape gets, and both sides of every threshold."""

import itertools
import re

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from ..helpers import COMPLEXES, allowing_tf32, kernels, name_of, ops
from .samples import SAMPLES, Sample

NO_VENDOR = dict.fromkeys(["vendor_side", "vendor_side_complex", "vendor_side_16_bytes"], 1 << 30)
H100 = _native.module.limits("cuda")  # before the use of another GPU changes them
TURNS = ("dense", "transposed")
TYPICAL = {
    "rotations": Sample((5000, 3, 3), (5000, 3, 3), trans_y=True),
    "point clouds": Sample((8, 1, 3, 3), (8, 20000, 3, 1)),
    "chains": Sample((10, 1, 4, 4), (10, 500, 4, 4)),
    "capsules": Sample((1, 16, 50, 1, 8), (10, 1, 50, 8, 16)),
    "mixture": Sample((4000, 4, 1, 32), (1, 4, 32, 32)),
    "graph": Sample((100, 100), (64, 100, 12), trans_x=True),
    "experts": Sample((1000, 40, 1, 64), (40, 64, 64)),
    "frames": Sample((4, 200, 1, 3, 3), (4, 1, 200, 3, 1)),
    "vector": Sample((1000,), (1000, 1000)),
    "dense": Sample((300, 300), (300, 300)),
}


def plans(sample, dtype=torch.float32, device="cpu"):
    """Of the product, and of its two gradients."""
    x, y = sample.operands(dtype, device)

    def step():
        out = ops.matmul_v2(x, y, *sample.flags)
        ops.matmul_v2_grad(x, y, out, *sample.flags)

    return [re.sub(r".*?\] ", "", line) for line in P.explain(step).splitlines()]


def typical_plans(limits):
    # Planning does not depend on the device, so a GPU's plans can be made without one.
    with _thresholds.limits("cpu", **limits):
        return "\n".join(f"{name}: {plan}" for name, s in TYPICAL.items() for plan in plans(s))


def test_typical_cpu_plans():
    assert_expected_inline(
        typical_plans(_native.module.limits("cpu")),
        """\
rotations: direct float32 batch=5000 M=3 N=3 K=3
rotations: direct float32 batch=5000 M=3 N=3 K=3
rotations: direct float32 batch=5000 M=3 N=3 K=3
point clouds: direct float32 batch=8 M=3 N=20000 K=3
point clouds: reduce float32 batch=8 M=3 N=3 K=20000 parts=2
point clouds: direct float32 batch=8 M=3 N=20000 K=3
chains: direct float32 batch=10x500 M=4 N=4 K=4
chains: reduce float32 batch=10 M=4 N=4 K=500x4
chains: direct float32 batch=10x500 M=4 N=4 K=4
capsules: direct float32 batch=10x16x50 M=1 N=16 K=8
capsules: packed float32 batch=50 M=16 N=8 K=10x16
capsules: packed float32 batch=50 M=8 N=10x16 K=16
mixture: packed float32 batch=4 M=4000 N=32 K=32
mixture: packed float32 batch=4 M=4000 N=32 K=32
mixture: packed float32 batch=4 M=32 N=32 K=4000 parts=3
graph: packed float32 batch=1 M=100 N=64x12 K=100
graph: packed float32 batch=1 M=100 N=100 K=64x12
graph: packed float32 batch=1 M=100 N=64x12 K=100
experts: packed float32 batch=40 M=1000 N=64 K=64
experts: packed float32 batch=40 M=1000 N=64 K=64
experts: packed float32 batch=40 M=64 N=64 K=1000
frames: direct float32 batch=4x200 M=3 N=200 K=3
frames: reduce float32 batch=4x200 M=3 N=3 K=200
frames: skinny float32 batch=4x200 M=3 N=1 K=200x3 parts=2
vector: skinny float32 batch=1000 M=1 N=1 K=1000 parts=3
vector: reduce float32 batch=1000 M=1 N=1 K=1000
vector: packed float32 batch=1 M=1000 N=1000 K=1
dense: vendor float32 batch=1 M=300 N=300 K=300
dense: vendor float32 batch=1 M=300 N=300 K=300
dense: vendor float32 batch=1 M=300 N=300 K=300""",
    )


def test_typical_cuda_plans():
    assert_expected_inline(
        typical_plans(H100),
        """\
rotations: tiny float32 batch=5000 M=3 N=3 K=3
rotations: tiny float32 batch=5000 M=3 N=3 K=3
rotations: tiny float32 batch=5000 M=3 N=3 K=3
point clouds: skinny float32 batch=8x20000 M=3 N=1 K=3
point clouds: reduce float32 batch=8 M=3 N=3 K=20000 parts=37
point clouds: skinny float32 batch=8x20000 M=3 N=1 K=3
chains: skinny float32 batch=10x500 M=4 N=4 K=4
chains: reduce float32 batch=10 M=4 N=4 K=500x4 parts=3
chains: skinny float32 batch=10x500 M=4 N=4 K=4
capsules: packed float32 batch=50 M=16 N=10x16 K=8
capsules: packed float32 batch=50 M=16 N=8 K=10x16
capsules: packed float32 batch=50 M=8 N=10x16 K=16
mixture: widened float32 batch=4 M=4000 N=32 K=32
mixture: widened float32 batch=4 M=4000 N=32 K=32
mixture: packed float32 batch=4 M=32 N=32 K=4000 parts=25
graph: packed float32 batch=1 M=100 N=64x12 K=100
graph: packed float32 batch=1 M=100 N=100 K=64x12 parts=2
graph: packed float32 batch=1 M=100 N=64x12 K=100
experts: widened float32 batch=40 M=1000 N=64 K=64
experts: widened float32 batch=40 M=1000 N=64 K=64
experts: vendor float32 batch=40 M=64 N=64 K=1000
frames: skinny float32 batch=4x200x200 M=3 N=1 K=3
frames: reduce float32 batch=4x200 M=3 N=3 K=200
frames: packed float32 batch=4 M=3 N=200 K=200x3 parts=4
vector: vendor float32 batch=1 M=1 N=1000 K=1000
vector: vendor float32 batch=1 M=1 N=1000 K=1000
vector: skinny float32 batch=1000x1000 M=1 N=1 K=1
dense: vendor float32 batch=1 M=300 N=300 K=300
dense: vendor float32 batch=1 M=300 N=300 K=300
dense: vendor float32 batch=1 M=300 N=300 K=300""",
    )


def product(m, k, n, batch=(), **options):
    return Sample((*batch, m, k), (*batch, k, n), **options)


# For each limit: the problems on either side of a given value, and the limits that are moved first,
# so that this one decides, and so that small problems reach it.
SMALL_VENDOR = {"vendor_side": 20, "vendor_side_16_bit": 20}
LONG = {"stream_part": 256, "reduce_part": 256, "packed_part": 256, "vendor_side": 1 << 30}
SHORT = {"largest_short_index": 1 << 30}
PLAIN = {"direct_depth": 0, "staged_side": 0, "few_rows": 0}
WIDENED = {**SHORT, "widened_side": 9, "widened_blocks": 1}
THRESHOLDS = {
    "direct_depth": (lambda v: [product(9, k, 9, (20,)) for k in (v, v + 1)], {"direct_depth": 16}),
    "staged_side": (
        lambda v: [product(m, 20, 20, (3,)) for m in (v, v + 1)],
        {**SHORT, "staged_side": 96},
    ),
    "shortest_batched": (
        lambda v: [product(7, 9, 6, (b,)) for b in (v - 1, v)],
        {**SHORT, "shortest_batched": 64},
    ),
    "shortest_tall": (
        lambda v: [product(m, 18, 21) for m in (v - 1, v)],
        {**SHORT, "shortest_tall": 500},
    ),
    "shortest_held": (
        lambda v: [Sample((m, 40), (9, 40, 24)) for m in (v - 1, v)],
        {**SHORT, "shortest_held": 100},
    ),
    "widened_side": (
        lambda v: [product(50, 20, n) for n in (v - 1, v)],
        {**WIDENED, "widened_side": 24},
    ),
    "widened_blocks": (
        lambda v: [product(30, 20, 30, (b,)) for b in (v // 4 - 1, v // 4)],
        {**WIDENED, "widened_blocks": 20},
    ),
    "streamed_depth": (lambda v: [product(40, k, 40) for k in (v, v + 1)], {"streamed_depth": 3}),
    "tiny_side": (lambda v: [product(n, n, n, (20,)) for n in (v, v + 1)], {}),
    "tiny_bytes": (lambda v: [product(10, 12, n, (20,)) for n in (10, 11)], {"tiny_bytes": 400}),
    "small_side": (lambda v: [product(500, k, 4 + k // 2) for k in (v, v + 1)], {}),
    "thin_side": (lambda v: [product(m, 20, 500, (2,)) for m in (v, v + 1)], {}),
    "few_rows": (
        lambda v: [product(m, 20, 12, (3,)) for m in (v, v + 1)],
        {"few_rows": 2, "thin_side": 4},
    ),
    "long_sum": (lambda v: [product(3, k, 3, (2,)) for k in (v - 1, v)], {}),
    "long_strided_sum": (lambda v: [product(3, k, 3, (20,)) for k in (v - 1, v)], {}),
    "shortest_dot": (lambda v: [product(1, k, 1, (40,)) for k in (v - 1, v)], {"shortest_dot": 9}),
    "vendor_side": (lambda v: [product(300, v, n) for n in (v - 1, v)], {}),
    "vendor_side_16_bit": (lambda v: [product(50, v, n) for n in (v - 1, v)], SMALL_VENDOR),
    "vendor_side_16_bytes": (
        lambda v: [product(50, v, n) for n in (v - 1, v)],
        {"vendor_side_16_bytes": 14},
    ),
    "vendor_side_complex": (
        lambda v: [product(50, v, n) for n in (v - 1, v)],
        {"vendor_side_complex": 17},
    ),
    "vendor_has_bfloat16": (
        lambda v: [product(50, 20, n) for n in (19, 20)],
        {"vendor_side": 480, "vendor_side_16_bit": 1 << 30, "vendor_has_bfloat16": 1},
    ),
    "shortest_panel": (
        lambda v: [Sample((k,), (3, k, 64)) for k in (v - 1, v)],
        {"shortest_panel": 64},
    ),
    "vendor_vector_size": (
        lambda v: [product(1, 256, n) for n in (v // 256 - 1, v // 256)],
        {"vendor_vector_size": 1 << 16},
    ),
    "vendor_call_work": (
        lambda v: [
            Sample((2, 2, 32, k), (2, 1, k, 32), layouts=("sliced", "dense")) for k in (31, 32)
        ],
        {**SMALL_VENDOR, "vendor_call_work": 32**3, "any_batch_stride": 0},
    ),
    "repack_side": (
        lambda v: [product(70, 30, n, layouts=("spaced", "dense")) for n in (v - 1, v)],
        {**SMALL_VENDOR, "repack_side": 64},
    ),
    "repack_side_16_bit": (
        lambda v: [product(70, 30, n, layouts=("spaced", "dense")) for n in (v - 1, v)],
        {**SMALL_VENDOR, "repack_side_16_bit": 32},
    ),
    "any_batch_stride": (
        lambda v: [product(24, 24, 24, (3,), layouts=(k, "dense")) for k in ("sliced", "dense")],
        {**SMALL_VENDOR, "any_batch_stride": 0},
    ),
    "scaled_rows_size": (
        lambda v: [product(1, 1, 16, (b,)) for b in (v // 16 - 1, v // 16)],
        {"scaled_rows_size": 4096},
    ),
    "stream_part": (lambda v: [product(1, k, 40, (2,)) for k in (2 * v - 1, 2 * v)], {}),
    "reduce_part": (lambda v: [product(3, k, 3) for k in (2 * v - 1, 2 * v)], {}),
    "packed_part": (lambda v: [product(20, k, 20) for k in (2 * v - 1, 2 * v)], {}),
    "stream_tasks": (
        lambda v: [product(1, 512, 1024, (b,)) for b in (v, v - 1)],
        {**LONG, "stream_tasks": 3},
    ),
    "reduce_tasks": (
        lambda v: [product(3, 512, 3, (b,)) for b in (v, v - 1)],
        {**LONG, "reduce_tasks": 5},
    ),
    "packed_tasks": (
        lambda v: [product(20, 512, 20, (b,)) for b in (v // 2 + 1, v // 2)],
        {**LONG, "packed_tasks": 8},
    ),
    "packed_tile": (
        lambda v: [product(m, 512, 20) for m in (v + 1, v)],
        {**LONG, "packed_tasks": 2},
    ),
}


def test_every_threshold_is_tested():
    # These choose within a class, or belong to another primitive.
    elsewhere = "matrix|map_|cached|is_slow|packed_row|busy_threads|short_index|rerouted"
    assert THRESHOLDS.keys() == {
        k for k in _native.module.limits("cpu") if not re.search(elsewhere, k)
    }


@pytest.mark.parametrize("limit", THRESHOLDS)
def test_both_sides_of_a_threshold(limit, device):
    problems, moved = THRESHOLDS[limit]
    dtype = torch.bfloat16 if re.search("16$|16_bit|staged|held", limit) else torch.float32
    dtype = torch.complex128 if "16_bytes" in limit else dtype
    dtype = torch.complex64 if "complex" in limit else dtype
    with _thresholds.limits(device, **PLAIN | moved):
        sides = problems(_native.module.limits(device)[limit])
        choices = [plans(sample, dtype, device)[0] for sample in sides]
        for sample in sides:
            sample.check(*sample.operands(dtype, device))
    assert len({(plan.split()[0], "parts=" in plan) for plan in choices}) == 2, choices


@pytest.mark.parametrize("k", [1, 14])
def test_the_map_class_in_every_order_of_axes(k, device):
    sample = Sample((5, 6, 1, k), (5, 6, k, 20))
    with _thresholds.limits(device, scaled_rows_size=1, **PLAIN):
        x, y = sample.operands(torch.float32, device)
        for order in itertools.permutations(range(3)):
            turned = y.permute(*order, 3).contiguous().movedim([0, 1, 2], order)
            assert kernels(P.matmul, x, turned) == ["map"]
            for pair in itertools.product(*((t, t[:1].expand_as(t)) for t in (x, turned))):
                sample.check(*pair)


def test_a_slow_vendor_keeps_only_complex_products(device):
    sample = TYPICAL["dense"]
    with _thresholds.limits(device, vendor_is_slow=1):
        sample.check(*sample.operands(torch.float64, device))
        assert plans(sample, torch.float64, device)[0].startswith("packed")
        assert plans(sample, torch.complex64, device)[0].startswith("vendor")


@pytest.mark.parametrize("blocks", [1, 64], ids=["whole sums", "split sums"])
@pytest.mark.parametrize("rows, columns", [(17, 64), (31, 133), (200, 32), (33, 40), (100, 135)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
def test_widened_blocks_at_every_edge(dtype, rows, columns, blocks, device):
    columns //= 2 if dtype.is_complex else 1
    moved = {**WIDENED, **NO_VENDOR, "widened_blocks": blocks, "packed_part": 8}
    depths = (9, 32, 33, 72) if blocks == 1 else (700, 701)
    with _thresholds.limits(device, **PLAIN | moved):
        for k, *layouts in itertools.product(depths, TURNS, TURNS):
            sample = product(rows, k, columns, (3,), layouts=layouts)
            assert plans(sample, dtype, device)[0].startswith("widened")
            sample.check(*sample.operands(dtype, device))


@pytest.mark.parametrize("dtype", COMPLEXES, ids=name_of)
def test_widened_conjugates_either_operand(dtype, device):
    with _thresholds.limits(device, **PLAIN | WIDENED | NO_VENDOR):
        for layouts in itertools.product(("dense", "conjugate"), repeat=2):
            sample = product(37, 21, 19, (3,), layouts=layouts)
            assert plans(sample, dtype, device)[0].startswith("widened")
            sample.check(*sample.operands(dtype, device))


def test_widened_keeps_an_infinity_to_its_own_row(device):
    x, y = torch.ones(3, 37, 35, device=device), torch.ones(3, 35, 41, device=device)
    x[1, 0, 0], y[2, 34, 40] = torch.inf, torch.nan
    with _thresholds.limits(device, **WIDENED):
        assert kernels(P.matmul, x, y) == ["widened"]
        torch.testing.assert_close(P.matmul(x, y).cpu(), x.cpu() @ y.cpu(), equal_nan=True)


def test_the_vendor_leads_where_it_may_use_tf32(device):
    sample = product(40, 40, 40, (3,))
    with _thresholds.limits(device, **WIDENED, **SMALL_VENDOR):
        assert plans(sample, device=device)[0].startswith("widened")
        with allowing_tf32():
            assert plans(sample, device=device)[0].startswith("vendor")


@pytest.mark.parametrize(
    "dtype, depth, columns, kernel",
    [
        (torch.float32, 8, 40, "packed"),
        (torch.float32, 8, 41, "widened"),
        (torch.float32, 9, 40, "widened"),
        (torch.float64, 8, 40, "widened"),
        (torch.float64, 95, 40, "widened"),
        (torch.float64, 96, 40, "vendor"),
        (torch.complex64, 96, 40, "widened"),
        (torch.complex128, 96, 40, "vendor"),
    ],
    ids=name_of,
)
def test_widened_takes_sums_of_middling_length(dtype, depth, columns, kernel, device):
    sample = product(40, depth, columns, (3,))
    with _thresholds.limits(device, **PLAIN | WIDENED | dict.fromkeys(NO_VENDOR, 20)):
        assert plans(sample, dtype, device)[0].startswith(kernel)
        sample.check(*sample.operands(dtype, device))


@pytest.mark.parametrize("side", [3, 4])
@pytest.mark.parametrize("points", [64, 66, 2052])
def test_gradients_of_transforms_that_points_share(side, points, device):
    for sample in (
        Sample((5, 1, side, side), (5, points, side, 1)),
        Sample((2, 30, 1, side, side), (2, 1, points, side, 1)),
        Sample((2, 1, side, side), (2, points, side, side)),
    ):
        sample.check(*sample.operands(torch.float32, device))


def test_large_staged_matrices_go_to_the_vendor_if_it_takes_them(device):
    with _thresholds.limits(
        device, **SHORT, staged_side=96, any_batch_stride=1, repack_side_16_bit=999
    ):
        for side, layout, kernel in [
            (57, "dense", "staged"),
            (58, "dense", "vendor"),
            (58, "spaced", "staged"),
        ]:
            sample = product(side, side, side, (3,), layouts=(layout, "dense"))
            assert plans(sample, torch.bfloat16, device)[0].startswith(kernel)
            sample.check(*sample.operands(torch.bfloat16, device))


EXTREMES = {
    "vendor": {"vendor_side": 2, "vendor_vector_size": 1, "vendor_call_work": 1, "repack_side": 1},
    "batched vendor": {"vendor_side": 2, "repack_side": 1, "any_batch_stride": 1},
    "packed": {"tiny_side": 0, "small_side": 0, "thin_side": 0, "vendor_side": 1 << 30},
    "map": {"scaled_rows_size": 1},
    "batched and tall": {**SHORT, "shortest_batched": 1, "shortest_tall": 2},
    "widened": {**WIDENED, "widened_side": 2},
    "long indices": {"largest_short_index": 0},
    "uncached": {"cached_bytes": 0, "uncached_bytes": 0},
    "split": {"stream_part": 8, "reduce_part": 8, "packed_part": 8, "vendor_side": 1 << 30},
}


@pytest.mark.parametrize("extreme", EXTREMES)
def test_kernels_are_right_outside_their_usual_range(extreme, device):
    with _thresholds.limits(device, **PLAIN | EXTREMES[extreme]):
        for sample in SAMPLES:
            for dtype in (torch.float32, torch.complex128):
                sample.check(*sample.operands(dtype, device))


@pytest.mark.parametrize("rows", [240, 241])
@pytest.mark.parametrize("depth", [256, 257, 512, 513])
def test_packed_blocks_are_deeper_beside_many_rows(rows, depth, device):
    samples = product(rows, depth, 200), Sample((depth, rows), (200, depth), True, True)
    with _thresholds.limits(device, **NO_VENDOR):
        for sample in samples:
            sample.check(*sample.operands(torch.float32, device))


@pytest.mark.parametrize("rows", [767, 768, 1000])
@pytest.mark.parametrize("run", [16, 32, 40, 48, 192, 208])
def test_packed_blocks_follow_the_runs_of_a_tall_result(rows, run, device):
    with _thresholds.limits(device, **NO_VENDOR):
        for sample in (
            Sample((rows, 40), (7, 40, run)),
            Sample((rows, 40), (7, run, 40), False, True),
        ):
            for dtype in (torch.float32, torch.float64, torch.complex64):
                sample.check(*sample.operands(dtype, device))


@pytest.mark.parametrize("cached_bytes", [0, 1 << 30])
@pytest.mark.parametrize("depth", [3, 9, 16])
@pytest.mark.parametrize("columns", [7, 8, 9, 63, 64])
def test_many_rows_share_a_transposed_matrix(cached_bytes, depth, columns, device):
    samples = (
        Sample((1501, depth), (columns, depth), trans_y=True),
        Sample((130, depth, 11), (columns, depth), True, True),
        Sample((3, 130, 11, depth), (3, 1, columns, depth), trans_y=True),
    )
    with _thresholds.limits(device, cached_bytes=cached_bytes):
        for sample, dtype in itertools.product(samples, (torch.float32, torch.float64)):
            sample.check(*sample.operands(dtype, device))


@pytest.mark.parametrize("rows", [13, 127, 128, 255, 256])
@pytest.mark.parametrize("depth", [17, 128, 129])
def test_packed_reads_a_transposed_x_in_place_or_by_panels(rows, depth, device):
    sample = Sample((3, depth, rows), (3, depth, 21), trans_x=True)
    with _thresholds.limits(device, **NO_VENDOR):
        for dtype in (torch.float32, torch.float64, torch.complex64, torch.int32):
            sample.check(*sample.operands(dtype, device))
