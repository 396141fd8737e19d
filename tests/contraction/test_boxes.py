"""The boxes kernel, on products that take each of its paths, and what it is planned for."""

import random

import pytest
import torch
from torch import bfloat16, complex64, complex128, float16, float32, float64
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks import cases, draws
from torch_paddle_ops import _thresholds

from ..helpers import kernels, name_of, ops
from ..mock_gpu import mock_gpu
from .planning import H100, check_kernel, planned, planned_kernel, product
from .samples import Sample

OFFSET, SLICED = {"layouts": ("offset", "offset")}, {"layouts": ("sliced", "dense")}
# No batch is a multiple of its box, so every last box is short.
PRODUCTS = [
    (product(3, 3, 3, (20011,)), float32),
    (product(8, 8, 8, (2003,)), float32),  # padded
    (product(7, 9, 6, (2049,), **OFFSET), float32),
    (product(5, 21, 7, (1001,), **SLICED), float64),  # a run for each row
    (product(1, 75, 1, (9001,)), float16),  # sums in slices
    (Sample((3001, 24, 4), (3001, 13, 4), trans_y=True), float16),
    (product(23, 37, 19, (301,), **OFFSET), bfloat16),  # tensor cores, with short sides
    (product(17, 13, 29, (301,)), float32),
    (Sample((7, 67), (5003, 67, 2)), bfloat16),  # a gradient that blocks sum in parts
    (Sample((1001, 1, 20, 72), (1, 24, 72, 36)), bfloat16),  # one operand stays in registers
    (Sample((401, 1, 15, 127), (1, 35, 33, 127), trans_y=True), float16),
    (Sample((301, 1, 5, 9, 21), (1, 13, 5, 21, 4)), float32),
    (Sample((21, 1, 4, 11), (21, 296, 11, 27)), float64),
    (Sample((31, 3, 5, 1, 1501), (31, 3, 1, 1501, 43)), float16),  # a short last box of terms
    (product(2, 2, 2, (20011,), layouts=("conjugate", "dense")), complex64),
    (Sample((3001, 5, 14), (14, 3), layouts=("dense", "conjugate")), complex128),
]


@pytest.fixture(autouse=True)
def _specialise():
    with _thresholds.limits("cuda", specialised_bytes=0):  # noqa: SIM117
        with _thresholds.limits(H100, specialised_bytes=0):
            yield


@pytest.mark.parametrize("sample, dtype", PRODUCTS, ids=name_of)
def test_products_and_their_gradients(sample, dtype, cuda):
    check_kernel("boxes", sample, dtype, cuda)


@pytest.mark.parametrize("capability, shared_kilobytes", [(70, 96), (75, 64), (86, 99), (90, 227)])
def test_every_gpu_can_launch_them(capability, shared_kilobytes):
    with (
        mock_gpu(capability, shared_kilobytes) as gpu,
        _thresholds.limits("cpu", specialised_bytes=0),
    ):
        gpu.skip_compiling()
        for sample, dtype in PRODUCTS:
            assert kernels(ops.matmul_v2, *sample.operands(dtype, "cpu"), *sample.flags) == [
                "boxes"
            ]


@pytest.mark.parametrize("number", range(0, 57, 2))
def test_drawn_products(number, cuda):
    entry = [e for e in draws.draw(1) + draws.draw(2) if e["op"] == "matmul"][number]
    case = cases.from_entry(entry, cuda, scale=1 / 500)
    sample = Sample(*case.shapes, trans_y=case.attrs.get("transpose_y", False))
    sample.check(*sample.operands(case.dtype, cuda))


@pytest.mark.parametrize("dtype", [float32, bfloat16], ids=name_of)
@pytest.mark.parametrize("layout", ["constant", "expanded"])
def test_a_cotangent_that_repeats_along_a_long_sum(layout, dtype, cuda):
    sample = Sample((5003, 5, 11), (11, 9))
    sample.check(*sample.operands(dtype, cuda), layout)
    # The zeros that fill a short box must not meet an infinity.
    x, y = (torch.ones(shape, dtype=dtype, device=cuda) for shape in (sample.x, sample.y))
    dout = x.new_full((), torch.inf).expand(5003, 5, 9)
    assert ops.matmul_v2_grad(x, y, dout)[1].eq(torch.inf).all()


@pytest.mark.parametrize("dtype", [float32, float16], ids=name_of)
def test_a_nan_stays_in_its_own_row_or_column(dtype, cuda):
    x, y = (torch.ones(301, *sides, dtype=dtype, device=cuda) for sides in [(19, 21), (21, 11)])
    x[7, 0, 0], x[300, 18, 20], y[8, 20, 10] = torch.nan, torch.inf, torch.nan
    assert kernels(P.matmul, x, y) == ["boxes"]
    assert_close(P.matmul(x, y).cpu().float(), x.cpu().float() @ y.cpu().float(), equal_nan=True)


def test_a_long_sum_of_equal_terms_keeps_its_accuracy(cuda):
    x = torch.full((10_000_000, 3), 0.1, device=cuda)
    assert kernels(P.matmul, x.T, x) == ["boxes"]
    assert_close(P.matmul(x.T, torch.ones_like(x)), x.new_full((3, 3), 1e6), rtol=2e-6, atol=0)


def test_what_is_left_to_other_kernels():
    assert planned_kernel(H100, product(5, 5, 5, (3000,))) == "boxes"
    assert planned_kernel(H100, product(5, 5, 5, (3000,)), torch.int32) == "tiny"
    assert planned_kernel(H100, product(5, 5, 5, (3000,), layouts=("spaced",) * 2)) == "tiny"
    assert planned_kernel(H100, product(40, 40, 40, (30,)), allows_tf32=True) == "blas"


def test_a_broadcast_that_folds_into_one_large_product_gets_tensor_cores():
    with mock_gpu() as gpu:
        gpu.skip_compiling()
        x, y = (torch.empty(s, dtype=bfloat16) for s in [(256, 1, 20, 72), (1, 48, 72, 36)])
        P.matmul(x, y)
        P.matmul(x[..., :8, :8].repeat(8, 1, 1, 1), y[..., :8, :8].contiguous())
    # The first integer of an instance says whether it uses them. Small matrices must not.
    assert [instance.name.split(",")[1] for instance in gpu.asked] == ["1", "0"]


@pytest.mark.parametrize("x, y", [((1, 18, 23), (1, 8, 23, 12)), ((30, 5, 7), (30, 7, 3))], ids=str)
def test_batches_of_any_size_share_a_few_kernels(x, y):
    draw = random.Random(0)
    with mock_gpu() as gpu:
        gpu.skip_compiling()
        operands = torch.empty(20_000, *x), torch.empty(y)
        for _ in range(1000):
            P.matmul(operands[0][: draw.randint(1000, 20_000)], operands[1])
    assert 1 <= len(gpu.asked) <= 5, gpu.asked


def test_explain_gives_the_box():
    assert " box=3x" in planned(H100, product(3, 3, 3, (20011,)))[1]
