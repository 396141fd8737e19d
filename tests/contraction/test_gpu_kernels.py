"""The widened kernel at the edges of its blocks, and when a GPU prefers it to others."""

import itertools

import pytest
import torch

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import COMPLEXES, allowing_tf32, kernels, name_of
from .planning import (
    BLAS_SIDES,
    H100,
    NEVER,
    NO_BLAS,
    check_kernel,
    planned_kernel,
    product,
    skip_unless_gpu_has,
)

TURNS = ("dense", "transposed")
# So that small products reach it, and its instance for their size and layout.
WIDENED = {
    "specialised_bytes": 0,
    "boxes_side": 0,
    "widened_side": 9,
    "widened_side_8_bytes": 5,
    "widened_blocks": 1,
}
SMALL_BLAS = dict.fromkeys(BLAS_SIDES, 20)


@pytest.fixture(params=["planned for an H100", "run"])
def expect(request):
    """expect(kernel, sample, dtype, **thresholds), on a real GPU or on an imagined one."""
    is_real = request.param == "run"
    if is_real and not torch.cuda.is_available():
        pytest.skip("needs a GPU")

    def check(kernel, sample, dtype, **changes):
        with _thresholds.limits("cuda" if is_real else H100, **changes):
            if is_real:
                skip_unless_gpu_has("widened")
                check_kernel(kernel, sample, dtype, "cuda")
            else:
                assert planned_kernel(H100, sample, dtype) == kernel, sample

    return check


@pytest.mark.parametrize("blocks", [1, 64], ids=["whole sums", "split sums"])
@pytest.mark.parametrize("rows, columns", [(17, 64), (31, 133), (200, 32), (33, 40), (100, 135)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
def test_widened_blocks_at_every_edge(dtype, rows, columns, blocks, cuda):
    skip_unless_gpu_has("widened")
    columns //= 2 if dtype.is_complex else 1
    depths = (9, 32, 33, 72) if blocks == 1 else (700, 701)
    with _thresholds.limits(cuda, **WIDENED | NO_BLAS | {"widened_blocks": blocks}, packed_part=8):
        for k, *layouts in itertools.product(depths, TURNS, TURNS):
            check_kernel("widened", product(rows, k, columns, (3,), layouts=layouts), dtype, cuda)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *COMPLEXES], ids=name_of)
def test_the_generic_widened_kernel_takes_any_layout(dtype, cuda):
    skip_unless_gpu_has("widened")
    with _thresholds.limits(cuda, **WIDENED | NO_BLAS | {"specialised_bytes": NEVER}):
        for sides, *layouts in itertools.product([(100, 33, 135), (36, 72, 40)], TURNS, TURNS):
            check_kernel("widened", product(*sides, (3,), layouts=layouts), dtype, cuda)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=name_of)
def test_widened_conjugates_either_operand(dtype, cuda):
    skip_unless_gpu_has("widened")
    with _thresholds.limits(cuda, **WIDENED, **NO_BLAS):
        for layouts in itertools.product(("dense", "conjugate"), repeat=2):
            check_kernel("widened", product(37, 21, 19, (3,), layouts=layouts), dtype, cuda)


def test_widened_keeps_an_infinity_to_its_own_row(cuda):
    skip_unless_gpu_has("widened")
    x, y = torch.ones(3, 37, 35, device=cuda), torch.ones(3, 35, 41, device=cuda)
    x[1, 0, 0], y[2, 34, 40] = torch.inf, torch.nan
    with _thresholds.limits(cuda, **WIDENED):
        assert kernels(P.matmul, x, y) == ["widened"]
        torch.testing.assert_close(P.matmul(x, y).cpu(), x.cpu() @ y.cpu(), equal_nan=True)


def test_blas_leads_where_it_may_use_tf32():
    sample = product(40, 40, 40, (3,))
    with _thresholds.limits(H100, **WIDENED):
        assert planned_kernel(H100, sample) == "widened"
        assert planned_kernel(H100, sample, allows_tf32=True) == "blas"


def test_the_planner_sees_that_torch_allows_tf32(cuda):
    skip_unless_gpu_has("widened")
    x = torch.ones(3, 40, 40, device=cuda)
    with _thresholds.limits(cuda, **WIDENED):
        assert kernels(P.matmul, x, x) == ["widened"]
        with allowing_tf32():
            assert kernels(P.matmul, x, x) == ["blas"]


@pytest.mark.parametrize(
    "dtype, depth, columns, kernel",
    [
        (torch.float32, 8, 41, "packed"),
        (torch.float32, 9, 40, "widened"),
        (torch.float64, 8, 40, "packed"),
        (torch.float64, 9, 40, "widened"),
        (torch.float64, 95, 40, "widened"),
        (torch.float64, 96, 40, "blas"),
        (torch.complex64, 96, 40, "widened"),
        (torch.complex128, 96, 40, "blas"),
    ],
    ids=name_of,
)
def test_widened_takes_sums_of_middling_length(dtype, depth, columns, kernel, expect):
    expect(kernel, product(40, depth, columns, (3,)), dtype, **WIDENED, **SMALL_BLAS)


@pytest.mark.parametrize(
    "side, layout, kernel",
    [(64, "dense", "blas"), (65, "dense", "boxes"), (64, "reversed", "boxes")],
)
def test_large_16_bit_matrices_go_to_blas_if_it_is_fast_on_them(side, layout, kernel, expect):
    sample = product(side, side, side, (16,), layouts=(layout, "dense"))
    expect(kernel, sample, torch.bfloat16, repack_side_bfloat16=999, specialised_bytes=0)
