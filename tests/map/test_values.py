"""The values of the elementwise functions, for every sample and dtype."""

import math

import pytest
import torch
from torch import tensor
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native

from ..helpers import COMPLEXES, FLOATS, name_of
from .samples import NUMPY, SAMPLES, SMALL, Sample, takes

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS, *COMPLEXES]
INF, NAN = math.inf, math.nan


@pytest.mark.parametrize("function", NUMPY)
def test_every_dtype_matches_numpy(function, device):
    for dtype in DTYPES:
        for sample in [*SMALL[:8], Sample((70, 5, 3), (5,), 1)]:
            operands = sample.operands(function, dtype, device)
            if takes(function, dtype):
                sample.check_values(function, operands)
            else:
                with pytest.raises(TypeError, match=f"not defined for {name_of(dtype)}"):
                    sample.call(function, *operands)


@pytest.mark.parametrize("function", NUMPY)
def test_the_aten_formulas_match_numpy_too(function, device_type):
    with _native.without_kernels():
        for dtype in filter(lambda dtype: takes(function, dtype), DTYPES):
            for sample in SMALL[:8]:
                sample.check_values(function, sample.operands(function, dtype, device_type))


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_every_sample(sample, device):
    for function, dtype in [
        ("multiply", torch.float32),
        ("multiply", torch.bfloat16),
        ("multiply", torch.complex128),
        ("subtract", torch.float16),
        ("where", torch.float64),
    ]:
        operands = sample.operands(function, dtype, device)
        sample.check_values(function, operands)
        sample.check_sums(function, operands)
    for function, dtype in [
        ("less_than", torch.float16),
        ("divmod", torch.int32),
        ("lerp", torch.float64),
    ]:
        sample.check_values(function, sample.operands(function, dtype, device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_a_number_as_exponent_gives_the_values_of_a_tensor(dtype, device):
    x = tensor([0, 1, -1, 0.3, -2.5, 1e5, INF, NAN], dtype=dtype, device=device, requires_grad=True)
    for halves in range(-9, 10):
        short, usual = P.pow(x, halves / 2), P.pow(x, torch.full_like(x, halves / 2))
        assert_close(*((out, grad(out.sum(), x)) for out in (short, usual)), equal_nan=True)
