"""The boxes kernel of a GPU, on broadcasts that take each of its paths."""

import pytest
import torch
from torch import bfloat16, complex64, float16, float32, float64
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _thresholds

from ..helpers import kernels, name_of
from ..mock_gpu import mock_gpu
from .samples import Sample

BROADCASTS = [
    (Sample((20011,), (20011,)), float32),
    (Sample((20011, 3), (3,)), bfloat16),
    (Sample((20011, 3), (20011, 1)), float16),
    (Sample((1001, 1, 1, 1), (1001, 21, 7, 3)), bfloat16),
    (Sample((3001, 1, 4, 4), (3001, 5, 4, 4)), float32),
    (Sample((301, 22, 26, 3), (22, 1, 1)), float64),
    (Sample((301, 5, 1, 10), (301, 1, 18, 10)), float32),
    (Sample((3, 197, 1, 13), (3, 1, 131, 13)), float16),  # both sums in parts
    (Sample((1100, 1, 3), (1, 1300, 3)), float32),
    (Sample((7, 1), (7, 30011), layouts=("offset", "offset")), bfloat16),
    (Sample((301, 5, 70), (5, 70), layouts=("sliced", "spaced")), float32),
    (Sample((301, 9, 70), (9, 1), layouts=("reversed", "dense")), complex64),
]


@pytest.fixture(autouse=True)
def _specialise():
    with _thresholds.limits("cuda", specialised_bytes=0):
        yield


def step(x, y, function=P.multiply):
    out = function(x, y)
    return grad(out, [t for t in (x, y) if t.requires_grad], out.detach())


@pytest.mark.parametrize("function", ["multiply", "subtract"])
@pytest.mark.parametrize("sample, dtype", BROADCASTS, ids=name_of)
def test_values_and_sums(sample, dtype, function, cuda):
    operands = sample.operands(function, dtype, cuda)
    assert kernels(getattr(P, function), *operands) == ["boxes"]
    sample.check_values(function, operands)
    sample.check_sums(function, operands)


@pytest.mark.parametrize("capability, shared_kilobytes", [(75, 64), (90, 227)])
def test_all_gradients_take_one_pass(capability, shared_kilobytes):
    with (
        mock_gpu(capability, shared_kilobytes) as gpu,
        _thresholds.limits("cpu", specialised_bytes=0),
    ):
        gpu.skip_compiling()
        for sample, dtype in BROADCASTS:
            assert kernels(step, *sample.operands("multiply", dtype, "cpu", True)) == ["boxes"] * 2


def test_one_gradient_alone(cuda):
    x, y = Sample((1001, 5, 7), (5, 1)).operands("multiply", float64, cuda)
    for wanted in (x, y):
        wanted.requires_grad_()
        assert kernels(step, x, y) == ["boxes"] * 2
        assert_close(step(x, y), step(x, y, torch.mul))
        wanted.requires_grad_(False)


def test_what_fills_a_short_box_is_not_summed(cuda):
    """Zeros do, and their quotient is NaN."""
    x, y = Sample((11,), (5003, 11)).operands("divide", float64, cuda, True)
    assert kernels(step, x, y, P.divide) == ["boxes"] * 2
    assert_close(step(x, y, P.divide), step(x, y, torch.div))


def test_what_is_left_to_the_tiles_kernel():
    with mock_gpu() as gpu:
        gpu.skip_compiling()
        x = torch.ones(400_000, 3)
        assert kernels(P.multiply, x, x[0]) == ["boxes"]
        for call in [
            lambda: P.multiply(x[:1000], x[0]),
            lambda: P.multiply(x.int(), x[0].int()),
            lambda: P.multiply(x, 2.0),
            lambda: P.less_than(x, x[0]),
            lambda: P.remainder(x, x[0]),
        ]:
            assert kernels(call) == ["tiles"]


def test_batches_of_any_size_share_a_few_kernels():
    with mock_gpu() as gpu:
        gpu.skip_compiling()
        x, y = torch.empty(12_000, 21, 1, 3), torch.empty(12_000, 1, 9, 3)
        for batch in range(2000, 12_000, 10):
            step(x[:batch].requires_grad_(), y[:batch].requires_grad_())
    assert 2 <= len(gpu.asked) <= 6, gpu.asked
