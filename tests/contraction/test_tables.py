"""A product for every row of the planner's tables, which must reach that row and come out right."""

import pytest
import torch

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import assert_sum_close, kernels, precise, random
from .planning import (
    H100,
    check_kernel,
    plain_limits,
    plan_of,
    planned,
    planned_kernel,
    product,
    skip_unless_gpu_has,
)
from .samples import Sample

SPACED = {"layouts": ("dense", "spaced")}

# For each row or substitute: the kernel, a product, and its dtype if that is not float32.
CPU = {
    "prepacked": ("packed", Sample((64,), (3, 64, 64))),
    "direct": ("direct", product(3, 3, 3, (50,))),
    "middling rows": ("map", product(1, 1, 12, (400,))),
    "short dots": ("short_dots", product(1, 12, 1, (40,))),
    "tiny": ("tiny", product(3, 3, 3, (50,)), torch.int32),
    "blas": ("blas", product(256, 256, 256)),
    "small weights": ("small_weights", product(3, 500, 3)),
    "few rows": ("short_dots", product(6, 100, 3, (20,), layouts=("dense", "transposed"))),
    "tiles": ("packed", product(40, 40, 40)),
    "shallow": ("tiny", product(500, 4, 4), torch.complex64),
    "short or strided sums": ("tiny", product(3, 20, 3, (20,)), torch.complex64),
    "anything else": ("reduce", product(3, 500, 2), torch.complex64),
    "short_rows instead of tiny": ("short_rows", product(1, 3, 1, (100,))),
    "columns instead of tiny": ("columns", product(1, 5, 1, (40,), layouts=("reversed",) * 2)),
    "scaled_rows instead of tiny": ("scaled_rows", product(1, 1, 130, (2000,))),
    "combined_rows instead of tiny": ("combined_rows", product(1, 40, 200)),
    "small_weights instead of reduce": ("small_weights", product(3, 500, 3)),
    "copied_short_dots instead of reduce": ("copied_short_dots", product(50, 100, 1, **SPACED)),
    "copied_dots instead of reduce": ("copied_dots", product(50, 200, 1, **SPACED)),
    "short_dots instead of reduce": ("short_dots", product(50, 100, 1)),
    "dots instead of reduce": ("dots", product(50, 200, 1)),
}
# What scalar code runs in place of those that need vectors.
SCALAR = {"short_rows": "tiny", "short_dots": "dots", "copied_short_dots": "copied_dots"}
CUDA = {
    "blas before boxes": ("blas", product(64, 64, 64, (200,)), torch.float16),
    "boxes": ("boxes", product(7, 9, 6, (8000,))),
    "tiny": ("tiny", product(3, 3, 3, (50,))),
    "shallow": ("tiny", product(500, 4, 4)),
    "sums over points": ("reduce", product(3, 500, 3)),
    "blas before widened": ("blas", product(100, 100, 100)),
    "widened": ("widened", product(64, 64, 64, (600,))),
    "blas": ("blas", Sample((40000, 20), (20,))),
    "reused operands": ("packed", product(20, 20, 20)),
    "short or strided sums": ("tiny", product(3, 20, 3, (20,))),
    "anything else": ("reduce", product(6, 500, 6)),
}


def unpack(kernel, sample, dtype=torch.float32):
    return kernel, sample, dtype


def test_every_row_has_a_product():
    assert {*CPU, "elementwise"} == set(_native.module.contraction_table("cpu"))
    assert set(CUDA) == set(_native.module.contraction_table("cuda"))


@pytest.mark.parametrize("row", CPU)
def test_cpu_rows(row, cpu_isa):
    kernel, sample, dtype = unpack(*CPU[row])
    with plain_limits("cpu"):
        assert "instead of" in row or planned("cpu", sample, dtype)[0] == row
        check_kernel(
            SCALAR.get(kernel, kernel) if cpu_isa == "scalar" else kernel, sample, dtype, "cpu"
        )


def test_the_elementwise_row_takes_sums_that_are_no_matrix_product(cpu_isa):
    x, y = (random((200, 10, 3), torch.float32) for _ in range(2))
    assert plan_of("cpu", x, y, torch.empty(200, 1, 3), is_of_matrices=False)[0] == "elementwise"
    assert kernels(P.vecdot, x, y, 1) == ["map"]
    terms = precise(x) * precise(y)
    assert_sum_close(P.vecdot(x, y, 1), terms.sum(1), terms.abs().sum(1), 10)


@pytest.mark.parametrize("row", CUDA)
def test_cuda_rows_are_reached(row):
    kernel, sample, dtype = unpack(*CUDA[row])
    assert planned_kernel(H100, sample, dtype) == kernel
    assert planned(H100, sample, dtype)[0] == row


@pytest.mark.parametrize("row", CUDA)
def test_cuda_rows(row, cuda):
    kernel, sample, dtype = unpack(*CUDA[row])
    skip_unless_gpu_has(kernel)
    check_kernel(kernel, sample, dtype, cuda)
