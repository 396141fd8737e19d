"""Each threshold decides some plan, and the product is right whichever way it decides."""

import itertools

import pytest
import torch
from torch import bfloat16, complex64, complex128, float16, float32, float64, int32

from ..helpers import ops
from ..thresholds import declared_thresholds
from .planning import BLAS_SIDES, H100, NO_BLAS, explained, plain_limits, planned, product
from .samples import SAMPLES, Sample

SPACED = {"layouts": ("spaced", "dense")}
SMALL_BLAS = dict.fromkeys(BLAS_SIDES, 20)
SPECIALISED = {"specialised_bytes": 0}
WIDENED = {"widened_blocks": 1}
SPLIT = {"stream_part": 256, "reduce_part": 256, "packed_part": 256, "boxes_side": 0, **NO_BLAS}

# For each threshold: a value, and a product whose plan changes when that value grows by 1. Then
# come the product's dtype, and other thresholds that must move to let so small a product through.
CASES = {
    "tiny_side": (11, product(12, 12, 12, (20,)), int32, {}),
    "tiny_bytes": (575, product(12, 12, 12, (20,)), int32, {}),
    "register_side": (8, product(9, 4, 500), complex64, {}),
    "streamed_depth": (3, product(40, 4, 40), complex64, {}),
    "streamed_narrow_depth": (8, product(500, 9, 6), complex64, {}),
    "thin_side": (4, Sample((5, 20), (90, 20, 6)), complex64, {}),
    "ordered_sum": (99, product(1, 100, 200), int32, {"stream_part": 8}),
    "long_sum": (32, product(3, 32, 3, (2,)), complex64, {}),
    "long_strided_sum": (64, product(3, 64, 2, (20,)), complex64, {}),
    "shortest_dot": (9, product(1, 9, 1, (40,)), float32, {}),
    "direct_depth": (7, product(9, 8, 9, (20,)), float32, {}),
    "direct_run": (24, Sample((5, 4, 6, 3), (4, 3, 5)), float32, {}),
    "streamed_row": (100, product(1, 40, 100), float32, {}),
    "transposed_uses": (3, product(6, 200, 6, layouts=("dense", "transposed")), float32, {}),
    "shortest_panel": (64, Sample((64,), (3, 64, 64)), float32, {"streamed_row": 0}),
    "scaled_rows_size": (4096, product(1, 1, 16, (256,)), float32, {}),
    "boxes_side": (20, product(20, 20, 20, (30,)), float32, SPECIALISED),
    "boxes_side_16_bits": (20, product(20, 20, 20, (30,)), float16, SPECIALISED),
    "boxes_blas_side": (64, product(64, 64, 64, (3,)), bfloat16, SPECIALISED),
    "boxes_dot": (100, product(1, 100, 1, (300,)), float32, SPECIALISED),
    "widened_side": (17, product(50, 20, 17), float32, WIDENED),
    "widened_side_8_bytes": (9, product(9, 20, 5), float64, WIDENED),
    "widened_blocks": (20, product(30, 20, 30, (5,)), float32, {}),
    "widened_blas_depth": (96, product(40, 96, 40), float64, WIDENED),
    "widened_blas_side": (40, product(40, 40, 40), float32, WIDENED),
    "blas_side": (40, product(50, 40, 40), float32, {}),
    "blas_side_float16": (100, product(110, 100, 100), float16, {}),
    "blas_side_bfloat16": (100, product(110, 100, 100), bfloat16, {}),
    "blas_side_complex64": (17, product(50, 17, 17), complex64, {}),
    "blas_side_complex128": (17, product(50, 17, 17), complex128, {}),
    "blas_smallest_side": (40, product(50, 40, 50), float32, SMALL_BLAS),
    "blas_vector_size": (1 << 16, product(1, 256, 256), float32, {}),
    "blas_call_work": (
        32**3,
        Sample((2, 2, 32, 32), (2, 1, 32, 32), layouts=("sliced", "dense")),
        float32,
        {**SMALL_BLAS, "any_batch_stride": 0},
    ),
    "any_batch_stride": (
        0,
        product(24, 24, 24, (3,), layouts=("sliced", "dense")),
        float32,
        SMALL_BLAS,
    ),
    "repack_side": (64, product(70, 30, 64, **SPACED), float32, SMALL_BLAS),
    "repack_side_float16": (100, product(70, 30, 100, **SPACED), float16, SMALL_BLAS),
    "repack_side_bfloat16": (100, product(70, 30, 100, **SPACED), bfloat16, SMALL_BLAS),
    "stream_tasks": (3, product(1, 512, 1024, (3,)), float32, SPLIT),
    "stream_part": (256, product(1, 512, 140, (2,)), float32, {}),
    "reduce_tasks": (5, product(3, 512, 3, (5,)), float32, SPLIT),
    "reduce_part": (256, product(3, 512, 3), float32, {}),
    "packed_tasks": (7, product(20, 512, 20, (4,)), float32, SPLIT),
    "packed_part": (256, product(20, 512, 20), float32, {}),
    "packed_tile": (64, product(65, 512, 20), float32, {**SPLIT, "packed_tasks": 2}),
}
# These show in no plan: they tune a kernel's own loops, or say what `accelerate` takes.
OTHERS = {
    "cached_bytes",
    "busy_threads",
    "rerouted_batch",
    "rerouted_matrix",
    "rerouted_thin_side",
    "rerouted_outer_row",
    "rerouted_transformed",
    "fuses_vectors",
    "fused_row",
}
READ_BY = declared_thresholds("contraction")


def on_both_sides(name, device, observe):
    """[observe(sample, dtype)] at the threshold's value, and at the next."""
    value, sample, dtype, moved = CASES[name]
    seen = []
    for side in (value, value + 1):
        with plain_limits(device, **moved | {name: side}):
            seen.append(observe(sample, dtype))
    return seen


def test_every_threshold_has_a_case():
    assert CASES.keys() | OTHERS == READ_BY.keys()


@pytest.mark.parametrize("name", [name for name in CASES if "cuda" in READ_BY[name]])
def test_a_threshold_changes_the_plan_of_an_h100(name):
    below, above = on_both_sides(name, H100, lambda *case: planned(H100, *case)[1])
    assert below != above


@pytest.mark.parametrize("name", CASES)
def test_both_sides_of_a_threshold(name, device):
    if device not in READ_BY[name]:
        pytest.skip(f"only the planner of the other back end reads {name}")
    if device == "cuda" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("these products are chosen for the kernels of sm_90")

    def run(sample, dtype):
        x, y = sample.operands(dtype, device)
        sample.check(x, y)
        return explained(ops.matmul_v2, x, y, *sample.flags)

    below, above = on_both_sides(name, device, run)
    assert below != above


SMALL_SIDES = ["tiny_side", "register_side", "thin_side", "streamed_narrow_depth"]
EXTREMES = {
    "blas": {"blas_side": 2, "blas_vector_size": 1, "blas_call_work": 1, "repack_side": 1},
    "batched blas": {"blas_side": 2, "repack_side": 1, "any_batch_stride": 1},
    "packed": {**dict.fromkeys(SMALL_SIDES, 0), **NO_BLAS},
    "uncached": {"cached_bytes": 0, "uncached_bytes": 0},
    "split": {"stream_part": 8, "reduce_part": 8, "packed_part": 8, **NO_BLAS},
}


def check_all_samples(device, changes):
    with plain_limits(device, direct_depth=0, **changes):
        for sample, dtype in itertools.product(SAMPLES, (float32, complex128)):
            sample.check(*sample.operands(dtype, device))


@pytest.mark.parametrize("extreme", EXTREMES)
def test_kernels_are_right_outside_their_usual_range(extreme, device):
    check_all_samples(device, EXTREMES[extreme])


def test_the_map_is_right_outside_its_usual_range(cpu_isa):
    check_all_samples("cpu", {"scaled_rows_size": 1})


@pytest.mark.parametrize(
    "changes",
    [
        {**SPECIALISED, "boxes_side": 0, "boxes_side_16_bits": 0},
        {"widened_blocks": 1, "widened_side": 2, "widened_side_8_bytes": 2},
        {"largest_short_index": 0},
    ],
    ids=["without boxes", "widened", "long indices"],
)
def test_gpu_kernels_are_right_outside_their_usual_range(changes, cuda):
    check_all_samples(cuda, changes)
